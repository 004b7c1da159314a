"""The record of what each member said of the rows that it never saw."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from .._tasks import Task
from .._tasks._losses import Loss

# Units beyond this many are merged, which loses no accuracy that matters.
MAX_UNITS = 1024


@dataclass(frozen=True, eq=False)
class OutOfBag:
    """Rows are numbered as in the user's table; those of weight zero are never tested.

    A model of format 1 has no `y` or `units`, and the members' mean for a response.
    """

    rows: list[np.ndarray]  # each member's test rows
    responses: list[np.ndarray]  # and its response on them
    weights: np.ndarray
    task: Task
    loss: Loss
    y: np.ndarray | None
    units: np.ndarray | None  # numbers the independent rows, groups or blocks

    def focused(self, pos_label: Any, threshold: float | None = None) -> Self:
        """Speak of one class, which is predicted above a probability."""
        return replace(self, task=self.task.focused(pos_label, threshold))

    def is_left_out(self) -> np.ndarray:
        """Return a mask of members by rows."""
        n_rows = len(self.weights)
        return np.array([np.bincount(rows, None, n_rows) > 0 for rows in self.rows])

    def counts(self) -> np.ndarray:
        """Return how many members left each row out."""
        return np.bincount(np.concatenate(self.rows), None, len(self.weights))

    def mean_response(self) -> np.ndarray:
        """Average each row's responses; NaN where there is none."""
        counts = self.counts()
        total = np.zeros((len(counts), self.responses[0].shape[1]))
        for rows, response in zip(self.rows, self.responses, strict=True):
            total[rows] += response
        mean = total / np.where(counts, counts, np.nan)[:, None]
        return self.task.bound(self.task.level(mean, self.rows, self.responses))

    def lone_rows(self) -> np.ndarray:
        """Return the untested rows that are alone in their class.

        A stratified plan always draws them. Any model that had not seen one would
        get it wrong, and new data hold unseen classes about as often (Good 1953).
        """
        kept = np.flatnonzero(self.weights)
        if self.y is None:
            return kept[:0]
        return kept[self.task.is_alone(self.y[kept]) & (self.counts()[kept] == 0)]
