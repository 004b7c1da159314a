"""The five estimates of generalization error, from one iteration's verdicts."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._rows import distinct_rows
from ..resampling._plans import Split
from ._judge import Judge, Verdict
from ._scoring import Scorer
from ._splits import tests_on_undrawn_rows
from ._table import Table

CRITERIA = ("oob", "hansen", ".632", ".632+", "ensemble")
NEED_FULL_FIT = (".632", ".632+")


class Estimate(NamedTuple):
    """One iteration's point on every curve."""

    gamma: float
    train: float
    full: float
    test: float
    worst_training_loss: float
    out_of_bag_loss: float
    # Their squares sum to gamma's variance, and those of two iterations' difference
    # to the variance of that difference.
    deviations: np.ndarray


def check_criterion(
    criterion: str, scorer: Scorer | None, splits: list[Split], table: Table
) -> None:
    """Refuse a criterion that the scorer or the plan leaves undefined."""
    if criterion == ".632+" and scorer is not None:
        raise ValueError(
            "criterion='.632+' needs a loss for each row, which a scorer does not "
            "give. Use scoring='loss', or criterion='.632'."
        )
    if criterion == "ensemble" and scorer is not None and not scorer.reads_responses:
        raise ValueError(
            "criterion='ensemble' scores averaged predictions and has no estimator to "
            "give a custom callable. Build the scorer with make_scorer."
        )
    if criterion == "hansen" and not (
        tests_on_undrawn_rows(splits, table.n_rows)
        and all(len(test) for _, test in splits)
    ):
        raise ValueError(
            "criterion='hansen' holds only when each member is tested on exactly the "
            "rows that it did not draw, and this plan differs. Use criterion='oob'."
        )


class Criterion:
    """Pools the verdicts of Q members; a further one is that of the full fit."""

    def __init__(self, name: str, judge: Judge, n_members: int) -> None:
        self._name, self._judge = name, judge
        self._splits = splits = judge.splits[:n_members]
        weights, n_rows = judge.table.weights, judge.table.n_rows
        self._shares = weights / weights.sum()
        tested = np.array([self._shares[test].sum() for _, test in splits])
        drawn = np.array([self._shares[distinct_rows(t)].sum() for t, _ in splits])
        self._tested_share = tested.mean()
        self._oob_counts = np.bincount(np.hstack([t for _, t in splits]), None, n_rows)
        self._unit_weights = np.bincount(judge.units, weights * self._oob_counts)
        # Each member's part in the four pooled means.
        self._parts = np.ones((n_members, 4))
        self._parts[:, 0] = tested
        self.beta = float(1 - drawn.mean())
        if name != "hansen":
            self._parts[:, 1] = drawn
        elif judge.table.groups is None and all(len(t) == n_rows for t, _ in splits):
            self.beta = (1 - 1 / n_rows) ** n_rows
        self._parts /= self._parts.sum(axis=0)

    def __call__(self, verdicts: Sequence[Verdict]) -> Estimate | None:
        """Return the estimate, or None if a member's numbers are not finite."""
        losses = np.array([verdict.losses for verdict in verdicts])
        if not np.isfinite(losses[:, :3]).all():
            return None
        members = verdicts[: len(self._splits)]
        if self._judge.scorer is None:
            means, deviations = self._pool_losses(losses[: len(members)], members)
        else:
            means, deviations = self._pool_scores(members)
        gamma, train, full, test = means.tolist()
        if self._name == "hansen":
            gamma = (full - (1 - self.beta) * train) / self.beta
        elif self._name == "ensemble":
            gamma, deviations = self._ensemble(members, deviations)
        elif self._name in NEED_FULL_FIT:
            gamma, deviations = self._blend(gamma, deviations, verdicts[-1])
        if not np.isfinite(gamma):
            if self._judge.scorer is not None:
                raise self._judge.scorer.undefined()
            return None
        worst, pooled = (
            losses[:, 1].max(),
            losses[: len(members), 0] @ self._parts[:, 0],
        )
        return Estimate(gamma, train, full, test, worst, pooled, deviations)

    def _pool_losses(
        self, losses: np.ndarray, members: Sequence[Verdict]
    ) -> tuple[np.ndarray, np.ndarray]:
        means = (losses * self._parts).sum(axis=0)
        by_unit = _deviations(
            np.sum([member.unit_losses for member in members], axis=0),
            self._unit_weights,
        )
        by_member = np.zeros(len(members))
        if np.count_nonzero(tested := self._parts[:, 0]) > 1:
            by_member = _deviations(losses[:, 0] * tested, tested)
        return means, np.concatenate((by_unit, by_member))

    def _pool_scores(self, members: Sequence[Verdict]) -> tuple[np.ndarray, np.ndarray]:
        scores = np.array([member.scores for member in members])
        is_defined = np.isfinite(scores)
        scores[~is_defined] = 0
        n_defined = is_defined.sum(axis=0)
        means = scores.sum(axis=0) / np.where(n_defined, n_defined, np.nan)
        # Members share test rows, so their spread understates the rows' luck. This
        # is the correction of Nadeau and Bengio (2003).
        odds = self._tested_share / max(1 - self._tested_share, 1 / len(self._shares))
        inflation = np.sqrt(1 + n_defined[0] * odds)
        return means, inflation * _deviations(scores[:, 0], is_defined[:, 0])

    def _ensemble(
        self, members: Sequence[Verdict], by_member: np.ndarray
    ) -> tuple[float, np.ndarray]:
        judge, counts = self._judge, self._oob_counts
        responses: list = [member.response for member in members]
        mean = np.zeros((len(counts), responses[0].shape[1]))
        for (_, test), response in zip(self._splits, responses, strict=True):
            mean[test] += response / counts[test, None]
        if judge.scorer is not None:
            rows = np.flatnonzero(counts)
            y, weights = judge.table.y[rows], judge.scorer_weights(rows)
            return judge.scorer(mean[rows], y, weights), by_member
        shares = self._shares * (counts > 0)
        sums = np.bincount(judge.units, shares * judge.loss.per_row(mean))
        totals = np.bincount(judge.units, shares)
        return float(sums.sum() / totals.sum()), _deviations(sums, totals)

    def _blend(
        self, oob: float, deviations: np.ndarray, full_fit: Verdict
    ) -> tuple[float, np.ndarray]:
        """Mix in the full fit's training error, after Efron and Tibshirani (1997)."""
        judge = self._judge
        apparent = (full_fit.losses if full_fit.scores is None else full_fit.scores)[2]
        gamma, part = 0.368 * apparent + 0.632 * oob, 0.632
        if full_fit.response is not None:
            blind = judge.loss.no_information(full_fit.response, self._shares)
            excess = min(oob, blind) - apparent
            if excess > 0:
                overfit = excess / (blind - apparent)
                part = 0.632 / (1 - 0.368 * overfit)
                gamma += (part - 0.632) * excess
        deviations = part * deviations
        if judge.scorer is None:
            totals = np.bincount(judge.units, judge.table.weights)
            own = _deviations(full_fit.unit_losses, totals)
            deviations[: len(own)] += (1 - part) * own
        return float(gamma), deviations


def _deviations(sums: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """Return each unit's share in the error of ``sums.sum() / totals.sum()``."""
    n_units = np.count_nonzero(totals)
    if n_units < 2:
        return np.full(len(sums), np.nan)
    total = totals.sum()
    scale = (n_units / (n_units - 1)) ** 0.5 / total
    return (sums - sums.sum() / total * totals) * scale
