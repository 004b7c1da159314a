"""Partial dependence: how the prediction moves with one column, with a band.

All members round off the same kink, so their spread cannot give a band. Instead the
column's term is fitted again, on the link's scale, as a line and a Gaussian process.
The rows choose how far that bends, and it keeps to the line where they are few.
"""

from collections.abc import Hashable
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import block_diag
from scipy.special import expit, logit, ndtri, softmax
from sklearn.preprocessing import StandardScaler

from .._oob._evaluation import fixed_unless_given
from .._oob._record import OutOfBag
from .._tables import Cells, Encoding, read_cells
from .._utils.notices import hold_notices
from .._utils.numbers import student_quantile
from .._utils.rows import take_rows
from .._utils.typing import Learner, Seed, TableLike, borrows_docs
from ._evaluate import check_level, evaluate
from ._fitted import (
    TABLE_CELLS,
    Fitted,
    as_columns,
    find_columns,
    find_ensemble,
    find_reader_of_y,
    is_training_table,
    names_in,
    values_in,
    with_columns_from,
)
from ._importance import encode_table

# A date may carry seasons, and so takes more points than a number.
_MOST_POINTS = {"numbers": 25, "durations": 25, "dates": 100}
_MOST_LABELS, _RUG_TICKS = 100, 100
_MILLISECONDS = 86_400_000  # of a day


@dataclass(frozen=True, eq=False)
class Grid:
    """Some of a column's own values in order, and then a gap if it has any."""

    values: np.ndarray
    donors: np.ndarray  # a row that holds each
    shares: np.ndarray  # what each counts for in a mean over the rows
    places: np.ndarray  # of the values on a line; NaN for labels and the gap
    hats: np.ndarray  # each value's weight in interpolating to each row
    rug: np.ndarray | None  # quantiles of the column, or None for labels


def make_grid(
    encoding: Encoding, cells: Cells, column: int, weights: np.ndarray
) -> Grid:
    """Choose values from the rows of positive weight."""
    kind, places = encoding.kinds()[column], encoding.places(cells, column)
    if kind == "ignored":
        raise ValueError(
            f"There is no effect to show for {cells.name([column])}. "
            + encoding.readings()[column]
        )
    rows = np.flatnonzero((weights > 0) & ~np.isnan(places))
    rows = rows[places[rows].argsort(kind="stable")]
    if kind in _MOST_POINTS:
        chosen, known = _along(places[rows], _MOST_POINTS[kind])
    else:
        chosen, known = _commonest(places[rows], weights[rows])
    donors, hats = rows[chosen], np.zeros((len(chosen), len(places)))
    hats[:, rows] = known
    if (is_unknown := (weights > 0) & np.isnan(places)).any():
        # Any unknown cell could stand for all, but a true gap does so best.
        donor = (is_unknown * (1 + (cells.text(column) == ""))).argmax()
        donors, hats = np.append(donors, donor), np.vstack([hats, is_unknown])
    rug, shares, line = None, hats @ weights, np.full(len(donors), np.nan)
    if kind in _MOST_POINTS:
        ticks = np.linspace(0, len(rows) - 1, min(len(rows), _RUG_TICKS)).round()
        rug = _in_units(places[rows[ticks.astype(int)]], kind)
        values = _in_units(line := places[donors], kind)
    else:
        labels = values_in(cells.given, column, donors[: len(chosen)])
        values = _as_labels(labels, has_gap=len(donors) > len(chosen))
    return Grid(values, donors, shares / shares.sum(), line, hats, rug)


