"""Counting, taking, grouping, weighting and matching the rows of any table."""

import datetime
from collections.abc import Iterable, Mapping
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.stable.v2 import dependencies as libraries
from scipy import sparse
from scipy.stats import betabinom
from sklearn.utils import assert_all_finite, check_array, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from .typing import Matrix


def count_rows(table: Any) -> int:
    """Return the length of an array, frame, sparse matrix or list."""
    return table.shape[0] if hasattr(table, "shape") else len(table)


def check_same_length(X: Any, y: np.ndarray, names: str) -> None:
    """Refuse inputs and targets that do not pair up."""
    if count_rows(X) != len(y):
        raise ValueError(
            f"{names} have inconsistent numbers of samples: {count_rows(X)} and "
            f"{len(y)}."
        )


def distinct_rows(rows: np.ndarray) -> np.ndarray:
    """Return these positions sorted, each once."""
    # np.unique hashes, which is slow once its table outgrows the cache.
    return np.flatnonzero(np.bincount(rows))


def take_rows(table: Any, rows: np.ndarray) -> Any:
    """Return the rows at these positions, in the container they came in."""
    if isinstance(table, np.ndarray):
        return table[rows]
    if is_pandas(table):  # whose names may repeat, which narwhals refuses
        return table.iloc[rows]
    if is_arrow(table, "Table", "RecordBatch"):
        return _without_views(table).take(rows)
    if isinstance(table, list | tuple | range):
        return [table[row] for row in rows]
    return table.tocsr()[rows] if sparse.issparse(table) else table[rows]


def take_params(
    params: Mapping[str, Any], rows: np.ndarray, n_rows: int
) -> dict[str, Any]:
    """Resample the fit parameters that hold one value a row; pass on the rest."""

    def is_per_row(value: Any) -> bool:
        has_rows = len(getattr(value, "shape", ())) or isinstance(value, list | tuple)
        return bool(has_rows) and count_rows(value) == n_rows

    return {
        name: take_rows(value, rows) if is_per_row(value) else value
        for name, value in params.items()
    }


def own_copy(table: Any) -> Any:
    """Shield a shared table from Pipeline steps that work in place."""
    return table.copy() if hasattr(table, "copy") else table


def is_frame(table: Any) -> bool:
    """Tell a data frame of any library from an array."""
    if isinstance(table, np.ndarray):
        return False
    return libraries.is_into_dataframe(as_table(table))


def is_pandas(values: Any) -> bool:
    """Tell whether a frame or a series is one of pandas, and so has an index."""
    is_series = libraries.is_pandas_like_series(values)
    return is_series or libraries.is_pandas_like_dataframe(values)


def as_table(X: Any) -> Any:
    """Return an Arrow batch as a table, since narwhals knows only those."""
    return libraries.get_pyarrow().table(X) if is_arrow(X, "RecordBatch") else X


def column_names(frame: Any) -> list[Any]:
    """Return the names of a frame's columns, which may repeat in pandas."""
    is_native = is_pandas(frame)
    return list((frame if is_native else nw.from_native(as_table(frame))).columns)


def columns_of(frame: Any, positions: Iterable[int]) -> list[nw.Series]:
    """Return some of a frame's columns, by their positions since names may repeat."""
    if not is_pandas(frame):
        columns = list(nw.from_native(as_table(frame), eager_only=True).iter_columns())
        return [columns[j] for j in positions]
    # Of an Arrow array, pandas hides the order of its labels and cannot read its views.
    hidden = libraries.get_pandas().ArrowDtype
    held = (frame.iloc[:, j] for j in positions)
    bare = (
        c.array.__arrow_array__() if isinstance(c.dtype, hidden) else c for c in held
    )
    return [nw.from_native(column, series_only=True) for column in bare]


def refuse_lazy(table: Any) -> None:
    """A query has no rows to count or to draw."""
    if libraries.is_polars_lazyframe(table):
        raise TypeError(
            f"X is a {type(table).__name__}, whose rows are not computed yet. Pass "
            "X.collect() instead."
        )


def is_arrow(values: Any, *kinds: str) -> bool:
    """Tell whether an object is of one of these Arrow classes."""
    arrow = libraries.get_pyarrow()  # None, unless the user has imported it
    return any(isinstance(values, getattr(arrow, kind, ())) for kind in kinds)


def _without_views(table: Any) -> Any:
    """Arrow cannot take rows of the views in which polars hands over its text."""
    arrow, schema = libraries.get_pyarrow(), table.schema
    for j, field in enumerate(schema):
        if (name := str(field.type)) in ("string_view", "binary_view"):
            plain = arrow.type_for_alias(f"large_{name.removesuffix('_view')}")
            schema = schema.set(j, field.with_type(plain))
    return table.cast(schema)


