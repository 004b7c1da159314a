"""Many simulated training sets at once, each followed along its flow and stopped."""

from collections.abc import Iterator

import numpy as np

from .._utils.numbers import reciprocal
from ._flow import ROUNDING, TIME_CONSTANTS_TO_BEGIN, TIME_CONSTANTS_TO_CONVERGE, decay
from ._law import draw_rows
from ._rows import relative_rounding, unit_length
from ._truth import InputCovariance

# Only mean errors are wanted, and they change by under 0.2% on a finer grid.
_POINTS_PER_DECADE = 10
# Up to this size, a rare validation set that stops far too soon can decide the mean.
_FEW_ROWS = 30


class TableBatch:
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
        basis = np.linalg.qr(_transpose(np.hstack([inputs, starts])))[0]

        self._rows = np.dstack([inputs @ basis, target])
        self._ends = np.cumsum([block.shape[1] for block in blocks])
        self.start, self.noise_std = start @ basis, noise_std
        vectors = np.hstack([_transpose(basis), (true_weights - start)[:, None]])
        whitened = _triangles(_transpose(covariance.whiten(vectors)))
        # The whitened image of each basis vector, and of the error at the start.
        self.images, self.first_error = np.split(whitened, [-1], axis=-1)
        # The direction of the error in the training means, noise included.
        self.mean_direction = rng.standard_normal((len(basis), whitened.shape[1] + 1))

    def training_sets(self) -> Iterator[np.ndarray]:
        """Yield the rows after each block, target last, rotated into as few as fit."""
        rows = self._rows[:, :0]
        for block in np.split(self._rows, self._ends[:-1], axis=1):
            rows = _triangles(np.hstack([rows, block]))
            yield rows


class FlowBatch:
    """A gradient flow for one training set of each table.

    ``errors`` and ``headings`` are whitened, have one column for each time, and take
    the noise as a last coordinate. So a new row is standard normal, and the test MSE
    is a squared length.
    """

    def __init__(self, tables: TableBatch, rows: np.ndarray, alpha: float) -> None:
        modes, rates, amplitudes = _solve_flows(rows, tables.start, alpha)
        moves = tables.images @ _transpose(modes) * amplitudes[:, None]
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
            total += _value_at_stop(risks, descent)
        return total / n_sets, risks.min(axis=1)


def _transpose(matrices: np.ndarray) -> np.ndarray:
    return matrices.swapaxes(1, 2)


def _triangles(matrices: np.ndarray) -> np.ndarray:
    return np.asarray(np.linalg.qr(matrices, mode="r"))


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


def _value_at_stop(values: np.ndarray, descent: np.ndarray) -> np.ndarray:
    """Interpolate each row of values where its descent first ends, or take its last."""
    stopped, last = descent <= 0, descent.shape[1] - 1
    after = np.where(stopped.any(axis=1), stopped.argmax(axis=1), last + 1)
    around = np.arange(len(values)), np.clip([after - 1, after], 0, last)
    (before, beyond), (early, late) = descent[around], values[around]
    return early + (late - early) * before * reciprocal(before - beyond)
