"""Parse dates and times in the formats that loggers, databases and spreadsheets write, and convert them to UTC."""

import re
import unicodedata
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, timedelta, tzinfo
from functools import lru_cache
from typing import Literal, get_args

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from roadice.feeds.errors import InputError, format_setting_hint, quote_value
from roadice.feeds.parsing.numbers import encode_distinct_cells
from roadice.feeds.parsing.text import clean_cell
from roadice.models.domain.arrays import DAY, HOUR, MINUTE, Doubles, Mask

DateOrder = Literal["dmy", "mdy", "ymd"]
DATE_ORDERS: tuple[DateOrder, ...] = get_args(DateOrder)
YEAR_S = 365.25 * DAY

_YEAR_FIRST = DATE_ORDERS.index("ymd")
_YEAR_LAST = slice(0, _YEAR_FIRST)
_MAX_CONFLICTING_FRACTION = 0.01  # of the dates, which are then rejected as typing errors
_UNIX_EPOCH = datetime(1970, 1, 1)  # noqa: DTZ001 (wall-clock time)
_UNIX_EPOCH_ORDINAL = _UNIX_EPOCH.toordinal()
_MAX_ABS_TIMESTAMP = 1900 * YEAR_S  # within the range of datetime
_SPREADSHEET_EPOCH_ORDINAL = date(1899, 12, 30).toordinal()
_MONTH_NAMES = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
# CST, BST and IST are omitted because each denotes several zones.
_ZONE_OFFSETS_H = {
    **{"z": 0, "utc": 0, "gmt": 0, "cet": 1, "cest": 2, "eet": 2, "eest": 3, "jst": 9},
    **{"edt": -4, "est": -5, "cdt": -5, "mdt": -6, "mst": -7, "pdt": -7, "pst": -8},
}

_UNIX_TIME = r"1\d{9}(\d{3})?(\.\d+)?"  # seconds or milliseconds
_SPREADSHEET_SERIAL = r"[3-6]\d{4}([.,]\d+)?"  # days since the spreadsheet epoch
_SPLITTABLE_TIMESTAMP = r"^(\d+[-/.]\d+[-/.]\d+)[ T](\d\d?:\d\d.*)$"  # groups: date and time of day
_MONTH = rf"(?:{'|'.join(_MONTH_NAMES)})[a-z]*"
_MERIDIEM = r"[ap]\.?[ ]?m\.?|[上下]午"
_WEEKDAY = r"(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,?[ ]"
_ORDINAL_SUFFIX = r"(?:st|nd|rd|th)?"
# The fields a, b and c are the day, month and year in an order that the whole column determines.
_SEPARATED_DATE = (
    rf"(?P<a>\d{{1,4}}|{_MONTH}){_ORDINAL_SUFFIX}[-/.,年 ]+"
    rf"(?P<b>\d{{1,2}}|{_MONTH}){_ORDINAL_SUFFIX}[-/.,月 ]+"
    r"(?P<c>\d{4}|\d{1,2})[日.]?"
)
_COMPACT_DATE = r"(?P<year>(?:19|20)\d\d)(?P<month>\d\d)(?P<day>\d\d)"
_DATE_TIME_SEPARATOR = r"(?:[t_, -]|at)*"
_SECOND = r"[:.分]?(?P<second>\d\d)(?:[.,]\d+)?"
_CLOCK_TIME = rf"(?P<hour>\d{{1,2}}?)(?:[:.h时点]?(?P<minute>\d\d)(?:{_SECOND})?)?[时点分秒]?"
_TIME_OF_DAY = rf"(?P<leading_meridiem>{_MERIDIEM})? ?{_CLOCK_TIME} ?(?P<trailing_meridiem>{_MERIDIEM})?"
_UTC_OFFSET = r"(?P<offset_sign>[+-])(?P<offset_hours>0?\d|1[0-4])(?::?(?P<offset_minutes>\d\d))?"
_ZONE = rf" ?(?P<zone>{'|'.join(_ZONE_OFFSETS_H)})?(?:{_UTC_OFFSET})?"
_TIMESTAMP_PATTERN = re.compile(
    rf"(?:{_WEEKDAY})?(?:{_SEPARATED_DATE}|{_COMPACT_DATE})(?:{_DATE_TIME_SEPARATOR}{_TIME_OF_DAY}{_ZONE})?"
)


class AmbiguousDatesError(InputError):
    """The dates are valid in more than one date order. Rows of another table may determine it."""


@dataclass(frozen=True)
class ParsedTimestamps:
    """A parsed column. Each array has one element per cell."""

    local_times: Doubles  # wall-clock seconds since 1970; NaN for an invalid cell
    utc_offsets_s: Doubles  # NaN where the cell specifies no offset
    date_order: DateOrder | None = None  # as given or inferred; None if it makes no difference


