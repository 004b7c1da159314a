"""Completes a row's unknown cells in a few likely ways, given its other cells.

The draws are fixed, so a row's answer depends neither on chance nor on other rows.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np
from scipy import sparse
from scipy.special import ndtri, softmax

from .._tables import GAP, NEW_LABEL, Encoded
from .._utils.threads import one_blas_thread
from ._cloud import dense_columns
from ._memory import Gaps, Levels, Memory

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
    memory: Memory,
    table: Encoded,
    ask: Callable[[Encoded], np.ndarray],
    pool: Callable[[np.ndarray], np.ndarray],
) -> np.ndarray:
    """Answer each row; `pool` joins the answers to an incomplete one's draws."""
    if memory.gaps and not table.is_drawn:
        table = _with_learned_gaps(memory.gaps, table)
    if table.unknown is None:
        return ask(table)
    answers = ask(replace(table, unknown=None))
    incomplete = np.flatnonzero(np.diff(table.unknown.indptr))
    size = max(1, _BATCH_CELLS // (N_DRAWS * max(len(memory.cloud.columns), 32)))
    for rows in np.split(incomplete, range(size, len(incomplete), size)):
        with one_blas_thread():
            completed = _complete(memory, table[rows])
        each = ask(completed).reshape(N_DRAWS, len(rows), *answers.shape[1:])
        answers[rows] = pool(each)
    return answers


def by_pattern(
    memory: Memory, table: Encoded
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the rows that lack the same cells, and any cause for each cloud column."""
    if (unknown := table.unknown) is None:
        yield np.arange(len(table)), np.zeros(len(memory.sources), int)
        return
    groups: dict[bytes, list[int]] = {}
    for row, (start, end) in enumerate(pairwise(unknown.indptr)):
        key = unknown.indices[start:end].tobytes() + unknown.data[start:end].tobytes()
        groups.setdefault(key, []).append(row)
    for rows in groups.values():
        start, end = unknown.indptr[rows[0] : rows[0] + 2]
        causes = np.zeros(unknown.shape[1] + 1, int)  # the last is for the flags
        causes[unknown.indices[start:end]] = unknown.data[start:end]
        yield np.array(rows), causes[memory.sources]


def _with_learned_gaps(gaps: Gaps, table: Encoded) -> Encoded:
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


def _complete(memory: Memory, table: Encoded) -> Encoded:
    """Return all rows with their first draw, then all with their second, and so on."""
    cloud, Z = memory.cloud, memory.cloud.standardize(table.matrix)
    changes = np.zeros((N_DRAWS, *Z.shape))
    for rows, causes in by_pattern(memory, table):
        changes[:, rows] = _draw(memory, Z[rows], causes) - Z[rows]
    changes = changes.reshape(N_DRAWS * len(Z), -1) * cloud.scale
    repeated = table[np.tile(np.arange(len(Z)), N_DRAWS)]
    rows, own = np.nonzero(changes)
    added = (changes[rows, own], (rows, cloud.columns[own]))
    matrix = repeated.matrix + sparse.csr_array(added, repeated.matrix.shape)
    return replace(repeated, matrix=matrix, unknown=None)


def _draw(memory: Memory, Z: np.ndarray, causes: np.ndarray) -> np.ndarray:
    """Draw whole labels a column at a time, and then all numbers together."""
    cloud, drawn = memory.cloud, np.tile(Z, (N_DRAWS, 1, 1))
    flat, is_open = drawn.reshape(N_DRAWS * len(Z), -1), causes > 0
    labelled = [each for each in memory.levels.values() if is_open[each.own[0]]]
    for turn, levels in enumerate(labelled):
        if causes[levels.own[0]] == NEW_LABEL and levels.has_rare:
            # Then a new label is one more rare one, and no likelier a common one.
            levels = levels._replace(shares=np.ones(len(levels.shares)))
        chances = _weigh_levels(memory, flat, np.flatnonzero(is_open), levels)
        wanted = _CHANCES[:, -1 - turn % _CHANCES.shape[1]].repeat(len(Z))
        chosen = (chances.cumsum(axis=1)[:, :-1] < wanted[:, None]).sum(axis=1)
        flat[:, levels.own], is_open[levels.own] = levels.patterns[chosen], False
    if not len(own := np.flatnonzero(is_open)):
        return drawn
    mean, directions, variances = cloud.given_rest(flat if labelled else Z, own)
    noise = np.random.default_rng(0).standard_normal((N_DRAWS, len(own)))
    noise = (noise - noise.mean(axis=0)) * cloud.floor**0.5
    scores = _SCORES[:, np.arange(len(variances)) % _SCORES.shape[1]]
    noise += (scores * np.sqrt(variances) - noise @ directions.T) @ directions
    values = mean.reshape(-1, len(Z), len(own)) + noise[:, None]
    # A skewed column is no Gaussian, so a loosely known cell keeps to its range.
    ends = (memory.ends[:, cloud.columns[own]] - cloud.mean[own]) / cloud.scale[own]
    is_loose = noise.std(axis=0) > _LOOSE
    drawn[..., own] = np.where(is_loose, values.clip(*ends), values)
    return drawn


def _weigh_levels(
    memory: Memory, Z: np.ndarray, unknown: np.ndarray, levels: Levels
) -> np.ndarray:
    """Return each label's chance in each row, as linear discriminant analysis would."""
    cloud, patterns = memory.cloud, levels.patterns
    mean, directions, variances = cloud.given_rest(Z, unknown)
    own = np.searchsorted(unknown, levels.own)
    part = directions[:, own]
    given = (part.T * (variances - cloud.floor)) @ part + cloud.floor * np.eye(len(own))
    alone = np.linalg.solve(cloud.covariance(levels.own), patterns.T)
    pulls = np.linalg.solve(given, patterns.T)
    evidence = mean[:, own] @ pulls - (patterns.T * (pulls - alone)).sum(axis=0) / 2
    return softmax(evidence + np.log(levels.shares), axis=1)
