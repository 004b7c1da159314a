"""What LightGBM and XGBoost share: they report each round's predictions as they go.

Neither can pause. Training on from a saved model restarts its random generators and
its counters, so a member is resumed only if its settings are known to need neither.
Any other is grown again from its first round, to a greater length each time.
"""

from collections.abc import Iterator
from typing import ClassVar

import numpy as np

from ..._utils.typing import Learner, Params, TableLike
from .._trainer import Build, MemberStep
from ._boosting import BoosterTrainer

_FIRST_REGROWTH = 60  # rounds: enough for many fits on small tables to end in one go
_REGROWTH_FACTOR = 3  # on average, a factor near e wastes the fewest rounds
Round = tuple[list[np.ndarray], Build]  # the output on each watched input


class ForeignBoosterTrainer(BoosterTrainer):
    """Grows the member that one plain fit of the same seed would."""

    # Settings with which a round depends on nothing but the trees before it.
    _RESUMABLE: ClassVar[frozenset[str]]
    _can_resume: bool

    def seed(self, seed: int) -> None:
        model = self.estimator
        # Any other seed would win over ours, and be the same for all members.
        others = [name for name in model.get_params() if name.endswith("seed")]
        model.set_params(random_state=seed, **dict.fromkeys(others))
        settings = self._own_settings().keys() - self._RESUMABLE
        self._can_resume = not settings and not callable(model.objective)

    def block_length(self, wanted: int, spare_bytes: int) -> int:
        if self._can_resume:
            return super().block_length(wanted, spare_bytes)
        return max(wanted, _FIRST_REGROWTH, (_REGROWTH_FACTOR - 1) * self.iteration)

    def _grow(
        self,
        X: TableLike,
        y: np.ndarray,
        params: Params,
        watched: tuple[TableLike, ...],
        n_steps: int,
    ) -> Iterator[MemberStep]:
        kept = self.iteration if self._can_resume else 0
        self.estimator.set_params(n_estimators=self.iteration + n_steps - kept)
        known = self.task.labels_in(y)
        for outputs, build in self._fit(X, y, params, watched, kept):
            yield [self.task.as_response(each, known) for each in outputs], build

    def _own_settings(self) -> Params:
        """Return the settings that are not the library's defaults."""
        raise NotImplementedError

    def _fit(
        self,
        X: TableLike,
        y: np.ndarray,
        params: Params,
        watched: tuple[TableLike, ...],
        kept: int,
    ) -> list[Round]:
        """Train on from `kept` rounds, and return those beyond `iteration`."""
        raise NotImplementedError


def refuse_booster(model: Learner, name: str, kind: str) -> ValueError:
    """Build the error for a kind of boosting that has no path to cut."""
    return ValueError(
        f"{type(model).__name__} with {name}={kind!r} revises earlier rounds, so it "
        "cannot be cut back to the best one. Use its default booster."
    )


def refuse_objective(objective: object) -> ValueError:
    """Build the error for a classifier's objective that gives no probabilities."""
    return ValueError(
        f"objective={objective!r} gives no probabilities. Leave the objective at its "
        "default."
    )
