"""Simulated winter weather: cold fronts that cross the region from the west, with rain or snow ahead of them.

The coefficients are chosen to give plausible series. They are not fitted to observations.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from roadice.models.domain.arrays import DAY, HOUR, Doubles, Floats, Timestamps

UTC_OFFSET_S = 8 * HOUR
MEAN_HEIGHT_M = 190

_FRONT_SPEED_KM_H = 30
_FRONT_TILT = 0.3  # km of eastward displacement per km north
_FRONT_INTERVAL_H = (30, 55)
_FRONT_STRENGTH = (0.7, 1.3)
_DEMO_FRONT_H = 0.75  # after the start time
_GRID_STEP_H = 0.25
_TREND_HALF_WINDOW = 200  # grid steps

_MEAN_AIR_TEMP_C = 4.2
_LAPSE_RATE_C_PER_M = 0.0065  # of the standard atmosphere
_MIN_DEW_POINT_SPREAD_C = 0.3
_MIN_PRECIP_MM_H = 0.1
_CLEAR_SKY_W_M2 = 850  # with the sun at the zenith
_SOLAR_NOON_DAY_FRACTION = 0.51
# The products of the sines and of the cosines of latitude and declination, at 38° north in mid-January.
_SUN_SINE_PRODUCT, _SUN_COSINE_PRODUCT = -0.22, 0.735


@dataclass(frozen=True, eq=False)
class SimulatedWeather:
    """Each field has shape [time, station]."""

    air_temp_c: Floats
    dew_point_c: Floats
    cloud: Floats  # cover, from 0 to 1
    sunshine_w_m2: Floats
    wind_speed_ms: Floats
    wind_from_deg: Floats
    precip_mm_h: Floats


class _FrontalSeries(NamedTuple):
    """The summed effects of all fronts, with one value per grid step."""

    air_anomaly_c: Doubles
    cloud: Doubles
    precip_mm_h: Doubles
    wind_ms: Doubles
    precip_extent_km: Doubles  # how far south of the centre the precipitation reaches
    cold_sector: Doubles  # near 1 behind a front


def generate_weather(
    times: Timestamps,
    start_time: int,
    east_km: Doubles,
    north_km: Doubles,
    heights_m: Doubles,
    rng: np.random.Generator,
) -> SimulatedWeather:
    """Generate the weather at stations `east_km` and `north_km` from the centre of the region.

    One front passes the centre just after `start_time`. The others pass at random times.
    """
    # A station has the weather of the centre, shifted by the time that a front takes to reach it.
    station_hours = ((times - start_time) / HOUR)[:, None] - (east_km - _FRONT_TILT * north_km) / _FRONT_SPEED_KM_H
    grid_hours = np.arange(np.floor(station_hours.min()), station_hours.max() + 1, _GRID_STEP_H)
    central = _generate_frontal_series(grid_hours, rng)

    def interpolate_series(series: Doubles) -> Floats:
        return np.interp(station_hours, grid_hours, series).astype(np.float32)

    cloud = np.clip(interpolate_series(central.cloud) + 0.12, 0, 1)
    cold_sector = np.minimum(interpolate_series(central.cold_sector), 1)
    # Each band of precipitation has a southern edge, beyond which the roads stay dry.
    band_fraction = _compute_smooth_step((north_km + interpolate_series(central.precip_extent_km) + 10) / 8)
    precip_mm_h = interpolate_series(central.precip_mm_h) * band_fraction
    precip_mm_h = np.where(precip_mm_h > _MIN_PRECIP_MM_H, precip_mm_h, 0)
    hour_angle = 2 * np.pi * ((times + UTC_OFFSET_S) % DAY / DAY - _SOLAR_NOON_DAY_FRACTION)[:, None]
    sin_elevation = np.maximum(_SUN_SINE_PRODUCT + _SUN_COSINE_PRODUCT * np.cos(hour_angle), 0)
    daily_mean_c = (
        _MEAN_AIR_TEMP_C
        + interpolate_series(central.air_anomaly_c)
        - _LAPSE_RATE_C_PER_M * (heights_m - MEAN_HEIGHT_M)
        - 1.2 * np.tanh(north_km / 100)
    )
    # Cloud damps the diurnal cycle, which lags the sun. Cloud, cold air and precipitation narrow the dew point spread.
    air_c = daily_mean_c + (3.2 - 2.4 * cloud) * np.cos(hour_angle - 0.6)
    dew_point_c = daily_mean_c - 5.5 + 3.5 * cloud + 2.2 * cold_sector + 2 * np.minimum(precip_mm_h, 1)
    wind_exposure = rng.uniform(0.7, 1.3, len(east_km))
    return SimulatedWeather(
        air_temp_c=air_c.astype(np.float32),
        dew_point_c=np.minimum(dew_point_c, air_c - _MIN_DEW_POINT_SPREAD_C).astype(np.float32),
        cloud=cloud,
        sunshine_w_m2=(_CLEAR_SKY_W_M2 * sin_elevation * (1 - 0.8 * cloud)).astype(np.float32),
        wind_speed_ms=((1.5 + interpolate_series(central.wind_ms)) * wind_exposure).astype(np.float32),
        wind_from_deg=(230 + 80 * cold_sector).round(),
        precip_mm_h=precip_mm_h.astype(np.float32),
    )


def _generate_frontal_series(grid_hours: Doubles, rng: np.random.Generator) -> _FrontalSeries:
    """Return the series at the centre of the region, at `grid_hours` from the start time."""
    air_anomaly_c, cloud, precip_mm_h, wind_ms, precip_extent_km, cold_sector = np.zeros((6, len(grid_hours)))
    for passage_h, strength in _draw_fronts(grid_hours[0], grid_hours[-1], rng):
        # Warm air, cloud, precipitation and wind arrive in that order, and cold air follows the passage.
        elapsed_h = grid_hours - passage_h
        cold_fraction = _compute_smooth_step(elapsed_h / 1.5) * np.exp(-(np.maximum(elapsed_h, 0) ** 2) / 22**2)
        air_anomaly_c += 3 * _compute_gaussian(elapsed_h + 7, width=9) - 8 * strength * cold_fraction
        cold_sector += cold_fraction
        cloud += 1.3 * _compute_gaussian(elapsed_h + 6, width=6)
        precip_mm_h += 1.4 * strength * _compute_gaussian(elapsed_h + 3, width=2)
        wind_ms += 4 * strength * _compute_gaussian(elapsed_h, width=4)
        extent_km = 0 if passage_h == _DEMO_FRONT_H else rng.uniform(-40, 110)
        precip_extent_km += extent_km * (np.abs(elapsed_h + 3) < 10)
    # A detrended random walk, faded out near the start time so that every seed gives an icing event there.
    random_walk = np.cumsum(rng.normal(0, 1, len(grid_hours)))
    window_size = 2 * _TREND_HALF_WINDOW + 1
    padded_walk = np.pad(random_walk, _TREND_HALF_WINDOW, mode="edge")
    trend = np.convolve(padded_walk, np.full(window_size, 1 / window_size), mode="valid")
    air_anomaly_c += 0.2 * (random_walk - trend) * (1 - _compute_gaussian(grid_hours, width=24))
    return _FrontalSeries(air_anomaly_c, cloud, precip_mm_h, wind_ms, precip_extent_km, cold_sector)


def _draw_fronts(first_hour: float, last_hour: float, rng: np.random.Generator) -> list[tuple[float, float]]:
    """Return each front's passage, in hours from the start time, and its relative strength."""
    fronts = [(_DEMO_FRONT_H, 1.0)]
    # The margins include the fronts outside the period whose effects extend into it.
    for direction, max_offset_h in ((-1, 60 - first_hour), (1, 30 + last_hour)):
        offset_h = 20.0
        while (offset_h := offset_h + rng.uniform(*_FRONT_INTERVAL_H)) < max_offset_h:
            fronts.append((direction * offset_h, rng.uniform(*_FRONT_STRENGTH)))
    return fronts


def _compute_smooth_step(x: Doubles) -> Doubles:
    return np.asarray((1 + np.tanh(x)) / 2)


def _compute_gaussian(x: Doubles, width: float) -> Doubles:
    return np.exp(-((x / width) ** 2))
