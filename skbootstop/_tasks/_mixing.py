"""Weights that sum to 1 for a blend's paths, pulled towards equal."""

import numpy as np
from scipy.optimize import nnls

# The pull towards equal weights, as so many rows' worth of evidence.
_PULL_FOR_NUMBERS, _PULL_FOR_CLASSES = 30.0, 2.0
_EM_STEPS = 100
_LEAST_CHANCE = 1e-9  # a vote gives 0


def least_squares_weights(errors: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Minimize the summed squares, in units of the best path's MSE, plus the pull."""
    n_paths = len(errors)
    errors = (errors * np.sqrt(counts)[:, None]).reshape(n_paths, -1)
    sizes = np.linalg.norm(errors, axis=1)
    if not sizes.all():
        return (sizes == 0) / np.sum(sizes == 0)
    # With weights that sum to 1, the pull is a multiple of their squares. The least
    # of any such form is the direction of a non-negative least-squares solution.
    design = np.vstack(
        (
            errors.T / sizes.min(),
            np.sqrt(_PULL_FOR_NUMBERS / counts.sum()) * np.eye(n_paths),
            np.ones(n_paths),
        )
    )
    scale = np.linalg.norm(design, axis=0)
    weights = nnls(design / scale, np.arange(len(design)) == len(design) - 1)[0] / scale
    return weights / weights.sum()


def likeliest_weights(chances: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Fit a mixture by EM, with the pull as a Dirichlet prior; a row for each fit."""
    chances, n_paths = np.maximum(chances, _LEAST_CHANCE), len(chances)
    weights = np.full((len(counts), n_paths), 1 / n_paths)
    totals = counts.sum(axis=1, keepdims=True) + _PULL_FOR_CLASSES
    for _ in range(_EM_STEPS):
        credit = weights * ((counts / (weights @ chances)) @ chances.T)
        weights = (credit + _PULL_FOR_CLASSES / n_paths) / totals
    return weights
