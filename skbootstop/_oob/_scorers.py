"""Any scorer of the user's, applied to responses that were recorded out of bag."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.utils import ClassifierTags, RegressorTags, Tags
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.metaestimators import available_if

from .._tables import for_user_code
from .._tasks import Task
from .._tasks._losses import Loss
from .._tasks._scores import INTERCEPT, SLOPE, Share, negated_mean
from .._utils.notices import silenced
from .._utils.rows import take_rows
from .._utils.typing import Learner, TableLike
from ._members import predicts_likeliest


class StandIn(BaseEstimator):
    """Gives `response` to the inputs that it was recorded for."""

    def __init__(
        self,
        task: Task,
        response: np.ndarray,
        X: TableLike,
        has_probabilities: bool = True,
        has_predictions: bool = True,
    ) -> None:
        self._task, self._response, self._X = task, response, X
        self.classes_ = task.labels()
        self._has_probabilities = has_probabilities and task.labels() is not None
        self._has_predictions = has_predictions

    @available_if(lambda self: self._has_predictions)
    def predict(self, X: TableLike) -> np.ndarray:
        return self._task.predict(self._respond(X))

    @available_if(lambda self: self._has_probabilities)
    def predict_proba(self, X: TableLike) -> np.ndarray:
        return self._respond(X)

    def score(
        self, X: TableLike, y: np.ndarray, sample_weight: np.ndarray | None = None
    ) -> float:
        params = {} if sample_weight is None else {"sample_weight": sample_weight}
        scorer = self._task.get_scorer(self._task.default_scoring)
        return scorer(self, X, y, **params)

    def _respond(self, X: TableLike) -> np.ndarray:
        if X is not self._X:
            raise ValueError(
                "out-of-bag predictions exist only for the X that the scorer is "
                "given, so it must pass that very object to the estimator."
            )
        return self._response.copy()

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.estimator_type = self._task.estimator_type
        tags.classifier_tags, tags.regressor_tags = ClassifierTags(), RegressorTags()
        return tags


# Returns a fitted member and the inputs to score it on; either may be costly.
Member = Callable[[], tuple[Learner, TableLike]]
Scoring = str | Callable[..., float]


class Scorer:
    """Gives a scorer's negated score, or NaN where the rows leave it undefined."""

    def __init__(self, scoring: Scoring, task: Task, has_probabilities: bool) -> None:
        is_metric = getattr(scoring, "__module__", "").startswith("sklearn.metrics.")
        is_metric = is_metric and hasattr(scoring, "__name__")
        if is_metric or not (isinstance(scoring, str) or callable(scoring)):
            raise ValueError(
                "scoring must be 'loss', a scorer's name, or one scorer such as "
                f"make_scorer gives; got {scoring!r}."
            )
        self._scoring = scoring
        self._scorer = task.get_scorer(scoring)
        self._task = task
        self._has_probabilities = has_probabilities
        self._members_follow_response: bool | None = None
        self._defined: dict[tuple[Any, ...], bool] = {}
        self._takes_weights = _check_requests(self._scorer)
        if "max_error" in repr(self._scorer):  # which no positive weight would change
            self._takes_weights = False
        # Any other callable may look at the estimator or at X.
        self.reads_responses = type(self._scorer).__module__.startswith("sklearn.")

    def __call__(
        self,
        response: np.ndarray,
        y: np.ndarray,
        weights: np.ndarray | None,
        member: Member | None = None,
    ) -> float:
        """Score `response`, or else the member that gave it."""
        # An undefined metric would warn for every member at every iteration.
        with silenced():
            if not len(y) or not self._is_defined_on(y):
                return np.nan
            try:
                return -self._score(response, y, weights, member)
            except (AttributeError, TypeError, ValueError) as error:
                if isinstance(error, ValueError) and len(self._task.absent_labels(y)):
                    return -self._score_padded(response, y, weights)
                if isinstance(error, TypeError) and "sample_weight" in str(error):
                    raise ValueError(
                        f"The rows have weights, but scoring={self._scoring!r} takes "
                        "no sample_weight. Give it that parameter, or choose a scorer "
                        "that has it."
                    ) from error
                cause = str(error)
                if member is None and isinstance(error, AttributeError):
                    cause = (
                        "criterion='ensemble' averages predictions or predict_proba, "
                        "and the scorer needs something else."
                    )
                raise ValueError(
                    f"scoring={self._scoring!r} cannot score this base on these "
                    f"data: {cause} Choose another scorer, or a base that serves it."
                ) from error

    def undefined(self) -> ValueError:
        """Build the error for a scorer that no member's rows can serve."""
        return ValueError(
            f"scoring={self._scoring!r} is undefined on every member's out-of-bag "
            "rows, which may be too few or lack a class. Use scoring='loss', "
            "criterion='ensemble', or a plan that leaves out more rows."
        )

    def _score(
        self,
        response: np.ndarray,
        y: np.ndarray,
        weights: np.ndarray | None,
        member: Member | None,
    ) -> float:
        is_weighted = weights is not None and (self._takes_weights or not weights.all())
        params = {"sample_weight": weights} if is_weighted else {}
        # Probabilities of exactly 0 or 1 have lost the order of the decision values.
        is_saturated = self._task.default_loss().gives_chances and (response == 1).any()
        if member is None or (self.reads_responses and not is_saturated):
            try:
                stand_in = self._stand_in(response, member)
                return float(self._scorer(stand_in, response, y, **params))
            except AttributeError:
                if member is None:
                    raise
        estimator, X = member()
        X = X if self.reads_responses else for_user_code(X)
        return float(self._scorer(estimator, X, y, **params))

    def _is_defined_on(self, y: np.ndarray) -> bool:
        """Catch a metric that answers 0, or any fixed value, when a class is absent.

        Perfect predictions must score as they do with all classes, and wrong ones less.
        """
        absent = tuple(self._task.absent_labels(y).tolist())
        if not absent or not self.reads_responses:
            return True
        if absent not in self._defined:
            every = np.tile(np.union1d(y, absent), 2)
            present = every[np.isin(every, y)]
            ideal, right = self._probe(every, 0), self._probe(present, 0)
            is_sound = np.isclose(right, ideal) and self._probe(present, 1) < right
            self._defined[absent] = bool(is_sound or np.isnan(ideal))
        return self._defined[absent]

    def _probe(self, y: np.ndarray, is_wrong: int) -> float:
        response = self._task.extreme_responses(y)[is_wrong]
        stand_in = StandIn(self._task.with_threshold(None), response, response)
        try:
            return float(self._scorer(stand_in, response, y))
        except (AttributeError, TypeError, ValueError):
            return self._score_padded(response, y, None)

    def _score_padded(
        self, response: np.ndarray, y: np.ndarray, weights: np.ndarray | None
    ) -> float:
        """Add a weightless row of each absent class, for metrics that count them."""
        if not self.reads_responses:
            return np.nan
        absent = self._task.absent_labels(y)
        if weights is None or not self._takes_weights:
            weights = np.ones(len(y))
        try:
            return self._score(
                np.vstack([response, response[[0] * len(absent)]]),
                np.append(y, absent),
                np.append(weights, np.zeros(len(absent))),
                None,
            )
        except (AttributeError, TypeError, ValueError):
            return np.nan

    def _stand_in(self, response: np.ndarray, member: Member | None) -> StandIn:
        if member is not None and self._members_follow_response is None:
            self._members_follow_response = predicts_likeliest(member()[0])
        # Without `predict`, a scorer that needs labels is given the member itself.
        follows = member is None or bool(self._members_follow_response)
        return StandIn(self._task, response, response, self._has_probabilities, follows)


def _check_requests(scorer: Any) -> bool:
    """Refuse metadata that no scorer is given; tell whether it accepts weights."""
    requests: dict[str, Any] = {}
    if get_config()["enable_metadata_routing"]:
        requests = getattr(get_routing_for_object(scorer).score, "requests", {})
    for name, request in requests.items():
        if request and (name, request) != ("sample_weight", True):
            raise ValueError(
                f"The scorer requests {name}={request!r}, but scorers are given only "
                "sample_weight, under that name."
            )
    return requests.get("sample_weight") is not False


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
