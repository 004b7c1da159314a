"""An out-of-bag score, and its difference from a rival's, with confidence intervals."""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import ndtri
from sklearn.utils import check_random_state

from .._tasks._scores import Predictions, Score, Scoring, Share, r2, ratio
from .._utils.numbers import student_quantile
from .._utils.typing import Seed, TableLike
from ._record import MAX_UNITS, OutOfBag
from ._scorers import find_score

_N_DRAWS = 500
_CHUNK_ENTRIES = 2**21
# The draws are read at this tail and scaled to the level, so that no level needs more.
_TAIL = 0.025
# The part of the variance among members that remains in their ensemble's true score.
# With it, simulated intervals cover at about their level: see benchmarks/honesty.py.
TRAINING_SHARE = 0.25
_MOST_TRAINING = 0.4  # in the variance of a share, over the part from its test rows
_FEW_TO_RANK = 10
_QUANTILES = np.linspace(0.05, 0.95, 19)
_RMSE = "neg_root_mean_squared_error"


@dataclass(frozen=True)
class Evaluation:
    """A score and its confidence interval, signed as the scorer is.

    Attributes
    ----------
    score : float
        The score of the out-of-bag predictions, or of those for a test cohort.
    low, high : float
        The bounds. They are NaN if the rows are too few to give any.
    n_rows : int
        The number of rows scored. Out of bag, it is those that some member left out.
    """

    score: float
    low: float
    high: float
    n_rows: int


@dataclass(frozen=True, eq=False)
class Estimate:
    """A score, and all that is known of its error."""

    score: float
    draws: np.ndarray  # on resamples of the units; NaN where it is undefined
    gains: np.ndarray  # of the members' mean over each member, on that member's rows
    shortfall: float = 0.0  # how far the score may run below the true one
    doubt: float = 0.0  # any further standard error


def evaluate_record(
    record: OutOfBag,
    scoring: Score | Scoring | None = None,
    level: float = 0.95,
    seed: Seed = None,
    X: TableLike | None = None,
) -> Evaluation:
    """Score a record; None is the task's usual score. Only a callable may need `X`."""
    scored, rng = Scored(record, scoring, X), fixed_unless_given(seed)
    if scored.score.scoring == _RMSE and record.responses[0].shape[1] == 1:
        # So that the root and the square have one interval.
        found = evaluate_record(record, "neg_mean_squared_error", level, seed)
        score, low, high = -np.sqrt(np.abs([found.score, found.low, found.high]))
        return Evaluation(float(score), float(low), float(high), found.n_rows)
    return scored.evaluation(scored.estimate(scored.draw_counts(rng)), level, rng)


def evaluate_usual(record: OutOfBag, stopped_by: Scoring) -> dict[Score, Evaluation]:
    """Return the score that chose the stop, then the task's usual ones, if defined."""
    task, found = record.task, {}
    scorings: list[Scoring] = [*task.usual_scorings()]
    usual_losses = [type(task.default_loss(each)) for each in (True, False)]
    if stopped_by != "loss" or type(record.loss) not in usual_losses:
        scorings = [stopped_by, *(each for each in scorings if each != stopped_by)]
    for scoring in scorings:
        # A user's scorer may fail in any way without X, or without a real member.
        with suppress(ValueError if isinstance(scoring, str) else Exception):
            score = Scored(record, scoring).score
            found[score] = evaluate_record(record, score)
    return found


def score_constant(record: OutOfBag, score: Score) -> float:
    """Return the score of the best model that ignores X, with an error as it is."""
    tested, task = np.flatnonzero(record.counts()), record.task
    y, weights = record.y[tested], record.weights[tested]
    constants = [record.loss.constant(y, weights)]
    if task.has_residuals and score.scoring not in task.usual_scorings():
        # The mean is a poor constant for a score that aims at a quantile.
        constants += list(np.quantile(record.loss.encode(y), _QUANTILES, axis=0))
    loss, best = record.loss.for_constant(y, weights), np.nan
    scoring = score if score.is_slow else score.scoring  # ours may read the loss
    for constant in constants:
        responses = [np.tile(constant, (len(tested), 1))]
        alike = replace(record, rows=[tested], responses=responses, loss=loss)
        scored = Scored(alike, scoring)
        with suppress(ValueError):  # as a deviance refuses a prediction of zero
            best = np.fmax(best, scored.score(scored.sample))
    # Only an error has the target's units, which may be tiny.
    return -best if score.is_error else round(best, 12)


