"""Read a bureau's table: one row for each run time, valid time and station or position."""

import io
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import cast

import numpy as np

from roadice.feeds.errors import InputError, format_setting_hint, quote_headers, quote_value
from roadice.feeds.formats.detection import SAMPLE_BYTES, read_tables
from roadice.feeds.formats.text_table import TextTable
from roadice.feeds.parsing.code_lists import PRECIP_WORDS
from roadice.feeds.parsing.numbers import (
    detect_decimal_mark,
    encode_distinct_cells,
    map_distinct_cells,
    parse_numeric_column,
    resolve_station_id,
)
from roadice.feeds.parsing.text import clean_cell, normalise_key
from roadice.feeds.parsing.timestamps import parse_timestamps, to_utc
from roadice.feeds.parsing.units import Unit, find_unit
from roadice.feeds.schema.header_patterns import find_header_time_zone
from roadice.feeds.schema.mapping import parse_time_zone
from roadice.feeds.weather.context import ReadContext
from roadice.feeds.weather.table_columns import (
    SINCE_RUN,
    TIME_ROLES,
    ForecastColumn,
    ForecastRole,
    ForecastTarget,
    extend_mapping,
    get_allowed_units,
    resolve_forecast_columns,
)
from roadice.feeds.weather.units import is_total
from roadice.models.domain.arrays import HOUR, Doubles, Floats, Indices, Mask
from roadice.models.domain.readings import Precipitation
from roadice.models.domain.weather import WeatherRunId
from roadice.models.weather.raw_run import MAX_LEAD_S, MIN_LEAD_S, FieldKey, Parameter, RawRun, check_run_size
from roadice.models.weather.sampling import MAX_DISTANCE_KM

_DEGREE_UNITS = (Unit("degrees", "deg 度 n e"),)
_TRUE_WORDS = ("true", "yes", "y", "1", "1.0", "是")
_MAX_TENTHS = 10
_SNOW_FRACTIONS = {
    **dict.fromkeys((Precipitation.DRIZZLE, Precipitation.RAIN, Precipitation.FREEZING_RAIN), 0.0),
    **dict.fromkeys((Precipitation.SNOW, Precipitation.HAIL), 1.0),
    Precipitation.SLEET: 0.5,
}


def read_forecast_table(path: Path, file_stem: str, context: ReadContext) -> Iterator[RawRun]:
    """Yield a part for each run in each block of rows. Rows that cannot be read are reported, and skipped."""
    parser, has_rows = _TableParser(file_stem, context), False
    with path.open("rb", buffering=SAMPLE_BYTES) as file:
        for table in read_tables(cast(io.BufferedReader, file), path.stat().st_size, extend_mapping(context.options)):
            for note in table.notes:
                context.report.add_warning(note)
            if len(table):
                for part in parser.parse_block(table):
                    has_rows = True
                    yield part
    problems = parser.list_problems()
    if not has_rows:
        raise InputError("; ".join(["no row could be used", *problems]))
    for problem in problems:
        context.report.add_warning(f"{file_stem}: {problem}")