def parse_timestamps(column: pa.Array, date_order: DateOrder | None) -> ParsedTimestamps:
    """Parse a column of strings. If `date_order` is None, infer it from the column or raise AmbiguousDatesError."""
    for zone in (None, "UTC"):  # the fast path: ISO 8601, either all without or all with an offset
        with suppress(pa.ArrowInvalid):
            seconds = column.cast(pa.timestamp("us", zone)).cast(pa.int64()).to_numpy() // 1_000_000
            offsets_s = np.full(len(seconds), 0.0 if zone else np.nan)
            return ParsedTimestamps(seconds.astype(np.float64), offsets_s, date_order)
    # There are far fewer distinct dates and times of day than pairs of them, so parse the two parts separately.
    dates = _parse_cells(pc.replace_substring_regex(column, _SPLITTABLE_TIMESTAMP, r"\1"))
    is_splittable = pc.match_substring_regex(column, _SPLITTABLE_TIMESTAMP)
    time_cells = pc.replace_substring_regex(column, _SPLITTABLE_TIMESTAMP, r"1970-01-01 \2")
    times_of_day = _parse_cells(pc.if_else(is_splittable, time_cells, "1970-01-01"))
    candidates = dates[:, :-1] + times_of_day[:, :-1]
    date_order = date_order or _infer_date_order(candidates, column)
    local_times = candidates[:, DATE_ORDERS.index(date_order)] if date_order else np.fmax.reduce(candidates, axis=1)
    return ParsedTimestamps(local_times, np.fmax(dates[:, -1], times_of_day[:, -1]), date_order)


def _parse_cells(column: pa.Array) -> Doubles:
    """Return the result of `_parse_cell` for each row, parsing each distinct cell once."""
    cells, cell_indices = encode_distinct_cells(column)
    return np.array([_parse_cell(cell) for cell in cells]).reshape(-1, len(DATE_ORDERS) + 1)[cell_indices]


def _parse_cell(text: str) -> list[float]:
    """Return the wall-clock seconds under each of DATE_ORDERS, followed by the UTC offset in seconds."""
    text = unicodedata.normalize("NFKC", clean_cell(text)).lower()
    if re.fullmatch(_UNIX_TIME, text):
        return [float(text[:10])] * len(DATE_ORDERS) + [0.0]
    if re.fullmatch(_SPREADSHEET_SERIAL, text):
        days = float(text.replace(",", ".")) + _SPREADSHEET_EPOCH_ORDINAL - _UNIX_EPOCH_ORDINAL
        return [round(days * DAY)] * len(DATE_ORDERS) + [np.nan]
    match = _TIMESTAMP_PATTERN.fullmatch(text)
    if match is None:
        return [np.nan] * (len(DATE_ORDERS) + 1)
    fields = match.group("a", "b", "c") if match["a"] else match.group("year", "month", "day")
    time_of_day_s = _parse_time_of_day(match)
    return [_parse_date(fields, order) * DAY + time_of_day_s for order in DATE_ORDERS] + [_parse_utc_offset(match)]


def _parse_time_of_day(match: re.Match[str]) -> float:
    """Return the seconds since midnight, up to and including 24:00, or NaN if a field is out of range."""
    hour, minute, second = (int(match[name] or 0) for name in ("hour", "minute", "second"))
    if (meridiem := match["leading_meridiem"] or match["trailing_meridiem"]) and hour <= 12:
        hour = hour % 12 + 12 * (meridiem[0] in "p下")
    seconds = hour * HOUR + minute * MINUTE + second
    return np.nan if seconds > DAY or minute > 59 or second > 60 else seconds


def _parse_utc_offset(match: re.Match[str]) -> float:
    """Return the UTC offset in seconds, or NaN if the timestamp has neither an offset nor a zone abbreviation."""
    if sign := match["offset_sign"]:
        return int(sign + "1") * (int(match["offset_hours"]) * HOUR + int(match["offset_minutes"] or 0) * MINUTE)
    return _ZONE_OFFSETS_H.get(match["zone"], np.nan) * HOUR


@lru_cache(maxsize=4096)
def _parse_date(fields: tuple[str, ...], date_order: DateOrder) -> float:
    """Return the days since 1970, or NaN. A leading four-digit year or a month name overrides `date_order`."""
    first, second, _ = fields
    if first.isalpha():
        date_order = "mdy"
    elif len(first) == 4:
        date_order = "ymd"
    elif second.isalpha():
        date_order = "dmy"
    year, month, day = (fields[date_order.index(part)] for part in "ymd")
    try:
        month_number = _MONTH_NAMES.index(month[:3]) + 1 if month.isalpha() else int(month)
        century = {2: "20", 4: ""}[len(year)]
        return date(int(century + year), month_number, int(day)).toordinal() - _UNIX_EPOCH_ORDINAL
    except KeyError, ValueError:
        return np.nan


