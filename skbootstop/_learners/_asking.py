"""Asks all members of a path about the same rows."""

from collections.abc import Iterable, Sequence

import numpy as np

from .._tasks import Task
from .._utils.rows import own_copy
from .._utils.typing import Learner, TableLike


def respond_each(
    members: Sequence[Learner], X: TableLike, task: Task
) -> Iterable[np.ndarray]:
    """Give each member's response to X, which is as the members take it."""
    return (task.respond(member, own_copy(X)) for member in members)
