"""Targets that are labels."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from .._utils.rows import check_labels
from .._utils.typing import Learner, TableLike
from ..resampling import StratifiedBootstrap
from ._class_losses import ErrorRate, LogLoss
from ._losses import Loss
from ._mixing import likeliest_weights
from ._scores import QuickScore, complement, negated_mean, roc_auc
from ._task import Misses, Task

_N_MISS_DRAWS = 15


@dataclass(frozen=True, eq=False)
class Classification(Task):
    """A response has a probability, or a share of the votes, for each class."""

    estimator_type, default_scoring = "classifier", "accuracy"
    default_plan = StratifiedBootstrap
    # A few mistakes set the stop of every good classifier, and rightly so. They are
    # suspect only if the members give some label less than this chance.
    ordinary_loss = -np.log(0.001)
    classes: np.ndarray
    threshold: float | None = None  # on the second of two classes, if not one half

    @staticmethod
    def read_targets(y: Any) -> np.ndarray:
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
            raise ValueError(f"{name} holds classes that y lacks: {sorted(new)}.")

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
        if self.threshold is None:
            return self.classes[response.argmax(axis=1)]
        return self.classes[(response[:, 1] > self.threshold).astype(np.intp)]

    def fit_mixture(
        self, responses: np.ndarray, y: np.ndarray, counts: np.ndarray, loss: Loss
    ) -> np.ndarray:
        chances = responses[:, np.arange(len(y)), loss.encode(y)]
        return likeliest_weights(chances, counts)

    def quick_scores(self, loss: Loss) -> dict[str, QuickScore]:
        scores = {"neg_log_loss": negated_mean(LogLoss(self.classes))}
        if self.threshold is None:
            scores["accuracy"] = complement(ErrorRate(self.classes))
        return scores | ({"roc_auc": roc_auc} if len(self.classes) == 2 else {})

    def summary_scorings(self) -> dict[str, str]:
        scorings = {"Accuracy": "accuracy", "Log loss": "neg_log_loss"}
        return scorings | ({"AUC": "roc_auc"} if len(self.classes) == 2 else {})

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
        second = self.classes[np.argsort(-response, axis=1, kind="stable")[:, 1]]
        drawn = rng.randint(units.max() + 1, size=(_N_MISS_DRAWS, n_misses, 1))
        added = (drawn == units).sum(axis=1)
        counts = np.hstack([np.ones_like(added), added])
        return Misses(np.tile(np.arange(len(y)), 2), np.append(y, second), counts)
