"""Tells copied rows from rows that agree by chance."""

from typing import Any

import numpy as np
from scipy import sparse

from .rows import take_rows

# Repeats count as copies when there are this many times more than chance explains.
_BEYOND_CHANCE = 10
# Hashing copies the cells, so it takes this many rows at a time.
_BLOCK_ROWS = 4096


def hash_rows(X: Any, y: np.ndarray) -> np.ndarray:
    """Return a number for each row, which its exact duplicates in X and y share."""
    blocks = np.split(np.arange(len(y)), range(_BLOCK_ROWS, len(y), _BLOCK_ROWS))
    return np.concatenate(
        [_hash_cells(take_rows(X, rows), y[rows]).sum(axis=1) for rows in blocks]
    )


def is_chance(X: Any, y: np.ndarray, labels: np.ndarray) -> bool:
    """Tell whether the table is coarse enough to explain its duplicates.

    Rows that agree by chance come with more that agree in all but one column. From
    those, and from how often that column agrees, follows how many to expect.
    ``labels`` numbers the rows from 0, with one number for a row and its duplicates.
    """
    cells = _hash_cells(X, y)
    cells = cells[np.unique(labels, return_index=True)[1]]
    totals, n_pairs = cells.sum(axis=1), len(cells) * (len(cells) - 1) / 2
    expected = 0.0
    for column in cells.T:
        if 0 < (agreeing := _count_pairs(column)) < n_pairs:
            odds = agreeing / (n_pairs - agreeing)
            expected = max(expected, odds * _count_pairs(totals - column))
    return int(np.sum(np.bincount(labels) > 1)) <= _BEYOND_CHANCE * expected


def _count_pairs(values: np.ndarray) -> int:
    counts = np.unique(values, return_counts=True)[1]
    return int(counts @ (counts - 1)) // 2


def _hash_cells(X: Any, y: np.ndarray) -> np.ndarray:
    """Return numbers whose sum along a row stands for that row."""
    if sparse.issparse(X):
        X = X.tocsr()
        bounds = map(slice, X.indptr[:-1], X.indptr[1:])
        X = [[X.indices[row].tobytes() + X.data[row].tobytes()] for row in bounds]
    bits = np.hstack([_as_bits(part).reshape(len(y), -1) for part in (X, y)])
    for _ in range(2):
        bits ^= bits >> np.uint64(32)
        bits *= (
            np.random.default_rng(0).integers(2**63, size=bits.shape[1], dtype="u8") | 1
        )
    return bits


def _as_bits(part: Any) -> np.ndarray:
    values = np.asarray(part, dtype=object if isinstance(part, list) else None)
    if values.dtype.kind in "biuf":
        return np.ascontiguousarray(values, np.float64).view(np.uint64)
    # As text, NaN equals NaN and any value can be hashed.
    hashes = [hash(repr(value)) for value in values.ravel().tolist()]
    return np.array(hashes, np.int64).view(np.uint64)
