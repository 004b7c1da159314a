"""From the `resampling` parameter to each member's training and test rows."""

import copy
from collections.abc import Iterable
from typing import Any

import numpy as np

from .._rows import distinct_rows
from .._validation import check_memory
from ..resampling import BlockBootstrap, GroupBootstrap
from ..resampling._plans import DEFAULT_SPLITS, BasePlan, Split, with_undrawn
from ._table import Table

_MEMBER_BYTES = 10_000


def choose_plan(
    resampling: Any, default: type[BasePlan], n_members: int | None, table: Table
) -> Any:
    """Return a splitter of our own to seed, or a list of splits."""
    if resampling is None:
        kind = default if table.groups is None else GroupBootstrap
        return kind(n_members or DEFAULT_SPLITS)
    if not isinstance(resampling, str):
        if hasattr(resampling, "split"):
            return copy.deepcopy(resampling)
        if isinstance(resampling, Iterable):
            return list(resampling)
    raise ValueError(
        "resampling must be None, a splitter, or an iterable of (train, test) index "
        f"pairs; got {resampling!r}. The number of members is n_estimators."
    )


def draw_splits(
    plan: Any, n_members: int | None, table: Table, kept: np.ndarray, seed: int
) -> list[Split]:
    """Return the splits, as positions among the `kept` rows of the table."""
    if isinstance(plan, BasePlan):
        # Drawn as if the other rows were absent; any other plan knows them all.
        table, kept = table.take(kept), np.arange(len(kept))
    if not isinstance(plan, list):
        if getattr(plan, "random_state", seed) is None:
            plan.random_state = seed
        # A stratifying splitter must not see the labels of weightless rows.
        stand_ins = np.full(table.n_rows, kept[0])
        stand_ins[kept] = kept
        data = table.X, table.y[stand_ins], table.groups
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


def label_units(plan: Any, table: Table) -> np.ndarray:
    """Give each row the number of its independent unit: a row, group or block."""
    groups = table.group_codes()
    if isinstance(plan, BlockBootstrap):
        return plan._label_blocks(table.n_rows, groups)
    return np.arange(table.n_rows) if groups is None else groups


def tests_on_undrawn_rows(splits: list[Split], n_rows: int) -> bool:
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


def _check_split(pair: Any, positions: np.ndarray) -> Split:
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
    return train, distinct_rows(test[test >= 0])


def _check_rows(given: Any, n_rows: int) -> np.ndarray:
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
