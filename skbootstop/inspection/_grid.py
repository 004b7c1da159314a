"""The values at which a column's effect is measured, and the rows near each."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from scipy.special import ndtri
from scipy.stats import rankdata

from .._tables import Cells, Encoding
from ._columns import values_in

# A date may carry seasons, and so takes more points than a number.
_MOST_POINTS = {"numbers": 25, "durations": 25, "dates": 100}
_MOST_LABELS, _RUG_TICKS = 100, 100
_MILLISECONDS = 86_400_000  # of a day
# The width of a neighbourhood in normal scores, times the cube root of the rows. What
# it blurs of a kink then shrinks as its error does: see benchmarks/effects.py.
_WIDTH = 1.07


@dataclass(frozen=True, eq=False)
class Grid:
    """Some of a column's own values in order, and then a gap if it has any."""

    values: np.ndarray
    donors: np.ndarray  # a row that holds each
    shares: np.ndarray  # what each counts for in a mean over the rows
    nearness: np.ndarray  # of each value to each row, from 0 to 1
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
        chosen, shares, near = _along(places[rows], weights[rows], _MOST_POINTS[kind])
    else:
        chosen, shares, near = _commonest(places[rows], weights[rows])
    donors, nearness = rows[chosen], np.zeros((len(chosen), len(places)))
    nearness[:, rows] = near
    if (is_unknown := (weights > 0) & np.isnan(places)).any():
        # Any unknown cell could stand for all, but a true gap does so best.
        donor = (is_unknown * (1 + (cells.text(column) == ""))).argmax()
        donors, shares = np.append(donors, donor), np.r_[shares, weights @ is_unknown]
        nearness = np.vstack([nearness, is_unknown])
    rug = None
    if kind in _MOST_POINTS:
        ticks = np.linspace(0, len(rows) - 1, min(len(rows), _RUG_TICKS)).round()
        rug = _in_units(places[rows[ticks.astype(int)]], kind)
        values = _in_units(places[donors], kind)
    else:
        labels = values_in(cells.given, column, donors[: len(chosen)])
        values = _as_labels(labels, has_gap=len(donors) > len(chosen))
    return Grid(values, donors, shares / shares.sum(), nearness, rug)


def _along(
    places: np.ndarray, weights: np.ndarray, most: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Spread points over sorted numbers; return positions, shares and nearness."""
    chosen = np.unique(places, return_index=True)[1]
    scores = ndtri((rankdata(places) - 0.5) / len(places))
    if len(chosen) > most:
        # Halfway between even steps in rank and in value, so that neither the bulk
        # nor a long tail goes without.
        ends = np.quantile(places, [0.02, 0.98])
        mixed = np.interp(places[chosen], ends, [0, 1]) + np.linspace(0, 1, len(chosen))
        wanted = np.searchsorted(mixed, np.linspace(0, mixed[-1], most))
        chosen = chosen[np.unique(wanted)]
    hats = (np.interp(places, places[chosen], each) for each in np.eye(len(chosen)))
    distances = (scores - scores[chosen, None]) * np.cbrt(len(places)) / _WIDTH
    shares = np.array([weights @ hat for hat in hats])
    return chosen, shares, np.exp(-0.5 * distances**2)


def _commonest(
    places: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Do the same for labels, of which none is near another."""
    _, chosen, codes = np.unique(places, return_index=True, return_inverse=True)
    shares = np.bincount(codes, weights)
    kept = np.sort(np.argsort(-shares, kind="stable")[:_MOST_LABELS])
    return chosen[kept], shares[kept], codes == kept[:, None]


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
