"""The paired difference between an ensemble's score and a rival's."""

from dataclasses import dataclass, replace

import numpy as np

from .._utils.typing import TableLike
from ._evaluation import Estimate, Evaluation, Scored, evaluate_record
from ._record import OutOfBag
from ._scoring import Scoring

# A scorer that is slow, and called for every member, gets only this many resamples.
_FEW_DRAWS = 100
# The standard error of the allowance for a rival's fewer rows, as a share of it.
_DOUBT = 0.5
# A row is tested, and also helps to train the fits that predict the others. Members
# show too little of this in a difference, so its resamples are spread by this factor.
_WIDENING = 1.25


@dataclass(frozen=True)
class Comparison:
    """How much better a model scores than another, with a confidence interval.

    Attributes
    ----------
    score : float
        The model's score less the other's, so that above zero the model is better.
    low, high : float
        The bounds of that difference. They are NaN if the rows are too few.
    model, other : Evaluation
        Each one's own score. Their intervals can overlap although the difference is
        clear, since both were tested on the same rows.
    n_rows : int
        The number of rows scored.
    """

    score: float
    low: float
    high: float
    model: Evaluation
    other: Evaluation
    n_rows: int


@dataclass(frozen=True, eq=False)
class Rival:
    """Another estimator's responses on the rows that a model's members left out."""

    record: OutOfBag
    # Those of fits on still fewer rows; None for an ensemble, which needs no allowance.
    thinned: list[np.ndarray] | None = None
    reach: float = 0.0  # how far all rows lie beyond the resamples, in such steps


def compare_records(
    record: OutOfBag,
    rival: Rival,
    scoring: Scoring | None,
    level: float,
    seed: int,
    X: TableLike,
) -> Comparison:
    """Score both on the same resamples of the units."""
    ours, theirs = Scored(record, scoring, X), Scored(rival.record, scoring, X)
    rng = np.random.RandomState(seed)
    counts = ours.draw_counts(rng)
    if rival.thinned is None:
        against = theirs.estimate(counts)
    else:
        if ours.scorer.ranks and ours.scorer.quick is None:
            counts = counts[:_FEW_DRAWS]
        against = _as_one_fit(theirs, rival, counts)
    own = ours.estimate(counts)
    gap = own.score - against.score
    difference = Estimate(
        gap,
        gap + _WIDENING * (own.draws - against.draws - gap),
        own.gains - against.gains,
        max(own.shortfall - against.shortfall, 0),
        against.doubt,
    )
    low, high = ours.bounds(difference, level)
    low -= max(against.shortfall - own.shortfall, 0)
    model = evaluate_record(record, scoring, level, seed, X)
    if rival.thinned is None:
        other = evaluate_record(rival.record, scoring, level, seed, X)
    else:
        other = theirs.evaluation(against, level, rng)
    if low == high and not np.array_equal(ours.sample.response, theirs.sample.response):
        # That two models never differed on these rows does not prove them equal.
        low, high = model.low - other.score, model.score - other.low
    return Comparison(gap, low, high, model, other, model.n_rows)


def _as_one_fit(scored: Scored, rival: Rival, counts: np.ndarray) -> Estimate:
    """Estimate the score of one fit on all rows, from fits on two smaller sizes."""
    assert rival.thinned is not None
    scored.scorer.defined(scored.sample)
    counts = np.vstack([np.ones_like(counts[0]), counts])
    scores, thinned = (
        _score_singly(scored, responses, counts)
        for responses in (rival.record.responses, rival.thinned)
    )
    step = np.maximum(scores - thinned, 0)
    allowance = rival.reach * step
    if (room := max(scored.limits(), default=-np.inf) - scores)[0] >= 0:
        # One over the error is taken as linear in one over the rows. That is exact for
        # least squares, and cannot pass the perfect score.
        room = np.maximum(room, 0)
        whole = room + step + allowance
        allowance *= room / np.where(whole > 0, whole, 1)
    allowance = np.nan_to_num(allowance)
    scores = scores + allowance
    gains, doubt = scored.members()[1], _DOUBT * float(allowance[0])
    gains *= np.nanmax(scores) > np.nanmin(scores)  # a constant's ranking has no luck
    return Estimate(float(scores[0]), scores[1:], gains, doubt=doubt)


def _score_singly(
    scored: Scored, responses: list[np.ndarray], counts: np.ndarray
) -> np.ndarray:
    """Score the fits one by one, since to average their responses would bag them."""
    record, sample = scored.record, scored.sample
    by_row, turns = record.counts(), np.zeros(len(record.weights), np.intp)
    parts, repeats = [], []
    for rows, response in zip(record.rows, responses, strict=True):
        parts.append(replace(scored.table.take(rows), response=response))
        # Every row counts equally often, however many members left it out.
        repeats.append((by_row.max() + turns[rows]) // by_row[rows])
        turns[rows] += 1
    if scored.scorer.ranks:
        # Each fit has a level of its own, so rows are ranked only within one fit.
        each = np.array(
            [
                scored.redrawn(part, counts, n)
                for part, n in zip(parts, repeats, strict=True)
                if len(n)
            ]
        )
        if (n_defined := np.isfinite(each).sum(axis=0))[0]:
            return np.nansum(each, axis=0) / np.where(n_defined, n_defined, np.nan)
    parts.append(lone := sample.take(by_row[sample.rows] == 0))
    repeats.append(np.full(len(lone.y), by_row.max()))
    rows = np.concatenate([part.rows for part in parts])
    response = np.concatenate([part.response for part in parts])
    pooled = replace(scored.table.take(rows), response=response)
    return scored.redrawn(pooled, counts, np.concatenate(repeats))