def describe_lean(record: OutOfBag, score: Score) -> str:
    """Caution against an out-of-bag ranking of very few rows; else return nothing."""
    if score.needs != "order":
        return ""
    n_scarce = int(record.task.scarce_rows(record.y[record.weights > 0]).sum())
    return (n_scarce < _FEW_TO_RANK) * (
        f"The ranking rests on only {n_scarce} rows of the rarer outcome. A member "
        "that is tested on one of them has learned from even fewer, so an out-of-bag "
        "AUC or concordance is very unsure, and runs low. Report its interval, and "
        "collect more such rows."
    )


def fixed_unless_given(seed: Seed) -> np.random.RandomState:
    """Without a seed, draw alike each time, so that one score has one interval."""
    return check_random_state(0 if seed is None else seed)


def share_interval(
    share: np.ndarray | float, n_rows: np.ndarray | float, level: float
) -> np.ndarray:
    """Return Wilson's (1927) bounds for a share of so many independent rows."""
    pull = ndtri((1 + level) / 2) ** 2 / n_rows
    reach = np.sqrt(pull * share * (1 - share) + pull**2 / 4)
    low, high = (share + pull / 2 + np.array([-reach, reach])) / (1 + pull)
    return np.array([np.clip(low, 0, share), np.clip(high, share, 1)])


