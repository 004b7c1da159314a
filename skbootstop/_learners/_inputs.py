"""A learner's scaled inputs, and the products that training needs.

Arrays in this package have a leading axis of members. They hold a row of data in each
*column*, so that NumPy's inner loops run over the rows and not over a few hidden units.

Cells come here with their unknown values filled. Far and rare values then meet these
rules, in order; the manual's benchmarks measure what each is worth.

1. Every learner holds a thin column's values within its reach (here).
2. The network bends a skewed column, unless its effect is clearly straight, and then
   narrows any column that is still too wide (``neural/_network.py``).
3. A kernel draws values in to a soft limit, and carries a clear trend on beyond the
   training rows (``paths/_kernels.py``).

The standard map can be fitted to a dense stack of members' tables at once. The weights
then have the shape (members, 1, rows), and the map's arrays (members, 1, columns).
"""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg.blas import dsyrk

from .._utils.numbers import reciprocal, varies
from .._utils.typing import Matrix

# Work on this many numbers at a time, so that they stay in the processor's cache.
_CACHE_ENTRIES = 2**17
ALL: Any = slice(None)
# A column is thin if fewer rows than this, and a smaller share, leave one common value.
_THIN_ROWS, _THIN_SHARE = 10, 0.2
# So few do not show its range. Their slope is carried only so many ranges beyond it,
# and not at all if they are fewer than this and a smaller share. In a small designed
# experiment, two rows are a fair part of what a resample has.
_THIN_REACH, _ROWS_FOR_REACH, _SHARE_FOR_REACH = 3.0, 3, 0.02


