"""A set of rows, reduced to what least squares needs of it."""

from dataclasses import dataclass

import numpy as np

_BLOCK_ROWS = 4096


@dataclass(frozen=True, eq=False)
class ReducedRows:
    """Centred rows, rotated into at most ``n_features + 1`` rows.

    A rotation keeps every sum of squares and, unlike forming ``X'X``, does not
    square the condition number.
    """

    inputs: np.ndarray
    target: np.ndarray
    n_rows: int
    # Size of the rounding error in each column, which centring does not shrink.
    rounding: np.ndarray

    @property
    def column_norms(self) -> np.ndarray:
        return np.linalg.norm(self.inputs, axis=0)

    @property
    def scale_spread(self) -> float:
        """The largest scale of a column over the smallest that is not constant."""
        norms = self.column_norms
        return float(norms.max() / norms[norms > 0].min())

    def decompose(
        self, column_factors: np.ndarray | float = 1.0
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Thin SVD of the rescaled inputs, less the directions lost in rounding."""
        left, singular, right = np.linalg.svd(
            self.inputs * column_factors, full_matrices=False
        )
        noise = np.linalg.norm(right * (self.rounding * column_factors), axis=1)
        noise += _relative_rounding(self.n_rows, right.shape[1]) * singular[0]
        kept = singular > noise
        return left[:, kept], singular[kept], right[kept]

    def least_squares(self) -> np.ndarray:
        """Return the shortest of the weights that fit these rows best."""
        left, singular, right = self.decompose()
        return (self.target @ left / singular) @ right


def reduce_rows(
    X: np.ndarray, y: np.ndarray, rows: np.ndarray, x_mean: np.ndarray, y_mean: float
) -> ReducedRows:
    """Centre the given rows and factor them, a block at a time to spare memory."""
    n_features = X.shape[1]
    means = np.append(x_mean, y_mean)
    step = max(_BLOCK_ROWS, 4 * n_features)
    factor = np.empty((0, n_features + 1))
    for start in range(0, len(rows), step):
        block = rows[start : start + step]
        centred = np.column_stack([X[block], y[block]]) - means
        factor = np.asarray(np.linalg.qr(np.vstack([factor, centred]), mode="r"))

    norms = np.linalg.norm(factor, axis=0)
    raw_norms = np.hypot(norms, np.sqrt(len(rows)) * means)
    rounding = _relative_rounding(len(rows), n_features) * raw_norms
    # What centring leaves of a constant column is rounding error, not signal.
    constant = norms <= rounding
    factor[:, constant] = 0.0
    rounding[constant] = 0.0
    return ReducedRows(factor[:, :-1], factor[:, -1], len(rows), rounding[:-1])


def reciprocal(values: np.ndarray) -> np.ndarray:
    """Return ``1 / values``, with zero for zero."""
    return np.divide(1.0, values, out=np.zeros_like(values), where=values != 0)


def unit_length(vectors: np.ndarray) -> np.ndarray:
    """Rescale along the last axis; a zero vector stays zero."""
    return vectors * reciprocal(np.linalg.norm(vectors, axis=-1, keepdims=True))


def _relative_rounding(n_rows: int, n_features: int) -> float:
    return float(8 * np.finfo(float).eps * np.sqrt(max(n_rows, n_features)))
