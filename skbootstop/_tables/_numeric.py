"""The numbers of a table: wild cells become gaps, and gaps are filled and flagged."""

from dataclasses import dataclass

import numpy as np

from .._utils.typing import Matrix
from ._fences import Fences, fit_fences

_CHUNK_CELLS = 2**19  # sorted at a time
# A flag that marks one row is never both trained and tested.
_LEAST_FLAGGED = 2
# A sparse column with fewer stored values has no bulk to speak of, and is not sorted.
_LEAST_STORED_SHARE = 0.05
# With fewer known values, in a smaller share of the rows, a column is nearly empty. Its
# slope would fit the noise of those rows, and mislead wherever it is filled later.
_LEAST_KNOWN, _LEAST_KNOWN_SHARE = 10, 0.2


@dataclass(frozen=True, eq=False)
class NumberCoding:
    """What the training rows say of each column."""

    fill: np.ndarray  # the weighted median
    fences: Fences
    flagged: np.ndarray  # the columns that get an indicator of their gaps
    muted: tuple[int, ...] = ()  # the nearly empty ones, of which only flags are used

    def apply(self, numbers: Matrix) -> tuple[Matrix, np.ndarray, np.ndarray]:
        """Return the filled numbers, the flags, and each wild cell's row and column."""
        flags = np.zeros((numbers.shape[0], len(self.flagged)))
        numbers = self._mute(numbers)
        if not isinstance(numbers, np.ndarray):
            values, where = numbers.data, numbers.indices
            (places,) = np.nonzero(~self.fences.hold(values, where))
            rows = np.searchsorted(numbers.indptr, places, side="right") - 1
            columns, found = where[places], values[places]
            filled = numbers.copy()
            filled.data[places] = self.fill[columns]
        else:
            is_usable = self.fences.hold(numbers)
            if is_usable.all():
                return numbers, flags, np.empty((0, 2), np.intp)
            rows, columns = np.nonzero(~is_usable)
            found, filled = (
                numbers[rows, columns],
                np.where(is_usable, numbers, self.fill),
            )
        has_flag = np.isin(columns, self.flagged)
        flags[rows[has_flag], np.searchsorted(self.flagged, columns[has_flag])] = 1
        return filled, flags, np.column_stack((rows, columns))[found == found]

    def _mute(self, numbers: Matrix) -> Matrix:
        """Keep the gaps of nearly empty columns, and set their values to zero."""
        if not self.muted:
            return numbers
        numbers = numbers.copy()
        if isinstance(numbers, np.ndarray):
            numbers[:, self.muted] *= 0
        else:
            numbers.data[np.isin(numbers.indices, self.muted)] *= 0
        return numbers


def fit_numbers(numbers: Matrix, weights: np.ndarray, fences: bool) -> NumberCoding:
    """Learn the coding from rows of positive weight."""
    n_rows, n_columns = numbers.shape
    bounds, wanted = np.array(Fences.open(n_columns)), np.arange(n_columns)
    fill, n_gaps = np.zeros(n_columns), np.zeros(n_columns)
    is_muted = np.zeros(n_columns, bool)
    if not isinstance(numbers, np.ndarray):
        numbers = numbers.tocsc()
        is_full = np.diff(numbers.indptr) >= _LEAST_STORED_SHARE * n_rows
        wanted = np.flatnonzero(is_full | np.isnan(numbers.sum(axis=0)))
    size = max(1, _CHUNK_CELLS // n_rows)
    for start in range(0, len(wanted), size):
        part = wanted[start : start + size]
        chunk = numbers[:, part]
        chunk = chunk if isinstance(chunk, np.ndarray) else chunk.toarray()
        order = np.argsort(chunk, axis=0)
        ordered = np.take_along_axis(chunk, order, axis=0)
        if fences:
            bounds[:, part] = fit_fences(ordered)
        is_usable = Fences(*bounds).hold(ordered, part)
        below = np.cumsum(weights[order] * is_usable, axis=0)
        median = ordered[(2 * below >= below[-1]).argmax(axis=0), np.arange(len(part))]
        fill[part] = np.nan_to_num(median)
        n_gaps[part] = n_rows - is_usable.sum(axis=0)
        is_muted[part] = is_nearly_empty(chunk)
    is_flagged = np.minimum(n_gaps, n_rows - n_gaps) >= _LEAST_FLAGGED
    fill[is_muted], muted = 0, tuple(np.flatnonzero(is_muted).tolist())
    return NumberCoding(fill, Fences(*bounds), np.flatnonzero(is_flagged), muted)


def is_nearly_empty(numbers: np.ndarray) -> np.ndarray:
    """Tell which columns have a few known values, and too few to learn a slope."""
    n_known = np.count_nonzero(numbers == numbers, axis=0)
    return (n_known > 0) & (
        n_known < min(_LEAST_KNOWN, _LEAST_KNOWN_SHARE * len(numbers))
    )
