"""How the prediction moves with one column, with a band for the true effect."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._oob._evaluation import fixed_unless_given
from .._tables import read_cells
from .._utils.docs import borrows_docs
from .._utils.notices import hold_notices
from .._utils.rows import take_rows
from .._utils.typing import Learner, Seed, TableLike
from ..bootstrap._answers import respond
from ._bands import Band
from ._columns import as_columns, find_columns, names_in, with_columns_from
from ._evaluate import check_level, oob_evaluate
from ._grid import make_grid
from ._sets import encode_table
from ._training_data import Fitted, find_ensemble, is_training_table

_MOST_ROWS = 1000  # to average over
_TABLE_CELLS = 2**22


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
        classes, have a column each. Where there is no band, its ends are NaN.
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
    target : str
        The name of y, if it had one.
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
    target: str = ""


@borrows_docs(oob_evaluate)
def column_effect(
    model: Learner,
    X: TableLike,
    column: Hashable,
    *,
    confidence_level: float = 0.95,
    pos_label: Any = None,
    random_state: Seed = None,
) -> ColumnEffect:
    """Measure how the mean prediction moves with one column, with a band.

    The column is set to one value in every row, and the predictions are averaged. The
    effect is centred to average zero over the column's values in X. For a classifier
    it is on the probability, of the positive class if there are two, and for survival
    on the log hazard. See :ref:`effects`.

    Parameters
    ----------
    model : estimator
        A fitted wrapper, blend or search, or a ``Pipeline`` that ends in one.
    X : {array-like, sparse matrix, frame} of shape (n_samples, n_features)
        The training inputs, in their order. The fit's weights then apply. Other rows
        give the effect over them, but no band: ``low`` and ``high`` are NaN.
    column : str or int
        The column's name or position.
    confidence_level : float, default=0.95
        How often the band should hold the true effect, at any one value.
    %(pos_label)s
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
    fitted, X = find_ensemble(model).focused(pos_label), as_columns(X)
    (position,) = find_columns(X, [column])
    with hold_notices():  # they would repeat the fit's, or name rows of a made-up table
        is_training = is_training_table(fitted, X)
        return measure_effect(fitted, X, position, level, random_state, is_training)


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
    record = fitted.record
    weights = record.weights if is_training else np.ones(X.shape[0])
    weights = weights / weights.max()
    encoded = encode_table(fitted, X, weights)
    grid = make_grid(encoded.encoding, read_cells(X), column, weights)
    rows, counts = _choose_rows(weights, most_rows, fixed_unless_given(seed))
    n_parts = -(-len(grid.donors) * len(rows) * X.shape[1] // _TABLE_CELLS)
    found, shares = [], counts / counts.sum()
    for donors in np.array_split(grid.donors, min(n_parts, len(grid.donors))):
        table = take_rows(X, np.tile(rows, len(donors)))
        table = with_columns_from(table, [column], X, donors.repeat(len(rows)))
        found.append(respond(fitted.ensemble, fitted.transform(table)))
    responses = np.vstack(found).T.reshape(-1, len(grid.donors), len(rows))

    outputs = record.task.outputs(len(responses))
    others = encoded.matrix[:, np.flatnonzero(encoded.encoding.sources() != column)]
    curves = np.full((3, len(grid.donors), len(outputs)), np.nan)
    for i, k in enumerate(outputs.values()):
        curves[0, :, i] = responses[k] @ shares
        if is_training:
            band = Band(record, k, grid, others)
            curves[1:, :, i] = band.around(responses[k], shares, level)
    curves -= grid.shares @ curves[0]
    effect, low, high = curves if len(outputs) > 1 else curves[..., 0]
    return ColumnEffect(
        grid.values,
        effect,
        low,
        high,
        grid.shares,
        grid.rug,
        names_in(X)[column],
        record.task.response_name,
        list(outputs),
        record.task.subject(),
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
