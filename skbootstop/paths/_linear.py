"""The linear path. Stored models refer to `LinearState` by name."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import repeat

import numpy as np

from .._learners import Bag, Stack, fit_targets
from .._losses import Loss
from .._typing import Matrix, Seed
from ..neural._inputs import Inputs
from ..neural._scaling import (
    ColumnMap,
    fit_step_map,
    stack_inputs,
    warn_of_woken_columns,
)
from ._newton import MOST_UNKNOWNS, Solve, factorize, factorize_on_rows
from ._relaxation import PathMethod, PathStack, PathState, Span, first_offset

_PATIENCE = 4  # between two sets of directions, collinear columns leave a plateau
_STACK_ROWS = 2**19
_MOST_PRODUCTS = 10**8  # to build Newton's matrix


@dataclass(frozen=True, eq=False)
class LinearState(PathState):
    """A coefficient for each scaled column, and one for a constant."""

    columns: ColumnMap

    def outputs(self, X: Matrix) -> np.ndarray:
        return (
            self.offset + stack_inputs([self.columns], [X]).forward(self.coefs[None])[0]
        )


@dataclass(frozen=True)
class LinearMethod(PathMethod):
    """The parameters of a linear estimator, checked."""

    def patience(self) -> int:
        return _PATIENCE

    def batch_size(self, shape: tuple[int, ...], loss: Loss) -> int:
        return max(1, _STACK_ROWS // max(shape))

    def start(
        self, loss: Loss, bags: Sequence[Bag], seeds: Sequence[Seed]
    ) -> list[LinearState]:
        """Scale the columns on the whole table, so that members share their inputs."""
        table = bags[0].table
        columns, variances = fit_step_map(table, bags[0].table_weights)
        columns = replace(
            columns, factor=columns.factor / np.sqrt(variances.sum() or 1)
        )
        states = []
        for bag in bags:
            targets = fit_targets(loss, bag.y, bag.counts / bag.repeats)
            coefs = np.zeros((targets.n_outputs, table.shape[1] + 1))
            states.append(
                LinearState(targets, (), first_offset(targets, bag), coefs, columns)
            )
        return states

    def stack(self, states: Sequence[LinearState], bags: Sequence[Bag]) -> Stack:
        maps, table = [states[0].columns], bags[0].table
        watched = [
            None if X is table else stack_inputs(maps, [X]) for X in bags[0].watched
        ]
        span = _LinearSpan(
            stack_inputs(maps, [table]), watched, table.shape[1] + 1, 8 * table.size
        )
        return PathStack(
            self, span, states, bags, [np.arange(table.shape[0])] * len(bags)
        )

    def check_continuation(self, state: LinearState, X: Matrix) -> None:
        warn_of_woken_columns(state.columns, X)


@dataclass(frozen=True)
class _LinearSpan(Span):
    inputs: Inputs
    watched: list[Inputs | None]  # None stands for the training table
    width: int
    n_bytes: int

    def on_rows(self, coefs: np.ndarray) -> np.ndarray:
        return _forward(self.inputs, coefs)

    def on_watched(self, coefs: np.ndarray, on_rows: np.ndarray) -> list[np.ndarray]:
        return [on_rows if X is None else _forward(X, coefs) for X in self.watched]

    def steepest(self, signal: np.ndarray) -> np.ndarray:
        flat = self.inputs.backward(signal.reshape(1, -1, signal.shape[2]))
        return flat.reshape(*signal.shape[:2], -1)

    def dual(self, coefs: np.ndarray, on_rows: np.ndarray) -> np.ndarray:
        return coefs

    def newton(self, curvatures: np.ndarray, penalties: np.ndarray) -> Solve | None:
        shorter, longer = sorted((self.inputs.n_rows, self.width))
        if shorter > MOST_UNKNOWNS or shorter**2 * longer > _MOST_PRODUCTS:
            return None
        if shorter == self.width:
            X = self._columns
            matrices = ((X * each) @ X.T for each in curvatures)
            return factorize(zip(repeat(slice(None)), matrices, penalties))
        # With more columns than rows, by Woodbury's identity.
        solve = factorize_on_rows(repeat(self._gram), curvatures, penalties)
        return lambda g: (
            (g - self.steepest(solve(self.on_rows(g)))) / penalties[:, None, None]
        )

    @cached_property
    def _columns(self) -> np.ndarray:
        return np.ascontiguousarray(self.inputs.chunk(slice(None))[0])

    @cached_property
    def _gram(self) -> np.ndarray:
        lower = np.tril(self.inputs.gram(0, self.inputs.n_rows, np.ones(self.width)))
        return lower + np.tril(lower, -1).T


def _forward(inputs: Inputs, coefs: np.ndarray) -> np.ndarray:
    flat = inputs.forward(coefs.reshape(1, -1, coefs.shape[2]))
    return flat.reshape(*coefs.shape[:2], -1)
