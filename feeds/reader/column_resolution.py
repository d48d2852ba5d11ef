"""Assign a quantity or a role to each column of a table: first from the mapping, then from the header patterns."""

import re
from collections import defaultdict
from dataclasses import dataclass, replace
from typing import NamedTuple

from roadice.feeds.errors import InputError, quote_value
from roadice.feeds.formats.text_table import TextTable
from roadice.feeds.import_report import IGNORED_BY_MAPPING
from roadice.feeds.limits import MAX_ROAD_SENSORS
from roadice.feeds.parsing.numbers import is_missing
from roadice.feeds.parsing.text import normalise_key
from roadice.feeds.parsing.units import FAHRENHEIT, TEMPERATURE_UNITS, Unit, find_unit
from roadice.feeds.schema.column_roles import ColumnRole
from roadice.feeds.schema.header_patterns import (
    GENERIC_ID_HEADERS,
    OBSERVATION_TIME_RANK,
    HeaderMatch,
    find_flagged_header,
    find_header_time_zone,
    match_header,
)
from roadice.feeds.schema.mapping import COLUMN_TARGETS, ColumnTarget, ImportMapping, get_allowed_units
from roadice.models.domain.readings import Quantity

# Sensors in excess of the available quantities are merged into these, keeping the most hazardous value.
_OVERFLOW_TARGETS: dict[ColumnTarget, Quantity] = {
    Quantity.SURFACE_TEMP_C: Quantity.SURFACE_TEMP_4_C,
    Quantity.SURFACE_STATE: Quantity.SURFACE_STATE_4,
    Quantity.GRIP: Quantity.GRIP,
    Quantity.WATER_FILM_MM: Quantity.WATER_FILM_MM,
    Quantity.ICE_FILM_MM: Quantity.ICE_FILM_MM,
    Quantity.SNOW_FILM_MM: Quantity.SNOW_FILM_MM,
}
_UNKNOWN_HEADER_REASON = "unknown header"
_COORDINATE_SAMPLE_ROWS = 100


@dataclass(frozen=True)
class SourceColumn:
    """The column from which a quantity or a role is parsed."""

    index: int
    header: str
    unit: Unit | None = None  # None if neither the file nor the mapping specifies one
    missing_values: tuple[str, ...] = ()
    quality_index: int | None = None  # of the column that holds its quality flags


@dataclass(frozen=True)
class ColumnLayout:
    """The resolved columns of one table."""

    roles: dict[ColumnRole, SourceColumn]
    quantities: dict[Quantity, SourceColumn]
    ignored_columns: dict[str, str]  # reason, by header
    overflow_columns: tuple[tuple[Quantity, SourceColumn], ...] = ()  # further sensors of a quantity in `quantities`

    @property
    def has_time(self) -> bool:
        return not self.roles.keys().isdisjoint((ColumnRole.TIME, ColumnRole.DATE, ColumnRole.YEAR))

    @property
    def has_position(self) -> bool:
        return ColumnRole.POSITION in self.roles or {ColumnRole.LATITUDE, ColumnRole.LONGITUDE} <= self.roles.keys()


class _Candidate(NamedTuple):
    match: HeaderMatch
    source: SourceColumn


type _Sources = dict[ColumnTarget, SourceColumn]
type _IgnoreReasons = dict[int, str]  # by column index


