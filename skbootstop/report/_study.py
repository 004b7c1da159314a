"""What a report is about, and the results that several of its sections use."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from .._utils.notices import hold_notices
from .._utils.typing import Learner
from ..bootstrap._ensemble import notices_of
from ..bootstrap._headlines import Headline
from ..bootstrap.blend import (
    BootstrapBlendClassifier,
    BootstrapBlendRegressor,
    BootstrapBlendSurvival,
)
from ..inspection import evaluate, oob_compare, oob_permutation_importance
from ..inspection._training_data import Fitted

_BLENDS = BootstrapBlendRegressor, BootstrapBlendClassifier, BootstrapBlendSurvival
N_REPEATS = 2  # the sample moves an importance far more than further shuffles do


@dataclass(frozen=True, eq=False)
class Study:
    """A model with its data. `notices` fills as the sections are written."""

    model: Learner
    fitted: Fitted
    X: Any
    y: Any
    X_test: Any
    y_test: Any
    pos_label: Any
    seed: int
    notices: list[Warning]

    @cached_property
    def headlines(self) -> list[Headline]:
        """Return the task's usual scores that these rows define."""
        return self.fitted.headlines()

    @cached_property
    def lead(self) -> Headline | None:
        """Return the score to judge by. Accuracy says little if a class is rare."""
        by_scoring = {each.scoring: each for each in self.headlines}
        usual = self.fitted.record.task.default_scoring
        wanted = "roc_auc", "roc_auc_ovr", usual, *by_scoring
        return next((by_scoring[key] for key in wanted if key in by_scoring), None)

    @cached_property
    def against_linear(self) -> Any:
        """Compare each score with a ridge path's, unless that cannot take the data."""
        task = self.fitted.record.task
        family = next(b._family for b in _BLENDS if isinstance(task, b._task_kind))
        rival = family.wrapper(family.linear(), refit=True, random_state=self.seed)
        with hold_notices(), suppress(TypeError, ValueError):  # not the model's own
            return oob_compare(self.model, rival, self.X, self.y, **self._scored())
        return {}

    @cached_property
    def test_scores(self) -> Any:
        """Return the scores on the test cohort, if there is one."""
        if self.X_test is None:
            return {}
        return evaluate(self.model, self.X_test, self.y_test, **self._scored())

    @cached_property
    def importance(self) -> Any:
        """Return each column's importance for the default score."""
        return oob_permutation_importance(
            self.model, self.X, self.y, n_repeats=N_REPEATS, **self.options
        )

    def warnings(self) -> list[str]:
        """Return the fit's warnings and those of the report so far, each once."""
        given = notices_of(self.fitted.ensemble) or ()
        return list(dict.fromkeys([*given, *map(str, self.notices)]))

    @property
    def options(self) -> dict[str, Any]:
        """Return the arguments that every question to the model gets."""
        return {"pos_label": self.pos_label, "random_state": self.seed}

    def _scored(self) -> dict[str, Any]:
        scorings = {each.name: each.scoring for each in self.headlines}
        return {"scoring": scorings, **self.options}
