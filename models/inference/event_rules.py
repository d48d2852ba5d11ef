"""Event probabilities from temperature and moisture alone, for a forecaster that has learnt from little or no ice.

The forms are heuristics, and every coefficient is empirical unless its comment gives a derivation.
"""

import numpy as np

from roadice.models.domain.arrays import ZERO, Floats, Mask, compute_logistic, create_scalar, stack_columns
from roadice.models.domain.forecast import Cause, Conditions
from roadice.models.domain.horizon import TRAJECTORY_LEADS_H
from roadice.models.domain.readings import Precipitation, SurfaceState
from roadice.models.features.model_input import ModelInput

_LEADS_H = TRAJECTORY_LEADS_H[1:]

_LOGIT_10 = create_scalar(-np.log(9))  # the log-odds of the 10th percentile
_SENSOR_ROUNDING_C = create_scalar(0.05)  # half of the 0.1 °C resolution of road sensors
_BETWEEN_LEADS_DIP = create_scalar(0.2)  # how far the temperature may dip between two leads, in lower half-widths
_MIN_HALF_WIDTH_C = create_scalar(0.01)

_DRYING_TIME_H = 12
_BACKGROUND_DAMPNESS = 0.15  # the probability of a damp road once its present state says nothing
_DAMPNESS_PERSISTENCE = np.exp(-_LEADS_H / _DRYING_TIME_H)
_NEW_DAMPNESS = _BACKGROUND_DAMPNESS * (1 - _DAMPNESS_PERSISTENCE)
# Salt, traffic and ground heat keep many damp roads clear below 0 °C, and ice takes time to form.
_MAX_ICE_FRACTION, _ICE_FORMATION_TIME_H = 0.5, 2
_ICE_FORMATION = _MAX_ICE_FRACTION * -np.expm1(-_LEADS_H / _ICE_FORMATION_TIME_H)
_SALT_FAILURE_DEPTH_C = 12  # this far below 0 °C, roads that stay clear in light frost have no advantage left

_MAX_SNOW_FRACTION, _SNOW_SETTLING_TIME_H = 0.6, 1.5
_SNOW_SETTLING = _MAX_SNOW_FRACTION * -np.expm1(-_LEADS_H / _SNOW_SETTLING_TIME_H)
_MAX_SNOW_SETTLING_C = 2.5  # snow melts on a warmer road

_CONDENSATION_MARGIN_C = 1  # a road this close to the dew point may collect hoar frost


def compute_freeze_probability(surface_temp_c: Floats, *, between_leads: bool = True) -> Floats:
    """Compute the cumulative probability that the surface reaches 0 °C.

    Errors are taken as logistic on each side of the median, and as fully correlated between leads.

    Parameters
    ----------
    surface_temp_c : ndarray, shape (row, QUANTILES, lead)
        The 10th, 50th and 90th percentiles of the surface temperature, in °C.
    between_leads : bool, default True
        Whether to allow for sensor rounding and for a dip to 0 °C between two leads. Without that, the result is
        the lowest probability that is consistent with the quantiles.

    Returns
    -------
    ndarray, shape (row, lead)
    """
    return np.maximum.accumulate(
        compute_instant_freeze_probability(surface_temp_c, between_leads=between_leads), axis=1
    )


def compute_instant_freeze_probability(surface_temp_c: Floats, *, between_leads: bool = True) -> Floats:
    """Compute the probability that the surface is at or below 0 °C at each lead.

    Parameters
    ----------
    surface_temp_c, between_leads
        As for `compute_freeze_probability`.

    Returns
    -------
    ndarray, shape (row, lead)
    """
    low_c, median_c, high_c = surface_temp_c[:, 0], surface_temp_c[:, 1], surface_temp_c[:, 2]
    lower_width_c = median_c - low_c
    margin_c = median_c - _SENSOR_ROUNDING_C - _BETWEEN_LEADS_DIP * lower_width_c if between_leads else median_c
    half_width_c = np.where(margin_c > ZERO, lower_width_c, high_c - median_c)
    return compute_logistic(_LOGIT_10 * margin_c / np.maximum(half_width_c, _MIN_HALF_WIDTH_C))


