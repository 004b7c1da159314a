"""The wrapper and the blend for targets that are numbers."""

from dataclasses import replace
from functools import partial
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.compose import TransformedTargetRegressor
from sklearn.pipeline import Pipeline
from sklearn.utils import column_or_1d, get_tags
from sklearn.utils.validation import check_is_fitted

from .._oob._intervals import (
    NO_WARP,
    Warp,
    fit_adaptive,
    pool_intervals,
    tabulate_warps,
)
from .._tables import Table
from .._tasks import Regression
from .._utils.typing import TableLike, borrows_docs
from .._utils.validation import check_option, check_real, declares_parameters
from ..neural import FeedForwardRegressor
from ..paths import KernelPathRegressor, LinearPathRegressor
from ._blend import BaseBlend
from ._ensemble import BaseEnsemble, Family
from ._fit import Fit
from ._wrapper import BaseBootstrapEarlyStopping

_INTERVALS = ("adaptive", "constant")


class EnsembleRegressor(RegressorMixin, BaseEnsemble):
    """Predicts numbers, with intervals."""

    __metadata_request__predict: ClassVar[dict[str, bool]] = {"confidence_level": True}
    _task_kind = Regression
    interval: str

    def predict(self, X: TableLike, confidence_level: float | None = None) -> Any:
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
        if confidence_level is not None:
            return self._predict_with_bounds(X, confidence_level)
        table = self._read_new(X)
        return self._fit.record.task.predict(self._fit.respond(table))

    def predict_interval(
        self, X: TableLike, confidence_level: float = 0.9
    ) -> np.ndarray:
        """Bound new targets from the out-of-bag residuals, with no more training.

        The parameter ``interval`` says whether the width follows the noise. The
        coverage is an average over rows like the training rows, and is not
        guaranteed. Unknown cells widen their row's interval. See
        :ref:`reporting-intervals`.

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
        return self._predict_with_bounds(X, confidence_level)[1]

    def _predict_with_bounds(
        self, X: TableLike, confidence_level: float
    ) -> tuple[np.ndarray, np.ndarray]:
        check_is_fitted(self)
        if hasattr(self, "estimator_"):
            raise ValueError(
                "Intervals describe the ensemble, but refit=True predicts with another "
                "model. Fit with refit=False."
            )
        level = check_real(
            confidence_level, "confidence_level", minimum=0, maximum=1, inclusive=False
        )
        check_option(self.interval, "interval", _INTERVALS)
        fit, task = self._fit, self._fit.record.task
        adaptive = fit.adaptive if self.interval == "adaptive" else None
        if self.interval == "adaptive" and adaptive is None:
            raise ValueError(
                "This model was fitted with interval='constant', and did not learn "
                "its noise. Fit it again to get adaptive intervals."
            )

        def ask(rows: Table) -> np.ndarray:
            if adaptive is not None:
                return adaptive.predict(rows, fit.respond_with_members, level)
            bounds = fit.jackknife().bounds(rows, fit.ask_all, level)
            return np.dstack((fit.respond_as_is(rows), bounds))

        floors = -np.inf if adaptive is None else adaptive.floors()
        pool = partial(pool_intervals, level=level, floors=floors)
        found = fit.reader.over_draws(self._read_new(X), ask, pool)
        for side in (1, 2):
            found[..., side] = task.bound_interval(found[..., side])
        bounds = found[:, 0, 1:] if found.shape[1] == 1 else found[..., 1:]
        return task.predict(found[..., 0]).copy(), bounds.copy()

    def _held_out_of_bag(self, level: float) -> tuple[np.ndarray, np.ndarray]:
        """Return tested rows, and which of their targets lie within their intervals."""
        if hasattr(self, "estimator_"):
            raise ValueError("A refit has no intervals.")
        rows, adaptive = np.flatnonzero(self.oob_counts_), self._fit.adaptive
        if self.interval != "adaptive" or adaptive is None:
            return rows, self._fit.jackknife().holds(level)
        is_held = adaptive.holds(level)
        return rows[:: round(len(rows) / len(is_held))], is_held  # as the fit thinned

    @staticmethod
    def _family() -> Family:
        return Family(
            BootstrapEarlyStoppingRegressor,
            FeedForwardRegressor,
            LinearPathRegressor,
            KernelPathRegressor,
            partial(KernelPathRegressor, loss="poisson"),
        )

    def _read_targets(self, y: ArrayLike) -> np.ndarray:
        check_option(self.interval, "interval", _INTERVALS)
        targets = super()._read_targets(y)
        if targets.ndim == 1 and not get_tags(self).target_tags.multi_output:
            column_or_1d(y, warn=True)
        return targets

    def _finish(self, fit: Fit, table: Table | None) -> Fit:
        if self.interval != "adaptive":
            return fit
        record, numbers = fit.record, None
        if table is not None and (fit.reader.encoding or self._may_read(table)):
            numbers = table.numbers
        y = record.loss.encode(record.y)
        warps = self._warps(y[record.weights > 0])
        return replace(fit, adaptive=fit_adaptive(record, y, numbers, warps))

    def _adopt(self, fit: Fit) -> None:
        super()._adopt(fit)
        record, rows = fit.record, np.flatnonzero(self.oob_counts_)
        response, y = record.mean_response(), record.loss.encode(record.y)
        self.oob_prediction_, self.oob_score_ = record.task.predict(response), np.nan
        if len(rows) > 1:
            self.oob_score_ = _r2_score(y[rows], response[rows], record.weights[rows])

    def _warps(self, y: np.ndarray) -> list[Warp]:
        """Return for each target the scale on which to build its intervals."""
        return [NO_WARP] * y.shape[1]

    def _may_read(self, table: Table) -> bool:
        """A Pipeline may drop a column on purpose, and an image has no columns."""
        has_pipeline = any(isinstance(v, Pipeline) for v in self.get_params().values())
        return not has_pipeline and getattr(table.given, "ndim", 2) == 2


@declares_parameters(before="n_jobs")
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
        A run also ends once classes are separated out of bag. None runs to `max_iter`.
    tol : float, default=1e-4
        The least fall that counts as a gain, as a share of the size of gamma.
    criterion : {"oob", "hansen", ".632", ".632+", "ensemble"}, default="oob"
        Which estimate ``gamma_curve_`` holds; see :ref:`choosing-a-criterion`.
    scoring : str or callable, default="loss"
        "loss" is the squared error.
        Any scikit-learn scorer or its name is negated, so that lower is better.
        A callable gets a member, and X as that member takes it.
    resampling : splitter or iterable of (train, test) indices, default=None
        The members' rows. None is the bootstrap, stratified by any classes or events.
        It keeps together the groups that :meth:`fit` is given, or else the dependent
        rows that it finds; see :ref:`series`. For survival, a splitter's y is the flag.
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

    interval: str = "adaptive"

    def _warps(self, y: np.ndarray) -> list[Warp]:
        learner = self.estimator
        while isinstance(learner, Pipeline):
            learner = learner[-1]
        if isinstance(learner, TransformedTargetRegressor):
            return tabulate_warps(learner, y)
        return super()._warps(y)


@borrows_docs(BootstrapEarlyStoppingRegressor)
@declares_parameters(before="wild_cells")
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
    %(resampling interval)s
    wild_cells : {"missing", "keep"}, default="missing"
        What to do with a value far outside the rest of its column: warn and treat it
        as missing, or use it. A listed learner that has this parameter keeps its own.
    %(categorical_features n_jobs random_state)s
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
    %(oob_counts_ n_features_in_ feature_names_in_)s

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

    interval: str = "adaptive"


def _r2_score(y: np.ndarray, predicted: np.ndarray, weights: np.ndarray) -> float:
    """Give scikit-learn's value without its checks, which slow a small blend by 4%."""
    errors = weights @ np.square(y - predicted)
    spreads = weights @ np.square(y - np.average(y, 0, weights))
    shares = np.divide(errors, spreads, out=1.0 * (errors > 0), where=spreads > 0)
    return float(1 - shares.mean())
