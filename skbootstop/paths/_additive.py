"""The additive path: a piecewise-linear term for each column, under a falling penalty.

A term is a straight line plus ramps between the column's quantiles, so that a ridge
penalty is a random walk along its ranks. Each iteration also eases the penalty on the
terms that the last one found large, so that idle columns and bends fade away.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import solve_triangular
from scipy.linalg.lapack import dposv

from .._learners._estimators import refuse_change
from .._learners._inputs import DenseInputs, extremes
from .._learners._method import Bag, Stack
from .._tables import Encoding
from .._tasks._losses import Curvature, Loss
from .._utils.numbers import reciprocal, signed_least_squares, varies
from .._utils.typing import Matrix, Seed
from .._utils.validation import declares_parameters
from ._linear import LinearStack, LinearState
from ._relaxation import PenaltyPath

_MOST_RAMPS, _MOST_TERMS = 11, 4000  # of one column, and of all
_BEND = 0.5  # the variance of a column's ramps, beside that of its straight term
# A part's prior deviation is this power of its size, plus this share of the mean size.
_POWER, _FLOOR = 0.5, 0.1
_STACK_CELLS = 2**24


@dataclass(frozen=True, eq=False)
class Ramps:
    """Functions that rise from 0 to 1 along a column, centred and scaled."""

    n_columns: int
    columns: np.ndarray  # of the encoded table
    starts: np.ndarray
    ends: np.ndarray
    parts: np.ndarray  # numbers each column's straight term, and its bends
    signs: np.ndarray  # that the coefficients must have, or 0
    means: np.ndarray
    factors: np.ndarray

    def apply(self, values: Matrix, columns: Any = slice(None)) -> np.ndarray:
        """Return the ramps of a table, or of the given columns; others are 0."""
        values = values.toarray() if sparse.issparse(values) else values  # type: ignore[union-attr]
        places = np.full(self.n_columns, -1)
        places[columns] = np.arange(values.shape[1])
        own = places[self.columns]
        risen = (values[:, own] - self.starts) / (self.ends - self.starts)
        return (risen.clip(0, 1) - self.means) * (self.factors * (own >= 0))


def _columns_with_terms(X: Matrix, signs: np.ndarray) -> np.ndarray:
    """Return the columns that vary, but for those whose sign is NaN."""
    return np.flatnonzero(varies(*extremes(X)) & ~np.isnan(signs))


def fit_ramps(X: Matrix, weights: np.ndarray, signs: np.ndarray) -> Ramps:
    """Place the knots."""
    X, weights = X[weights > 0], weights[weights > 0]
    X = X if isinstance(X, np.ndarray) else X.toarray()
    shares, found = weights / weights.sum(), []
    n_ramps = min(_MOST_RAMPS, _MOST_TERMS // X.shape[1])
    # Off the even shares, at which rounding would choose between two rows.
    wanted = np.arange(1, n_ramps) / max(n_ramps, 1) - 1e-9
    for j in _columns_with_terms(X, signs):
        order = X[:, j].argsort()
        inner = order[np.searchsorted(shares[order].cumsum(), wanted)]
        knots = np.unique(X[[order[0], *inner, order[-1]], j])
        found.append((j, knots[0], knots[-1], 2 * j))
        if len(knots) > 2:
            found += [(j, *ends, 2 * j + 1) for ends in pairwise(knots)]
    columns, starts, ends, parts = np.reshape(found, (-1, 4)).T
    columns, parts = columns.astype(int), np.unique(parts, return_inverse=True)[1]
    plain = Ramps(
        X.shape[1], columns, starts, ends, parts, signs[columns], 0 * ends, 1 + 0 * ends
    )
    values = plain.apply(X)
    means = shares @ values
    variances = shares @ np.square(values - means)
    # An indicator is scaled as a balanced one, so that a rare label is shrunk more.
    is_indicator = np.isin(values, (0, 1)).all(axis=0)
    sizes = np.bincount(parts, np.where(is_indicator, 0.25, variances))[parts]
    priors = np.where(np.bincount(parts)[parts] > 1, _BEND, 1)
    factors = np.sqrt(priors * reciprocal(sizes))
    factors /= np.sqrt(variances @ factors**2) or 1
    return replace(plain, means=means, factors=factors)


def read_constraints(given: Any, names: Sequence[Any]) -> np.ndarray:
    """Return -1, 0 or 1 for each of the user's columns."""
    if isinstance(given, Mapping):
        if unknown := [name for name in given if name not in list(names)]:
            raise ValueError(f"monotonic_cst names columns that X lacks: {unknown}.")
        given = [given.get(name, 0) for name in names]
    signs = np.zeros(len(names)) if given is None else np.asarray(given)
    if signs.shape != (len(names),) or not np.isin(signs, (-1, 0, 1)).all():
        raise ValueError(
            "monotonic_cst must be a dict by name, or have an entry for each of the "
            f"{len(names)} columns: 1 to rise, -1 to fall or 0; got {given!r}."
        )
    return signs.astype(float)


def _encoded_signs(given: Any, encoding: Encoding) -> np.ndarray:
    """Return each encoded column's sign, and NaN for one that would break the order."""
    signs, parts = read_constraints(given, encoding.names), encoding.parts()
    for name, sign, kind in zip(encoding.names, signs, encoding.kinds(), strict=True):
        if sign and kind == "labels":
            raise ValueError(
                f"monotonic_cst constrains column {name!r}, whose labels have no "
                "order. Make it a number or an ordered category."
            )
    signs = signs[encoding.sources()]
    signs[encoding.gap_columns()] = 0
    signs[(signs != 0) & np.isin(parts, ("indicator", "cycle"))] = np.nan
    return signs


