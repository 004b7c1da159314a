"""Temporary."""

from functools import partial
from typing import Any

from .._utils.typing import Resampling, Seed, borrows_docs
from ..neural import FeedForwardRegressor
from ..paths import KernelPathRegressor, LinearPathRegressor
from ._blend import CLASSIFIERS, REGRESSORS, BaseBlend, Family, Named
from ._inputs import Source
from ._predicts_labels import EnsembleClassifier
from ._predicts_numbers import EnsembleRegressor
from ._survival import BootstrapEarlyStoppingSurvival, EnsembleSurvival


class BootstrapBlendRegressor(EnsembleRegressor, BaseBlend):
    """Train several learners on the same resamples, and weigh them out of bag.

    Each learner is stopped by its own curve, as in a wrapper. The out-of-bag
    predictions that stop them also give their weights, so no rows are held out. See
    :ref:`blend`.

    Parameters
    ----------
    estimators : list of (str, estimator), default=None
        The learners, by name: any base that :class:`BootstrapEarlyStoppingRegressor`
        takes, or such a wrapper, to set its ``max_iter`` and the like. None is the
        network, the linear path and, on up to 5,000 rows, kernel paths. A kernel
        keeps the training rows in the fitted model.
    n_estimators : int, default=None
        The number of members of each learner. None is 15, or the splits of
        `resampling`. On over 500 rows or groups, the default learners take 6, which
        take turns at leaving each row out.
    resampling : splitter or iterable of (train, test) indices, default=None
        The members' rows. None is the bootstrap, or the group
        bootstrap when :meth:`fit` is given groups.
    interval : {"adaptive", "constant"}, default="adaptive"
        Whether the width of :meth:`predict_interval` follows the noise.
    wild_cells : {"missing", "keep"}, default="missing"
        What to do with a value far outside the rest of its column: warn and treat it
        as missing, or use it. A listed learner that has this parameter keeps its own.
    categorical_features : array-like of str, int or bool, default=None
        Names, positions or a mask of the columns that are labels whatever they hold.
        A frame's ``category`` columns always are.
    n_jobs : int, default=None
        How many joblib workers train the members. It never changes the result.
    random_state : int, RandomState instance or None, default=None
        Seeds the members, and a splitter that has no seed of its own.
    verbose : int, default=0
        1 shows a progress bar for each learner.

    Attributes
    ----------
    named_estimators_ : Bunch
        Each path as a fitted wrapper, with its ``gamma_curve_`` and ``best_iter_``.
        One that diverged in its first iteration has neither.
    weights_ : Bunch
        Each path's weight, by name. They sum to 1.
    estimators_samples_ : list of ndarray
        Each member's row indices, with repeats. All paths share them.
    oob_prediction_ : ndarray of shape (n_samples,) or (n_samples, n_targets)
        Each row's prediction by members and weights that did not see it; NaN if no
        member left it out.
    oob_score_ : float
        Their R2.
    oob_counts_ : ndarray of shape (n_samples,)
        How many members left each row out.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of shape (``n_features_in_``,)
        Their names, if X had any.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from skbootstop import BootstrapBlendRegressor
    >>> model = BootstrapBlendRegressor(random_state=0)
    >>> round(model.fit(*load_diabetes(return_X_y=True)).oob_score_, 1)
    0.5
    >>> list(model.weights_)
    ['network', 'linear', 'laplace', 'matern']
    """

    _family = REGRESSORS

    def __init__(
        self,
        estimators: Named | None = None,
        *,
        n_estimators: int | None = None,
        resampling: Resampling = None,
        interval: str = "adaptive",
        wild_cells: str = "missing",
        categorical_features: Any = None,
        n_jobs: int | None = None,
        random_state: Seed = None,
        verbose: int = 0,
    ) -> None:
        self.estimators = estimators
        self.n_estimators = n_estimators
        self.resampling = resampling
        self.interval = interval
        self.wild_cells = wild_cells
        self.categorical_features = categorical_features
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose


