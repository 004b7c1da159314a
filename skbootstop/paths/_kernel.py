"""The kernel path: kernel ridge or logistic regression under a falling penalty."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import cycle, groupby
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike

from .._learners._estimators import refuse_change
from .._learners._inputs import as_shares, unlearnable_columns
from .._learners._method import Bag, Stack
from .._tasks._losses import Curvature, Loss
from .._utils.typing import Matrix, Seed
from .._utils.validation import check_flag, check_option, declares_parameters
from ._kernels import (
    LENGTHS,
    Centres,
    Kernel,
    Relevance,
    Trend,
    add_rise,
    check_size,
    fit_centres,
    fit_kernel,
    fit_trend,
    measure_spreads,
    precision_for,
    soft_clip,
)
from ._relaxation import (
    GramSolver,
    PenaltyPath,
    PenaltyPathStack,
    PenaltyPathState,
    fit_shared_map,
    times_each,
    times_grams,
)

_STACK_ENTRIES = 2**23  # of the members' own matrices
_MOST_MEMBERS = 64
_LEAST_VARIANCE = 1e-9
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
class KernelState(PenaltyPathState):
    """A coefficient for each of the basis' centres."""

    centres: Centres
    basis: Basis
    means: np.ndarray  # each one's mean similarity, which the first stack fills in
    trend: Trend | None = None

    @classmethod
    def outputs_of(cls, states: Sequence[Self], X: Matrix) -> np.ndarray:
        """Compute the similarities once for neighbours that share a basis."""
        found = []
        for centres, same in groupby(states, lambda state: state.centres):
            placed, excess = centres.place(X), cache(partial(centres.excess, X))
            for basis, run in groupby(same, lambda state: state.basis):
                sharing = list(run)
                coefs, constants = zip(*(s._plain for s in sharing), strict=True)
                own = centres.rows[basis.own]
                # A product for each, so that rounding does not depend on who shares.
                values = basis.kernel.times(np.array(coefs), own, placed) + constants
                for state, each in zip(sharing, values, strict=True):
                    found.append(state.extend(each, excess))
        return np.array(found)

    def sums(self, values: np.ndarray, columns: Any) -> list[np.ndarray]:
        kernel, centres = self.basis.kernel, self.centres
        placed = soft_clip(centres.columns.apply(values, columns))
        part = Kernel(kernel.kind, kernel.rates[columns])
        sums = [part.sums(centres.rows[:, columns][self.basis.own], placed)]
        if self.trend is not None:
            excess = centres.excess(values, columns)
            sums.append(self.trend.slopes[:, columns] @ excess.T)
        return sums

    def outputs_from(self, sums: list[np.ndarray]) -> np.ndarray:
        coefs, constant = self._plain
        outputs = coefs @ self.basis.kernel.decay(sums[0]) + constant
        return (
            outputs if self.trend is None else add_rise(outputs, sums[1], self.targets)
        )

    def extend(
        self, outputs: np.ndarray, excess: Callable[[], np.ndarray]
    ) -> np.ndarray:
        """Add the trend, if there is one, over the rows' excess beyond the ranges."""
        if self.trend is None:
            return outputs
        return add_rise(outputs, self.trend.slopes @ excess().T, self.targets)

    @property
    def _plain(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the coefficients and the constant for similarities left uncentred."""
        overall = self.basis.shares @ self.means
        variance = max(1 - overall, _LEAST_VARIANCE)
        coefs = self.coefs - self.coefs.sum(axis=1, keepdims=True) * self.basis.shares
        coefs *= self.basis.kernel.rates.any()  # or only their rounding would be left
        shift = self.coefs @ (self.means - overall - variance)[:, None]
        return coefs / variance, self.offset - shift / variance


@declares_parameters()
class KernelPath(PenaltyPath):
    """A learner whose method is the kernel path."""

    _least_penalty = 1e-7  # a kernel interpolates by then
    _kept_bytes = 2**25  # its matrices take long to build
    kernel: str = "laplace"
    relevance: bool = False
    penalty_decay: float = 0.25

    def _check_params(self) -> None:
        super()._check_params()
        check_option(self.kernel, "kernel", LENGTHS)
        check_flag(self.relevance, "relevance")

    def _batch_size(self, shape: tuple[int, ...], loss: Loss) -> int:
        n_fitting = max(1, _STACK_ENTRIES // shape[0] ** 2)
        return n_fitting if self.relevance else _MOST_MEMBERS

    def _start(
        self, loss: Loss, bags: Sequence[Bag], seeds: Sequence[Seed]
    ) -> list[KernelState]:
        """Scale the whole table once. With relevance, fit each member's kernel."""
        table, weights = bags[0].table, bags[0].table_weights
        check_size(*table.shape)
        shared, shares = bags[0].shared, weights / weights.sum()
        columns, _ = shared("scaling", fit_shared_map, table, weights)
        centres = shared("centres", fit_centres, table, columns)
        spreads = measure_spreads(self.kernel, centres.rows, shares)
        spreads *= _CLASS_LENGTH if loss.gives_chances else 1
        kernel, every = fit_kernel(self.kernel, spreads, 1.0), np.arange(len(shares))
        basis = shared((self.kernel, spreads.tobytes()), Basis, kernel, every, shares)
        bases = [basis] * len(bags)
        if self.relevance:
            relevance = shared("relevance", Relevance, centres.rows, shares)
            for q, found in enumerate(relevance.measure(bags, loss)):
                kernel = fit_kernel(self.kernel, spreads, found)
                bases[q] = Basis(kernel, bags[q].rows, as_shares(bags[q].once))
        standard, states = None if loss.gives_chances else columns.apply(table), []
        for bag, basis in zip(bags, bases, strict=True):
            size = len(basis.own)
            state = KernelState.first(loss, bag, size, centres, basis, np.zeros(size))
            if standard is not None:
                goals = state.targets.goals(bag.y)
                trend = fit_trend(standard[bag.rows], goals, bag.once)
                state = replace(state, trend=trend)
            states.append(state)
        return states

    def _stack(self, states: Sequence[KernelState], bags: Sequence[Bag]) -> Stack:
        if states[0].costs and len(states) == 1:
            state, bag = _with_new_rows(states[0], bags[0])
            states, bags = [state], [bag]
        return _KernelStack(self, states, bags)

    def _check_continuation(self, state: KernelState, bag: Bag) -> np.ndarray:
        if self.kernel != state.basis.kernel.kind:
            raise refuse_change("kernel")
        return unlearnable_columns(state.centres.columns, bag.X)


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
    basis = Basis(basis.kernel, own, shares)
    return replace(state, centres=centres, basis=basis, coefs=coefs), bag


def _centre(matrix: np.ndarray, shares: np.ndarray, means: np.ndarray) -> None:
    """Turn similarities, centres by rows, into values of the basis, in place."""
    overall = float(shares @ means)
    variance = max(1 - overall, _LEAST_VARIANCE)
    matrix -= shares.astype(matrix.dtype) @ matrix
    matrix -= (means - overall - variance).astype(matrix.dtype)[:, None]
    matrix *= 1 / variance


def _gram_matrices(
    bases: Sequence[Basis], rows: np.ndarray
) -> tuple[np.ndarray, list[np.ndarray]]:
    """Return each basis' values on its own centres, and their mean similarities."""
    size, means = max(len(basis.own) for basis in bases), []
    grams = np.zeros((len(bases), size, size), precision_for(rows))
    for basis, padded in zip(bases, grams, strict=True):
        own = rows[basis.own]
        gram = basis.kernel.between(own, own, padded[: len(own), : len(own)])
        means.append((basis.shares.astype(gram.dtype) @ gram).astype(float))
        _centre(gram, basis.shares, means[-1])
    return grams, means


class _KernelStack(PenaltyPathStack):
    """One matrix for all members, or one for each, padded with zeros."""

    def __init__(
        self, learner: KernelPath, states: Sequence[KernelState], bags: Sequence[Bag]
    ) -> None:
        centres, self._bag = states[0].centres, bags[0]
        rows, bases = centres.rows, [state.basis for state in states]
        if learner.relevance or any(basis is not bases[0] for basis in bases):
            self._grams, means = _gram_matrices(bases, rows)
        else:  # the refit, and a path with another loss, need the same matrix
            bases = bases[:1]
            self._grams, means = bags[0].shared(bases[0], _gram_matrices, bases, rows)
        is_rough = states[0].targets.loss.gives_chances
        self._solver = GramSolver(self._grams, min(map(len, means)), is_rough)

        def on_new(tables: list[np.ndarray], dtype: DTypeLike) -> np.ndarray:
            shape = *self._grams.shape[:2], max(map(len, tables))
            found = np.zeros(shape, dtype)
            for basis, mean, X, padded in zip(bases, means, tables, found, strict=True):
                matrix = padded[: len(mean), : len(X)]
                basis.kernel.between(rows[basis.own], X, matrix)
                _centre(matrix, basis.shares, mean)
            return found

        # Of the training table, only the rows that are no centres need a matrix.
        self._others = [np.delete(np.arange(len(rows)), basis.own) for basis in bases]
        self._eval_sets = [
            on_new([rows[each] for each in self._others], self._grams.dtype)
            if X is self._bag.table
            else on_new([centres.place(X)] * len(bases), float)
            for X in self._bag.eval_sets
        ]
        self.n_bytes = sum(each.nbytes for each in (self._grams, *self._eval_sets))
        self._states = [replace(s, means=m) for s, m in zip(states, cycle(means))]
        super().__init__(learner, self._states, bags, [s.basis.own for s in states])

    def outputs(self) -> list[np.ndarray]:
        found = []
        for X, matrices in zip(self._bag.eval_sets, self._eval_sets, strict=True):
            values = times_each(self._coefs, matrices)
            if X is self._bag.table:  # which lies within its own range
                found.append(self._offsets + self._with_centres(values))
            else:
                excess = cache(partial(self._states[0].centres.excess, X))
                pairs = zip(self._states, self._offsets + values, strict=True)
                found.append(np.array([s.extend(own, excess) for s, own in pairs]))
        return found

    def _with_centres(self, on_others: np.ndarray) -> np.ndarray:
        """Return the values on the whole training table, in its order."""
        if not on_others.size:
            return self._fitted
        whole = np.empty((*on_others.shape[:2], self._bag.table.shape[0]))
        for q, (state, others) in enumerate(zip(self._states, cycle(self._others))):
            whole[q][:, state.basis.own] = self._fitted[q, :, : len(state.basis.own)]
            whole[q][:, others] = on_others[q, :, : len(others)]
        return whole

    def on_rows(self, coefs: np.ndarray) -> np.ndarray:
        return times_grams(coefs, self._grams)

    def steepest(self, signal: np.ndarray) -> np.ndarray:
        return signal

    def dual(self, coefs: np.ndarray, on_rows: np.ndarray) -> np.ndarray:
        return on_rows

    def newton(
        self, gradient: np.ndarray, curvature: Curvature, penalty: np.ndarray
    ) -> np.ndarray:
        return self._solver.solve(gradient, curvature.per_row(), penalty)
