"""How far to shrink the inputs' correlations, judged on rows left out one by one."""

import numpy as np
from scipy.special import expit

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
