"""Draws in the long tail of a skewed column, unless its effect is straight."""

from dataclasses import replace

import numpy as np

from .._learners._scaling import (
    ALL,
    ColumnMap,
    as_shares,
    fit_column_map,
    is_two_valued,
    mean_and_deviation,
    moment,
)
from .._utils.numbers import reciprocal
from .._utils.typing import Matrix

# A column is skewed beyond the first. It bends by half its skewness, up to the second.
_SKEWED, _MOST_BEND = 0.5, 3.0
_STRAIGHT = 1e-9  # a bend that leaves a column as it is, to rounding
# In the network's units. A Gaussian column is about this wide, but one that rests on a
# single value, as a rare indicator does, would be scaled up without bound.
_WIDEST_RANGE = 6.0
_WIDEST_THIN_RANGE = 3.0  # or the network fits the noise of its few rows first
# The linear fit that judges the bends has at most this many columns, and rows to spare.
_MOST_JUDGED, _ROWS_PER_JUDGED = 48, 4
_RIDGE = 1e-3
# Straightening must lower that fit's summed squares by this many residual variances.
# It is high, since repeats inflate it and a wrong straight line costs the most.
_EVIDENCE = 20.0


def fit_bent_map(X: Matrix, weights: np.ndarray, goals: np.ndarray) -> ColumnMap:
    """Standardize each column, after bending it if that serves the goals.

    X may be a stack of tables, if `count_judged` covers all of their columns.
    """
    straight, shares = fit_column_map(X, weights, "standard"), as_shares(weights)
    skewness = moment(X, shares, straight, 3)
    bends = (abs(skewness) > _SKEWED) & ~is_two_valued(straight)
    ends = np.array([straight.origin, straight.origin + reciprocal(straight.slope)])
    if not bends.any():
        return _narrowed(straight, ends)
    # Straight at the short tail's end, and logarithmic far into the long tail.
    origin = straight.origin + (skewness < 0) * reciprocal(straight.slope)
    slope = np.minimum(abs(skewness) / 2, _MOST_BEND) * straight.slope * straight.factor
    bent = ColumnMap(origin, slope, np.zeros_like(slope), np.ones_like(slope), True)
    mean, deviation = mean_and_deviation(X, shares, bent)
    bent = ColumnMap(origin, slope, mean, reciprocal(deviation), True)
    bends &= ~_is_better_straight(
        X, weights, goals, straight, _mix(bends, bent, straight)
    )
    return _narrowed(_mix(bends, bent, straight) if bends.any() else straight, ends)


def count_judged(weights: np.ndarray) -> int:
    """Return how many columns the linear fit that judges the bends may have."""
    return min(_MOST_JUDGED, int(weights.sum(axis=-1).min() / _ROWS_PER_JUDGED))


def _narrowed(columns: ColumnMap, ends: np.ndarray) -> ColumnMap:
    low, high = columns.apply(ends)
    is_thin = columns.limits is not None and np.isfinite(columns.limits[0])
    widest = np.where(is_thin, _WIDEST_THIN_RANGE, _WIDEST_RANGE)
    excess = np.maximum((high - low) / widest, 1)
    return replace(columns, factor=columns.factor / excess)


def _mix(bends: np.ndarray, bent: ColumnMap, straight: ColumnMap) -> ColumnMap:
    return ColumnMap(
        np.where(bends, bent.origin, straight.origin),
        np.where(bends, bent.slope, straight.slope * _STRAIGHT),
        np.where(bends, bent.mean, straight.mean * _STRAIGHT),
        np.where(bends, bent.factor, straight.factor / _STRAIGHT),
        True,
        straight.limits,
    )


def _is_better_straight(
    X: Matrix,
    weights: np.ndarray,
    goals: np.ndarray,
    straight: ColumnMap,
    bent: ColumnMap,
) -> np.ndarray:
    """Fit a linear model on the bent columns, and straighten each in turn, then all."""
    shares, judged = as_shares(weights), ALL
    goals = (goals - (goals * shares).sum(axis=-1, keepdims=True)).swapaxes(-1, -2)
    if X.shape[-1] > (n := count_judged(weights)):
        covariances = X.T @ (shares[:, None] * goals)
        scores = np.square(covariances * (straight.slope * straight.factor)[:, None])
        judged = np.argsort(-scores.sum(axis=1), kind="stable")[:n]
    values = X[..., judged] if isinstance(X, np.ndarray) else X[:, judged].toarray()
    design, n = bent.apply(values, judged), values.shape[-1]
    unbent, total = straight.apply(values, judged), weights.sum(axis=-1, keepdims=True)
    targets = np.concatenate((unbent - design, goals), axis=-1)
    fitted = _regress(design, targets, shares)
    left = targets - design @ fitted
    products, slopes = (left.swapaxes(-1, -2) * shares) @ left, fitted[..., n:]
    squares = np.einsum("...ii->...i", products)[..., None]
    gains = slopes * (2 * products[..., :n, n:] - slopes * squares[..., :n, :])
    needed = _EVIDENCE * squares[..., n:, :].sum(axis=-2, keepdims=True)
    evidence = total * gains.sum(axis=-1, keepdims=True)
    is_better = np.zeros(straight.mean.shape, bool)
    is_better[..., judged] = (evidence > needed).swapaxes(-1, -2)
    if judged is ALL:
        # Bends can mimic a curve in the columns' sum, such as a floor on the target,
        # and then pass one by one. The network draws that curve better itself.
        design = np.where(is_better, unbent, design)
        before, after = (_misfit_of_curve(x, goals, shares) for x in (design, unbent))
        is_better |= total * (before - after) > _EVIDENCE * before
    return is_better


def _misfit_of_curve(
    X: np.ndarray, goals: np.ndarray, shares: np.ndarray
) -> np.ndarray:
    """Return the squared error of a linear fit with its own square and cube added."""
    line = X @ _regress(X, goals, shares)
    powers = np.concatenate((line**2, line**2 * line), axis=-1)
    X = np.concatenate((X, powers - shares @ powers), axis=-1)
    left = goals - X @ _regress(X, goals, shares)
    return shares @ np.square(left).sum(axis=-1, keepdims=True)


def _regress(X: np.ndarray, targets: np.ndarray, shares: np.ndarray) -> np.ndarray:
    weighted, ridge = X.swapaxes(-1, -2) * shares, _RIDGE * np.eye(X.shape[-1])
    return np.linalg.solve(weighted @ X + ridge, weighted @ targets)
