"""A user's data, checked, with the rows of weight zero set aside."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils.validation import validate_data

from .._tables import Encoding, read_cells
from .._utils.rows import count_rows, encode_groups, is_frame, take_params, take_rows
from .._utils.typing import Learner, Params, TableLike


@dataclass(frozen=True)
class Dataset:
    """The rows that take part in a fit."""

    X: TableLike
    y: np.ndarray
    weights: np.ndarray
    groups: Any
    params: Params

    @property
    def n_rows(self) -> int:
        """Count the rows."""
        return len(self.y)

    def group_codes(self) -> np.ndarray | None:
        """Number the groups from 0."""
        return encode_groups(self.groups, self.n_rows)

    def take(self, rows: np.ndarray) -> "Dataset":
        """Keep these rows, which are distinct and in order."""
        if len(rows) == self.n_rows:
            return self
        return Dataset(
            take_rows(self.X, rows),
            self.y[rows],
            self.weights[rows],
            None if self.groups is None else take_rows(self.groups, rows),
            take_params(self.params, rows, self.n_rows),
        )


def check_inputs(
    wrapper: Learner,
    X: TableLike,
    checks: Params | None,
    reset: bool,
    encoding: Encoding | None = None,
) -> TableLike:
    """Check X's names and width; encode it, clean it by `checks`, or leave it."""
    if encoding is not None:
        cells = read_cells(X)
        validate_data(wrapper, X, reset=reset, skip_check_array=True)
        return encoding.apply(cells)
    if checks is None:
        if hasattr(X, "__array__") and not hasattr(X, "shape"):
            X = np.asarray(X)
        validate_data(wrapper, X, reset=reset, skip_check_array=True)
        return X.tocsr() if hasattr(X, "tocsr") else X
    try:
        return validate_data(wrapper, X, reset=reset, **checks)
    except (TypeError, ValueError) as error:
        if not (names := _non_numeric_columns(X)):
            raise
        raise ValueError(
            f"The base needs numbers, but X has other values in {names}. Encode them "
            "in a Pipeline, and pass that Pipeline as the estimator; or use the "
            "default network, which takes them."
        ) from error


def _non_numeric_columns(X: Any) -> list[Any]:
    if not is_frame(X):
        return []

    def is_numeric(column: Any) -> bool:
        values = np.asarray(column.dropna() if hasattr(column, "dropna") else column)
        try:
            values.astype(float)
        except (TypeError, ValueError):
            return False
        return values.dtype.kind not in "mM"

    return [name for name in X.columns if not is_numeric(X[name])]


def check_same_length(X: TableLike, y: np.ndarray, names: str) -> None:
    """Refuse inputs and targets that do not pair up."""
    if count_rows(X) != len(y):
        raise ValueError(
            f"{names} have inconsistent numbers of samples: {count_rows(X)} and "
            f"{len(y)}."
        )
