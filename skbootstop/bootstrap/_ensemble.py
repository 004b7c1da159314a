"""What every bootstrap ensemble does in a fit: it reads its rows, draws and keeps."""

from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import MetaEstimatorMixin
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.validation import check_is_fitted

from .._engine._path import Job
from .._engine._trainer import DivergenceError, MemberData, Trainer, parts_of
from .._learners import StackTrainer
from .._learners._estimators import is_constrained
from .._oob._record import Dataset, OutOfBag
from .._oob._resamples import Draw, draw_resamples
from .._tables import (
    Encoding,
    Reader,
    Table,
    encode_new,
    fit_distribution,
    read_cells,
    validate_table,
)
from .._tables._imputation import TrainingDistribution
from .._tasks import Task
from .._utils.notices import hold_notices, silenced
from .._utils.numbers import one_blas_thread
from .._utils.rows import check_same_length, check_weights, encode_groups, refuse_lazy
from .._utils.typing import Learner, Params, TableLike
from .._utils.validation import Stored, warn_of_index
from ._fit import Fit, wrap_lines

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


class Family(NamedTuple):
    """The wrapper and the default learners of one kind of outcome."""

    wrapper: Any
    network: Callable[..., Learner]
    linear: Callable[..., Learner]
    kernel: Callable[..., Learner]
    skewed_kernel: Callable[..., Learner] | None = None  # for prices and counts


class Source:
    """The user's rows, read once, and encoded once for each rule of the learners."""

    def __init__(self, given: Dataset, task: Task, wild_cells: str = "missing") -> None:
        self.given, self.task = given, task
        self.wild_cells = wild_cells  # for a learner that has no rule of its own
        self._tables: dict[str, Table] = {}

    def encode(self, wild_cells: str, categorical_features: Any) -> Table:
        """Return the table encoded by this rule."""
        rule = repr((wild_cells, np.asarray(categorical_features, object).tolist()))
        if rule not in self._tables:
            table, fences = self.given.X, wild_cells == "missing"
            # No encoding takes an image, though `Table.cells` would flatten it.
            is_flat = getattr(table.given, "ndim", 2) == 2
            cells = table.cells if is_flat else read_cells(table.given)
            self._tables[rule] = encode_new(
                cells, self.given.weights, fences, categorical_features, self.given.y
            )
        return self._tables[rule]

    def encoded(self, table: Table) -> Table | str:
        """Encode the rows of a base that reads X itself too, or say why that fails."""
        return table if table.encoding.readers else self._reference

    @cached_property
    def _reference(self) -> Table | str:
        given = self.given
        try:
            with hold_notices():
                return encode_new(given.X.cells, given.weights, False, None, given.y)
        except (TypeError, ValueError) as error:
            cause = str(error).splitlines()[0].rstrip(":")
            return f"The training inputs cannot be read as a table. {cause}"

    def is_raw(self) -> bool:
        """Tell whether it is a table with text, dates or gaps."""
        with suppress(TypeError, ValueError):
            cells = self.given.X.cells
            has_text_or_dates = bool(cells.texts or cells.time_kinds)
            return has_text_or_dates or bool(np.isnan(cells.numbers.sum()))
        return False

    def fit_reader(
        self, trainer: Trainer, labelled: Any, params: Params
    ) -> tuple[Reader, Table]:
        """Find how a learner's members can take X; `labelled` are its categories."""
        base = inner = trainer.estimator
        while isinstance(inner, TransformedTargetRegressor):
            inner = inner.regressor
        if StackTrainer.handles(inner):
            labelled = inner.categorical_features if labelled is None else labelled
            is_free = not is_constrained(inner)
            table = self.encode(inner.wild_cells if is_free else "keep", labelled)
            return Reader(table.encoding, imputes=is_free), table
        if labelled is None or has_pipeline(base):
            reader = Reader(checks=trainer.array_checks(self.given.X.given))
            if self._can_take(reader, trainer, params):
                return reader, self.given.X
        table = self.encode(self.wild_cells, labelled)
        _check_unmoved(base, table.encoding)
        return Reader(table.encoding, fit_scaler(table, self.given.weights)), table

    def _can_take(self, reader: Reader, trainer: Trainer, params: Params) -> bool:
        given, is_piped = self.given, has_pipeline(trainer.estimator)
        try:
            X = reader.for_members(given.X)
        except (TypeError, ValueError):
            if is_piped or not self.is_raw():
                raise
            return False
        if reader.checks is not None or is_piped or not self.is_raw():
            return True
        # Try one step, since only a library knows what it takes of a raw frame.
        y, params = self.task.working_targets(given.y, given.weights, params)
        data = MemberData(X, y, params, np.flatnonzero(given.weights), ())
        with hold_notices(), silenced():
            try:
                list(trainer.start([0]).run([data], 1))
            except (TypeError, ValueError) as error:
                return isinstance(error, DivergenceError)
        return True


