"""What every bootstrap ensemble does in a fit and keeps of it, whatever it trains."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import MetaEstimatorMixin
from sklearn.preprocessing import StandardScaler
from sklearn.utils.validation import check_is_fitted

from .._compat import Stored
from .._oob._dataset import Dataset
from .._oob._dependence import warn_of_dependence
from .._oob._draw import Draw, draw_resamples
from .._oob._record import OutOfBag
from .._tables import Encoding
from .._tasks import Task
from .._unknown import Memory
from .._utils.notices import hold_notices
from .._utils.rows import check_weights, encode_groups, refuse_lazy
from .._utils.typing import Params, TableLike
from ._members import Members
from ._new_rows import NOT_STORED, as_remembered
from ._summary import describe_notices, describe_rows, describe_scores, wrap_lines

Ask = Callable[[Members, TableLike], np.ndarray]


class BaseEnsemble(MetaEstimatorMixin, Stored):
    """One subclass says what the targets mean, and another how members train."""

    __metadata_request__fit: ClassVar[dict[str, bool]] = {
        "groups": True,
        "sample_weight": True,
    }
    _task_kind: ClassVar[type[Task]]
    _array_checks: Params | None = None  # how to clean X, if it is not encoded
    _encoding: Encoding | None = None  # unless the members get X as it is
    _scaler: StandardScaler | None = None  # if they get the encoded table's matrix
    _memory: Memory | str = NOT_STORED  # of the training table, or why there is none
    categorical_features: Any = None  # for an older model, or subclass, that lacks it
    _notices: tuple[str, ...] | None = None  # the fit's warnings; format 1 kept none

    def summary(self) -> str:
        """Describe the fit in a few lines, to print or to paste into a report.

        Returns
        -------
        str
            What was fitted, the stop and its range, the out-of-bag scores with their
            intervals beside a constant model's, and any warning that the fit gave.
        """
        check_is_fitted(self, "oob_score_")
        scoring = getattr(self, "scoring", "loss")
        rows = describe_rows(self._out_of_bag, getattr(self, "n_features_in_", None))
        names = getattr(self, "feature_names_in_", None)
        return wrap_lines(
            [
                f"{type(self).__name__} was fitted on {rows}.",
                *(self._encoding.describe(names) if self._encoding else ()),
                *self._describe(),
                *describe_scores(self._out_of_bag, self.oob_score_, scoring),
                *describe_notices(self._notices),
            ]
        )

    def _describe(self) -> list[str]:
        """Say what was trained, and where it stopped."""
        raise NotImplementedError

    @property
    def _task(self) -> Task:
        return self._out_of_bag.task

    def _read_targets(self, y: ArrayLike) -> np.ndarray:
        return self._task_kind.read_targets(y)

    def _keep_out_of_bag(self, record: OutOfBag, given: Dataset) -> None:
        """Store the record; each task adds the attributes that follow from it."""
        self._out_of_bag = record
        self.oob_counts_ = record.counts()

    def _mix(self, X: TableLike, ask: Ask) -> np.ndarray:
        """Put a question to each path's members, and weigh the answers."""
        raise NotImplementedError

    def _respond(self, X: TableLike, ask: Ask = Members.respond) -> np.ndarray:
        """Return the response to checked inputs, with their cells as they stand.

        With `Members.ask_both`, the members' responses follow it in each row.
        """
        return self._mix(X, ask)

    def _upgrade(self, state: Params, written: int) -> None:
        super()._upgrade(state, written)
        if "oob_counts_" in state:
            state["_out_of_bag"] = self._upgrade_record(state, written)

    def _upgrade_record(self, state: Params, written: int) -> OutOfBag:
        """Format 2 kept no task; format 1 no targets, units or members' responses."""
        raise NotImplementedError


def out_of_bag_of(model: BaseEnsemble) -> OutOfBag:
    """Return a fitted ensemble's record, for other packages to read."""
    return model._out_of_bag


def read_rows(
    model: BaseEnsemble,
    X: TableLike,
    y: ArrayLike,
    groups: ArrayLike | None,
    params: Params,
) -> tuple[Dataset, Task]:
    """Return all rows, with all but X checked, and the task that they set."""
    if y is None:
        raise ValueError(
            f"{type(model).__name__} requires y to be passed, but the target y is None."
        )
    refuse_lazy(X)
    y = model._read_targets(y)
    encode_groups(groups, len(y))
    weights = check_weights(params.get("sample_weight"), len(y))
    if (n_rows := np.count_nonzero(weights)) < 2:
        raise ValueError(
            "Early stopping needs at least 2 rows of positive weight, one to train on "
            f"and one to leave out; got {n_rows} sample."
        )
    task = model._task_kind.learn(y[weights > 0], weights[weights > 0])
    return Dataset(X, y, weights, groups, {}), task


def draw_for(model: BaseEnsemble, rows: Dataset, task: Task) -> Draw:
    """Draw the resamples that a model's parameters ask for."""
    plan, n_members = model.resampling, model.n_estimators
    return draw_resamples(rows, task, plan, n_members, model.random_state)


@contextmanager
def keep_notices(model: BaseEnsemble, passing_on: bool) -> Iterator[list[Warning]]:
    """Collect the warnings of a fit, for the model's summary."""
    with hold_notices(passing_on) as notices:
        yield notices
    model._notices = tuple(map(str, notices))


def check_dependence(model: BaseEnsemble, rows: Dataset, draw: Draw) -> None:
    """Look for dependent rows, unless the user has said which they are."""
    if rows.groups is None and not isinstance(memory := model._memory, str):
        warn_of_dependence(model._out_of_bag, as_remembered(memory, rows.X), draw)


def keep_memory(model: BaseEnsemble, memory: Memory | str) -> None:
    """Let a blend's path judge and complete rows on its own too."""
    model._memory = memory


def describe_training(model: BaseEnsemble) -> list[str]:
    """Return the summary's lines on what was trained, and where it stopped."""
    return model._describe()


def notices_of(model: BaseEnsemble) -> tuple[str, ...] | None:
    """Return the warnings of a model's fit, if it kept them."""
    return model._notices


def memory_of(model: BaseEnsemble) -> Memory | str:
    """Return what a fitted model knows of its training table, or why it does not."""
    return model._memory
