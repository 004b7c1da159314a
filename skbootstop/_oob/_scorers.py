"""Any scorer of the user's, applied to responses that were recorded out of bag."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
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
from .._tasks._scores import Predictions, Score, Scoring, negated_mean
from .._utils.notices import silenced
from .._utils.rows import take_rows
from .._utils.typing import Learner, TableLike
from ._members import predicts_likeliest

# Returns a fitted member and the inputs to score it on; either may be costly.
Member = Callable[[], tuple[Learner, TableLike]]
_MADE_SCORER = re.compile(
    r"make_scorer\((\w+),.*? response_method=(?:'\w+'|\(.*?\)|\[.*?\])(?:, )?(.*)\)"
)


def find_score(
    scoring: Score | Scoring | None, task: Task, loss: Loss, sample: Predictions
) -> Score:
    """Return the task's score of this name, or else a scorer as the sample shows it."""
    if isinstance(scoring, Score):
        return scoring
    scoring = task.default_scoring if scoring is None else scoring
    own = task.scores(loss)
    own["loss"] = Score(loss.name, partial(negated_mean, loss), is_error=True)
    if isinstance(scoring, str) and scoring in own:
        return replace(own[scoring], scoring=scoring, loss=loss)
    return adapt_scorer(scoring, task, has_probabilities=True).probed(sample)


def adapt_scorer(
    scoring: Scoring, task: Task, has_probabilities: bool
) -> "ForeignScore":
    """Return a scikit-learn scorer, its name or a callable as a score."""
    name = scoring if isinstance(scoring, str) else getattr(scoring, "__name__", "")
    is_sklearns = getattr(scoring, "__module__", "").startswith("sklearn.metrics.")
    if (is_sklearns and name) or not (isinstance(scoring, str) or callable(scoring)):
        raise ValueError(
            "scoring must be 'loss', a scorer's name, or one scorer such as "
            f"make_scorer gives; got {scoring!r}."
        )
    scorer = task.get_scorer(scoring)
    # No positive weight would change the largest error.
    takes_weights = _check_requests(scorer) and not name.endswith("max_error")
    return ForeignScore(
        _describe_scorer(scoring) if is_sklearns else _in_words(name),
        scorer,
        name.startswith("neg_"),
        scoring=scoring,
        task=task,
        has_probabilities=has_probabilities,
        takes_weights=takes_weights,
    )


def _in_words(name: str) -> str:
    words = name.removeprefix("neg_").replace("_", " ").strip().capitalize()
    return words if words[:1].isalpha() else "The given scorer"


def _describe_scorer(scorer: Any) -> str:
    """Name the metric of a ``make_scorer``, and its options. Only its repr has them."""
    with suppress(AttributeError):  # scikit-learn 1.6 cannot print that of a partial
        if found := _MADE_SCORER.fullmatch(repr(scorer)):
            metric, options = _in_words(found[1]), found[2]
            return f"{metric} ({options})" if options else metric
    return _in_words("")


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


