"""The kernel path."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import cycle

import numpy as np

from .._learners import Bag, Stack, fit_targets
from .._learners._scaling import woken_columns
from .._tasks._losses import Loss
from .._utils.numbers import reciprocal
from .._utils.typing import Matrix, Seed
from .._utils.validation import check_flag, check_option
from ._kernels import (
    LENGTHS,
    Centres,
    Kernel,
    Relevance,
    check_size,
    fit_centres,
    fit_kernel,
    measure_spreads,
    standardize,
)
from ._newton import MOST_UNKNOWNS, RowEquations
from ._relaxation import RelaxationMethod, RelaxationStack, RelaxationState, Span
from ._trend import Trend, fit_trend

_PATIENCE = 2
_STACK_ENTRIES = 2**22  # of the members' own matrices
_MOST_MEMBERS = 64
_CLASS_LENGTH = 0.5  # classes form clusters, which a narrower kernel follows better


@dataclass(frozen=True, eq=False)
class Basis:
    """A kernel on some centres, less its mean over them and with a variance of 1.

    A constant of 1 is added back, so that the offset can still be corrected.
    """

    kernel: Kernel
    own: np.ndarray  # positions among the centres
    shares: np.ndarray  # of each in the mean


@dataclass(frozen=True, eq=False)
class KernelState(RelaxationState):
    """A coefficient for each of the basis' centres."""

    centres: Centres
    basis: Basis
    means: np.ndarray  # each one's mean similarity, which the first stack fills in
    trend: Trend | None

    def outputs(self, X: Matrix) -> np.ndarray:
        own = self.centres.rows[self.basis.own]
        matrix = self.basis.kernel.between(own, self.centres.place(X))
        values = self.coefs @ _centre(matrix, self.basis.shares, self.means)
        return self.extend(self.offset + values, X)

    def extend(self, outputs: np.ndarray, X: Matrix) -> np.ndarray:
        """Add the trend, if there is one, to the outputs on X."""
        if self.trend is None:
            return outputs
        return self.trend.extend(outputs, self.centres.excess(X), self.targets)