def resolve_columns(table: TextTable, mapping: ImportMapping) -> ColumnLayout:
    """Return the column, unit and quality flags of each quantity and role that `table` contains."""
    sources = _resolve_mapped_columns(table, mapping)
    mapped_indices = {index for source in sources.values() for index in (source.index, source.quality_index)}
    ignored_keys = set(map(normalise_key, mapping.ignore))
    ignore_reasons: _IgnoreReasons = {}
    candidates_by_target: dict[ColumnTarget, list[_Candidate]] = defaultdict(list)
    for index, header in enumerate(table.headers):
        if index in mapped_indices:
            continue
        if normalise_key(header) in ignored_keys:
            ignore_reasons[index] = IGNORED_BY_MAPPING
        elif match := match_header(header):
            is_location_name = match.target is ColumnRole.POSITION and not _has_coordinates(table, index)
            target = ColumnRole.NAME if is_location_name else match.target
            candidates_by_target[target].append(_Candidate(match, SourceColumn(index, header, match.unit)))
        else:
            ignore_reasons[index] = _UNKNOWN_HEADER_REASON

    excess_columns = _assign_candidates(candidates_by_target, sources, ignore_reasons)
    if "station" not in mapping.columns and _is_row_number_column(table, sources):
        ignore_reasons[sources.pop(ColumnRole.STATION).index] = "it contains row numbers"
    if sources.keys().isdisjoint((ColumnRole.LATITUDE, ColumnRole.POSITION)):
        # Such a table describes no station, and its "direction" may be that of the wind.
        for role in sources.keys() & {ColumnRole.PORTAL, ColumnRole.DIRECTION, ColumnRole.DEPOT}:
            ignore_reasons[sources.pop(role).index] = "a station's details need its position"
    _attach_quality_columns(table, sources, ignore_reasons)
    overflow_columns = []
    for quantity, source in excess_columns:
        # Resolve its flags and unit as if it were the quantity's own column.
        trial_sources = sources | {quantity: source}
        _attach_quality_columns(table, trial_sources, ignore_reasons)
        if resolved_source := _resolve_units(table, trial_sources, mapping, ignore_reasons).get(quantity):
            overflow_columns.append((quantity, resolved_source))
    sources = _resolve_units(table, sources, mapping, ignore_reasons)

    roles = {target: source for target, source in sources.items() if isinstance(target, ColumnRole)}
    if ColumnRole.STATION not in roles and ColumnRole.NAME in roles:
        roles[ColumnRole.STATION] = roles[ColumnRole.NAME]
    return ColumnLayout(
        roles,
        {target: source for target, source in sources.items() if isinstance(target, Quantity)},
        {table.headers[index]: reason for index, reason in sorted(ignore_reasons.items()) if table.headers[index]},
        tuple(overflow_columns),
    )


def _resolve_mapped_columns(table: TextTable, mapping: ImportMapping) -> _Sources:
    """Return the columns of `table` that the mapping's [columns] table names."""
    header_keys = [normalise_key(header) for header in table.headers]
    sources: _Sources = {}
    for name, column in mapping.columns.items():
        if normalise_key(column.column) not in header_keys:
            continue
        target, index = COLUMN_TARGETS[name], header_keys.index(normalise_key(column.column))
        quality_index = None
        if column.quality is not None:
            if normalise_key(column.quality) not in header_keys:
                raise InputError(
                    f"no column {quote_value(column.quality)}, which the mapping names as the quality of {name}"
                )
            quality_index = header_keys.index(normalise_key(column.quality))
        allowed_units = get_allowed_units(target)
        unit = find_unit(column.unit or "", allowed_units) or _find_trailing_unit(column.column, allowed_units)
        sources[target] = SourceColumn(index, table.headers[index], unit, column.missing, quality_index)
    return sources


def _find_trailing_unit(header: str, allowed_units: tuple[Unit, ...]) -> Unit | None:
    """Return the unit at the end of a header in any language, as in "Fahrbahn (°F)"."""
    if (match := match_header(header)) and match.unit in allowed_units:
        return match.unit
    suffixes = (header[start:] for start in range(1, len(header)) if header[start - 1] in " _([°")
    return next(filter(None, (find_unit(suffix, allowed_units) for suffix in suffixes)), None)


def _has_coordinates(table: TextTable, column_index: int) -> bool:
    """Return whether a column contains coordinate pairs rather than names of locations. An empty table counts."""
    return not len(table) or any(
        re.search(r"\d[.,°]\d.*\d", cell) for cell in table.columns[column_index][:_COORDINATE_SAMPLE_ROWS].to_pylist()
    )


def _assign_candidates(
    candidates_by_target: dict[ColumnTarget, list[_Candidate]], sources: _Sources, ignore_reasons: _IgnoreReasons
) -> list[tuple[Quantity, SourceColumn]]:
    """Add each candidate to `sources` or `ignore_reasons`, or return it as an excess sensor of a quantity."""
    excess_columns = []
    for target, candidates in candidates_by_target.items():
        candidates.sort(key=_rank_candidate)
        available_targets = _list_available_targets(target, candidates, sources)
        for position, (match, source) in enumerate(candidates):
            if position < len(available_targets):
                sources[available_targets[position]] = source
            elif match.sensor_number is not None and target in _OVERFLOW_TARGETS:
                excess_columns.append((_OVERFLOW_TARGETS[target], source))
            else:
                ignore_reasons[source.index] = f"another column gives {target.name.lower()}"
    return excess_columns


def _rank_candidate(candidate: _Candidate) -> tuple[bool, bool, int, int]:
    """Return a sort key that prefers the time of observation, a stated zone, the lowest sensor and the best name."""
    match, header = candidate.match, candidate.source.header
    sensor_number = 1 if match.sensor_number is None else match.sensor_number
    return match.rank != OBSERVATION_TIME_RANK, find_header_time_zone(header) is None, sensor_number, match.rank


