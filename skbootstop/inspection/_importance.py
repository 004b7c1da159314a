"""Permutation importance on out-of-bag rows (Breiman 2001), by columns or by sets."""

from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.stats import rankdata
from sklearn.utils import Bunch, check_random_state

from .._engine._path import Path
from .._learners import BaseLearner, state_of
from .._oob._record import OutOfBag
from .._oob._scorers import find_score
from .._tables import Table, encode_new, read_cells
from .._tasks._losses import ErrorRate
from .._tasks._scores import Predictions, Scoring
from .._utils.notices import hold_notices
from .._utils.numbers import reciprocal, student_quantile, varies
from .._utils.rows import take_rows
from .._utils.typing import Learner, Seed, TableLike, borrows_docs
from .._utils.validation import check_integer
from ._evaluate import check_level, oob_evaluate
from ._fitted import (
    TABLE_CELLS,
    Fitted,
    Scorings,
    as_columns,
    find_columns,
    for_each_scoring,
    names_in,
    pair_with_data,
    with_columns_from,
)

# A column is determined if others leave this share of its variance, on a row left out.
_UNEXPLAINED = 0.02
_MOST_ROWS, _SEARCH_RIDGE, _FIT_RIDGE = 1000, 1e-3, 1e-7
_TRIES = 1, 3, 9, 27, 81  # the most columns that each attempt fits on


def encode_table(fitted: Fitted, X: Any, weights: np.ndarray) -> Table:
    """Encode the user's table as the model does, or as a default model would."""
    table = fitted.read(X)
    if fitted.encoding:
        return table
    return encode_new(read_cells(X), weights, fences=False)


