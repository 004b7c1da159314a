"""Columns of numbers: outliers become gaps, and gaps are filled and flagged.

The gap is measured in spans of the bulk. A long tail earns a wider one, so counts,
lognormal columns and dilution series are left alone. On their short side the gap is
measured by that side's width. A usual code for "unknown", such as -999, needs a gap of
only one span, and none if it is the column's only negative value. A high value that
recurs, and looks like no code, is a level of the column.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from .._utils.numbers import varies
from .._utils.typing import Matrix
from ._cells import NUMBERS, TEXT, Cells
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

# For a symmetric bulk. In a Gaussian column of 200 rows, it is 33 deviations.
_SPANS = 6.0
_LEAST_SPANS = 0.1  # on the short side of even the most skewed column
_LONG_TAIL = 3.0  # the long side, over the short one
_LEAST_ROWS = 10  # fewer do not show where a column ends
# A pile has this share of its rows in this lowest share of its span, as counts do. What
# it has shown of its tail says little, so its fence is this many spans away.
_PILE_ROWS, _PILE_SPAN, _SPANS_OF_A_PILE = 2 / 3, 0.15, 50.0
# A bulk with fewer rows away from its commonest value has no true span either. It
# fences out one value at most, and as far away.
_LEAST_VARIED_ROWS = 5
# At most this many distinct values, or this share of them, can be wild.
_FEW_VALUES, _FEW_SHARE = 3, 0.1
# A common value beside a bulk of few levels is likely one more level of a design,
# unless it lies this many times further out.
_FEW_LEVELS, _COMMON_SHARE, _FURTHER = 10, 0.1, 3.0
# The usual codes for "unknown". 9 and 99 are too often real.
CODES = [-9, -99, *(sign * (10**k - 1) for k in range(3, 10) for sign in (-1, 1))]
# A level, such as a top dose, has so many rows and this share of them, and lies within
# so many widths of the fences. Surveys and instruments mean "unknown" by the rest.
_LEVEL_ROWS, _LEVEL_SHARE, _LEVEL_WIDTHS = 3, 0.01, 100
_LIKE_A_CODE = re.compile(r"9+[6-9]|6{2,}|7{2,}|8{2,}|255|32767|65535")


class Fences(NamedTuple):
    """For each column, the values beyond which any cell is wild, and a code is."""

    low: np.ndarray
    high: np.ndarray
    low_for_codes: np.ndarray
    high_for_codes: np.ndarray

    @classmethod
    def open(cls, n_columns: int) -> "Fences":
        """Return those that hold every number."""
        return cls(*np.outer([-1, 1, -1, 1], np.full(n_columns, np.inf)))

    def hold(self, values: np.ndarray, columns: Any = slice(None)) -> np.ndarray:
        """Tell which cells of a table, or of these columns, are known and not wild."""
        low, high, low_for_codes, high_for_codes = (each[columns] for each in self)
        is_held = (values >= low) & (values <= high)
        is_far = is_held & ((values < low_for_codes) | (values > high_for_codes))
        if is_far.any():
            is_held[is_far] = ~np.isin(values[is_far], CODES)
        return is_held

    def widened(self, other: "Fences") -> "Fences":
        """Move each fence out to the other's, unless that one is open."""
        outwards = (np.minimum, np.maximum) * 2
        return Fences._make(
            np.where(np.isinf(new), old, outer(old, new))
            for old, new, outer in zip(self, other, outwards, strict=True)
        )


def fit_fences(ordered: np.ndarray) -> Fences:
    """Fence in the bulk of each column; the columns are sorted, their gaps last."""
    if len(ordered) < _LEAST_ROWS:
        return Fences.open(ordered.shape[1])
    low, high = _outer_fences(ordered)
    is_plain = (ordered >= low) & (ordered <= high) & ~np.isin(ordered, CODES)
    least = ordered.min(axis=0, where=is_plain, initial=np.inf)
    most = ordered.max(axis=0, where=is_plain, initial=-np.inf)
    # Beside few levels, such as doses or prices, it may be one more.
    is_few = (is_plain[1:] & (ordered[1:] > ordered[:-1])).sum(axis=0) < _FEW_LEVELS
    with np.errstate(over="ignore", invalid="ignore"):
        reach = np.where(is_few, _SPANS, 1) * (most - least)
        near = np.where(least >= 0, np.maximum(least - reach, 0), least - reach)
        is_open = np.isinf(low) | ~(reach > 0)
        low_for_codes = np.where(is_open, -np.inf, near)
        return Fences(low, high, low_for_codes, np.where(is_open, np.inf, most + reach))


def with_levels(fences: Fences, ordered: np.ndarray) -> Fences:
    """Move the upper fences out beyond the values that recur too often for a slip."""
    high, least = fences.high.copy(), max(_LEVEL_ROWS, _LEVEL_SHARE * len(ordered))
    is_far = (ordered > high) & (ordered / _LEVEL_WIDTHS < high - fences.low)
    for j in np.flatnonzero(is_far.sum(axis=0) >= least):
        values, counts = np.unique(ordered[is_far[:, j], j], return_counts=True)
        for value in values[counts >= least]:
            if not _LIKE_A_CODE.fullmatch(f"{value:.9g}".replace(".", "")):
                high[j] = max(high[j], value + abs(value))
    return fences._replace(high=high)


