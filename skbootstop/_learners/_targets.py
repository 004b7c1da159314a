"""The map between a user's targets and a learner's outputs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from .._tasks._losses import Loss, PoissonDeviance

_ROUNDING = 4 * np.finfo(float).eps


@dataclass(frozen=True, eq=False)
class Targets:
    """A response is ``inverse_link(outputs) * scale + mean``, for each target.

    The arrays have a row for each output, and may have a leading axis of members.
    """

    loss: Loss
    mean: np.ndarray
    scale: np.ndarray
    # Past this output a log link goes on straight, or a far row would explode it.
    ceiling: np.ndarray | None = None

    @property
    def n_outputs(self) -> int:
        """Count the outputs; two classes share one."""
        if (classes := self.loss.classes) is None:
            return self.mean.shape[-2]
        return 1 if len(classes) == 2 else len(classes)

    def goals(self, y: np.ndarray) -> np.ndarray:
        """Return what the outputs should become after the link."""
        if (classes := self.loss.classes) is not None:
            return (classes[-self.n_outputs :, None] == y).astype(float)
        scale = np.where(self.scale, self.scale, np.inf)
        return (self.loss.encode(y).T - self.mean) / scale

    def respond(self, outputs: np.ndarray) -> np.ndarray:
        """Turn outputs into responses, with a row of data in each row."""
        if self.ceiling is None:
            means = self.loss.inverse_link(outputs)
        else:
            bounded = np.minimum(outputs, self.ceiling)
            means = self.loss.inverse_link(bounded) * (1 + outputs - bounded)
        if self.loss.classes is None:
            means = means * self.scale + self.mean
        return means.swapaxes(-1, -2)


def fit_targets(loss: Loss, y: np.ndarray, counts: np.ndarray) -> Targets:
    """Standardize numbers, or under a log link give them a mean of 1."""
    if loss.classes is not None:
        return Targets(loss, np.zeros((1, 1)), np.ones((1, 1)))
    y, shares = loss.encode(y).T, counts[:, None] / counts.sum()
    low, high = y.min(axis=1, keepdims=True), y.max(axis=1, keepdims=True)
    if isinstance(loss, PoissonDeviance):
        mean = y @ shares
        ceiling = np.log(np.divide(high, mean, out=np.ones_like(mean), where=mean > 0))
        return Targets(loss, 0 * mean, mean, ceiling)
    span = (high - low) * (high - low > _ROUNDING * np.maximum(abs(low), abs(high)))
    unit = (y - low) / np.where(span, span, np.inf)  # whose squares cannot overflow
    centre = unit @ shares
    return Targets(
        loss, low + centre * span, np.sqrt((unit - centre) ** 2 @ shares) * span
    )


def stack_targets(each: Sequence[Targets]) -> Targets:
    """Join the members' maps along a leading axis."""
    names = ["mean", "scale"] + ["ceiling"] * (each[0].ceiling is not None)
    arrays = {name: np.array([getattr(one, name) for one in each]) for name in names}
    return replace(each[0], **arrays)  # type: ignore[arg-type]
