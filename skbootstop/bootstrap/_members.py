"""Asks a fitted ensemble's members again about the rows that they left out."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from .._utils.rows import take_rows
from .._utils.typing import TableLike
from ._ensemble import BaseEnsemble


def check_targets(model: BaseEnsemble, y: ArrayLike) -> np.ndarray:
    """Return y as the model's fit would hold it."""
    return model._check_targets(y)


def ask_members(
    model: BaseEnsemble, X: TableLike, rows: Sequence[np.ndarray]
) -> np.ndarray:
    """Stack each member's responses to its own rows of X, which is checked here."""
    checked = model._check_inputs(X)
    return np.concatenate(
        [
            model._ask_member(position, take_rows(checked, own))
            for position, own in enumerate(rows)
            if len(own)
        ]
    )
