"""Combine the learnt 12-hour forecast with the heat balance, and continue it to the end of the weather run.

The learnt model sees the present in detail and the heat balance sees the coming weather, so their errors differ and a
weighted mean beats both. The weights are empirical.
"""

from typing import NamedTuple

import numpy as np

from roadice.models.domain.arrays import HALF, NAN, ONE, Floats, create_row, create_scalar, stack_columns
from roadice.models.domain.forecast import Event
from roadice.models.domain.horizon import DEFAULT_HORIZON
from roadice.models.domain.readings import SurfaceState
from roadice.models.inference.forecaster import Forecaster, RawPrediction
from roadice.models.outlook.outlook_model import HazardForecast
from roadice.models.outlook.physical_forecast import HOURLY_LEAD_INDICES, LEADS_H, PhysicalForecast, Series
from roadice.models.outlook.weather_axis import LONG_HOUR_COUNT, SHORT_HOUR_COUNT

_SHORT = slice(len(DEFAULT_HORIZON))
_KNOTS_H = (0, 1, 3, 6, 12)


def _interpolate_knots(*values: float) -> Floats:
    return create_row(np.interp(LEADS_H[_SHORT], _KNOTS_H, values))


# The weight of the heat balance in midwinter and under a high sun, by whether a run drives it. A model that is trained
# mostly on winters extrapolates to a high sun, and physics does not have to.
_WINTER_WEIGHTS = {
    True: _interpolate_knots(0.05, 0.2, 0.35, 0.5, 0.68),
    False: _interpolate_knots(0, 0.08, 0.08, 0.06, 0.02),
}
_SUMMER_WEIGHTS = {
    True: _interpolate_knots(0.1, 0.4, 0.65, 0.8, 0.9),
    False: _interpolate_knots(0.03, 0.1, 0.25, 0.42, 0.8),
}
_ERROR_CORRELATION = {True: create_scalar(0.6), False: create_scalar(0.9)}
# [1, Event, lead]: the outlook's weight with a run. That of ice and of a slippery road needs a precipitation forecast.
# Snow follows the weather, and ice more the road's own state.
_OUTLOOK_WEIGHTS = stack_columns(
    _interpolate_knots(0, 0, 0.3, 0.7, 1),
    create_row(np.interp(LEADS_H[_SHORT], (2, 6, 12), (0, 0.3, 0.7))),
    _interpolate_knots(0, 0.15, 0.4, 0.6, 0.85),
)
_HANDOVER_DECAY = np.exp((SHORT_HOUR_COUNT - LEADS_H[_SHORT.stop :]) / 12).astype(np.float32)
# [hour, lead]: interpolates a cumulative probability, from 0 at the issue time.
_HOURS_TO_LEADS = np.array(
    [np.interp(LEADS_H, np.arange(LONG_HOUR_COUNT + 1), basis) for basis in np.eye(LONG_HOUR_COUNT + 1)[1:]], np.float32
)
_FIRST_HOUR_PERSISTENCE = create_row(np.exp(-np.arange(LONG_HOUR_COUNT) / 2))
_MAX_PRESENCE_RATIO = create_scalar(3)
_EPSILON = create_scalar(1e-6)
_MIN_LIKELIEST_PROBABILITY = create_scalar(0.4)  # the rest is divided among dry, moist and wet
_MIN_SLUSH_C = create_scalar(-0.05)  # melting holds a road at 0 °C, give or take rounding
_MOIST_MM, _WET_MM, _MIN_SALT_G_M2 = map(create_scalar, (0.02, 0.2, 2))
_WATER_LIMITS_MM = np.array([_MOIST_MM, _WET_MM])
_STATES_BY_WATER = np.array([SurfaceState.DRY, SurfaceState.MOIST, SurfaceState.WET], dtype=np.float32)
_SALTED, _SLUSH, _SNOW, _ICE = map(
    create_scalar, (SurfaceState.SALTED, SurfaceState.SLUSH, SurfaceState.SNOW, SurfaceState.ICE)
)


