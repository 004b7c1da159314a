"""Reads a censored outcome, however it is held, or says what is wrong with it."""

import re
from typing import Any

import numpy as np

from .._tables import listing, read_cells
from .._tables._cells import DATES, DURATIONS
from .._utils.notices import warn
from .._utils.rows import column_names, columns_of, is_frame

OUTCOME = np.dtype([("event", bool), ("time", np.float64)])
USE_SURVIVAL = (
    "For a time to an event, use BootstrapBlendSurvival or "
    "BootstrapEarlyStoppingSurvival."
)
_FORM = (
    "y must hold an event flag and a time for each row: a structured array of two "
    "fields, or a frame of two columns such as df[['time', 'event']]"
)
_MOST_CODES = 4  # a column of whole numbers up to this is taken for a status
_MEANS_NO_EVENT = re.compile(r"(^|[\W_])(censored|alive|survived)$", re.IGNORECASE)
_TIME_OR_STATUS = re.compile("time|durat|status|event|cens|death|dead", re.IGNORECASE)


def read_outcomes(y: Any) -> np.ndarray:
    """Return the fields event and time. Durations are counted in days."""
    is_read = type(y) is np.ndarray and (y.dtype, y.ndim) == (OUTCOME, 1) and len(y)
    if is_read and 0 <= y["time"].min() <= y["time"].max() < np.inf:
        return y.copy()  # a scorer comes here for each member at each iteration
    columns = _columns_of(y)
    if len(columns) != 2:
        raise ValueError(
            f"{_FORM}; got {len(columns)} column{'s' * (len(columns) != 1)}. If no "
            "row is censored, add a flag that is always True."
        )
    names, given = zip(*columns, strict=True)
    values = [_read_column(*each) for each in columns]
    flag = _find_flag(names, values, [each.dtype == bool for each in given])
    if _MEANS_NO_EVENT.search(str(names[flag])):
        warn(
            f"y's column {names[flag]!r} is read as the event flag, so True or 1 means "
            "that the event was seen. Its name suggests the opposite. If so, negate "
            "it; in either case, name it 'event'."
        )
    if len(rows := np.flatnonzero(values[1 - flag] < 0)):
        raise ValueError(
            f"y has negative times, in {listing('row', rows.tolist())} (counting from "
            "0). A time runs from the start of the row's own follow-up: correct them, "
            "or drop those rows."
        )
    outcomes = np.empty(len(values[0]), OUTCOME)
    outcomes["event"], outcomes["time"] = values[flag], values[1 - flag]
    return outcomes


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
        columns = columns_of(y, range(y.shape[1]))
        return [
            (n, c.to_numpy()) for n, c in zip(column_names(y), columns, strict=True)
        ]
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
            "In R's survival package 2 does: pass status == 2 as the event flag."
        )
    if np.isin(codes, range(_MOST_CODES + 1)).all():
        raise ValueError(
            f"y's column {name!r} is coded {', '.join(f'{c:g}' for c in codes)}, as "
            "competing events are, but the model takes one kind of event. Pass a flag "
            f"such as status == {codes[-1]:g}, which censors the other kinds, or "
            "status > 0 for any event."
        )
    raise ValueError(
        f"{_FORM}. Neither {names[0]!r} nor {names[1]!r} is a flag: make one of them "
        "True or 1 where the event was seen, and False or 0 where it was not."
    )
