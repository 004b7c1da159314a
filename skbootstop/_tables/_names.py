"""Finds the columns that a user names, and checks that they stay in their places."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from sklearn.utils.validation import validate_data

from .._utils.rows import as_table, column_names, is_frame
from ._reading import listing


def select_columns(names: Sequence[Any], wanted: Any) -> list[int]:
    """Return the positions of columns, given by names, positions, a mask or a slice."""
    names, every = list(names), range(len(names))
    if isinstance(wanted, slice):
        return list(every[wanted])
    is_name = isinstance(wanted, str) or (isinstance(wanted, tuple) and wanted in names)
    items = list(wanted) if isinstance(wanted, Iterable) and not is_name else [wanted]
    items = [each.item() if isinstance(each, np.generic) else each for each in items]
    if any(isinstance(each, bool) for each in items):
        if list(map(type, items)) != [bool] * len(names):
            raise ValueError(
                f"A mask needs a boolean entry for each of the {len(names)} columns."
            )
        return np.flatnonzero(items).tolist()
    by_name = [names.index(each) if names.count(each) == 1 else None for each in items]
    by_position = [
        every[each]
        if isinstance(each, int) and -len(every) <= each < len(every)
        else None
        for each in items
    ]
    if None not in by_name + by_position and by_name != by_position:
        raise ValueError(
            f"{items} may be names or positions, since X's columns are named by "
            "numbers. Name them by text, as X.columns = X.columns.astype(str) does."
        )
    found = by_name
    if None in by_name:
        found = [
            n if p is None else p for n, p in zip(by_name, by_position, strict=True)
        ]
    if lost := [repr(each) for each, j in zip(items, found, strict=True) if j is None]:
        has = f"It has {listing('column', list(map(repr, names)))}"
        raise ValueError(
            f"X has no single {listing('column', lost)}. "
            f"{'Its names need a frame' if names == list(every) else has}, and its "
            f"positions run from 0 to {every[-1]}."
        )
    return list(dict.fromkeys(found))  # type: ignore[arg-type]


def validate_table(model: Any, X: Any, *y: Any, reset: bool, **checks: Any) -> Any:
    """Do as ``validate_data``, which overlooks some frames and all names but text."""
    checked = validate_data(model, as_table(X), *y, reset=reset, **checks)
    now = list(map(str, column_names(X))) if is_frame(X) else None
    if reset:
        model._column_names = now
    was = getattr(model, "_column_names", None)  # which an older model lacks
    if now and was and now != was:
        # A frame made from an array has its positions for names, and those say nothing.
        is_unnamed = list(map(str, range(len(now)))) in (now, was)
        if set(now) == set(was) or not is_unnamed:
            j = np.not_equal(now, was).argmax()
            raise ValueError(
                "The feature names of X must be those of the fit, in the same order, "
                f"but position {j} has {now[j]!r} in place of {was[j]!r}."
            )
    return checked
