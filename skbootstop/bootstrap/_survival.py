"""The wrapper and the blend for targets that are times to an event."""

from dataclasses import replace
from functools import partial
from typing import cast

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import UndefinedMetricWarning
from sklearn.utils import Tags

from .._oob._record import OutOfBag
from .._tables import Table
from .._tasks import Survival
from .._tasks._censoring import StepFunction, breslow, concordance
from .._tasks._outcomes import read_outcomes, read_times
from .._utils.notices import notify, warn
from .._utils.rows import check_same_length, check_weights
from .._utils.typing import Learner, TableLike, borrows_docs
from .._utils.validation import check_integer, check_real, declares_parameters
from ..neural import FeedForwardRegressor
from ..paths import KernelPathRegressor, LinearPathRegressor
from ._blend import BaseBlend
from ._ensemble import BaseEnsemble, Family, Source
from ._fit import Fit
from ._hazards import extend_hazards
from ._regression import BootstrapBlendRegressor, BootstrapEarlyStoppingRegressor
from ._wrapper import BaseBootstrapEarlyStopping


class SurvivalCurve(StepFunction):
    """One row's chance of no event yet: `y` at the times `x`, or call it with times."""

    def __call__(self, times: ArrayLike) -> np.ndarray:
        return super().__call__(_check_times(times, self.x[-1], False))


