"""A station's heat balance at the lead times of a forecast, with its prediction interval."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from roadice.models.domain.arrays import HOUR, MINUTE, ZERO, Floats, Mask, Timestamps, create_row, create_scalar
from roadice.models.domain.horizon import DEFAULT_HORIZON, LONG_HORIZON, Horizon
from roadice.models.domain.weather import WeatherVariable
from roadice.models.outlook.weather_axis import LONG_HOUR_COUNT, SHORT_HOUR_COUNT, WeatherSeries, resample_weather
from roadice.models.physics.conduction import build_lag_filter
from roadice.models.physics.heat_balance import run_heat_balance
from roadice.models.physics.site import SitePhysicsRows, Sites
from roadice.models.physics.timeline import FUTURE_HOURS, LEAD_H, PAST_HOURS, RecentConditions

LEADS_H = LONG_HORIZON.lead_array_min / 60
HOURLY_LEAD_INDICES = np.flatnonzero(LEADS_H % 1 == 0)
_LEADS_S = {True: MINUTE * LONG_HORIZON.lead_array_min[None], False: MINUTE * DEFAULT_HORIZON.lead_array_min[None]}
_HOUR_S = np.array(HOUR)
# The half-width of the 80% interval, which is empirical. It grows with the lead, with the sunshine that cloud may or
# may not take, and with how badly the heat balance has followed the station. With a run, the growth is that of a
# regional model's error in air temperature; training recalibrates it for the agency's own source.
_BASE_HALF_WIDTH_C = {
    True: create_row(0.73 * LEADS_H**0.3 * np.minimum(LEADS_H / 1.5, 1) ** 0.4),
    False: create_row(0.55 * LEADS_H[: len(DEFAULT_HORIZON)] ** 0.65),
}
_SUNSHINE_HALF_WIDTH_K_PER_W_M2, _SUNSHINE_LAG_H = create_scalar(0.0095), 3
_TYPICAL_UNEXPLAINED_W_M2, _MIN_UNEXPLAINED_W_M2, _UNEXPLAINED_EXPONENT = 15, 10, 0.2
_ESTIMATE_HALF_WIDTH_C = 1.8  # of a temperature that is estimated without a road sensor
_FULL_SUN_W_M2 = 650  # a clear noon at an elevation of about 45°


class Series(IntEnum):
    """A row of `PhysicalForecast.hourly`. Depths are of liquid water, in mm."""

    SURFACE_TEMP_C = 0
    SUNSHINE_W_M2 = 1  # under a clear sky, averaged over the last hours since the anchor
    AIR_TEMP_C = 2
    DEW_POINT_C = 3
    WIND_SPEED_M_S = 4
    RAIN_MM = 5
    SNOWFALL_MM = 6
    WATER_MM = 7
    ICE_MM = 8
    SNOW_MM = 9
    SALT_G_M2 = 10


_STORE_SERIES = slice(Series.WATER_MM, len(Series))


class HeatBalanceSeries(NamedTuple):
    """The heat balance at whole hours from each row's anchor."""

    anchor: Timestamps  # [row]
    values: Floats  # [row, Series + 1, hour]. The last is 1 where a run forecasts the amount of precipitation, else 0.
    width_factor: Floats  # [row, 1]: on the prediction interval, by how badly it has followed the readings
    sun_strength: Floats  # [row, 1]: from 0 in midwinter to 1 under a high sun


class PhysicalForecast(NamedTuple):
    """The heat balance for some issue times. The horizon is the same for all, and may be longer than their runs."""

    horizon: Horizon
    has_weather: bool
    surface_temp_c: Floats  # [row, lead]
    half_width_c: Floats  # [row, lead]
    sunshine_w_m2: Floats  # [row, lead]: as Series.SUNSHINE_W_M2
    hourly: Floats  # [Series, row, hour]: at the end of each hour after the issue time
    has_precipitation: Mask  # [row, hour]: whether a run forecasts the amount, which may be 0
    sun_strength: Floats  # [row, 1]: from 0 in midwinter to 1 under a high sun


