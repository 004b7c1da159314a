"""The linear path: ridge or logistic regression under a falling penalty."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby, repeat
from typing import Any, Self

import numpy as np

from .._learners._inputs import (
    ColumnMap,
    Inputs,
    mirror,
    stack_inputs,
    unlearnable_columns,
)
from .._learners._method import Bag, Stack, conjugate_gradients
from .._tasks._losses import Curvature, Loss
from .._utils.numbers import reciprocal
from .._utils.typing import Matrix, Seed
from .._utils.validation import declares_parameters
from ._relaxation import (
    FIRST_PENALTY,
    MOST_UNKNOWNS,
    RESIDUAL_SHARE,
    CholeskySolver,
    PenaltyPath,
    PenaltyPathStack,
    PenaltyPathState,
    fit_shared_map,
    jittered_diagonals,
    solve_each,
)

_PROBED_CELLS = 2**19  # in which to look for the weakest direction
_STACK_ROWS = 2**19
_BY_COLUMNS = 0.45  # up to this many columns a row, an unknown a column is cheaper
_MOST_PRODUCTS = 10**8  # to build Newton's matrix


@dataclass(frozen=True, eq=False)
class LinearState(PenaltyPathState):
    """A coefficient for each scaled column, and one for a constant."""

    columns: ColumnMap

    @classmethod
    def outputs_of(cls, states: Sequence[Self], X: Matrix) -> np.ndarray:
        """Scale X once for neighbours that share their scaling."""
        found = []
        for _, same in groupby(states, lambda state: id(state.columns)):
            sharing = list(same)
            inputs = sharing[0].expand(X)
            found += list(_forward(inputs, np.array([s.coefs for s in sharing])))
        return np.array([state.offset for state in states]) + found

    def expand(self, X: Matrix) -> Inputs:
        """Return what the coefficients multiply."""
        return stack_inputs([self.columns], [X])

    def sums(self, values: np.ndarray, columns: Any) -> list[np.ndarray]:
        return [self.coefs[:, :-1][:, columns] @ self.columns.apply(values, columns).T]

    def outputs_from(self, sums: list[np.ndarray]) -> np.ndarray:
        return self.offset + self.coefs[:, -1:] + sums[0]


@declares_parameters()
class LinearPath(PenaltyPath):
    """A learner whose method is the linear path."""

    _least_penalty = 1e-13  # spectra need nearly all that double precision has
    penalty_decay: float = 0.25

    def _patience(self) -> int:
        return 1  # no plateau is left after `_min_iter`

    def _min_iter(self, X: "Matrix | None", weights: np.ndarray) -> int:
        """Reach the columns' weakest direction, such as the gap between two dates."""
        penalty = self._least_penalty
        if X is not None:
            rows = np.flatnonzero(weights)
            rows = rows[:: 1 + len(rows) * X.shape[1] // _PROBED_CELLS]
            columns = _to_unit_variance(*fit_shared_map(X[rows], weights[rows]))
            inputs = stack_inputs([columns], [X[rows]]).chunk(slice(None))[0]
            variances = np.linalg.svd(inputs, compute_uv=False) ** 2 / len(rows)
            penalty = variances[variances > penalty].min()
        return 1 + math.ceil(math.log(penalty / FIRST_PENALTY, self.penalty_decay))

    def _batch_size(self, shape: tuple[int, ...], loss: Loss) -> int:
        return max(1, _STACK_ROWS // max(shape))

    def _start(
        self, loss: Loss, bags: Sequence[Bag], seeds: Sequence[Seed]
    ) -> list[LinearState]:
        """Scale the columns on the whole table, so that members share their inputs."""
        table, weights = bags[0].table, bags[0].table_weights
        scaling = bags[0].shared("scaling", fit_shared_map, table, weights)
        columns, width = _to_unit_variance(*scaling), table.shape[1] + 1
        return [LinearState.first(loss, bag, width, columns) for bag in bags]

    def _stack(self, states: Sequence[LinearState], bags: Sequence[Bag]) -> Stack:
        return LinearStack(self, states, bags)

    def _check_continuation(self, state: LinearState, bag: Bag) -> np.ndarray:
        return unlearnable_columns(state.columns, bag.X)


class LinearStack(PenaltyPathStack):
    """Members that share their inputs, and differ in their coefficients."""

    _cholesky: CholeskySolver | None = None

    def __init__(
        self, learner: PenaltyPath, states: Sequence[LinearState], bags: Sequence[Bag]
    ) -> None:
        table, expand = bags[0].table, states[0].expand
        self._eval_sets = [  # None stands for the training table
            None if X is table else expand(X) for X in bags[0].eval_sets
        ]
        self.inputs, self.width = expand(table), states[0].coefs.shape[1]
        self.n_bytes = 8 * table.size
        super().__init__(learner, states, bags, [np.arange(table.shape[0])] * len(bags))

    def on_rows(self, coefs: np.ndarray) -> np.ndarray:
        return _forward(self.inputs, coefs)

    def outputs(self) -> list[np.ndarray]:
        return [
            self._offsets + (self._fitted if X is None else _forward(X, self._coefs))
            for X in self._eval_sets
        ]

    def steepest(self, signal: np.ndarray) -> np.ndarray:
        flat = self.inputs.backward(signal.reshape(1, -1, signal.shape[2]))
        return flat.reshape(*signal.shape[:2], -1)

    def dual(self, coefs: np.ndarray, on_rows: np.ndarray) -> np.ndarray:
        return coefs

    def newton(
        self, gradient: np.ndarray, curvature: Curvature, penalty: np.ndarray
    ) -> np.ndarray:
        shorter, longer = sorted((self.inputs.n_rows, self.width))
        if shorter > MOST_UNKNOWNS or shorter**2 * longer > _MOST_PRODUCTS:
            return conjugate_gradients(
                lambda v: self.steepest(curvature.times(self.on_rows(v))) + penalty * v,
                gradient,
                RESIDUAL_SHARE,
            )
        curvatures = curvature.per_row()
        if self.width <= _BY_COLUMNS * self.inputs.n_rows:
            X = self.inputs.chunk(slice(None))[0]
            scaled = (X * each for each in np.sqrt(curvatures))
            matrices = np.array([each @ each.T for each in scaled])
            diagonals = jittered_diagonals(matrices) + penalty[:, 0]
            return solve_each(matrices, diagonals, gradient, repeat(self.width))
        # On a wide table, by Woodbury's identity.
        if self._cholesky is None:
            gram = mirror(self.inputs.gram(0, self.inputs.n_rows, np.ones(self.width)))
            self._cholesky = CholeskySolver(repeat(gram), curvatures > 0)
        ridges = penalty[:, 0] * reciprocal(curvatures)
        duals = self._cholesky.solve(ridges, self.on_rows(gradient))
        return (gradient - self.steepest(duals)) / penalty


def _to_unit_variance(columns: ColumnMap, variances: np.ndarray) -> ColumnMap:
    return replace(columns, factor=columns.factor / np.sqrt(variances.sum() or 1))


def _forward(inputs: Inputs, coefs: np.ndarray) -> np.ndarray:
    flat = inputs.forward(coefs.reshape(1, -1, coefs.shape[2]))
    return flat.reshape(*coefs.shape[:2], -1)
