"""Permutation importance on out-of-bag rows, after Breiman (2001)."""

from collections.abc import Hashable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Bunch, check_random_state

from .._oob._predictions import Predictions, PredictionScorer
from .._oob._scoring import Scoring
from .._tables import Encoded
from .._tasks._class_losses import ErrorRate
from .._utils.docs import borrows_docs
from .._utils.notices import hold_notices
from .._utils.numbers import student_quantile
from .._utils.typing import Learner, Seed, TableLike
from .._utils.validation import check_integer
from ..bootstrap._answers import checked_inputs
from ._columns import as_columns, find_columns, names_in
from ._evaluate import check_level, oob_evaluate
from ._sets import find_sets
from ._shuffles import Shuffles, can_vary, draw_shuffles, quick_responses
from ._training_data import Fitted, Scorings, for_each_scoring, pair_with_data

# Repeats share a table of up to this many cells, since a call has a fixed cost.
_TABLE_CELLS = 2**22
_N_PARTS = 20  # of the sample, which the jackknife leaves out in turn
# The jackknife holds the members fixed, though the sample moved them too. With this
# factor, simulated intervals cover at about their level: see benchmarks/importance.py.
_WIDENING = 1.15
_ROUNDING = 1e-13


@borrows_docs(oob_evaluate)
def oob_permutation_importance(
    model: Learner,
    X: TableLike,
    y: ArrayLike,
    *,
    scoring: Scorings = None,
    n_repeats: int = 5,
    columns: Mapping[Hashable, Any] | None = None,
    confidence_level: float = 0.95,
    pos_label: Any = None,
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
    %(y)s
    scoring : str, callable, list or dict, default=None
        One scorer or several, as for :func:`oob_evaluate`. None is a search's own
        scorer, or else R2, the concordance or the log loss. For a classifier without
        probabilities it is the error rate.
    n_repeats : int, default=5
        How many times to shuffle each column.
    columns : dict, default=None
        Names of your choice, each with a list of columns to shuffle together, such as
        a band of a spectrum. Columns are given by name or position. None shuffles
        each column alone, but those that nearly determine each other together.
    confidence_level : float, default=0.95
        How often the interval should hold the importance on new data.
    %(pos_label)s
    random_state : int, RandomState instance or None, default=None
        Seeds the shuffles.

    Returns
    -------
    Bunch or dict of Bunch
        As from scikit-learn's ``permutation_importance``: ``importances`` of shape
        (n_features, n_repeats), and their ``importances_mean`` and
        ``importances_std``. ``low`` and ``high`` bound each mean, and allow for the
        sample of rows, groups or blocks. ``names`` says what each entry is; with
        `columns`, there is one for each name. ``sets`` numbers the entries from 0:
        columns that were shuffled together have one number, and each has the whole
        set's importance. Several scorers give a dict, by name.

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
    >>> sets = {"signal": range(5), "noise": [5, 6, 7]}
    >>> result = oob_permutation_importance(model, X, y, columns=sets, random_state=0)
    >>> (result.low > 0.1).tolist()
    [True, False]
    """
    n_repeats = check_integer(n_repeats, "n_repeats", minimum=1)
    level = check_level(confidence_level)
    fitted, X = pair_with_data(model, X, y).focused(pos_label), as_columns(X)
    rng = check_random_state(random_state)
    if columns is None:
        with hold_notices():  # they would repeat the fit's
            names, numbers = names_in(X), find_sets(fitted, X)
        sets = [np.flatnonzero(numbers == k).tolist() for k in np.unique(numbers)]
    else:
        sets = _read_sets(X, columns)
        names, numbers = list[Any](columns), np.arange(len(sets))

    def compute(scorings: list[Scoring | None]) -> list[Bunch]:
        falls, errors, n_parts = _measure(fitted, X, sets, scorings, n_repeats, rng)
        reaches = _WIDENING * errors * student_quantile(n_parts, level)
        return [
            Bunch(
                importances_mean=each.mean(axis=1),
                importances_std=each.std(axis=1),
                importances=each,
                low=each.mean(axis=1) - reach,
                high=each.mean(axis=1) + reach,
                names=names,
                sets=numbers,
            )
            for each, reach in zip(falls[:, numbers], reaches[:, numbers], strict=True)
        ]

    scoring = default_scoring(fitted) if scoring is None else scoring
    return for_each_scoring(scoring, compute)


def default_scoring(fitted: Fitted) -> Scoring:
    """Return a score that risks move, as accuracy does not if one class always wins."""
    loss, usual = fitted.record.loss, fitted.record.task.default_scoring
    if loss.gives_chances:
        usual = "loss" if isinstance(loss, ErrorRate) else "neg_log_loss"
    return fitted.default_scoring or usual


def _read_sets(X: Any, columns: Any) -> list[list[int]]:
    """Return the positions in each of the user's sets."""
    if not isinstance(columns, Mapping) or not columns:
        raise ValueError(
            "columns must be None, or a dict that gives each of your names a list of "
            f"columns, such as {{'band': [0, 1, 2]}}; got {columns!r}."
        )
    sets = [find_columns(X, wanted) for wanted in columns.values()]
    if [] in sets:
        raise ValueError(f"columns[{list(columns)[sets.index([])]!r}] is empty.")
    return sets


def _measure(
    fitted: Fitted,
    X: Any,
    sets: list[list[int]],
    scorings: list[Scoring | None],
    n_repeats: int,
    rng: np.random.RandomState,
) -> tuple[np.ndarray, np.ndarray, int]:
    """Return the falls by scorer, set and repeat, their standard errors and the parts.

    The errors are a jackknife's. A part of the sample is left out both as rows that
    are scored and as rows that lend their values, since a fall rests on both.
    """
    record: Any = fitted.record
    scorers = [PredictionScorer(each, record.task, record.loss) for each in scorings]
    shuffles = draw_shuffles(record, n_repeats, rng)
    rows, plain = shuffles.rows, fitted.ask(X, shuffles.by_member)
    untouched = Predictions(plain, record.y[rows], record.weights[rows], rows, X)
    baseline = np.array([scorer.defined(untouched) for scorer in scorers])
    parts = np.zeros(len(record.units), np.intp)
    parts[rows] = np.unique(record.units[rows], return_inverse=True)[1] % _N_PARTS
    left_out = np.arange(n_parts := int(parts.max()) + 1)[:, None]

    with hold_notices():
        used = _find_used(fitted, X, sets)
    falls = np.zeros((len(scorers), len(sets), n_repeats))
    partial = np.zeros((len(scorers), len(sets), n_parts))
    # A callable may look at the shuffled table; the package's own learners need none.
    needs_table = any(map(callable, scorings)) or not can_vary(fitted, X)
    most = max(1, _TABLE_CELLS // (len(rows) * max(X.shape[1] * needs_table, n_parts)))
    for first in range(0, n_repeats, most):
        some = shuffles.repeats(slice(first, first + most))
        entries = np.arange(some.donors.size).reshape(some.donors.shape)
        before = untouched.take(entries.ravel() % len(rows))
        counts = (parts[before.rows] != left_out) * 1
        counts *= parts[some.donors.ravel()] != left_out
        share = len(entries) / n_repeats
        partial_baseline = [scorer.repeated(before, counts) for scorer in scorers]
        # Any warning repeats one about X, but with rows that the user cannot find.
        with hold_notices():
            asked = _ask(fitted, X, [sets[j] for j in used], some, needs_table)
            for j, (response, table) in zip(used, asked, strict=True):
                if (
                    abs(response - before.response).max()
                    <= _ROUNDING * abs(plain).max()
                ):
                    continue  # as when a Pipeline drops the column
                after = Predictions(
                    response, before.y, before.weights, entries.ravel(), table
                )
                for i, scorer in enumerate(scorers):
                    scores = [scorer(after.take(each)) for each in entries]
                    falls[i, j, first : first + most] = baseline[i] - scores
                    fall = partial_baseline[i] - scorer.repeated(after, counts)
                    partial[i, j] += share * fall
    errors = np.ma.masked_invalid(partial).std(axis=2) * np.sqrt(n_parts - 1)
    return falls, errors.filled(np.nan), n_parts


def _find_used(fitted: Fitted, X: Any, sets: list[list[int]]) -> list[int]:
    """Return the sets that the model's encoding does not leave out."""
    checked = None if fitted.steps else checked_inputs(fitted.ensemble, X)
    read = set(range(X.shape[1]))
    if isinstance(checked, Encoded):
        kinds = checked.encoding.kinds()
        read = {j for j in checked.encoding.sources() if kinds[j] != "ignored"}
    return [k for k, columns in enumerate(sets) if read.intersection(columns)]


def _ask(
    fitted: Fitted, X: Any, sets: list[list[int]], shuffles: Shuffles, needs_table: bool
) -> Iterator[tuple[np.ndarray, TableLike | None]]:
    """Give the responses with each set shuffled, and the table if it was built."""
    tables: Any = shuffles.tables(X, sets) if needs_table else [None] * len(sets)
    if can_vary(fitted, X):
        return zip(quick_responses(fitted, X, sets, shuffles), tables, strict=True)
    return ((shuffles.ask(fitted, table), table) for table in tables)
