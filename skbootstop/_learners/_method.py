"""What one of the package's own learners is made of.

The learner starts a `State` for each member from that member's `Bag` of rows. A `Stack`
trains several members on from their states.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Self, TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from .._tables import Table
from .._tasks._losses import Loss
from .._utils.numbers import reciprocal
from .._utils.typing import Matrix

_Value = TypeVar("_Value")
_VARIED_ENTRIES = 2**16  # sums to work on at a time, so that they stay in the cache
# An encoded table lives as long as one fit, and so does its cache.
_CACHES: WeakKeyDictionary[Table, dict[Hashable, Any]] = WeakKeyDictionary()
MAX_PRODUCTS = 30  # a step that is damped, or that the next corrects, may be rough
_MOST_REORTHOGONALIZED = 5000  # unknowns; more would cost too much room
_TINY = np.finfo(float).tiny  # so that a member that has finished divides 0 by it

Operator = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True, eq=False)
class Targets:
    """A response is ``inverse_link(outputs) * scale + mean``, for each target.

    The arrays have a row for each output, and may have a leading axis of members.
    """

    loss: Loss
    mean: np.ndarray
    scale: np.ndarray
    # Past this output a log link goes on straight, or a far row would explode it.
    ceiling: np.ndarray | None = None

    @property
    def n_outputs(self) -> int:
        """Count the outputs; two classes share one."""
        return self.loss.count_outputs(self.mean.shape[-2])

    def goals(self, y: np.ndarray) -> np.ndarray:
        """Return what the outputs should become after the link."""
        return self.loss.goals(y, self.mean, self.scale)

    def respond(self, outputs: np.ndarray) -> np.ndarray:
        """Turn outputs into responses, with a row of data in each row."""
        if self.ceiling is None:
            means = self.loss.inverse_link(outputs)
        else:
            bounded = np.minimum(outputs, self.ceiling)
            means = self.loss.inverse_link(bounded) * (1 + outputs - bounded)
        if not self.loss.gives_chances:
            means = means * self.scale + self.mean
        return means.swapaxes(-1, -2)


def fit_targets(loss: Loss, y: np.ndarray, counts: np.ndarray) -> Targets:
    """Standardize numbers, or under a log link give them a mean of 1."""
    return Targets(loss, *loss.fit_scale(y, counts))


class Bag(NamedTuple):
    """A member's distinct rows in an encoded table."""

    source: Table
    table_weights: np.ndarray
    rows: np.ndarray
    y: np.ndarray
    counts: np.ndarray  # each row's repeats times its weights
    # The same without the repeats, which tell a stable learner nothing.
    once: np.ndarray
    n_drawn: int  # the rows with their repeats
    eval_sets: Sequence[Matrix]  # the tables to respond to after each step

    def shared(
        self, key: Hashable, compute: Callable[..., _Value], *args: Any
    ) -> _Value:
        """Return ``compute(*args)``, computed once for a table, weights and key."""
        if self.source not in _CACHES:
            _CACHES.clear()  # an earlier table may be waiting for the garbage collector
        cache = _CACHES.setdefault(self.source, {})
        if (key := (key, self.table_weights.tobytes())) not in cache:
            cache[key] = compute(*args)
        return cache[key]

    @property
    def table(self) -> Matrix:
        """Return the rows of all members."""
        return self.source.matrix

    @property
    def X(self) -> Matrix:
        """Return the member's own rows."""
        is_whole = len(self.rows) == len(self.source)
        return self.table if is_whole else self.table[self.rows]


def make_bag(
    table: Table,
    y: np.ndarray,
    drawn: np.ndarray,
    weights: np.ndarray,
    loss: Loss,
    eval_sets: Sequence[Matrix] = (),
) -> Bag:
    """Gather the rows that were drawn some number of times, with their weights."""
    rows = np.flatnonzero(drawn * weights)
    counts, n_drawn = (drawn * weights)[rows], int(drawn[rows].sum())
    # Weights below 1 on average are shares, and must not lose against the penalty.
    counts = counts / min(1.0, counts.sum() / n_drawn)
    counts *= loss.row_factors(y[rows], counts)
    if not counts.all():
        rows, counts = rows[counts > 0], counts[counts > 0]
    once = counts / drawn[rows]
    if loss.gives_chances:
        # Each class keeps the share that it has with repeats. Otherwise a member that
        # misses a rare class's row leans against that class, on that very row.
        codes = loss.encode(y[rows])
        factors = np.bincount(codes, counts)[codes] / np.bincount(codes, once)[codes]
        once *= factors * (once.sum() / counts.sum())
    n_drawn = int(drawn[rows].sum())
    return Bag(table, weights, rows, y[rows], counts, once, n_drawn, eval_sets)


