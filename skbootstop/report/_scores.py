"""The verdict, and the sections on how good the predictions are."""

from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np

from .._oob._record import OutOfBag
from .._tables import listing
from ..bootstrap._headlines import Headline
from ..inspection import (
    Calibration,
    Evaluation,
    calibration,
    check_rows,
    oob_calibration,
)
from ..plot import CalibrationCurveDisplay
from ._html import SIZE, Html, beside, figures, note, picture, table, tag
from ._study import Study

# With fewer events, or rows of the rarer class, a fault of calibration hardly shows.
_FEW_EVENTS = 25
_WIDE_SLOPE = 1.5  # an interval so wide rules out neither a half nor a double


def verdict(study: Study) -> Html:
    """Give the score, and say whether the model beats the two plain ones."""
    if (lead := study.lead) is None:
        return tag(
            "p", "The rows are too few or too alike for a score.", kind="verdict"
        )
    found = lead.evaluation
    constant = -lead.constant if lead.is_error else lead.constant
    lines = [
        f"{_beats(found.low - constant, found.high - constant)} a constant model, "
        f"which has {figures(lead.constant)[0]}."
    ]
    if (linear := study.against_linear.get(lead.name)) is None:
        lines.append("A penalized linear model could not be fitted to these inputs.")
    else:
        gain, low, high = figures(linear.score, linear.low, linear.high, form="+")
        lines.append(
            f"{_beats(linear.low, linear.high)} a penalized linear model: the gain is "
            f"{gain} {_bounds(low, high)}."
        )
    if few := _few_events(study.fitted.record):
        lines.append(f"This rests on only {few}, which is too few to be sure of.")
    if study.test_scores:
        score, low, high = figures(*lead.show(study.test_scores[lead.name]))
        lines.append(f"On the test cohort it has {score} {_bounds(low, high)}.")
    if n := len(study.warnings()):
        lines.append(
            f"Read the {n} warnings below." if n > 1 else "Read the warning below."
        )
    score, low, high = figures(*lead.show(found))
    headline = (
        tag("strong", f"{lead.name}: {score}"),
        " ",
        tag("span", _bounds(low, high, "95% interval "), kind="note"),
    )
    parts = (tag("p", line) for line in lines)
    subject = note(study.fitted.record.task.describe_subject())
    return tag("div", tag("p", *headline), subject, *parts, kind="verdict")


def scores(study: Study) -> list[Html]:
    """Set each usual score beside those of the plain models."""
    rows = []
    for each in study.headlines:
        linear = study.against_linear.get(each.name)
        own = _cell(each, each.evaluation), _cell(each, linear and linear.other)
        rows.append([each.name, *own, *figures(each.constant)])
    n_rows = np.count_nonzero(study.fitted.record.counts())
    return [
        table(["Score", "This model", "Linear", "Constant"], rows),
        note(
            f"The scores are out of bag: each of {n_rows:,} rows is predicted only by "
            "members that never saw it. Brackets hold 95% intervals. The verdict "
            "compares the models row by row, which is sharper than comparing these."
        ),
    ]


def out_of_bag_calibration(study: Study) -> list[Html]:
    """Draw outcomes against the out-of-bag predictions."""
    found = oob_calibration(study.model, study.X, study.y, **study.options)
    record = study.fitted.record
    said = _judge(found, record) + " Out of bag the slope tends to read a little high."
    if record.task.sets_own_calibration:
        said = (
            "Here only the curve's shape is evidence. The fit set the slope and the "
            "intercept on these same rows, so it takes a test cohort to check them."
        )
    return [_draw(found, "Calibration out of bag", said)]


def cohort(study: Study) -> list[Html]:
    """Score the test cohort, and point out its unfamiliar rows."""
    if study.X_test is None:
        return []
    rows = [
        [
            each.name,
            _cell(each, study.test_scores[each.name]),
            _cell(each, each.evaluation),
        ]
        for each in study.headlines
    ]
    found = calibration(study.model, study.X_test, study.y_test, **study.options)
    record = study.fitted.record
    y = record.task.read_targets(study.y_test)
    said = _judge(found, replace(record, y=y, weights=np.ones(len(y))))
    return [
        tag("p", f"The cohort has {found.slope.n_rows:,} rows. ", _unfamiliar(study)),
        table(["Score", "Test cohort", "Out of bag"], rows),
        _draw(found, "Calibration on the test cohort", said),
    ]


def _draw(found: Calibration, title: str, said: str) -> Html:
    image = picture(CalibrationCurveDisplay(found).plot, title, SIZE)
    how = (
        "A calibrated model follows the diagonal: its slope is 1, and its intercept 0."
    )
    return beside(image, tag("p", said), note(how))


def _few_events(record: Any) -> str:
    """Count the events in words, if a verdict cannot rest on them."""
    y = record.y[record.weights > 0]
    n_events = int(record.task.scarce_rows(y).sum())
    return (n_events < _FEW_EVENTS) * f"{n_events} {record.task.name_scarce_rows(y)}"


def _judge(found: Calibration, record: OutOfBag) -> str:
    faults = [
        (found.slope.high < 1, "too extreme"),
        (found.slope.low > 1, "too timid"),
        (found.intercept.low > 0, "too low on average"),
        (found.intercept.high < 0, "too high on average"),
    ]
    if clear := [fault for is_clear, fault in faults if is_clear]:
        return f"The predictions are {' and '.join(clear)}."
    if few := _few_events(record):
        return f"There are only {few}, which is too few to judge the calibration."
    if not found.slope.high - found.slope.low < _WIDE_SLOPE:
        return "These rows cannot measure the calibration slope."
    return "The calibration slope and intercept show no clear fault."


def _unfamiliar(study: Study) -> str:
    try:
        found = check_rows(study.model, study.X_test)
    except ValueError as error:
        return f"They could not be compared with the training rows. {error}"
    text = "None of them is unfamiliar."
    if rows := np.flatnonzero(found.unfamiliar).tolist():
        blamed = Counter(found.column[rows]).most_common()
        columns = listing("column", [f"{name} ({n:,})" for name, n in blamed])
        text = (
            f"{len(rows):,} of them {'are' if rows[1:] else 'is'} unfamiliar, so the "
            f"model's intervals may not hold there: {listing('row', rows)}, counting "
            f"from 0. Most to blame: {columns}."
        )
    if n := int(np.count_nonzero(found.n_unknown)):
        text += f" Unknown cells had to be filled in {n:,} row{'s' * (n > 1)}."
    return text


def _beats(low: float, high: float) -> str:
    """Start a sentence on a gain with these bounds."""
    if np.isnan(low):
        return "The rows are too few to compare it with"
    if low > 0 or high < 0:
        return "It beats" if low > 0 else "It is worse than"
    return "It is not clearly better than"


def _cell(headline: Headline, found: Evaluation | None) -> Html:
    if found is None:
        return Html("-")
    score, low, high = figures(*headline.show(found))
    return tag("span", score, " ", tag("span", _bounds(low, high), kind="note"))


def _bounds(low: str, high: str, name: str = "") -> str:
    return "(no interval)" if low == "-" else f"({name}{low} to {high})"
