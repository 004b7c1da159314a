"""From the `resampling` parameter to each member's rows, with warnings of leaks."""

import copy
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state

from .._tables import Table
from .._tasks import Task
from .._utils.notices import notify, warn
from .._utils.numbers import SEED_LIMIT
from .._utils.rows import distinct_rows
from .._utils.typing import Resampling, Seed, Splitter
from .._utils.validation import check_memory
from ..exceptions import LeakWarning
from ..resampling import (
    DEFAULT_SPLITS,
    BasePlan,
    BlockBootstrap,
    DateBlocks,
    GroupBootstrap,
    Resample,
    StratifiedBootstrap,
    label_blocks,
    label_periods,
    with_undrawn,
)
from ._dependence import Dependence, find_dependence
from ._record import Dataset

_MEMBER_BYTES = 10_000

Plan = Splitter | list[Any]


@dataclass(frozen=True)
class Draw:
    """The resamples of one fit, as positions among the rows of positive weight."""

    resamples: list[Resample]
    seeds: list[int]
    full_seed: int  # for a model on all rows
    units: np.ndarray
    kept: np.ndarray  # where those rows lie among the `n_given` of the user's table
    n_given: int
    dependence: Dependence | None  # if the fit itself found what the units are

    def spread(self, values: np.ndarray) -> np.ndarray:
        """Place a value for each kept row in the user's table, with zeros between."""
        placed = np.zeros((self.n_given, *values.shape[1:]), values.dtype)
        placed[self.kept] = values
        return placed


def draw_resamples(
    given: Dataset,
    encoded: Table | None,
    task: Task,
    resampling: Resampling,
    n_members: int | None,
    random_state: Seed,
    takes_blocks: bool = True,
    default: Callable[[Dataset, Task], BasePlan | None] = lambda *_: None,
) -> Draw:
    """Resample the rows of positive weight, and warn of any leak.

    Without a plan and groups, rows that depend on each other are drawn together.
    `encoded` is the table in which to look for them. `default` may offer another
    plan than the usual one.
    """
    kept = np.flatnonzero(given.weights)
    table, rng = given.take(kept), check_random_state(random_state)
    plan_seed, full_seed = rng.randint(SEED_LIMIT, size=2).tolist()
    if encoded is not None and len(kept) < len(encoded):
        encoded = encoded[kept]
    found = find_dependence(table, encoded if table.groups is None else None, task)
    dependence = None
    if resampling is None and table.groups is None:
        dependence, labels = next(found, (None, None))
        if labels is not None and dependence and dependence.date_column is not None:
            if takes_blocks:
                resampling = DateBlocks(n_members or DEFAULT_SPLITS)
            else:
                labels = label_periods(labels)
        table, found = replace(table, groups=labels), iter(())
    if resampling is None and n_members is None:
        resampling = default(table, task)
    plan = _choose_plan(resampling, task.default_plan, n_members, table)
    # Our plans draw as if the other rows were absent; any other plan knows them all.
    seen = table if isinstance(plan, BasePlan) else given
    resamples = _split(plan, n_members, replace(seen, y=task.strata(seen.y)), plan_seed)
    seeds = rng.randint(SEED_LIMIT, size=len(resamples)).tolist()
    if dependence is None:
        leak = _describe_leak(plan, resamples, table)
        if leak := leak or _describe_split(found, resamples):
            notify(LeakWarning(leak))
    warn_of_untested(plan, resamples, table, task)
    units = _label_units(plan, table)
    return Draw(resamples, seeds, full_seed, units, kept, given.n_rows, dependence)


def _choose_plan(
    resampling: Resampling,
    default: type[BasePlan],
    n_members: int | None,
    table: Dataset,
) -> Plan:
    """Return a splitter of our own to seed, or a list of splits."""
    if resampling is None:
        kind = default if table.groups is None else GroupBootstrap
        return kind(n_members or DEFAULT_SPLITS)
    if not isinstance(resampling, str):
        if hasattr(resampling, "split"):
            return cast(Splitter, copy.deepcopy(resampling))
        if isinstance(resampling, Iterable):
            return list(resampling)
    raise ValueError(
        "resampling must be None, a splitter, or an iterable of (train, test) index "
        f"pairs; got {resampling!r}. The number of members is n_estimators."
    )


