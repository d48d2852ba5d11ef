"""What a section's being colder or warmer than its neighbouring stations means for its probabilities and state."""

import numpy as np
from scipy.special import ndtr

from roadice.models.domain.arrays import Floats, Indices
from roadice.models.domain.forecast import Event
from roadice.models.domain.readings import SurfaceState
from roadice.models.roads.station_fields import MEDIAN_INDEX, PointFields

# The probability that a freezing road becomes slippery, where no neighbour freezes to show it. These are assumptions.
_WET_ICING_PROBABILITY = 0.8
_DRY_ICING_PROBABILITY = 0.1
_UNKNOWN_WETNESS = 0.5
_PRIOR_WEIGHT = 0.1  # as a probability of freezing
_MIN_WATER_MM = 0.03
_MIN_SNOW_MM = 0.1
_MIN_SHIFT_C = 0.02
_MIN_SD_C = 0.3
_INTERVAL_SDS = 2.563  # the width of an 80% interval


def compute_wetness(surface_state: Floats, amounts_mm: Floats, hour_indices: Indices) -> Floats:
    """Return whether there is water that could freeze.

    Parameters
    ----------
    surface_state : ndarray, shape (station, hour)
    amounts_mm : ndarray, shape (station, 3, hour)
        Rain, snow and water on the road.
    hour_indices : ndarray of int, shape (hour + 1,)
        As in `PointFields`.

    Returns
    -------
    ndarray, shape (station, lead)
        At each lead, from the hour that ends with it or contains it: 1, 0, or NaN if unknown.
    """
    is_wet = (surface_state > SurfaceState.DRY) | (amounts_mm >= _MIN_WATER_MM).any(axis=1)
    wetness = np.where(is_wet | ~np.isnan(surface_state), is_wet, np.nan).astype(np.float32)
    return wetness[:, hour_indices[1:].searchsorted(np.arange(hour_indices[-1] + 1))]


def shift_probabilities(fields: PointFields, shift_c: Floats, wetness: Floats) -> None:
    """Adjust the neighbours' mean probabilities, in place, by how much a shift changes the probability of freezing.

    Parameters
    ----------
    fields : PointFields
        The temperatures include the shift, and the probabilities do not yet.
    shift_c, wetness : ndarray, shape (point, lead)
    """
    rows = np.flatnonzero((np.abs(shift_c) >= _MIN_SHIFT_C).any(axis=1))
    quantiles_c = fields.surface_temp_c[rows]
    medians_c = quantiles_c[:, MEDIAN_INDEX]
    sd_c = ((quantiles_c[:, -1] - quantiles_c[:, 0]) / _INTERVAL_SDS).clip(min=_MIN_SD_C)
    # [before or after the shift, point, lead]. An unknown temperature changes nothing.
    freezing = np.nan_to_num(ndtr(np.stack([shift_c[rows] - medians_c, -medians_c]) / sd_c))
    wet_share = np.nan_to_num(wetness[rows], nan=_UNKNOWN_WETNESS)
    icing = _DRY_ICING_PROBABILITY + (_WET_ICING_PROBABILITY - _DRY_ICING_PROBABILITY) * wet_share

    cumulative = _adjust_probability(fields.probability[rows], np.maximum.accumulate(freezing, axis=-1), icing)
    fields.probability[rows] = np.maximum.accumulate(cumulative, axis=-1)
    if fields.hourly_probability.size:
        starts, ends = fields.hour_indices[:-1], fields.hour_indices[1:]
        hourly_freezing = np.maximum(freezing[..., starts], freezing[..., ends])
        hourly = _adjust_probability(fields.hourly_probability[rows], hourly_freezing, icing[:, ends])
        fields.hourly_probability[rows] = hourly


def _adjust_probability(probability: Floats, freezing: Floats, prior_icing: Floats) -> Floats:
    """Scale each event down as freezing becomes less likely, or add the new freezing that finds water."""
    before, after = freezing[:, :, None]
    given_freezing = (probability + _PRIOR_WEIGHT * prior_icing[:, None]) / (probability[:, :1] + _PRIOR_WEIGHT)
    given_freezing[:, Event.FREEZE] = 1
    increased = probability + given_freezing.clip(max=1) * (after - before)
    decreased = probability * (after + _PRIOR_WEIGHT) / (before + _PRIOR_WEIGHT)
    adjusted: Floats = np.where(after > before, increased.clip(max=1), decreased)
    return adjusted


def reconcile_states(nearest_state: Floats, hourly_probability: Floats, snow_mm: Floats) -> Floats:
    """Return the nearest station's state, made slippery or wet where the section's own probability disagrees.

    Parameters
    ----------
    nearest_state, snow_mm : ndarray, shape (section, hour)
    hourly_probability : ndarray, shape (section, Event, hour)

    Returns
    -------
    ndarray, shape (section, hour)
        Values of SurfaceState; NaN where the probability is unknown.
    """
    slippery = hourly_probability[:, Event.SLIPPERY]
    is_likely, is_slippery = slippery >= 0.5, nearest_state >= SurfaceState.SLUSH
    state = nearest_state.copy()
    state[is_slippery & ~is_likely] = SurfaceState.WET
    state[is_likely & ~is_slippery] = SurfaceState.ICE
    is_snowy = (snow_mm >= _MIN_SNOW_MM) | (hourly_probability[:, Event.ICE] < slippery / 2)
    state[is_likely & ~is_slippery & is_snowy] = SurfaceState.SNOW
    state[np.isnan(slippery)] = np.nan
    return state