class Scored:
    """A record's rows under one scorer."""

    def __init__(
        self,
        record: OutOfBag,
        scoring: Score | Scoring | None,
        X: TableLike | None = None,
    ) -> None:
        self.record = record
        every, mean = np.arange(len(record.y)), record.mean_response()
        self.table = Predictions(mean, record.y, record.weights, every, X)
        tested = self.table.take(np.flatnonzero(record.counts()))
        self.score = find_score(scoring, record.task, record.loss, tested)
        self.sample, self.n_rows = self._with_lone_rows(tested), len(tested.rows)
        self._units = np.zeros(len(every), np.intp)
        rows = self.sample.rows
        self._units[rows] = np.unique(record.units[rows], return_inverse=True)[1]
        # A hundred negatives do not make up for having five positives.
        self._telling = self.sample
        if self.score.needs == "order":
            self._telling = self.sample.take(record.task.scarce_rows(self.sample.y))
        elif isinstance(share := self.score.compute, Share):
            targets = record.loss.encode(self.sample.y)
            counted = share.counted(self.sample.response, targets)
            self._telling = self.sample.take(counted)
        self.n_units = len(np.unique(self._units[self._telling.rows]))

    def draw_counts(self, rng: np.random.RandomState) -> np.ndarray:
        """Return how often each unit comes in each resample of the units."""
        n_units = min(self._units.max() + 1, MAX_UNITS)
        drawn = rng.randint(n_units, size=(_N_DRAWS, n_units))
        drawn += n_units * np.arange(_N_DRAWS)[:, None]
        return np.bincount(drawn.ravel(), None, drawn.size).reshape(drawn.shape)

    def redrawn(
        self, sample: Predictions, counts: np.ndarray, repeats: np.ndarray | int = 1
    ) -> np.ndarray:
        """Score entries, each repeated so often, on each resample of the units."""
        units = self._units[sample.rows] % MAX_UNITS
        size = max(1, _CHUNK_ENTRIES // len(units))
        chunks = (counts[i : i + size, units] for i in range(0, len(counts), size))
        scores = [self.score.repeated(sample, chunk * repeats) for chunk in chunks]
        return np.concatenate(scores)

    def estimate(self, counts: np.ndarray) -> Estimate:
        """Return the score of the members' mean response."""
        score, own = self.score.defined(self.sample), self.each(self.record.responses)
        gains = self.each() - own
        draws, shortfall = self.redrawn(self.sample, counts), 0.0
        if np.isfinite(gains).sum() > 1 and not self.score.is_calibration:
            # A row's prediction averages only some members, and all would do better.
            by_row = self.record.counts()
            noise, least = np.mean(1 / by_row[by_row > 0]), 1 / len(gains)
            if noise < 1:
                shortfall = np.nanmean(gains) * (noise - least) / (1 - noise)
            # Members that miss a class's rows lean against that class. This lowers a
            # score that ranks rows across members, but not a member's own.
            shortfall = max(shortfall, own[np.isfinite(gains)].mean() - score, 0)
        return Estimate(score, draws, gains, float(shortfall))

    def each(self, responses: list[np.ndarray] | None = None) -> np.ndarray:
        """Score each member's rows by these responses, or else by the members' mean."""
        scores = np.full(len(self.record.rows), np.nan)
        for q, rows in enumerate(self.record.rows):
            if len(rows):
                part = self.table.take(rows)
                response = part.response if responses is None else responses[q]
                scores[q] = self._on_part(replace(part, response=response))
        return np.where(np.isinf(scores), np.nan, scores)

    def bounds(self, estimate: Estimate, level: float) -> tuple[float, float]:
        """Return the bounds that the errors give, or NaN if they are not known.

        Resampling the predictions shows only the luck of the test rows. The luck of
        the training rows shows in how members differ.
        """
        score, n_units = estimate.score, self.n_units
        draws, gains = (v[np.isfinite(v)] for v in (estimate.draws, estimate.gains))
        if n_units < 2 or len(draws) < len(estimate.draws) / 2:
            return np.nan, np.nan
        # Resampling few units understates their variance, by this factor.
        sampling = np.quantile(draws, [_TAIL, 1 - _TAIL]) - score
        sampling *= math.sqrt(n_units / (n_units - 1)) / ndtri(1 - _TAIL)
        training = math.hypot(math.sqrt(TRAINING_SHARE) * spread(gains), estimate.doubt)
        below, above = np.hypot(sampling, training) * student_quantile(n_units, level)
        return float(score - below), float(score + above + estimate.shortfall)

    def evaluation(
        self, estimate: Estimate, level: float, rng: np.random.RandomState
    ) -> Evaluation:
        """Return the score with its interval, held to what a score can be."""
        score, (low, high) = estimate.score, self.bounds(estimate, level)
        if np.isnan(low) or self.score.is_calibration:
            return Evaluation(score, low, high, self.n_rows)
        if isinstance(share := self.score.compute, Share):
            low, high = share_interval(score, self._worth(share, estimate), level)
            if share.among is None:
                high = min(high + estimate.shortfall, 1)
            return Evaluation(score, float(low), float(high), self.n_rows)
        missed = self._with_misses(level, rng)
        low, draws = np.fmin(low, missed), np.append(estimate.draws, missed)
        for limit in self.limits():
            if not (draws > limit).any() and limit >= score:
                room, reach = limit - score, high - score
                if self.record.task.has_residuals and reach > room / 2:
                    # An error may well be far smaller than it seems, but never zero.
                    high = limit - room**2 / (4 * reach)
                high = min(high, limit)
            elif not (draws < limit).any() and limit <= score:
                low = max(low, limit)
        if self.score.is_error:
            high = min(high, 0)
        return Evaluation(score, float(low), float(high), self.n_rows)

    def limits(self) -> list[float]:
        """Return the scores of responses that are all right, and perhaps all wrong."""
        if self.score.needs == "curves":
            is_share = self.score.scoring in ("ppv", "npv")
            return [1.0, 0.0] if is_share else [0.0] * self.score.is_error
        limits = []
        for response in self.record.task.extreme_responses(self.sample.y):
            # A metric may refuse these, as a deviance refuses a prediction of zero.
            with suppress(ValueError):
                limits.append(self.score(replace(self.sample, response=response)))
        return limits

    def _on_part(self, part: Predictions) -> float:
        """Score some rows. Their own variance may be tiny, so R2 takes the whole's."""
        if self.score.compute is not r2:
            return self.score(part)
        y, weights = self.record.loss.encode(self.sample.y), self.sample.weights
        variances = np.average(np.square(y - np.average(y, 0, weights)), 0, weights)
        errors = np.square(part.response - self.record.loss.encode(part.y))
        return float(1 - ratio(np.average(errors, 0, part.weights), variances).mean())

    def _with_lone_rows(self, sample: Predictions) -> Predictions:
        """As in `oob_score_`, a row that is alone in its class is a missed label."""
        tested, lone = sample.rows, self.record.lone_rows()
        if not len(lone) or self.score.needs != "labels":
            return sample
        commonest = np.bincount(self.record.loss.encode(sample.y)).argmax()
        sample = self.table.take(np.append(tested, lone))
        sample.response[len(tested) :] = np.eye(sample.response.shape[1])[commonest]
        return sample

    def _worth(self, share: Share, estimate: Estimate) -> float:
        """Return how many independent rows would measure a share as well."""
        sample = self._telling
        units, weights = self._units[sample.rows], sample.weights / sample.weights.sum()
        hits = share.decide(sample.response) == self.record.loss.encode(sample.y)
        if hits.all() or not hits.any():
            return 1 / np.square(np.bincount(units, weights)).sum()
        rate = weights @ hits
        plain, n_units = rate * (1 - rate), self.n_units
        variance = np.square(np.bincount(units, weights * (hits - rate))).sum()
        if n_units < len(hits):
            variance *= n_units / (n_units - 1)
        variance = max(variance, plain / len(hits))
        # On few rows, members differ by the luck of their test rows, which is counted.
        training = TRAINING_SHARE * spread(estimate.gains) ** 2
        return plain / (variance + min(training, _MOST_TRAINING * variance))

    def _with_misses(self, level: float, rng: np.random.RandomState) -> float:
        """Return the score with a few more units that are badly predicted.

        No resample is worse than the sample's worst rows, so a flawless sample would
        have an interval of no width.
        """
        # The most units of a kind to expect, at this level, where a sample shows none.
        n_misses = math.ceil(-math.log((1 - level) / 2))
        sample, loss, task = self.sample, self.record.loss, self.record.task
        losses = sample.weights * loss.per_row(sample.response, loss.encode(sample.y))
        tries = task.add_misses(sample, losses, self._units[sample.rows], n_misses, rng)
        return float(np.median(self.score.repeated(*tries)))


def spread(values: np.ndarray) -> float:
    """Return the standard deviation of the finite values, without overflow."""
    if len(values := values[np.isfinite(values)]) < 2:
        return 0.0
    return float(np.hypot.reduce(values - values.mean()) / math.sqrt(len(values) - 1))


# A scorer that is slow, and called for every member, gets only this many resamples.
_FEW_DRAWS = 100
# The standard error of the allowance for a rival's fewer rows, as a share of it.
_DOUBT = 0.5
# A row is tested, and also helps to train the fits that predict the others. Members
# show too little of this in a difference, so its resamples are spread by this factor.
_WIDENING = 1.25
# Among so many thinned fits, one has failed if it loses this many quartile ranges more.
_FEW_FITS, _FAR = 5, 10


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

    def restricted(self, subset: Any) -> "Rival":
        """Keep some rows, as `OutOfBag.restricted` does."""
        if self.thinned is None:
            return Rival(self.record.restricted(subset))
        both = self.record, replace(self.record, responses=self.thinned)
        whole, thinned = (each.restricted(subset, keeps_mean=False) for each in both)
        return Rival(whole, thinned.responses, self.reach)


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
        other = evaluate_record(rival.record, scoring, level, seed, X)
    else:
        if ours.score.needs == "order" and ours.score.is_slow:
            counts = counts[:_FEW_DRAWS]
        against = _as_one_fit(theirs, rival, counts)
        other = theirs.evaluation(against, level, rng)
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
    if low == high and not np.array_equal(ours.sample.response, theirs.sample.response):
        # That two models never differed on these rows does not prove them equal.
        low, high = model.low - other.score, model.score - other.low
    return Comparison(gap, low, high, model, other, model.n_rows)


def _as_one_fit(scored: Scored, rival: Rival, counts: np.ndarray) -> Estimate:
    """Estimate the score of one fit on all rows, from fits on two smaller sizes."""
    assert rival.thinned is not None
    scored.score.defined(scored.sample)
    counts = np.vstack([np.ones_like(counts[0]), counts])
    whole, own = rival.record.responses, scored.each(rival.record.responses)
    # A thinned fit that fails utterly would pass for a steep curve.
    has_failed = _find_failures(own - scored.each(rival.thinned))
    thinned = [whole[q] if has_failed[q] else t for q, t in enumerate(rival.thinned)]
    scores = _score_singly(scored, whole, counts)
    step = np.maximum(scores - _score_singly(scored, thinned, counts), 0)
    allowance = rival.reach * step
    if (room := max(scored.limits(), default=-np.inf) - scores)[0] >= 0:
        # One over the error is taken as linear in one over the rows. That is exact for
        # least squares, and cannot pass the perfect score.
        room = np.maximum(room, 0)
        total = room + step + allowance
        allowance *= room / np.where(total > 0, total, 1)
    allowance = np.nan_to_num(allowance)
    scores = scores + allowance
    gains, doubt = scored.each() - own, _DOUBT * float(allowance[0])
    gains *= np.nanmax(scores) > np.nanmin(scores)  # a constant's ranking has no luck
    return Estimate(float(scores[0]), scores[1:], gains, doubt=doubt)


def _find_failures(falls: np.ndarray) -> np.ndarray:
    """Tell which fits lose far more by thinning than the others do."""
    if np.isfinite(falls).sum() < _FEW_FITS:
        return np.zeros(len(falls), bool)
    low, high = np.nanquantile(falls, [0.25, 0.75])
    return (falls > high + _FAR * (high - low)) & (high > low)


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
    if scored.score.needs == "order":
        # Each fit has a level of its own, so rows are ranked only within one fit.
        pairs = zip(parts, repeats, strict=True)
        each = np.array([scored.redrawn(own, counts, n) for own, n in pairs if len(n)])
        if (n_defined := np.isfinite(each).sum(axis=0))[0]:
            return ratio(np.nansum(each, axis=0), n_defined)
    parts.append(lone := sample.take(by_row[sample.rows] == 0))
    repeats.append(np.full(len(lone.y), by_row.max()))
    rows = np.concatenate([part.rows for part in parts])
    response = np.concatenate([part.response for part in parts])
    pooled = replace(scored.table.take(rows), response=response)
    return scored.redrawn(pooled, counts, np.concatenate(repeats))
