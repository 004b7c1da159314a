"""A user's scorer, applied to recorded responses where it can be."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.metrics import get_scorer
from sklearn.utils import ClassifierTags, Tags
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.metaestimators import available_if

from .._tables import for_user_code
from .._utils.filters import silenced
from .._utils.typing import Learner, TableLike
from ..training._decisions import predicts_likeliest
from ..training._responses import as_prediction

# Returns a fitted member and the inputs to score it on; either may be costly.
Member = Callable[[], tuple[Learner, TableLike]]
Scoring = str | Callable[..., float]


class Scorer:
    """Gives a scorer's negated score, or NaN where the rows leave it undefined."""

    def __init__(
        self,
        scoring: Scoring,
        classes: np.ndarray | None,
        has_probabilities: bool,
        threshold: float | None = None,
    ) -> None:
        is_metric = getattr(scoring, "__module__", "").startswith("sklearn.metrics.")
        is_metric = is_metric and hasattr(scoring, "__name__")
        if is_metric or not (isinstance(scoring, str) or callable(scoring)):
            raise ValueError(
                "scoring must be 'loss', a scorer's name, or one scorer such as "
                f"make_scorer gives; got {scoring!r}."
            )
        self._scoring = scoring
        self._scorer = get_scorer(scoring)
        self._classes = classes
        self._has_probabilities = has_probabilities
        self._threshold = threshold  # for a response that no one member gave
        self._members_follow_response: bool | None = None
        self._defined: dict[tuple[Any, ...], bool] = {}
        self._takes_weights = _check_requests(self._scorer)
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
                if isinstance(error, ValueError) and len(self._absent(y)):
                    return -self._score_padded(response, y, weights)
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
        is_saturated = self._classes is not None and (response == 1).any()
        if member is None or (self.reads_responses and not is_saturated):
            try:
                stand_in = self._stand_in(member)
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
        absent = tuple(self._absent(y).tolist())
        if self._classes is None or not absent or not self.reads_responses:
            return True
        if absent not in self._defined:
            every = np.tile(np.arange(len(self._classes)), 2)
            present = every[np.isin(self._classes[every], y)]
            ideal, right = self._probe(every, 0), self._probe(present, 0)
            is_sound = np.isclose(right, ideal) and self._probe(present, 1) < right
            self._defined[absent] = bool(is_sound or np.isnan(ideal))
        return self._defined[absent]

    def _probe(self, codes: np.ndarray, shift: int) -> float:
        classes: Any = self._classes
        response = np.roll(np.eye(len(classes))[codes], shift, axis=1)
        try:
            return float(
                self._scorer(_StandIn(classes, True), response, classes[codes])
            )
        except (AttributeError, TypeError, ValueError):
            return self._score_padded(response, classes[codes], None)

    def _absent(self, y: np.ndarray) -> np.ndarray:
        return y[:0] if self._classes is None else np.setdiff1d(self._classes, y)

    def _score_padded(
        self, response: np.ndarray, y: np.ndarray, weights: np.ndarray | None
    ) -> float:
        """Add a weightless row of each absent class, for metrics that count them."""
        if not self.reads_responses:
            return np.nan
        absent = self._absent(y)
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

    def _stand_in(self, member: Member | None) -> "_StandIn":
        classes, has_probabilities = self._classes, self._has_probabilities
        if member is None or classes is None:
            return _StandIn(classes, has_probabilities, threshold=self._threshold)
        if self._members_follow_response is None:
            self._members_follow_response = predicts_likeliest(member()[0])
        # Without `predict`, a scorer that needs labels is given the member itself.
        follows = self._members_follow_response
        return _StandIn(classes, has_probabilities, follows, self._threshold)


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


class _StandIn(BaseEstimator):
    """An estimator whose X is the response to give."""

    def __init__(
        self,
        classes: np.ndarray | None,
        has_probabilities: bool,
        has_predictions: bool = True,
        threshold: float | None = None,
    ) -> None:
        self.classes_ = classes
        self._has_probabilities = has_probabilities
        self._has_predictions = has_predictions
        self._threshold = threshold

    @available_if(lambda self: self._has_predictions)
    def predict(self, X: np.ndarray) -> np.ndarray:
        return as_prediction(X, self.classes_, self._threshold)

    @available_if(lambda self: self._has_probabilities)
    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        return X

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.estimator_type = "regressor"
        if self.classes_ is not None:
            tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags()
        return tags
