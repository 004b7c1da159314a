"""The analyzer's findings in words: first what to do, then why."""

from bisect import bisect_left
from dataclasses import dataclass
from math import floor, log10

import numpy as np

from ._fractions import SplitSimulation
from ._law import StoppingLaw, StoppingModel, simulate_law
from ._truth import KnownWeights

_UNLIMITED_ROWS = 10**12
_ROUND_SIZES = [step * 10**power for power in range(7) for step in (1, 2, 5)]
# A cost below this share of the best test error is not worth more rows.
_SMALL_COST = 0.01
_NOTABLE_COST = _SMALL_COST / 2
# Columns whose deviations differ by less than this factor count as standardized.
_ALIKE_SCALES = 3.0
# Past this factor a mean error comes from a few wild draws, and is no figure to quote.
_FAR_WORSE = 10.0
# If rows and columns are within this factor in number, the error of least squares
# comes from its most unusual rows, which real tables have and Gaussian ones lack.
_NEARLY_SQUARE = 2.0


@dataclass(frozen=True, eq=False)
class SplitFacts:
    """What the summary tells that no public attribute holds."""

    n_train: int
    n_minima: int
    scale_spread: float
    contradiction: str | None = None
    copies: str | None = None


def describe(
    model: StoppingModel,
    law: StoppingLaw,
    facts: SplitFacts,
    splits: SplitSimulation | None,
    stop_time: float,
    best_time: float,
    surface_kind: str,
) -> str:
    """Answer, a line each: what to do, at what cost, and what this split does."""
    lines = [f"Warning: {facts.contradiction}"] if facts.contradiction else []
    if model.flow.moves:
        unlimited = simulate_law(model, _UNLIMITED_ROWS)
        if splits is None:
            lines.append(
                "Advice: fit this analyzer again to learn how many rows to hold out. "
                "An earlier skbootstop fitted it, and overstated the errors below if "
                "the columns are nearly collinear."
            )
        else:
            lines += _describe_fractions(splits, law.n_validation)
        if facts.copies:
            lines.append(f"Copies: {facts.copies}")
        lines += _describe_minima(facts, law, unlimited)
        lines += _describe_split(model, law, facts.n_train, stop_time, best_time)
        lines.append(
            "New rows: if they could be collected, so that training lost none, "
            + _describe_rows_needed(model, unlimited)
        )
    else:
        lines.append(
            "The initial weights already minimize the training cost, as they do for a "
            "constant target: training never starts."
        )
    known = isinstance(model.weights, KnownWeights)
    lines.append(
        f"Theory: the true weights of the {_count(len(model.flow.end), 'feature')} are "
        f"{'given' if known else 'estimated'}. Surface of all stops: {surface_kind}."
    )
    return "\n".join(lines)


def _describe_fractions(splits: SplitSimulation, n_validation: int) -> list[str]:
    curve, shape = splits.curve, splits.n_rows / len(splits.start)
    end_is_rough = splits.alpha == 0 and max(shape, 1 / shape) < _NEARLY_SQUARE
    best = np.argmin(curve.risk)
    risk = curve.risk[best]
    good = curve.fractions[curve.risk <= (1 + _SMALL_COST) * risk]
    advice = (
        f"Advice: to stop early, hold out {curve.n_validation[best]:,} of the "
        f"{curve.n_rows:,} rows (validation_fraction={curve.best_fraction:g})."
    )
    if len(good) > 1:
        advice += (
            f" Fractions from {good[0]:g} to {good[-1]:g} do as well, to within about "
            f"{_SMALL_COST:.0%}."
        )
    if curve.end_risk_all_rows < (1 - _SMALL_COST) * risk and not end_is_rough:
        advice += (
            " Better still, hold out none and train to the end, as LinearRegression "
            "or Ridge does."
        )

    ideal = curve.best_risk_all_rows
    cost = (
        f"Cost: with {curve.n_validation[best]:,} held out, expect a test MSE of "
        f"{_round(risk)}. That is {_compare(risk, ideal)} than a perfect stop on "
        "all the rows would give. Training on all the rows to the end gives "
        f"{_compare(curve.end_risk_all_rows, risk)} than the advised split"
    )
    sizes = curve.n_validation
    if sizes[0] <= n_validation <= sizes[-1] and n_validation != sizes[best]:
        present = float(np.interp(n_validation, sizes, curve.risk))
        cost += f", and holding out {n_validation:,}, as now, {_compare(present, risk)}"
    if end_is_rough and curve.end_risk_all_rows < _FAR_WORSE * risk:
        cost += (
            ". With about as many rows as columns, training to the end can be several "
            "times worse than this says, so cross-validate it first"
        )
    return [advice, cost + "."]


