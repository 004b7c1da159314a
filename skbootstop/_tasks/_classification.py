"""Targets that are labels."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.special import softmax

from .._utils.rows import check_labels
from .._utils.typing import Learner, TableLike
from ..resampling import StratifiedBootstrap
from ._calibration import (
    INTERCEPT,
    SLOPE,
    Forecasts,
    logistic_intercept,
    logistic_slope,
)
from ._class_losses import ErrorRate, LogLoss
from ._losses import Loss
from ._mixing import likeliest_weights
from ._outcomes import refuse_outcomes
from ._scores import QuickScore, Share, negated_mean, roc_auc, roc_auc_ovr
from ._task import Misses, Task

_N_MISS_DRAWS = 15


@dataclass(frozen=True, eq=False)
class Classification(Task):
    """A response has a probability, or a share of the votes, for each class."""

    estimator_type, default_scoring = "classifier", "accuracy"
    default_plan, response_name = StratifiedBootstrap, "Probability"
    # A few mistakes set the stop of every good classifier, and rightly so. They are
    # suspect only if the members give some label less than this chance.
    ordinary_loss = -np.log(0.001)
    classes: np.ndarray
    threshold: float | None = None  # on the second of two classes, if not one half

    @staticmethod
    def read_targets(y: Any) -> np.ndarray:
        refuse_outcomes(y)
        return check_labels(y)

    @classmethod
    def learn(cls, y: np.ndarray, weights: np.ndarray) -> Self:
        if len(classes := np.unique(y)) < 2:
            raise ValueError(
                "y holds one class only, among the rows of positive sample_weight. A "
                "classifier needs two."
            )
        return cls(classes)

    def check_later_targets(self, y: np.ndarray, name: str) -> None:
        if new := set(y.tolist()) - set(self.classes.tolist()):
            raise ValueError(
                f"{name} holds classes that y lacks: {sorted(new, key=str)}. The fit "
                f"knows only {self.classes.tolist()}."
            )

    def default_loss(self, has_probabilities: bool = True) -> Loss:
        return (LogLoss if has_probabilities else ErrorRate)(self.classes)

    def labels(self) -> np.ndarray:
        return self.classes

    def labels_in(self, y: np.ndarray) -> np.ndarray:
        return np.unique(y)

    def absent_labels(self, y: np.ndarray) -> np.ndarray:
        return np.setdiff1d(self.classes, y)

    def with_threshold(self, threshold: float | None) -> Self:
        return replace(self, threshold=threshold)

    def respond(self, member: Learner, X: TableLike) -> np.ndarray:
        if hasattr(member, "predict_proba"):
            return self.as_response(member.predict_proba(X), member.classes_)
        return self.extreme_responses(member.predict(X))[0]  # a vote

    def ask(self, estimator: Learner, X: TableLike, needs: str) -> np.ndarray:
        if needs == "labels" and self.threshold is None:
            return self.extreme_responses(np.ravel(estimator.predict(X)))[0]
        if hasattr(estimator, "predict_proba"):
            return self.respond(estimator, X)
        if needs != "order" or not hasattr(estimator, "decision_function"):
            raise ValueError(
                f"The score needs probabilities, and {type(estimator).__name__} has no "
                "predict_proba. Choose a score of labels, such as 'accuracy', or wrap "
                "it in CalibratedClassifierCV."
            )
        # The inverse sine keeps far decisions apart, where the softmax rounds to 1.
        decisions = np.arcsinh(estimator.decision_function(X))
        if decisions.ndim == 1:
            decisions = np.column_stack([0 * decisions, decisions])
        return self.as_response(softmax(decisions, axis=1), estimator.classes_)

    def as_response(self, output: Any, known: Any) -> np.ndarray:
        matrix = super().as_response(output, known)
        if matrix.shape[1] == 1 and len(known) == 2:
            matrix = np.hstack([1 - matrix, matrix])
        if matrix.shape[1] != len(known):
            raise ValueError(
                f"The base gives {matrix.shape[1]} probability columns for "
                f"{len(known)} classes. It needs one output a class."
            )
        response = np.zeros((len(matrix), len(self.classes)))
        response[:, np.searchsorted(self.classes, known)] = matrix
        return response

    def predict(self, response: np.ndarray) -> np.ndarray:
        return self.classes[self._decide(response)]

    def _decide(self, response: np.ndarray) -> np.ndarray:
        if self.threshold is None:
            return response.argmax(axis=1)
        return (response[:, 1] > self.threshold).astype(np.intp)

    def outputs(self, n_responses: int) -> dict[str, int]:
        first = int(len(self.classes) == 2)
        return {str(label): k for k, label in enumerate(self.classes) if k >= first}

    def forecasts(
        self, response: np.ndarray, y: np.ndarray, weights: np.ndarray, time: Any
    ) -> Forecasts:
        plain = super().forecasts(response, y, weights, time)
        return plain._replace(quantity="probability", is_chance=True)

    def fit_mixture(
        self, responses: np.ndarray, y: np.ndarray, counts: np.ndarray, loss: Loss
    ) -> np.ndarray:
        chances = responses[:, np.arange(len(y)), loss.encode(y)]
        return likeliest_weights(chances, counts)

    def quick_scores(self, loss: Loss) -> dict[str, QuickScore]:
        scores: dict[str, QuickScore] = {
            "neg_log_loss": negated_mean(LogLoss(self.classes)),
            "accuracy": Share(self._decide),
            SLOPE: logistic_slope,
            INTERCEPT: logistic_intercept,
        }
        if len(self.classes) > 2:
            return scores | {"roc_auc_ovr": roc_auc_ovr}
        return scores | {
            "roc_auc": roc_auc,
            "sensitivity": Share(self._decide, 1),
            "specificity": Share(self._decide, 0),
        }

    def describe_targets(self, y: np.ndarray) -> str:
        each = (f"{label} ({np.sum(y == label):,})" for label in self.classes)
        return f"The {len(y):,} rows fall into the classes {', '.join(each)}."

    def summary_scorings(self) -> dict[str, str]:
        auc = "roc_auc" if len(self.classes) == 2 else "roc_auc_ovr"
        return {"AUC": auc, "Log loss": "neg_log_loss", "Accuracy": "accuracy"}

    def scarce_rows(self, y: np.ndarray) -> np.ndarray:
        if len(self.classes) > 2:  # a mean over classes does not rest on one of them
            return super().scarce_rows(y)
        is_second = y == self.classes[1]
        return is_second if is_second.mean() <= 0.5 else ~is_second

    def extreme_responses(self, y: np.ndarray) -> list[np.ndarray]:
        right = np.eye(len(self.classes))[np.searchsorted(self.classes, y)]
        return [right, np.roll(right, 1, axis=1)]

    def is_alone(self, y: np.ndarray) -> np.ndarray:
        codes = np.searchsorted(self.classes, y)
        return np.bincount(codes)[codes] == 1

    def add_misses(
        self,
        response: np.ndarray,
        y: np.ndarray,
        losses: np.ndarray,
        units: np.ndarray,
        n_misses: int,
        rng: np.random.RandomState,
    ) -> Misses:
        """Add any units, with the model's second choice as their truth."""
        is_first = self._decide(response)[:, None] == np.arange(len(self.classes))
        second = self.classes[np.where(is_first, -1, response).argmax(axis=1)]
        drawn = rng.randint(units.max() + 1, size=(_N_MISS_DRAWS, n_misses, 1))
        added = (drawn == units).sum(axis=1)
        counts = np.hstack([np.ones_like(added), added])
        return Misses(np.tile(np.arange(len(y)), 2), np.append(y, second), counts)
