"""A log-linear model of the residuals' size, by a penalized Laplace likelihood."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from .._utils.typing import Matrix

# Ridge penalties on standardized features. Each is the number of rows that it takes to
# learn half of an effect. They are near the middle of a wide optimum on real tables.
_RANK, _CURVE, _DISAGREEMENT, _SIDE, _INPUT, _INPUT_CURVE = 10, 30, 30, 50, 300, 1000
_CLEAR = 10  # for an input whose effect is beyond doubt
_CLEAR_MARGIN = 0.5  # standard errors above the largest that chance would give
_N_KNOTS = 21
_MOST_INPUTS = 32  # more are folded into this many sums, which bounds the cost
_MOST_DEVIATIONS = 3  # a feature goes no further, so that no width runs away
_LARGEST_RATIO = 4  # a residual pulls no harder than one of this many scales
_N_STEPS = 6
_MOST_LEVERAGE = 0.75
_ROUNDING = 1e-7  # a spread below this share of the mean is no spread
_TINY = np.finfo(float).tiny


class Cases(NamedTuple):
    """What the scale of one target's residual may depend on, for each row."""

    prediction: np.ndarray
    variance: np.ndarray  # among members
    freedom: np.ndarray | float  # the degrees of freedom of that variance
    inputs: np.ndarray  # from `InputSummary`


