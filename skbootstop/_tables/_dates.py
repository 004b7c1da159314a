"""Columns of dates: a trend, and the cycles of the local calendar and clock."""

import datetime
import re
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from ._cells import DATES, DAY, EPOCH, TEXT, Cells, read_value
from ._kind import (
    Block,
    Kind,
    Layout,
    Offer,
    curve_through,
    is_all_words,
    other_kind,
    warn_of_cells,
)
from ._numbers import Fences, NumberCoding, fit_coding, is_nearly_empty

_PERIODS = {"year": 365.2425, "week": 7.0, "day": 1.0}  # in days
_HARMONICS = {"year": 6, "week": 2, "day": 6}  # a week has its weekend, then its days
# Dates that do not go round a cycle cannot tell it from a trend. Seasons are so common
# that most of a year will do, for so many harmonics.
_MOST_OF_A_YEAR, _HARMONICS_OF_A_PART = 256, 2
# The chance that an idle part earns its place: a trend, by the degree of the polynomial
# that shows it, and a first harmonic. Higher ones bring more columns, and get less.
_TREND_CHANCES, _CYCLE_CHANCE = {1: 0.08, 3: 0.02, 8: 0.01}, 0.01
# With more rows an idle part costs less: a trend is free, and a cycle's chance is this.
_CHEAP_ROWS, _CHEAP_CYCLE_CHANCE = 150, 0.1
_LEAST_SWING = 0.1  # a wave that deviates less is met at nearly one phase only
_REACH = 3.0  # the trend is carried so many of its spans beyond the training dates
_FURTHEST = 20 * _PERIODS["year"]  # no date this near to the training dates is wild
_YEAR_AND_MONTH = re.compile(r"\d{4}-\d\d")
_STARTS_AS_ISO = re.compile(r"\d{4}-|\d{8}T")


class Moments(NamedTuple):
    """A column's dates, as days since 1970."""

    days: np.ndarray  # in UTC, if they have a zone
    offsets: np.ndarray  # what the local clock adds to that
    zones: dict[str, datetime.tzinfo]
    is_word: np.ndarray