def compute_ice_probability(freeze_probability: Floats, dampness: Floats, is_frozen: Mask) -> Floats:
    """Compute the cumulative probability of ice as the product of those of freezing, water and ice formation.

    Parameters
    ----------
    freeze_probability : ndarray, shape (row, lead)
        The cumulative probability that the surface reaches 0 °C.
    dampness : ndarray, shape (row,)
        The probability that the road is damp at the issue time. Its weight decays with the lead.
    is_frozen : ndarray of bool, shape (row,)
        Whether the surface is at or below 0 °C at the issue time.

    Returns
    -------
    ndarray, shape (row, lead)
    """
    water_probability = dampness[:, None] * _DAMPNESS_PERSISTENCE + _NEW_DAMPNESS
    freeze_probability = np.where(is_frozen[:, None], 1, freeze_probability)
    return np.maximum.accumulate(freeze_probability * water_probability * _ICE_FORMATION, axis=1)


def compute_snow_probability(snowfall: Floats, surface_now_c: Floats) -> Floats:
    """Compute the cumulative probability that falling snow settles on the road.

    Parameters
    ----------
    snowfall : ndarray, shape (row,)
        How steadily it has been snowing at or near the station, from 0 to 1.
    surface_now_c : ndarray, shape (row,)
        The surface temperature at the issue time, in °C.

    Returns
    -------
    ndarray, shape (row, lead)
    """
    coldness = np.minimum(np.maximum(_MAX_SNOW_SETTLING_C - surface_now_c, 0) / _MAX_SNOW_SETTLING_C, 1)
    return np.asarray((snowfall * coldness)[:, None] * _SNOW_SETTLING)


def compute_rule_probabilities(
    inputs: ModelInput, surface_temp_c: Floats, surface_now_c: Floats, ice_rule_factor: float = 1
) -> Floats:
    """Compute the cumulative probability of each event by this module's rules.

    Parameters
    ----------
    inputs : ModelInput
        Gives the dampness and the snowfall.
    surface_temp_c : ndarray, shape (row, QUANTILES, lead)
        The quantiles of the surface temperature, in °C.
    surface_now_c : ndarray, shape (row,)
        The surface temperature at the issue time, in °C.
    ice_rule_factor : float, default 1
        A factor of at most 1 on the probability of ice at 0 °C. It rises to 1 in hard frost.

    Returns
    -------
    ndarray, shape (row, Event, lead)
    """
    freeze = compute_freeze_probability(surface_temp_c)
    frost_depth_c = np.maximum(-surface_temp_c[:, 1], 0)
    ice_factor = np.minimum(ice_rule_factor + frost_depth_c / _SALT_FAILURE_DEPTH_C, 1)
    ice = compute_ice_probability(freeze, inputs.dampness, surface_now_c <= 0) * ice_factor
    return stack_columns(freeze, ice, ice + (1 - ice) * compute_snow_probability(inputs.snowfall, surface_now_c))


def infer_cause(conditions: Conditions, min_surface_temp_c: float, is_snowing_nearby: bool) -> Cause:
    """Infer how a road would most likely become slippery.

    Parameters
    ----------
    conditions : Conditions
        The latest valid readings.
    min_surface_temp_c : float
        The lowest median of the forecast surface temperature, in °C.
    is_snowing_nearby : bool
        Whether neighbouring stations report snowfall.

    Returns
    -------
    Cause
    """
    precipitation, state = conditions.precipitation or Precipitation.NONE, conditions.surface_state
    is_frozen = conditions.surface_temp_c is not None and conditions.surface_temp_c <= 0
    is_liquid = precipitation in (Precipitation.DRIZZLE, Precipitation.RAIN)
    if precipitation is Precipitation.FREEZING_RAIN or (is_frozen and is_liquid):
        return Cause.FREEZING_RAIN
    if precipitation >= Precipitation.HAIL or state in (SurfaceState.SNOW, SurfaceState.SLUSH):
        return Cause.SNOW
    if state is SurfaceState.FROST:
        return Cause.HOAR_FROST
    if is_snowing_nearby and state is not SurfaceState.ICE:
        return Cause.SNOW
    if precipitation > Precipitation.FOG or state not in (None, SurfaceState.DRY):
        return Cause.WET_FREEZING
    dew_point_c = conditions.dew_point_c
    is_condensing = dew_point_c is not None and dew_point_c > min_surface_temp_c - _CONDENSATION_MARGIN_C
    return Cause.HOAR_FROST if is_condensing or state is SurfaceState.DRY else Cause.WET_FREEZING
