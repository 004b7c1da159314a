"""Numbers typed with separators, as in "1,177", "1.234,5", "1 234" and "3,5"."""

import re
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from ._reading import Cells, translated
from ._values import decode

_GAPS = r"\s'\u2019"  # spaces and apostrophes, which only ever part thousands
_NUMERAL = re.compile(rf"[-+\u2212]?[.,]?\d[\d.,{_GAPS}]*")
# By decimal mark. Digits go in threes, or in India in twos before the last three.
_THREES = r"[1-9]\d?\d?([{}])(\d{{3}}\2)*\d{{3}}"
_READINGS = {
    ".": re.compile(
        rf"[-+\u2212]?(\d*|{_THREES.format(',' + _GAPS)}|\d\d?(,\d\d)+,\d{{3}})(\.\d*)?"
    ),
    ",": re.compile(rf"[-+\u2212]?(\d*|{_THREES.format('.' + _GAPS)})(,\d+)?"),
}
_MOST = 0.9  # of a column's numerals must be numbers; the others are slips
_HUNDREDS = re.compile(r"(?!999)[1-9]\d\d")  # 999 is too often a code


def find_marks(cells: Cells, rows: np.ndarray, labelled: set[int]) -> dict[int, str]:
    """Return the decimal mark of each column whose text is mostly numbers."""
    marks = {}
    for j in sorted({*cells.texts, *cells.spelled} - labelled):
        texts, given = cells.text(j)[rows], cells.objects[j]
        typed = {t for t, i in zip(texts, rows, strict=True) if _is_text(given[i])}
        numerals = set(filter(_NUMERAL.fullmatch, typed))
        n_words = sum(t not in numerals for t in texts[cells.is_word(j)[rows]])
        if 2 * n_words < np.count_nonzero(texts != ""):
            marks[j] = _choose_mark(numerals, cells.name([j]))
    return {j: mark for j, mark in marks.items() if mark}


def without_separators(cells: Cells, marks: Mapping[int, str]) -> Cells:
    """Read these columns again, each by its decimal mark."""
    return translated(cells, {j: partial(_plain, mark) for j, mark in marks.items()})


def _choose_mark(numerals: set[str], where: str) -> str:
    """Return "" for digits that are no numbers, such as dates or lists of answers."""
    point, comma = (
        set(filter(each.fullmatch, numerals)) for each in _READINGS.values()
    )
    if len(point | comma) < _MOST * len(numerals):
        return ""
    no_point, no_comma = sorted(comma - point), sorted(point - comma)
    if bool(no_point) != bool(no_comma):
        return "," if no_point else "."
    if no_point:
        fault = f"{no_point[0]!r} and {no_comma[0]!r} need different decimal marks"
    else:
        # Three digits follow each mark. Hundreds that lead up to them show thousands.
        dotted, commas = ([text for text in sorted(point) if m in text] for m in ".,")
        most = max(map(int, filter(_HUNDREDS.fullmatch, numerals)), default=0)
        wholes = (abs(float(_plain(",", text))) for text in dotted)
        if not commas:
            return "," if 100 * most > min(wholes, default=np.inf) else "."
        if not dotted and any(100 * most > abs(float(_plain(".", t))) for t in commas):
            return "."
        fault = f"the comma in {commas[0]!r} may part thousands or decimals"
    raise ValueError(
        f"X has numbers that cannot be read in one way in {where}: {fault}. Convert "
        "them, as pandas.read_csv does with thousands= and decimal=, or name the "
        "column in categorical_features if it holds labels."
    )


def _is_text(value: Any) -> bool:
    return isinstance(value, str | bytes)


def _plain(mark: str, value: Any) -> Any:
    """Spell a number as Python does, and leave any other cell as it is."""
    text = decode(value) if _is_text(value) else ""
    if not (_NUMERAL.fullmatch(text) and _READINGS[mark].fullmatch(text)):
        return value
    return re.sub(rf"[^-\d{mark}]", "", text.replace("\u2212", "-")).replace(mark, ".")
