"""Replacing one column of any table, in the container that it came in."""

from typing import Any

import numpy as np
from scipy import sparse

from .._utils.rows import is_frame
from .._utils.typing import TableLike


def as_columns(X: Any) -> Any:
    """Return X in a container that has columns."""
    if not (is_frame(X) or sparse.issparse(X) or isinstance(X, np.ndarray)):
        values = np.asarray(X)
        # A list that mixes numbers and text must not become all text.
        X = np.asarray(X, dtype=object) if values.dtype.kind in "SU" else values
    if len(X.shape) < 2:
        raise ValueError(
            f"Importance is measured by column, but X has shape {X.shape}. Fit on a "
            "table with a column for each input."
        )
    return X


def with_column_from(table: Any, column: int, donors: np.ndarray) -> TableLike:
    """Return a copy in which row i has the value of row ``donors[i]`` in a column."""
    if sparse.issparse(table):
        table = table.tocsr()
        parts = table[:, :column], table[:, [column]][donors], table[:, column + 1 :]
        return sparse.hstack(parts, format="csr")
    if hasattr(table, "with_columns"):
        return table.with_columns(table.to_series(column).gather(donors))
    if hasattr(table, "set_column"):  # Arrow
        return table.set_column(column, table.field(column), table[column].take(donors))
    changed = table.copy()
    if hasattr(table, "iloc"):
        # On the same index, so that pandas neither aligns the rows nor infers a type.
        changed.isetitem(column, table.iloc[donors, column].set_axis(table.index))
    else:
        changed[:, column] = table[donors, column]
    return changed
