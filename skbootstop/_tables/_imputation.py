"""The distribution of the training rows, and the imputation of unknown cells from it.

The draws are fixed, so a row's answer depends neither on chance nor on other rows.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import chdtri, ndtri, softmax

from .._utils.numbers import choose_shrinkage, one_blas_thread, reciprocal, varies
from .._utils.typing import Matrix
from ._kind import GAP, NEW_LABEL
from ._table import Encoding, Table

# A gaussian holds a direction for each row or each column, whichever are fewer. So that
# its size stays linear in the columns, a wide table is summed up by fewer rows.
_MOST_ROWS, _MOST_DIRECTIONS, _LEAST_DIRECTIONS, _MOST_ENTRIES = 1000, 300, 30, 2**21
_SPARSE_COLUMNS = 300  # the fullest; any other is nearly always zero
_JUDGED_ROWS = 100  # enough to choose the shrinkage
_LEAST_VARIANCE = 1e-9  # of a direction; a smaller one drowns in rounding
_EXACT = 1e-6  # the most that an exact tie, as of a total to its parts, is loosened by
_N_FOLDS = 10


class Conditional(NamedTuple):
    """Some columns given the others. Off these directions they have the floor."""

    mean: np.ndarray  # for each row
    directions: np.ndarray
    variances: np.ndarray


@dataclass(frozen=True, eq=False)
class Gaussian:
    """The mean and a shrunk covariance of those columns of a matrix that vary."""

    columns: np.ndarray
    mean: np.ndarray
    scale: np.ndarray
    directions: np.ndarray  # orthonormal rows, among the standardized columns
    variances: np.ndarray  # along them
    floor: float  # the variance along any other

    def standardize(self, matrix: Matrix) -> np.ndarray:
        """Return the Gaussian's columns, with a mean of 0 and a variance of 1."""
        return (dense_columns(matrix, self.columns) - self.mean) / self.scale

    def pulls(self, Z: np.ndarray) -> np.ndarray:
        """Multiply standardized rows by the inverse covariance."""
        along = Z @ self.directions.T * self._shares()
        return (Z - along @ self.directions) / self.floor

    def precisions(self) -> np.ndarray:
        """Return one over each column's variance, given all the others."""
        return (1 - self._shares() @ np.square(self.directions)) / self.floor

    def covariance(self, own: np.ndarray) -> np.ndarray:
        """Return that of a few columns."""
        part = self.directions[:, own]
        common = (part.T * (self.variances - self.floor)) @ part
        return common + self.floor * np.eye(len(own))

    def given_rest(self, Z: np.ndarray, own: np.ndarray) -> Conditional:
        """Infer some columns of standardized rows from the others."""
        part = self.directions[:, own] * np.sqrt(self._shares())[:, None]
        _, singular, directions = np.linalg.svd(part, full_matrices=False)
        variances = self.floor / (1 - singular**2)
        Z = Z.copy()
        Z[:, own] = 0
        pulls = self.pulls(Z)[:, own]
        along = pulls @ directions.T * (variances - self.floor)
        mean = -self.floor * pulls - along @ directions
        return Conditional(mean, directions, variances)

    def _shares(self) -> np.ndarray:
        return 1 - self.floor / self.variances


def dense_columns(matrix: Matrix, columns: np.ndarray) -> np.ndarray:
    """Return some columns, which are distinct and in order."""
    if not isinstance(matrix, np.ndarray):
        return matrix[:, columns].toarray()
    return matrix if len(columns) == matrix.shape[1] else matrix.take(columns, 1)