def _along(places: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """Spread points over sorted numbers; return their positions and hats."""
    chosen = np.unique(places, return_index=True)[1]
    if len(chosen) > most:
        # Halfway between even steps in rank and in value, so that neither the bulk
        # nor a long tail goes without.
        ends = np.quantile(places, [0.02, 0.98])
        mixed = np.interp(places[chosen], ends, [0, 1]) + np.linspace(0, 1, len(chosen))
        wanted = np.searchsorted(mixed, np.linspace(0, mixed[-1], most))
        chosen = chosen[np.unique(wanted)]
    hats = [np.interp(places, places[chosen], each) for each in np.eye(len(chosen))]
    return chosen, np.reshape(hats, (len(chosen), len(places)))


def _commonest(
    places: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Do the same for labels, of which none is near another."""
    _, chosen, codes = np.unique(places, return_index=True, return_inverse=True)
    shares = np.bincount(codes, weights)
    kept = np.sort(np.argsort(-shares, kind="stable")[:_MOST_LABELS])
    return chosen[kept], codes == kept[:, None]


def _in_units(places: np.ndarray, kind: str) -> np.ndarray:
    if kind == "numbers":
        return places
    durations = (places * _MILLISECONDS).round().astype("timedelta64[ms]")
    return durations + np.datetime64(0, "ms") if kind == "dates" else durations


def _as_labels(labels: list[Any], has_gap: bool) -> np.ndarray:
    """Keep codes as numbers, with NaN for a gap; among other labels it is None."""
    if all(isinstance(label, Real) for label in labels):
        return np.array(labels + [np.nan] * has_gap)
    return np.array(labels + [None] * has_gap, dtype=object)


# The simulations of benchmarks/effects.py set these. First come prior deviations, in
# log odds, log hazards or the target's standard deviations.
_SLOPE, _LABEL, _OTHER_SLOPE, _LEVEL, _MOST_BEND = 1.0, 1.0, 0.22, 2.0, 2.2
_BEND_LENGTH, _USUAL_VALUES = 0.65, 25  # in normal scores; more may hold seasons
# Along many values, room for a bend and for the model's own curve adds coverage, so
# the band is narrowed by these.
_MANY_VALUES, _FOR_NUMBERS, _FOR_EVENTS = 10, 0.83, 0.9
# Risk that the model misses flattens a log hazard, by a share of this mean and spread.
_FLATTENING = 0.04, 0.12
_MOST_LOG = np.log(50)  # of a hazard, from the curve; a wider band would say no more
_STRAY = 0.25  # a mean this share of y's range outside it comes of impossible rows
_N_OTHERS, _N_BENDS, _N_STEPS, _LONGEST_STEP, _N_DRAWS = 10, 8, 12, 1.5, 1000
_LEAST_NOISE = 1e-8


class Band:
    """Bounds the effect on one output. `others` holds the other columns, encoded."""

    def __init__(self, record: OutOfBag, output: int, grid: Grid, others: Any) -> None:
        rows = np.flatnonzero(record.counts())
        self.task, self.is_chance = record.task, record.loss.gives_chances
        self.output, self.grid, self.others = output, grid, others[rows]
        self.y, self.hats = record.y[rows], grid.hats[:, rows].T
        self.weights = record.weights[rows] / record.weights[rows].max()
        self.units = np.unique(record.units[rows], return_inverse=True)[1]
        self.predicted, self.size = record.mean_response()[rows], 1.0
        self.limits = (0, 1) if self.is_chance else None
        if self.task.has_residuals:
            y = self.task.extreme_responses(record.y[record.weights > 0])[0][:, output]
            self.size, self.limits = y.std() or 1.0, (y.min(), y.max())

    def around(self, responses: np.ndarray, shares: np.ndarray, level: float) -> Any:
        """Return both ends, uncentred, given the response by value and row."""
        means, gains = responses @ shares, 1.0
        curve = self._link(responses) @ shares
        shifts, covariance = self._refit(curve)
        noise = np.random.RandomState(0).randn(_N_DRAWS, len(means) + 1)
        noise = np.vstack([noise, -noise])
        if np.isfinite(self.grid.places).sum() >= _MANY_VALUES:
            noise *= _FOR_NUMBERS if self.task.has_residuals else _FOR_EVENTS
        # Scaled to the level, so that its quantiles are as steady at any level.
        noise *= student_quantile(self.units.max() + 1, level) / ndtri(0.975)
        sizes, axes = np.linalg.eigh(covariance)
        shifts = shifts + noise[:, 1:] @ (axes * np.sqrt(sizes.clip(0))) @ axes.T
        if self.limits is None:
            flattening = _FLATTENING[0] + _FLATTENING[1] * noise[:, :1]
            shifts += (curve + shifts) * flattening
        if self.is_chance:  # the odds of a mean move less than those of its rows
            chances = expit(self._link(responses))
            mean = chances @ shares
            gains = chances * (1 - chances) @ shares / (mean * (1 - mean))
        draws = self._unlink(self._link(means) + gains * shifts)
        draws += ((means - draws) @ self.grid.shares)[:, None]
        least, most = self.limits or (means - _MOST_LOG, means + _MOST_LOG)
        low, high = np.quantile(draws, [0.025, 0.975], axis=0).clip(least, most)
        ends = np.array([np.minimum(low, means), np.maximum(high, means)])
        is_stray = abs(means - means.clip(least, most)) > _STRAY * (most - least)
        return np.where(is_stray, np.nan, ends)

    def _link(self, response: np.ndarray) -> np.ndarray:
        least = 0.1 / len(self.y)  # a member's vote may be certain, but no row is
        if self.is_chance:
            return logit(response.clip(least, 1 - least))
        return response / self.size

    def _unlink(self, values: np.ndarray) -> np.ndarray:
        return expit(values) if self.is_chance else values * self.size

    def _residuals(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each row's weighted score and information at these linked values."""
        response = self.predicted.copy()
        response[:, self.output] = own = self._unlink(values)
        found = self.task.residuals(response, self.y, self.weights)
        residuals, slopes = (self.weights * each[:, self.output] for each in found)
        link_slopes = own * (1 - own) if self.is_chance else 1
        return residuals / self.size, slopes * link_slopes

    def _refit(self, curve: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the mean and covariance of what the true curve adds to this one."""
        straight, bending, bend = _priors(self.grid, curve)
        others = _most_alike(self.others, self.hats, straight)
        design = np.column_stack([self.hats, others, np.ones(len(others))])
        rest = np.diag(np.r_[np.full(others.shape[1], _OTHER_SLOPE), _LEVEL] ** 2)
        start = self._link(self.predicted[:, self.output])
        residuals, slopes = self._residuals(start)

        by_row = design * residuals[:, None]
        by_unit = np.array([np.bincount(self.units, each) for each in by_row.T])
        observed, own = by_unit @ by_unit.T, slice(len(curve))
        noise = max(residuals @ residuals, _LEAST_NOISE) / slopes.sum()
        if not self.task.has_residuals:
            noise = max(noise, self.weights @ slopes / slopes.sum())
        # Rows of one group or block are worth fewer.
        alone = np.vdot(straight, by_row[:, own].T @ by_row[:, own])
        noise *= max(np.vdot(straight, observed[own, own]) / (alone or np.inf), 1)

        least = min(np.sqrt(noise / slopes.sum()), _MOST_BEND)
        bends = np.geomspace(least, _MOST_BEND, _N_BENDS)
        priors = np.array([block_diag(straight + b**2 * bending, rest) for b in bends])
        found, start = np.zeros(design.shape[1]), start - self.hats @ bend
        for _ in range(1 if self.task.has_residuals else _N_STEPS):
            residuals, slopes = self._residuals(start + design @ found)
            information = design.T * slopes @ design / noise
            score = design.T @ residuals / noise + information @ found
            covariance = _posterior(priors, information, score)
            step = covariance @ score - found
            longest = 0 if self.task.has_residuals else abs(design @ step).max()
            found += step / max(longest / _LONGEST_STEP, 1)
        if self.task.has_residuals:  # noise may vary along the column; few rows show it
            excess = observed / noise**2 - information
            covariance = covariance + covariance @ excess @ covariance / 2
        with_level = np.eye(len(curve), len(found))
        with_level[:, -1] = 1
        return with_level @ found - bend, with_level @ covariance @ with_level.T


def _priors(grid: Grid, curve: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the covariances of a straight and a bent error, and the curve's bend."""
    is_placed = ~np.isnan(grid.places)
    shares = grid.shares * is_placed / (grid.shares @ is_placed or 1)
    line = np.nan_to_num(grid.places - shares @ np.nan_to_num(grid.places))
    line /= np.sqrt(shares @ line**2) or 1
    slope = shares @ (line * curve)
    bend = (curve - shares @ curve - slope * line) * is_placed
    # Among nearly equal columns the model's slope may be any size, and all wrong.
    straight = (_SLOPE**2 + slope**2) * np.outer(line, line)
    straight += np.diag(_LABEL**2 * ~is_placed)
    scores = ndtri((shares.cumsum() - shares / 2).clip(1e-9, 1 - 1e-9))
    length = _BEND_LENGTH * _USUAL_VALUES / max(len(curve), _USUAL_VALUES)
    apart = abs(scores - scores[:, None]) / length
    matern = (1 + apart) * np.exp(-apart) * np.outer(is_placed, is_placed)
    centring = np.eye(len(curve)) - grid.shares
    return centring @ straight @ centring.T, centring @ matern @ centring.T, bend


def _most_alike(others: Any, hats: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """Return the other columns whose errors could best pass for this one's."""
    if not others.shape[1]:
        return np.empty(others.shape)
    others = StandardScaler(with_mean=False).fit_transform(others)
    overlaps = others.T @ (hats - hats.mean(axis=0))
    others = others[:, np.argsort(-np.sum(overlaps @ prior * overlaps, 1))[:_N_OTHERS]]
    others = others.toarray() if sparse.issparse(others) else others
    return others - others.mean(axis=0)


def _posterior(priors: np.ndarray, information: np.ndarray, score: np.ndarray) -> Any:
    """Return the covariance under the priors' mean, weighted by their evidence."""
    systems = np.eye(len(score)) + priors @ information
    fits = np.linalg.solve(systems, (priors @ score)[..., None])[..., 0] @ score
    shares = softmax((fits - np.linalg.slogdet(systems)[1]) / 2)
    return np.linalg.solve(*(np.tensordot(shares, m, 1) for m in (systems, priors)))


_MOST_ROWS = 1000  # to average over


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


@borrows_docs(evaluate)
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
    %(model)s
    X : {array-like, sparse matrix, frame} of shape (n_samples, n_features)
        The training inputs, in their order. The fit's weights then apply. Other rows
        give the effect over them, but no band: ``low`` and ``high`` are NaN. Nor is
        there a band if a step ahead of the model has read y.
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
    fitted = find_ensemble(model, out_of_bag=False).focused(pos_label)
    X = as_columns(X)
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
    n_parts = -(-len(grid.donors) * len(rows) * X.shape[1] // TABLE_CELLS)
    found, shares = [], counts / counts.sum()
    for donors in np.array_split(grid.donors, min(n_parts, len(grid.donors))):
        table = take_rows(X, np.tile(rows, len(donors)))
        table = with_columns_from(table, [column], X, donors.repeat(len(rows)))
        found.append(fitted.respond(table))
    responses = np.vstack(found).T.reshape(-1, len(grid.donors), len(rows))

    outputs = record.task.outputs(len(responses))
    others = encoded.matrix[:, np.flatnonzero(encoded.encoding.sources() != column)]
    curves = np.full((3, len(grid.donors), len(outputs)), np.nan)
    for i, k in enumerate(outputs.values()):
        curves[0, :, i] = responses[k] @ shares
        if is_training and not find_reader_of_y(fitted.steps):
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
