"""Measures members in the worker, and pools that into five estimates of error."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import ClassVar, Generic, NamedTuple, TypeVar

import numpy as np

from .._oob._record import MAX_UNITS, Dataset
from .._oob._resamples import tests_on_undrawn_rows
from .._oob._scorers import ForeignScore
from .._tasks import Task
from .._tasks._losses import Loss
from .._utils.numbers import student_quantile
from .._utils.rows import distinct_rows, own_copy, take_rows
from .._utils.typing import Learner, Params, TableLike
from ..resampling import Resample
from ._trainer import Build, Step

_Value = TypeVar("_Value")
_KEPT_ROWS = 10_000  # on a larger table, an observer costs little beside a block


class ByRows(NamedTuple, Generic[_Value]):
    """A figure for each set of rows on which a member is measured."""

    out_of_bag: _Value
    in_bag: _Value
    all_rows: _Value
    test_set: _Value


class Measurement(NamedTuple):
    """Some members at one iteration. Every array has an entry a member."""

    losses: ByRows[np.ndarray]
    scores: ByRows[np.ndarray]  # the scorer's values, or else the losses again
    unit_losses: np.ndarray  # weighted out-of-bag loss, summed within each unit
    responses: list[np.ndarray]  # on the out-of-bag rows, if the criterion needs them


def join(parts: Sequence[Measurement]) -> Measurement:
    """Put the measurements of several batches together."""
    if len(parts) == 1:
        return parts[0]
    losses, scores, unit_losses, responses = zip(*parts, strict=True)
    return Measurement(
        ByRows(*np.concatenate(losses, axis=1)),
        ByRows(*np.concatenate(scores, axis=1)),
        np.concatenate(unit_losses),
        [response for part in responses for response in part],
    )


class Batch(NamedTuple):
    """Members that train together."""

    resamples: Sequence[Resample]
    seeds: Sequence[int]
    reports_responses: bool = False


@dataclass(frozen=True)
class Meter:
    """Measures batches of members on a table, by a loss and perhaps a scorer."""

    table: Dataset
    test: Dataset | None
    units: np.ndarray
    task: Task
    loss: Loss
    scorer: ForeignScore | None
    counts_repeats: bool
    batches: Sequence[Batch]
    _observers: dict[int, Callable[[Step], Measurement]] = field(default_factory=dict)

    def observer(self, position: int) -> Callable[[Step], Measurement]:
        """Return the observer of the batch at this position."""
        observer = self._observers.get(position) or self._make_observer(position)
        if self.table.n_rows <= _KEPT_ROWS:
            self._observers[position] = observer
        return observer

    def __getstate__(self) -> Params:
        return vars(self) | {"_observers": {}}

    def _make_observer(self, position: int) -> Callable[[Step], Measurement]:
        batch, loss, test = self.batches[position], self.loss, self.test
        n_members, n_units = len(batch.resamples), self.units.max() + 1
        shares = np.array([self._weigh_rows(each) for each in batch.resamples])
        tested_weights = ByRows(*shares.swapaxes(0, 1)).out_of_bag.copy()
        totals = shares.sum(axis=2, keepdims=True)
        shares /= np.where(totals > 0, totals, 1)
        cells = (self.units + n_units * np.arange(n_members)[:, None]).ravel()
        targets = loss.encode(self.table.y)
        tests = [each.test for each in batch.resamples if batch.reports_responses]
        ends = np.cumsum([0, *map(len, tests)]).tolist()
        owners = np.repeat(np.arange(len(tests)), np.diff(ends))
        pairs = owners, np.hstack([cells[:0], *tests])

        def observe(step: Step) -> Measurement:
            step = Step(list(map(self.task.from_working, step.responses)), step.builds)
            per_row = np.ascontiguousarray(loss.per_row(step.responses[0], targets))
            losses = scores = ByRows(*(shares @ per_row[..., None])[..., 0].T)
            if test is not None:
                on_test = loss.per_row(step.responses[1], loss.encode(test.y))
                losses = scores = losses._replace(test_set=on_test.mean(axis=1))
            if self.scorer is not None and np.isfinite(losses.all_rows).all():
                score = functools.partial(self._score, self.scorer)
                by_member = map(score, batch.resamples, step.builds, *step.responses)
                scores = ByRows(*np.transpose(list(by_member)))
            weighted = (per_row * tested_weights).ravel()
            sums = np.bincount(cells, weighted, n_members * n_units)
            tested = step.responses[0][pairs]
            responses = [tested[start:end] for start, end in pairwise(ends)]
            return Measurement(losses, scores, sums.reshape(n_members, -1), responses)

        return observe

    def bytes_per_iteration(self) -> int:
        """Return the size of all batches' measurements of one iteration."""
        n_columns = self.loss.constant(self.table.y, self.table.weights).size
        return 8 * sum(
            int(self.units.max()) + 1 + batch.reports_responses * n_columns * len(test)
            for batch in self.batches
            for _, test in batch.resamples
        )

    def scorer_weights(self, rows: np.ndarray) -> np.ndarray | None:
        """Return the rows' weights, or None where a scorer need not take any."""
        weights = self.table.weights
        return None if (weights == 1).all() else weights[rows]

    def _weigh_rows(self, resample: Resample) -> ByRows[np.ndarray]:
        weights = self.table.weights
        drawn, tested = (np.bincount(rows, None, len(weights)) for rows in resample)
        own = drawn if self.counts_repeats else drawn > 0
        return ByRows(weights * tested, weights * own, weights, 0 * weights)

    def _score(
        self,
        scorer: ForeignScore,
        resample: Resample,
        build: Build,
        response: np.ndarray,
        on_test: np.ndarray | None = None,
    ) -> ByRows[float]:
        build, table, test = functools.cache(build), self.table, self.test

        def score(rows: np.ndarray) -> float:
            def member() -> tuple[Learner, TableLike]:
                return build(), take_rows(table.X, rows)

            return scorer.negated(
                response[rows], table.y[rows], self.scorer_weights(rows), member
            )

        own = resample.train if self.counts_repeats else np.unique(resample.train)
        every = np.arange(table.n_rows)
        scores = ByRows(score(resample.test), score(own), score(every), np.nan)
        if test is None or on_test is None or not np.isfinite(on_test).all():
            return scores
        found = scorer.negated(
            on_test, test.y, None, lambda: (build(), own_copy(test.X))
        )
        return scores._replace(test_set=found)


