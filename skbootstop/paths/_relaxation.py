"""The path that these learners follow: the least of a loss plus a falling penalty.

Each iteration lowers the penalty and goes on from the last solution, by one Newton
step. On a small problem that is exact for the squared error, and on a large one it is
found roughly, by conjugate gradients. All members take each step together.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import cycle
from typing import Any, ClassVar, Self

import numpy as np
from scipy.linalg.blas import get_blas_funcs
from scipy.linalg.lapack import dposv, dpotrf, dpotrs, dtrtri

from .._learners import BaseLearner
from .._learners._inputs import ColumnMap, fit_column_map, is_two_valued
from .._learners._method import (
    Bag,
    Operator,
    Stack,
    State,
    conjugate_gradients,
    fit_targets,
)
from .._tasks._losses import Curvature, Loss, SquaredError
from .._utils.numbers import reciprocal
from .._utils.typing import Matrix
from .._utils.validation import check_real

# The first penalty, for a unit of row weight, on inputs of total variance 1. At this
# size a model is little more than a constant.
FIRST_PENALTY = 0.25
_HALVINGS = 30
_ROUNDING = 1e-12
# Beyond so many unknowns, conjugate gradients are faster than a factor. Up to this
# condition number, they are also faster than the factors of many members.
MOST_UNKNOWNS, _EASY_CONDITION, _EASY_ROUGH_CONDITION = 400, 2000, 10_000
RESIDUAL_SHARE = 0.1  # they end here, since the next iteration corrects the rest
_JITTER = 1e-13  # as a share of the trace: it outweighs the matrix's rounding
# A sketch has up to so many landmarks for the root of the rows. Of those, a step takes
# so many for the root of its condition number.
_LANDMARKS, _LANDMARKS_USED = 3, 3
_SINGLE_CONDITION = 1e5  # up to here, single precision does for a sketch
_FEW_VECTORS = 7  # so few meet a large symmetric matrix one at a time
_SKETCH_JITTER = 1e-3  # on a matrix whose diagonal is about 2


@dataclass(frozen=True, eq=False)
class PenaltyPathState(State):
    """The outputs are `offset` plus what the coefficients give."""

    offset: np.ndarray
    coefs: np.ndarray

    @classmethod
    def first(cls, loss: Loss, bag: Bag, n_coefs: int, *others: Any) -> Self:
        """Return the state of the best constant; `others` are a subclass's fields."""
        targets = fit_targets(loss, bag.y, bag.once)
        offset = loss.first_outputs(targets.goals(bag.y), bag.once)
        return cls(targets, (), offset, np.zeros((targets.n_outputs, n_coefs)), *others)

    def with_values(self, *learned: np.ndarray) -> Self:
        return replace(self, coefs=learned[0][:, : self.coefs.shape[1]].copy())


def fit_shared_map(X: Matrix, weights: np.ndarray) -> tuple[ColumnMap, np.ndarray]:
    """Standardize, but scale every indicator as a balanced one; return variances."""
    if not weights.all():
        X, weights = X[weights > 0], weights[weights > 0]
    standard = fit_column_map(X, weights, "standard")
    own = standard.factor
    factor = np.where(is_two_valued(standard), 2.0 * (own > 0), own)
    return replace(standard, factor=factor), np.square(factor * reciprocal(own))


class PenaltyPath(BaseLearner):
    """What the three methods share."""

    _least_penalty: ClassVar[float]
    penalty_decay: float

    def _check_params(self) -> None:
        super()._check_params()
        check_real(
            self.penalty_decay, "penalty_decay", minimum=0, maximum=1, inclusive=False
        )


