"""The hourly integration of a road surface's heat balance, with its stores of water, ice, snow and salt.

At the end of each hour, the flux that is conducted into the road equals the sum of absorbed radiation, emitted
radiation, convection and latent heat. The step is implicit, with emission linearised at the previous temperature.

The loop has no branches. It runs on arrays for a large batch, and on Python floats for each point of a small one, for
which NumPy's overhead would be many times the arithmetic.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from roadice.models.domain.arrays import HOUR, Doubles
from roadice.models.physics.brine import FREEZING_CURVES, Chemical
from roadice.models.physics.conduction import MODE_DECAY, MODE_GAIN
from roadice.models.physics.humidity import (
    ICE_SATURATION_RATIO_PER_K,
    MAGNUS_FACTOR,
    MAGNUS_TEMP_C,
    compute_vapour_pressure_hpa,
)
from roadice.models.physics.radiation import STEFAN_BOLTZMANN, ZERO_CELSIUS_K

EMISSIVITY = 0.95  # of asphalt, water, ice and snow alike
FUSION_W_M2_PER_MM_H = 334e3 / HOUR
VAPORISATION_W_M2_PER_MM_H = 2.5e6 / HOUR
PSYCHROMETRIC_HPA_PER_K = 0.65
# The remaining values are empirical. Depths are of liquid water.
FREE_CONVECTION_PER_K = 0.12  # W/m²K, added for each kelvin by which the road is warmer than the air
_FULLY_WET_MM = 0.3  # a thinner film covers only part of the road, and evaporates more slowly
_RETAINED_WATER_MM = 0.5  # the texture holds this much, and the rest drains within the hour
_SPRAY_PER_HOUR = 0.1  # the fraction of the water, with its salt, that traffic removes
_DRY_SALT_LOSS_PER_HOUR = 0.03
_ICE_WEAR_PER_HOUR = 0.05
_SNOW_REMOVAL_PER_HOUR = 0.25  # by traffic and ploughs
_EPSILON = 1e-9
_UNLIMITED_MM = 1e6
_MIN_ARRAY_POINT_COUNT = 32
_OUTPUT_COUNT = 8
_BRINE = FREEZING_CURVES[Chemical.SODIUM_CHLORIDE]


class SurfaceForcing(NamedTuple):
    """What acts on the surface. Each array is [point, hour], at the end of the hour or summed over it."""

    absorbed_w_m2: Doubles  # radiation, traffic, the flux correction, and the heat that comes from below the layers
    air_temp_c: Doubles
    convection_w_m2_k: Doubles  # forced convection
    vapour_pressure_hpa: Doubles
    rain_mm: Doubles
    snow_mm: Doubles


class SurfaceStores(NamedTuple):
    """What lies on the road. Depths are of liquid water, and 1 mm is 1 kg/m²."""

    water_mm: Doubles
    ice_mm: Doubles
    snow_mm: Doubles
    salt_g_m2: Doubles


@dataclass(frozen=True, eq=False)
class SurfaceTrajectory:
    """The surface at the end of each hour. Each array is [point, hour]."""

    temp_c: Doubles
    stores: SurfaceStores
    evaporated_mm: Doubles  # negative for dew and hoar frost
    frozen_mm: Doubles  # negative for melting
    removed_mm: Doubles  # by drainage, traffic and ploughs


def integrate_surface(
    forcing: SurfaceForcing,
    initial_temp_c: Doubles,
    initial_modes_k: Doubles,
    initial_stores: SurfaceStores,
    mode_weights: Doubles,
    transmittance: float,
) -> SurfaceTrajectory:
    """Integrate the heat and mass balances of points that have the same layers.

    Parameters
    ----------
    forcing : SurfaceForcing
    initial_temp_c : ndarray, shape (point,)
        In °C.
    initial_modes_k : ndarray, shape (point, mode)
        The temperature profile, as the modes of `conduction`.
    initial_stores : SurfaceStores
        Of shape (point,).
    mode_weights, transmittance
        Those of a `ConductionResponse`. The weights may differ by point, as shape (point, mode).

    Returns
    -------
    SurfaceTrajectory
    """
    gains = MODE_GAIN * mode_weights + 0 * initial_modes_k
    initial = np.concatenate([[initial_temp_c, *initial_stores], (initial_modes_k * mode_weights).T, gains.T])
    steps, point_count = np.array(forcing), len(initial_temp_c)
    if point_count >= _MIN_ARRAY_POINT_COUNT:
        outputs = _integrate_hours(steps.transpose(2, 0, 1).copy(), initial, transmittance, np.minimum, np.maximum)
        series = np.array(outputs).reshape(-1, _OUTPUT_COUNT, point_count).transpose(1, 2, 0)
    else:
        outputs = []
        for point_steps, point_initial in zip(steps.transpose(1, 2, 0).tolist(), initial.T.tolist(), strict=True):
            outputs += _integrate_hours(point_steps, point_initial, transmittance, _select_smaller, _select_larger)
        series = np.fromiter(outputs, np.float64).reshape(point_count, steps.shape[2], _OUTPUT_COUNT).transpose(2, 0, 1)
    return SurfaceTrajectory(series[0], SurfaceStores(*series[1:5]), *series[5:])


# The interpreter inlines these calls, so they are faster than the built-in `min` and `max`.
def _select_smaller(first: float, second: float) -> float:
    return second if second < first else first


def _select_larger(first: float, second: float) -> float:
    return second if second > first else first


def _integrate_hours(
    steps: Iterable[Any], initial: Any, transmittance: float, minimum: Callable[..., Any], maximum: Callable[..., Any]
) -> list[Any]:
    """Return the fields of `SurfaceTrajectory` for each hour in turn. Values are floats, or arrays of shape (point,).

    `steps` has the `SurfaceForcing` of each hour. `initial` has the temperature, the stores, each mode's flux, and each
    mode's gain.
    """
    # The modes are unrolled, since a loop over them would take a third of the time.
    temp, water, ice, snow, salt, flux1, flux2, flux3, flux4, flux5, flux6, *gains = initial
    gain1, gain2, gain3, gain4, gain5, gain6 = gains
    decay1, decay2, decay3, decay4, decay5, decay6 = MODE_DECAY.tolist()
    storage, rise = sum(gains), 0.0
    quadratic, linear, eutectic_temp_c = _BRINE.quadratic, _BRINE.linear, _BRINE.eutectic_temp_c
    outputs: list[Any] = []
    for absorbed, air, convection, vapour, rain, snowfall in steps:
        # The temperature without latent heat, and the flux that would change it by 1 K.
        flux1, flux2 = (flux1 + gain1 * rise) * decay1, (flux2 + gain2 * rise) * decay2
        flux3, flux4 = (flux3 + gain3 * rise) * decay3, (flux4 + gain4 * rise) * decay4
        flux5, flux6 = (flux5 + gain5 * rise) * decay5, (flux6 + gain6 * rise) * decay6
        kelvin = temp + ZERO_CELSIUS_K
        emission_per_k = EMISSIVITY * STEFAN_BOLTZMANN * kelvin * kelvin * kelvin
        exchange = convection + FREE_CONVECTION_PER_K * maximum(temp - air, 0.0)
        stiffness = storage + transmittance + exchange + 4 * emission_per_k
        imbalance = absorbed - emission_per_k * kelvin + exchange * (air - temp) - transmittance * temp
        new_temp = temp + (imbalance - flux1 - flux2 - flux3 - flux4 - flux5 - flux6) / stiffness

        # Evaporation and condensation, by the analogy of heat and mass transfer.
        water, snow = water + rain, snow + snowfall
        total = water + ice + snow
        saturation = compute_vapour_pressure_hpa(new_temp) * ICE_SATURATION_RATIO_PER_K ** minimum(new_temp, 0.0)
        wetness = maximum(minimum(total / _FULLY_WET_MM, 1.0), vapour > saturation)
        flux_per_hpa = wetness * exchange / PSYCHROMETRIC_HPA_PER_K
        feedback = 1 + flux_per_hpa * saturation * MAGNUS_FACTOR / MAGNUS_TEMP_C / stiffness
        evaporated = minimum(flux_per_hpa * (saturation - vapour) / feedback / VAPORISATION_W_M2_PER_MM_H, total)
        new_temp = new_temp - evaporated * VAPORISATION_W_M2_PER_MM_H / stiffness
        sublimated = maximum(evaporated - water, 0.0)
        water = water - evaporated + sublimated

        # Freezing and melting move toward the liquid that the salt can hold, as far as the heat allows.
        brine_temp = minimum(maximum(new_temp, eutectic_temp_c), -_EPSILON)
        percent = (quadratic * brine_temp + linear) * brine_temp
        held = salt * (0.1 / percent - 0.001) * (new_temp > eutectic_temp_c) + _UNLIMITED_MM * (new_temp > 0)
        solid = ice + snow
        limit = abs(new_temp) * stiffness / FUSION_W_M2_PER_MM_H
        frozen = maximum(minimum(water - held, limit), -minimum(solid - sublimated, limit))
        new_temp = new_temp + (frozen - sublimated) * FUSION_W_M2_PER_MM_H / stiffness
        remaining = 1 + (minimum(frozen, 0.0) - sublimated) / (solid + _EPSILON)
        water, ice, snow = water - frozen, ice * remaining + maximum(frozen, 0.0), snow * remaining

        kept = minimum(water, _RETAINED_WATER_MM) * (1 - _SPRAY_PER_HOUR)
        salt = salt * (1 - _DRY_SALT_LOSS_PER_HOUR) * (kept + _EPSILON) / (water + _EPSILON)
        removed = water - kept + ice * _ICE_WEAR_PER_HOUR + snow * _SNOW_REMOVAL_PER_HOUR
        water, ice, snow = kept, ice * (1 - _ICE_WEAR_PER_HOUR), snow * (1 - _SNOW_REMOVAL_PER_HOUR)

        rise, temp = new_temp - temp, new_temp
        outputs += temp, water, ice, snow, salt, evaporated, frozen - sublimated, removed
    return outputs
