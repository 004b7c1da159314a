"""What is known, or believed, about the process behind the training rows."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from .._utils.numbers import reciprocal, shrink_spectrum
from ._rows import ReducedRows

# Signal-to-noise ratios, in variance, from no signal to rounding error as noise.
_LOG_SIGNAL_TO_NOISE = np.arange(-15.0, 60.0, 0.2)
# The signal's share of the variance has a symmetric beta prior. A small shape makes
# it nearly flat in the log ratio, so it does not invent signal in pure noise.
_PRIOR_SHAPE = 0.2
# The prior variance of the weights along a direction is the inputs' variance there to
# the power of minus a tilt. Zero is ridge, and one gives every direction the same
# signal. Real tables differ in this, and it decides whether training ever stops.
_TILTS = np.linspace(-1.0, 1.0, 9)
_TILT_DEVIATION = 0.5
# Priors that are less probable than this would never be drawn, and are not stored.
_NEGLIGIBLE = 1e-7
# Exact data still carry rounding error, and the formulas divide by the noise.
_LEAST_NOISE_SHARE = 1e-26
# A covariance that was typed in or held in single precision is off by this much.
_COVARIANCE_TOLERANCE = 1e-6


@dataclass(frozen=True, eq=False)
class InputCovariance:
    """A covariance that never needs more memory than the rows it came from.

    Once the inputs are divided by ``scales``, they have the standard deviations
    ``spreads`` along the orthonormal rows of ``directions``, and ``floor`` along
    every other direction.
    """

    scales: np.ndarray
    directions: np.ndarray
    spreads: np.ndarray
    floor: float

    def whiten(self, weights: np.ndarray) -> np.ndarray:
        """Map row vectors so that the squared length becomes ``w' Sigma w``."""
        return self._times_root(weights * self.scales)

    def colour(self, rows: np.ndarray) -> np.ndarray:
        """Give this covariance to standard normal rows."""
        return self._times_root(rows) * self.scales

    def times(self, weights: np.ndarray) -> np.ndarray:
        """Multiply row vectors by the covariance."""
        return self.colour(self.whiten(weights))

    def _times_root(self, vectors: np.ndarray) -> np.ndarray:
        along = (vectors @ self.directions.T) * (self.spreads - self.floor)
        return along @ self.directions + self.floor * vectors