def find_sets(
    fitted: Fitted, X: Any, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Number the set of each column of a table, in order of appearance.

    With that come encoded columns, centred and of length 1, and the source of each.
    """
    sets, rows = np.arange(X.shape[1]), np.flatnonzero(weights)
    try:
        table = encode_table(fitted, X, weights)
    except (TypeError, ValueError):  # only the user's own steps can read these cells
        return sets, np.empty((len(rows), 0)), sets[:0]
    values = table.matrix[np.random.RandomState(0).permutation(rows)[:_MOST_ROWS]]
    values = (values.toarray() if sparse.issparse(values) else values).astype(float)
    # Columns whose gaps coincide still have values of their own.
    is_kept = varies(values.min(0), values.max(0)) & (table.encoding.parts() != "flag")
    values, sources = values[:, is_kept], table.encoding.sources()[is_kept]
    search = _Search(values, sources)
    for j in np.unique(sources):
        while found := search.determiners(j, sets != sets[j]):
            _join(sets, [j, *found])
    # A curve or a step of one column hardly changes between neighbours along it.
    ranks = rankdata(values, axis=0).astype(np.float32)
    by_chance = 2 * len(ranks) * np.bincount(sources, ranks.var(axis=0))
    for j, along in zip(sources, ranks.T, strict=True):
        steps = np.square(np.diff(ranks[along.argsort(kind="stable")], axis=0)).sum(0)
        is_smooth = np.bincount(sources, steps) < _UNEXPLAINED * by_chance
        _join(sets, [j, *np.flatnonzero(is_smooth)])
    units = search.values / np.linalg.norm(search.values, axis=0)
    return np.unique(sets, return_inverse=True)[1], units, sources


def _join(sets: np.ndarray, columns: list[int]) -> None:
    sets[np.isin(sets, sets[columns])] = sets[columns].min()


class _Search:
    """Regressions of one column of a table on a few others, however wide it is."""

    def __init__(self, values: np.ndarray, sources: np.ndarray) -> None:
        values = (values - values.mean(axis=0)) / np.ptp(values, axis=0)
        sizes = np.bincount(sources, np.square(values).sum(axis=0))
        self.values, self.sources = values / np.sqrt(sizes[sources]), sources
        # Ridge coefficients single out a total's parts, which correlations may not.
        left, scales, right = np.linalg.svd(self.values, full_matrices=False)
        self.ridge = right.T * (scales / (scales**2 + _SEARCH_RIDGE)) @ left.T

    def determiners(self, column: int, is_free: np.ndarray) -> list[int]:
        """Return free columns that determine this one, and are all needed for it."""
        residuals, chosen = self.values[:, self.sources == column], list[int]()
        widths = np.bincount(self.sources, minlength=len(is_free))
        # More terms, picked among so many, would fit any column by chance.
        room = len(residuals) / np.log(len(is_free) + 3)
        for most in _TRIES:
            promise = np.square(self.ridge @ residuals).sum(axis=1)
            promise = np.bincount(self.sources, promise, len(is_free))
            promise *= is_free & (widths <= room)
            promise[chosen] = 0
            order = np.argsort(-promise)[: np.count_nonzero(promise)]
            order = np.r_[chosen, order][:most].astype(int)
            chosen = order[widths[order].cumsum() <= room].tolist()
            residuals, is_determined = self._fit(column, chosen)
            if is_determined:
                for each in chosen[::-1]:
                    fewer = [j for j in chosen if j != each]
                    chosen = fewer if self._fit(column, fewer)[1] else chosen
                return chosen
        return []

    def _fit(self, column: int, others: list[int]) -> tuple[np.ndarray, bool]:
        """Return the residuals, and whether those of rows left out are negligible."""
        own = self.values[:, self.sources == column]
        terms = self.values[:, np.isin(self.sources, others)]
        inverse = np.linalg.inv(terms.T @ terms + _FIT_RIDGE * np.eye(terms.shape[1]))
        residuals = own - terms @ (inverse @ (terms.T @ own))
        kept = 1 - 1 / len(own) - np.sum(terms @ inverse * terms, axis=1)
        return residuals, np.square(residuals.T / kept).sum() <= _UNEXPLAINED


_HELD_RESPONSES = 2**21
_ROWS_AT_ONCE = 4096  # with their repeats; a kernel has a matrix of so many columns


@dataclass(frozen=True, eq=False)
class Shuffles:
    """Responses to these are stacked by repeat, then by member, then by row."""

    by_member: list[np.ndarray]  # each one's rows
    donors: np.ndarray  # for each repeat, the row that lends its value to each row

    def tables(self, X: Any, sets: list[list[int]]) -> Iterator[TableLike]:
        """Give the user's table with each set shuffled, and a row for each response."""
        table = take_rows(X, np.tile(np.concatenate(self.by_member), len(self.donors)))
        for columns in sets:
            yield with_columns_from(table, columns, X, self.donors.ravel())

    def ask(self, fitted: Fitted, table: TableLike) -> np.ndarray:
        """Return the responses to one of those tables."""
        entries = np.arange(self.donors.size).reshape(self.donors.shape)
        own = [each.ravel() for each in self.split(entries)]
        return fitted.ask(table, own)[np.concatenate(own).argsort()]

    def split(self, values: np.ndarray) -> list[np.ndarray]:
        """Cut what has the shape of `donors` into each member's part."""
        return np.hsplit(values, np.cumsum([len(each) for each in self.by_member])[:-1])


def draw_shuffles(
    record: OutOfBag, n_repeats: int, rng: np.random.RandomState
) -> Shuffles:
    """Permute each member's rows in one cycle, so that none keeps its value."""
    units = np.asarray(record.units)
    rows = [r if len(np.unique(units[r])) > 1 else r[:0] for r in record.rows]
    if not any(map(len, rows)):
        raise ValueError(
            "No member left out more than one row, group or block, so there is nothing "
            "to shuffle a column among. Fit with a plan that leaves out more."
        )

    def cycle(own: np.ndarray) -> np.ndarray:
        order = rng.permutation(len(own))
        return own[np.roll(order, 1)][order.argsort()]

    donors = [np.concatenate([cycle(own) for own in rows]) for _ in range(n_repeats)]
    return Shuffles(rows, np.array(donors))


def can_vary(fitted: Fitted, X: Any) -> bool:
    """Tell whether all learners are the package's own, on a dense encoded table."""
    if not fitted.encoding or sparse.issparse(fitted.read(X).matrix):
        return False
    return all(
        path.reader.encoding
        and not path.reader.scaler
        and isinstance(path.members[0], BaseLearner)
        for path in fitted.fit.paths
    )


def quick_responses(
    fitted: Fitted, X: Any, sets: list[list[int]], shuffles: Shuffles
) -> Iterator[np.ndarray]:
    """Give the responses with each set shuffled, where `can_vary` allows.

    X is encoded once, and a learner changes only the set's terms of its sums. So
    the time for a column does not grow with the number of columns.
    """
    table = fitted.read(X)
    n_outputs = fitted.record.responses[0].shape[1]
    size = max(1, _HELD_RESPONSES // (shuffles.donors.size * n_outputs))
    for first in range(0, len(sets), size):
        ask = partial(_vary, shuffles, sets[first : first + size])
        yield from fitted.fit.mix(table, ask)


def _vary(
    shuffles: Shuffles, sets: list[list[int]], path: Path, X: Table
) -> np.ndarray:
    """Return one path's responses for each set."""
    sources, (n_repeats, _) = X.encoding.sources(), shuffles.donors.shape
    encoded = [np.flatnonzero(np.isin(sources, columns)) for columns in sets]
    found, size = [], max(1, _ROWS_AT_ONCE // n_repeats)
    for member, rows, donors in zip(
        path.members, shuffles.by_member, shuffles.split(shuffles.donors), strict=True
    ):
        for part in (slice(i, i + size) for i in range(0, len(rows), size)):
            respond = state_of(member).varying(X.matrix[rows[part]])
            lenders = donors[:, part, None]
            found.append([respond(j, X.matrix[lenders, j]) for j in encoded])
    outputs = np.concatenate(found, axis=2)
    responses = path.record.task.from_working(outputs.reshape(-1, outputs.shape[-1]))
    return responses.reshape(len(sets), shuffles.donors.size, -1)


_N_PARTS = 20  # of the sample, which the jackknife leaves out in turn
# The jackknife holds the members fixed, though the sample moved them too. With this
# factor, simulated intervals cover at about their level: see benchmarks/effects.py.
_WIDENING = 1.15
# A set joins the column that is correlated with it most, and at least so much, if its
# shuffle moves the responses by this multiple of what shuffling all columns could.
_LEAST_TIE, _IMPOSSIBLE_SHIFT = 0.5, 1.5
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
    subset: ArrayLike | None = None,
    pos_label: Any = None,
    time: Any = None,
    random_state: Seed = None,
) -> Bunch | dict[str, Bunch]:
    """Measure how far the score falls when a column is shuffled, with no test set.

    Each member predicts the rows that it left out, with the column shuffled among
    those rows. All members' predictions are scored together, with the fit's
    ``sample_weight``. A column of noise averages zero, however much the members
    have overfitted it. See :ref:`reporting-importance`.

    Parameters
    ----------
    %(model)s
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
    %(subset pos_label time)s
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
    fitted = pair_with_data(model, X, y, subset).focused(pos_label, None, time)
    X = as_columns(X)
    fitted = replace(fitted, record=fitted.record.restricted(subset, keeps_mean=False))
    rng = check_random_state(random_state)
    sets = [] if columns is None else _read_sets(X, columns)
    names = names_in(X) if columns is None else list[Any](columns)

    def compute(scorings: list[Scoring | None]) -> list[Bunch]:
        measure = partial(_measure, fitted, X, scorings, n_repeats, rng)
        if columns is None:
            numbers, (falls, errors, n_parts, _) = _measure_by_sets(fitted, X, measure)
        else:
            numbers, (falls, errors, n_parts, _) = np.arange(len(sets)), measure(sets)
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


class _Falls(NamedTuple):
    falls: np.ndarray  # by scorer, set and repeat
    errors: np.ndarray  # standard errors, by scorer and set
    n_parts: int
    shifts: np.ndarray  # of the responses by each set, over what other rows would give


def _measure_by_sets(
    fitted: Fitted, X: Any, measure: Callable[[list[list[int]]], _Falls]
) -> tuple[np.ndarray, _Falls]:
    """Return each column's set and the falls, widening any set that cannot move alone.

    If y is the difference of two correlated columns, shuffling one makes rows that do
    not exist. That shows in responses that move further than a change of row would.
    """
    with hold_notices():  # they would repeat the fit's
        numbers, values, sources = find_sets(fitted, X, fitted.fit.record.weights)
    while True:
        sets = [np.flatnonzero(numbers == k).tolist() for k in np.unique(numbers)]
        found, widened = measure(sets), numbers.copy()
        for k in np.flatnonzero(found.shifts > _IMPOSSIBLE_SHIFT):
            is_own = numbers[sources] == k
            ties = abs(values[:, is_own].T @ values).max(axis=0, initial=0) * ~is_own
            if ties.max(initial=0) > _LEAST_TIE:
                _join(widened, [sets[k][0], sources[ties.argmax()]])
        if np.array_equal(widened, numbers):
            return numbers, found
        numbers = np.unique(widened, return_inverse=True)[1]


def _measure(
    fitted: Fitted,
    X: Any,
    scorings: list[Scoring | None],
    n_repeats: int,
    rng: np.random.RandomState,
    sets: list[list[int]],
) -> _Falls:
    """Shuffle each set, and score the members' responses.

    The errors are a jackknife's. A part of the sample is left out both as rows that
    are scored and as rows that lend their values, since a fall rests on both.
    """
    record = fitted.record
    shuffles = draw_shuffles(record, n_repeats, rng)
    rows, plain = np.concatenate(shuffles.by_member), fitted.ask(X, shuffles.by_member)
    untouched = Predictions(plain, record.y[rows], record.weights[rows], rows, X)
    scorers = [find_score(s, record.task, record.loss, untouched) for s in scorings]
    baseline = np.array([scorer.defined(untouched) for scorer in scorers])
    parts = np.zeros(len(record.units), np.intp)
    parts[rows] = np.unique(record.units[rows], return_inverse=True)[1] % _N_PARTS
    left_out = np.arange(n_parts := int(parts.max()) + 1)[:, None]

    read = set(range(X.shape[1]))
    if (encoding := fitted.encoding) is not None:
        kinds = encoding.kinds()
        read = {j for j in encoding.sources() if kinds[j] != "ignored"}
    used = [k for k, columns in enumerate(sets) if read.intersection(columns)]
    falls = np.zeros((len(scorers), len(sets), n_repeats))
    by_part = np.zeros((len(scorers), len(sets), n_parts))
    perfect = record.task.extreme_responses(untouched.y)[0]
    shifts, spread = np.zeros(len(sets)), np.maximum(plain.var(0), perfect.var(0))
    # A callable may look at the shuffled table; the package's own learners need none.
    needs_table = any(map(callable, scorings)) or not can_vary(fitted, X)
    most = max(1, TABLE_CELLS // (len(rows) * max(X.shape[1] * needs_table, n_parts)))
    for first in range(0, n_repeats, most):
        some = replace(shuffles, donors=shuffles.donors[first : first + most])
        each_entry = np.arange(some.donors.size)
        entries = each_entry.reshape(some.donors.shape)
        before = untouched.take(each_entry % len(rows))
        counts = (parts[before.rows] != left_out) * 1
        counts *= parts[some.donors.ravel()] != left_out
        share = len(entries) / n_repeats
        baselines = [scorer.repeated(before, counts) for scorer in scorers]
        # Any warning repeats one about X, but with rows that the user cannot find.
        with hold_notices():
            asked = _ask(fitted, X, [sets[j] for j in used], some, needs_table)
            for j, (response, table) in zip(used, asked, strict=True):
                change = response - before.response
                if abs(change).max() <= _ROUNDING * abs(plain).max():
                    continue  # as when a Pipeline drops the column
                moves = np.square(change).mean(axis=0)
                shifts[j] += share * np.max(moves * reciprocal(2 * spread))
                after = replace(before, response=response, rows=each_entry, X=table)
                for i, scorer in enumerate(scorers):
                    scores = [scorer(after.take(each)) for each in entries]
                    falls[i, j, first : first + most] = baseline[i] - scores
                    fall = baselines[i] - scorer.repeated(after, counts)
                    by_part[i, j] += share * fall
    errors = np.ma.masked_invalid(by_part).std(axis=2) * np.sqrt(n_parts - 1)
    return _Falls(falls, errors.filled(np.nan), n_parts, shifts)


def _ask(
    fitted: Fitted, X: Any, sets: list[list[int]], shuffles: Shuffles, needs_table: bool
) -> Iterator[tuple[np.ndarray, TableLike | None]]:
    """Give the responses with each set shuffled, and the table if it was built."""
    tables: Any = shuffles.tables(X, sets) if needs_table else [None] * len(sets)
    if can_vary(fitted, X):
        return zip(quick_responses(fitted, X, sets, shuffles), tables, strict=True)
    return ((shuffles.ask(fitted, table), table) for table in tables)
