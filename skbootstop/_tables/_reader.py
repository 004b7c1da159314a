"""A model's reader of tables, which warns of rows that are unlike the training rows."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy.special import bdtrc
from sklearn.preprocessing import StandardScaler
from sklearn.utils import check_array

from .._utils.notices import hold_notices, notify
from .._utils.rows import as_table
from .._utils.typing import Params, TableLike
from ..exceptions import DoubtfulCellsWarning, UnfamiliarRowsWarning
from ._cells import Cells, listing, read_cells
from ._imputation import TrainingDistribution, by_pattern, dense_columns, over_draws
from ._kind import (
    DESCRIBED_COLUMNS,
    GAP,
    NEW_LABEL,
    UNREADABLE,
    WILD,
    count_doubts,
    describe_other_case,
    describe_wild,
    warn_of_cells,
)
from ._labels import Labels
from ._roles import validate_table
from ._table import Encoding, Table

_UNCHECKED: Params = {"skip_check_array": True}
_DOUBTFUL_SHARE = 0.03  # of the rows
# Subjects: there are this many labels, and this share of the rows have a new one.
_MANY_LABELS, _NEARLY_ALL = 5, 0.5
# What pandas.read_csv turns into a gap unless it is told not to.
_READ_AS_GAPS = {"None", "NA", "N/A", "n/a", "NULL", "null", "#N/A", "<NA>"}
ORDINARY, WILD_CELL, OUT_OF_RANGE, NEW_COMBINATION = range(4)
_BATCH_CELLS = 2**20
_SAMPLE = 250  # rows, which are enough to tell a share
# A real share is this large, and unlikely if one ordinary row in a hundred is flagged.
_REAL_SHARE, _USUAL_SHARE, _CHANCE = 0.05, 0.01, 0.011
_BLAMED_SHARE = 0.1  # of the unfamiliar rows, for a column to be named


@dataclass(frozen=True, eq=False)
class Reader:
    """Turns the user's X into a table, and that into the inputs of members."""

    encoding: Encoding | None = None  # unless the members get X as it is
    scaler: StandardScaler | None = None  # if they get the table's matrix
    checks: Params | None = None  # for ``check_array``, if they get X as an array
    training: TrainingDistribution | str = ""  # or why X has none
    imputes: bool = True  # whether an unknown cell is inferred from its row's others

    def read(self, model: Any, X: TableLike) -> Table:
        """Return a table, once its columns are found to be those of the model's fit."""
        if self.encoding is None:
            validate_table(model, X, reset=False, **self.checks or _UNCHECKED)
            return Table.as_given(X)
        cells = read_cells(X)
        validate_table(model, X, reset=False, **_UNCHECKED)
        return self.encoding.apply(cells)

    def read_new(self, model: Any, X: TableLike) -> Table:
        """Do the same, and warn once of whatever is unlike the training rows."""
        if isinstance(training := self.training, str):
            return self.read(model, X)
        with hold_notices() as of_reading:
            table = self.read(model, X)
        lines, unfamiliar = list(map(str, of_reading)), []
        # A base that gets the table as it is may take what the encoding refuses.
        refusals = () if self.encoding else (TypeError, ValueError)
        with hold_notices(), suppress(*refusals):
            encoded = table.encoded_by(training.encoding)
            in_use = encoded.doubts[:, training.is_used[encoded.doubts[1]]]
            lines += describe_unknown(replace(encoded, doubts=in_use))
            unfamiliar = _describe_unfamiliar(training, encoded)
        if lines or unfamiliar:
            kind = UnfamiliarRowsWarning if unfamiliar else DoubtfulCellsWarning
            notify(kind("\n".join(lines + unfamiliar)))
        return table

    def for_members(self, table: Table) -> Any:
        """Return the rows as this reader's members take them."""
        if self.encoding is not None:
            table = table.encoded_by(self.encoding)
            return table if self.scaler is None else self.scaler.transform(table.matrix)
        if self.checks is None:
            return table.original
        return check_array(as_table(table.original), input_name="X", **self.checks)

    def over_draws(
        self,
        table: Table,
        ask: Callable[[Table], np.ndarray],
        pool: Callable[[np.ndarray], np.ndarray] = lambda each: each.mean(axis=0),
    ) -> np.ndarray:
        """Answer each row; one with unknown cells, by pooling its imputations."""
        if not self.imputes or self.encoding is None or isinstance(self.training, str):
            return ask(table)
        return over_draws(self.training, table.encoded_by(self.encoding), ask, pool)

    def as_in_training(self, table: Table) -> Table | None:
        """Encode rows as the training distribution's were, if that can be done."""
        if not isinstance(self.training, str):
            with hold_notices(), suppress(TypeError, ValueError):
                return table.encoded_by(self.training.encoding)
        return None


