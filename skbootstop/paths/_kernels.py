"""The two kernels, the relevance of columns, and a trend beyond the rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from scipy.spatial.distance import cdist

from .._learners._inputs import ALL, ColumnMap, as_shares, regress, row_slices
from .._learners._method import Bag, Targets, fit_targets
from .._tasks._losses import Loss
from .._utils.typing import Matrix
from .._utils.validation import check_memory
from ._relaxation import GramSolver

# Each kernel's length, as a multiple of the typical distance between two rows.
LENGTHS = {"laplace": 1.5, "matern": 1.2}
_SOFT_LIMIT = 3.0  # in deviations, so that no far value dominates a distance
_FIRST_FIT_PENALTY = 0.3  # of the fit that measures relevance, for a unit of variance
_BLOCK = 256  # rows of a matrix that are built at a time
_CACHED_ROWS = 64  # and of those, the rows that are turned into similarities at a time
_FEW_VALUES = 12  # in a column; so many terms of a product cost less than a difference
_EXACT_ROWS = 700  # on more, training holds a matrix in single precision
_PROBES = 256  # rows at which a fit's gradient is measured, at most
# The trend counts not at all while a line explains less than the first share of the
# variance, and in full from the second.
_DOUBTFUL, _CLEAR = 0.9, 0.98
_ROWS_PER_COLUMN = 4  # with fewer, a line explains anything
_RIDGE = 1e-4


@dataclass(frozen=True, eq=False)
class Centres:
    """The scaled training rows, which all members of an ensemble share."""

    columns: ColumnMap
    rows: np.ndarray

    def place(self, X: Matrix) -> np.ndarray:
        """Scale rows as the centres were."""
        return soft_clip(self.columns.apply(X))

    def excess(self, X: Matrix, columns: Any = ALL) -> np.ndarray:
        """Return by how many deviations each cell lies outside the centres' range."""
        rows = self.rows[:, columns]
        ends = np.array([rows.min(axis=0), rows.max(axis=0)])
        ends /= np.sqrt(np.maximum(1 - np.square(ends / _SOFT_LIMIT), 1e-16))
        standard = self.columns.apply(X, columns)
        return standard - standard.clip(*ends)


def fit_centres(X: Matrix, columns: ColumnMap) -> Centres:
    """Scale a table's rows."""
    return Centres(columns, soft_clip(columns.apply(X)))


def check_size(n_rows: int, n_columns: int) -> None:
    """Refuse a kernel that would not fit in memory."""
    check_memory(
        8 * n_rows * (3 * n_rows + 2 * n_columns),
        f"A kernel on {n_rows:,} rows of {n_columns:,} columns",
    )


def precision_for(rows: np.ndarray) -> DTypeLike:
    """Return the type of the matrices; rounding would be all of a constant one."""
    is_single = len(rows) > _EXACT_ROWS and np.ptp(rows, axis=0).any()
    return np.float32 if is_single else float


def soft_clip(standard: np.ndarray) -> np.ndarray:
    """Draw standardized values in towards the soft limit."""
    return standard / np.hypot(1, standard / _SOFT_LIMIT)


@dataclass(frozen=True, eq=False)
class Kernel:
    """A similarity that falls with the distance between rows, column by column."""

    kind: str
    rates: np.ndarray  # one over each column's length

    def between(
        self, first: np.ndarray, second: np.ndarray, out: np.ndarray | None = None
    ) -> np.ndarray:
        """Return the similarity of each row of `first` to each of `second`."""
        matrix = np.empty((len(first), len(second))) if out is None else out
        for start in range(0, len(first), _BLOCK):
            rows, stop = slice(start, start + _BLOCK), start + _BLOCK
            skipped = start * (first is second)  # the mirror image of earlier blocks
            block = self.sums(first[rows], second[skipped:], matrix.dtype)
            for part in range(0, len(block), _CACHED_ROWS):
                self.decay(block[part : part + _CACHED_ROWS])
            matrix[rows, skipped:] = block
            if first is second:
                matrix[stop:, rows] = block[:, _BLOCK:].T
        return matrix

    def times(
        self, coefs: np.ndarray, first: np.ndarray, second: np.ndarray
    ) -> np.ndarray:
        """Return ``coefs @ between(first, second)``, without holding that matrix."""
        product = np.zeros((*coefs.shape[:-1], len(second)))
        for start in range(0, len(first), _BLOCK):
            own = slice(start, start + _BLOCK)
            for rows in row_slices(len(second), 3 * len(first[own])):
                block = self.decay(self.sums(first[own], second[rows]))
                product[..., rows] += coefs[..., own] @ block
        return product

    def decay(self, sums: np.ndarray) -> np.ndarray:
        """Turn `sums` into similarities, in place."""
        if self.kind == "laplace":
            return np.exp(np.negative(sums, out=sums), out=sums)
        distances = np.sqrt(np.abs(sums, out=sums), out=sums)
        decay = np.negative(distances)
        distances += 1
        distances *= np.exp(decay, out=decay)
        return distances

    def sums(
        self, first: np.ndarray, second: np.ndarray, dtype: DTypeLike = float
    ) -> np.ndarray:
        """Sum the absolute or the squared differences, in lengths of the kernel."""
        first, second = first * self.rates, second * self.rates
        if self.kind == "laplace":
            return _sum_differences(first, second, dtype)
        # As one product, several times faster. The kernel is flat where this rounds.
        width = first.shape[1] + 2
        left, right = (np.ones((len(X), width), dtype) for X in (first, second))
        left[:, :-2], left[:, -2] = -2 * first, np.einsum("nd,nd->n", first, first)
        right[:, :-2], right[:, -1] = second, np.einsum("nd,nd->n", second, second)
        return left @ right.T


