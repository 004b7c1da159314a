"""A base's transform of the target, as a table that can always be inverted.

The transform itself will not do: a bound may lie beyond its range, where a square
turns back and Box-Cox gives NaN.
"""

from dataclasses import dataclass

import numpy as np
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.dummy import DummyRegressor

from .._utils.filters import silenced

_N_KNOTS = 601  # over the targets' range, and as far again on each side


@dataclass(frozen=True, eq=False)
class Warp:
    """A rising function that is straight between its knots, and beyond them."""

    plain: np.ndarray
    warped: np.ndarray

    def forward(self, values: np.ndarray) -> np.ndarray:
        """Take targets to the scale on which the base was trained."""
        return _interpolate(values, self.plain, self.warped)

    def backward(self, values: np.ndarray) -> np.ndarray:
        """Take them back."""
        return _interpolate(values, self.warped, self.plain)


NO_WARP = Warp(np.array([0.0, 1.0]), np.array([0.0, 1.0]))


def tabulate_warps(base: TransformedTargetRegressor, y: np.ndarray) -> list[Warp]:
    """Return a warp for each column of y; none where the transform is not monotone."""
    shell = clone(base).set_params(regressor=DummyRegressor(), check_inverse=False)
    if "transformer__random_state" in shell.get_params():
        shell.set_params(transformer__random_state=0)
    with silenced():  # the members have warned already, and the grid oversteps
        transformer = shell.fit(np.zeros((len(y), 1)), y).transformer_
        seen = np.asarray(transformer.transform(y))
        low, high = seen.min(axis=0), seen.max(axis=0)
        grid = np.linspace(2 * low - high, 2 * high - low, _N_KNOTS)
        values = np.asarray(transformer.inverse_transform(grid))
        plain = np.column_stack([_monotone_part(column) for column in values.T])
        if not np.isfinite(plain).all():
            return [NO_WARP] * y.shape[1]
        warped = np.asarray(transformer.transform(plain))
    if warped.shape != plain.shape:
        return [NO_WARP] * y.shape[1]
    return list(map(_make_warp, plain.T, warped.T))


def _monotone_part(values: np.ndarray) -> np.ndarray:
    """Hold the values constant from where they turn back or cease to be finite."""
    middle = len(values) // 2
    direction = np.sign(values[2 * len(values) // 3] - values[len(values) // 3])
    breaks = np.flatnonzero(
        ~(direction * np.diff(values) >= 0) | np.isinf(values[1:] + values[:-1])
    )
    first = breaks[breaks < middle].max(initial=-1) + 1
    last = breaks[breaks >= middle].min(initial=len(values) - 1)
    return values[np.arange(len(values)).clip(first, last)]


def _make_warp(plain: np.ndarray, warped: np.ndarray) -> Warp:
    is_finite = np.isfinite(warped)
    plain, first = np.unique(plain[is_finite], return_index=True)
    warped = warped[is_finite][first]
    if len(plain) < 2:
        return NO_WARP
    warped = warped * np.sign(warped[-1] - warped[0])
    rises = np.append(True, warped[1:] > np.maximum.accumulate(warped)[:-1])
    return Warp(plain[rises], warped[rises]) if rises.sum() > 1 else NO_WARP


def _interpolate(values: np.ndarray, old: np.ndarray, new: np.ndarray) -> np.ndarray:
    left = np.searchsorted(old[1:-1], values)
    return new[left] + (values - old[left]) * (np.diff(new) / np.diff(old))[left]
