"""When the two rules of plan_savings.py treat each road. Its docstring defines them."""

import time
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from roadice.cli.commands.forecasting.backtest import read_data_source
from roadice.cli.file_options import FileOptions
from roadice.models.domain.arrays import HOUR, MINUTE, Doubles, Indices, Timestamps
from roadice.models.domain.forecast import STALE_AFTER_MIN, Forecast
from roadice.models.domain.station import Station, normalise_road_name
from roadice.models.features.signals import Signal, derive_signals
from roadice.models.quality.checks import clean_readings
from roadice.models.roads.alignment import get_station_points
from roadice.models.roads.section_table import SectionTable
from support.agency_rule import MIN_WET_STATES, match_agency_rule
from support.dataset import DEFAULT_MAPPING

RESPONSE_S = HOUR
MARGINS_C = np.arange(-100, 51) / 10


def list_road_stations(sections: SectionTable, stations: Sequence[Station]) -> list[tuple[slice, Indices]]:
    """Return each road's sections, and the indices of its `stations` or else of the nearest one."""
    keys, points = np.array([normalise_road_name(station.road) for station in stations]), get_station_points(stations)
    pairs = []
    for road in sections.roads:
        indices = np.flatnonzero(keys == normalise_road_name(road.name))
        if not len(indices):
            distances_km = np.linalg.norm(sections.midpoints[road.rows, None] - points, axis=-1).min(axis=0)
            indices = distances_km.argmin(keepdims=True)
        pairs.append((road.rows, indices))
    return pairs


def find_match_times(logs: Sequence[Path], station_list: Path) -> dict[str, dict[str, Timestamps]]:
    """Return, by variant of the usual rule and station id, the times of the cleaned readings that call for salt."""
    data_source = read_data_source(list(logs), FileOptions(stations=station_list, mapping=DEFAULT_MAPPING))
    match_times = {name: {} for name in MIN_WET_STATES}
    for station in data_source.stations:
        readings = data_source.load_readings(station.id, 0, int(time.time()))
        signals = derive_signals(clean_readings(readings, station=station))
        for name, min_state in MIN_WET_STATES.items():
            is_match = match_agency_rule(signals.values, min_state) | (signals.values[Signal.SLIPPERY] == 1)
            match_times[name][station.id] = signals.times[is_match]
    return match_times


def find_usual_rule_starts(
    sections: SectionTable, stations: Sequence[Station], match_times: Mapping[str, Timestamps], now: int, end: int
) -> Doubles:
    """Return [section, 1]: when the usual rule first treats each section between `now` and `end`, or infinity."""
    station_starts = np.full(len(stations), np.inf)
    for index, station in enumerate(stations):
        times = match_times[station.id]
        if len(times := times[(times >= now - STALE_AFTER_MIN * MINUTE) & (times + RESPONSE_S <= end)]):
            station_starts[index] = max(times[0], now) + RESPONSE_S
    starts = np.empty((len(sections), 1))
    for rows, indices in list_road_stations(sections, stations):
        starts[rows] = station_starts[indices].min()
    return starts


def find_forecast_rule_starts(
    sections: SectionTable, stations: Sequence[Station], forecasts: Mapping[str, Forecast], now: int, end: int
) -> Doubles:
    """Return, for each section and each of MARGINS_C, when the forecast rule treats it, or infinity."""
    stations = [station for station in stations if station.id in forecasts]
    minima_c = np.array(
        [
            forecast.surface_temp_c[1, now + 60 * forecast.horizon.lead_array_min <= end].min()
            for forecast in (forecasts[station.id] for station in stations)
        ]
    )
    starts = np.empty((len(sections), len(MARGINS_C)))
    for rows, indices in list_road_stations(sections, stations):
        starts[rows] = np.where(minima_c[indices].min() <= MARGINS_C, now + RESPONSE_S, np.inf)
    return starts
