"""The fitted members of one path, and the ways to ask them."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from sklearn.preprocessing import StandardScaler

from .._learners import respond_each
from .._tasks import Task
from .._utils.notices import hold_notices
from .._utils.typing import Learner, TableLike
from ._inputs import for_members


class Members(NamedTuple):
    """Every method takes X checked, and encoded if the fit's was."""

    each: list[Learner]
    refit: Learner | None
    task: Task
    scaler: StandardScaler | None  # for members that take the encoded table's matrix

    def respond(self, X: TableLike) -> np.ndarray:
        """Return the path's response: the refit's, or else the members' mean."""
        members = self.each if self.refit is None else [self.refit]
        with hold_notices(passing_on=True):  # once, and not once a member
            return np.asarray(sum(self._ask(members, X))) / len(members)

    def ask_all(self, X: TableLike) -> np.ndarray:
        """Stack the members' responses."""
        with hold_notices(passing_on=True):
            return np.stack(list(self._ask(self.each, X)))

    def ask_both(self, X: TableLike, n_members: int | None) -> np.ndarray:
        """Return for each row the path's response, and then the first members'."""
        asked = (
            self.each if self.refit is None else [self.refit, *self.each[:n_members]]
        )
        with hold_notices(passing_on=True):
            found = list(self._ask(asked, X))
        if self.refit is None:
            found = [np.asarray(sum(found)) / len(found), *found[:n_members]]
        return np.stack(found, axis=1)

    def ask_one(self, X: TableLike, position: int) -> np.ndarray:
        """Return one member's response."""
        (response,) = self._ask([self.each[position]], X)
        return response

    def _ask(self, members: list[Learner], X: TableLike) -> Iterable[np.ndarray]:
        return respond_each(members, for_members(X, self.scaler), self.task)
