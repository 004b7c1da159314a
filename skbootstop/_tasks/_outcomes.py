"""Reads a censored outcome, however it is held, or says what is wrong with it."""

import re
from dataclasses import dataclass
from typing import Any, Self

import narwhals.stable.v2 as nw
import numpy as np

from .._tables import listing, read_cells
from .._tables._cells import DATES, DURATIONS
from .._utils.notices import warn
from .._utils.rows import column_names, columns_of, is_frame

OUTCOME = np.dtype([("event", bool), ("time", np.float64)])
# The flag is then that of the cause of interest, and a cause of 0 is a censoring.
_COMPETING = np.dtype([*OUTCOME.descr, ("cause", np.int64)])
USE_SURVIVAL = (
    "For a time to an event, use BootstrapBlendSurvival or "
    "BootstrapEarlyStoppingSurvival."
)
_FORM = (
    "y must hold an event flag and a time for each row: a structured array of two "
    "fields, or a frame of two columns such as df[['time', 'event']]"
)
_MOST_CODES = 4  # a column of whole numbers up to this is taken for a status
# Not "cens" or "censor", which mean an event in scikit-survival's data sets.
_MEANS_NO_EVENT = re.compile(
    r"(?<!not_)(?<!non_)(?<![a-z])"
    r"(censored|censoring|cnsr|alive|living|survived|survivor|event_?free|no_event)"
    r"(?![a-z])"
)
_TIME = re.compile("time|durat|day|week|month|year", re.IGNORECASE)
_TIME_OR_STATUS = re.compile("time|durat|status|event|cens|death|dead", re.IGNORECASE)


def read_outcomes(y: Any, cause: int | None = None, status: Any = None) -> np.ndarray:
    """Return the fields event and time, and with a `cause` of interest, all causes.

    Durations are counted in days. `status` names the codes' column, if it is known.
    """
    dtype = OUTCOME if cause is None else _COMPETING
    is_read = type(y) is np.ndarray and (y.dtype, y.ndim) == (dtype, 1) and len(y)
    if is_read and 0 <= y["time"].min() <= y["time"].max() < np.inf:
        return y.copy()  # a scorer comes here for each member at each iteration
    names, values, flag = _read_columns(y, cause, status)
    if len(rows := np.flatnonzero(values[1 - flag] < 0)):
        raise ValueError(
            f"y has negative times, in {listing('row', rows.tolist())} (counting from "
            "0). A time runs from the start of the row's own follow-up: correct them, "
            "or drop those rows."
        )
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|\W", "_", str(names[flag])).lower()
    if _MEANS_NO_EVENT.search(words):
        raise ValueError(
            f"y's column {names[flag]!r} would be read as the event, but its name says "
            f"that there was none. Pass y[{names[flag]!r}] == 0 in its place, as a "
            "column named 'event'. If it does mark the event, only rename it."
        )
    outcomes = np.empty(len(values[0]), dtype)
    outcomes["event"], outcomes["time"] = values[flag] == (cause or 1), values[1 - flag]
    if cause is not None:
        outcomes["cause"] = values[flag]
    return outcomes


def cause_of_interest(y: np.ndarray) -> int | None:
    """Return its code, if an outcome that has events has competing risks."""
    return int(y["cause"][y["event"]][0]) if y.dtype == _COMPETING else None


