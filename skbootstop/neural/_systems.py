"""The Gauss-Newton system, in the three forms that suit different shapes.

Each solves ``(J'CJ + diag(ridge)) step = J'Cr + decay``, where `decay` is the
gradient of the penalty. A member whose matrix is not positive definite gets NaN.
"""

from collections.abc import Iterator
from typing import Self

import numpy as np
from scipy.linalg.blas import dsyrk, get_blas_funcs
from scipy.linalg.lapack import dposv

from .._learners._inputs import mirror, row_slices, take_rows_of_each
from .._learners._method import MAX_PRODUCTS, conjugate_gradients
from .._tasks._losses import Curvature
from ._network import Jacobian, Network, join_layers

# Conjugate gradients end here: sooner if the matrix comes from a sample of the rows,
# and sooner still for a log loss, to which even the whole matrix is a rough guide.
_RESIDUAL_SHARE, _SAMPLED_RESIDUAL_SHARE, _ROUGH_RESIDUAL_SHARE = 0.02, 0.1, 0.2
# They take about so many products, times this power of the damping.
_FIRST_PRODUCTS, _FIRST_ROUGH_PRODUCTS, _GROWTH = 3, 2, -0.35
# On so few rows a fit is quick anyway, and an exact step is worth so many products.
_FEW_ROWS, _WORTH_OF_EXACT = 100, 100
# Measured costs, in flops of a large matrix product: one flop of a thin product, one
# entry of an elementwise pass, one of a matrix to be factored, and a member's part of
# NumPy's calls for one product.
_THIN_FLOP, _ENTRY, _MATRIX_ENTRY, _CALLS = 8, 50, 400, 400_000
# On many rows the matrix is taken from a sample: this many rows, or so many a weight.
# The gradient stays exact, and the cost on all rows judges every step.
_SAMPLED_ROWS, _SAMPLED_PER_WEIGHT = 1000, 2
_DISTINCT_SHARE = 0.632  # of the rows of a bootstrap resample
_GOLDEN_RATIO = 0.6180339887498949  # its multiples spread most evenly over [0, 1)


class System:
    """The linearized problem of each member."""

    def __init__(
        self,
        jacobian: Jacobian,
        curvature: Curvature,
        decay: np.ndarray,
        is_rough: bool = False,
    ) -> None:
        self.inputs = jacobian.inputs
        self._jacobian = jacobian
        self._curvature = curvature
        self._decay = decay
        self._gradient: np.ndarray | None = None
        self._residual_share = _ROUGH_RESIDUAL_SHARE if is_rough else _RESIDUAL_SHARE

    def take(self, members: np.ndarray) -> Self:
        """Return the system of some members."""
        curvature = self._curvature.part(members)
        part = type(self)(self._jacobian.take(members), curvature, self._decay[members])
        if self._jacobian.inputs is not self.inputs:
            part.inputs = self.inputs.take(members)
            part._gradient = self.gradient()[members]
        return part

    def approximate(self, iteration: int) -> None:
        """Take the matrix in single precision, and from a sample of many rows.

        A row is drawn by its size, so that a rare category is not missed.
        """
        n_weights = self._jacobian.network.n_weights
        n_drawn = max(_SAMPLED_ROWS, _SAMPLED_PER_WEIGHT * n_weights)
        self.gradient()
        rows, factors = None, np.ones((1, 1))
        if self.inputs.n_rows > n_drawn:
            sizes = self._curvature.per_row() * self.inputs.squared_norms
            ends = sizes.cumsum(axis=1)
            marks = (np.arange(n_drawn) + (iteration + 1) * _GOLDEN_RATIO % 1) / n_drawn
            rows = np.array([np.searchsorted(each, marks * each[-1]) for each in ends])
            factors = ends[:, -1:] / n_drawn / np.take_along_axis(sizes, rows, 1)
            self._residual_share = max(self._residual_share, _SAMPLED_RESIDUAL_SHARE)
        self._jacobian = self._jacobian.sample(rows)
        parts = [
            None if c is None else take_rows_of_each(c, rows) for c in self._curvature
        ]
        self._curvature = Curvature(*parts)  # type: ignore[arg-type]
        self._curvature.diagonal[:] *= factors[:, None]

    def gradient(self) -> np.ndarray:
        """Return half of the cost's gradient."""
        if self._gradient is None:
            signal = self._curvature.gradient
            self._gradient = self._jacobian.transpose_times(signal) + self._decay
        return self._gradient

    def diagonal(self) -> np.ndarray:
        """Return the diagonal of ``J'CJ``."""
        first = second = np.zeros(())
        for inputs, back, outer in self._chunks():
            by_row = np.square(back).reshape(*back.shape[:2], -1, inputs.shape[2])
            first = first + by_row.sum(axis=2) @ np.square(inputs).swapaxes(1, 2)
            second = second + np.square(outer).sum(axis=2)
        return join_layers(first, second)

    def solve(self, ridge: np.ndarray) -> np.ndarray:
        """Return the steps to subtract from the weights."""
        raise NotImplementedError

    def _chunks(self) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        jacobian, network = self._jacobian, self._jacobian.network
        width = network.n_weights * network.n_outputs
        for rows in row_slices(jacobian.inputs.n_rows, width):
            roots = self._curvature.part((..., rows)).roots()
            yield jacobian.inputs.chunk(rows), *jacobian.factors(roots, rows)