def refuse_masked(values: Any, name: str) -> None:
    """Converting to an array would use whatever lies under the mask."""
    if np.ma.isMaskedArray(values) and values.mask.any():
        raise ValueError(f"{name} has masked, and so missing, values. Drop those rows.")


def _as_array(labels: Any) -> np.ndarray:
    """Keep a list's 1 and "1" apart, and the nulls of an Arrow dictionary missing."""
    labels = labels.to_pylist() if is_arrow(labels, "Array", "ChunkedArray") else labels
    return np.asarray(labels, dtype=object if isinstance(labels, list) else None)


def check_weights(sample_weight: Any, n_rows: int) -> np.ndarray:
    """Return one finite, non-negative weight a row; None means all ones."""
    if sample_weight is None:
        return np.ones(n_rows)
    refuse_masked(sample_weight, "sample_weight")
    if np.isscalar(sample_weight):
        sample_weight = np.full(n_rows, sample_weight)
    weights = check_array(
        sample_weight, dtype=np.float64, ensure_2d=False, input_name="sample_weight"
    )
    if weights.shape != (n_rows,):
        raise ValueError(
            f"sample_weight must hold one weight for each of the {n_rows} rows; got "
            f"shape {weights.shape}."
        )
    if weights.min() < 0:
        raise ValueError(
            f"sample_weight must not be negative, but row {weights.argmin()} has "
            f"{weights.min()}."
        )
    if not weights.any():
        raise ValueError("Every sample_weight is zero, so no row is left to fit.")
    return weights


def is_missing(value: Any) -> bool:
    """Tell whether a value is None, NaN, NaT or pandas' NA."""
    # NA compares as NA, which has no truth value.
    same = value == value
    return value is None or not isinstance(same, bool | np.bool_) or not same


def has_missing(labels: np.ndarray) -> bool:
    """Tell whether any label is missing."""
    if labels.dtype != object:
        return bool(np.any(labels != labels))
    return any(map(is_missing, labels.ravel()))


def encode_groups(groups: Any, n_rows: int) -> np.ndarray | None:
    """Number the groups from 0 in order of appearance, whatever their labels."""
    if groups is None:
        return None
    refuse_masked(groups, "groups")
    labels = _as_array(groups)
    if labels.shape not in ((n_rows,), (n_rows, 1)):
        raise ValueError(
            f"groups must hold one label for each of the {n_rows} rows; got shape "
            f"{labels.shape}."
        )
    if has_missing(labels):
        raise ValueError("groups has missing values. Give every row a group.")
    codes: dict[Any, int] = {}
    found = [codes.setdefault(label, len(codes)) for label in labels.ravel().tolist()]
    return np.array(found, np.intp)


def rows_by_group(codes: np.ndarray | None, n_rows: int) -> list[np.ndarray]:
    """List each group's rows in their own order; None is a single group."""
    if codes is None:
        return [np.arange(n_rows)]
    order = np.argsort(codes, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(codes[order])) + 1)


def check_numeric_targets(y: Any) -> np.ndarray:
    """Return finite float targets: a vector, or a matrix if there are several."""
    refuse_masked(y, "y")
    if _holds_times(values := np.asarray(y)):
        if has_missing(values):
            raise ValueError("Input y contains NaT, a missing time. Drop those rows.")
        raise ValueError(
            "y holds durations or dates, which have no unit of their own. Give numbers "
            "in a unit of your choice, as with y / pandas.Timedelta(days=1), after "
            "subtracting a starting day from dates."
        )
    y = check_array(y, dtype=np.float64, ensure_2d=False, order="C", input_name="y")
    return y[:, 0] if y.shape[1:] == (1,) else y


def check_subset(subset: Any, n_rows: int) -> np.ndarray:
    """Return a mask, from a mask or from distinct positions."""
    given = np.array(np.asarray(subset).tolist())  # a nullable mask is of objects
    if given.dtype == bool and given.shape == (n_rows,):
        return given
    is_in = np.isin(np.arange(n_rows), given)
    if given.dtype.kind not in "iu" or given.shape != (is_in.sum(),):
        raise ValueError(
            f"subset must be a boolean mask of all {n_rows:,} rows, without gaps, such "
            "as X['age'] > 65, or else distinct positions of rows. Turn a column of 0 "
            "and 1 into a mask with == 1."
        )
    return is_in


def check_labels(y: Any) -> np.ndarray:
    """Return a vector of class labels, none of them missing."""
    refuse_masked(y, "y")
    if has_missing(_as_array(y)):
        raise ValueError("Input y contains NaN or another missing label.")
    labels = column_or_1d(y, warn=True)
    if labels.dtype == object and not isinstance(labels[0], str):
        labels = np.array(labels.tolist())
        if labels.dtype == object:
            raise ValueError(
                f"Unknown label type: y holds objects such as {labels[0]!r}, which "
                "scikit-learn cannot score. Make them text, as with y.astype(str)."
            )
    assert_all_finite(labels, input_name="y")
    check_classification_targets(labels)
    return labels


