"""Finds wild cells: those that a wide gap parts from the bulk of their column.

The gap is measured in spans of the bulk. A long tail earns a wider one, judged by
how far off centre the middle distinct value lies, so lognormal columns and dilution
series are left alone.
"""

from typing import NamedTuple

import numpy as np

from .._numbers import varies

# For a symmetric bulk. In a Gaussian column of 200 rows, it is 33 deviations.
_SPANS = 6.0
_LEAST_ROWS = 10  # fewer do not show where a column ends
# A bulk needs this many rows away from its commonest value, or it has no true span.
_LEAST_VARIED_ROWS = 5
# At most this many distinct values, or this share of them, can be wild.
_FEW_VALUES, _FEW_SHARE = 3, 0.1
# A common value beside a bulk of few levels is likely one more level of a design,
# unless it lies this many times further out.
_FEW_LEVELS, _COMMON_SHARE, _FURTHER = 10, 0.1, 3.0


class Fences(NamedTuple):
    """For each column, the values beyond which a cell is wild."""

    low: np.ndarray
    high: np.ndarray


def fit_fences(ordered: np.ndarray) -> Fences:
    """Fence in the bulk of each column; the columns are sorted, their gaps last."""
    columns = np.arange(ordered.shape[1])
    n_known = np.count_nonzero(ordered == ordered, axis=0)
    if len(ordered) < _LEAST_ROWS:
        return Fences(np.full(len(columns), -np.inf), np.full(len(columns), np.inf))
    least, most = ordered[0], ordered[n_known - 1, columns]
    steps = np.diff(ordered, axis=0, prepend=ordered[:1])
    ranks = np.cumsum(steps > 0, axis=0)  # among the distinct values
    lower, upper = ((ranks >= (ranks[-1] + k) // 2).argmax(axis=0) for k in (0, 1))
    middle = ordered[lower, columns] / 2 + ordered[upper, columns] / 2
    low, high = _fences(least, middle, most)
    # Only where one step is much of the span and dwarfs another need we look closer.
    widest = np.where(steps > 0, steps, 0).max(axis=0)
    narrowest = np.where(steps > 0, steps, np.inf).min(axis=0)
    for j in np.flatnonzero((4 * widest > most - least) & (widest > 4 * narrowest)):
        low[j], high[j] = _fence_bulk(ordered[: n_known[j], j])
    is_open = (n_known < _LEAST_ROWS) | ~varies(least, most)
    return Fences(np.where(is_open, -np.inf, low), np.where(is_open, np.inf, high))


def _fences(
    least: np.ndarray, middle: np.ndarray, most: np.ndarray, spans: float = _SPANS
) -> tuple[np.ndarray, np.ndarray]:
    span = most - least
    with np.errstate(all="ignore"):  # a constant column gets NaN
        below = spans * span * np.sqrt(span / (2 * (most - middle)))
        above = spans * span * np.sqrt(span / (2 * (middle - least)))
        return least - below, most + above


def _fence_bulk(column: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Peel off values at the widest steps; keep the least bulk that fences them out."""
    values, counts = np.unique(column, return_counts=True)
    n_kept = len(values) - max(_FEW_VALUES, _FEW_SHARE * len(values))
    steps, start, end = np.diff(values), 0, len(values)
    found = _fences(values[0], np.median(values), values[-1])
    while end - start > 2:
        cut = start + 1 + int(steps[start : end - 1].argmax())
        start, end = (start, cut) if cut - start > end - cut else (cut, end)
        bulk, rows = values[start:end], counts[start:end]
        if len(bulk) < n_kept or rows.sum() - rows.max() < _LEAST_VARIED_ROWS:
            break
        middle = bulk[(len(bulk) - 1) // 2] / 2 + bulk[len(bulk) // 2] / 2
        is_common = rows.sum() < (1 - _COMMON_SHARE) * len(column)
        spans = _SPANS * (_FURTHER if is_common and len(bulk) < _FEW_LEVELS else 1)
        low, high = _fences(bulk[0], middle, bulk[-1], spans)
        if (values[:start] < low).all() and (values[end:] > high).all():
            found = low, high
    return found
