"""Scaled inputs with a column of ones, and the products that training needs.

Arrays in this package hold a row of data in each *column*, so that NumPy's inner
loops run over the rows and not over a handful of hidden units.
"""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg.blas import dsyrk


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


Inputs = DenseInputs | SparseInputs
