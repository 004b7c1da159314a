"""The wrapper as a regressor and as a classifier."""

from typing import Any

import numpy as np
from sklearn.compose import TransformedTargetRegressor
from sklearn.pipeline import Pipeline

from .._oob._intervals import Warp, tabulate_warps
from .._oob._scorers import Scoring
from .._utils.typing import Learner, Resampling, Seed, borrows_docs
from ..neural import FeedForwardClassifier, FeedForwardRegressor
from ._predicts_labels import EnsembleClassifier
from ._predicts_numbers import EnsembleRegressor
from ._wrapper import BaseBootstrapEarlyStopping


class BootstrapEarlyStoppingRegressor(EnsembleRegressor, BaseBootstrapEarlyStopping):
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
        Gauss-Newton and 2 for a kernel path; a linear path runs past its plateaus.
        None runs to `max_iter`.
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
    categorical_features : array-like of str, int or bool, default=None
        Names, positions or a mask of the columns that are labels whatever they hold.
        A frame's ``category`` columns always are.
    interval : {"adaptive", "constant"}, default="adaptive"
        Whether the width of :meth:`predict_interval` follows the noise, or is nearly
        the same for every row; see :ref:`reporting-intervals`.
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
        The ends of the stretch of iterations that are about as good as the best.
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
        Their R2. :func:`~skbootstop.inspection.oob_evaluate` gives its interval.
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

    _default_base = FeedForwardRegressor

    def __init__(
        self,
        estimator: Learner | None = None,
        *,
        n_estimators: int | None = None,
        max_iter: int = 500,
        n_iter_no_change: int | str | None = "auto",
        tol: float = 1e-4,
        criterion: str = "oob",
        scoring: Scoring = "loss",
        resampling: Resampling = None,
        refit: bool = False,
        categorical_features: Any = None,
        interval: str = "adaptive",
        n_jobs: int | None = None,
        random_state: Seed = None,
        verbose: int = 0,
    ) -> None:
        super().__init__(
            estimator,
            n_estimators=n_estimators,
            max_iter=max_iter,
            n_iter_no_change=n_iter_no_change,
            tol=tol,
            criterion=criterion,
            scoring=scoring,
            resampling=resampling,
            refit=refit,
            categorical_features=categorical_features,
            n_jobs=n_jobs,
            random_state=random_state,
            verbose=verbose,
        )
        self.interval = interval

    def _warps(self, y: np.ndarray) -> list[Warp]:
        learner = self.estimator
        while isinstance(learner, Pipeline):
            learner = learner[-1]
        if isinstance(learner, TransformedTargetRegressor):
            return tabulate_warps(learner, y)
        return super()._warps(y)


@borrows_docs(BootstrapEarlyStoppingRegressor)
class BootstrapEarlyStoppingClassifier(EnsembleClassifier, BaseBootstrapEarlyStopping):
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
    %(n_estimators max_iter n_iter_no_change tol criterion)s
    scoring : str or callable, default="loss"
        "loss" is the log loss, or the error rate of a base without probabilities.
        Any scikit-learn scorer or its name is negated, so that lower is better.
        A callable gets a member, and X as that member takes it.
    resampling : splitter or iterable of (train, test) indices, default=None
        The members' rows. None is the stratified bootstrap, or
        the group bootstrap when :meth:`fit` is given groups.
    %(refit categorical_features n_jobs random_state verbose)s

    Attributes
    ----------
    %(gamma_curve_ gamma_se_ best_iter_ best_iter_range_ best_gamma_ n_iter_
    stop_reason_ train_curve_ beta_ test_curve_ estimators_ estimators_samples_
    estimator_)s
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    oob_decision_function_ : ndarray of shape (n_samples, n_classes)
        Each row's mean response by the members that left it out; NaN if none did.
    oob_score_ : float
        Its accuracy: the figure to report for the ensemble.
    %(oob_counts_ n_features_in_ feature_names_in_)s

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from skbootstop import BootstrapEarlyStoppingClassifier
    >>> X, y = load_wine(return_X_y=True)
    >>> BootstrapEarlyStoppingClassifier(random_state=0).fit(X, y).oob_score_ > 0.95
    True
    """

    _default_base = FeedForwardClassifier
