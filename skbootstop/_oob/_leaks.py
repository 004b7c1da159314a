"""Warnings about splits that would give a flattering or a flimsy estimate."""

from collections.abc import Iterable

import numpy as np

from .._tasks import Task
from .._utils.notices import notify, warn
from ..exceptions import LeakWarning
from ..resampling import BlockBootstrap, StratifiedBootstrap
from ..resampling._plans import BasePlan, Resample
from ._dataset import Dataset
from ._dependence import Dependence

# Below this share of out-of-bag rows for a member, the stop is mostly noise.
_FEW_LEFT_OUT = 0.1
# A smaller share of untested rows, or of rows with a twin in the bag, hardly
# moves the estimate.
_HARMLESS = 0.1
_TOO_LOW = "The error estimate will be too low."


def warn_of_untested(
    plan: object, splits: list[Resample], table: Dataset, task: Task
) -> None:
    """Warn of rows that are never out of bag."""
    counts = np.bincount(np.hstack([test for _, test in splits]), None, table.n_rows)
    is_untested, share = counts == 0, counts.mean() / len(splits)
    if isinstance(plan, StratifiedBootstrap):
        # No number of members leaves out a class of one row; it counts as a miss.
        is_untested &= ~task.is_alone(table.y)
    if is_untested.mean() <= _HARMLESS:
        return
    untested = f"{is_untested.sum()} of the {table.n_rows} rows are never out of bag"
    if share < _FEW_LEFT_OUT:
        warn(
            f"The plan leaves few rows out of bag: {share:.1%} for a member, and "
            f"{untested}. The stop will be noisy. Use a shorter gap, or more members."
        )
    # A holdout, or folds in time, leave rows untested on purpose.
    elif isinstance(plan, BasePlan) or counts.max() > 1:
        warn(
            f"{untested}, so the stop, the scores and the intervals know nothing of "
            f"them. Use more than {len(splits)} members: raise n_estimators, or the "
            "plan's n_splits."
        )


def warn_of_leak(
    plan: object,
    splits: list[Resample],
    table: Dataset,
    found: Iterable[tuple[Dependence, np.ndarray]],
) -> None:
    """Warn of the first leak in the user's own plan or groups."""
    if leak := _describe_leak(plan, splits, table) or _describe_split(found, splits):
        notify(LeakWarning(leak))


def _describe_leak(plan: object, splits: list[Resample], table: Dataset) -> str | None:
    if share_seen(np.arange(table.n_rows), splits):
        return f"resampling tests members on rows that they train on. {_TOO_LOW}"
    groups = table.group_codes()
    shared = None if groups is None else share_seen(groups, splits)
    keeps_runs = isinstance(plan, BlockBootstrap)
    if keeps_runs and shared is not None and shared <= _HARMLESS:
        return (
            "The runs in groups are so short that BlockBootstrap draws whole groups, "
            "as GroupBootstrap does. The scores then hold for new groups, and not for "
            "later rows of these. For those, shorten block_length and gap."
        )
    if shared and not keeps_runs:
        return (
            "resampling ignores groups: it trains and tests on rows of the same "
            f"group. Use GroupBootstrap, or resampling=None. {_TOO_LOW}"
        )
    return None


def _describe_split(
    found: Iterable[tuple[Dependence, np.ndarray]], splits: list[Resample]
) -> str | None:
    for dependence, labels in found:
        cure = "give them the same group, and a plan that follows groups"
        if dependence.date_column is not None:
            labels = np.argsort(np.argsort(labels, kind="stable")) // 2
            cure = "sort the rows by time and pass resampling=BlockBootstrap()"
        if share_seen(labels, splits) > _HARMLESS:
            return (
                f"{dependence.finding}, but the resamples part such rows. {_TOO_LOW} "
                f"To keep them together, pass neither resampling nor groups, or {cure}."
            )
    return None


def share_seen(labels: np.ndarray, splits: list[Resample]) -> float:
    """Return the share of test rows whose label also occurs in their training rows."""
    seen = [
        np.bincount(labels[train], minlength=len(labels))[labels[test]] > 0
        for train, test in splits
    ]
    return float(np.concatenate(seen).mean())
