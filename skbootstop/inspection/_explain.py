"""Shapley values of single predictions, by the user's own columns."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse

from .._oob._evaluation import fixed_unless_given
from .._utils.notices import hold_notices
from .._utils.numbers import one_blas_thread
from .._utils.rows import as_table, is_frame, is_pandas, take_rows
from .._utils.typing import Learner, Seed, TableLike, borrows_docs
from ._effects import column_effect
from ._fitted import (
    TABLE_CELLS,
    Fitted,
    as_columns,
    find_ensemble,
    names_in,
    values_in,
    with_columns_from,
)
from ._importance import find_sets
from ._stability import stability

_MOST_BACKGROUND = 1000
_PREDICTIONS = 3000  # for one row, at least; a larger background takes more
_ROWS_FOR_SETS = 10


@dataclass(frozen=True, eq=False)
class Explanation:
    """What each column adds to each row's prediction. ``shap`` has the same names.

    Attributes
    ----------
    values : ndarray of shape (n_samples, n_features)
        The Shapley values. Several targets, or more than two classes, add a last axis.
    base_values : ndarray of shape (n_samples,)
        The background's mean prediction, with that last axis too. With a row's values
        it sums to the row's prediction.
    data : ndarray of shape (n_samples, n_features)
        The rows' cells.
    feature_names : list of str
        The columns' names.
    sets : ndarray of int of shape (n_features,)
        Columns of one number moved together, and share their value equally.
    quantity : str
        What is predicted, such as "probability".
    """

    values: np.ndarray
    base_values: np.ndarray
    data: np.ndarray
    feature_names: list[str]
    sets: np.ndarray
    quantity: str


@borrows_docs(column_effect, stability)
def explain(
    model: Learner,
    X: TableLike,
    background: TableLike,
    *,
    pos_label: Any = None,
    time: Any = None,
    random_state: Seed = None,
) -> Explanation:
    """Share out each row's prediction among its columns, as Shapley values.

    A value is what the prediction gains when a background row takes this row's cell,
    averaged over the background and over random orders of the columns. That describes
    the model, and is no proof of a cause. See :ref:`explaining`.

    Parameters
    ----------
    %(model)s
    X : {array-like, sparse matrix, frame} of shape (n_samples, n_features)
        The rows to explain, with any text, dates and gaps.
    background : {array-like, sparse matrix, frame}
        The rows to compare with, in the same kind of container: usually the training
        inputs. Of more than 1,000, so many are drawn. Columns that nearly determine
        each other in it move together.
    %(pos_label time)s
    random_state : int, RandomState instance or None, default=None
        Seeds the orders. None is the same as 0.

    Returns
    -------
    Explanation
        It has ``values``, ``base_values``, ``data`` and ``feature_names``.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.datasets import load_diabetes
    >>> from skbootstop import BootstrapEarlyStoppingRegressor
    >>> from skbootstop.inspection import explain
    >>> X, y = load_diabetes(return_X_y=True)
    >>> model = BootstrapEarlyStoppingRegressor(random_state=0).fit(X, y)
    >>> found = explain(model, X[:2], X)
    >>> np.allclose(found.base_values + found.values.sum(axis=1), model.predict(X[:2]))
    True
    """
    fitted = find_ensemble(model, out_of_bag=False).focused(pos_label, None, time)
    rng = fixed_unless_given(random_state)
    X, background = as_columns(X), as_columns(background)
    if background.shape[0] > _MOST_BACKGROUND:
        drawn = rng.permutation(background.shape[0])[:_MOST_BACKGROUND]
        background = take_rows(background, drawn)
    n_rows, sets = X.shape[0], np.arange(X.shape[1])
    with one_blas_thread():
        fitted.fit.reader.read_new(fitted.ensemble, fitted.transform(X))  # it may warn
        with hold_notices():  # of mixed rows, which nobody asked about
            ends = np.vstack([fitted.predict(X), fitted.predict(background)])
            if background.shape[0] >= _ROWS_FOR_SETS:
                sets = find_sets(fitted, background, np.ones(background.shape[0]))[0]
            starts, places = _draw_orders(background.shape[0], sets.max() + 1, rng)
            walk = partial(_walk, fitted, _stack(X, background), ends, sets, places)
            values = np.array([walk(n_rows + starts, row) for row in range(n_rows)])
    values = values[:, sets] / np.bincount(sets)[sets, None]
    base = np.tile(ends[n_rows:].mean(axis=0), (n_rows, 1))
    if ends.shape[1] == 1:
        values, base = values[..., 0], base[:, 0]
    quantity = fitted.record.task.name_prediction()[0]
    return Explanation(values, base, _cells_of(X), names_in(X), sets, quantity)


def _draw_orders(
    n_starts: int, n_sets: int, rng: np.random.RandomState
) -> tuple[np.ndarray, np.ndarray]:
    """Return each walk's background row, and each set's place in its order.

    Every second order reverses the one before, and the two together are exact for the
    interactions of two columns. All background rows count equally.
    """
    n_each = max(1, 2 * round(_PREDICTIONS / (2 * n_starts * n_sets)))
    starts = np.arange(n_starts).repeat(n_each)
    places = rng.rand(len(starts), n_sets).argsort(axis=1)
    places[1::2] = n_sets - 1 - places[: len(starts) // 2 * 2 : 2]
    return starts, places


def _walk(
    fitted: Fitted,
    source: Any,  # X, and below it the background
    ends: np.ndarray,  # the predictions for its rows
    sets: np.ndarray,
    places: np.ndarray,
    starts: np.ndarray,
    row: int,
) -> np.ndarray:
    """Go from background rows to a row of X, set by set; return each mean step."""
    n_walks, n_sets = places.shape
    along = np.empty((n_walks, n_sets + 1, ends.shape[1]))
    along[:, 0], along[:, -1] = ends[starts], ends[row]
    walks, n_taken = np.indices((n_walks, n_sets - 1)).reshape(2, -1)
    size = max(1, TABLE_CELLS // len(sets))
    for first in range(0, len(walks), size):
        walk, n = walks[first : first + size], n_taken[first : first + size] + 1
        table = take_rows(source, starts[walk])
        for number in range(n_sets):
            donors = np.where(places[walk, number] < n, row, starts[walk])
            columns = np.flatnonzero(sets == number).tolist()
            table = with_columns_from(table, columns, source, donors)
        along[walk, n] = fitted.predict(table)
    steps = np.diff(along, axis=1)
    return np.take_along_axis(steps, places[..., None], axis=1).mean(axis=0)


def _stack(X: Any, background: Any) -> Any:
    if type(X) is not type(background):
        raise ValueError(
            f"X is a {type(X).__name__} and background a {type(background).__name__}. "
            "Give both in the same kind of container."
        )
    if not is_frame(X):
        return (sparse.vstack if sparse.issparse(X) else np.vstack)([X, background])
    first = nw.from_native(as_table(X), eager_only=True)
    second = nw.from_native(as_table(background), eager_only=True)
    if not is_pandas(X):  # a column of gaps alone has no type of its own
        first = first.with_columns(
            nw.col(name).cast(kind)
            for name, kind in second.schema.items()
            if first[name].null_count() == len(first)
        )
    return nw.concat([first, second]).to_native()


def _cells_of(X: Any) -> np.ndarray:
    if not is_frame(X):
        return np.array(X.toarray() if sparse.issparse(X) else X)
    rows = np.arange(X.shape[0])
    cells = np.array([values_in(X, j, rows) for j in range(X.shape[1])], object).T
    is_numeric = all(isinstance(cell, int | float) for cell in cells.flat)
    return cells.astype(float) if is_numeric else cells
