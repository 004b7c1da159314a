"""What every kind of column does, and the one policy for a doubtful cell.

1. A cell is doubtful if it is a gap, a wild number, unreadable text or a new label.
2. If training showed enough like it, it is learned: it has a flag or an indicator.
3. Otherwise it is unknown, and holds a plain fill that others may improve on.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np

from .._utils.notices import notify
from .._utils.typing import Matrix
from ..exceptions import DoubtfulCellsWarning
from ._earning import Offer
from ._reading import Cells
from ._values import TEXT

# Why a cell is doubtful. The code is negated if the model has learned what it means.
GAP, NEW_LABEL, WILD, UNREADABLE = 1, 2, 3, 4
# Gaps are learned from this many rows, or from this share of a small table. A flag
# that marks one row is never both trained and tested.
_ENOUGH_GAPS, _ENOUGH_SHARE, LEAST_ROWS = 10, 0.05, 2
_WHOLE_COLUMN = 5  # so many cells of text, and nothing else, are no slip


class Block(NamedTuple):
    """What a kind makes of its columns."""

    values: Matrix
    flags: np.ndarray
    doubts: np.ndarray  # the rows, table columns and causes; of shape (3, n_cells)
    days: Mapping[int, np.ndarray] = {}  # of each column of dates


class Layout(NamedTuple):
    """The table column and the part behind each value, and that behind each flag."""

    sources: np.ndarray
    parts: list[str]
    flagged: np.ndarray


class Kind:
    """How one or more columns of a table become columns of the matrix."""

    column: int  # of the table, unless the kind reads several

    @property
    def columns(self) -> Sequence[int]:
        """Return the columns of the table that this reads."""
        return [self.column]

    def encode(self, cells: Cells) -> Block:
        """Encode the training table or a later one; refuse a column of another kind."""
        raise NotImplementedError

    def layout(self) -> Layout:
        """Say what `encode` returns."""
        raise NotImplementedError

    def describe(self, column: int) -> tuple[str, str]:
        """Name a column's kind, and say in a sentence how it is read."""
        raise NotImplementedError

    def phrase(self, column: int) -> str:
        """Say how a column is read, in a few words that follow its name."""
        kind, _ = self.describe(column)
        return "not at all" if kind == "ignored" else f"as {kind}"

    def places(self, cells: Cells, column: int) -> np.ndarray:
        """Return numbers that sort a column's cells, with NaN for doubtful ones."""
        raise NotImplementedError

    def muted(self) -> list[int]:
        """Return the nearly empty columns, whose values are not used."""
        return []

    def widened(self, cells: Cells, weights: np.ndarray) -> Self:
        """Move any fences out to hold the bulk of further training rows."""
        return self

    def unlearned(self, cells: Cells, rows: np.ndarray) -> set[int]:
        """Return the columns in which further training rows hold what this drops."""
        return set()

    def offers(self, cells: Cells) -> dict[str, Offer]:
        """Return the optional parts, which have to earn their place."""
        return {}

    def keeping(
        self, earned: set[str], cells: Cells, weights: np.ndarray
    ) -> "Kind | None":
        """Return the kind to use, given the earned offers; None for plain numbers."""
        return self


def are_common(n_gaps: np.ndarray | int, n_rows: int) -> np.ndarray:
    """Tell whether so many training rows show what a gap means."""
    enough = max(LEAST_ROWS, min(_ENOUGH_GAPS, _ENOUGH_SHARE * n_rows))
    return np.greater_equal(n_gaps, enough)


def doubts_in(column: int, causes: np.ndarray) -> np.ndarray:
    """Return a block's doubts, given a cause or 0 for each cell of one column."""
    rows = np.flatnonzero(causes)
    return np.array([rows, np.full(len(rows), column), causes[rows]], np.intp)


def warn_of_cells(message: str) -> None:
    """Warn that cells may not be read as they are meant."""
    notify(DoubtfulCellsWarning(message))


def is_all_words(is_word: np.ndarray, numbers: np.ndarray) -> bool:
    """Tell a column that has turned into text from a few unreadable cells."""
    return bool(is_word.sum() >= _WHOLE_COLUMN and np.isnan(numbers).all())


def other_kind(cells: Cells, column: int, was: str) -> ValueError:
    """Return the error for a column that has changed its kind."""
    now, example = cells.kind(column), ""
    if now == TEXT:
        example = f", such as {cells.text(column)[cells.is_word(column)][0]!r}"
    return ValueError(
        f"X has {now} in {cells.name([column])}{example}, but the model was fitted on "
        f"{was} there. Convert the column as the training data were."
    )
