"""Prediction intervals: of near constant width, or scaled by the noise."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.dummy import DummyRegressor

from .._tables import Table
from .._utils.notices import silenced
from .._utils.numbers import one_blas_thread, weighted_quantile
from .._utils.typing import Matrix
from ._noise import Cases, InputSummary, NoiseModel, fit_noise
from ._record import OutOfBag

BATCH_ROWS = 4096
_CHUNK_ENTRIES = 2**20
# So that rounding in 0.9 * 10 does not move a rank.
_SLACK = 1 - 1e-12


@dataclass(frozen=True, eq=False)
class Jackknife:
    """The training rows that some member left out, as the intervals need them."""

    is_left_out: np.ndarray  # members by rows
    residuals: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, record: OutOfBag) -> "Jackknife":
        """Take the residuals of a fit."""
        rows = np.flatnonzero(record.counts())
        errors = record.loss.encode(record.y[rows]) - record.mean_response()[rows]
        return cls(record.is_left_out()[:, rows], abs(errors), record.weights[rows])

    def holds(self, level: float) -> np.ndarray:
        """Tell which of the out-of-bag residuals lie within their intervals."""
        shares = self.weights / self.weights.sum()
        needed = needed_share(shares, level)
        return self.residuals <= weighted_quantile(self.residuals.T, shares, needed)

    def bounds(
        self, X: Table, predict_members: Callable[[Table], np.ndarray], level: float
    ) -> np.ndarray:
        """Return bounds of shape (n_rows, n_targets, 2), in bounded memory."""
        shares = self.weights / self.weights.sum()
        needed = needed_share(shares, level)
        mixing = self.is_left_out / self.is_left_out.sum(axis=0)
        n_rows, n_targets = len(X), self.residuals.shape[1]
        size = max(1, _CHUNK_ENTRIES // len(shares))
        bounds = np.empty((n_rows, n_targets, 2))
        for first in range(0, n_rows, BATCH_ROWS):
            batch = np.arange(first, min(first + BATCH_ROWS, n_rows))
            predictions = np.moveaxis(predict_members(X[batch]), 0, -1)
            for start in range(0, len(batch), size):
                rows = slice(start, start + size)
                for target in range(n_targets):
                    centres = predictions[rows, target] @ mixing
                    residuals = self.residuals[:, target]
                    lower = -weighted_quantile(residuals - centres, shares, needed)
                    upper = weighted_quantile(residuals + centres, shares, needed)
                    bounds[batch[rows], target] = np.column_stack((lower, upper))
        # Below a level of one half the two quantiles can pass each other.
        return np.sort(bounds, axis=-1)


def needed_share(shares: np.ndarray, level: float) -> float:
    """Return the share of the tested rows that a bound must hold, for this level."""
    # The new row counts too, weighing what a row drawn by weight would.
    new_share = shares @ shares
    needed = level * (1 + new_share) * _SLACK
    if needed > 1:
        raise ValueError(
            f"Too few rows for confidence_level={level}: it needs "
            f"{math.ceil(level / (1 - level) * _SLACK)} out-of-bag rows, and the "
            f"fit has {1 / new_share:.4g}, counting by weight. Lower the level."
        )
    return needed


_N_KNOTS = 601  # over the targets' range, and as far again on each side


@dataclass(frozen=True, eq=False)
class Warp:
    """A rising function that is straight between its knots, and beyond them.

    It stands in for a target's transform, since a bound may lie beyond the range of
    that, where a square turns back and Box-Cox gives NaN.
    """

    plain: np.ndarray
    warped: np.ndarray

    def forward(self, values: np.ndarray) -> np.ndarray:
        """Take targets to the scale on which the base was trained."""
        return _interpolate(values, self.plain, self.warped)

    def backward(self, values: np.ndarray) -> np.ndarray:
        """Take them back."""
        return _interpolate(values, self.warped, self.plain)


NO_WARP = Warp(np.array([0.0, 1.0]), np.array([0.0, 1.0]))


def tabulate_warps(base: TransformedTargetRegressor, y: np.ndarray) -> list[Warp]:
    """Return a warp for each column of y; none where the transform is not monotone."""
    shell = clone(base).set_params(regressor=DummyRegressor(), check_inverse=False)
    if "transformer__random_state" in shell.get_params():
        shell.set_params(transformer__random_state=0)
    with silenced():  # the members have warned already, and the grid oversteps
        transformer = shell.fit(np.zeros((len(y), 1)), y).transformer_
        seen = np.asarray(transformer.transform(y))
        low, high = seen.min(axis=0), seen.max(axis=0)
        grid = np.linspace(2 * low - high, 2 * high - low, _N_KNOTS)
        values = np.asarray(transformer.inverse_transform(grid))
        plain = np.column_stack([_monotone_part(column) for column in values.T])
        if not np.isfinite(plain).all():
            return [NO_WARP] * y.shape[1]
        warped = np.asarray(transformer.transform(plain))
    if warped.shape != plain.shape:
        return [NO_WARP] * y.shape[1]
    return list(map(_make_warp, plain.T, warped.T))


def _monotone_part(values: np.ndarray) -> np.ndarray:
    """Hold the values constant from where they turn back or cease to be finite."""
    middle = len(values) // 2
    direction = np.sign(values[2 * len(values) // 3] - values[len(values) // 3])
    goes_on = direction * np.diff(values) >= 0
    breaks = np.flatnonzero(~goes_on | np.isinf(values[1:] + values[:-1]))
    first = breaks[breaks < middle].max(initial=-1) + 1
    last = breaks[breaks >= middle].min(initial=len(values) - 1)
    return values[np.arange(len(values)).clip(first, last)]


def _make_warp(plain: np.ndarray, warped: np.ndarray) -> Warp:
    is_finite = np.isfinite(warped)
    plain, first = np.unique(plain[is_finite], return_index=True)
    warped = warped[is_finite][first]
    if len(plain) < 2:
        return NO_WARP
    warped = warped * np.sign(warped[-1] - warped[0])
    rises = np.append(True, warped[1:] > np.maximum.accumulate(warped)[:-1])
    return Warp(plain[rises], warped[rises]) if rises.sum() > 1 else NO_WARP


def _interpolate(values: np.ndarray, old: np.ndarray, new: np.ndarray) -> np.ndarray:
    left = np.searchsorted(old[1:-1], values)
    return new[left] + (values - old[left]) * (np.diff(new) / np.diff(old))[left]


_MOST_ROWS = 20_000  # more would cost memory, and move no bound that matters


@dataclass(frozen=True, eq=False)
class TargetBand:
    """What one target's intervals need. All but the floor is on the warped scale."""

    warp: Warp
    noise: NoiseModel
    ratios: np.ndarray  # each tested row's residual over its scale
    n_effective: float
    is_never_negative: bool


