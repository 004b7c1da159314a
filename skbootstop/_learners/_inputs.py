"""Scaled inputs with a column of ones, and the products that training needs.

Arrays in this package have a leading axis of members. They hold a row of data in each
*column*, so that NumPy's inner loops run over the rows and not over a few hidden units.
"""

from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.linalg.blas import dsyrk

# Work on this many numbers at a time, so that they stay in the processor's cache.
_CACHE_ENTRIES = 2**17


def row_slices(n_rows: int, entries_per_row: int) -> list[slice]:
    """Cut the rows into runs that fit the cache."""
    size = max(32, _CACHE_ENTRIES // entries_per_row)
    return [slice(start, start + size) for start in range(0, n_rows, size)]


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
        return (
            self if rows is None else SparseInputs(self._stored[rows[0]], self._offset)
        )

    @cached_property
    def squared_norms(self) -> np.ndarray:
        """Return each row's summed squares."""
        own = self._stored.power(2).sum(axis=1) + 2 * (self._stored @ self._offset)
        return (own + self._offset @ self._offset)[None]


Inputs = DenseInputs | SparseInputs
