"""The map between a user's targets and a learner's outputs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from .._tasks._losses import Loss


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
        return self.loss.count_outputs(self.mean.shape[-2])

    def goals(self, y: np.ndarray) -> np.ndarray:
        """Return what the outputs should become after the link."""
        return self.loss.goals(y, self.mean, self.scale)

    def respond(self, outputs: np.ndarray) -> np.ndarray:
        """Turn outputs into responses, with a row of data in each row."""
        if self.ceiling is None:
            means = self.loss.inverse_link(outputs)
        else:
            bounded = np.minimum(outputs, self.ceiling)
            means = self.loss.inverse_link(bounded) * (1 + outputs - bounded)
        if not self.loss.gives_chances:
            means = means * self.scale + self.mean
        return means.swapaxes(-1, -2)


def fit_targets(loss: Loss, y: np.ndarray, counts: np.ndarray) -> Targets:
    """Standardize numbers, or under a log link give them a mean of 1."""
    return Targets(loss, *loss.fit_scale(y, counts))


def stack_targets(each: Sequence[Targets]) -> Targets:
    """Join the members' maps along a leading axis."""
    names = ["mean", "scale"] + ["ceiling"] * (each[0].ceiling is not None)
    arrays = {name: np.array([getattr(one, name) for one in each]) for name in names}
    return replace(each[0], **arrays)  # type: ignore[arg-type]
