"""Curves from hazards by cause and by period, and the scores of risks by a time.

The chance of censoring is estimated from the scored rows themselves, since a new cohort
has its own follow-up. A row that had a competing event stays in, as a known non-case.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from .._utils.numbers import reciprocal
from ._censoring import RiskSets, StepFunction, relative_hazard
from ._losses import LEAST_PROBABILITY
from ._outcomes import causes_of
from ._scores import net_benefit, ratio, roc_auc

AVERAGE = -1  # in place of a response's column: every row has the same hazard
_CHUNK_CELLS = 2**21


@dataclass(frozen=True, eq=False)
class Hazards:
    """Turns a response, whose columns are log relative hazards, into curves."""

    times: np.ndarray
    steps: np.ndarray  # of the baseline hazard, by cause and time
    cuts: np.ndarray  # the last times of all periods but the last
    columns: np.ndarray  # of the response, by cause and period
    codes: np.ndarray  # of the causes
    cause: int  # the position of the one of interest

    @classmethod
    def average(cls, y: np.ndarray, weights: np.ndarray) -> Self:
        """Return Aalen and Johansen's curves; for one cause, Kaplan and Meier's."""
        sets, (codes, events) = RiskSets(y["time"]), causes_of(y)
        chances = sets.ending(weights * events) * reciprocal(sets.at_risk(weights))
        total = chances.sum(axis=0)
        hazard = -np.log(np.maximum(1 - total, LEAST_PROBABILITY))
        steps = chances * reciprocal(total) * hazard
        columns = np.full((len(codes), 1), AVERAGE)
        cause = int((events & y["event"]).sum(axis=1).argmax())
        return cls(sets.times, steps, np.empty(0), columns, codes, cause)

    def fitted(self, response: np.ndarray, y: np.ndarray, weights: np.ndarray) -> Self:
        """Return them with the likeliest baselines for these rows' log hazards."""
        sets, events = RiskSets(y["time"]), causes_of(y)[1]
        periods = np.searchsorted(self.cuts, sets.times)
        steps = np.zeros((len(events), len(periods)))
        for period, relative in enumerate(self._relative(response).T):
            found = sets.baseline(events, weights, relative)[0]
            steps[:, periods == period] = found[:, periods == period]
        return replace(self, times=sets.times, steps=steps)

    def curves(self, response: np.ndarray, times: np.ndarray) -> np.ndarray:
        """Return by row the chance of no event yet, and each cause's incidence."""
        relative, is_event = self._relative(response), self.steps.any(axis=0)
        steps, moments = self.steps[:, is_event], self.times[is_event]
        periods = np.searchsorted(self.cuts, moments)
        places = np.searchsorted(moments, times, "right")
        if len(steps) == 1:  # the periods' hazards add up, whatever their order
            own = steps * (periods == np.arange(relative.shape[2])[:, None])
            free = np.exp(-relative[:, 0] @ _cumulate(own)[:, places])
            return np.stack([free, 1 - free], axis=1)
        found = []
        n_chunks = 1 + len(relative) * steps.size // _CHUNK_CELLS
        for chunk in np.array_split(relative, n_chunks):
            hazards = chunk[:, :, periods] * steps
            total = hazards.sum(axis=1, keepdims=True)
            free = np.exp(-_cumulate(total))
            shares = _cumulate(-np.diff(free) * (hazards * reciprocal(total)))
            found.append(np.hstack([free[..., places], shares[..., places]]))
        return np.concatenate(found).clip(0, 1)

    def risks(self, response: np.ndarray, times: np.ndarray) -> np.ndarray:
        """Return each row's chance of the event of interest by each time."""
        return self.curves(response, times)[:, 1 + self.cause]

    def _relative(self, response: np.ndarray) -> np.ndarray:
        """Return the relative hazards by row, cause and period."""
        return relative_hazard(np.pad(response, ((0, 0), (0, 1)))[:, self.columns])


