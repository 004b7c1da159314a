"""A fitted ensemble in a few plain sentences."""

import textwrap
from contextlib import suppress
from dataclasses import replace

import numpy as np

from .._oob._evaluation import evaluate_record
from .._oob._record import OutOfBag

_WIDTH = 88


def describe_rows(record: OutOfBag, n_columns: int | None) -> str:
    """Say what was fitted on, and what was resampled."""
    kept = record.weights > 0
    text = f"{kept.sum():,} rows" + (f" of {n_columns:,} columns" if n_columns else "")
    if (
        record.units is not None
        and (n := len(np.unique(record.units[kept]))) < kept.sum()
    ):
        text += f", in {n:,} groups or blocks"
    return f"{text}, with {len(record.rows)} resamples"


def describe_scores(record: OutOfBag, oob_score: float) -> list[str]:
    """Give each usual score with its interval, beside a constant model's."""
    scorings = record.task.summary_scorings()
    if record.y is None:
        usual = {v: k for k, v in scorings.items()}[record.task.default_scoring]
        return [
            f"Its out-of-bag {usual} is "
            f"{oob_score:.3f}. For an interval, pass this stored model and its data to "
            "oob_evaluate."
        ]
    lines, constant = [], _as_constant(record)
    for name, scoring in scorings.items():
        with suppress(ValueError):  # undefined on these rows
            found = evaluate_record(record, scoring)
            values = np.array(
                [
                    found.score,
                    found.low,
                    found.high,
                    evaluate_record(constant, scoring).score,
                ]
            )
            if scoring.startswith("neg_"):
                values = np.maximum(-values[[0, 2, 1, 3]], 0)
            # Only the error has the target's units, which may be tiny.
            values = np.sqrt(values) if name.startswith("Root") else values.round(12)
            score, low, high, baseline = map(_round, values)
            interval = f"95% interval {low} to {high}"
            if np.isnan(found.low):
                interval = "too few rows or groups for an interval"
            lines.append(
                f"- {name}: {score} ({interval}); a constant model has {baseline}."
            )
    if record.y.ndim > 1:
        lines.append(
            f"These scores pool {record.y.shape[1]} targets, and the error mixes their "
            "units. For each one's own, compare oob_prediction_ with y."
        )
    if n_lone := len(record.lone_rows()):
        lines.append(
            f"Rows that are alone in their class cannot be tested, and there are "
            f"{n_lone:,}. The accuracy counts them as misses, and the log loss leaves "
            "them out."
        )
    n_tested = np.count_nonzero(record.counts())
    return [
        f"Scores on {n_tested:,} rows, each predicted without having been seen:",
        *lines,
    ]


def describe_notices(notices: tuple[str, ...] | None) -> list[str]:
    """List the fit's warnings."""
    if notices is None:
        return ["This stored model kept no record of its warnings."]
    if not notices:
        return ["The fit gave no warnings."]
    return ["The fit gave these warnings:", *(f"- {notice}" for notice in notices)]


def wrap_lines(lines: list[str]) -> str:
    """Join sentences and list items into a text of bounded width."""
    return "\n".join(
        textwrap.fill(
            line,
            _WIDTH,
            break_on_hyphens=False,
            subsequent_indent="  " * line.startswith("- "),
        )
        for line in lines
    )


def _as_constant(record: OutOfBag) -> OutOfBag:
    assert record.y is not None
    tested = record.counts() > 0
    constant = record.loss.constant(record.y[tested], record.weights[tested])
    # On a binary grid, so that the members' mean is exact and all rows tie.
    if record.loss.gives_chances:
        constant = np.round(constant * 2**40) / 2**40
    responses = [np.tile(constant, (len(rows), 1)) for rows in record.rows]
    return replace(record, responses=responses)


def _round(value: float) -> str:
    """Keep three figures, without an exponent in ordinary units."""
    return f"{value:,.0f}" if 100 <= abs(value) < 1e9 else f"{value + 0.0:.3g}"
