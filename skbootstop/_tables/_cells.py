"""Reads any container into cells: numbers, dates, durations, text and gaps."""

import datetime
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from numbers import Integral, Number
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse
from sklearn.utils import check_array

from .._utils.rows import (
    column_names,
    columns_of,
    is_frame,
    is_missing,
    is_pandas,
    refuse_lazy,
)
from .._utils.typing import Matrix, TableLike

NUMBERS, DATES, DURATIONS, TEXT = "numbers", "dates", "durations", "text"
DAY = datetime.timedelta(days=1)
EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)
LONG = 10**15  # from here on, a float may merge two integers, or two spellings of them
_LONG_INTEGER = re.compile(r"-?[1-9]\d{15,}")
_BAND = re.compile(r"[(\[]\S+, \S+[)\]]")


def read_value(value: Any) -> tuple[float, str | None]:
    """Return a cell's number, and its kind; a gap has none."""
    if isinstance(value, str | bytes):
        return _read_text(decode(value))
    if isinstance(value, complex):
        raise ValueError("Complex data not supported in X.")
    if isinstance(value, Collection):
        raise TypeError(f"got a {type(value).__name__}")
    if is_missing(value):
        return np.nan, None
    if hasattr(value, "start_time"):  # a period of pandas
        value = value.start_time
    if isinstance(value, np.datetime64):
        return float(count_days(value)), DATES
    if isinstance(value, np.timedelta64):
        return float(count_days(value)), DURATIONS
    if isinstance(value, datetime.timedelta):
        return value / DAY, DURATIONS
    if isinstance(value, datetime.datetime):
        moment = value if value.tzinfo else value.replace(tzinfo=datetime.UTC)
        return (moment - EPOCH) / DAY, DATES
    if isinstance(value, datetime.time):
        return read_value(datetime.datetime.combine(EPOCH, value))[0], DURATIONS
    if isinstance(value, datetime.date):
        return (value - EPOCH.date()) / DAY, DATES
    if isinstance(value, Number | np.bool_):
        return float(value), NUMBERS  # type: ignore[arg-type]
    return np.nan, TEXT


def count_days(times: Any) -> np.ndarray:
    """Return NumPy's durations as days, and its dates as days since 1970."""
    if times.dtype.kind == "M":
        times = times - np.datetime64(0, "D")
    return times / np.timedelta64(1, "D")


def as_label(value: Any, number: float, kind: str | None) -> str:
    """Return a cell as text, given what `read_value` says of it; a gap is empty."""
    if kind == TEXT or (kind and isinstance(value, str | bytes)):
        return decode(value)
    is_integer = kind == NUMBERS and isinstance(value, Integral)
    return str(int(value)) if is_integer else spell(number)


def spell(number: float) -> str:
    """Spell a number the same way, whether it came as 1 or as 1.0."""
    digits = 16 if LONG <= abs(number) <= 2**53 else 15  # such integers are exact
    return "" if np.isnan(number) else f"{number:.{digits}g}"


def respell(label: str) -> str:
    """Undo what containers do to a label: "01" and "1.0" are both "1".

    The whole ends of a band from ``pandas.cut`` gain a ".0" if one value is missing.
    """
    if _BAND.fullmatch(label):
        return re.sub(r"\.0\b", "", label)
    if _LONG_INTEGER.fullmatch(label):
        return label
    return spell(_read_text(label)[0]) or label


def decode(value: Any) -> str:
    """Return a cell as text, without the spaces around it."""
    is_bytes = isinstance(value, bytes)
    return (value.decode(errors="backslashreplace") if is_bytes else str(value)).strip()


def _read_text(text: str) -> tuple[float, str | None]:
    try:
        number = float(text or "nan")
    except ValueError:
        return np.nan, TEXT
    # "inf" may well be short for "infected", "Nan" is a name, and "1_2" is no 12.
    if np.isinf(number) or (np.isnan(number) and text.istitle()) or "_" in text:
        return np.nan, TEXT
    return number, None if np.isnan(number) else NUMBERS


_LISTED = 5  # how many names or rows a message spells out
Translate = Callable[[Any], Any] | None


