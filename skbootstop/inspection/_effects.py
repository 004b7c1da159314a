"""How the prediction moves with one column, with a band for the true effect."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._oob._evaluation import fixed_unless_given
from .._oob._record import OutOfBag
from .._tables import Encoded, encode_new, read_cells
from .._utils.notices import hold_notices, warn
from .._utils.numbers import reciprocal, student_quantile
from .._utils.rows import take_rows
from .._utils.typing import Learner, Seed, TableLike
from ..bootstrap._answers import ask_all_members, checked_inputs, respond
from ._columns import as_columns, find_columns, names_in, with_columns_from
from ._evaluate import check_level
from ._grid import Grid, make_grid
from ._training_data import Fitted, find_ensemble, is_training_table

# The rows to average over: for the effect, and for the members, which only add to the
# width of its band.
_MOST_ROWS, _MEMBER_ROWS = 1000, 20
_TABLE_CELLS = 2**22
# What the members' deviation counts for, beside the residuals and without them. With
# these, simulated bands cover at about their level: see benchmarks/effects.py.
_BESIDE_RESIDUALS, _ALONE = 0.35, 1.5


@dataclass(frozen=True, eq=False)
class ColumnEffect:
    """The mean prediction with one column set to each of its values, centred.

    Attributes
    ----------
    grid : ndarray of shape (n_values,)
        Numbers, dates, durations or labels, in order. If the column has gaps, the last
        entry is one: NaN, NaT or None.
    effect, low, high : ndarray of shape (n_values,) or (n_values, n_outputs)
        The effect at each value, and its band. Several targets, or more than two
        classes, have a column each.
    shares : ndarray of shape (n_values,)
        The share of the rows that each value stands for.
    rug : ndarray or None
        Up to 100 quantiles of the column; None for labels.
    column : str
        The column's name.
    scale : str
        What the effect is on, such as "Probability".
    outputs : list of str
        The name of each class or target that has an effect.
    """

    grid: np.ndarray
    effect: np.ndarray
    low: np.ndarray
    high: np.ndarray
    shares: np.ndarray = field(repr=False)
    rug: np.ndarray | None = field(repr=False)
    column: str
    scale: str
    outputs: list[str]


def column_effect(
    model: Learner,
    X: TableLike,
    column: Hashable,
    *,
    confidence_level: float = 0.95,
    random_state: Seed = None,
) -> ColumnEffect:
    """Measure how the mean prediction moves with one column, with a band.

    The column is set to one value in every row, and the predictions are averaged. The
    effect is centred to average zero over the column's values in X. For a classifier
    it is on the probability, of the second class if there are two, and for survival
    on the log hazard. See :ref:`effects`.

    Parameters
    ----------
    model : estimator
        A fitted wrapper, blend or search, or a ``Pipeline`` that ends in one.
    X : {array-like, sparse matrix, frame} of shape (n_samples, n_features)
        The training inputs, in their order. The fit's weights then apply, and
        the band allows for what the model has smoothed away. With other rows it
        rests on the members' spread alone, and a warning says so.
    column : str or int
        The column's name or position.
    confidence_level : float, default=0.95
        How often the band should hold the true effect, at any one value.
    random_state : int, RandomState instance or None, default=None
        Seeds the choice of rows, of which at most 1,000 are averaged. None is a fixed
        choice.

    Returns
    -------
    ColumnEffect
        It has ``grid``, ``effect``, ``low`` and ``high``.

    Examples
    --------
    >>> from sklearn.datasets import make_friedman1
    >>> from skbootstop import BootstrapBlendRegressor
    >>> from skbootstop.inspection import column_effect
    >>> X, y = make_friedman1(200, 5, noise=1, random_state=0)
    >>> model = BootstrapBlendRegressor(random_state=0).fit(X, y)
    >>> found = column_effect(model, X, 3)  # y has the term 10 * x3
    >>> round(found.effect[0]), round(found.effect[-1])
    (-5, 5)
    """
    level = check_level(confidence_level)
    fitted, X = find_ensemble(model), as_columns(X)
    (position,) = find_columns(X, [column])
    with hold_notices():  # they would repeat the fit's, or name rows of a made-up table
        is_training = is_training_table(fitted, X)
        found = measure_effect(fitted, X, position, level, random_state, is_training)
    if not is_training:
        warn(
            "X is not known as the model's training table, so the band rests on the "
            "members' spread alone, and is too narrow where the effect bends. Pass the "
            "X that fit was given, in the same order."
        )
    return found


def measure_effect(
    fitted: Fitted,
    X: Any,
    column: int,
    level: float,
    seed: Seed,
    is_training: bool,
    most_rows: int = _MOST_ROWS,
) -> ColumnEffect:
    """Return the effect of the column at a position of a table with columns."""
    record, cells = fitted.record, read_cells(X)
    checked = checked_inputs(fitted.ensemble, fitted.transform(X))
    weights = record.weights if is_training else np.ones(X.shape[0])
    weights = weights / weights.max()
    if fitted.steps or not isinstance(checked, Encoded):
        checked = encode_new(cells, weights, fences=False)  # to tell the column's kind
    grid = make_grid(checked.encoding, cells, column, weights)
    rng = fixed_unless_given(seed)

    def curves(ask: Callable[..., np.ndarray], n_rows: int) -> np.ndarray:
        rows, counts = _choose_rows(weights, n_rows, rng)
        n_parts = -(-len(grid.donors) * len(rows) * X.shape[1] // _TABLE_CELLS)
        means = []
        for donors in np.array_split(grid.donors, min(n_parts, len(grid.donors))):
            table = take_rows(X, np.tile(rows, len(donors)))
            table = with_columns_from(table, [column], X, donors.repeat(len(rows)))
            found = ask(fitted.ensemble, fitted.transform(table))
            shape = -1, len(donors), len(rows), found.shape[-1]
            means.append(counts @ found.reshape(shape))
        joined = np.hstack(means) / counts.sum()
        return joined - (grid.shares @ joined)[:, None]

    (effect,) = curves(respond, most_rows)
    spread = _spread(curves(ask_all_members, _MEMBER_ROWS), fitted)
    if is_training:
        missed, error, n_units = _missed(record, grid)
        error = np.hypot(error, _BESIDE_RESIDUALS * np.nan_to_num(spread))
    else:
        missed, error, n_units = np.zeros(()), _ALONE * spread, len(record.rows)
    reach = error * student_quantile(n_units, level)
    low = effect + np.minimum(missed - reach, 0)
    high = effect + np.maximum(missed + reach, 0)

    outputs = record.task.outputs(effect.shape[1])
    shown = np.squeeze(list(outputs.values()))
    return ColumnEffect(
        grid.values,
        effect[:, shown],
        low[:, shown],
        high[:, shown],
        grid.shares,
        grid.rug,
        names_in(X)[column],
        record.task.response_name,
        list(outputs),
    )


def _choose_rows(
    weights: np.ndarray, most: int, rng: np.random.RandomState
) -> tuple[np.ndarray, np.ndarray]:
    """Return rows to average over, and what each counts for."""
    if len(rows := np.flatnonzero(weights)) <= most:
        return rows, weights[rows]
    # At even steps through the weights, which takes no light row twice.
    rows = rng.permutation(rows)
    ends = weights[rows].cumsum()
    drawn = np.searchsorted(ends, (np.arange(most) + 0.5) * ends[-1] / most)
    return np.unique(rows[drawn], return_counts=True)


def _spread(curves: np.ndarray, fitted: Fitted) -> np.ndarray:
    """Return the members' deviation, as it would be among bootstrap resamples.

    In those a row's count has a variance of 1. Folds differ from each other far less.
    """
    if len(curves) < 2:
        return np.full(curves.shape[1:], np.nan)
    weights, samples = fitted.record.weights, fitted.ensemble.estimators_samples_
    counts = np.array([np.bincount(rows, None, len(weights)) for rows in samples])
    counts = counts[:, weights > 0] / counts[:, weights > 0].mean(axis=1)[:, None]
    return curves.std(axis=0) / (np.sqrt(counts.var(axis=0).mean()) or np.nan)


def _missed(record: OutOfBag, grid: Grid) -> tuple[np.ndarray, np.ndarray, int]:
    """Return what the out-of-bag residuals add to the effect, its error and the units.

    All members round off the same kink, so their spread cannot show that. The mean
    residual of the rows near each value does.
    """
    assert record.y is not None and record.units is not None
    rows = np.flatnonzero(record.counts())
    weights = record.weights[rows] / record.weights[rows].max()
    response, y = record.mean_response()[rows], record.y[rows]
    units = np.unique(record.units[rows], return_inverse=True)[1]
    n_units, near = int(units.max()) + 1, grid.nearness[:, rows] * weights
    missed, variances = [], []
    residuals, slopes = record.task.residuals(response, y, weights)
    for residual, slope in zip(residuals.T, slopes.T, strict=True):
        means = near * reciprocal(totals := near @ slope)[:, None]
        means -= grid.shares @ means
        terms = means * (residual - slope * (weights @ residual) / (weights @ slope))
        own = np.array([np.square(np.bincount(units, each)).sum() for each in terms])
        # Few rows are near one value, so its variance is pooled with the others'.
        usual = np.square(means) @ slope
        usual *= grid.shares @ own / (grid.shares @ usual or 1)
        # A value that no row tested is as uncertain as one row.
        unseen = (totals == 0) * (weights @ residual**2) * weights.sum()
        variances.append((own + usual) / 2 + unseen / (weights @ slope) ** 2)
        missed.append(terms.sum(axis=1))
    error = np.sqrt(np.transpose(variances) * n_units / max(n_units - 1, 1))
    return np.transpose(missed), error, n_units
