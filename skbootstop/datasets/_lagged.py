"""Lag matrices from a series, and checks that its index steps evenly."""

from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Bunch, check_array

from .._utils.notices import warn
from .._utils.rows import (
    column_names,
    encode_groups,
    is_frame,
    is_pandas,
    rows_by_group,
)
from .._utils.validation import MEMORY_LIMIT, check_integer

if TYPE_CHECKING:
    import pandas as pd

# What NaT becomes when a date or a duration is cast to a number.
_NOT_A_TIME = float(np.iinfo(np.int64).min)
# Months and clock changes vary a step by far less, and a missing date doubles it.
_UNEVEN_RATIO = 1.5


def make_lagged(
    y: ArrayLike,
    lags: int | Iterable[int],
    *,
    exog: ArrayLike | None = None,
    exog_lags: int | Iterable[int] | None = None,
    horizon: int | Iterable[int] = 1,
    groups: ArrayLike | None = None,
) -> Bunch:
    """Turn a series into a table whose rows predict it from its own past.

    Lag 1 is the latest value known when the forecast is made, and the target
    lies `horizon` steps after it: the column of lag ``k`` holds
    ``y[t - horizon + 1 - k]`` in the row whose target is ``y[t]``.

    Parameters
    ----------
    y : array-like of shape (n_steps,)
        The series, evenly spaced and oldest first. Missing values are passed on as
        NaN. A pandas index is checked: see the notes.
    lags : int or list of int
        A count, for lags 1 to `lags`, or the lags themselves.
    exog : array-like of shape (n_steps,) or (n_steps, n_series), default=None
        Further input series, matched to `y` by position.
    exog_lags : int or list of int, default=None
        The lags of each `exog` series; None means `lags`. A list may hold 0, the
        step after the latest known one, for inputs known in advance. That value
        is NaN in ``X_next``, for you to fill in.
    horizon : int or list of int, default=1
        How many steps ahead to predict. A list gives one target column for each
        horizon, and keeps the rows for which the series reaches the longest.
    groups : array-like of shape (n_steps,), default=None
        The run or subject of each step. No row reaches across groups. Groups may
        be interleaved.

    Returns
    -------
    sklearn.utils.Bunch
        X : ndarray of shape (n_rows, n_features)
            The lags of `y`, then those of each `exog` series.
        y : ndarray of shape (n_rows,) or (n_rows, n_horizons)
            The targets, in their original order.
        groups : ndarray of shape (n_rows,) or None
            Each row's group.
        index : ndarray of shape (n_rows,)
            Each target's position in the series. With a list of horizons, this is
            the position of the first column's target.
        labels : pandas.Index of shape (n_rows,) or None
            The labels of `y` at those positions, if it has a pandas index.
        X_next : ndarray of shape (n_groups, n_features)
            The inputs that forecast `horizon` steps past the end of each group.
        groups_next : ndarray of shape (n_groups,) or None
            The group of each row of ``X_next``, in order of first appearance.
        feature_names : list of str
            The columns of ``X``.

    Notes
    -----
    A lag counts rows, so the pandas indexes of `y`, `exog` and `groups` are checked
    within each group. Dates, periods and durations that run backwards are an error.
    Repeated or missing ones get a warning, as do indexes that disagree with each
    other. Regular calendars, such as months and business days, pass.

    Text counts as dates in the form ``2024-01-31``. An index of floats, or of
    integers with a name such as "year", is taken for time but only ever gets a
    warning. Unnamed integers are taken for row numbers, and may be in any order.
    Arrays are taken as they are.

    Examples
    --------
    >>> from skbootstop.datasets import make_lagged
    >>> table = make_lagged([1, 2, 3, 4], lags=2)
    >>> table.X.tolist(), table.y.tolist(), table.X_next.tolist()
    ([[2.0, 1.0], [3.0, 2.0]], [3.0, 4.0], [[4.0, 3.0]])
    >>> make_lagged([1, 2, 3, 4, 5], lags=2, horizon=[1, 2]).y.tolist()
    [[3.0, 4.0], [4.0, 5.0]]
    """
    series = _as_columns(y, "y")
    n_steps = len(series)
    if series.shape[1] != 1:
        raise ValueError(
            f"y must be one series, but has {series.shape[1]} columns. Pass the "
            "others as exog."
        )
    horizons = _as_horizons(horizon, n_steps)
    own_lags = _as_lags(lags, "lags", 1, n_steps)
    columns = [(f"y_lag{lag}", series[:, 0], lag) for lag in own_lags]
    if exog is not None:
        inputs = _as_columns(exog, "exog")
        if len(inputs) != n_steps:
            raise ValueError(f"exog has {len(inputs)} steps, but y has {n_steps}.")
        names = [f"exog{j}" for j in range(inputs.shape[1])]
        names = column_names(exog) if is_frame(exog) else names
        input_lags = own_lags
        if exog_lags is not None:
            input_lags = _as_lags(exog_lags, "exog_lags", 0, n_steps)
        _check_size(n_steps, len(own_lags) + inputs.shape[1] * len(input_lags))
        for name, values in zip(names, inputs.T, strict=True):
            columns += [(f"{name}_lag{lag}", values, lag) for lag in input_lags]
    elif exog_lags is not None:
        raise ValueError("exog_lags was given without exog.")
    if not columns:
        raise ValueError("The table would have no columns: ask for at least one lag.")

    group_of = None if groups is None else np.asarray(groups)
    runs = rows_by_group(encode_groups(groups, n_steps), n_steps)
    history, longest = max(lag for _, _, lag in columns), max(horizons)
    blocks, targets = [], []
    for run in runs:
        if len(run) < history + longest:
            owner = "The series" if group_of is None else f"Group {group_of[run[0]]}"
            raise ValueError(
                f"{owner} has {len(run)} steps, but lag {history} at horizon "
                f"{longest} needs {history + longest}. Use shorter lags or horizons."
            )
        # A window a forecast origin; lag 0 of the last one is not yet observed.
        windows = [
            np.append(values[run], np.nan)[history - lag : len(run) + 1 - lag]
            for _, values, lag in columns
        ]
        blocks.append(np.column_stack(windows))
        origins = np.arange(history - 1, len(run) - longest)
        targets.append(run[np.add.outer(origins, horizons)])

    arguments: dict[str, Any] = {"y": y, "exog": exog, "groups": groups}
    indexes = {
        name: value.index for name, value in arguments.items() if is_pandas(value)
    }
    for message in _index_warnings(indexes, runs, group_of):
        warn(message)
    for name in ("y", "exog"):
        if dates := _columns_of_kind("mM", arguments[name], name):
            warn(
                f"Dates or durations were read as counts of their type's unit: {dates}."
                " Convert them to numbers in a unit of your choice, such as days."
            )

    positions = np.vstack(targets)
    order = np.argsort(positions[:, 0])
    index = positions[order, 0]
    return Bunch(
        X=np.vstack([block[:-longest] for block in blocks])[order],
        y=series[positions[order] if isinstance(horizon, Iterable) else index, 0],
        groups=None if group_of is None else group_of[index],
        index=index,
        labels=indexes["y"][index] if "y" in indexes else None,
        X_next=np.array([block[-1] for block in blocks]),
        groups_next=None if group_of is None else group_of[[run[0] for run in runs]],
        feature_names=[name for name, _, _ in columns],
    )


