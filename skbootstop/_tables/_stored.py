"""Rebuilds the encodings of releases 0.1 and 0.2 from kinds, with the same answers."""

from collections.abc import Sequence

import numpy as np

from .._compat._old_tables import as_read_before
from .._utils.typing import Params
from ._doubts import describe_other_case, describe_wild
from ._fences import Fences
from ._kind import WILD, Block, Kind, other_kind, warn_of_cells
from ._labels import NO_LEVEL, Ignored, Labels
from ._numeric import NumberCoding, Numbers
from ._reading import Cells, translated
from ._values import NUMBERS


class OldNumbers(Numbers):
    """Text was a gap where numbers had come as text, and refused elsewhere."""

    def encode(self, cells: Cells) -> Block:
        for j in sorted(self._find_words(cells).keys() - self.spelled):
            raise other_kind(cells, j, NUMBERS)
        block = self._fill(cells, {})
        if np.isnan(self.coding.fill).any() and block.doubts.size:
            raise ValueError(
                "Input X contains NaN, and this model was stored by a release that "
                "learned no values for gaps. Fit it again, or fill the gaps."
            )
        return block


class OldLabels(Labels):
    """A label was known by one spelling only."""

    def _find(self, text: str) -> str:
        return text


class OldMarks(OldLabels):
    """The text among a column's numbers, all of which had the label "0"."""

    def _read(self, cells: Cells) -> tuple[list[str], np.ndarray]:
        texts = np.where(
            np.isnan(cells.column(self.column)), cells.text(self.column), "0"
        )
        labels, codes = np.unique(texts, return_inverse=True)
        return labels.tolist(), codes

    def unlearned(self, cells: Cells, rows: np.ndarray) -> set[int]:
        return set()


def clean_numbers(n_columns: int) -> Numbers:
    """Return the kind that changes nothing, and refuses gaps."""
    every, none = np.arange(n_columns), frozenset[int]()
    coding = NumberCoding(np.full(n_columns, np.nan), Fences.open(n_columns), every[:0])
    return OldNumbers(every, coding, {}, none, none, [])


def upgrade(old: Params) -> Params:
    """Return an encoding's state, given that which release 0.2 stored."""
    (categories, mixed, ignored), times = old["roles"], old["time_kinds"]
    empty, spelled = frozenset(old["empty"].tolist()), old.get("spelled", frozenset())
    kinds: list[Kind] = [
        OldNumbers(old["numeric"], old["numbers"], times, empty, spelled | {*mixed}, [])
    ]
    for i, j in enumerate(categories + mixed):
        kind, (levels, fill) = (
            OldMarks if j in mixed else OldLabels,
            old["labels"].column(i),
        )
        kinds.append(kind(j, levels, fill, NO_LEVEL))
    return {
        "names": range(old["n_columns"]),
        "readers": (*kinds, *map(Ignored, ignored)),
        "is_numeric": not (categories or mixed or ignored or times),
        "usual": None,
        "is_old": True,
    }


def read_as_before(cells: Cells) -> Cells:
    """Read any text again, as release 0.2 did."""
    return translated(cells, dict.fromkeys(cells.objects, as_read_before))


def warn_as_before(kinds: Sequence[Kind], cells: Cells, doubts: np.ndarray) -> None:
    """Warn of any text among digits, label in other capitals, or wild cell."""
    labels = {kind.column: kind for kind in kinds if isinstance(kind, Labels)}
    for j in sorted(cells.texts.keys() & set(doubts[1].tolist())):
        where, texts = cells.name([j]), cells.texts[j][cells.is_word(j)].tolist()
        if j in labels:
            known = labels[j].levels.keys()
            if message := describe_other_case(where, set(texts) - known, known):
                warn_of_cells(message)
        elif kinds[0].describe(j)[0] == NUMBERS:
            warn_of_cells(
                f"X has text in {where}, such as {texts[0]!r}, where the training rows "
                "had only digits. It counts as a gap."
            )
    if (abs(doubts[2]) == WILD).any():
        warn_of_cells(describe_wild(cells.names, doubts))
