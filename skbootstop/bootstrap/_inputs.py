"""Turns the user's X into what a model's members take."""

from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.compose import TransformedTargetRegressor
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from .._engine._trainer import DivergenceError, MemberData, Trainer, parts_of
from .._learners import StackTrainer
from .._oob._record import Dataset
from .._tables import Cells, Encoding, Table, encode_new, read_cells, validate_table
from .._tasks import Task
from .._utils.notices import hold_notices, silenced
from .._utils.rows import count_rows
from .._utils.typing import Learner, Params, TableLike

# Parameters of boosters that pick out columns of the table that they are given.
_BY_COLUMN = (
    "categorical_feature",
    "categorical_features",
    "feature_types",
    "interaction_constraints",
    "interaction_cst",
    "monotone_constraints",
    "monotonic_cst",
)


class Source:
    """The user's rows, read once, and encoded once for each rule of the learners."""

    def __init__(self, given: Dataset, wild_cells: str = "missing") -> None:
        self.given = given
        self.wild_cells = wild_cells  # for a learner that has no rule of its own
        self._tables: dict[str, Table] = {}

    @cached_property
    def cells(self) -> Cells:
        """Read the table."""
        return read_cells(self.given.X)

    def encode(self, wild_cells: str, categorical_features: Any) -> Table:
        """Return the table encoded by this rule."""
        rule = repr((wild_cells, np.asarray(categorical_features, object).tolist()))
        if rule not in self._tables:
            weights, fences = self.given.weights, wild_cells == "missing"
            self._tables[rule] = encode_new(
                self.cells, weights, fences, categorical_features, self.given.y
            )
        return self._tables[rule]

    def is_raw(self) -> bool:
        """Tell whether it is a table with text, dates or gaps."""
        with suppress(TypeError, ValueError):
            cells = self.cells
            return bool(
                cells.texts or cells.time_kinds or np.isnan(cells.numbers.sum())
            )
        return False


def learn_inputs(
    wrapper: Learner, source: Source, trainer: Trainer, task: Task, params: Params
) -> TableLike:
    """Note on a wrapper how its members get X, and return X encoded or checked."""
    base, given = trainer.estimator, source.given
    wrapper._array_checks = wrapper._encoding = wrapper._scaler = None
    inner, labelled = base, wrapper.categorical_features
    while isinstance(inner, TransformedTargetRegressor):
        inner = inner.regressor
    if is_ours := StackTrainer.handles(inner):
        labelled = (
            getattr(inner, "categorical_features", None)
            if labelled is None
            else labelled
        )
    elif labelled is None or has_pipeline(base):
        checks = trainer.array_checks(given.X)
        try:
            X = check_inputs(wrapper, given.X, checks, reset=True)
        except (TypeError, ValueError):
            if has_pipeline(base) or not source.is_raw():
                raise
        else:
            check_same_length(X, given.y, "X and y")
            is_unsure = checks is None and not has_pipeline(base) and source.is_raw()
            if not is_unsure or _can_step(trainer, X, given, task, params):
                wrapper._array_checks = checks
                return X
    check_same_length(check_inputs(wrapper, given.X, None, True), given.y, "X and y")
    table = source.encode(inner.wild_cells if is_ours else source.wild_cells, labelled)
    wrapper._encoding = table.encoding
    if not is_ours:
        _check_unmoved(base, table.encoding)
        # Days since 1970 beside indicators would throw any gradient learner off.
        scaler = StandardScaler(with_mean=not sparse.issparse(table.matrix))
        scaler.set_output(transform="default")
        wrapper._scaler = scaler.fit(table.matrix[given.weights > 0])
    return table


def for_members(X: TableLike, scaler: StandardScaler | None) -> TableLike:
    """Give a learner of another library its plain matrix."""
    if scaler is None or not isinstance(X, Table):
        return X
    return scaler.transform(X.matrix)


def has_pipeline(base: Learner) -> bool:
    """Tell whether a base has its own steps to prepare the table."""
    return any(isinstance(part, Pipeline) for part in parts_of(base))


def check_inputs(
    model: Learner,
    X: TableLike,
    checks: Params | None,
    reset: bool,
    encoding: Encoding | None = None,
) -> TableLike:
    """Check X's names and width; encode it, clean it by `checks`, or leave it."""
    if encoding is not None:
        cells = read_cells(X)
        validate_table(model, X, reset=reset, skip_check_array=True)
        return encoding.apply(cells)
    if checks is not None:
        return validate_table(model, X, reset=reset, **checks)
    if hasattr(X, "__array__") and not hasattr(X, "shape"):
        X = np.asarray(X)
    validate_table(model, X, reset=reset, skip_check_array=True)
    return X.tocsr() if hasattr(X, "tocsr") else X


def check_same_length(X: TableLike, y: np.ndarray, names: str) -> None:
    """Refuse inputs and targets that do not pair up."""
    if count_rows(X) != len(y):
        raise ValueError(
            f"{names} have inconsistent numbers of samples: {count_rows(X)} and "
            f"{len(y)}."
        )


def _can_step(
    trainer: Trainer, X: TableLike, given: Dataset, task: Task, params: Params
) -> bool:
    """Try one step, since only a library knows what it takes of a raw frame."""
    y, params = task.working_targets(given.y, given.weights, params)
    data = MemberData(X, y, params, np.flatnonzero(given.weights), ())
    with hold_notices(), silenced():
        try:
            list(trainer.start([0]).run([data], 1))
        except (TypeError, ValueError) as error:
            return isinstance(error, DivergenceError)
    return True


def _check_unmoved(base: Learner, encoding: Encoding) -> None:
    if np.array_equal(encoding.sources(), np.arange(encoding.n_columns)):
        return
    for name, value in base.get_params().items():
        is_set = value is not None and str(value) != "from_dtype"
        if is_set and name.rpartition("__")[2] in _BY_COLUMN:
            raise ValueError(
                f"The base cannot take X as it is, and its {name} would point at other "
                "columns once X is encoded. Encode X in a Pipeline, and pass that as "
                "the estimator."
            )
