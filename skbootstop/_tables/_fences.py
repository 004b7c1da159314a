"""Finds wild cells: those that a wide gap parts from the bulk of their column.

The gap is measured in spans of the bulk. A long tail earns a wider one, so counts,
lognormal columns and dilution series are left alone. On their short side the gap is
measured by that side's width. A usual code for "unknown", such as -999, needs a gap of
only one span, and none if it is the column's only negative value. A high value that
recurs, and looks like no code, is a level of the column.
"""

import re
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from .._utils.numbers import varies

# For a symmetric bulk. In a Gaussian column of 200 rows, it is 33 deviations.
_SPANS = 6.0
_LEAST_SPANS = 0.1  # on the short side of even the most skewed column
_LONG_TAIL = 3.0  # the long side, over the short one
_LEAST_ROWS = 10  # fewer do not show where a column ends
# A pile has this share of its rows in this lowest share of its span, as counts do. What
# it has shown of its tail says little, so its fence is this many spans away.
_PILE_ROWS, _PILE_SPAN, _SPANS_OF_A_PILE = 2 / 3, 0.15, 50.0
# A bulk with fewer rows away from its commonest value has no true span either. It
# fences out one value at most, and as far away.
_LEAST_VARIED_ROWS = 5
# At most this many distinct values, or this share of them, can be wild.
_FEW_VALUES, _FEW_SHARE = 3, 0.1
# A common value beside a bulk of few levels is likely one more level of a design,
# unless it lies this many times further out.
_FEW_LEVELS, _COMMON_SHARE, _FURTHER = 10, 0.1, 3.0
# The usual codes for "unknown". 9 and 99 are too often real.
CODES = [-9, -99, *(sign * (10**k - 1) for k in range(3, 10) for sign in (-1, 1))]
# A level, such as a top dose, has so many rows and this share of them, and lies within
# so many widths of the fences. Surveys and instruments mean "unknown" by the rest.
_LEVEL_ROWS, _LEVEL_SHARE, _LEVEL_WIDTHS = 3, 0.01, 100
_LIKE_A_CODE = re.compile(r"9+[6-9]|6{2,}|7{2,}|8{2,}|255|32767|65535")


class Fences(NamedTuple):
    """For each column, the values beyond which any cell is wild, and a code is."""

    low: np.ndarray
    high: np.ndarray
    low_for_codes: np.ndarray
    high_for_codes: np.ndarray

    @classmethod
    def open(cls, n_columns: int) -> "Fences":
        """Return those that hold every number."""
        return cls(*np.outer([-1, 1, -1, 1], np.full(n_columns, np.inf)))

    def hold(self, values: np.ndarray, columns: Any = slice(None)) -> np.ndarray:
        """Tell which cells of a table, or of these columns, are known and not wild."""
        low, high, low_for_codes, high_for_codes = (each[columns] for each in self)
        is_held = (values >= low) & (values <= high)
        is_far = is_held & ((values < low_for_codes) | (values > high_for_codes))
        if is_far.any():
            is_held[is_far] = ~np.isin(values[is_far], CODES)
        return is_held

    def widened(self, other: "Fences") -> "Fences":
        """Move each fence out to the other's, unless that one is open."""
        outwards = (np.minimum, np.maximum) * 2
        return Fences._make(
            np.where(np.isinf(new), old, outer(old, new))
            for old, new, outer in zip(self, other, outwards, strict=True)
        )


def fit_fences(ordered: np.ndarray) -> Fences:
    """Fence in the bulk of each column; the columns are sorted, their gaps last."""
    if len(ordered) < _LEAST_ROWS:
        return Fences.open(ordered.shape[1])
    low, high = _outer_fences(ordered)
    is_plain = (ordered >= low) & (ordered <= high) & ~np.isin(ordered, CODES)
    least = ordered.min(axis=0, where=is_plain, initial=np.inf)
    most = ordered.max(axis=0, where=is_plain, initial=-np.inf)
    # Beside few levels, such as doses or prices, it may be one more.
    is_few = (is_plain[1:] & (ordered[1:] > ordered[:-1])).sum(axis=0) < _FEW_LEVELS
    with np.errstate(over="ignore", invalid="ignore"):
        reach = np.where(is_few, _SPANS, 1) * (most - least)
        near = np.where(least >= 0, np.maximum(least - reach, 0), least - reach)
        is_open = np.isinf(low) | ~(reach > 0)
        low_for_codes = np.where(is_open, -np.inf, near)
        return Fences(low, high, low_for_codes, np.where(is_open, np.inf, most + reach))


def with_levels(fences: Fences, ordered: np.ndarray) -> Fences:
    """Move the upper fences out beyond the values that recur too often for a slip."""
    high, least = fences.high.copy(), max(_LEVEL_ROWS, _LEVEL_SHARE * len(ordered))
    is_far = (ordered > high) & (ordered / _LEVEL_WIDTHS < high - fences.low)
    for j in np.flatnonzero(is_far.sum(axis=0) >= least):
        values, counts = np.unique(ordered[is_far[:, j], j], return_counts=True)
        for value in values[counts >= least]:
            if not _LIKE_A_CODE.fullmatch(f"{value:.9g}".replace(".", "")):
                high[j] = max(high[j], value + abs(value))
    return fences._replace(high=high)


