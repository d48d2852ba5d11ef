"""Accumulate the rows of successive tables into validated batches of readings."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from roadice.feeds.errors import InputError, quote_headers
from roadice.feeds.formats.datex_sensors import SiteSensors
from roadice.feeds.formats.text_table import TextTable
from roadice.feeds.import_report import ImportReport, IssueCount, ValueRange
from roadice.feeds.parsing.pass_inference import SeriesHistory
from roadice.feeds.parsing.timestamps import AmbiguousDatesError, DateOrder, parse_timestamps
from roadice.feeds.parsing.units import TEMPERATURE_UNITS, UNITS_BY_QUANTITY
from roadice.feeds.reader.column_resolution import ColumnLayout, resolve_columns
from roadice.feeds.reader.file_stations import FileStationResolver, LoggerPeriods
from roadice.feeds.reader.rows.grouping import group_by_station
from roadice.feeds.reader.rows.repeated_hour import RepeatedHourResolver, SeriesKey
from roadice.feeds.reader.rows.row_parser import Conventions, ParsedRows, RowParser, build_timestamp_column
from roadice.feeds.reader.station_parser import parse_stations
from roadice.feeds.reader.table_loader import get_effective_mapping, load_tables
from roadice.feeds.schema.column_roles import ColumnRole
from roadice.feeds.schema.mapping import COLUMN_TARGETS, ImportMapping
from roadice.feeds.validation.station_checks import check_stations
from roadice.feeds.validation.temperature_units import check_temperature_units
from roadice.feeds.validation.unit_changes import UnitState
from roadice.models.domain.readings import (
    SURFACE_TEMPS,
    Quantity,
    Readings,
)
from roadice.models.domain.station import Station, compute_median_position, validate_station_id

_MAX_REMEMBERED_HEADER_ROWS = 1000


@dataclass(frozen=True)
class ImportBatch:
    """Time-ordered readings by station id. Where batches repeat a station and time, the later takes precedence."""

    readings: dict[str, Readings] = field(default_factory=dict)
    stations: list[Station] = field(default_factory=list)  # those whose positions the files contain
    report: ImportReport = field(default_factory=ImportReport)


@dataclass
class FeedState:
    """What a reader learns from one file for the next. A live source retains it between calls of `read_files`."""

    datex_sensors: dict[str, SiteSensors] = field(default_factory=dict)
    series_histories: dict[SeriesKey, SeriesHistory] = field(default_factory=dict)
    conventions: dict[tuple[str, ...], Conventions] = field(default_factory=dict)  # by header row
    logger_periods: LoggerPeriods = field(default_factory=dict)
    unit_states: dict[str, UnitState] = field(default_factory=dict)  # by station id


class BatchBuilder:
    """Buffers parsed rows. Call `add_table` for each table, `finish_input` after the last, then `flush_batch`.

    `flush_batch` may also be called between tables, to bound memory use.
    """

    def __init__(
        self,
        paths: list[Path],
        mapping: ImportMapping,
        station_id: str | None,
        now: int,
        known_stations: Iterable[Station],
        resolver: RepeatedHourResolver,
        feed_state: FeedState | None,
    ) -> None:
        if station_id is not None:
            try:
                validate_station_id(station_id)
            except ValueError as error:
                raise InputError(str(error)) from None
        self._paths = paths
        self._mapping = mapping
        self._station_id = station_id
        self._now = now
        self._known_stations = {station.id: station for station in known_stations if station.has_position}
        self._state = feed_state or FeedState()
        # One file that is named after none of the known stations is more likely to need --station.
        allows_new_ids = feed_state is not None or len(paths) > 1 or not self._known_stations
        self._file_stations = FileStationResolver(
            station_id, self._known_stations, allows_new_ids, self._state.logger_periods
        )
        self._resolver = resolver
        self._date_orders: dict[tuple[str, ...], DateOrder | None] = {}  # by header row
        self._previous_rows: tuple[Path, ParsedRows] | None = None
        self._skipped_table_error: InputError | None = None
        self._has_readings = False
        self._reset_batch()

    def _reset_batch(self) -> None:
        self.pending_row_count = 0
        self._pending_rows: list[ParsedRows] = []  # in ascending order of precedence
        self._file_start = 0  # the index in `_pending_rows` of the current file's rows
        self._pending_paths: dict[str, None] = {}  # an ordered set
        self._stations: dict[str, Station] = {}
        self._report = ImportReport()

    def add_table(self, path: Path, table: TextTable) -> None:
        """Parse the stations and readings of `table`, which is from the file `path`."""
        for note in table.notes:
            self._add_note(note, path.name)
        if not len(table):
            return
        if table.row_label == "line":
            self._report.last_line = table.first_line + len(table) - 1
        mapping = get_effective_mapping(table, self._mapping)
        layout = resolve_columns(table, mapping)
        if layout.has_position:
            self._add_stations(path, table, layout)
            if not layout.quantities:
                return
        if not (layout.has_time and layout.quantities):
            self._skip_table(path, table, layout)
            return
        self._note_missing_columns(path, layout)
        try:
            self._add_rows(path, table, layout, mapping)
        except AmbiguousDatesError:
            if table.headers not in self._date_orders:
                self._date_orders[table.headers] = self._infer_date_order(table.headers, layout)
            if (date_order := self._date_orders[table.headers]) is None:
                raise
            mapping = mapping.model_copy(update={"date_order": date_order})
            self._add_rows(path, table, layout, mapping)

    def finish_input(self) -> None:
        """Add the deferred rows of the repeated hour. Raise InputError if every table had to be skipped."""
        for rows in self._resolver.resolve_rows(self._report):
            self._pending_rows.append(rows)
            self.pending_row_count += len(rows)
        self._report.file_count = len(self._paths)
        if self._skipped_table_error and not self._has_readings:
            raise self._skipped_table_error

    def flush_batch(self) -> ImportBatch:
        """Group the buffered rows by station, run the plausibility checks, and empty the buffer."""
        first_path, *other_paths = self._pending_paths or [*map(str, self._paths)] or [""]
        row_count, stations, report = self.pending_row_count, self._stations, self._report
        readings, report.conflicts = group_by_station(self._pending_rows)
        self._reset_batch()
        try:
            report.notes |= check_stations(
                readings, stations | self._known_stations, self._mapping, self._state.unit_states
            )
        except InputError as error:
            path_range = f"{first_path} to {other_paths[-1]}" if other_paths else first_path
            raise InputError(f"{path_range}: {error}") from None
        report.time_ranges = {
            station_id: ValueRange(len(series), int(series.times[0]), int(series.times[-1]))
            for station_id, series in readings.items()
        }
        report.duplicate_row_count = max(0, row_count - sum(map(len, readings.values())))
        return ImportBatch(readings, list(stations.values()), report)

    def _add_note(self, note: str, example: str) -> None:
        self._report.notes[note] = self._report.notes.get(note, IssueCount(0, example)) + IssueCount(1, example)

    def _skip_table(self, path: Path, table: TextTable, layout: ColumnLayout) -> None:
        """Note a table without measurements, such as a logger's status table. Raise if it has them but no time."""
        missing_kind, example_key = ("measurement", "surface_temp_c") if layout.has_time else ("time", "time")
        message = (
            f"no {missing_kind} among the columns {quote_headers(table.headers)}. "
            f'Name the columns in a mapping, as in [columns] {example_key} = "..."'
        )
        if layout.quantities:
            raise InputError(message)
        self._add_note(f"skipped: {message}", path.name)
        self._skipped_table_error = self._skipped_table_error or InputError(f"{path}: {message}")

    def _note_missing_columns(self, path: Path, layout: ColumnLayout) -> None:
        missing_quantities = set(Quantity) - layout.quantities.keys()
        if missing_keys := [key for key in self._mapping.columns if COLUMN_TARGETS[key] in missing_quantities]:
            self._add_note(f"the mapping's column is not in the file for: {', '.join(missing_keys)}", path.name)
        if not any(quantity < SURFACE_TEMPS.stop for quantity in layout.quantities):
            note = "no road temperature; if a column contains it, name it in [columns] as surface_temp_c"
            self._add_note(note, path.name)

    def _add_stations(self, path: Path, table: TextTable, layout: ColumnLayout) -> None:
        station_id = self._resolve_station_id(path, table, layout) if layout.quantities else self._station_id
        for row_index, result in parse_stations(table, layout, station_id):
            if isinstance(result, Station):
                self._stations[result.id] = result
            else:
                example = f"{path.name}, {table.format_location(row_index)}: {result}"
                self._add_note("not every station's position could be read", example)

    def _resolve_station_id(self, path: Path, table: TextTable, layout: ColumnLayout) -> str:
        """Return the station of a table that has no station column, or else ""."""
        if ColumnRole.STATION in layout.roles:
            return ""
        station_id, is_new = self._file_stations.resolve_id(path, table)
        if is_new:
            self._add_note("no station column, so the id is taken from the path", f"{path.name} as {station_id}")
        return station_id

    def _add_rows(self, path: Path, table: TextTable, layout: ColumnLayout, mapping: ImportMapping) -> None:
        if len(self._state.conventions) > _MAX_REMEMBERED_HEADER_ROWS:  # the keys of JSON and XML records vary
            self._state.conventions.clear()
        conventions = self._state.conventions.setdefault(table.headers, Conventions())
        parser = RowParser(table, layout, mapping, path.name, conventions)
        station_id = self._resolve_station_id(path, table, layout)
        rows, clock_change_rows = parser.parse_rows(station_id, self._known_stations, self._now)
        if station_id:
            self._file_stations.check_rows(path, table, station_id, rows.readings)
        self._check_units(clock_change_rows.rows if clock_change_rows and not len(rows) else rows, parser)
        if clock_change_rows:
            self._resolver.add_rows(str(path), clock_change_rows)
        self._pending_paths[str(path)] = None
        self._has_readings = True
        # Where rows nearer the top of a file take precedence, each table goes before the file's earlier ones.
        is_older = parser.mapping.newest_first and self._previous_rows and self._previous_rows[0] == path
        if not is_older:
            self._file_start = len(self._pending_rows)
        self._pending_rows.insert(self._file_start, rows)
        if is_older and self._previous_rows and len(self._pending_rows) == 1:  # the previous table is already flushed
            newer_rows = self._previous_rows[1]
            self._pending_rows.append(newer_rows[np.isin(newer_rows.readings.times, rows.readings.times)])
        self._previous_rows = path, rows
        self._report += parser.report
        self.pending_row_count += len(rows)

    def _check_units(self, rows: ParsedRows, parser: RowParser) -> None:
        temperature_units = [
            source.unit
            for quantity, source in parser.layout.quantities.items()
            if UNITS_BY_QUANTITY.get(quantity) is TEMPERATURE_UNITS
        ]
        is_unit_specified = not temperature_units or any(temperature_units)
        stations = self._stations | self._known_stations
        own_stations = [stations[station_id] for station_id in rows.station_ids if station_id in stations]
        position = compute_median_position(own_stations or stations.values()) if stations else None
        check_temperature_units(rows.readings, rows.station_indices, is_unit_specified, parser.mapping, position)

    def _infer_date_order(self, headers: tuple[str, ...], layout: ColumnLayout) -> DateOrder | None:
        """Read all files again, and return the date order if the unambiguous tables with `headers` agree on one."""
        date_orders = set()
        for path in self._paths:
            for table, _ in load_tables(path, self._mapping):
                if table.headers == headers:
                    with suppress(AmbiguousDatesError):
                        date_orders.add(
                            parse_timestamps(build_timestamp_column(table, layout).unique(), None).date_order
                        )
        date_orders.discard(None)
        return date_orders.pop() if len(date_orders) == 1 else None
