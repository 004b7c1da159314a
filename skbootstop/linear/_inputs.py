"""Checks of the analyzer's inputs, and the split of its rows into two reduced sets."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import sparray, spmatrix
from sklearn.model_selection import train_test_split
from sklearn.utils.validation import check_array, validate_data

from .._utils.duplicates import hash_rows, is_chance
from .._utils.validation import (
    check_flag,
    check_integer,
    check_memory,
    check_option,
    check_real,
)
from ._rows import ReducedRows, pool_rows, reduce_rows
from ._truth import GivenTruth, factor_covariance

if TYPE_CHECKING:
    from ._analyzer import LinearEarlyStopAnalyzer

# The surface holds fourth powers of the data, which must not overflow or underflow.
_LARGEST = 1e30
# More draws than this would take hours, and can only be a slip.
_MOST_DRAWS = 10**8
# The noise shows only in the rows beyond the number of columns. Copies that make up
# less than this share of those cannot hide it.
_HARMLESS_COPIES = 0.1
TRANSFORM_MODES = ("passthrough", "filter")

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

    @property
    def n_rows(self) -> int:
        return self.train.n_rows + self.validation.n_rows


def check_parameters(analyzer: "LinearEarlyStopAnalyzer") -> None:
    """Check the parameters that do not depend on the shape of X."""
    fraction = analyzer.validation_fraction
    check_real(fraction, "validation_fraction", minimum=0, maximum=1, inclusive=False)
    check_flag(analyzer.shuffle, "shuffle")
    check_real(analyzer.alpha, "alpha", minimum=0, maximum=_LARGEST**2)
    check_flag(analyzer.fit_intercept, "fit_intercept")
    if analyzer.noise_std is not None:
        check_real(analyzer.noise_std, "noise_std", minimum=0, maximum=_LARGEST)
    check_integer(analyzer.n_times, "n_times", minimum=2)
    check_integer(analyzer.n_draws, "n_draws", minimum=1, maximum=_MOST_DRAWS)
    check_option(analyzer.transform_mode, "transform_mode", TRANSFORM_MODES)


def read_start(analyzer: "LinearEarlyStopAnalyzer") -> np.ndarray:
    """Return the weights at which training starts."""
    shape = (analyzer.n_features_in_,)
    if analyzer.initial_coef is None:
        return np.zeros(shape)
    return check_per_feature(analyzer.initial_coef, "initial_coef", shape)


def read_truth(analyzer: "LinearEarlyStopAnalyzer") -> GivenTruth:
    """Check the parts of the truth that the parameters give."""
    size, coef, covariance = analyzer.n_features_in_, None, None
    if analyzer.true_coef is not None:
        coef = check_per_feature(analyzer.true_coef, "true_coef", (size,))
    if (matrix := analyzer.input_covariance) is not None:
        checked = check_per_feature(matrix, "input_covariance", (size, size))
        covariance = factor_covariance(checked)
    noise_std = None if analyzer.noise_std is None else float(analyzer.noise_std)
    return GivenTruth(coef, noise_std, covariance)


def split_rows(
    analyzer: "LinearEarlyStopAnalyzer",
    X: ArrayLike,
    y: ArrayLike,
    X_val: ArrayLike | None,
    y_val: ArrayLike | None,
) -> RowSets:
    """Validate the arguments of ``fit`` and reduce them to small factors."""
    if (X_val is None) != (y_val is None):
        raise ValueError("Pass both X_val and y_val, or neither.")
    X, y = check_rows(analyzer, X, y, reset=True)
    if X_val is None or y_val is None:
        X_val, y_val = X, y
        train, validation = _hold_out(analyzer, len(X))
    else:
        try:
            X_val, y_val = check_rows(analyzer, X_val, y_val, reset=False)
        except ValueError as error:
            raise ValueError(f"X_val or y_val is invalid. {error}") from error
        train, validation = np.arange(len(X)), np.arange(len(X_val))
    if len(train) < 2:
        raise ValueError("Training needs at least 2 rows, but there is 1 sample.")

    def reduce_on_own_mean(
        X: np.ndarray, y: np.ndarray, rows: np.ndarray
    ) -> ReducedRows:
        chosen = np.bincount(rows, minlength=len(X))  # spares a copy of X[rows]
        mean = np.append(chosen @ X / len(rows), y[rows].mean())
        return reduce_rows(X, y, rows, mean * bool(analyzer.fit_intercept))

    distinct = trained = reduce_on_own_mean(X, y, train)
    held_out = reduce_rows(X_val, y_val, validation, trained.origin)
    kept, kept_validation = _drop_copies((X, y, train), (X_val, y_val, validation))
    if len(kept) < len(train):
        distinct = reduce_on_own_mean(X, y, kept)
    pooled = distinct
    if len(kept_validation):
        pooled = pool_rows(distinct, reduce_on_own_mean(X_val, y_val, kept_validation))
    return RowSets(trained, held_out, distinct, pooled)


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


def check_rows(
    analyzer: "LinearEarlyStopAnalyzer", X: ArrayLike, y: ArrayLike, *, reset: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return dense float64 inputs and a float64 target."""
    inputs, target = validate_data(
        analyzer, X, y, reset=reset, accept_sparse="csr", dtype=np.float64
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


def _hold_out(
    analyzer: "LinearEarlyStopAnalyzer", n_rows: int
) -> tuple[np.ndarray, np.ndarray]:
    fraction = float(analyzer.validation_fraction)
    if n_rows - np.ceil(fraction * n_rows) < 2:
        raise ValueError(
            f"With {n_rows} sample(s), validation_fraction={fraction} leaves fewer "
            "than 2 rows to train on."
        )
    train, validation = train_test_split(
        np.arange(n_rows),
        test_size=fraction,
        shuffle=analyzer.shuffle,
        random_state=analyzer.random_state,
    )
    return train, validation
