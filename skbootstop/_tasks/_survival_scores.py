"""Concordance and the Brier score, under many weightings at once, in n log n.

`targets` has a column of event flags and one of times. The chance of censoring is
estimated from the scored rows themselves, since a new cohort has its own follow-up.
"""

import numpy as np

from .._utils.numbers import reciprocal
from ._hazards import RiskSets, StepFunction, survival_curves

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
