"""The numbers of a table: wild cells become gaps, and gaps are filled and flagged.

Stored models refer to `NumberCoding` by name: keep its module and its fields.
"""

from dataclasses import dataclass

import numpy as np

from .._typing import Matrix
from ._fences import Fences, fit_fences

_CHUNK_CELLS = 2**19  # sorted at a time
# A flag that marks one row is never both trained and tested.
_LEAST_FLAGGED = 2
# A sparse column with fewer stored values has no bulk to speak of, and is not sorted.
_LEAST_STORED_SHARE = 0.05


@dataclass(frozen=True, eq=False)
class NumberCoding:
    """What the training rows say of each column."""

    fill: np.ndarray  # the weighted median
    fences: Fences
    flagged: np.ndarray  # the columns that get an indicator of their gaps

    def apply(self, numbers: Matrix) -> tuple[Matrix, np.ndarray, np.ndarray]:
        """Return the filled numbers, the flags, and each wild cell's row and column."""
        flags = np.zeros((numbers.shape[0], len(self.flagged)))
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


def fit_numbers(numbers: Matrix, weights: np.ndarray, fences: bool) -> NumberCoding:
    """Learn the coding from rows of positive weight."""
    n_rows, n_columns = numbers.shape
    bounds, wanted = np.array(Fences.open(n_columns)), np.arange(n_columns)
    fill, n_gaps = np.zeros(n_columns), np.zeros(n_columns)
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
    is_flagged = np.minimum(n_gaps, n_rows - n_gaps) >= _LEAST_FLAGGED
    return NumberCoding(fill, Fences(*bounds), np.flatnonzero(is_flagged))
