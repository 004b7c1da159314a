"""One learner's path: its members trained in step, and kept at the best iteration."""

import math
from dataclasses import dataclass

import numpy as np

from .._oob._dataset import Dataset
from .._oob._draw import Draw
from .._oob._record import MAX_UNITS, OutOfBag
from .._oob._scoring import Scorer
from .._tasks._losses import Loss, LossLimits
from .._utils.typing import Learner
from ..resampling._plans import Resample
from ..training._cohort import Cohort, Report, Workload
from ..training._trainer import Trainer
from ._criteria import Criterion, Estimate
from ._loop import StoppingRule, run_for, run_until_stop
from ._meter import Batch, ByRows, Meter, join
from ._uncertainty import plausible_range, standard_errors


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
    out_of_bag: OutOfBag
    unit_losses: np.ndarray  # summed over members, for each iteration and unit


def train_path(
    table: Dataset,
    draw: Draw,
    trainer: Trainer,
    kind: type[Criterion],
    rule: StoppingRule,
    *,
    scorer: Scorer | None = None,
    test: Dataset | None = None,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> StoppedPath:
    """Train a member on each resample until the rule ends it."""
    loss = trainer.loss().for_targets(table.y, table.weights)
    units, unit_losses = draw.units % MAX_UNITS, []
    batches = cut_into_batches(draw, trainer.batch_size(table.X))
    n_batches = len(batches)
    if kind.needs_full_fit:
        batches.append(_on_all_rows(table, draw, kind.needs_full_response))
    meter = Meter(table, test, units, loss, scorer, kind.counts_repeats, batches)
    criterion = kind(meter, draw.resamples)

    def estimate(reports: tuple[Report, ...]) -> Estimate | None:
        measured = [report.observation for report in reports]
        full_fit = measured.pop() if kind.needs_full_fit else None
        members = join(measured)
        unit_losses.append(members.unit_losses.sum(axis=0))
        return criterion.estimate(members, full_fit)

    limits = LossLimits()  # overconfident probabilities can still rank well
    if scorer is None or loss.classes is None:
        limits = loss.limits(loss.encode(table.y), table.weights / table.weights.sum())
    cohort = _enrol(table, trainer, batches, meter, n_jobs)
    size = meter.bytes_per_iteration()
    run = run_until_stop(cohort, estimate, rule, limits, size, verbose)
    best = run.best_reports[:n_batches]
    responses = [each for report in best for each in report.observation.responses]
    gamma = np.array([each.gamma for each in run.estimates])
    deviations = np.array([each.deviations for each in run.estimates])
    return StoppedPath(
        gamma,
        standard_errors(deviations),
        ByRows(*np.array([each.means for each in run.estimates]).T.copy()),
        criterion.beta,
        run.best_iter,
        plausible_range(gamma, deviations),
        run.reason,
        [build() for report in best for build in report.builds],
        _record_out_of_bag(table, draw, responses, loss),
        np.array(unit_losses[: len(gamma)]),
    )


def train_on_all_rows(
    table: Dataset, draw: Draw, trainer: Trainer, n_iter: int
) -> Learner:
    """Return one model, trained for exactly this long."""
    return run_for(_enrol(table, trainer, [_on_all_rows(table, draw)], None, 1), n_iter)


def cut_into_batches(draw: Draw, most: int) -> list[Batch]:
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
    trainer: Trainer,
    batches: list[Batch],
    meter: Meter | None,
    n_jobs: int | None,
) -> Cohort:
    tables = () if meter is None else (table, meter.test)
    watched = tuple(each.X for each in tables if each is not None)
    trains = [[train for train, _ in batch.resamples] for batch in batches]
    workload = Workload(table.X, table.y, table.params, trains, watched, meter)
    return Cohort([trainer.start(batch.seeds) for batch in batches], workload, n_jobs)


def _record_out_of_bag(
    table: Dataset, draw: Draw, responses: list[np.ndarray], loss: Loss
) -> OutOfBag:
    rows = [draw.kept[test] for _, test in draw.resamples]
    weights, y, units = map(draw.spread, (table.weights, table.y, draw.units))
    return OutOfBag(rows, responses, weights, loss, y, units)
