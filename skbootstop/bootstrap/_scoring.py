"""A user's scorer, applied to recorded responses where it can be."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.metrics import get_scorer
from sklearn.utils import ClassifierTags, Tags
from sklearn.utils.metaestimators import available_if

from ..training._responses import as_prediction

# Returns a fitted member and the inputs to score it on; either may be costly.
Member = Callable[[], tuple[Any, Any]]


class Scorer:
    """Gives a scorer's negated score, or NaN where the rows leave it undefined."""

    def __init__(
        self, scoring: Any, classes: np.ndarray | None, has_probabilities: bool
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
        if not len(y):
            return np.nan
        with warnings.catch_warnings():
            # An undefined metric would warn for every member at every iteration.
            warnings.simplefilter("ignore")
            try:
                return -self._score(response, y, weights, member)
            except (AttributeError, TypeError, ValueError) as error:
                if isinstance(error, ValueError) and len(self._absent(y)):
                    return -self._score_padded(response, y, weights)
                raise ValueError(
                    f"scoring={self._scoring!r} cannot score this base on these "
                    f"data: {error} Choose another scorer, or a base that serves it."
                ) from error

    def undefined(self) -> ValueError:
        """Build the error for a scorer that no member's rows can serve."""
        return ValueError(
            f"scoring={self._scoring!r} is undefined on every member's out-of-bag "
            "rows, which may be too few or lack a class. Use scoring='loss', "
            "criterion='ensemble', or a plan that leaves out more rows."
        )

    def _score(
        self, response: np.ndarray, y: np.ndarray, weights: Any, member: Member | None
    ) -> float:
        params = {} if weights is None else {"sample_weight": weights}
        # Probabilities of exactly 0 or 1 have lost the order of the decision values.
        is_saturated = self._classes is not None and (response == 1).any()
        if member is None or (self.reads_responses and not is_saturated):
            try:
                return float(self._scorer(self._stand_in(), response, y, **params))
            except AttributeError:
                if member is None:
                    raise
        return float(self._scorer(*member(), y, **params))

    def _absent(self, y: np.ndarray) -> np.ndarray:
        return y[:0] if self._classes is None else np.setdiff1d(self._classes, y)

    def _score_padded(self, response: np.ndarray, y: np.ndarray, weights: Any) -> float:
        """Add a weightless row of each absent class, for metrics that count them."""
        if not self.reads_responses:
            return np.nan
        absent = self._absent(y)
        weights = np.ones(len(y)) if weights is None else weights
        try:
            return self._score(
                np.vstack([response, response[[0] * len(absent)]]),
                np.append(y, absent),
                np.append(weights, np.zeros(len(absent))),
                None,
            )
        except (AttributeError, TypeError, ValueError):
            return np.nan

    def _stand_in(self) -> "_StandIn":
        return _StandIn(self._classes, self._has_probabilities)


class _StandIn(BaseEstimator):
    """An estimator whose X is the response to give."""

    def __init__(self, classes: np.ndarray | None, has_probabilities: bool) -> None:
        self.classes_ = classes
        self._has_probabilities = has_probabilities

    def predict(self, X: np.ndarray) -> np.ndarray:
        return as_prediction(X, self.classes_)

    @available_if(lambda self: self._has_probabilities)
    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        return X

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.estimator_type = "regressor"
        if self.classes_ is not None:
            tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags()
        return tags
