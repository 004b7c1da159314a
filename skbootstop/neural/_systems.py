"""The Gauss-Newton system, in the three forms that suit different shapes.

Each solves ``(J'CJ + diag(ridge)) step = J'Cr + decay``, where `decay` is the
gradient of the penalty. A solve returns None if its matrix is not positive definite.
"""

from collections.abc import Iterator

import numpy as np
from scipy.linalg.blas import dsyrk
from scipy.linalg.lapack import dposv

from .._losses import Curvature
from ._inputs import row_slices
from ._network import Jacobian, Network

# Conjugate gradients end here: a damped step need only be roughly right.
_MAX_PRODUCTS = 30
_RESIDUAL_SHARE = 0.01
# Measured costs, in flops of a large matrix product: one flop of a thin product, one
# entry of an elementwise pass, one of a row kernel, and NumPy's calls for one product.
_THIN_FLOP, _ENTRY, _KERNEL_ENTRY, _CALLS = 8, 50, 100, 500_000


class System:
    """The linearized problem at one point."""

    def __init__(
        self, jacobian: Jacobian, curvature: Curvature, decay: np.ndarray
    ) -> None:
        self._jacobian = jacobian
        self._curvature = curvature
        self._decay = decay

    def gradient(self) -> np.ndarray:
        """Return half of the cost's gradient."""
        return self._jacobian.transpose_times(self._curvature.gradient) + self._decay

    def diagonal(self) -> np.ndarray:
        """Return the diagonal of ``J'CJ``."""
        first = second = np.zeros(())
        for inputs, back, outer in self._chunks():
            summed = np.square(back).reshape(len(back), -1, inputs.shape[1]).sum(axis=1)
            first = first + summed @ np.square(inputs).T
            second = second + np.square(outer).sum(axis=1)
        return np.concatenate((first, second), axis=None)

    def solve(self, ridge: np.ndarray) -> np.ndarray | None:
        """Return the step to subtract from the weights."""
        raise NotImplementedError

    def _chunks(self) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        jacobian, network = self._jacobian, self._jacobian.network
        width = network.n_weights * network.n_outputs
        for rows in row_slices(jacobian.inputs.n_rows, width):
            back, outer = jacobian.factors(self._curvature.part(rows).roots(), rows)
            yield jacobian.inputs.chunk(rows), back, outer


class RowSystem(System):
    """A Cholesky solve with one unknown a row and output: for few rows."""

    def solve(self, ridge: np.ndarray) -> np.ndarray | None:
        jacobian, network = self._jacobian, self._jacobian.network
        inputs, n_outputs = jacobian.inputs, network.n_outputs
        back, outer = jacobian.factors(self._curvature.roots(), slice(None))
        inverse_ridge = 1 / ridge
        # The ridge differs between inputs, but not between units.
        gram = inputs.gram(inverse_ridge[: network.n_features + 1])
        if n_outputs > 1:
            gram = np.tile(np.tril(gram) + np.tril(gram, -1).T, (n_outputs, n_outputs))
        kernel = dsyrk(1.0, back.T, lower=1)
        kernel *= gram
        kernel = dsyrk(inverse_ridge[-1], outer.T, 1.0, kernel, lower=1, overwrite_c=1)
        kernel.T.ravel()[:: len(kernel) + 1] += 1

        shrinkage = inverse_ridge * self._decay
        first, second = network.layers(shrinkage)
        moved = (back * _tile(inputs.forward(first), n_outputs)).sum(axis=0)
        moved += second.ravel() @ outer
        target = self._curvature.residuals().ravel() - moved
        _, dual, failed = dposv(kernel, target, lower=1, overwrite_a=1, overwrite_b=1)
        if failed:
            return None
        back *= dual
        if n_outputs > 1:
            back = back.reshape(len(back), n_outputs, -1).sum(axis=1)
        step = np.concatenate((inputs.backward(back).ravel(), outer @ dual))
        return inverse_ridge * step + shrinkage


