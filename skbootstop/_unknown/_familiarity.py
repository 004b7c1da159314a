"""Finds the rows that are unlike the training rows, and the column most to blame."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import bdtrc

from .._tables import WILD, Encoded, describe_unknown, listing
from ._cloud import dense_columns
from ._draws import by_pattern
from ._memory import Memory

ORDINARY, WILD_CELL, OUT_OF_RANGE, NEW_COMBINATION = range(4)
_BATCH_CELLS = 2**20
_SAMPLE = 250  # rows, which are enough to tell a share
# A real share is this large, and unlikely if one ordinary row in a hundred is flagged.
_REAL_SHARE, _USUAL_SHARE, _CHANCE = 0.05, 0.01, 0.011
_BLAMED_SHARE = 0.1  # of the unfamiliar rows, for a column to be named


class Findings(NamedTuple):
    """For each row, why it is unfamiliar and the table's column to blame."""

    causes: np.ndarray
    columns: np.ndarray


def judge_rows(memory: Memory, table: Encoded) -> Findings:
    """Judge each row by its known cells."""
    size = max(1, _BATCH_CELLS // max(len(memory.cloud.columns), 1))
    starts = range(0, len(table), size)
    batches = [table] if len(starts) == 1 else (table[i : i + size] for i in starts)
    with np.errstate(over="ignore", invalid="ignore"):
        return Findings(*np.hstack([_judge(memory, each) for each in batches]))


def count_unknown(memory: Memory, table: Encoded) -> np.ndarray:
    """Count each row's unknown cells, in the columns that the model uses."""
    if table.unknown is None:
        return np.zeros(len(table), np.intp)
    return (table.unknown > 0) @ memory.is_used.astype(np.intp)


def describe_cells(memory: Memory, table: Encoded) -> list[str]:
    """Name the used columns that have far more doubtful cells than in training."""
    if not table.doubts.size:
        return []
    doubts = table.doubts[:, memory.is_used[table.doubts[1]]]
    return describe_unknown(replace(table, doubts=doubts))


def describe_unfamiliar(memory: Memory, table: Encoded) -> list[str]:
    """Say so if a real share of the rows is unfamiliar, wild cells aside."""
    if len(table) > _SAMPLE:
        table = table[np.random.default_rng(0).choice(len(table), _SAMPLE, False)]
    causes, columns = judge_rows(memory, table)
    n_found = np.count_nonzero(causes > WILD_CELL)
    if n_found < _REAL_SHARE * len(table):
        return []
    if bdtrc(n_found - 1, len(table), _USUAL_SHARE) > _CHANCE:
        return []
    encoding, reasons = memory.encoding, []
    for cause, reason in (
        (OUT_OF_RANGE, "values far outside the training range of {}"),
        (NEW_COMBINATION, "values of {} that do not go with the rest of their row"),
    ):
        counts = np.bincount(columns[causes == cause], minlength=1)
        blamed = np.argsort(-counts, kind="stable")
        least = min(
            _BLAMED_SHARE * n_found, np.bincount(columns[causes > WILD_CELL]).max()
        )
        if names := [repr(encoding.names[j]) for j in blamed if counts[j] >= least]:
            reasons.append(reason.format(listing("column", names)))
    return [
        f"{n_found / len(table):.0%} of the rows of X are unlike the training rows, "
        f"with {' and '.join(reasons) or 'odd values in many columns'}. The scores and "
        "intervals do not hold for them. Check the units and the order of the columns, "
        "or fit again with rows like these. inspection.check_rows lists them."
    ]


def _judge(memory: Memory, table: Encoded) -> np.ndarray:
    """Return the causes and the columns. A plainer cause replaces a subtler one."""
    cloud, findings = memory.cloud, np.zeros((2, len(table)), np.intp)
    Z = cloud.standardize(table.matrix)
    # A later date is no new combination; its range alone judges it.
    for rows, causes in by_pattern(memory, table):
        if len(own := np.flatnonzero((causes > 0) | memory.is_trend)):
            Z[np.ix_(rows, own)] = cloud.given_rest(Z[rows], own).mean
    pulls = cloud.pulls(Z)

    def blame(cause: int, rows: np.ndarray, columns: np.ndarray | int) -> None:
        findings[0, rows], findings[1, rows] = cause, columns

    if (is_far := ~(np.einsum("nd,nd->n", Z, pulls) <= memory.limit)).any():
        # The cell whose change would bring the row nearest.
        worst = (np.square(pulls[is_far]) / cloud.precisions()).argmax(axis=1)
        blame(NEW_COMBINATION, is_far, memory.encoding.sources()[cloud.columns[worst]])
    measured = np.flatnonzero(np.isfinite(memory.bounds[0]))
    values, (low, high) = (
        dense_columns(table.matrix, measured),
        memory.bounds[:, measured],
    )
    if (is_out := ((values < low) | (values > high)).any(axis=1)).any():
        excess = np.maximum(low - values[is_out], values[is_out] - high) / (high - low)
        worst = measured[excess.argmax(axis=1)]
        blame(OUT_OF_RANGE, is_out, memory.encoding.sources()[worst])
    for j, (first, last) in memory.periods.items():
        is_beyond = (table.days[j] < first) | (table.days[j] > last)
        blame(OUT_OF_RANGE, is_beyond, j)
    if table.unknown is not None:
        is_wild = (table.unknown == WILD).multiply(memory.is_used)
        rows, columns = is_wild.nonzero()
        blame(WILD_CELL, rows, columns)
    return findings