@dataclass(frozen=True, eq=False)
class Adaptive:
    """The intervals of a fit. It holds no rows of X."""

    bands: list[TargetBand]
    inputs: InputSummary | None
    shares: np.ndarray  # of the tested rows' weight
    freedom: float  # of a tested row's variance among members, on average

    def predict(
        self,
        X: Table,
        ask: Callable[[Table], tuple[np.ndarray, np.ndarray]],
        level: float,
    ) -> np.ndarray:
        """Return for each row and target the prediction, and two bounds that hold it.

        `ask` gives the model's responses and its members'.
        """
        multiples = [self._multiple(band, level) for band in self.bands]
        found = np.empty((len(X), len(self.bands), 3))
        for first in range(0, len(found), BATCH_ROWS):
            rows = np.arange(first, min(first + BATCH_ROWS, len(found)))
            batch = X if len(rows) == len(found) else X[rows]
            (prediction, members), inputs = ask(batch), np.empty((len(rows), 0))
            if self.inputs is not None:
                inputs = self.inputs.apply(batch.numbers)
            for target, band in enumerate(self.bands):
                point = prediction[:, target]
                centre = band.warp.forward(point)
                variance = band.warp.forward(members[..., target]).var(axis=0)
                variance *= len(members) / max(len(members) - 1, 1)
                cases = Cases(centre, variance, self.freedom, inputs)
                scales = band.noise.scales(cases)
                reach = multiples[target] * scales * np.array([-1, 1])
                low, high = band.warp.backward(centre[:, None] + reach).T
                if band.is_never_negative:
                    low, high = np.maximum(low, 0), np.maximum(high, 0)
                low, high = np.minimum(low, point), np.maximum(high, point)
                found[rows, target] = np.column_stack((point, low, high))
        return found

    def holds(self, level: float) -> np.ndarray:
        """Tell which of the out-of-bag residuals lie within their intervals."""
        return np.array([b.ratios <= self._multiple(b, level) for b in self.bands]).T

    def floors(self) -> np.ndarray:
        """Return the value that each target never falls below."""
        return np.array([0 if b.is_never_negative else -np.inf for b in self.bands])

    def _multiple(self, band: TargetBand, level: float) -> float:
        """Return how many scales hold this share of new targets."""
        needed = needed_share(self.shares, level)
        # Rows that share a unit tell less, so the new row counts for more among them.
        needed *= (1 + 1 / band.n_effective) / (1 + self.shares @ self.shares)
        return weighted_quantile(band.ratios[None], self.shares, min(needed, 1))[0]


