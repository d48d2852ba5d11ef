"""Simulated mountain terrain: cold pools, night inversions, föhn and shading, on top of the frontal weather.

The magnitudes are chosen to be a severe test of sensor fault detection. They are not fitted to any real network.
"""

from dataclasses import dataclass, replace

import numpy as np

from roadice.feeds.simulator.weather import SimulatedWeather
from roadice.models.domain.arrays import HOUR, Doubles, Indices, Timestamps

_FLOOR_HEIGHT_M = (200, 700)  # range of the valley floors
_RELIEF_M = 1400  # from a valley floor to its pass
_VALLEY_STATION_COUNT = 3  # consecutive stations that share one valley's air

# Each episode kind has a range of durations and a range of intervals between episodes.
_POOL_DURATION_H, _POOL_INTERVAL_H = (48, 168), (96, 288)
_POOL_COOLING_C = (3, 11)  # on the valley floor, drawn for each valley and episode
_POOL_DEPTH_M = (250, 800)
_SUBSIDENCE_WARMING_C, _SUBSIDENCE_DRYING_C = 4, 9  # of the air and the dew point above the inversion
_FOEHN_DURATION_H, _FOEHN_INTERVAL_H = (12, 60), (120, 360)
_FOEHN_WARMING_C = (4, 10)
_FOEHN_DRYING_C, _FOEHN_WIND_MS = 5, 8
_FOEHN_VALLEY_PROBABILITY = 0.4  # that an episode reaches a given valley
_TRANSITION_H = 3  # time scale of an episode's onset and end
_TIMING_SD_H = 6  # standard deviation of a valley's onset and end about the episode's

_NIGHT_COOLING_C = (1, 6)  # on a valley floor in a clear night
_DAYLIGHT_W_M2 = 100  # sunshine that ends a night inversion
_NIGHT_DEPTH_M = 250
_HORIZON_W_M2 = (0, 300)  # sunshine below this value is blocked by the terrain
_DIFFUSE_FRACTION = 0.2  # of the sunshine, in the shade
_LOCAL_SD_C, _LOCAL_PERIOD_H = 0.8, 18  # slope winds and other anomalies of a single site
_MIN_DEW_POINT_SPREAD_C = 0.3


@dataclass(frozen=True, eq=False)
class Mountains:
    """The terrain at each station. Each field has shape [station]."""

    valley_index: Indices
    above_floor_m: Doubles
    height_m: Doubles


def generate_mountains(station_count: int, rng: np.random.Generator) -> Mountains:
    """Draw a valley and a height for each of `station_count` stations, most of them near the valley floor."""
    valley_index = np.arange(station_count) // _VALLEY_STATION_COUNT
    above_floor_m = _RELIEF_M * rng.random(station_count) ** 2
    floor_m = rng.uniform(*_FLOOR_HEIGHT_M, valley_index[-1] + 1)
    return Mountains(valley_index, above_floor_m, (floor_m[valley_index] + above_floor_m).round())


def add_mountain_weather(
    weather: SimulatedWeather, times: Timestamps, mountains: Mountains, rng: np.random.Generator
) -> SimulatedWeather:
    """Add the terrain's effects to the frontal weather.

    Parameters
    ----------
    weather
        Fields of shape [time, station], with the standard lapse rate already applied.
    times
        Shape [time], in seconds since 1970.
    mountains
        The terrain at each station.
    rng
        Source of the episodes and of each site's properties.

    Returns
    -------
    Weather
        Fields of the same shape and units as `weather`.
    """
    hours = (times - times[0]) / HOUR
    valley_index, above_floor_m = mountains.valley_index, mountains.above_floor_m
    station_count = len(valley_index)

    def draw_by_valley(low: float, high: float) -> Doubles:
        return np.asarray(rng.uniform(low, high, valley_index[-1] + 1)[valley_index])

    anticyclone, pool, pool_cooling_c, foehn, foehn_warming_c = np.zeros((5, len(times), station_count))
    for active in _draw_episodes(hours, valley_index, _POOL_DURATION_H, _POOL_INTERVAL_H, rng):
        depth_fraction = np.clip(1 - above_floor_m / draw_by_valley(*_POOL_DEPTH_M), 0, 1)
        anticyclone += active
        pool += active * np.sqrt(depth_fraction)
        pool_cooling_c += active * depth_fraction * draw_by_valley(*_POOL_COOLING_C)
    for active in _draw_episodes(hours, valley_index, _FOEHN_DURATION_H, _FOEHN_INTERVAL_H, rng):
        strength = active * (draw_by_valley(0, 1) < _FOEHN_VALLEY_PROBABILITY) * (1 - above_floor_m / _RELIEF_M)
        foehn += strength
        foehn_warming_c += strength * draw_by_valley(*_FOEHN_WARMING_C)

    aloft = anticyclone - pool
    # Some valleys fill with stratus under the inversion; the slopes above it are clear.
    cloud = np.clip(weather.cloud * (1 - anticyclone) * (1 - foehn) + pool * draw_by_valley(0, 1), 0, 1)
    night = np.clip(1 - weather.sunshine_w_m2 / _DAYLIGHT_W_M2, 0, 1)
    night_cooling_c = rng.uniform(*_NIGHT_COOLING_C, station_count) * np.exp(-above_floor_m / _NIGHT_DEPTH_M)
    cooling_c = (pool_cooling_c + night * (1 - cloud) * night_cooling_c) * (1 - foehn)
    knots_h = np.arange(0, hours[-1] + _LOCAL_PERIOD_H, _LOCAL_PERIOD_H)
    local_c = np.array([np.interp(hours, knots_h, rng.normal(0, _LOCAL_SD_C, len(knots_h))) for _ in valley_index]).T
    air_c = weather.air_temp_c - cooling_c + _SUBSIDENCE_WARMING_C * aloft + foehn_warming_c + local_c
    dew_point_c = weather.dew_point_c - _SUBSIDENCE_DRYING_C * aloft - _FOEHN_DRYING_C * foehn
    shaded = weather.sunshine_w_m2 < rng.uniform(*_HORIZON_W_M2, station_count)
    return replace(
        weather,
        air_temp_c=air_c.astype(np.float32),
        dew_point_c=np.minimum(dew_point_c, air_c - _MIN_DEW_POINT_SPREAD_C).astype(np.float32),
        cloud=cloud.astype(np.float32),
        sunshine_w_m2=(weather.sunshine_w_m2 * np.where(shaded, _DIFFUSE_FRACTION, 1)).astype(np.float32),
        wind_speed_ms=(weather.wind_speed_ms * (1 - pool).clip(0) + _FOEHN_WIND_MS * foehn).astype(np.float32),
        precip_mm_h=(weather.precip_mm_h * (anticyclone + foehn < 0.5)).astype(np.float32),
    )


def _draw_episodes(
    hours: Doubles,
    valley_index: Indices,
    duration_h: tuple[float, float],
    interval_h: tuple[float, float],
    rng: np.random.Generator,
) -> list[Doubles]:
    """Return each episode's intensity from 0 to 1, as [time, station]."""
    episodes = []
    start_h = rng.uniform(0, interval_h[1])
    while start_h < hours[-1]:
        end_h = start_h + rng.uniform(*duration_h)
        bounds_h = rng.normal([[start_h], [end_h]], _TIMING_SD_H, (2, valley_index[-1] + 1))[:, valley_index]
        onset, decay = np.tanh((hours[:, None] - bounds_h[:, None]) / _TRANSITION_H)
        episodes.append(np.maximum(onset - decay, 0) / 2)
        start_h = end_h + rng.uniform(*interval_h)
    return episodes
