"""Parse the rows of a table into station ids, UTC timestamps and values."""

from collections.abc import Container
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from roadice.feeds.errors import InputError, format_setting_hint, quote_value
from roadice.feeds.formats.text_table import TextTable, count_known_headers
from roadice.feeds.import_report import ColumnUsage, ImportReport, IssueCount, ValueRange
from roadice.feeds.limits import MAX_ROAD_SENSORS, MAX_UNKNOWN_WORDS
from roadice.feeds.parsing.midnight import find_day_end_rows
from roadice.feeds.parsing.numbers import (
    detect_decimal_mark,
    encode_distinct_cells,
    normalise_identifier,
    resolve_station_id,
)
from roadice.feeds.parsing.timestamps import (
    YEAR_S,
    ParsedTimestamps,
    find_clock_change_context,
    parse_timestamps,
    to_utc,
)
from roadice.feeds.parsing.units import UNITS_BY_QUANTITY
from roadice.feeds.reader.column_resolution import ColumnLayout, SourceColumn, has_ambiguous_unit
from roadice.feeds.reader.rows.sensor_rows import distribute_sensor_rows, parse_sensor_numbers
from roadice.feeds.reader.rows.value_parser import (
    UnlistedCodesError,
    find_missing_cells,
    parse_quality_flags,
    parse_values,
)
from roadice.feeds.schema.column_roles import ColumnRole
from roadice.feeds.schema.header_patterns import find_header_time_zone
from roadice.feeds.schema.mapping import ImportMapping, parse_time_zone
from roadice.models.domain.arrays import DAY, Doubles, Indices, Mask
from roadice.models.domain.readings import (
    MAX_CLOCK_SKEW_S,
    MIN_READING_TIMESTAMP,
    QUANTITY_BITS,
    SURFACE_STATES,
    Quantity,
    Readings,
)
from roadice.models.domain.station import validate_station_id

_MAX_PARSED_FUTURE_S = 100 * YEAR_S  # a later date is a placeholder such as 9999-12-31, not a clock error
_MAX_DATE_CHARS = len("2024-01-14")
_EXPLICIT_DAY_END_PATTERN = r"[ T]24(:?00){0,2}($|[^\d/.-]|[-.]\d\d:?)|^\s*1\d{9}"  # or Unix time
_HEADER_SEARCH_ROWS = 10  # rejected rows, per reason, that are tested for being a second header row
_MIN_SECOND_HEADER_MATCHES = 3
_SKIPPED_HOUR_REASON = (
    'in the hour that repeats in autumn, with repeated_hour = "skip"; remove that setting to keep them'
)


@dataclass(frozen=True)
class ParsedRows:
    """Readings of several stations, in order of arrival."""

    station_ids: list[str]
    station_indices: Indices  # each row's index into `station_ids`
    readings: Readings

    def __len__(self) -> int:
        return len(self.station_indices)

    def __getitem__(self, rows: slice | Mask) -> ParsedRows:
        return ParsedRows(self.station_ids, self.station_indices[rows], self.readings[rows])


@dataclass(frozen=True)
class ClockChangeRows:
    """A table's rows in and around the hour that repeats in autumn, in file order, with their first-pass times."""

    rows: ParsedRows
    second_pass_times: Doubles  # later than the row's time only within the repeated hour
    sensor_names: list[str]  # for each row; "" unless each sensor has its own rows
    locations: list[str]  # for each row within the repeated hour: file, line and cell, for messages


@dataclass
class Conventions:
    """What earlier tables of one source have shown, for a table that has no evidence of its own."""

    midnight_ends_day: bool = False
    first_sensor: int = 1


