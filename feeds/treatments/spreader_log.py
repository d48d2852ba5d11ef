"""Read a spreader's log as runs or as GPS tracks, according to its columns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from roadice.feeds.errors import InputError, add_path_to_errors, quote_headers
from roadice.feeds.parsing.numbers import parse_number
from roadice.feeds.parsing.text import normalise_key
from roadice.feeds.roads.coordinates import convert_from_gcj02
from roadice.feeds.schema.mapping import ImportMapping
from roadice.feeds.treatments.headers import MATERIALS_BY_KEY, SWITCH_VALUES, UNIT_DEPENDENT_HEADER, LogRole
from roadice.feeds.treatments.log_table import LogTable
from roadice.models.domain.stretch import MAX_CHAINAGE_KM, Direction, parse_chainage, parse_direction
from roadice.models.planning.tracks import MAX_LOGGED_RATE_G_M2, SpreaderTrack

MAX_LOGGED_TONNES = 10_000


@dataclass(frozen=True)
class TabulatedRun:
    """One row of a table of runs. Without kilometres it covers the whole road."""

    road: str
    start: int
    direction: Direction
    from_km: float | None
    to_km: float | None
    material: str
    rate_g_m2: float | None
    tonnes: float | None
    vehicle: str
    note: str


@dataclass(frozen=True)
class SpreaderLog:
    """The content of one file: either runs or tracks."""

    runs: list[TabulatedRun] = field(default_factory=list)
    tracks: list[SpreaderTrack] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def read_spreader_log(
    path: Path,
    mapping: ImportMapping,
    named_headers: Mapping[LogRole, str] | None = None,
    default_vehicle: str = "",
    *,
    is_gcj02: bool = False,
) -> SpreaderLog:
    """Read the file `path`, or raise InputError for its first invalid row.

    `default_vehicle` is that of the rows that name none. Positions are WGS 84, unless `is_gcj02` is set.
    """
    with add_path_to_errors(path):
        table = LogTable(path, mapping, named_headers or {})
        roles, used = table.columns.keys(), {column.header for column in table.columns.values()}
        unused = [header for header in table.headers if header and header not in used]
        if any(normalise_key(header) == UNIT_DEPENDENT_HEADER for header in unused):
            raise InputError(f"{UNIT_DEPENDENT_HEADER} may be a rate or a mass: name it with --column rate= or tonnes=")
        has_range = bool(roles & {LogRole.FROM_KM, LogRole.TO_KM})
        is_track = not has_range and roles >= {LogRole.LATITUDE, LogRole.LONGITUDE}
        required = [LogRole.RATE] if is_track else [LogRole.ROAD, LogRole.FROM_KM, LogRole.TO_KM]
        if LogRole.DATE not in roles:
            required.append(LogRole.TIME)
        if missing := [role for role in required if role not in roles]:
            raise InputError(
                f"no column is known to hold {' or '.join(missing)}: name it with --column {missing[0]}=HEADER. "
                f"The columns are {quote_headers(table.headers)}"
            )
        vehicles = table.parse_cells(LogRole.VEHICLE, lambda text: text or default_vehicle)
        materials = table.parse_cells(LogRole.MATERIAL, lambda text: MATERIALS_BY_KEY.get(normalise_key(text), text))
        notes = table.notes + ([f"columns that are not used: {quote_headers(unused)}"] if unused else [])
        if is_track:
            return SpreaderLog(tracks=_parse_tracks(table, vehicles, materials, notes, is_gcj02=is_gcj02), notes=notes)
        return SpreaderLog(runs=_parse_runs(table, vehicles, materials), notes=notes)


def _parse_runs(table: LogTable, vehicles: list[str], materials: list[str]) -> list[TabulatedRun]:
    roads = table.parse_cells(LogRole.ROAD, str)
    table.reject_rows(LogRole.ROAD, np.array(roads) == "", "is not a road, which every row requires")
    from_km, to_km = (_parse_chainages(table, role) for role in (LogRole.FROM_KM, LogRole.TO_KM))
    is_half_open = np.array([(start is None) != (end is None) for start, end in zip(from_km, to_km, strict=True)])
    table.reject_rows(LogRole.TO_KM, is_half_open, "is one end of a range: give both, or neither for the whole road")
    rates, tonnes = (
        [None if np.isnan(value) else round(value, 3) for value in table.parse_numbers(role, 0, limit).tolist()]
        for role, limit in ((LogRole.RATE, MAX_LOGGED_RATE_G_M2), (LogRole.TONNES, MAX_LOGGED_TONNES))
    )
    directions, notes = table.parse_cells(LogRole.DIRECTION, parse_direction), table.parse_cells(LogRole.NOTE, str)
    starts = table.parse_times().tolist()
    rows = zip(roads, starts, directions, from_km, to_km, materials, rates, tonnes, vehicles, notes, strict=True)
    return [TabulatedRun(*row) for row in rows]


def _parse_chainages(table: LogTable, role: LogRole) -> list[float | None]:
    unit = table.columns[role].unit
    if unit and unit.scale != 1:
        values = table.parse_numbers(role, -MAX_CHAINAGE_KM, MAX_CHAINAGE_KM).tolist()
        return [None if np.isnan(value) else round(value, 6) for value in values]
    return table.parse_cells(role, _parse_chainage_cell)


def _parse_chainage_cell(text: str) -> float | None:
    """Parse chainage, or a number as a spreadsheet formats it, such as 1,025.25."""
    if (number := parse_number(text)) and not number[1] and abs(number[0]) <= MAX_CHAINAGE_KM:
        return number[0]
    return parse_chainage(text) if text else None


def _parse_tracks(
    table: LogTable, vehicles: list[str], materials: list[str], notes: list[str], *, is_gcj02: bool
) -> list[SpreaderTrack]:
    """Return a track for each vehicle and material. On it, the rate is 0 while the vehicle spreads another."""
    times = table.parse_times()
    latitudes = table.parse_numbers(LogRole.LATITUDE, -90, 90)
    longitudes = table.parse_numbers(LogRole.LONGITUDE, -180, 180)
    rates = np.nan_to_num(table.parse_numbers(LogRole.RATE, 0, MAX_LOGGED_RATE_G_M2))
    switch = table.parse_numbers(LogRole.SPREADING, 0, 1, SWITCH_VALUES)
    if not np.isnan(switch).all():  # some controllers go on logging the set rate while they are off
        rates[switch != 1] = 0
    if not rates.any():
        notes.append("no row has a rate above 0 with the spreader on")
    has_fix = ~np.isnan(latitudes + longitudes) & ((latitudes != 0) | (longitudes != 0))
    if not has_fix.all():
        notes.append(f"rows without a position, which are skipped: {(~has_fix).sum():,}")
    if is_gcj02:
        points = convert_from_gcj02(np.column_stack([longitudes, latitudes])[has_fix])
        longitudes[has_fix], latitudes[has_fix] = points.T
    order = np.flatnonzero(has_fix)
    order = order[np.argsort(times[order], kind="stable")]
    rows_by_vehicle: dict[str, list[int]] = {}
    for row in order.tolist():
        rows_by_vehicle.setdefault(vehicles[row], []).append(row)
    tracks = []
    for vehicle, rows in sorted(rows_by_vehicle.items()):
        row_materials = np.array([materials[row] for row in rows])
        for material in np.unique(row_materials[rates[rows] > 0]).tolist():
            material_rates = rates[rows] * (row_materials == material)
            tracks.append(
                SpreaderTrack(vehicle, material, times[rows], latitudes[rows], longitudes[rows], material_rates)
            )
    return tracks
