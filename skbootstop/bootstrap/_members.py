"""The fitted members of one path, and the ways to ask them."""

from typing import NamedTuple

import numpy as np

from .._learners import respond_each
from .._tasks import Task
from .._utils.notices import hold_notices
from .._utils.typing import Learner, TableLike


class Members(NamedTuple):
    """Every method takes X as the members do."""

    each: list[Learner]
    refit: Learner | None
    task: Task

    def respond(self, X: TableLike) -> np.ndarray:
        """Return the path's response: the refit's, or else the members' mean."""
        members = self.each if self.refit is None else [self.refit]
        with hold_notices(passing_on=True):  # once, and not once a member
            return np.asarray(sum(respond_each(members, X, self.task))) / len(members)

    def ask_all(self, X: TableLike) -> np.ndarray:
        """Stack the members' responses."""
        with hold_notices(passing_on=True):
            return np.stack(list(respond_each(self.each, X, self.task)))

    def ask_one(self, X: TableLike, position: int) -> np.ndarray:
        """Return one member's response."""
        (response,) = respond_each([self.each[position]], X, self.task)
        return response
