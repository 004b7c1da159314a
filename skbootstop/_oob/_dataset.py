"""A user's data, checked, with the rows of weight zero set aside."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._utils.rows import encode_groups, take_params, take_rows
from .._utils.typing import Params, TableLike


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
