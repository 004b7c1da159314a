"""The sections that a reader decides by: thresholds, subgroups and stability."""

from contextlib import suppress
from typing import Any

import numpy as np
from sklearn.metrics import roc_curve

from .._oob._evaluation import evaluate_record
from .._oob._record import OutOfBag
from .._tables import read_cells
from .._tasks._scores import INTERCEPT, SLOPE, Score
from .._utils.numbers import weighted_quantile
from ..inspection import decision_curve, oob_decision_curve, stability
from ..inspection._fitted import as_columns, names_in, values_in
from ..inspection._importance import encode_table
from ..plot import DecisionCurveDisplay, StabilityDisplay
from ..plot._columns import spell
from ..plot._display import BLACK, BLUE
from ._html import SIZE, Html, beside, figures, note, picture, table, tag
from ._sections import N_REFITS, Study, cell, write_gain

_RATES = {
    "Sensitivity": "sensitivity",
    "Specificity": "specificity",
    "PPV": "ppv",
    "NPV": "npv",
}
_MOST_LEVELS, _MOST_CODES = 12, 5  # a number with more values is cut into thirds
_FEW_ROWS, _FEW_EVENTS = 20, 5  # in a level


def decisions(study: Study) -> list[Html]:
    """Draw the decision curves and, for two classes, say what thresholds would do."""
    record = study.record
    try:
        task = record.task.for_decisions(record.y[record.counts() > 0])
    except ValueError:
        return []
    found = study.out_of_bag(oob_decision_curve)
    helps = found.low > np.maximum(found.treat_all, 0)
    said = "At no threshold is the model clearly better than treating all or none."
    if helps.any():
        percents = 100 * found.thresholds[helps]
        ends = dict.fromkeys(f"{each:.3g}%" for each in percents[[0, -1]])
        said = (
            f"The model is clearly better than treating all or none at {helps.sum()} "
            f"of the {len(helps)} thresholds: {' to '.join(ends)}."
        )
    how = note(
        "To treat above a risk of 10% is to accept nine needless treatments for one "
        "that is needed. The net benefit counts the needed ones per row, less the "
        "needless ones at that rate. The band is a 95% interval."
    )
    image = picture(DecisionCurveDisplay(found).plot, "Decision curve out of bag", SIZE)
    parts = [beside(image, tag("p", said), how)]
    if study.X_test is not None:
        draw = DecisionCurveDisplay(study.on_cohort(decision_curve)).plot
        image = picture(draw, "Decision curve on the test cohort", SIZE)
        parts.append(beside(image, tag("p", "This is the curve on the test cohort.")))
    if (labels := task.labels()) is not None:
        parts += _thresholds(study, labels[task.shown])
    return parts


def _thresholds(study: Study, label: Any) -> list[Html]:
    """Draw the ROC curve, and give the rates at a few round thresholds."""
    record = study.record
    rows = np.flatnonzero(record.counts())
    risks = record.mean_response()[rows, record.task.shown]
    weights = record.weights[rows]
    false, true, _ = roc_curve(record.y[rows] == label, risks, sample_weight=weights)

    def draw(ax: Any) -> None:
        ax.plot(false, true, color=BLUE)
        ax.plot([0, 1], [0, 1], ":", color=BLACK, linewidth=1)
        ax.set(xlabel="1 - specificity", ylabel="Sensitivity")

    rounded = {float(f"{q:.1g}") for q in np.quantile(risks, [0.25, 0.5, 0.75, 0.9])}
    lines = []
    for threshold in sorted(np.unique(np.clip(list(rounded), 0.01, 0.95))):
        focused = record.focused(label, threshold)
        flagged = f"{np.average(risks > threshold, weights=weights):.0%}"
        rates = (_measure(focused, name, study.seed) for name in _RATES.values())
        lines.append([f"{threshold:.0%}", flagged, *rates])
    said = note(
        "The ROC curve and the table are out of bag. PPV is the share of events among "
        "the rows above a threshold, and NPV that of non-events among the others. "
        "Choose a threshold by the costs of the two errors, and not by these figures."
    )
    head = ["Threshold", "Rows above", *_RATES]
    return [beside(picture(draw, "ROC curve", SIZE), said), table(head, lines)]


def _measure(
    record: OutOfBag, scoring: Any, seed: int, kind: Score | None = None
) -> Html:
    """Return a cell with a score and its interval, or a dash if it is undefined."""
    with suppress(ValueError):
        return cell(kind, evaluate_record(record, scoring, seed=seed))
    return cell(None, None)


