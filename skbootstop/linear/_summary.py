"""The analyzer's findings in words, checked against the user's own rows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import floor, log10

import numpy as np
from scipy.special import chdtr

from .._utils.notices import warn
from ._flow import GradientFlow, solve_flow
from ._fractions import SplitSimulation, ValidationFractionCurve
from ._law import StoppingLaw, StoppingModel, simulate_law
from ._rows import RowSets, reduce_on_mean
from ._truth import GivenTruth

# Splits enough to average out a validation set's luck, and a grid that finds its stop.
_N_SPLITS, _POINTS_PER_DECADE = 10, 10
# A row whose leverage is this close to one has a direction all to itself.
_NO_SLACK = 1e-9
# Within this factor, the rows' own errors are no nearer to new rows' than the law is.
_LEFT_OUT_FACTOR = 2.0

# A law that is off by less than this factor still gives sound advice.
_TOLERATED_FACTOR = 3.0
_SIGNIFICANCE = 1e-4
# Real errors have heavier tails than Gaussian ones. At a kurtosis of 9, four rows say
# as much about the mean squared error as one Gaussian row would.
_ROWS_PER_GAUSSIAN_ROW = 4
# Errors below this share of the target's variance are rounding, on exact data.
_NO_ERROR = 1e-12
# The chance for each truth is exact, so a few truths give a smooth average.
_N_TRUTHS = 100
# With more distinct rows, copies hardly move the stop, and only the summary names them.
_LEAST_DISTINCT_SHARE = 0.9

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


@dataclass(frozen=True)
class LeftOutErrors:
    """The rows' MSE at the end of training, and at the stop of the present split."""

    at_end: float
    at_stop: float
    n_validation: int
    worst_share: float  # of the error at the end, that one row makes

    def correct(self, law: ValidationFractionCurve) -> ValidationFractionCurve:
        """Return the law's curve; if the rows belie it, a copy at their own level."""
        scale = self.at_stop / np.interp(self.n_validation, law.n_validation, law.risk)
        # Rare rows make most of the error at the end, so a low one is no evidence.
        excess = self.at_end / law.end_risk_all_rows
        if max(scale, 1 / scale, excess) <= _LEFT_OUT_FACTOR:
            return law
        return replace(
            law,
            best_risk_all_rows=min(float(scale * law.best_risk_all_rows), self.at_end),
            end_risk_all_rows=self.at_end,
            risk=scale * law.risk,
            best_risk=scale * law.best_risk,
        )


def leave_out(
    X: np.ndarray,
    y: np.ndarray,
    flow: GradientFlow,
    centred: bool,
    n_validation: int,
    seed: int,
) -> LeftOutErrors | None:
    """Measure the rows' own errors, unless they cannot be split or show none."""
    if not 2 <= n_validation <= len(y) - 2:
        return None
    try:
        at_stop = _errors_at_stop(X, y, flow, centred, n_validation, seed).mean()
        at_end = _errors_at_end(X, y, flow, centred)
    except ValueError:  # a split left only constant columns
        return None
    if min(at_end.mean(), at_stop) <= _NO_ERROR * np.var(y) or not np.ptp(y):
        return None
    worst = float(at_end.max() / at_end.sum())
    return LeftOutErrors(float(at_end.mean()), float(at_stop), n_validation, worst)


def _errors_at_end(
    X: np.ndarray, y: np.ndarray, flow: GradientFlow, centred: bool
) -> np.ndarray:
    """Return the exact leave-one-out squared errors of training to the end."""
    alpha = flow.alpha
    y = y if alpha else y - X @ flow.start  # weight decay forgets the start
    rows = reduce_on_mean(X, y, np.arange(len(y)), centred)
    y = y - rows.origin[-1]
    left, singular, _ = replace(rows, inputs=X - rows.origin[:-1]).decompose()
    slack = 1 - centred / len(y) - np.sum(left**2, axis=1)
    scaled = left / (singular**2 + alpha)
    residual, share = scaled @ (y @ left), np.sum(scaled * left, axis=1)
    # With no slack, the usual quotient is zero over zero, and this is its limit.
    usual = slack > _NO_SLACK
    residual[usual] = (y - left @ (y @ left) + alpha * residual)[usual]
    share[usual] = (slack + alpha * share)[usual]
    return (residual / share) ** 2


