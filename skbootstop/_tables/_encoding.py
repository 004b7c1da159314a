"""The whole way from a table's cells to a matrix, learned without looking at y.

The matrix has the numeric columns in their order, then the indicators of labels,
then the flags of gaps.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from .._utils.notices import warn
from .._utils.typing import Matrix
from ._changes import check_kinds
from ._encoded import Encoded
from ._fences import Fences
from ._labels import LabelCoding, Roles, assign_roles, fit_labels
from ._numeric import NumberCoding, fit_numbers
from ._reading import Cells, listing

_DESCRIBED_COLUMNS = 3


@dataclass(frozen=True, eq=False)
class Encoding:
    """How to turn tables like the training table into numbers."""

    n_columns: int
    roles: Roles
    time_kinds: dict[int, str]
    numeric: np.ndarray  # the columns that are used as numbers
    empty: np.ndarray  # those of them that held nothing, and take anything later
    numbers: NumberCoding
    labels: LabelCoding | None
    spelled: frozenset[int] = frozenset()  # the columns whose numbers came as text

    @classmethod
    def of_clean_numbers(cls, n_columns: int) -> "Encoding":
        """Return the encoding that changes nothing, and refuses gaps."""
        every, fences = np.arange(n_columns), Fences.open(n_columns)
        numbers = NumberCoding(np.full(n_columns, np.nan), fences, every[:0])
        return cls(n_columns, Roles([], [], []), {}, every, every[:0], numbers, None)

    @property
    def is_numeric(self) -> bool:
        """Tell whether the training table held plain numbers only."""
        return not (any(self.roles) or self.time_kinds)

    def apply(self, cells: Cells) -> Encoded:
        """Encode a later table, of as many columns."""
        check_kinds(self, cells)
        indicators = None
        if self.labels is not None:
            indicators = self.labels.apply(_labels_of(cells, self.roles))
        return self._join(cells, indicators, None)

    def widened(self, cells: Cells, weights: np.ndarray) -> "Encoding":
        """Move the fences out to hold the bulk of further training rows."""
        if np.isinf(self.numbers.fences.low).all():
            return self
        seen = _take(cells.numbers, self.numeric)
        new = fit_numbers(seen[weights > 0], weights[weights > 0], True)
        fences = self.numbers.fences.widened(new.fences)
        return replace(self, numbers=replace(self.numbers, fences=fences))

    def muted(self) -> list[int]:
        """Return the nearly empty columns of the table, whose values are not used."""
        return self.numeric[list(self.numbers.muted)].tolist()

    def sources(self) -> np.ndarray:
        """Return the column of the table behind each column of the matrix."""
        labelled = np.array(self.roles.categories + self.roles.mixed, np.intp)
        if self.labels is not None:
            labelled = labelled[self.labels.sources[self.labels.is_kept]]
        return np.r_[self.numeric, labelled, self.numeric[self.numbers.flagged]]

    def _join(
        self, cells: Cells, indicators: np.ndarray | None, weights: np.ndarray | None
    ) -> Encoded:
        filled, flags, wild = self.numbers.apply(_take(cells.numbers, self.numeric))
        if np.isnan(self.numbers.fill).any() and np.isnan(filled.sum()):
            raise ValueError(
                "Input X contains NaN, and this model was stored by a release that "
                "learned no values for gaps. Fit it again, or fill the gaps."
            )
        if len(wild := wild if weights is None else wild[weights[wild[:, 0]] > 0]):
            _warn_of_wild_cells(cells, wild[:, 0], self.numeric[wild[:, 1]])
        parts = [p for p in (filled, indicators, flags) if p is not None and p.shape[1]]
        matrix = parts[0]
        if len(parts) > 1 and sparse.issparse(filled):
            matrix = sparse.hstack(list(map(sparse.csr_array, parts)), format="csr")
        elif len(parts) > 1:
            matrix = np.hstack(parts)
        return Encoded(matrix, self, cells.given, wild[:, 0])


def encode_new(cells: Cells, weights: np.ndarray, fences: bool) -> Encoded:
    """Learn an encoding from the rows of positive weight, and apply it to all."""
    rows, n_columns = np.flatnonzero(weights), len(cells.names)
    roles = assign_roles(cells, rows)
    numeric = np.delete(np.arange(n_columns), roles.categories + roles.ignored)
    if len(roles.ignored) == n_columns:
        raise ValueError(
            f"X has nothing to learn from: nearly every row has a text of its own in "
            f"{cells.name(roles.ignored)}. Convert it to numbers or categories."
        )
    seen = _take(cells.numbers, numeric)
    seen = seen if len(rows) == len(weights) else seen[rows]
    numbers = fit_numbers(seen, weights[rows], fences)
    empty = (
        numeric[:0] if sparse.issparse(seen) else numeric[np.isnan(seen).all(axis=0)]
    )
    labels = indicators = None
    if roles.categories or roles.mixed:
        labels, indicators = fit_labels(_labels_of(cells, roles), weights)
        # The indicators of a mixed column already mark its gaps.
        has_flag = ~np.isin(numeric[numbers.flagged], roles.mixed)
        numbers = replace(numbers, flagged=numbers.flagged[has_flag])
    kinds, spelled = cells.time_kinds, frozenset(cells.spelled)
    encoding = Encoding(
        n_columns, roles, kinds, numeric, empty, numbers, labels, spelled
    )
    return encoding._join(cells, indicators, weights)


def _take(numbers: Matrix, columns: np.ndarray) -> Matrix:
    if len(columns) == numbers.shape[1]:
        return numbers
    return numbers[:, columns] if sparse.issparse(numbers) else numbers.take(columns, 1)


def _labels_of(cells: Cells, roles: Roles) -> np.ndarray:
    """Return the categories, and then each mixed column with "0" for any number."""
    columns = [cells.text(j) for j in roles.categories]
    for j in roles.mixed:
        columns.append(np.where(np.isnan(cells.numbers[:, j]), cells.text(j), "0"))
    return np.column_stack(columns)


def _warn_of_wild_cells(cells: Cells, rows: np.ndarray, columns: np.ndarray) -> None:
    distinct = np.unique(columns)
    places = [
        f"{cells.name([j])} at {listing('row', rows[columns == j].tolist())}"
        for j in distinct[:_DESCRIBED_COLUMNS]
    ]
    if len(distinct) > _DESCRIBED_COLUMNS:
        places.append(f"also {cells.name(distinct[_DESCRIBED_COLUMNS:])}")
    warn(
        "X has wild values, far outside the rest of their column in the training "
        f"data: {'; '.join(places)} (rows count from 0). They are treated as missing. "
        "If they are codes such as -999, replace them with NaN. If they are real, set "
        "wild_cells='keep' on the learner or the blend."
    )
