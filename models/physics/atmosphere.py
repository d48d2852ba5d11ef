"""The weather over a road: a weather run adapted to the station or, without one, the station's own recent weather.

Each variable that a run lacks is estimated separately, so a run with only the air temperature is usable. The constants
are empirical.
"""

from typing import NamedTuple

import numpy as np

from roadice.models.domain.arrays import Doubles, Mask
from roadice.models.physics.conduction import build_lag_filter
from roadice.models.physics.radiation import (
    compute_black_body_flux,
    compute_clear_sky_shortwave,
    compute_cloud_transmission,
    compute_sky_emissivity,
)
from roadice.models.physics.timeline import (
    ANCHOR,
    FUTURE,
    FUTURE_HOURS,
    LEAD_H,
    OFFSETS_S,
    PAST,
    PAST_HOURS,
    RECENCY_WEIGHTS,
    RecentConditions,
    compute_recent_mean,
)

_DEFAULT_WIND_M_S = 3.5
_DEFAULT_DEW_POINT_SPREAD_C = 2
_MEAN_WEIGHTS = RECENCY_WEIGHTS / RECENCY_WEIGHTS.sum()
_GRAZING_SINE = 0.1  # the horizon and reflection halve the sunshine at this sine of the sun's elevation

# A station's mean difference from the runs persists, and the rest of its present difference fades.
_LASTING_BIAS_FRACTION, _BIAS_PRIOR_HOURS = 0.8, 3
_DIFFERENCE_DECAY = np.exp(-LEAD_H / 2)

# Without a run, the air follows the sun as it has lately, continues its trend briefly, and relaxes to its mean.
AIR_LAG_H = 2.5
_AIR_GAIN_K_PER_W_M2, _MAX_GAIN_RATIO, _GAIN_PRIOR_WEIGHT = 0.01, 2.5, 500**2
_AIR_GAIN_INFLATION = 1.3  # a regression on clear-sky sunshine underestimates the cycle
_AIR_ANOMALY_DECAY = np.exp(-LEAD_H / 60)
_TREND_HOURS, _TREND_CONTINUATION = 3, -0.3 * np.expm1(-LEAD_H / 3)

# Without a cloud forecast, drier air means less cloud.
_SATURATED_CLOUD_FRACTION, _CLOUD_PER_SPREAD_C, _MAX_SPREAD_C = 0.8, 0.04, 12
_OVERCAST_PRECIPITATION_MM_H = 0.05

# Without a phase, precipitation changes from snow to rain over this range of the wet-bulb temperature.
_ALL_SNOW_C, _ALL_RAIN_C = 0.0, 1.8
_WET_BULB_FRACTION = 0.35  # of the dew point spread, near 0 °C
_EDGE_PADDED_HOURS = np.arange(len(OFFSETS_S)) - 1
_MAX_SUN_RATIO = 1.2  # of a run's sunshine over the clear sky's


class Atmosphere(NamedTuple):
    """The weather on the heat balance's time axis. Series are [row, hour]."""

    air_temp_c: Doubles
    dew_point_c: Doubles
    wind_speed_m_s: Doubles
    clear_shortwave_w_m2: Doubles
    shortwave_w_m2: Doubles
    air_longwave_w_m2: Doubles  # of a black body at the air's temperature
    sky_longwave_w_m2: Doubles
    rain_mm: Doubles  # during the hour that ends then
    snow_mm: Doubles
    is_sky_forecast: Mask  # whether a run gave cloud or long-wave radiation


