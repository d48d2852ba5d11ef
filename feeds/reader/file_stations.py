"""Identify the station of a file that has no station column, and refuse rows that must be another station's."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from roadice.feeds.errors import InputError, quote_value
from roadice.feeds.formats.text_table import TextTable
from roadice.feeds.import_report import ValueRange
from roadice.feeds.parsing.text import clean_cell
from roadice.feeds.reader.file_discovery import DATA_FILE_SUFFIXES
from roadice.models.domain.readings import Readings
from roadice.models.domain.station import validate_station_id

type LoggerPeriods = dict[str, dict[str, ValueRange]]  # by station id and serial number

_SUFFIX_PATTERN = re.compile(f"(?i)(?:{'|'.join(map(re.escape, DATA_FILE_SUFFIXES))})+$")
_DAY_AND_TIME = r"(?:[-_./月]?[0-3]\d日?(?:[-_ T/]?[0-2]\d(?:[-_:.h]?[0-5]\d){0,2}Z?)?)?"
# A date, or the number of a copy.
_DATE_PATTERN = re.compile(
    rf"(?<!\d)(?:20\d\d[-_./年]?(?:0[1-9]|1[0-2]){_DAY_AND_TIME}月?|\d\d[-_.]\d\d[-_.]20\d\d)(?!\d)| \(\d+\)$"
)
_YEAR_PATTERN = re.compile(r"(?:^|(?<=[-_ .]))20[0-4]\d$")
_GENERIC_NAME_PATTERN = re.compile(
    r"(?i)(?:(?:data|export|reading|observation|measurement|log|file|station|road|weather|rwis|table|sheet|book|output|"
    r"input|in|out|incoming|import|download|feed|latest|current|history|hourly|daily|te?mp|test|new|copy)s?[-_ \d]*|"
    r"jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|oct(?:ober)?|"
    r"(?:sept|nov|dec)(?:ember)?|数据|导出|观测|工作簿\d*)*"
)
_SEPARATORS = "-_ ."
_NO_STATION_MESSAGE = (
    "no station column, and neither the file nor its directory is named after a station: pass --station ID, or name "
    'the column under [columns] as station = "..."'
)


@dataclass
class FileStationResolver:
    """Call `resolve_id` and then `check_rows` for each table that has no station column.

    Attributes:
        given_id: The id that the user specified for all such tables.
        known_ids: The registered and listed stations.
        allows_new_ids: Whether a file's name may introduce a station.
        logger_periods: Updated in place.
    """

    given_id: str | None
    known_ids: Collection[str]
    allows_new_ids: bool
    logger_periods: LoggerPeriods
    _stated_ids: dict[Path, str] = field(default_factory=dict)  # the first that each file states
    _last_parts: dict[str, tuple[Path, int, Readings]] = field(default_factory=dict)  # by station id

    def resolve_id(self, path: Path, table: TextTable) -> tuple[str, bool]:
        """Return the station id of `table`, and whether it is a new one that only `path` gives."""
        stated_id = table.station_id
        first_id = self._stated_ids.setdefault(path, stated_id) if stated_id else None
        if self.given_id:
            if stated_id and first_id and stated_id != first_id:
                raise InputError(
                    f"{table.format_location(0)}: the rows of {quote_value(stated_id)} follow those of "
                    f"{quote_value(first_id)}, but --station names one station. Omit it, or split the file"
                )
            return self.given_id, False
        if stated_id and (stated_id in self.known_ids or stated_id != first_id):
            return _validate_id(stated_id), False
        if table.sheet_title and table.sheet_title in self.known_ids:
            return table.sheet_title, False
        names = _list_names(path)
        if known_id := self._find_known_id(names):
            return known_id, False
        if stated_id:
            return _validate_id(stated_id), False
        if self.allows_new_ids and names:
            # A directory's name counts only if the file's is a date. A year alone could be a date or an id.
            name = _YEAR_PATTERN.sub("", names[0] or names[1]).strip(_SEPARATORS)
            if not _GENERIC_NAME_PATTERN.fullmatch(name):
                return _validate_id(name), True
        raise InputError(_NO_STATION_MESSAGE)

    def _find_known_id(self, names: list[str]) -> str | None:
        """Return the known id that equals one of `names` or, failing that, is the longest run of words in one."""
        ids_by_key = {station_id.casefold(): station_id for station_id in self.known_ids}
        matches = {
            name if name in self.known_ids else ids_by_key[name.casefold()]
            for name in names
            if name.casefold() in ids_by_key
        }
        for name in () if matches else names:
            # The other words must not be numbers, since "A1-2" is not a file of the station "A1".
            for boundary in re.finditer(r"[-_ .]", name):
                start, end = name[: boundary.start()].casefold(), name[boundary.end() :].casefold()
                if start in ids_by_key and _is_description(end):
                    matches.add(ids_by_key[start])
                if end in ids_by_key and _GENERIC_NAME_PATTERN.fullmatch(start):
                    matches.add(ids_by_key[end])
        if len(matches) > 1:
            raise InputError(
                f"no station column, and the path names {' and '.join(sorted(matches))}: pass --station ID"
            )
        return next(iter(matches), None)

    def check_rows(self, path: Path, table: TextTable, station_id: str, readings: Readings) -> None:
        """Raise InputError if `readings` cover the same period as those of another logger with the same id."""
        if not len(readings):
            return
        period = ValueRange(len(readings), int(readings.times.min()), int(readings.times.max()))
        if table.serial_number:
            periods = self.logger_periods.setdefault(station_id, {})
            period += periods.get(table.serial_number, ValueRange())
            for serial_number, other in periods.items():
                overlaps = max(period.minimum, other.minimum) <= min(period.maximum, other.maximum)
                if serial_number != table.serial_number and overlaps:
                    raise InputError(
                        f"{table.format_location(0)}: the loggers with the serial numbers {quote_value(serial_number)} "
                        f"and {quote_value(table.serial_number)} both report as {quote_value(station_id)} in one "
                        "period. Rename a logger, or name each logger's file after a registered station"
                    )
            periods[table.serial_number] = period
            return
        if self.given_id and table.sheet_title:  # one station's sheets may hold different averages of one period
            return
        last_path, last_part_index, last_readings = self._last_parts.get(station_id) or (None, 0, readings)
        if last_path == path and last_part_index != table.part_index and _is_other_series(readings, last_readings):
            raise InputError(
                f"{table.format_location(0)}: after a repeated header, the same period has other values, so the file "
                "may hold several stations. Split it, or add a station column"
            )
        self._last_parts[station_id] = path, table.part_index, readings


def _is_description(text: str) -> bool:
    """Return whether `text`, which follows an id in a file's name, is like "Hourly", "Min10" or "2026"."""
    return bool(_GENERIC_NAME_PATTERN.fullmatch(text) or re.fullmatch(r"(?:min|hour|day)\d*|\d+min|20\d\d", text))