class _TableParser:
    """Parses the blocks of one file, and counts their problems."""

    def __init__(self, file_stem: str, context: ReadContext) -> None:
        self._file_stem, self._context, self._mapping = file_stem, context, context.options.mapping
        self._date_order = self._mapping.date_order
        self._is_cloud_in_percent = False
        self._problem_counts = Counter[str]()
        self._examples: dict[str, str] = {}
        self._table = TextTable()
        self._columns: dict[ForecastTarget, ForecastColumn] = {}
        self._is_usable: Mask = np.zeros(0, dtype=bool)

    def list_problems(self) -> list[str]:
        """Return each kind of problem, with its count and its first example."""
        return [
            f"{count:,} {'row' if count == 1 else 'rows'}: {reason} (first at {self._examples[reason]})"
            for reason, count in self._problem_counts.items()
        ]

    def parse_block(self, table: TextTable) -> Iterator[RawRun]:
        self._table = table
        self._columns = resolve_forecast_columns(table.headers, table.units, self._context.options)
        self._check_columns()
        self._is_usable = np.ones(len(table), dtype=bool)
        run_at, valid_at, available_at = self._parse_run_times()
        positions = self._parse_positions()
        values = self._parse_parameters()
        lead_s = valid_at - run_at
        self._skip_rows(lead_s < MIN_LEAD_S, "skipped, since the valid time is over 3 days before the run time")
        rows = np.flatnonzero(self._is_usable & (lead_s <= MAX_LEAD_S))
        sources, source_indices = self._parse_text(ForecastRole.SOURCE)
        labels, label_indices = self._parse_text(ForecastRole.SIMULATED)
        is_simulated = np.array([label.lower() in _TRUE_WORDS for label in labels])[label_indices]
        rows = rows[np.lexsort((run_at[rows], source_indices[rows]))]
        boundaries = np.flatnonzero((np.diff(run_at[rows]) != 0) | (np.diff(source_indices[rows]) != 0)) + 1
        for run_rows in np.split(rows, boundaries) if len(rows) else ():
            source = sources[source_indices[run_rows[0]]]
            simulated = bool(is_simulated[run_rows].any())
            run_id = self._context.build_run_id(source or "table", run_at[run_rows[0]], simulated=simulated)
            latest_arrival = np.fmax.reduce(available_at[run_rows])
            run_available_at = None if np.isnan(latest_arrival) else int(latest_arrival)
            yield self._build_part(run_id, run_available_at, run_rows, valid_at, positions, values)

    def _check_columns(self) -> None:
        targets, missing = self._columns.keys(), ""
        if ForecastRole.RUN_AT not in targets and self._context.options.run_at is None:
            missing = "the run time (起报时间, run_at): pass --run-at TIME or --column run_at=HEADER"
        elif not targets & {ForecastRole.VALID_AT, ForecastRole.LEAD_H}:
            missing = "the valid time (预报时间, valid_at): pass --column valid_at=HEADER or --column lead_h=HEADER"
        elif not any(isinstance(target, Parameter) for target in targets):
            missing = "air temperature (气温, air_temp_c): pass --column air_temp_c=HEADER"
        if missing:
            raise InputError(f"no column holds {missing}. The headers are {quote_headers(self._table.headers)}")

    def _parse_run_times(self) -> tuple[Doubles, Doubles, Doubles]:
        row_count = len(self._table)
        times = {role: self._parse_time_column(role) for role in TIME_ROLES if role in self._columns}
        run_at = times.get(ForecastRole.RUN_AT, np.full(row_count, self._context.options.run_at, dtype=np.float64))
        valid_at = times.get(ForecastRole.VALID_AT)
        if valid_at is None:
            valid_at = run_at + np.rint(self._parse_numbers(ForecastRole.LEAD_H) * HOUR)
        self._is_usable &= ~self._table.find_non_data_rows(np.isnan(run_at + valid_at))
        is_malformed = np.isin(np.arange(row_count), list(self._table.malformed_rows))
        self._skip_rows(is_malformed, "skipped, since the cells do not match the headers")
        invalid = "is invalid, or falls in a clock change"
        self._skip_rows(np.isnan(run_at), f"skipped, since the run time {invalid}", ForecastRole.RUN_AT)
        self._skip_rows(np.isnan(valid_at), f"skipped, since the valid time {invalid}", ForecastRole.VALID_AT)
        available_at = times.get(ForecastRole.AVAILABLE_AT, np.full(row_count, np.nan))
        self._skip_rows(
            available_at < run_at, "skipped, since available_at is before the run time", ForecastRole.AVAILABLE_AT
        )
        return run_at, valid_at, available_at

    def _parse_time_column(self, role: ForecastRole) -> Doubles:
        index = self._columns[role].index
        parsed = parse_timestamps(self._table.columns[index], self._date_order)
        self._date_order = parsed.date_order
        times = parsed.local_times - parsed.utc_offsets_s
        is_local = np.isnan(parsed.utc_offsets_s) & ~np.isnan(parsed.local_times)
        if is_local.any():
            header = self._table.headers[index]
            zone_name = find_header_time_zone(header) or self._mapping.timezone
            if zone_name is None:
                hint = format_setting_hint("timezone", "Asia/Shanghai")
                raise InputError(f"the times of {quote_value(header)} have no UTC offset: {hint} (or UTC, or another)")
            earlier, later = to_utc(parsed.local_times[is_local], parse_time_zone(zone_name))
            # The neighbouring hours replace an ambiguous valid time. For the others, later is the safe choice.
            times[is_local] = np.where(earlier == later, later, np.nan) if role is ForecastRole.VALID_AT else later
        return times

    def _parse_positions(self) -> Floats:
        """Return [row, 3]: latitude, longitude and height. A row's own position takes precedence over its station."""
        context, columns = self._context, self._columns
        positions = np.full((len(self._table), 3), np.nan)
        has_coordinates = ForecastRole.LATITUDE in columns and ForecastRole.LONGITUDE in columns
        if has_coordinates:
            for axis, role in enumerate((ForecastRole.LATITUDE, ForecastRole.LONGITUDE, ForecastRole.HEIGHT_M)):
                if role in columns:
                    positions[:, axis] = self._parse_numbers(role)
            is_invalid = (abs(positions[:, 0]) > 90) | (abs(positions[:, 1]) > 360)
            self._skip_rows(is_invalid, "skipped, since the position is not in degrees", ForecastRole.LATITUDE)
            positions[positions[:, 1] > 180, 1] -= 360
        lacks_position = np.isnan(positions[:, :2]).any(axis=1)
        if ForecastRole.STATION in columns:
            cells, indices = self._parse_text(ForecastRole.STATION)
            stations_by_id = context.stations_by_id
            stations = [stations_by_id.get(resolve_station_id(cell, stations_by_id)) for cell in cells]
            known = np.array([(s.latitude, s.longitude, s.height_m) if s else (None,) * 3 for s in stations], float)
            positions[lacks_position] = known[indices[lacks_position]]
            reason = "skipped, since the station is not registered with a position"
            self._skip_rows(np.isnan(positions[:, 0]), reason, ForecastRole.STATION)
        elif has_coordinates:
            self._skip_rows(lacks_position, "skipped, since the position is missing", ForecastRole.LATITUDE)
        else:
            positions[:] = context.get_file_position(self._file_stem)
        points, point_indices = np.unique(positions[:, 0] + 1j * positions[:, 1], return_inverse=True)
        is_far = ~context.find_points_in_reach(points.real, points.imag)[point_indices]
        self._skip_rows(is_far, f"skipped, since the position is over {MAX_DISTANCE_KM} km from the network")
        return positions.astype(np.float32)

    def _parse_parameters(self) -> dict[Parameter, Doubles]:
        values = {target: self._parse_numbers(target) for target in self._columns if isinstance(target, Parameter)}
        cloud = self._columns.get(Parameter.CLOUD_COVER_PCT)
        if cloud and cloud.unit is None:
            cover = values[Parameter.CLOUD_COVER_PCT]
            self._is_cloud_in_percent |= bool(((cover > _MAX_TENTHS) & (cover <= 100)).any())
            if not self._is_cloud_in_percent and (cover > 0).any():
                reason = "cloud cover is ignored, since its header needs a unit: (%), (tenths), (oktas) or (fraction)"
                self._count_problem(cover > 0, reason, Parameter.CLOUD_COVER_PCT)
                del values[Parameter.CLOUD_COVER_PCT]
        if (phase := self._columns.get(ForecastRole.PRECIP_TYPE)) and Parameter.SNOW_FRACTION not in values:
            cells = self._table.columns[phase.index]
            values[Parameter.SNOW_FRACTION], _ = map_distinct_cells(cells, _parse_snow_fraction)
        return values

    def _parse_numbers(self, target: ForecastTarget) -> Doubles:
        column, mapping = self._columns[target], self._mapping
        units, unit = get_allowed_units(target) or _DEGREE_UNITS, column.unit
        if unit is None and mapping.temperature_unit and target in (Parameter.AIR_TEMP_C, Parameter.DEW_POINT_C):
            unit = find_unit(mapping.temperature_unit, units)
        cells = self._table.columns[column.index]
        is_height = target is ForecastRole.HEIGHT_M
        decimal_mark = mapping.decimal or (detect_decimal_mark(self._table.columns) if is_height else None)
        values, is_invalid = parse_numeric_column(
            cells, unit or units[0], units, mapping.missing, decimal_mark, is_height, {}
        )
        if target is not ForecastRole.LEAD_H:
            self._count_problem(is_invalid, f"{target} is not a number", target)
        return values

    def _parse_text(self, role: ForecastRole) -> tuple[list[str], Indices]:
        if role not in self._columns:
            return [""], np.zeros(len(self._table), dtype=np.intp)
        cells, indices = encode_distinct_cells(self._table.columns[self._columns[role].index])
        return [clean_cell(cell) for cell in cells], indices

    def _build_part(
        self,
        run_id: WeatherRunId,
        available_at: int | None,
        rows: Indices,
        valid_at: Doubles,
        positions: Floats,
        values: dict[Parameter, Doubles],
    ) -> RawRun:
        coordinates = positions[rows, 0] + 1j * positions[rows, 1]
        _, first_rows, point_indices = np.unique(coordinates, return_index=True, return_inverse=True)
        times, time_indices = np.unique(valid_at[rows].astype(np.int64), return_inverse=True)
        check_run_size(len(first_rows), len(times) * len(values))
        fields = {}
        for parameter, column_values in values.items():
            grid = np.full((len(times), len(first_rows)), np.nan, dtype=np.float32)
            is_present = ~np.isnan(column_values[rows])
            grid[time_indices[is_present], point_indices[is_present]] = column_values[rows[is_present]]
            column = self._columns.get(parameter)
            for end, field in zip(times.tolist(), grid, strict=True):
                if not (parameter is Parameter.PRECIP_MM_H and column and column.unit and is_total(column.unit)):
                    fields[FieldKey(parameter, end, end)] = field
                elif not column.period_s:
                    fields[FieldKey(Parameter.PRECIP_STEP_MM, end, end)] = field
                elif (start := run_id.run_at if column.period_s == SINCE_RUN else end - column.period_s) < end:
                    fields[FieldKey(parameter, start, end)] = field * (HOUR / (end - start))
        latitude, longitude, elevation_m = positions[rows[first_rows]].T
        return RawRun(run_id, available_at, latitude, longitude, elevation_m, fields)

    def _skip_rows(self, rows: Mask, reason: str, target: ForecastTarget | None = None) -> None:
        self._count_problem(rows, reason, target)
        self._is_usable &= ~rows

    def _count_problem(self, rows: Mask, reason: str, target: ForecastTarget | None) -> None:
        if len(indices := np.flatnonzero(rows & self._is_usable)):
            self._problem_counts[reason] += len(indices)
            example = self._table.format_location(int(indices[0]))
            if target and (column := self._columns.get(target)):
                example += f": {quote_value(self._table.columns[column.index][indices[0]].as_py())}"
            self._examples.setdefault(reason, example)


def _parse_snow_fraction(text: str) -> float | None:
    precipitation = PRECIP_WORDS.get(normalise_key(text))
    return None if precipitation is None else _SNOW_FRACTIONS.get(Precipitation(precipitation))
