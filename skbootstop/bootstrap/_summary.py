"""A fitted ensemble in a few plain sentences."""

import textwrap

import numpy as np

from .._oob._evaluation import describe_lean
from .._oob._record import OutOfBag
from .._oob._scorers import Scoring
from ._headlines import headline_scores, name_scoring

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


def describe_scores(
    record: OutOfBag, oob_score: float, stopped_by: Scoring
) -> list[str]:
    """Give each usual score with its interval, beside a constant model's."""
    if record.y is None:
        scorings = record.task.summary_scorings()
        usual = {v: k for k, v in scorings.items()}[record.task.default_scoring]
        return [
            f"Its out-of-bag {usual} is "
            f"{oob_score:.3f}. For an interval, pass this stored model and its data to "
            "oob_evaluate."
        ]
    lines, headlines = [], headline_scores(record, stopped_by)
    for each in headlines:
        score, low, high = map(_round, each.show(each.evaluation))
        interval = f"95% interval {low} to {high}"
        if np.isnan(each.evaluation.low):
            interval = "too few rows or groups for an interval"
        line = f"- {each.name}: {score} ({interval})"
        if not np.isnan(each.constant):
            line += f"; a constant model has {_round(each.constant)}"
        lines.append(f"{line}.")
    if stopped_by != "loss" and headlines[:1] and headlines[0].scoring is stopped_by:
        lines.append("The first of these scores chose the stop.")
    elif stopped_by != "loss":
        lines.insert(
            0,
            f"- {name_scoring(stopped_by)} chose the stop, but needs more than these "
            "predictions. The members' own scores are in gamma_curve_, negated.",
        )
    cautions = {describe_lean(record, each.scoring) for each in headlines}
    lines += cautions - {""}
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


def _round(value: float) -> str:
    """Keep three figures, without an exponent in ordinary units."""
    return f"{value:,.0f}" if 100 <= abs(value) < 1e9 else f"{value + 0.0:.3g}"
