"""Further paths for the competing causes, and for periods in which hazards change.

A cause or a period is only another outcome for the same learners and resamples: its
own events count, and every other end of follow-up is a censoring.
"""

from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple, cast

import numpy as np
from scipy import sparse
from scipy.special import softmax
from sklearn.feature_selection import f_regression

from .._engine._path import Job, Path
from .._oob._record import OutOfBag
from .._oob._resamples import Draw
from .._tables import Table
from .._tasks import Survival
from .._tasks._censoring import RiskSets, log_likelihood
from .._tasks._curves import AVERAGE
from .._tasks._outcomes import OUTCOME, causes_of
from .._tasks._survival import FEW_EVENTS
from .._utils.notices import hold_notices, silenced
from .._utils.numbers import effective_counts, standardize, weighted_quantile
from ._blend import blend_records, is_sound, train_named
from ._fit import Fit

_MOST_PERIODS, _EVENTS_PER_PERIOD = 3, 15
# Periods are trained only if some column's effect seems to drift, at this level.
_SCREEN = 0.2
# They are kept if they gain this much in the out-of-bag log likelihood.
_LEAST_GAIN = 3.0
_SHARES = np.linspace(0, 1, 11)  # of a period's own log hazard, beside the overall one
_QUICK = "linear", "laplace"  # where a blend has these, they serve the periods alone


class LogHazard(NamedTuple):
    """One column of the response: a weighted sum of paths."""

    paths: list[Path]
    weights: list[float]
    record: OutOfBag

    def towards(self, other: "LogHazard", share: float) -> "LogHazard":
        """Mix in a share of another."""
        pairs = zip(self.record.responses, other.record.responses, strict=True)
        responses = [(1 - share) * own + share * theirs for own, theirs in pairs]
        weights = [(1 - share) * w for w in self.weights]
        return LogHazard(
            self.paths + other.paths,
            weights + [share * w for w in other.weights],
            replace(self.record, responses=responses),
        )


def extend_hazards(
    fit: Fit, jobs: dict[str, Job], draw: Draw, table: Table | None
) -> Fit:
    """Give the response a column for each cause and period that has its own hazard."""
    record = fit.record
    task, kept = cast(Survival, record.task), record.weights > 0
    hazards, is_ended = task.hazards, causes_of(record.y[kept])[1].any(axis=0)
    ended = np.flatnonzero(kept)[is_ended]
    cuts = _choose_cuts(record.y["time"][ended], record.weights[ended])
    found = [LogHazard(list(fit.paths), list(fit.weights), record)]
    columns = np.full((len(hazards.codes), len(cuts) + 1), AVERAGE)
    for cause, code in enumerate(hazards.codes):
        if cause == hazards.cause:
            whole, columns[cause] = found[0], 0
        else:
            y = _outcome(record.y["cause"] == code, record.y["time"])
            if not (trained := _train(jobs, draw, y, f" of cause {code}")):
                continue
            whole, columns[cause] = trained, len(found)
            found.append(whole)
        if periods := _split(whole, cuts, jobs, draw, table):
            columns[cause] = len(found) + np.arange(len(periods))
            found += periods
    if len(found) == 1:
        return fit
    if not np.ptp(columns, axis=1).any():
        cuts, columns = cuts[:0], columns[:, :1]
    task = replace(task, hazards=replace(hazards, cuts=cuts, columns=columns))
    by_member = zip(*(each.record.responses for each in found), strict=True)
    record = replace(record, responses=list(map(np.hstack, by_member)), task=task)
    paths = {id(path): path for each in found for path in each.paths}
    weights = {key: np.zeros(len(found)) for key in paths}
    for column, each in enumerate(found):
        for path, weight in zip(each.paths, each.weights, strict=True):
            weights[id(path)][column] = weight
    return replace(
        fit, paths=[*paths.values()], weights=[*weights.values()], record=record
    )


