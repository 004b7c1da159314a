"""What a wrapper or a blend offers when its targets are labels."""

from dataclasses import replace

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags

from .._oob._members import predicts_likeliest
from .._oob._record import Dataset, OutOfBag
from .._tasks import Classification
from .._utils.rows import own_copy
from .._utils.typing import Params, TableLike
from ._answers import respond, rows_to_predict
from ._ensemble import BaseEnsemble
from ._inputs import for_members


class EnsembleClassifier(ClassifierMixin, BaseEnsemble):
    """Predicts labels and their probabilities."""

    _task_kind = Classification
    _has_own_rule = False  # if the members' predict need not pick the likeliest class

    def predict_proba(self, X: TableLike) -> np.ndarray:
        """Predict the probability of each class, or its share of the votes.

        Parameters
        ----------
        X : {array-like, sparse matrix, frame} of shape (n_samples, n_features)
            The inputs.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            The columns follow ``classes_``.
        """
        return respond(self, rows_to_predict(self, X))

    def predict(self, X: TableLike) -> np.ndarray:
        """Predict the likeliest class.

        A skorch net's ``threshold`` applies to the members' mean probability. With
        ``refit=True``, the labels are those that ``estimator_`` predicts.

        Parameters
        ----------
        X : {array-like, sparse matrix, frame} of shape (n_samples, n_features)
            The inputs.

        Returns
        -------
        ndarray of shape (n_samples,)
            The labels.
        """
        if self._has_own_rule and hasattr(self, "estimator_"):
            return self.estimator_.predict(
                for_members(own_copy(rows_to_predict(self, X)), self._scaler)
            )
        response = self.predict_proba(X)
        return self._task.predict(response)

    def _keep_out_of_bag(self, record: OutOfBag, given: Dataset) -> None:
        super()._keep_out_of_bag(record, given)
        self.classes_ = record.task.labels()
        self.oob_decision_function_ = response = record.mean_response()
        if members := getattr(self, "estimators_", None):
            self._has_own_rule = not predicts_likeliest(members[0])
        rows = np.flatnonzero(self.oob_counts_)
        is_right = record.task.predict(response[rows]) == given.y[rows]
        total = given.weights[rows].sum() + given.weights[record.lone_rows()].sum()
        self.oob_score_ = float(given.weights[rows] @ is_right / total)

    def _upgrade_record(self, state: Params, written: int) -> OutOfBag:
        task = Classification(state["classes_"], state.pop("_threshold", None))
        if written > 1:
            return replace(state["_out_of_bag"], task=task)
        counts = state["oob_counts_"]
        tested, weights = np.flatnonzero(counts), np.ones(len(counts))
        rows = [np.setdiff1d(tested, drawn) for drawn in state["estimators_samples_"]]
        responses = [state["oob_decision_function_"][each] for each in rows]
        loss = task.default_loss(hasattr(state["estimators_"][0], "predict_proba"))
        return OutOfBag(rows, responses, weights, task, loss, None, None)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = False
        return tags
