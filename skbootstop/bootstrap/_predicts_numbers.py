"""What a wrapper or a blend offers when its targets are numbers."""

from dataclasses import replace
from functools import partial
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.pipeline import Pipeline
from sklearn.utils import column_or_1d, get_tags
from sklearn.utils.validation import check_is_fitted

from .._oob._intervals import (
    NO_WARP,
    Adaptive,
    Jackknife,
    Warp,
    fit_adaptive,
    needed_share,
    pool_intervals,
    read_numbers,
)
from .._oob._record import Dataset, OutOfBag
from .._tables import Table
from .._tasks import Regression
from .._utils.numbers import weighted_quantile
from .._utils.typing import Matrix, Params, TableLike
from .._utils.validation import check_option, check_real
from ._answers import ask_all_members, ask_over_draws, respond, rows_to_predict
from ._ensemble import BaseEnsemble
from ._members import Members

_INTERVALS = ("adaptive", "constant")


class EnsembleRegressor(RegressorMixin, BaseEnsemble):
    """Predicts numbers, with intervals."""

    __metadata_request__predict: ClassVar[dict[str, bool]] = {"confidence_level": True}
    _task_kind = Regression
    _adaptive: Adaptive | None = None
    _n_for_spread: int | None = None  # how many members an adaptive interval asks
    interval = "adaptive"  # for a subclass whose constructor does not set it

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
        response = respond(self, rows_to_predict(self, X))
        return self._task.predict(response)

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
        adaptive = self._adaptive if self.interval == "adaptive" else None
        if self.interval == "adaptive" and adaptive is None:
            raise ValueError(
                "This model was fitted with interval='constant', and did not learn "
                "its noise. Fit it again to get adaptive intervals."
            )

        def ask_both(rows: TableLike) -> tuple[np.ndarray, np.ndarray]:
            ask = partial(Members.ask_both, n_members=self._n_for_spread)
            both = self._respond(rows, ask).swapaxes(0, 1)
            return self._task.bound(both[0]), both[1:]

        def ask(rows: TableLike) -> np.ndarray:
            if adaptive is not None:
                return adaptive.predict(rows, ask_both, level)
            bounds = self._jackknife.bounds(rows, partial(ask_all_members, self), level)
            return np.dstack((respond(self, rows), bounds))

        floors = -np.inf if adaptive is None else adaptive.floors()
        pool = partial(pool_intervals, level=level, floors=floors)
        found = ask_over_draws(self, rows_to_predict(self, X), ask, pool)
        for side in (1, 2):
            found[..., side] = self._task.bound_interval(found[..., side])
        bounds = found[:, 0, 1:] if found.shape[1] == 1 else found[..., 1:]
        return self._task.predict(found[..., 0]).copy(), bounds.copy()

    def _read_targets(self, y: ArrayLike) -> np.ndarray:
        check_option(self.interval, "interval", _INTERVALS)
        targets = super()._read_targets(y)
        if targets.ndim == 1 and not get_tags(self).target_tags.multi_output:
            column_or_1d(y, warn=True)
        return targets

    def _keep_out_of_bag(self, record: OutOfBag, given: Dataset) -> None:
        super()._keep_out_of_bag(record, given)
        response = record.mean_response()
        self.oob_prediction_ = record.task.predict(response)
        rows = np.flatnonzero(self.oob_counts_)
        y, predicted = given.y[rows].reshape(len(rows), -1), response[rows]
        weights, is_left_out = given.weights[rows], record.is_left_out()[:, rows]
        self._jackknife = Jackknife(is_left_out, np.abs(y - predicted), weights)
        self._adaptive = None
        if self.interval == "adaptive":
            targets = given.y.reshape(given.n_rows, -1)
            warps = self._warps(targets[given.weights > 0])
            numbers = self._numbers_for_noise(given.X)
            self._adaptive = fit_adaptive(record, targets, numbers, warps)
        self.oob_score_ = np.nan
        if len(rows) > 1:
            self.oob_score_ = _r2_score(y, predicted, weights)

    def _upgrade(self, state: Params, written: int) -> None:
        super()._upgrade(state, written)
        if written == 1:
            state.setdefault("interval", "constant")

    def _upgrade_record(self, state: Params, written: int) -> OutOfBag:
        task = Regression()
        if written > 1:
            return replace(state["_out_of_bag"], task=task)
        names = "_is_left_out", "_residuals", "_residual_weights"
        state["_jackknife"] = jackknife = Jackknife(*map(state.pop, names))
        counts = state["oob_counts_"]
        tested, weights = np.flatnonzero(counts), np.ones(len(counts))
        weights[tested] = jackknife.weights
        rows = [tested[mask] for mask in jackknife.is_left_out]
        responses = [state["oob_prediction_"].reshape(len(counts), -1)[r] for r in rows]
        return OutOfBag(rows, responses, weights, task, task.default_loss(), None, None)

    def _warps(self, y: np.ndarray) -> list[Warp]:
        """Return for each target the scale on which to build its intervals."""
        return [NO_WARP] * y.shape[1]

    def _numbers_for_noise(self, X: TableLike) -> "Matrix | None":
        """Return the inputs that the width may follow, if there are any."""
        if isinstance(X, Table):
            return X.matrix
        # A Pipeline may drop a column that must not be used, and an image has none.
        has_pipeline = any(isinstance(v, Pipeline) for v in self.get_params().values())
        is_table = getattr(X, "ndim", 2) == 2
        return None if has_pipeline or not is_table else read_numbers(X)


def held_out_of_bag(
    model: EnsembleRegressor, level: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return tested rows, and which of their targets lie within their intervals."""
    if hasattr(model, "estimator_"):
        raise ValueError("A refit has no intervals.")
    rows, jackknife = np.flatnonzero(model.oob_counts_), model._jackknife
    if model.interval == "adaptive" and model._adaptive is not None:
        is_held = model._adaptive.holds(level)
        return rows[:: round(len(rows) / len(is_held))], is_held  # as the fit thinned
    shares, sizes = jackknife.weights / jackknife.weights.sum(), jackknife.residuals
    return rows, sizes <= weighted_quantile(
        sizes.T, shares, needed_share(shares, level)
    )


def _r2_score(y: np.ndarray, predicted: np.ndarray, weights: np.ndarray) -> float:
    """Give scikit-learn's value without its checks, which slow a small blend by 4%."""
    errors = weights @ np.square(y - predicted)
    spreads = weights @ np.square(y - np.average(y, 0, weights))
    shares = np.divide(errors, spreads, out=1.0 * (errors > 0), where=spreads > 0)
    return float(1 - shares.mean())
