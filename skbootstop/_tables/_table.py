"""A table as a value, and the encoding that turns its cells into a matrix.

The matrix has the numeric columns in their order, then the dates, then the labels,
and last the flags of gaps.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from .._utils.rows import count_rows, take_rows
from .._utils.typing import Matrix, TableLike
from ._cells import (
    DATES,
    Cells,
    find_marks,
    name_columns,
    read_cells,
    without_separators,
)
from ._dates import fit_dates
from ._kind import (
    WILD,
    Block,
    Kind,
    Usual,
    count_doubts,
    describe_wild,
    select_forward,
    warn_of_cells,
)
from ._labels import Ignored, Labels, fit_labels
from ._numbers import fit_numbers
from ._roles import IGNORED, LABELS, assign_roles, find_asked


@dataclass(frozen=True, eq=False)
class Encoding:
    """How to turn tables like the training table into numbers."""

    names: Sequence[Any]  # of the columns, or their positions
    readers: tuple[Kind, ...]
    is_numeric: bool  # whether the training table held plain numbers only
    usual: Usual | None = None  # the training table's doubtful cells
    decimal_marks: dict[int, str] | None = None  # of the columns of numbers as text

    @property
    def n_columns(self) -> int:
        """Count the columns of the table."""
        return len(self.names)

    def apply(self, cells: Cells) -> "Table":
        """Encode a table of as many columns."""
        cells = self._reread(cells)
        blocks = [kind.encode(cells) for kind in self.readers]
        matrix, doubts = join(blocks), np.hstack([block.doubts for block in blocks])
        unknown = None
        if (is_unknown := doubts[2] > 0).any():
            rows, columns, causes = doubts[:, is_unknown]
            shape = matrix.shape[0], self.n_columns
            unknown = sparse.csr_array((causes, (rows, columns)), shape, np.int8)
        days = {j: each for block in blocks for j, each in block.days.items()}
        return Table(matrix, self, cells.given, doubts, unknown, days)

    def widened(self, cells: Cells, weights: np.ndarray) -> "Encoding":
        """Move the fences out to hold the bulk of further training rows."""
        cells = self._reread(cells)
        readers = tuple(kind.widened(cells, weights) for kind in self.readers)
        return replace(self, readers=readers)

    def unlearned(self, cells: Cells, rows: np.ndarray) -> set[int]:
        """Return the columns in which further training rows hold what is dropped."""
        cells = self._reread(cells)
        return {j for kind in self.readers for j in kind.unlearned(cells, rows)}

    def muted(self) -> list[int]:
        """Return the nearly empty columns of the table, whose values are not used."""
        return sorted(j for kind in self.readers for j in kind.muted())

    def sources(self) -> np.ndarray:
        """Return the column of the table behind each column of the matrix."""
        sources, _, flagged = zip(*(k.layout() for k in self.readers), strict=True)
        return np.concatenate([*sources, *flagged])

    def parts(self) -> np.ndarray:
        """Say what each column of the matrix is.

        That is "number", "indicator", "order", "trend", "cycle" or "flag".
        """
        _, parts, flagged = zip(*(k.layout() for k in self.readers), strict=True)
        flags = ["flag"] * sum(map(len, flagged))
        return np.array([*(part for each in parts for part in each), *flags])

    def gap_columns(self) -> np.ndarray:
        """Return the matrix's flags, and its indicators of a gap among labels."""
        sources, parts = self.sources(), self.parts()
        is_gap = parts == "flag"
        for kind in self.readers:
            if isinstance(kind, Labels) and "" in kind.levels:
                # Counted from the end, since the first of two levels has no indicator.
                own = np.flatnonzero((sources == kind.column) & (parts == "indicator"))
                if (back := len(kind.fill) - kind.levels[""]) <= len(own):
                    is_gap[own[-back]] = True
        return np.flatnonzero(is_gap)

    def kinds(self) -> list[str]:
        """Name each column's kind.

        It is "numbers", "durations", "dates", "labels", "ordered labels" or "ignored".
        """
        return [kind.describe(j)[0] for j, kind in enumerate(self._owners())]

    def readings(self) -> list[str]:
        """Say in a sentence how each column is read."""
        return [kind.describe(j)[1] for j, kind in enumerate(self._owners())]

    def places(self, cells: Cells, column: int) -> np.ndarray:
        """Return numbers that sort a column's cells, with NaN for doubtful ones."""
        return self._owners()[column].places(self._reread(cells), column)

    def describe(self) -> list[str]:
        """Return a summary's lines."""
        names = self.names
        groups: dict[str, list[int]] = {}
        for j, kind in enumerate(self._owners()):
            groups.setdefault(kind.phrase(j), []).append(j)
        clauses = [f"{name_columns(names, js)} {how}" for how, js in groups.items()]
        if len(groups) == 1:
            clauses = [f"every column {next(iter(groups))}"]
        lines = [f"It reads {'; '.join(clauses)}."]
        if muted := self.muted():
            lines.append(
                f"Too few values are known in {name_columns(names, muted)}, so only "
                "the gaps there are used."
            )
        return lines

    def _owners(self) -> list[Kind]:
        owners = {j: kind for kind in reversed(self.readers) for j in kind.columns}
        return [owners[j] for j in range(self.n_columns)]

    def _reread(self, cells: Cells) -> Cells:
        return without_separators(cells, self.decimal_marks or {})