def _split(
    plan: Plan, n_members: int | None, table: Dataset, seed: int
) -> list[Resample]:
    kept = np.flatnonzero(table.weights)
    if not isinstance(plan, list):
        if hasattr(plan, "random_state") and plan.random_state is None:
            plan.random_state = seed
        # A stratifying splitter must not see the labels of weightless rows.
        stand_ins = np.full(table.n_rows, kept[0])
        stand_ins[kept] = kept
        data = table.X.original, table.y[stand_ins], table.groups
        if hasattr(plan, "get_n_splits"):
            _check_count(plan.get_n_splits(*data), n_members, table.n_rows)
        plan = list(plan.split(*data))
    _check_count(len(plan), n_members, table.n_rows)
    positions = np.full(table.n_rows, -1)
    positions[kept] = np.arange(len(kept))
    splits = [_check_split(pair, positions) for pair in plan]
    if not any(len(test) for _, test in splits):
        raise ValueError(
            "resampling leaves no out-of-bag rows, so the error cannot be estimated. "
            "Give splits whose test rows are not empty and not all of weight zero."
        )
    return splits


def _label_units(plan: Plan, table: Dataset) -> np.ndarray:
    """Give each row the number of its independent unit: a row, group or block."""
    if isinstance(plan, DateBlocks):
        return label_periods(table.groups)
    groups = table.group_codes()
    if isinstance(plan, BlockBootstrap):
        return label_blocks(plan, table.n_rows, groups)
    return np.arange(table.n_rows) if groups is None else groups


def tests_on_undrawn_rows(splits: Sequence[Resample], n_rows: int) -> bool:
    """Tell whether every member is tested on just the rows that it did not draw."""
    return all(
        np.array_equal(test, with_undrawn(train, n_rows)[1]) for train, test in splits
    )


def _check_count(n_splits: int, n_members: int | None, n_rows: int) -> None:
    if n_splits == 0:
        raise ValueError(
            "resampling holds no splits. A generator is spent after one fit: pass a "
            "list or the splitter itself."
        )
    if n_members not in (None, n_splits):
        raise ValueError(
            f"n_estimators={n_members} conflicts with the {n_splits} splits of "
            "resampling. Leave n_estimators=None."
        )
    check_memory(
        int(n_splits) * (_MEMBER_BYTES + 24 * n_rows),
        f"An ensemble of n_estimators={n_splits:,} members on {n_rows:,} rows",
    )


def _check_split(pair: Any, positions: np.ndarray) -> Resample:
    try:
        train, test = pair
    except (TypeError, ValueError):
        raise ValueError(
            "Each split of resampling must be a (train, test) pair of indices."
        ) from None
    train, test = (positions[_check_rows(r, len(positions))] for r in (train, test))
    train = train[train >= 0]
    if not len(train):
        raise ValueError(
            "A split of resampling has no training rows of positive weight."
        )
    return Resample(train, distinct_rows(test[test >= 0]))


def _check_rows(given: ArrayLike, n_rows: int) -> np.ndarray:
    rows = np.asarray(given)
    if rows.dtype == bool and rows.shape == (n_rows,):
        return np.flatnonzero(rows)
    if rows.shape == (0,):
        return rows.astype(np.intp)
    if rows.ndim != 1 or rows.dtype.kind not in "iu":
        raise ValueError(
            "The indices in resampling must be vectors of integers; got dtype "
            f"{rows.dtype} and shape {rows.shape}."
        )
    if rows.min() < 0 or rows.max() >= n_rows:
        raise ValueError(
            f"resampling has indices out of range: they run from {rows.min()} to "
            f"{rows.max()}, but X has rows 0 to {n_rows - 1}."
        )
    return rows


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


def _describe_leak(plan: object, splits: list[Resample], table: Dataset) -> str | None:
    """Name the first leak in the user's own plan or groups."""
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