@dataclass(frozen=True, eq=False)
class Tabulated:
    """Another estimator's curves: its response is an order, and then risks by time."""

    times: np.ndarray

    def respond(self, curves: Any) -> np.ndarray:
        """Return the response for callables that have their steps in `x` and `y`."""
        risks = 1 - np.array([StepFunction(c.x, c.y, 1)(self.times) for c in curves])
        order = np.log(risks.mean(axis=1).clip(LEAST_PROBABILITY))
        return np.column_stack([order, risks])

    def risks(self, response: np.ndarray, times: np.ndarray) -> np.ndarray:
        """Return each row's chance of an event by each of the tabulated times."""
        return response[:, 1 + np.searchsorted(self.times, times)]


def _cumulate(steps: np.ndarray) -> np.ndarray:
    """Return the sums before the first step, and after each."""
    return np.insert(steps.cumsum(axis=-1), 0, 0, axis=-1)


def negated_brier_score(
    model: Hazards | Tabulated,
    horizons: np.ndarray,
    response: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
) -> np.ndarray:
    """Return the risks' squared error at one time, or over evenly spaced times.

    Times until which none of the rows is followed are left out (Graf et al. 1999).
    """
    event, time = targets.T[:2, :, None]
    sets, ended = RiskSets(targets[:, 1]), _has_ended(targets)
    inverse = reciprocal(sets.followed(ended, weights))
    is_over = ended[:, None] & (time <= horizons)
    goes_on = (time >= horizons) & ~is_over
    squares = np.square(model.risks(response, horizons) - event * is_over)
    errors = (weights * inverse[:, sets.positions]) @ (is_over * squares)
    errors += inverse[:, np.searchsorted(sets.times, horizons)] * (
        weights @ (goes_on * squares)
    )
    is_seen = weights @ (time >= horizons) > 0
    if len(horizons) > 1:  # by the trapezoidal rule
        is_seen, errors = is_seen[:, 1:], (errors[:, 1:] + errors[:, :-1]) / 2
    totals = is_seen.sum(axis=1) * weights.sum(axis=1)
    return -ratio((is_seen * errors).sum(axis=1), totals)


@dataclass(frozen=True, eq=False)
class ByTime:
    """Judges the risks of the event by one time."""

    model: Hazards | Tabulated
    time: float
    threshold: float  # the risk above which a row is treated

    def risks(self, response: np.ndarray) -> np.ndarray:
        """Return a column of them."""
        return self.model.risks(response, np.array([self.time]))

    def fates(self, targets: np.ndarray, weights: np.ndarray) -> tuple[Any, Any]:
        """Tell who had the event, and let known fates stand in for censored ones."""
        sets, times, ended = RiskSets(targets[:, 1]), targets[:, 1], _has_ended(targets)
        moments = np.searchsorted(sets.times, np.minimum(times, self.time))
        chances = sets.followed(ended, weights)[..., moments]
        weights = weights * (ended | (times >= self.time)) * reciprocal(chances)
        return (targets[:, 0] > 0) & (times <= self.time), weights

    def auc(
        self, response: np.ndarray, targets: np.ndarray, weights: np.ndarray
    ) -> np.ndarray:
        """Return the AUC of the rows that had the event, against all others."""
        # One column orders the rows alike at all times, and may be a rival's.
        risks = self.risks(response) if response.shape[1] > 1 else response
        return roc_auc(risks[:, [0, 0]], *self.fates(targets, weights))

    def decided(
        self, name: str, response: np.ndarray, targets: np.ndarray, weights: np.ndarray
    ) -> np.ndarray:
        """Return the "net_benefit", "ppv" or "npv" of treating above the threshold."""
        is_flagged = self.risks(response)[:, 0] > self.threshold
        came, weights = self.fates(targets, weights)
        if name == "net_benefit":
            return net_benefit(self.threshold, is_flagged, came, weights)
        among = is_flagged == (name == "ppv")
        return ratio(weights @ (among & (came == is_flagged)), weights @ among)


def _has_ended(targets: np.ndarray) -> np.ndarray:
    """Tell which rows had an event of any cause."""
    return targets[:, 2 if targets.shape[1] > 2 else 0] > 0
