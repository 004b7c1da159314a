"""Newton's direction for a stack of members, where a Cholesky factor is affordable."""

from collections.abc import Iterable

import numpy as np
from scipy.linalg.lapack import dposv

# The most unknowns. Beyond them, plain conjugate gradients are faster.
MOST_UNKNOWNS = 400
_JITTER = 1e-13  # as a share of the trace: it outweighs the matrix's rounding


def solve_each(
    matrices: np.ndarray,
    diagonals: np.ndarray,
    targets: np.ndarray,
    sizes: Iterable[int],
) -> np.ndarray:
    """Give each matrix a new diagonal, and solve with its leading part."""
    np.einsum("qii->qi", matrices)[:] = diagonals
    solutions = np.zeros_like(targets)
    for q, n in enumerate(sizes):
        solutions[q, :, :n] = dposv(matrices[q, :n, :n].T, targets[q, :, :n].T, 1)[1].T
    return solutions


def steadied_diagonals(matrices: np.ndarray) -> np.ndarray:
    """Return the diagonals, raised so that rounding leaves no matrix indefinite."""
    diagonals = np.einsum("qii->qi", matrices)
    return diagonals + _JITTER * diagonals.sum(axis=1, keepdims=True)


class RowEquations:
    """Inverts ``gram + penalty / curvature``, on each member's own rows."""

    def __init__(self, grams: Iterable[np.ndarray], is_own: np.ndarray) -> None:
        self._sizes = is_own.sum(axis=1).tolist()
        # Each member's own rows come first, and others pad them to one length.
        self._rows = np.argsort(~is_own, axis=1, kind="stable")[:, : max(self._sizes)]
        self._members = np.arange(len(is_own))[:, None]
        self._matrices = np.empty((*self._rows.shape, self._rows.shape[1]))
        for matrix, rows, gram in zip(self._matrices, self._rows, grams, strict=False):
            gram.take(rows, 0).take(rows, 1, matrix, "clip")
        self._diagonals = steadied_diagonals(self._matrices)

    def solve(self, ridges: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """`ridges` has the penalty over the curvature, for each member and row."""
        diagonals = self._diagonals + ridges[self._members, self._rows]
        own = self._members, slice(None), self._rows
        found = solve_each(
            self._matrices, diagonals, targets[own].swapaxes(1, 2), self._sizes
        )
        solutions = np.zeros_like(targets)
        solutions[own] = found.swapaxes(1, 2)
        return solutions
