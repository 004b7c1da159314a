"""What an ensemble's targets and responses mean in classification."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags

from .._oob._dataset import Dataset
from .._oob._record import OutOfBag
from .._tasks._losses import choose_loss
from .._utils.rows import check_labels, own_copy
from .._utils.typing import Params, TableLike
from ..resampling import StratifiedBootstrap
from ..training._decisions import predicts_likeliest, threshold_of
from ..training._responses import as_prediction
from ._ensemble import BaseEnsemble


class EnsembleClassifier(ClassifierMixin, BaseEnsemble):
    """Predicts labels and their probabilities."""

    _default_plan = StratifiedBootstrap
    # What a fit finds of the members' way to decide. Older stored models have none.
    _threshold: float | None = None
    _has_own_rule = False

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
        return self._respond(self._check_inputs(X))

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
            return self.estimator_.predict(own_copy(self._check_inputs(X)))
        return as_prediction(self.predict_proba(X), self.classes_, self._threshold)

    def _check_targets(self, y: ArrayLike) -> np.ndarray:
        return check_labels(y)

    def _learn_targets(self, y: np.ndarray) -> None:
        self.classes_ = np.unique(y)
        if len(self.classes_) < 2:
            raise ValueError(
                "y holds one class only, among the rows of positive sample_weight. A "
                "classifier needs two."
            )

    def _keep_out_of_bag(self, record: OutOfBag, given: Dataset) -> None:
        self.oob_decision_function_ = response = record.mean_response()
        rows = np.flatnonzero(record.counts())
        if members := getattr(self, "estimators_", None):
            self._threshold = threshold_of(members[0])
            self._has_own_rule = not predicts_likeliest(members[0])
        loss = replace(record.loss, threshold=self._threshold)
        super()._keep_out_of_bag(replace(record, loss=loss), given)
        labels = as_prediction(response[rows], self.classes_, self._threshold)
        is_right = labels == given.y[rows]
        total = given.weights[rows].sum() + given.weights[record.lone_rows()].sum()
        self.oob_score_ = float(given.weights[rows] @ is_right / total)

    def _rebuild_record(self, state: Params) -> OutOfBag:
        counts = state["oob_counts_"]
        tested, weights = np.flatnonzero(counts), np.ones(len(counts))
        rows = [np.setdiff1d(tested, drawn) for drawn in state["estimators_samples_"]]
        responses = [state["oob_decision_function_"][each] for each in rows]
        has_probabilities = hasattr(state["estimators_"][0], "predict_proba")
        loss = choose_loss(state["classes_"], has_probabilities)
        return OutOfBag(rows, responses, weights, loss, None, None)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = False
        return tags
