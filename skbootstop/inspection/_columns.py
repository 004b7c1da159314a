"""Finding and replacing columns of any table, in the container that it came in."""

from collections.abc import Sequence
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse

from .._tables import select_columns
from .._utils.rows import (
    as_table,
    column_names,
    columns_of,
    is_frame,
    is_pandas,
    take_rows,
)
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
    if is_frame(X):
        return list(map(str, column_names(X)))
    return [f"x{j}" for j in range(X.shape[1])]


def find_columns(X: Any, wanted: Any) -> list[int]:
    """Return the positions of columns, given by names, positions, a mask or a slice."""
    return select_columns(column_names(X) if is_frame(X) else range(X.shape[1]), wanted)


def values_in(table: Any, column: int, rows: np.ndarray) -> list[Any]:
    """Return some cells of a column as plain values."""
    part = take_rows(table, rows)
    if is_frame(part):
        return columns_of(part, [column])[0].to_list()
    return (part.toarray() if sparse.issparse(part) else part)[:, column].tolist()


def with_columns_from(
    table: Any, columns: Sequence[int], source: Any, donors: np.ndarray
) -> TableLike:
    """Return a copy whose row i has these columns of the source's row ``donors[i]``."""
    if sparse.issparse(table):
        is_taken = np.isin(np.arange(table.shape[1]), columns)
        both = sparse.hstack([table, source[donors]], format="csr")
        return both[:, np.arange(table.shape[1]) + is_taken * table.shape[1]]
    if is_frame(table) and not is_pandas(table):
        taken = columns_of(take_rows(source, donors), columns)
        frame = nw.from_native(as_table(table), eager_only=True)
        return frame.with_columns(taken).to_native()
    changed = table.copy()
    for j in columns:
        if is_pandas(table):
            # On the same index, so that pandas neither aligns rows nor infers a type.
            changed.isetitem(j, source.iloc[donors, j].set_axis(table.index))
        else:
            changed[:, j] = source[donors, j]
    return changed
