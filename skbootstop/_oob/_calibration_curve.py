"""A smooth curve of outcomes against their forecasts, with a confidence band."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit
from scipy.stats import rankdata

from .._tasks._calibration import Forecasts, standardized
from .._utils.numbers import reciprocal
from ._evaluation import share_interval

# The curve spans all but the outer predictions, of which too little is known.
_QUANTILES = np.linspace(0.01, 0.99, 60)
# The kernel's width, as a share of the ranks, over the fifth root of the units.
_WIDTH = 0.36


@dataclass(frozen=True, eq=False)
class CalibrationCurve:
    """The mean outcome at each level of one prediction.

    Attributes
    ----------
    grid : ndarray of shape (n_points,)
        Predictions, in rising order.
    observed : ndarray of shape (n_points,)
        The smoothed outcome at each. It equals `grid` if the model is calibrated.
    low, high : ndarray of shape (n_points,)
        A confidence interval at each point.
    predictions, outcomes : ndarray of shape (n_rows,)
        Those of the rows that the curve is fitted to.
    """

    grid: np.ndarray
    observed: np.ndarray
    low: np.ndarray
    high: np.ndarray
    predictions: np.ndarray
    outcomes: np.ndarray


def fit_curve(
    forecasts: Forecasts, column: int, units: np.ndarray, level: float
) -> CalibrationCurve:
    """Fit a local line to the residuals, which are level for a calibrated model."""
    used = forecasts.weights > 0
    x, y = forecasts.predicted[used, column], forecasts.observed[used, column]
    weights = forecasts.weights[used] / forecasts.weights.max()
    units = np.unique(units[used], return_inverse=True)[1]
    grid = np.unique(np.quantile(x, _QUANTILES))
    smoother = _local_lines(x, grid, weights, _WIDTH * (units.max() + 1) ** -0.2)
    offsets = smoother @ (y - x)
    errors = y - x - np.interp(x, grid, offsets)
    observed, terms = grid + offsets, smoother * errors
    sizes = np.array([np.bincount(units, each) for each in smoother**2])
    variance = np.array([np.square(np.bincount(units, each)).sum() for each in terms])
    # Only the units near a point tell how much they scatter there.
    n_near = sizes.sum(axis=1) ** 2 / np.square(sizes).sum(axis=1)
    if forecasts.is_chance:
        observed = observed.clip(0, 1)
        # Rows of one unit that err together count as fewer.
        crowding = np.maximum(variance * reciprocal(np.square(terms).sum(axis=1)), 1)
        low, high = share_interval(observed, 1 / sizes.sum(axis=1) / crowding, level)
    else:
        reach = np.sqrt(variance * (1 + 1 / n_near)) * stdtrit(n_near, (1 + level) / 2)
        low, high = observed - reach, observed + reach
    if units.max() == 0:
        low = high = np.full(len(grid), np.nan)
    return CalibrationCurve(grid, observed, low, high, x, y)


def _local_lines(
    x: np.ndarray, grid: np.ndarray, weights: np.ndarray, width: float
) -> np.ndarray:
    """Return each row's part in the fit at each point. Nearness is by rank."""
    ranks, order = rankdata(x) / len(x), x.argsort()
    centres = np.interp(grid, x[order], ranks[order])
    near = weights * np.exp(-np.square((ranks - centres[:, None]) / width) / 2)
    near /= near.sum(axis=1, keepdims=True)
    standard = standardized(x)[0]
    means = near @ standard
    deviations = standard - means[:, None]
    tilts = np.interp(grid, x[order], standard[order]) - means
    tilts *= reciprocal((near * deviations**2).sum(axis=1))
    return near * (1 + tilts[:, None] * deviations)