class EnsembleSurvival(BaseEnsemble):
    """Predicts log hazards and survival curves."""

    _task_kind = Survival
    _extend = staticmethod(extend_hazards)
    event_of_interest: int | None

    def predict(self, X: TableLike) -> np.ndarray:
        """Predict the log of the relative hazard. Higher means a sooner event.

        Parameters
        ----------
        X : {array-like, sparse matrix, frame} of shape (n_samples, n_features)
            The inputs.

        Returns
        -------
        ndarray of shape (n_samples,)
            The difference of two rows is the log of their hazard ratio, for the event
            of interest. Where that ratio changes over time, it is the average one.
        """
        table = self._read_new(X)
        return self._fit.respond(table)[:, 0]

    @borrows_docs(predict)
    def predict_survival(self, X: TableLike, times: ArrayLike) -> np.ndarray:
        """Predict the chance of no event, of any cause, up to and including each time.

        Parameters
        ----------
        %(X)s
        times : array-like of shape (n_times,)
            In y's unit; if y held durations, in days or as durations. Past the last
            follow-up nothing is known: a curve stays level there, with a warning.

        Returns
        -------
        ndarray of shape (n_samples, n_times)
            The chances.
        """
        return self.predict_cumulative_incidence(X, times)[:, 0].copy()

    @borrows_docs(predict, predict_survival)
    def predict_cumulative_incidence(
        self, X: TableLike, times: ArrayLike
    ) -> np.ndarray:
        """Predict the chance that each cause has come first, by each time.

        Parameters
        ----------
        %(X times)s

        Returns
        -------
        ndarray of shape (n_samples, 1 + n_causes, n_times)
            First the chance of no event yet, and then that of each code in
            ``events_``. They sum to 1.
        """
        table, fit = self._read_new(X), self._fit
        task = cast(Survival, fit.record.task)
        times = _check_times(times, self.unique_times_[-1], task.has_durations)
        if times.ndim > 1:
            raise ValueError(f"times must be a vector; got shape {times.shape}.")
        curves = partial(task.hazards.curves, times=times.ravel())
        return fit.reader.over_draws(
            table, lambda rows: curves(fit.respond_as_is(rows))
        )

    @borrows_docs(predict)
    def predict_time(self, X: TableLike, quantile: float = 0.5) -> np.ndarray:
        """Predict the first time by which a share of such rows has had any event.

        Parameters
        ----------
        %(X)s
        quantile : float, default=0.5
            The share, between 0 and 1. The default gives the median survival time.

        Returns
        -------
        ndarray of shape (n_samples,)
            In y's unit, or in days. It is infinite where the curve does not get that
            far within the training rows' follow-up.
        """
        check_real(quantile, "quantile", minimum=0, maximum=1, inclusive=False)
        n_before = (self.predict_survival_function(X, True) > 1 - quantile).sum(axis=1)
        return np.asarray(np.append(self.unique_times_, np.inf)[n_before])

    @borrows_docs(predict)
    def predict_survival_function(
        self, X: TableLike, return_array: bool = False
    ) -> np.ndarray:
        """Predict each row's whole curve, in the form that scikit-survival uses.

        Parameters
        ----------
        %(X)s
        return_array : bool, default=False
            Whether to return the chances at ``unique_times_``, and not callables.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_unique_times)
            A callable takes times, and has its steps in the attributes ``x`` and ``y``.
        """
        chances = self.predict_survival(X, getattr(self, "unique_times_", ()))
        if return_array:
            return chances
        return np.array([SurvivalCurve(self.unique_times_, y, 1.0) for y in chances])

    @borrows_docs(predict)
    def score(
        self, X: TableLike, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> float:
        """Return Harrell's concordance: 0.5 is chance, and 1 a perfect order.

        Parameters
        ----------
        %(X)s
        y : structured array or frame of shape (n_samples,) or (n_samples, 2)
            The event flags and the times.
        sample_weight : array-like of shape (n_samples,), default=None
            A pair of rows counts by the product of their weights.

        Returns
        -------
        float
            NaN, with a warning, if no event has a row that outlasted it.
        """
        response = self.predict(X)[:, None]
        y = self._fit.record.task.read_more_targets(y)
        check_same_length(response, y, "X and y")
        return self._concordance(response, y, check_weights(sample_weight, len(y)))

    def _concordance(
        self, response: np.ndarray, y: np.ndarray, weights: np.ndarray
    ) -> float:
        targets, weights = self._fit.record.loss.encode(y), weights / weights.max()
        (score,) = concordance(response, targets, weights[None])
        if np.isnan(score):
            notify(
                UndefinedMetricWarning(
                    "The concordance is NaN: none of the scored rows has an event that "
                    "another outlasted. Score more rows, or stratify by the event."
                )
            )
        return float(score)

    @staticmethod
    def _family() -> Family:
        learners = FeedForwardRegressor, LinearPathRegressor, KernelPathRegressor
        network, linear, kernel = (partial(each, loss="poisson") for each in learners)
        return Family(BootstrapEarlyStoppingSurvival, network, linear, kernel)

    def _read_targets(self, y: ArrayLike) -> np.ndarray:
        if self.event_of_interest is not None:
            check_integer(self.event_of_interest, "event_of_interest", minimum=1)
        return read_outcomes(y, self.event_of_interest)

    def _rescale(self, record: OutOfBag) -> OutOfBag:
        """Stretch the log hazards as far as the out-of-bag rows bear out."""
        task, rows = cast(Survival, record.task), np.flatnonzero(record.counts())
        factor = task.fit_factor(
            record.mean_response()[rows], record.y[rows], record.weights[rows]
        )
        stretched = [factor * each for each in record.responses]
        return replace(record, responses=stretched, task=replace(task, factor=factor))

    def _finish(self, fit: Fit, table: Table | None) -> Fit:
        """Add the baselines, from risks that did not see their own outcomes."""
        record, kept = fit.record, fit.record.weights > 0
        response = record.mean_response()
        if len(rest := np.flatnonzero(kept & (record.counts() == 0))):
            response[rest] = 0 if table is None else fit.respond_as_is(table[rest])
        y, weights = record.y[kept], record.weights[kept]
        task = cast(Survival, record.task)
        task = replace(
            task,
            baseline=breslow(y, weights, response[kept, 0]),
            hazards=task.hazards.fitted(response[kept], y, weights),
        )
        return replace(fit, record=replace(record, task=task, loss=task.default_loss()))

    def _adopt(self, fit: Fit) -> None:
        super()._adopt(fit)
        record, tested = fit.record, self.oob_counts_ > 0
        response, weights = record.mean_response(), record.weights[tested]
        self.oob_prediction_ = response[:, 0]
        self.oob_score_ = self._concordance(response[tested], record.y[tested], weights)
        hazards = cast(Survival, record.task).hazards
        self.unique_times_, self.events_ = hazards.times, hazards.codes

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required, tags.target_tags.multi_output = True, False
        return tags


@borrows_docs(BootstrapEarlyStoppingRegressor)
@declares_parameters(before="n_estimators")
class BootstrapEarlyStoppingSurvival(EnsembleSurvival, BaseBootstrapEarlyStopping):
    """Fit hazards to censored times, and stop by the bootstrap.

    It works as :class:`BootstrapEarlyStoppingRegressor` does, and averages the
    members' log hazards. y is a structured array or a frame of an event flag and a
    time. See :ref:`survival`.

    Parameters
    ----------
    estimator : estimator, default=None
        The base: a regressor with a Poisson loss that takes ``sample_weight``, or a
        ``Pipeline`` that ends in one. None is ``FeedForwardRegressor(loss="poisson")``,
        whose parameters can still be set as ``estimator__alpha``.
    event_of_interest : int, default=None
        The code of the cause to predict, among competing ones. y's status is then a
        whole number, with 0 for censored. None takes a flag, for one kind of event.
    %(n_estimators max_iter n_iter_no_change tol criterion)s
    scoring : str or callable, default="loss"
        "loss" is the deviance of the hazards. "concordance", "uno_concordance",
        "neg_integrated_brier_score" or a callable is negated, so that lower is better.
        A callable gets a member, which predicts the relative hazard.
    %(resampling refit categorical_features n_jobs random_state verbose)s

    Attributes
    ----------
    %(gamma_curve_ gamma_se_ best_iter_ best_iter_range_ best_gamma_ n_iter_
    stop_reason_ train_curve_ beta_ test_curve_ estimators_ estimators_samples_
    estimator_)s
    unique_times_ : ndarray of shape (n_unique_times,)
        The distinct times in y, at which a curve can step.
    events_ : ndarray of shape (n_causes,)
        The causes' codes, ascending. Without competing risks it holds only 1.
    oob_prediction_ : ndarray of shape (n_samples,)
        Each row's log hazard by the members that left it out; NaN if none did.
    oob_score_ : float
        Their concordance. :func:`~skbootstop.inspection.oob_evaluate` gives its
        interval.
    %(oob_counts_ n_features_in_ feature_names_in_)s

    Examples
    --------
    >>> import numpy as np
    >>> from skbootstop import BootstrapEarlyStoppingSurvival
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(200, 3))
    >>> time = rng.exponential(np.exp(-X[:, 0]))
    >>> y = np.rec.fromarrays([time < 2, np.minimum(time, 2)], names="event,time")
    >>> model = BootstrapEarlyStoppingSurvival(random_state=0).fit(X, y)
    >>> model.oob_score_ > 0.65, model.predict_survival(X[:3], [0.5, 1]).shape
    (True, (3, 2))
    """

    event_of_interest: int | None = None


@borrows_docs(BootstrapBlendRegressor, BootstrapEarlyStoppingSurvival)
@declares_parameters(before="n_estimators")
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
    %(event_of_interest n_estimators resampling
    wild_cells categorical_features n_jobs random_state verbose)s

    Attributes
    ----------
    %(named_estimators_ estimators_samples_ unique_times_ events_)s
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

    event_of_interest: int | None = None

    def _default_learners(self, source: Source) -> list[tuple[str, Learner]]:
        """Stop the paths as a whole: on noisy times, one member would stop too soon."""
        wrappers = dict(super()._default_learners(source))
        for wrapper in wrappers.values():
            wrapper.criterion = "ensemble"
        # Past its least, the deviance of a hazard only climbs.
        wrappers["network"].n_iter_no_change = 2
        return list(wrappers.items())


def _check_times(given: ArrayLike, last: float, takes_durations: bool) -> np.ndarray:
    times = read_times(given, takes_durations)
    if (times > last).any():
        warn(
            f"Some times lie beyond the last follow-up in training, at {last:g}. "
            "Nothing is known there, and the curves stay level, which overstates "
            "survival. Ask for earlier times, in the unit of y."
        )
    return times
