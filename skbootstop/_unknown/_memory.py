"""What a model keeps of its training table, to judge and to complete later rows."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri

from .._tables import NEW_LABEL, Encoded, Encoding
from .._utils.numbers import reciprocal, varies
from .._utils.typing import Matrix
from ._cloud import Cloud, dense_columns, fit_cloud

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

    own: np.ndarray  # their columns in the cloud
    patterns: np.ndarray  # standardized, with a row for each
    shares: np.ndarray
    has_rare: bool  # whether some label had one row only


class Gaps(NamedTuple):
    """The gaps that the model has learned, and the company in which each came."""

    columns: np.ndarray  # of the matrix
    weights: np.ndarray  # as company; a gap that most rows have is hardly any
    least: np.ndarray  # the summed weight of a row's gaps, below which one is lonely


@dataclass(frozen=True, eq=False)
class Memory:
    """It holds no row of the table."""

    encoding: Encoding
    is_used: np.ndarray  # for each column of the table; a Pipeline may drop some
    cloud: Cloud
    sources: np.ndarray  # the table's column behind each of the cloud's; -1 for a flag
    is_trend: np.ndarray  # for each of the cloud's
    levels: dict[int, Levels]
    ends: np.ndarray  # of each column of the matrix
    bounds: np.ndarray  # and the values between which it is familiar
    limit: float  # and the squared distance up to which a row is
    periods: dict[int, np.ndarray]  # and the days between which a date is
    gaps: Gaps | None = None


def remember(
    table: Encoded, units: np.ndarray, guide: np.ndarray, is_used: np.ndarray
) -> Memory:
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
    cloud, distances = fit_cloud(matrix, units)
    limit = _MARGIN * np.quantile(distances, _QUANTILE)
    limit = max(limit, chdtri(max(len(cloud.variances), 1), _RAREST))
    parts = parts[cloud.columns]
    sources = np.where(parts == "flag", -1, sources[cloud.columns])
    assert encoding.usual is not None
    has_rare = encoding.usual.counts[NEW_LABEL] > 0
    levels = {
        j: _find_levels(cloud, matrix, np.flatnonzero(sources == j), guide, has_rare[j])
        for j in np.unique(sources[parts == "indicator"]).tolist()
    }
    is_trend = parts == "trend"
    periods = {j: _find_period(days) for j, days in table.days.items() if is_used[j]}
    return Memory(
        encoding,
        is_used,
        cloud,
        sources,
        is_trend,
        levels,
        ends,
        bounds,
        limit,
        periods,
        _find_gaps(table),
    )


def _find_gaps(table: Encoded) -> Gaps | None:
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
    has_odd = (
        is_number & ~is_constant & ~varies(second, np.maximum(second, last_but_one))
    )
    reach[:, is_constant & is_number] = np.inf if has_odd.any() else 0
    return np.array([least, most]), reach


def _find_levels(
    cloud: Cloud, matrix: Matrix, own: np.ndarray, guide: np.ndarray, has_rare: bool
) -> Levels:
    values = dense_columns(matrix, cloud.columns[own])
    # Rows of the same sum are taken to be the same: sorting whole rows is slow.
    sums = (values * np.sqrt(np.pi + np.arange(len(own)))).sum(axis=1)
    _, first, codes, counts = np.unique(sums, True, True, True)
    order = np.argsort(np.bincount(codes, guide) / counts, kind="stable")
    patterns = (values[first[order]] - cloud.mean[own]) / cloud.scale[own]
    return Levels(own, patterns, counts[order] / len(codes), bool(has_rare))
