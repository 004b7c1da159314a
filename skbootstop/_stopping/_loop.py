"""The stopping loop. It knows neither the learner nor the criterion."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from tqdm.auto import tqdm

from .._tasks._losses import LossLimits
from .._utils.notices import notify
from .._utils.typing import Learner
from ..training._cohort import Cohort, Report
from ..training._trainer import DivergenceError
from ._criteria import Estimate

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


@dataclass(frozen=True)
class StoppingRule:
    """When to end. `patience` is None to run to `max_iter`."""

    max_iter: int
    patience: int | None
    tol: float
    min_iter: int  # past a plateau: patience ends no run sooner, or while it recovers


@dataclass
class Run:
    """The iterations so far, and the means to rebuild the best one's members."""

    estimates: list[Estimate] = field(default_factory=list)
    best_iter: int = 0
    best_reports: tuple[Report, ...] = ()
    last_gain: int = 0
    reason: str | None = None

    def at(self, iteration: int) -> Estimate:
        """Return the estimate after this many iterations."""
        return self.estimates[iteration - 1]


def run_until_stop(
    cohort: Cohort,
    criterion: Callable[[tuple[Report, ...]], Estimate | None],
    rule: StoppingRule,
    limits: LossLimits,
    bytes_per_iteration: int,
    verbose: bool,
) -> Run:
    """Advance the cohort until the rule ends it, and warn of a bad ending."""
    run = Run()
    longest = max(1, _MEASUREMENT_BYTES // bytes_per_iteration)
    bar = tqdm(total=rule.max_iter, desc="Training", disable=not verbose)
    with bar, np.errstate(over="ignore", invalid="ignore"):
        while run.reason is None:
            done = len(run.estimates)
            wanted = min(max(done, _EARLY_BLOCK), _LONGEST_BLOCK)
            if rule.patience is not None:
                # Patience cannot end sooner, so none of these steps is wasted.
                end = max(max(run.last_gain, 1) + rule.patience, rule.min_iter)
                wanted = min(wanted, max(end - done, 1))
            for reports in cohort.advance(wanted, min(longest, rule.max_iter - done)):
                _record(run, criterion(reports), reports, rule, limits)
                if run.reason is not None:
                    break
            if cohort.diverged and run.reason is None:
                run.reason = "diverged"
            if verbose and run.estimates:
                now, best = run.estimates[-1].gamma, run.at(run.best_iter).gamma
                bar.set_postfix(gamma=now, best=best, best_iter=run.best_iter)
                bar.update(len(run.estimates) - done)
    _report_ending(run, rule, limits)
    return run


def run_for(cohort: Cohort, n_iter: int) -> Learner:
    """Train a cohort of one for exactly this long, and return its member."""
    done = 0
    while done < n_iter:
        steps = cohort.advance(n_iter - done, n_iter - done)
        if cohort.diverged:
            raise DivergenceError(f"The refit on all rows diverged. {_SCALING_ADVICE}")
        done += len(steps)
    return steps[-1][0].builds[0]()


def _record(
    run: Run,
    estimate: Estimate | None,
    reports: tuple[Report, ...],
    rule: StoppingRule,
    limits: LossLimits,
) -> None:
    if estimate is None:
        run.reason = "diverged"
        return
    run.estimates.append(estimate)
    iteration = len(run.estimates)
    if iteration == 1 or estimate.gamma < run.at(run.best_iter).gamma:
        run.best_iter, run.best_reports = iteration, reports
    # Against the last gain and not the best, so that slow progress adds up.
    reference = run.at(run.last_gain).gamma
    if iteration == 1 or estimate.gamma < reference - rule.tol * abs(reference):
        run.last_gain = iteration

    loss, first_loss = estimate.worst_training_loss, run.at(1).worst_training_loss
    has_exploded = loss > max(_EXPLOSIVE_GROWTH * first_loss, limits.explosion)
    end = max(run.last_gain + (rule.patience or np.inf), rule.min_iter)
    before = run.at(iteration - 1).gamma
    is_recovering = rule.min_iter and estimate.gamma < before - rule.tol * abs(before)
    if has_exploded or loss > _BEYOND_RECOVERY * limits.explosion:
        run.reason = "diverged"
    elif iteration >= end and not is_recovering:
        run.reason = "patience"
    elif iteration == rule.max_iter:
        run.reason = "max_iter"


def _report_ending(run: Run, rule: StoppingRule, limits: LossLimits) -> None:
    n_iter = len(run.estimates)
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
            f"The estimated error was still falling at max_iter={rule.max_iter}. {cure}"
            " For a blend, list a wrapper with a higher max_iter in its estimators."
        )
    else:
        return
    notify(ConvergenceWarning(message))


def _is_learning(run: Run) -> bool:
    """Tell a poor start, which improves steadily, from a member that bounces."""
    losses = [estimate.worst_training_loss for estimate in run.estimates]
    return len(losses) >= _STEPS_TO_SEE_A_TREND and bool((np.diff(losses) < 0).all())
