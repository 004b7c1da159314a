"""Puts into words what a later table holds and the training table did not."""

from typing import NamedTuple

import numpy as np

from ._doubts import DESCRIBED_COLUMNS, count_doubts, describe_other_case, describe_wild
from ._encoding import Encoded, Encoding
from ._kind import GAP, NEW_LABEL, UNREADABLE, WILD, warn_of_cells
from ._labels import Labels
from ._reading import Cells, read_cells

_REAL_SHARE = 0.03  # of the rows
# Subjects: there are this many labels, and this share of the rows have a new one.
_MANY_LABELS, _NEARLY_ALL = 5, 0.5
# What pandas.read_csv turns into a gap unless it is told not to.
_READ_AS_GAPS = {"None", "NA", "N/A", "n/a", "NULL", "null", "#N/A", "<NA>"}


class _Finding(NamedTuple):
    """One cause of doubt in one column."""

    where: str
    share: float
    usual: float
    texts: list[str]
    labels: set[str]  # those that the column had in training


def describe_unknown(encoded: Encoded) -> list[str]:
    """Name the columns with far more doubtful cells than training had, and the cure.

    Nothing is said unless a real share of the rows is affected.
    """
    encoding, doubts = encoded.encoding, encoded.doubts
    if (usual := encoding.usual) is None or not doubts.size:
        return []
    rows = np.arange(len(encoded)) if encoded.rows is None else np.unique(encoded.rows)
    now = count_doubts(doubts, rows, encoding.n_columns)
    is_exceeded = usual.is_exceeded(now)
    doubts = doubts[
        :, is_exceeded[abs(doubts[2]), doubts[1]] & np.isin(doubts[0], rows)
    ]
    if len(np.unique(doubts[0])) < _REAL_SHARE * len(rows):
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
            shares = (each.counts[cause, j] / each.n_rows for each in (now, usual))
            found = (cells.name([j]), *shares, texts.tolist(), known.get(j, set()))
            lines.append(describe(_Finding._make(found)))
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
    if lost := sorted(found.labels & _READ_AS_GAPS):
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