# Gamma, and terms whose squares sum to its variance. The differences of two
# iterations' terms give the variance of their difference in the same way.
Gamma = tuple[float, np.ndarray]


class Estimate(NamedTuple):
    """One iteration's point on every curve."""

    gamma: float
    deviations: np.ndarray  # for a loss, one for each unit comes first
    means: ByRows[float]
    worst_training_loss: float
    out_of_bag_loss: float


class Criterion:
    """The members' pooled out-of-bag loss. Subclasses build other estimates on it."""

    counts_repeats: ClassVar[bool] = False  # in a member's loss on its own rows
    needs_full_fit: ClassVar[bool] = False  # one more model, trained on all rows
    needs_full_response: ClassVar[bool] = False

    def __init__(self, meter: Meter, resamples: Sequence[Resample]) -> None:
        self._meter, self._resamples = meter, resamples
        weights, n_rows = meter.table.weights, meter.table.n_rows
        self._shares = shares = weights / weights.sum()
        self._tested = tested = np.array([shares[t].sum() for _, t in resamples])
        drawn = np.array([shares[distinct_rows(t)].sum() for t, _ in resamples])
        self._counts = np.bincount(np.hstack([t for _, t in resamples]), None, n_rows)
        self._unit_weights = np.bincount(meter.units, weights * self._counts)
        self._n_units = int(np.count_nonzero(self._unit_weights))
        units, size = meter.units, len(self._unit_weights)
        # Each member's weight of test rows in each unit.
        self._cells = np.array(
            [np.bincount(units[test], weights[test], size) for _, test in resamples]
        )
        self.beta = float(1 - drawn.mean())
        equal = np.ones(len(resamples))
        in_bag = equal if self.counts_repeats else drawn
        parts = np.column_stack(ByRows(tested, in_bag, equal, equal))
        self._parts = parts / parts.sum(axis=0)  # each member's, in the pooled means
        self._adapt_to_plan()

    def estimate(
        self, members: Measurement, full_fit: Measurement | None
    ) -> Estimate | None:
        """Return the estimate, or None if a model's numbers are not finite."""
        models = [members] if full_fit is None else [members, full_fit]
        if not all(np.isfinite(each.losses.all_rows).all() for each in models):
            return None
        weighted = np.column_stack(members.losses) * self._parts
        means = losses = ByRows(*weighted.sum(axis=0).tolist())
        if (scorer := self._meter.scorer) is None:
            deviations, member_spread = self._loss_deviations(members)
        else:
            means, deviations = self._pool_scores(members.scores)
            member_spread = 0.0  # these deviations hold it already
        gamma, deviations = self._gamma(means, deviations, models[-1])
        if not np.isfinite(gamma):
            if scorer is not None:
                raise scorer.undefined()
            return None
        deviations = with_allowance(deviations, member_spread, self._n_units)
        worst = max(each.losses.in_bag.max() for each in models)
        return Estimate(gamma, deviations, means, worst, losses.out_of_bag)

    def _adapt_to_plan(self) -> None:
        """Refuse a scorer or a plan that leaves the criterion undefined."""

    def _gamma(
        self, means: ByRows[float], deviations: np.ndarray, source: Measurement
    ) -> Gamma:
        """`source` is the full fit if the criterion needs one, or else the members."""
        return means.out_of_bag, deviations

    def _loss_deviations(self, members: Measurement) -> tuple[np.ndarray, float]:
        """Return the units' and the members' terms, and the spread among members."""
        sums, totals = members.unit_losses.sum(axis=0), self._unit_weights
        # Each member is set against all members on its own units, so that the luck of
        # those units is not counted a second time.
        usual = self._cells @ (sums / np.where(totals > 0, totals, 1))
        tested = self._cells.sum(axis=1)
        excess = members.unit_losses.sum(axis=1) - usual
        n_tested = np.count_nonzero(tested)
        by_member = _deviations(excess, tested) if n_tested > 1 else 0 * tested
        spread = np.hypot.reduce(by_member) * n_tested**0.5
        return np.concatenate((_deviations(sums, totals), by_member)), spread

    def _pool_scores(
        self, scores: ByRows[np.ndarray]
    ) -> tuple[ByRows[float], np.ndarray]:
        table = np.column_stack(scores)
        n_defined = np.isfinite(table).sum(axis=0)
        sums = np.where(np.isfinite(table), table, 0).sum(axis=0)
        means = ByRows(*(sums / np.where(n_defined, n_defined, np.nan)).tolist())
        # Members share test rows, so their spread understates the rows' luck. This
        # is the correction of Nadeau and Bengio (2003).
        share, is_defined = self._tested.mean(), np.isfinite(scores.out_of_bag)
        odds = share / max(1 - share, 1 / len(self._shares))
        spread = _deviations(np.where(is_defined, scores.out_of_bag, 0), is_defined)
        return means, np.sqrt(1 + is_defined.sum() * odds) * spread


