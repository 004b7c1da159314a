"""The distribution of the stop over all validation sets of one size."""

from dataclasses import dataclass, field

import numpy as np
from scipy.special import ndtr

from .._utils.numbers import reciprocal
from .._utils.validation import check_memory
from ._flow import ErrorAlongFlow, GradientFlow, unit_length
from ._truth import InputCovariance, KnownWeights, RidgePosterior

# Neighbouring times are then 8% apart, and a stop is interpolated between them.
_POINTS_PER_DECADE = 30
# A direction that holds less of the flow than this cannot move a stop.
_SUBSPACE_TOLERANCE = 1e-8
# Arrays of this many numbers, 4 MB, are quick to work on and spare memory.
BATCH_ELEMENTS = 2**19


@dataclass(frozen=True, eq=False)
class StoppingLaw:
    """Where validation sets of one size stop a given path, and at what cost.

    It is returned by :meth:`~skbootstop.LinearEarlyStopAnalyzer.stopping_law`, not
    built by hand. The arrays follow the analyzer's ``times_``. Whatever part of the
    truth is unknown has been averaged over.

    Attributes
    ----------
    n_validation : int
        The number of validation rows.
    prob_no_start : float
        The probability that the validation error rises from the first step.
    prob_no_stop : float
        The probability that it falls until the weights have converged.
    excess_risk : float
        The expected test MSE at the stop, less that at the path's truly best point.
    best_risk : float
        The expected test MSE at that best point, noise included.
    cdf : ndarray of shape (n_times,)
        The probability of having stopped by each time. It runs from
        `prob_no_start` to ``1 - prob_no_stop``.
    approx_density : ndarray of shape (n_times,)
        The Gaussian density of the validation weights at the plane, which
        approximates that of the stop (Dodier's Eq. 16, with a unit normal). It need
        not integrate to one or less.
    approx_survival : ndarray of shape (n_times,)
        The mass of validation weights beyond the plane, which approximates
        ``1 - cdf`` but ignores earlier crossings.
    """

    n_validation: int
    prob_no_start: float
    prob_no_stop: float
    excess_risk: float
    best_risk: float
    cdf: np.ndarray = field(repr=False)
    approx_density: np.ndarray = field(repr=False)
    approx_survival: np.ndarray = field(repr=False)


@dataclass(frozen=True, eq=False)
class StoppingModel:
    """All that the law depends on, apart from the validation size."""

    flow: GradientFlow
    weights: KnownWeights | RidgePosterior
    covariance: InputCovariance
    # Standard error of the training means, in units of one row's deviation.
    mean_error: float
    times: np.ndarray
    n_draws: int
    seed: int

    def find_best(self) -> tuple[float, int]:
        """Return when the expected test error is lowest, and how many minima it has."""
        flow, whiten = self.flow, self.covariance.whiten
        # The posterior's spread adds the same error everywhere, so its mean decides.
        miss = whiten(self.weights.mean - flow.end)
        risk = ErrorAlongFlow(flow, whiten(flow.modes), miss)
        minima = np.minimum(risk.minima(), flow.end_time)
        risks = np.sum(risk.residual(minima) ** 2, axis=-1)
        return float(minima[risks.argmin()]), len(minima)


