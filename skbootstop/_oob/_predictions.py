"""Any scorer, applied to responses that were recorded out of bag."""

from dataclasses import dataclass

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from .._tasks._losses import Loss
from .._tasks._scores import find_quick_score
from .._utils.rows import take_rows
from .._utils.typing import Learner, TableLike
from ..training._responses import as_prediction
from ._scoring import Scorer, Scoring


@dataclass(frozen=True, eq=False)
class Predictions:
    """Responses and their targets. `rows` says where their inputs lie in `X`."""

    response: np.ndarray
    y: np.ndarray
    weights: np.ndarray
    rows: np.ndarray
    X: TableLike | None = None

    def take(self, chosen: np.ndarray) -> "Predictions":
        """Keep these entries, which may repeat."""
        parts = self.response, self.y, self.weights, self.rows
        response, y, weights, rows = (part[chosen] for part in parts)
        return Predictions(response, y, weights, rows, self.X)


class PredictionScorer:
    """Scores samples. Greater is better, and NaN is a score left undefined."""

    def __init__(self, scoring: Scoring | None, loss: Loss) -> None:
        if scoring is None:
            scoring = "r2" if loss.classes is None else "accuracy"
        self._scoring, self._loss = scoring, loss
        self._quick = None
        if isinstance(scoring, str):
            self._quick = find_quick_score(scoring, loss)
        if self._quick is None:
            self._scorer = Scorer(scoring, loss.classes, True, loss.threshold)

    def __call__(self, sample: Predictions) -> float:
        """Return the score of the whole sample."""
        return float(self.repeated(sample, np.ones((1, len(sample.y)), dtype=int))[0])

    def defined(self, sample: Predictions) -> float:
        """Return the score of the whole sample, or say why there is none."""
        if np.isnan(score := self(sample)):
            raise ValueError(
                f"scoring={self._scoring!r} is undefined on the out-of-bag rows. They "
                "are too few, their targets are all the same, or they lack a class, "
                "as when a class has only one row. Choose another scorer."
            )
        return score

    def repeated(self, sample: Predictions, counts: np.ndarray) -> np.ndarray:
        """Return a score for each row of `counts`, which repeats the entries."""
        if self._quick is not None:
            targets = self._loss.encode(sample.y)
            return self._quick(sample.response, targets, counts * sample.weights)
        every = np.arange(len(sample.y))
        return np.array([self._ask(sample.take(every.repeat(n))) for n in counts])

    def reads_only_labels(self, sample: Predictions) -> bool:
        """Tell whether a classifier's score does without probabilities."""
        if self._scoring == "loss":
            return False
        scorer = Scorer(self._scoring, self._loss.classes, has_probabilities=False)
        try:
            score = scorer(
                sample.response,
                sample.y,
                None,
                lambda: _replay(sample, self._loss, False),
            )
        except ValueError:
            return False
        return not np.isnan(score)

    def _ask(self, sample: Predictions) -> float:
        weights = None if (sample.weights == 1).all() else sample.weights
        return -self._scorer(
            sample.response, sample.y, weights, lambda: _replay(sample, self._loss)
        )


def _replay(
    sample: Predictions, loss: Loss, has_probabilities: bool = True
) -> tuple[Learner, TableLike]:
    """Return an estimator and inputs for a callable, which may look at both."""
    X = sample.rows if sample.X is None else take_rows(sample.X, sample.rows)
    if loss.classes is None:
        return _RecordedNumbers(X, sample.response, loss), X
    kind = _RecordedProbabilities if has_probabilities else _RecordedLabels
    return kind(X, sample.response, loss), X


class _Recorded(BaseEstimator):
    """Gives the recorded response to the inputs that it was recorded for."""

    def __init__(self, X: TableLike, response: np.ndarray, loss: Loss) -> None:
        self._X, self._response = X, response
        self.classes_, self._threshold = loss.classes, loss.threshold

    def predict(self, X: TableLike) -> np.ndarray:
        return as_prediction(self._respond(X), self.classes_, self._threshold)

    def _respond(self, X: TableLike) -> np.ndarray:
        if X is not self._X:
            raise ValueError(
                "out-of-bag predictions exist only for the X that the scorer is "
                "given, so it must pass that very object to the estimator."
            )
        return self._response.copy()


class _RecordedNumbers(RegressorMixin, _Recorded):
    pass


class _RecordedLabels(ClassifierMixin, _Recorded):
    pass


class _RecordedProbabilities(_RecordedLabels):
    def predict_proba(self, X: TableLike) -> np.ndarray:
        return self._respond(X)
