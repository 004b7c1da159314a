"""Newton's direction for a stack of members, where a Cholesky factor is affordable."""

from collections.abc import Callable, Iterable

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotrs

# The most unknowns. Beyond them, plain conjugate gradients are faster.
MOST_UNKNOWNS = 400
_JITTER = 1e-13  # as a share of the trace: it outweighs the matrix's rounding

Solve = Callable[[np.ndarray], np.ndarray]
# One member's unknowns, its matrix on them, and what to add to the diagonal.
Equations = tuple[np.ndarray | slice, np.ndarray, np.ndarray | float]


def factorize(members: Iterable[Equations]) -> Solve:
    """Return what solves each member's equations; this overwrites the matrices."""
    factors = []
    for unknowns, matrix, ridge in members:
        diagonal = matrix.ravel()[:: len(matrix) + 1]
        diagonal += ridge + _JITTER * diagonal.sum()
        factors.append((unknowns, dpotrf(matrix.T, lower=1, clean=0, overwrite_a=1)[0]))

    def solve(targets: np.ndarray) -> np.ndarray:
        solutions = np.zeros_like(targets)
        for target, solution, (unknowns, factor) in zip(
            targets, solutions, factors, strict=True
        ):
            solution[:, unknowns] = dpotrs(factor, target[:, unknowns].T, lower=1)[0].T
        return solutions

    return solve


def factorize_on_rows(
    grams: Iterable[np.ndarray], curvatures: np.ndarray, penalties: np.ndarray
) -> Solve:
    """Invert ``gram + penalty / curvature``, on the rows that each member trains on."""

    def equations(gram: np.ndarray, curvature: np.ndarray, penalty: float) -> Equations:
        rows = np.flatnonzero(curvature)
        return rows, gram.take(rows, 0).take(rows, 1), penalty / curvature[rows]

    return factorize(map(equations, grams, curvatures, penalties))
