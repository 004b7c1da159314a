"""Refuses, or warns of, what a later table holds and the training table did not."""

from typing import TYPE_CHECKING

import numpy as np

from .._utils.notices import warn
from ._numeric import is_nearly_empty
from ._reading import Cells

if TYPE_CHECKING:
    from ._encoding import Encoding

_MANY_UNSEEN = 0.1  # the share of further training rows whose labels may be new


def check_kinds(encoding: "Encoding", cells: Cells) -> None:
    """Compare each column's kind, and its labels, with those of the training table."""
    roles = encoding.roles
    for j in sorted({*cells.texts, *cells.time_kinds, *encoding.time_kinds}):
        was = "text" if j in roles.categories else encoding.time_kinds.get(j, "numbers")
        now = "text" if j in cells.texts else cells.time_kinds.get(j, "numbers")
        is_free = j in encoding.empty or j in roles.ignored
        is_allowed = now == was or (now == "text" and j in roles.mixed)
        if is_free or is_allowed or (cells.text(j) == "").all():
            continue
        if now != "text" or j not in encoding.spelled:
            raise _other_kind(cells, j, now, was)
        warn(
            f"X has text in {cells.name([j])}, such as {_first_text(cells, j)!r}, "
            "where the training rows had only digits. It counts as a gap. If the "
            "digits are labels, write a letter before each and fit again."
        )
    for j, labels in _known_labels(encoding).items():
        found = set(cells.text(j).tolist()) - {""}
        if j in cells.texts:
            _warn_of_other_case(cells, j, found - labels, labels)
        elif found and not (found & labels or any(map(_is_integer, labels))):
            # Numbers may be labels, but if none of them is, they are codes for labels.
            raise _other_kind(cells, j, "numbers", "text")


def warn_of_unlearned(
    encoding: "Encoding", cells: Cells, weights: np.ndarray, woken: np.ndarray
) -> None:
    """Name the columns in which further training rows hold what cannot be learned.

    `woken` are the columns of the matrix of which the learner has found that.
    """
    columns = set(encoding.sources()[woken]) | (set(encoding.empty) & set(cells.texts))
    for j, labels in _known_labels(encoding).items():
        found = cells.text(j)[weights > 0].tolist()
        if sum(text not in labels for text in found) > _MANY_UNSEEN * len(found):
            columns.add(j)
    for j in encoding.muted():
        values = cells.column(j)[weights > 0]
        if not (np.isnan(values).all() or is_nearly_empty(values)):
            columns.add(j)
    if names := [cells.names[j] for j in sorted(columns)]:
        warn(
            f"Columns {names} were constant in the first call, or lacked values that "
            "they have now. That call fixed the encoding and the scaling, so the new "
            "values are not learned. Start with more rows, or call fit."
        )


def _known_labels(encoding: "Encoding") -> dict[int, set[str]]:
    known = encoding.labels.encoder.categories_ if encoding.labels else []
    return dict(zip(encoding.roles.categories, map(set, known), strict=False))


def _is_integer(label: str) -> bool:
    return label.lstrip("-").isdigit()


def _first_text(cells: Cells, column: int) -> str:
    texts = cells.text(column)
    return texts[np.isnan(cells.numbers[:, column]) & (texts != "")][0]


def _warn_of_other_case(
    cells: Cells, column: int, unseen: set[str], labels: set[str]
) -> None:
    folded = {label.casefold(): label for label in sorted(labels)} if unseen else {}
    if texts := sorted(text for text in unseen if text.casefold() in folded):
        warn(
            f"X has {texts[0]!r} in {cells.name([column])}, where the training rows "
            f"had {folded[texts[0].casefold()]!r}. It counts as a new label. If the "
            "two are the same, spell them alike."
        )


def _other_kind(cells: Cells, column: int, now: str, was: str) -> ValueError:
    example = f", such as {_first_text(cells, column)!r}" if now == "text" else ""
    return ValueError(
        f"X has {now} in {cells.name([column])}{example}, but the model was fitted on "
        f"{was} there. Convert the column as the training data were."
    )
