"""The path that both learners follow: the least of a loss plus a falling penalty.

Each iteration lowers the penalty and goes on from the last solution, by one Newton
step. On a small problem that is exact for the squared error, and on a large one it is
found roughly, by conjugate gradients. All members take each step together.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar

import numpy as np

from .._learners import Bag, Method, Stack, State
from .._tasks._losses import Curvature, SquaredError
from .._utils.numbers import reciprocal
from .._utils.validation import check_real

# The first penalty, for a unit of row weight, on inputs of total variance 1. At this
# size a model is little more than a constant.
_FIRST_PENALTY = 0.25
_HALVINGS = 30
_ROUNDING = 1e-12


@dataclass(frozen=True, eq=False)
class RelaxationState(State):
    """The outputs are `offset` plus what the coefficients give."""

    offset: np.ndarray
    coefs: np.ndarray


class Span:
    """The functions that members choose from. Arrays are members by outputs by rows."""

    n_bytes: int

    def on_rows(self, coefs: np.ndarray) -> np.ndarray:
        """Return the functions' values on the members' rows."""
        raise NotImplementedError

    def on_watched(self, coefs: np.ndarray, on_rows: np.ndarray) -> list[np.ndarray]:
        """Return their values on each watched table."""
        raise NotImplementedError

    def steepest(self, signal: np.ndarray) -> np.ndarray:
        """Return the coefficients of the gradient, given that on the rows."""
        raise NotImplementedError

    def dual(self, coefs: np.ndarray, on_rows: np.ndarray) -> np.ndarray:
        """Return what other coefficients are multiplied by in the inner product."""
        raise NotImplementedError

    def newton(
        self, gradient: np.ndarray, curvature: Curvature, penalty: np.ndarray
    ) -> np.ndarray:
        """Return Newton's direction, or one near it."""
        raise NotImplementedError


@dataclass(frozen=True)
class RelaxationMethod(Method):
    """What the two learners' parameters share."""

    least_penalty: ClassVar[float]
    penalty_decay: float

    def __post_init__(self) -> None:
        super().__post_init__()
        check_real(
            self.penalty_decay, "penalty_decay", minimum=0, maximum=1, inclusive=False
        )

    def iteration_at(self, penalty: float) -> int:
        """Return the first iteration whose penalty is this low."""
        return 1 + math.ceil(math.log(penalty / _FIRST_PENALTY, self.penalty_decay))

    def can_stack(self, bags: Sequence[Bag]) -> bool:
        return all(bag.table is bags[0].table for bag in bags)


class RelaxationStack(Stack):
    """`rows` lists, for each member and in order, the table's rows in its span."""

    def __init__(
        self,
        method: RelaxationMethod,
        span: Span,
        states: Sequence[RelaxationState],
        bags: Sequence[Bag],
        rows: Sequence[np.ndarray],
    ) -> None:
        self._span, self._first, self._method = span, states, method
        self._loss = states[0].targets.loss
        n_outputs, n_rows = states[0].targets.n_outputs, max(map(len, rows))
        self._goals = np.zeros((len(bags), n_outputs, n_rows))
        self._counts = np.zeros((len(bags), 1, n_rows))
        self._coefs = np.zeros(
            (len(bags), n_outputs, max(s.coefs.shape[1] for s in states))
        )
        for q, (state, bag) in enumerate(zip(states, bags, strict=True)):
            where = np.searchsorted(rows[q], bag.rows)
            self._goals[q][:, where] = state.targets.goals(bag.y)
            self._counts[q, 0, where] = bag.once
            self._coefs[q, :, : state.coefs.shape[1]] = state.coefs
        # With repeats, so that a refit on all rows meets the same penalties.
        self._totals = np.array([bag.counts.sum() for bag in bags])[:, None, None]
        self._offsets = np.array([state.offset for state in states])
        self._fitted = span.on_rows(self._coefs)
        self._costs: tuple[np.ndarray, ...] = ()
        self.n_bytes, self.snapshot_bytes = span.n_bytes, self._coefs[0].nbytes

    def step(self) -> None:
        n_done = len(self._first[0].costs) + len(self._costs)
        method = self._method
        level = max(_FIRST_PENALTY * method.penalty_decay**n_done, method.least_penalty)
        level *= self._loss.usual_curvature
        self._coefs = self._minimize(level * self._totals)
        # Afresh, as a stack built from this state would have it.
        self._fitted = self._span.on_rows(self._coefs)
        costs = self._loss.cost(self._offsets + self._fitted, self._goals, self._counts)
        self._costs += (costs / self._counts.sum(axis=(1, 2)),)

    def outputs(self) -> list[np.ndarray]:
        watched = self._span.on_watched(self._coefs, self._fitted)
        return [self._offsets + each for each in watched]

    def snapshot(self) -> Callable[[int], State]:
        return partial(_state_of, self._first, self._coefs, self._costs)

    def _minimize(self, penalty: np.ndarray) -> np.ndarray:
        """Move along Newton's direction as far as pays, or less if the cost rises."""
        span, coefs, fitted = self._span, self._coefs, self._fitted
        curvature = self._loss.curvature(
            self._offsets + fitted, self._goals, self._counts
        )
        gradient = span.steepest(curvature.gradient) + penalty * coefs
        step = span.newton(gradient, curvature, penalty)
        if isinstance(self._loss, SquaredError):
            return coefs - step
        change = span.on_rows(step)
        dual = span.dual(step, change)
        bend = _dot(change, curvature.times(change)) + penalty * _dot(step, dual)
        length = _dot(gradient, dual) * reciprocal(bend)
        most = self._cost(coefs, fitted, penalty) * (1 + _ROUNDING)
        for _ in range(_HALVINGS):
            moved = coefs - length * step
            helps = self._cost(moved, fitted - length * change, penalty) <= most
            if helps.all():
                break
            length = np.where(helps, length, length / 2)
        return moved

    def _cost(
        self, coefs: np.ndarray, fitted: np.ndarray, penalty: np.ndarray
    ) -> np.ndarray:
        losses = self._loss.cost(self._offsets + fitted, self._goals, self._counts)
        return losses[:, None, None] + penalty * _dot(
            coefs, self._span.dual(coefs, fitted)
        )


def _dot(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return first.reshape(len(first), 1, -1) @ second.reshape(len(first), -1, 1)


def _state_of(
    first: Sequence[RelaxationState],
    coefs: np.ndarray,
    costs: tuple[np.ndarray, ...],
    member: int,
) -> RelaxationState:
    state = first[member]
    return replace(
        state,
        coefs=coefs[member, :, : state.coefs.shape[1]].copy(),
        costs=state.costs + tuple(float(each[member]) for each in costs),
    )
