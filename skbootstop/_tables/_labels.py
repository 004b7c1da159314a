"""Columns of labels, with or without an order, and columns that are ignored."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ._cells import LONG, NUMBERS, TEXT, Cells, read_value, respell, spell
from ._kind import (
    GAP,
    LEAST_ROWS,
    NEW_LABEL,
    Block,
    Kind,
    Layout,
    Offer,
    are_common,
    curve_through,
    doubts_in,
    other_kind,
)

_MAX_LEVELS = 128  # the rarest of a column's other labels share one indicator
_MANY_UNSEEN = 0.1  # the share of further training rows whose labels may be new
_CHEAP_ROWS = 20  # with so many rows for each, idle indicators cost little
_THIN_ROWS = 10  # with fewer, they cost an amount more than they could show
_CHANCE = 0.02  # that an idle order, or idle indicators, earn their place
NO_LEVEL = -1


@dataclass(frozen=True, eq=False)
class Ignored(Kind):
    """A column with a text of its own in nearly every row."""

    column: int

    def encode(self, cells: Cells) -> Block:
        nothing = np.empty((cells.numbers.shape[0], 0))
        return Block(nothing, nothing, np.empty((3, 0), np.intp))

    def layout(self) -> Layout:
        return Layout(np.empty(0, np.intp), [], np.empty(0, np.intp))

    def describe(self, column: int) -> tuple[str, str]:
        return "ignored", "Nearly every row has a text of its own."

    def places(self, cells: Cells, column: int) -> np.ndarray:
        return np.full(cells.numbers.shape[0], np.nan)


@dataclass(frozen=True, eq=False)
class Labels(Kind):
    """An indicator for each level, which is a label or all of the rare labels."""

    column: int
    levels: dict[str, int]  # of each known label; a gap is "", if gaps were common
    fill: np.ndarray  # each level's share, which stands in for an unknown cell
    rare: int  # the level of the rare labels, if any, which stands in for a new one

    def encode(self, cells: Cells) -> Block:
        labels, codes = self._read(cells)
        gap = -GAP if "" in self.levels else GAP
        causes = [NEW_LABEL * (t not in self.levels) if t else gap for t in labels]
        doubts = doubts_in(self.column, np.array(causes)[codes])
        return Block(self._values(labels)[codes], np.empty((len(codes), 0)), doubts)

    def layout(self) -> Layout:
        parts = self._parts()
        return Layout(np.full(len(parts), self.column), parts, np.empty(0, np.intp))

    def describe(self, column: int) -> tuple[str, str]:
        n_labels = len(self.levels.keys() - {""})
        text = f"It has {n_labels} label{'s' * (n_labels != 1)}"
        if (n_rare := len(self.levels) - len(self.fill) + 1) > 1:
            text += f", of which the {n_rare} rarest count as one"
        return "labels", f"{text}{', and a gap is one more' * ('' in self.levels)}."

    def places(self, cells: Cells, column: int) -> np.ndarray:
        labels, codes = self._read(cells)
        ranks = self._ranks()
        return np.array([ranks.get(text, np.nan) for text in labels])[codes]

    def unlearned(self, cells: Cells, rows: np.ndarray) -> set[int]:
        labels, codes = self._read(cells)
        is_new = np.array([text not in self.levels for text in labels])[codes[rows]]
        return {self.column} if is_new.mean() > _MANY_UNSEEN else set()

    def _ranks(self) -> dict[str, float]:
        labels = sorted(self.levels, key=lambda t: (t.isdigit() and len(t), t))
        return {text: i for i, text in enumerate(labels) if text}

    def _parts(self) -> list[str]:
        # Of two levels, one indicator says all.
        return ["indicator"] * (1 if len(self.fill) == 2 else len(self.fill))

    def _values(self, labels: list[str]) -> np.ndarray:
        levels = [self.levels.get(t, self.rare if t else NO_LEVEL) for t in labels]
        values = np.vstack([np.eye(len(self.fill)), self.fill])[levels]
        return values[:, 1:] if len(self.fill) == 2 else values

    def _read(self, cells: Cells) -> tuple[list[str], np.ndarray]:
        """Return the distinct labels as training spelled them, and each cell's code."""
        texts = cells.text(self.column).tolist()
        codes = {text: i for i, text in enumerate(dict.fromkeys(texts))}
        labels = [text if text in self.levels else self._find(text) for text in codes]
        # Numbers may be labels, but where no label was one, they are codes for labels.
        if (kind := cells.kind(self.column)) != TEXT and any(labels):
            are_numbers = (read_value(t)[1] == NUMBERS for t in self.levels if t)
            if not (any if kind == NUMBERS else all)(are_numbers):
                raise other_kind(cells, self.column, TEXT)
        return labels, np.fromiter(map(codes.get, texts), np.intp, len(texts))

    def _find(self, text: str) -> str:
        rounded = f"{read_value(text)[0]:.15g}"  # if training held long codes as floats
        unmet = rounded if rounded in self.levels else text
        return self._spellings.get(respell(text), unmet)

    @cached_property
    def _spellings(self) -> dict[str, str]:
        # A float stands for a long code, unless it would stand for several.
        floats = {text: spell(read_value(text)[0]) for text in self.levels}
        counts = Counter(floats.values())
        lone = {key: text for text, key in floats.items() if key and counts[key] == 1}
        return lone | {respell(text): text for text in self.levels}


