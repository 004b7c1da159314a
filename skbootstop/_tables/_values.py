"""What one cell holds: a number, a date, a duration, text or nothing."""

import datetime
import re
from collections.abc import Collection
from numbers import Integral, Number
from typing import Any

import numpy as np

from .._utils.rows import is_missing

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
    return (
        str(int(value))
        if kind == NUMBERS and isinstance(value, Integral)
        else spell(number)
    )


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