def build_timestamp_column(table: TextTable, layout: ColumnLayout) -> pa.Array:
    """Join the date and time columns of `table`, in whichever combination it has them, into one column of strings."""
    columns = {role: table.columns[source.index] for role, source in layout.roles.items()}
    dates, times = columns.get(ColumnRole.DATE), columns.get(ColumnRole.TIME)
    date_roles = ColumnRole.YEAR, ColumnRole.MONTH, ColumnRole.DAY
    if dates is None and all(role in columns for role in date_roles):
        dates = pc.binary_join_element_wise(*(columns[role] for role in date_roles), "-")
    if dates is not None and times is not None:
        # Loggers write 00:15 as 15 in a column where 01:30 is 130.
        is_numeric = pc.match_substring_regex(times, r"^\d{1,6}$")
        width = pc.max(pc.utf8_length(times.filter(is_numeric))).as_py() or 0
        times = pc.if_else(is_numeric, pc.utf8_lpad(times, width + width % 2, "0"), times)
    if times is None and ColumnRole.HOUR in columns:
        times = columns[ColumnRole.HOUR]
        if ColumnRole.MINUTE in columns:
            times = pc.binary_join_element_wise(times, pc.utf8_lpad(columns[ColumnRole.MINUTE], 2, "0"), ":")
    if times is None:
        return columns.get(ColumnRole.YEAR) if dates is None else dates
    if dates is None:
        return times
    dates = pc.replace_substring_regex(dates, r"[ T]0?0:00(:00(\.0+)?)?$", "")  # spreadsheets append a midnight
    # A time cell is used alone if it includes a date, or if it is blank and must not be parsed as midnight.
    is_standalone = pc.match_substring_regex(times, r"^\s*$|\d[-/年]\w+[-/月]\d|\d\.\d+\.\d+ \d|\d{8}")
    return pc.if_else(is_standalone, times, pc.binary_join_element_wise(dates, times, " "))


