"""Whether predictions mean what they say, out of bag or on a test cohort."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit
from scipy.stats import rankdata

from .._oob._evaluation import Evaluation, evaluate_record, share_interval
from .._oob._record import OutOfBag
from .._tasks import Classification
from .._tasks._scores import INTERCEPT, SLOPE, Forecasts, standardized
from .._utils.notices import hold_notices
from .._utils.numbers import reciprocal
from .._utils.typing import Learner, Seed, TableLike, borrows_docs
from ..bootstrap._regression import EnsembleRegressor
from ._evaluate import check_level, evaluate, oob_evaluate, pair_with_cohort
from ._fitted import Fitted, pair_with_data

# The curve spans all but the outer predictions, of which too little is known.
_QUANTILES = np.linspace(0.01, 0.99, 60)
# The kernel's width, as a share of the ranks, over the fifth root of the units.
_WIDTH = 0.36


@dataclass(frozen=True, eq=False)
class CalibrationCurve:
    """The mean outcome at each level of one prediction.

    Attributes
    ----------
    grid : ndarray of shape (n_points,)
        Predictions, in rising order.
    observed : ndarray of shape (n_points,)
        The smoothed outcome at each. It equals `grid` if the model is calibrated.
    low, high : ndarray of shape (n_points,)
        A confidence interval at each point.
    predictions, outcomes : ndarray of shape (n_rows,)
        Those of the rows that the curve is fitted to.
    """

    grid: np.ndarray
    observed: np.ndarray
    low: np.ndarray
    high: np.ndarray
    predictions: np.ndarray
    outcomes: np.ndarray


def fit_curve(
    forecasts: Forecasts, column: int, units: np.ndarray, level: float
) -> CalibrationCurve:
    """Fit a local line to the residuals, which are level for a calibrated model."""
    used = forecasts.weights > 0
    x, y = forecasts.predicted[used, column], forecasts.observed[used, column]
    weights = forecasts.weights[used] / forecasts.weights.max()
    units = np.unique(units[used], return_inverse=True)[1]
    grid = np.unique(np.quantile(x, _QUANTILES))
    smoother = _local_lines(x, grid, weights, _WIDTH * (units.max() + 1) ** -0.2)
    offsets = smoother @ (y - x)
    errors = y - x - np.interp(x, grid, offsets)
    observed, terms = grid + offsets, smoother * errors
    sizes = np.array([np.bincount(units, each) for each in smoother**2])
    variance = np.array([np.square(np.bincount(units, each)).sum() for each in terms])
    # Only the units near a point tell how much they scatter there.
    n_near = sizes.sum(axis=1) ** 2 / np.square(sizes).sum(axis=1)
    if forecasts.is_chance:
        observed = observed.clip(0, 1)
        # Rows of one unit that err together count as fewer.
        crowding = np.maximum(variance * reciprocal(np.square(terms).sum(axis=1)), 1)
        low, high = share_interval(observed, 1 / sizes.sum(axis=1) / crowding, level)
    else:
        reach = np.sqrt(variance * (1 + 1 / n_near)) * stdtrit(n_near, (1 + level) / 2)
        low, high = observed - reach, observed + reach
    if units.max() == 0:
        low = high = np.full(len(grid), np.nan)
    return CalibrationCurve(grid, observed, low, high, x, y)


def _local_lines(
    x: np.ndarray, grid: np.ndarray, weights: np.ndarray, width: float
) -> np.ndarray:
    """Return each row's part in the fit at each point. Nearness is by rank."""
    ranks, order = rankdata(x) / len(x), x.argsort()
    centres = np.interp(grid, x[order], ranks[order])
    near = weights * np.exp(-np.square((ranks - centres[:, None]) / width) / 2)
    near /= near.sum(axis=1, keepdims=True)
    standard = standardized(x)[0]
    means = near @ standard
    deviations = standard - means[:, None]
    tilts = np.interp(grid, x[order], standard[order]) - means
    tilts *= reciprocal((near * deviations**2).sum(axis=1))
    return near * (1 + tilts[:, None] * deviations)


INTERVAL_LEVEL = 0.9  # that of predict_interval, by default


@dataclass(frozen=True, eq=False)
class Calibration:
    """How well outcomes follow the predictions.

    Attributes
    ----------
    curves : dict of CalibrationCurve
        By class or target. Two classes, one target and a survival model have one.
    slope : Evaluation
        Ideally 1. Below 1 the predictions are too extreme, and above 1 too timid.
    intercept : Evaluation
        Ideally 0. Above 0 the outcomes lie higher than predicted, on average.
    coverage : Evaluation or None
        The share of targets within their 90% prediction intervals, if there are any.
        Out of bag it is near 0.9 by design, since those residuals set the widths.
    quantity : str
        What the curves predict, such as "probability".
    is_chance : bool
        Whether that is a chance, between 0 and 1.
    confidence_level : float
        That of the bands and the bounds.
    target : str
        The name of y, if it had one.
    """

    curves: dict[str, CalibrationCurve]
    slope: Evaluation
    intercept: Evaluation
    coverage: Evaluation | None
    quantity: str
    is_chance: bool
    confidence_level: float
    target: str = ""


