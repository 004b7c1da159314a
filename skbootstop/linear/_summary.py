"""The analyzer's findings in words."""

from bisect import bisect_left
from dataclasses import dataclass

import numpy as np

from skbootstop.linear._law import StoppingLaw, StoppingModel, simulate_law
from skbootstop.linear._truth import KnownWeights

_UNLIMITED_ROWS = 10**12
_ROUND_SIZES = [step * 10**power for power in range(7) for step in (1, 2, 5)]
# A cost below this share of the best test error is not worth more rows.
_SMALL_COST = 0.01
_NOTABLE_FLOOR = _SMALL_COST / 2
# Columns whose deviations differ by less than this factor count as standardized.
_ALIKE_SCALES = 3.0


@dataclass(frozen=True, eq=False)
class SplitFacts:
    """What the summary tells that no public attribute holds."""

    n_train: int
    n_minima: int
    scale_spread: float


def describe(
    model: StoppingModel,
    law: StoppingLaw,
    facts: SplitFacts,
    stop_time: float,
    best_time: float,
    surface_kind: str,
) -> str:
    """Answer, a line each: where, how much by luck, at what cost, and what helps."""
    known = isinstance(model.weights, KnownWeights)
    heading = (
        f"Training rows: {facts.n_train:,}. Validation rows: {law.n_validation:,}. "
        f"Features: {len(model.flow.end):,}. "
        f"True weights: {'given' if known else 'estimated'}. Surface: {surface_kind}."
    )
    if not model.flow.moves:
        return (
            f"{heading}\nThe initial weights already minimize the training cost, as "
            "they do for a constant target: training never starts."
        )

    arc = model.flow.arc_length(model.times)
    progress = arc / arc[-1]
    stop, best = np.interp([stop_time, best_time], model.times, progress)
    low, high = np.interp([0.1, 0.9], law.cdf, progress)
    unlimited = simulate_law(model, _UNLIMITED_ROWS)
    lines = [
        heading,
        f"Stop: this validation set {_describe_stop(stop_time, stop)}.",
        f"Best: the expected test error is lowest at t = {best_time:.3g}, "
        f"{best:.0%} of the way.",
        f"Luck: 8 in 10 such validation sets stop between {low:.0%} and {high:.0%} of "
        f"the way; {law.prob_no_start:.1%} never start and {law.prob_no_stop:.1%} "
        "never stop.",
        f"Cost: the stop adds {law.excess_risk:.3g} on average to the best test MSE of "
        f"{law.best_risk:.3g} ({law.excess_risk / law.best_risk:.1%}).",
        f"Rows: {_describe_rows_needed(model, unlimited)}",
    ]
    return "\n".join(lines + _describe_minima(facts, law, unlimited))


def _describe_stop(time: float, share: float) -> str:
    if time == 0:
        return "never lets training start (t = 0)"
    if np.isinf(time):
        return "never stops training (t = inf)"
    return f"stops training at t = {time:.3g}, {share:.0%} of the way along the path"


def _describe_rows_needed(model: StoppingModel, unlimited: StoppingLaw) -> str:
    # Rows can only remove the cost of luck, not that of a poor first minimum.
    floor = unlimited.excess_risk / unlimited.best_risk
    stuck = floor > _NOTABLE_FLOOR
    target = (floor * stuck + _SMALL_COST) * unlimited.best_risk
    index = bisect_left(
        _ROUND_SIZES, True, key=lambda n: simulate_law(model, n).excess_risk <= target
    )
    if index == len(_ROUND_SIZES):
        needed = f"it takes more than {_ROUND_SIZES[-1]:,} validation rows"
    else:
        needed = f"a validation set of about {_ROUND_SIZES[index]:,} is enough"
    if stuck:
        return (
            f"even unlimited validation rows would cost {floor:.1%}; {needed} to come "
            f"within {_SMALL_COST:.0%} of that."
        )
    return f"{needed} to keep that cost under {_SMALL_COST:.0%}."


def _describe_minima(
    facts: SplitFacts, law: StoppingLaw, unlimited: StoppingLaw
) -> list[str]:
    unequal = facts.scale_spread > _ALIKE_SCALES
    floor = unlimited.excess_risk / unlimited.best_risk
    if floor > _NOTABLE_FLOOR:
        verb = "has" if facts.n_minima > 1 else "may well have"
        finding = (
            f"the path {verb} several minima, and validation stops at the first. More "
            "rows would not help with that part of the cost."
        )
    elif facts.n_minima > 1 and (
        unequal or 2 * unlimited.excess_risk > law.excess_risk
    ):
        finding = (
            "the path has several minima. More rows would not help to get past the "
            f"first, though here that costs only {floor:.2%}."
        )
    else:
        return []
    if unequal:
        advice = (
            "standardize the columns, whose scales are a factor of "
            f"{facts.scale_spread:,.0f} apart."
        )
    else:
        advice = (
            "standardizing is the usual cure, but these columns already have like "
            "scales. Decorrelate them, or use weight decay in place of early stopping."
        )
    return [f"Minima: {finding}", f"Advice: {advice}"]
