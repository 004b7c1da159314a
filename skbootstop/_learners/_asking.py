"""Asks all members of a path about the same rows."""

from collections.abc import Iterable, Sequence

import numpy as np

from .._tables import Encoded
from .._tasks import Task
from .._utils.rows import own_copy
from .._utils.typing import Learner, TableLike
from ._base import BATCH_ROWS, state_of
from ._trainer import StackTrainer


def respond_each(
    members: Sequence[Learner], X: TableLike, task: Task
) -> Iterable[np.ndarray]:
    """Give each member's response to X, which is as the members take it."""
    # Many rows go to one member at a time, which bounds the memory.
    if not (
        isinstance(X, Encoded)
        and len(X) <= BATCH_ROWS
        and StackTrainer.handles(members[0])
    ):
        return (task.respond(member, own_copy(X)) for member in members)
    states = [state_of(member) for member in members]
    outputs = states[0].outputs_of(states, X.matrix)
    return (
        task.from_taught(state.targets.respond(own))
        for state, own in zip(states, outputs, strict=True)
    )
