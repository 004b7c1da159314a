"""Arithmetic that several packages share, and the one thread that it runs on.

The thread count changes rounding, and training amplifies it, so a fixed count is
what makes a seed give one result for any ``n_jobs``. On small matrices one thread
is also the fastest.
"""

import functools
import math
from contextlib import ExitStack

import numpy as np
from scipy.optimize import lsq_linear
from scipy.special import expit, stdtrit
from threadpoolctl import ThreadpoolController

from .notices import shared_by_threads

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


# From 1e-30 to nearly one. Along a direction of tiny variance the weights are huge,
# so even a tiny shrinkage can be far too much.
_SHRINKAGES = expit(np.arange(-70.0, 8.0, 0.25))
# A leverage this close to one is one: no other row shares some direction of the row.
_FULL_LEVERAGE = 1 - 1e-8


def shrink_spectrum(
    singular: np.ndarray, sample: np.ndarray, n_columns: int, n_rows: int, dof: int
) -> tuple[np.ndarray, float]:
    """Return the variances along the rows' own directions, and along any other."""
    shrinkage, floor = choose_shrinkage(singular, sample, n_columns, n_rows, dof)
    return (1 - shrinkage) * singular**2 / max(dof, 1) + shrinkage, floor


def choose_shrinkage(
    singular: np.ndarray, sample: np.ndarray, n_columns: int, n_rows: int, dof: int
) -> tuple[float, float]:
    """Return the shrinkage s, and the variance along directions that no row has.

    The covariance is ``(1 - s) R + s I``, where R is the correlation matrix and s
    gives a row the highest Gaussian likelihood when R is estimated without it.
    ``singular`` holds the singular values of the standardized rows, and ``sample``
    some or all of those rows, in the coordinates of the singular vectors.
    """
    if dof < 2:
        return 1.0, 1.0
    # A row lies further from the mean of the others than from the mean of all.
    squares = sample**2 * (n_rows / dof)
    # If every row is in the span of the others, as with one-hot columns that sum to
    # one, new rows will be too: the missing directions have no variance at all.
    leaves_span = np.max(squares @ singular**-2) > _FULL_LEVERAGE
    n_unseen = n_columns - len(singular) if leaves_span else 0

    kept = (1 - _SHRINKAGES) / (dof - 1)
    variances = np.outer(singular**2, kept) + _SHRINKAGES
    # Taking out a row is a change of rank one, so nothing has to be factored again.
    distances = squares @ (1 / variances)
    volume_left = np.maximum(1 - kept * distances, np.finfo(float).eps)
    effect_of_leaving = np.log(volume_left) + distances / volume_left - distances
    loss = (
        np.log(variances).sum(axis=0)
        + n_unseen * np.log(_SHRINKAGES)
        + singular**2 @ (1 / variances) / dof  # the mean distance, over all the rows
        + effect_of_leaving.mean(axis=0)
    )
    shrinkage = float(_SHRINKAGES[np.argmin(loss)])
    return shrinkage, shrinkage if n_unseen else 0.0


_controller = functools.cache(ThreadpoolController)


@shared_by_threads
def one_blas_thread(stack: ExitStack) -> None:
    """Hold BLAS to one thread until the last overlapping holder leaves."""
    stack.enter_context(_controller().limit(limits=1, user_api="blas"))


def unit_columns(columns: np.ndarray) -> np.ndarray:
    """Centre each column, and give it a length of 1 unless it is constant."""
    # Within a range of 1 first, so that no square overflows.
    unit = (columns - columns[0]) * reciprocal(np.ptp(columns, axis=0))
    unit -= unit.mean(axis=0)
    return unit * reciprocal(np.linalg.norm(unit, axis=0))


def standardize(columns: np.ndarray) -> np.ndarray:
    """Return each column's z-scores, which are 0 for a constant one."""
    return unit_columns(columns) * np.sqrt(len(columns))


def effective_counts(weights: np.ndarray) -> np.ndarray:
    """Scale weights to sum to the number of equal rows that they are worth."""
    counts = weights / weights.max()  # or their squares may underflow
    return counts * (counts.sum() / np.square(counts).sum())


def signed_least_squares(
    design: np.ndarray, target: np.ndarray, signs: np.ndarray
) -> np.ndarray:
    """Return the best coefficients that have these signs; a sign of 0 is free."""
    bounds = np.where(signs > 0, 0, -np.inf), np.where(signs < 0, 0, np.inf)
    return np.asarray(lsq_linear(design, target, bounds, "bvls").x)
