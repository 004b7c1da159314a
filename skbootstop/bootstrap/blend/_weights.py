"""Weights for the paths, from their out-of-bag responses."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.optimize import nnls

from ..._oob._record import OutOfBag
from ..._tasks._losses import Loss

_N_FOLDS = 10
# The pull towards equal weights, as so many rows' worth of evidence.
_PULL_FOR_NUMBERS, _PULL_FOR_CLASSES = 30.0, 2.0
_EM_STEPS = 100
_LEAST_CHANCE = 1e-9  # a vote gives 0


def blend_records(
    records: Sequence[OutOfBag], loss: Loss
) -> tuple[np.ndarray, OutOfBag]:
    """Return the weights, and the blend's record under weights that missed each row."""
    first = records[0]
    assert first.y is not None and first.units is not None
    tested = np.flatnonzero(first.counts())
    folds = np.zeros(len(first.weights), np.intp)
    folds[tested] = np.unique(first.units[tested], return_inverse=True)[1] % _N_FOLDS
    # One fit without each fold, and a last one on all rows.
    is_used = folds[tested] != np.arange(_N_FOLDS + 1)[:, None]
    counts = first.weights[tested] / first.weights.max()  # or squares may underflow
    counts = is_used * counts * (counts.sum() / np.square(counts).sum())
    responses = np.array([record.mean_response()[tested] for record in records])
    targets = loss.encode(first.y[tested])
    if loss.classes is None:
        errors = (responses - targets) * np.sqrt(
            1 if loss.factors is None else loss.factors
        )
        weights = np.array([_least_squares(errors, each) for each in counts])
    else:
        weights = _likeliest(responses[:, np.arange(len(tested)), targets], counts)
    mixed = [
        np.einsum("np,pnk->nk", weights[folds[rows]], np.array(by_path))
        for rows, *by_path in zip(
            first.rows, *(r.responses for r in records), strict=True
        )
    ]
    return weights[-1], replace(first, responses=mixed, loss=loss)


def _least_squares(errors: np.ndarray, counts: np.ndarray) -> np.ndarray:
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


def _likeliest(chances: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Fit a mixture by EM, with the pull as a Dirichlet prior; a row for each fit."""
    chances, n_paths = np.maximum(chances, _LEAST_CHANCE), len(chances)
    weights = np.full((len(counts), n_paths), 1 / n_paths)
    totals = counts.sum(axis=1, keepdims=True) + _PULL_FOR_CLASSES
    for _ in range(_EM_STEPS):
        credit = weights * ((counts / (weights @ chances)) @ chances.T)
        weights = (credit + _PULL_FOR_CLASSES / n_paths) / totals
    return weights
