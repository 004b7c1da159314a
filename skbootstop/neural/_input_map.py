"""A network's inputs: each column straight, and a bent copy of each skewed one.

With both, it can learn a straight effect of a long-tailed column as well as a
logarithmic one. Stored models refer to `InputMap` by name: keep its module and fields.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from .._notices import warn
from .._typing import Matrix
from ._inputs import DenseInputs, Inputs, SparseInputs, row_slices
from ._scaling import ColumnMap, fit_column_map, fit_straight_and_bent


@dataclass(frozen=True, eq=False)
class InputMap:
    """In format 1, `columns` itself may bend, and there are no copies."""

    columns: ColumnMap
    skewed: np.ndarray
    bent: ColumnMap | None = None

    @property
    def width(self) -> int:
        """Count the inputs."""
        return len(self.columns.factor) + len(self.skewed)

    def warn_of_woken_columns(self, X: Matrix) -> None:
        """Warn if later rows vary where the first ones did not."""
        if not len(silenced := np.flatnonzero(self.columns.factor == 0)):
            return
        now = fit_column_map(X[:, silenced], np.ones(X.shape[0]), "standard")
        has_moved = ~np.isclose(now.origin, self.columns.origin[silenced])
        if (woken := (now.factor > 0) | has_moved).any():
            warn(
                f"Columns {silenced[woken].tolist()} were constant in the first call, "
                "which fixed the scaling, so they are ignored. Start with more rows, "
                "or scale X yourself and use scaling=None."
            )


def fit_input_map(
    X: Matrix, weights: np.ndarray, scaling: str | None, unskew: bool
) -> InputMap:
    """Fit the map to rows of positive weight."""
    if unskew and scaling == "standard":
        return InputMap(*fit_straight_and_bent(X, weights))
    return InputMap(fit_column_map(X, weights, scaling), np.arange(0))


def stack_inputs(
    maps: Sequence[InputMap], tables: Sequence[Matrix], rows: np.ndarray | None = None
) -> Inputs:
    """Map each member's table, or its own rows of it, and append the column of ones."""
    if not isinstance(X := tables[0], np.ndarray):
        (each,) = maps
        return _sparse_inputs(each, X if rows is None else X[rows[0]])
    n_rows = len(X) if rows is None else rows.shape[1]
    table = np.zeros((len(maps), n_rows, max(each.width for each in maps) + 1))
    table[..., -1] = 1
    for q, (each, X) in enumerate(zip(maps, tables, strict=True)):
        n_columns = X.shape[1]
        for part in row_slices(n_rows, 3 * n_columns):
            values = X[part] if rows is None else X[rows[q, part]]
            table[q, part, :n_columns] = each.columns.apply(values)
            if each.bent is not None:
                copies = each.bent.apply(values[:, each.skewed])
                table[q, part, n_columns : each.width] = copies
    return DenseInputs(table)


def _sparse_inputs(each: InputMap, X: sparse.csr_array) -> SparseInputs:
    parts = [each.columns.apply_sparse(X)]
    if each.bent is not None:
        parts.append(each.bent.apply_sparse(X[:, each.skewed]))
    parts.append((sparse.csr_array((X.shape[0], 1)), np.ones(1)))
    stored, offsets = zip(*parts, strict=True)
    return SparseInputs(sparse.hstack(stored, format="csr"), np.concatenate(offsets))