class HourlyPrediction(NamedTuple):
    """The arrays of an `HourlyOutlook` for several issue times. The first axis is the row."""

    probability: Floats
    surface_state: Floats
    rain_mm: Floats
    snow_mm: Floats
    water_mm: Floats


def blend_correction(
    forecaster: Forecaster, raw: RawPrediction, correction: Floats, physical: PhysicalForecast
) -> Floats:
    """Add the heat balance to the correction of a raw prediction, from which the raw one can be recovered.

    Parameters
    ----------
    forecaster : Forecaster
    raw : RawPrediction
    correction : ndarray, shape (row, 2, lead)
        The shift in °C and the factor on the half-widths, from online correction.
    physical : PhysicalForecast

    Returns
    -------
    ndarray, shape (row, 2, lead)
    """
    has_weather, trajectory_c = physical.has_weather, raw.trajectory_c[..., 1:]
    winter = _WINTER_WEIGHTS[has_weather]
    weight = winter + physical.sun_strength * (_SUMMER_WEIGHTS[has_weather] - winter)
    learnt_weight = (ONE - weight) * forecaster.temperature_weight
    weight = ONE - learnt_weight
    shift_c = correction[:, 0] + weight * (physical.surface_temp_c[:, _SHORT] - trajectory_c[:, 0] - correction[:, 0])
    raw_width_c = (trajectory_c[:, 1] + trajectory_c[:, 2]) * HALF
    learnt_c, physical_c = learnt_weight * raw_width_c * correction[:, 1], weight * physical.half_width_c[:, _SHORT]
    covariance = _ERROR_CORRELATION[has_weather] * learnt_c * physical_c
    variance = learnt_c**2 + physical_c**2 + covariance + covariance
    return stack_columns(shift_c, variance**0.5 / raw_width_c)


def extend_temperatures(surface_temp_c: Floats, physical: PhysicalForecast) -> Floats:
    """Continue 12-hour quantiles with the heat balance, without a step.

    Parameters
    ----------
    surface_temp_c : ndarray, shape (row, QUANTILES, lead)
    physical : PhysicalForecast

    Returns
    -------
    ndarray, shape (row, QUANTILES, len(physical.horizon))
    """
    if not physical.has_weather:
        return surface_temp_c
    median_c, half_width_c = physical.surface_temp_c[:, _SHORT.stop - 1 :], physical.half_width_c[:, _SHORT.stop - 1 :]
    quantiles_c = stack_columns(median_c - half_width_c, median_c, median_c + half_width_c)
    later_c = quantiles_c[..., 1:] + (surface_temp_c[..., -1:] - quantiles_c[..., :1]) * _HANDOVER_DECAY
    return np.concatenate([surface_temp_c, np.sort(later_c, axis=1)], axis=2)


def blend_probabilities(
    forecaster: Forecaster,
    probability: Floats,
    frozen: Floats,
    physical: PhysicalForecast,
    hazards: HazardForecast,
) -> Floats:
    """Combine the forecaster's cumulative probabilities with the outlook's.

    Parameters
    ----------
    forecaster : Forecaster
    probability : ndarray, shape (row, Event, lead)
        To 12 hours.
    frozen : ndarray, shape (row, len(physical.horizon))
        The result of `compute_instant_freeze_probability` for the blended temperatures.
    physical : PhysicalForecast
    hazards : HazardForecast

    Returns
    -------
    ndarray, shape (row, Event, len(physical.horizon))
        Not yet constrained.
    """
    to_leads = _HOURS_TO_LEADS[: hazards.floor.shape[1], : len(physical.horizon)]
    outlook = np.concatenate([np.maximum.accumulate(frozen, axis=1)[:, None], hazards.cumulative @ to_leads], axis=1)
    weight, has_precipitation = _OUTLOOK_WEIGHTS, physical.has_precipitation[:, :SHORT_HOUR_COUNT]
    if not has_precipitation.all():
        fraction = has_precipitation.sum(axis=1, keepdims=True, dtype=np.float32) / SHORT_HOUR_COUNT
        weight = weight * stack_columns(0 * fraction + physical.has_weather, fraction, fraction)
    short_outlook = outlook[..., _SHORT].copy()
    blended = short_outlook + (ONE - weight) * forecaster.event_weights * (probability - short_outlook)
    if physical.has_weather:
        survival = ONE - outlook
        ratio = (ONE - blended[..., -1:]) / np.maximum(survival[..., _SHORT.stop - 1, None], _EPSILON)
        blended = np.concatenate([blended, ONE - ratio * survival[..., _SHORT.stop :]], axis=2)
    if np.count_nonzero(hazards.floor):
        floor = np.maximum.accumulate(hazards.floor, axis=1) @ to_leads
        blended[:, Event.ICE :] = np.maximum(blended[:, Event.ICE :], floor[:, None])
    return blended


