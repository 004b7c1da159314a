"""How outcomes follow their forecasts: the calibration slope and intercept."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from ._scores import ratio

# For these two, greater is not better: the ideal values are 1 and 0.
SLOPE, INTERCEPT = "calibration_slope", "calibration_intercept"

_LEAST_CHANCE = 1e-6  # a vote of 0 or 1 has no log odds
_MAX_STEPS, _TOLERANCE, _RIDGE = 30, 1e-7, 1e-10
_ROUNDING = 1e-12

# From coefficients and weightings to a log likelihood's gradients and curvatures.
Derivatives = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, ...]]


class Forecasts(NamedTuple):
    """What was predicted for each row and what came, in a column for each output."""

    predicted: np.ndarray
    observed: np.ndarray
    weights: np.ndarray
    quantity: str  # what is predicted, for an axis
    is_chance: bool


def line_slope(
    response: np.ndarray, targets: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Return the least-squares slope of each target on its prediction, averaged."""
    shares = ratio(weights, weights.sum(axis=1, keepdims=True))
    x, y = response - response.mean(axis=0), targets - targets.mean(axis=0)
    spread = shares @ x**2 - (shares @ x) ** 2
    spread[spread <= (_ROUNDING * abs(response).max(axis=0)) ** 2] = 0
    return ratio(shares @ (x * y) - (shares @ x) * (shares @ y), spread).mean(axis=1)


def mean_residual(
    response: np.ndarray, targets: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Return how far the targets lie above their predictions, on average."""
    return ratio(weights @ (targets - response).mean(axis=1), weights.sum(axis=1))


def logistic_slope(
    positive: int, response: np.ndarray, targets: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Return the slope of a logistic regression of the outcome on the log odds."""
    odds, came = _log_odds(positive, response, targets)
    standard, scale = standardized(odds)
    design = np.column_stack([np.ones(len(odds)), standard])
    return _fit_logistic(design, np.zeros(len(odds)), came, weights)[:, 1] / scale


def logistic_intercept(
    positive: int, response: np.ndarray, targets: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Return what must be added to all log odds, to expect as many as came."""
    odds, came = _log_odds(positive, response, targets)
    return _fit_logistic(np.ones((len(odds), 1)), odds, came, weights)[:, 0]


def standardized(values: np.ndarray) -> tuple[np.ndarray, float]:
    """Return the z-scores and their scale, which is NaN for a constant."""
    if (scale := float(values.std())) <= _ROUNDING * abs(values).max():
        return np.zeros(len(values)), np.nan
    return (values - values.mean()) / scale, scale


def maximize(derivatives: Derivatives, weights: np.ndarray, size: int) -> np.ndarray:
    """Fit `size` coefficients under each weighting, by Newton's steps of at most 1.

    Under perfect separation they end large, and finite.
    """
    shares = weights / np.maximum(weights.sum(axis=1, keepdims=True), 1e-300)
    coefs, moving = np.zeros((len(weights), size)), np.arange(len(weights))
    for _ in range(_MAX_STEPS):
        gradient, curvature = derivatives(coefs[moving], shares[moving])
        steps = np.linalg.solve(curvature + _RIDGE * np.eye(size), gradient[..., None])
        lengths = abs(steps).max(axis=1)
        coefs[moving] += steps[..., 0] / np.maximum(lengths, 1)
        if not len(moving := moving[lengths[:, 0] > _TOLERANCE]):
            break
    return coefs


def _log_odds(
    positive: int, response: np.ndarray, targets: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Judge the positive one of two classes; among more, each row's likeliest."""
    judged = positive if response.shape[1] == 2 else response.argmax(axis=1)
    chances = response[np.arange(len(targets)), judged]
    return logit(chances.clip(_LEAST_CHANCE, 1 - _LEAST_CHANCE)), targets == judged


def _fit_logistic(
    design: np.ndarray, offset: np.ndarray, came: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    size = design.shape[1]
    products = (design[:, :, None] * design[:, None]).reshape(len(design), -1)

    def derivatives(coefs: np.ndarray, shares: np.ndarray) -> tuple[np.ndarray, ...]:
        chances = expit(offset + coefs @ design.T)
        curvature = (shares * chances * (1 - chances)) @ products
        return (shares * (came - chances)) @ design, curvature.reshape(-1, size, size)

    coefs = maximize(derivatives, weights, size)
    coefs[(weights @ came == 0) | (weights @ ~came == 0)] = np.nan
    return coefs
