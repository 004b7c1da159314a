"""One column of a card: how its cells are read, what they add, and how that is said."""

import datetime
from contextlib import suppress
from typing import Any

import numpy as np
from scipy.special import expit

from .._tables import Cells
from .._tables._cells import DATES, read_value, respell, without_separators
from ._format import CLASSES, NUMBER, SURVIVAL, Card, Term

_RATIOS = {CLASSES: "odds ratio", SURVIVAL: "hazard ratio"}


def read_column(term: Term, cells: Cells, column: int) -> np.ndarray:
    """Return a label column's texts, or numbers with NaN for gaps; dates are days."""
    if term["kind"] == "label":
        return cells.text(column)
    if term["decimal_mark"]:
        cells = without_separators(cells, {column: term["decimal_mark"]})
    values, is_word = cells.column(column).copy(), cells.is_word(column)
    is_date = term["kind"] == "date"
    if is_date != (cells.kind(column) == DATES) and not np.isnan(values).all():
        is_word = ~np.isnan(values)
    for row in np.flatnonzero(is_word):
        text = cells.text(column)[row]
        if not is_date or np.isnan(days := _read_date(text)):
            raise ValueError(
                f"The scorecard takes a {term['kind']} in column {term['name']!r}, but "
                f"row {row} (counting from 0) has {text!r}. Correct it, or make "
                "it a gap."
            )
        values[row] = days
    return values


def _read_date(text: str) -> float:
    with suppress(ValueError):
        if "-" in text:
            return read_value(datetime.datetime.fromisoformat(text))[0]
    return np.nan


def contribute(term: Term, values: np.ndarray) -> np.ndarray:
    """Return what each cell adds."""
    if term["kind"] != "label":
        added = np.interp(values, term["knots"], term["values"])
        return np.where(np.isnan(values), term["gap"], added)
    known = dict(zip(term["labels"], term["values"], strict=True))
    respelled = {respell(label): value for label, value in known.items()}
    known, other = respelled | known | {"": term["gap"]}, term["other"]
    return np.array([known.get(t, known.get(respell(t), other)) for t in values], float)


def keep_within(limits: list[float | None], sums: np.ndarray) -> np.ndarray:
    """Hold sums to a floor and a ceiling, of which either may be None."""
    low, high = np.array(limits, float)  # None becomes NaN, which these pass over
    return np.fmin(np.fmax(sums, low), high)


def to_chances(sums: np.ndarray, positive: int) -> np.ndarray:
    """Turn the log odds of the positive class into the chances of both."""
    return expit(np.outer(sums, [-1, 1] if positive else [1, -1]))


def write(number: float) -> str:
    """Write a card's number in full."""
    return f"{number + 0.0:.15g}"


def write_knot(term: Term, knot: float) -> str:
    """Write a knot in its column's unit."""
    if term["kind"] == "number":
        return write(knot)
    moment = np.datetime64(round(1440 * knot), "m")
    return str(moment).removesuffix("T00:00")


def tabulate(card: Card) -> list[list[str]]:
    """Return the card's rows: a column's name, a cell, what it adds, and a remark."""
    rows = [["Start with", "", write(card["intercept"]), ""]]
    for term in card["terms"]:
        if term["kind"] == "label":
            pairs: list[Any] = [*zip(term["labels"], term["values"], strict=True)]
            pairs.append(("(any other)", term["other"]))
        else:
            names = [write_knot(term, knot) for knot in term["knots"]]
            names[0], names[-1] = f"{names[0]} or less", f"{names[-1]} or more"
            pairs = [*zip(names, term["values"], strict=True)]
        pairs.append(("(missing)", term["gap"]))
        own = [["", name, write(value), ""] for name, value in pairs]
        own[0][0] = term["name"]
        if term["kind"] != "label" and len(term["knots"]) == 2:
            own[0][3] = _describe_slope(card, term)
        elif term["kind"] == "label" and card["task"] != NUMBER:
            for row, value in zip(own[1:], term["values"][1:], strict=False):
                ratio = np.exp(value - term["values"][0])
                row[3] = f"{_RATIOS[card['task']]} {ratio:.3g} to the first"
        rows += own
    return rows


def _describe_slope(card: Card, term: Term) -> str:
    (first, last), (low, high) = term["knots"], term["values"]
    unit = 10.0 ** np.floor(np.log10((last - first) / 2))
    unit = 1.0 if last - first == 1 else unit
    change = (high - low) / (last - first) * unit
    per = write(unit) + " days" * (term["kind"] == "date")
    if card["task"] == NUMBER:
        return f"{change:+.3g} per {per}"
    return f"{_RATIOS[card['task']]} {np.exp(change):.3g} per {per}"


def instructions(card: Card) -> list[str]:
    """Say how to use the table, and what it costs against the model."""
    target = card["target"] or "y"
    if card["task"] == NUMBER:
        low, high = (f"{each:+.15g}" for each in card["interval"])
        result = (
            f"The sum predicts {target}, and its 90% interval adds {low} to {high}."
        )
        for side, limit in zip(("below", "above"), card["limits"], strict=True):
            if limit is not None:
                end = write(limit)
                result += f" A sum or an interval's end {side} {end} counts as {end}."
    elif card["task"] == CLASSES:
        label = card["classes"][card["positive"]]
        result = f"The chance that {target} is {label!r} is 1 / (1 + exp(-sum))."
    else:
        pairs = zip(card["times"], card["baseline"], strict=True)
        baseline = ", ".join(f"{write(s)} at time {write(t)}" for t, s in pairs)
        result = (
            f"The chance of no event is S to the power exp(sum), where S is {baseline}."
        )
    scores = card["scores"]
    own, model, cost = (_write_score(*scores[key]) for key in ("card", "model", "cost"))
    return [
        "Add up one value for each column. Between two listed numbers, go in a "
        "straight line; beyond the ends, the value stays level. A new or a rare label "
        "counts as any other, and a gap as missing.",
        result,
        f"{scores['name']} out of bag, on {scores['n_rows']:,} rows, with 95% "
        f"intervals: the card has {own}, and the full model {model}. The card costs "
        f"{cost}.",
    ]


def _write_score(score: float | None, low: float | None, high: float | None) -> str:
    if score is None or low is None or high is None:
        return "no score" if score is None else f"{score:.3g}"
    return f"{score:.3g} ({low:.3g} to {high:.3g})"
