"""The split of the analyzer's rows into reduced sets, with and without copied rows."""

from dataclasses import dataclass

import numpy as np
from sklearn.model_selection import train_test_split

from .._utils.duplicates import hash_rows, is_chance
from .._utils.typing import Seed
from ._rows import ReducedRows, pool_rows, reduce_rows

# The noise shows only in the rows beyond the number of columns. Copies that make up
# less than this share of those cannot hide it.
_HARMLESS_COPIES = 0.1
# Larger tables are not worth ten more factorizations to check the law.
_MOST_CELLS_KEPT = 500_000

_Rows = tuple[np.ndarray, np.ndarray, np.ndarray]  # X, y and the positions to take


@dataclass(frozen=True, eq=False)
class RowSets:
    """Training and validation rows, centred on the training means, and all rows."""

    train: ReducedRows
    validation: ReducedRows
    # A copy repeats a row's noise too, so the truth is inferred from these, which
    # leave the copies out.
    distinct_train: ReducedRows
    distinct_pooled: ReducedRows
    table: tuple[np.ndarray, np.ndarray] | None  # X and y of those, if they are few

    @property
    def n_rows(self) -> int:
        return self.train.n_rows + self.validation.n_rows


def hold_out(
    X: np.ndarray, y: np.ndarray, fraction: float, shuffle: bool, seed: Seed
) -> tuple[_Rows, _Rows]:
    """Choose the training and the validation rows as `train_test_split` does."""
    if len(X) - np.ceil(fraction * len(X)) < 2:
        raise ValueError(
            f"With {len(X)} sample(s), validation_fraction={fraction} leaves fewer "
            "than 2 rows to train on."
        )
    train, validation = train_test_split(
        np.arange(len(X)), test_size=fraction, shuffle=shuffle, random_state=seed
    )
    return (X, y, train), (X, y, validation)


def reduce_sets(train: _Rows, validation: _Rows, centred: bool) -> RowSets:
    """Reduce both sets to small factors."""
    if len(train[2]) < 2:
        raise ValueError("Training needs at least 2 rows, but there is 1 sample.")

    def on_own_mean(X: np.ndarray, y: np.ndarray, rows: np.ndarray) -> ReducedRows:
        chosen = np.bincount(rows, minlength=len(X))  # spares a copy of X[rows]
        mean = np.append(chosen @ X / len(rows), y[rows].mean())
        return reduce_rows(X, y, rows, mean * centred)

    distinct = trained = on_own_mean(*train)
    kept, kept_validation = _drop_copies(train, validation)
    if len(kept) < trained.n_rows:
        distinct = on_own_mean(*train[:2], kept)
    pooled = distinct
    if len(kept_validation):
        pooled = pool_rows(distinct, on_own_mean(*validation[:2], kept_validation))
    held, table = reduce_rows(*validation, trained.origin), None
    if pooled.n_rows * train[0].shape[1] <= _MOST_CELLS_KEPT:
        X, y = (np.r_[train[k][kept], validation[k][kept_validation]] for k in (0, 1))
        table = X, y
    return RowSets(trained, held, distinct, pooled, table)


def _drop_copies(train: _Rows, validation: _Rows) -> tuple[np.ndarray, np.ndarray]:
    """Return each set's positions without the rows that copy an earlier one."""
    sets, n_train = (train, validation), len(train[2])
    hashes = np.concatenate([hash_rows(X, y)[rows] for X, y, rows in sets])
    _, first, labels = np.unique(hashes, return_index=True, return_inverse=True)
    is_first = np.isin(np.arange(len(labels)), first)
    n_spare = max(n_train - train[0].shape[1], 0)
    if (
        len(labels) - len(first) <= _HARMLESS_COPIES * n_spare
        # Fewer rows than this could not be split in two.
        or is_first[:n_train].sum() < 3
        or is_chance(
            np.vstack([X[rows] for X, _, rows in sets]),
            np.concatenate([y[rows] for _, y, rows in sets]),
            labels,
        )
    ):
        return train[2], validation[2]
    return train[2][is_first[:n_train]], validation[2][is_first[n_train:]]