def _list_names(path: Path) -> list[str]:
    """Return the names of the file and of its directory, without extensions and dates. A download has neither."""
    if not _SUFFIX_PATTERN.search(path.name):
        return []
    text = _DATE_PATTERN.sub("", _SUFFIX_PATTERN.sub("", path.absolute().as_posix()))
    *directories, stem = (clean_cell(name).strip(_SEPARATORS) for name in text.split("/"))
    return [stem, next((name for name in reversed(directories) if name and not _YEAR_PATTERN.fullmatch(name)), "")]


def _validate_id(station_id: str) -> str:
    try:
        validate_station_id(station_id)
    except ValueError as error:
        raise InputError(f"{error}: pass --station ID") from None
    return station_id


def _is_other_series(readings: Readings, earlier: Readings) -> bool:
    """Return whether most of `readings` within the period of `earlier` are not repeats of its rows."""
    overlap = readings[(readings.times >= earlier.times.min()) & (readings.times <= earlier.times.max())]
    _, rows, earlier_rows = np.intersect1d(overlap.times, earlier.times, return_indices=True)
    differs = (np.abs(overlap.values[rows] - earlier.values[earlier_rows]) > 0).any(axis=1)
    return bool(2 * np.count_nonzero(~differs) < len(np.unique(overlap.times)))