def compute_heat_balance_series(
    sites: Sites, physics: SitePhysicsRows, conditions: RecentConditions, weather: WeatherSeries | None
) -> HeatBalanceSeries:
    """Run the heat balance.

    Parameters
    ----------
    sites, physics, conditions
        As for `run_heat_balance`.
    weather : WeatherSeries or None
        Only rows for which `count_covered_hours` is positive.

    Returns
    -------
    HeatBalanceSeries
        Long enough for a forecast of 48 hours with `weather`, and of 12 without.
    """
    hour_count = SHORT_HOUR_COUNT + FUTURE_HOURS - LONG_HOUR_COUNT if weather is None else FUTURE_HOURS
    resampled = None if weather is None else resample_weather(weather, conditions.anchor)
    surface, atmosphere, unexplained_w_m2 = run_heat_balance(sites, conditions, resampled, physics, hour_count)

    hours = slice(PAST_HOURS, PAST_HOURS + hour_count + 1)
    sunshine = atmosphere.clear_shortwave_w_m2[:, hours] * (LEAD_H[: hour_count + 1] > 0)
    values = np.empty((len(sunshine), len(Series) + 1, hour_count + 1), dtype=np.float32)
    series = values.swapaxes(0, 1)
    series[Series.SURFACE_TEMP_C, :, 0] = conditions.surface_temp_c[:, -1]
    series[Series.SURFACE_TEMP_C, :, 1:] = surface.temp_c
    series[_STORE_SERIES, :, 0], series[_STORE_SERIES, :, 1:] = conditions.stores, surface.stores
    series[Series.SUNSHINE_W_M2] = sunshine.dot(build_lag_filter(hour_count + 1, _SUNSHINE_LAG_H))
    weather_series = (
        atmosphere.air_temp_c,
        atmosphere.dew_point_c,
        atmosphere.wind_speed_m_s,
        atmosphere.rain_mm,
        atmosphere.snow_mm,
    )
    series[Series.AIR_TEMP_C : Series.WATER_MM] = np.array(weather_series)[..., hours]
    series[-1] = 0 if resampled is None else ~np.isnan(resampled[:, WeatherVariable.PRECIPITATION_MM_H, hours])
    misfit = np.maximum(unexplained_w_m2, _MIN_UNEXPLAINED_W_M2) / _TYPICAL_UNEXPLAINED_W_M2
    noon_w_m2 = atmosphere.clear_shortwave_w_m2[:, PAST_HOURS : PAST_HOURS + 24].max(axis=1, keepdims=True)
    sun_strength = np.minimum(noon_w_m2 / _FULL_SUN_W_M2, 1).astype(np.float32) ** 2
    return HeatBalanceSeries(
        conditions.anchor, values, misfit.astype(np.float32) ** _UNEXPLAINED_EXPONENT, sun_strength
    )


def sample_physical_forecast(series: HeatBalanceSeries, timestamps: Timestamps, is_estimated: Mask) -> PhysicalForecast:
    """Interpolate a heat balance to the leads after each issue time, and add its prediction interval.

    Parameters
    ----------
    series : HeatBalanceSeries
    timestamps : ndarray of int, shape (row,)
        The issue times, at most 2 hours after the anchors.
    is_estimated : ndarray of bool, shape (row,)
        Whether the station lacks a measured road temperature.

    Returns
    -------
    PhysicalForecast
    """
    has_weather = series.values.shape[2] > FUTURE_HOURS
    horizon = LONG_HORIZON if has_weather else DEFAULT_HORIZON
    at_leads = _interpolate_hours(series.values, _LEADS_S[has_weather] + (timestamps - series.anchor)[:, None])
    hourly = at_leads.take(HOURLY_LEAD_INDICES[: horizon.end_min // 60], axis=2)
    sunshine_w_m2 = at_leads[Series.SUNSHINE_W_M2]
    half_width_c = np.hypot(_BASE_HALF_WIDTH_C[has_weather], _SUNSHINE_HALF_WIDTH_K_PER_W_M2 * sunshine_w_m2)
    half_width_c *= series.width_factor
    if np.count_nonzero(is_estimated):
        half_width_c[is_estimated] = np.hypot(half_width_c[is_estimated], _ESTIMATE_HALF_WIDTH_C)
    return PhysicalForecast(
        horizon,
        has_weather,
        at_leads[Series.SURFACE_TEMP_C],
        half_width_c,
        sunshine_w_m2,
        hourly[:-1],
        hourly[-1] > ZERO,
        series.sun_strength,
    )


def _interpolate_hours(values: Floats, offsets_s: Timestamps) -> Floats:
    """Interpolate [row, series, hour] at `offsets_s` [row, lead] from its first hour, giving [series, row, lead]."""
    earlier, remainders_s = np.divmod(offsets_s, _HOUR_S)
    if len(values) > 1:
        earlier += values.shape[2] * np.arange(len(values))[:, None]
    flat = values.swapaxes(0, 1).reshape(values.shape[1], -1)
    earlier_values = flat.take(earlier, axis=1)
    changes = flat.take(earlier + (remainders_s > 0), axis=1) - earlier_values
    return earlier_values + changes * (remainders_s.astype(np.float32) / HOUR)