class _WhitenedFlow:
    """The flow in the few whitened coordinates that it spans, measured from its end.

    Here the inputs are standard normal, and the test error is a squared distance.
    """

    def __init__(self, model: StoppingModel) -> None:
        self.flow = flow = model.flow
        coarse = flow.dense_times(_POINTS_PER_DECADE)
        self.grid = np.union1d(model.times, coarse)
        self.reported = np.searchsorted(self.grid, model.times)

        span, images = np.linalg.qr(model.covariance.whiten(flow.modes).T)
        samples = np.vstack([flow.heading(coarse), flow.remaining(coarse)]) @ images.T
        _, singular, rotation = np.linalg.svd(unit_length(samples), full_matrices=False)
        self.n_dims = max(1, int(np.sum(singular > _SUBSPACE_TOLERANCE)))
        self.basis = span @ rotation[: self.n_dims].T
        self.mode_images = images.T @ rotation[: self.n_dims].T

        self.points = self.at(self.grid)
        headings = flow.heading(self.grid)
        whitened = headings @ self.mode_images
        self.headings = unit_length(whitened)
        normals = headings[self.reported] @ model.covariance.times(flow.modes)
        # Turns a distance from the plane in whitened units into one between weights.
        self.to_weight_units = np.linalg.norm(normals, axis=1) * reciprocal(
            np.linalg.norm(whitened[self.reported], axis=1)
        )

        # heading' W point is linear in the upper triangle of a symmetric W, so one
        # matrix product evaluates it for every draw at every time.
        check_memory(
            16 * len(self.grid) * self.n_dims**2,
            f"The stopping law at n_times={len(model.times)}",
        )
        self.upper = first, second = np.triu_indices(self.n_dims)
        self.products = self.headings[:, first] * self.points[:, second]
        self.products += self.headings[:, second] * self.points[:, first]
        self.products[:, first == second] /= 2

    def at(self, times: np.ndarray) -> np.ndarray:
        return self.flow.remaining(times) @ self.mode_images


class _TruthDraws:
    """A batch of draws of the truth, in the coordinates of a whitened flow.

    The error of the weights outside the flow's subspace acts on a validation set
    just as noise does. Both go into one extra, last coordinate.
    """

    def __init__(
        self,
        model: StoppingModel,
        flow: _WhitenedFlow,
        size: int,
        rng: np.random.Generator,
    ) -> None:
        self.flow = flow
        weights, noise_std = model.weights.draw(size, rng)
        error = model.covariance.whiten(weights - model.flow.end)
        inside = error @ flow.basis
        outside = np.sum(error**2, axis=1) - np.sum(inside**2, axis=1)
        self.noise_std = noise_std[:, None]
        self.descent = inside @ flow.headings.T
        self.descent -= np.sum(flow.points * flow.headings, axis=1)

        self.truth = np.empty((size, flow.n_dims + 1))
        self.truth[:, :-1] = inside
        self.truth[:, -1] = np.sqrt(outside.clip(0) + noise_std**2)
        # Rows centred on the training means are off centre by those means' error.
        self.offset = model.mean_error * rng.standard_normal(self.truth.shape)

    def risk(self, times: np.ndarray) -> np.ndarray:
        """Test MSE of each draw at its own time."""
        error = self.truth.copy()
        error[:, :-1] -= self.flow.at(times)
        return np.sum(error**2, axis=1) + np.sum(error * self.offset, axis=1) ** 2

    def best_risk(self) -> np.ndarray:
        """Lowest test MSE of each draw along the flow."""
        flow, offset = self.flow, self.offset[:, :-1]
        bias = np.sum(self.truth * self.offset, axis=1, keepdims=True)
        bias = bias - offset @ flow.points.T
        risks = bias**2 - 2 * self.truth[:, :-1] @ flow.points.T
        lowest = np.argmin(risks + np.sum(flow.points**2, axis=1), axis=1)
        descent = self.descent + bias * (offset @ flow.headings.T)
        after = lowest + (descent[np.arange(len(lowest)), lowest] > 0)
        return self.risk(value_at_root(flow.grid, descent, after))

    def validation_descent(self, n_rows: int, rng: np.random.Generator) -> np.ndarray:
        """Draw a validation set for each truth; positive while its error falls."""
        rows = draw_rows(n_rows, self.offset, rng)
        scatter = rows.transpose(0, 2, 1) @ rows
        cross_products = np.einsum("dij,dj->di", scatter[:, :-1], self.truth)
        first, second = self.flow.upper
        curvature = scatter[:, first, second] @ self.flow.products.T
        return cross_products @ self.flow.headings.T - curvature

    def approximations(self, n_rows: int) -> np.ndarray:
        """Eq. 16 and the half-space mass, averaged over the batch."""
        precision = np.sqrt(float(n_rows)) / self.noise_std
        z = precision * self.descent[:, self.flow.reported]
        density = precision * np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi)
        # Where training changes no prediction there is no plane and no going on.
        survival = ndtr(z).mean(axis=0) * (self.flow.to_weight_units > 0)
        return np.array([density.mean(axis=0) * self.flow.to_weight_units, survival])


