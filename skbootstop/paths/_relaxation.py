"""The path that both learners follow: the least of a loss plus a falling penalty.

Each iteration lowers the penalty and goes on from the last solution, by conjugate
gradients. A small problem takes one Newton step instead, which is exact for the squared
error. All members take each step together.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from .._learners import Bag, Method, Stack, State, Targets
from .._losses import SquaredError
from .._numbers import reciprocal
from .._validation import check_real
from ._newton import Solve

# The first penalty, for a unit of row weight, on inputs of total variance 1. At this
# size a model is hardly more than a constant.
_FIRST_PENALTY, _LEAST_PENALTY = 0.6, 1e-13
_CLASS_CURVATURE = 0.25  # the log loss curves at most this much, so it needs less
_HALVINGS = 30
_ROUNDING = 1e-12
# Without Newton's matrix, an iteration ends when its gradient has shrunk to this share.
_GRADIENT_SHARE, _MAX_STEPS = 0.1, 30


@dataclass(frozen=True, eq=False)
class PathState(State):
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

    def newton(self, curvatures: np.ndarray, penalties: np.ndarray) -> Solve | None:
        """Return what turns a gradient into Newton's direction, if that is cheap."""
        raise NotImplementedError


@dataclass(frozen=True)
class PathMethod(Method):
    """What the two learners' parameters share."""

    penalty_decay: float

    def __post_init__(self) -> None:
        super().__post_init__()
        check_real(
            self.penalty_decay, "penalty_decay", minimum=0, maximum=1, inclusive=False
        )

    def can_stack(self, bags: Sequence[Bag]) -> bool:
        return all(bag.table is bags[0].table for bag in bags)


def first_offset(targets: Targets, bag: Bag) -> np.ndarray:
    """Return the outputs of the best constant; numbers are scaled to make that 0."""
    if targets.loss.classes is None:
        return np.zeros((targets.n_outputs, 1))
    # Half a row more for each class, since a resample may miss one.
    shares = (targets.goals(bag.y) @ bag.counts[:, None] + 0.5) / (bag.counts.sum() + 1)
    return np.log(shares / (1 - shares) if len(shares) == 1 else shares)


class PathStack(Stack):
    """`rows` lists, for each member and in order, the table's rows in its span."""

    def __init__(
        self,
        method: PathMethod,
        span: Span,
        states: Sequence[PathState],
        bags: Sequence[Bag],
        rows: Sequence[np.ndarray],
    ) -> None:
        self._span, self._first, self._decay = span, states, method.penalty_decay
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
            # A repeat tells a stable learner nothing, and would only add noise.
            self._counts[q, 0, where] = bag.counts / bag.repeats
            self._coefs[q, :, : state.coefs.shape[1]] = state.coefs
        # With repeats, so that a refit on all rows meets the same penalties.
        self._totals = np.array([bag.counts.sum() for bag in bags])[:, None, None]
        self._offsets = np.array([state.offset for state in states])
        self._fitted = span.on_rows(self._coefs)
        self._costs: tuple[np.ndarray, ...] = ()
        self.n_bytes, self.snapshot_bytes = span.n_bytes, self._coefs[0].nbytes

    def step(self) -> None:
        n_done = len(self._first[0].costs) + len(self._costs)
        level = max(_FIRST_PENALTY * self._decay**n_done, _LEAST_PENALTY)
        level *= 1 if self._loss.classes is None else _CLASS_CURVATURE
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
        """Take Polak-Ribiere steps, each of the length that Newton's rule gives."""
        span, loss, coefs, fitted = self._span, self._loss, self._coefs, self._fitted
        is_quadratic = isinstance(loss, SquaredError)
        cost = None if is_quadratic else self._cost(coefs, fitted, penalty)
        direction = last = np.zeros_like(coefs)
        change, size = np.zeros_like(fitted), np.zeros_like(penalty)
        curvature = loss.curvature(self._offsets + fitted, self._goals, self._counts)
        newton = span.newton(curvature.per_row(), penalty.ravel())
        for n_steps in range(_MAX_STEPS if newton is None else 1):
            if n_steps:
                curvature = loss.curvature(
                    self._offsets + fitted, self._goals, self._counts
                )
            gradient = span.steepest(curvature.gradient) + penalty * coefs
            downhill = gradient if newton is None else newton(gradient)
            on_rows = span.on_rows(downhill)
            dual = span.dual(downhill, on_rows)
            size, last_size = _dot(gradient, dual), size
            if n_steps == 0:
                small_enough = size * _GRADIENT_SHARE**2
            if not (is_moving := size > small_enough).any():
                break
            memory = np.maximum(size - _dot(last, dual), 0) * reciprocal(last_size)
            direction, change = downhill + memory * direction, on_rows + memory * change
            direction_dual = span.dual(direction, change)
            bend = _dot(change, curvature.times(change))
            bend += penalty * _dot(direction, direction_dual)
            length = is_moving * _dot(gradient, direction_dual) * reciprocal(bend)
            for _ in range(_HALVINGS):
                moved = coefs - length * direction, fitted - length * change
                if cost is None:
                    break
                new_cost = self._cost(*moved, penalty)
                if (helps := new_cost <= cost * (1 + _ROUNDING)).all():
                    cost = new_cost
                    break
                length = np.where(helps, length, length / 2)
            (coefs, fitted), last = moved, gradient
        return coefs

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
    first: Sequence[PathState],
    coefs: np.ndarray,
    costs: tuple[np.ndarray, ...],
    member: int,
) -> PathState:
    state = first[member]
    return replace(
        state,
        coefs=coefs[member, :, : state.coefs.shape[1]].copy(),
        costs=state.costs + tuple(float(each[member]) for each in costs),
    )