def _holds_times(values: np.ndarray) -> bool:
    if values.dtype != object:
        return values.dtype.kind in "mM"
    times = datetime.date, datetime.timedelta, np.datetime64, np.timedelta64
    return any(isinstance(value, times) for value in values.flat)


# Repeats count as copies when there are this many times more than chance explains.
_BEYOND_CHANCE = 10
# A cohort shares rows with the training table if it has so unlikely a number of them,
# and they exceed what is expected by this share of its rows.
_UNLIKELY, _EXCESS = 0.005, 0.02
# Hashing copies the cells, so it takes this many rows at a time.
_BLOCK_ROWS = 4096


def hash_rows(X: Matrix, y: np.ndarray | None = None) -> np.ndarray:
    """Return a number for each row, which its duplicates share in any process."""
    if y is not None:
        return 3 * hash_rows(X) + hash_rows(y.reshape(len(y), -1))
    if sparse.issparse(X):
        X = sparse.csr_array(X)
        totals = np.zeros(X.nnz + 1, np.uint64)
        np.cumsum(_hash_cells(X.data, X.indices), out=totals[1:])
        return np.diff(totals[X.indptr])
    blocks = (X[i : i + _BLOCK_ROWS] for i in range(0, len(X), _BLOCK_ROWS))
    columns = np.arange(X.shape[1])
    return np.concatenate([_hash_cells(each, columns).sum(axis=1) for each in blocks])


def label_duplicates(hashes: np.ndarray) -> np.ndarray:
    """Number the rows from 0, with one number for a row and its duplicates."""
    return np.unique(hashes, return_inverse=True)[1]


def fingerprint(X: Matrix, targets: np.ndarray) -> np.ndarray:
    """Hash rows and their targets in single precision, which survives a CSV file."""
    with np.errstate(over="ignore"):
        hashes = hash_rows(X.astype(np.float32), targets.astype(np.float32))
    return (hashes >> np.uint64(32)).astype(np.uint32)


def find_shared_rows(training: np.ndarray, cohort: np.ndarray) -> np.ndarray:
    """Return a cohort's rows with a training row's fingerprint, if they are too many.

    A new row equals some training row about as often as a training row equals another.
    Those come in pairs, so they count as half as many trials.
    """
    if np.array_equal(np.sort(training), np.sort(cohort)):
        return np.arange(len(cohort))
    counts = np.unique(training, return_counts=True)[1]
    n_alone, shared = np.sum(counts == 1), np.flatnonzero(np.isin(cohort, training))
    n_paired = len(training) - n_alone
    chance = betabinom.sf(
        len(shared) - 1, len(cohort), (n_paired + 1) / 2, (n_alone + 1) / 2
    )
    excess = len(shared) / len(cohort) - n_paired / len(training)
    return shared if chance < _UNLIKELY and excess > _EXCESS else shared[:0]


def is_chance(X: Matrix, y: np.ndarray, labels: np.ndarray) -> bool:
    """Tell whether the table is coarse enough to explain its duplicates.

    Rows that agree by chance come with more that agree in all but one column. From
    those, and from how often that column agrees, follows how many to expect.
    ``labels`` numbers the rows from 0, with one number for a row and its duplicates.
    """
    _, first, counts = np.unique(labels, return_index=True, return_counts=True)
    inputs = X[first]
    if sparse.issparse(inputs):
        inputs = label_duplicates(hash_rows(inputs))
    distinct = np.column_stack([inputs, y[first]])
    cells = _hash_cells(distinct, np.arange(distinct.shape[1]))
    totals, n_pairs = cells.sum(axis=1), len(cells) * (len(cells) - 1) / 2
    expected = 0.0
    for column in cells.T:
        if 0 < (agreeing := _count_pairs(column)) < n_pairs:
            odds = agreeing / (n_pairs - agreeing)
            expected = max(expected, odds * _count_pairs(totals - column))
    return int(np.sum(counts > 1)) <= _BEYOND_CHANCE * expected


def _count_pairs(values: np.ndarray) -> int:
    counts = np.unique(values, return_counts=True)[1]
    return int(counts @ (counts - 1)) // 2


def _hash_cells(values: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Return numbers whose sum along a row stands for that row. Zero stays zero."""
    bits = np.add(values, 0.0, dtype=np.float64).view(np.uint64)  # -0.0 becomes 0.0
    factors = (2 * columns.astype(np.uint64) + 1) * np.uint64(0x9E3779B97F4A7C15)
    for _ in range(3):
        bits ^= bits >> np.uint64(32)
        bits *= factors
    return bits
