"""The built-in losses, each a number a row, computed from responses."""

from typing import NamedTuple

import numpy as np

_LEAST_PROBABILITY = np.finfo(float).eps


class Alarms(NamedTuple):
    """Levels of loss far beyond that of having learned nothing."""

    explosion: float = np.inf  # a training loss that ends the run
    training: float = np.inf  # one that no member may have at the stop
    out_of_bag: float = np.inf  # and the same for the pooled out-of-bag loss


class Loss:
    """A loss against fixed targets."""

    def __init__(self, y: np.ndarray, classes: np.ndarray | None) -> None:
        self.classes = classes
        self._targets = (
            y.reshape(len(y), -1) if classes is None else np.searchsorted(classes, y)
        )

    def per_row(self, response: np.ndarray) -> np.ndarray:
        """Return each row's loss."""
        raise NotImplementedError

    def no_information(self, response: np.ndarray, shares: np.ndarray) -> float:
        """Return the mean loss of every prediction against every target, in O(N)."""
        raise NotImplementedError

    def alarms(self, shares: np.ndarray) -> Alarms:
        """Return the losses at which something has plainly gone wrong."""
        return Alarms()


class SquaredError(Loss):
    """The squared error, averaged over targets."""

    def per_row(self, response: np.ndarray) -> np.ndarray:
        if response.shape != self._targets.shape:
            raise ValueError(
                f"The base predicts shape {response.shape} for targets of shape "
                f"{self._targets.shape}."
            )
        errors = np.square(response - self._targets)
        return errors[:, 0] if errors.shape[1] == 1 else errors.mean(axis=1)

    def no_information(self, response: np.ndarray, shares: np.ndarray) -> float:
        centre = shares @ self._targets
        spreads = np.square(response - centre) + np.square(self._targets - centre)
        return float(np.mean(shares @ spreads))

    def alarms(self, shares: np.ndarray) -> Alarms:
        # Many learners start by predicting zero, however far off that is.
        of_zero = float(np.mean(shares @ np.square(self._targets))) or 1.0
        variance = float(
            np.mean(shares @ np.square(self._targets - shares @ self._targets))
        )
        of_mean = variance if variance > 1e-24 * of_zero else of_zero
        return Alarms(1e3 * of_zero, 100 * of_mean, 30 * of_mean)


class _ClassLoss(Loss):
    def _if_true(self, response: np.ndarray) -> np.ndarray:
        """Return the loss of each entry, were its class the true one."""
        raise NotImplementedError

    def per_row(self, response: np.ndarray) -> np.ndarray:
        return self._if_true(response[np.arange(len(response)), self._targets])

    def no_information(self, response: np.ndarray, shares: np.ndarray) -> float:
        priors = np.bincount(self._targets, shares, response.shape[1])
        return float(shares @ self._if_true(response) @ priors)


class LogLoss(_ClassLoss):
    """The log loss, clipped as scikit-learn clips it."""

    def _if_true(self, response: np.ndarray) -> np.ndarray:
        return -np.log(np.maximum(response, _LEAST_PROBABILITY))

    def alarms(self, shares: np.ndarray) -> Alarms:
        # The loss is bounded, and a high one means overconfidence, not divergence.
        return Alarms(out_of_bag=8 * float(np.log(self._targets.max() + 1)))


class ErrorRate(_ClassLoss):
    """The share of wrong labels, from votes."""

    def _if_true(self, response: np.ndarray) -> np.ndarray:
        return 1 - response

    def per_row(self, response: np.ndarray) -> np.ndarray:
        # An ensemble's response holds vote shares, and its majority decides.
        return (response.argmax(axis=1) != self._targets).astype(float)