class Hansen(Criterion):
    """The paper's Eq. 13."""

    counts_repeats = True

    def _adapt_to_plan(self) -> None:
        table, resamples = self._meter.table, self._resamples
        if not (self._tested.all() and tests_on_undrawn_rows(resamples, table.n_rows)):
            raise ValueError(
                "criterion='hansen' holds only when each member is tested on exactly "
                "the rows that it did not draw, and this plan differs. Use "
                "criterion='oob'."
            )
        draws_rows = len(self._unit_weights) >= min(table.n_rows, MAX_UNITS)
        if draws_rows and all(len(t) == table.n_rows for t, _ in resamples):
            self.beta = (1 - 1 / table.n_rows) ** table.n_rows

    def _gamma(
        self, means: ByRows[float], deviations: np.ndarray, source: Measurement
    ) -> Gamma:
        return (means.all_rows - (1 - self.beta) * means.in_bag) / self.beta, deviations


class Ensemble(Criterion):
    """The loss of each row's response, averaged over the members that left it out."""

    def _adapt_to_plan(self) -> None:
        if (scorer := self._meter.scorer) is not None and not scorer.reads_responses:
            raise ValueError(
                "criterion='ensemble' scores averaged predictions and has no estimator "
                "to give a custom callable. Build the scorer with make_scorer."
            )

    def _gamma(
        self, means: ByRows[float], deviations: np.ndarray, source: Measurement
    ) -> Gamma:
        meter, counts, y = self._meter, self._counts, self._meter.table.y
        mean = np.zeros((len(counts), source.responses[0].shape[1]))
        for (_, test), response in zip(self._resamples, source.responses, strict=True):
            mean[test] += response / counts[test, None]
        if meter.scorer is not None:
            rows = np.flatnonzero(counts)
            weights = meter.scorer_weights(rows)
            return meter.scorer.negated(mean[rows], y[rows], weights), deviations
        shares = self._shares * (counts > 0)
        per_row = meter.loss.per_row(mean, meter.loss.encode(y))
        sums, totals = (np.bincount(meter.units, w) for w in (shares * per_row, shares))
        return float(sums.sum() / totals.sum()), _deviations(sums, totals)