@dataclass(frozen=True, eq=False)
class Dates(Kind):
    """One column of dates, or of ISO 8601 text."""

    column: int
    coding: NumberCoding
    reach: tuple[float, float]
    zones: dict[str, datetime.tzinfo]
    offset: float  # the usual one
    has_trend: bool
    cycles: dict[str, int]  # how many harmonics each has
    kept: np.ndarray  # those of their waves that vary
    fill: np.ndarray  # and the means of these

    def encode(self, cells: Cells) -> Block:
        moments = self._read(cells)
        is_word = {0: moments.is_word}
        trend, flags, doubts, _ = self.coding.apply(moments.days[:, None], is_word)
        doubts[1] = self.column
        waves = _waves(moments.days + moments.offsets, self.cycles)[:, self.kept]
        waves[doubts[0]] = self.fill
        values = np.hstack([trend.clip(*self.reach)] * self.has_trend + [waves])
        days = moments.days.copy()
        days[doubts[0]] = np.nan
        if not self.has_trend:  # then there is nothing to infer
            doubts[2] = -abs(doubts[2])
        return Block(values, flags, doubts, {self.column: days})

    def layout(self) -> Layout:
        parts = ["trend"] * self.has_trend + ["cycle"] * len(self.kept)
        flagged = np.full(len(self.coding.flagged), self.column)
        return Layout(np.full(len(parts), self.column), parts, flagged)

    def describe(self, column: int) -> tuple[str, str]:
        if self.coding.muted:
            return DATES, "Too few values are known, so only the gaps are used."
        return DATES, f"It is read {self.phrase(column)}."

    def phrase(self, column: int) -> str:
        if not self.has_trend:
            return "as dates that show no effect and are left out"
        cycles = " and the ".join(self.cycles)
        return f"as dates with a trend{f' and cycles of the {cycles}' * bool(cycles)}"

    def places(self, cells: Cells, column: int) -> np.ndarray:
        days = self._read(cells).days
        return np.where(self.coding.fences.hold(days, 0), days, np.nan)

    def muted(self) -> list[int]:
        return [self.column] * len(self.coding.muted)

    def widened(self, cells: Cells, weights: np.ndarray) -> Self:
        if not self.has_trend:
            return self
        days = self._read(cells).days
        coding = self.coding.widened(days[:, None], weights)
        seen = days[coding.fences.hold(days, 0) & (weights > 0)]
        low, high = _reach(seen) if len(seen) else self.reach
        reach = min(low, self.reach[0]), max(high, self.reach[1])
        return replace(self, coding=coding, reach=reach)

    def unlearned(self, cells: Cells, rows: np.ndarray) -> set[int]:
        days, (low, high) = self._read(cells).days[rows], self.reach
        is_beyond = not self.has_trend and ((days < low) | (days > high)).any()
        is_filled = self.coding.muted and not is_nearly_empty(days)
        return {self.column} if is_beyond or is_filled else set()

    def offers(self, cells: Cells) -> dict[str, Offer]:
        if self.coding.muted:
            return {}
        local = self._local(cells)
        is_known = ~np.isnan(local)
        ranks = np.unique(local[is_known], return_inverse=True)[1]

        def offer(curve: np.ndarray, chance: float) -> Offer:
            values = np.zeros((len(local), curve.shape[1]))
            values[is_known] = curve - curve.mean(axis=0)
            return Offer(values, chance)

        offers = {
            f"trend {degree}": offer(curve_through(ranks, degree), chance)
            for degree, chance in _TREND_CHANCES.items()
        }
        span = np.ptp(local[is_known])
        counts = {c: _HARMONICS[c] for c, days in _PERIODS.items() if span > days}
        if span > _MOST_OF_A_YEAR:
            counts.setdefault("year", _HARMONICS_OF_A_PART)
        if _are_months(local[is_known]):  # their weekdays would only mimic a trend
            counts.pop("week", None)
        chance = _CHEAP_CYCLE_CHANCE if len(ranks) >= _CHEAP_ROWS else _CYCLE_CHANCE
        for cycle, count in counts.items():
            for k in range(1, 1 + count):
                waves = _waves(local[is_known], {cycle: k})
                waves = waves[:, waves.std(axis=0) > _LEAST_SWING]
                offers[f"{cycle} {k}"] = offer(waves, chance / k**3)
        return offers

    def keeping(self, selected: set[str], cells: Cells, weights: np.ndarray) -> Kind:
        if not selected:
            is_cheap = np.count_nonzero(weights) >= _CHEAP_ROWS
            return replace(self, has_trend=bool(is_cheap or self.coding.muted))
        cycles = {name: int(k) for name, k in map(str.split, sorted(selected))}
        cycles = {name: cycles[name] for name in _PERIODS if name in cycles}
        local = self._local(cells)
        waves = _waves(local[~np.isnan(local) & (weights > 0)], cycles)
        kept = np.flatnonzero(waves.std(axis=0) > _LEAST_SWING)
        return replace(self, cycles=cycles, kept=kept, fill=waves.mean(axis=0)[kept])

    def _local(self, cells: Cells) -> np.ndarray:
        days, offsets, _, _ = self._read(cells)
        return np.where(self.coding.fences.hold(days, 0), days + offsets, np.nan)

    def _read(self, cells: Cells) -> Moments:
        """Return the dates on the clock that the training dates kept."""
        days, offsets, zones, is_word = moments = read_moments(cells, self.column)
        is_other = cells.kind(self.column) not in (DATES, TEXT)
        if is_all_words(is_word, days) or (is_other and not np.isnan(days).all()):
            raise other_kind(cells, self.column, "dates or ISO 8601 text")
        if np.isnan(days).all():
            return moments
        if bool(zones) != bool(self.zones):
            zone = f"the time zone {next(iter(zones or self.zones))}"
            now, was = (zone, "none") if zones else ("no time zone", zone)
            warn_of_cells(
                f"X has {now} in {cells.name([self.column])}, but the training rows "
                f"had {was}. Both are taken to show the same local clock. To be sure, "
                "give both a zone, as with Series.dt.tz_localize."
            )
            days = days + offsets - self.offset
            offsets = np.full(len(days), self.offset)
        elif len(self.zones) == 1 and zones.keys() != self.zones.keys():
            (home,) = self.zones.values()
            offsets = np.array([_offset_in(home, day) for day in days])
        return Moments(days, offsets, zones, is_word)


