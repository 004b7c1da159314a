"""Sets of columns that nearly determine each other, so that none can move alone."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.stats import rankdata

from .._tables import Encoded, encode_new, read_cells
from .._utils.numbers import varies
from ..bootstrap._answers import checked_inputs
from ._training_data import Fitted

# A column is determined if others leave this share of its variance, on a row left out.
_UNEXPLAINED = 0.02
_MOST_ROWS, _SEARCH_RIDGE, _FIT_RIDGE = 1000, 1e-3, 1e-7
_TRIES = 1, 3, 9, 27, 81  # the most columns that each attempt fits on


def encode_table(fitted: Fitted, X: Any, weights: np.ndarray) -> Encoded:
    """Encode the user's table as the model does, or as a default model would."""
    checked = checked_inputs(fitted.ensemble, fitted.transform(X))
    if fitted.steps or not isinstance(checked, Encoded):
        return encode_new(read_cells(X), weights, fences=False)
    return checked


def find_sets(fitted: Fitted, X: Any) -> np.ndarray:
    """Number the set of each column of the training table, in order of appearance."""
    sets, rows = np.arange(X.shape[1]), np.flatnonzero(fitted.record.weights)
    try:
        table = encode_table(fitted, X, fitted.record.weights)
    except (TypeError, ValueError):  # only the user's own steps can read these cells
        return sets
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
    return np.unique(sets, return_inverse=True)[1]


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
        own, terms = (
            self.values[:, np.isin(self.sources, j)] for j in (column, others)
        )
        inverse = np.linalg.inv(terms.T @ terms + _FIT_RIDGE * np.eye(terms.shape[1]))
        residuals = own - terms @ (inverse @ (terms.T @ own))
        kept = 1 - 1 / len(own) - np.sum(terms @ inverse * terms, axis=1)
        return residuals, np.square(residuals.T / kept).sum() <= _UNEXPLAINED
