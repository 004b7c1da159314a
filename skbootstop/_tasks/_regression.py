"""Targets that are numbers."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .._utils.rows import check_numeric_targets
from ..resampling import Bootstrap
from ._calibration import INTERCEPT, SLOPE, line_slope, mean_residual
from ._losses import Loss, SquaredError
from ._mixing import least_squares_weights
from ._outcomes import USE_SURVIVAL, refuse_outcomes, warn_of_outcomes
from ._scores import QuickScore, negated_error, negated_mean, r2
from ._task import Task

# Beyond these sizes the square of an error underflows or overflows.
_SMALLEST_TARGET, _LARGEST_TARGET = 1e-140, 1e140
_PILED_SHARE, _PILED_ROWS = 0.05, 3  # so many zeros, and nothing below, are a floor


@dataclass(frozen=True, eq=False)
class Regression(Task):
    """A response has a prediction for each target."""

    estimator_type, default_plan, default_scoring = "regressor", Bootstrap, "r2"
    has_residuals = True
    floors: np.ndarray | None = None  # of each target, if any has one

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
        targets = y.reshape(len(y), -1)
        is_piled = (targets == 0).sum(axis=0) >= max(_PILED_SHARE * len(y), _PILED_ROWS)
        is_piled &= targets.min(axis=0) == 0
        return cls(np.where(is_piled, 0, -np.inf) if is_piled.any() else None)

    def bound(self, response: np.ndarray) -> np.ndarray:
        return response if self.floors is None else np.maximum(response, self.floors)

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

    def quick_scores(self, loss: Loss) -> dict[str, QuickScore]:
        return {
            "r2": r2,
            "neg_mean_squared_error": negated_mean(SquaredError()),
            "neg_root_mean_squared_error": negated_error(2),
            "neg_mean_absolute_error": negated_error(1),
            SLOPE: line_slope,
            INTERCEPT: mean_residual,
        }

    def summary_scorings(self) -> dict[str, str]:
        return {"R2": "r2", "Root mean squared error": "neg_root_mean_squared_error"}

    def extreme_responses(self, y: np.ndarray) -> list[np.ndarray]:
        return [y.reshape(len(y), -1)]
