"""The test error of early stopping against the share of the rows held out."""

from dataclasses import dataclass, field
from functools import cached_property
from math import ceil

import numpy as np
from numpy.polynomial import Polynomial

from ._batch import FlowBatch, TableBatch
from ._law import BATCH_ELEMENTS, draw_rows
from ._truth import InputCovariance, KnownWeights, RidgePosterior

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
    # Analyzers that were stored without it keep their rough curve.
    smooth: bool = False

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
        if self.smooth:
            at_stop[1:] = at_best[1:] + _smooth(sizes, (at_stop - at_best)[1:])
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
        tables = TableBatch(
            blocks, self.start, weights, noise_std, self.covariance, rng
        )
        risks = []
        for n_train, rows in zip(n_trains, tables.training_sets(), strict=True):
            flows = FlowBatch(tables, rows, self.alpha)
            mean_error = n_train**-0.5 if self.centred else 0.0
            risks.append(flows.risks(self.n_rows - n_train, n_sets, mean_error, rng))
        return np.stack(risks[::-1], axis=1)


def _smooth(sizes: list[int], costs: np.ndarray) -> np.ndarray:
    """Pool the draws of all sizes, so that their own luck does not pick the best."""
    if len(sizes) <= _SMOOTHING_DEGREE or costs.min() <= 0:
        return costs
    logs = np.log(sizes)
    return np.exp(Polynomial.fit(logs, np.log(costs), _SMOOTHING_DEGREE)(logs))