def build_atmosphere(conditions: RecentConditions, elevation_sine: Doubles, weather: Doubles | None) -> Atmosphere:
    """Combine a station's readings and the weather runs.

    Parameters
    ----------
    conditions : RecentConditions
    elevation_sine : ndarray, shape (row, hour)
        Of the sun.
    weather : ndarray of shape (row, WeatherVariable, hour), or None
        NaN where the runs have no value. Each row has an air temperature at the anchor.

    Returns
    -------
    Atmosphere
    """
    clear_sky = compute_clear_sky_shortwave(elevation_sine)
    sine = np.maximum(elevation_sine, 0)
    unshaded = sine / (sine + _GRAZING_SINE)
    clear_shortwave = clear_sky * unshaded
    past_air_c = _replace_missing(conditions.air_temp_c, conditions.surface_temp_c)
    past_air_c = fill_gaps(past_air_c, conditions.is_air_measured, clear_shortwave, _AIR_GAIN_K_PER_W_M2)
    past_dew_c = _replace_missing(conditions.dew_point_c, past_air_c - _DEFAULT_DEW_POINT_SPREAD_C)
    past_spread_c = np.minimum(past_air_c - past_dew_c, _MAX_SPREAD_C)
    mean_spread_c = np.maximum(past_spread_c.dot(_MEAN_WEIGHTS), 0)[:, None]
    cloud = _SATURATED_CLOUD_FRACTION - _CLOUD_PER_SPREAD_C * mean_spread_c
    if weather is None:
        air_c = _extrapolate_air_temp(past_air_c, conditions.is_air_measured, clear_shortwave)
        dew_c = np.minimum(_extend_past(past_dew_c), air_c)
        air_longwave, nothing = compute_black_body_flux(air_c), np.zeros_like(air_c)
        sky_longwave = air_longwave * compute_sky_emissivity(air_c, dew_c, cloud)
        shortwave, wind = clear_shortwave * compute_cloud_transmission(cloud), nothing + _DEFAULT_WIND_M_S
        return Atmosphere(
            air_c, dew_c, wind, clear_shortwave, shortwave, air_longwave, sky_longwave, nothing, nothing, nothing > 0
        )

    run_air_c, run_dew_c, wind, run_cloud, precipitation, snow_fraction, run_shortwave, run_longwave = (
        weather.transpose(1, 0, 2)
    )
    is_measured = np.array([conditions.is_air_measured, conditions.is_dew_point_measured])
    air_c, dew_c = _adapt_to_station(np.array([run_air_c, run_dew_c]), np.array([past_air_c, past_dew_c]), is_measured)
    dew_c = np.minimum(_replace_missing(dew_c, air_c - mean_spread_c), air_c)
    cloud = _replace_missing(run_cloud, np.where(precipitation > _OVERCAST_PRECIPITATION_MM_H, 1, cloud))
    transmission = compute_cloud_transmission(cloud)
    if np.count_nonzero(run_shortwave >= 0):
        transmission = _replace_missing(_compute_transmission(run_shortwave, clear_sky), transmission)
    air_longwave = compute_black_body_flux(air_c)
    wet_bulb_c = air_c - _WET_BULB_FRACTION * (air_c - dew_c)
    estimated_snow_fraction = np.minimum(np.maximum(_ALL_RAIN_C - wet_bulb_c, 0) / (_ALL_RAIN_C - _ALL_SNOW_C), 1)
    precipitation = np.fmax(precipitation, 0)
    snow_mm = precipitation * _replace_missing(snow_fraction, estimated_snow_fraction)
    return Atmosphere(
        air_c,
        dew_c,
        _replace_missing(wind, _DEFAULT_WIND_M_S),
        clear_shortwave,
        clear_shortwave * transmission,
        air_longwave,
        _replace_missing(run_longwave, air_longwave * compute_sky_emissivity(air_c, dew_c, cloud)),
        precipitation - snow_mm,
        snow_mm,
        ~np.isnan(np.fmax(run_cloud, run_longwave)),
    )


def _replace_missing(values: Doubles, default: Doubles | float) -> Doubles:
    return np.where(np.isnan(values), default, values)


def _extend_past(past: Doubles) -> Doubles:
    """Continue [row, PAST] with its last value."""
    return np.concatenate([past, past[:, ANCHOR].repeat(FUTURE_HOURS, axis=1)], axis=1)


def _adapt_to_station(forecast_c: Doubles, past_c: Doubles, is_measured: Mask) -> Doubles:
    """Return the station's readings, then the forecast shifted to join them. NaN where the future has no forecast."""
    difference_c = past_c - forecast_c[..., PAST]
    is_known = is_measured & ~np.isnan(difference_c)
    bias_c = _LASTING_BIAS_FRACTION * compute_recent_mean(difference_c, is_known, _BIAS_PRIOR_HOURS)
    adapted_c = forecast_c + bias_c
    adapted_c[..., FUTURE] += np.where(is_known[..., ANCHOR], difference_c[..., ANCHOR] - bias_c, 0) * _DIFFERENCE_DECAY
    np.copyto(adapted_c[..., PAST], past_c, where=is_measured | np.isnan(difference_c))
    return adapted_c


