"""Warnings of rows that share their errors, although the user has not said so.

A member that has seen a row's twin, or its neighbour in time, has seen part of its
error. Whether that flatters the score is judged by a stand-in: a kernel ridge model,
whose error on rows that are held out together has a closed form.
"""

import numpy as np
from scipy.spatial.distance import pdist, squareform

from .._tables import Encoded
from .._utils.duplicates import hash_rows
from .._utils.numbers import reciprocal
from .._utils.typing import Matrix
from ._draw import Draw
from ._leaks import share_seen, warn_of_leak
from ._record import OutOfBag

# The score flatters if the stand-in leaves this much more of the variance unexplained.
# Where errors are seen to be shared, half as much again as the model's will do, if that
# is not a trifle. benchmarks/leak_warnings.py counts the alarms.
_WIDE_GAP, _HALF_AGAIN, _TRIFLE = 0.2, 0.5, 0.05
# Fewer out-of-bag rows than this with a twin or a neighbour in the bag do no harm.
_HARMLESS = 0.2
# No column of a designed experiment has more levels, unless it fills half of its grid.
_MOST_LEVELS = 8
# Neighbours are alike from this correlation on, if chance cannot explain it.
_ALIKE, _STANDARD_ERRORS = 0.25, 3.0
_N_PERIODS = 3
_MOST_POINTS, _MOST_COLUMNS = 250, 5000
_PENALTIES = np.geomspace(1e-4, 100, 7)


def warn_of_dependence(record: OutOfBag, X: Encoded, draw: Draw) -> None:
    """Warn if repeated inputs, or neighbours in time, flatter the out-of-bag score."""
    if draw.is_leaky or X.matrix.shape[1] > _MOST_COLUMNS:
        return
    X = X if len(draw.kept) == len(X) else X[draw.kept]
    twins = np.unique(hash_rows(X.matrix, np.zeros(len(X))), return_inverse=True)[1]
    has_twins = share_seen(twins, draw.resamples) > _HARMLESS
    if not (has_twins or X.days):
        return
    fit = _Fit(record, draw)
    if has_twins and (scores := _score_new_inputs(fit, X.matrix, twins)):
        warn_of_leak(
            f"The {len(X):,} rows repeat {twins.max() + 1:,} sets of inputs, and "
            "the repeats share their errors, so the out-of-bag score flatters: "
            f"{scores} for new inputs. If the repeats measure one specimen or subject, "
            "pass groups= with its label. Ignore this if only these inputs will recur."
        )
        return
    for column, days in X.days.items():
        if scores := _score_new_period(fit, X.matrix, days):
            name = X.encoding.names[column]
            warn_of_leak(
                f"Rows that are neighbours in column {name!r} share their "
                f"errors, so the out-of-bag score flatters: {scores} for another "
                "period. Sort the rows by time and pass resampling=BlockBootstrap(), "
                "or pass groups= to keep each period together."
            )
            return


class _Fit:
    """The out-of-bag responses against the right ones, on a scale for any task."""

    def __init__(self, record: OutOfBag, draw: Draw) -> None:
        assert record.y is not None
        self.resamples = draw.resamples
        self.targets = _standardize(
            record.task.extreme_responses(record.y[draw.kept])[0]
        )
        mean = record.mean_response()[draw.kept]
        is_tested = ~np.isnan(mean[:, 0])
        mean, targets = mean[is_tested], self.targets[is_tested]
        # A response, such as a log hazard, need not be in the units of the targets.
        agreement = np.mean(_standardize(mean) * _standardize(targets), axis=0).clip(0)
        self.unexplained = 1 - float(np.mean(agreement**2))
        slope, centre = agreement * reciprocal(mean.std(axis=0)), mean.mean(axis=0)
        self.errors = [
            self.targets[test] - slope * (response - centre)
            for (_, test), response in zip(
                self.resamples, record.responses, strict=True
            )
        ]

    def flatters(self, unexplained: float, gap: float = _WIDE_GAP) -> str | None:
        """Give both figures in words, if the stand-in's is clearly worse."""
        if not unexplained > self.unexplained + gap:
            return None
        return (
            f"it explains {1 - self.unexplained:.0%} of the variation in y, against "
            f"roughly {max(1 - unexplained, 0):.0%}"
        )


