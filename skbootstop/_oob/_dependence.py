"""Finds rows that share their errors, although the user has not said so.

A member that has seen a row's copy, its repeat or its neighbour in time has seen part
of its error. Whether such rows share enough to flatter a score is judged before the
fit, by a stand-in: a kernel ridge model, whose errors on rows that are held out
together have a closed form. So all candidates of a search get the same answer.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist
from scipy.special import fdtrc
from scipy.stats import rankdata

from .._tables import Table
from .._tasks import Task
from .._utils.numbers import reciprocal, standardize
from .._utils.rows import hash_rows, is_chance, label_duplicates
from .._utils.typing import Matrix
from ._record import Dataset

# With a smaller share of rows that have a copy, or a repeat, no score moves much.
_FEW_COPIES, _FEW_REPEATS = 0.15, 0.3
# Shared error flatters if it is this share of the targets' variance, or else this share
# of the stand-in's error and no trifle. benchmarks/honesty.py counts the alarms.
_MUCH, _MUCH_OF_THE_ERROR, _TRIFLE = 0.2, 0.4, 0.02
# Chance explains it this rarely. Where it does so easily, no richer stand-in is tried.
_UNLIKELY, _ORDINARY = 0.001, 0.05
# Repeats lie within one of these shares of the median distance between rows, and twice
# as far there are few more rows. Among chance neighbours there are twice as many.
_RADII, _FEW_MORE = 0.32 / 2 ** np.arange(7), 1.5
_MOST_REPEATS = 200  # of a row, and a tenth of the rows at most
# No column of a designed experiment has more levels, unless it fills half of its grid.
_MOST_LEVELS = 8
_LEAST_ROWS, _N_PERIODS = 20, 3
_MOST_POINTS, _MOST_COLUMNS, _MOST_DIRECTIONS, _MOST_DISTANCES = 250, 5000, 32, 2**19
_USUAL_PENALTY, _PENALTIES = 0.1, np.geomspace(1e-4, 100, 7)


@dataclass(frozen=True)
class Dependence:
    """Why some rows belong together."""

    finding: str  # a sentence without its full stop
    date_column: int | None = None  # if they are neighbours in time

    def label(self, table: Table) -> np.ndarray:
        """Number any table's sets of repeats, or its dates in their order."""
        if self.date_column is None:
            return label_repeats(table.matrix)
        days = table.days[self.date_column]
        return np.unique(days, return_inverse=True, equal_nan=False)[1]


def find_dependence(
    rows: Dataset, table: Table | None, task: Task
) -> Iterator[tuple[Dependence, np.ndarray]]:
    """Yield each kind of dependence, the widest first, with its labels of the rows."""
    if table is not None and len(table) >= _LEAST_ROWS:
        yield from _find_shared_errors(rows, table, task)
    labels = _label_copies(rows.X, task.default_loss().encode(rows.y))
    if labels is not None:
        finding = (
            f"The {rows.n_rows:,} rows are exact duplicates of {labels.max() + 1:,} "
            "distinct ones"
        )
        yield Dependence(finding), labels