@dataclass(frozen=True, eq=False)
class InputSummary:
    """Standardizes the inputs, and folds a wide table into a few columns."""

    centre: np.ndarray
    factor: np.ndarray

    @classmethod
    def fit(cls, X: Matrix) -> "InputSummary":
        """Learn each column's mean and spread. NaN is a gap."""
        # Moments are taken within [-1, 1], where no square overflows.
        if isinstance(X, np.ndarray):
            is_known = ~np.isnan(X)
            size = abs(X).max(axis=0, where=is_known, initial=_TINY)
            X, counts = X / size, np.maximum(is_known.sum(axis=0), 1)
            centre = X.sum(axis=0, where=is_known) / counts
            X -= centre  # in place, since a wide table's copies would be the fit's peak
            variance = np.square(X, out=X).sum(axis=0, where=is_known) / counts
        else:
            X = _without_gaps(X)
            size = np.ravel(abs(X).max(axis=0).toarray()).clip(_TINY)
            X.data /= size[X.indices]
            centre, square = (np.ravel(each.mean(axis=0)) for each in (X, X.power(2)))
            variance = abs(square - centre**2)
        return cls(centre * size, _reciprocal(np.sqrt(variance), centre) / size)

    def apply(self, X: Matrix) -> np.ndarray:
        """Return a dense table of few columns, in which a gap is an average value."""
        columns = np.arange(len(self.factor))
        width = min(len(columns), _MOST_INPUTS)
        if not isinstance(X, np.ndarray):
            folding = sparse.csr_array((self.factor, (columns, columns % width)))
            return (_without_gaps(X) @ folding).toarray() - self.centre @ folding
        padded = np.zeros((len(X), -(-len(columns) // width) * width))
        standard = np.subtract(X, self.centre, out=padded[:, : len(columns)])
        standard *= self.factor
        padded[np.isnan(padded)] = 0
        return padded.reshape(len(X), -1, width).sum(axis=1)


@dataclass(frozen=True, eq=False)
class Features:
    """Turns cases into standardized columns, the first of them constant."""

    knots: np.ndarray  # quantiles of the predictions
    usual_variance: float
    centre: np.ndarray
    factor: np.ndarray

    @classmethod
    def fit(cls, cases: Cases) -> "Features":
        """Learn the ranks and the standardization from the out-of-bag cases."""
        ordered = np.sort(cases.prediction)
        knots = ordered[np.linspace(0, len(ordered) - 1, _N_KNOTS).round().astype(int)]
        measured = cases.variance[np.asarray(cases.freedom) > 0]
        usual = float(np.median(measured)) if len(measured) else 0.0
        raw = _raw_features(cases, knots, usual)
        centre = raw.mean(axis=0)
        return cls(knots, usual, centre, _reciprocal(raw.std(axis=0), centre))

    def apply(self, cases: Cases) -> np.ndarray:
        """Return the columns: see `_penalties` for their order."""
        raw = _raw_features(cases, self.knots, self.usual_variance)
        columns = (raw - self.centre) * self.factor
        columns = columns.clip(-_MOST_DEVIATIONS, _MOST_DEVIATIONS)
        curves = np.square(np.delete(columns, 1, axis=1))
        # The square of a standard normal value has mean 1 and variance 2.
        return np.column_stack((np.ones(len(raw)), columns, (curves - 1) / 2**0.5))


@dataclass(frozen=True, eq=False)
class NoiseModel:
    """The mean size of a residual, on each side of the prediction."""

    features: Features
    coef: np.ndarray  # the last is for the side

    def scales(self, cases: Cases) -> np.ndarray:
        """Return the scale below and above each prediction."""
        middle = self.features.apply(cases) @ self.coef[:-1]
        return np.exp(middle[:, None] + self.coef[-1] * np.array([-1, 1]))


def fit_noise(
    cases: Cases, residuals: np.ndarray, weights: np.ndarray, units: np.ndarray
) -> tuple[NoiseModel, np.ndarray, float]:
    """Return the model, the residuals over their scales, and the effective rows.

    Each residual is divided by the scale that a fit without its unit would give.
    """
    features, sizes = Features.fit(cases), np.abs(residuals)
    design = np.column_stack((features.apply(cases), np.sign(residuals)))
    coef, shares = np.zeros(design.shape[1]), weights / weights.sum()
    coef[0] = np.log(np.median(sizes) or sizes.mean() or 1)

    def pulls() -> np.ndarray:
        return np.minimum(sizes * np.exp(-design @ coef), _LARGEST_RATIO) - 1

    n_effective = _count_effective(pulls(), shares, units)
    weighted = design * (shares * n_effective)[:, None]
    # The likelihood's expected curvature does not depend on the coefficients.
    information = weighted.T @ design

    def solve(penalties: np.ndarray) -> np.ndarray:
        inverse = np.linalg.inv(information + np.diag(penalties))
        for _ in range(_N_STEPS):
            coef[:] += inverse @ (pulls() @ weighted - penalties * coef)
        return inverse

    penalties = _penalties(cases.inputs.shape[1])
    inverse = solve(penalties)
    is_input = penalties >= _INPUT
    errors = np.sqrt(((inverse @ information) * inverse).sum(axis=1).clip(0))
    bar = np.sqrt(2 * np.log(1 + is_input.sum())) + _CLEAR_MARGIN
    if (is_clear := is_input & (np.abs(coef) > bar * errors)).any():
        inverse = solve(np.where(is_clear, _CLEAR, penalties))

    # One Newton step takes each unit out of the fit.
    reach = design @ inverse
    leverage = np.bincount(units, (reach * weighted).sum(axis=1))[units]
    pulled = _sum_by_unit(weighted * pulls()[:, None], units)
    shift = (reach * pulled).sum(axis=1) / (1 - np.minimum(leverage, _MOST_LEVERAGE))
    ratios = sizes * np.exp(shift - design @ coef)
    return NoiseModel(features, coef), ratios, n_effective


def _raw_features(cases: Cases, knots: np.ndarray, usual: float) -> np.ndarray:
    rank = np.interp(cases.prediction, knots, np.arange(len(knots)))
    # A row's few members give a rough variance, so the usual one counts once too.
    variance = (cases.freedom * cases.variance + usual) / (cases.freedom + 1)
    disagreement = np.log(variance / usual) if usual else 0 * rank
    return np.column_stack((rank, disagreement, cases.inputs))


def _penalties(n_inputs: int) -> np.ndarray:
    """Return one for each column of `Features`, and one for the side."""
    straight = [0, _RANK, _DISAGREEMENT, *[_INPUT] * n_inputs]
    return np.array([*straight, _CURVE, *[_INPUT_CURVE] * n_inputs, _SIDE], float)


def _count_effective(
    values: np.ndarray, shares: np.ndarray, units: np.ndarray
) -> float:
    """Return how many independent rows of equal weight would tell as much of a mean."""
    deviations = shares * (values - shares @ values)
    apart = np.square(deviations).sum()
    together = np.square(np.bincount(units, deviations)).sum()
    return (apart / together if together > apart else 1.0) / (shares @ shares)


def _sum_by_unit(values: np.ndarray, units: np.ndarray) -> np.ndarray:
    """Return for each row the sum over its unit."""
    if units.max() + 1 == len(units):
        return values
    width = values.shape[1]
    cells = width * units[:, None] + np.arange(width)
    return np.bincount(cells.ravel(), values.ravel())[cells]


def _reciprocal(spread: np.ndarray, centre: np.ndarray) -> np.ndarray:
    """Return 1 / spread, or 0 for a column that does not vary."""
    return 1 / np.where(spread > _ROUNDING * np.abs(centre), spread, np.inf)


def _without_gaps(X: sparse.csr_array) -> sparse.csr_array:
    X = X.copy()  # with its indices, which SciPy sorts in place
    np.nan_to_num(X.data, copy=False)
    return X
