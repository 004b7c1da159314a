"""What an ensemble's targets and responses mean in classification."""

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags, assert_all_finite, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from .._rows import has_missing
from .._typing import TableLike
from ..resampling import StratifiedBootstrap
from ..training._responses import as_prediction
from ._ensemble import BaseEnsemble
from ._out_of_bag import OutOfBag
from ._table import Table


class EnsembleClassifier(ClassifierMixin, BaseEnsemble):
    """Predicts labels and their probabilities."""

    _default_plan = StratifiedBootstrap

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

        Parameters
        ----------
        X : {array-like, sparse matrix, frame} of shape (n_samples, n_features)
            The inputs.

        Returns
        -------
        ndarray of shape (n_samples,)
            The labels.
        """
        return as_prediction(self.predict_proba(X), self.classes_)

    def _check_targets(self, y: ArrayLike) -> np.ndarray:
        # As objects first: a list of strings would turn its NaN into "nan".
        if has_missing(np.asarray(y, dtype=object if isinstance(y, list) else None)):
            raise ValueError("Input y contains NaN or another missing label.")
        labels = column_or_1d(y, warn=True)
        if labels.dtype == object and not isinstance(labels[0], str):
            labels = np.array(labels.tolist())
        assert_all_finite(labels, input_name="y")
        check_classification_targets(labels)
        return labels

    def _learn_targets(self, y: np.ndarray) -> None:
        self.classes_ = np.unique(y)
        if len(self.classes_) < 2:
            raise ValueError(
                "y holds one class only, among the rows of positive sample_weight. A "
                "classifier needs two."
            )

    def _keep_out_of_bag(self, record: OutOfBag, given: Table) -> None:
        super()._keep_out_of_bag(record, given)
        self.oob_decision_function_ = response = record.mean_response()
        rows = np.flatnonzero(self.oob_counts_)
        is_right = as_prediction(response[rows], self.classes_) == given.y[rows]
        total = given.weights[rows].sum() + given.weights[record.lone_rows()].sum()
        self.oob_score_ = float(given.weights[rows] @ is_right / total)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = False
        return tags
