"""Finding and replacing columns of any table, in the container that it came in."""

from collections.abc import Iterable, Sequence
from numbers import Integral
from typing import Any

import numpy as np
from scipy import sparse

from .._tables import listing
from .._utils.rows import is_frame, take_rows
from .._utils.typing import TableLike


def as_columns(X: Any) -> Any:
    """Return X in a container that has columns."""
    if not (is_frame(X) or sparse.issparse(X) or isinstance(X, np.ndarray)):
        values = np.asarray(X)
        # A list that mixes numbers and text must not become all text.
        X = np.asarray(X, dtype=object) if values.dtype.kind in "SU" else values
    if len(X.shape) < 2:
        raise ValueError(
            f"Importance and effects are measured by column, but X has shape {X.shape}."
            " Fit on a table with a column for each input."
        )
    return X.tocsr() if sparse.issparse(X) else X


def names_in(X: Any) -> list[str]:
    """Name the columns for people; those of an array count from ``x0``."""
    return [str(name) for name in _keys(X)] or [f"x{j}" for j in range(X.shape[1])]


def find_columns(X: Any, wanted: Any) -> list[int]:
    """Return the positions of columns, given by names, positions, a mask or a slice."""
    keys, every = _keys(X), range(X.shape[1])
    if isinstance(wanted, slice):
        return list(every[wanted])
    is_list = isinstance(wanted, Iterable) and not isinstance(wanted, str)
    wanted = np.array(wanted).tolist() if hasattr(wanted, "dtype") else wanted
    wanted = list(wanted) if is_list else [wanted]
    if len(wanted) == len(every) and all(
        isinstance(w, bool | np.bool_) for w in wanted
    ):
        return np.flatnonzero(wanted).tolist()
    by_name = [keys.index(w) if keys.count(w) == 1 else None for w in wanted]
    by_position = [
        every[int(w)]
        if isinstance(w, Integral)
        and w is not bool(w)
        and -len(every) <= int(w) < len(every)
        else None
        for w in wanted
    ]
    if None not in by_name + by_position and by_name != by_position:
        raise ValueError(
            f"{wanted} may be names or positions, since X's columns are named by "
            "numbers. Name them by text, as X.columns = X.columns.astype(str) does."
        )
    found = by_name
    if None in by_name:
        found = [
            n if p is None else p for n, p in zip(by_name, by_position, strict=True)
        ]
    if lost := [repr(w) for w, j in zip(wanted, found, strict=True) if j is None]:
        has = f"{listing('column', list(map(repr, keys)))}" if keys else "no names"
        raise ValueError(
            f"X has no single {listing('column', lost)}. It has {has}, at positions 0 "
            f"to {every[-1]}."
        )
    return list(dict.fromkeys(found))  # type: ignore[arg-type]


def values_in(table: Any, column: int, rows: np.ndarray) -> list[Any]:
    """Return some cells of a column as plain values."""
    part = take_rows(table, rows)
    if hasattr(part, "iloc"):
        return part.iloc[:, column].tolist()
    if hasattr(part, "column_names"):  # Arrow
        return part[column].to_pylist()
    if hasattr(part, "to_series"):
        return part.to_series(column).to_list()
    return (part.toarray() if sparse.issparse(part) else part)[:, column].tolist()


def with_columns_from(
    table: Any, columns: Sequence[int], source: Any, donors: np.ndarray
) -> TableLike:
    """Return a copy whose row i has these columns of the source's row ``donors[i]``."""
    if sparse.issparse(table):
        is_taken = np.isin(np.arange(table.shape[1]), columns)
        both = sparse.hstack([table, source[donors]], format="csr")
        return both[:, np.arange(table.shape[1]) + is_taken * table.shape[1]]
    if hasattr(table, "with_columns"):
        return table.with_columns(source.to_series(j).gather(donors) for j in columns)
    if hasattr(table, "set_column"):  # Arrow
        for j in columns:
            table = table.set_column(j, table.field(j), source[j].take(donors))
        return table
    changed = table.copy()
    for j in columns:
        if hasattr(table, "iloc"):
            # On the same index, so that pandas neither aligns rows nor infers a type.
            changed.isetitem(j, source.iloc[donors, j].set_axis(table.index))
        else:
            changed[:, j] = source[donors, j]
    return changed


def _keys(X: Any) -> list[Any]:
    # Arrow's columns are its data.
    return list(getattr(X, "column_names", getattr(X, "columns", ())))
