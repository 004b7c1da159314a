"""One hidden layer: its forward pass, its derivatives and its unskewed inputs."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from .._learners._inputs import (
    ALL,
    ColumnMap,
    Inputs,
    as_shares,
    fit_column_map,
    is_two_valued,
    mean_and_deviation,
    moment,
    regress,
    take_rows_of_each,
)
from .._utils.numbers import reciprocal
from .._utils.typing import Matrix

ACTIVATIONS = ("squareplus", "tanh")
_SATURATED = 20.0  # tanh is 1 from here on, in double precision
# A column is skewed beyond the first. It bends by half its skewness, up to the second.
_SKEWED, _MOST_BEND = 0.5, 3.0
_STRAIGHT = 1e-9  # a bend that leaves a column as it is, to rounding
# In the network's units. A Gaussian column is about this wide, but one that rests on a
# single value, as a rare indicator does, would be scaled up without bound.
_WIDEST_RANGE = 6.0
_WIDEST_THIN_RANGE = 3.0  # or the network fits the noise of its few rows first
# The linear fit that judges the bends has at most this many columns, and rows to spare.
_MOST_JUDGED, _ROWS_PER_JUDGED = 48, 4
_RIDGE = 1e-3
# Straightening must lower that fit's summed squares by this many residual variances.
# It is high, since repeats inflate it and a wrong straight line costs the most.
_EVIDENCE = 20.0


class Pass(NamedTuple):
    """What a forward pass leaves behind."""

    hidden: np.ndarray  # (n_members, n_hidden + 1, n_rows), the last row ones
    outputs: np.ndarray  # (n_members, n_outputs, n_rows)


@dataclass(frozen=True)
class Network:
    """The architecture. A member's weights are one flat vector, which is passed in."""

    n_features: int
    n_hidden: int
    n_outputs: int
    activation: str

    @property
    def n_weights(self) -> int:
        """Count the weights, biases included."""
        n_first = self.n_hidden * (self.n_features + 1)
        return n_first + self.n_outputs * (self.n_hidden + 1)

    def layers(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return a view of each layer: a row a unit, its bias last."""
        n_first, lead = self.n_hidden * (self.n_features + 1), weights.shape[:-1]
        return (
            weights[..., :n_first].reshape(*lead, self.n_hidden, -1),
            weights[..., n_first:].reshape(*lead, self.n_outputs, -1),
        )

    def draw_weights(
        self, rng: np.random.Generator | np.random.RandomState, spread: bool
    ) -> np.ndarray:
        """Draw within 1 / sqrt(fan-in); `spread` draws hidden biases within 1."""
        weights = rng.uniform(-1, 1, self.n_weights)
        first, second = self.layers(weights)
        first[:, : -1 if spread else None] /= np.sqrt(self.n_features)
        second /= np.sqrt(self.n_hidden)
        return weights

    def forward(self, weights: np.ndarray, inputs: Inputs) -> Pass:
        """Run the inputs through both layers."""
        first, second = self.layers(weights)
        hidden = np.empty((len(weights), self.n_hidden + 1, inputs.n_rows))
        hidden[:, -1] = 1
        for rows, part in inputs.parts(self.n_hidden):
            self.activate(part.forward(first), hidden[:, :-1, rows])
        return Pass(hidden, second @ hidden)

    def activate(self, drive: np.ndarray, out: np.ndarray) -> None:
        """Write the units' values to `out`; this overwrites their drive."""
        if self.activation == "tanh":
            # Without AVX-512, np.tanh takes three times as long as this.
            np.clip(drive, -_SATURATED, _SATURATED, out=drive)
            drive += drive
            np.exp(drive, out=drive)
            drive += 1
            np.subtract(1, np.divide(2, drive, out=drive), out=out)
        else:
            root = np.square(drive)
            root += 1
            drive += np.sqrt(root, out=root)
            np.multiply(drive, 0.5, out=out)

    def slopes(self, hidden: np.ndarray) -> np.ndarray:
        """Return the activation's derivative, from its value."""
        squares = np.square(hidden[:, :-1])
        if self.activation == "tanh":
            return np.subtract(1, squares, out=squares)
        squares /= squares + 0.25
        return squares


class Jacobian:
    """The outputs' derivative with respect to the weights, never held whole."""

    def __init__(
        self, network: Network, weights: np.ndarray, inputs: Inputs, hidden: np.ndarray
    ) -> None:
        self.network = network
        self.inputs = inputs
        self.hidden = np.ascontiguousarray(hidden)
        self._weights = weights
        self.slopes = network.slopes(self.hidden)
        first, second = network.layers(weights)
        self._incoming = first[..., :-1]
        self._outgoing = second[..., :-1]

    def parts(self) -> list[tuple[slice, "Jacobian"]]:
        """Cut it into runs of rows that fit the cache."""
        parts = self.inputs.parts(self.network.n_hidden)
        if len(parts) == 1:
            return [(parts[0][0], self)]
        return [
            (rows, Jacobian(self.network, self._weights, part, self.hidden[..., rows]))
            for rows, part in parts
        ]

    def take(self, members: np.ndarray) -> "Jacobian":
        """Return that of some members."""
        inputs, hidden = self.inputs.take(members), self.hidden[members]
        return Jacobian(self.network, self._weights[members], inputs, hidden)

    def sample(self, rows: np.ndarray | None) -> "Jacobian":
        """Return that of each member's own rows, or of all, in single precision."""
        hidden = take_rows_of_each(self.hidden, rows)
        weights = self._weights.astype(np.float32)
        return Jacobian(self.network, weights, self.inputs.sample(rows), hidden)

    def times(self, direction: np.ndarray) -> np.ndarray:
        """Return how the outputs move along a direction in weight space."""
        first, second = self.network.layers(direction)
        change = self.inputs.forward(first)
        change *= self.slopes
        return self._outgoing @ change + second @ self.hidden

    def transpose_times(self, signal: np.ndarray) -> np.ndarray:
        """Propagate a signal on the outputs back to the weights."""
        if self.network.n_outputs == 1:  # which saves a pass over the units
            first = self._to_units(self.inputs.backward(self.slopes * signal))
        else:
            first = self.inputs.backward(self.slopes * self._to_units(signal))
        return join_layers(first, signal @ self.hidden.swapaxes(1, 2))

    def factors(self, roots: np.ndarray, rows: slice) -> tuple[np.ndarray, np.ndarray]:
        """Factor the Jacobian of some rows, after mixing each one's outputs.

        `roots[q, l, k, n]` is the part of output l in mixture k of row n. Each pair
        (k, n) gets a column in both results: the signal at the hidden units, whose
        outer product with the inputs is the first layer's derivative; and the
        second layer's derivative itself.
        """
        n_members, n_outputs, _, n_rows = roots.shape
        back = self._to_units(roots.reshape(n_members, n_outputs, -1))
        by_row = back.reshape(n_members, -1, n_outputs, n_rows)
        by_row *= self.slopes[:, :, None, rows]
        second = roots[:, :, None] * self.hidden[:, None, :, None, rows]
        return back, second.reshape(n_members, -1, n_outputs * n_rows)

    def input_sensitivity(self, counts: np.ndarray) -> np.ndarray:
        """Return the summed squared gradient of the outputs in each input."""
        coupling = (self.slopes * counts) @ self.slopes.swapaxes(1, 2)
        coupling *= self._to_units(self._outgoing)
        return (self._incoming * (coupling @ self._incoming)).sum(axis=1)

    def _to_units(self, signal: np.ndarray) -> np.ndarray:
        # matmul is slow when the axis that it sums over has one entry.
        product = np.multiply if self.network.n_outputs == 1 else np.matmul
        return product(self._outgoing.swapaxes(1, 2), signal)


def join_layers(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return a flat vector for each member."""
    return np.concatenate([each.reshape(len(each), -1) for each in (first, second)], 1)


def fit_unskewing_map(X: Matrix, weights: np.ndarray, goals: np.ndarray) -> ColumnMap:
    """Standardize each column, after bending it if that serves the goals.

    X may be a stack of tables, if `count_judged` covers all of their columns.
    """
    straight, shares = fit_column_map(X, weights, "standard"), as_shares(weights)
    skewness = moment(X, shares, straight, 3)
    bends = (abs(skewness) > _SKEWED) & ~is_two_valued(straight)
    ends = np.array([straight.origin, straight.origin + reciprocal(straight.slope)])
    if not bends.any():
        return _narrowed(straight, ends)
    # Straight at the short tail's end, and logarithmic far into the long tail.
    origin = straight.origin + (skewness < 0) * reciprocal(straight.slope)
    slope = np.minimum(abs(skewness) / 2, _MOST_BEND) * straight.slope * straight.factor
    bent = ColumnMap(origin, slope, np.zeros_like(slope), np.ones_like(slope), True)
    mean, deviation = mean_and_deviation(X, shares, bent)
    bent = ColumnMap(origin, slope, mean, reciprocal(deviation), True)
    bends &= ~_is_better_straight(
        X, weights, goals, straight, _mix(bends, bent, straight)
    )
    return _narrowed(_mix(bends, bent, straight) if bends.any() else straight, ends)


def count_judged(weights: np.ndarray) -> int:
    """Return how many columns the linear fit that judges the bends may have."""
    return min(_MOST_JUDGED, int(weights.sum(axis=-1).min() / _ROWS_PER_JUDGED))


def _narrowed(columns: ColumnMap, ends: np.ndarray) -> ColumnMap:
    low, high = columns.apply(ends)
    is_thin = columns.limits is not None and np.isfinite(columns.limits[0])
    widest = np.where(is_thin, _WIDEST_THIN_RANGE, _WIDEST_RANGE)
    excess = np.maximum((high - low) / widest, 1)
    return replace(columns, factor=columns.factor / excess)


def _mix(bends: np.ndarray, bent: ColumnMap, straight: ColumnMap) -> ColumnMap:
    return ColumnMap(
        np.where(bends, bent.origin, straight.origin),
        np.where(bends, bent.slope, straight.slope * _STRAIGHT),
        np.where(bends, bent.mean, straight.mean * _STRAIGHT),
        np.where(bends, bent.factor, straight.factor / _STRAIGHT),
        True,
        straight.limits,
    )


def _is_better_straight(
    X: Matrix,
    weights: np.ndarray,
    goals: np.ndarray,
    straight: ColumnMap,
    bent: ColumnMap,
) -> np.ndarray:
    """Fit a linear model on the bent columns, and straighten each in turn, then all."""
    shares, judged = as_shares(weights), ALL
    goals = (goals - (goals * shares).sum(axis=-1, keepdims=True)).swapaxes(-1, -2)
    if X.shape[-1] > (n := count_judged(weights)):
        covariances = X.T @ (shares[:, None] * goals)
        scores = np.square(covariances * (straight.slope * straight.factor)[:, None])
        judged = np.argsort(-scores.sum(axis=1), kind="stable")[:n]
    values = X[..., judged] if isinstance(X, np.ndarray) else X[:, judged].toarray()
    design, n = bent.apply(values, judged), values.shape[-1]
    unbent, total = straight.apply(values, judged), weights.sum(axis=-1, keepdims=True)
    targets = np.concatenate((unbent - design, goals), axis=-1)
    fitted = regress(design, targets, shares, _RIDGE)
    left = targets - design @ fitted
    products, slopes = (left.swapaxes(-1, -2) * shares) @ left, fitted[..., n:]
    squares = np.einsum("...ii->...i", products)[..., None]
    gains = slopes * (2 * products[..., :n, n:] - slopes * squares[..., :n, :])
    needed = _EVIDENCE * squares[..., n:, :].sum(axis=-2, keepdims=True)
    evidence = total * gains.sum(axis=-1, keepdims=True)
    is_better = np.zeros(straight.mean.shape, bool)
    is_better[..., judged] = (evidence > needed).swapaxes(-1, -2)
    if judged is ALL:
        # Bends can mimic a curve in the columns' sum, such as a floor on the target,
        # and then pass one by one. The network draws that curve better itself.
        design = np.where(is_better, unbent, design)
        before, after = (_misfit_of_curve(x, goals, shares) for x in (design, unbent))
        is_better |= total * (before - after) > _EVIDENCE * before
    return is_better


def _misfit_of_curve(
    X: np.ndarray, goals: np.ndarray, shares: np.ndarray
) -> np.ndarray:
    """Return the squared error of a linear fit with its own square and cube added."""
    line = X @ regress(X, goals, shares, _RIDGE)
    powers = np.concatenate((line**2, line**2 * line), axis=-1)
    X = np.concatenate((X, powers - shares @ powers), axis=-1)
    left = goals - X @ regress(X, goals, shares, _RIDGE)
    return shares @ np.square(left).sum(axis=-1, keepdims=True)
