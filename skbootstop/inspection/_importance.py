"""Permutation importance on out-of-bag rows, after Breiman (2001)."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Bunch, check_random_state

from .._oob._predictions import Predictions, PredictionScorer
from .._oob._record import OutOfBag
from .._oob._scoring import Scoring
from .._utils.notices import hold_notices
from .._utils.rows import take_rows
from .._utils.typing import Learner, Seed, TableLike
from .._utils.validation import check_integer
from ._columns import as_columns, with_column_from
from ._training_data import Fitted, Scorings, for_each_scoring, pair_with_data

# Repeats share a table of up to this many cells, since a call has a fixed cost.
_TABLE_CELLS = 2**22


def oob_permutation_importance(
    model: Learner,
    X: TableLike,
    y: ArrayLike,
    *,
    scoring: Scorings = None,
    n_repeats: int = 5,
    random_state: Seed = None,
) -> Bunch | dict[str, Bunch]:
    """Measure how far the score falls when a column is shuffled, with no test set.

    Each member predicts the rows that it left out, with the column shuffled among
    those rows. All members' predictions are scored together, with the fit's
    ``sample_weight``. A column of noise averages zero, however much the members
    have overfitted it. See :ref:`reporting-importance`.

    Parameters
    ----------
    model : estimator
        A fitted wrapper, blend or search, or a ``Pipeline`` that ends in one.
    X : {array-like, sparse matrix, frame} of shape (n_samples, n_features)
        The training inputs, in the order that ``fit`` had them. A column of text or
        dates counts as one, however it is encoded.
    y : array-like of shape (n_samples,) or (n_samples, n_targets)
        The training targets.
    scoring : str, callable, list or dict, default=None
        A scikit-learn scorer or its name, or several. "loss" is the model's own loss,
        negated. None is what the model's ``score`` uses, such as R2 or accuracy.
    n_repeats : int, default=5
        How many times to shuffle each column.
    random_state : int, RandomState instance or None, default=None
        Seeds the shuffles.

    Returns
    -------
    Bunch or dict of Bunch
        As from scikit-learn's ``permutation_importance``: ``importances`` of shape
        (n_features, n_repeats), and their ``importances_mean`` and
        ``importances_std``. Several scorers give a dict, by name.

    Examples
    --------
    >>> from sklearn.datasets import make_friedman1
    >>> from skbootstop import BootstrapEarlyStoppingRegressor
    >>> from skbootstop.inspection import oob_permutation_importance
    >>> X, y = make_friedman1(200, 8, noise=1, random_state=0)
    >>> model = BootstrapEarlyStoppingRegressor(random_state=0).fit(X, y)
    >>> result = oob_permutation_importance(model, X, y, random_state=0)
    >>> (result.importances_mean > 0.02).tolist()
    [True, True, True, True, True, False, False, False]
    """
    n_repeats = check_integer(n_repeats, "n_repeats", minimum=1)
    fitted, rng = pair_with_data(model, X, y), check_random_state(random_state)

    def compute(scorings: list[Scoring | None]) -> list[Bunch]:
        task, loss = fitted.record.task, fitted.record.loss
        scorers = [PredictionScorer(each, task, loss) for each in scorings]
        return [
            Bunch(
                importances_mean=falls.mean(axis=1),
                importances_std=falls.std(axis=1),
                importances=falls,
            )
            for falls in _falls(fitted, as_columns(X), scorers, n_repeats, rng)
        ]

    scoring = fitted.default_scoring if scoring is None else scoring
    return for_each_scoring(scoring, compute)


def _falls(
    fitted: Fitted,
    X: Any,
    scorers: list[PredictionScorer],
    n_repeats: int,
    rng: np.random.RandomState,
) -> np.ndarray:
    """Return the fall in each score, by scorer, column and repeat."""
    record: Any = fitted.record
    rows = _rows_to_shuffle(record)
    pooled = np.concatenate(rows)
    y, weights, n_pairs = record.y[pooled], record.weights[pooled], len(pooled)
    own = np.split(np.arange(n_pairs), np.cumsum([len(each) for each in rows])[:-1])
    untouched = Predictions(fitted.ask(X, rows), y, weights, pooled, X)
    baseline = np.array([scorer.defined(untouched) for scorer in scorers])

    scores = np.empty((len(scorers), X.shape[1], n_repeats))
    most = max(1, _TABLE_CELLS // (n_pairs * X.shape[1]))
    for first in range(0, n_repeats, most):
        # A row of the table for each pair of a member and a row, in each repeat.
        n_shared = min(most, n_repeats - first)
        places = np.arange(n_pairs * n_shared).reshape(n_pairs, n_shared)
        table = take_rows(X, pooled.repeat(n_shared))
        asked = [places[pairs].ravel() for pairs in own]
        donors = np.column_stack([each[_shuffle(own, rng)] for each in places.T])
        for column in range(X.shape[1]):
            shuffled = with_column_from(table, column, donors.ravel())
            # Any warning repeats one about X, but with rows that the user cannot find.
            with hold_notices():
                response = fitted.ask(shuffled, asked)
                for repeat, place in enumerate(places.T, first):
                    sample = Predictions(response[place], y, weights, place, shuffled)
                    scores[:, column, repeat] = [scorer(sample) for scorer in scorers]
    return baseline[:, None, None] - scores


def _rows_to_shuffle(record: OutOfBag) -> list[np.ndarray]:
    """Return each member's test rows, or none if they are all of one unit."""
    units = np.asarray(record.units)
    rows = [r if len(np.unique(units[r])) > 1 else r[:0] for r in record.rows]
    if not any(map(len, rows)):
        raise ValueError(
            "No member left out more than one row, group or block, so there is nothing "
            "to shuffle a column among. Fit with a plan that leaves out more."
        )
    return rows


def _shuffle(own: list[np.ndarray], rng: np.random.RandomState) -> np.ndarray:
    """Permute each member's positions in one cycle, so that none keeps its value."""
    donors = np.concatenate(own)
    for positions in own:
        order = rng.permutation(positions)
        donors[order] = np.roll(order, 1)
    return donors
