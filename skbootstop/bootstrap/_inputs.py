"""Turns the user's X into what a model's members take."""

from typing import Any

import numpy as np
from sklearn.utils.validation import validate_data

from .._tables import Encoding, read_cells
from .._utils.rows import count_rows, is_frame
from .._utils.typing import Learner, Params, TableLike


def check_inputs(
    model: Learner,
    X: TableLike,
    checks: Params | None,
    reset: bool,
    encoding: Encoding | None = None,
) -> TableLike:
    """Check X's names and width; encode it, clean it by `checks`, or leave it."""
    if encoding is not None:
        cells = read_cells(X)
        validate_data(model, X, reset=reset, skip_check_array=True)
        return encoding.apply(cells)
    if checks is None:
        if hasattr(X, "__array__") and not hasattr(X, "shape"):
            X = np.asarray(X)
        validate_data(model, X, reset=reset, skip_check_array=True)
        return X.tocsr() if hasattr(X, "tocsr") else X
    try:
        return validate_data(model, X, reset=reset, **checks)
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