_AS_GIVEN = Encoding((), (), False)


@dataclass(frozen=True, eq=False)
class Table:
    """The user's rows, with their matrix. The package's own learners take it as X."""

    matrix: Matrix
    encoding: Encoding
    given: TableLike
    doubts: np.ndarray  # the row in `given`, column and cause of each doubtful cell
    unknown: "sparse.csr_array | None"  # the causes of those that are not learned
    # Each column of dates as days since 1970 or NaN, whatever the matrix shows of it.
    days: dict[int, np.ndarray]
    rows: np.ndarray | None = None  # of `given`, if some were taken
    is_drawn: bool = False  # whether its gaps hold draws, in place of a plain fill

    @classmethod
    def as_given(cls, X: Any) -> "Table":
        """Return a table whose matrix is empty, for a base that reads X itself."""
        if hasattr(X, "__array__") and not hasattr(X, "shape"):
            X = np.asarray(X)
        X, no_doubts = X.tocsr() if sparse.issparse(X) else X, np.empty((3, 0), np.intp)
        return cls(np.empty((count_rows(X), 0)), _AS_GIVEN, X, no_doubts, None, {})

    @cached_property
    def original(self) -> Any:
        """Return the rows in the container that they came in."""
        return self.given if self.rows is None else take_rows(self.given, self.rows)

    @cached_property
    def cells(self) -> Cells:
        """Read the rows. Each pixel of an image gets a column."""
        X = self.original
        return read_cells(X.reshape(len(X), -1) if getattr(X, "ndim", 2) > 2 else X)

    @property
    def numbers(self) -> Matrix:
        """Return the matrix or, if there is none, the cells with NaN for text."""
        return self.matrix if self.encoding.readers else self.cells.numbers

    def encoded_by(self, encoding: Encoding) -> "Table":
        """Return the same rows under this encoding."""
        return self if encoding is self.encoding else encoding.apply(self.cells)

    @property
    def shape(self) -> tuple[int, int]:
        """Return the shape of the table, and not of its matrix."""
        return self.matrix.shape[0], self.encoding.n_columns

    @property
    def wild_rows(self) -> np.ndarray:
        """Return the row in `given` of each wild cell."""
        return self.doubts[0, abs(self.doubts[2]) == WILD]

    def __len__(self) -> int:
        return self.matrix.shape[0]

    def __getitem__(self, rows: np.ndarray | slice) -> "Table":
        positions = np.arange(len(self)) if self.rows is None else self.rows
        unknown = None if self.unknown is None else self.unknown[rows]
        unknown = unknown if unknown is not None and unknown.nnz else None
        days = {j: each[rows] for j, each in self.days.items()}
        taken = self.matrix[rows], self.encoding, self.given, self.doubts
        return Table(*taken, unknown, days, positions[rows], self.is_drawn)


