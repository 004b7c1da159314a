"""The commonest scores, under hundreds of weightings of the same rows at once.

A call of a scikit-learn scorer takes about a millisecond, and an interval needs 500.
Each function here takes responses, encoded targets and a matrix with a weighting in
each row. It returns a score for each weighting, or NaN where that is undefined.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ._losses import Loss

QuickScore = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]

_ROUNDING = 1e-12  # a spread below this share of the sum of squares is no spread


def negated_mean(loss: Loss) -> QuickScore:
    """Return a loss as a score."""

    def score(
        response: np.ndarray, targets: np.ndarray, weights: np.ndarray
    ) -> np.ndarray:
        return -ratio(weights @ loss.per_row(response, targets), weights.sum(axis=1))

    return score


@dataclass(frozen=True)
class Share:
    """The share of right labels, among all rows or those of one class."""

    decide: Callable[[np.ndarray], np.ndarray]  # from responses to encoded labels
    among: int | None = None
    by_prediction: bool = False  # the rows predicted to be of that class

    def counted(self, response: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Tell which rows the share is of."""
        labels = self.decide(response) if self.by_prediction else targets
        return (labels == self.among) | (self.among is None)

    def __call__(
        self, response: np.ndarray, targets: np.ndarray, weights: np.ndarray
    ) -> np.ndarray:
        counted = self.counted(response, targets)
        is_right = self.decide(response) == targets
        right, wrong = weights @ (counted & is_right), weights @ (counted & ~is_right)
        return ratio(right, right + wrong)


def negated_error(power: int) -> QuickScore:
    """Return the mean absolute error for 1, and the root mean squared error for 2."""

    def score(
        response: np.ndarray, targets: np.ndarray, weights: np.ndarray
    ) -> np.ndarray:
        totals = weights @ abs(response - targets) ** power
        means = ratio(totals, weights.sum(axis=1, keepdims=True))
        return -(means ** (1 / power)).mean(axis=1)

    return score


def r2(response: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the share of variance explained, averaged over the targets."""
    centred = targets - targets.mean(axis=0)
    squares = weights @ np.square(centred)
    means = ratio(weights @ centred, weights.sum(axis=1, keepdims=True))
    spread = squares - means * (weights @ centred)
    spread[spread <= _ROUNDING * squares] = 0
    return 1 - ratio(weights @ np.square(response - targets), spread).mean(axis=1)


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
    return ratio(ordered, weights[:, positive].sum(axis=1) * lowest[:, -1])


def roc_auc_ovr(
    response: np.ndarray, targets: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Return the mean over the classes of each one's AUC against all others."""
    each = [
        roc_auc(response[:, [k, k]], targets == k, weights)
        for k in range(response.shape[1])
    ]
    return np.mean(each, axis=0)


def ratio(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    """Divide, with NaN where the denominator is not positive."""
    return numerator / np.where(denominator > 0, denominator, np.nan)
