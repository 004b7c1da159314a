"""One learner's path: its members trained in step, and kept at the best iteration."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from tqdm.auto import tqdm

from .._oob._members import threshold_of
from .._oob._record import MAX_UNITS, Dataset, OutOfBag
from .._oob._resamples import Draw
from .._oob._scorers import ForeignScore, adapt_scorer
from .._tables import Reader
from .._tasks import Task
from .._tasks._losses import LogLoss, Loss, LossLimits
from .._tasks._scores import Scoring
from .._utils.notices import notify, warn
from .._utils.typing import Learner
from ..resampling import Resample
from ._cohort import Cohort, Report
from ._criteria import (
    Batch,
    ByRows,
    Criterion,
    Estimate,
    Meter,
    join,
    plausible_range,
    standard_errors,
)
from ._trainer import DivergenceError, MemberData, Trainer, make_trainer

# Each block is a round trip to the workers, so a long run asks for long ones.
_EARLY_BLOCK, _LONGEST_BLOCK = 20, 100
_MEASUREMENT_BYTES = 2**27  # room for those of one block
# A loss past the limit has exploded only if it has also grown by this factor, for a
# learner may start far off and recover; unless it is this far past the limit.
_EXPLOSIVE_GROWTH, _BEYOND_RECOVERY = 1e3, 1e7
# Gamma is still falling if it gained in the last tenth of the run, 5 steps at most.
_RECENT_PART, _RECENT_STEPS = 10, 5
_STEPS_TO_SEE_A_TREND = 3
_SCALE = "Scale the inputs (StandardScaler) and the target (TransformedTargetRegressor)"
_SCALING_ADVICE = f"{_SCALE}, or lower the learning rate."

Judge = Callable[[tuple[Report, ...]], Estimate | None]


@dataclass
class Run:
    """The rule that ends a run, its iterations so far, and the best one's members."""

    max_iter: int
    patience: int | None  # None runs to `max_iter`
    tol: float
    min_iter: int  # past a plateau: patience ends no run sooner, or while it recovers
    least_loss: float  # out of bag: the rows cannot vouch for a gain below it
    limits: LossLimits
    estimates: list[Estimate] = field(default_factory=list)
    best_iter: int = 0
    best_reports: tuple[Report, ...] = ()
    last_gain: int = 0
    reason: str | None = None

    def at(self, iteration: int) -> Estimate:
        """Return the estimate after this many iterations."""
        return self.estimates[iteration - 1]

    @property
    def end(self) -> float:
        """Return the first iteration at which patience can end the run."""
        return max(max(self.last_gain, 1) + (self.patience or np.inf), self.min_iter)

    def follow(self, cohort: Cohort, judge: Judge, longest: int, verbose: bool) -> None:
        """Advance the cohort, in blocks of `longest` steps at most, to the end."""
        bar = tqdm(total=self.max_iter, desc="Training", disable=not verbose)
        with bar, np.errstate(over="ignore", invalid="ignore"):
            while self.reason is None:
                done = len(self.estimates)
                wanted = min(max(done, _EARLY_BLOCK), _LONGEST_BLOCK)
                # Patience cannot end sooner, so none of these steps is wasted.
                wanted = int(min(wanted, max(self.end - done, 1)))
                limit = min(longest, self.max_iter - done)
                for reports in cohort.advance(wanted, limit):
                    self._record(judge(reports), reports)
                    if self.reason is not None:
                        break
                if cohort.diverged and self.reason is None:
                    self.reason = "diverged"
                if verbose and self.estimates:
                    now, best = self.estimates[-1].gamma, self.at(self.best_iter).gamma
                    bar.set_postfix(gamma=now, best=best, best_iter=self.best_iter)
                    bar.update(len(self.estimates) - done)

    def _gains_on(self, iteration: int) -> bool:
        before = self.at(iteration).gamma
        return self.estimates[-1].gamma < before - self.tol * abs(before)

    def _record(self, estimate: Estimate | None, reports: tuple[Report, ...]) -> None:
        if estimate is None:
            self.reason = "diverged"
            return
        self.estimates.append(estimate)
        iteration = len(self.estimates)
        if iteration == 1 or estimate.gamma < self.at(self.best_iter).gamma:
            self.best_iter, self.best_reports = iteration, reports
        # Against the last gain and not the best, so that slow progress adds up.
        if iteration == 1 or self._gains_on(self.last_gain):
            self.last_gain = iteration

        loss, first = estimate.worst_training_loss, self.at(1).worst_training_loss
        has_exploded = loss > max(_EXPLOSIVE_GROWTH * first, self.limits.explosion)
        is_recovering = self.min_iter and self._gains_on(iteration - 1)
        is_separated = estimate.out_of_bag_loss < self.least_loss
        if has_exploded or loss > _BEYOND_RECOVERY * self.limits.explosion:
            self.reason = "diverged"
        elif (iteration >= self.end and not is_recovering) or is_separated:
            self.reason = "patience"
        elif iteration == self.max_iter:
            self.reason = "max_iter"


