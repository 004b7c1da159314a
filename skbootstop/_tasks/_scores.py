"""A score as a value, and the commonest ones under hundreds of weightings at once.

A call of a scikit-learn scorer takes about a millisecond, and an interval needs 500.
Each function here takes responses, encoded targets and a matrix with a weighting in
each row. It returns a score for each weighting, or NaN where that is undefined.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
from scipy.special import expit, logit

from .._utils.typing import TableLike
from ._losses import Loss

SLOPE, INTERCEPT = "calibration_slope", "calibration_intercept"
Scoring = str | Callable[..., float]
QuickScore = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]

_ROUNDING = 1e-12  # a spread below this share of the sum of squares is no spread


@dataclass(frozen=True, eq=False)
class Predictions:
    """Responses and their targets. `rows` says where their inputs lie in `X`."""

    response: np.ndarray
    y: np.ndarray
    weights: np.ndarray
    rows: np.ndarray
    X: TableLike | None = None

    def take(self, chosen: np.ndarray) -> "Predictions":
        """Keep these entries, which may repeat."""
        parts = self.response, self.y, self.weights, self.rows
        response, y, weights, rows = (part[chosen] for part in parts)
        return Predictions(response, y, weights, rows, self.X)


@dataclass(frozen=True, eq=False)
class Score:
    """Greater is better, and NaN is a score left undefined."""

    is_slow: ClassVar[bool] = False  # whether each weighting takes a call of its own

    name: str  # for people
    compute: Callable[..., Any]  # from responses, encoded targets and weightings
    is_error: bool = False  # and so negated
    needs: str = "values"  # of the responses; or their "order", "labels" or "curves"
    is_calibration: bool = False  # it has an ideal value, and greater is not better
    scoring: Scoring = ""  # as a user asks for it
    loss: Any = None  # which encodes the targets

    def __call__(self, sample: Predictions) -> float:
        """Return the score of the whole sample."""
        return float(self.repeated(sample, np.ones((1, len(sample.y)), dtype=int))[0])

    def repeated(self, sample: Predictions, counts: np.ndarray) -> np.ndarray:
        """Return a score for each row of `counts`, which repeats the entries."""
        targets = self.loss.encode(sample.y)
        return self.compute(sample.response, targets, counts * sample.weights)

    def defined(self, sample: Predictions) -> float:
        """Return the score of the whole sample, or say why there is none."""
        if np.isnan(score := self(sample)):
            raise ValueError(
                f"scoring={self.scoring!r} is undefined on the scored rows. They are "
                "too few, their targets or predictions are all the same, or they lack "
                "a class, as when a class has only one row. Choose another scorer."
            )
        return score

    def show(self, found: Any) -> tuple[float, float, float]:
        """Return an evaluation's score and bounds, with an error as it is."""
        if self.is_error:
            return -found.score, -found.high, -found.low
        return found.score, found.low, found.high


def calibration_scores(slope: QuickScore, intercept: QuickScore) -> dict[str, Score]:
    """Return a task's calibration slope and intercept, ideally 1 and 0, by name."""
    return {
        SLOPE: Score("Calibration slope", slope, is_calibration=True),
        INTERCEPT: Score("Calibration intercept", intercept, is_calibration=True),
    }


def negated_mean(
    loss: Loss, response: np.ndarray, targets: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Return a loss as a score."""
    return -ratio(weights @ loss.per_row(response, targets), weights.sum(axis=1))


@dataclass(frozen=True)
class Share:
    """The share of right labels, among all rows or those of one class."""

    decide: Callable[[np.ndarray], np.ndarray]  # from responses to encoded labels
    among: int | None = None
    by_prediction: bool = False  # the rows predicted to be of that class

    def counted(self, response: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Tell which rows the share is of."""
        labels = self.decide(response) if self.by_prediction else targets
        return (labels == self.among) | (self.among is None)

    def __call__(
        self, response: np.ndarray, targets: np.ndarray, weights: np.ndarray
    ) -> np.ndarray:
        counted = self.counted(response, targets)
        is_right = self.decide(response) == targets
        right, wrong = weights @ (counted & is_right), weights @ (counted & ~is_right)
        return ratio(right, right + wrong)


def net_benefit(
    threshold: float, is_flagged: np.ndarray, came: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Return the share of true positives, less that of false ones times the odds."""
    if threshold == 1:
        raise ValueError("The net benefit needs a threshold below 1.")
    gains = is_flagged * np.where(came, 1, -threshold / (1 - threshold))
    return ratio(weights @ gains, weights.sum(axis=1))


def negated_error(
    power: int, response: np.ndarray, targets: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Return the mean absolute error for 1, and the root mean squared error for 2."""
    totals = weights @ abs(response - targets) ** power
    means = ratio(totals, weights.sum(axis=1, keepdims=True))
    return -(means ** (1 / power)).mean(axis=1)


def r2(response: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the share of variance explained, averaged over the targets."""
    centred = targets - targets.mean(axis=0)
    squares = weights @ np.square(centred)
    means = ratio(weights @ centred, weights.sum(axis=1, keepdims=True))
    spread = squares - means * (weights @ centred)
    spread[spread <= _ROUNDING * squares] = 0
    return 1 - ratio(weights @ np.square(response - targets), spread).mean(axis=1)


def roc_auc(
    response: np.ndarray, targets: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Return the share of pairs of two classes that are in the right order."""
    negative, positive = (np.flatnonzero(targets == label) for label in (0, 1))
    risk = response[:, 1]
    negative = negative[risk[negative].argsort()]
    lowest = np.pad(weights[:, negative], ((0, 0), (1, 0))).cumsum(axis=1)
    # A tie counts as half a pair in the right order.
    below = lowest[:, np.searchsorted(risk[negative], risk[positive], "left")]
    not_above = lowest[:, np.searchsorted(risk[negative], risk[positive], "right")]
    ordered = (weights[:, positive] * (below + not_above)).sum(axis=1) / 2
    return ratio(ordered, weights[:, positive].sum(axis=1) * lowest[:, -1])


def roc_auc_ovr(
    response: np.ndarray, targets: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Return the mean over the classes of each one's AUC against all others."""
    classes = range(response.shape[1])
    each = [roc_auc(response[:, [k, k]], targets == k, weights) for k in classes]
    return np.mean(each, axis=0)


def ratio(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    """Divide, with NaN where the denominator is not positive."""
    return numerator / np.where(denominator > 0, denominator, np.nan)


_LEAST_CHANCE = 1e-6  # a vote of 0 or 1 has no log odds
_MAX_STEPS, _TOLERANCE, _RIDGE = 30, 1e-7, 1e-10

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