def label_repeats(X: Matrix) -> np.ndarray:
    """Number the sets of rows that are equal, or far closer than their neighbours."""
    labels = label_duplicates(hash_rows(X))
    points = _locate(X)[np.unique(labels, return_index=True)[1]]
    probes = points[:: max(1, len(points) ** 2 // _MOST_DISTANCES, len(points) // 50)]
    distances = cdist(probes, points)
    radii = np.median(distances[:, :_MOST_POINTS]) * _RADII
    near = np.sort(distances[(distances > 0) & (distances < radii[0])])
    n_near = np.searchsorted(near, radii) / len(probes)
    most = min(_MOST_REPEATS, len(points) / 10)
    is_fit = (n_near[1:] > _FEW_REPEATS) & (n_near[1:] <= most)
    growth = np.where(is_fit, n_near[:-1] * reciprocal(n_near[1:]), np.inf)
    if growth.min() >= _FEW_MORE:
        return labels
    radius = radii[1 + growth.argmin()]
    pairs = KDTree(points).query_pairs(radius, output_type="ndarray")
    links = sparse.coo_array((np.ones(len(pairs)), pairs.T), (len(points),) * 2)
    return connected_components(links, directed=False)[1][labels]


def _find_shared_errors(
    rows: Dataset, table: Table, task: Task
) -> Iterator[tuple[Dependence, np.ndarray]]:
    if (X := table.matrix).shape[1] > _MOST_COLUMNS:
        return
    nothing = np.zeros_like(task.extreme_responses(rows.y)[0])
    targets = standardize(task.residuals(nothing, rows.y, np.ones(len(table)))[0])
    for column, days in table.days.items():
        if _neighbours_share_errors(X, targets, days):
            name = table.encoding.names[column]
            finding = f"Rows that are neighbours in column {name!r} share their errors"
            yield (found := Dependence(finding, column)), found.label(table)
    if _repeats_share_errors(X, targets, labels := label_repeats(X)):
        finding = (
            f"The {len(table):,} rows repeat {labels.max() + 1:,} sets of inputs, "
            "exactly or nearly, and the repeats share their errors"
        )
        yield Dependence(finding), labels


def _label_copies(table: Table, targets: np.ndarray) -> np.ndarray | None:
    """Number the distinct rows, if too many recur for that to be chance."""
    matrix = table.matrix if table.encoding.readers else _as_numbers(table)
    labels = label_duplicates(hash_rows(matrix, targets))
    counts = np.bincount(labels)
    if np.mean(counts[labels] > 1) <= _FEW_COPIES or len(counts) <= _MOST_LEVELS:
        return None
    # Where inputs recur anyway, as in a designed experiment, some rounded targets do.
    if counts.min() == 1 and len(counts) > 2 * len(np.unique(hash_rows(matrix))):
        return None
    return None if is_chance(_as_numbers(table), targets, labels) else labels


def _as_numbers(table: Table) -> Matrix:
    """Return a number for each cell that is used, which equal cells share."""
    with suppress(TypeError, ValueError):
        numbers, encoding = table.cells.numbers.copy(), table.encoding
        for j, texts in table.cells.texts.items():
            numbers[:, j] = np.unique(texts, return_inverse=True)[1]
        used = np.unique(encoding.sources()) if encoding.readers else None
        return numbers if used is None else numbers[:, used]
    X = table.original
    values = np.asarray(X, dtype=object if isinstance(X, list) else None)
    if values.dtype.kind not in "biuf":  # such as documents
        hashes = [hash(repr(value)) for value in values.ravel().tolist()]
        return np.array(hashes, float).reshape(len(values), -1)
    return values.reshape(len(values), -1)


def _repeats_share_errors(X: Matrix, targets: np.ndarray, labels: np.ndarray) -> bool:
    _, first, counts = np.unique(labels, return_index=True, return_counts=True)
    if (share := np.mean(counts[labels] > 1)) <= _FEW_REPEATS:
        return False
    chosen = _spread_over(np.argsort(first), _MOST_POINTS)
    points, sizes = _dense(X[first[chosen]]), counts[chosen]
    levels = 1 + np.count_nonzero(np.diff(np.sort(points, axis=0), axis=0), axis=0)
    if levels.max() <= _MOST_LEVELS or np.log(levels).sum() < np.log(2 * len(first)):
        return False
    means = np.column_stack([np.bincount(labels, y) / counts for y in targets.T])
    freedom, is_repeated = len(labels) - len(counts), sizes > 1
    within = np.square(targets - means[labels]).mean(axis=1).sum() / freedom

    def measure(errors: np.ndarray) -> tuple[float, float, float]:
        """Analyse the variance of the repeated rows' errors."""
        squares = (sizes * np.square(errors).mean(axis=1))[is_repeated]
        shared = (squares - within).sum() / max(sizes[is_repeated].sum(), 1)
        ratio = squares.sum() / max(len(squares) * within, np.finfo(float).eps)
        return share * shared, shared + within, fdtrc(len(squares), freedom, ratio)

    folds = np.arange(len(sizes))[:, None]
    return _is_flattering(points, means[chosen], folds, measure)


def _neighbours_share_errors(X: Matrix, targets: np.ndarray, days: np.ndarray) -> bool:
    order = np.argsort(days, kind="stable")[: np.count_nonzero(~np.isnan(days))]
    if len(order) < _LEAST_ROWS or len(np.unique(days[order])) <= 2 * _N_PERIODS:
        return False
    pairs = _spread_over(order[len(order) % 2 :].reshape(-1, 2), _MOST_POINTS // 2)
    chosen = pairs[len(pairs) % _N_PERIODS :].ravel()
    is_next = np.diff(np.argsort(np.argsort(days, kind="stable"))[chosen]) == 1

    def measure(errors: np.ndarray) -> tuple[float, float, float]:
        """Compare the errors' variance with that of their steps (von Neumann)."""
        total = np.square(errors).mean()
        shared = total - np.square(np.diff(errors, axis=0)[is_next]).mean() / 2
        correlation = max(shared, 0) / (total or 1)
        return shared, total, fdtrc(1, len(errors), is_next.sum() * correlation**2)

    periods = np.arange(len(chosen)).reshape(_N_PERIODS, -1)
    return _is_flattering(_dense(X[chosen]), targets[chosen], periods, measure)


def _is_flattering(
    X: np.ndarray,
    y: np.ndarray,
    folds: np.ndarray,
    measure: Callable[[np.ndarray], tuple[float, float, float]],
) -> bool:
    """Judge by the best stand-in's shared error, its whole error and their chance."""
    best = None
    for errors in _held_out_errors(X, y, folds):
        tried = errors if best is None else [best, *errors]
        best = min(tried, key=lambda each: np.square(each).sum())
        shared, total, chance = measure(best)
        if not (chance < _ORDINARY and shared > _TRIFLE):
            return False
    return chance < _UNLIKELY and shared > min(_MUCH, _MUCH_OF_THE_ERROR * total)


def _held_out_errors(
    X: np.ndarray, y: np.ndarray, folds: np.ndarray
) -> Iterator[list[np.ndarray]]:
    """Yield ever richer kernels' errors by penalty; a row of `folds` is held out."""
    X, size = standardize(X), X.shape[1]

    def errors(kernel: np.ndarray, penalty: float) -> np.ndarray:
        inverse = np.linalg.inv(kernel + penalty * np.eye(len(X)))
        blocks = inverse[folds[:, :, None], folds[:, None]]
        return np.linalg.solve(blocks, (inverse @ y)[folds]).reshape(y.shape)

    straight = 1 + X @ X.T / size
    yield [errors(straight, _USUAL_PENALTY)]
    X = standardize(rankdata(X, axis=0))  # as a dose acts by its logarithm
    waves = np.hstack([wave(k * X) for wave in (np.sin, np.cos) for k in (0.8, 1.6)])
    local = np.exp(-cdist(X, X, "sqeuclidean") / (2 * size))
    for kernel in (straight, straight + waves @ waves.T / size, straight**2 + local):
        yield [errors(kernel, penalty) for penalty in _PENALTIES]


def _locate(X: Matrix) -> np.ndarray:
    """Standardize the rows, and project wide ones, which roughly keeps distances."""
    sample = _dense(X[_spread_over(np.arange(X.shape[0]), _MOST_POINTS)])
    spans = reciprocal(np.ptp(sample, axis=0))
    scales = spans * reciprocal(((sample - sample[0]) * spans).std(axis=0))
    # Standardized, rare labels would lie so far apart that their rows seem repeats.
    is_flag = ((sample == sample.min(axis=0)) | (sample == sample.max(axis=0))).all(0)
    scales = np.where(is_flag, spans, scales)
    if len(scales) <= _MOST_DIRECTIONS:
        return (_dense(X) - sample[0]) * scales
    directions = np.random.default_rng(0).normal(size=(len(scales), _MOST_DIRECTIONS))
    return X @ (scales[:, None] * directions)


def _spread_over(rows: np.ndarray, most: int) -> np.ndarray:
    size = min(len(rows), most)
    return rows[np.arange(size) * len(rows) // size]


def _dense(X: Matrix) -> np.ndarray:
    return np.asarray(X if isinstance(X, np.ndarray) else X.toarray(), float)
