"""Simulated road surfaces: a two-layer heat balance, and a mass balance of water, ice, frost and snow.

Apart from the heat of fusion, the coefficients are plausible values that are not fitted to observations.
"""

import numpy as np

from roadice.feeds.simulator.weather import SimulatedWeather
from roadice.models.domain.arrays import HOUR, Floats, Mask
from roadice.models.domain.readings import Precipitation, Quantity, SurfaceState

# Heat capacities.
_SURFACE_J_M2_K = 70_000  # the top 3 to 4 cm of asphalt
_BASE_J_M2_K = 450_000
_DECK_J_M2_K = 160_000
# Heat transfer coefficients.
_CONDUCTION_W_M2_K = 14  # between the two layers
_SOIL_W_M2_K = 2.5
_UNDERSIDE_W_M2_K = 7  # from a bridge deck to the air below it
_CALM_EXCHANGE_W_M2_K, _WIND_EXCHANGE_J_M3_K = 9, 2.2  # convection, and radiation linearised about the air temperature

_SOIL_TEMP_C = 6.0
_SOLAR_ABSORPTANCE, _SKY_VIEW_FACTOR = (0.55, 0.9), (0.75, 1)  # ranges
_CLEAR_SKY_LOSS_W_M2, _OVERCAST_GAIN_W_M2 = 80, 68  # long-wave
_FUSION_J_KG = 334_000
_MAX_SNOWFALL_AIR_C = 0.8
_TRAFFIC_TIME_CONSTANT_S = 5 * HOUR  # of the removal of water, ice and snow by tyres
_VAPOUR_COEFFICIENT = 0.0005  # mm/h per W/m² of exchange at the dew point
_MAX_WATER_MM = 1.2  # any more runs off

# The water equivalents at which a sensor reports each state.
_MIN_SNOW_MM, _MIN_SLUSH_WATER_MM, _MIN_ICE_MM, _MIN_FROST_MM = 0.1, 0.1, 0.03, 0.015
_MIN_WET_MM, _MIN_MOIST_MM = 0.25, 0.02
_MAX_VISIBILITY_M = 2000
_GRIP_BY_STATE = np.array([0.82, 0.76, 0.72, 0.66, 0.6, 0.45, 0.35, 0.4, 0.22], dtype=np.float32)


