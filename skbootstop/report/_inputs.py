"""The sections on the columns: how each was read, its importance and its effect."""

from collections import defaultdict
from functools import partial
from typing import Any

import numpy as np

from .._tables import Encoded
from ..bootstrap._answers import checked_inputs
from ..inspection._columns import as_columns, names_in
from ..inspection._effects import measure_effect
from ..plot import EffectDisplay, ImportanceDisplay
from ..plot._importance import describe_fall, rank_sets
from ._html import SIZE, Html, beside, note, picture, table, tag
from ._study import Study

_MOST_NAMES, _MOST_BARS, _MOST_EFFECTS, _MOST_IN_SET = 200, 12, 6, 8
_EFFECT_ROWS = 100  # to average over


def columns(study: Study) -> list[Html]:
    """Say how the columns were read, with those that were read alike together."""
    fitted: Any = study.fitted
    is_kept = fitted.record.weights > 0
    parts = [tag("p", fitted.record.task.describe_targets(fitted.record.y[is_kept]))]
    try:
        names = names_in(as_columns(study.X))
    except ValueError:  # such as documents
        return parts
    checked = None if fitted.steps else checked_inputs(fitted.ensemble, study.X)
    if not isinstance(checked, Encoded):
        text = "These columns go as they are to your own Pipeline or learner: "
        return [*parts, tag("p", text, _join(names), ".")]
    encoding, (rows, positions, _) = checked.encoding, checked.doubts
    n_doubts = np.bincount(positions, is_kept[rows], len(names))
    alike = defaultdict(list)
    for name, n, kind, reading in zip(
        names, n_doubts, encoding.kinds(), encoding.readings(), strict=True
    ):
        named = f"{name} ({n:,.0f} missing)" if n else name
        alike[f"{kind.capitalize()}. {reading}"].append(named)
    lines = [(_join(own), reading) for reading, own in alike.items()]
    parts.append(table(["Columns", "How each is read"], lines))
    if n_doubts.any():
        parts.append(note("Wild values and unreadable text count as missing."))
    return parts


def importance(study: Study) -> list[Html]:
    """Draw the most important columns."""
    found = study.importance
    ranking = rank_sets(found.importances, found.sets)
    display = ImportanceDisplay(
        importances=found.importances,
        feature_names=found.names,
        label=describe_fall(study.fitted, None),
        interval=(found.low, found.high),
        sets=found.sets,
    )
    size = SIZE[0], 1.35 + 0.22 * min(len(ranking), _MOST_BARS)
    draw = partial(display.plot, max_features=_MOST_BARS)
    clear = [_name(study, own) for own in ranking if found.low[own[0]] > 0]
    said = "No column's interval lies wholly above zero."
    if clear:
        said = f"The interval lies above zero for {_join(clear, _MOST_BARS)}."
    how = note(
        "Each column is shuffled among the rows that a member has not seen, and the "
        "bar is what the score loses. Lines are 95% intervals. Columns that nearly "
        "determine each other are shuffled together, and have one bar."
    )
    return [beside(picture(draw, "Importance", size), tag("p", said), how)]


def effects(study: Study) -> list[Html]:
    """Draw the effects of the most important columns."""
    X, pictures, falls = as_columns(study.X), [], study.importance.importances
    used = [own for own in rank_sets(falls, study.importance.sets) if falls[own].any()]
    alone, parts = [int(own[0]) for own in used if len(own) == 1], []
    if sets := [_name(study, own) for own in used if len(own) > 1]:
        why = "Columns that nearly determine each other cannot move alone, so no effect"
        parts.append(tag("p", f"{why} is drawn for {_join(sets, _MOST_BARS)}."))
    n_clear = np.count_nonzero(study.importance.low[alone] > 0)
    for j in alone[: np.clip(n_clear, _MOST_EFFECTS // 2, _MOST_EFFECTS)]:
        found = measure_effect(study.fitted, X, j, 0.95, study.seed, True, _EFFECT_ROWS)
        title = f"The effect of {found.column}"
        size = (4.5, 3.6) if found.effect.ndim > 1 else (3.05, 2.6)
        pictures.append(picture(EffectDisplay(found).plot, title, size))
    if not pictures:
        return parts or [tag("p", "No column changes the score.")]
    return [
        tag(
            "p",
            "Each plot sets one of the most important columns to a value in every row, "
            "and shows how far the mean prediction moves. That describes the model, "
            "and is no proof of a cause.",
        ),
        tag("div", *pictures, kind="plots"),
        *parts,
        note(
            "Bands hold the true effect at any one value about 95 times in 100. Where "
            "a band lies to one side of its curve, the model has smoothed over what "
            "the rows show. Marks along the bottom show where the rows lie. Each plot "
            "has its own scale."
        ),
    ]


def _name(study: Study, columns: np.ndarray) -> str:
    names = _join([study.importance.names[j] for j in columns], _MOST_IN_SET)
    return f"the set ({names})" if len(columns) > 1 else names


def _join(names: list[str], most: int = _MOST_NAMES) -> str:
    rest = len(names) - most
    return ", ".join(names[:most]) + f" and {rest:,} more" * (rest > 0)
