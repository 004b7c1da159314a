"""The analyzer's findings in words: first what to do, then why."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import floor, log10

import numpy as np

from ._fractions import SplitSimulation, ValidationFractionCurve
from ._law import StoppingLaw, StoppingModel, simulate_law
from ._left_out import LeftOutErrors

_UNLIMITED_ROWS = 10**12
# Errors closer than this share are as good as equal.
_SMALL_COST = 0.01
# Columns whose deviations differ by less than this factor count as standardized.
_ALIKE_SCALES = 3.0
# Past this factor a mean error comes from a few wild draws, and is no figure to quote.
_FAR = 10.0
# If rows and columns are within this factor in number, the error of least squares
# comes from its most unusual rows, which real tables have and Gaussian ones lack.
_NEARLY_SQUARE = 2.0
# Training to the end must then beat the best split by this factor to be advised.
_SQUARE_MARGIN = 3.0


@dataclass(frozen=True, eq=False)
class SplitFacts:
    """What the summary tells that no public attribute holds."""

    n_train: int
    n_minima: int
    scale_spread: float
    contradiction: str | None = None
    copies: str | None = None
    left_out: LeftOutErrors | None = None

    def checked(self, curve: ValidationFractionCurve) -> ValidationFractionCurve:
        """Return the simulated curve, or what the rows themselves make of it."""
        return curve if self.left_out is None else self.left_out.correct(curve)


def describe(
    model: StoppingModel,
    law: StoppingLaw,
    facts: SplitFacts,
    splits: SplitSimulation | None,
    stop_time: float,
    best_time: float,
) -> str:
    """Answer, a line each: what to do, what that gains, and what this split does."""
    if not model.flow.moves:
        return (
            "The initial weights already minimize the training cost, as they do for a "
            "constant target: training never starts."
        )
    lines = ["Advice: fit this analyzer again; an earlier skbootstop fitted it."]
    if splits is not None:
        lines = list(_advise(splits, facts, law.n_validation))
    lines += _describe_minima(model, facts)
    lines.append(_describe_split(model, facts.n_train, stop_time, best_time))
    # The first sentence of each note holds its finding.
    notes = [note for note in (facts.contradiction, facts.copies) if note]
    return "\n".join(lines + [f"Warning: {note.split('. ')[0]}." for note in notes])


def _advise(
    splits: SplitSimulation, facts: SplitFacts, n_validation: int
) -> Iterator[str]:
    """Name the best course, and measure both courses against the present split."""
    curve, shape = facts.checked(splits.curve), splits.n_rows / len(splits.start)
    sizes, end, least = curve.n_validation, curve.end_risk_all_rows, curve.risk.min()
    is_square = splits.alpha == 0 and max(shape, 1 / shape) < _NEARLY_SQUARE
    fraction = f"validation_fraction={curve.best_fraction:g}"
    size = int(np.clip(n_validation, sizes[0], sizes[-1]))
    baseline = float(np.interp(size, sizes, curve.risk))
    courses = [
        f"training on all rows to the end gives {_compare(end, baseline)}",
        f"the best split ({fraction}) gives {_compare(least, baseline)}",
    ]
    if end * (_SQUARE_MARGIN if is_square else 1) < least:
        peer = "Ridge" if splits.alpha else "LinearRegression"
        yield f"Advice: train on all {curve.n_rows:,} rows to the end, as {peer} does."
    else:
        courses.reverse()
        yield (
            f"Advice: stop early, and hold out {sizes[curve.risk.argmin()]:,} of the "
            f"{curve.n_rows:,} rows ({fraction})."
        )
    yield (
        f"With {size:,} held out{', as now' * (size == n_validation)}, expect a test "
        f"MSE of {_round(baseline)}. Against that, {', and '.join(courses)}."
    )
    if facts.left_out is not None and curve is not splits.curve:
        assumed = float(np.interp(size, sizes, splits.curve.risk))
        yield (
            f"These are the rows' own leave-one-out errors: {_round(end)} at the end, "
            f"of which one row makes {facts.left_out.worst_share:.0%}. The law, which "
            f"assumes Gaussian inputs, disagrees: it expects {_round(assumed)} at the "
            f"stop and {_round(splits.curve.end_risk_all_rows)} at the end."
        )
    if is_square and end < (1 + _SMALL_COST) * max(least, baseline):
        yield (
            "With about as many rows as columns, training to the end can be several "
            "times worse than this says: cross-validate it."
        )


def _round(risk: float) -> str:
    return f"{float(f'{risk:.3g}'):,g}"


def _compare(risk: float, baseline: float) -> str:
    change = risk / baseline - 1
    if abs(change) < _SMALL_COST:
        return "about the same"
    if risk > _FAR * baseline:
        return f"over {_FAR:.0f} times as much"
    if risk < _SMALL_COST * baseline:
        return f"over {1 - _SMALL_COST:.0%} less"
    return f"{abs(change):.0%} {'less' if change < 0 else 'more'}"


def _describe_minima(model: StoppingModel, facts: SplitFacts) -> Iterator[str]:
    unequal = facts.scale_spread > _ALIKE_SCALES
    unlimited = simulate_law(model, _UNLIMITED_ROWS)
    is_costly = unlimited.excess_risk > _SMALL_COST * unlimited.best_risk
    if is_costly or (unequal and facts.n_minima > 1):
        cure = "decorrelate the columns"
        if unequal:
            cure = (
                "standardize the columns, whose scales are a factor of "
                f"{facts.scale_spread:,.0f} apart"
            )
        yield (
            f"The test error {'has' if facts.n_minima > 1 else 'may have'} several "
            "minima, and more validation rows would not help to get past the first: "
            f"before stopping early, {cure}."
        )


def _describe_split(
    model: StoppingModel, n_train: int, stop_time: float, best_time: float
) -> str:
    # Descent diverges at twice the inverse of the fastest rate, and below that inverse
    # it overshoots in no direction. The rate is rounded down to two digits.
    limit = n_train / model.flow.rates.max()
    unit = 10.0 ** (floor(log10(limit)) - 1)
    learning_rate = floor(limit / unit) * unit

    def when(time: float) -> str:
        epochs = float(f"{time * n_train / learning_rate:.2g}")
        if time == 0:
            return "at the start"
        if time >= model.flow.end_time:
            return "at the end"
        if epochs < 1.5:
            return "after one epoch"
        return f"after {epochs:{'.1e' if epochs >= 1e6 else ',.0f'}} epochs"

    return (
        f"At a learning rate of {learning_rate:g}, this split stops gradient descent "
        f"{when(stop_time)}; the best stop is {when(best_time)}."
    )