def _as_columns(values: Any, name: str) -> np.ndarray:
    if np.ma.isMaskedArray(values):
        values = np.ma.filled(values.astype(np.float64), np.nan)
    elif is_pandas(values):
        # In a column of objects, NA and NaT cannot be cast to a number.
        values = values.mask(values.isna())
    try:
        array = check_array(
            values,
            dtype=np.float64,
            ensure_2d=False,
            ensure_all_finite="allow-nan",
            input_name=name,
        )
    except (TypeError, ValueError) as error:
        if not (others := _columns_of_kind("mMOSU", values, name)):
            raise
        raise ValueError(
            f"{name} must hold only numbers. Convert {others} to numbers, or move "
            f"dates to the index. ({error})"
        ) from error
    return np.where(array == _NOT_A_TIME, np.nan, array).reshape(len(array), -1)


def _columns_of_kind(kinds: str, values: Any, name: str) -> str:
    """Name each column of these NumPy kinds, and its type, which shows any unit."""
    columns, found = {name: values}, []
    if is_frame(values):
        columns = {f"column {c!r} of {name}": values[c] for c in column_names(values)}
    for label, column in columns.items():
        # Only pandas' own type shows dates that have a time zone.
        own = getattr(column, "dtype", None)
        dtype: Any = own if hasattr(own, "tz") else np.asarray(column).dtype
        if dtype.kind in kinds:
            found.append(f"{label} ({dtype})")
    return ", ".join(found)


