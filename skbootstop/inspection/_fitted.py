"""A fitted ensemble beside a table: its training data, or rows to check."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, TypeAlias, TypeVar

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from .._engine._trainer import parts_of
from .._oob._record import OutOfBag
from .._tables import Encoding, Table, count_unknown, judge_rows, select_columns
from .._tasks._scores import Scoring
from .._utils.notices import hold_notices
from .._utils.rows import (
    as_table,
    column_names,
    columns_of,
    count_rows,
    is_frame,
    is_pandas,
    own_copy,
    take_rows,
)
from .._utils.typing import Learner, TableLike
from .._utils.validation import warn_of_index
from ..bootstrap import BootstrapSearchCV
from ..bootstrap._ensemble import BaseEnsemble
from ..bootstrap._fit import SAME_DATA, Fit

Scorings: TypeAlias = (
    Scoring | list[str] | tuple[str, ...] | Mapping[str, Scoring] | None
)
_Result = TypeVar("_Result")

TABLE_CELLS = 2**22  # of a made-up table: a call has a fixed cost, and memory an end
# Asked again, a learner that draws at random answers a little otherwise. Other rows
# change its responses by twice their variance.
_OTHER_ROWS = 0.5
# And this share of the targets' variance is allowed, for a nearly constant model.
_NEGLIGIBLE = 0.01


@dataclass(frozen=True)
class Fitted:
    """An ensemble, the steps of any Pipeline ahead of it, and its record."""

    ensemble: BaseEnsemble
    fit: Fit
    steps: list[Learner]
    record: OutOfBag
    default_scoring: Scoring | None  # what the model's own `score` uses

    def ask(self, X: TableLike, rows: list[np.ndarray]) -> np.ndarray:
        """Stack each member's responses to its own rows of the user's table."""
        return self.fit.ask_members(self.read(X), rows)

    def respond(self, X: TableLike) -> np.ndarray:
        """Return the model's response to the user's table."""
        return self.fit.respond(self.read(X))

    def focused(
        self, pos_label: Any, threshold: float | None = None, time: Any = None
    ) -> "Fitted":
        """Speak of one class, predicted above a probability, or of one time."""
        return replace(self, record=self.record.focused(pos_label, threshold, time))

    def resamples(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """Return each member's training rows and test rows."""
        samples = self.ensemble.estimators_samples_
        return list(zip(samples, self.record.rows, strict=True))

    def transform(self, X: TableLike) -> TableLike:
        """Return the user's table as the ensemble gets it."""
        for step in self.steps:
            X = step.transform(own_copy(X))
        return X

    def read(self, X: TableLike) -> Table:
        """Return the table that the ensemble makes of the user's."""
        return self.fit.reader.read(self.ensemble, self.transform(X))

    def predict(self, X: TableLike) -> np.ndarray:
        """Return each row's prediction or risk, with a column for each output."""
        task, fit = self.record.task, self.fit
        return fit.reader.over_draws(
            self.read(X), lambda rows: task.predictions(fit.respond_as_is(rows))
        )

    @property
    def encoding(self) -> Encoding | None:
        """Return the model's encoding, if that is of the user's own columns."""
        return None if self.steps else self.fit.reader.encoding


def pair_with_data(
    model: Learner, X: TableLike, y: ArrayLike, subset: Any = None
) -> Fitted:
    """Find the ensemble in a model, and refuse data that it was not fitted on."""
    fitted = find_ensemble(model)
    warn_of_index(X, subset=subset)
    record, targets = fitted.record, fitted.record.task.read_more_targets(y)
    n_rows = len(record.weights)
    if (count_rows(X), len(targets)) != (n_rows, n_rows):
        raise ValueError(
            f"The model was fitted on {n_rows} rows, but X has {count_rows(X)} and y "
            f"has {len(targets)}. Out-of-bag figures use the training data, and "
            "evaluate takes a test cohort. " + SAME_DATA
        )
    return replace(fitted, record=_match(fitted, X, targets))


def is_training_table(fitted: Fitted, X: TableLike) -> bool:
    """Tell whether X holds the training rows in their order, as far as is known."""
    if count_rows(X) == len(fitted.record.y):
        with suppress(ValueError), hold_notices():
            _match(fitted, X, None)
            return True
    return False