def simulate_law(model: StoppingModel, n_validation: int) -> StoppingLaw:
    """Simulate the first crossing, at a cost that does not grow with the size."""
    flow = _WhitenedFlow(model)
    # With a stream of its own, the truth is drawn alike for every validation size.
    truth_rng, rows_rng = np.random.default_rng(model.seed).spawn(2)
    n_grid = len(flow.grid)
    widest = max(n_grid, (flow.n_dims + 1) ** 2, len(model.flow.end))
    batch = max(64, BATCH_ELEMENTS // widest)

    counts = np.zeros(n_grid + 1, dtype=int)
    approximations = np.zeros((2, len(model.times)))
    best_total = excess_total = 0.0
    for done in range(0, model.n_draws, batch):
        size = min(batch, model.n_draws - done)
        truths = _TruthDraws(model, flow, size, truth_rng)
        descent = truths.validation_descent(n_validation, rows_rng)
        after = first_stop(descent)
        counts += np.bincount(after, minlength=n_grid + 1)

        at_stop = truths.risk(value_at_root(flow.grid, descent, after))
        at_best = np.minimum(truths.best_risk(), at_stop)
        best_total += at_best.sum()
        excess_total += (at_stop - at_best).sum()
        approximations += size * truths.approximations(n_validation)

    cdf = np.cumsum(counts)[flow.reported] / model.n_draws
    density, survival = approximations / model.n_draws
    return StoppingLaw(
        n_validation=n_validation,
        prob_no_start=float(cdf[0]),
        prob_no_stop=float(counts[-1] / model.n_draws),
        excess_risk=float(excess_total / model.n_draws),
        best_risk=float(best_total / model.n_draws),
        cdf=cdf,
        approx_density=density,
        approx_survival=survival,
    )


def first_stop(descent: np.ndarray) -> np.ndarray:
    """Return where each row's descent has first ended, or else the row's length."""
    stopped = descent <= 0
    return np.where(stopped.any(axis=1), stopped.argmax(axis=1), descent.shape[1])


def value_at_root(
    values: np.ndarray, descent: np.ndarray, after: np.ndarray
) -> np.ndarray:
    """Interpolate the values where each row's descent ends, just before ``after``."""
    last = descent.shape[1] - 1
    around = np.arange(len(descent)), np.clip([after - 1, after], 0, last)
    before, beyond = descent[around]
    early, late = np.broadcast_to(values, descent.shape)[around]
    return early + np.clip(before * reciprocal(before - beyond), 0, 1) * (late - early)


def draw_rows(n_rows: int, means: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw a few rows with the sums of squares of ``n_rows`` from ``N(mean, I)``.

    There is one set for each mean. Bartlett's triangular factor gives the scatter
    about the sample mean, also with fewer rows than columns, and one more row stands
    for that mean.
    """
    size, n_dims = means.shape
    rank = min(n_rows - 1, n_dims)
    factor = np.zeros((size, rank + 1, n_dims))
    rows, columns = np.triu_indices(rank, k=1, m=n_dims)
    factor[:, rows, columns] = rng.standard_normal((size, len(rows)))
    diagonal = np.arange(rank)
    dof = n_rows - 1.0 - diagonal
    factor[:, diagonal, diagonal] = np.sqrt(rng.chisquare(dof, (size, rank)))
    factor[:, -1] = rng.normal(np.sqrt(float(n_rows)) * means)
    return factor
