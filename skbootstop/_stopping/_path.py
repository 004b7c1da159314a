"""One learner's path: its members trained in step, and kept at the best iteration."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone

from .._learners._base import BaseLearner, method_of
from .._oob._dataset import Dataset
from .._oob._draw import Draw
from .._oob._record import MAX_UNITS, OutOfBag
from .._oob._scoring import Scorer, Scoring
from .._tasks import Task
from .._tasks._losses import LossLimits
from .._utils.notices import warn
from .._utils.typing import Learner
from ..resampling._plans import Resample
from ..training._cohort import Cohort, Report, Workload
from ..training._decisions import threshold_of
from ..training._registry import make_trainer
from ..training._trainer import Trainer, parts_of
from ._criteria import Criterion, Estimate
from ._loop import StoppingRule, run_for, run_until_stop
from ._meter import Batch, ByRows, Meter, join
from ._uncertainty import plausible_range, standard_errors


@dataclass(frozen=True)
class Settings:
    """How to train and stop one learner. Fields are a wrapper's checked parameters."""

    max_iter: int
    n_iter_no_change: Any
    tol: float
    criterion: type[Criterion]
    scoring: Scoring
    refit: bool
    n_jobs: int | None
    verbose: bool


@dataclass(frozen=True)
class StoppedPath:
    """The curves of a run, and its members as they were at the stop."""

    gamma: np.ndarray
    gamma_se: np.ndarray
    curves: ByRows[np.ndarray]
    beta: float
    best_iter: int
    best_iter_range: tuple[int, int]
    stop_reason: str | None
    members: list[Learner]
    samples: list[np.ndarray]  # each one's rows in the user's table, with repeats
    refit: Learner | None  # trained on all rows, for as long
    out_of_bag: OutOfBag
    unit_losses: np.ndarray  # summed over members, for each iteration and unit


def train_path(
    table: Dataset,
    draw: Draw,
    learner: Learner,
    task: Task,
    settings: Settings,
    test: Dataset | None = None,
) -> StoppedPath:
    """Train a member on each resample of the user's rows, until the rule ends it."""
    table, kind = table.take(draw.kept), settings.criterion
    task = task.with_threshold(threshold_of(learner))
    trainer = make_trainer(clone(learner), task.taught)
    patience, min_iter = settings.n_iter_no_change, 0
    if patience == "auto":
        own = [method_of(p) for p in parts_of(learner) if isinstance(p, BaseLearner)]
        min_iter = max((m.min_iter(table.X, table.weights) for m in own), default=0)
        patience = trainer.patience()
    rule = StoppingRule(settings.max_iter, patience, settings.tol, min_iter)
    scorer = _make_scorer(settings.scoring, task, trainer)
    loss = task.stopping_loss(trainer.loss()).for_targets(table.y, table.weights)
    units, unit_losses = draw.units % MAX_UNITS, []
    batches = _cut_into_batches(draw, trainer.batch_size(table.X))
    n_batches = len(batches)
    if kind.needs_full_fit:
        batches.append(_on_all_rows(table, draw, kind.needs_full_response))
    meter = Meter(table, test, units, task, loss, scorer, kind.counts_repeats, batches)
    criterion = kind(meter, draw.resamples)

    def estimate(reports: tuple[Report, ...]) -> Estimate | None:
        measured = [report.observation for report in reports]
        full_fit = measured.pop() if kind.needs_full_fit else None
        members = join(measured)
        unit_losses.append(members.unit_losses.sum(axis=0))
        return criterion.estimate(members, full_fit)

    limits = LossLimits()  # overconfident probabilities can still rank well
    if scorer is None or not loss.gives_chances:
        limits = loss.limits(loss.encode(table.y), table.weights / table.weights.sum())
    cohort = _enrol(table, task, trainer, batches, meter, settings.n_jobs)
    size = meter.bytes_per_iteration()
    run = run_until_stop(cohort, estimate, rule, limits, size, settings.verbose)
    best = run.best_reports[:n_batches]
    responses = [each for report in best for each in report.observation.responses]
    gamma = np.array([each.gamma for each in run.estimates])
    deviations = np.array([each.deviations for each in run.estimates])
    refit = None
    if settings.refit:
        alone = _enrol(table, task, trainer, [_on_all_rows(table, draw)], None, 1)
        refit = run_for(alone, run.best_iter)
    tests = [draw.kept[test] for _, test in draw.resamples]
    weights, y, units = map(draw.spread, (table.weights, table.y, draw.units))
    return StoppedPath(
        gamma,
        standard_errors(deviations),
        ByRows(*np.array([each.means for each in run.estimates]).T.copy()),
        criterion.beta,
        run.best_iter,
        plausible_range(gamma, deviations, is_r2=settings.scoring == "r2"),
        run.reason,
        [build() for report in best for build in report.builds],
        [draw.kept[train] for train, _ in draw.resamples],
        refit,
        OutOfBag(tests, responses, weights, task, loss, y, units),
        np.array(unit_losses[: len(gamma)]),
    )


def _make_scorer(scoring: Scoring, task: Task, trainer: Trainer) -> Scorer | None:
    has_scorer = not (isinstance(scoring, str) and scoring == "loss")
    task.check_objective(trainer.objective(), has_scorer)
    if has_scorer:
        return Scorer(scoring, task, hasattr(trainer.estimator, "predict_proba"))
    if task.has_residuals and (scorer := trainer.matching_scorer()) is not None:
        warn(
            "The base is trained on a loss that does not aim at the mean, but it is "
            "stopped on the squared error, which does. To stop it on its own loss, "
            f"take that from sklearn.metrics: pass scoring={scorer}."
        )
    return None


def _cut_into_batches(draw: Draw, most: int) -> list[Batch]:
    """Share the members evenly among the fewest batches of at most this size."""
    n_members = len(draw.seeds)
    size = math.ceil(n_members / math.ceil(n_members / most))
    return [
        Batch(draw.resamples[i : i + size], draw.seeds[i : i + size], True)
        for i in range(0, n_members, size)
    ]


def _on_all_rows(table: Dataset, draw: Draw, reports_response: bool = False) -> Batch:
    every = np.arange(table.n_rows)
    return Batch([Resample(every, every)], [draw.full_seed], reports_response)


def _enrol(
    table: Dataset,
    task: Task,
    trainer: Trainer,
    batches: list[Batch],
    meter: Meter | None,
    n_jobs: int | None,
) -> Cohort:
    tables = () if meter is None else (table, meter.test)
    watched = tuple(each.X for each in tables if each is not None)
    trains = [[train for train, _ in batch.resamples] for batch in batches]
    y, params = task.teach(table.y, table.weights, table.params)
    workload = Workload(table.X, y, params, trains, watched, meter)
    return Cohort([trainer.start(batch.seeds) for batch in batches], workload, n_jobs)
