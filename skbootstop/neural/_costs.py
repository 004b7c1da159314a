"""The data's part of the cost, as a function of the network's outputs."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

_LEAST_PROBABILITY = 1e-12


class Curvature(NamedTuple):
    """Half of the cost's derivatives in each row's outputs.

    A row's second derivative is ``diag(diagonal)``, less the outer product of
    `diagonal` and `coupling` where there is one.
    """

    gradient: np.ndarray
    diagonal: np.ndarray
    coupling: np.ndarray | None = None

    def part(self, rows: slice) -> "Curvature":
        """Return that of some rows."""
        coupling = None if self.coupling is None else self.coupling[:, rows]
        return Curvature(self.gradient[:, rows], self.diagonal[:, rows], coupling)

    def times(self, change: np.ndarray) -> np.ndarray:
        """Multiply a change of the outputs by the second derivative."""
        if self.coupling is not None:
            change = change - (self.coupling * change).sum(axis=0)
        return self.diagonal * change

    def roots(self) -> np.ndarray:
        """Return each row's matrix R, with ``R R'`` its second derivative."""
        scale = np.sqrt(self.diagonal)
        if len(scale) == 1:
            return scale[None]
        mixing = np.eye(len(scale))[:, :, None]
        if self.coupling is not None:
            mixing = mixing - self.coupling[:, None]
        return mixing * scale

    def residuals(self) -> np.ndarray:
        """Return the vectors that `roots` turns into the gradient."""
        return self.gradient / np.sqrt(self.diagonal)


class SquaredCost:
    """Weighted squared error. `targets` has the shape of the outputs."""

    def __init__(self, targets: np.ndarray, counts: np.ndarray) -> None:
        self.targets = targets
        self.counts = counts
        self._tiled = np.tile(counts, (len(targets), 1))

    def value(self, outputs: np.ndarray) -> float:
        """Return the cost."""
        return float(np.vdot(np.square(outputs - self.targets), self._tiled))

    def curvature(self, outputs: np.ndarray) -> Curvature:
        """Return its derivatives."""
        return Curvature((outputs - self.targets) * self._tiled, self._tiled)


class LogCost:
    """Twice the weighted log loss. `targets` is one-hot, or 0/1 for one logit."""

    def __init__(self, targets: np.ndarray, counts: np.ndarray) -> None:
        self.targets = targets
        self.counts = counts

    def value(self, outputs: np.ndarray) -> float:
        """Return the cost."""
        if len(outputs) == 1:
            normalizer = np.logaddexp(0, outputs[0])
        else:
            top = outputs.max(axis=0)
            normalizer = top + np.log(np.exp(outputs - top).sum(axis=0))
        losses = normalizer - (outputs * self.targets).sum(axis=0)
        return 2 * float(losses @ self.counts)

    def curvature(self, outputs: np.ndarray) -> Curvature:
        """Return its derivatives."""
        if len(outputs) == 1:
            chance = expit(outputs)
            variance, coupling = chance * (1 - chance), None
        else:
            chance = variance = coupling = probabilities(outputs)
        return Curvature(
            (chance - self.targets) * self.counts,
            np.maximum(variance, _LEAST_PROBABILITY) * self.counts,
            coupling,
        )


def probabilities(outputs: np.ndarray) -> np.ndarray:
    """Turn logits into a row of probabilities for each class."""
    if len(outputs) == 1:
        return expit(np.concatenate((-outputs, outputs)))
    odds = np.exp(outputs - outputs.max(axis=0))
    odds /= odds.sum(axis=0)
    return odds


Cost = SquaredCost | LogCost
