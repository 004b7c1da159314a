"""A set of rows, reduced to what least squares needs of it."""

from dataclasses import dataclass
from math import ceil

import numpy as np

from .._utils.numbers import reciprocal

_BLOCK_ROWS = 4096
# Beyond this many rows, leaving one out changes too little to need them all.
_SAMPLE_ROWS = 1000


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
    # The point that the rows were centred on, with the target last.
    origin: np.ndarray
    # Some or all of the centred inputs themselves, not rotated.
    sample: np.ndarray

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
        noise += relative_rounding(self.n_rows, right.shape[1]) * singular[0]
        kept = singular > noise
        return left[:, kept], singular[kept], right[kept]

    def least_squares(self) -> np.ndarray:
        """Return the shortest of the weights that fit these rows best."""
        left, singular, right = self.decompose()
        return (self.target @ left / singular) @ right


def reduce_rows(
    X: np.ndarray, y: np.ndarray, rows: np.ndarray, origin: np.ndarray
) -> ReducedRows:
    """Centre the given rows and factor them, a block at a time to spare memory."""
    n_features = X.shape[1]
    step = max(_BLOCK_ROWS, 4 * n_features)
    factor = np.empty((0, n_features + 1))
    for start in range(0, len(rows), step):
        block = rows[start : start + step]
        centred = np.column_stack([X[block], y[block]]) - origin
        factor = _triangle(factor, centred)
    sample = X[rows[:: ceil(len(rows) / _SAMPLE_ROWS)]] - origin[:-1]
    return _drop_rounding(factor, len(rows), origin, sample)


def pool_rows(first: ReducedRows, second: ReducedRows) -> ReducedRows:
    """Join two sets that are each centred on their own mean, or both not centred."""
    n_rows = first.n_rows + second.n_rows
    gap = second.origin - first.origin
    origin = first.origin + gap * second.n_rows / n_rows
    factor = _triangle(
        np.column_stack([first.inputs, first.target]),
        np.column_stack([second.inputs, second.target]),
        np.sqrt(first.n_rows * second.n_rows / n_rows) * gap,
    )
    samples = [each.sample + (each.origin - origin)[:-1] for each in (first, second)]
    return _drop_rounding(factor, n_rows, origin, np.vstack(samples))


def _triangle(*blocks: np.ndarray) -> np.ndarray:
    return np.asarray(np.linalg.qr(np.vstack(blocks), mode="r"))


def _drop_rounding(
    factor: np.ndarray, n_rows: int, origin: np.ndarray, sample: np.ndarray
) -> ReducedRows:
    norms = np.linalg.norm(factor, axis=0)
    raw_norms = np.hypot(norms, np.sqrt(n_rows) * origin)
    rounding = relative_rounding(n_rows, len(origin) - 1) * raw_norms
    # What centring leaves of a constant column is rounding error, not signal.
    constant = norms <= rounding
    factor[:, constant] = 0.0
    rounding[constant] = 0.0
    inputs, target = factor[:, :-1], factor[:, -1]
    return ReducedRows(inputs, target, n_rows, rounding[:-1], origin, sample)


def unit_length(vectors: np.ndarray) -> np.ndarray:
    """Rescale along the last axis; a zero vector stays zero."""
    return vectors * reciprocal(np.linalg.norm(vectors, axis=-1, keepdims=True))


def relative_rounding(n_rows: int, n_features: int) -> float:
    """Return the rounding error of a factorization, as a share of its size."""
    return float(8 * np.finfo(float).eps * np.sqrt(max(n_rows, n_features)))
