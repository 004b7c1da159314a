"""Intervals of near constant width: jackknife+-after-bootstrap (Kim et al. 2020)."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .._utils.numbers import weighted_quantile
from .._utils.rows import count_rows, take_rows
from .._utils.typing import TableLike

BATCH_ROWS = 4096
_CHUNK_ENTRIES = 2**20
# So that rounding in 0.9 * 10 does not move a rank.
_SLACK = 1 - 1e-12


@dataclass(frozen=True, eq=False)
class Jackknife:
    """The training rows that some member left out, as the intervals need them."""

    is_left_out: np.ndarray  # members by rows
    residuals: np.ndarray
    weights: np.ndarray

    def bounds(
        self,
        X: TableLike,
        predict_members: Callable[[TableLike], np.ndarray],
        level: float,
    ) -> np.ndarray:
        """Return bounds of shape (n_rows, n_targets, 2), in bounded memory."""
        shares = self.weights / self.weights.sum()
        needed = needed_share(shares, level)
        mixing = self.is_left_out / self.is_left_out.sum(axis=0)
        n_rows, n_targets = count_rows(X), self.residuals.shape[1]
        size = max(1, _CHUNK_ENTRIES // len(shares))
        bounds = np.empty((n_rows, n_targets, 2))
        for first in range(0, n_rows, BATCH_ROWS):
            batch = np.arange(first, min(first + BATCH_ROWS, n_rows))
            predictions = np.moveaxis(predict_members(take_rows(X, batch)), 0, -1)
            for start in range(0, len(batch), size):
                rows = slice(start, start + size)
                for target in range(n_targets):
                    centres = predictions[rows, target] @ mixing
                    residuals = self.residuals[:, target]
                    lower = -weighted_quantile(residuals - centres, shares, needed)
                    upper = weighted_quantile(residuals + centres, shares, needed)
                    bounds[batch[rows], target] = np.column_stack((lower, upper))
        # Below a level of one half the two quantiles can pass each other.
        return np.sort(bounds, axis=-1)


def needed_share(shares: np.ndarray, level: float) -> float:
    """Return the share of the tested rows that a bound must hold, for this level."""
    # The new row counts too, weighing what a row drawn by weight would.
    new_share = shares @ shares
    needed = level * (1 + new_share) * _SLACK
    if needed > 1:
        raise ValueError(
            f"Too few rows for confidence_level={level}: it needs "
            f"{math.ceil(level / (1 - level) * _SLACK)} out-of-bag rows, and the "
            f"fit has {1 / new_share:.4g}, counting by weight. Lower the level."
        )
    return needed
