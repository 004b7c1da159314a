"""Carries a straight trend beyond the training rows, where a kernel levels off."""

from dataclasses import dataclass

import numpy as np

from .._learners import Targets

# The trend counts not at all while a line explains less than the first share of the
# variance, and in full from the second.
_DOUBTFUL, _CLEAR = 0.9, 0.98
_ROWS_PER_COLUMN = 4  # with fewer, a line explains anything
_RIDGE = 1e-4


@dataclass(frozen=True, eq=False)
class Trend:
    """The slopes, for each output and standardized column."""

    slopes: np.ndarray


def add_rise(outputs: np.ndarray, rise: np.ndarray, targets: Targets) -> np.ndarray:
    """Raise the scaled responses by what the trend gives beyond the columns' ranges."""
    if targets.ceiling is None:
        return outputs + rise
    # Under a log link: the output whose response is higher by that much.
    mean = targets.loss.inverse_link(outputs) + np.maximum(rise, 0)
    top = np.exp(targets.ceiling)
    extended = np.log(np.minimum(mean, top)) + np.maximum(mean / top - 1, 0)
    return np.where(rise > 0, extended, outputs)


def fit_trend(rows: np.ndarray, goals: np.ndarray, counts: np.ndarray) -> Trend | None:
    """Fit a line to standardized rows; return None unless it explains nearly all."""
    total, n_columns = counts.sum(), rows.shape[1]
    if total < _ROWS_PER_COLUMN * n_columns:
        return None
    shares = counts / total
    rows, goals = rows - shares @ rows, goals.T - goals @ shares
    weighted = rows.T * shares
    slopes = np.linalg.solve(
        weighted @ rows + _RIDGE * np.eye(n_columns), weighted @ goals
    )
    left, variance = (
        shares @ np.square(goals - rows @ slopes),
        shares @ np.square(goals),
    )
    explained = 1 - left / np.maximum(variance, 1e-300) * total / (total - n_columns)
    trust = np.clip((explained - _DOUBTFUL) / (_CLEAR - _DOUBTFUL), 0, 1)
    return Trend((slopes * trust).T) if trust.any() else None
