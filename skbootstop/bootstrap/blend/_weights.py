"""Weights for the paths, from their out-of-bag responses."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..._oob._record import OutOfBag
from ..._tasks import Task

_N_FOLDS = 10
_LEASH = 2.0  # as a multiple of a path's largest distance from the paths' median


def blend_records(
    records: Sequence[OutOfBag], task: Task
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
    kept = first.weights > 0
    loss = task.default_loss().for_targets(first.y[kept], first.weights[kept])
    weights = task.fit_mixture(responses, first.y[tested], counts, loss)
    mixed = [
        np.einsum("np,pnk->nk", weights[folds[rows]], np.array(by_path))
        for rows, *by_path in zip(
            first.rows, *(r.responses for r in records), strict=True
        )
    ]
    return weights[-1], replace(first, responses=mixed, loss=loss, task=task)


def fit_leash(records: Sequence[OutOfBag]) -> np.ndarray | None:
    """Return how far each path may stray on a new row, if they can outvote one."""
    if len(records) < 3 or not records[0].task.has_residuals:
        return None
    responses = np.array([record.mean_response() for record in records])
    responses = responses[:, records[0].counts() > 0]
    distances = abs(responses - np.median(responses, axis=0))
    return _LEASH * distances.max(axis=1, keepdims=True)


def hold_together(responses: np.ndarray, leash: np.ndarray) -> np.ndarray:
    """Keep one path from running away on a far row."""
    middle = np.median(responses, axis=0)
    return responses.clip(middle - leash, middle + leash)
