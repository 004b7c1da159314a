"""Finds the columns that a user names, and decides which kind each column is."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from sklearn.utils.validation import validate_data

from .._utils.rows import as_table, column_names, is_frame
from ._cells import DATES, NUMBERS, Cells, listing
from ._dates import are_dates
from ._kind import warn_of_cells


def select_columns(names: Sequence[Any], wanted: Any) -> list[int]:
    """Return the positions of columns, given by names, positions, a mask or a slice."""
    names, every = list(names), range(len(names))
    if isinstance(wanted, slice):
        return list(every[wanted])
    is_name = isinstance(wanted, str) or (isinstance(wanted, tuple) and wanted in names)
    items = list(wanted) if isinstance(wanted, Iterable) and not is_name else [wanted]
    items = [each.item() if isinstance(each, np.generic) else each for each in items]
    if any(isinstance(each, bool) for each in items):
        if list(map(type, items)) != [bool] * len(names):
            raise ValueError(
                f"A mask needs a boolean entry for each of the {len(names)} columns."
            )
        return np.flatnonzero(items).tolist()
    by_name = [names.index(each) if names.count(each) == 1 else None for each in items]
    valid = range(-len(every), len(every))
    by_position = [
        every[k] if isinstance(k, int) and k in valid else None for k in items
    ]
    if None not in by_name + by_position and by_name != by_position:
        raise ValueError(
            f"{items} may be names or positions, since X's columns are named by "
            "numbers. Name them by text, as X.columns = X.columns.astype(str) does."
        )
    found = by_name
    if None in by_name:
        pairs = zip(by_name, by_position, strict=True)
        found = [named if placed is None else placed for named, placed in pairs]
    if lost := [repr(each) for each, j in zip(items, found, strict=True) if j is None]:
        has = f"It has {listing('column', list(map(repr, names)))}"
        raise ValueError(
            f"X has no single {listing('column', lost)}. "
            f"{'Its names need a frame' if names == list(every) else has}, and its "
            f"positions run from 0 to {every[-1]}."
        )
    return list(dict.fromkeys(found))  # type: ignore[arg-type]


def validate_table(model: Any, X: Any, *y: Any, reset: bool, **checks: Any) -> Any:
    """Do as ``validate_data``, which overlooks some frames and all names but text."""
    checked = validate_data(model, as_table(X), *y, reset=reset, **checks)
    now = list(map(str, column_names(X))) if is_frame(X) else None
    if reset:
        model._column_names = now
    was = getattr(model, "_column_names", None)
    if now and was and now != was:
        # A frame made from an array has its positions for names, and those say nothing.
        is_unnamed = list(map(str, range(len(now)))) in (now, was)
        if set(now) == set(was) or not is_unnamed:
            j = np.not_equal(now, was).argmax()
            raise ValueError(
                "The feature names of X must be those of the fit, in the same order, "
                f"but position {j} has {now[j]!r} in place of {was[j]!r}."
            )
    return checked


LABELS, IGNORED = "labels", "ignored"
# Identifiers: of at least this many cells, this share have a label to themselves.
_LEAST_IDENTIFIERS, _IDENTIFIER_SHARE = 10, 0.9
_MANY_VALUES = 10  # so many different numbers are amounts, and fewer may be bands
_PROSE_WORDS = 4  # in the median cell; a name has fewer
_CURRENCY = r"[$€£¥₹]|(?:USD|EUR|GBP|JPY|CHF|CAD|AUD|CNY|INR|BRL|SEK|NOK|DKK|Rs)\b"
# A number with a sign of comparison, a currency or a decimal comma, and then its unit.
_NUMBER = re.compile(
    rf"(?:[-+\u2212<>≤≥=~ ]|{_CURRENCY})*[.,]?\d[\d.,' ]*?"
    r"(?P<unit> ?(?!(?:or|and|to) )[^\W\d_][^\d]{0,24}\d?| ?[%$€£°]\w?)?"
)
# A band, a type or a rank, if there are few: "<=2", "2WD", "7th", "1. Yes".
_CLASS = re.compile(r"[<>≤≥].*|\d+([A-Z]+|th)|\d+\. .*")
_DAY = r"\d{4}[/.-]\d\d?[/.-]\d\d?|\d\d?[/.-]\d\d?[/.-]\d{2,4}"
_MONTH = (
    "jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?"
    "|oct(ober)?|nov(ember)?|dec(ember)?"
)
_CLOCK = r"(?!1:)\d\d?:[0-5]\d(:[0-5]\d)?( ?[ap]m)?"  # "1:10" is likely a dilution
_NAMED_DAY = rf"(?=.*\d)(.{{0,12}}[^a-z])?({_MONTH})([^a-z].{{0,24}})?"
_DATE = re.compile(rf"({_DAY})([ T]\d.*)?|{_NAMED_DAY}|{_CLOCK}", re.IGNORECASE)
_USES = {
    NUMBERS: "Its plain numbers are used, and other text counts as unknown or a flag",
    DATES: "Its ISO 8601 dates are used, and other text counts as unknown",
    LABELS: "Its values are used as unordered categories",
    IGNORED: "It is ignored",
}
_CURES = {
    NUMBERS: "numbers",
    "dates or times": "dates, as with pandas.to_datetime(column, format=...)",
}


def assign_roles(cells: Cells, rows: np.ndarray, asked: set[int]) -> dict[int, str]:
    """Return the role of each column that is not plain numbers, judged by these rows.

    `asked` are the columns that the user named as labels.
    """
    roles = {}
    for j in sorted({*cells.texts, *cells.time_kinds, *cells.declared, *asked}):
        if j in cells.time_kinds and j not in asked:
            is_empty = np.isnan(cells.column(j)[rows]).all()
            roles[j] = DATES if cells.kind(j) == DATES and not is_empty else NUMBERS
            continue
        counts = Counter(cells.text(j)[rows].tolist())
        del counts[""]
        if j in asked:
            roles[j] = LABELS if counts else NUMBERS
        else:
            roles[j] = _find_role(cells, j, rows, counts)
    for j in sorted(cells.spelled.keys() | cells.texts.keys()):
        if roles.get(j, NUMBERS) == NUMBERS:
            _warn_of_merged_codes(cells, j)
    ignored = [j for j, role in roles.items() if role == IGNORED]
    for j in sorted(cells.texts.keys() - asked):
        if _warn_of_meaning(cells, j, rows, roles[j]) and j in ignored:
            ignored.remove(j)
    if ignored:
        warn_of_cells(
            f"X has a different text in nearly every row of {cells.name(ignored)}, "
            "as identifiers do. Nothing can be learned from that, so it is ignored. "
            "Drop it from X."
        )
    return {j: role for j, role in roles.items() if role != NUMBERS}


def find_asked(cells: Cells, categorical_features: Any) -> set[int]:
    """Return the columns that names, positions or a mask pick out."""
    asked = categorical_features
    if asked is None or (isinstance(asked, str) and asked == "from_dtype"):
        return set()
    try:
        return set(select_columns(cells.names, asked))
    except ValueError as error:
        raise ValueError(f"categorical_features is {asked!r}. {error}") from None


def _find_role(cells: Cells, j: int, rows: np.ndarray, counts: Counter[str]) -> str:
    if not counts:
        return NUMBERS
    if cells.declared.get(j) and not are_dates(set(counts)):
        return LABELS
    numbers = cells.column(j)[rows]
    numbers = numbers[~np.isnan(numbers)]
    values = np.unique(numbers)
    is_varied = len(values) >= _MANY_VALUES and 2 * len(values) > len(counts)
    if is_varied or 2 * len(numbers) > counts.total():
        # Few whole numbers beside text are bands or answers: 1, 2, ">2", "unknown".
        are_few_and_whole = not (is_varied or (values % 1).any())
        is_banded = are_few_and_whole and len(numbers) < counts.total()
        return LABELS if is_banded or j in cells.declared else NUMBERS
    if are_dates(set(counts)):
        return DATES
    n_single = sum(count == 1 for count in counts.values())
    is_many = counts.total() >= _LEAST_IDENTIFIERS
    are_single = n_single >= _IDENTIFIER_SHARE * counts.total()
    return IGNORED if is_many and are_single else LABELS


def _warn_of_meaning(cells: Cells, j: int, rows: np.ndarray, role: str) -> bool:
    """Warn if a column's text seems to be numbers, dates or prose, and say if so."""
    texts = cells.text(j)[rows]
    counts = Counter(texts[texts != ""].tolist())
    words = texts[cells.is_word(j)[rows]].tolist()
    if role == DATES:
        words = [text for text in dict.fromkeys(words) if not are_dates({text})]
    if not words or (role == LABELS and cells.declared.get(j)):
        return False
    meant = {NUMBERS: NUMBERS, DATES: "dates or times"}.get(role) or _meaning(counts)
    if meant:
        warn_of_cells(
            f"X seems to hold {meant} typed as text in {cells.name([j])}, such as "
            f"{words[0]!r}. {_USES[role]}. Convert the column to {_CURES[meant]}."
        )
    elif role == IGNORED and np.median([len(t.split()) for t in words]) >= _PROSE_WORDS:
        warn_of_cells(
            f"X seems to hold free text in {cells.name([j])}. It is ignored. To learn "
            "from its words, use a Pipeline with a TfidfVectorizer, as under 'Free "
            "text' on the manual's page 'How columns are read'."
        )
    else:
        return False
    return True


