"""The blend as a survival model."""

from functools import partial

from ..._utils.docs import borrows_docs
from ...neural import FeedForwardRegressor
from ...paths import KernelPathRegressor, LinearPathRegressor
from .._inputs import Source
from .._survival import BootstrapEarlyStoppingSurvival, EnsembleSurvival
from ._base import BaseBlend, Named
from ._defaults import Family
from ._estimators import BootstrapBlendClassifier, BootstrapBlendRegressor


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
