"""The analyzer's rows: checked, split, and reduced to what least squares needs."""

from dataclasses import dataclass
from math import ceil

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import sparray, spmatrix
from sklearn.base import BaseEstimator
from sklearn.model_selection import train_test_split

from .._tables import validate_table
from .._utils.rows import check_numeric_targets, hash_rows, is_chance, refuse_masked
from .._utils.typing import Seed
from .._utils.validation import check_memory

# The surface holds fourth powers of the data, which must not overflow or underflow.
LARGEST = 1e30
_BLOCK_ROWS = 4096
# Beyond this many rows, leaving one out changes too little to need them all.
_SAMPLE_ROWS = 1000
# The noise shows only in the rows beyond the number of columns. Copies that make up
# less than this share of those cannot hide it.
_HARMLESS_COPIES = 0.1
# Larger tables are not worth ten more factorizations to check the law.
_MOST_CELLS_KEPT = 500_000

_Rows = tuple[np.ndarray, np.ndarray, np.ndarray]  # X, y and the positions to take


def check_rows(
    estimator: BaseEstimator, X: ArrayLike, y: ArrayLike, *, reset: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return dense float64 inputs and a float64 target."""
    refuse_masked(X, "X")
    refuse_masked(y, "y")
    inputs, target = validate_table(
        estimator, X, y, reset=reset, accept_sparse="csr", dtype=np.float64
    )
    try:
        target = check_numeric_targets(target)
    except (TypeError, ValueError) as error:
        raise ValueError(f"y must be numeric: {error}") from error
    inputs = densify(inputs)
    for name, values in (("X", inputs), ("y", target)):
        largest = max(values.max(), -values.min())
        if largest > LARGEST or 0 < largest < 1 / LARGEST:
            raise ValueError(
                f"The largest magnitude in {name} is {largest:.1e}, outside the "
                f"supported scale of {1 / LARGEST:.0e} to {LARGEST:.0e}. "
                f"Rescale {name}."
            )
    return inputs, target


def densify(X: np.ndarray | sparray | spmatrix) -> np.ndarray:
    """Expand a sparse matrix, whose zeros would not survive centring anyway."""
    if isinstance(X, np.ndarray):
        return X
    check_memory(8 * X.shape[0] * X.shape[1], f"A dense copy of X, of shape {X.shape},")
    return X.toarray()


def check_per_feature(
    value: ArrayLike, name: str, shape: tuple[int, ...]
) -> np.ndarray:
    """Return a float64 copy of a parameter that has an entry for each feature."""
    try:
        array = np.asarray(value).astype(np.float64, casting="same_kind")
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be an array of real numbers: {error}") from error
    if array.shape != shape:
        raise ValueError(
            f"{name} must have shape {shape}, to match the columns of X; "
            f"got shape {array.shape}."
        )
    if not np.all(np.abs(array) <= LARGEST ** len(shape)):
        raise ValueError(
            f"{name} must be finite, with no entry above {LARGEST ** len(shape):.0e}."
        )
    return array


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
        factor = triangle(factor, centred)
    sample = X[rows[:: ceil(len(rows) / _SAMPLE_ROWS)]] - origin[:-1]
    return _drop_rounding(factor, len(rows), origin, sample)


def reduce_on_mean(
    X: np.ndarray, y: np.ndarray, rows: np.ndarray, centred: bool
) -> ReducedRows:
    """Factor the given rows, about their own mean if they are to be centred."""
    chosen = np.bincount(rows, minlength=len(X))  # spares a copy of X[rows]
    mean = np.append(chosen @ X / len(rows), y[rows].mean())
    return reduce_rows(X, y, rows, mean * centred)


def _pool_rows(first: ReducedRows, second: ReducedRows) -> ReducedRows:
    """Join two sets that are each centred on their own mean, or both not centred."""
    n_rows = first.n_rows + second.n_rows
    gap = second.origin - first.origin
    origin = first.origin + gap * second.n_rows / n_rows
    factor = triangle(
        np.column_stack([first.inputs, first.target]),
        np.column_stack([second.inputs, second.target]),
        np.sqrt(first.n_rows * second.n_rows / n_rows) * gap[None],
    )
    samples = [each.sample + (each.origin - origin)[:-1] for each in (first, second)]
    return _drop_rounding(factor, n_rows, origin, np.vstack(samples))


def triangle(*blocks: np.ndarray) -> np.ndarray:
    """Rotate the rows of the blocks into as few as fit, for one matrix or a stack."""
    return np.asarray(np.linalg.qr(np.concatenate(blocks, axis=-2), mode="r"))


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


def relative_rounding(n_rows: int, n_features: int) -> float:
    """Return the rounding error of a factorization, as a share of its size."""
    return float(8 * np.finfo(float).eps * np.sqrt(max(n_rows, n_features)))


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
    distinct = trained = reduce_on_mean(*train, centred)
    kept, kept_validation = _drop_copies(train, validation)
    if len(kept) < trained.n_rows:
        distinct = reduce_on_mean(*train[:2], kept, centred)
    pooled = distinct
    if len(kept_validation):
        others = reduce_on_mean(*validation[:2], kept_validation, centred)
        pooled = _pool_rows(distinct, others)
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
