"""Which new rows a model has reason to be unsure of."""

from dataclasses import dataclass

import numpy as np

from .._unknown import count_unknown, judge_rows
from .._utils.rows import own_copy
from .._utils.typing import Learner, TableLike
from ..bootstrap._ensemble import memory_of
from ..bootstrap._inputs import check_inputs
from ..bootstrap._new_rows import as_remembered
from ._training_data import find_ensemble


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
    fitted = find_ensemble(model)
    if isinstance(memory := memory_of(fitted.ensemble), str):
        raise ValueError(memory)
    for step in fitted.steps:
        X = step.transform(own_copy(X))
    table = as_remembered(memory, check_inputs(fitted.ensemble, X, None, reset=False))
    causes, columns = judge_rows(memory, table)
    names = np.fromiter(memory.encoding.names, object)
    blamed = np.where(causes, names[columns], np.array(None))
    return RowCheck(causes > 0, count_unknown(memory, table), blamed)