@borrows_docs(BootstrapBlendRegressor)
class BootstrapBlendClassifier(EnsembleClassifier, BaseBlend):
    """Train several classifiers on the same resamples, and weigh them out of bag.

    It works as :class:`BootstrapBlendRegressor` does, and mixes probabilities.

    Parameters
    ----------
    estimators : list of (str, estimator), default=None
        The learners, by name: any base that :class:`BootstrapEarlyStoppingClassifier`
        takes, or such a wrapper, to set its ``max_iter`` and the like. None is the
        network, the linear path and, on up to 5,000 rows, kernel paths. A kernel
        keeps the training rows in the fitted model.
    %(n_estimators)s
    resampling : splitter or iterable of (train, test) indices, default=None
        The members' rows. None is the stratified bootstrap, or the group
        bootstrap when :meth:`fit` is given groups.
    %(wild_cells categorical_features n_jobs random_state verbose)s

    Attributes
    ----------
    %(named_estimators_ weights_ estimators_samples_)s
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    oob_decision_function_ : ndarray of shape (n_samples, n_classes)
        Each row's probabilities by members and weights that did not see it; NaN if no
        member left it out.
    oob_score_ : float
        Their accuracy. With a rare class, report another score: see
        :func:`~skbootstop.inspection.oob_evaluate`.
    %(oob_counts_ n_features_in_ feature_names_in_)s

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from skbootstop import BootstrapBlendClassifier
    >>> X, y = load_wine(return_X_y=True)
    >>> BootstrapBlendClassifier(random_state=0).fit(X, y).oob_score_ > 0.95
    True
    """

    _family = CLASSIFIERS

    def __init__(
        self,
        estimators: Named | None = None,
        *,
        n_estimators: int | None = None,
        resampling: Resampling = None,
        wild_cells: str = "missing",
        categorical_features: Any = None,
        n_jobs: int | None = None,
        random_state: Seed = None,
        verbose: int = 0,
    ) -> None:
        self.estimators = estimators
        self.n_estimators = n_estimators
        self.resampling = resampling
        self.wild_cells = wild_cells
        self.categorical_features = categorical_features
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose


@borrows_docs(BootstrapBlendRegressor, BootstrapEarlyStoppingSurvival)
class BootstrapBlendSurvival(EnsembleSurvival, BaseBlend):
    """Train several models of the hazard on the same resamples, and weigh them.

    It works as :class:`BootstrapBlendRegressor` does, and sums log hazards. y is a
    structured array or a frame of an event flag and a time. See :ref:`survival`.

    Parameters
    ----------
    estimators : list of (str, estimator), default=None
        The learners, by name: any base that :class:`BootstrapEarlyStoppingSurvival`
        takes, or such a wrapper, to set its ``max_iter`` and the like. None is the
        network, the linear path and, on up to 5,000 rows, kernel paths. A kernel
        keeps the training rows in the fitted model.
    %(n_estimators)s
    resampling : splitter or iterable of (train, test) indices, default=None
        The members' rows. None is the bootstrap stratified by the event, or the group
        bootstrap when :meth:`fit` is given groups. A splitter gets the flags as y.
    %(wild_cells categorical_features n_jobs random_state verbose)s

    Attributes
    ----------
    %(named_estimators_ estimators_samples_ unique_times_)s
    weights_ : Bunch
        Each path's weight in the log hazard, by name. They need not sum to 1.
    oob_prediction_ : ndarray of shape (n_samples,)
        Each row's log hazard by members and weights that did not see it; NaN if no
        member left it out.
    oob_score_ : float
        Their concordance.
    %(oob_counts_ n_features_in_ feature_names_in_)s

    Examples
    --------
    >>> import numpy as np
    >>> from skbootstop import BootstrapBlendSurvival
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(200, 3))
    >>> time = rng.exponential(np.exp(-X[:, 0]))
    >>> y = np.rec.fromarrays([time < 2, np.minimum(time, 2)], names="event,time")
    >>> BootstrapBlendSurvival(random_state=0).fit(X, y).oob_score_ > 0.65
    True
    """

    _family = Family(
        BootstrapEarlyStoppingSurvival,
        partial(FeedForwardRegressor, loss="poisson"),
        partial(LinearPathRegressor, loss="poisson"),
        partial(KernelPathRegressor, loss="poisson"),
    )
    __init__ = BootstrapBlendClassifier.__init__  # the parameters are the same

    def _default_learners(self, source: Source) -> Named:
        """Stop the paths as a whole: on noisy times, one member would stop too soon."""
        wrappers = self._wrap(super()._default_learners(source))
        for wrapper in wrappers.values():
            wrapper.criterion = "ensemble"
        # Past its least, the deviance of a hazard only climbs.
        wrappers["network"].n_iter_no_change = 2
        return list(wrappers.items())