@dataclass(frozen=True, eq=False)
class AdditiveState(LinearState):
    """A coefficient for each ramp, and one for a constant."""

    columns: Ramps  # type: ignore[assignment]

    def expand(self, X: Matrix) -> DenseInputs:
        ramps = self.columns.apply(X).T
        return DenseInputs(np.vstack([ramps, np.ones(X.shape[0])])[None])

    def sums(self, values: np.ndarray, columns: Any) -> list[np.ndarray]:
        return [self.coefs[:, :-1] @ self.columns.apply(values, columns).T]


@declares_parameters()
class AdditivePath(PenaltyPath):
    """A learner whose method is the additive path."""

    _least_penalty = 1e-9
    monotonic_cst: Any = None
    penalty_decay: float = 0.25

    def _batch_size(self, shape: tuple[int, ...], loss: Loss) -> int:
        return max(1, _STACK_CELLS // (_MOST_RAMPS * max(shape)))

    def _start(
        self, loss: Loss, bags: Sequence[Bag], seeds: Sequence[Seed]
    ) -> list[AdditiveState]:
        """Place the knots on the whole table, so that members share their inputs."""
        first = bags[0]
        signs = _encoded_signs(self.monotonic_cst, first.source.encoding)
        key = "ramps", signs.tobytes()
        ramps = first.shared(key, fit_ramps, first.table, first.table_weights, signs)
        if loss.count_outputs(1) > 1 and ramps.signs.any():
            raise ValueError("monotonic_cst serves two classes only. Leave it out.")
        width = len(ramps.columns) + 1
        return [AdditiveState.first(loss, bag, width, ramps) for bag in bags]

    def _stack(self, states: Sequence[AdditiveState], bags: Sequence[Bag]) -> Stack:
        return _AdditiveStack(self, states, bags)

    def _check_continuation(self, state: AdditiveState, bag: Bag) -> np.ndarray:
        signs = _encoded_signs(self.monotonic_cst, bag.source.encoding)
        ramps = state.columns
        if not np.array_equal(signs[ramps.columns], ramps.signs):
            raise refuse_change("monotonic_cst")
        return np.setdiff1d(_columns_with_terms(bag.X, signs), ramps.columns)


class _AdditiveStack(LinearStack):
    longest_step = 1.0  # a longer one could cross a constraint

    def __init__(
        self, learner: PenaltyPath, states: Sequence[AdditiveState], bags: Sequence[Bag]
    ) -> None:
        super().__init__(learner, states, bags)
        ramps, self._basis = states[0].columns, self.inputs.chunk(slice(None))[0]
        self._parts, self._signs = ramps.parts, np.append(ramps.signs, 0)
        self.n_bytes = self._basis.nbytes

    def descend(self, n_done: int) -> np.ndarray:
        self._scales = np.ones((len(self._coefs), 1, len(self._basis)))
        if len(self._parts):
            is_in = self._parts[:, None] == np.arange(self._parts.max() + 1)
            sizes = np.sqrt(np.square(self._coefs[..., :-1]).sum(axis=1) @ is_in)
            sizes = sizes * reciprocal(sizes.mean(axis=1, keepdims=True))
            scales = (sizes + _FLOOR) ** _POWER
            scales /= np.sqrt(np.square(scales).mean(axis=1, keepdims=True))
            self._scales[:, 0, :-1] = scales[:, self._parts]
        costs = super().descend(n_done)
        self._coefs[self._signs * self._coefs < 0] = 0  # by rounding
        return costs

    def steepest(self, signal: np.ndarray) -> np.ndarray:
        return super().steepest(signal) * self._scales**2

    def dual(self, coefs: np.ndarray, on_rows: np.ndarray) -> np.ndarray:
        return coefs / self._scales**2

    def newton(
        self, gradient: np.ndarray, curvature: Curvature, penalty: np.ndarray
    ) -> np.ndarray:
        steps = np.empty_like(gradient)
        for q, weights in enumerate(curvature.per_row()):
            scales, own = self._scales[q], weights > 0
            design = scales.T * self._basis[:, own] * np.sqrt(weights[own])
            given = design, gradient[q] / scales, penalty[q].item()
            if self._signs.any():
                steps[q] = _solve_within(*given, self._coefs[q] / scales, self._signs)
            else:
                steps[q] = _solve(*given)
        return steps * self._scales


def _solve(design: np.ndarray, gradient: np.ndarray, penalty: float) -> np.ndarray:
    """Solve Newton's equations by terms or, with Woodbury's identity, by rows."""
    if len(design) <= design.shape[1]:
        matrix = design @ design.T + penalty * np.eye(len(design))
        return np.asarray(dposv(matrix, gradient.T)[1].T)
    matrix = design.T @ design + penalty * np.eye(design.shape[1])
    duals = dposv(matrix, design.T @ gradient.T)[1]
    return np.asarray((gradient - (design @ duals).T) / penalty)


def _solve_within(
    design: np.ndarray,
    gradient: np.ndarray,
    penalty: float,
    coefs: np.ndarray,
    signs: np.ndarray,
) -> np.ndarray:
    """Return Newton's step among those that leave each coefficient its sign."""
    lower = np.linalg.cholesky(design @ design.T + penalty * np.eye(len(design)))
    targets = coefs @ lower - solve_triangular(lower, gradient.T, lower=True).T
    return coefs - [signed_least_squares(lower.T, each, signs) for each in targets]
