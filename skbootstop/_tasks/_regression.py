"""Targets that are numbers."""

from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from .._tables import CODES, fit_fences, listing
from .._utils.rows import check_numeric_targets
from ..resampling import Bootstrap
from ._losses import Loss, SquaredError
from ._outcomes import USE_SURVIVAL, refuse_outcomes, warn_of_outcomes
from ._scores import (
    Score,
    calibration_scores,
    line_slope,
    mean_residual,
    negated_error,
    negated_mean,
    r2,
)
from ._task import Task, least_squares_weights

# Beyond these sizes the square of an error underflows or overflows.
_SMALLEST_TARGET, _LARGEST_TARGET = 1e-140, 1e140
# A target piles up at an end in this share of the rows, if it has this many values. A
# short tail, as of a small count, must have promised so many rows beyond that end.
_PILED_SHARE, _PILED_ROWS, _MANY_VALUES, _MISSED_ROWS = 0.05, 3, 10, 8
_SKEWED = 0.4


@dataclass(frozen=True, eq=False)
class Regression(Task):
    """A response has a prediction for each target."""

    estimator_type, default_plan, default_scoring = "regressor", Bootstrap, "r2"
    has_residuals = True
    floors: np.ndarray | None = None  # of each target's mean
    limits: np.ndarray | None = None  # the least and the greatest value of each target

    @staticmethod
    def read_targets(y: Any) -> np.ndarray:
        refuse_outcomes(y)
        targets = check_numeric_targets(y)
        warn_of_outcomes(y, targets)
        return targets

    @classmethod
    def learn(cls, y: np.ndarray, weights: np.ndarray) -> Self:
        for size in np.abs(y).max(axis=0).ravel():
            if size and not _SMALLEST_TARGET < size < _LARGEST_TARGET:
                raise ValueError(
                    f"y has a target whose largest size is {size:.1e}, and floating "
                    "point cannot hold the squares of its errors. Rescale y to "
                    "ordinary units."
                )
        floors, *limits = np.transpose([*map(_find_limits, y.reshape(len(y), -1).T)])
        return cls(floors, np.array(limits)) if np.isfinite(limits).any() else cls()

    def check_targets(self, y: np.ndarray, weights: np.ndarray, name: str) -> None:
        rows = np.flatnonzero(weights)
        y = y[rows].reshape(len(rows), -1)
        if not (is_code := np.isin(y, CODES)).any():
            return
        if (is_code := is_code & ~fit_fences(np.sort(y, axis=0)).hold(y)).any():
            raise ValueError(
                f"{name} has {y[is_code][0]:.0f}, a usual code for a missing value, "
                "far from its other targets, in "
                f"{listing('row', rows[is_code.any(axis=1)].tolist())} (counting from "
                "0). Drop those rows. If the value is real, move it slightly."
            )

    def bound(self, response: np.ndarray) -> np.ndarray:
        if self.floors is None:
            return response
        return np.maximum(self.bound_interval(response), self.floors)

    def bound_interval(self, bounds: np.ndarray) -> np.ndarray:
        if self.limits is None:
            return bounds
        # No target lies between zero and the floor of the mean. A bound there would
        # miss a whole pile of zeros, by no more than the floor has lifted it.
        low, high = self.limits
        return np.where((low == 0) & (bounds < self.floors), 0, bounds.clip(low, high))

    def check_objective(self, objective: object, has_scorer: bool) -> None:
        if str(objective).startswith("survival:") and not has_scorer:
            raise ValueError(
                f"objective={objective!r} predicts no target, so the squared error "
                f"cannot stop it. {USE_SURVIVAL} They take this base with "
                "objective='count:poisson'. Or pass a scorer for it as scoring."
            )

    def default_loss(self, has_probabilities: bool = True) -> Loss:
        return SquaredError()

    def fit_mixture(
        self, responses: np.ndarray, y: np.ndarray, counts: np.ndarray, loss: Loss
    ) -> np.ndarray:
        factors = 1 if loss.factors is None else loss.factors
        errors = (responses - loss.encode(y)) * np.sqrt(factors)
        return np.array([least_squares_weights(errors, each) for each in counts])

    def scores(self, loss: Loss) -> dict[str, Score]:
        error = partial(Score, is_error=True)
        mse = partial(negated_mean, SquaredError())
        mae, rmse = (partial(negated_error, power) for power in (1, 2))
        return calibration_scores(line_slope, mean_residual) | {
            "neg_mean_squared_error": error("Mean squared error", mse),
            "neg_root_mean_squared_error": error("Root mean squared error", rmse),
            "neg_mean_absolute_error": error("Mean absolute error", mae),
            "r2": Score("R2", r2),
        }

    def usual_scorings(self) -> list[str]:
        return ["r2", "neg_root_mean_squared_error"]

    def extreme_responses(self, y: np.ndarray) -> list[np.ndarray]:
        return [y.reshape(len(y), -1)]


def _find_limits(y: np.ndarray) -> tuple[float, float, float]:
    """Return the least mean, and the least and the greatest value, to predict."""
    values, counts = np.unique(y, return_counts=True)
    if len(values) < 2:
        return -np.inf, -np.inf, np.inf
    low = values[0] if _is_piled(counts) else -np.inf
    high = values[-1] if _is_piled(counts[::-1]) else np.inf
    n_zeros = counts[0] * (values[0] == 0)
    centred = (y - y.mean()) / np.ptp(y)
    is_skewed = np.mean(centred**3) > _SKEWED * centred.std() ** 3
    has_zeros = n_zeros >= max(_PILED_SHARE * len(y), _PILED_ROWS)
    if values[0] < 0 or low > 0 or not (is_skewed or has_zeros or low == 0):
        return low, low, high
    # A mean is never zero: it is a part of the least amount, and less among many zeros.
    floor = values[values > 0][0] / (10 + 2 * n_zeros)
    return floor, 0.0 if n_zeros else floor / 10, high


def _is_piled(counts: np.ndarray) -> bool:
    """Tell from the rows at each value, outermost first, whether the end is a limit."""
    last, next_to_last = counts[:2]
    if len(counts) > _MANY_VALUES and last >= _PILED_SHARE * counts.sum():
        return last >= _PILED_ROWS
    return min(last, last**2 / next_to_last) >= _MISSED_ROWS
