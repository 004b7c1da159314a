"""A user's scorer, applied to recorded responses where it can be."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.utils.metadata_routing import get_routing_for_object

from .._tables import for_user_code
from .._tasks import Task
from .._utils.filters import silenced
from .._utils.typing import Learner, TableLike
from ..training._decisions import predicts_likeliest
from ._stand_in import StandIn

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
