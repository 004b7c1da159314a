"""The simulated test error of early stopping against the share of rows held out."""

from dataclasses import dataclass, field
from functools import cached_property
from math import ceil

import numpy as np
from numpy.polynomial import Polynomial

from .._utils.numbers import reciprocal
from ._flow import (
    ROUNDING,
    TIME_CONSTANTS_TO_BEGIN,
    TIME_CONSTANTS_TO_CONVERGE,
    decay,
    unit_length,
)
from ._law import BATCH_ELEMENTS, draw_rows, first_stop, value_at_root
from ._rows import relative_rounding, triangle
from ._truth import InputCovariance, KnownWeights, RidgePosterior

# Only mean errors are wanted, and they change by under 0.2% on a finer grid.
_POINTS_PER_DECADE = 10
# Up to this size, a rare validation set that stops far too soon can decide the mean.
_FEW_ROWS = 30
# The error is flat about its minimum, so round shares come close enough to it.
_PERCENTAGES = (1, 2, 3, 5, 7, 10, 15, 20, 25, 30, 40, 50, 60, 70, 80, 90)
# A validation set costs far less to draw than a flow, so each flow meets several.
_SETS_PER_TABLE = 8
# Large tables are slow to factor but differ little from draw to draw. So they get
# fewer draws, down to a least number, and more validation sets each, up to a most.
_OPERATIONS_PER_DRAW = 10_000
_LEAST_TABLES, _MOST_SETS = 16, 32
# About as many times as a flow is followed at; it only sizes the batches.
_TYPICAL_TIMES = 100
# The cost of luck is close to a power of the validation size, and bends slowly.
_SMOOTHING_DEGREE = 4


class _TableBatch:
    """Simulated tables along the first axis, whose rows join the training set by turns.

    Each of ``blocks`` holds some standard normal rows, with the noise last. Weights
    never leave the span of the rows and the start, so everything is put in a basis of
    that span once, and the later work does not grow with the number of columns.
    """

    def __init__(
        self,
        blocks: list[np.ndarray],
        start: np.ndarray,
        true_weights: np.ndarray,
        noise_std: np.ndarray,
        covariance: InputCovariance,
        rng: np.random.Generator,
    ) -> None:
        normal = np.hstack(blocks)
        inputs = covariance.colour(normal[..., :-1])
        target = np.einsum("dij,dj->di", inputs, true_weights)
        target += noise_std[:, None] * normal[..., -1]
        starts = np.broadcast_to(start, inputs[:, :1].shape)
        basis = np.linalg.qr(np.hstack([inputs, starts]).swapaxes(1, 2))[0]

        ends = np.cumsum([block.shape[1] for block in blocks])
        # The same blocks, as inputs in that basis with the target last.
        self.blocks = np.split(np.dstack([inputs @ basis, target]), ends[:-1], axis=1)
        self.start, self.noise_std = start @ basis, noise_std
        vectors = np.hstack([basis.swapaxes(1, 2), (true_weights - start)[:, None]])
        whitened = triangle(covariance.whiten(vectors).swapaxes(1, 2))
        # The whitened image of each basis vector, and of the error at the start.
        self.images, self.first_error = np.split(whitened, [-1], axis=-1)
        # The direction of the error in the training means, noise included.
        self.mean_direction = rng.standard_normal((len(basis), whitened.shape[1] + 1))


