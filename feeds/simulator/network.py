"""A simulated network of stations in winter, for the demo, tests and load generation. It is no evidence of accuracy."""

import math
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from roadice.feeds.simulator.forecast_runs import RUN_LENGTH_H, join_weather, simulate_forecast_runs
from roadice.feeds.simulator.mountains import add_mountain_weather, generate_mountains
from roadice.feeds.simulator.road import simulate_road_surfaces
from roadice.feeds.simulator.weather import MEAN_HEIGHT_M, UTC_OFFSET_S, generate_weather
from roadice.models.domain.arrays import DAY, HOUR, MINUTE, Doubles, Floats, Timestamps
from roadice.models.domain.readings import Quantity, Readings
from roadice.models.domain.station import Station, Structure
from roadice.models.weather.raw_run import RawRun
from roadice.models.weather.sampling import Positions

DEFAULT_END_TIME = 1_768_557_600  # 2026-01-16T18:00+08:00

_START_TIME_OF_DAY_S = 18 * HOUR  # local time
_CENTRE_LATITUDE, _CENTRE_LONGITUDE = 38.0, 116.0
_KM_PER_DEGREE = 111.2
_DEFAULT_STATION_COUNT, _DEFAULT_ROAD_LENGTH_KM = 24, 200
_STATIONS_PER_ROAD = 6  # up to the default station count
_MIN_PASS_HEIGHT_M = 290
_ROAD_NAMES = ("Lakeside", "Ridge", "Valley", "Coast", "Forest", "Plain", "Canal", "Upland")
_NAME_PREFIXES = (
    *("Pine", "Willow", "Stone", "Heron", "Maple", "Iron", "Lotus", "Cedar", "Crane", "Amber", "Birch", "Jade"),
    *("Mill", "Elm", "Reed", "Fox", "Plum", "Slate", "Swan", "Poplar", "Copper", "Lark", "Aspen", "Bell"),
)
_NAME_SUFFIXES = ("Junction", "Cutting", "Farm")

_NOISE_STANDARD_DEVIATIONS = {
    Quantity.SURFACE_TEMP_C: 0.06,
    Quantity.AIR_TEMP_C: 0.1,
    Quantity.DEW_POINT_C: 0.12,
    Quantity.WIND_SPEED_MS: 0.3,
    Quantity.GRIP: 0.005,
}
_TWO_DECIMAL_QUANTITIES = (Quantity.GRIP, Quantity.WATER_FILM_MM, Quantity.PRECIP_MM_H)

# One station in every 24 has each of these faults.
_STUCK_STATIONS, _OFFLINE_STATIONS, _DRIFTING_STATIONS = (slice(first, None, 24) for first in (10, 17, 20))
_STUCK_VALUE_C = -25
_DRIFT_C, _DRIFT_DURATION_S = 4, 4 * DAY
_SPIKE_PROBABILITY, _SURFACE_SPIKE_C, _AIR_ERROR_VALUE_C = 0.0005, 20, 168
_DROPOUT_DRAWS = (0.5, 0.502)  # the range of uniform draws that gives a missing value


@dataclass(frozen=True)
class SimulatedNetwork:
    """The result of `simulate_network`."""

    stations: list[Station]
    readings: dict[str, Readings]  # by station id
    start_time: int  # of the demo: a cold front is reaching wet roads, and some will freeze within hours
    weather_runs: list[RawRun] = field(default_factory=list)  # forecasts of the weather, labelled as simulated