def fit_gaussian(matrix: Matrix, units: np.ndarray) -> tuple[Gaussian, np.ndarray]:
    """Return it, and the rows' squared distances from one without their units."""
    columns = np.arange(matrix.shape[1])
    if not isinstance(matrix, np.ndarray):
        n_stored = np.bincount(matrix.indices, minlength=len(columns))
        columns = np.sort(np.argsort(-n_stored, kind="stable")[:_SPARSE_COLUMNS])
    most = _MOST_ROWS
    if len(columns) > _MOST_DIRECTIONS:
        most = _MOST_ENTRIES // len(columns)
        most = min(max(most, _LEAST_DIRECTIONS), _MOST_DIRECTIONS)
    # At random, since every so-manieth row of a design may be alike.
    rows = np.random.default_rng(0).permutation(len(units))[:most]
    X, n_rows = dense_columns(matrix[rows], columns), len(rows)
    low, high = X.min(axis=0), X.max(axis=0)
    is_kept = varies(low, high)
    low, span = low[is_kept], (high - low)[is_kept]
    Z = (X[:, is_kept] - low) / span  # whose squares cannot overflow
    mean, deviation = Z.mean(axis=0), Z.std(axis=0)
    Z = (Z - mean) / deviation
    singular, directions = _decompose(Z)
    shrinkage, floor, along, dof = 1.0, 1.0, Z @ directions.T, n_rows - 1
    if len(singular):
        sample = along[:_JUDGED_ROWS]
        shrinkage, floor = choose_shrinkage(singular, sample, Z.shape[1], n_rows, dof)
    floor = max(floor, min(shrinkage, _EXACT), _LEAST_VARIANCE)
    row_share = (1 - shrinkage) / dof
    variances = row_share * singular**2 + max(shrinkage, floor)
    mean, scale = low + mean * span, deviation * span
    gaussian = Gaussian(columns[is_kept], mean, scale, directions, variances, floor)
    whitened = along / np.sqrt(variances)
    return gaussian, _held_out_distances(whitened, row_share, units[rows])


