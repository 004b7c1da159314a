"""The wrapper for regression."""

from typing import Any, ClassVar

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils import column_or_1d, get_tags
from sklearn.utils.validation import check_is_fitted

from .._rows import check_numeric_targets
from .._validation import check_real
from ..neural import FeedForwardRegressor
from ..resampling import Bootstrap
from ..training._responses import as_prediction
from ._base import BaseBootstrapEarlyStopping
from ._intervals import jackknife_plus
from ._losses import SquaredError
from ._table import Table


class BootstrapEarlyStoppingRegressor(RegressorMixin, BaseBootstrapEarlyStopping):
    """Stop training by a bootstrap estimate of the error, with no validation set.

    Members train in step, each on its own resample, and are scored after every
    iteration on the rows that they did not draw. Those of the best iteration are
    kept, and their mean predicts.

    Parameters
    ----------
    estimator : estimator, default=None
        The base: a learner with ``partial_fit``, a booster, a skorch net, or a
        ``Pipeline`` that ends in one. None is :class:`FeedForwardRegressor`, whose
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
        "loss" is the squared error.
        Any scikit-learn scorer or its name is negated, so that lower is better.
        A callable gets a member, and X as that member takes it.
    resampling : splitter or iterable of (train, test) indices, default=None
        The members' rows. None is the bootstrap, or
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
    oob_prediction_ : ndarray of shape (n_samples,) or (n_samples, n_targets)
        Each row's mean prediction by the members that left it out; NaN if none did.
    oob_score_ : float
        Their R2: the figure to report for the ensemble.
    oob_counts_ : ndarray of shape (n_samples,)
        How many members left each row out.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of shape (``n_features_in_``,)
        Their names, if X had any.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from skbootstop import BootstrapEarlyStoppingRegressor
    >>> X, y = load_diabetes(return_X_y=True)
    >>> model = BootstrapEarlyStoppingRegressor(random_state=0).fit(X, y)
    >>> round(model.oob_score_, 1), model.predict_interval(X[:3]).shape
    (0.5, (3, 2))
    """

    __metadata_request__predict: ClassVar[dict[str, bool]] = {"confidence_level": True}
    _default_base = FeedForwardRegressor
    _default_plan = Bootstrap

    def predict(self, X: Any, confidence_level: float | None = None) -> Any:
        """Predict the targets.

        Parameters
        ----------
        X : {array-like, sparse matrix, frame} of shape (n_samples, n_features)
            The inputs.
        confidence_level : float, default=None
            If given, return :meth:`predict_interval` too. A ``Pipeline`` forwards it.

        Returns
        -------
        y : ndarray of shape (n_samples,) or (n_samples, n_targets)
            The predictions; a single target gives a vector.
        interval : ndarray of shape (n_samples, 2) or (n_samples, n_targets, 2)
            Only with `confidence_level`.
        """
        y = as_prediction(self._respond(X), None)
        if confidence_level is None:
            return y
        return y, self.predict_interval(X, confidence_level)

    def predict_interval(self, X: Any, confidence_level: float = 0.9) -> np.ndarray:
        """Bound new targets by jackknife+-after-bootstrap, with no more training.

        The coverage is an average over rows like the training rows, and is not
        guaranteed: see :ref:`interval-limits`.

        Parameters
        ----------
        X : {array-like, sparse matrix, frame} of shape (n_samples, n_features)
            The inputs.
        confidence_level : float, default=0.9
            The share of targets to cover, between 0 and 1.

        Returns
        -------
        ndarray of shape (n_samples, 2) or (n_samples, n_targets, 2)
            The lower and upper bounds.
        """
        check_is_fitted(self)
        if hasattr(self, "estimator_"):
            raise ValueError(
                "Intervals describe the ensemble, but refit=True predicts with another "
                "model. Fit with refit=False."
            )
        level = check_real(
            confidence_level, "confidence_level", minimum=0, maximum=1, inclusive=False
        )
        bounds = jackknife_plus(
            self._check_new_inputs(X),
            lambda rows: [self._ask(member, rows) for member in self.estimators_],
            self._is_left_out,
            self._residuals,
            self._residual_weights,
            level,
        )
        return bounds[:, 0] if bounds.shape[1] == 1 else bounds

    def _check_targets(self, y: Any) -> np.ndarray:
        targets = check_numeric_targets(y)
        if targets.ndim == 1 and not get_tags(self).target_tags.multi_output:
            column_or_1d(y, warn=True)
        return targets

    def _make_loss(self, y: np.ndarray) -> SquaredError:
        return SquaredError(y, None)

    def _record_out_of_bag(
        self, response: np.ndarray, table: Table, is_left_out: np.ndarray
    ) -> None:
        self.oob_prediction_ = as_prediction(response, None)
        rows = np.flatnonzero(self.oob_counts_)
        y, predicted = table.y[rows].reshape(len(rows), -1), response[rows]
        self._is_left_out = is_left_out[:, rows]
        self._residuals = np.abs(y - predicted)
        self._residual_weights = weights = table.weights[rows]
        self.oob_score_ = np.nan
        if len(rows) > 1:
            self.oob_score_ = float(r2_score(y, predicted, sample_weight=weights))
