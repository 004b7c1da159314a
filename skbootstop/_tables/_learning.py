"""Learns an encoding from a training table."""

from dataclasses import replace
from typing import Any

import numpy as np

from ._dates import fit_dates
from ._doubts import count_doubts, describe_wild
from ._earning import find_earned
from ._encoding import Encoded, Encoding, join
from ._kind import WILD, Kind, warn_of_cells
from ._labels import Ignored, Labels, fit_labels
from ._numeric import fit_numbers
from ._reading import Cells
from ._roles import IGNORED, LABELS, assign_roles, find_asked
from ._separators import find_marks, without_separators
from ._values import DATES


def encode_new(
    cells: Cells,
    weights: np.ndarray,
    fences: bool,
    categorical_features: Any = None,
    y: Any = None,
) -> Encoded:
    """Learn an encoding from the rows of positive weight, and apply it to all.

    `y` only decides which optional parts are kept. Without it, a date has no cycles.
    """
    rows, asked = np.flatnonzero(weights), find_asked(cells, categorical_features)
    given, marks = cells, find_marks(cells, rows, {*asked, *cells.declared})
    cells = without_separators(given, marks)
    kinds = _fit_kinds(cells, assign_roles(cells, rows, asked), weights, fences)
    if y is not None:
        kinds = _keep_earned(kinds, cells, weights, fences, y, asked)
    kinds = _with_numbers(kinds, cells, weights, fences)
    is_coded = any(j in cells.spelled for j in {*asked, *cells.declared})
    is_numeric = not (
        given.texts or cells.time_kinds or is_coded or "," in marks.values()
    )
    encoding = Encoding(cells.names, tuple(kinds), is_numeric, decimal_marks=marks)
    encoded = encoding.apply(given)
    usual = count_doubts(encoded.doubts, rows, len(cells.names))
    if usual.counts[WILD].any():
        warn_of_cells(describe_wild(cells.names, encoded.doubts, weights > 0))
    for kind in kinds:
        if isinstance(kind, Labels):
            usual.expect_new_labels(kind.column, cells.text(kind.column)[rows])
    return replace(encoded, encoding=replace(encoded.encoding, usual=usual))


def _fit_kinds(
    cells: Cells, roles: dict[int, str], weights: np.ndarray, fences: bool
) -> list[Kind]:
    ignored = [j for j, role in roles.items() if role == IGNORED]
    if len(ignored) == len(cells.names):
        raise ValueError(
            f"X has nothing to learn from: nearly every row has a text of its own in "
            f"{cells.name(ignored)}. Convert it to numbers or categories."
        )
    return [
        *(fit_dates(cells, j, weights, fences) for j in roles if roles[j] == DATES),
        *(fit_labels(cells, j, weights) for j in roles if roles[j] == LABELS),
        *map(Ignored, ignored),
    ]


def _with_numbers(
    kinds: list[Kind], cells: Cells, weights: np.ndarray, fences: bool
) -> list[Kind]:
    """Read as numbers whatever no other kind reads."""
    taken = [j for kind in kinds for j in kind.columns]
    rest = np.delete(np.arange(len(cells.names)), taken)
    return [fit_numbers(cells, rest, weights, fences), *kinds] if len(rest) else kinds


def _keep_earned(
    kinds: list[Kind],
    cells: Cells,
    weights: np.ndarray,
    fences: bool,
    y: Any,
    asked: set[int],
) -> list[Kind]:
    offers = {
        (kind, name): part
        for kind in kinds
        for name, part in kind.offers(cells).items()
    }
    if not offers:
        return kinds
    on_trial = {kind for kind, _ in offers}
    every = _with_numbers(kinds, cells, weights, fences)
    others = [kind.encode(cells) for kind in every if kind not in on_trial]
    matrix = join(others) if others else np.empty((len(weights), 0))
    earned = find_earned(offers, matrix, y, np.flatnonzero(weights))
    earned |= {(kind, "indicators") for kind in on_trial if kind.column in asked}
    kept = [
        kind.keeping({name for owner, name in earned if owner is kind}, cells, weights)
        for kind in kinds
    ]
    if every is kinds and not any(kind is None or kind.layout().parts for kind in kept):
        return kinds  # a learner needs a column, however idle
    return [kind for kind in kept if kind is not None]