class BaseEnsemble(MetaEstimatorMixin, Stored):
    """One subclass says what the targets mean, and another how members train."""

    __metadata_request__fit: ClassVar[dict[str, bool]] = {
        "groups": True,
        "sample_weight": True,
    }
    _task_kind: ClassVar[type[Task]]
    _fit: Fit

    def summary(self) -> str:
        """Describe the fit in a few lines, to print or to paste into a report.

        Returns
        -------
        str
            What was fitted, the stop and its range, the out-of-bag scores with their
            intervals beside a constant model's, and any warning that the fit gave.
        """
        check_is_fitted(self, "oob_score_")
        fit, n_columns = self._fit, getattr(self, "n_features_in_", None)
        ending = "these warnings:" if fit.notices else "no warnings."
        return wrap_lines(
            [
                f"{type(self).__name__} was fitted on {fit.describe_rows(n_columns)}.",
                fit.record.task.describe_subject(),
                *fit.describe_events(n_columns),
                *(fit.reader.encoding.describe() if fit.reader.encoding else ()),
                *fit.describe_dependence(),
                *self._describe(),
                *fit.record.task.describe_model(),
                *fit.describe_scores(getattr(self, "scoring", "loss")),
                f"The fit gave {ending}",
                *(f"- {notice}" for notice in fit.notices),
            ]
        )

    # What depends on the kind of outcome

    @staticmethod
    def _family() -> Family:
        raise NotImplementedError

    def _read_targets(self, y: ArrayLike) -> np.ndarray:
        return self._task_kind.read_targets(y)

    def _rescale(self, record: OutOfBag) -> OutOfBag:
        """Return one path's record, on the scale on which that path predicts."""
        return record

    def _extend(
        self, fit: Fit, jobs: dict[str, Job], draw: Draw, table: Table | None
    ) -> Fit:
        """Train any further paths that the outcome needs."""
        return fit

    def _finish(self, fit: Fit, table: Table | None) -> Fit:
        """Add what the outcome learns from the record. A blend's path has no table."""
        return fit

    def _adopt(self, fit: Fit) -> None:
        """Keep a fit, and set the attributes that follow from it."""
        self._fit, self.oob_counts_ = fit, fit.record.counts()
        self.estimators_samples_ = fit.paths[0].samples

    # The steps of a fit

    def _describe(self) -> list[str]:
        """Say what was trained, and where it stopped."""
        raise NotImplementedError

    def _read_rows(
        self, X: TableLike, y: Any, groups: ArrayLike | None, params: Params
    ) -> Source:
        """Check all that `fit` is given, but for the cells of X."""
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is "
                "None."
            )
        refuse_lazy(X)
        warn_of_index(X, y=y, groups=groups, sample_weight=params.get("sample_weight"))
        targets = self._read_targets(y)
        encode_groups(groups, len(targets))
        weights = check_weights(params.get("sample_weight"), len(targets))
        if (n_rows := np.count_nonzero(weights)) < 2:
            raise ValueError(
                "Early stopping needs at least 2 rows of positive weight, one to train "
                f"on and one to leave out; got {n_rows} sample."
            )
        task = self._task_kind.learn(targets[weights > 0], weights[weights > 0])
        task.check_targets(targets, weights, "y")
        table = Table.as_given(X)
        validate_table(self, table.given, reset=True, skip_check_array=True)
        check_same_length(table, targets, "X and y")
        given = Dataset(table, targets, weights, groups, {})
        return Source(given, task.named(y), getattr(self, "wild_cells", "missing"))

    def _draw(
        self, source: Source, table: Table, criteria: Iterable[str], **options: Any
    ) -> Draw:
        """Draw the resamples that the parameters, and the rows, call for."""
        encoded = source.encoded(table)
        return draw_resamples(
            replace(source.given, X=table),
            None if isinstance(encoded, str) else encoded,
            source.task,
            self.resampling,
            self.n_estimators,
            self.random_state,
            takes_blocks="hansen" not in criteria,
            **options,
        )

    def _keep(
        self, fit: Fit, source: Source, table: Table, jobs: dict[str, Job], draw: Draw
    ) -> None:
        """Complete a fit whose reader knows its training rows, and adopt it."""
        kept = np.flatnonzero(source.given.weights)
        known = source.encoded(table)
        fit = self._extend(fit, jobs, draw, None if isinstance(known, str) else known)
        if not isinstance(known, str):
            known = known if len(kept) == len(known) else known[kept]
            found: Any = fit.fingerprint(known, source.given.y[kept])
            fit = replace(fit, fingerprints=np.sort(found))
        self._adopt(self._finish(fit, table))

    @contextmanager
    def _fitting(self) -> Iterator[None]:
        """Keep the warnings of a fit, for its summary."""
        with hold_notices(passing_on=True) as notices, one_blas_thread():
            yield
        self._fit = replace(self._fit, notices=tuple(map(str, notices)))

    def _read_new(self, X: TableLike) -> Table:
        check_is_fitted(self)
        return self._fit.reader.read_new(self, X)


