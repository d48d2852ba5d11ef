"""The one projection of section forecasts that gRPC, JSON and GeoJSON serialise. An unknown value is None."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import numpy as np
from numpy.typing import NDArray

from roadice.gateway.roads.section_snapshot import SectionQuery, SectionSnapshot
from roadice.models.domain.arrays import HOUR, Floats, Indices
from roadice.models.domain.forecast import Event
from roadice.models.domain.readings import SurfaceState
from roadice.models.domain.risk_level import LEVEL_LEADS_MIN, LEVEL_WINDOW_MIN, Level
from roadice.models.domain.stretch import Direction
from roadice.models.roads.risk_periods import round_probability
from roadice.models.roads.section_table import DIRECTIONS, SectionStructure
from roadice.models.roads.station_fields import MEDIAN_INDEX

STRUCTURE_NAMES = tuple(structure.name.lower() for structure in SectionStructure)
_LEVEL_NAMES = tuple(level.name for level in sorted(Level))


@dataclass
class SectionHoursPayload:
    """One item for each hour from the response's `issued_at`. Temperatures are those at the hour's end."""

    surface_temp_c: list[float | None]
    surface_temp_p10_c: list[float | None]
    surface_temp_p90_c: list[float | None]
    freeze: list[float | None]
    ice: list[float | None]
    slippery: list[float | None]
    rain_mm: list[float | None]
    snow_mm: list[float | None]
    water_mm: list[float | None]
    surface_state: list[str | None]


@dataclass
class SectionPayload:
    """`station_id` is the nearest station with a valid forecast. The probabilities are cumulative from now."""

    road: str
    direction: Direction
    start_km: float
    end_km: float
    structure: str
    name: str
    depot: str
    level: str
    likely_at: datetime | None
    station_id: str | None
    station_distance_km: float | None
    surface_temp_c: float | None
    surface_temp_p10_c: float | None
    surface_temp_p90_c: float | None
    lowest_surface_temp_c: float | None
    slippery_now: float | None
    slippery_2h: float | None
    slippery_6h: float | None
    slippery_12h: float | None
    hourly: SectionHoursPayload | None = None
    line: list[list[float]] | None = None


def to_rounded_list(values: NDArray[Any], decimals: int = 2) -> list[Any]:
    """Round an array, and return it as nested lists with None for NaN."""
    rounded = values.astype(np.float64).round(decimals) + 0.0  # avoids -0.0
    result: list[Any] = np.where(np.isnan(rounded), np.array(None), rounded).tolist()
    return result


def round_probabilities(probability: Floats, threshold: float) -> list[Any]:
    """Round to 3 decimals, but never up to `threshold`, which would contradict the level."""
    return to_rounded_list(round_probability(probability, threshold), 3)


def get_state_name(state: float | None) -> str | None:
    return None if state is None else SurfaceState(int(state)).name.lower()


def build_section_payloads(snapshot: SectionSnapshot, query: SectionQuery) -> list[SectionPayload]:
    """Return the sections that match `query`, by road, direction and chainage."""
    rows, table, forecasts, now = snapshot.select_rows(query), snapshot.table, snapshot.forecasts, snapshot.as_of
    validity = np.where(snapshot.is_valid[rows], np.float32(1), np.float32(np.nan))
    lead_h = min(max(0, now - forecasts.issued_at) / HOUR, forecasts.hour_count - 1)
    before_c, after_c = forecasts.surface_temp_c[rows, :, int(lead_h) : int(lead_h) + 2].T * validity
    lower_c, median_c, upper_c = before_c + lead_h % 1 * (after_c - before_c)
    later_c = forecasts.surface_temp_c[rows, MEDIAN_INDEX, int(lead_h) + 1 : LEVEL_WINDOW_MIN // 60 + 1]
    lowest_c = np.minimum(median_c, later_c.min(axis=1, initial=np.inf))
    likely_times = snapshot.likely_times[rows].tolist()
    datetimes = {time: datetime.fromtimestamp(time, UTC) for time in set(likely_times) - {np.inf}}
    probabilities = (
        forecasts.compute_probability(Event.SLIPPERY, lead_min, now)[rows]
        for lead_min in (0, *LEVEL_LEADS_MIN.values())
    )
    columns = [
        [table.roads[index].name for index in table.road_index[rows].tolist()],
        _look_up(DIRECTIONS, table.direction_index[rows]),
        table.start_km[rows].tolist(),
        table.end_km[rows].tolist(),
        _look_up(STRUCTURE_NAMES, table.structure[rows]),
        _look_up(table.feature_names, table.name_index[rows]),
        _look_up(table.depots, table.depot_index[rows]),
        _look_up(_LEVEL_NAMES, snapshot.levels[rows]),
        list(map(datetimes.get, likely_times)),
        _look_up((*forecasts.station_ids, None), forecasts.station_index[rows]),
        to_rounded_list(forecasts.distance_km[rows], 1),
        *map(to_rounded_list, (median_c, lower_c, upper_c, lowest_c)),
        *(round_probabilities(probability, snapshot.threshold) for probability in probabilities),
    ]
    payloads = [SectionPayload(*values) for values in zip(*columns, strict=True)]
    if query.include_hours:
        for payload, row in zip(payloads, rows.tolist(), strict=True):
            payload.hourly = _build_hours(snapshot, row) if snapshot.is_valid[row] else None
    if query.include_line:
        for payload, row in zip(payloads, rows.tolist(), strict=True):
            payload.line = table.get_polyline(row).round(6).tolist()
    return payloads


def _look_up(values: tuple[Any, ...], indices: Indices) -> list[Any]:
    return [values[index] for index in indices.tolist()]


def _build_hours(snapshot: SectionSnapshot, row: int) -> SectionHoursPayload:
    forecasts = snapshot.forecasts
    lower_c, median_c, upper_c = to_rounded_list(forecasts.surface_temp_c[row, :, 1:])
    freeze, ice, slippery = round_probabilities(forecasts.hourly_probability[row], snapshot.threshold)
    rain_mm, snow_mm, water_mm = (
        to_rounded_list(mm[row]) for mm in (forecasts.rain_mm, forecasts.snow_mm, forecasts.water_mm)
    )
    states = list(map(get_state_name, to_rounded_list(forecasts.surface_state[row])))
    return SectionHoursPayload(median_c, lower_c, upper_c, freeze, ice, slippery, rain_mm, snow_mm, water_mm, states)