@dataclass(frozen=True, eq=False, kw_only=True)
class ForeignScore(Score):
    """A score whose `compute` is a scorer, and so takes an estimator, X and y."""

    is_slow = True

    task: Task
    has_probabilities: bool
    takes_weights: bool
    _memo: dict[Any, bool] = field(default_factory=dict, init=False)

    @property
    def reads_responses(self) -> bool:
        """Tell whether it is scikit-learn's own. Any other may look at the member."""
        return type(self.compute).__module__.startswith("sklearn.")

    def repeated(self, sample: Predictions, counts: np.ndarray) -> np.ndarray:
        every = np.arange(len(sample.y))
        return np.array([self._replay(sample.take(every.repeat(n))) for n in counts])

    def probed(self, sample: Predictions) -> "ForeignScore":
        """Find what it needs, and whether it is an error, by changing the responses."""

        def score(response: np.ndarray, has_probabilities: bool = True) -> float:
            with suppress(ValueError):
                tried = replace(self, has_probabilities=has_probabilities)
                return tried._replay(replace(sample, response=response))
            return np.nan

        response, needs = sample.response, "values"
        usual, is_class = score(response), self.task.labels() is not None
        in_order = (response + np.eye(response.shape[1])[0]) / 2
        if not np.isnan(score(response, False)):
            needs = "labels"
        may_rank = not (is_class and needs == "labels")
        if may_rank and np.isclose(score(in_order), usual, 1e-9, 0):
            needs = "order"
        perfect = score(self.task.extreme_responses(sample.y)[0])
        is_error = usual < 0 and abs(perfect) < -1e-9 * usual
        return replace(self, needs=needs, is_error=self.is_error or is_error)

    def negated(
        self,
        response: np.ndarray,
        y: np.ndarray,
        weights: np.ndarray | None,
        member: Member | None = None,
    ) -> float:
        """Score `response`, or else the member that gave it, so that less is better."""
        # An undefined metric would warn for every member at every iteration.
        with silenced():
            if not len(y) or not self._is_defined_on(y):
                return np.nan
            try:
                return -self._score(response, y, weights, member)
            except (AttributeError, TypeError, ValueError) as error:
                if isinstance(error, ValueError) and len(self.task.absent_labels(y)):
                    return -self._score_padded(response, y, weights)
                if isinstance(error, TypeError) and "sample_weight" in str(error):
                    raise ValueError(
                        f"The rows have weights, but scoring={self.scoring!r} takes "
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
                    f"scoring={self.scoring!r} cannot score this base on these "
                    f"data: {cause} Choose another scorer, or a base that serves it."
                ) from error

    def undefined(self) -> ValueError:
        """Build the error for a scorer that no member's rows can serve."""
        return ValueError(
            f"scoring={self.scoring!r} is undefined on every member's out-of-bag "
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
        is_weighted = weights is not None and (self.takes_weights or not weights.all())
        params = {"sample_weight": weights} if is_weighted else {}
        given = y if isinstance(self.scoring, str) else self.task.as_given(y)
        # Probabilities of exactly 0 or 1 have lost the order of the decision values.
        is_saturated = self.task.default_loss().gives_chances and (response == 1).any()
        if member is None or (self.reads_responses and not is_saturated):
            try:
                stand_in = self._stand_in(response, member)
                return float(self.compute(stand_in, response, given, **params))
            except AttributeError:
                if member is None:
                    raise
        estimator, X = member()
        X = X if self.reads_responses else for_user_code(X)
        return float(self.compute(estimator, X, given, **params))

    def _is_defined_on(self, y: np.ndarray) -> bool:
        """Catch a metric that answers 0, or any fixed value, when a class is absent.

        Perfect predictions must score as they do with all classes, and wrong ones less.
        """
        absent = tuple(self.task.absent_labels(y).tolist())
        if not absent or not self.reads_responses:
            return True
        if absent not in self._memo:
            every = np.tile(np.union1d(y, absent), 2)
            present = every[np.isin(every, y)]
            ideal, right = self._probe(every, 0), self._probe(present, 0)
            is_sound = np.isclose(right, ideal) and self._probe(present, 1) < right
            self._memo[absent] = bool(is_sound or np.isnan(ideal))
        return bool(self._memo[absent])

    def _probe(self, y: np.ndarray, is_wrong: int) -> float:
        response = self.task.extreme_responses(y)[is_wrong]
        stand_in = StandIn(self.task.with_threshold(None), response, response)
        try:
            return float(self.compute(stand_in, response, y))
        except (AttributeError, TypeError, ValueError):
            return self._score_padded(response, y, None)

    def _score_padded(
        self, response: np.ndarray, y: np.ndarray, weights: np.ndarray | None
    ) -> float:
        """Add a weightless row of each absent class, for metrics that count them."""
        if not self.reads_responses:
            return np.nan
        absent = self.task.absent_labels(y)
        if weights is None or not self.takes_weights:
            weights = np.ones(len(y))
        response = np.vstack([response, response[[0] * len(absent)]])
        weights = np.append(weights, np.zeros(len(absent)))
        with suppress(AttributeError, TypeError, ValueError):
            return self._score(response, np.append(y, absent), weights, None)
        return np.nan

    def _stand_in(self, response: np.ndarray, member: Member | None) -> StandIn:
        if member is not None and "follows" not in self._memo:
            self._memo["follows"] = predicts_likeliest(member()[0])
        # Without `predict`, a scorer that needs labels is given the member itself.
        follows = member is None or self._memo["follows"]
        return StandIn(self.task, response, response, self.has_probabilities, follows)

    def _replay(self, sample: Predictions) -> float:
        """Give a callable an estimator and inputs, since it may look at both."""

        def member() -> tuple[Learner, TableLike]:
            no_columns = np.empty((len(sample.rows), 0))
            X = no_columns if sample.X is None else take_rows(sample.X, sample.rows)
            return StandIn(self.task, sample.response, X, self.has_probabilities), X

        weights = None if (sample.weights == 1).all() else sample.weights
        return -self.negated(sample.response, sample.y, weights, member)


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
