"""The training rows as a Gaussian cloud, which says what a cell should be."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._utils.numbers import varies
from .._utils.shrinkage import choose_shrinkage
from .._utils.typing import Matrix

# A cloud holds a direction for each row or each column, whichever are fewer. So that
# its size stays linear in the columns, a wide table is summed up by fewer rows.
_MOST_ROWS, _MOST_DIRECTIONS, _LEAST_DIRECTIONS, _MOST_ENTRIES = 1000, 300, 30, 2**21
_SPARSE_COLUMNS = 300  # the fullest; any other is nearly always zero
_JUDGED_ROWS = 100  # enough to choose the shrinkage
_LEAST_VARIANCE = 1e-9  # of a direction; a smaller one drowns in rounding
_EXACT = 1e-6  # the most that an exact tie, as of a total to its parts, is loosened by
_N_FOLDS = 10


class Conditional(NamedTuple):
    """Some columns given the others. Off these directions they have the floor."""

    mean: np.ndarray  # for each row
    directions: np.ndarray
    variances: np.ndarray


@dataclass(frozen=True, eq=False)
class Cloud:
    """The mean and a shrunk covariance of those columns of a matrix that vary."""

    columns: np.ndarray
    mean: np.ndarray
    scale: np.ndarray
    directions: np.ndarray  # orthonormal rows, among the standardized columns
    variances: np.ndarray  # along them
    floor: float  # the variance along any other

    def standardize(self, matrix: Matrix) -> np.ndarray:
        """Return the cloud's columns, with a mean of 0 and a variance of 1."""
        return (dense_columns(matrix, self.columns) - self.mean) / self.scale

    def pulls(self, Z: np.ndarray) -> np.ndarray:
        """Multiply standardized rows by the inverse covariance."""
        along = Z @ self.directions.T * self._shares()
        return (Z - along @ self.directions) / self.floor

    def precisions(self) -> np.ndarray:
        """Return one over each column's variance, given all the others."""
        return (1 - self._shares() @ np.square(self.directions)) / self.floor

    def covariance(self, own: np.ndarray) -> np.ndarray:
        """Return that of a few columns."""
        part = self.directions[:, own]
        common = (part.T * (self.variances - self.floor)) @ part
        return common + self.floor * np.eye(len(own))

    def given_rest(self, Z: np.ndarray, own: np.ndarray) -> Conditional:
        """Infer some columns of standardized rows from the others."""
        part = self.directions[:, own] * np.sqrt(self._shares())[:, None]
        _, singular, directions = np.linalg.svd(part, full_matrices=False)
        variances = self.floor / (1 - singular**2)
        Z = Z.copy()
        Z[:, own] = 0
        pulls = self.pulls(Z)[:, own]
        along = pulls @ directions.T * (variances - self.floor)
        return Conditional(
            -self.floor * pulls - along @ directions, directions, variances
        )

    def _shares(self) -> np.ndarray:
        return 1 - self.floor / self.variances


def dense_columns(matrix: Matrix, columns: np.ndarray) -> np.ndarray:
    """Return some columns, which are distinct and in order."""
    if not isinstance(matrix, np.ndarray):
        return matrix[:, columns].toarray()
    return matrix if len(columns) == matrix.shape[1] else matrix.take(columns, 1)


def fit_cloud(matrix: Matrix, units: np.ndarray) -> tuple[Cloud, np.ndarray]:
    """Return it, and the rows' squared distances from one without their units."""
    columns = np.arange(matrix.shape[1])
    if not isinstance(matrix, np.ndarray):
        n_stored = np.bincount(matrix.indices, minlength=len(columns))
        columns = np.sort(np.argsort(-n_stored, kind="stable")[:_SPARSE_COLUMNS])
    most = _MOST_ROWS
    if len(columns) > _MOST_DIRECTIONS:
        most = np.clip(
            _MOST_ENTRIES // len(columns), _LEAST_DIRECTIONS, _MOST_DIRECTIONS
        )
    # At random, since every so-manieth row of a design may be alike.
    rows = np.random.default_rng(0).permutation(len(units))[:most]
    X, n_rows = dense_columns(matrix[rows], columns), len(rows)
    low, high = X.min(axis=0), X.max(axis=0)
    is_kept = varies(low, high)
    low, span = low[is_kept], (high - low)[is_kept]
    Z = (X[:, is_kept] - low) / span  # whose squares cannot overflow
    mean, deviation = Z.mean(axis=0), Z.std(axis=0)
    Z = (Z - mean) / deviation
    singular, directions = _decompose(Z)
    shrinkage, floor, along, dof = 1.0, 1.0, Z @ directions.T, n_rows - 1
    if len(singular):
        sample = along[:_JUDGED_ROWS]
        shrinkage, floor = choose_shrinkage(singular, sample, Z.shape[1], n_rows, dof)
    floor = max(floor, min(shrinkage, _EXACT), _LEAST_VARIANCE)
    row_share = (1 - shrinkage) / dof
    variances = row_share * singular**2 + max(shrinkage, floor)
    cloud = Cloud(
        columns[is_kept],
        low + mean * span,
        deviation * span,
        directions,
        variances,
        floor,
    )
    return cloud, _held_out_distances(
        along / np.sqrt(variances), row_share, units[rows]
    )


def _decompose(Z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the singular values that are not zero, and their directions."""
    is_wide = Z.shape[1] > len(Z)
    squares, vectors = np.linalg.eigh(Z @ Z.T if is_wide else Z.T @ Z)
    is_real = squares > _LEAST_VARIANCE * len(Z)
    singular, vectors = np.sqrt(squares[is_real]), vectors[:, is_real].T
    return singular, vectors @ Z / singular[:, None] if is_wide else vectors


def _held_out_distances(
    whitened: np.ndarray, row_share: float, units: np.ndarray
) -> np.ndarray:
    """Take each fold out by Woodbury's identity, so that nothing is fitted again."""
    distances = []
    folds = np.unique(units, return_inverse=True)[1] % _N_FOLDS
    for fold in np.unique(folds):
        gram = whitened[folds == fold] @ whitened[folds == fold].T
        left = (1 + _LEAST_VARIANCE) * np.eye(len(gram)) - row_share * gram
        distances.append(np.linalg.solve(left, gram).diagonal())
    return np.concatenate(distances)
