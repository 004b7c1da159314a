"""Columns of numbers: wild cells become gaps, and gaps are filled and flagged."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from .._utils.typing import Matrix
from ._fences import Fences, fit_fences, with_levels
from ._kind import (
    GAP,
    LEAST_ROWS,
    UNREADABLE,
    WILD,
    Block,
    Kind,
    Layout,
    are_common,
    is_all_words,
    other_kind,
)
from ._reading import Cells
from ._values import NUMBERS, TEXT

_CHUNK_CELLS = 2**19  # sorted at a time
_MAX_MARKS = 16  # of a column, the commonest texts that get an indicator
# A sparse column with fewer stored values has no bulk to speak of, and is not sorted.
_LEAST_STORED_SHARE = 0.05
# With fewer known values, in a smaller share of the rows, a column is nearly empty. Its
# slope would fit the noise of those rows, and mislead wherever it is filled later.
_LEAST_KNOWN, _LEAST_KNOWN_SHARE = 10, 0.2


@dataclass(frozen=True, eq=False)
class NumberCoding:
    """What the training rows say of each column."""

    fill: np.ndarray  # the weighted median
    fences: Fences
    flagged: np.ndarray  # the columns that get an indicator of their gaps
    muted: tuple[int, ...] = ()  # the nearly empty ones, of which only flags are used

    def apply(self, numbers: Matrix, is_word: dict[int, np.ndarray]) -> Block:
        """Fill and flag; `is_word` tells which NaNs of some columns are no gaps."""
        flags = np.zeros((numbers.shape[0], len(self.flagged)))
        numbers = self._mute(numbers)
        if not isinstance(numbers, np.ndarray):
            values, where = numbers.data, numbers.indices
            (places,) = np.nonzero(~self.fences.hold(values, where))
            rows = np.searchsorted(numbers.indptr, places, side="right") - 1
            columns, found = where[places], values[places]
            filled = numbers.copy()
            filled.data[places] = self.fill[columns]
        else:
            is_usable = self.fences.hold(numbers)
            if is_usable.all():
                return Block(numbers, flags, np.empty((3, 0), np.intp))
            rows, columns = np.nonzero(~is_usable)
            found = numbers[rows, columns]
            filled = np.where(is_usable, numbers, self.fill)
        causes = np.where(np.isnan(found), GAP, WILD)
        for j, words in is_word.items():
            causes[(columns == j) & words[rows]] = UNREADABLE
        has_flag = np.isin(columns, self.flagged) & (causes != UNREADABLE)
        flags[rows[has_flag], np.searchsorted(self.flagged, columns[has_flag])] = 1
        causes[has_flag | np.isin(columns, self.muted)] *= -1
        return Block(filled, flags, np.array([rows, columns, causes]))

    def widened(self, numbers: Matrix, weights: np.ndarray) -> Self:
        """Move the fences out to hold the bulk of further training rows."""
        if np.isinf(self.fences.low).all():
            return self
        new = fit_coding(numbers, weights, True, {})
        return replace(self, fences=self.fences.widened(new.fences))

    def _mute(self, numbers: Matrix) -> Matrix:
        """Keep the gaps of nearly empty columns, and set their values to zero."""
        if not self.muted:
            return numbers
        numbers = numbers.copy()
        if isinstance(numbers, np.ndarray):
            numbers[:, self.muted] *= 0
        else:
            numbers.data[np.isin(numbers.indices, self.muted)] *= 0
        return numbers


@dataclass(frozen=True, eq=False)
class Numbers(Kind):
    """Any number of columns of numbers or durations, which are handled at once."""

    positions: np.ndarray
    coding: NumberCoding
    time_kinds: dict[int, str]
    empty: frozenset[int]  # the columns that held nothing, and take anything later
    spelled: frozenset[int]  # those whose numbers came as text
    marks: list[tuple[int, str]]  # texts such as "<0.1" that get an indicator

    @property
    def columns(self) -> Sequence[int]:
        return self.positions.tolist()

    def encode(self, cells: Cells) -> Block:
        filled, flags, doubts, _ = self._fill(cells, self._find_words(cells))
        if self.marks:
            is_marked = [cells.text(j) == text for j, text in self.marks]
            for (j, _), marked in zip(self.marks, is_marked, strict=True):
                doubts[2, (doubts[1] == j) & marked[doubts[0]]] = -UNREADABLE
            filled = np.column_stack([filled, *is_marked])
        return Block(filled, flags, doubts)

    def layout(self) -> Layout:
        marked = np.array([j for j, _ in self.marks], np.intp)
        parts = ["number"] * len(self.positions) + ["indicator"] * len(marked)
        flagged = self.positions[self.coding.flagged]
        return Layout(np.r_[self.positions, marked], parts, flagged)

    def describe(self, column: int) -> tuple[str, str]:
        kind, own = self.time_kinds.get(column, NUMBERS), self._own(column)
        if column in self.empty:
            return "ignored", "It is empty."
        if own in self.coding.muted:
            return kind, "Too few values are known, so only the gaps are used."
        text = "Its numbers are used" if kind == NUMBERS else "It counts in days"
        if marks := [repr(mark) for j, mark in self.marks if j == column]:
            text += f", with an indicator for {' and for '.join(marks)}"
        return kind, f"{text}{', and gaps are flagged' * (own in self.coding.flagged)}."

    def places(self, cells: Cells, column: int) -> np.ndarray:
        values = cells.column(column)
        is_held = self.coding.fences.hold(values, self._own(column))
        return np.where(is_held, values, np.nan)

    def muted(self) -> list[int]:
        muted = self.positions[list(self.coding.muted)].tolist()
        return [j for j in muted if j not in self.empty]

    def widened(self, cells: Cells, weights: np.ndarray) -> Self:
        numbers = _take(cells.numbers, self.positions)
        return replace(self, coding=self.coding.widened(numbers, weights))

    def unlearned(self, cells: Cells, rows: np.ndarray) -> set[int]:
        muted = self.positions[list(self.coding.muted)].tolist()
        gained = {j for j in muted if not is_nearly_empty(cells.column(j)[rows])}
        return gained | (cells.texts.keys() & self.empty)

    def _own(self, columns: Any) -> Any:
        return np.searchsorted(self.positions, columns)

    def _fill(self, cells: Cells, is_word: dict[int, np.ndarray]) -> Block:
        is_word = {self._own(j): words for j, words in is_word.items()}
        block = self.coding.apply(_take(cells.numbers, self.positions), is_word)
        block.doubts[1] = self.positions[block.doubts[1]]
        return block

    def _find_words(self, cells: Cells) -> dict[int, np.ndarray]:
        """Return where columns hold text, and refuse those of another kind."""
        is_word = {}
        if odd := {*cells.texts, *cells.time_kinds, *self.time_kinds} - self.empty:
            odd.intersection_update(self.columns)
        for j in sorted(odd):
            was, now = self.time_kinds.get(j, NUMBERS), cells.kind(j)
            if now == TEXT:
                is_word[j] = cells.is_word(j)
                is_other = is_all_words(is_word[j], cells.column(j))
                if was != NUMBERS or (is_other and j not in self.spelled):
                    raise other_kind(cells, j, was)
            elif now != was and not np.isnan(cells.column(j)).all():
                raise other_kind(cells, j, was)
        return is_word


def fit_numbers(
    cells: Cells, columns: np.ndarray, weights: np.ndarray, fences: bool
) -> Numbers:
    """Learn some columns, given in order, from the rows of positive weight."""
    own = {j: i for i, j in enumerate(columns.tolist())}
    n_words, marks = {}, []
    for j in sorted(cells.texts.keys() & own.keys()):
        counts = Counter(sorted(cells.text(j)[cells.is_word(j) & (weights > 0)]))
        n_words[own[j]] = counts.total()
        marks += [(j, t) for t, n in counts.most_common(_MAX_MARKS) if n >= LEAST_ROWS]
    coding = fit_coding(_take(cells.numbers, columns), weights, fences, n_words, True)
    muted = columns[list(coding.muted)].tolist()
    return Numbers(
        columns,
        coding,
        {j: kind for j, kind in cells.time_kinds.items() if j in own},
        frozenset(j for j in muted if (cells.text(j)[weights > 0] == "").all()),
        frozenset([*cells.spelled, *cells.texts]),
        marks,
    )


def fit_coding(
    numbers: Matrix,
    weights: np.ndarray,
    fences: bool,
    n_words: dict[int, int],
    has_levels: bool = False,
) -> NumberCoding:
    """Learn from the rows of positive weight; `n_words` NaNs of a column are text."""
    if not weights.all():
        numbers, weights = numbers[weights > 0], weights[weights > 0]
    n_rows, n_columns = numbers.shape
    bounds, wanted = np.array(Fences.open(n_columns)), np.arange(n_columns)
    fill, n_gaps = np.zeros(n_columns), np.zeros(n_columns)
    is_muted = np.zeros(n_columns, bool)
    if not isinstance(numbers, np.ndarray):
        numbers = numbers.tocsc()
        is_full = np.diff(numbers.indptr) >= _LEAST_STORED_SHARE * n_rows
        wanted = np.flatnonzero(is_full | np.isnan(numbers.sum(axis=0)))
    size = max(1, _CHUNK_CELLS // n_rows)
    for start in range(0, len(wanted), size):
        part = wanted[start : start + size]
        chunk = numbers[:, part]
        chunk = chunk if isinstance(chunk, np.ndarray) else chunk.toarray()
        order = np.argsort(chunk, axis=0)
        ordered = np.take_along_axis(chunk, order, axis=0)
        if fences:
            found = fit_fences(ordered)
            bounds[:, part] = with_levels(found, ordered) if has_levels else found
        is_usable = Fences(*bounds).hold(ordered, part)
        below = np.cumsum(weights[order] * is_usable, axis=0)
        median = ordered[(2 * below >= below[-1]).argmax(axis=0), np.arange(len(part))]
        fill[part] = np.nan_to_num(median)
        n_gaps[part] = n_rows - is_usable.sum(axis=0)
        is_muted[part] = is_nearly_empty(chunk)
    n_gaps[list(n_words)] -= list(n_words.values())
    is_flagged = are_common(n_gaps, n_rows) & (n_rows - n_gaps >= LEAST_ROWS)
    fill[is_muted], muted = 0, tuple(np.flatnonzero(is_muted).tolist())
    return NumberCoding(fill, Fences(*bounds), np.flatnonzero(is_flagged), muted)


def is_nearly_empty(numbers: np.ndarray) -> np.ndarray:
    """Tell which columns have too few known values to learn a slope."""
    n_known = np.count_nonzero(numbers == numbers, axis=0)
    return n_known < min(_LEAST_KNOWN, _LEAST_KNOWN_SHARE * len(numbers))


def _take(numbers: Matrix, columns: np.ndarray) -> Matrix:
    if len(columns) == numbers.shape[1]:
        return numbers
    return numbers[:, columns] if sparse.issparse(numbers) else numbers.take(columns, 1)
