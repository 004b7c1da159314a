"""Joins the intervals of a row's completions into one."""

import numpy as np
from scipy.special import ndtri


def pool_intervals(
    each: np.ndarray, level: float, floors: np.ndarray | float
) -> np.ndarray:
    """Add the spread among completions to their own reach, on each side.

    The first axis of `each` runs over them, and its last holds a point and two bounds.
    """
    points, lows, highs = np.moveaxis(each, -1, 0)
    point = points.mean(axis=0)
    deviations = ndtri((1 + level) / 2) * (points - point)

    def reach(own: np.ndarray, outwards: np.ndarray) -> np.ndarray:
        return np.sqrt(np.mean(own**2 + 2 * np.maximum(outwards, 0) ** 2, axis=0))

    low = np.maximum(
        point - reach(points - lows, -deviations), np.minimum(floors, point)
    )
    return np.stack((point, low, point + reach(highs - points, deviations)), axis=-1)
