"""Weighted estimates over risk sets: Breslow, Kaplan-Meier, the partial likelihood.

A row that is censored at the time of an event was still at risk of it.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from .._utils.numbers import reciprocal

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
