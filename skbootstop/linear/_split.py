"""The analyzer's checked rows, split and reduced to what least squares needs."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import sparray, spmatrix
from sklearn.base import BaseEstimator
from sklearn.model_selection import train_test_split
from sklearn.utils.validation import check_array

from .._tables import validate_table
from .._utils.rows import hash_rows, is_chance
from .._utils.typing import Params, Seed
from .._utils.validation import (
    check_flag,
    check_integer,
    check_memory,
    check_option,
    check_real,
)
from ._flow import ReducedRows, pool_rows, reduce_rows
from ._truth import GivenTruth, factor_covariance

# The surface holds fourth powers of the data, which must not overflow or underflow.
_LARGEST = 1e30
# More draws than this would take hours, and can only be a slip.
_MOST_DRAWS = 10**8
TRANSFORM_MODES = ("passthrough", "filter")


def read_parameters(params: Params, size: int) -> tuple[np.ndarray, GivenTruth]:
    """Check the parameters, and return the first weights and the given truth."""
    fraction = params["validation_fraction"]
    check_real(fraction, "validation_fraction", minimum=0, maximum=1, inclusive=False)
    check_flag(params["shuffle"], "shuffle")
    check_real(params["alpha"], "alpha", minimum=0, maximum=_LARGEST**2)
    check_flag(params["fit_intercept"], "fit_intercept")
    if (noise_std := params["noise_std"]) is not None:
        noise_std = check_real(noise_std, "noise_std", minimum=0, maximum=_LARGEST)
    n_times = check_integer(params["n_times"], "n_times", minimum=2)
    check_memory(8 * n_times * (4 * size + 1000), f"A path of n_times={n_times}")
    check_integer(params["n_draws"], "n_draws", minimum=1, maximum=_MOST_DRAWS)
    check_option(params["transform_mode"], "transform_mode", TRANSFORM_MODES)

    def optional(name: str, *shape: int) -> np.ndarray | None:
        value = params[name]
        return None if value is None else check_per_feature(value, name, shape)

    start, matrix = (
        optional("initial_coef", size),
        optional("input_covariance", size, size),
    )
    covariance = None if matrix is None else factor_covariance(matrix)
    given = GivenTruth(optional("true_coef", size), noise_std, covariance)
    return np.zeros(size) if start is None else start, given


def check_rows(
    estimator: BaseEstimator, X: ArrayLike, y: ArrayLike, *, reset: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return dense float64 inputs and a float64 target."""
    inputs, target = validate_table(
        estimator, X, y, reset=reset, accept_sparse="csr", dtype=np.float64
    )
    if target.dtype.kind in "mM":
        raise ValueError("y holds dates or durations. Convert it to numbers.")
    try:
        target = target.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"y must be numeric: {error}") from error
    target = check_array(target, ensure_2d=False, input_name="y")
    inputs = densify(inputs)
    _check_magnitude(inputs, "X")
    _check_magnitude(target, "y")
    return inputs, target


def check_validation_rows(
    estimator: BaseEstimator, X: ArrayLike | None, y: ArrayLike | None
) -> tuple[np.ndarray, np.ndarray]:
    """Check ``X_val`` and ``y_val`` as other rows, and name them in an error."""
    if X is None or y is None:
        raise ValueError("Pass both X_val and y_val, or neither.")
    try:
        return check_rows(estimator, X, y, reset=False)
    except ValueError as error:
        raise ValueError(f"X_val or y_val is invalid. {error}") from error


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
    if not np.all(np.abs(array) <= _LARGEST ** len(shape)):
        raise ValueError(
            f"{name} must be finite, with no entry above {_LARGEST ** len(shape):.0e}."
        )
    return array


def _check_magnitude(values: np.ndarray, name: str) -> None:
    largest = max(values.max(), -values.min())
    if largest > _LARGEST or 0 < largest < 1 / _LARGEST:
        raise ValueError(
            f"The largest magnitude in {name} is {largest:.1e}, outside the supported "
            f"scale of {1 / _LARGEST:.0e} to {_LARGEST:.0e}. Rescale {name}."
        )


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
