"""Reads any container into one form, which rests on its values and not its dtypes."""

import datetime
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from numbers import Number
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_array

from .._utils.rows import is_frame, is_missing
from .._utils.typing import Matrix, TableLike

DATES, DURATIONS = "dates", "durations"
_DAY = datetime.timedelta(days=1)
_EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)
_LISTED = 5  # how many names or rows a message spells out


@dataclass
class Cells:
    """A table's cells. Dates are days since 1970 in UTC, and durations are days."""

    given: TableLike
    names: Sequence[Any]
    numbers: Matrix  # NaN for a gap, and for text that is no number
    # Columns with text that is no number: every cell as text, or "" for a gap.
    texts: dict[int, np.ndarray] = field(default_factory=dict)
    time_kinds: dict[int, str] = field(default_factory=dict)
    spelled: set[int] = field(default_factory=set)  # columns with numbers as text
    # Columns in which two texts, such as "1.1" and "1.10", were read as one number.
    merged: dict[int, tuple[str, str]] = field(default_factory=dict)

    def name(self, columns: Iterable[int]) -> str:
        """Name some columns for a message."""
        return listing("column", [repr(self.names[j]) for j in columns])

    def text(self, column: int) -> np.ndarray:
        """Return any column as text."""
        if column in self.texts:
            return self.texts[column]
        return np.array([_spell(value) for value in self.column(column)], dtype=object)

    def column(self, column: int) -> np.ndarray:
        """Return a column's numbers."""
        values = self.numbers[:, [column]]
        return (values if isinstance(values, np.ndarray) else values.toarray()).ravel()


def listing(noun: str, items: Sequence[Any]) -> str:
    """Return "row 3", or "rows 3, 5" and so on, cut short if there are many."""
    rest = f" and {len(items) - _LISTED} more" if len(items) > _LISTED else ""
    return (
        f"{noun}{'s' * (len(items) > 1)} {', '.join(map(str, items[:_LISTED]))}{rest}"
    )


def read_cells(X: Any) -> Cells:
    """Read a frame, an array, a sparse matrix or a list of rows."""
    is_sparse_frame = hasattr(getattr(X, "sparse", None), "to_coo")
    if is_frame(X) and 0 not in X.shape and not is_sparse_frame:
        cells = _read_frame(X)
    else:
        cells = _read_array(X)
    values = cells.numbers.data if sparse.issparse(cells.numbers) else cells.numbers
    if np.isinf(values).any():
        columns = np.unique((abs(cells.numbers) == np.inf).nonzero()[1])
        raise ValueError(
            f"Input X contains infinity, in {cells.name(columns)}. Replace it with a "
            "number, or with NaN if it is unknown."
        )
    return cells


def _read_frame(X: Any) -> Cells:
    if not hasattr(X, "iloc"):
        names = list(getattr(X, "column_names", X.columns))  # Arrow's columns are data
        return _read_columns(X, names, (X[name] for name in names))
    names = list(X.columns)
    if all(dtype.kind in "biuf" for dtype in X.dtypes):
        return Cells(X, names, np.ascontiguousarray(X.to_numpy(float, na_value=np.nan)))
    return _read_columns(X, names, (column for _, column in X.items()))


def _read_array(X: Any) -> Cells:
    table = X
    if np.ma.isMaskedArray(X):
        is_numeric = X.dtype.kind in "biuf"
        table = np.ma.filled(X.astype(float if is_numeric else object), np.nan)
    elif isinstance(X, list | tuple) and np.asarray(X).dtype.kind in "SU":
        table = np.array(X, dtype=object)  # or NumPy would spell out each NaN
    if type(table) is not np.ndarray or table.ndim != 2 or not table.size:
        table = check_array(table, "csr", dtype=None, ensure_all_finite=False)
    names = list(X.columns) if is_frame(X) else range(table.shape[1])
    if sparse.issparse(table):
        table = sparse.csr_array(table, dtype=np.float64, copy=True)
        table.sum_duplicates()
        return Cells(X if is_frame(X) else table, names, table)
    X = X if is_frame(X) or np.ma.isMaskedArray(X) else table  # whose rows can be taken
    if table.dtype.kind in "biuf":
        return Cells(X, names, np.ascontiguousarray(table, dtype=np.float64))
    return _read_columns(X, names, table.T)