def _fit_solar_cycle(past_c: Doubles, is_measured: Mask, clear_shortwave: Doubles, gain_prior: float) -> Doubles:
    """Return [row, hour]: the part of a temperature that follows the sun, in K."""
    sunshine = clear_shortwave @ build_lag_filter(len(OFFSETS_S), AIR_LAG_H)
    sun_anomaly = (sunshine[:, PAST] - compute_recent_mean(sunshine[:, PAST], is_measured)) * is_measured
    covariance = sun_anomaly * past_c @ RECENCY_WEIGHTS + gain_prior * _GAIN_PRIOR_WEIGHT
    gain = covariance / (sun_anomaly**2 @ RECENCY_WEIGHTS + _GAIN_PRIOR_WEIGHT)
    return np.minimum(np.maximum(gain, 0), _MAX_GAIN_RATIO * gain_prior)[:, None] * sunshine


def fill_gaps(past_c: Doubles, is_measured: Mask, clear_shortwave: Doubles, gain_prior: float) -> Doubles:
    """Give the solar cycle to the hours that were interpolated, so that a gap overnight is not as warm as the days.

    Parameters
    ----------
    past_c, is_measured : ndarray, shape (row, PAST)
    clear_shortwave : ndarray, shape (row, hour)
        In W/m².
    gain_prior : float
        The temperature's response that is assumed without readings, in K for each W/m².

    Returns
    -------
    ndarray, shape (row, PAST)
    """
    if is_measured.all():
        return past_c
    cycle_c = _fit_solar_cycle(past_c, is_measured, clear_shortwave, gain_prior)[:, PAST]
    hours, rows = np.arange(PAST_HOURS + 1), np.arange(len(past_c))[:, None]
    following = np.minimum.accumulate(np.where(is_measured, hours, PAST_HOURS)[:, ::-1], axis=1)[:, ::-1]
    previous = np.maximum.accumulate(np.where(is_measured, hours, -1), axis=1)
    previous = np.where(previous < 0, following, previous)
    fraction = (hours - previous) / np.maximum(following - previous, 1)
    return past_c + cycle_c - (cycle_c[rows, previous] * (1 - fraction) + cycle_c[rows, following] * fraction)


def _extrapolate_air_temp(past_c: Doubles, is_measured: Mask, clear_shortwave: Doubles) -> Doubles:
    is_measured = is_measured | ~is_measured.any(axis=1, keepdims=True)
    cycle_c = _AIR_GAIN_INFLATION * _fit_solar_cycle(past_c, is_measured, clear_shortwave, _AIR_GAIN_K_PER_W_M2)
    base_c = past_c - cycle_c[:, PAST]
    mean_c = compute_recent_mean(base_c, is_measured)
    trend_c = (base_c[:, PAST_HOURS] - base_c[:, PAST_HOURS - _TREND_HOURS]) * is_measured[:, -1 - _TREND_HOURS]
    future_c = cycle_c[:, FUTURE] + mean_c + (base_c[:, ANCHOR] - mean_c) * _AIR_ANOMALY_DECAY
    return np.concatenate([past_c[:, :-1], future_c + trend_c[:, None] * _TREND_CONTINUATION], axis=1)


def _compute_transmission(hourly_mean_w_m2: Doubles, clear_sky_w_m2: Doubles) -> Doubles:
    """Convert means over the hour that ends at each time to fractions of the clear sky's sunshine at that time."""
    centred = (hourly_mean_w_m2[:, 1:-1] + hourly_mean_w_m2[:, 2:]) / 2
    clear_centred = (clear_sky_w_m2[:, :-2] + 2 * clear_sky_w_m2[:, 1:-1] + clear_sky_w_m2[:, 2:]) / 4
    return np.minimum(centred / (clear_centred + 1), _MAX_SUN_RATIO).take(_EDGE_PADDED_HOURS, axis=1, mode="clip")
