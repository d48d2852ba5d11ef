"""The heat balance, from a site's readings and the weather to its future temperature and stores."""

from functools import cache
from typing import NamedTuple

import numpy as np

from roadice.models.domain.arrays import Doubles
from roadice.models.domain.station import Structure
from roadice.models.physics.atmosphere import AIR_LAG_H, Atmosphere, build_atmosphere, fill_gaps
from roadice.models.physics.conduction import MODE_DECAY, build_lag_filter, build_mode_filters, get_conduction_response
from roadice.models.physics.coupling import compute_flux_correction
from roadice.models.physics.humidity import ICE_SATURATION_RATIO_PER_K, compute_vapour_pressure_hpa
from roadice.models.physics.radiation import compute_black_body_flux
from roadice.models.physics.site import DEFAULT_SITE_PHYSICS, SitePhysicsRows, Sites
from roadice.models.physics.solar import compute_elevation_sine
from roadice.models.physics.surface_balance import (
    EMISSIVITY,
    FREE_CONVECTION_PER_K,
    PSYCHROMETRIC_HPA_PER_K,
    SurfaceForcing,
    SurfaceTrajectory,
    integrate_surface,
)
from roadice.models.physics.timeline import FUTURE, FUTURE_HOURS, LEAD_H, OFFSETS_S, PAST, PAST_HOURS, RecentConditions

# All are empirical.
_CALM_CONVECTION_W_M2_K, _CONVECTION_PER_WIND = 4, 1.5  # the latter for each m/s at 10 m
_TRAFFIC_W_M2 = 8
_AIR_RESPONSE_K_PER_W_M2 = 0.01  # to the flux of a clearing, when no run forecasts the air
_SKY_RESPONSE_W_M2_K = 4.2  # the long-wave flux that 1 K of warmer air adds
_ROAD_GAIN_K_PER_W_M2 = 0.025  # the response to clear-sky sunshine under average cloud


class HeatBalance(NamedTuple):
    """The result of a heat balance."""

    surface: SurfaceTrajectory  # [row, hour_count]: from an hour after the anchor
    atmosphere: Atmosphere
    unexplained_w_m2: Doubles  # [row, 1]: how closely it has followed the readings


def run_heat_balance(
    sites: Sites,
    conditions: RecentConditions,
    weather: Doubles | None,
    physics: SitePhysicsRows = DEFAULT_SITE_PHYSICS,
    hour_count: int = FUTURE_HOURS,
) -> HeatBalance:
    """Forecast the surface for a batch of issue times, sites or weather scenarios.

    Parameters
    ----------
    sites : Station or SiteRows
        The position gives the sun, and the structure the layers.
    conditions : RecentConditions
        They set the temperature profile, the stores and the flux correction.
    weather : ndarray of shape (row, WeatherVariable, hour), or None
        On the axis of `timeline`, with NaN for a missing value. None continues the station's own weather.
    physics : SitePhysics, or ndarray of shape (SitePhysics, row, 1)
    hour_count : int
        How far to forecast, from the anchor.

    Returns
    -------
    HeatBalance
    """
    absorptivity, sky_view, inertia = physics
    elevation_sine = compute_elevation_sine(conditions.anchor[:, None] + OFFSETS_S, sites.latitude, sites.longitude)
    atmosphere = build_atmosphere(conditions, elevation_sine.astype(np.float64), weather)
    response, air_c = get_conduction_response(sites.structure), atmosphere.air_temp_c
    past_c = fill_gaps(
        conditions.surface_temp_c,
        conditions.is_surface_measured,
        atmosphere.clear_shortwave_w_m2,
        _ROAD_GAIN_K_PER_W_M2,
    )
    mean_c = past_c.sum(axis=1, keepdims=True) / past_c.shape[1]
    is_bridge = sites.structure is Structure.BRIDGE
    lower_c = air_c @ build_lag_filter(len(OFFSETS_S), response.lower_lag_h) if is_bridge else mean_c
    longwave = sky_view * atmosphere.sky_longwave_w_m2 + (1 - sky_view) * atmosphere.air_longwave_w_m2
    absorbed = absorptivity * atmosphere.shortwave_w_m2 + EMISSIVITY * longwave
    absorbed += _TRAFFIC_W_M2 + response.transmittance * lower_c
    convection = _CALM_CONVECTION_W_M2_K + _CONVECTION_PER_WIND * atmosphere.wind_speed_m_s
    vapour_hpa = compute_vapour_pressure_hpa(atmosphere.dew_point_c)

    flux_filter, mode_filter = _build_profile_filters(sites.structure)
    conducted = inertia * (past_c - mean_c) @ flux_filter + response.transmittance * past_c
    excess_c = past_c - air_c[:, PAST]
    exchange = convection[:, PAST] + FREE_CONVECTION_PER_K * np.maximum(excess_c, 0)
    deficit_hpa = (
        compute_vapour_pressure_hpa(past_c) * ICE_SATURATION_RATIO_PER_K ** np.minimum(past_c, 0) - vapour_hpa[:, PAST]
    )
    evaporation_k = np.maximum(conditions.wetness, deficit_hpa < 0) * deficit_hpa / PSYCHROMETRIC_HPA_PER_K
    modelled = absorbed[:, PAST] - EMISSIVITY * compute_black_body_flux(past_c) - exchange * (excess_c + evaporation_k)
    correction = compute_flux_correction(conducted - modelled, conditions.is_surface_measured, atmosphere)

    absorbed[:, FUTURE] += correction.total
    if weather is None:
        warming_c = _AIR_RESPONSE_K_PER_W_M2 * (correction.from_clearing * (LEAD_H > 0))
        warming_c = warming_c @ build_lag_filter(len(LEAD_H), AIR_LAG_H)
        air_c[:, FUTURE] += warming_c
        absorbed[:, FUTURE] += _SKY_RESPONSE_W_M2_K * warming_c
    series = absorbed, air_c, convection, vapour_hpa, atmosphere.rain_mm, atmosphere.snow_mm
    surface = integrate_surface(
        SurfaceForcing(*(values[:, PAST_HOURS + 1 : PAST_HOURS + 1 + hour_count] for values in series)),
        past_c[:, -1],
        (past_c - mean_c) @ mode_filter,
        conditions.stores,
        inertia * response.mode_weights,
        response.transmittance,
    )
    return HeatBalance(surface, atmosphere, correction.unexplained)


@cache
def _build_profile_filters(structure: Structure) -> tuple[Doubles, Doubles]:
    """Return the maps from past temperatures to the modes' fluxes [PAST, PAST] and to the last modes [PAST, mode].

    The temperatures are differences from their mean, which is what the road is taken to have had before them.
    """
    filters = build_mode_filters(PAST_HOURS + 1).copy()
    filters[:, 0] += MODE_DECAY[:, None] ** np.arange(PAST_HOURS + 1)
    return np.tensordot(get_conduction_response(structure).mode_weights, filters, 1), filters[:, :, -1].T