def causes_of(y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the causes' codes, and for each of them the rows' flags."""
    if y.dtype != _COMPETING:
        return np.ones(1, int), y["event"][None]
    codes = np.setdiff1d(y["cause"], 0)
    return codes, y["cause"] == codes[:, None]


@dataclass(frozen=True, eq=False)
class OutcomeForm:
    """How the user holds y, so that their own scorer can be given it so."""

    names: tuple[Any, ...]
    dtypes: tuple[np.dtype, ...]
    flag: int  # the position of the status
    container: str  # "fields", "matrix" or the library of a frame

    @classmethod
    def of(cls, y: Any, cause: int | None) -> Self:
        """Return the form of a sound outcome."""
        names, _, flag = _read_columns(y, cause, None)
        container = "matrix" if names in ((0, 1), names[::-1]) else "fields"
        if is_frame(y) and names[0] != names[1]:
            container = nw.from_native(y).implementation.value
        return cls(names, tuple(c.dtype for _, c in _columns_of(y)), flag, container)

    def restore(self, y: np.ndarray, has_durations: bool) -> Any:
        """Put read outcomes back into this form."""
        time = y["time"]
        if has_durations:
            time = np.rint(time * 86_400e6).astype("timedelta64[us]")
        status = y["cause" if y.dtype == _COMPETING else "event"]
        values = (time, status) if self.flag else (status, time)
        pairs = zip(values, self.dtypes, strict=True)
        columns = [v.astype(own) if own.kind in "biufm" else v for v, own in pairs]
        if self.container == "matrix":
            return np.column_stack(columns)
        if self.container == "fields":
            fields = [(n, c.dtype) for n, c in zip(self.names, columns, strict=True)]
            return np.asarray(np.rec.fromarrays(columns, fields))
        by_name = dict(zip(self.names, columns, strict=True))
        return nw.from_dict(by_name, backend=self.container).to_native()  # type: ignore[arg-type]


def _read_columns(
    y: Any, cause: int | None, status: Any
) -> tuple[tuple[Any, ...], list[np.ndarray], int]:
    """Return the two columns' names and values, and the position of the status."""
    columns = _columns_of(y)
    if len(columns) != 2:
        raise ValueError(
            f"{_FORM}; got {len(columns)} column{'s' * (len(columns) != 1)}. If no "
            "row is censored, add a flag that is always True."
        )
    names, given = zip(*columns, strict=True)
    values = [_read_column(*each) for each in columns]
    if cause is not None:
        return names, values, _find_status(names, values, given, status)
    is_boolean = [each.dtype == bool for each in given]
    return names, values, _find_flag(names, values, is_boolean)


def has_durations(y: Any) -> bool:
    """Tell whether a sound outcome's times are durations, and not numbers."""
    return any(read_cells(each[:1, None]).time_kinds for _, each in _columns_of(y))


def read_times(times: Any, takes_durations: bool) -> np.ndarray:
    """Return times to predict at as numbers, in the shape that they came in."""
    given = np.asarray(times)
    if given.dtype.kind not in "iuf" and given.size:
        cells = read_cells(given.reshape(-1, 1))
        if cells.time_kinds.get(0) not in (None, takes_durations and DURATIONS):
            raise ValueError(
                f"times holds {cells.time_kinds[0]}. Give numbers in the unit of y's "
                "times, counted from the start of follow-up."
            )
        given = cells.column(0).reshape(given.shape)
    if not (given >= 0).all():
        raise ValueError("times must be numbers that are neither negative nor missing.")
    return given.astype(float)


def refuse_outcomes(y: Any) -> None:
    """Refuse a structured array as another task's targets."""
    if _fields_of(y):
        raise ValueError(
            "y is a structured array, as a censored outcome is, and this model knows "
            f"nothing of censoring. {USE_SURVIVAL} For other targets, pass a plain "
            "array."
        )


def warn_of_outcomes(y: Any, targets: np.ndarray) -> None:
    """Warn if a regressor's frame of two targets looks like a status and a time."""
    if not is_frame(y) or targets.shape[1:] != (2,):
        return
    names = [str(name) for name, _ in _columns_of(y)]
    is_named = any(map(_TIME_OR_STATUS.search, names))
    for status, time in (targets.T, targets.T[::-1]):
        is_status = np.isin(status, (0, 1, 2) if is_named else (0, 1)).all()
        if is_status and time.min() >= 0 and not np.isin(time, (0, 1, 2)).all():
            warn(
                f"y's columns {names[0]!r} and {names[1]!r} look like a censored "
                "outcome, but a regressor fits them as two numbers, and takes each "
                f"censored time for a true one. {USE_SURVIVAL} If they are two "
                "targets, pass y as an array."
            )


def _fields_of(y: Any) -> tuple[str, ...]:
    return getattr(getattr(y, "dtype", None), "names", None) or ()


def _columns_of(y: Any) -> list[tuple[Any, np.ndarray]]:
    """Return each column's name and values."""
    if isinstance(y, list | tuple) and len(y) and _fields_of(y[0]):
        y = np.array(y)
    if is_frame(y):
        columns = (each.to_numpy() for each in columns_of(y, range(y.shape[1])))
        return list(zip(column_names(y), columns, strict=True))
    if names := _fields_of(y):
        return [(name, np.asanyarray(y[name])) for name in names]
    table = np.array(y, object) if isinstance(y, list | tuple) else np.asanyarray(y)
    if table.ndim != 2:
        return [(0, table)]
    return list(enumerate(table.T))


def _read_column(name: Any, given: np.ndarray) -> np.ndarray:
    if given.dtype.kind == "f" and np.isinf(given).any():
        raise ValueError(
            f"y contains infinity, in column {name!r}. For a row without an event, "
            "give the time at which its follow-up ended."
        )
    cells = read_cells(given[:, None])
    if cells.texts:
        raise ValueError(
            f"y has text in column {name!r}, such as {max(cells.text(0))!r}. Give the "
            "time as a number, and the event as a flag, such as status == 'dead'."
        )
    if cells.time_kinds.get(0) == DATES:
        raise ValueError(
            f"y has dates in column {name!r}. Subtract the date on which each row's "
            "follow-up began, and pass those durations."
        )
    values = cells.column(0)
    if len(rows := np.flatnonzero(np.isnan(values))):
        raise ValueError(
            f"y has missing values (NaN) in column {name!r}, in "
            f"{listing('row', rows.tolist())} (counting from 0). Drop those rows. For "
            "a row without an event, give the time at which its follow-up ended."
        )
    return values


def _find_status(
    names: tuple[Any, ...], values: list[np.ndarray], given: Any, known: Any
) -> int:
    """Return the position of the causes' codes."""
    could_be = [
        column.dtype.kind != "m" and bool((each == np.abs(each).round()).all())
        for each, column in zip(values, given, strict=True)
    ]
    if not any(could_be):
        raise ValueError(
            "With event_of_interest, y needs a status of whole numbers, in which 0 "
            f"means censored. Neither {names[0]!r} nor {names[1]!r} is one."
        )
    n_values = [len(np.unique(each)) for each in values]
    for is_status in (
        could_be,
        [name == known for name in names],
        [n * _MOST_CODES < max(n_values) for n in n_values],
        [not _TIME.search(str(name)) for name in names],
        [n < max(n_values) for n in n_values],
    ):
        if sum(is_status) == 1:
            return is_status.index(True)
    raise ValueError(
        f"Either of y's columns {names[0]!r} and {names[1]!r} could be the status. "
        "Name them 'time' and 'status'."
    )


def _find_flag(
    names: tuple[Any, ...], values: list[np.ndarray], is_boolean: list[bool]
) -> int:
    """Return the position of the event flag."""
    could_be = [bool(np.isin(each, (0, 1)).all()) for each in values]
    for is_flag in (is_boolean, could_be):
        if sum(is_flag) == 1:
            return is_flag.index(True)
    if any(could_be):
        raise ValueError(
            f"y's columns {names[0]!r} and {names[1]!r} both hold only 0 and 1, so "
            "either could be the event flag. Make the flag boolean, and the time a "
            "number."
        )
    name, codes = min(
        zip(names, map(np.unique, values), strict=True), key=lambda pair: len(pair[1])
    )
    if codes.tolist() == [1, 2]:
        raise ValueError(
            f"y's column {name!r} is coded 1 and 2, and either could mean the event. "
            "In R's survival package 2 does: pass status == 2 as the event flag. If "
            "they are two causes and no row is censored, set event_of_interest."
        )
    if np.isin(codes, range(_MOST_CODES + 1)).all():
        raise ValueError(
            f"y's column {name!r} is coded {', '.join(f'{c:g}' for c in codes)}, as "
            "competing events are. Name the cause to predict, as with "
            f"event_of_interest={codes[-1]:g}; 0 then means censored. For the first "
            "event of any cause, pass the flag status > 0."
        )
    raise ValueError(
        f"{_FORM}. Neither {names[0]!r} nor {names[1]!r} is a flag: make one of them "
        "True or 1 where the event was seen, and False or 0 where it was not. For the "
        "codes of competing events, set event_of_interest."
    )