def subgroups(study: Study) -> list[Html]:
    """Give each level of the named columns its score and its calibration."""
    if not study.subgroups or (lead := study.lead) is None:
        return []
    record, X, parts = study.record, as_columns(study.X), []
    tested = record.counts() > 0
    is_event = record.task.scarce_rows(record.y)
    has_events = not is_event.all()
    for column in study.subgroups:
        lines, levels = [], _levels(study, X, column)
        for name, is_in in levels[:_MOST_LEVELS]:
            n_rows, n_events = (is_in & tested).sum(), (is_in & tested & is_event).sum()
            cells = [Html("Too few rows"), Html("-"), Html("-")]
            if n_rows >= _FEW_ROWS and n_events < _FEW_EVENTS:
                cells[0] = Html("Too few events")
            elif n_rows >= _FEW_ROWS:
                level = record.restricted(is_in)
                cells = [_measure(level, lead.scoring, study.seed, lead)]
                cells += [_measure(level, k, study.seed) for k in (SLOPE, INTERCEPT)]
            lines.append([name, f"{n_rows:,}", *[f"{n_events:,}"] * has_events, *cells])
        head = [names_in(X)[column], "Rows", *["Events"] * has_events, lead.name]
        parts.append(table([*head, "Calibration slope", "Intercept"], lines))
        if len(levels) > _MOST_LEVELS:
            parts.append(note(f"These are the commonest of {len(levels):,} levels."))
    name = record.task.name_scarce_rows(record.y)
    events = f"The second count is of {name}. " * has_events
    return [
        *parts,
        note(
            f"Each level is scored out of bag, with 95% intervals. {events}A level "
            "whose rows are more alike has a lower AUC, concordance or R2 even if the "
            "model serves it as well. An intercept above 0 means that its predictions "
            "are too low. Among many levels, some differ by chance."
        ),
    ]


def _levels(study: Study, X: Any, column: int) -> list[tuple[str, np.ndarray]]:
    """Name each level of a column, with a mask of its rows."""
    weights = study.record.weights
    encoding = encode_table(study.fitted, X, weights).encoding
    if (kind := encoding.kinds()[column]) == "ignored":  # it may still have its labels
        spelled = list(map(spell, values_in(X, column, np.arange(len(weights)))))
        places = np.unique(spelled, return_inverse=True)[1].astype(float)
    else:
        places = encoding.places(read_cells(X), column)
    is_known = ~np.isnan(places) & (weights > 0)
    codes = np.where(is_known, places, np.nan)
    is_cut = kind in ("numbers", "dates", "durations")
    if is_cut and len(np.unique(places[is_known])) > _MOST_CODES:
        shares = weights[is_known] / weights[is_known].sum()
        known = places[is_known][None]
        cuts = [weighted_quantile(known, shares, q)[0] for q in (1 / 3, 2 / 3)]
        codes[is_known] = np.searchsorted(cuts, places[is_known])
    levels = []
    for code in np.unique(codes[is_known]):
        rows = np.flatnonzero(codes == code)
        ends = rows[[places[rows].argmin(), places[rows].argmax()]]
        words = (spell(v, 4 if is_cut else 12) for v in values_in(X, column, ends))
        levels.append((" to ".join(dict.fromkeys(words)), codes == code))
    if (is_missing := ~is_known & (weights > 0)).any():
        levels.append(("missing", is_missing))
    if len(levels) > _MOST_LEVELS:
        levels.sort(key=lambda level: -level[1].sum())
    return levels


def stable(study: Study) -> list[Html]:
    """Say how far predictions would move in another study, and what rows still gain."""
    if (lead := study.lead) is None:
        return []
    record, time = study.record, None
    with suppress(ValueError):  # a risk says more than a log hazard
        task = record.task.for_decisions(record.y[record.counts() > 0])
        time = getattr(task, "time", None)
    options = {"n_refits": N_REFITS, "scoring": lead.scoring, "time": time}
    found = study.out_of_bag(stability, **options)
    usual, spread = figures(np.median(found.std), found.predicted.std(axis=0).mean())
    gain = write_gain(found.gain)
    more = "More rows would probably help." * (found.gain.low > 0)
    said = (
        f"In another study of this size, a row's {found.quantity} would typically "
        f"move by {usual}. Between rows it varies by {spread}. Both are standard "
        "deviations.",
        f"The second half of the rows improved the {lead.name} by {gain}. {more}",
    )
    how = note(
        f"The whole procedure was refitted on {N_REFITS} random halves of the rows. "
        "Each line is one row's range. It shows the luck of the sample, and is no "
        "interval for the outcome."
    )
    image = picture(StabilityDisplay(found).plot, "Stability", SIZE)
    return [beside(image, *(tag("p", line) for line in said), how)]