def out_of_bag_of(model: BaseEnsemble) -> OutOfBag:
    """Return a fitted ensemble's record."""
    return model._fit.record


def learn_distribution(
    source: Source, table: Table, record: OutOfBag, members: Iterable[Learner]
) -> TrainingDistribution | str:
    """Sum up the training rows for a reader, or say why that cannot be done."""
    encoded = source.encoded(table)
    if isinstance(encoded, str):
        return encoded
    rows, guide = np.flatnonzero(record.weights), record.mean_response()[:, -1]
    guide = np.nan_to_num(guide, nan=np.nanmean(guide))
    names = list(encoded.encoding.names)
    is_used = np.any([_find_used(member, names) for member in members], axis=0)
    encoded = encoded if len(rows) == len(encoded) else encoded[rows]
    return fit_distribution(encoded, record.units[rows], guide[rows], is_used)


def fit_scaler(table: Table, weights: np.ndarray) -> StandardScaler:
    """Days since 1970 beside indicators would throw any gradient learner off."""
    scaler = StandardScaler(with_mean=not sparse.issparse(table.matrix))
    return scaler.set_output(transform="default").fit(table.matrix[weights > 0])


def has_pipeline(base: Learner) -> bool:
    """Tell whether a base has its own steps to prepare the table."""
    return any(isinstance(part, Pipeline) for part in parts_of(base))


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


def _find_used(member: Learner, names: list[Any]) -> np.ndarray:
    """Tell which columns a Pipeline's first step does not drop."""
    is_used = np.ones(len(names), bool)
    while isinstance(member, Pipeline):
        member = member[0]
    if isinstance(member, ColumnTransformer):
        for _, step, columns in member.transformers_:
            if step == "drop" and isinstance(columns, Collection):
                # Names or positions; a mask or a slice is rare, and keeps its columns.
                with silenced():  # scikit-learn 1.6 warns that they will become names
                    keys = np.ravel(np.array(columns))
                if keys.dtype.kind in "iu":
                    is_used[keys] = False
                elif keys.dtype != bool:
                    is_used &= ~np.isin(np.array(names, object), keys)
    return is_used