def run_for(cohort: Cohort, n_iter: int) -> Learner:
    """Train a cohort of one for exactly this long, and return its member."""
    done = 0
    while done < n_iter:
        steps = cohort.advance(n_iter - done, n_iter - done)
        if cohort.diverged:
            raise DivergenceError(f"The refit on all rows diverged. {_SCALING_ADVICE}")
        done += len(steps)
    return steps[-1][0].builds[0]()


def _report_ending(run: Run) -> None:
    n_iter, limits = len(run.estimates), run.limits
    if n_iter == 0:
        raise DivergenceError(
            "A member diverged in its first iteration: its numbers are not finite. "
            + _SCALING_ADVICE
        )
    is_falling = n_iter - run.last_gain <= min(n_iter // _RECENT_PART, _RECENT_STEPS)
    is_cut_short = run.reason == "max_iter" and is_falling
    best = run.at(run.best_iter)
    is_hopeless = best.worst_training_loss > limits.in_bag
    if is_hopeless and not (is_cut_short and _is_learning(run)):
        run.reason = "diverged"
        message = (
            "A member diverged: even at the best iteration it fits its own rows far "
            f"worse than a constant would. Do not use this model. {_SCALING_ADVICE}"
        )
    elif run.reason == "diverged":
        message = (
            f"A member diverged after {n_iter} iterations; the members of iteration "
            f"{run.best_iter} are kept. {_SCALING_ADVICE}"
        )
    elif best.out_of_bag_loss > limits.out_of_bag and not is_hopeless:
        message = (
            "Even at the best iteration, the members' out-of-bag loss is far worse "
            "than a constant's. Look for unscaled inputs, overconfident probabilities, "
            "extreme outliers, or columns that hardly vary within a resample, such as "
            "more principal components than half the rows."
        )
    elif is_cut_short:
        cure = "Raise max_iter, or the base's learning rate if it has one."
        if best.out_of_bag_loss > limits.guess:
            cure = (
                "It is worse than a constant's, most often because of unscaled inputs. "
                f"{_SCALE}, or raise max_iter."
            )
        message = (
            f"The estimated error was still falling at max_iter={run.max_iter}. {cure}"
            " For a blend, list a wrapper with a higher max_iter in its estimators."
        )
    else:
        return
    notify(ConvergenceWarning(message))


def _is_learning(run: Run) -> bool:
    """Tell a poor start, which improves steadily, from a member that bounces."""
    losses = [estimate.worst_training_loss for estimate in run.estimates]
    return len(losses) >= _STEPS_TO_SEE_A_TREND and bool((np.diff(losses) < 0).all())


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


class Job(NamedTuple):
    """A learner, with the rows to train it on and the reader that made their table."""

    rows: Dataset
    reader: Reader
    learner: Learner
    task: Task
    settings: Settings


class Curves(NamedTuple):
    """A run and its stop. A wrapper has each field as an attribute."""

    gamma_curve: np.ndarray
    gamma_se: np.ndarray
    train_curve: np.ndarray
    full_curve: np.ndarray
    test_curve: np.ndarray | None
    beta: float
    n_iter: int
    best_iter: int
    best_iter_range: tuple[int, int]
    best_gamma: float
    stop_reason: str | None


@dataclass(frozen=True, eq=False)
class Path:
    """One learner's members as they were at the stop, and all that is known of them."""

    reader: Reader
    members: list[Learner]
    samples: list[np.ndarray]  # each one's rows in the user's table, with repeats
    refit: Learner | None  # trained on all rows, for as long
    curves: Curves
    record: OutOfBag
    notices: tuple[str, ...] = ()  # of its training, within a blend


def train_path(
    job: Job, draw: Draw, test: Dataset | None = None
) -> tuple[Path, np.ndarray]:
    """Train a member on each resample of the user's rows, until the rule ends it.

    With the path comes the members' summed loss for each iteration and unit.
    """
    rows, reader, learner, task, settings = job
    table = replace(rows, X=reader.for_members(rows.X)).take(draw.kept)
    test = test and replace(test, X=reader.for_members(test.X))
    task = task.with_threshold(threshold_of(learner))
    trainer = make_trainer(clone(learner), task.working_task)
    scorer = _make_scorer(settings.scoring, task, trainer)
    loss = task.stopping_loss(trainer.loss()).for_targets(table.y, table.weights)
    run = _plan_run(settings, trainer, table, loss, scorer is not None)
    kind, units, unit_losses = settings.criterion, draw.units % MAX_UNITS, []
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

    y, params = task.working_targets(table.y, table.weights, table.params)
    watched = (table.X,) if test is None else (table.X, test.X)
    data = MemberData(table.X, y, params, np.arange(table.n_rows), watched)
    cohort = Cohort(trainer, data, batches, meter, settings.n_jobs)
    longest = max(1, _MEASUREMENT_BYTES // meter.bytes_per_iteration())
    run.follow(cohort, estimate, longest, settings.verbose)
    _report_ending(run)
    best = run.best_reports[:n_batches]
    responses = [each for report in best for each in report.observation.responses]
    gamma = np.array([each.gamma for each in run.estimates])
    deviations = np.array([each.deviations for each in run.estimates])
    refit = None
    if settings.refit:
        alone = Cohort(
            trainer, replace(data, eval_sets=()), [_on_all_rows(table, draw)]
        )
        refit = run_for(alone, run.best_iter)
    tests = [draw.kept[test] for _, test in draw.resamples]
    weights, y, units = map(draw.spread, (table.weights, table.y, draw.units))
    means = ByRows(*np.array([each.means for each in run.estimates]).T.copy())
    curves = Curves(
        gamma,
        standard_errors(deviations),
        means.in_bag,
        means.all_rows,
        None if test is None else means.test_set,
        criterion.beta,
        len(gamma),
        run.best_iter,
        plausible_range(gamma, deviations, is_r2=settings.scoring == "r2"),
        float(gamma[run.best_iter - 1]),
        run.reason,
    )
    members = [build() for report in best for build in report.builds]
    samples = [draw.kept[train] for train, _ in draw.resamples]
    record = OutOfBag(tests, responses, weights, task, loss, y, units)
    path = Path(reader, members, samples, refit, curves, record)
    return path, np.array(unit_losses[: len(gamma)])


def _plan_run(
    settings: Settings, trainer: Trainer, table: Dataset, loss: Loss, is_scored: bool
) -> Run:
    patience, min_iter, least_loss = settings.n_iter_no_change, 0, -np.inf
    if patience == "auto":
        patience, min_iter = trainer.patience, trainer.min_iter(table.X, table.weights)
    if patience is not None and not is_scored and isinstance(loss, LogLoss):
        # On separated classes the loss falls for ever. But n rows without a mistake do
        # not show that one is rarer than 1 in n.
        weights = table.weights * loss.row_factors(table.y, table.weights)
        least_loss = weights.min() / weights.sum()
    limits = LossLimits()  # overconfident probabilities can still rank well
    if not (is_scored and loss.gives_chances):
        limits = loss.limits(loss.encode(table.y), table.weights / table.weights.sum())
    return Run(settings.max_iter, patience, settings.tol, min_iter, least_loss, limits)


def _make_scorer(scoring: Scoring, task: Task, trainer: Trainer) -> ForeignScore | None:
    has_scorer = not (isinstance(scoring, str) and scoring == "loss")
    task.check_objective(trainer.objective(), has_scorer)
    if has_scorer:
        return adapt_scorer(scoring, task, hasattr(trainer.estimator, "predict_proba"))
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
