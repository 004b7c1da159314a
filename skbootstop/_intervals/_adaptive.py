"""Intervals that follow the noise: a conformal quantile of scaled residuals."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from .._oob._record import OutOfBag
from .._tables import Encoded, read_cells
from .._utils.numbers import weighted_quantile
from .._utils.rows import count_rows, take_rows
from .._utils.threads import one_blas_thread
from .._utils.typing import Matrix, TableLike
from ._jackknife import BATCH_ROWS, needed_share
from ._noise import Cases, InputSummary, NoiseModel, fit_noise
from ._warps import Warp

_MOST_ROWS = 20_000  # more would cost memory, and move no bound that matters


@dataclass(frozen=True, eq=False)
class TargetBand:
    """What one target's intervals need. All but the floor is on the warped scale."""

    warp: Warp
    noise: NoiseModel
    ratios: np.ndarray  # each tested row's residual over its scale
    n_effective: float
    is_never_negative: bool


@dataclass(frozen=True, eq=False)
class Adaptive:
    """The intervals of a fit. It holds no rows of X."""

    bands: list[TargetBand]
    inputs: InputSummary | None
    shares: np.ndarray  # of the tested rows' weight
    freedom: float  # of a tested row's variance among members, on average

    def predict(
        self,
        X: TableLike,
        ask: Callable[[TableLike], tuple[np.ndarray, np.ndarray]],
        level: float,
    ) -> np.ndarray:
        """Return for each row and target the prediction, and two bounds that hold it.

        `ask` gives the model's responses and its members'.
        """
        multiples = [self._multiple(band, level) for band in self.bands]
        found = np.empty((count_rows(X), len(self.bands), 3))
        for first in range(0, len(found), BATCH_ROWS):
            rows = np.arange(first, min(first + BATCH_ROWS, len(found)))
            batch = X if len(rows) == len(found) else take_rows(X, rows)
            (prediction, members), inputs = ask(batch), np.empty((len(rows), 0))
            if self.inputs is not None:
                inputs = self.inputs.apply(read_numbers(batch))
            for target, band in enumerate(self.bands):
                point = prediction[:, target]
                centre = band.warp.forward(point)
                variance = band.warp.forward(members[..., target]).var(axis=0)
                variance *= len(members) / max(len(members) - 1, 1)
                scales = band.noise.scales(
                    Cases(centre, variance, self.freedom, inputs)
                )
                reach = multiples[target] * scales * np.array([-1, 1])
                low, high = band.warp.backward(centre[:, None] + reach).T
                if band.is_never_negative:
                    low, high = np.maximum(low, 0), np.maximum(high, 0)
                low, high = np.minimum(low, point), np.maximum(high, point)
                found[rows, target] = np.column_stack((point, low, high))
        return found

    def holds(self, level: float) -> np.ndarray:
        """Tell which of the out-of-bag residuals lie within their intervals."""
        return np.array([b.ratios <= self._multiple(b, level) for b in self.bands]).T

    def floors(self) -> np.ndarray:
        """Return the value that each target never falls below."""
        return np.array([0 if b.is_never_negative else -np.inf for b in self.bands])

    def _multiple(self, band: TargetBand, level: float) -> float:
        """Return how many scales hold this share of new targets."""
        needed = needed_share(self.shares, level)
        # Rows that share a unit tell less, so the new row counts for more among them.
        needed *= (1 + 1 / band.n_effective) / (1 + self.shares @ self.shares)
        return weighted_quantile(band.ratios[None], self.shares, min(needed, 1))[0]


def fit_adaptive(
    record: OutOfBag, y: np.ndarray, numbers: "Matrix | None", warps: Sequence[Warp]
) -> Adaptive:
    """Learn the noise of each column of y. `numbers` are the inputs of all rows."""
    counts = record.counts()
    tested, pooled = np.flatnonzero(counts), np.concatenate(record.rows)
    tested = tested[:: -(-len(tested) // _MOST_ROWS)]
    weights, freedom = record.weights[tested], counts[tested] - 1
    units = np.unique(np.asarray(record.units)[tested], return_inverse=True)[1]
    summary, inputs = None, np.empty((len(tested), 0))
    if numbers is not None:
        numbers = numbers[tested]
        summary = InputSummary.fit(numbers)
        inputs = summary.apply(numbers)

    def total(values: np.ndarray) -> np.ndarray:
        return np.bincount(pooled, values, len(counts))

    responses, bands = np.concatenate(record.responses), []
    with one_blas_thread():
        for response, target, warp in zip(responses.T, y.T, warps, strict=True):
            centre = warp.forward(total(response)[tested] / counts[tested])
            warped = warp.forward(response)
            deviations = warped - total(warped)[pooled] / counts[pooled]
            variance = total(np.square(deviations))[tested] / np.maximum(freedom, 1)
            cases = Cases(centre, variance, freedom, inputs)
            residuals = warp.forward(target[tested]) - centre
            is_never_negative = bool(target[record.weights > 0].min() >= 0)
            fit = fit_noise(cases, residuals, weights, units)
            bands.append(TargetBand(warp, *fit, is_never_negative))
    return Adaptive(bands, summary, weights / weights.sum(), float(freedom.mean()))


def read_numbers(X: TableLike) -> Matrix:
    """Return checked inputs as floats, with NaN for a gap or for text."""
    return X.matrix if isinstance(X, Encoded) else read_cells(X).numbers