def _list_available_targets(
    target: ColumnTarget, candidates: list[_Candidate], sources: _Sources
) -> list[ColumnTarget]:
    """Return targets for `candidates`, in order. Road sensors keep their numbers if possible, so that files agree."""
    targets: list[ColumnTarget] = [target]
    if target is Quantity.SURFACE_TEMP_C or target is Quantity.SURFACE_STATE:
        targets = [Quantity(target + offset) for offset in range(MAX_ROAD_SENSORS)]
        sensor_numbers = [1 if match.sensor_number is None else match.sensor_number for match, _ in candidates]
        numbered_targets = [targets[number - 1] for number in sensor_numbers if 1 <= number <= MAX_ROAD_SENSORS]
        if len(set(numbered_targets) - sources.keys()) == len(candidates):
            return numbered_targets
    return [available for available in targets if available not in sources]


def _is_row_number_column(table: TextTable, sources: _Sources) -> bool:
    """Return whether the station column is a database's primary key: a generic "id" that is unique in every row.

    The ids in a snapshot of many stations are unique too, but there the names also differ and the times repeat.
    """
    station_source = sources.get(ColumnRole.STATION)
    if station_source is None or normalise_key(station_source.header) not in GENERIC_ID_HEADERS or len(table) < 3:
        return False
    distinct_counts = {
        role: len(table.columns[sources[role].index].unique())
        for role in (ColumnRole.STATION, ColumnRole.NAME, ColumnRole.TIME)
        if role in sources
    }
    if ColumnRole.TIME not in distinct_counts or distinct_counts[ColumnRole.STATION] < len(table):
        return False
    if ColumnRole.NAME in distinct_counts:
        return distinct_counts[ColumnRole.NAME] <= len(table) / 2
    return distinct_counts[ColumnRole.TIME] == len(table)


def _attach_quality_columns(table: TextTable, sources: _Sources, ignore_reasons: _IgnoreReasons) -> None:
    """Move each column such as "Road temp QC" from `ignore_reasons` to the `quality_index` of the column it flags."""
    for index, reason in list(ignore_reasons.items()):
        if reason == _UNKNOWN_HEADER_REASON and (flagged_header := find_flagged_header(table.headers[index])):
            for target, source in sources.items():
                if _get_sensor_key(source.header) == _get_sensor_key(flagged_header):
                    sources[target] = replace(source, quality_index=index)
                    ignore_reasons.pop(index, None)


def _get_sensor_key(header: str) -> object:
    """Return a value that is equal for headers of the same sensor, whatever their spelling and unit."""
    match = match_header(header)
    return (match.target, match.sensor_number) if match else normalise_key(header)


def _resolve_units(
    table: TextTable, sources: _Sources, mapping: ImportMapping, ignore_reasons: _IgnoreReasons
) -> _Sources:
    """Return `sources` with units from the unit row and `temperature_unit`. Unusable columns go to `ignore_reasons`."""
    resolved: _Sources = {}
    for target, source in sources.items():
        allowed_units = get_allowed_units(target)
        unit_cell = table.units[source.index] if source.index < len(table.units) else ""
        unit = source.unit or find_unit(unit_cell, allowed_units)
        if unit is None and len(allowed_units) > 1 and not is_missing(unit_cell):
            ignore_reasons[source.index] = f"its unit {quote_value(unit_cell)} is not known: state one in the mapping"
            continue
        if unit is None and allowed_units is TEMPERATURE_UNITS:
            unit = find_unit(mapping.temperature_unit or "", allowed_units)
        resolved[target] = replace(source, unit=unit)
    # In a file with Fahrenheit temperatures, a speed or a depth is unlikely to be metric.
    if any(source.unit is FAHRENHEIT for source in resolved.values()):
        for target, source in list(resolved.items()):
            if source.unit is None and get_allowed_units(target) is TEMPERATURE_UNITS:
                resolved[target] = replace(source, unit=FAHRENHEIT)
            elif source.unit is None and has_ambiguous_unit(target):
                del resolved[target]
                ignore_reasons[source.index] = "no unit, in a file that is not metric: state one in the mapping"
    return resolved


def has_ambiguous_unit(target: ColumnTarget) -> bool:
    """Return whether the unit of `target` differs between agencies, unlike that of a percentage or a bearing."""
    return target is not Quantity.PRECIP_MM_H and len(get_allowed_units(target)) > 2
