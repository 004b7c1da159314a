"""The values at which a column's effect is measured, and where the rows lie."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from .._tables import Cells, Encoding
from ._columns import values_in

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