def _choose_cuts(times: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the ends of periods that share the events about evenly."""
    n_periods = min(len(times) // _EVENTS_PER_PERIOD, _MOST_PERIODS)
    shares = weights / weights.sum()
    levels = np.arange(1, n_periods) / n_periods
    cuts = [weighted_quantile(times[None], shares, level) for level in levels]
    return np.setdiff1d(cuts, times.max())


def _outcome(event: np.ndarray, time: np.ndarray) -> np.ndarray:
    y = np.empty(len(time), OUTCOME)
    y["event"], y["time"] = event, time
    return y


def _train(
    jobs: dict[str, Job], draw: Draw, y: np.ndarray, suffix: str = ""
) -> LogHazard | None:
    """Train and weigh the learners on another outcome, unless it has too few events."""
    weights = next(iter(jobs.values())).rows.weights
    if y["event"][kept := weights > 0].sum() < FEW_EVENTS:
        return None
    task, paths = Survival.learn(y[kept], weights[kept]), []
    for name, job in jobs.items():
        settings = replace(job.settings, scoring="loss")
        job = job._replace(rows=replace(job.rows, y=y), task=task, settings=settings)
        if (path := train_named(name + suffix, job, draw)) and is_sound(path):
            paths.append(path)
    if not paths:
        return None
    mixture, record = blend_records([path.record for path in paths], task)
    return LogHazard(paths, mixture.tolist(), record)


def _split(
    whole: LogHazard,
    cuts: np.ndarray,
    jobs: dict[str, Job],
    draw: Draw,
    table: Table | None,
) -> list[LogHazard]:
    """Return a log hazard for each period, if the out-of-bag rows support them."""
    record, time = whole.record, whole.record.y["time"]
    outcomes = [
        _outcome(record.y["event"] & (start < time) & (time <= end), time.clip(max=end))
        for start, end in pairwise([-np.inf, *cuts, np.inf])
    ]
    if not (len(cuts) and _seems_to_drift(record, outcomes, table)):
        return []
    quick = {name: jobs[name] for name in _QUICK if name in jobs} or jobs
    with hold_notices():  # a period that trains badly gets no weight
        own = [_train(quick, draw, y) or whole for y in outcomes]
    rows, overall = np.flatnonzero(record.counts()), record.mean_response()[:, 0]
    counts, gains = effective_counts(record.weights[rows]), np.zeros(len(_SHARES))
    for each, y in zip(own, outcomes, strict=True):
        change = each.record.mean_response()[:, 0] - overall
        mixed = (overall + _SHARES[:, None] * change)[:, rows]
        sets = RiskSets(y["time"][rows])
        gains += log_likelihood(mixed, y["event"][rows], counts, sets)[0]
    if gains.max() - gains[0] < _LEAST_GAIN:
        return []
    share = float(_SHARES @ softmax(gains))  # the mean under the likelihood
    return [each if each is whole else whole.towards(each, share) for each in own]


def _seems_to_drift(
    record: OutOfBag, outcomes: list[np.ndarray], table: Table | None
) -> bool:
    """Test whether the residuals' trend over the periods follows any column.

    This is Grambsch and Therneau's (1994) idea. It spares most fits the training.
    """
    rows = np.flatnonzero(record.counts())
    overall = record.mean_response()[rows]
    counts = effective_counts(record.weights[rows])
    trend = np.zeros(len(rows))
    for k, y in enumerate(outcomes):
        sets, place = RiskSets(y["time"][rows]), k - (len(outcomes) - 1) / 2
        residuals = log_likelihood(overall[:, 0], y["event"][rows], counts, sets)[1]
        trend += place * residuals
    blocks = [overall]
    if table is not None:
        blocks.append(matrix := table.matrix[rows])
    with silenced():  # of constant columns
        if table is not None and not sparse.issparse(matrix):
            blocks.append(abs(standardize(matrix)))
        chances = [f_regression(block, trend)[1] for block in blocks]
    return any(len(each) * len(chances) * each.min() < _SCREEN for each in chances)
