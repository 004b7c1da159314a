"""The built-in losses: how each scores a response, and how a learner descends it.

A *response* has a row of predictions or probabilities for each row of data, and may
have leading axes. A learner's *outputs* come before the link, with a row of data in
each column.
"""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np
from scipy.special import expit

_LEAST_PROBABILITY = np.finfo(float).eps  # where scikit-learn clips its log loss
_LEAST_VARIANCE = 1e-12  # of a class indicator: solvers divide by its root
# Multiples of a constant prediction's loss that no working learner comes near.
_EXPLODED, _HOPELESS_IN_BAG, _HOPELESS_OUT_OF_BAG, _OVERCONFIDENT = 1e3, 100, 30, 8
_ROUNDING = 1e-24  # a variance below this share of the mean square is no variance


class LossLimits(NamedTuple):
    """Levels of loss far beyond that of having learned nothing."""

    explosion: float = np.inf  # a training loss that ends the run
    in_bag: float = np.inf  # one that no member may have at the stop
    out_of_bag: float = np.inf  # and the same for the pooled out-of-bag loss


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


@dataclass(frozen=True, eq=False)
class Loss:
    """A loss. Its methods take `targets` as `encode` gives them."""

    name: ClassVar[str]
    classes: np.ndarray | None = None

    def encode(self, y: np.ndarray) -> np.ndarray:
        """Return a column for each target, or each label's number."""
        if self.classes is None:
            return y.reshape(len(y), -1)
        return np.searchsorted(self.classes, y)

    def per_row(self, response: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Return each row's loss."""
        raise NotImplementedError

    def no_information(
        self, response: np.ndarray, targets: np.ndarray, shares: np.ndarray
    ) -> float:
        """Return the mean loss of every prediction against every target, in O(N)."""
        raise NotImplementedError

    def limits(self, targets: np.ndarray, shares: np.ndarray) -> LossLimits:
        """Return the losses at which something has plainly gone wrong."""
        return LossLimits()

    def inverse_link(self, outputs: np.ndarray) -> np.ndarray:
        """Turn outputs into means or probabilities."""
        return outputs

    def cost(self, outputs: np.ndarray, goals: np.ndarray, counts: np.ndarray) -> float:
        """Return the weighted sum to descend. `goals` has the shape of `outputs`."""
        raise NotImplementedError

    def curvature(
        self, outputs: np.ndarray, goals: np.ndarray, counts: np.ndarray
    ) -> Curvature:
        """Return the derivatives of `cost`."""
        raise NotImplementedError


class SquaredError(Loss):
    """The squared error, averaged over targets."""

    name = "Mean squared error"

    def per_row(self, response: np.ndarray, targets: np.ndarray) -> np.ndarray:
        if response.shape[-2:] != targets.shape:
            raise ValueError(
                f"The base predicts shape {response.shape[-2:]} for targets of shape "
                f"{targets.shape}."
            )
        errors = np.square(response - targets)
        return errors[..., 0] if errors.shape[-1] == 1 else errors.mean(axis=-1)

    def no_information(
        self, response: np.ndarray, targets: np.ndarray, shares: np.ndarray
    ) -> float:
        centre = shares @ targets
        spreads = np.square(response - centre) + np.square(targets - centre)
        return float(np.mean(shares @ spreads))

    def limits(self, targets: np.ndarray, shares: np.ndarray) -> LossLimits:
        # Many learners start by predicting zero, however far off that is.
        of_zero = float(np.mean(shares @ np.square(targets))) or 1.0
        variance = float(np.mean(shares @ np.square(targets - shares @ targets)))
        of_mean = variance if variance > _ROUNDING * of_zero else of_zero
        return LossLimits(
            _EXPLODED * of_zero,
            _HOPELESS_IN_BAG * of_mean,
            _HOPELESS_OUT_OF_BAG * of_mean,
        )

    def cost(self, outputs: np.ndarray, goals: np.ndarray, counts: np.ndarray) -> float:
        return float(np.vdot(np.square(outputs - goals), _each(counts, outputs)))

    def curvature(
        self, outputs: np.ndarray, goals: np.ndarray, counts: np.ndarray
    ) -> Curvature:
        return Curvature((outputs - goals) * counts, _each(counts, outputs))


class _ClassLoss(Loss):
    def _if_true(self, response: np.ndarray) -> np.ndarray:
        """Return the loss of each entry, were its class the true one."""
        raise NotImplementedError

    def no_information(
        self, response: np.ndarray, targets: np.ndarray, shares: np.ndarray
    ) -> float:
        priors = np.bincount(targets, shares, response.shape[1])
        return float(shares @ self._if_true(response) @ priors)


class LogLoss(_ClassLoss):
    """The log loss. Its cost is twice that; two classes share one output."""

    name = "Log loss"

    def _if_true(self, response: np.ndarray) -> np.ndarray:
        return -np.log(np.maximum(response, _LEAST_PROBABILITY))

    def per_row(self, response: np.ndarray, targets: np.ndarray) -> np.ndarray:
        return self._if_true(response[..., np.arange(len(targets)), targets])

    def limits(self, targets: np.ndarray, shares: np.ndarray) -> LossLimits:
        # The loss is bounded, and a high one means overconfidence, not divergence.
        return LossLimits(out_of_bag=_OVERCONFIDENT * float(np.log(targets.max() + 1)))

    def inverse_link(self, outputs: np.ndarray) -> np.ndarray:
        if len(outputs) == 1:
            return expit(np.concatenate((-outputs, outputs)))
        odds = np.exp(outputs - outputs.max(axis=0))
        odds /= odds.sum(axis=0)
        return odds

    def cost(self, outputs: np.ndarray, goals: np.ndarray, counts: np.ndarray) -> float:
        if len(outputs) == 1:
            normalizer = np.logaddexp(0, outputs[0])
        else:
            top = outputs.max(axis=0)
            normalizer = top + np.log(np.exp(outputs - top).sum(axis=0))
        return 2 * float((normalizer - (outputs * goals).sum(axis=0)) @ counts)

    def curvature(
        self, outputs: np.ndarray, goals: np.ndarray, counts: np.ndarray
    ) -> Curvature:
        if len(outputs) == 1:
            chance = expit(outputs)
            variance, coupling = chance * (1 - chance), None
        else:
            chance = variance = coupling = self.inverse_link(outputs)
        diagonal = np.maximum(variance, _LEAST_VARIANCE) * counts
        return Curvature((chance - goals) * counts, diagonal, coupling)


class ErrorRate(_ClassLoss):
    """The share of wrong labels, from votes."""

    name = "Error rate"

    def _if_true(self, response: np.ndarray) -> np.ndarray:
        return 1 - response

    def per_row(self, response: np.ndarray, targets: np.ndarray) -> np.ndarray:
        # An ensemble's response holds vote shares, and its majority decides.
        return (response.argmax(axis=-1) != targets).astype(float)


def choose_loss(classes: np.ndarray | None, has_probabilities: bool) -> Loss:
    """Return the usual loss of a task."""
    if classes is None:
        return SquaredError()
    return LogLoss(classes) if has_probabilities else ErrorRate(classes)


def _each(counts: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    return counts[None].repeat(len(outputs), axis=0)
