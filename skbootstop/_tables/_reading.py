"""Reads any container into one form: its values, and what its dtypes declare."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_array

from .._utils.rows import column_names, count_rows, is_frame, refuse_lazy
from .._utils.typing import Matrix, TableLike
from ._values import (
    DATES,
    DURATIONS,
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
    spelled: dict[int, np.ndarray] = field(default_factory=dict)  # all of it is numbers
    time_kinds: dict[int, str] = field(default_factory=dict)
    zoned: dict[int, list[Any]] = field(default_factory=dict)  # dates with a time zone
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


def read_cells(X: Any, translate: Translate = None) -> Cells:
    """Read a frame, an array, a sparse matrix or a list of rows.

    `translate` is first applied to each cell that is a Python object.
    """
    refuse_lazy(X)
    if is_frame(X) and 0 not in X.shape and not _is_sparse_frame(X):
        cells = _read_frame(X, translate)
    else:
        cells = _read_array(X, translate)
    values = cells.numbers.data if sparse.issparse(cells.numbers) else cells.numbers
    if np.isinf(values).any():
        columns = np.unique((abs(cells.numbers) == np.inf).nonzero()[1])
        raise ValueError(
            f"Input X contains infinity, in {cells.name(columns)}. Replace it with a "
            "number, or with NaN if it is unknown."
        )
    return cells


def _is_sparse_frame(X: Any) -> bool:
    """Pandas' sparse columns may leave out NaN, or any other value, and not 0."""
    is_sparse = hasattr(getattr(X, "sparse", None), "to_coo")
    return is_sparse and all(dtype.fill_value == 0 for dtype in X.dtypes)


def _read_frame(X: Any, translate: Translate) -> Cells:
    names = column_names(X)
    if not hasattr(X, "iloc"):
        return _read_columns(X, names, (X[name] for name in names), translate)
    if all(dtype.kind in "biuf" for dtype in X.dtypes):
        return Cells(X, names, np.ascontiguousarray(X.to_numpy(float, na_value=np.nan)))
    return _read_columns(X, names, (column for _, column in X.items()), translate)


def _read_array(X: Any, translate: Translate) -> Cells:
    table = X
    if np.ma.isMaskedArray(X):
        is_numeric = X.dtype.kind in "biuf"
        table = np.ma.filled(X.astype(float if is_numeric else object), np.nan)
    elif isinstance(X, list | tuple) and np.asarray(X).dtype.kind in "SU":
        table = np.array(X, dtype=object)  # or NumPy would spell out each NaN
    if type(table) is not np.ndarray or table.ndim != 2 or not table.size:
        table = check_array(table, "csr", dtype=None, ensure_all_finite=False)
    names = column_names(X) if is_frame(X) else range(table.shape[1])
    if sparse.issparse(table):
        table = sparse.csr_array(table, dtype=np.float64, copy=True)
        table.sum_duplicates()
        return Cells(X if is_frame(X) else table, names, table)
    X = X if is_frame(X) or np.ma.isMaskedArray(X) else table  # whose rows can be taken
    if table.dtype.kind in "biuf":
        return Cells(X, names, np.ascontiguousarray(table, dtype=np.float64))
    return _read_columns(X, names, table.T, translate)


def _read_columns(
    X: Any, names: Sequence[Any], columns: Iterable[Any], translate: Translate
) -> Cells:
    cells = Cells(X, names, np.empty((count_rows(X), len(names))))
    for j, column in enumerate(columns):
        values, order = _unpack(column)
        if order is not None:
            cells.declared[j] = [as_label(each, *read_value(each)) for each in order]
        if values.ndim != 1:
            raise TypeError(f"X has several values a cell in {cells.name([j])}.")
        if values.dtype.kind in "biuf":
            cells.numbers[:, j] = values
        elif values.dtype.kind in "mM":
            cells.time_kinds[j] = DATES if values.dtype.kind == "M" else DURATIONS
            cells.numbers[:, j] = count_days(values)
        else:
            _read_objects(cells, j, values.tolist(), translate)
    return cells


def _unpack(column: Any) -> tuple[np.ndarray, Iterable[Any] | None]:
    """Return a column's values and, if it is categorical, any order of its labels.

    NumPy alone would drop the time zones of polars and Arrow, and would fill the
    nulls of an Arrow dictionary with real labels.
    """
    dtype: Any = getattr(column, "dtype", None)
    if hasattr(dtype, "pyarrow_dtype"):
        column = column.array.__arrow_array__()
    if hasattr(column, "to_pylist"):  # Arrow
        if hasattr(column.type, "ordered"):
            whole = column.combine_chunks() if hasattr(column, "chunks") else column
            order = whole.dictionary.to_pylist() if column.type.ordered else []
            return np.fromiter(whole.to_pylist(), object), order
        if getattr(column.type, "tz", None):
            return np.fromiter(column.to_pylist(), object), None
    elif getattr(dtype, "time_zone", None):  # polars
        return np.fromiter(column.to_list(), object), None
    elif (name := type(dtype).__name__) in ("CategoricalDtype", "Categorical", "Enum"):
        is_ordered = name == "Enum" or getattr(dtype, "ordered", False)
        order = dtype.categories if is_ordered else []
        return np.fromiter(column.to_list(), object), order
    return np.asarray(column), None


def _read_objects(
    cells: Cells, j: int, values: list[Any], translate: Translate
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
    cells.numbers[:, j] = np.array(numbers)[codes]
    found = set(kinds) - {None}
    if found & {DATES, DURATIONS}:
        if len(found) > 1:
            raise ValueError(
                f"X mixes {' and '.join(sorted(found))} in {cells.name([j])}. "
                "Convert the column to one type."
            )
        (cells.time_kinds[j],) = found
        if DATES in found and any(getattr(each, "tzinfo", None) for each in distinct):
            cells.zoned[j] = values
    elif TEXT in found or any(isinstance(each, str | bytes) for each in distinct):
        texts = np.array(list(map(as_label, distinct, numbers, kinds)), dtype=object)
        (cells.texts if TEXT in found else cells.spelled)[j] = texts[codes]