def _read_columns(X: Any, names: Sequence[Any], columns: Iterable[Any]) -> Cells:
    cells = Cells(X, names, np.empty((len(X), len(names))))
    for j, column in enumerate(columns):
        values = np.asarray(column)
        if values.ndim != 1:
            raise TypeError(f"X has several values a cell in {cells.name([j])}.")
        if values.dtype.kind in "biuf":
            cells.numbers[:, j] = values
        elif values.dtype.kind in "mM":
            cells.time_kinds[j] = DATES if values.dtype.kind == "M" else DURATIONS
            cells.numbers[:, j] = _days(values)
        else:
            _read_objects(cells, j, values.tolist())
    return cells


def _read_objects(cells: Cells, column: int, values: list[Any]) -> None:
    try:
        positions = {value: i for i, value in enumerate(dict.fromkeys(values))}
        numbers, kinds = zip(*map(_read_value, positions), strict=True)
    except TypeError as error:
        raise TypeError(
            f"X cannot be read in {cells.name([column])}: each argument must be a "
            f"string, a number or a date ({error})."
        ) from None
    codes = np.fromiter(map(positions.get, values), np.intp, len(values))
    cells.numbers[:, column] = np.array(numbers)[codes]
    spellings: dict[float, str] = {}
    for value, number, kind in zip(positions, numbers, kinds, strict=True):
        if kind == "numbers" and isinstance(value, str):
            cells.spelled.add(column)
            first = spellings.setdefault(number, value.strip())
            if first != value.strip():
                cells.merged.setdefault(column, (first, value.strip()))
    found = set(kinds) - {None}
    if found & {DATES, DURATIONS}:
        if len(found) > 1:
            raise ValueError(
                f"X mixes {' and '.join(sorted(found))} in {cells.name([column])}. "
                "Convert the column to one type."
            )
        (cells.time_kinds[column],) = found
    elif "text" in found:
        texts = [
            str(value).strip() if kind == "text" else _spell(number)
            for value, number, kind in zip(positions, numbers, kinds, strict=True)
        ]
        cells.texts[column] = np.array(texts, dtype=object)[codes]


def _read_value(value: Any) -> tuple[float, str | None]:
    """Return a cell's number, and its kind; a gap has none."""
    if isinstance(value, str | bytes):
        try:
            number = float(value if value.strip() else "nan")
        except ValueError:
            return np.nan, "text"
        # "inf" may well be short for "infected", and "Nan" is a name.
        if np.isinf(number) or (np.isnan(number) and value.istitle()):
            return np.nan, "text"
        return number, None if np.isnan(number) else "numbers"
    if isinstance(value, complex):
        raise ValueError("Complex data not supported in X.")
    if isinstance(value, Collection):
        raise TypeError(f"got a {type(value).__name__}")
    if is_missing(value):
        return np.nan, None
    if hasattr(value, "start_time"):  # a period of pandas
        value = value.start_time
    if isinstance(value, np.datetime64):
        return float(_days(value)), DATES
    if isinstance(value, np.timedelta64):
        return float(_days(value)), DURATIONS
    if isinstance(value, datetime.timedelta):
        return value / _DAY, DURATIONS
    if isinstance(value, datetime.datetime):
        return (
            value.replace(tzinfo=value.tzinfo or datetime.UTC) - _EPOCH
        ) / _DAY, DATES
    if isinstance(value, datetime.time):
        return _read_value(datetime.datetime.combine(_EPOCH, value))[0], DURATIONS
    if isinstance(value, datetime.date):
        return (value - _EPOCH.date()) / _DAY, DATES
    if isinstance(value, Number | np.bool_):
        return float(value), "numbers"  # type: ignore[arg-type]
    return np.nan, "text"


def _days(times: Any) -> np.ndarray:
    if times.dtype.kind == "M":
        times = times - np.datetime64(0, "D")
    return times / np.timedelta64(1, "D")


def _spell(number: float) -> str:
    """Spell a number the same way, whether it came as 1, 1.0 or "1"."""
    return "" if np.isnan(number) else f"{number:.15g}"