class PenaltyPathStack(Stack):
    """Follows the path; a subclass supplies the functions that members choose from.

    Arrays are members by outputs by rows. `rows` lists, for each member and in order,
    the table's rows on which its functions are evaluated.
    """

    longest_step = np.inf  # in units of Newton's

    def __init__(
        self,
        learner: PenaltyPath,
        states: Sequence[PenaltyPathState],
        bags: Sequence[Bag],
        rows: Sequence[np.ndarray],
    ) -> None:
        super().__init__(states)
        self._learner = learner
        self._loss = states[0].targets.loss
        n_outputs, n_rows = states[0].targets.n_outputs, max(map(len, rows))
        self._goals = np.zeros((len(bags), n_outputs, n_rows))
        self._counts = np.zeros((len(bags), 1, n_rows))
        n_coefs = max(state.coefs.shape[1] for state in states)
        self._coefs = np.zeros((len(bags), n_outputs, n_coefs))
        for q, (state, bag) in enumerate(zip(states, bags, strict=True)):
            where = np.searchsorted(rows[q], bag.rows)
            self._goals[q][:, where] = state.targets.goals(bag.y)
            self._counts[q, 0, where] = bag.once
            self._coefs[q, :, : state.coefs.shape[1]] = state.coefs
        # With repeats, so that a refit on all rows meets the same penalties.
        self._totals = np.array([bag.counts.sum() for bag in bags])[:, None, None]
        self._offsets = np.array([state.offset for state in states])
        self._refresh()
        self.snapshot_bytes = self._coefs[0].nbytes

    def descend(self, n_done: int) -> np.ndarray:
        level = FIRST_PENALTY * self._learner.penalty_decay**n_done
        level = max(level, self._learner._least_penalty)
        level *= self._loss.usual_curvature
        self._coefs = self._minimize(level * self._totals)
        self._refresh()
        return self._losses / self._counts.sum(axis=(1, 2))

    def learned(self) -> tuple[np.ndarray, ...]:
        return (self._coefs,)

    def on_rows(self, coefs: np.ndarray) -> np.ndarray:
        """Return the functions' values on the members' rows."""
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

    def _refresh(self) -> None:
        """Evaluate the coefficients afresh, as a stack built from them would."""
        is_start = not self._coefs.any()
        self._fitted = 0 * self._goals if is_start else self.on_rows(self._coefs)
        self._losses = self._losses_at(self._fitted)

    def _minimize(self, penalty: np.ndarray) -> np.ndarray:
        """Move along Newton's direction as far as pays, or less if the cost rises."""
        coefs, fitted = self._coefs, self._fitted
        curvature = self._loss.curvature(
            self._offsets + fitted, self._goals, self._counts
        )
        gradient = self.steepest(curvature.gradient) + penalty * coefs
        step = self.newton(gradient, curvature, penalty)
        if isinstance(self._loss, SquaredError):
            return coefs - step
        change = self.on_rows(step)
        dual = self.dual(step, change)
        bend = _dot(change, curvature.times(change)) + penalty * _dot(step, dual)
        length = np.minimum(_dot(gradient, dual) * reciprocal(bend), self.longest_step)
        most = self._cost(self._losses, coefs, fitted, penalty) * (1 + _ROUNDING)
        for _ in range(_HALVINGS):
            moved, values = coefs - length * step, fitted - length * change
            helps = self._cost(self._losses_at(values), moved, values, penalty) <= most
            if helps.all():
                break
            length = np.where(helps, length, length / 2)
        return moved

    def _losses_at(self, fitted: np.ndarray) -> np.ndarray:
        return self._loss.cost(self._offsets + fitted, self._goals, self._counts)

    def _cost(
        self,
        losses: np.ndarray,
        coefs: np.ndarray,
        fitted: np.ndarray,
        penalty: np.ndarray,
    ) -> np.ndarray:
        return losses[:, None, None] + penalty * _dot(coefs, self.dual(coefs, fitted))


