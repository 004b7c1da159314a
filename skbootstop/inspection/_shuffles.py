"""Shuffles among each member's out-of-bag rows, and the members' responses to them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from .._learners import BaseLearner, state_of
from .._oob._record import OutOfBag
from .._tables import Encoded
from .._utils.rows import take_rows
from .._utils.typing import TableLike
from ..bootstrap._answers import ask_paths
from ..bootstrap._members import Members
from ._columns import with_columns_from
from ._training_data import Fitted

_HELD_RESPONSES = 2**21
_ROWS_AT_ONCE = 4096  # with their repeats; a kernel has a matrix of so many columns


@dataclass(frozen=True, eq=False)
class Shuffles:
    """Responses to these are stacked by repeat, then by member, then by row."""

    by_member: list[np.ndarray]  # each one's rows
    donors: np.ndarray  # for each repeat, the row that lends its value to each row

    @property
    def rows(self) -> np.ndarray:
        """Return all members' rows."""
        return np.concatenate(self.by_member)

    def repeats(self, some: slice) -> Self:
        """Keep some of the repeats."""
        return replace(self, donors=self.donors[some])

    def tables(self, X: Any, sets: list[list[int]]) -> Iterator[TableLike]:
        """Give the user's table with each set shuffled, and a row for each response."""
        table = take_rows(X, np.tile(self.rows, len(self.donors)))
        for columns in sets:
            yield with_columns_from(table, columns, X, self.donors.ravel())

    def ask(self, fitted: Fitted, table: TableLike) -> np.ndarray:
        """Return the responses to one of those tables."""
        entries = np.arange(self.donors.size).reshape(self.donors.shape)
        own = [each.ravel() for each in self.split(entries)]
        return fitted.ask(table, own)[np.concatenate(own).argsort()]

    def split(self, values: np.ndarray) -> list[np.ndarray]:
        """Cut what has the shape of `donors` into each member's part."""
        return np.hsplit(values, np.cumsum([len(each) for each in self.by_member])[:-1])


def draw_shuffles(
    record: OutOfBag, n_repeats: int, rng: np.random.RandomState
) -> Shuffles:
    """Permute each member's rows in one cycle, so that none keeps its value."""
    units = np.asarray(record.units)
    rows = [r if len(np.unique(units[r])) > 1 else r[:0] for r in record.rows]
    if not any(map(len, rows)):
        raise ValueError(
            "No member left out more than one row, group or block, so there is nothing "
            "to shuffle a column among. Fit with a plan that leaves out more."
        )

    def cycle(own: np.ndarray) -> np.ndarray:
        order = rng.permutation(len(own))
        return own[np.roll(order, 1)][order.argsort()]

    donors = [np.concatenate([cycle(own) for own in rows]) for _ in range(n_repeats)]
    return Shuffles(rows, np.array(donors))


def can_vary(fitted: Fitted, X: Any) -> bool:
    """Tell whether all learners are the package's own, on a dense encoded table."""
    return not (fitted.steps or ask_paths(fitted.ensemble, X, _is_foreign))


def quick_responses(
    fitted: Fitted, X: Any, sets: list[list[int]], shuffles: Shuffles
) -> Iterator[np.ndarray]:
    """Give the responses with each set shuffled, where `can_vary` allows.

    X is encoded once, and a learner changes only the set's terms of its sums. So
    the time for a column does not grow with the number of columns.
    """
    model = fitted.ensemble
    n_outputs = fitted.record.responses[0].shape[1]
    size = max(1, _HELD_RESPONSES // (shuffles.donors.size * n_outputs))
    asks = (
        partial(_vary, shuffles, sets[first : first + size])
        for first in range(0, len(sets), size)
    )
    return (response for ask in asks for response in ask_paths(model, X, ask))


def _is_foreign(members: Members, X: TableLike) -> np.ndarray:
    is_dense = isinstance(X, Encoded) and isinstance(X.matrix, np.ndarray)
    is_own = members.scaler is None and isinstance(members.each[0], BaseLearner)
    return np.array(not (is_dense and is_own))


def _vary(
    shuffles: Shuffles, sets: list[list[int]], members: Members, X: Any
) -> np.ndarray:
    """Return one path's responses for each set."""
    sources, (n_repeats, _) = X.encoding.sources(), shuffles.donors.shape
    encoded = [np.flatnonzero(np.isin(sources, columns)) for columns in sets]
    found, size = [], max(1, _ROWS_AT_ONCE // n_repeats)
    for member, rows, donors in zip(
        members.each, shuffles.by_member, shuffles.split(shuffles.donors), strict=True
    ):
        for part in (slice(i, i + size) for i in range(0, len(rows), size)):
            respond = state_of(member).varying(X.matrix[rows[part]])
            lenders = donors[:, part, None]
            found.append([respond(j, X.matrix[lenders, j]) for j in encoded])
    outputs = np.concatenate(found, axis=2)
    responses = members.task.from_taught(outputs.reshape(-1, outputs.shape[-1]))
    return responses.reshape(len(sets), shuffles.donors.size, -1)
