"""What every bootstrap ensemble does in a fit and keeps of it, whatever it trains."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import MetaEstimatorMixin
from sklearn.preprocessing import StandardScaler
from sklearn.utils.validation import check_is_fitted

from .._oob._dependence import Dependence
from .._oob._record import Dataset, OutOfBag
from .._oob._resamples import Draw, draw_resamples
from .._tables import Encoding, Table, TrainingDistribution, encode_new, read_cells
from .._tasks import Task
from .._utils.notices import hold_notices
from .._utils.rows import (
    check_weights,
    encode_groups,
    find_shared_rows,
    fingerprint,
    refuse_lazy,
)
from .._utils.typing import Params, TableLike
from .._utils.validation import Stored, warn_of_index
from ..resampling import label_periods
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
    _memory: TrainingDistribution | str = (
        NOT_STORED  # of the training table, or why there is none
    )
    _dependence: Dependence | None = None  # among the rows, if the fit found any
    _fingerprints: np.ndarray | None = None  # by which training rows are recognised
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
                self._task.describe_subject(),
                *(self._encoding.describe(names) if self._encoding else ()),
                *describe_dependence(self),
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
        if written < 3 and "oob_counts_" in state:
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
    warn_of_index(X, y=y, groups=groups, sample_weight=params.get("sample_weight"))
    given, y = y, model._read_targets(y)
    encode_groups(groups, len(y))
    weights = check_weights(params.get("sample_weight"), len(y))
    if (n_rows := np.count_nonzero(weights)) < 2:
        raise ValueError(
            "Early stopping needs at least 2 rows of positive weight, one to train on "
            f"and one to leave out; got {n_rows} sample."
        )
    task = model._task_kind.learn(y[weights > 0], weights[weights > 0]).named(given)
    task.check_targets(y, weights, "y")
    return Dataset(X, y, weights, groups, {}), task


def draw_for(
    model: BaseEnsemble,
    rows: Dataset,
    task: Task,
    criteria: Iterable[str] | None = None,
    **options: Any,
) -> Draw:
    """Draw the resamples that a model's parameters, and its rows, call for."""
    encoded = rows.X if isinstance(rows.X, Table) else None
    if encoded is None and rows.groups is None:
        # The base reads the table in its own way, and may take what no encoding does.
        with hold_notices(), suppress(TypeError, ValueError):
            encoded = encode_new(read_cells(rows.X), rows.weights, False, None, rows.y)
    takes_blocks = "hansen" not in (criteria or [model.criterion])
    plan = model.resampling, model.n_estimators, model.random_state, takes_blocks
    draw = draw_resamples(rows, encoded, task, *plan, **options)
    model._dependence = draw.dependence
    return draw


@contextmanager
def keep_notices(model: BaseEnsemble, passing_on: bool) -> Iterator[list[Warning]]:
    """Collect the warnings of a fit, for the model's summary."""
    with hold_notices(passing_on) as notices:
        yield notices
    model._notices = tuple(map(str, notices))


def describe_dependence(model: BaseEnsemble) -> list[str]:
    """Say so if the fit chose to keep some rows together."""
    if (found := model._dependence) is None:
        return []
    units, new = "each set of them as one group", "new inputs"
    if found.date_column is not None:
        units, new = "blocks of consecutive dates", "dates between the blocks"
    return [
        f"{found.finding}, so it draws {units}. The scores hold for {new}. To draw "
        "otherwise, pass groups or resampling."
    ]


def label_dependent_rows(model: BaseEnsemble, X: TableLike) -> np.ndarray | None:
    """Number a cohort's units by the dependence that the fit found, if it found any."""
    if (found := model._dependence) is None or isinstance(model._memory, str):
        return None
    with hold_notices():
        labels = found.label(as_remembered(model._memory, X))
    return labels if found.date_column is None else label_periods(labels)


def find_training_rows(
    model: BaseEnsemble, X: TableLike, y: np.ndarray
) -> np.ndarray | None:
    """Return a cohort's training rows, if more than by chance; None if unknown."""
    known, found = model._fingerprints, _fingerprint(model, X, y)
    if known is None or found is None:
        return None
    return find_shared_rows(known, found)


def _fingerprint(model: BaseEnsemble, X: TableLike, y: np.ndarray) -> np.ndarray | None:
    """Return a number for each row and its target, if X can be read as a table."""
    if isinstance(memory := model._memory, str):
        return None
    targets = model._out_of_bag.loss.encode(y).reshape(len(y), -1)
    with hold_notices(), suppress(TypeError, ValueError):
        return fingerprint(as_remembered(memory, X).matrix, targets)
    return None


def keep_fingerprints(model: BaseEnsemble, rows: Dataset) -> None:
    """Let a model recognise its training rows. Sorted, they name no row."""
    rows = rows.take(np.flatnonzero(rows.weights))
    found = _fingerprint(model, rows.X, rows.y)
    model._fingerprints = None if found is None else np.sort(found)


def keep_memory(model: BaseEnsemble, memory: TrainingDistribution | str) -> None:
    """Let a blend's path judge and complete rows on its own too."""
    model._memory = memory


def describe_training(model: BaseEnsemble) -> list[str]:
    """Return the summary's lines on what was trained, and where it stopped."""
    return model._describe()


def notices_of(model: BaseEnsemble) -> tuple[str, ...] | None:
    """Return the warnings of a model's fit, if it kept them."""
    return model._notices


def memory_of(model: BaseEnsemble) -> TrainingDistribution | str:
    """Return what a fitted model knows of its training table, or why it does not."""
    return model._memory