@dataclass(frozen=True, eq=False)
class State:
    """All that one member has learned."""

    targets: Targets
    costs: tuple[float, ...]  # after each iteration

    def with_values(self, *learned: np.ndarray) -> Self:
        """Return the state with a copy of this member's part of `Stack.learned`."""
        raise NotImplementedError

    @classmethod
    def outputs_of(cls, states: Sequence[Self], X: Matrix) -> np.ndarray:
        """Return each state's outputs, before the link, a row of X in each column."""
        raise NotImplementedError

    def sums(self, values: np.ndarray, columns: Any) -> list[np.ndarray]:
        """Return what some columns add to the sums that the outputs depend on."""
        raise NotImplementedError

    def outputs_from(self, sums: list[np.ndarray]) -> np.ndarray:
        """Return the outputs, given the sums over all columns, which it may change."""
        raise NotImplementedError

    def respond(self, X: Matrix) -> np.ndarray:
        """Return the predictions or probabilities."""
        return self.targets.respond(self.outputs_of([self], X)[0])

    def varying(self, X: np.ndarray) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
        """Return a function that responds to X with other values in some columns.

        It takes the columns, and values of shape (n_variants, n_rows, n_columns). Its
        cost does not grow with the columns that stay.
        """
        whole = self.sums(X, slice(None))

        def respond(columns: np.ndarray, values: np.ndarray) -> np.ndarray:
            old, found = self.sums(X[:, columns], columns), []
            rest = [total - own for total, own in zip(whole, old, strict=True)]
            size = 1 + _VARIED_ENTRIES // whole[0].size
            for start in range(0, len(values), size):
                variants = values[start : start + size].reshape(-1, len(columns))
                sums = self.sums(variants, columns)
                for new, kept in zip(sums, rest, strict=True):
                    by_variant = new.reshape(len(new), -1, len(X))
                    by_variant += kept[:, None]
                found.append(self.targets.respond(self.outputs_from(sums)))
            return np.concatenate(found).reshape(len(values), len(X), -1)

        return respond


class Stack:
    """Members that train together, each on its bag."""

    n_bytes: int  # held between steps
    snapshot_bytes: int  # held by one member's part of a snapshot

    def __init__(self, states: Sequence[State]) -> None:
        self._first = states
        self._costs: tuple[np.ndarray, ...] = ()
        each = [state.targets for state in states]
        names = ["mean", "scale"] + ["ceiling"] * (each[0].ceiling is not None)
        arrays: Any = {
            name: np.array([getattr(t, name) for t in each]) for name in names
        }
        self.targets = replace(each[0], **arrays)

    def step(self) -> None:
        """Take one iteration."""
        self._costs += (self.descend(len(self._first[0].costs) + len(self._costs)),)

    def snapshot(self) -> list[Callable[[], State]]:
        """Return for each member a picklable function that gives its present state."""
        now = self._costs, self.learned()
        return [partial(_state_at, s, q, *now) for q, s in enumerate(self._first)]

    def descend(self, n_done: int) -> np.ndarray:
        """Take the iteration after so many, and return each member's mean cost."""
        raise NotImplementedError

    def learned(self) -> tuple[np.ndarray, ...]:
        """Return the arrays that training replaces, and never changes in place."""
        raise NotImplementedError

    def outputs(self) -> list[np.ndarray]:
        """Return, for each evaluation set, the outputs of every member."""
        raise NotImplementedError


def _state_at(
    first: State, q: int, costs: Sequence[np.ndarray], learned: Sequence[np.ndarray]
) -> State:
    state = first.with_values(*(each[q] for each in learned))
    return replace(state, costs=first.costs + tuple(float(each[q]) for each in costs))


def conjugate_gradients(
    times: Operator,
    target: np.ndarray,
    share: float,
    precondition: Operator | None = None,
) -> np.ndarray:
    """Solve ``times(x) = target`` for each member, along the first axis.

    That ends when the residual has shrunk to this share of the target. Both operators
    are symmetric and positive, and `precondition` is near the inverse.
    """
    shape, n_members = target.shape, len(target)
    residual = target.reshape(n_members, -1).copy()
    solution, direction = np.zeros_like(residual), np.zeros_like(residual)
    size = _dot(residual, residual)
    small_enough, slope = share**2 * size, np.ones_like(size)
    is_short = residual.shape[1] <= _MOST_REORTHOGONALIZED
    reorthogonalizes = is_short and precondition is None
    earlier = np.empty((MAX_PRODUCTS * reorthogonalizes, *residual.shape))
    earlier = earlier.swapaxes(0, 1)
    for n_done in range(MAX_PRODUCTS):
        if not (is_moving := size > small_enough).any():
            break
        if reorthogonalizes:
            if n_done > 1:  # rounding brings them back, and would soon decide it all
                seen = earlier[:, :n_done]
                residual -= ((seen @ residual[..., None]).swapaxes(1, 2) @ seen)[:, 0]
            np.multiply(residual, reciprocal(np.sqrt(size)), out=earlier[:, n_done])
        downhill, last_slope, slope = residual, slope, size
        if precondition is not None:
            downhill = precondition(residual.reshape(shape)).reshape(residual.shape)
            slope = _dot(residual, downhill)
        # A member that has finished stands still while the others go on.
        slope = slope * is_moving
        direction *= slope / (last_slope + _TINY)
        direction += downhill
        image = times(direction.reshape(shape)).reshape(residual.shape)
        length = slope / (_dot(direction, image) + _TINY)
        solution += length * direction
        residual -= length * image
        size = _dot(residual, residual) * is_moving
    return solution.reshape(shape)


def _dot(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.einsum("qn,qn->q", first, second)[:, None]
