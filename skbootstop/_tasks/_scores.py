"""The commonest scores, under hundreds of weightings of the same rows at once.

A call of a scikit-learn scorer takes about a millisecond, and an interval needs 500.
Each function here takes responses, encoded targets and a matrix with a weighting in
each row. It returns a score for each weighting, or NaN where that is undefined.
"""

from collections.abc import Callable

import numpy as np

from ._losses import Loss

QuickScore = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]

_ROUNDING = 1e-12  # a spread below this share of the sum of squares is no spread


def negated_mean(loss: Loss) -> QuickScore:
    """Return a loss as a score."""

    def score(
        response: np.ndarray, targets: np.ndarray, weights: np.ndarray
    ) -> np.ndarray:
        return -_ratio(weights @ loss.per_row(response, targets), weights.sum(axis=1))

    return score


def complement(loss: Loss) -> QuickScore:
    """Return one less the mean of a loss."""
    return lambda *data: 1 + negated_mean(loss)(*data)


def r2(response: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the share of variance explained, averaged over the targets."""
    centred = targets - targets.mean(axis=0)
    squares = weights @ np.square(centred)
    means = _ratio(weights @ centred, weights.sum(axis=1, keepdims=True))
    spread = squares - means * (weights @ centred)
    spread[spread <= _ROUNDING * squares] = 0
    return 1 - _ratio(weights @ np.square(response - targets), spread).mean(axis=1)


def roc_auc(
    response: np.ndarray, targets: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Return the share of pairs of two classes that are in the right order."""
    negative, positive = (np.flatnonzero(targets == label) for label in (0, 1))
    risk = response[:, 1]
    negative = negative[risk[negative].argsort()]
    lowest = np.pad(weights[:, negative], ((0, 0), (1, 0))).cumsum(axis=1)
    # A tie counts as half a pair in the right order.
    below = lowest[:, np.searchsorted(risk[negative], risk[positive], "left")]
    not_above = lowest[:, np.searchsorted(risk[negative], risk[positive], "right")]
    ordered = (weights[:, positive] * (below + not_above)).sum(axis=1) / 2
    return _ratio(ordered, weights[:, positive].sum(axis=1) * lowest[:, -1])


def _ratio(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    return numerator / np.where(denominator > 0, denominator, np.nan)