def join(blocks: Sequence[Block]) -> Matrix:
    """Put the values side by side, and then the flags."""
    parts = [block.values for block in blocks] + [block.flags for block in blocks]
    parts = [part for part in parts if part.shape[1]] or parts[:1]
    if len(parts) == 1:
        return parts[0]
    if any(map(sparse.issparse, parts)):
        return sparse.hstack(list(map(sparse.csr_array, parts)), format="csr")
    return np.hstack(parts)


def for_user_code(X: TableLike) -> TableLike:
    """Return a member's inputs for a scorer: a table of numbers becomes floats."""
    if not isinstance(X, Table):
        return X
    return X.cells.numbers if X.encoding.is_numeric else X.original


def encode_new(
    cells: Cells,
    weights: np.ndarray,
    fences: bool,
    categorical_features: Any = None,
    y: Any = None,
) -> Table:
    """Learn an encoding from the rows of positive weight, and apply it to all.

    `y` only decides which optional parts are kept. Without it, a date has no cycles.
    """
    rows, asked = np.flatnonzero(weights), find_asked(cells, categorical_features)
    given, marks = cells, find_marks(cells, rows, {*asked, *cells.declared})
    cells = without_separators(given, marks)
    kinds = _fit_kinds(cells, assign_roles(cells, rows, asked), weights, fences)
    if y is not None:
        kinds = _keep_selected(kinds, cells, weights, fences, y, asked)
    kinds = _with_numbers(kinds, cells, weights, fences)
    is_coded = any(j in cells.spelled for j in {*asked, *cells.declared})
    has_text = given.texts or is_coded or "," in marks.values()
    is_numeric = not (has_text or cells.time_kinds)
    encoding = Encoding(cells.names, tuple(kinds), is_numeric, decimal_marks=marks)
    encoded = encoding.apply(given)
    usual = count_doubts(encoded.doubts, rows, len(cells.names))
    if usual.counts[WILD].any():
        warn_of_cells(describe_wild(cells.names, encoded.doubts, weights > 0))
    for kind in kinds:
        if isinstance(kind, Labels):
            usual.expect_new_labels(kind.column, cells.text(kind.column)[rows])
    return replace(encoded, encoding=replace(encoded.encoding, usual=usual))


def _fit_kinds(
    cells: Cells, roles: dict[int, str], weights: np.ndarray, fences: bool
) -> list[Kind]:
    ignored = [j for j, role in roles.items() if role == IGNORED]
    if len(ignored) == len(cells.names):
        raise ValueError(
            f"X has nothing to learn from: nearly every row has a text of its own in "
            f"{cells.name(ignored)}. Convert it to numbers or categories."
        )
    return [
        *(fit_dates(cells, j, weights, fences) for j in roles if roles[j] == DATES),
        *(fit_labels(cells, j, weights) for j in roles if roles[j] == LABELS),
        *map(Ignored, ignored),
    ]


def _with_numbers(
    kinds: list[Kind], cells: Cells, weights: np.ndarray, fences: bool
) -> list[Kind]:
    """Read as numbers whatever no other kind reads."""
    taken = [j for kind in kinds for j in kind.columns]
    rest = np.delete(np.arange(len(cells.names)), taken)
    return [fit_numbers(cells, rest, weights, fences), *kinds] if len(rest) else kinds


def _keep_selected(
    kinds: list[Kind],
    cells: Cells,
    weights: np.ndarray,
    fences: bool,
    y: Any,
    asked: set[int],
) -> list[Kind]:
    offers = {(k, name): part for k in kinds for name, part in k.offers(cells).items()}
    if not offers:
        return kinds
    on_trial = {kind for kind, _ in offers}
    every = _with_numbers(kinds, cells, weights, fences)
    others = [kind.encode(cells) for kind in every if kind not in on_trial]
    matrix = join(others) if others else np.empty((len(weights), 0))
    selected = select_forward(offers, matrix, y, np.flatnonzero(weights))
    selected |= {(kind, "indicators") for kind in on_trial if kind.column in asked}
    names = {k: {name for owner, name in selected if owner is k} for k in kinds}
    kept = [kind.keeping(names[kind], cells, weights) for kind in kinds]
    if every is kinds and not any(kind is None or kind.layout().parts for kind in kept):
        return kinds  # a learner needs a column, however idle
    return [kind for kind in kept if kind is not None]
