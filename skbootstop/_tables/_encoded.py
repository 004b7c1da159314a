"""A table that has been encoded once, for many learners to share."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from .._utils.rows import take_rows
from .._utils.typing import Matrix, TableLike
from ._reading import read_cells

if TYPE_CHECKING:
    from ._encoding import Encoding


@dataclass(frozen=True, eq=False)
class Encoded:
    """The package's own learners take this in place of the table that it stands for."""

    matrix: Matrix
    encoding: "Encoding"
    given: TableLike
    wild_rows: np.ndarray  # of `given`
    rows: np.ndarray | None = None  # of `given`, if some were taken

    @property
    def shape(self) -> tuple[int, int]:
        """Return the shape of the table, and not of its matrix."""
        return self.matrix.shape[0], self.encoding.n_columns

    def __len__(self) -> int:
        return self.matrix.shape[0]

    def __getitem__(self, rows: np.ndarray | slice) -> "Encoded":
        positions = np.arange(len(self)) if self.rows is None else self.rows
        return replace(self, matrix=self.matrix[rows], rows=positions[rows])


def as_given(X: TableLike) -> TableLike:
    """Return the table itself, in the container that it came in."""
    if not isinstance(X, Encoded):
        return X
    return X.given if X.rows is None else take_rows(X.given, X.rows)


def for_user_code(X: TableLike) -> TableLike:
    """Return the table for a scorer: as floats, if it holds only numbers."""
    if isinstance(X, Encoded) and X.encoding.is_numeric:
        return read_cells(as_given(X)).numbers
    return as_given(X)
