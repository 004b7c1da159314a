"""Arithmetic that several packages share."""

import functools
import math

import numpy as np
from scipy.special import stdtrit

SEED_LIMIT = 2**31 - 1  # the largest seed that every wrapped library takes
# Rounding that builds up in a difference or a sum stays below this share of a value.
_DOUBLE_ROUNDING, _SINGLE_ROUNDING = 1e-11, 8 * float(np.finfo(np.float32).eps)


def reciprocal(values: np.ndarray) -> np.ndarray:
    """Return one over each positive value, and 0 for the others."""
    return np.divide(1.0, values, out=np.zeros(np.shape(values)), where=values > 0)


@functools.cache
def student_quantile(n_units: int, level: float) -> float:
    """Return the standard errors that cover this often, if the units measure them."""
    return float(stdtrit(n_units - 1, (1 + level) / 2))


def varies(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Tell, from its ends, whether each column varies by more than rounding."""
    size = np.maximum(abs(low), abs(high))
    with np.errstate(over="ignore"):
        is_single = (low.astype(np.float32) == low) & (high.astype(np.float32) == high)
    # Whole numbers, such as serial numbers, are exact. A total of shares or of
    # percentages may have been stored in double precision, but summed from single.
    is_single &= (low % 1 != 0) | (high % 1 != 0)
    is_single |= np.minimum(abs(size - 1), abs(size / 100 - 1)) < _SINGLE_ROUNDING
    return high - low > size * np.where(is_single, _SINGLE_ROUNDING, _DOUBLE_ROUNDING)


def weighted_quantile(
    values: np.ndarray, shares: np.ndarray, needed: float
) -> np.ndarray:
    """Return each row's least value with a `needed` share at or below it."""
    if (shares == shares[0]).all():
        rank = math.ceil(needed * len(shares)) - 1
        return np.partition(values, rank, axis=1)[:, rank]
    order = values.argsort(axis=1)
    ranks = (shares[order].cumsum(axis=1)[:, :-1] < needed).sum(axis=1)
    rows = np.arange(len(values))
    return values[rows, order[rows, ranks]]
