"""Calibration for censored outcomes. `targets` has event flags and times."""

import numpy as np

from .._utils.numbers import reciprocal
from .._utils.validation import check_real
from ._calibration import Forecasts, maximize, standardized
from ._hazards import RiskSets, StepFunction, relative_hazard, survival_curves
from ._scores import ratio

_LATEST = 0.9  # after this quantile of a cohort's times, few of its rows are left


def cox_slope(
    response: np.ndarray, targets: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Return the coefficient of the log hazard in a Cox regression on it."""
    (risk, scale), event = standardized(response[:, 0]), targets[:, 0]
    sets = RiskSets(targets[:, 1])

    def derivatives(coefs: np.ndarray, shares: np.ndarray) -> tuple[np.ndarray, ...]:
        exposed, ending = shares * relative_hazard(coefs * risk), shares * event
        inverse = reciprocal(sets.at_risk(exposed))
        mean, square = (sets.at_risk(exposed * risk**k) * inverse for k in (1, 2))
        events = sets.ending(ending)
        gradient = ending @ risk - (events * mean).sum(axis=1)
        curvature = (events * np.maximum(square - mean**2, 0)).sum(axis=1)
        return gradient[:, None], curvature[:, None, None]

    slopes = maximize(derivatives, weights, 1)[:, 0] / scale
    return np.where(weights @ event > 0, slopes, np.nan)


def log_excess(
    baseline: StepFunction,
    response: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
) -> np.ndarray:
    """Return the log of the events over those expected, as far as the baseline goes."""
    event, time = targets.T
    came = weights @ (event * (time <= baseline.x[-1]))
    expected = weights @ (baseline(time) * relative_hazard(response[:, 0]))
    return np.log(ratio(np.where(came > 0, came, np.nan), expected))


def risks_by(
    time: float | None,
    baseline: StepFunction,
    response: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray,
) -> Forecasts:
    """Return the risks of an event by a time, for the rows whose fate is then known.

    Each of these also stands in for rows that were censored before then.
    """
    last = min(baseline.x[-1], y["time"].max())
    if time is None:
        usual = min(np.median(baseline.x), np.quantile(y["time"], _LATEST))
        time = min(float(f"{usual:.2g}"), last)
    elif not 0 < check_real(time, "time") <= last:
        raise ValueError(
            f"time must be above 0, and no later than the follow-up of the training "
            f"rows and of these, which ends at {last:g}; got {time:g}."
        )
    sets, came = RiskSets(y["time"]), y["event"] & (y["time"] <= time)
    followed = np.append(1, sets.uncensored(y["event"], weights))
    # The chance of having been followed up to, but not beyond, each row's moment.
    chances = followed[np.searchsorted(sets.times, np.minimum(y["time"], time))]
    weights = weights * (came | (y["time"] >= time)) * reciprocal(chances)
    risks = 1 - survival_curves(baseline([time]), response[:, 0])
    return Forecasts(
        risks, 1.0 * came[:, None], weights, f"risk by time {time:g}", True
    )
