"""Checks of the analyzer's parameters and rows."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import sparray, spmatrix
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_array

from .._tables import validate_table
from .._utils.typing import Params
from .._utils.validation import (
    check_flag,
    check_integer,
    check_memory,
    check_option,
    check_real,
)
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
