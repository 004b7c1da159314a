"""Estimates, scores and calibration for censored outcomes, from weighted risk sets.

A row that is censored at the time of an event was still at risk of it.

`targets` has a column of event flags and one of times. The chance of censoring is
estimated from the scored rows themselves, since a new cohort has its own follow-up.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from .._utils.numbers import reciprocal
from .._utils.validation import check_real
from ._scores import Forecasts, maximize, ratio, standardized

# Log hazards are held within this, so that sums of hazards stay finite and positive.
_LARGEST_LOG = 200.0


@dataclass(frozen=True, eq=False)
class StepFunction:
    """A function of time that has the value `y` from each of the times `x` on."""

    x: np.ndarray
    y: np.ndarray
    start: float  # its value before the first of them

    def __call__(self, times: ArrayLike) -> np.ndarray:
        """Return the values at these times. After the last step it stays level."""
        return np.append(self.start, self.y)[np.searchsorted(self.x, times, "right")]


class RiskSets:
    """Sums over the rows of each distinct time. Values may have leading axes."""

    def __init__(self, time: np.ndarray) -> None:
        self._order = np.argsort(time, kind="stable")
        self.times, self._starts = np.unique(time[self._order], return_index=True)
        self.positions = np.searchsorted(self.times, time)  # of each row's own time

    def ending(self, values: np.ndarray) -> np.ndarray:
        """Sum over the rows whose follow-up ends at each time."""
        return np.add.reduceat(values[..., self._order], self._starts, axis=-1)

    def at_risk(self, values: np.ndarray) -> np.ndarray:
        """Sum over the rows that are followed until each time, or longer."""
        return self.ending(values)[..., ::-1].cumsum(axis=-1)[..., ::-1]

    def hazards(self, events: np.ndarray, exposed: np.ndarray) -> np.ndarray:
        """Return each time's weight of events over its weight at risk."""
        return self.ending(events) * reciprocal(self.at_risk(exposed))

    def uncensored(self, event: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Return Kaplan and Meier's chance of being followed beyond each time."""
        later = np.roll(self.at_risk(weights), -1, axis=-1)
        later[..., -1] = 0
        exposed = later + self.ending(weights * (1 - event))
        kept = np.divide(later, exposed, out=np.ones(later.shape), where=exposed > 0)
        return kept.cumprod(axis=-1)


def relative_hazard(log_hazard: np.ndarray) -> np.ndarray:
    """Exponentiate, without overflow."""
    return np.exp(np.clip(log_hazard, -_LARGEST_LOG, _LARGEST_LOG))


def survival_curves(cumulative: np.ndarray, log_hazard: np.ndarray) -> np.ndarray:
    """Return the chance of no event, for each row and value of the baseline."""
    return np.exp(-relative_hazard(log_hazard)[..., None] * cumulative)


def breslow(
    y: np.ndarray, weights: np.ndarray, log_hazard: np.ndarray | float = 0.0
) -> StepFunction:
    """Return the baseline cumulative hazard; without risks it is Nelson and Aalen's."""
    sets, exposed = RiskSets(y["time"]), relative_hazard(np.asarray(log_hazard))
    steps = sets.hazards(weights * y["event"], weights * exposed)
    return StepFunction(sets.times, steps.cumsum(), 0.0)


def kaplan_meier(y: np.ndarray, weights: np.ndarray) -> StepFunction:
    """Return the chance of no event yet."""
    sets = RiskSets(y["time"])
    steps = sets.hazards(weights * y["event"], weights)
    return StepFunction(sets.times, np.maximum(1 - steps, 0).cumprod(), 1.0)


def partial_likelihood(
    log_hazard: np.ndarray, event: np.ndarray, weights: np.ndarray, sets: RiskSets
) -> tuple[float, np.ndarray]:
    """Return Cox's log likelihood, with Breslow's ties, and its slope in each row.

    With a leading axis of several models, the likelihood is their sum.
    """
    top = log_hazard.max(axis=-1, keepdims=True)
    log_hazard = np.maximum(log_hazard - top, -_LARGEST_LOG)
    events, exposed = weights * event, weights * np.exp(log_hazard)
    ending, at_risk = sets.ending(events), sets.at_risk(exposed)
    at_risk[at_risk == 0] = 1  # at such a time no row has weight
    expected = exposed * (ending / at_risk).cumsum(axis=-1)[..., sets.positions]
    value = np.vdot(events, log_hazard) - np.vdot(ending, np.log(at_risk))
    return float(value), events - expected


_TIED = 1e-8  # risks that are closer count as equal


def concordance(
    response: np.ndarray, targets: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Return Harrell's share of comparable pairs that are in the right order."""
    return _share_in_order(response[:, 0], targets, weights, weights)


def uno_concordance(
    response: np.ndarray, targets: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Return that share as it would be without censoring (Uno et al. 2011)."""
    sets = RiskSets(targets[:, 1])
    chances = sets.uncensored(targets[:, 0], weights)[:, sets.positions]
    leading = weights * reciprocal(chances) ** 2
    return _share_in_order(response[:, 0], targets, leading, weights)


def negated_brier_score(
    baseline: StepFunction,
    horizons: np.ndarray,
    response: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
) -> np.ndarray:
    """Average the curves' squared error over evenly spaced times (Graf et al. 1999).

    Times beyond which none of the rows is followed are left out.
    """
    (event, time), sets = targets.T, RiskSets(targets[:, 1])
    curves = survival_curves(baseline(horizons), response[:, 0])
    inverse = np.pad(reciprocal(sets.uncensored(event, weights)), ((0, 0), (1, 0)))
    inverse[:, 0] = 1  # before the first time
    goes_on = time[:, None] > horizons
    errors = (weights * event * inverse[:, sets.positions + 1]) @ (~goes_on * curves**2)
    errors += inverse[:, np.searchsorted(sets.times, horizons, "right")] * (
        weights @ (goes_on * (1 - curves) ** 2)
    )
    is_seen = (weights @ goes_on)[:, 1:] > 0
    areas = (is_seen * (errors[:, 1:] + errors[:, :-1])).sum(axis=1) / 2
    totals = is_seen.sum(axis=1) * weights.sum(axis=1)
    return -areas / np.where(totals > 0, totals, np.nan)


def _share_in_order(
    risk: np.ndarray, targets: np.ndarray, leading: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Weigh a pair by its event's `leading` and its later row's `weights`."""
    event, time = targets.T
    # An event comes before a row censored at its time, and ties with an event there.
    turns = 2 * np.unique(time, return_inverse=True)[1] + (event == 0)
    order, firsts = np.argsort(-turns), np.flatnonzero(event)
    n_later = np.searchsorted(-turns[order], -turns[firsts])
    levels, ranks = np.unique(risk, return_inverse=True)
    # A tie counts a half, so take the mean of the rows below and those not above.
    bounds = (
        np.searchsorted(levels, risk[firsts] - _TIED, "left"),
        np.searchsorted(levels, risk[firsts] + _TIED, "right"),
    )
    leading, weights = leading.T[firsts], weights.T[order].astype(float)
    pairs = (leading * _running_sums(weights)[n_later]).sum(axis=0)
    # Where the only tie is the row itself, the two are the same.
    is_tied = np.diff(np.searchsorted(np.sort(ranks), bounds), axis=0)[0] > 1
    below = _sum_below(
        ranks[order],
        weights,
        np.append(n_later, n_later[is_tied]),
        np.append(bounds[0], bounds[1][is_tied]),
    )
    below, not_above = np.split(below, [len(firsts)])
    below[is_tied] = (below[is_tied] + not_above) / 2
    shares = (leading * below).sum(axis=0) / np.where(pairs > 0, pairs, np.nan)
    return np.clip(shares, 0, 1)


def _sum_below(
    ranks: np.ndarray, weights: np.ndarray, ends: np.ndarray, bounds: np.ndarray
) -> np.ndarray:
    """For each end and bound, sum ``weights[:end]`` where the rank is below the bound.

    This is a wavelet matrix. The rows are parted by one bit of their rank at a time,
    and each query follows the stretch of rows that agree with its bound so far.
    """
    starts, rows = np.zeros_like(ends), np.arange(len(ranks))
    total = np.zeros((len(ends), weights.shape[1]))
    for bit in reversed(range(int(ranks.max() + 1).bit_length())):
        is_low, is_high_bound = (ranks[rows] >> bit) & 1 == 0, (bounds >> bit) & 1 == 1
        n_low, sums = (
            np.append(0, is_low.cumsum()),
            _running_sums(weights[rows[is_low]]),
        )
        first, last = n_low[starts], n_low[ends]
        total[is_high_bound] += sums[last[is_high_bound]] - sums[first[is_high_bound]]
        starts = np.where(is_high_bound, n_low[-1] + starts - first, first)
        ends = np.where(is_high_bound, n_low[-1] + ends - last, last)
        rows = np.append(rows[is_low], rows[~is_low])
    return total


def _running_sums(weights: np.ndarray) -> np.ndarray:
    """Return the sum of the rows before each row, and then that of all."""
    sums = np.zeros((len(weights) + 1, weights.shape[1]))
    np.cumsum(weights, axis=0, out=sums[1:])
    return sums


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
