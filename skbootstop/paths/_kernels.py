"""The two kernels, the rows that they are built on, and the relevance of columns."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dposv
from scipy.spatial.distance import cdist

from .._learners._scaling import ColumnMap, fit_step_map
from .._utils.numbers import reciprocal
from .._utils.typing import Matrix
from .._utils.validation import check_memory

# Each kernel's length, as a multiple of the typical distance between two rows.
LENGTHS = {"laplace": 1.5, "matern": 1.2}
_SOFT_LIMIT = 3.0  # in deviations, so that no far value dominates a distance
_FIRST_FIT_PENALTY = 0.3  # of the fit that measures relevance, for a unit of variance


@dataclass(frozen=True, eq=False)
class Centres:
    """The scaled training rows, which all members of an ensemble share."""

    columns: ColumnMap
    rows: np.ndarray

    def place(self, X: Matrix) -> np.ndarray:
        """Scale rows as the centres were."""
        return _scale(self.columns, X)

    def excess(self, X: Matrix) -> np.ndarray:
        """Return by how many deviations each cell lies outside the centres' range."""
        ends = np.array([self.rows.min(axis=0), self.rows.max(axis=0)])
        ends /= np.sqrt(np.maximum(1 - np.square(ends / _SOFT_LIMIT), 1e-16))
        standard = standardize(self.columns, X)
        return standard - standard.clip(*ends)


def fit_centres(X: Matrix, weights: np.ndarray) -> Centres:
    """Scale the columns on the rows of positive weight."""
    columns, _ = fit_step_map(X, weights)
    return Centres(columns, _scale(columns, X))


def check_size(n_rows: int, n_columns: int) -> None:
    """Refuse a kernel that would not fit in memory."""
    check_memory(
        8 * n_rows * (3 * n_rows + 2 * n_columns),
        f"A kernel on {n_rows:,} rows of {n_columns:,} columns",
    )


def standardize(columns: ColumnMap, X: Matrix) -> np.ndarray:
    """Map a table to a dense one."""
    return columns.apply(X if isinstance(X, np.ndarray) else X.toarray())


def _scale(columns: ColumnMap, X: Matrix) -> np.ndarray:
    scaled = standardize(columns, X)
    return scaled / np.hypot(1, scaled / _SOFT_LIMIT)


@dataclass(frozen=True, eq=False)
class Kernel:
    """A similarity that falls with the distance between rows, column by column."""

    kind: str
    rates: np.ndarray  # one over each column's length

    def between(
        self, first: np.ndarray, second: np.ndarray, out: np.ndarray | None = None
    ) -> np.ndarray:
        """Return the similarity of each row of `first` to each of `second`."""
        distances = self.distances(first, second, out)
        if self.kind == "laplace":
            return np.exp(np.negative(distances, out=distances), out=distances)
        decay = np.exp(-distances)
        distances += 1
        distances *= decay
        return distances

    def distances(
        self, first: np.ndarray, second: np.ndarray, out: np.ndarray | None = None
    ) -> np.ndarray:
        """Return the distances, in lengths of the kernel."""
        first, second = first * self.rates, second * self.rates
        if self.kind == "laplace":
            return cdist(first, second, "cityblock", out=out)
        # As one product, several times faster. The kernel is flat where this rounds.
        sizes = [np.einsum("nd,nd->n", rows, rows) for rows in (first, second)]
        left = np.column_stack((-2 * first, sizes[0], np.ones(len(first))))
        right = np.column_stack((second, np.ones(len(second)), sizes[1]))
        squares = np.matmul(left, right.T, out=out)
        return np.sqrt(np.abs(squares, out=squares), out=squares)


def fit_kernel(kind: str, spreads: np.ndarray, relevance: np.ndarray | float) -> Kernel:
    """Give each column a rate in step with its relevance."""
    sizes = spreads * relevance
    typical = sizes.sum() if kind == "laplace" else np.linalg.norm(sizes)
    return Kernel(kind, (spreads > 0) * relevance / (LENGTHS[kind] * typical or 1))


def measure_spreads(kind: str, rows: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Return the mean absolute or the RMS difference of two rows, in each column."""
    if kind == "matern":
        centred = rows - rows[shares.argmax()]  # exactly zero in a constant column
        return np.sqrt(2 * shares @ np.square(centred - shares @ centred))
    order = rows.argsort(axis=0)
    steps = np.diff(np.take_along_axis(rows, order, axis=0), axis=0)
    below = shares[order].cumsum(axis=0)[:-1]
    return 2 * (steps * below * (1 - below)).sum(axis=0)


class Relevance:
    """How fast a first, smooth fit changes along each column: its RMS gradient."""

    def __init__(self, rows: np.ndarray, shares: np.ndarray) -> None:
        kernel = fit_kernel("matern", measure_spreads("matern", rows, shares), 1.0)
        distances = kernel.distances(rows, rows)
        self._rows, self._slopes = rows, np.exp(-distances)
        self._matrix = (1 + distances) * self._slopes
        self._penalty = _FIRST_FIT_PENALTY * (1 - shares @ self._matrix @ shares) or 1.0

    def of(self, own: np.ndarray, goals: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """Measure it on some of the rows, with a row of `goals` for each output."""
        shares = counts / counts.sum()
        matrix, rows = self._matrix[own].take(own, 1), self._rows[own]
        matrix.ravel()[:: len(own) + 1] += self._penalty * reciprocal(counts)
        _, coefs, failed = dposv(matrix.T, goals.T - goals @ shares, lower=1)
        slopes, squares = self._slopes[own].take(own, 1), np.zeros(rows.shape[1])
        for each in coefs.T:
            gradient = rows * (slopes @ each)[:, None] - slopes @ (rows * each[:, None])
            squares += shares @ np.square(gradient)
        return (
            np.ones(len(squares)) if failed or not squares.any() else np.sqrt(squares)
        )
