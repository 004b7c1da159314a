"""A scorecard's JSON, which is all that a card is, and the checks on loading it."""

import json
import math
from collections.abc import Callable
from itertools import pairwise
from typing import Any

FORMAT = 1
NUMBER, CLASSES, SURVIVAL = "number", "classes", "survival"
_LAST_DAY = 2_900_000  # from 1970; a later one has no year of four digits
Card = dict[str, Any]
Term = dict[str, Any]


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) < 1e300 and math.isfinite(value)


def _is_text(value: Any) -> bool:
    return isinstance(value, str)


def _is_count(value: Any) -> bool:
    return type(value) is int and value >= 0


def _list_of(is_item: Callable[[Any], bool], least: int = 0) -> Callable[[Any], bool]:
    return lambda v: isinstance(v, list) and len(v) >= least and all(map(is_item, v))


def _rising(least: int) -> Callable[[Any], bool]:
    are_numbers = _list_of(_is_number, least)
    return lambda v: are_numbers(v) and all(a < b for a, b in pairwise(v))


def _figures(size: int) -> Callable[[Any], bool]:
    are_figures = _list_of(lambda each: each is None or _is_number(each))
    return lambda v: are_figures(v) and len(v) == size


_CARD = {
    "task": lambda v: v in (NUMBER, CLASSES, SURVIVAL),
    "target": _is_text,
    "n_columns": _is_count,
    "has_names": lambda v: isinstance(v, bool),
    "intercept": _is_number,
    "terms": _list_of(lambda v: isinstance(v, dict)),
    "scores": lambda v: isinstance(v, dict),
}
_BY_TASK = {
    NUMBER: {
        "interval": lambda v: _list_of(_is_number)(v) and len(v) == 2,
        "limits": lambda v: _figures(2)(v) and (None in v or v[0] < v[1]),
    },
    CLASSES: {
        "classes": lambda v: (
            _list_of(lambda c: type(c) in (str, bool, int, float))(v)
            and len(set(v)) == len(v) == 2
        ),
        "positive": lambda v: _is_count(v) and v < 2,
    },
    SURVIVAL: {
        "times": _rising(1),
        "baseline": _list_of(lambda v: _is_number(v) and 0 <= v <= 1),
    },
}
_SCORES = {"name": _is_text, "n_rows": _is_count} | dict.fromkeys(
    ("model", "card", "cost"), _figures(3)
)
_TERM = {
    "name": _is_text,
    "position": _is_count,
    "kind": lambda v: v in ("number", "date", "label"),
    "values": _list_of(_is_number),
    "gap": _is_number,
}
_OF_LABELS = {"labels": _list_of(_is_text), "other": _is_number}
_OF_NUMBERS = {"knots": _rising(2), "decimal_mark": lambda v: v in ("", ".", ",")}


def read_card(text: str | bytes) -> Card:
    """Parse a card, or say what is wrong with it."""
    try:
        card = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"This is no scorecard, or it is damaged: {error}") from error
    _require(isinstance(card, dict) and _is_count(card.get("format")), "format")
    if card["format"] > FORMAT:
        raise ValueError(
            f"This scorecard has format {card['format']}, which is newer than this "
            f"release's {FORMAT}. Upgrade skbootstop."
        )
    _require(card["format"] > 0, "format")
    _check(card, _CARD)
    _check(card, _BY_TASK[card["task"]])
    _check(card["scores"], _SCORES)
    if card["task"] == SURVIVAL:
        _require(len(card["times"]) == len(card["baseline"]), "baseline")
    for term in card["terms"]:
        _check(term, _TERM)
        is_label = term["kind"] == "label"
        _check(term, _OF_LABELS if is_label else _OF_NUMBERS)
        keys = term["labels" if is_label else "knots"]
        _require(len(set(keys)) == len(keys) == len(term["values"]), "values")
        _require(term["position"] < card["n_columns"], "position")
        if term["kind"] == "date":
            _require(max(map(abs, keys)) < _LAST_DAY, "knots")
    positions = [term["position"] for term in card["terms"]]
    _require(len(set(positions)) == len(positions), "position")
    return dict(card)


def _check(entries: dict[str, Any], rules: dict[str, Any]) -> None:
    for key, is_sound in rules.items():
        _require(key in entries and is_sound(entries[key]), key)


def _require(is_sound: bool, key: str) -> None:
    if not is_sound:
        raise ValueError(
            f"This is no scorecard, or it is damaged: {key!r} is missing or invalid."
        )