@dataclass(frozen=True, eq=False)
class OrderedLabels(Labels):
    """Labels that also have a place on a line: a declared rank, or their number.

    The order of mere codes, like the indicators of a mere amount, gives a learner only
    noise to fit. But codes may matter only together with another column, which no test
    here sees, so they lose their indicators only if they prove to be a fine amount.
    """

    order: dict[str, float]
    middle: float
    is_declared: bool

    def describe(self, column: int) -> tuple[str, str]:
        used = "their order is used"
        if len(self.fill) > 2:
            used = "their order is used beside an indicator for each"
        return "ordered labels", f"It has {len(self.order)} labels, and {used}."

    def offers(self, cells: Cells) -> dict[str, Offer]:
        order, indicators = np.hsplit(self.encode(cells).values, [1])
        ranks = np.unique(order, return_inverse=True)[1].ravel()
        degree = np.clip(ranks.max() // 3, 1, 3)
        return {
            "order": Offer(curve_through(ranks, degree), _CHANCE),
            "indicators": Offer(indicators, _CHANCE),
        }

    def keeping(
        self, selected: set[str], cells: Cells, weights: np.ndarray
    ) -> Kind | None:
        if not (self.is_declared or "order" in selected):
            return Labels(self.column, self.levels, self.fill, self.rare)
        rows_each = np.count_nonzero(weights) / len(self.levels)
        if "indicators" in selected or (rows_each >= _CHEAP_ROWS and not selected):
            return self
        if not self.is_declared:
            is_amount = np.nanmax(abs(cells.column(self.column))) < LONG
            return None if is_amount and rows_each < _THIN_ROWS else self
        levels = {text: int(text == "") for text in self.levels}
        gaps = self.fill[self.levels[""]] if "" in levels else None
        fill = np.array([1.0] if gaps is None else [1 - gaps, gaps])
        return replace(self, levels=levels, fill=fill, rare=NO_LEVEL)

    def _ranks(self) -> dict[str, float]:
        return self.order

    def _parts(self) -> list[str]:
        return ["order", *(super()._parts() if len(self.fill) > 1 else [])]

    def _values(self, labels: list[str]) -> np.ndarray:
        order = [self.order.get(text, self.middle) for text in labels]
        values = np.column_stack([order, super()._values(labels)])
        return values[:, : len(self._parts())]


def fit_labels(cells: Cells, column: int, weights: np.ndarray) -> Labels:
    """Learn a column's labels, and any order, from the rows of positive weight."""
    rows = np.flatnonzero(weights)
    texts, weights = cells.text(column)[rows].tolist(), weights[rows]
    counts = Counter(texts)
    if not are_common(counts[""], len(rows)):
        del counts[""]
    by_count = sorted(counts, key=lambda text: (counts[text], text))
    own = [text for text in by_count[1 - _MAX_LEVELS :] if counts[text] >= LEAST_ROWS]
    levels = dict.fromkeys(by_count, len(own))
    levels |= {text: level for level, text in enumerate(sorted(own))}
    codes = np.array([levels.get(text, NO_LEVEL) for text in texts])
    shares = np.bincount(codes[codes >= 0], weights[codes >= 0])
    rare = len(own) if len(own) < len(counts) else NO_LEVEL
    labels = Labels(column, levels, shares / shares.sum(), rare)
    order = _find_order(cells, labels, rows)
    is_placed = np.array([text in order for text in texts])
    if len({order[text] for text in counts.keys() & order.keys()}) <= 2:
        return labels
    middle = np.average([order[t] for t in texts if t in order], 0, weights[is_placed])
    # A declared label that no row had still has its place in the order.
    levels = dict.fromkeys(order, NO_LEVEL) | levels
    is_declared = bool(cells.declared.get(column))
    return OrderedLabels(
        column, levels, labels.fill, rare, order, float(middle), is_declared
    )


def _find_order(cells: Cells, labels: Labels, rows: np.ndarray) -> dict[str, float]:
    """Return each label's declared rank, or else its number if most cells have one."""
    if declared := cells.declared.get(labels.column):
        return {labels._find(text): rank for rank, text in enumerate(declared) if text}
    numbers = cells.column(labels.column)[rows]
    is_number = ~np.isnan(numbers)
    if is_number.sum() <= cells.is_word(labels.column)[rows].sum():
        return {}
    if np.nanmax(abs(numbers)) >= LONG:  # codes, which floats would merge
        return labels._ranks()
    texts = cells.text(labels.column)[rows]
    return dict(zip(texts[is_number], numbers[is_number].tolist(), strict=True))
