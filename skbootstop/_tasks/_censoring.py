"""Risk sets of censored outcomes: likelihood, concordance and calibration of hazards.

A row that is censored at the time of an event was still at risk of it.

`targets` has a column of event flags and one of times. With competing risks, the flags
are those of the cause of interest, and a third column has every cause's code.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from .._utils.numbers import reciprocal
from ._scores import maximize, ratio, standardized

# Log hazards are held within this, so that sums of hazards stay finite and positive.
_LARGEST_LOG = 200.0
_MOST_STEPS, _SETTLED = 30, 1e-7  # of the search for a baseline with tied times
_TINY, _SLOPE_STEP = 1e-300, 1e-3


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

    def baseline(
        self, events: np.ndarray, weights: np.ndarray, relative: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the likeliest hazard steps, and the rows whose events are tied.

        `events` and `relative` have a first axis of causes. A lone event gives
        Breslow's step. Tied events came at unknown moments since the time before, so
        each was exposed for only a part of the step, which EM estimates (Prentice and
        Gloeckler 1978).
        """
        is_ended, exposed = events.any(axis=0), weights * relative
        is_tied = is_ended & (self.ending(events.sum(axis=0))[..., self.positions] > 1)
        ending, at_risk = self.ending(weights * events), self.at_risk(exposed)
        steps = ending * reciprocal(at_risk)
        if not is_tied.any():
            return steps, is_tied
        whole = self.ending(exposed * ~is_tied)
        whole[..., :-1] += at_risk[..., 1:]
        for _ in range(_MOST_STEPS):
            own = (relative * steps[..., self.positions]).sum(axis=0).clip(1e-4, 700)
            part = is_tied * (1 / own - 1 / np.expm1(own))
            last = steps
            steps = ending * reciprocal(whole + self.ending(exposed * part))
            # Where no row outlasts a time, its step grows without end.
            if np.allclose(last * (whole > 0), steps * (whole > 0), _SETTLED, 0):
                break
        return steps, is_tied

    def followed(self, is_ended: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Return Kaplan and Meier's chance of follow-up until each time, and beyond."""
        later = np.roll(self.at_risk(weights), -1, axis=-1)
        later[..., -1] = 0
        exposed = later + self.ending(weights * ~is_ended)
        kept = np.divide(later, exposed, out=np.ones(later.shape), where=exposed > 0)
        return np.insert(kept.cumprod(axis=-1), 0, 1, axis=-1)


def relative_hazard(log_hazard: np.ndarray) -> np.ndarray:
    """Exponentiate, without overflow."""
    return np.exp(np.clip(log_hazard, -_LARGEST_LOG, _LARGEST_LOG))


def breslow(
    y: np.ndarray, weights: np.ndarray, log_hazard: np.ndarray | float = 0.0
) -> StepFunction:
    """Return the baseline cumulative hazard; without risks it is Nelson and Aalen's."""
    sets = RiskSets(y["time"])
    at_risk = sets.at_risk(weights * relative_hazard(np.asarray(log_hazard)))
    steps = sets.ending(weights * y["event"]) * reciprocal(at_risk)
    return StepFunction(sets.times, steps.cumsum(), 0.0)


def log_likelihood(
    log_hazard: np.ndarray, event: np.ndarray, weights: np.ndarray, sets: RiskSets
) -> tuple[np.ndarray, np.ndarray]:
    """Return the log likelihood at the best baseline, and its slope in each row.

    Without ties it is Cox's, up to a constant. A leading axis holds several models.
    """
    top = log_hazard.max(axis=-1, keepdims=True)
    relative = np.exp(np.maximum(log_hazard - top, -_LARGEST_LOG))
    shape = np.broadcast_shapes(relative.shape, weights.shape)
    flags = event.astype(bool).reshape([1] * len(shape) + [-1])
    of_one_cause = np.broadcast_to(relative, shape)[None]
    (steps,), is_tied = sets.baseline(flags, weights, of_one_cause)
    own = (relative * steps[..., sets.positions]).clip(_TINY, 700)
    before = np.insert(steps.cumsum(axis=-1), 0, 0, axis=-1)
    outlasted = relative * before[..., sets.positions + ~is_tied.ravel()]
    values = event * np.log(np.where(is_tied, -np.expm1(-own), own)) - outlasted
    slopes = event * np.where(is_tied, own / np.expm1(own), 1) - outlasted
    return (weights * values).sum(axis=-1), weights * slopes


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
    chances = sets.followed(targets[:, 0] > 0, weights)[:, sets.positions]
    leading = weights * reciprocal(chances) ** 2
    return _share_in_order(response[:, 0], targets, leading, weights)


def _share_in_order(
    risk: np.ndarray, targets: np.ndarray, leading: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Weigh a pair by its event's `leading` and its later row's `weights`."""
    event, time = targets.T[:2]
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
    ends = np.append(n_later, n_later[is_tied])
    tops = np.append(bounds[0], bounds[1][is_tied])
    sums = _sum_below(ranks[order], weights, ends, tops)
    below, not_above = np.split(sums, [len(firsts)])
    below[is_tied] = (below[is_tied] + not_above) / 2
    return np.clip(ratio((leading * below).sum(axis=0), pairs), 0, 1)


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
        n_low = np.append(0, is_low.cumsum())
        sums = _running_sums(weights[rows[is_low]])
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


def cox_slope(
    response: np.ndarray, targets: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Return the coefficient of the log hazard in a Cox regression on it."""
    (risk, scale), event = standardized(response[:, 0]), targets[:, 0]
    sets = RiskSets(targets[:, 1])

    def derivatives(coefs: np.ndarray, shares: np.ndarray) -> tuple[np.ndarray, ...]:
        here, beyond = (
            log_likelihood((coefs + step) * risk, event, shares, sets)[1] @ risk
            for step in (0, _SLOPE_STEP)
        )
        curvature = np.maximum(here - beyond, 0) / _SLOPE_STEP
        return here[:, None], curvature[:, None, None]

    slopes = maximize(derivatives, weights, 1)[:, 0] / scale
    return np.where(weights @ event > 0, slopes, np.nan)


def log_excess(
    baseline: StepFunction,
    response: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
) -> np.ndarray:
    """Return the log of the events over those expected, as far as the baseline goes."""
    event, time = targets.T[:2]
    came = weights @ (event * (time <= baseline.x[-1]))
    expected = weights @ (baseline(time) * relative_hazard(response[:, 0]))
    return np.log(ratio(np.where(came > 0, came, np.nan), expected))
