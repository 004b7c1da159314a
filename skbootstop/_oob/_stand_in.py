"""An estimator for scorers to call, which answers with a recorded response."""

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import ClassifierTags, RegressorTags, Tags
from sklearn.utils.metaestimators import available_if

from .._tasks import Task
from .._utils.typing import TableLike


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