def _decompose(Z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the singular values that are not zero, and their directions."""
    is_wide = Z.shape[1] > len(Z)
    squares, vectors = np.linalg.eigh(Z @ Z.T if is_wide else Z.T @ Z)
    is_real = squares > _LEAST_VARIANCE * len(Z)
    singular, vectors = np.sqrt(squares[is_real]), vectors[:, is_real].T
    return singular, vectors @ Z / singular[:, None] if is_wide else vectors


def _held_out_distances(
    whitened: np.ndarray, row_share: float, units: np.ndarray
) -> np.ndarray:
    """Take each fold out by Woodbury's identity, so that nothing is fitted again."""
    distances = []
    folds = np.unique(units, return_inverse=True)[1] % _N_FOLDS
    for fold in np.unique(folds):
        gram = whitened[folds == fold] @ whitened[folds == fold].T
        left = (1 + _LEAST_VARIANCE) * np.eye(len(gram)) - row_share * gram
        distances.append(np.linalg.solve(left, gram).diagonal())
    return np.concatenate(distances)


# A row is unfamiliar at twice the level that one training row in a hundred reaches.
_MARGIN, _QUANTILE = 2.0, 0.99
_RAREST = 1e-3  # a distance that Gaussian rows reach more often is ordinary
# How far outside its column a number or a date may lie, in spans of the column. A
# number keeps within so many lengths of the tail on its side, too.
_REACH, _DATE_REACH, _TAILS = 1.0, 0.5, 1.25
# A gap is lonely with under this share of the company that nine in ten like it had.
_LONELY, _LEAST_COMPANY = 0.6, 0.1
_ROUNDING = 1e-6  # by which a constant may differ, as in single precision


class Levels(NamedTuple):
    """The labels of one column, in the order of their mean response."""

    own: np.ndarray  # their columns in the gaussian
    patterns: np.ndarray  # standardized, with a row for each
    shares: np.ndarray
    has_rare: bool  # whether some label had one row only


class Gaps(NamedTuple):
    """The gaps that the model has learned, and the company in which each came."""

    columns: np.ndarray  # of the matrix
    weights: np.ndarray  # as company; a gap that most rows have is hardly any
    least: np.ndarray  # the summed weight of a row's gaps, below which one is lonely


@dataclass(frozen=True, eq=False)
class TrainingDistribution:
    """It holds no row of the table."""

    encoding: Encoding
    is_used: np.ndarray  # for each column of the table; a Pipeline may drop some
    gaussian: Gaussian
    sources: np.ndarray  # the table column behind each of the Gaussian's; a flag has -1
    is_trend: np.ndarray  # for each of the Gaussian's
    levels: dict[int, Levels]
    ends: np.ndarray  # of each column of the matrix
    bounds: np.ndarray  # and the values between which it is familiar
    limit: float  # and the squared distance up to which a row is
    periods: dict[int, np.ndarray]  # and the days between which a date is
    gaps: Gaps | None = None


def fit_distribution(
    table: Table, units: np.ndarray, guide: np.ndarray, is_used: np.ndarray
) -> TrainingDistribution:
    """Sum up the training rows; `guide` is a response to each, to sort labels by."""
    matrix, encoding = table.matrix, table.encoding
    sources, parts = encoding.sources(), encoding.parts()
    ends, reach = _measure_ranges(matrix, parts, units)
    reach[:, ~is_used[sources]] = np.inf
    reach += _ROUNDING * abs(ends).max(axis=0) + np.finfo(float).tiny
    bounds = ends + reach * np.array([[-1], [1]])
    if table.unknown is not None:
        # A plain fill would loosen the tie between a column and its neighbours.
        whole = np.flatnonzero(np.diff(table.unknown.indptr) == 0)
        if 2 * len(whole) > len(table):
            matrix, units, guide = matrix[whole], units[whole], guide[whole]
    if not is_used.all():
        matrix = matrix * is_used[sources]
        matrix = matrix if isinstance(matrix, np.ndarray) else matrix.tocsr()
    gaussian, distances = fit_gaussian(matrix, units)
    limit = _MARGIN * np.quantile(distances, _QUANTILE)
    limit = max(limit, chdtri(max(len(gaussian.variances), 1), _RAREST))
    parts = parts[gaussian.columns]
    sources = np.where(parts == "flag", -1, sources[gaussian.columns])
    assert encoding.usual is not None
    has_rare = encoding.usual.counts[NEW_LABEL] > 0
    levels = {}
    for j in np.unique(sources[parts == "indicator"]).tolist():
        own = np.flatnonzero(sources == j)
        levels[j] = _find_levels(gaussian, matrix, own, guide, has_rare[j])
    is_trend = parts == "trend"
    periods = {j: _find_period(days) for j, days in table.days.items() if is_used[j]}
    return TrainingDistribution(
        encoding,
        is_used,
        gaussian,
        sources,
        is_trend,
        levels,
        ends,
        bounds,
        limit,
        periods,
        _find_gaps(table),
    )


def _find_gaps(table: Table) -> Gaps | None:
    if not len(columns := table.encoding.gap_columns()):
        return None
    marks = dense_columns(table.matrix, columns)
    weights = 1 - marks.mean(axis=0)
    totals = marks @ weights
    usual = [np.quantile(totals[each == 1], _LEAST_COMPANY) for each in marks.T]
    return Gaps(columns, weights, _LONELY * np.array(usual))


def _find_period(days: np.ndarray) -> np.ndarray:
    ends = np.array([np.nanmin(days), np.nanmax(days)])
    return ends + _DATE_REACH * (ends - ends[::-1])


def _measure_ranges(
    matrix: Matrix, parts: np.ndarray, units: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Reach further in a table whose own units often lie far beyond all the others."""
    if not isinstance(matrix, np.ndarray):
        ends = np.vstack([matrix.min(axis=0).toarray(), matrix.max(axis=0).toarray()])
        spans = ends[1] - ends[0]
        # The ends of a column that is seldom filled say little of its next value.
        is_full = np.bincount(matrix.indices, None, len(spans)) * 2 > matrix.shape[0]
        is_measured = is_full & (parts == "number") & varies(*ends)
        return ends, np.where(is_measured, _REACH * np.array([spans, spans]), np.inf)
    least, middle, most = np.sort(matrix, axis=0)[[0, len(matrix) // 2, -1]]
    units = np.unique(units, return_inverse=True)[1]
    lowest, highest = units[matrix.argmin(axis=0)], units[matrix.argmax(axis=0)]
    # The ends without the unit that has them, since its rows go out together.
    second = np.where(units[:, None] == lowest, most, matrix).min(axis=0)
    last_but_one = np.where(units[:, None] == highest, least, matrix).max(axis=0)
    is_number, excess = parts == "number", np.zeros(units.max() + 1)
    for unit, step, rest in (
        (lowest, second - least, most - second),
        (highest, most - last_but_one, last_but_one - least),
    ):
        np.maximum.at(excess, unit, is_number * step * reciprocal(rest))
    spans = max(_REACH, _MARGIN * np.quantile(excess, _QUANTILE))
    tails = _TAILS * np.array([middle - least, most - middle])
    tails = tails.clip((most - least) / 2, most - least)
    reach = np.where(is_number, spans * tails, np.inf)
    # A constant may change in new rows as often as a column had one odd value.
    is_constant = ~varies(least, most)
    is_nearly_constant = ~varies(second, np.maximum(second, last_but_one))
    has_odd = is_number & ~is_constant & is_nearly_constant
    reach[:, is_constant & is_number] = np.inf if has_odd.any() else 0
    return np.array([least, most]), reach


def _find_levels(
    gaussian: Gaussian,
    matrix: Matrix,
    own: np.ndarray,
    guide: np.ndarray,
    has_rare: bool,
) -> Levels:
    values = dense_columns(matrix, gaussian.columns[own])
    # Rows of the same sum are taken to be the same: sorting whole rows is slow.
    sums = (values * np.sqrt(np.pi + np.arange(len(own)))).sum(axis=1)
    _, first, codes, counts = np.unique(sums, True, True, True)
    order = np.argsort(np.bincount(codes, guide) / counts, kind="stable")
    patterns = (values[first[order]] - gaussian.mean[own]) / gaussian.scale[own]
    return Levels(own, patterns, counts[order] / len(codes), bool(has_rare))


N_DRAWS = 16
_BATCH_CELLS = 2**21
_LOOSE = 0.1  # a deviation, given the other cells, as a share of the column's own


def _make_designs() -> tuple[np.ndarray, np.ndarray]:
    """Return columns of evenly spread chances, and of uncorrelated normal scores."""
    rng, chances = np.random.default_rng(0), (np.arange(N_DRAWS) + 0.5) / N_DRAWS
    shuffled = np.column_stack([rng.permutation(chances) for _ in chances[1:]])
    return shuffled, np.linalg.qr(ndtri(shuffled))[0] * N_DRAWS**0.5


_CHANCES, _SCORES = _make_designs()


def over_draws(
    training: TrainingDistribution,
    table: Table,
    ask: Callable[[Table], np.ndarray],
    pool: Callable[[np.ndarray], np.ndarray],
) -> np.ndarray:
    """Answer each row; `pool` joins the answers to an incomplete one's draws."""
    if training.gaps and not table.is_drawn:
        table = _with_learned_gaps(training.gaps, table)
    if table.unknown is None:
        return ask(table)
    answers = ask(replace(table, unknown=None))
    incomplete = np.flatnonzero(np.diff(table.unknown.indptr))
    size = max(1, _BATCH_CELLS // (N_DRAWS * max(len(training.gaussian.columns), 32)))
    for rows in np.split(incomplete, range(size, len(incomplete), size)):
        with one_blas_thread():
            completed = _complete(training, table[rows])
        each = ask(completed).reshape(N_DRAWS, len(rows), *answers.shape[1:])
        answers[rows] = pool(each)
    return answers


def by_pattern(
    training: TrainingDistribution, table: Table
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the rows that lack the same cells, and any cause for each column."""
    if (unknown := table.unknown) is None:
        yield np.arange(len(table)), np.zeros(len(training.sources), int)
        return
    groups: dict[bytes, list[int]] = {}
    for row, (start, end) in enumerate(pairwise(unknown.indptr)):
        key = unknown.indices[start:end].tobytes() + unknown.data[start:end].tobytes()
        groups.setdefault(key, []).append(row)
    for rows in groups.values():
        start, end = unknown.indptr[rows[0] : rows[0] + 2]
        causes = np.zeros(unknown.shape[1] + 1, int)  # the last is for the flags
        causes[unknown.indices[start:end]] = unknown.data[start:end]
        yield np.array(rows), causes[training.sources]


def _with_learned_gaps(gaps: Gaps, table: Table) -> Table:
    """Count a learned gap's value as unknown. Its flag stays, and keeps its effect.

    A gap that comes without its usual company is not the kind that was learned, and
    loses its flag. Only then is a label drawn, since it replaces the gap's indicator.
    """
    is_gap = dense_columns(table.matrix, gaps.columns) == 1
    rows, which = is_gap.nonzero()
    is_lonely = (is_gap @ gaps.weights)[rows] < gaps.least[which]
    columns, encoding = gaps.columns[which], table.encoding
    causes = GAP * (is_lonely | (encoding.parts()[columns] == "flag"))
    found = sparse.csr_array((causes, (rows, encoding.sources()[columns])), table.shape)
    found.eliminate_zeros()
    if not found.nnz:
        return table
    lost = sparse.csr_array((1.0 * is_lonely, (rows, columns)), table.matrix.shape)
    unknown = found if table.unknown is None else found + table.unknown
    return replace(table, matrix=table.matrix - lost, unknown=unknown, is_drawn=True)


def _complete(training: TrainingDistribution, table: Table) -> Table:
    """Return all rows with their first draw, then all with their second, and so on."""
    gaussian, Z = training.gaussian, training.gaussian.standardize(table.matrix)
    changes = np.zeros((N_DRAWS, *Z.shape))
    for rows, causes in by_pattern(training, table):
        changes[:, rows] = _draw(training, Z[rows], causes) - Z[rows]
    changes = changes.reshape(N_DRAWS * len(Z), -1) * gaussian.scale
    repeated = table[np.tile(np.arange(len(Z)), N_DRAWS)]
    rows, own = np.nonzero(changes)
    added = (changes[rows, own], (rows, gaussian.columns[own]))
    matrix = repeated.matrix + sparse.csr_array(added, repeated.matrix.shape)
    return replace(repeated, matrix=matrix, unknown=None)


def _draw(
    training: TrainingDistribution, Z: np.ndarray, causes: np.ndarray
) -> np.ndarray:
    """Draw whole labels a column at a time, and then all numbers together."""
    gaussian, drawn = training.gaussian, np.tile(Z, (N_DRAWS, 1, 1))
    flat, is_open = drawn.reshape(N_DRAWS * len(Z), -1), causes > 0
    labelled = [each for each in training.levels.values() if is_open[each.own[0]]]
    for turn, levels in enumerate(labelled):
        if causes[levels.own[0]] == NEW_LABEL and levels.has_rare:
            # Then a new label is one more rare one, and no likelier a common one.
            levels = levels._replace(shares=np.ones(len(levels.shares)))
        chances = _weigh_levels(training, flat, np.flatnonzero(is_open), levels)
        wanted = _CHANCES[:, -1 - turn % _CHANCES.shape[1]].repeat(len(Z))
        chosen = (chances.cumsum(axis=1)[:, :-1] < wanted[:, None]).sum(axis=1)
        flat[:, levels.own], is_open[levels.own] = levels.patterns[chosen], False
    if not len(own := np.flatnonzero(is_open)):
        return drawn
    mean, directions, variances = gaussian.given_rest(flat if labelled else Z, own)
    noise = np.random.default_rng(0).standard_normal((N_DRAWS, len(own)))
    noise = (noise - noise.mean(axis=0)) * gaussian.floor**0.5
    scores = _SCORES[:, np.arange(len(variances)) % _SCORES.shape[1]]
    noise += (scores * np.sqrt(variances) - noise @ directions.T) @ directions
    values = mean.reshape(-1, len(Z), len(own)) + noise[:, None]
    # A skewed column is no Gaussian, so a loosely known cell keeps to its range.
    ends = training.ends[:, gaussian.columns[own]]
    ends = (ends - gaussian.mean[own]) / gaussian.scale[own]
    is_loose = noise.std(axis=0) > _LOOSE
    drawn[..., own] = np.where(is_loose, values.clip(*ends), values)
    return drawn


def _weigh_levels(
    training: TrainingDistribution, Z: np.ndarray, unknown: np.ndarray, levels: Levels
) -> np.ndarray:
    """Return each label's chance in each row, as linear discriminant analysis would."""
    gaussian, patterns = training.gaussian, levels.patterns
    mean, directions, variances = gaussian.given_rest(Z, unknown)
    own = np.searchsorted(unknown, levels.own)
    part, floor = directions[:, own], gaussian.floor
    given = (part.T * (variances - floor)) @ part + floor * np.eye(len(own))
    alone = np.linalg.solve(gaussian.covariance(levels.own), patterns.T)
    pulls = np.linalg.solve(given, patterns.T)
    evidence = mean[:, own] @ pulls - (patterns.T * (pulls - alone)).sum(axis=0) / 2
    return softmax(evidence + np.log(levels.shares), axis=1)