def _describe_split(
    model: StoppingModel,
    law: StoppingLaw,
    n_train: int,
    stop_time: float,
    best_time: float,
) -> list[str]:
    # Descent diverges at twice the inverse of the fastest rate, and below that inverse
    # it overshoots in no direction. The rate is rounded down to two digits.
    limit = n_train / model.flow.rates.max()
    unit = 10.0 ** (floor(log10(limit)) - 1)
    learning_rate = floor(limit / unit) * unit

    def when(time: float) -> str:
        if time == 0:
            return "at the start (t = 0)"
        if time >= model.flow.end_time:
            return f"at the end of training (t = {time:.3g})"
        return f"{_after_epochs(time * n_train / learning_rate)} (t = {time:.3g})"

    if stop_time == 0:
        stop = "never lets training start (t = 0)"
    elif np.isinf(stop_time):
        stop = "never stops training (t = inf)"
    else:
        stop = f"stops training {when(stop_time)}"
    low, high = np.interp([0.1, 0.9], law.cdf, model.times, left=0, right=np.inf)
    return [
        f"This split: with {n_train:,} rows to train on, the validation set of "
        f"{law.n_validation:,} {stop}. The expected test error is lowest "
        f"{when(best_time)}.",
        f"Luck: of 10 such validation sets, the earliest stops {when(low)} and the "
        f"latest {when(high)}, roughly; {law.prob_no_start:.1%} never start and "
        f"{law.prob_no_stop:.1%} never stop. On average the stop adds "
        f"{_round(law.excess_risk)} to this path's best test MSE of "
        f"{_round(law.best_risk)} ({law.excess_risk / law.best_risk:.1%}), to "
        "judge by the training rows alone.",
        "Training: an epoch is a step of full-batch gradient descent on half the mean "
        f"squared error, at the safe learning rate of {learning_rate:.2g}. It stops at "
        "the first rise of the validation error, with no patience.",
    ]


def _after_epochs(epochs: float) -> str:
    if epochs < 1:
        return "within the first epoch"
    if epochs >= 1e6:
        return f"after {epochs:.1e} epochs"
    return f"after {_count(round(float(f'{epochs:.2g}')), 'epoch')}"


def _round(number: float) -> str:
    """Three digits, with an exponent only for very large or very small numbers."""
    return f"{float(f'{number:.3g}'):,g}"


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _compare(risk: float, reference: float) -> str:
    if risk > _FAR_WORSE * reference:
        return f"over {_FAR_WORSE:.0f} times more"
    change = risk / reference - 1
    return f"{abs(change):.1%} {'less' if change < 0 else 'more'}"


def _describe_rows_needed(model: StoppingModel, unlimited: StoppingLaw) -> str:
    # Rows can only remove the cost of luck, not that of a poor first minimum.
    least_cost = unlimited.excess_risk / unlimited.best_risk
    poor_minimum = least_cost > _NOTABLE_COST
    target = (least_cost * poor_minimum + _SMALL_COST) * unlimited.best_risk
    index = bisect_left(
        _ROUND_SIZES, True, key=lambda n: simulate_law(model, n).excess_risk <= target
    )
    if index == len(_ROUND_SIZES):
        needed = f"it takes more than {_ROUND_SIZES[-1]:,} validation rows"
    else:
        needed = f"a validation set of about {_ROUND_SIZES[index]:,} is enough"
    if poor_minimum:
        return (
            f"even unlimited validation rows would cost {least_cost:.1%}; {needed} "
            f"to come within {_SMALL_COST:.0%} of that."
        )
    return f"{needed} to keep the cost of luck under {_SMALL_COST:.0%}."


def _describe_minima(
    facts: SplitFacts, law: StoppingLaw, unlimited: StoppingLaw
) -> list[str]:
    unequal = facts.scale_spread > _ALIKE_SCALES
    least_cost = unlimited.excess_risk / unlimited.best_risk
    if least_cost > _NOTABLE_COST:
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
            f"first, though here that costs only {least_cost:.2%}."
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
    return [f"Minima: {finding}", f"Cure: {advice}"]
