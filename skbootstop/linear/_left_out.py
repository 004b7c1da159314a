"""The errors of the user's own rows, each predicted by a model that never saw it."""

from dataclasses import dataclass, replace

import numpy as np

from ._contradiction import NO_ERROR
from ._flow import GradientFlow, solve_flow
from ._fractions import ValidationFractionCurve
from ._rows import ReducedRows, reduce_rows

# Splits enough to average out a validation set's luck, and a grid that finds its stop.
_N_SPLITS, _POINTS_PER_DECADE = 10, 10
# A row whose leverage is this close to one has a direction all to itself.
_NO_SLACK = 1e-9
# Within this factor, the rows' own errors are no nearer to new rows' than the law is.
_TOLERATED_FACTOR = 2.0


@dataclass(frozen=True)
class LeftOutErrors:
    """The rows' MSE at the end of training, and at the stop of the present split."""

    at_end: float
    at_stop: float
    n_validation: int
    worst_share: float  # of the error at the end, that one row makes

    def correct(self, law: ValidationFractionCurve) -> ValidationFractionCurve:
        """Return the law's curve; if the rows belie it, a copy at their own level."""
        scale = self.at_stop / np.interp(self.n_validation, law.n_validation, law.risk)
        # Rare rows make most of the error at the end, so a low one is no evidence.
        excess = self.at_end / law.end_risk_all_rows
        if max(scale, 1 / scale, excess) <= _TOLERATED_FACTOR:
            return law
        return replace(
            law,
            best_risk_all_rows=min(float(scale * law.best_risk_all_rows), self.at_end),
            end_risk_all_rows=self.at_end,
            risk=scale * law.risk,
            best_risk=scale * law.best_risk,
        )


def leave_out(
    X: np.ndarray,
    y: np.ndarray,
    flow: GradientFlow,
    centred: bool,
    n_validation: int,
    seed: int,
) -> LeftOutErrors | None:
    """Measure both courses, unless the rows cannot be split or show no error."""
    if not 2 <= n_validation <= len(y) - 2:
        return None
    try:
        at_stop = _errors_at_stop(X, y, flow, centred, n_validation, seed).mean()
        at_end = _errors_at_end(X, y, flow, centred)
    except ValueError:  # a split left only constant columns
        return None
    if min(at_end.mean(), at_stop) <= NO_ERROR * np.var(y) or not np.ptp(y):
        return None
    worst = float(at_end.max() / at_end.sum())
    return LeftOutErrors(float(at_end.mean()), float(at_stop), n_validation, worst)


def _errors_at_end(
    X: np.ndarray, y: np.ndarray, flow: GradientFlow, centred: bool
) -> np.ndarray:
    """Return the exact leave-one-out squared errors of training to the end."""
    alpha = flow.alpha
    y = y if alpha else y - X @ flow.start  # weight decay forgets the start
    rows = _reduce(X, y, np.arange(len(y)), centred)
    y = y - rows.origin[-1]
    left, singular, _ = replace(rows, inputs=X - rows.origin[:-1]).decompose()
    slack = 1 - centred / len(y) - np.sum(left**2, axis=1)
    scaled = left / (singular**2 + alpha)
    residual, share = scaled @ (y @ left), np.sum(scaled * left, axis=1)
    # With no slack, the usual quotient is zero over zero, and this is its limit.
    usual = slack > _NO_SLACK
    residual[usual] = (y - left @ (y @ left) + alpha * residual)[usual]
    share[usual] = (slack + alpha * share)[usual]
    return (residual / share) ** 2


def _errors_at_stop(
    X: np.ndarray,
    y: np.ndarray,
    like: GradientFlow,
    centred: bool,
    size: int,
    seed: int,
) -> np.ndarray:
    """Hold out rows by turns, and score each at the stop that the others choose."""
    rng = np.random.default_rng(seed)
    totals, counts = np.zeros((2, len(y)))
    for _ in range(_N_SPLITS):
        held, train = np.split(np.argsort(counts + rng.random(len(y))), [size])
        rows = _reduce(X, y, train, centred)
        flow = solve_flow(rows, like.start, like.alpha)
        path = flow.coef(flow.dense_times(_POINTS_PER_DECADE))
        predicted = path @ (X[held] - rows.origin[:-1]).T + rows.origin[-1]
        errors = (y[held] - predicted) ** 2
        others = errors.sum(axis=1, keepdims=True) - errors
        rises = np.diff(others, axis=0, append=np.inf) >= 0
        totals[held] += errors[rises.argmax(axis=0), np.arange(size)]
        counts[held] += 1
    return totals[counts > 0] / counts[counts > 0]


def _reduce(
    X: np.ndarray, y: np.ndarray, rows: np.ndarray, centred: bool
) -> ReducedRows:
    return reduce_rows(X, y, rows, centred * np.append(X[rows].mean(0), y[rows].mean()))