def _match(fitted: Fitted, X: TableLike, y: np.ndarray | None) -> OutOfBag:
    """Ask the members again, and return the record if they answer as in the fit."""
    # A blend's heaviest path speaks for it: its own record has other weights.
    fit = fitted.fit
    path = fit.paths[int(np.argmax([np.ravel(weight)[0] for weight in fit.weights]))]
    alone, before = Fit(fit.reader, [path], [1.0], path.record), path.record
    answers = alone.ask_members(fitted.read(X), before.rows)
    ends = np.cumsum([len(rows) for rows in before.rows])
    again = replace(before, responses=np.split(answers, ends[:-1]))
    record, tested = fit.record_for(y, again), before.counts() > 0
    stored, fresh = before.mean_response()[tested], again.mean_response()[tested]
    if np.allclose(fresh, stored):
        return record
    spread = record.task.extreme_responses(record.y[tested])[0].var(axis=0)
    allowed = _OTHER_ROWS * stored.var(axis=0) + _NEGLIGIBLE * spread
    if (np.square(fresh - stored).mean(axis=0) > allowed).any():
        raise ValueError(
            "X is not the model's training inputs: its members predict otherwise on "
            f"these rows than they did in the fit. {SAME_DATA}"
        )
    return record


def for_each_scoring(
    scoring: Scorings, compute: Callable[[list[Scoring | None]], list[_Result]]
) -> _Result | dict[str, _Result]:
    """Give one result for one scorer, and a dict of them for a list or a dict."""
    if isinstance(scoring, list | tuple | set):
        if not all(isinstance(name, str) for name in scoring):
            raise ValueError(
                "A list of scorers must hold their names. Put callables in a dict."
            )
        scoring = {name: name for name in scoring}
    if not isinstance(scoring, Mapping):
        return compute([scoring])[0]
    if not scoring:
        raise ValueError("scoring holds no scorers.")
    return dict(zip(scoring, compute(list(scoring.values())), strict=True))


def find_ensemble(model: Any, out_of_bag: bool = True) -> Fitted:
    """Look inside Pipelines and searches for a fitted ensemble.

    A caller that takes no figure from the `out_of_bag` rows may have any steps ahead.
    """
    steps, scoring = [], None
    while isinstance(model, Pipeline | BootstrapSearchCV):
        if isinstance(model, Pipeline):
            # One by one, since a Pipeline that ends in a stateless step seems unfitted.
            *ahead, model = (step for _, step in model.steps)
            steps += [step for step in ahead if hasattr(step, "transform")]
        else:
            check_is_fitted(model)
            model = model.best_estimator_
            scoring = None if model.scoring == "loss" else model.scoring
    if not isinstance(model, BaseEnsemble):
        raise TypeError(
            "Only a bootstrap wrapper, blend or search has out-of-bag rows; got "
            f"{type(model).__name__}. From another search, pass best_estimator_."
        )
    check_is_fitted(model)
    if out_of_bag and (step := find_reader_of_y(steps)):
        raise ValueError(
            f"{step} stands ahead of {type(model).__name__} in a Pipeline, and has "
            "read y in every row. So no row is left unseen, and an out-of-bag figure "
            "would flatter. Make the Pipeline the estimator of a wrapper, or one of a "
            "blend's, so that each member fits the step on its own rows. Or judge "
            "this model on a test cohort, with inspection.evaluate."
        )
    return Fitted(model, model._fit, steps, model._fit.record, scoring)


def find_reader_of_y(steps: list[Learner]) -> str | None:
    """Name the first transformer in these steps that learns from the targets."""
    parts = (p for step in steps if hasattr(step, "get_params") for p in parts_of(step))
    readers = (part for part in parts if hasattr(part, "transform") and _reads_y(part))
    return next((type(part).__name__ for part in readers), None)


def _reads_y(step: Learner) -> bool:
    # The tags call y optional for SelectKBest, SelectFromModel and their like.
    is_scored = hasattr(step, "score_func") or hasattr(step, "estimator")
    if is_scored and hasattr(step, "get_support"):
        return True
    return isinstance(step, BaseEstimator) and get_tags(step).target_tags.required


