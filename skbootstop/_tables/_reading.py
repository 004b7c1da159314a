"""Reads any container into one form: its values, and what its dtypes declare."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse
from sklearn.utils import check_array

from .._utils.rows import (
    column_names,
    columns_of,
    is_frame,
    is_pandas,
    refuse_lazy,
)
from .._utils.typing import Matrix, TableLike
from ._values import (
    DATES,
    DURATIONS,
    LONG,
    NUMBERS,
    TEXT,
    as_label,
    count_days,
    read_value,
    spell,
)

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
    spelled: dict[int, np.ndarray] = field(
        default_factory=dict
    )  # numbers as text, or long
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
    return (
        f"{noun}{'s' * (len(items) > 1)} {', '.join(map(str, items[:_LISTED]))}{rest}"
    )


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
    texts, spelled = (
        {j: each[j] for j in each.keys() - columns}
        for each in (cells.texts, cells.spelled)
    )
    cells = replace(cells, numbers=cells.numbers.copy(), texts=texts, spelled=spelled)
    for j in columns:
        _read_objects(cells, j, cells.objects[j], translations[j])
    return cells


def _is_sparse_frame(X: Any) -> bool:
    """Pandas' sparse columns may leave out NaN, or any other value, and not 0."""
    return (
        is_pandas(X)
        and hasattr(X, "sparse")
        and all(dtype.fill_value == 0 for dtype in X.dtypes)
    )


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
    return is_long or isinstance(value, str | bytes)
