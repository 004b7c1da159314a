"""Warnings about splits that would give a flattering or a flimsy estimate."""

from typing import Any

import numpy as np
from scipy import sparse

from .._notices import notify
from ..resampling import BlockBootstrap
from ..resampling._plans import Resample
from ._table import Table

# Below this share of out-of-bag rows for a member, the stop is mostly noise.
_FEW_LEFT_OUT = 0.1
# A smaller share of untested rows, or of duplicates, hardly moves the estimate.
_HARMLESS = 0.1


def warn_about_splits(plan: object, splits: list[Resample], table: Table) -> None:
    """Warn of the first kind of leak found, and of too few out-of-bag rows."""
    if leak := _describe_leak(plan, splits, table):
        notify(UserWarning(f"{leak} The error estimate will be too low."))
    counts = np.bincount(np.hstack([test for _, test in splits]), None, table.n_rows)
    share = counts.mean() / len(splits)
    if share < _FEW_LEFT_OUT and np.mean(counts == 0) > _HARMLESS:
        notify(
            UserWarning(
                f"The plan leaves few rows out of bag: {share:.1%} for a member, and "
                f"{np.mean(counts == 0):.0%} are never tested. The stop will be "
                "noisy. Use a shorter gap, or more members."
            )
        )


def _describe_leak(plan: object, splits: list[Resample], table: Table) -> str | None:
    if _share_seen(np.arange(table.n_rows), splits):
        return "resampling tests members on rows that they train on."
    groups = table.group_codes()
    keeps_runs = isinstance(plan, BlockBootstrap)
    if groups is not None and not keeps_runs and _share_seen(groups, splits):
        return (
            "resampling ignores groups: it trains and tests on rows of the same "
            "group. Use GroupBootstrap, or resampling=None."
        )
    if (share := _share_seen(_label_duplicates(table), splits)) > _HARMLESS:
        return (
            f"{share:.0%} of the out-of-bag rows have an exact duplicate in the bag. "
            "If they are copies and not separate observations, drop them or pass "
            "groups= to keep them together."
        )
    return None


def _share_seen(labels: np.ndarray, splits: list[Resample]) -> float:
    """Return the share of test rows whose label also occurs in their training rows."""
    seen = [
        np.bincount(labels[train], minlength=len(labels))[labels[test]] > 0
        for train, test in splits
    ]
    return float(np.concatenate(seen).mean())


def _label_duplicates(table: Table) -> np.ndarray:
    X: Any = table.X
    keys: Any
    if sparse.issparse(X):
        bounds = map(slice, X.indptr[:-1], X.indptr[1:])
        keys = (X.indices[row].tobytes() + X.data[row].tobytes() for row in bounds)
    elif isinstance(X, np.ndarray) and X.dtype != object:
        keys = (row.tobytes() for row in X)
    else:
        # As text, NaN equals NaN and any value can be hashed.
        rows = X if isinstance(X, list) else np.asarray(X)
        keys = (repr(row.tolist() if hasattr(row, "tolist") else row) for row in rows)
    targets = table.y.tolist() if table.y.ndim == 1 else map(tuple, table.y)
    digests = [hash(pair) for pair in zip(keys, targets, strict=True)]
    return np.unique(digests, return_inverse=True)[1]