def simulate_network(
    station_count: int = _DEFAULT_STATION_COUNT,
    seed: int = 0,
    days: float = 21,
    end: int = DEFAULT_END_TIME,
    step_min: int = 15,
    faults: bool = True,
    terrain: Literal["plain", "mountain"] = "plain",
    weather_runs: bool = False,
) -> SimulatedNetwork:
    """Simulate stations and their readings deterministically. The weather is that of midwinter for any date.

    The result's `start_time` is the last 18:00 local time that is at least 24 hours before `end`.

    Parameters
    ----------
    station_count
        Number of stations.
    seed
        Seed of the layout, the weather and the sensor noise.
    days
        Length of the history, in days.
    end
        Time of the last reading, in seconds since 1970.
    step_min
        Interval between readings, 1 to 60 minutes.
    faults
        Whether to inject spikes, dropouts, a stuck sensor, a drift and a communication outage.
    terrain
        "mountain" adds heights up to 2,100 m, cold pools, inversions, föhn and shading.
    weather_runs
        Whether to simulate weather forecasts too. The readings do not depend on it.
    """
    if terrain not in ("plain", "mountain"):
        raise ValueError(f"terrain={terrain!r} must be 'plain' or 'mountain'")
    if station_count < 1 or days <= 0:
        raise ValueError(f"station_count={station_count} and days={days} must be positive")
    if not 1 <= step_min <= 60:
        raise ValueError(f"step_min={step_min} must be from 1 to 60")
    layout_rng, weather_rng, sensor_rng, terrain_rng, forecast_rng = np.random.default_rng(seed).spawn(5)
    stations, east_km, north_km = _generate_stations(station_count, layout_rng)
    start_time = end - DAY - (end + UTC_OFFSET_S - _START_TIME_OF_DAY_S) % DAY
    step_s = step_min * MINUTE
    times = np.arange(end // step_s - int(days * DAY) // step_s, end // step_s + 1, dtype=np.int64) * step_s
    mountains = generate_mountains(station_count, terrain_rng) if terrain == "mountain" else None
    if mountains:
        stations = [
            replace(station, height_m=float(height_m))
            for station, height_m in zip(stations, mountains.height_m, strict=True)
        ]
    heights_m = np.array([station.height_m for station in stations])
    weather = generate_weather(times, start_time, east_km, north_km, heights_m, weather_rng)
    if mountains:
        weather = add_mountain_weather(weather, times, mountains, terrain_rng)
    is_bridge = np.array([station.structure is Structure.BRIDGE for station in stations])
    values = _add_sensor_noise(simulate_road_surfaces(weather, is_bridge, step_s, layout_rng), sensor_rng)
    if faults:
        _inject_sensor_faults(values, times, start_time, sensor_rng)
    readings = {
        station.id: Readings(times, station_values, np.zeros(len(times), np.uint32))
        for station, station_values in zip(stations, values, strict=True)
    }
    if faults:
        is_online = (times < start_time - 3 * HOUR) | (times > start_time + 6 * HOUR)
        readings |= {station.id: readings[station.id][is_online] for station in stations[_OFFLINE_STATIONS]}
    if not weather_runs:
        return SimulatedNetwork(stations, readings, start_time)
    # The last runs extend beyond the readings.
    later_times = np.arange(times[-1], times[-1] + RUN_LENGTH_H * HOUR + step_s, step_s)
    later_weather = generate_weather(later_times, start_time, east_km, north_km, heights_m, forecast_rng)
    all_weather, all_times = join_weather(weather, later_weather, step_s), np.append(times, later_times[1:])
    runs = simulate_forecast_runs(all_weather, all_times, Positions.from_stations(stations), forecast_rng)
    return SimulatedNetwork(stations, readings, start_time, runs)


def _generate_stations(station_count: int, rng: np.random.Generator) -> tuple[list[Station], Doubles, Doubles]:
    """Return stations on a grid of winding roads, and their distances east and north of the centre in km.

    The region grows with `station_count`.
    """
    if station_count <= _DEFAULT_STATION_COUNT:
        road_count = math.ceil(station_count / _STATIONS_PER_ROAD)
    else:
        road_count = round(math.sqrt(station_count) * 0.8)
    road_length_km = _DEFAULT_ROAD_LENGTH_KM * max(1, (station_count / _DEFAULT_STATION_COUNT) ** 0.3)
    stations_per_road = math.ceil(station_count / road_count)
    road_indices, indices_on_road = np.divmod(np.arange(station_count), stations_per_road)
    chainages_km = (indices_on_road + rng.uniform(0.2, 0.8, station_count)) / stations_per_road * road_length_km
    along_km = chainages_km - road_length_km / 2
    grid_offsets_km = ((road_indices // 2 + 0.5) / math.ceil(road_count / 2) - 0.5) * 0.8 * road_length_km
    across_km = grid_offsets_km + 14 * np.sin(along_km / 40 + 2 * road_indices)
    runs_north = road_indices % 2 == 1
    east_km, north_km = np.where(runs_north, across_km, along_km), np.where(runs_north, along_km, across_km)
    heights_m = MEAN_HEIGHT_M + 150 * np.sin(north_km / 70 - east_km / 110) + rng.uniform(-30, 30, station_count)
    latitudes = _CENTRE_LATITUDE + north_km / _KM_PER_DEGREE
    longitudes = _CENTRE_LONGITUDE + east_km / _KM_PER_DEGREE / np.cos(np.radians(_CENTRE_LATITUDE))
    id_width = max(2, len(str(station_count)))
    stations = []
    for index, road_index in enumerate(road_indices.tolist()):
        structure = Structure.BRIDGE if index % 5 == 2 else Structure.ROAD
        stations.append(
            Station(
                id=f"SIM{index + 1:0{id_width}}",
                latitude=round(float(latitudes[index]), 5),
                longitude=round(float(longitudes[index]), 5),
                name=_format_station_name(index, structure, heights_m[index]),
                road=f"S{road_index + 1} {_ROAD_NAMES[road_index % len(_ROAD_NAMES)]}",
                kilometre=round(float(chainages_km[index]), 1),
                height_m=float(round(heights_m[index])),
                structure=structure,
            )
        )
    return stations, east_km, north_km


def _format_station_name(index: int, structure: Structure, height_m: float) -> str:
    prefix = _NAME_PREFIXES[index % len(_NAME_PREFIXES)]
    if structure is Structure.BRIDGE:
        return f"{prefix} Bridge"
    return f"{prefix} {'Pass' if height_m > _MIN_PASS_HEIGHT_M else _NAME_SUFFIXES[index % len(_NAME_SUFFIXES)]}"


def _add_sensor_noise(true_values: dict[Quantity, Floats], rng: np.random.Generator) -> Floats:
    """Add noise to each [time, station] array and round it. Return them as one [station, time, Quantity] array."""
    time_count, station_count = true_values[Quantity.SURFACE_TEMP_C].shape
    values = np.full((station_count, time_count, len(Quantity)), np.nan, dtype=np.float32)
    for quantity, series in true_values.items():
        if quantity in _NOISE_STANDARD_DEVIATIONS:
            series = series + _NOISE_STANDARD_DEVIATIONS[quantity] * rng.standard_normal(series.shape, dtype=np.float32)
        if quantity is Quantity.WIND_SPEED_MS:
            series = np.maximum(series, 0)
        values[:, :, quantity] = series.round(2 if quantity in _TWO_DECIMAL_QUANTITIES else 1).T
    return values


def _inject_sensor_faults(values: Floats, times: Timestamps, start_time: int, rng: np.random.Generator) -> None:
    """Add random spikes and dropouts, stuck road sensors and drifting air sensors to `values`, in place."""
    surface_c, air_c = values[:, :, Quantity.SURFACE_TEMP_C], values[:, :, Quantity.AIR_TEMP_C]
    draws = rng.random(surface_c.shape, dtype=np.float32)
    surface_c[draws < _SPIKE_PROBABILITY] += _SURFACE_SPIKE_C
    air_c[draws > 1 - _SPIKE_PROBABILITY] = _AIR_ERROR_VALUE_C
    surface_c[(draws > _DROPOUT_DRAWS[0]) & (draws < _DROPOUT_DRAWS[1])] = np.nan
    is_stuck = (times >= start_time - 9 * HOUR) & (times < start_time + 12 * HOUR)
    surface_c[_STUCK_STATIONS, is_stuck] = _STUCK_VALUE_C
    air_c[_DRIFTING_STATIONS] += (_DRIFT_C * np.clip((times - start_time) / _DRIFT_DURATION_S + 1, 0, 1)).round(1)
