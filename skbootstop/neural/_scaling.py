"""The map from a user's units to the network's, fitted with row weights.

Stored models refer to `ColumnMap` by name: keep its module and its fields.
"""

import functools
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from .._numbers import reciprocal, varies
from .._typing import Matrix
from ._inputs import row_slices

# A column is skewed beyond the first. Its copy bends by half that, up to the second.
_SKEWED, _MOST_BEND = 0.75, 3.0
_TALLEST_STEP = 3.0  # of an indicator: standardizing gives this to a share of 13%
_ALL = slice(None)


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

    def apply(self, values: np.ndarray, columns: Any = _ALL) -> np.ndarray:
        """Map a dense table, or loose values that lie in the given columns."""
        mapped = values - self.origin[columns]
        mapped *= self.slope[columns]
        if self.bends:
            np.arcsinh(mapped, out=mapped)
        mapped -= self.mean[columns]
        mapped *= self.factor[columns]
        return mapped

    def apply_sparse(self, X: sparse.csr_array) -> tuple[sparse.csr_array, np.ndarray]:
        """Map a sparse table to a sparse one plus a row that every row shares."""
        at_zero = self.apply(np.zeros(X.shape[1]))
        values = self.apply(X.data, X.indices) - at_zero[X.indices]
        return sparse.csr_array((values, X.indices, X.indptr), shape=X.shape), at_zero


def fit_column_map(X: Matrix, weights: np.ndarray, scaling: str | None) -> ColumnMap:
    """Fit a straight map to rows of positive weight."""
    zeros, ones = np.zeros(X.shape[1]), np.ones(X.shape[1])
    if scaling is None:
        return ColumnMap(zeros, ones, zeros, ones)
    low, high = _extremes(X)
    span = (high - low) * varies(low, high)
    # Moments are taken within [0, 1], where no power overflows.
    unit = ColumnMap(low, reciprocal(span), zeros, ones)
    mean, deviation = _mean_and_deviation(X, weights / weights.sum(), unit)
    if scaling == "standard":
        return ColumnMap(low, unit.slope, mean, reciprocal(deviation))
    relative = span / (span.max() or 1.0)
    typical = np.sqrt(np.mean((relative * deviation) ** 2))
    return ColumnMap(low, unit.slope, mean, relative / (typical or 1.0))


def fit_straight_and_bent(
    X: Matrix, weights: np.ndarray
) -> tuple[ColumnMap, np.ndarray, ColumnMap | None]:
    """Return the standard map, the skewed columns, and the map that bends those."""
    straight, shares = fit_column_map(X, weights, "standard"), weights / weights.sum()
    skewness = _moment(X, shares, straight, 3)
    # Only a column of two values has all the variance that its mean allows.
    fullness = straight.mean * (1 - straight.mean) * straight.factor**2
    is_two_valued = fullness < 1 + 1e-9
    skewed = np.flatnonzero((abs(skewness) > _SKEWED) & ~is_two_valued)
    per_deviation = (straight.slope * straight.factor)[skewed]
    # A rare indicator is no outlier: it is not scaled up without bound.
    straight.factor[is_two_valued] = straight.factor[is_two_valued].clip(
        0, _TALLEST_STEP
    )
    if not len(skewed):
        return straight, skewed, None
    # Straight at the short tail's end, and logarithmic far into the long tail.
    X, skewness = X[:, skewed], skewness[skewed]
    origin = straight.origin[skewed] + (skewness < 0) / straight.slope[skewed]
    slope = np.minimum(abs(skewness) / 2, _MOST_BEND) * per_deviation
    bent = ColumnMap(origin, slope, np.zeros(len(skewed)), np.ones(len(skewed)), True)
    mean, deviation = _mean_and_deviation(X, shares, bent)
    return straight, skewed, ColumnMap(origin, slope, mean, reciprocal(deviation), True)


def _extremes(X: Matrix) -> tuple[np.ndarray, np.ndarray]:
    low, high = X.min(axis=0), X.max(axis=0)
    if not isinstance(X, np.ndarray):
        low, high = low.toarray().ravel(), high.toarray().ravel()
    return low, high


def _mean_and_deviation(
    X: Any, shares: np.ndarray, columns: ColumnMap
) -> tuple[np.ndarray, np.ndarray]:
    if not sparse.issparse(X) and len(row_slices(len(X), 3 * X.shape[1])) == 1:
        mapped = columns.apply(X)
        mean = shares @ mapped
        return mean, np.sqrt(shares @ np.square(mapped - mean))
    mean = _moment(X, shares, columns, 1)
    return mean, np.sqrt(_moment(X, shares, replace(columns, mean=mean), 2))


def _moment(X: Any, shares: np.ndarray, columns: ColumnMap, power: int) -> np.ndarray:
    """Return the weighted mean of a power of each mapped column."""
    n_rows, n_columns = X.shape
    if not sparse.issparse(X):
        total = np.zeros(n_columns)
        for rows in row_slices(n_rows, 3 * n_columns):
            mapped = columns.apply(X[rows])
            total += shares[rows] @ functools.reduce(np.multiply, [mapped] * power)
        return total
    stored_shares = np.repeat(shares, np.diff(X.indptr))
    stored = stored_shares * columns.apply(X.data, X.indices) ** power
    zero_share = np.maximum(1 - np.bincount(X.indices, stored_shares, n_columns), 0)
    zero_share[np.bincount(X.indices, minlength=n_columns) == n_rows] = 0
    at_zero = columns.apply(np.zeros(n_columns)) ** power
    return np.bincount(X.indices, stored, n_columns) + zero_share * at_zero