class Efron632(Criterion):
    """Mixes in the full fit's training error, after Efron and Tibshirani (1997)."""

    needs_full_fit = True

    def _gamma(
        self, means: ByRows[float], deviations: np.ndarray, source: Measurement
    ) -> Gamma:
        meter, apparent = self._meter, source.scores.all_rows.item()
        part, excess = self._weigh(means.out_of_bag, apparent, source)
        gamma = 0.368 * apparent + 0.632 * means.out_of_bag + (part - 0.632) * excess
        deviations = part * deviations
        if meter.scorer is None:
            totals = np.bincount(meter.units, meter.table.weights)
            own = _deviations(source.unit_losses[0], totals)
            deviations[: len(own)] += (1 - part) * own
        return gamma, deviations

    def _weigh(
        self, out_of_bag: float, apparent: float, full_fit: Measurement
    ) -> tuple[float, float]:
        """Return the out-of-bag loss's part, and the excess that it applies to."""
        return 0.632, 0.0


class Efron632Plus(Efron632):
    """Trusts the training error less, the more the full fit has overfitted."""

    needs_full_response = True

    def _adapt_to_plan(self) -> None:
        if self._meter.scorer is not None:
            raise ValueError(
                "criterion='.632+' needs a loss for each row, which a scorer does not "
                "give. Use scoring='loss', or criterion='.632'."
            )

    def _weigh(
        self, out_of_bag: float, apparent: float, full_fit: Measurement
    ) -> tuple[float, float]:
        loss, response = self._meter.loss, full_fit.responses[0]
        targets = loss.encode(self._meter.table.y)
        no_information = loss.no_information(response, targets, self._shares)
        excess = min(out_of_bag, no_information) - apparent
        if excess <= 0:
            return 0.632, 0.0
        return 0.632 / (1 - 0.368 * (excess / (no_information - apparent))), excess


CRITERIA = {
    "oob": Criterion,
    "hansen": Hansen,
    ".632": Efron632,
    ".632+": Efron632Plus,
    "ensemble": Ensemble,
}


def _deviations(sums: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """Return each unit's share in the error of ``sums.sum() / totals.sum()``."""
    n_units = np.count_nonzero(totals)
    if n_units < 2:
        return np.full(len(sums), np.nan)
    total = totals.sum()
    scale = (n_units / (n_units - 1)) ** 0.5 / total
    return (sums - sums.sum() / total * totals) * scale


_STANDARD_ERRORS = 2.0
_NORMAL_COVERAGE = 0.9545  # of two standard errors
# Up to this many units, the whole variance among members is allowed for, and beyond it
# a falling share. Then two standard errors cover: see benchmarks/honesty.py.
_FEW_UNITS = 18


def with_allowance(
    deviations: np.ndarray, member_spread: float, n_units: int
) -> np.ndarray:
    """Append the term that makes two standard errors reach the true error.

    The deviations measure the luck of the test rows. The true error also moves with
    the training rows, as the members' errors on the same units do. And few units give
    an unsure variance, for which Student's t allows.
    """
    widening = student_quantile(n_units, _NORMAL_COVERAGE) / _STANDARD_ERRORS
    training = member_spread * min(1, _FEW_UNITS / n_units) ** 0.5 * widening
    # hypot never squares, so a diverged member does not overflow.
    unsure = np.hypot.reduce(deviations) * (widening**2 - 1) ** 0.5
    return np.append(deviations, np.hypot(training, unsure))


def standard_errors(deviations: np.ndarray) -> np.ndarray:
    """Return the length of each row, without squaring a diverged one to infinity."""
    scale = np.abs(deviations).max(axis=1, keepdims=True)
    scale[scale == 0] = 1
    return scale[:, 0] * np.linalg.norm(deviations / scale, axis=1)


def plausible_range(
    gammas: np.ndarray, deviations: np.ndarray, is_r2: bool
) -> tuple[int, int]:
    """Return the ends of the stretch of iterations that are about as good as the best.

    Each is compared with the best on the same rows, where their shared luck cancels.
    So does the allowance, which is the last of the deviations. Where members scatter,
    that test passes any error at all. So the stretch also ends where gamma rises by
    more than the best's own doubt, or a loss doubles.
    """
    best = gammas.argmin()
    excess, paired = gammas - gammas[best], (deviations - deviations[best])[:, :-1]
    doubt = _STANDARD_ERRORS * standard_errors(deviations)[best]
    # A positive gamma is a loss, unless it is the negative of a poor R2.
    if (loss := gammas[best] + is_r2) > 0:
        doubt = np.fmin(doubt, loss)
    is_far = excess > doubt
    stretch = is_far.cumsum()
    is_worse = is_far | (excess > _STANDARD_ERRORS * standard_errors(paired))
    plausible = np.flatnonzero(~is_worse & (stretch == stretch[best]))
    return int(plausible[0]) + 1, int(plausible[-1]) + 1