def simulate_road_surfaces(
    weather: SimulatedWeather, is_bridge: Mask, step_s: int, rng: np.random.Generator
) -> dict[Quantity, Floats]:
    """Return the noise-free sensor values of each quantity, with shape [time, station]."""
    air_c = weather.air_temp_c
    step_count, station_count = air_c.shape
    absorptance, sky_view = (
        rng.uniform(*_SOLAR_ABSORPTANCE, station_count),
        rng.uniform(*_SKY_VIEW_FACTOR, station_count),
    )
    longwave_loss_w_m2 = sky_view * (_CLEAR_SKY_LOSS_W_M2 - _OVERCAST_GAIN_W_M2 * weather.cloud)
    radiation_w_m2 = absorptance * weather.sunshine_w_m2 - longwave_loss_w_m2
    exchange_w_m2_k = _CALM_EXCHANGE_W_M2_K + _WIND_EXCHANGE_J_M3_K * weather.wind_speed_ms
    is_snow = air_c < _MAX_SNOWFALL_AIR_C
    precip_mm = weather.precip_mm_h * step_s / HOUR
    surface_inertia = _SURFACE_J_M2_K / step_s
    base_inertia = np.where(is_bridge, _DECK_J_M2_K, _BASE_J_M2_K) / step_s
    bottom_w_m2_k = np.where(is_bridge, _UNDERSIDE_W_M2_K, _SOIL_W_M2_K)
    traffic_retention = np.exp(-step_s / _TRAFFIC_TIME_CONSTANT_S)

    surface_c, base_c = air_c[0] + 1.0, air_c[0] + 1.5
    water_mm, ice_mm, frost_mm, snow_mm = np.zeros((4, station_count))  # water equivalents; 1 mm is 1 kg/m²
    history = np.empty((6, step_count, station_count), dtype=np.float32)
    for step in range(step_count):
        # Implicit Euler, which is stable for any step length.
        exchange = exchange_w_m2_k[step]
        forcing = (
            surface_inertia * surface_c + radiation_w_m2[step] + exchange * air_c[step] + _CONDUCTION_W_M2_K * base_c
        )
        conductance = surface_inertia + exchange + _CONDUCTION_W_M2_K
        surface_c = forcing / conductance
        water_mm = water_mm + precip_mm[step] * ~is_snow[step]
        snow_mm = snow_mm + precip_mm[step] * is_snow[step]

        # Latent heat keeps the surface at 0 °C until all has frozen or melted. Melting is negative freezing.
        solid_mm = ice_mm + frost_mm + snow_mm
        freezing_mm = np.clip(-surface_c * conductance * step_s / _FUSION_J_KG, -solid_mm, water_mm)
        surface_c = surface_c + freezing_mm * _FUSION_J_KG / (conductance * step_s)
        solid_retention = traffic_retention * (1 + np.minimum(freezing_mm, 0) / (solid_mm + 1e-9))
        ice_mm = ice_mm * solid_retention + np.maximum(freezing_mm, 0)
        frost_mm, snow_mm = frost_mm * solid_retention, snow_mm * solid_retention

        # Vapour condenses on a surface below the dew point, and evaporates from one above it.
        condensation_mm = _VAPOUR_COEFFICIENT * exchange * (weather.dew_point_c[step] - surface_c) * step_s / HOUR
        water_mm = (water_mm - freezing_mm) * traffic_retention + condensation_mm * (surface_c >= 0)
        water_mm = np.clip(water_mm, 0, _MAX_WATER_MM)
        frost_mm = np.maximum(frost_mm + condensation_mm * (surface_c < 0), 0)

        bottom_c = np.where(is_bridge, air_c[step], _SOIL_TEMP_C)
        base_forcing = base_inertia * base_c + _CONDUCTION_W_M2_K * surface_c + bottom_w_m2_k * bottom_c
        base_c = base_forcing / (base_inertia + _CONDUCTION_W_M2_K + bottom_w_m2_k)
        history[:, step] = surface_c, base_c, water_mm, ice_mm, frost_mm, snow_mm

    return _derive_sensor_values(weather, history)


def _derive_sensor_values(weather: SimulatedWeather, history: Floats) -> dict[Quantity, Floats]:
    """Convert the state variables in `history` [variable, time, station] to the quantities that a station reports."""
    surface_c, base_c, water_mm, ice_mm, frost_mm, snow_mm = history
    conditions = {  # the first that holds applies
        SurfaceState.SLUSH: (snow_mm > _MIN_SNOW_MM) & (water_mm > _MIN_SLUSH_WATER_MM),
        SurfaceState.SNOW: snow_mm > _MIN_SNOW_MM,
        SurfaceState.ICE: ice_mm > _MIN_ICE_MM,
        SurfaceState.FROST: frost_mm > _MIN_FROST_MM,
        SurfaceState.WET: water_mm > _MIN_WET_MM,
        SurfaceState.MOIST: water_mm > _MIN_MOIST_MM,
    }
    state = np.select(list(conditions.values()), list(conditions), SurfaceState.DRY)
    is_snow, has_precip = weather.air_temp_c < _MAX_SNOWFALL_AIR_C, weather.precip_mm_h > 0
    precip_type = np.select(
        [has_precip & is_snow, has_precip], [Precipitation.SNOW, Precipitation.RAIN], Precipitation.NONE
    )
    visibility_m = _MAX_VISIBILITY_M / (1 + weather.precip_mm_h * (0.3 + 2 * is_snow))
    return {
        Quantity.SURFACE_TEMP_C: surface_c,
        Quantity.SURFACE_STATE: state.astype(np.float32),
        Quantity.AIR_TEMP_C: weather.air_temp_c,
        Quantity.DEW_POINT_C: weather.dew_point_c,
        Quantity.WIND_SPEED_MS: weather.wind_speed_ms,
        Quantity.WIND_FROM_DEG: weather.wind_from_deg,
        Quantity.PRECIP_TYPE: precip_type.astype(np.float32),
        Quantity.PRECIP_MM_H: weather.precip_mm_h,
        Quantity.VISIBILITY_M: visibility_m.astype(np.float32),
        Quantity.GRIP: _GRIP_BY_STATE[state],
        Quantity.WATER_FILM_MM: water_mm,
        Quantity.SUBSURFACE_TEMP_C: base_c,
    }