def _outer_fences(ordered: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    columns = np.arange(ordered.shape[1])
    n_known = np.count_nonzero(ordered == ordered, axis=0)
    least, most = ordered[0], ordered[n_known - 1, columns]
    steps = np.diff(ordered, axis=0, prepend=ordered[:1])
    ranks = np.cumsum(steps > 0, axis=0)  # among the distinct values
    lower, upper = ((ranks >= (ranks[-1] + k) // 2).argmax(axis=0) for k in (0, 1))
    middle = ordered[lower, columns] / 2 + ordered[upper, columns] / 2
    most_rows = ordered[(_PILE_ROWS * n_known).astype(int), columns]
    low, high = _fences(least, middle, most)
    with np.errstate(over="ignore", invalid="ignore"):
        low, high = _around_pile(low, high, least, most_rows, most, ranks[-1] + 1)
        # Zero is the natural end of a positive column with a long tail.
        is_positive = (least > 0) & (most - middle > _LONG_TAIL * (middle - least))
        low = np.where(is_positive, np.maximum(low, 0), low)
    # We need look closer only where a step dwarfs another, and is either much of the
    # span or long beside its distance from the middle.
    with np.errstate(invalid="ignore"):
        inner = np.minimum(abs(ordered - middle), abs(ordered - steps - middle))
        spans = steps * np.where(steps > _SPANS * inner, 1 + 1 / _LEAST_SPANS, 4)
    shortest = np.where(steps > 0, steps, np.inf).min(axis=0)
    is_long = (spans > most - least) & (steps > 4 * shortest)
    for j in np.flatnonzero(is_long.any(axis=0)):
        if fenced := _fence_bulk(ordered[: n_known[j], j]):
            low[j], high[j] = fenced
    is_open = (n_known < _LEAST_ROWS) | ~varies(least, most)
    return np.where(is_open, -np.inf, low), np.where(is_open, np.inf, high)


def _fences(
    least: np.ndarray, middle: np.ndarray, most: np.ndarray, spans: float = _SPANS
) -> tuple[np.ndarray, np.ndarray]:
    span, lower, upper = most - least, middle - least, most - middle

    def reach(own: np.ndarray, other: np.ndarray) -> np.ndarray:
        short = np.maximum(2 * spans * own, _LEAST_SPANS * span)
        return np.where(own < other, short, spans * span * np.sqrt(span / (2 * other)))

    with np.errstate(all="ignore"):  # a constant column gets NaN
        return least - reach(lower, upper), most + reach(upper, lower)


def _around_pile(
    low: Any, high: Any, least: Any, most_rows: Any, most: Any, n_levels: Any
) -> tuple[np.ndarray, np.ndarray]:
    """Move the fences out if most rows lie at the low end of the values."""
    is_pile = (least >= 0) & (most_rows - least < _PILE_SPAN * (most - least))
    reach = _SPANS_OF_A_PILE * (most - least)
    # Beside a few levels, such as a floor of detection and its neighbours, 0 is "none".
    holds_zero = is_pile & (n_levels < _FEW_LEVELS) & (least < reach)
    return (
        np.where(holds_zero, np.minimum(low, 0), low),
        np.where(is_pile, np.maximum(high, most + reach), high),
    )


def _fence_bulk(column: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """Cut at long outer steps, and take the least bulk that fences out the rest."""
    values, counts = np.unique(column, return_counts=True)
    n_values, steps = len(values), np.diff(values)
    n_outer = min(max(_FEW_VALUES, int(_FEW_SHARE * n_values)), n_values - 2)
    # Each step over its distance from the middle, which may be zero.
    distances = abs(values - _middle(values))
    lengths = steps / (np.minimum(distances[:-1], distances[1:]) + steps.min())
    starts = 1 + np.argsort(-lengths[:n_outer])[:_FEW_VALUES]
    ends = n_values - 1 - np.argsort(-lengths[::-1][:n_outer])[:_FEW_VALUES]
    cuts = product([0, *starts], [n_values, *ends])
    for start, end in sorted(cuts, key=lambda cut: cut[1] - cut[0]):
        bulk, rows, spans = values[start:end], counts[start:end], _SPANS
        if not 0 < (n_cut := n_values - len(bulk)) <= n_outer:
            continue
        if rows.sum() - rows.max() < _LEAST_VARIED_ROWS:
            if n_cut > 1:
                continue
            spans = _SPANS_OF_A_PILE
        elif len(bulk) < _FEW_LEVELS and rows.sum() < (1 - _COMMON_SHARE) * len(column):
            spans *= _FURTHER
        low, high = _fences(bulk[0], _middle(bulk), bulk[-1], spans)
        most_rows = bulk[np.searchsorted(rows.cumsum(), _PILE_ROWS * rows.sum())]
        # One far value that recurs is a code, and not the end of a tail.
        if len(counts[end:]) != 1 or counts[end] == 1:
            low, high = _around_pile(low, high, bulk[0], most_rows, bulk[-1], len(bulk))
        if (values[:start] < low).all() and (values[end:] > high).all():
            return low, high
    return None


def _middle(values: np.ndarray) -> np.ndarray:
    return values[(len(values) - 1) // 2] / 2 + values[len(values) // 2] / 2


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