class RowSystem(System):
    """A Cholesky solve with one unknown a row and output: for few rows."""

    def approximate(self, iteration: int) -> None:
        """Keep all rows, since they are the unknowns."""

    def solve(self, ridge: np.ndarray) -> np.ndarray:
        jacobian, network = self._jacobian, self._jacobian.network
        inputs, n_members, n_outputs = jacobian.inputs, len(ridge), network.n_outputs
        back, outer = jacobian.factors(self._curvature.roots(), slice(None))
        by_row = back.reshape(n_members, network.n_hidden, n_outputs, -1)
        inverse_ridge = 1 / ridge
        shrinkage = inverse_ridge * self._decay
        first, second = network.layers(shrinkage)
        moved = np.einsum("qhkn,qhn->qkn", by_row, inputs.forward(first))
        targets = (self._curvature.residuals() - moved).reshape(n_members, -1)
        targets -= (second.reshape(n_members, 1, -1) @ outer)[:, 0]

        # With one output, the rows that only pad a bag can be cut off.
        sizes = [targets.shape[1]] * n_members
        if n_outputs == 1:
            sizes = np.count_nonzero(self._curvature.diagonal[:, 0], axis=1).tolist()
        dual = np.zeros_like(targets)
        for q, size in enumerate(sizes):
            # The ridge differs between inputs, but not between units.
            scale = inverse_ridge[q]
            gram = inputs.gram(q, size // n_outputs, scale[: network.n_features + 1])
            if n_outputs > 1:
                gram = np.tile(mirror(gram), (n_outputs,) * 2)
            kernel = dsyrk(1.0, back[q, :, :size].T, lower=1)
            kernel *= gram
            kernel = dsyrk(scale[-1], outer[q, :, :size].T, 1.0, kernel, 0, 1, 1)
            dual[q, :size] = _solve_positive(kernel, 1.0, targets[q, :size])

        signal = np.einsum("qhkn,qkn->qhn", by_row, dual.reshape(moved.shape))
        step = join_layers(inputs.backward(signal), outer @ dual[..., None])
        return inverse_ridge * step + shrinkage


class WeightSystem(System):
    """A Cholesky solve with one unknown a weight: for many rows."""

    _matrices: list[np.ndarray] | None = None

    def take(self, members: np.ndarray) -> Self:
        part = super().take(members)
        if self._matrices is not None:
            part._matrices = [self._matrices[q] for q in np.flatnonzero(members)]
        return part

    def solve(self, ridge: np.ndarray) -> np.ndarray:
        if self._matrices is None:
            self._matrices = self._accumulate()
        systems = zip(self._matrices, ridge, self.gradient(), strict=True)
        return np.array(
            [_solve_positive(A.astype(float, "F"), r, b) for A, r, b in systems]
        )

    def _accumulate(self) -> list[np.ndarray]:
        n_weights, dtype = self._jacobian.network.n_weights, self._jacobian.hidden.dtype
        syrk = get_blas_funcs("syrk", dtype=dtype)
        matrices = [np.zeros((n_weights,) * 2, dtype, "F") for _ in self._decay]
        for inputs, back, outer in self._chunks():
            n_members, n_inputs, n_rows = inputs.shape
            inputs = np.ascontiguousarray(inputs, dtype)
            back = back.reshape(*back.shape[:2], -1, n_rows)
            part = np.empty((n_weights, outer.shape[2]), dtype)
            first, second = np.split(part, [-outer.shape[1]])
            first = first.reshape(back.shape[1], n_inputs, -1, n_rows)
            for q in range(n_members):
                np.einsum("hkn,in->hikn", back[q], inputs[q], out=first)
                second[:] = outer[q]
                matrices[q] = syrk(1.0, part.T, 1.0, matrices[q], 1, 1, 1)
        return matrices


class MatrixFreeSystem(System):
    """Conjugate gradients, cut short: for many rows or classes, and many weights."""

    def solve(self, ridge: np.ndarray) -> np.ndarray:
        parts = [
            (jacobian, self._curvature.part((..., rows)))
            for rows, jacobian in self._jacobian.parts()
        ]
        dtype = self._jacobian.hidden.dtype
        scale = ridge**-0.5  # in these units the ridge is 1

        def times(direction: np.ndarray) -> np.ndarray:
            rough = (direction * scale).astype(dtype, copy=False)
            first, *others = (
                jacobian.transpose_times(curvature.times(jacobian.times(rough)))
                for jacobian, curvature in parts
            )
            return direction + scale * sum(others, first)

        return scale * conjugate_gradients(
            times, scale * self.gradient(), self._residual_share
        )


def _solve_positive(
    lower: np.ndarray, ridge: np.ndarray | float, target: np.ndarray
) -> np.ndarray:
    """Solve with a ridge added to the diagonal; this overwrites the matrix."""
    lower.T.ravel()[:: len(lower) + 1] += ridge
    _, solution, failed = dposv(lower, target, lower=1, overwrite_a=1)
    return np.full(len(target), np.nan) if failed else solution


def choose_system(
    network: Network,
    n_distinct: int,
    n_drawn: int,
    damping: float,
    is_rough: bool = False,
) -> type[System]:
    """Return the cheapest form for `n_drawn` rows, `n_distinct` of them different.

    Whether to be exact rests on `n_drawn` alone, so that a resample takes the same
    steps with its repeats as with counts in their place.
    """
    n_rows = round(_DISTINCT_SHARE * n_drawn)
    products = network.n_weights * n_rows
    elementwise = (network.n_hidden + 4 * network.n_outputs) * n_rows
    first = _FIRST_ROUGH_PRODUCTS if is_rough else _FIRST_PRODUCTS
    n_products = min(first * damping**_GROWTH, MAX_PRODUCTS)
    if n_drawn <= _FEW_ROWS:
        n_products = _WORTH_OF_EXACT
    matrix_free = n_products * (_THIN_FLOP * products + _ENTRY * elementwise + _CALLS)
    if min(_exact_costs(network, n_rows)) > matrix_free:
        return MatrixFreeSystem
    by_rows, by_weights = _exact_costs(network, n_distinct)
    return RowSystem if by_rows <= by_weights else WeightSystem


def _exact_costs(network: Network, n_rows: int) -> tuple[float, float]:
    n_weights, n_outputs = network.n_weights, network.n_outputs
    n_unknowns = n_rows * n_outputs
    depth = network.n_hidden * (n_outputs + 1) + _MATRIX_ENTRY
    by_rows = n_rows**2 * network.n_features + n_unknowns**2 * depth + n_unknowns**3 / 2
    to_factor = n_weights * (_MATRIX_ENTRY + n_weights / 2)
    by_weights = n_weights * (n_unknowns * (n_weights + _ENTRY) + to_factor)
    return by_rows, by_weights