@dataclass
class Cells:
    """A table's cells. Dates are days since 1970 in UTC, and durations are days."""

    given: TableLike
    names: Sequence[Any]
    numbers: Matrix  # NaN for a gap, and for text that is no number
    # Columns with text that is no number: every cell as text, or "" for a gap.
    texts: dict[int, np.ndarray] = field(default_factory=dict)
    # The same for numbers that came as text, or are long.
    spelled: dict[int, np.ndarray] = field(default_factory=dict)
    time_kinds: dict[int, str] = field(default_factory=dict)
    objects: dict[int, list[Any]] = field(default_factory=dict)  # cells as they came
    # Columns of a categorical dtype, each with its labels in order if it has an order.
    declared: dict[int, list[str]] = field(default_factory=dict)

    def name(self, columns: Iterable[int]) -> str:
        """Name some columns for a message."""
        return name_columns(self.names, columns)

    def text(self, column: int) -> np.ndarray:
        """Return any column as text."""
        if (texts := self.texts.get(column, self.spelled.get(column))) is not None:
            return texts
        values, codes = np.unique(self.column(column), return_inverse=True)
        return np.array([spell(value) for value in values], dtype=object)[codes]

    def column(self, column: int) -> np.ndarray:
        """Return a column's numbers."""
        values = self.numbers[:, [column]]
        return (values if isinstance(values, np.ndarray) else values.toarray()).ravel()

    def kind(self, column: int) -> str:
        """Say what a column holds."""
        return TEXT if column in self.texts else self.time_kinds.get(column, NUMBERS)

    def is_word(self, column: int) -> np.ndarray:
        """Tell which of a column's cells are text that is no number."""
        return np.isnan(self.column(column)) & (self.text(column) != "")


def listing(noun: str, items: Sequence[Any]) -> str:
    """Return "row 3", or "rows 3, 5" and so on, cut short if there are many."""
    rest = f" and {len(items) - _LISTED} more" if len(items) > _LISTED else ""
    shown = ", ".join(map(str, items[:_LISTED]))
    return f"{noun}{'s' * (len(items) > 1)} {shown}{rest}"


def name_columns(names: Sequence[Any], columns: Iterable[int]) -> str:
    """Return "column 'age'", or "columns 0, 3" and so on."""
    return listing("column", [repr(names[j]) for j in columns])


def read_cells(X: Any) -> Cells:
    """Read a frame, an array, a sparse matrix or a list of rows."""
    refuse_lazy(X)
    is_dense_frame = is_frame(X) and 0 not in X.shape and not _is_sparse_frame(X)
    cells = _read_frame(X) if is_dense_frame else _read_array(X)
    values = cells.numbers.data if sparse.issparse(cells.numbers) else cells.numbers
    if np.isinf(values).any():
        columns = np.unique((abs(cells.numbers) == np.inf).nonzero()[1])
        raise ValueError(
            f"Input X contains infinity, in {cells.name(columns)}. Replace it with a "
            "number, or with NaN if it is unknown."
        )
    return cells


def translated(cells: Cells, translations: Mapping[int, Translate]) -> Cells:
    """Read the text of some columns again, each through its own translation."""
    if not (columns := translations.keys() & {*cells.texts, *cells.spelled}):
        return cells
    texts = {j: cells.texts[j] for j in cells.texts.keys() - columns}
    spelled = {j: cells.spelled[j] for j in cells.spelled.keys() - columns}
    cells = replace(cells, numbers=cells.numbers.copy(), texts=texts, spelled=spelled)
    for j in columns:
        _read_objects(cells, j, cells.objects[j], translations[j])
    return cells


def _is_sparse_frame(X: Any) -> bool:
    """Pandas' sparse columns may leave out NaN, or any other value, and not 0."""
    is_sparse = is_pandas(X) and hasattr(X, "sparse")
    return is_sparse and all(dtype.fill_value == 0 for dtype in X.dtypes)


def _read_frame(X: Any) -> Cells:
    """Read pandas' numbers at once, since narwhals takes long over each column."""
    names = column_names(X)
    is_plain = np.zeros(len(names), bool)
    if is_pandas(X):
        is_plain[:] = [dtype.kind in "biuf" for dtype in X.dtypes]
    if is_plain.all():
        numbers = np.ascontiguousarray(X.to_numpy(float, na_value=np.nan))
    else:
        numbers = np.zeros(X.shape)
        if is_plain.any():
            numbers[:, is_plain] = X.iloc[:, is_plain].to_numpy(float, na_value=np.nan)
    if not (rest := np.flatnonzero(~is_plain | _is_long(numbers).any(axis=0)).tolist()):
        return Cells(X, names, numbers)
    cells = Cells(X, names, numbers.copy())  # which may have been the user's own
    for j, column in zip(rest, columns_of(X, rest), strict=True):
        _read_column(cells, j, *_unpack(column))
    return cells


