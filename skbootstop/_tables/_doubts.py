"""Counts doubtful cells, and tells when a table has far more than training had."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.special import bdtrc

from ._kind import GAP, NEW_LABEL, UNREADABLE, WILD
from ._reading import listing, name_columns

DESCRIBED_COLUMNS = 3
# Far more is so many times as many, beyond chance. Gaps and new labels, which ordinary
# rows bring too, must also have grown by this share of the rows.
_TIMES, _CHANCE, _EXCESS = 2.5, 0.01, 0.025


class Usual(NamedTuple):
    """How many of a table's rows are doubtful, by cause and column."""

    counts: np.ndarray
    n_rows: int

    def expect_new_labels(self, column: int, texts: np.ndarray) -> None:
        """Expect as many as training had labels of one row (Good and Turing)."""
        counts = Counter(texts[texts != ""].tolist())
        self.counts[NEW_LABEL, column] = sum(n == 1 for n in counts.values())

    def is_exceeded(self, now: "Usual") -> np.ndarray:
        """Tell by cause and column whether a later table has far more."""
        # A gap or a label that training never met is less of a surprise in few rows.
        unmet = np.isin(np.arange(len(self.counts)), [GAP, NEW_LABEL])[:, None]
        rate = (self.counts + unmet / 2) / (self.n_rows + 1)
        enough = np.minimum(_TIMES * rate, (1 + rate) / 2).clip(rate + _EXCESS * unmet)
        is_far = now.counts / now.n_rows >= enough
        chance = bdtrc(np.maximum(now.counts - 1, 0), now.n_rows, rate)
        n_tests = np.where(self.counts, np.count_nonzero(self.counts), 1)
        return (now.counts > 0) & is_far & (chance * n_tests < _CHANCE)


def count_doubts(doubts: np.ndarray, rows: np.ndarray, n_columns: int) -> Usual:
    """Count the doubtful cells of these rows, learned or not."""
    counts = np.zeros((UNREADABLE + 1, n_columns), np.int32)
    if doubts.size:
        _, columns, causes = doubts[:, np.isin(doubts[0], rows)]
        np.add.at(counts, (abs(causes), columns), 1)
    return Usual(counts, len(rows))


def describe_wild(
    names: Sequence[Any], doubts: np.ndarray, is_counted: np.ndarray | None = None
) -> str:
    """Say where the wild cells are, in the rows that count."""
    is_wild = abs(doubts[2]) == WILD
    if is_counted is not None:
        is_wild &= is_counted[doubts[0]]
    rows, columns, _ = doubts[:, is_wild]
    distinct = np.unique(columns)
    places = [
        f"{name_columns(names, [j])} at {listing('row', rows[columns == j].tolist())}"
        for j in distinct[:DESCRIBED_COLUMNS]
    ]
    if len(distinct) > DESCRIBED_COLUMNS:
        places.append(f"also {name_columns(names, distinct[DESCRIBED_COLUMNS:])}")
    return (
        "X has wild values, far outside the rest of their column in the training "
        f"data: {'; '.join(places)} (rows count from 0). They are treated as missing. "
        "If they are codes such as -999, replace them with NaN. If they are real, set "
        "wild_cells='keep' on the learner or the blend."
    )


def describe_other_case(where: str, new: set[str], known: Any) -> str | None:
    """Name a new label that differs from a known one only in its capitals."""
    folded = {label.casefold(): label for label in sorted(known)} if new else {}
    if not (texts := sorted(text for text in new if text.casefold() in folded)):
        return None
    return (
        f"X has {texts[0]!r} in {where}, where the training rows had "
        f"{folded[texts[0].casefold()]!r}. It counts as a new label. If the two are "
        "the same, spell them alike."
    )
