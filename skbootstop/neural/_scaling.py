"""The map from a user's units to the network's, fitted with row weights.

Stored models refer to `ColumnMap` by name: keep its module and its fields.
"""

import functools
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from .._numbers import reciprocal
from ._inputs import DenseInputs, Inputs, SparseInputs, row_slices

# A column bends by half its skewness, within these bounds; the lower is straight.
_BEND_LIMITS = (1e-6, 3.0)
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

    def inputs(self, X: Any) -> Inputs:
        """Map X and append the column of ones; a sparse X stays sparse."""
        n_rows, n_columns = X.shape
        if not sparse.issparse(X):
            table = np.empty((n_rows, n_columns + 1))
            for rows in row_slices(n_rows, 3 * n_columns):
                table[rows, :-1] = self.apply(X[rows])
                table[rows, -1] = 1
            return DenseInputs(table)
        X = _canonical(X)
        at_zero = self.apply(np.zeros(n_columns))
        values = self.apply(X.data, X.indices) - at_zero[X.indices]
        stored = sparse.csr_array(
            (values, X.indices, X.indptr), shape=(n_rows, n_columns + 1)
        )
        return SparseInputs(stored, np.append(at_zero, 1.0))


def fit_column_map(
    X: Any, weights: np.ndarray, scaling: str | None, unskew: bool = False
) -> ColumnMap:
    """Fit the map to rows of positive weight."""
    zeros, ones = np.zeros(X.shape[1]), np.ones(X.shape[1])
    if scaling is None:
        return ColumnMap(zeros, ones, zeros, ones)
    if sparse.issparse(X):
        X = _canonical(X)
    shares = weights / weights.sum()
    low, high = _extremes(X)
    span = high - low
    varies = span > 4 * np.finfo(float).eps * np.maximum(np.abs(low), np.abs(high))
    # Moments are taken within [0, 1], where no power overflows.
    unit = ColumnMap(low, reciprocal(span * varies), zeros, ones)
    mean, deviation = _mean_and_deviation(X, shares, unit)
    if scaling == "global":
        relative = deviation * span / (span.max() or 1.0)
        typical = np.sqrt(np.mean(relative**2))
        factor = relative * reciprocal(deviation * varies) / (typical or 1.0)
        return replace(unit, mean=mean, factor=factor)
    standard = replace(unit, mean=mean, factor=reciprocal(deviation * varies))
    if not unskew:
        return standard
    # Straight at the short tail's end, and logarithmic far into the long tail.
    skewness = _moment(X, shares, standard, 3)
    bend = np.clip(np.abs(skewness) / 2, *_BEND_LIMITS)
    origin = np.where(skewness >= 0, low, high)
    bent = ColumnMap(origin, bend * unit.slope * standard.factor, zeros, ones, True)
    mean, deviation = _mean_and_deviation(X, shares, bent)
    return replace(bent, mean=mean, factor=reciprocal(deviation * varies))


def _canonical(X: Any) -> Any:
    """Add up entries stored twice, which a curved map must not see apart."""
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return X


def _extremes(X: Any) -> tuple[np.ndarray, np.ndarray]:
    low, high = X.min(axis=0), X.max(axis=0)
    if sparse.issparse(X):
        low, high = low.toarray().ravel(), high.toarray().ravel()
    return low.astype(float), high.astype(float)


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