class WeightSystem(System):
    """A Cholesky solve with one unknown a weight: for many rows."""

    _matrix: np.ndarray | None = None

    def solve(self, ridge: np.ndarray) -> np.ndarray | None:
        if self._matrix is None:
            self._matrix = self._accumulate()
        matrix = self._matrix.copy(order="F")
        matrix.T.ravel()[:: len(matrix) + 1] += ridge
        _, step, failed = dposv(matrix, self.gradient(), lower=1, overwrite_a=1)
        return None if failed else step

    def _accumulate(self) -> np.ndarray:
        n_weights = self._jacobian.network.n_weights
        matrix = np.zeros((n_weights, n_weights), order="F")
        for inputs, back, outer in self._chunks():
            n_inputs, n_rows = inputs.shape
            part = np.empty((n_weights, outer.shape[1]))
            np.einsum(
                "hkn,in->hikn",
                back.reshape(len(back), -1, n_rows),
                np.ascontiguousarray(inputs),
                out=part[: -len(outer)].reshape(len(back), n_inputs, -1, n_rows),
            )
            part[-len(outer) :] = outer
            matrix = dsyrk(1.0, part.T, 1.0, matrix, trans=1, lower=1, overwrite_c=1)
        return matrix


class MatrixFreeSystem(System):
    """Conjugate gradients, cut short: for many rows or classes, and many weights."""

    def solve(self, ridge: np.ndarray) -> np.ndarray:
        parts = [
            (jacobian, self._curvature.part(rows))
            for rows, jacobian in self._jacobian.parts()
        ]
        residual = self._decay.copy()
        for jacobian, curvature in parts:
            residual += jacobian.transpose_times(curvature.gradient)
        step = np.zeros_like(residual)
        direction = residual / ridge
        size = residual @ direction
        small_enough = _RESIDUAL_SHARE**2 * size
        for _ in range(_MAX_PRODUCTS):
            if not size > small_enough:
                break
            image = ridge * direction
            for jacobian, curvature in parts:
                change = curvature.times(jacobian.times(direction))
                image += jacobian.transpose_times(change)
            length = size / (direction @ image)
            step += length * direction
            residual -= length * image
            scaled = residual / ridge
            size, previous = residual @ scaled, size
            direction *= size / previous
            direction += scaled
        return step


def _tile(by_row: np.ndarray, n_outputs: int) -> np.ndarray:
    return by_row if n_outputs == 1 else np.tile(by_row, n_outputs)


def choose_system(network: Network, n_distinct: int, n_drawn: int) -> type[System]:
    """Return the cheapest form for `n_drawn` rows, `n_distinct` of them different.

    Whether to be exact rests on `n_drawn` alone, so that a resample takes the same
    steps with its repeats as with counts in their place.
    """
    n_units = network.n_hidden
    products = network.n_weights * n_drawn
    elementwise = (n_units + 4 * network.n_outputs) * n_drawn
    matrix_free = _MAX_PRODUCTS * (
        _THIN_FLOP * products + _ENTRY * elementwise + _CALLS
    )
    if min(_exact_costs(network, n_drawn)) > matrix_free:
        return MatrixFreeSystem
    by_rows, by_weights = _exact_costs(network, n_distinct)
    return RowSystem if by_rows <= by_weights else WeightSystem


def _exact_costs(network: Network, n_rows: int) -> tuple[float, float]:
    n_weights, n_outputs = network.n_weights, network.n_outputs
    n_unknowns = n_rows * n_outputs
    depth = network.n_hidden * (n_outputs + 1) + _KERNEL_ENTRY
    by_rows = n_rows**2 * network.n_features + n_unknowns**2 * depth + n_unknowns**3 / 2
    by_weights = n_weights * (n_unknowns * (n_weights + _ENTRY) + n_weights**2 / 2)
    return by_rows, by_weights