class _FlowBatch:
    """A gradient flow for one training set of each table.

    ``errors`` and ``headings`` are whitened, have one column for each time, and take
    the noise as a last coordinate. So a new row is standard normal, and the test MSE
    is a squared length.
    """

    def __init__(self, tables: _TableBatch, rows: np.ndarray, alpha: float) -> None:
        modes, rates, amplitudes = _solve_flows(rows, tables.start, alpha)
        moves = tables.images @ modes.swapaxes(1, 2) * amplitudes[:, None]
        exponents, leads = _time_grids(rates, amplitudes != 0)
        errors = tables.first_error - moves @ np.expm1(-exponents)
        headings = -(moves * rates[:, None]) @ decay(leads)
        noise = np.broadcast_to(tables.noise_std[:, None, None], errors[:, :1].shape)
        self._mean_direction = tables.mean_direction
        self.errors = np.hstack([errors, noise])
        self.headings = np.hstack([headings, np.zeros_like(noise)])

    def risks(
        self,
        n_validation: int,
        n_sets: int,
        mean_error: float,
        rng: np.random.Generator,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return each flow's mean test MSE at the stop, and that at its best point.

        With no validation rows, the stop is the end of the flow.
        """
        # Rows centred on the training means are off centre by those means' error.
        offset = mean_error * self._mean_direction
        bias = np.einsum("di,dit->dt", offset, self.errors)
        risks = np.sum(self.errors**2, axis=1) + bias**2
        if n_validation == 0:
            return risks[:, -1], risks.min(axis=1)

        # Large validation sets are slow to draw but stop alike, so fewer will do.
        n_sets = max(1, n_sets * _FEW_ROWS // max(n_validation, _FEW_ROWS))
        total = np.zeros(len(risks))
        for _ in range(n_sets):
            rows = draw_rows(n_validation, offset, rng)
            descent = np.einsum("dit,dit->dt", rows @ self.headings, rows @ self.errors)
            total += value_at_root(risks, descent, first_stop(descent))
        return total / n_sets, risks.min(axis=1)


def _solve_flows(
    rows: np.ndarray, start: np.ndarray, alpha: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the modes, rates and amplitudes that ``solve_flow`` would, stacked."""
    inputs, target = rows[..., :-1], rows[..., -1]
    left, singular, modes = np.linalg.svd(inputs, full_matrices=False)
    seen = singular > relative_rounding(*inputs.shape[1:]) * singular[:, :1]
    rates = singular**2 + alpha
    goal = singular * np.einsum("di,dik->dk", target, left) * reciprocal(rates)
    origin = seen * np.einsum("dkj,dj->dk", modes, start)

    # Only weight decay acts on the part of the start that no training row sees.
    unseen = start - np.einsum("dk,dkj->dj", origin, modes)
    length = np.linalg.norm(unseen, axis=1)
    length *= (alpha > 0) & (length > ROUNDING * np.linalg.norm(start, axis=1))
    return (
        np.hstack([modes, unit_length(unseen)[:, None]]),
        np.column_stack([rates, np.full(len(rows), alpha)]),
        np.column_stack([origin - seen * goal, length]),
    )


def _time_grids(rates: np.ndarray, used: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return rate times time for each mode, and its lead over the slowest mode's."""
    fastest = rates.max(axis=1, keepdims=True)
    slowest = np.where(used, rates, fastest).min(axis=1, keepdims=True)
    first = TIME_CONSTANTS_TO_BEGIN / fastest
    last = TIME_CONSTANTS_TO_CONVERGE / slowest
    n_times = int(_POINTS_PER_DECADE * np.log10(last / first).max())
    times = np.geomspace(first, last, n_times, axis=-1)
    times = np.dstack([np.zeros_like(first), times])
    return rates[..., None] * times, (rates - slowest).clip(0)[..., None] * times


@dataclass(frozen=True, eq=False)
class ValidationFractionCurve:
    """The expected test error for each way to share out a fixed number of rows.

    It is returned by
    :meth:`~skbootstop.LinearEarlyStopAnalyzer.validation_fraction_curve`, not built
    by hand. Every error is a test MSE, noise included, averaged over tables like the
    one that was fitted, or measured on its own rows where those belie the simulation.

    Attributes
    ----------
    n_rows : int
        The number of rows to share out.
    best_fraction : float
        The fraction at which `risk` is lowest.
    best_risk_all_rows : float
        The error if all rows are trained on, and training stops at its truly best
        point. No rule for stopping can do better.
    end_risk_all_rows : float
        The error if all rows are trained on until the weights converge. With about
        as many rows as columns and no weight decay it is huge, and only rough.
    fractions : ndarray of shape (n_fractions,)
        The shares of the rows held out, in increasing order.
    n_validation : ndarray of shape (n_fractions,)
        The number of rows that each of them holds out.
    risk : ndarray of shape (n_fractions,)
        The error if the other rows are trained on, and the held-out rows stop it.
        Its excess over `best_risk` is smoothed across the fractions.
    best_risk : ndarray of shape (n_fractions,)
        The error if that training stopped at its truly best point instead. It rises
        with the fraction by what the lost training rows cost.
    """

    n_rows: int
    best_fraction: float
    best_risk_all_rows: float
    end_risk_all_rows: float
    fractions: np.ndarray = field(repr=False)
    n_validation: np.ndarray = field(repr=False)
    risk: np.ndarray = field(repr=False)
    best_risk: np.ndarray = field(repr=False)


@dataclass(frozen=True, eq=False)
class SplitSimulation:
    """Tables like the user's, as all its rows describe it, split in every way."""

    weights: KnownWeights | RidgePosterior
    covariance: InputCovariance
    start: np.ndarray
    alpha: float
    centred: bool
    n_rows: int
    n_draws: int
    seed: int

    @cached_property
    def curve(self) -> ValidationFractionCurve:
        # Rounded up as train_test_split does. Of equal splits the last fraction stays.
        fractions = {ceil(p / 100 * self.n_rows): p / 100 for p in _PERCENTAGES}
        sizes = [size for size in fractions if self.n_rows - size >= 2]

        width = len(self.start) + 1
        rank = min(self.n_rows, width)
        affordable = self.n_draws * _OPERATIONS_PER_DRAW // (rank**2 * width)
        n_tables = max(_LEAST_TABLES, min(self.n_draws // _SETS_PER_TABLE, affordable))
        n_sets = min(ceil(self.n_draws / n_tables), _MOST_SETS)
        batch = max(1, BATCH_ELEMENTS // (rank * max(width, _TYPICAL_TIMES)))

        rng = np.random.default_rng(self.seed)
        batches = [
            self._draw_risks(min(batch, n_tables - done), [0, *sizes], n_sets, rng)
            for done in range(0, n_tables, batch)
        ]
        at_stop, at_best = np.concatenate(batches, axis=-1).mean(axis=-1)
        at_stop[1:] = at_best[1:] + self._smooth(sizes, (at_stop - at_best)[1:])
        return ValidationFractionCurve(
            n_rows=self.n_rows,
            best_fraction=fractions[sizes[np.argmin(at_stop[1:])]],
            best_risk_all_rows=float(at_best[0]),
            end_risk_all_rows=float(at_stop[0]),
            fractions=np.array([fractions[size] for size in sizes]),
            n_validation=np.array(sizes),
            risk=at_stop[1:],
            best_risk=at_best[1:],
        )

    def _draw_risks(
        self, n_tables: int, sizes: list[int], n_sets: int, rng: np.random.Generator
    ) -> np.ndarray:
        """Return the error at the stop and at the best point, by size and by table.

        Each training set is the last one and some more rows, so that most of a
        table's luck is the same for every size, and cancels between them.
        """
        weights, noise_std = self.weights.draw(n_tables, rng)
        weights = np.broadcast_to(weights, (n_tables, len(self.start)))
        noise_std = np.broadcast_to(noise_std, n_tables)
        n_trains = [self.n_rows - size for size in reversed(sizes)]
        means = np.zeros((n_tables, len(self.start) + 1))
        # Centring uses up one row.
        added = np.diff(n_trains, prepend=int(self.centred)).tolist()
        blocks = [draw_rows(n_rows, means, rng) for n_rows in added]
        tables = _TableBatch(
            blocks, self.start, weights, noise_std, self.covariance, rng
        )
        risks, rows = [], tables.blocks[0][:, :0]
        for n_train, block in zip(n_trains, tables.blocks, strict=True):
            rows = triangle(rows, block)
            flows = _FlowBatch(tables, rows, self.alpha)
            mean_error = n_train**-0.5 if self.centred else 0.0
            risks.append(flows.risks(self.n_rows - n_train, n_sets, mean_error, rng))
        return np.stack(risks[::-1], axis=1)

    def _smooth(self, sizes: list[int], costs: np.ndarray) -> np.ndarray:
        """Pool all sizes' draws, so that their own luck does not pick the best."""
        if len(sizes) <= _SMOOTHING_DEGREE or costs.min() <= 0:
            return costs
        logs = np.log(sizes)
        return np.exp(Polynomial.fit(logs, np.log(costs), _SMOOTHING_DEGREE)(logs))