def as_columns(X: Any) -> Any:
    """Return X in a container that has columns."""
    if not (is_frame(X) or sparse.issparse(X) or isinstance(X, np.ndarray)):
        values = np.asarray(X)
        # A list that mixes numbers and text must not become all text.
        X = np.asarray(X, dtype=object) if values.dtype.kind in "SU" else values
    if len(X.shape) < 2:
        raise ValueError(
            f"Importance and effects are measured by column, but X has shape {X.shape}."
            " Fit on a table with a column for each input."
        )
    return X.tocsr() if sparse.issparse(X) else X


def names_in(X: Any) -> list[str]:
    """Name the columns for people; those of an array count from ``x0``."""
    if is_frame(X):
        return list(map(str, column_names(X)))
    return [f"x{j}" for j in range(X.shape[1])]


def find_columns(X: Any, wanted: Any) -> list[int]:
    """Return the positions of columns, given by names, positions, a mask or a slice."""
    return select_columns(column_names(X) if is_frame(X) else range(X.shape[1]), wanted)


def values_in(table: Any, column: int, rows: np.ndarray) -> list[Any]:
    """Return some cells of a column as plain values."""
    part = take_rows(table, rows)
    if is_frame(part):
        return columns_of(part, [column])[0].to_list()
    return (part.toarray() if sparse.issparse(part) else part)[:, column].tolist()


def with_columns_from(
    table: Any, columns: Sequence[int], source: Any, donors: np.ndarray
) -> TableLike:
    """Return a copy whose row i has these columns of the source's row ``donors[i]``."""
    if sparse.issparse(table):
        is_taken = np.isin(np.arange(table.shape[1]), columns)
        both = sparse.hstack([table, source[donors]], format="csr")
        return both[:, np.arange(table.shape[1]) + is_taken * table.shape[1]]
    if is_frame(table) and not is_pandas(table):
        taken = columns_of(take_rows(source, donors), columns)
        frame = nw.from_native(as_table(table), eager_only=True)
        return frame.with_columns(taken).to_native()
    changed = table.copy()
    for j in columns:
        if is_pandas(table):
            # On the same index, so that pandas neither aligns rows nor infers a type.
            changed.isetitem(j, source.iloc[donors, j].set_axis(table.index))
        else:
            changed[:, j] = source[donors, j]
    return changed


@dataclass(frozen=True, eq=False)
class RowCheck:
    """What :func:`check_rows` finds, with an entry for each row.

    Attributes
    ----------
    unfamiliar : ndarray of bool
        Whether the row is unlike the training rows.
    n_unknown : ndarray of int
        How many of its cells had to be filled: new gaps, new labels, wild values and
        unreadable text. A gap that was common in training is known, and does not count.
    column : ndarray of object
        The column most to blame for an unfamiliar row, by its name or else by its
        position. It is None for any other row.
    """

    unfamiliar: np.ndarray
    n_unknown: np.ndarray
    column: np.ndarray


def check_rows(model: Learner, X: TableLike) -> RowCheck:
    """Find the rows for which a model's scores and intervals may not hold.

    A row is unfamiliar if a value or a date lies far outside the training range, or if
    its values form a combination unlike any in training. Unknown cells do not make it
    so, unless they are wild. See :ref:`new-rows`.

    Parameters
    ----------
    model : estimator
        A fitted wrapper, blend or search, with any base, or a ``Pipeline`` that ends in
        one. The columns are then those that its other steps give.
    X : {array-like, sparse matrix, frame} of shape (n_samples, n_features)
        The rows to predict.

    Returns
    -------
    RowCheck
        It has ``unfamiliar``, ``n_unknown`` and ``column``.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from skbootstop import BootstrapEarlyStoppingRegressor
    >>> from skbootstop.inspection import check_rows
    >>> X, y = load_diabetes(return_X_y=True, scaled=False)
    >>> model = BootstrapEarlyStoppingRegressor(random_state=0).fit(X[2:], y[2:])
    >>> X[0, 3] /= 7.5  # a blood pressure in kPa
    >>> check_rows(model, X[:2]).column.tolist()
    [3, None]
    """
    fitted = find_ensemble(model, out_of_bag=False)
    if isinstance(training := fitted.fit.reader.training, str):
        raise ValueError(training)
    table = fitted.read(X).encoded_by(training.encoding)
    causes, columns = judge_rows(training, table)
    names = np.fromiter(training.encoding.names, object)
    blamed = np.where(causes, names[columns], np.array(None))
    return RowCheck(causes > 0, count_unknown(training, table), blamed)
