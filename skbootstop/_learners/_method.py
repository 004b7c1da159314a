"""A family of learners as plain values: its settings, its state and its steps."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from .._tasks._losses import Loss
from .._utils.typing import Matrix, Seed
from .._utils.validation import check_integer, check_option
from ._targets import Targets


class Bag(NamedTuple):
    """A member's distinct rows in an encoded table."""

    table: Matrix
    table_weights: np.ndarray
    rows: np.ndarray
    y: np.ndarray
    counts: np.ndarray  # each row's repeats times its weights
    repeats: np.ndarray
    watched: Sequence[Matrix]  # the tables to respond to after each step

    @property
    def n_drawn(self) -> int:
        """Count the rows with their repeats."""
        return int(self.repeats.sum())

    @property
    def X(self) -> Matrix:
        """Return the member's own rows."""
        return (
            self.table
            if len(self.rows) == self.table.shape[0]
            else self.table[self.rows]
        )


def make_bag(
    table: Matrix,
    y: np.ndarray,
    drawn: np.ndarray,
    weights: np.ndarray,
    loss: Loss,
    watched: Sequence[Matrix] = (),
) -> Bag:
    """Gather the rows that were drawn some number of times, with their weights."""
    rows = np.flatnonzero(drawn * weights)
    counts, n_drawn = (drawn * weights)[rows], int(drawn[rows].sum())
    # Weights below 1 on average are shares, and must not lose against the penalty.
    counts = counts / min(1.0, counts.sum() / n_drawn)
    counts *= loss.row_factors(y[rows], counts)
    if not counts.all():
        rows, counts = rows[counts > 0], counts[counts > 0]
    return Bag(table, weights, rows, y[rows], counts, drawn[rows], watched)


@dataclass(frozen=True, eq=False)
class State:
    """All that one member has learned."""

    targets: Targets
    costs: tuple[float, ...]  # after each iteration

    def outputs(self, X: Matrix) -> np.ndarray:
        """Return the outputs, before the link, with a row of X in each column."""
        raise NotImplementedError

    def respond(self, X: Matrix) -> np.ndarray:
        """Return the predictions or probabilities."""
        return self.targets.respond(self.outputs(X))


class Stack:
    """Members that train together, each on its bag."""

    n_bytes: int  # held between steps
    snapshot_bytes: int  # held by one member's part of a snapshot

    def step(self) -> None:
        """Take one iteration."""
        raise NotImplementedError

    def outputs(self) -> list[np.ndarray]:
        """Return, for each watched table, the outputs of every member."""
        raise NotImplementedError

    def snapshot(self) -> Callable[[int], State]:
        """Return a picklable function that gives a member's present state."""
        raise NotImplementedError


@dataclass(frozen=True)
class Method:
    """The checked parameters of a learner. Fields are named as its parameters are."""

    # A stack is kept between blocks only while it holds this little for each member.
    kept_bytes: ClassVar[int] = 2**20
    max_iter: int
    wild_cells: str

    def __post_init__(self) -> None:
        check_integer(self.max_iter, "max_iter", minimum=1)
        check_option(self.wild_cells, "wild_cells", ("missing", "keep"))

    def patience(self) -> int:
        """Return how many iterations without a gain end a run."""
        raise NotImplementedError

    def batch_size(self, shape: tuple[int, ...], loss: Loss) -> int:
        """Return the most members to stack on a dense table of this shape."""
        raise NotImplementedError

    def can_stack(self, bags: Sequence[Bag]) -> bool:
        """Tell whether these members' tables let them train as one array."""
        tables = [bag.table for bag in bags]
        return all(
            isinstance(X, np.ndarray) and X.shape == tables[0].shape for X in tables
        )

    def start(
        self, loss: Loss, bags: Sequence[Bag], seeds: Sequence[Seed]
    ) -> list[Any]:
        """Return each member's state before its first iteration."""
        raise NotImplementedError

    def stack(self, states: Sequence[Any], bags: Sequence[Bag]) -> Stack:
        """Make members ready to train on from these states."""
        raise NotImplementedError

    def check_continuation(self, state: Any, X: Matrix) -> np.ndarray:
        """Refuse what ``partial_fit`` cannot change; return the columns it misreads."""
        raise NotImplementedError


def pad_bags(
    states: Sequence[State], bags: Sequence[Bag]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Stack the members' rows, goals and counts; short bags end in rows of count 0."""
    shape = len(bags), states[0].targets.n_outputs, max(len(bag.rows) for bag in bags)
    rows = np.array([np.resize(bag.rows, shape[2]) for bag in bags])
    goals, counts = np.zeros(shape), np.zeros((shape[0], 1, shape[2]))
    for q, (state, bag) in enumerate(zip(states, bags, strict=True)):
        goals[q, :, : len(bag.y)] = state.targets.goals(bag.y)
        counts[q, 0, : len(bag.y)] = bag.counts
    return rows, goals, counts