def _errors_at_stop(
    X: np.ndarray,
    y: np.ndarray,
    like: GradientFlow,
    centred: bool,
    size: int,
    seed: int,
) -> np.ndarray:
    """Hold out rows by turns, and score each at the stop that the others choose."""
    rng = np.random.default_rng(seed)
    totals, counts = np.zeros((2, len(y)))
    for _ in range(_N_SPLITS):
        held, train = np.split(np.argsort(counts + rng.random(len(y))), [size])
        rows = reduce_on_mean(X, y, train, centred)
        flow = solve_flow(rows, like.start, like.alpha)
        path = flow.coef(flow.dense_times(_POINTS_PER_DECADE))
        predicted = path @ (X[held] - rows.origin[:-1]).T + rows.origin[-1]
        errors = (y[held] - predicted) ** 2
        others = errors.sum(axis=1, keepdims=True) - errors
        rises = np.diff(others, axis=0, append=np.inf) >= 0
        totals[held] += errors[rises.argmax(axis=0), np.arange(size)]
        counts[held] += 1
    return totals[counts > 0] / counts[counts > 0]


def check_copies(rows: RowSets) -> str | None:
    """Return a note if copied rows were left out of the law, and warn of many."""
    n_distinct = rows.distinct_pooled.n_rows
    if n_distinct == rows.n_rows:
        return None
    note = (
        f"Only {n_distinct:,} of the {rows.n_rows:,} rows are distinct; the others are "
        "exact copies, which would pass for a lack of noise. The law and the advice "
        "count each row once, but the path and this split's stop use the copies too, "
        "and a copy of a training row delays the stop. Drop the duplicates."
    )
    if n_distinct < _LEAST_DISTINCT_SHARE * rows.n_rows:
        warn(note)
    return note


def check_law(
    model: StoppingModel, coef: np.ndarray, rows: RowSets, given: GivenTruth
) -> str | None:
    """Warn, and return the note, if these weights' validation error belies the law."""
    train, validation = rows.train, rows.validation
    rng = np.random.default_rng(model.seed)
    weights, noise_std = model.weights.draw(_N_TRUTHS, rng)
    risks = np.sum(model.covariance.whiten(weights - coef) ** 2, axis=1) + noise_std**2
    negligible = _NO_ERROR * (np.sum(train.target**2) / train.n_rows or 1.0)
    risks = risks * (1 + model.mean_error**2) + negligible
    residuals = validation.target - validation.inputs @ coef
    seen = residuals @ residuals / validation.n_rows + negligible

    expected = np.median(risks)
    dof = validation.n_rows / _ROWS_PER_GAUSSIAN_ROW
    chance_of_less = np.mean(chdtr(dof, dof * seen / risks))
    if seen > _TOLERATED_FACTOR * expected and 1 - chance_of_less < _SIGNIFICANCE:
        causes = [
            "wild values in the validation rows",
            "validation rows that are prepared differently or come from another period",
        ]
    elif seen < expected / _TOLERATED_FACTOR and chance_of_less < _SIGNIFICANCE:
        causes = [
            "wild values in the training rows",
            "validation rows that repeat training rows",
        ]
    else:
        return None
    if given.names:
        causes.insert(0, f"a wrong {' or '.join(given.names)}")
    note = (
        "The validation rows contradict the stopping law: it expects an MSE of about "
        f"{expected:.3g} at the best point, and these {validation.n_rows:,} rows give "
        f"{seen:.3g}. The path and the stop are still exact, but the chances, costs "
        f"and advice may be far off. Look for {', for '.join(causes[:-1])}, and for "
        f"{causes[-1]}. If the target or a column is very skewed, transform it."
    )
    warn(note)
    return note


@dataclass(frozen=True, eq=False)
class SplitFacts:
    """What the summary tells that no public attribute holds."""

    n_train: int
    n_minima: int
    scale_spread: float
    contradiction: str | None
    copies: str | None
    left_out: LeftOutErrors | None

    def checked(self, curve: ValidationFractionCurve) -> ValidationFractionCurve:
        """Return the simulated curve, or what the rows themselves make of it."""
        return curve if self.left_out is None else self.left_out.correct(curve)


def describe(
    model: StoppingModel,
    law: StoppingLaw,
    facts: SplitFacts,
    splits: SplitSimulation,
    stop_time: float,
    best_time: float,
) -> str:
    """Answer, a line each: what to do, what that gains, and what this split does."""
    if not model.flow.moves:
        return (
            "The initial weights already minimize the training cost, as they do for a "
            "constant target: training never starts."
        )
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
