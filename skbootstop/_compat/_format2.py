"""Format 2 kept no task, and read tables by rules that its models still follow."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.preprocessing import OneHotEncoder

from .._tables._cells import NUMBERS, Cells, translated
from .._tables._kind import (
    WILD,
    Block,
    Kind,
    describe_other_case,
    describe_wild,
    other_kind,
    warn_of_cells,
)
from .._tables._labels import NO_LEVEL, Ignored, Labels
from .._tables._numbers import Fences, NumberCoding, Numbers
from .._tables._table import Encoding, Table
from .._tasks import Classification, Regression, Task
from .._utils.typing import Params


class Roles(NamedTuple):
    """What the columns with text were used as."""

    categories: list[int]
    mixed: list[int]
    ignored: list[int]


class LabelCoding:
    """The one-hot coding of all columns of labels."""

    encoder: OneHotEncoder
    sources: np.ndarray  # for each of the encoder's outputs, its column of labels
    shares: np.ndarray  # and its mean

    def column(self, i: int) -> tuple[dict[str, int], np.ndarray]:
        """Return each label's indicator, and the indicators of a new label."""
        labels = self.encoder.categories_[i]
        rare = self.encoder.infrequent_categories_[i]
        fill = self.shares[self.sources == i]
        if rare is None:
            return {text: level for level, text in enumerate(labels)}, fill
        levels = dict.fromkeys(rare, len(fill) - 1)
        own = [text for text in labels if text not in levels]
        levels |= {text: level for level, text in enumerate(own)}
        return levels, np.eye(len(fill))[-1]


def _as_read_before(value: Any) -> Any:
    """Return what is read today as `value` was: "1_2" was 12, and b"a" no "a"."""
    if not isinstance(value, str | bytes):
        return float(value) if isinstance(value, int | np.integer) else value
    try:
        number = float(value if value.strip() else "nan")
    except ValueError:
        return str(value)
    is_word = np.isinf(number) or (np.isnan(number) and value.istitle())
    return str(value) if is_word else number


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
        is_text = np.isnan(cells.column(self.column))
        texts = np.where(is_text, cells.text(self.column), "0")
        labels, codes = np.unique(texts, return_inverse=True)
        return labels.tolist(), codes

    def unlearned(self, cells: Cells, rows: np.ndarray) -> set[int]:
        return set()


class OldEncoding(Encoding):
    """It knew no unknown cells, and warned of each doubtful one at once."""

    def apply(self, cells: Cells) -> Table:
        table = super().apply(cells)
        _warn_as_before(self.readers, self._reread(cells), table.doubts)
        return replace(table, unknown=None)

    def _reread(self, cells: Cells) -> Cells:
        return translated(cells, dict.fromkeys(cells.objects, _as_read_before))


class StoredEncoding:
    """Becomes an `Encoding`, or an `OldEncoding`, as it is loaded."""

    def __setstate__(self, state: Params) -> None:
        if "roles" in state:
            become(self, OldEncoding, _upgrade_encoding(state))
        else:  # format 3 flagged those that it had upgraded itself
            become(self, OldEncoding if state.pop("is_old") else Encoding, state)


def become(loaded: object, kind: type, state: Params) -> None:
    """Turn an object that is being unpickled into one of today's class."""
    vars(loaded).update(state)
    loaded.__class__ = kind


def upgrade(estimator: BaseEstimator, state: Params) -> None:
    """Turn a state of format 2 into one of format 3."""
    if "oob_counts_" in state:
        task: Task = Regression()
        if "classes_" in state:
            task = Classification(state["classes_"], state.pop("_threshold", None))
        state["_out_of_bag"] = replace(state["_out_of_bag"], task=task)
    encoding = state.get("_encoding")
    if encoding is not None and "feature_names_in_" in state:  # it kept only positions
        encoding.__dict__["names"] = list(state["feature_names_in_"])


def encoding_of_clean_numbers(n_columns: int) -> Encoding:
    """Return the encoding that changes nothing, and refuses gaps."""
    every, none = np.arange(n_columns), frozenset[int]()
    coding = NumberCoding(np.full(n_columns, np.nan), Fences.open(n_columns), every[:0])
    numbers = OldNumbers(every, coding, {}, none, none, [])
    return OldEncoding(range(n_columns), (numbers,), True)


def _upgrade_encoding(old: Params) -> Params:
    """Return an encoding's state, given that which release 0.2 stored."""
    (categories, mixed, ignored), times = old["roles"], old["time_kinds"]
    empty, spelled = frozenset(old["empty"].tolist()), old.get("spelled", frozenset())
    kinds: list[Kind] = [
        OldNumbers(old["numeric"], old["numbers"], times, empty, spelled | {*mixed}, [])
    ]
    for i, j in enumerate(categories + mixed):
        kind = OldMarks if j in mixed else OldLabels
        levels, fill = old["labels"].column(i)
        kinds.append(kind(j, levels, fill, NO_LEVEL))
    return {
        "names": range(old["n_columns"]),
        "readers": (*kinds, *map(Ignored, ignored)),
        "is_numeric": not (categories or mixed or ignored or times),
        "usual": None,
    }


def _warn_as_before(kinds: Sequence[Kind], cells: Cells, doubts: np.ndarray) -> None:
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