@borrows_docs(oob_evaluate)
def oob_calibration(
    model: Learner,
    X: TableLike,
    y: ArrayLike,
    *,
    confidence_level: float = 0.95,
    subset: ArrayLike | None = None,
    pos_label: Any = None,
    time: Any = None,
    random_state: Seed = None,
) -> Calibration:
    """Set a model's out-of-bag predictions against their outcomes.

    It follows the fit's groups, blocks and weights. See :ref:`reporting-calibration`.

    Parameters
    ----------
    %(model X y confidence_level subset pos_label)s
    time : float or duration, default=None
        For a survival model, the risks are those of the event by this time. None is
        about the median time of the training rows.
    %(random_state)s

    Returns
    -------
    Calibration
        The curves with their bands, the slope, the intercept and the coverage.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from skbootstop import BootstrapEarlyStoppingClassifier
    >>> from skbootstop.inspection import oob_calibration
    >>> X, y = load_diabetes(return_X_y=True)
    >>> model = BootstrapEarlyStoppingClassifier(random_state=0).fit(X, y > 150)
    >>> slope = oob_calibration(model, X, y > 150).slope
    >>> slope.low < 1 < slope.high
    True
    """
    level, fitted = check_level(confidence_level), pair_with_data(model, X, y, subset)
    record = fitted.record.focused(pos_label, None, time).restricted(subset)
    return _calibrate(replace(fitted, record=record), None, level, random_state)


@borrows_docs(evaluate, oob_calibration)
def calibration(
    model: Learner,
    X: TableLike,
    y: ArrayLike,
    *,
    confidence_level: float = 0.95,
    groups: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    pos_label: Any = None,
    time: Any = None,
    random_state: Seed = None,
) -> Calibration:
    """Set a model's predictions for a test cohort against their outcomes.

    See :ref:`reporting-calibration`.

    Parameters
    ----------
    %(model X y confidence_level groups sample_weight pos_label time random_state)s

    Returns
    -------
    Calibration
        The curves with their bands, the slope, the intercept and the coverage.
    """
    level = check_level(confidence_level)
    fitted = pair_with_cohort(model, X, y, groups, sample_weight)
    return _calibrate(fitted.focused(pos_label, None, time), X, level, random_state)


def _calibrate(fitted: Fitted, X_test: Any, level: float, seed: Seed) -> Calibration:
    record = fitted.record
    rows, task = np.flatnonzero(record.counts()), record.task
    response, weights = record.mean_response()[rows], record.weights[rows]
    forecasts = task.forecasts(response, record.y[rows], weights)
    curves = {
        name: fit_curve(forecasts, column, record.units[rows], level)
        for name, column in task.outputs(response.shape[1]).items()
    }
    undefined = Evaluation(np.nan, np.nan, np.nan, len(rows))
    scores = dict.fromkeys((SLOPE, INTERCEPT), undefined)
    for name in scores:
        with suppress(ValueError):  # constant predictions have no slope
            scores[name] = evaluate_record(record, name, level, seed)
    coverage = _coverage(fitted, X_test, level, seed)
    quantity, is_chance = forecasts.quantity, forecasts.is_chance
    slope, intercept = scores.values()
    return Calibration(
        curves, slope, intercept, coverage, quantity, is_chance, level, task.subject()
    )


def _coverage(fitted: Fitted, X: Any, level: float, seed: Seed) -> Evaluation | None:
    """Give the share of targets within their intervals; without X, out of bag."""
    model, record = fitted.ensemble, fitted.record
    if not isinstance(model, EnsembleRegressor):
        return None
    try:
        with hold_notices():  # X has had its warnings
            if X is None:
                rows, is_held = model._held_out_of_bag(INTERVAL_LEVEL)
            else:
                (rows,), y = record.rows, record.loss.encode(record.y)
                bounds = model.predict_interval(fitted.transform(X), INTERVAL_LEVEL)
                low, high = np.moveaxis(bounds.reshape(*y.shape, 2), -1, 0)
                is_held = ((low <= y) & (y <= high))[rows]
    except ValueError:  # a refit has no intervals, and nor have very few rows
        return None
    # A share of hits is a sensitivity, with an entry for each target of each row.
    is_in = record.weights[rows] > 0
    rows, is_held = rows[is_in], is_held[is_in]
    each, task = rows.repeat(is_held.shape[1]), Classification(np.arange(2))
    hits = OutOfBag(
        [np.arange(len(each))],
        [np.eye(2)[is_held.ravel().astype(int)]],
        record.weights[each],
        task,
        task.default_loss(),
        np.ones(len(each), int),
        record.units[each],
    )
    return replace(evaluate_record(hits, "sensitivity", level, seed), n_rows=len(rows))