class _Finding(NamedTuple):
    """One cause of doubt in one column."""

    where: str
    share: float
    usual: float
    texts: list[str]
    labels: set[str]  # those that the column had in training
    is_learned: bool  # whether training showed what such cells mean


def describe_unknown(encoded: Table) -> list[str]:
    """Name the columns with far more doubtful cells than training had, and the cure.

    Nothing is said unless a real share of the rows is affected.
    """
    encoding, doubts = encoded.encoding, encoded.doubts
    if (usual := encoding.usual) is None or not doubts.size:
        return []
    rows = np.arange(len(encoded)) if encoded.rows is None else np.unique(encoded.rows)
    now = count_doubts(doubts, rows, encoding.n_columns)
    is_exceeded = usual.is_exceeded(now)
    is_counted = np.isin(doubts[0], rows)
    doubts = doubts[:, is_counted & is_exceeded[abs(doubts[2]), doubts[1]]]
    if len(np.unique(doubts[0])) < _DOUBTFUL_SHARE * len(rows):
        return []
    cells = read_cells(encoded.given)
    known = {k.column: set(k.levels) for k in encoding.readers if isinstance(k, Labels)}
    lines = [describe_wild(cells.names, doubts)] if is_exceeded[WILD].any() else []
    for cause, what, describe in (
        (GAP, "gaps", _describe_gaps),
        (NEW_LABEL, "new labels", _describe_new_labels),
        (UNREADABLE, "unreadable text", _describe_text),
    ):
        columns = np.flatnonzero(is_exceeded[cause])
        columns = columns[np.argsort(-now.counts[cause, columns], kind="stable")]
        for j in columns[:DESCRIBED_COLUMNS]:
            own = doubts[:, (doubts[1] == j) & (abs(doubts[2]) == cause)]
            texts = cells.text(j)[own[0, np.argsort(own[2] < 0, kind="stable")]]
            share, was = (each.counts[cause, j] / each.n_rows for each in (now, usual))
            where, labels = cells.name([j]), known.get(j, set())
            is_learned = bool((own[2] < 0).any())
            found = _Finding(where, share, was, texts.tolist(), labels, is_learned)
            lines.append(describe(found))
        if len(rest := columns[DESCRIBED_COLUMNS:]):
            lines.append(f"It also has {what} in {cells.name(rest)}.")
    return lines


def warn_of_unlearned(
    encoding: Encoding, cells: Cells, weights: np.ndarray, woken: np.ndarray
) -> None:
    """Name the columns in which further training rows hold what cannot be learned.

    `woken` are the columns of the matrix of which the learner has found that.
    """
    columns = set(encoding.sources()[woken])
    columns |= encoding.unlearned(cells, np.flatnonzero(weights))
    if names := [cells.names[j] for j in sorted(columns)]:
        warn_of_cells(
            f"Columns {names} were constant in the first call, or lacked values that "
            "they have now. That call fixed the encoding and the scaling, so the new "
            "values are not learned. Start with more rows, or call fit."
        )


def _describe_gaps(found: _Finding) -> str:
    cure = "Supply the values, or fit again without the column."
    if found.is_learned:
        cure = f"Gaps there keep the meaning that they had in training. {cure}"
    if found.share < 1 and (lost := sorted(found.labels & _READ_AS_GAPS)):
        cure = (
            f"The label {lost[0]!r} was likely read as a gap: pass "
            "keep_default_na=False to pandas.read_csv."
        )
    return (
        f"X has gaps in {found.where} in {found.share:.0%} of its rows, against "
        f"{found.usual:.0%} in training. {cure}"
    )


def _describe_new_labels(found: _Finding) -> str:
    if text := describe_other_case(found.where, set(found.texts), found.labels):
        return text
    cure = "Spell them as in training, or fit again on rows that have them."
    if lost := sorted(_READ_AS_GAPS.intersection(found.texts)):
        cure = f"If {lost[0]!r} was read as a gap in training, read both tables alike."
    elif found.share >= _NEARLY_ALL and len(found.labels) >= _MANY_LABELS:
        cure = (
            "If they name subjects, the out-of-bag scores hold only for known ones: "
            "drop the column from X, and pass it to fit as groups=."
        )
    return (
        f"X has new labels in {found.where} in {found.share:.0%} of its rows, such as "
        f"{found.texts[0]!r}. {cure}"
    )


