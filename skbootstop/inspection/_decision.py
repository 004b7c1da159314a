"""The net benefit of acting on a model's risks (Vickers and Elkin 2006)."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._oob._evaluation import evaluate_record
from .._oob._record import OutOfBag
from .._utils.typing import Learner, Seed, TableLike, borrows_docs
from ._calibration import calibration, oob_calibration
from ._evaluate import check_level, pair_with_cohort, warn_of_few_units
from ._fitted import pair_with_data

# By default the thresholds run up to this quantile of the risks, within these limits.
_N_THRESHOLDS, _TOP_RISK, _LAST_THRESHOLD = 20, 0.99, (0.05, 0.95)


@dataclass(frozen=True, eq=False)
class DecisionCurve:
    """What acting on the rows above each threshold gains. Acting on none gains 0.

    Attributes
    ----------
    thresholds : ndarray of shape (n_thresholds,)
        The risks above which one would act.
    net_benefit : ndarray of shape (n_thresholds,)
        The share of all rows that are true positives, less that of false positives
        times the threshold's odds.
    low, high : ndarray of shape (n_thresholds,)
        Its confidence band, for one threshold at a time.
    treat_all : ndarray of shape (n_thresholds,)
        The net benefit of acting on every row.
    quantity : str
        What the risks are, such as "probability" or "risk by time 5".
    """

    thresholds: np.ndarray
    net_benefit: np.ndarray
    low: np.ndarray
    high: np.ndarray
    treat_all: np.ndarray
    quantity: str


@borrows_docs(oob_calibration)
def oob_decision_curve(
    model: Learner,
    X: TableLike,
    y: ArrayLike,
    *,
    thresholds: ArrayLike | None = None,
    confidence_level: float = 0.95,
    subset: ArrayLike | None = None,
    pos_label: Any = None,
    time: Any = None,
    random_state: Seed = None,
) -> DecisionCurve:
    """Tell whether acting on the out-of-bag risks beats acting on all rows, or on none.

    It serves two classes and survival, and follows the fit's groups, blocks and
    weights. See :ref:`decisions`.

    Parameters
    ----------
    %(model X y)s
    thresholds : array-like of shape (n_thresholds,), default=None
        Risks from 0 to below 1. None is about twenty, up to the highest predicted.
    %(confidence_level subset pos_label time random_state)s

    Returns
    -------
    DecisionCurve
        The net benefit with its band, and that of treating all.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from skbootstop import BootstrapEarlyStoppingClassifier
    >>> from skbootstop.inspection import oob_decision_curve
    >>> X, y = load_diabetes(return_X_y=True)
    >>> model = BootstrapEarlyStoppingClassifier(random_state=0).fit(X, y > 200)
    >>> curve = oob_decision_curve(model, X, y > 200, thresholds=[0.3])
    >>> bool(curve.low[0] > max(curve.treat_all[0], 0))
    True
    """
    level, fitted = check_level(confidence_level), pair_with_data(model, X, y, subset)
    record = fitted.record.focused(pos_label, None, time).restricted(subset)
    return _decide(record, thresholds, level, random_state)


@borrows_docs(calibration, oob_decision_curve)
def decision_curve(
    model: Learner,
    X: TableLike,
    y: ArrayLike,
    *,
    thresholds: ArrayLike | None = None,
    confidence_level: float = 0.95,
    groups: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    pos_label: Any = None,
    time: Any = None,
    random_state: Seed = None,
) -> DecisionCurve:
    """Tell what acting on a model's risks gains in a test cohort.

    See :ref:`decisions`.

    Parameters
    ----------
    %(model X y thresholds confidence_level groups sample_weight pos_label)s
    %(time random_state)s

    Returns
    -------
    DecisionCurve
        The net benefit with its band, and that of treating all.
    """
    level = check_level(confidence_level)
    fitted = pair_with_cohort(model, X, y, groups, sample_weight)
    record = fitted.record.focused(pos_label, None, time)
    return _decide(record, thresholds, level, random_state)


def _decide(record: OutOfBag, given: Any, level: float, seed: Seed) -> DecisionCurve:
    rows = np.flatnonzero(record.counts())
    response, y = record.mean_response()[rows], record.y[rows]
    task = record.task.for_decisions(y)
    forecasts = task.forecasts(response, y, record.weights[rows])
    if given is None:
        top = np.quantile(forecasts.predicted[:, task.shown], _TOP_RISK)
        top = np.clip(top, *_LAST_THRESHOLD)
        step = float(f"{top / _N_THRESHOLDS:.1g}")
        given = np.arange(step, top, step).round(4)
    thresholds = np.array(given, float, ndmin=1)
    is_risk = (thresholds >= 0) & (thresholds < 1)
    if thresholds.ndim > 1 or not (len(thresholds) and is_risk.all()):
        raise ValueError(
            "thresholds must be a vector of risks from 0 to below 1, such as 0.1 for "
            f"10%; got {given!r}."
        )
    records = (replace(record, task=task.focused(None, p)) for p in thresholds)
    found = [evaluate_record(each, "net_benefit", level, seed) for each in records]
    warn_of_few_units(found)
    benefit, low, high = np.array([(e.score, e.low, e.high) for e in found]).T
    share = np.average(forecasts.observed[:, task.shown], weights=forecasts.weights)
    treat_all = share - (1 - share) * thresholds / (1 - thresholds)
    return DecisionCurve(thresholds, benefit, low, high, treat_all, forecasts.quantity)