def _outer_fences(ordered: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    columns = np.arange(ordered.shape[1])
    n_known = np.count_nonzero(ordered == ordered, axis=0)
    least, most = ordered[0], ordered[n_known - 1, columns]
    steps = np.diff(ordered, axis=0, prepend=ordered[:1])
    ranks = np.cumsum(steps > 0, axis=0)  # among the distinct values
    lower, upper = ((ranks >= (ranks[-1] + k) // 2).argmax(axis=0) for k in (0, 1))
    middle = ordered[lower, columns] / 2 + ordered[upper, columns] / 2
    most_rows = ordered[(_PILE_ROWS * n_known).astype(int), columns]
    low, high = _fences(least, middle, most)
    with np.errstate(over="ignore", invalid="ignore"):
        low, high = _around_pile(low, high, least, most_rows, most, ranks[-1] + 1)
        # Zero is the natural end of a positive column with a long tail.
        is_positive = (least > 0) & (most - middle > _LONG_TAIL * (middle - least))
        low = np.where(is_positive, np.maximum(low, 0), low)
    # We need look closer only where a step dwarfs another, and is either much of the
    # span or long beside its distance from the middle.
    with np.errstate(invalid="ignore"):
        inner = np.minimum(abs(ordered - middle), abs(ordered - steps - middle))
        spans = steps * np.where(steps > _SPANS * inner, 1 + 1 / _LEAST_SPANS, 4)
    is_long = (spans > most - least) & (
        steps > 4 * np.where(steps > 0, steps, np.inf).min(axis=0)
    )
    for j in np.flatnonzero(is_long.any(axis=0)):
        if fenced := _fence_bulk(ordered[: n_known[j], j]):
            low[j], high[j] = fenced
    is_open = (n_known < _LEAST_ROWS) | ~varies(least, most)
    return np.where(is_open, -np.inf, low), np.where(is_open, np.inf, high)


def _fences(
    least: np.ndarray, middle: np.ndarray, most: np.ndarray, spans: float = _SPANS
) -> tuple[np.ndarray, np.ndarray]:
    span, lower, upper = most - least, middle - least, most - middle

    def reach(own: np.ndarray, other: np.ndarray) -> np.ndarray:
        short = np.maximum(2 * spans * own, _LEAST_SPANS * span)
        return np.where(own < other, short, spans * span * np.sqrt(span / (2 * other)))

    with np.errstate(all="ignore"):  # a constant column gets NaN
        return least - reach(lower, upper), most + reach(upper, lower)


def _around_pile(
    low: Any, high: Any, least: Any, most_rows: Any, most: Any, n_levels: Any
) -> tuple[np.ndarray, np.ndarray]:
    """Move the fences out if most rows lie at the low end of the values."""
    is_pile = (least >= 0) & (most_rows - least < _PILE_SPAN * (most - least))
    reach = _SPANS_OF_A_PILE * (most - least)
    # Beside a few levels, such as a floor of detection and its neighbours, 0 is "none".
    holds_zero = is_pile & (n_levels < _FEW_LEVELS) & (least < reach)
    return (
        np.where(holds_zero, np.minimum(low, 0), low),
        np.where(is_pile, np.maximum(high, most + reach), high),
    )


def _fence_bulk(column: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """Cut at long outer steps, and take the least bulk that fences out the rest."""
    values, counts = np.unique(column, return_counts=True)
    n_values, steps = len(values), np.diff(values)
    n_outer = min(max(_FEW_VALUES, int(_FEW_SHARE * n_values)), n_values - 2)
    # Each step over its distance from the middle, which may be zero.
    distances = abs(values - _middle(values))
    lengths = steps / (np.minimum(distances[:-1], distances[1:]) + steps.min())
    starts = 1 + np.argsort(-lengths[:n_outer])[:_FEW_VALUES]
    ends = n_values - 1 - np.argsort(-lengths[::-1][:n_outer])[:_FEW_VALUES]
    cuts = product([0, *starts], [n_values, *ends])
    for start, end in sorted(cuts, key=lambda cut: cut[1] - cut[0]):
        bulk, rows, spans = values[start:end], counts[start:end], _SPANS
        if not 0 < (n_cut := n_values - len(bulk)) <= n_outer:
            continue
        if rows.sum() - rows.max() < _LEAST_VARIED_ROWS:
            if n_cut > 1:
                continue
            spans = _SPANS_OF_A_PILE
        elif len(bulk) < _FEW_LEVELS and rows.sum() < (1 - _COMMON_SHARE) * len(column):
            spans *= _FURTHER
        low, high = _fences(bulk[0], _middle(bulk), bulk[-1], spans)
        most_rows = bulk[np.searchsorted(rows.cumsum(), _PILE_ROWS * rows.sum())]
        # One far value that recurs is a code, and not the end of a tail.
        if len(counts[end:]) != 1 or counts[end] == 1:
            low, high = _around_pile(low, high, bulk[0], most_rows, bulk[-1], len(bulk))
        if (values[:start] < low).all() and (values[end:] > high).all():
            return low, high
    return None


def _middle(values: np.ndarray) -> np.ndarray:
    return values[(len(values) - 1) // 2] / 2 + values[len(values) // 2] / 2
