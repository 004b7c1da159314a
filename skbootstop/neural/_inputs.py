"""Scaled inputs with a column of ones, and the products that training needs.

Arrays in this package hold a row of data in each *column*, so that NumPy's inner
loops run over the rows and not over a handful of hidden units.
"""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg.blas import dsyrk

# Work on this many numbers at a time, so that they stay in the processor's cache.
_CACHE_ENTRIES = 2**17


def row_slices(n_rows: int, entries_per_row: int) -> list[slice]:
    """Cut the rows into runs that fit the cache."""
    size = max(32, _CACHE_ENTRIES // entries_per_row)
    return [slice(start, start + size) for start in range(0, n_rows, size)]


class DenseInputs:
    """Inputs held as one array of shape (n_rows, n_features + 1)."""

    def __init__(self, table: np.ndarray) -> None:
        self._table = table
        self.n_rows = len(table)

    def forward(self, weights: np.ndarray) -> np.ndarray:
        """Return ``weights @ X.T``."""
        return weights @ self._table.T

    def backward(self, signal: np.ndarray) -> np.ndarray:
        """Return ``signal @ X``."""
        return signal @ self._table

    def gram(self, scale: np.ndarray) -> np.ndarray:
        """Return ``X diag(scale) X.T``; only its lower triangle can be relied on."""
        return dsyrk(1.0, (self._table * np.sqrt(scale)).T, trans=1, lower=1)

    def chunk(self, rows: slice) -> np.ndarray:
        """Return some rows as a dense array, transposed."""
        return self._table[rows].T

    def parts(self, n_units: int) -> list[tuple[slice, "DenseInputs"]]:
        """Cut the inputs into runs of rows that fit the cache with their units."""
        slices = row_slices(self.n_rows, self._table.shape[1] + 4 * n_units)
        if len(slices) == 1:
            return [(slices[0], self)]
        return [(rows, DenseInputs(self._table[rows])) for rows in slices]


class SparseInputs:
    """The same for a sparse matrix plus an offset that every row shares."""

    def __init__(self, stored: Any, offset: np.ndarray) -> None:
        self._stored = stored
        self._offset = offset
        self.n_rows = stored.shape[0]

    def forward(self, weights: np.ndarray) -> np.ndarray:
        """Return ``weights @ X.T``."""
        product = np.ascontiguousarray((self._stored @ weights.T).T)
        return product + (weights @ self._offset)[:, None]

    def backward(self, signal: np.ndarray) -> np.ndarray:
        """Return ``signal @ X``."""
        return signal @ self._stored + np.outer(signal.sum(axis=1), self._offset)

    def gram(self, scale: np.ndarray) -> np.ndarray:
        """Return ``X diag(scale) X.T``."""
        scaled = self._stored @ sparse.diags(scale)
        cross = scaled @ self._offset + (scale @ self._offset**2) / 2
        return (scaled @ self._stored.T).toarray() + cross + cross[:, None]

    def chunk(self, rows: slice) -> np.ndarray:
        """Return some rows as a dense array, transposed."""
        return (self._stored[rows].toarray() + self._offset).T

    def parts(self, n_units: int) -> list[tuple[slice, "SparseInputs"]]:
        """Return the inputs whole: slicing would cost more than it saves."""
        return [(slice(None), self)]


Inputs = DenseInputs | SparseInputs
