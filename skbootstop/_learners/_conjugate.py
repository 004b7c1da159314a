"""Conjugate gradients for a stack of members, cut short."""

from collections.abc import Callable

import numpy as np

from .._utils.numbers import reciprocal

MAX_PRODUCTS = 30  # a step that is damped, or that the next corrects, may be rough
_MOST_REMEMBERED = 5000  # unknowns; with more, earlier residuals cost too much room
_TINY = np.finfo(float).tiny  # so that a member that has finished divides 0 by it

Operator = Callable[[np.ndarray], np.ndarray]


def solve_roughly(
    times: Operator,
    target: np.ndarray,
    share: float,
    precondition: Operator | None = None,
) -> np.ndarray:
    """Solve ``times(x) = target`` for each member, along the first axis.

    That ends when the residual has shrunk to this share of the target. Both operators
    are symmetric and positive, and `precondition` is near the inverse.
    """
    shape, n_members = target.shape, len(target)
    residual = target.reshape(n_members, -1).copy()
    solution, direction = np.zeros_like(residual), np.zeros_like(residual)
    size = _dot(residual, residual)
    small_enough, slope = share**2 * size, np.ones_like(size)
    remembers = precondition is None and residual.shape[1] <= _MOST_REMEMBERED
    earlier = np.empty((MAX_PRODUCTS * remembers, *residual.shape)).swapaxes(0, 1)
    for n_done in range(MAX_PRODUCTS):
        if not (is_moving := size > small_enough).any():
            break
        if remembers:
            if n_done > 1:  # rounding brings them back, and would soon decide it all
                seen = earlier[:, :n_done]
                residual -= ((seen @ residual[..., None]).swapaxes(1, 2) @ seen)[:, 0]
            np.multiply(residual, reciprocal(np.sqrt(size)), out=earlier[:, n_done])
        downhill, last_slope, slope = residual, slope, size
        if precondition is not None:
            downhill = precondition(residual.reshape(shape)).reshape(residual.shape)
            slope = _dot(residual, downhill)
        # A member that has finished stands still while the others go on.
        slope = slope * is_moving
        direction *= slope / (last_slope + _TINY)
        direction += downhill
        image = times(direction.reshape(shape)).reshape(residual.shape)
        length = slope / (_dot(direction, image) + _TINY)
        solution += length * direction
        residual -= length * image
        size = _dot(residual, residual) * is_moving
    return solution.reshape(shape)


def _dot(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.einsum("qn,qn->q", first, second)[:, None]