def fit_dates(cells: Cells, column: int, weights: np.ndarray, fences: bool) -> Dates:
    """Learn a column's trend from the rows of positive weight."""
    days, offsets, zones, is_word = read_moments(cells, column)
    n_words = {0: int(is_word[weights > 0].sum())}
    coding = fit_coding(days[:, None], weights, fences, n_words)
    is_seen = coding.fences.hold(days, 0) & (weights > 0)
    seen, offset = days[is_seen], float(np.median(offsets[is_seen]))
    # A date of next year is no slip, though the training dates span only a week.
    low, high = coding.fences[:2]
    if is_seen.sum() == np.count_nonzero(weights[~np.isnan(days)]):
        low = np.minimum(low, seen.min() - _FURTHEST)
        high = np.maximum(high, seen.max() + _FURTHEST)
    coding = replace(coding, fences=Fences(low, high, low, high))
    no_cycles: Any = {}, np.empty(0, np.intp), np.empty(0)
    return Dates(column, coding, _reach(seen), zones, offset, True, *no_cycles)


def read_moments(cells: Cells, column: int) -> Moments:
    """Read a column of dates or of text."""
    days, values = cells.column(column), cells.objects.get(column)
    is_word = np.zeros(len(days), bool)
    if column in cells.texts:
        texts = cells.texts[column]
        parsed = {text: parse_date(text) for text in set(texts)}
        values = [parsed[text] for text in texts]
        days = np.array([read_value(value)[0] for value in values])
        is_word = np.isnan(days) & (texts != "")
    offsets, zones = np.zeros(len(days)), {}
    for row, value in enumerate(values or ()):
        if (zone := getattr(value, "tzinfo", None)) is not None:
            offsets[row], zones[str(zone)] = value.utcoffset() / DAY, zone
    return Moments(days, offsets, zones, is_word)


def are_dates(texts: set[str]) -> bool:
    """Tell whether most of these texts are ISO 8601 dates."""
    others = [text for text in texts if parse_date(text) is None]
    # "2011-12" is a month, but not beside the season "2012-13".
    is_season = any(map(_YEAR_AND_MONTH.fullmatch, others))
    return 2 * len(others) < len(texts) and not is_season


def parse_date(text: str) -> datetime.datetime | None:
    """Return the date that ISO 8601 text spells, or None for any other text."""
    if not _STARTS_AS_ISO.match(text):
        return None
    try:
        is_month = _YEAR_AND_MONTH.fullmatch(text)
        return datetime.datetime.fromisoformat(f"{text}-01" if is_month else text)
    except ValueError:
        return None


def _offset_in(zone: datetime.tzinfo, day: float) -> float:
    try:
        offset: Any = (EPOCH + day * DAY).astimezone(zone).utcoffset()
    except (OverflowError, ValueError):  # a gap, or the last day of the calendar
        return 0.0
    return offset / DAY


def _are_months(local: np.ndarray) -> bool:
    """Tell whether all dates share a day of the month, counted from either end."""
    days = np.floor(local).astype("datetime64[D]")
    months = days.astype("datetime64[M]")
    return any(len(np.unique(days - start)) == 1 for start in (months, months + 1))


def _reach(days: np.ndarray) -> tuple[float, float]:
    further = _REACH * np.ptp(days)
    return float(days.min() - further), float(days.max() + further)


def _waves(local: np.ndarray, cycles: dict[str, int]) -> np.ndarray:
    each = [_harmonic(local, c, k + 1) for c, n in cycles.items() for k in range(n)]
    return np.hstack([np.empty((len(local), 0)), *each])


def _harmonic(local: np.ndarray, cycle: str, k: int) -> np.ndarray:
    if cycle == "week":
        # 1970 began on a Thursday. The margin is for rounding at midnight.
        weekday = np.floor(local[:, None] + 3 + 1e-9) % 7
        return 1.0 * (weekday >= 5 if k == 1 else weekday == np.arange(7))
    angle = 2 * np.pi * k * (local / _PERIODS[cycle] % 1)
    return np.column_stack([np.sin(angle), np.cos(angle)])
