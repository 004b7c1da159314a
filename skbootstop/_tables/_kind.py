"""What every kind of column does, with its doubtful cells and its optional parts.

1. A cell is doubtful if it is a gap, a wild number, unreadable text or a new label.
2. If training showed enough like it, it is learned: it has a flag or an indicator.
3. Otherwise it is unknown, and holds a plain fill that others may improve on.

Only a few yes-or-no choices rest on y, so they tell a member next to nothing
about the targets of its out-of-bag rows.
"""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
from scipy.special import bdtrc, fdtrc

from .._utils.notices import notify
from .._utils.numbers import reciprocal, unit_columns
from .._utils.typing import Matrix
from ..exceptions import DoubtfulCellsWarning
from ._cells import TEXT, Cells, listing, name_columns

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


class Offer(NamedTuple):
    """Some optional columns, and the chance at which they are taken if idle."""

    values: np.ndarray
    level: float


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
        self, selected: set[str], cells: Cells, weights: np.ndarray
    ) -> "Kind | None":
        """Return the kind to use, given the selected offers; None for plain numbers."""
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


_MAX_ROWS, _MAX_CLASSES, _MAX_CONTROLS = 5000, 10, 100
_ROWS_PER_CONTROL = 4
_ROUNDING = 1e-8

_Key = TypeVar("_Key", bound=Hashable)


def select_forward(
    offers: Mapping[_Key, Offer], others: Matrix, y: Any, rows: np.ndarray
) -> set[_Key]:
    """Return the offers that explain y beyond the other columns, and each other."""
    if len(rows) > _MAX_ROWS:
        rows = np.random.RandomState(0).choice(rows, _MAX_ROWS, replace=False)
    targets = unit_columns(_as_numbers(np.asarray(y)[rows]))
    basis = _span(unit_columns(_controls(others[rows], targets)))
    left = {key: unit_columns(offer.values[rows]) for key, offer in offers.items()}
    freedom, selected = len(rows) - 1, set[_Key]()
    while True:
        targets = _beyond(basis, targets)
        left = {key: _span(_beyond(basis, offer)) for key, offer in left.items()}
        freedom -= basis.shape[1]
        merits = {k: _merit(left[k], targets, freedom, offers[k].level) for k in left}
        if not any(merits.values()):
            return selected
        best = max(merits, key=merits.__getitem__)
        selected.add(best)
        basis = left.pop(best)


def curve_through(ranks: np.ndarray, degree: int) -> np.ndarray:
    """Return polynomials that stand in for what a learner makes of one column."""
    places = 2 * ranks / max(ranks.max(), 1) - 1
    return np.polynomial.legendre.legvander(places, degree)[:, 1:]


def _merit(span: np.ndarray, targets: np.ndarray, freedom: int, level: float) -> float:
    """Return 0 if chance could explain as much, and more for more in fewer columns."""
    if not 0 < (width := span.shape[1]) < freedom:
        return 0.0
    total = np.square(targets).sum(axis=0)
    gain = np.square(span.T @ targets).sum(axis=0)
    noise = np.maximum(total - gain, _ROUNDING) / (freedom - width)
    chance = fdtrc(width, freedom - width, gain / width / noise).min() * len(gain)
    return gain.sum() / np.sqrt(width) if chance < level else 0.0


def _as_numbers(y: np.ndarray) -> np.ndarray:
    """Return numbers as they are, and indicators of the commonest labels."""
    if y.dtype.names:
        return np.column_stack([y[name] for name in y.dtype.names]).astype(float)
    if y.dtype.kind == "f" or y.ndim > 1:
        return y.reshape(len(y), -1).astype(float)
    _, codes, counts = np.unique(y, return_inverse=True, return_counts=True)
    n_kept = 1 if len(counts) == 2 else _MAX_CLASSES
    return 1.0 * (codes[:, None] == np.argsort(-counts, kind="stable")[:n_kept])


def _controls(others: Matrix, targets: np.ndarray) -> np.ndarray:
    """Return the columns that go most with y, as many as leave rows for a test."""
    most = min(_MAX_CONTROLS, len(targets) // _ROWS_PER_CONTROL)
    if isinstance(others, np.ndarray):
        strength = abs(unit_columns(others).T @ targets).max(axis=1)
        return others[:, np.argsort(-strength)[:most]]
    scale = reciprocal(np.sqrt(others.power(2).sum(axis=0)))
    strength = abs(others.T @ targets).max(axis=1) * scale
    return others[:, np.argsort(-strength)[:most]].toarray()


def _beyond(basis: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return columns - basis @ (basis.T @ columns)


def _span(columns: np.ndarray) -> np.ndarray:
    """Return an orthonormal basis of columns whose lengths are at most 1."""
    squares, directions = np.linalg.eigh(columns.T @ columns)
    is_real = squares > _ROUNDING
    return columns @ (directions[:, is_real] / np.sqrt(squares[is_real]))