def _as_lags(lags: Any, name: str, smallest: int, n_steps: int) -> list[int]:
    if isinstance(lags, Iterable):
        return _list_steps(lags, name, smallest, n_steps)
    count = check_integer(lags, name, minimum=0)
    _check_reach(count, f"{name}={count}", n_steps)
    _check_size(n_steps, count)
    return list(range(1, count + 1))


def _as_horizons(horizon: Any, n_steps: int) -> list[int]:
    if not isinstance(horizon, Iterable):
        return [check_integer(horizon, "horizon", minimum=1)]
    horizons = _list_steps(horizon, "horizon", 1, n_steps)
    if not horizons:
        raise ValueError("horizon is empty: ask for at least one.")
    return horizons


def _list_steps(steps: Iterable, name: str, smallest: int, n_steps: int) -> list[int]:
    """Check each value as it comes, so that a huge or endless iterable fails early."""
    listed: dict[int, None] = {}
    for value in steps:
        step = check_integer(value, f"Each of {name}", minimum=smallest)
        _check_reach(step, f"{step} in {name}", n_steps)
        if step in listed:
            raise ValueError(f"{name} names {step} twice.")
        listed[step] = None
        _check_size(n_steps, len(listed))
    return list(listed)


def _check_reach(step: int, request: str, n_steps: int) -> None:
    if step >= n_steps:
        raise ValueError(
            f"{request} needs more than the series' {n_steps} steps. Use shorter lags "
            "or horizons."
        )


def _check_size(n_steps: int, n_columns: int) -> None:
    # Lags are refused before all are counted, so the message names the limit.
    most = MEMORY_LIMIT // (8 * n_steps)
    if n_columns > most:
        raise ValueError(
            f"With {n_steps:,} steps, more than {most:,} columns would exceed the "
            f"memory limit of {MEMORY_LIMIT // 2**30} GiB. Ask for fewer."
        )


def _index_warnings(
    indexes: Mapping[str, "pd.Index"], runs: list[np.ndarray], groups: np.ndarray | None
) -> Iterator[str]:
    """Yield a message for each sign that the steps are uneven or misaligned.

    `indexes` has the index of each argument that has one, by the argument's name.
    """
    if not indexes:
        return
    (first_name, first), *others = indexes.items()
    yield from _step_warnings(first_name, first, runs, groups)
    for name, index in others:
        if index.equals(first):
            continue
        yield from _step_warnings(name, index, runs, groups)
        row = _first_mismatch(first, index)
        if row is not None:
            yield (
                f"{name} is matched to {first_name} by position, but their indexes "
                f"differ: position {row} is {first[row]} in {first_name} and "
                f"{index[row]} in {name}. Align them with {name}.reindex({first_name}"
                f".index), or pass {name}.to_numpy() if the positions do match."
            )


def _as_times(index: "pd.Index") -> "pd.Index | None":
    """Return the times that an index holds, or None if it only names rows."""
    import pandas as pd

    if isinstance(index, pd.MultiIndex):
        # One numeric level, such as the month beside the year, is not the time.
        levels = (_as_times(index.get_level_values(k)) for k in range(index.nlevels))
        return next((t for t in levels if t is not None and _is_dated(t)), None)
    if isinstance(index, pd.DatetimeIndex | pd.PeriodIndex | pd.TimedeltaIndex):
        return index
    if index.dtype.kind in "iuf":
        # Sorting and filtering leave unnamed row numbers in any order, with any gaps.
        return index if index.name is not None or index.dtype.kind == "f" else None
    # Date objects, and text that was never parsed. Only this form is unambiguous.
    text = pd.Index(index.dropna().to_numpy(dtype=object), dtype=object).astype(str)
    if not (len(text) and text.str.match(r"\d{4}-\d\d").all()):
        return None
    times = pd.to_datetime(
        index.astype(object), format="ISO8601", errors="coerce", utc=True
    )
    return times.tz_localize(None) if times.notna().sum() == len(text) else None


def _is_dated(times: "pd.Index") -> bool:
    return times.dtype.kind not in "iuf"