def _describe_text(found: _Finding) -> str:
    return (
        f"X has text in {found.where}, such as {found.texts[0]!r}, in "
        f"{found.share:.0%} of its rows. It cannot be read as the training values "
        "were, and counts as unknown. Write it as they were written, or name the "
        "column in categorical_features if it holds labels."
    )


def judge_rows(training: TrainingDistribution, table: Table) -> np.ndarray:
    """Return why each row's known cells are unfamiliar, and the column to blame."""
    size = max(1, _BATCH_CELLS // max(len(training.gaussian.columns), 1))
    starts = range(0, len(table), size)
    batches = [table] if len(starts) == 1 else (table[i : i + size] for i in starts)
    with np.errstate(over="ignore", invalid="ignore"):
        return np.hstack([_judge(training, each) for each in batches])


def count_unknown(training: TrainingDistribution, table: Table) -> np.ndarray:
    """Count each row's unknown cells, in the columns that the model uses."""
    if table.unknown is None:
        return np.zeros(len(table), np.intp)
    return (table.unknown > 0) @ training.is_used.astype(np.intp)


def _describe_unfamiliar(training: TrainingDistribution, table: Table) -> list[str]:
    """Say so if a real share of the rows is unfamiliar, wild cells aside."""
    if len(table) > _SAMPLE:
        table = table[np.random.default_rng(0).choice(len(table), _SAMPLE, False)]
    causes, columns = judge_rows(training, table)
    n_found = np.count_nonzero(causes > WILD_CELL)
    if n_found < _REAL_SHARE * len(table):
        return []
    if bdtrc(n_found - 1, len(table), _USUAL_SHARE) > _CHANCE:
        return []
    least = min(_BLAMED_SHARE * n_found, np.bincount(columns[causes > WILD_CELL]).max())
    encoding, reasons = training.encoding, []
    for cause, reason in (
        (OUT_OF_RANGE, "values far outside the training range of {}"),
        (NEW_COMBINATION, "values of {} that do not go with the rest of their row"),
    ):
        counts = np.bincount(columns[causes == cause], minlength=1)
        blamed = np.argsort(-counts, kind="stable")
        if names := [repr(encoding.names[j]) for j in blamed if counts[j] >= least]:
            reasons.append(reason.format(listing("column", names)))
    return [
        f"{n_found / len(table):.0%} of the rows of X are unlike the training rows, "
        f"with {' and '.join(reasons) or 'odd values in many columns'}. The scores and "
        "intervals do not hold for them. Check the units and the order of the columns, "
        "or fit again with rows like these. inspection.check_rows lists them."
    ]


def _judge(training: TrainingDistribution, table: Table) -> np.ndarray:
    """Return the causes and the columns. A plainer cause replaces a subtler one."""
    gaussian, findings = training.gaussian, np.zeros((2, len(table)), np.intp)
    Z = gaussian.standardize(table.matrix)
    # A later date is no new combination; its range alone judges it.
    for rows, causes in by_pattern(training, table):
        if len(own := np.flatnonzero((causes > 0) | training.is_trend)):
            Z[np.ix_(rows, own)] = gaussian.given_rest(Z[rows], own).mean
    pulls = gaussian.pulls(Z)

    def blame(cause: int, rows: np.ndarray, columns: np.ndarray | int) -> None:
        findings[0, rows], findings[1, rows] = cause, columns

    if (is_far := ~(np.einsum("nd,nd->n", Z, pulls) <= training.limit)).any():
        # The cell whose change would bring the row nearest.
        worst = (np.square(pulls[is_far]) / gaussian.precisions()).argmax(axis=1)
        worst = gaussian.columns[worst]
        blame(NEW_COMBINATION, is_far, training.encoding.sources()[worst])
    measured = np.flatnonzero(np.isfinite(training.bounds[0]))
    values = dense_columns(table.matrix, measured)
    low, high = training.bounds[:, measured]
    if (is_out := ((values < low) | (values > high)).any(axis=1)).any():
        excess = np.maximum(low - values[is_out], values[is_out] - high) / (high - low)
        worst = measured[excess.argmax(axis=1)]
        blame(OUT_OF_RANGE, is_out, training.encoding.sources()[worst])
    for j, (first, last) in training.periods.items():
        is_beyond = (table.days[j] < first) | (table.days[j] > last)
        blame(OUT_OF_RANGE, is_beyond, j)
    if table.unknown is not None:
        is_wild = (table.unknown == WILD).multiply(training.is_used)
        rows, columns = is_wild.nonzero()
        blame(WILD_CELL, rows, columns)
    return findings