@dataclass(frozen=True)
class KernelMethod(RelaxationMethod):
    """The parameters of a kernel estimator, checked."""

    least_penalty = 1e-7  # a kernel interpolates by then
    kept_bytes = 2**24  # its matrices take long to build
    kernel: str
    relevance: bool

    def __post_init__(self) -> None:
        super().__post_init__()
        check_option(self.kernel, "kernel", LENGTHS)
        check_flag(self.relevance, "relevance")

    def patience(self) -> int:
        return _PATIENCE

    def batch_size(self, shape: tuple[int, ...], loss: Loss) -> int:
        return (
            max(1, _STACK_ENTRIES // shape[0] ** 2) if self.relevance else _MOST_MEMBERS
        )

    def start(
        self, loss: Loss, bags: Sequence[Bag], seeds: Sequence[Seed]
    ) -> list[KernelState]:
        """Scale the whole table once. With relevance, fit each member's kernel."""
        table, weights = bags[0].table, bags[0].table_weights
        check_size(*table.shape)
        centres, shares = fit_centres(table, weights), weights / weights.sum()
        spreads = measure_spreads(self.kernel, centres.rows, shares)
        spreads *= _CLASS_LENGTH if loss.gives_chances else 1
        basis = Basis(
            fit_kernel(self.kernel, spreads, 1.0), np.arange(len(shares)), shares
        )
        relevance = Relevance(centres.rows, shares) if self.relevance else None
        standard, states = standardize(centres.columns, table), []
        for bag in bags:
            counts = bag.counts / bag.repeats
            targets = fit_targets(loss, bag.y, counts)
            goals, trend = targets.goals(bag.y), None
            if not loss.gives_chances:
                trend = fit_trend(standard[bag.rows], goals, counts)
            if relevance is not None:
                found = relevance.of(bag.rows, goals, counts)
                kernel = fit_kernel(self.kernel, spreads, found)
                basis = Basis(kernel, bag.rows, counts / counts.sum())
            coefs = np.zeros((targets.n_outputs, len(basis.own)))
            offset = loss.first_outputs(goals, bag.counts)
            states.append(
                KernelState(targets, (), offset, coefs, centres, basis, coefs[0], trend)
            )
        return states

    def stack(self, states: Sequence[KernelState], bags: Sequence[Bag]) -> Stack:
        if states[0].costs and len(states) == 1:
            state, bag = _with_new_rows(states[0], bags[0])
            states, bags = [state], [bag]
        centres, table = states[0].centres, bags[0].table
        watched = [
            centres.rows if X is table else centres.place(X) for X in bags[0].watched
        ]
        is_shared = all(state.basis is states[0].basis for state in states)
        bases = [state.basis for state in states[: 1 if is_shared else None]]
        span = _KernelSpan(bases, centres.rows, watched)
        states = [replace(s, means=m) for s, m in zip(states, cycle(span.means))]
        return _KernelStack(self, span, states, bags)

    def check_continuation(self, state: KernelState, X: Matrix) -> np.ndarray:
        return woken_columns(state.centres.columns, X)


class _KernelStack(RelaxationStack):
    def __init__(
        self,
        method: KernelMethod,
        span: Span,
        states: Sequence[KernelState],
        bags: Sequence[Bag],
    ) -> None:
        super().__init__(method, span, states, bags, [s.basis.own for s in states])
        self._states, self._bag = states, bags[0]

    def outputs(self) -> list[np.ndarray]:
        return [
            each
            if X is self._bag.table  # which lies within its own range
            else np.array(
                [s.extend(own, X) for s, own in zip(self._states, each, strict=True)]
            )
            for X, each in zip(self._bag.watched, super().outputs(), strict=True)
        ]


def _with_new_rows(state: KernelState, bag: Bag) -> tuple[KernelState, Bag]:
    """Add the rows of a later call to the centres, unless they are the last ones."""
    centres, basis, rows = state.centres, state.basis, state.centres.place(bag.table)
    if not np.array_equal(centres.rows[-len(rows) :], rows):
        check_size(len(centres.rows) + len(rows), rows.shape[1])
        centres = replace(centres, rows=np.vstack((centres.rows, rows)))
    bag = bag._replace(rows=bag.rows + len(centres.rows) - len(rows))
    own = np.union1d(basis.own, bag.rows)
    shares, coefs = np.zeros(len(own)), np.zeros((len(state.coefs), len(own)))
    old = np.searchsorted(own, basis.own)
    shares[old], coefs[:, old] = basis.shares, state.coefs
    return replace(
        state, centres=centres, basis=Basis(basis.kernel, own, shares), coefs=coefs
    ), bag


def _centre(matrix: np.ndarray, shares: np.ndarray, means: np.ndarray) -> np.ndarray:
    """Turn similarities, centres by rows, into values of the basis, in place."""
    overall = shares @ means
    variance = max(1 - overall, 1e-9)
    matrix -= shares @ matrix
    matrix -= (means - overall - variance)[:, None]
    matrix /= variance
    return matrix


class _KernelSpan(Span):
    """One matrix for all members, or one for each, padded with zeros."""

    def __init__(
        self, bases: list[Basis], rows: np.ndarray, watched: list[np.ndarray]
    ) -> None:
        size = max(len(basis.own) for basis in bases)
        self._on_rows = on_all = np.zeros((len(bases), size, size))
        if not (is_whole := size == len(rows) and len(bases) == 1):
            on_all = np.zeros((len(bases), size, len(rows)))
        self._watched = [
            on_all if X is rows else np.zeros((len(bases), size, len(X)))
            for X in watched
        ]
        self.means = []
        self._equations: RowEquations | None = None
        for q, basis in enumerate(bases):
            own, n = rows[basis.own], len(basis.own)
            matrix = basis.kernel.between(own, rows, out=on_all[q, :n])
            self.means.append(means := (basis.shares @ matrix)[basis.own])
            _centre(matrix, basis.shares, means)
            if not is_whole:
                self._on_rows[q, :n, :n] = matrix[:, basis.own]
            for X, matrices in zip(watched, self._watched, strict=True):
                if X is not rows:
                    matrix = basis.kernel.between(own, X, out=matrices[q, :n])
                    _centre(matrix, basis.shares, means)
        distinct = {id(each): each for each in (self._on_rows, *self._watched)}
        self.n_bytes = sum(each.nbytes for each in distinct.values())

    def on_rows(self, coefs: np.ndarray) -> np.ndarray:
        return _times(coefs, self._on_rows)

    def on_watched(self, coefs: np.ndarray, on_rows: np.ndarray) -> list[np.ndarray]:
        return [
            on_rows if m is self._on_rows else _times(coefs, m) for m in self._watched
        ]

    def steepest(self, signal: np.ndarray) -> np.ndarray:
        return signal

    def dual(self, coefs: np.ndarray, on_rows: np.ndarray) -> np.ndarray:
        return on_rows

    def newton(
        self, gradient: np.ndarray, curvatures: np.ndarray, penalty: np.ndarray
    ) -> np.ndarray | None:
        if self._equations is None:
            if np.count_nonzero(curvatures, axis=1).max() > MOST_UNKNOWNS:
                return None
            self._equations = RowEquations(cycle(self._on_rows), curvatures > 0)
        inverses = reciprocal(curvatures)
        return self._equations.solve(
            penalty[:, 0] * inverses, gradient * inverses[:, None]
        )


def _times(coefs: np.ndarray, matrices: np.ndarray) -> np.ndarray:
    product = coefs.reshape(len(matrices), -1, coefs.shape[2]) @ matrices
    return product.reshape(*coefs.shape[:2], -1)
