"""What is known, or believed, about the process behind the training rows."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from skbootstop.linear._rows import ReducedRows, reciprocal

# Signal-to-noise ratios, in variance, from no signal to rounding error as noise.
_LOG_SIGNAL_TO_NOISE = np.arange(-15.0, 60.0, 0.05)
# The signal's share of the variance has a symmetric beta prior. A small shape makes
# it nearly flat in the log ratio, so it does not invent signal in pure noise.
_PRIOR_SHAPE = 0.2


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

    def times(self, weights: np.ndarray) -> np.ndarray:
        """Multiply row vectors by the covariance."""
        return self._times_root(self.whiten(weights)) * self.scales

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

    The prior's variance over the noise's is one of ``ratios``, with the given
    posterior ``probabilities``.
    """

    ratios: np.ndarray
    probabilities: np.ndarray
    noise: Noise
    inverse_scales: np.ndarray
    directions: np.ndarray
    singular: np.ndarray
    projected_target: np.ndarray

    @property
    def mean(self) -> np.ndarray:
        along = self.probabilities @ self._moments(self.ratios)[0]
        return along @ self.directions * self.inverse_scales

    def draw(
        self, size: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return a row of weights and a noise level for each draw."""
        cases = rng.choice(len(self.ratios), size, p=self.probabilities)
        noise_std = self.noise.draw_std(cases, rng)
        means, variances = self._moments(self.ratios[cases])
        along = rng.normal(means, noise_std[:, None] * np.sqrt(variances))
        rank, n_features = self.directions.shape
        if rank == n_features:
            return along @ self.directions * self.inverse_scales, noise_std

        # Directions that no training row sees keep their prior.
        prior = rng.standard_normal((size, n_features))
        prior *= (noise_std * np.sqrt(self.ratios[cases]))[:, None]
        weights = prior + (along - prior @ self.directions.T) @ self.directions
        return weights * self.inverse_scales, noise_std

    def _moments(self, ratios: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Means along the directions, and variances in units of the noise's."""
        variances = 1 / (1 / ratios[:, None] + self.singular**2)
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
    if not np.allclose(correlation, correlation.T, rtol=0, atol=1e-6):
        raise ValueError("input_covariance must be symmetric.")
    eigenvalues, vectors = np.linalg.eigh(correlation)
    if eigenvalues[0] < -1e-6 * eigenvalues[-1]:
        raise ValueError(
            "input_covariance must be positive semi-definite; as a correlation matrix "
            f"it has the eigenvalue {eigenvalues[0]:.3g}."
        )
    return InputCovariance(scales, vectors.T, np.sqrt(eigenvalues.clip(0)), 0.0)


def infer_truth(
    train: ReducedRows,
    dof: int,
    coef: np.ndarray | None,
    noise_std: float | None,
    covariance: InputCovariance | None,
) -> tuple[KnownWeights | RidgePosterior, InputCovariance]:
    """Estimate from the training rows whatever part of the truth is None."""
    scales = train.column_norms / np.sqrt(dof)
    left, singular, directions = train.decompose(reciprocal(scales))
    if covariance is None:
        covariance = _shrunk_covariance(scales, directions, singular**2 / dof, dof)

    # Exact data still carry rounding error, and the formulas divide by the noise.
    least_variance = 1e-26 * (train.target @ train.target / dof or 1.0)
    variance = None if noise_std is None else max(noise_std**2, least_variance)
    if coef is not None:
        if variance is not None:
            return KnownWeights(coef, Noise(np.array([variance]), None)), covariance
        squares = np.sum((train.target - train.inputs @ coef) ** 2, keepdims=True)
        return KnownWeights(coef, Noise(squares + least_variance, dof)), covariance

    projected = train.target @ left
    unexplained = np.sum((train.target - left @ projected) ** 2) + least_variance
    signal_to_noise = np.exp(_LOG_SIGNAL_TO_NOISE)
    ratios = signal_to_noise / np.count_nonzero(scales)
    inflation = 1 + np.outer(ratios, singular**2)
    squares = unexplained + np.sum(projected**2 / inflation, axis=1)
    misfit = dof * np.log(squares) if variance is None else squares / variance
    log_evidence = -(np.log(inflation).sum(axis=1) + misfit - misfit.min()) / 2
    # Averaging over the ratio, not maximizing, keeps wide data from being sure of no
    # noise or no signal.
    log_prior = _PRIOR_SHAPE * (_LOG_SIGNAL_TO_NOISE - 2 * np.log1p(signal_to_noise))
    probabilities = softmax(log_evidence + log_prior)

    likely = probabilities > 1e-9
    if variance is None:
        noise = Noise(squares[likely], dof)
    else:
        noise = Noise(np.full(likely.sum(), variance), None)
    posterior = RidgePosterior(
        ratios[likely],
        probabilities[likely] / probabilities[likely].sum(),
        noise,
        reciprocal(scales),
        directions,
        singular,
        projected,
    )
    return posterior, covariance


def _shrunk_covariance(
    scales: np.ndarray, directions: np.ndarray, eigenvalues: np.ndarray, dof: int
) -> InputCovariance:
    """Shrink the correlations by OAS, which needs only their eigenvalues."""
    size = np.count_nonzero(scales)
    squares = np.sum(eigenvalues**2)
    excess = (dof + 1) * (squares - size)
    shrinkage = (squares + size**2) / max(excess, squares + size**2)
    spreads = np.sqrt((1 - shrinkage) * eigenvalues + shrinkage)
    return InputCovariance(scales, directions, spreads, float(np.sqrt(shrinkage)))