def _score_new_inputs(fit: _Fit, X: Matrix, twins: np.ndarray) -> str | None:
    _, first, counts = np.unique(twins, return_index=True, return_counts=True)
    means = np.column_stack([np.bincount(twins, y) / counts for y in fit.targets.T])
    within = np.mean((fit.targets - means[twins]) ** 2)
    chosen = _spread_over(np.argsort(first))
    points = _dense(X[first[chosen]])
    levels = 1 + np.count_nonzero(np.diff(np.sort(points, axis=0), axis=0), axis=0)
    if levels.max() <= _MOST_LEVELS or np.log(levels).sum() < np.log(2 * len(first)):
        return None
    if not fit.flatters(1.0):
        return None
    errors = _held_out_errors(points, means[chosen], np.arange(len(chosen))[:, None])
    between = np.average(errors, axis=1, weights=counts[chosen]).min()
    return fit.flatters(within + between)


def _score_new_period(fit: _Fit, X: Matrix, days: np.ndarray) -> str | None:
    order = np.argsort(days, kind="stable")
    pairs = np.argsort(order) // 2
    order = order[~np.isnan(days[order])]
    if share_seen(pairs, fit.resamples) <= _HARMLESS:
        return None
    errors = np.full((len(fit.errors), *fit.targets.shape), np.nan)
    for own, error, (_, test) in zip(errors, fit.errors, fit.resamples, strict=True):
        own[test] = error
    # One member's errors on two neighbours, neither of which it has seen.
    earlier, later = errors[:, order[:-1]], errors[:, order[1:]]
    is_pair = ~np.isnan(earlier + later)[..., 0]
    is_shared = _are_alike(earlier[is_pair], later[is_pair], is_pair.any(axis=0).sum())
    # A model that follows the drift closely leaves errors that look independent.
    series = fit.targets[order]
    if not (is_shared or _are_alike(series[:-1], series[1:], len(series) - 1)):
        return None
    chosen = _spread_over(order)
    chosen = chosen[len(chosen) % _N_PERIODS :]
    rows = np.arange(len(chosen))
    periods, mixed = rows.reshape(_N_PERIODS, -1), rows.reshape(-1, _N_PERIODS).T
    folds = np.vstack([periods, mixed])
    errors = _held_out_errors(_dense(X[chosen]), fit.targets[chosen], folds)
    apart, among = errors.reshape(len(errors), 2, -1).mean(axis=2).min(axis=0)
    if is_shared:
        return fit.flatters(
            apart, np.clip(_HALF_AGAIN * fit.unexplained, _TRIFLE, _WIDE_GAP)
        )
    return fit.flatters(apart) if apart > among + _WIDE_GAP else None


def _are_alike(earlier: np.ndarray, later: np.ndarray, n_pairs: int) -> bool:
    if n_pairs <= _STANDARD_ERRORS**2:
        return False
    correlation = np.mean(_standardize(earlier) * _standardize(later))
    return bool(correlation > max(_ALIKE, _STANDARD_ERRORS / n_pairs**0.5))


def _held_out_errors(X: np.ndarray, y: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """Return squared errors by setting and by row; each row of `folds` is held out."""
    X, size = _standardize(X), X.shape[1]
    waves = np.hstack([wave(k * X) for wave in (np.sin, np.cos) for k in (0.8, 1.6)])
    straight, additive = 1 + X @ X.T / size, waves @ waves.T / size
    local = np.exp(-squareform(pdist(X, "sqeuclidean")) / (2 * size))
    errors = []
    for kernel in (straight, straight + additive, straight**2 + local):
        values, vectors = np.linalg.eigh(kernel)
        for penalty in _PENALTIES:
            scaled = vectors / (values.clip(0) + penalty)
            blocks = scaled[folds] @ vectors[folds].swapaxes(1, 2)
            residuals = np.linalg.solve(blocks, (scaled @ (vectors.T @ y))[folds])
            errors.append(np.mean(residuals**2, axis=2).ravel())
    return np.array(errors)


def _spread_over(rows: np.ndarray) -> np.ndarray:
    size = min(len(rows), _MOST_POINTS)
    return rows[np.arange(size) * len(rows) // size]


def _standardize(values: np.ndarray) -> np.ndarray:
    centred = values - values.mean(axis=0)
    centred *= reciprocal(np.abs(centred).max(axis=0))  # so that no square overflows
    return centred * reciprocal(centred.std(axis=0))


def _dense(X: Matrix) -> np.ndarray:
    return np.asarray(X if isinstance(X, np.ndarray) else X.toarray(), float)
