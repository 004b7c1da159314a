"""What the pandas indexes of a series' inputs show about its steps.

Dates that run backwards are refused. All else is only a doubt, because it can be
meant: trading days skip holidays, and a numeric index need not be time at all.
"""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    import pandas as pd

# Months and clock changes vary a step by far less, and a missing date doubles it.
_UNEVEN_RATIO = 1.5


def index_doubts(
    indexes: Mapping[str, "pd.Index"], runs: list[np.ndarray], groups: np.ndarray | None
) -> Iterator[str]:
    """Yield a message for each sign that the steps are uneven or misaligned.

    `indexes` has the index of each argument that has one, by the argument's name.
    """
    if not indexes:
        return
    (first_name, first), *others = indexes.items()
    yield from _step_doubts(first_name, first, runs, groups)
    for name, index in others:
        if index.equals(first):
            continue
        yield from _step_doubts(name, index, runs, groups)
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


def _step_doubts(
    name: str, index: "pd.Index", runs: list[np.ndarray], groups: np.ndarray | None
) -> Iterator[str]:
    """Yield the first doubt about one index, after looking at every group's order."""
    times = _as_times(index)
    if times is None:
        return
    known, dated = times.notna(), _is_dated(times)
    ticks = np.zeros(len(times), dtype=np.int64 if dated else np.float64)
    ticks[known] = times[known].astype(ticks.dtype)
    escape = f"pass {name}.to_numpy() to take the rows as consecutive steps."
    doubt = None
    if not known.all():
        doubt = f"has no time at position {known.argmin()}. Fill it in, or {escape}"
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
            doubt = doubt or f"{problem}, or {escape}"
        elif doubt:
            continue
        elif not steps.all():
            doubt = (
                f"repeats {index[run[steps.argmin()]]}{where}. Keep one row for each "
                f"time, pass groups= if there are several series, or {escape}"
            )
        elif (uneven := _uneven_steps(times, run, steps)).any():
            doubt = (
                f"has gaps or uneven steps{where} ({uneven.sum()} of {len(steps)}): "
                f"{_pair(index, run, uneven)}. A lag counts rows, and not time. Insert "
                f"the missing steps as NaN with asfreq or reindex, or {escape}"
            )
    if doubt:
        yield f"The index of {name} {doubt}"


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