def row_slices(n_rows: int, entries_per_row: int) -> list[slice]:
    """Cut the rows into runs that fit the cache."""
    size = max(32, _CACHE_ENTRIES // entries_per_row)
    return [slice(start, start + size) for start in range(0, n_rows, size)]


def mirror(lower: np.ndarray) -> np.ndarray:
    """Return the symmetric matrix that has this lower triangle."""
    return np.tril(lower) + np.tril(lower, -1).T


def take_rows_of_each(values: np.ndarray, rows: np.ndarray | None) -> np.ndarray:
    """Return each member's own rows of data, or all, in single precision."""
    if rows is None:
        return values.astype(np.float32)
    pairs = zip(values, rows, strict=True)
    return np.array([each.take(own, axis=1) for each, own in pairs], np.float32)


class DenseInputs:
    """Inputs held as one array of shape (n_members, n_features + 1, n_rows)."""

    def __init__(self, table: np.ndarray) -> None:
        self._table = table
        self.n_rows = table.shape[2]

    def forward(self, weights: np.ndarray) -> np.ndarray:
        """Return ``weights @ X.T``."""
        return weights @ self._table

    def backward(self, signal: np.ndarray) -> np.ndarray:
        """Return ``signal @ X``."""
        # In this order OpenBLAS is faster on wide tables in single precision.
        return (self._table @ signal.swapaxes(1, 2)).swapaxes(1, 2)

    def gram(self, member: int, n_rows: int, scale: np.ndarray) -> np.ndarray:
        """Return ``X diag(scale) X.T`` for the first rows, in the lower triangle."""
        scaled = self._table[member, :, :n_rows] * np.sqrt(scale)[:, None]
        return dsyrk(1.0, scaled.T, lower=1)

    def chunk(self, rows: slice) -> np.ndarray:
        """Return some rows as a dense array, transposed."""
        return self._table[..., rows]

    def parts(self, n_units: int) -> list[tuple[slice, "DenseInputs"]]:
        """Cut the inputs into runs of rows that fit the cache with their units."""
        slices = row_slices(self.n_rows, self._table.shape[1] + 4 * n_units)
        if len(slices) == 1:
            return [(slices[0], self)]
        return [(rows, DenseInputs(self._table[..., rows])) for rows in slices]

    def take(self, members: np.ndarray) -> "DenseInputs":
        """Return the inputs of some members."""
        return DenseInputs(self._table[members])

    def select(self, rows: np.ndarray) -> "DenseInputs":
        """Return each member's own rows."""
        pairs = zip(self._table, rows, strict=True)
        return DenseInputs(np.array([each.take(own, axis=1) for each, own in pairs]))

    def sample(self, rows: np.ndarray | None) -> "DenseInputs":
        """Return each member's own rows, in single precision."""
        return DenseInputs(take_rows_of_each(self._table, rows))

    @cached_property
    def squared_norms(self) -> np.ndarray:
        """Return each row's summed squares."""
        return np.einsum("qdn,qdn->qn", self._table, self._table)


class SparseInputs:
    """The same for one member: a sparse matrix plus an offset that every row shares."""

    def __init__(self, stored: sparse.csr_array, offset: np.ndarray) -> None:
        self._stored = stored
        self._offset = offset
        self.n_rows = stored.shape[0]

    def forward(self, weights: np.ndarray) -> np.ndarray:
        """Return ``weights @ X.T``."""
        product = np.ascontiguousarray((self._stored @ weights[0].T).T)
        return product + (weights @ self._offset)[..., None]

    def backward(self, signal: np.ndarray) -> np.ndarray:
        """Return ``signal @ X``."""
        return signal[0] @ self._stored + signal.sum(axis=2)[..., None] * self._offset

    def gram(self, member: int, n_rows: int, scale: np.ndarray) -> np.ndarray:
        """Return ``X diag(scale) X.T``; a lone member has no rows to leave out."""
        scaled = self._stored @ sparse.diags(scale)
        cross = scaled @ self._offset + (scale @ self._offset**2) / 2
        return (scaled @ self._stored.T).toarray() + cross + cross[:, None]

    def chunk(self, rows: slice) -> np.ndarray:
        """Return some rows as a dense array, transposed."""
        return (self._stored[rows].toarray() + self._offset).T[None]

    def parts(self, n_units: int) -> list[tuple[slice, "SparseInputs"]]:
        """Return the inputs whole: slicing would cost more than it saves."""
        return [(slice(None), self)]

    def take(self, members: np.ndarray) -> "SparseInputs":
        """Return the one member's inputs."""
        return self

    def sample(self, rows: np.ndarray | None) -> "SparseInputs":
        """Return some rows."""
        stored = self._stored if rows is None else self._stored[rows[0]]
        return SparseInputs(stored, self._offset)

    @cached_property
    def squared_norms(self) -> np.ndarray:
        """Return each row's summed squares."""
        own = self._stored.power(2).sum(axis=1) + 2 * (self._stored @ self._offset)
        return (own + self._offset @ self._offset)[None]


Inputs = DenseInputs | SparseInputs


@dataclass(frozen=True)
class ColumnMap:
    """Maps each column by ``(bend((x - origin) * slope) - mean) * factor``.

    `bend` is ``arcsinh`` or nothing. A factor of 0 silences a constant column.
    """

    origin: np.ndarray
    slope: np.ndarray
    mean: np.ndarray
    factor: np.ndarray
    bends: bool = False
    limits: np.ndarray | None = None  # low and high, to which x is first clipped

    def apply(self, values: Matrix, columns: Any = ALL) -> np.ndarray:
        """Map a table to a dense one, or loose values that lie in the given columns."""
        if not isinstance(values, np.ndarray):
            values = values.toarray()
        if self.limits is not None:
            values = values.clip(*self.limits[:, columns])
        mapped = values - self.origin[columns]
        mapped *= self.slope[columns]
        if self.bends:
            np.arcsinh(mapped, out=mapped)
        mapped -= self.mean[columns]
        mapped *= self.factor[columns]
        return mapped

    def of_member(self, q: int) -> "ColumnMap":
        """Return one member's part of a map that was fitted to a stack."""
        arrays = (
            each[q, 0] for each in (self.origin, self.slope, self.mean, self.factor)
        )
        limits = None if self.limits is None else self.limits[:, q, 0]
        return ColumnMap(*arrays, bends=self.bends, limits=limits)  # type: ignore[misc]


def stack_inputs(
    maps: Sequence[ColumnMap], tables: Sequence[Matrix], rows: np.ndarray | None = None
) -> Inputs:
    """Map each member's table, or its own rows of it, and append the column of ones."""
    n_rows, n_columns = tables[0].shape
    if not isinstance(X := tables[0], np.ndarray):
        (columns,), X = maps, X if rows is None else X[rows[0]]
        at_zero = columns.apply(np.zeros(n_columns))
        values = columns.apply(X.data, X.indices) - at_zero[X.indices]
        shape = X.shape[0], n_columns + 1
        stored = sparse.csr_array((values, X.indices, X.indptr), shape=shape)
        return SparseInputs(stored, np.append(at_zero, 1.0))
    n_rows = n_rows if rows is None else rows.shape[1]
    mapped = np.empty((len(maps), n_columns + 1, n_rows))
    mapped[:, -1] = 1
    for q, (columns, X) in enumerate(zip(maps, tables, strict=True)):
        for part in row_slices(n_rows, 3 * n_columns):
            values = X[part if rows is None else rows[q, part]]
            mapped[q, :-1, part] = columns.apply(values).T
    return DenseInputs(mapped)


def unlearnable_columns(columns: ColumnMap, X: Matrix) -> np.ndarray:
    """Return the columns in which later rows have values that the map cannot show."""
    ends = np.array(extremes(X))
    low, high = np.minimum(ends[0], columns.origin), np.maximum(ends[1], columns.origin)
    is_unlearnable = varies(low, high) & (columns.factor == 0)
    if columns.limits is not None:
        is_unlearnable |= (ends != ends.clip(*columns.limits)).any(axis=0)
    return np.flatnonzero(is_unlearnable)


def fit_column_map(X: Matrix, weights: np.ndarray, scaling: str | None) -> ColumnMap:
    """Fit a straight map to rows of positive weight."""
    zeros, ones = np.zeros(X.shape[-1]), np.ones(X.shape[-1])
    if scaling is None:
        return ColumnMap(zeros, ones, zeros, ones)
    low, high = extremes(X)
    span = (high - low) * varies(low, high)
    # Moments are taken within [0, 1], where no power overflows.
    unit = ColumnMap(low, reciprocal(span), zeros, ones)
    mean, deviation = mean_and_deviation(X, as_shares(weights), unit)
    if scaling == "standard":
        standard = ColumnMap(low, unit.slope, mean, reciprocal(deviation))
        if not np.isfinite(n_off := _count_if_thin(X, weights, deviation)).any():
            return standard
        total = weights.sum(axis=-1, keepdims=True)
        enough = np.minimum(_ROWS_FOR_REACH, _SHARE_FOR_REACH * total)
        reach = _THIN_REACH * span * (n_off >= enough)
        reach[np.isinf(n_off)] = np.inf
        return replace(standard, limits=np.array([low - reach, high + reach]))
    relative = span / (span.max() or 1.0)
    typical = np.sqrt(np.mean((relative * deviation) ** 2))
    return ColumnMap(low, unit.slope, mean, relative / (typical or 1.0))


def as_shares(weights: np.ndarray) -> np.ndarray:
    """Scale each member's weights to a sum of 1."""
    return weights / weights.sum(axis=-1, keepdims=True)


def regress(X: np.ndarray, y: np.ndarray, shares: np.ndarray, ridge: float) -> Any:
    """Return the slopes of centred targets on centred columns, or a stack of them."""
    weighted = X.swapaxes(-1, -2) * shares
    return np.linalg.solve(weighted @ X + ridge * np.eye(X.shape[-1]), weighted @ y)


def is_two_valued(standard: ColumnMap) -> np.ndarray:
    """Only a column of two values has all the variance that its mean allows."""
    return standard.mean * (1 - standard.mean) * standard.factor**2 < 1 + 1e-9


def _count_if_thin(X: Matrix, weights: np.ndarray, deviation: np.ndarray) -> np.ndarray:
    """Count the rows that leave a thin column's common value; others get infinity.

    `deviation` is in units of each column's range.
    """
    total = weights.sum(axis=-1, keepdims=True)
    most = np.minimum(_THIN_ROWS, _THIN_SHARE * total)
    # Its square is at most the share of the rows that leave any one value.
    may_be = (deviation > 0) & (deviation**2 < most / total)
    if not may_be.any():
        return np.full(may_be.shape, np.inf)
    n_off = weights @ (X != 0)
    # Any other common value fills its column, so a sparse table has few such.
    if (is_full := may_be & (n_off > total - most)).any():
        full = np.flatnonzero(is_full.reshape(-1, X.shape[-1]).any(axis=0))
        values = X[..., full] if isinstance(X, np.ndarray) else X[:, full].toarray()
        # Such a value is the median, since most of the rows have it.
        order = values.argsort(axis=-2)
        below = np.take_along_axis(np.atleast_2d(weights).swapaxes(-1, -2), order, -2)
        middle = (below.cumsum(axis=-2) < total / 2).sum(axis=-2, keepdims=True)
        common = np.take_along_axis(values, np.take_along_axis(order, middle, -2), -2)
        n_off[..., full] = weights @ (values != common)
    return np.where(may_be & (n_off < most), n_off, np.inf)


def extremes(X: Matrix) -> tuple[np.ndarray, np.ndarray]:
    """Return each column's least and greatest value."""
    if isinstance(X, np.ndarray):
        return X.min(-2, keepdims=X.ndim > 2), X.max(-2, keepdims=X.ndim > 2)
    return X.min(axis=0).toarray().ravel(), X.max(axis=0).toarray().ravel()


def _cached_rows(X: np.ndarray) -> list[slice]:
    return row_slices(X.shape[-2], 3 * X.size // X.shape[-2])


def mean_and_deviation(
    X: Matrix, shares: np.ndarray, columns: ColumnMap
) -> tuple[np.ndarray, np.ndarray]:
    """Return the weighted mean and deviation of each mapped column."""
    if isinstance(X, np.ndarray) and len(_cached_rows(X)) == 1:
        mapped = columns.apply(X)
        mean = shares @ mapped
        return mean, np.sqrt(shares @ np.square(mapped - mean))
    mean = moment(X, shares, columns, 1)
    return mean, np.sqrt(moment(X, shares, replace(columns, mean=mean), 2))


def moment(X: Matrix, shares: np.ndarray, columns: ColumnMap, power: int) -> np.ndarray:
    """Return the weighted mean of a power of each mapped column."""
    if isinstance(X, np.ndarray):
        total = np.zeros(())
        for rows in _cached_rows(X):
            mapped = columns.apply(X[..., rows, :])
            powers = functools.reduce(np.multiply, [mapped] * power)
            total = total + shares[..., rows] @ powers
        return total
    n_rows, n_columns = X.shape
    stored_shares = np.repeat(shares, np.diff(X.indptr))
    stored = stored_shares * columns.apply(X.data, X.indices) ** power
    zero_share = np.maximum(1 - np.bincount(X.indices, stored_shares, n_columns), 0)
    zero_share[np.bincount(X.indices, minlength=n_columns) == n_rows] = 0
    at_zero = columns.apply(np.zeros(n_columns)) ** power
    return np.bincount(X.indices, stored, n_columns) + zero_share * at_zero