def _dot(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return first.reshape(len(first), 1, -1) @ second.reshape(len(first), -1, 1)


def solve_each(
    matrices: np.ndarray,
    diagonals: np.ndarray,
    targets: np.ndarray,
    sizes: Iterable[int],
) -> np.ndarray:
    """Give each matrix a new diagonal, and solve with its leading part."""
    np.einsum("qii->qi", matrices)[:] = diagonals
    solutions = np.zeros_like(targets)
    for q, n in zip(range(len(matrices)), sizes, strict=False):
        solutions[q, :, :n] = dposv(matrices[q, :n, :n].T, targets[q, :, :n].T, 1)[1].T
    return solutions


def jittered_diagonals(matrices: np.ndarray) -> np.ndarray:
    """Return the diagonals, raised so that rounding leaves no matrix indefinite."""
    diagonals = np.einsum("qii->qi", matrices)
    return diagonals + _JITTER * diagonals.sum(axis=1, keepdims=True)


class CholeskySolver:
    """Inverts ``gram + penalty / curvature``, on each member's own rows."""

    def __init__(self, grams: Iterable[np.ndarray], is_own: np.ndarray) -> None:
        self._sizes = is_own.sum(axis=1).tolist()
        # Each member's own rows come first, and others pad them to one length.
        self._rows = np.argsort(~is_own, axis=1, kind="stable")[:, : max(self._sizes)]
        self._members = np.arange(len(is_own))[:, None]
        self._matrices = np.empty((*self._rows.shape, self._rows.shape[1]))
        for matrix, rows, gram in zip(self._matrices, self._rows, grams, strict=False):
            matrix[:] = gram.take(rows, 0).take(rows, 1)
        self._diagonals = jittered_diagonals(self._matrices)

    def solve(self, ridges: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """`ridges` has the penalty over the curvature, for each member and row."""
        diagonals = self._diagonals + ridges[self._members, self._rows]
        own = self._members, slice(None), self._rows
        found = solve_each(
            self._matrices, diagonals, targets[own].swapaxes(1, 2), self._sizes
        )
        solutions = np.zeros_like(targets)
        solutions[own] = found.swapaxes(1, 2)
        return solutions


class GramSolver:
    """Inverts ``curvature @ gram + penalty``, in whichever way is the faster.

    There is one matrix for all members or one each, and all fill the first `n_rows`.
    `is_rough` says that the system only approximates the problem, as for a log loss.
    """

    _cholesky: CholeskySolver | None = None

    def __init__(self, grams: np.ndarray, n_rows: int, is_rough: bool) -> None:
        self._grams, self._n_rows, self._is_rough = grams, n_rows, is_rough

    def solve(
        self, targets: np.ndarray, curvatures: np.ndarray, penalty: np.ndarray
    ) -> np.ndarray:
        """Solve for each member; its own rows are those with a curvature."""
        sizes = np.count_nonzero(curvatures, axis=1)
        is_many = sizes @ sizes > MOST_UNKNOWNS**2
        easy = _EASY_ROUGH_CONDITION if self._is_rough else _EASY_CONDITION
        is_easy = _condition_bound(curvatures, penalty) < easy
        if sizes.max() > MOST_UNKNOWNS or (is_many and is_easy):
            return self._iterate(targets, curvatures, penalty)
        if self._cholesky is None:
            self._cholesky = CholeskySolver(cycle(self._grams), curvatures > 0)
        inverses = reciprocal(curvatures)
        return self._cholesky.solve(
            penalty[:, 0] * inverses, targets * inverses[:, None]
        )

    def _iterate(
        self, targets: np.ndarray, curvatures: np.ndarray, penalty: np.ndarray
    ) -> np.ndarray:
        """Solve the symmetric system that the curvatures' roots on both sides give."""
        roots, is_large = np.sqrt(curvatures)[:, None], self._n_rows > MOST_UNKNOWNS
        return roots * conjugate_gradients(
            lambda v: roots * times_grams(roots * v, self._grams) + penalty * v,
            targets * reciprocal(roots),
            RESIDUAL_SHARE if is_large or self._is_rough else RESIDUAL_SHARE / 3,
            self._invert_sketch(curvatures, penalty) if is_large else None,
        )

    @cached_property
    def _sketches(self) -> np.ndarray:
        """Nystrom's F, with ``F'F`` near the matrix. Its first rows will do too."""
        landmarks = np.random.default_rng(0).permutation(self._n_rows)
        landmarks = landmarks[: int(_LANDMARKS * self._n_rows**0.5)]
        rows = self._grams[:, landmarks].astype(float)
        jitter = _SKETCH_JITTER * np.eye(len(landmarks))
        roots = [dpotrf(each[:, landmarks] + jitter, 1)[0] for each in rows]
        return np.array([dtrtri(root, 1)[0] for root in roots]) @ rows

    def _invert_sketch(self, curvatures: np.ndarray, penalty: np.ndarray) -> Operator:
        """Invert the system with a sketch for its matrix, by Woodbury's identity."""
        condition = _condition_bound(curvatures, penalty)
        curvatures = curvatures[:, None]
        sketches = self._sketches[:, : 1 + int(_LANDMARKS_USED * condition**0.5)]
        if condition < _SINGLE_CONDITION:
            sketches = sketches.astype(self._grams.dtype, copy=False)
        kept = np.einsum("qln,qln->qn", sketches, sketches)
        missed = np.einsum("qnn->qn", self._grams) - kept
        rest = penalty + np.maximum(missed, 0)[:, None] * curvatures
        scale, factors = np.sqrt(curvatures) / rest, []
        for rows, each in zip(cycle(sketches), np.sqrt(curvatures / rest)):
            rows = rows * each.astype(rows.dtype)
            factors.append(dpotrf((rows @ rows.T + np.eye(len(rows))).T, 1, 0, 1)[0])

        def solve(values: np.ndarray) -> np.ndarray:
            sums = times_each(values * scale, sketches.swapaxes(1, 2))
            for each, factor in zip(sums, factors, strict=True):
                each[:] = dpotrs(factor, each.T, 1)[0].T
            return values / rest - scale * times_each(sums, sketches)

        return solve


def _condition_bound(curvatures: np.ndarray, penalty: np.ndarray) -> float:
    """Bound the equations' condition number: the summed curvature over the penalty."""
    return (curvatures.sum(axis=1) / penalty.ravel()).max()


def times_grams(values: np.ndarray, grams: np.ndarray) -> np.ndarray:
    """Do as `times_each`, but faster, with matrices that are symmetric."""
    n_grams, size, _ = grams.shape
    flat = values.reshape(n_grams, -1, size).astype(grams.dtype, copy=False)
    if size > MOST_UNKNOWNS and flat.shape[1] <= _FEW_VECTORS:
        # This reads half of a matrix, where a matrix product first copies all of it.
        symv = get_blas_funcs("symv", (grams,))
        pairs = zip(grams, flat, strict=True)
        product = np.array([symv(1, gram.T, v) for gram, own in pairs for v in own])
    else:
        product = flat @ grams
    return product.astype(float, copy=False).reshape(values.shape)


def times_each(values: np.ndarray, matrices: np.ndarray) -> np.ndarray:
    """Multiply members' values by one matrix, or each by its own, in its precision."""
    flat = values.reshape(len(matrices), -1, values.shape[2])
    product = flat.astype(matrices.dtype, copy=False) @ matrices
    shape = *values.shape[:2], matrices.shape[2]
    return product.reshape(shape).astype(float, copy=False)