@dataclass(frozen=True, eq=False)
class Noise:
    """The noise variance: ``squares`` if ``dof`` is None, else over a chi-square."""

    squares: np.ndarray
    dof: int | None

    def draw_std(self, cases: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        divisor = 1.0 if self.dof is None else rng.chisquare(self.dof, len(cases))
        return np.sqrt(self.squares[cases] / divisor)


@dataclass(frozen=True, eq=False)
class KnownWeights:
    """True weights that the user gave."""

    mean: np.ndarray
    noise: Noise

    def draw(
        self, size: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the weights, as one row for all draws, and each draw's noise."""
        size = 1 if self.noise.dof is None else size
        return self.mean[None], self.noise.draw_std(np.zeros(size, dtype=int), rng)


@dataclass(frozen=True, eq=False)
class RidgePosterior:
    """The posterior under a Gaussian prior on the weights of standardized columns.

    There are several priors, with the given posterior ``probabilities``. Along a
    direction in which the inputs have the variance v, a prior's variance over the
    noise's is ``ratio * v ** -tilt``.
    """

    ratios: np.ndarray
    probabilities: np.ndarray
    noise: Noise
    inverse_scales: np.ndarray
    directions: np.ndarray
    singular: np.ndarray
    projected_target: np.ndarray
    tilts: np.ndarray
    input_variances: np.ndarray
    unseen_input_variance: float

    @property
    def mean(self) -> np.ndarray:
        along = self.probabilities @ self._moments(slice(None))[0]
        return along @ self.directions * self.inverse_scales

    def draw(
        self, size: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return a row of weights and a noise level for each draw."""
        cases = rng.choice(len(self.ratios), size, p=self.probabilities)
        noise_std = self.noise.draw_std(cases, rng)
        means, variances = self._moments(cases)
        along = rng.normal(means, noise_std[:, None] * np.sqrt(variances))
        rank, n_features = self.directions.shape
        if rank == n_features:
            return along @ self.directions * self.inverse_scales, noise_std

        # Directions that no training row sees keep their prior.
        prior = rng.standard_normal((size, n_features))
        unseen = self._prior(cases, self.unseen_input_variance)
        prior *= noise_std[:, None] * np.sqrt(unseen)
        weights = prior + (along - prior @ self.directions.T) @ self.directions
        return weights * self.inverse_scales, noise_std

    def _prior(
        self, cases: np.ndarray | slice, input_variances: np.ndarray | float
    ) -> np.ndarray:
        return self.ratios[cases, None] * input_variances ** -self.tilts[cases, None]

    def _moments(self, cases: np.ndarray | slice) -> tuple[np.ndarray, np.ndarray]:
        """Means along the directions, and variances in units of the noise's."""
        variances = 1 / (
            1 / self._prior(cases, self.input_variances) + self.singular**2
        )
        return variances * self.singular * self.projected_target, variances


def factor_covariance(covariance: np.ndarray) -> InputCovariance:
    """Factor a covariance that the user gave, or say why it is none."""
    variances = np.diag(covariance)
    if variances.min() < 0 or not variances.any():
        raise ValueError(
            "input_covariance must be positive semi-definite and not zero; its "
            f"diagonal runs from {variances.min():.3g} to {variances.max():.3g}."
        )
    # Judged as correlations, so that a large column cannot hide a fault in a small one.
    scales = np.sqrt(variances)
    divisors = np.where(scales > 0, scales, scales[scales > 0].min())
    correlation = covariance / np.outer(divisors, divisors)
    if not np.allclose(correlation, correlation.T, rtol=0, atol=_COVARIANCE_TOLERANCE):
        raise ValueError("input_covariance must be symmetric.")
    eigenvalues, vectors = np.linalg.eigh(correlation)
    if eigenvalues[0] < -_COVARIANCE_TOLERANCE * eigenvalues[-1]:
        raise ValueError(
            "input_covariance must be positive semi-definite; as a correlation matrix "
            f"it has the eigenvalue {eigenvalues[0]:.3g}."
        )
    return InputCovariance(scales, vectors.T, np.sqrt(eigenvalues.clip(0)), 0.0)


@dataclass(frozen=True, eq=False)
class GivenTruth:
    """The parts of the truth that the user gave; the others are None."""

    true_coef: np.ndarray | None
    noise_std: float | None
    input_covariance: InputCovariance | None

    @property
    def names(self) -> list[str]:
        """The analyzer's parameters that hold those parts."""
        return [name for name, part in vars(self).items() if part is not None]


def infer_truth(
    rows: ReducedRows, dof: int, given: GivenTruth
) -> tuple[KnownWeights | RidgePosterior, InputCovariance]:
    """Estimate from the rows whatever part of the truth is not given."""
    scales = rows.column_norms / np.sqrt(dof)
    left, singular, directions = rows.decompose(reciprocal(scales))
    sample = rows.sample @ (directions * reciprocal(scales)).T
    variances, unseen = shrink_spectrum(
        singular, sample, int(np.count_nonzero(scales)), rows.n_rows, dof
    )
    estimate = InputCovariance(scales, directions, np.sqrt(variances), unseen**0.5)
    covariance = given.input_covariance or estimate

    least = _LEAST_NOISE_SHARE * (rows.target @ rows.target / dof or 1.0)
    variance = None if given.noise_std is None else max(given.noise_std**2, least)
    if (coef := given.true_coef) is None:
        projected = rows.target @ left
        unexplained = np.sum((rows.target - left @ projected) ** 2) + least
        fit = singular, projected, unexplained
        return _weigh_priors(estimate, *fit, dof, variance), covariance
    if variance is not None:
        return KnownWeights(coef, Noise(np.array([variance]), None)), covariance
    squares = np.sum((rows.target - rows.inputs @ coef) ** 2, keepdims=True)
    return KnownWeights(coef, Noise(squares + least, dof)), covariance


def _weigh_priors(
    inputs: InputCovariance,
    singular: np.ndarray,
    projected: np.ndarray,
    unexplained: float,
    dof: int,
    noise_variance: float | None,
) -> RidgePosterior:
    """Weigh each signal-to-noise ratio and tilt by how well it explains the target.

    Averaging over them, not maximizing, keeps wide data from being sure of no noise
    or no signal.
    """
    variances, unseen = inputs.spreads**2, inputs.floor**2
    n_unseen = np.count_nonzero(inputs.scales) - len(singular) if unseen else 0
    unseen = unseen or 1.0
    signal_to_noise = np.exp(_LOG_SIGNAL_TO_NOISE)
    by_tilt = []
    for tilt in _TILTS:
        signal = np.sum(variances ** (1 - tilt)) + n_unseen * unseen ** (1 - tilt)
        ratios = signal_to_noise / signal
        inflation = 1 + np.outer(ratios, singular**2 * variances**-tilt)
        squares = unexplained + np.sum(projected**2 / inflation, axis=1)
        by_tilt.append((ratios, squares, np.log(inflation).sum(axis=1)))
    ratios, squares, log_volume = np.stack(by_tilt, axis=1)
    tilts = np.broadcast_to(_TILTS[:, None], ratios.shape)

    if noise_variance is None:
        misfit = dof * np.log(squares)
    else:
        misfit = squares / noise_variance
    log_evidence = -(log_volume + (misfit - misfit.min())) / 2
    log_prior = _PRIOR_SHAPE * (_LOG_SIGNAL_TO_NOISE - 2 * np.log1p(signal_to_noise))
    log_prior = log_prior - (tilts / _TILT_DEVIATION) ** 2 / 2
    probabilities = softmax(log_evidence + log_prior)

    likely = probabilities > _NEGLIGIBLE
    if noise_variance is None:
        noise = Noise(squares[likely], dof)
    else:
        noise = Noise(np.full(likely.sum(), noise_variance), None)
    return RidgePosterior(
        ratios[likely],
        probabilities[likely] / probabilities[likely].sum(),
        noise,
        reciprocal(inputs.scales),
        inputs.directions,
        singular,
        projected,
        tilts[likely],
        variances,
        unseen,
    )