def _meaning(counts: Counter[str]) -> str | None:
    def is_most(texts: Iterable[str]) -> bool:
        return 2 * sum(counts[text] for text in texts) > counts.total()

    if not is_most(text for text in counts if any(map(str.isdigit, text))):
        return None
    if is_most(filter(_DATE.fullmatch, counts)):
        return "dates or times"
    found = {text: m["unit"] for text in counts if (m := _NUMBER.fullmatch(text))}
    are_whole = is_most(filter(str.isdigit, counts))
    is_class = are_whole or any(map(_CLASS.fullmatch, counts))
    if is_class and len(counts) < _MANY_VALUES:
        return None
    # Labels such as "1st" and "2nd" differ in their letters, and a unit does not.
    units = {re.sub(r"s\b", "", unit).strip() for unit in found.values() if unit}
    return NUMBERS if is_most(found) and len(units) < 2 else None


def _warn_of_merged_codes(cells: Cells, j: int) -> None:
    firsts: dict[float, str] = {}
    for text, number in dict(zip(cells.text(j), cells.column(j), strict=True)).items():
        if not np.isnan(number) and (first := firsts.setdefault(number, text)) != text:
            warn_of_cells(
                f"X has both {first!r} and {text!r} in {cells.name([j])}, which are "
                "read as one number. If they are different codes, name the column in "
                "categorical_features. If not, convert it to numbers."
            )
            return
