"""The wrapper for classification."""

from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags, assert_all_finite, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from .._rows import has_missing
from ..neural import FeedForwardClassifier
from ..resampling import StratifiedBootstrap
from ..training._responses import as_prediction
from ._base import BaseBootstrapEarlyStopping
from ._losses import ErrorRate, LogLoss, Loss
from ._table import Table


class BootstrapEarlyStoppingClassifier(ClassifierMixin, BaseBootstrapEarlyStopping):
    """Stop training by a bootstrap estimate of the error, with no validation set.

    It works as :class:`BootstrapEarlyStoppingRegressor` does. The members'
    probabilities are averaged; members without ``predict_proba`` vote.

    Parameters
    ----------
    estimator : estimator, default=None
        The base: a learner with ``partial_fit``, a booster, a skorch net, or a
        ``Pipeline`` that ends in one. None is :class:`FeedForwardClassifier`, whose
        parameters can still be set as ``estimator__alpha``. Its own seed and its
        own count of iterations are replaced.
    n_estimators : int, default=None
        The number of members. None is 15, or the splits of `resampling`.
    max_iter : int, default=500
        The most iterations to take.
    n_iter_no_change : int, "auto" or None, default="auto"
        End after this many iterations without a gain. "auto" is 20, or 8 for
        Gauss-Newton; None runs to `max_iter`.
    tol : float, default=1e-4
        The least fall that counts as a gain, as a share of the size of gamma.
    criterion : {"oob", "hansen", ".632", ".632+", "ensemble"}, default="oob"
        Which estimate ``gamma_curve_`` holds; see :ref:`choosing-a-criterion`.
    scoring : str or callable, default="loss"
        "loss" is the log loss, or the error rate of a base without probabilities.
        Any scikit-learn scorer or its name is negated, so that lower is better.
        A callable gets a member, and X as that member takes it.
    resampling : splitter or iterable of (train, test) indices, default=None
        The members' rows. None is the stratified bootstrap, or
        the group bootstrap when :meth:`fit` is given groups.
    refit : bool, default=False
        Predict with one model trained on all rows for ``best_iter_`` iterations,
        and not with the members' mean, which is usually more accurate.
    n_jobs : int, default=None
        How many joblib workers train the members. It never changes the result.
    random_state : int, RandomState instance or None, default=None
        Seeds the members, and a splitter that has no seed of its own.
    verbose : int, default=0
        1 shows a progress bar.

    Attributes
    ----------
    gamma_curve_ : ndarray of shape (``n_iter_``,)
        Entry i is the estimated error after i + 1 iterations.
    gamma_se_ : ndarray of shape (``n_iter_``,)
        Its standard error, over rows (or groups, or blocks) and members.
    best_iter_ : int
        The number of iterations at which gamma is lowest.
    best_iter_range_ : tuple of int
        The first and last iteration that the data cannot tell from the best.
    best_gamma_ : float
        The lowest gamma.
    n_iter_ : int
        The iterations recorded.
    stop_reason_ : {"patience", "max_iter", "diverged"}
        Why training ended.
    train_curve_, full_curve_ : ndarray of shape (``n_iter_``,)
        The members' error on their own rows, and on all rows.
    beta_ : float
        The share of rows that a resample misses.
    test_curve_ : ndarray of shape (``n_iter_``,)
        The members' mean error on ``X_test``, if that was given.
    estimators_ : list of estimators
        The members as they were at ``best_iter_``.
    estimators_samples_ : list of ndarray
        Each member's row indices, with repeats.
    estimator_ : estimator
        The model trained on all rows, with ``refit=True``.
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    oob_decision_function_ : ndarray of shape (n_samples, n_classes)
        Each row's mean response by the members that left it out; NaN if none did.
    oob_score_ : float
        Its accuracy: the figure to report for the ensemble.
    oob_counts_ : ndarray of shape (n_samples,)
        How many members left each row out.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of shape (``n_features_in_``,)
        Their names, if X had any.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from skbootstop import BootstrapEarlyStoppingClassifier
    >>> X, y = load_wine(return_X_y=True)
    >>> BootstrapEarlyStoppingClassifier(random_state=0).fit(X, y).oob_score_ > 0.95
    True
    """

    _default_base = FeedForwardClassifier
    _default_plan = StratifiedBootstrap

    def predict_proba(self, X: Any) -> np.ndarray:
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
        return self._respond(X)

    def predict(self, X: Any) -> np.ndarray:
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
        return as_prediction(self._respond(X), self.classes_)

    def _check_targets(self, y: Any) -> np.ndarray:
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

    def _make_loss(self, y: np.ndarray) -> Loss:
        kind = LogLoss if hasattr(self._base(), "predict_proba") else ErrorRate
        return kind(y, self.classes_)

    def _record_out_of_bag(
        self, response: np.ndarray, table: Table, is_left_out: np.ndarray
    ) -> None:
        self.oob_decision_function_ = response
        rows = np.flatnonzero(self.oob_counts_)
        is_right = as_prediction(response[rows], self.classes_) == table.y[rows]
        self.oob_score_ = float(np.average(is_right, weights=table.weights[rows]))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = False
        return tags
