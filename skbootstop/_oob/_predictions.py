"""Any scorer, applied to responses that were recorded out of bag."""

from dataclasses import dataclass

import numpy as np

from .._tasks import Task
from .._tasks._calibration import INTERCEPT, SLOPE
from .._tasks._losses import Loss
from .._tasks._scores import Share, negated_mean
from .._utils.rows import take_rows
from .._utils.typing import Learner, TableLike
from ._scoring import Scorer, Scoring
from ._stand_in import StandIn

# Parts of the names of scorers that read only the order of the predictions.
_RANKING = ("roc_auc", "average_precision", "concordance")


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

    def __init__(self, scoring: Scoring | None, task: Task, loss: Loss) -> None:
        scoring = task.default_scoring if scoring is None else scoring
        self._scoring, self._task, self._loss = scoring, task, loss
        quick = task.quick_scores(loss) | {"loss": negated_mean(loss)}
        self.quick = quick.get(scoring) if isinstance(scoring, str) else None
        if self.quick is None:
            self._scorer = Scorer(scoring, task, has_probabilities=True)
        self.ranks = ranks(scoring)
        self.is_error = isinstance(scoring, str) and scoring.startswith("neg_")
        self.is_calibration = scoring in (SLOPE, INTERCEPT)

    def __call__(self, sample: Predictions) -> float:
        """Return the score of the whole sample."""
        return float(self.repeated(sample, np.ones((1, len(sample.y)), dtype=int))[0])

    def defined(self, sample: Predictions) -> float:
        """Return the score of the whole sample, or say why there is none."""
        if np.isnan(score := self(sample)):
            raise ValueError(
                f"scoring={self._scoring!r} is undefined on the scored rows. They are "
                "too few, their targets or predictions are all the same, or they lack "
                "a class, as when a class has only one row. Choose another scorer."
            )
        return score

    def repeated(self, sample: Predictions, counts: np.ndarray) -> np.ndarray:
        """Return a score for each row of `counts`, which repeats the entries."""
        if self.quick is not None:
            targets = self._loss.encode(sample.y)
            return self.quick(sample.response, targets, counts * sample.weights)
        every = np.arange(len(sample.y))
        return np.array([self._ask(sample.take(every.repeat(n))) for n in counts])

    def needs(self, sample: Predictions) -> str:
        """Say what the score reads: "labels", only the "order", or the "values"."""
        if self.ranks:
            return "order"
        return "labels" if self._reads_only_labels(sample) else "values"

    def _reads_only_labels(self, sample: Predictions) -> bool:
        """Tell whether a classifier's score does without probabilities."""
        if self.quick is not None:
            return isinstance(self.quick, Share)
        scorer = Scorer(self._scoring, self._task, has_probabilities=False)
        try:
            score = scorer(
                sample.response,
                sample.y,
                None,
                lambda: _replay(sample, self._task, False),
            )
        except ValueError:
            return False
        return not np.isnan(score)

    def _ask(self, sample: Predictions) -> float:
        weights = None if (sample.weights == 1).all() else sample.weights
        return -self._scorer(
            sample.response, sample.y, weights, lambda: _replay(sample, self._task)
        )


def ranks(scoring: Scoring | None) -> bool:
    """Tell whether a scorer reads only the order of the predictions."""
    return any(part in repr(scoring) for part in _RANKING)


def _replay(
    sample: Predictions, task: Task, has_probabilities: bool = True
) -> tuple[Learner, TableLike]:
    """Return an estimator and inputs for a callable, which may look at both."""
    no_columns = np.empty((len(sample.rows), 0))
    X = no_columns if sample.X is None else take_rows(sample.X, sample.rows)
    return StandIn(task, sample.response, X, has_probabilities), X