def fit_adaptive(
    record: OutOfBag, y: np.ndarray, numbers: "Matrix | None", warps: Sequence[Warp]
) -> Adaptive:
    """Learn the noise of each column of y. `numbers` are the inputs of all rows."""
    counts = record.counts()
    tested, pooled = np.flatnonzero(counts), np.concatenate(record.rows)
    tested = tested[:: -(-len(tested) // _MOST_ROWS)]
    weights, freedom = record.weights[tested], counts[tested] - 1
    units = np.unique(record.units[tested], return_inverse=True)[1]
    summary, inputs = None, np.empty((len(tested), 0))
    if numbers is not None:
        numbers = numbers[tested]
        summary = InputSummary.fit(numbers)
        inputs = summary.apply(numbers)

    def total(values: np.ndarray) -> np.ndarray:
        return np.bincount(pooled, values, len(counts))

    responses, bands = np.concatenate(record.responses), []
    with one_blas_thread():
        for response, target, warp in zip(responses.T, y.T, warps, strict=True):
            centre = warp.forward(total(response)[tested] / counts[tested])
            warped = warp.forward(response)
            deviations = warped - total(warped)[pooled] / counts[pooled]
            variance = total(np.square(deviations))[tested] / np.maximum(freedom, 1)
            cases = Cases(centre, variance, freedom, inputs)
            residuals = warp.forward(target[tested]) - centre
            is_never_negative = bool(target[record.weights > 0].min() >= 0)
            fit = fit_noise(cases, residuals, weights, units)
            bands.append(TargetBand(warp, *fit, is_never_negative))
    return Adaptive(bands, summary, weights / weights.sum(), float(freedom.mean()))


def pool_intervals(
    each: np.ndarray, level: float, floors: np.ndarray | float
) -> np.ndarray:
    """Add the spread among completions to their own reach, on each side.

    The first axis of `each` runs over them, and its last holds a point and two bounds.
    """
    points, lows, highs = np.moveaxis(each, -1, 0)
    point = points.mean(axis=0)
    deviations = ndtri((1 + level) / 2) * (points - point)

    def reach(own: np.ndarray, outwards: np.ndarray) -> np.ndarray:
        return np.sqrt(np.mean(own**2 + 2 * np.maximum(outwards, 0) ** 2, axis=0))

    low = point - reach(points - lows, -deviations)
    low = np.maximum(low, np.minimum(floors, point))
    return np.stack((point, low, point + reach(highs - points, deviations)), axis=-1)