def _step_warnings(
    name: str, index: "pd.Index", runs: list[np.ndarray], groups: np.ndarray | None
) -> Iterator[str]:
    """Yield the first fault of one index, after looking at every group's order."""
    times = _as_times(index)
    if times is None:
        return
    known, dated = times.notna(), _is_dated(times)
    ticks = np.zeros(len(times), dtype=np.int64 if dated else np.float64)
    ticks[known] = times[known].astype(ticks.dtype)
    escape = f"pass {name}.to_numpy() to take the rows as consecutive steps."
    message = None
    if not known.all():
        message = f"has no time at position {known.argmin()}. Fill it in, or {escape}"
    for whole_run in runs:
        run = whole_run[known[whole_run]]
        steps = np.diff(ticks[run])
        # A number that never changes names the group, and not its steps.
        if not len(steps) or not (dated or steps.any()):
            continue
        where = "" if groups is None else f" in group {groups[run[0]]}"
        if (steps < 0).any():
            fault = "is newest first" if (steps <= 0).all() else "is out of order"
            pair = _pair(index, run, steps < 0)
            problem = f"{fault}{where}: {pair}. Sort all inputs oldest first"
            if groups is None and (steps > 0).any():
                problem += ", pass groups= if they hold several series"
            if dated:
                raise ValueError(f"The index of {name} {problem}, or {escape}")
            message = message or f"{problem}, or {escape}"
        elif message:
            continue
        elif not steps.all():
            message = (
                f"repeats {index[run[steps.argmin()]]}{where}. Keep one row for each "
                f"time, pass groups= if there are several series, or {escape}"
            )
        elif (uneven := _uneven_steps(times, run, steps)).any():
            message = (
                f"has gaps or uneven steps{where} ({uneven.sum()} of {len(steps)}): "
                f"{_pair(index, run, uneven)}. A lag counts rows, and not time. Insert "
                f"the missing steps as NaN with asfreq or reindex, or {escape}"
            )
    if message:
        yield f"The index of {name} {message}"


def _pair(index: "pd.Index", run: np.ndarray, is_faulty: np.ndarray) -> str:
    step = is_faulty.argmax()
    return f"{index[run[step]]} is followed by {index[run[step + 1]]}"


def _uneven_steps(times: "pd.Index", run: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """Mark the steps of an ascending run that its best calendar leaves uneven."""
    import pandas as pd

    uneven = _differs_from_usual(steps)
    if not uneven.any():
        return uneven
    if times.dtype == pd.PeriodDtype("D"):
        times = times[run].to_timestamp()
    elif not isinstance(times, pd.DatetimeIndex):
        return uneven
    elif times.freq is not None and np.ptp(np.diff(run)) == 0:
        # A declared calendar may have holidays.
        return np.zeros_like(uneven)
    else:
        times = times[run].tz_localize(None)
    counts = (np.diff(clock) for clock in _calendar_clocks(times.to_numpy()))
    marks = [_differs_from_usual(count) for count in counts if count.all()]
    return min([uneven, *marks], key=np.count_nonzero)


def _calendar_clocks(times: np.ndarray) -> Iterator[np.ndarray]:
    """Count the times on clocks that stand still at weekends, or overnight."""
    days = times.astype("datetime64[D]")
    day_counts = [days.astype(np.int64)]
    if np.is_busday(days).all():
        day_counts.append(np.busday_count(days[0], days))
    yield from day_counts
    hours, hour_of = np.unique((times - days).astype(np.int64), return_inverse=True)
    if len(hours) > 1 and not _differs_from_usual(np.diff(hours)).any():
        yield from (count * len(hours) + hour_of for count in day_counts)


def _differs_from_usual(steps: np.ndarray) -> np.ndarray:
    usual = np.sort(steps)[(len(steps) - 1) // 2]
    return (steps >= _UNEVEN_RATIO * usual) | (_UNEVEN_RATIO * steps <= usual)


def _first_mismatch(first: "pd.Index", second: "pd.Index") -> int | None:
    """Return where two indexes disagree, or None if they cannot be compared."""
    times = [t for t in map(_as_times, (first, second)) if t is not None]
    both_times = len(times) == 2 and times[0].dtype.kind == times[1].dtype.kind
    ours, theirs = (
        index.to_numpy(dtype=object)
        for index in (times if both_times and first.nlevels == 1 else (first, second))
    )
    # Dates beside row numbers share no label, and say nothing about each other.
    if not both_times and set(ours).isdisjoint(theirs):
        return None
    # A set can compare missing labels, on which != fails.
    pairs = enumerate(zip(ours, theirs, strict=True))
    return next((row for row, (a, b) in pairs if len({a, b}) == 2), None)