def _sum_differences(
    first: np.ndarray, second: np.ndarray, dtype: DTypeLike
) -> np.ndarray:
    """Where `first` has few values in a column, look its term up by one product."""
    ordered = np.sort(first, axis=0)
    is_new = np.diff(ordered, axis=0, prepend=-np.inf) > 0
    has_few = is_new.sum(axis=0) <= _FEW_VALUES
    rows, columns = np.nonzero(is_new & has_few)
    values = ordered[rows, columns]
    gaps = np.abs(second[:, columns] - values)
    sums = np.matmul(first[:, columns] == values, gaps.T, dtype=dtype)
    if not has_few.all():
        others = (np.compress(~has_few, each, axis=1) for each in (first, second))
        sums += cdist(*others, "cityblock")
    return sums


def fit_kernel(kind: str, spreads: np.ndarray, relevance: np.ndarray | float) -> Kernel:
    """Give each column a rate in step with its relevance."""
    sizes = spreads * relevance
    typical = sizes.sum() if kind == "laplace" else np.linalg.norm(sizes)
    return Kernel(kind, (spreads > 0) * relevance / (LENGTHS[kind] * typical or 1))


def measure_spreads(kind: str, rows: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Return the mean absolute or the RMS difference of two rows, in each column."""
    if kind == "matern":
        centred = rows - rows[shares.argmax()]  # exactly zero in a constant column
        return np.sqrt(2 * shares @ np.square(centred - shares @ centred))
    order = rows.argsort(axis=0)
    steps = np.diff(np.take_along_axis(rows, order, axis=0), axis=0)
    below = shares[order].cumsum(axis=0)[:-1]
    return 2 * (steps * below * (1 - below)).sum(axis=0)


class Relevance:
    """How fast a first, smooth fit changes along each column: its RMS gradient."""

    def __init__(self, rows: np.ndarray, shares: np.ndarray) -> None:
        kernel = fit_kernel("matern", measure_spreads("matern", rows, shares), 1.0)
        self._rows, dtype = rows, precision_for(rows)
        matrix = kernel.between(rows, rows, np.empty((len(rows),) * 2, dtype))
        self._matrix = matrix
        variance = 1 - float(shares.astype(dtype) @ matrix @ shares)
        self._penalty = _FIRST_FIT_PENALTY * variance or 1.0
        self._stride = -(-len(rows) // _PROBES)
        squares = kernel.sums(rows[:: self._stride], rows, dtype)
        self._slopes = np.exp(-np.sqrt(np.abs(squares)))

    def measure(self, bags: Sequence[Bag], loss: Loss) -> np.ndarray:
        """Measure it for each member, from the targets of its own rows alone."""
        targets = [fit_targets(loss, bag.y, bag.once) for bag in bags]
        rows, n_outputs = self._rows, targets[0].n_outputs
        counts = np.zeros((len(bags), len(rows)))
        goals = np.zeros((len(bags), n_outputs, len(rows)))
        for q, (bag, scaling) in enumerate(zip(bags, targets, strict=True)):
            own = scaling.goals(bag.y)
            counts[q, bag.rows] = bag.once
            goals[q][:, bag.rows] = own - own @ as_shares(bag.once)[:, None]
        solver = GramSolver(self._matrix[None], len(rows), loss.gives_chances)
        penalty = np.full((len(bags), 1, 1), self._penalty)
        coefs = solver.solve(goals * counts[:, None], counts, penalty)
        probes, dtype = rows[:: self._stride], self._slopes.dtype
        with_ones = np.c_[rows, np.ones(len(rows))]
        squares = np.zeros((len(bags), rows.shape[1]))
        for q, bag in enumerate(bags):
            weights = counts[q, :: self._stride]
            is_own = weights > 0
            slopes, own = self._slopes[is_own].take(bag.rows, 1), with_ones[bag.rows]
            for each in coefs[q][:, bag.rows]:
                sums = slopes @ (own * each[:, None]).astype(dtype, copy=False)
                gradient = probes[is_own] * sums[:, -1:] - sums[:, :-1]
                squares[q] += weights[is_own] @ np.square(gradient)
        return np.where(squares.any(axis=1, keepdims=True), np.sqrt(squares), 1)


@dataclass(frozen=True, eq=False)
class Trend:
    """The slopes, for each output and standardized column."""

    slopes: np.ndarray


def add_rise(outputs: np.ndarray, rise: np.ndarray, targets: Targets) -> np.ndarray:
    """Raise the scaled responses by what the trend gives beyond the columns' ranges."""
    if targets.ceiling is None:
        return outputs + rise
    # Under a log link: the output whose response is higher by that much.
    mean = targets.loss.inverse_link(outputs) + np.maximum(rise, 0)
    top = np.exp(targets.ceiling)
    extended = np.log(np.minimum(mean, top)) + np.maximum(mean / top - 1, 0)
    return np.where(rise > 0, extended, outputs)


def fit_trend(rows: np.ndarray, goals: np.ndarray, counts: np.ndarray) -> Trend | None:
    """Fit a line to standardized rows; return None unless it explains nearly all."""
    total, n_columns = counts.sum(), rows.shape[1]
    if total < _ROWS_PER_COLUMN * n_columns:
        return None
    shares = counts / total
    rows, goals = rows - shares @ rows, goals.T - goals @ shares
    slopes = regress(rows, goals, shares, _RIDGE)
    left = shares @ np.square(goals - rows @ slopes)
    variance = shares @ np.square(goals)
    explained = 1 - left / np.maximum(variance, 1e-300) * total / (total - n_columns)
    trust = np.clip((explained - _DOUBTFUL) / (_CLEAR - _DOUBTFUL), 0, 1)
    return Trend((slopes * trust).T) if trust.any() else None