def _infer_date_order(candidates: Doubles, column: pa.Array) -> DateOrder | None:
    """Return the only date order that fits `candidates` [row, date order], or None if the order makes no difference."""
    is_valid = ~np.isnan(candidates)
    depends_on_order = is_valid.any(axis=1) & (candidates != candidates[:, :1]).any(axis=1)
    if not depends_on_order.any():
        return None
    valid_counts = is_valid[depends_on_order].sum(axis=0)
    # Read year-first, 13/01/19, 14/01/19 and 15/01/19 would each fall in a different year.
    years = candidates[depends_on_order & is_valid[:, _YEAR_FIRST], _YEAR_FIRST] // YEAR_S
    if valid_counts[_YEAR_LAST].any() and len(np.unique(years)) > 2:
        valid_counts[_YEAR_FIRST] = 0
    best_indices = np.flatnonzero(valid_counts == valid_counts.max())
    best_order, fits_best_order = DATE_ORDERS[best_indices[0]], is_valid[:, best_indices[0]]
    best_candidates = candidates[:, best_indices]
    is_ambiguous = depends_on_order & fits_best_order & (best_candidates != best_candidates[:, :1]).any(axis=1)
    if is_ambiguous.any():
        example = quote_value(column[is_ambiguous.argmax()].as_py())
        choices = " or ".join(DATE_ORDERS[index] for index in best_indices)
        hint = format_setting_hint("date_order", best_order)
        raise AmbiguousDatesError(
            f"in {example} the order of day, month and year may be {choices}: {hint} (or another)"
        )
    is_conflicting = depends_on_order & ~fits_best_order & is_valid[:, _YEAR_LAST].any(axis=1)
    if is_conflicting.sum() > _MAX_CONFLICTING_FRACTION * len(candidates):
        example = quote_value(column[is_conflicting.argmax()].as_py())
        raise InputError(f"some dates have the day first and some the month, as in {example}")
    return best_order if len(best_indices) == 1 else None


def to_utc(local_times: Doubles, zone: tzinfo) -> tuple[Doubles, Doubles]:
    """Return the earlier and the later UTC timestamp of each wall-clock time in `zone`.

    The two differ only in the hour that repeats in autumn. Both are NaN in the hour that is skipped in spring.
    """
    days, day_indices = np.unique(local_times // DAY, return_inverse=True)
    offsets_s = np.array([_get_day_offset_s(zone, day) for day in days.tolist()])[day_indices]
    earlier = local_times - offsets_s
    later = earlier.copy()
    rows = np.flatnonzero(np.isnan(offsets_s) & (np.abs(local_times) < _MAX_ABS_TIMESTAMP))
    if len(rows):
        minutes, minute_indices = np.unique(local_times[rows] // MINUTE * MINUTE, return_inverse=True)
        pairs = np.array([[_get_offset_s(zone, minute, fold) for fold in (0, 1)] for minute in minutes.tolist()])
        pairs[pairs[:, 0] < pairs[:, 1]] = np.nan  # the clocks were set forward
        earlier[rows], later[rows] = local_times[rows] - pairs[minute_indices].T
    return earlier, later


@lru_cache(maxsize=8192)
def _get_day_offset_s(zone: tzinfo, day: float) -> float:
    """Return the UTC offset throughout a local day, or NaN if it changes then or the day is out of range."""
    if not abs(day * DAY) < _MAX_ABS_TIMESTAMP:
        return np.nan
    start_s, end_s = _get_offset_s(zone, day * DAY, fold=0), _get_offset_s(zone, (day + 1) * DAY, fold=1)
    return start_s if start_s == end_s else np.nan


def _get_offset_s(zone: tzinfo, local_time: float, fold: int) -> float:
    """Return the UTC offset at a wall-clock time: during a change, the old one for `fold` 0 and the new one for 1."""
    offset = zone.utcoffset((_UNIX_EPOCH + timedelta(seconds=local_time)).replace(fold=fold))
    return offset.total_seconds() if offset else 0.0


def find_clock_change_context(local_times: Doubles, zone: tzinfo) -> Mask:
    """Return a mask of the `local_times` within about 3 hours of a change that sets the clocks of `zone` back."""
    hours, hour_indices = np.unique(local_times // HOUR * HOUR, return_inverse=True)
    margin_s = 4 * HOUR
    start, end = to_utc(hours - margin_s, zone)[1], to_utc(hours + margin_s, zone)[0]
    return np.asarray((end - start > 2 * margin_s)[hour_indices])