class RowParser:
    """Parses one table, once, and records its rejected rows and dropped values in `report`."""

    def __init__(
        self, table: TextTable, layout: ColumnLayout, mapping: ImportMapping, file_name: str, conventions: Conventions
    ) -> None:
        self.layout = layout
        self.mapping = mapping
        self.report = ImportReport()
        self._table = table
        self._file_name = file_name
        self._conventions = conventions
        self._is_accepted = np.arange(len(table)) >= table.context_row_count

    def parse_rows(
        self, station_id: str, known_ids: Container[str], now: int
    ) -> tuple[ParsedRows, ClockChangeRows | None]:
        """Return the rows whose UTC time is known, and those that a RepeatedHourResolver needs, if any."""
        self._reject_malformed_rows()
        station_ids, station_indices = self._parse_station_ids(station_id, known_ids)
        time_column = build_timestamp_column(self._table, self.layout)
        times, second_pass_times = self._parse_times(time_column, station_indices, now)
        values = np.full((len(times), len(Quantity)), np.nan, dtype=np.float32, order="F")  # it is filled by column
        readings = Readings(times.astype(np.int64), values, np.zeros(len(times), dtype=np.uint32))
        self._fill_values(readings)
        if ColumnRole.SENSOR in self.layout.roles:
            self._distribute_sensor_rows(readings, station_indices)
        is_included = self._is_accepted & (~np.isnan(readings.values).all(axis=1) | (readings.suspect != 0))
        self._report_totals(is_included)
        rows = ParsedRows(station_ids, station_indices, readings)
        clock_change_rows = None
        if (is_near_change := is_included & ~np.isnan(second_pass_times)).any():
            is_ambiguous = is_near_change & (times < second_pass_times)
            clock_change_rows = ClockChangeRows(
                rows[is_near_change],
                second_pass_times[is_near_change],
                self._get_sensor_names(is_near_change),
                [self._locate_cell(row_index, time_column) for row_index in np.flatnonzero(is_ambiguous).tolist()],
            )
            is_included &= ~is_ambiguous
        rows = rows if is_included.all() else rows[is_included]
        return rows[::-1] if self.mapping.newest_first else rows, clock_change_rows

    def _report_totals(self, is_included: Mask) -> None:
        self.report.row_count = int(self._is_accepted.sum()) + self.report.rejected_row_count
        self.report.empty_row_count = int(self._is_accepted.sum() - is_included.sum())
        self.report.ignored_columns |= self.layout.ignored_columns
        for role, source in self.layout.roles.items():
            self.report.columns[ColumnUsage(source.header, role.value)] = ValueRange()

    def _get_sensor_names(self, rows: Mask) -> list[str]:
        source = self.layout.roles.get(ColumnRole.SENSOR)
        column = self._table.columns[source.index] if source else self._table.sensor_names
        if column is None:
            return [""] * int(rows.sum())
        return [normalise_identifier(cell) for cell in column.filter(rows).to_pylist()]

    def _locate_cell(self, row_index: int, column: pa.Array) -> str:
        return f"{self._file_name}, {self._table.format_location(row_index)}, {quote_value(column[row_index].as_py())}"

    def _count_issue(self, rows: Mask, column: pa.Array) -> IssueCount:
        return IssueCount(int(rows.sum()), self._locate_cell(int(rows.argmax()), column))

    def _reject_rows(self, rows: Mask, reason: str, column: pa.Array) -> None:
        """Exclude `rows`, and report those that contain data under `reason`, quoting their cell in `column`."""
        if not (rows := rows & self._is_accepted).any():
            return
        self._is_accepted &= ~rows
        rows &= ~self._table.find_non_data_rows(rows)
        for row_index in np.flatnonzero(rows)[:_HEADER_SEARCH_ROWS].tolist():
            cells = [table_column[row_index].as_py() for table_column in self._table.columns]
            if count_known_headers(cells, self.mapping) >= _MIN_SECOND_HEADER_MATCHES:
                location = self._table.format_location(row_index)
                raise InputError(f"{location}: a different header row begins here. Split the file")
        if rows.any():
            self.report.rejections[reason] = self._count_issue(rows, column)

    def _reject_malformed_rows(self) -> None:
        malformed_rows = self._table.malformed_rows
        for reason in dict.fromkeys(malformed_rows.values()):
            row_indices = [index for index, row_reason in malformed_rows.items() if row_reason == reason]
            self._reject_rows(np.isin(np.arange(len(self._table)), row_indices), reason, self._table.columns[0])

    def _parse_station_ids(self, default_station_id: str, known_ids: Container[str]) -> tuple[list[str], Indices]:
        """Return the distinct station ids, and each row's index into that list."""
        if ColumnRole.STATION not in self.layout.roles:
            return [default_station_id], np.zeros(len(self._table), dtype=np.intp)
        column = self._table.columns[self.layout.roles[ColumnRole.STATION].index]
        cells, station_indices = encode_distinct_cells(column)
        station_ids = [resolve_station_id(cell, known_ids) for cell in cells]
        for index, station_id in enumerate(station_ids):
            try:
                validate_station_id(station_id)
            except ValueError:
                reason = "an invalid station id" if station_id else "no station"
                self._reject_rows(station_indices == index, reason, column)
        return station_ids, station_indices

    def _parse_times(self, column: pa.Array, station_indices: Indices, now: int) -> tuple[Doubles, Doubles]:
        """Return each row's UTC time, and its second-pass time, which is NaN unless it is near a clock change."""
        encoded = column.dictionary_encode()
        cells, cell_indices = encoded.dictionary, encoded.indices.to_numpy()
        parsed = parse_timestamps(cells, self.mapping.date_order)
        if parsed.date_order:
            self.report.inferred_settings["date_order"] = parsed.date_order
        is_valid = (parsed.local_times >= MIN_READING_TIMESTAMP) & (parsed.local_times < now + _MAX_PARSED_FUTURE_S)
        self._reject_rows(~is_valid[cell_indices], "no readable time", column)
        is_midnight = parsed.local_times[is_valid] % DAY == 0
        if is_valid.any() and is_midnight.all() and pc.max(pc.utf8_length(cells)).as_py() <= _MAX_DATE_CHARS:
            raise InputError('the dates have no time of day: name that column under [columns] as time = "..."')

        is_written_midnight = is_valid & (parsed.local_times % DAY == 0) & (self.mapping.midnight != "start")
        if is_written_midnight.any():
            local_times = np.where(is_valid, parsed.local_times, np.nan)[cell_indices]
            if (is_day_end := self._find_day_end_rows(local_times, station_indices, column)).any():
                # Each cell gets a twin that is 24 hours later.
                cell_indices = cell_indices + len(cells) * is_day_end
                cells, is_valid = pa.concat_arrays([cells, cells]), np.tile(is_valid, 2)
                parsed = ParsedTimestamps(
                    np.r_[parsed.local_times, parsed.local_times + DAY], np.tile(parsed.utc_offsets_s, 2)
                )

        earlier_times = parsed.local_times - parsed.utc_offsets_s
        later_times = earlier_times.copy()
        second_pass_times = np.full(len(cells), np.nan)
        if (is_naive := is_valid & np.isnan(parsed.utc_offsets_s)).any():
            zone = parse_time_zone(self._get_time_zone_name(cells[int(is_naive.argmax())].as_py()))
            earlier_times[is_naive], later_times[is_naive] = to_utc(parsed.local_times[is_naive], zone)
            if self.mapping.repeated_hour == "order":
                is_near_change = find_clock_change_context(parsed.local_times[is_naive], zone)
                second_pass_times[is_naive] = np.where(is_near_change, later_times[is_naive], np.nan)
        is_nonexistent = np.isnan(earlier_times)[cell_indices]
        self._reject_rows(is_nonexistent, "in the hour that is skipped in spring; check the time zone", column)
        if self.mapping.repeated_hour == "skip":
            self._reject_rows((earlier_times < later_times)[cell_indices], _SKIPPED_HOUR_REASON, column)
        times = (later_times if self.mapping.repeated_hour == "second" else earlier_times)[cell_indices]
        self._reject_rows(times > now + MAX_CLOCK_SKEW_S, "dated in the future; check clock and time zone", column)
        return np.where(self._is_accepted, times, 0), second_pass_times[cell_indices]

    def _find_day_end_rows(self, local_times: Doubles, station_indices: Indices, column: pa.Array) -> Mask:
        """Return the rows whose hour 0 means 24:00."""
        if self.mapping.midnight == "end":
            rows: Mask = local_times % DAY == 0
        else:
            rows = find_day_end_rows(local_times, station_indices, self._conventions.midnight_ends_day)
        if rows.any():
            rows &= ~pc.match_substring_regex(column, _EXPLICIT_DAY_END_PATTERN).to_numpy(zero_copy_only=False)
        self._conventions.midnight_ends_day = bool(rows.any())
        if self.mapping.midnight == "order" and (rows & self._is_accepted).any():
            note = "hour 0 follows the last hour of the same date, so it is read as 24:00"
            self.report.notes[note] = self._count_issue(rows & self._is_accepted, column)
            self.report.inferred_settings["midnight"] = "end"
        return rows

    def _get_time_zone_name(self, example_cell: str) -> str:
        """Return the zone that a time column's header specifies, or else the mapping's."""
        time_roles = ColumnRole.TIME, ColumnRole.DATE
        headers = (source.header for role, source in self.layout.roles.items() if role in time_roles)
        if zone_name := next(filter(None, map(find_header_time_zone, headers)), self.mapping.timezone):
            return zone_name
        raise InputError(
            f"times such as {quote_value(example_cell)} have no time zone: {format_setting_hint('timezone', 'ZONE')}, "
            "where ZONE is like Asia/Shanghai, America/Chicago, UTC or +08:00"
        )

    def _fill_values(self, readings: Readings) -> None:
        """Set the values and the suspect bits of `readings`, which has one row for each row of the table."""
        columns, roles = self._table.columns, self.layout.roles
        indices = [source.index for quantity, source in self.layout.quantities.items() if quantity in UNITS_BY_QUANTITY]
        decimal_mark: str | None = self.mapping.decimal
        if not (decimal_mark or self._table.numbers.keys() >= set(indices)):  # plain numbers need no mark
            decimal_mark = detect_decimal_mark(columns[index] for index in indices)
        for quantity, source in self.layout.quantities.items():
            try:
                self._fill_quantity(readings, quantity, source, decimal_mark)
            except InputError as error:
                if not (isinstance(error, UnlistedCodesError) and quantity is Quantity.PRECIP_TYPE):
                    raise InputError(f"column {quote_value(source.header)}: {error}") from None
                self.report.ignored_columns[source.header] = str(error)  # forecasts do not require the type
        for quantity, source in self.layout.overflow_columns:
            self._merge_overflow_column(readings, quantity, source, decimal_mark)
        if ColumnRole.QUALITY in roles:
            readings.suspect[self._parse_quality_column(roles[ColumnRole.QUALITY].index)] = QUANTITY_BITS.sum()
        if readings.suspect.any():
            readings.suspect[:] &= (~np.isnan(readings.values) * QUANTITY_BITS).sum(axis=1, dtype=np.uint32)
        self._mark_unusable_states(readings)

    def _mark_unusable_states(self, readings: Readings) -> None:
        """Set the suspect bit of an unknown or faulty surface state that is the only content of its row.

        The bit keeps the row, so the forecast sees that the sensor missed a reading. If the row were dropped as empty,
        an earlier "dry" would still count as current.
        """
        is_empty = self._is_accepted & np.isnan(readings.values).all(axis=1)
        if not is_empty.any():
            return
        for quantity, source in (*self.layout.quantities.items(), *self.layout.overflow_columns):
            if SURFACE_STATES.start <= quantity < SURFACE_STATES.stop:
                is_missing = find_missing_cells(self._table.columns[source.index], source, self.mapping)
                readings.suspect[is_empty & ~is_missing] |= QUANTITY_BITS[quantity]

    def _fill_quantity(
        self, readings: Readings, quantity: Quantity, source: SourceColumn, decimal_mark: str | None
    ) -> None:
        values = self._parse_value_column(quantity, source, decimal_mark)
        readings.values[:, quantity] = values
        if source.quality_index is not None:
            readings.suspect[self._parse_quality_column(source.quality_index)] |= QUANTITY_BITS[quantity]
        unit_name = (source.unit or UNITS_BY_QUANTITY[quantity][0]).name if quantity in UNITS_BY_QUANTITY else ""
        is_unit_assumed = source.unit is None and has_ambiguous_unit(quantity)
        values = values if self._is_accepted.all() else values[self._is_accepted]
        count = len(values) - int(np.count_nonzero(np.isnan(values)))
        self.report.columns[ColumnUsage(source.header, quantity.name.lower(), unit_name, is_unit_assumed)] = (
            ValueRange(count, float(np.fmin.reduce(values)), float(np.fmax.reduce(values))) if count else ValueRange()
        )

    def _merge_overflow_column(
        self, readings: Readings, quantity: Quantity, source: SourceColumn, decimal_mark: str | None
    ) -> None:
        """Replace `quantity` with the values of `source` that are not suspect and are more hazardous."""
        values = self._parse_value_column(quantity, source, decimal_mark)
        if source.quality_index is not None:
            values[self._parse_quality_column(source.quality_index)] = np.nan
        quantity_bit = QUANTITY_BITS[quantity]
        current = np.where(readings.suspect & quantity_bit, np.nan, readings.values[:, quantity])
        is_milder = values >= current if quantity in (Quantity.SURFACE_TEMP_4_C, Quantity.GRIP) else values <= current
        is_replaced = ~np.isnan(values) & ~is_milder
        readings.values[is_replaced, quantity] = values[is_replaced]
        readings.suspect[is_replaced] &= ~quantity_bit

    def _parse_value_column(self, quantity: Quantity, source: SourceColumn, decimal_mark: str | None) -> Doubles:
        """Parse `source`, and report its invalid cells. In a coded column, each unknown word gets its own entry."""
        values, is_invalid = parse_values(self._table, quantity, source, self.mapping, decimal_mark)
        is_invalid &= self._is_accepted
        if not is_invalid.any():
            return values
        column = self._table.columns[source.index]
        is_coded = quantity not in UNITS_BY_QUANTITY
        reason = f"{quote_value(source.header)} is not a {'known code or word' if is_coded else 'number'}"
        if is_coded:
            for word in column.filter(is_invalid).unique()[:MAX_UNKNOWN_WORDS].to_pylist():
                rows = is_invalid & pc.equal(column, word).to_numpy(zero_copy_only=False)
                self.report.dropped_values[f"{reason}: {quote_value(word)}"] = self._count_issue(rows, column)
                is_invalid &= ~rows
        if is_invalid.any():
            self.report.dropped_values[reason] = self._count_issue(is_invalid, column)
        return values

    def _parse_quality_column(self, column_index: int) -> Mask:
        return parse_quality_flags(pc.if_else(self._is_accepted, self._table.columns[column_index], ""), self.mapping)

    def _distribute_sensor_rows(self, readings: Readings, station_indices: Indices) -> None:
        source = self.layout.roles[ColumnRole.SENSOR]
        sensor_numbers = parse_sensor_numbers(self._table.columns[source.index])
        used_numbers = set(sensor_numbers[self._is_accepted & ~np.isinf(sensor_numbers)].tolist())
        candidates = (
            (self._conventions.first_sensor, 0, 1)
            if self.mapping.first_sensor is None
            else (self.mapping.first_sensor,)
        )
        first_sensor = next(
            (start for start in candidates if used_numbers <= set(range(start, start + MAX_ROAD_SENSORS))), None
        )
        if first_sensor is None:
            raise InputError(
                f"road sensors must be numbered {'0 to 3 or 1 to 4' if len(candidates) > 1 else 'from first_sensor'} "
                f"in {quote_value(source.header)}. "
                'If it names the station, put it under [columns] as station = "..."; or list it under ignore'
            )
        self._conventions.first_sensor = self.report.inferred_settings["first_sensor"] = first_sensor
        distribute_sensor_rows(readings, station_indices, sensor_numbers - first_sensor)