def _read_array(X: Any) -> Cells:
    table = X
    if np.ma.isMaskedArray(X):
        is_numeric = X.dtype.kind in "biuf"
        table = np.ma.filled(X.astype(float if is_numeric else object), np.nan)
    elif isinstance(X, list | tuple):
        table = np.asarray(X)  # which may spell out each NaN, or round long integers
        if table.dtype.kind in "SU" or _has_long(table):
            table = np.array(X, dtype=object)
    if type(table) is not np.ndarray or table.ndim != 2 or not table.size:
        table = check_array(table, "csr", dtype=None, ensure_all_finite=False)
    names = column_names(X) if is_frame(X) else range(table.shape[1])
    if sparse.issparse(table):
        table = sparse.csr_array(table, dtype=np.float64, copy=True)
        table.sum_duplicates()
        return Cells(X if is_frame(X) else table, names, table)
    X = X if is_frame(X) or np.ma.isMaskedArray(X) else table  # whose rows can be taken
    if table.dtype.kind in "bf" or (table.dtype.kind in "iu" and not _has_long(table)):
        return Cells(X, names, np.ascontiguousarray(table, dtype=np.float64))
    cells = Cells(X, names, np.empty(table.shape))
    for j, column in enumerate(table.T):
        _read_column(cells, j, column)
    return cells


def _is_long(values: np.ndarray) -> np.ndarray:
    return (values >= LONG) | (values <= -LONG)


def _has_long(values: np.ndarray) -> bool:
    """Tell whether floats might merge some of these numbers, if they are integers."""
    return values.dtype.char in "lLqQd" and bool(_is_long(values).any())


def _read_column(cells: Cells, j: int, values: np.ndarray, order: Any = None) -> None:
    if order is not None:
        cells.declared[j] = [as_label(each, *read_value(each)) for each in order]
    if values.ndim != 1:
        raise TypeError(f"X has several values a cell in {cells.name([j])}.")
    if values.dtype.kind in "biuf" and not _has_long(values):
        cells.numbers[:, j] = values
    elif values.dtype.kind in "mM":
        cells.time_kinds[j] = DATES if values.dtype.kind == "M" else DURATIONS
        cells.numbers[:, j] = count_days(values)
    else:
        _read_objects(cells, j, values.tolist())


def _unpack(column: nw.Series) -> tuple[np.ndarray, Iterable[Any] | None]:
    """Return a column's values and, if it is categorical, any order of its labels.

    NumPy alone would drop time zones, and round long integers beside a gap.
    """
    dtype, order = column.dtype, None
    if isinstance(dtype, nw.Enum):
        order = dtype.categories
    elif dtype == nw.Categorical:
        is_arrow = column.implementation.is_pyarrow()  # the others order an Enum only
        is_ordered = is_arrow and nw.is_ordered_categorical(column)
        order = tuple(column.cat.get_categories().to_list() if is_ordered else ())
    elif dtype not in (nw.String, nw.Int128) and not getattr(dtype, "time_zone", None):
        values = column.to_numpy()
        if not _has_long(values):
            return values, None
    return np.fromiter(column.to_list(), object), order


def _read_objects(
    cells: Cells, j: int, values: list[Any], translate: Translate = None
) -> None:
    try:
        positions = {value: i for i, value in enumerate(dict.fromkeys(values))}
        distinct = list(map(translate, positions) if translate else positions)
        numbers, kinds = zip(*map(read_value, distinct), strict=True)
    except TypeError as error:
        raise TypeError(
            f"X cannot be read in {cells.name([j])}: each argument must be a "
            f"string, a number or a date ({error})."
        ) from None
    codes = np.fromiter(map(positions.get, values), np.intp, len(values))
    cells.numbers[:, j], cells.objects[j] = np.array(numbers)[codes], values
    found = set(kinds) - {None}
    if found & {DATES, DURATIONS}:
        if len(found) > 1:
            raise ValueError(
                f"X mixes {' and '.join(sorted(found))} in {cells.name([j])}. "
                "Convert the column to one type."
            )
        (cells.time_kinds[j],) = found
        if DATES in found and any(getattr(each, "tzinfo", None) for each in distinct):
            # The two passes of the hour that autumn repeats compare as equal.
            cells.numbers[:, j] = [read_value(each)[0] for each in values]
    elif TEXT in found or any(map(_needs_text, distinct)):
        texts = np.array(list(map(as_label, distinct, numbers, kinds)), dtype=object)
        (cells.texts if TEXT in found else cells.spelled)[j] = texts[codes]


def _needs_text(value: Any) -> bool:
    is_long = isinstance(value, int | np.integer) and abs(int(value)) >= LONG
    return is_long or _is_text(value)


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
    point = set(filter(_READINGS["."].fullmatch, numerals))
    comma = set(filter(_READINGS[","].fullmatch, numerals))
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
