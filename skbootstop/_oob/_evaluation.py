"""An ensemble's out-of-bag score, with a confidence interval for its true score."""

import math
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri
from sklearn.utils import check_random_state

from .._utils.numbers import student_quantile
from .._utils.typing import Seed, TableLike
from ._predictions import Predictions, PredictionScorer
from ._record import MAX_UNITS, OutOfBag
from ._scoring import Scoring

_N_DRAWS = 500
_CHUNK_ENTRIES = 2**21
# The draws are read at this tail and scaled to the level, so that no level needs more.
_TAIL = 0.025
# The part of the variance among members that remains in their ensemble's true score.
# With it, simulated intervals cover at about their level: see benchmarks/honesty.py.
_TRAINING_SHARE = 0.25


@dataclass(frozen=True)
class Evaluation:
    """An out-of-bag score and its confidence interval, signed as the scorer is.

    Attributes
    ----------
    score : float
        The score of the out-of-bag predictions.
    low, high : float
        The bounds. They are NaN if the rows are too few to give any.
    n_rows : int
        The number of rows that some member left out.
    """

    score: float
    low: float
    high: float
    n_rows: int


def evaluate_record(
    record: OutOfBag,
    scoring: Scoring | None = None,
    level: float = 0.95,
    seed: Seed = 0,
    X: TableLike | None = None,
) -> Evaluation:
    """Score a record; None is R2 or accuracy. Only a callable scorer may need `X`."""
    if record.y is None or record.units is None:
        raise ValueError(
            "This model was stored by skbootstop 0.1.0, which kept no targets. Give "
            "it to oob_evaluate with its training data, or fit it again."
        )
    scorer = PredictionScorer(scoring, record.task, record.loss)
    every = np.arange(len(record.y))
    table = Predictions(record.mean_response(), record.y, record.weights, every, X)
    sample = _rows_to_score(record, table, scorer)
    score, n_rows = scorer.defined(sample), int(np.count_nonzero(record.counts()))

    units = np.unique(record.units[sample.rows], return_inverse=True)[1]
    n_units, rng = int(units.max()) + 1, check_random_state(seed)
    draws = _bootstrap(scorer, sample, units % MAX_UNITS, rng)
    if n_units < 2 or len(draws) < _N_DRAWS / 2:
        return Evaluation(score, np.nan, np.nan, n_rows)

    # Resampling few units understates their variance, by this factor.
    sampling = np.quantile(draws, [_TAIL, 1 - _TAIL]) - score
    sampling *= math.sqrt(n_units / (n_units - 1)) / ndtri(1 - _TAIL)
    training, shortfall = _compare_members(record, table, scorer, score)
    below, above = np.hypot(sampling, training) * student_quantile(n_units, level)
    low, high = score - below, score + above + shortfall
    # The most units of a kind to expect, at this level, where a sample shows none.
    n_misses = math.ceil(-math.log((1 - level) / 2))
    missed = _with_misses(scorer, sample, record, units, n_misses, rng)
    low, draws = np.fmin(low, missed), np.append(draws, missed)
    for limit in _limits(scorer, sample, record):
        if not (draws > limit).any() and limit >= score:
            room, reach = limit - score, high - score
            if record.task.has_residuals and reach > room / 2:
                # An error may well be far smaller than it seems, but never zero.
                high = limit - room**2 / (4 * reach)
            high = min(high, limit)
        elif not (draws < limit).any() and limit <= score:
            low = max(low, limit)
    return Evaluation(score, float(low), float(high), n_rows)


def _rows_to_score(
    record: OutOfBag, table: Predictions, scorer: PredictionScorer
) -> Predictions:
    """Return the tested rows. As in `oob_score_`, a lone row's label is a miss."""
    tested, lone = np.flatnonzero(record.counts()), record.lone_rows()
    sample = table.take(tested)
    if not len(lone) or not scorer.reads_only_labels(sample):
        return sample
    commonest = np.bincount(record.loss.encode(sample.y)).argmax()
    sample = table.take(np.append(tested, lone))
    sample.response[len(tested) :] = np.arange(sample.response.shape[1]) == commonest
    return sample


def _bootstrap(
    scorer: PredictionScorer,
    sample: Predictions,
    units: np.ndarray,
    rng: np.random.RandomState,
) -> np.ndarray:
    """Return the scores of resamples of whole units, where they are defined."""
    n_units = units.max() + 1
    drawn = rng.randint(n_units, size=(_N_DRAWS, n_units))
    drawn += n_units * np.arange(_N_DRAWS)[:, None]
    counts = np.bincount(drawn.ravel(), None, drawn.size).reshape(drawn.shape)
    size = max(1, _CHUNK_ENTRIES // len(units))
    chunks = (counts[i : i + size, units] for i in range(0, _N_DRAWS, size))
    draws = np.concatenate([scorer.repeated(sample, chunk) for chunk in chunks])
    return draws[np.isfinite(draws)]


def _compare_members(
    record: OutOfBag, table: Predictions, scorer: PredictionScorer, score: float
) -> tuple[float, float]:
    """Return how much training moves the true score, and how low `score` may run.

    Resampling the predictions shows only the luck of the test rows. The luck of the
    training rows shows in how members differ, each set against the mean on its rows.
    """
    own, gains = [], []
    for rows, response in zip(record.rows, record.responses, strict=True):
        if len(rows):
            together = table.take(rows)
            alone = scorer(replace(together, response=response))
            if np.isfinite(gain := scorer(together) - alone):
                own.append(alone)
                gains.append(gain)
    if len(gains) < 2:
        return 0.0, 0.0
    # A row's prediction averages only some members, and all of them would do better.
    counts = record.counts()
    noise, least = np.mean(1 / counts[counts > 0]), 1 / len(record.rows)
    remaining = np.mean(gains) * (noise - least) / (1 - noise) if noise < 1 else 0
    # Members that miss a class's rows lean against that class. This lowers a score
    # that ranks rows across members, but not a member's own.
    leaning = np.mean(own) - score
    spread = math.sqrt(_TRAINING_SHARE / (len(gains) - 1))
    spread *= np.hypot.reduce(np.subtract(gains, np.mean(gains)))
    return spread, float(max(remaining, leaning, 0))


def _with_misses(
    scorer: PredictionScorer,
    sample: Predictions,
    record: OutOfBag,
    units: np.ndarray,
    n_misses: int,
    rng: np.random.RandomState,
) -> float:
    """Return the score with a few more units that are badly predicted.

    No resample is worse than the sample's worst rows, so a flawless sample would have
    an interval of no width.
    """
    response, y, loss = sample.response, sample.y, record.loss
    losses = sample.weights * loss.per_row(response, loss.encode(y))
    misses = record.task.add_misses(response, y, losses, units, n_misses, rng)
    sample = replace(sample.take(misses.positions), y=misses.y)
    return float(np.median(scorer.repeated(sample, misses.counts)))


def _limits(
    scorer: PredictionScorer, sample: Predictions, record: OutOfBag
) -> list[float]:
    """Return the scores of responses that are all right and, for classes, all wrong."""
    limits = []
    for response in record.task.extreme_responses(sample.y):
        # A metric may refuse these, as a deviance refuses a prediction of zero.
        with suppress(ValueError):
            limits.append(scorer(replace(sample, response=response)))
    return limits
