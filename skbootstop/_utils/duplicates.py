"""Tells copied rows from rows that agree by chance."""

import numpy as np
from scipy import sparse
from scipy.stats import betabinom

from .typing import Matrix

# Repeats count as copies when there are this many times more than chance explains.
_BEYOND_CHANCE = 10
# A cohort shares rows with the training table if it has so unlikely a number of them,
# and they exceed what is expected by this share of its rows.
_UNLIKELY, _EXCESS = 0.005, 0.02
# Hashing copies the cells, so it takes this many rows at a time.
_BLOCK_ROWS = 4096


def hash_rows(X: Matrix, y: np.ndarray | None = None) -> np.ndarray:
    """Return a number for each row, which its duplicates share in any process."""
    if y is not None:
        return 3 * hash_rows(X) + hash_rows(y.reshape(len(y), -1))
    if sparse.issparse(X):
        X = sparse.csr_array(X)
        totals = np.zeros(X.nnz + 1, np.uint64)
        np.cumsum(_hash_cells(X.data, X.indices), out=totals[1:])
        return np.diff(totals[X.indptr])
    blocks = (X[i : i + _BLOCK_ROWS] for i in range(0, len(X), _BLOCK_ROWS))
    columns = np.arange(X.shape[1])
    return np.concatenate([_hash_cells(each, columns).sum(axis=1) for each in blocks])


def label_duplicates(hashes: np.ndarray) -> np.ndarray:
    """Number the rows from 0, with one number for a row and its duplicates."""
    return np.unique(hashes, return_inverse=True)[1]


def fingerprint(X: Matrix, targets: np.ndarray) -> np.ndarray:
    """Hash rows and their targets in single precision, which survives a CSV file."""
    with np.errstate(over="ignore"):
        hashes = hash_rows(X.astype(np.float32), targets.astype(np.float32))
    return (hashes >> np.uint64(32)).astype(np.uint32)


def find_shared_rows(training: np.ndarray, cohort: np.ndarray) -> np.ndarray:
    """Return a cohort's rows with a training row's fingerprint, if they are too many.

    A new row equals some training row about as often as a training row equals another.
    Those come in pairs, so they count as half as many trials.
    """
    if np.array_equal(np.sort(training), np.sort(cohort)):
        return np.arange(len(cohort))
    counts = np.unique(training, return_counts=True)[1]
    n_alone, shared = np.sum(counts == 1), np.flatnonzero(np.isin(cohort, training))
    n_paired = len(training) - n_alone
    chance = betabinom.sf(
        len(shared) - 1, len(cohort), (n_paired + 1) / 2, (n_alone + 1) / 2
    )
    excess = len(shared) / len(cohort) - n_paired / len(training)
    return shared if chance < _UNLIKELY and excess > _EXCESS else shared[:0]


def is_chance(X: Matrix, y: np.ndarray, labels: np.ndarray) -> bool:
    """Tell whether the table is coarse enough to explain its duplicates.

    Rows that agree by chance come with more that agree in all but one column. From
    those, and from how often that column agrees, follows how many to expect.
    ``labels`` numbers the rows from 0, with one number for a row and its duplicates.
    """
    _, first, counts = np.unique(labels, return_index=True, return_counts=True)
    inputs = X[first]
    if sparse.issparse(inputs):
        inputs = label_duplicates(hash_rows(inputs))
    distinct = np.column_stack([inputs, y[first]])
    cells = _hash_cells(distinct, np.arange(distinct.shape[1]))
    totals, n_pairs = cells.sum(axis=1), len(cells) * (len(cells) - 1) / 2
    expected = 0.0
    for column in cells.T:
        if 0 < (agreeing := _count_pairs(column)) < n_pairs:
            odds = agreeing / (n_pairs - agreeing)
            expected = max(expected, odds * _count_pairs(totals - column))
    return int(np.sum(counts > 1)) <= _BEYOND_CHANCE * expected


def _count_pairs(values: np.ndarray) -> int:
    counts = np.unique(values, return_counts=True)[1]
    return int(counts @ (counts - 1)) // 2


def _hash_cells(values: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Return numbers whose sum along a row stands for that row. Zero stays zero."""
    bits = np.add(values, 0.0, dtype=np.float64).view(np.uint64)  # -0.0 becomes 0.0
    factors = (2 * columns.astype(np.uint64) + 1) * np.uint64(0x9E3779B97F4A7C15)
    for _ in range(3):
        bits ^= bits >> np.uint64(32)
        bits *= factors
    return bits
