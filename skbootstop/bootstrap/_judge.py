"""What a worker makes of one member's responses, so that only sums travel back."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .._rows import own_copy, take_rows
from ..resampling._plans import Split
from ..training._stepper import Step
from ._losses import Alarms, Loss
from ._scoring import Scorer
from ._table import Table


class Verdict(NamedTuple):
    """One member at one iteration."""

    # Mean losses on its out-of-bag rows, its own rows, all rows, and the test set.
    losses: np.ndarray
    scores: np.ndarray | None  # the scorer's values on the same four
    unit_losses: np.ndarray  # weighted out-of-bag loss, summed within each unit
    response: np.ndarray | None  # on its out-of-bag rows, if the criterion needs it


@dataclass(frozen=True)
class Judge:
    """Measures members. One that is tested on all rows stands for the full fit."""

    table: Table
    splits: list[Split]
    units: np.ndarray
    loss: Loss
    scorer: Scorer | None
    test: Table | None
    test_loss: Loss | None
    counts_repeats: bool
    responding: range  # the members whose responses are wanted

    def __call__(self, position: int) -> Callable[[Step], Verdict]:
        """Return the observer of the member at this position."""
        weights, n_rows = self.table.weights, self.table.n_rows
        train, left_out = self.splits[position]
        counts = np.bincount(train, minlength=n_rows)
        shares = np.zeros((4, n_rows))
        shares[0, left_out] = weights[left_out]
        shares[1] = weights * (counts if self.counts_repeats else counts > 0)
        shares[2] = weights
        unit_weights, n_units = shares[0].copy(), self.units.max() + 1
        totals = shares.sum(axis=1, keepdims=True)
        shares /= np.where(totals > 0, totals, 1)
        own = train if self.counts_repeats else np.flatnonzero(counts)
        responds = position in self.responding

        def observe(step: Step) -> Verdict:
            response = step.responses[0]
            per_row = self.loss.per_row(response)
            losses = shares @ per_row
            if self.test_loss is not None:
                losses[3] = self.test_loss.per_row(step.responses[1]).mean()
            scores = None
            if self.scorer is not None and np.isfinite(losses[2]):
                scores = self._score(self.scorer, step, left_out, own)
            return Verdict(
                losses,
                scores,
                np.bincount(self.units, per_row * unit_weights, n_units),
                response[left_out] if responds else None,
            )

        return observe

    def verdict_bytes(self, n_columns: int) -> int:
        """Return the size of all members' verdicts on one iteration."""
        n_responses = sum(len(self.splits[q][1]) for q in self.responding)
        n_sums = len(self.splits) * (int(self.units.max()) + 1)
        return 8 * (n_responses * n_columns + n_sums)

    def alarms(self) -> Alarms:
        """Return the losses at which something has plainly gone wrong."""
        if self.scorer is not None and self.loss.classes is not None:
            return Alarms()  # overconfident probabilities can still rank well
        return self.loss.alarms(self.table.weights / self.table.weights.sum())

    def scorer_weights(self, rows: np.ndarray) -> np.ndarray | None:
        """Return the rows' weights, or None where a scorer need not take any."""
        weights = self.table.weights
        return None if (weights == 1).all() else weights[rows]

    def _score(
        self, scorer: Scorer, step: Step, left_out: np.ndarray, own: np.ndarray
    ) -> np.ndarray:
        build, table, test = functools.cache(step.build), self.table, self.test

        def member_on(X: Any, rows: np.ndarray) -> tuple[Any, Any]:
            return build(), take_rows(X, rows)

        scores = np.full(4, np.nan)
        for i, rows in enumerate((left_out, own, np.arange(table.n_rows))):
            scores[i] = scorer(
                step.responses[0][rows],
                table.y[rows],
                self.scorer_weights(rows),
                functools.partial(member_on, table.X, rows),
            )
        if test is not None and np.isfinite(step.responses[1]).all():
            scores[3] = scorer(
                step.responses[1], test.y, None, lambda: (build(), own_copy(test.X))
            )
        return scores
