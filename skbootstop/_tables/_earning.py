"""Which optional parts of the matrix earn their place, by forward F-tests.

Only a few yes-or-no choices rest on y, so they tell a member next to nothing
about the targets of its out-of-bag rows.
"""

from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple, TypeVar

import numpy as np
from scipy.special import fdtrc

from .._utils.numbers import reciprocal
from .._utils.typing import Matrix

_MAX_ROWS, _MAX_CLASSES, _MAX_CONTROLS = 5000, 10, 100
_ROWS_PER_CONTROL = 4
_ROUNDING = 1e-8

_Key = TypeVar("_Key", bound=Hashable)


class Offer(NamedTuple):
    """Some optional columns, and the chance at which they are taken if idle."""

    values: np.ndarray
    level: float


def find_earned(
    offers: Mapping[_Key, Offer], others: Matrix, y: Any, rows: np.ndarray
) -> set[_Key]:
    """Return the offers that explain y beyond the other columns, and each other."""
    if len(rows) > _MAX_ROWS:
        rows = np.random.RandomState(0).choice(rows, _MAX_ROWS, replace=False)
    targets = _standardize(_as_numbers(np.asarray(y)[rows]))
    basis = _span(_standardize(_controls(others[rows], targets)))
    left = {key: _standardize(offer.values[rows]) for key, offer in offers.items()}
    freedom, earned = len(rows) - 1, set[_Key]()
    while True:
        targets = _beyond(basis, targets)
        left = {key: _span(_beyond(basis, offer)) for key, offer in left.items()}
        freedom -= basis.shape[1]
        merits = {k: _merit(left[k], targets, freedom, offers[k].level) for k in left}
        if not any(merits.values()):
            return earned
        best = max(merits, key=merits.__getitem__)
        earned.add(best)
        basis = left.pop(best)


def curve_through(ranks: np.ndarray, degree: int) -> np.ndarray:
    """Return polynomials that stand in for what a learner makes of one column."""
    places = 2 * ranks / max(ranks.max(), 1) - 1
    return np.polynomial.legendre.legvander(places, degree)[:, 1:]


def _merit(span: np.ndarray, targets: np.ndarray, freedom: int, level: float) -> float:
    """Return 0 if chance could explain as much, and more for more in fewer columns."""
    if not 0 < (width := span.shape[1]) < freedom:
        return 0.0
    total, gain = (
        np.square(targets).sum(axis=0),
        np.square(span.T @ targets).sum(axis=0),
    )
    noise = np.maximum(total - gain, _ROUNDING) / (freedom - width)
    chance = fdtrc(width, freedom - width, gain / width / noise).min() * len(gain)
    return gain.sum() / np.sqrt(width) if chance < level else 0.0


def _as_numbers(y: np.ndarray) -> np.ndarray:
    """Return numbers as they are, and indicators of the commonest labels."""
    if y.dtype.names:
        return np.column_stack([y[name] for name in y.dtype.names]).astype(float)
    if y.dtype.kind == "f" or y.ndim > 1:
        return y.reshape(len(y), -1).astype(float)
    _, codes, counts = np.unique(y, return_inverse=True, return_counts=True)
    n_kept = 1 if len(counts) == 2 else _MAX_CLASSES
    return 1.0 * (codes[:, None] == np.argsort(-counts, kind="stable")[:n_kept])


def _controls(others: Matrix, targets: np.ndarray) -> np.ndarray:
    """Return the columns that go most with y, as many as leave rows for a test."""
    most = min(_MAX_CONTROLS, len(targets) // _ROWS_PER_CONTROL)
    if isinstance(others, np.ndarray):
        strength = abs(_standardize(others).T @ targets).max(axis=1)
        return others[:, np.argsort(-strength)[:most]]
    scale = reciprocal(np.sqrt(others.power(2).sum(axis=0)))
    strength = abs(others.T @ targets).max(axis=1) * scale
    return others[:, np.argsort(-strength)[:most]].toarray()


def _standardize(columns: np.ndarray) -> np.ndarray:
    """Centre each column, and give it a length of 1 unless it is constant."""
    unit = (columns - columns[0]) * reciprocal(np.ptp(columns, axis=0))
    unit -= unit.mean(axis=0)
    return unit * reciprocal(np.linalg.norm(unit, axis=0))


def _beyond(basis: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return columns - basis @ (basis.T @ columns)


def _span(columns: np.ndarray) -> np.ndarray:
    """Return an orthonormal basis of columns whose lengths are at most 1."""
    squares, directions = np.linalg.eigh(columns.T @ columns)
    is_real = squares > _ROUNDING
    return columns @ (directions[:, is_real] / np.sqrt(squares[is_real]))