def derive_hourly_prediction(
    probability: Floats, frozen: Floats, hourly_c: Floats, physical: PhysicalForecast, hazards: HazardForecast
) -> HourlyPrediction:
    """Derive the state during each hour, consistently with the issued cumulative probabilities.

    Parameters
    ----------
    probability : ndarray, shape (row, Event, len(physical.horizon))
    frozen : ndarray, shape (row, len(physical.horizon))
        As for `blend_probabilities`.
    hourly_c : ndarray, shape (row, hour)
        The median temperature at the end of each hour.
    physical : PhysicalForecast
    hazards : HazardForecast

    Returns
    -------
    HourlyPrediction
        An hour's probability is at most the cumulative one at its end, and at least that one's rise during the hour.
    """
    series, hour_count = physical.hourly, hazards.floor.shape[1]
    columns = HOURLY_LEAD_INDICES[:hour_count]
    cumulative, frozen = probability.take(columns, axis=2), frozen.take(columns, axis=1)
    frozen[:, 1:] = np.maximum(frozen[:, 1:], frozen[:, :-1])
    # The outlook's presence moves as blending moved its cumulative probability, unless the event is already present.
    ratio = np.minimum(cumulative[:, Event.ICE :] / (hazards.cumulative + _EPSILON), _MAX_PRESENCE_RATIO)
    odds = hazards.presence * np.where(cumulative[:, Event.ICE :, :1] == ONE, ONE, ratio)
    by_hazard = np.maximum(odds / (odds + ONE - hazards.presence + _EPSILON), hazards.floor[:, None])
    presence = np.concatenate([frozen[:, None], by_hazard], axis=1)
    least = cumulative[..., :1] * (_FIRST_HOUR_PERSISTENCE[:, :hour_count] * frozen)[:, None]
    least[..., 1:] = np.maximum(least[..., 1:], cumulative[..., 1:] - cumulative[..., :-1])
    presence = np.minimum(np.maximum(presence, least), cumulative)
    presence[..., 0] = cumulative[..., 0]  # known even without a temperature, if the event is present
    ice = presence[:, Event.ICE]
    slippery = presence[:, Event.SLIPPERY] = np.fmax(presence[:, Event.SLIPPERY], ice)

    water_mm = series[Series.WATER_MM] + series[Series.ICE_MM] + series[Series.SNOW_MM]
    state = _STATES_BY_WATER.take(_WATER_LIMITS_MM.searchsorted(water_mm))
    np.copyto(state, _SALTED, where=(water_mm > _MOIST_MM) & (series[Series.SALT_G_M2] > _MIN_SALT_G_M2))
    if np.count_nonzero(is_likely := slippery >= _MIN_LIKELIEST_PROBABILITY):
        frozen_state = np.where(ice + ice >= slippery, _ICE, np.where(hourly_c > _MIN_SLUSH_C, _SLUSH, _SNOW))
        np.copyto(state, frozen_state, where=is_likely)
    np.copyto(state, NAN, where=np.isnan(slippery + hourly_c))
    amounts_mm = np.where(physical.has_precipitation, series[Series.RAIN_MM : Series.SNOWFALL_MM + 1], NAN)
    return HourlyPrediction(presence, state, amounts_mm[0], amounts_mm[1], water_mm)
