"""Reduces members' responses to sums inside the worker, so that little travels back."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from .._oob._dataset import Dataset
from .._oob._scoring import Scorer
from .._tasks import Task
from .._tasks._losses import Loss
from .._utils.rows import own_copy, take_rows
from .._utils.typing import Learner, Params, TableLike
from ..resampling._plans import Resample
from ..training._trainer import Build, Step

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
    scorer: Scorer | None
    counts_repeats: bool
    batches: Sequence[Batch]
    _observers: dict[int, Callable[[Step], Measurement]] = field(default_factory=dict)

    def __call__(self, position: int) -> Callable[[Step], Measurement]:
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
        pairs = (
            np.repeat(np.arange(len(tests)), np.diff(ends)),
            np.hstack([cells[:0], *tests]),
        )

        def observe(step: Step) -> Measurement:
            step = Step(list(map(self.task.from_taught, step.responses)), step.builds)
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
        scorer: Scorer,
        resample: Resample,
        build: Build,
        response: np.ndarray,
        on_test: np.ndarray | None = None,
    ) -> ByRows[float]:
        build, table, test = functools.cache(build), self.table, self.test

        def score(rows: np.ndarray) -> float:
            def member() -> tuple[Learner, TableLike]:
                return build(), take_rows(table.X, rows)

            return scorer(
                response[rows], table.y[rows], self.scorer_weights(rows), member
            )

        own = resample.train if self.counts_repeats else np.unique(resample.train)
        every = np.arange(table.n_rows)
        scores = ByRows(score(resample.test), score(own), score(every), np.nan)
        if test is None or on_test is None or not np.isfinite(on_test).all():
            return scores
        return scores._replace(
            test_set=scorer(on_test, test.y, None, lambda: (build(), own_copy(test.X)))
        )
