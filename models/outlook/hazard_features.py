"""What makes a road slippery in a given hour: the inputs of the hazard model. The constants are empirical.

A model file lists the features by name, so never change what one means: add another.
"""

from enum import IntEnum, auto
from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from roadice.models.domain.arrays import (
    FORWARD_FILL_LIMIT_S,
    HALF,
    HOUR,
    ONE,
    ZERO,
    Floats,
    Timestamps,
    compute_logistic,
    create_row,
    create_scalar,
)
from roadice.models.domain.forecast import Event
from roadice.models.features.model_input import ModelInput
from roadice.models.features.signals import Signal, Signals
from roadice.models.outlook.physical_forecast import PhysicalForecast, Series
from roadice.models.outlook.weather_axis import LONG_HOUR_COUNT


class _Factor(IntEnum):
    """A series over the hours. Adjacent members are computed together."""

    ONE = 0
    FAST_DECAY = auto()
    SLOW_DECAY = auto()
    # The fields of RoadEvidence.
    SNOWFALL = auto()
    DAMPNESS = auto()
    HAS_ICE = auto()
    IS_SLIPPERY = auto()
    ICE_FRACTION = auto()
    SLIPPERY_FRACTION = auto()
    UNCERTAINTY = auto()
    # The probabilities of a road below each of _FROST_AND_SNOW_LIMITS_C.
    FROST = auto()
    CHILL = auto()
    # Amounts, saturated at 1.
    ANY_SNOW = auto()
    HEAVY_SNOW = auto()
    EARLIER_SNOW = auto()
    RAIN = auto()
    MOISTURE = auto()
    ICE_STORE = auto()
    SNOW_STORE = auto()
    SALT_STORE = auto()
    # Differences of temperature, saturated at -1 and 1.
    ROAD_OVER_AIR = auto()
    DRY_AIR = auto()
    COOLING = auto()
    WARMTH = auto()  # minus the log-probability of a road near or below 0 °C
    DEEP_FROST = auto()
    NEW_FROST = auto()  # a road that was above 0 °C in the last hours
    WIND = auto()


# Each feature is a product.
_FEATURE_FACTORS = {
    "constant": [],
    "first hours": [_Factor.FAST_DECAY],  # ice takes time to form
    "warmth": [_Factor.WARMTH],
    "deep frost": [_Factor.DEEP_FROST],
    "new frost": [_Factor.NEW_FROST],
    "road over air": [_Factor.ROAD_OVER_AIR],
    "dry air": [_Factor.DRY_AIR],
    "cooling": [_Factor.COOLING],
    "any snowfall": [_Factor.ANY_SNOW, _Factor.CHILL],
    "heavy snowfall": [_Factor.HEAVY_SNOW, _Factor.CHILL],
    "wind": [_Factor.WIND],
    "drifting snow": [_Factor.WIND, _Factor.ANY_SNOW, _Factor.CHILL],
    "earlier snowfall": [_Factor.EARLIER_SNOW, _Factor.FROST],  # which has brought out the ploughs
    "rain on frozen road": [_Factor.RAIN, _Factor.FROST],
    "water on frozen road": [_Factor.MOISTURE, _Factor.FROST],
    "ice store": [_Factor.ICE_STORE],
    "snow store": [_Factor.SNOW_STORE],
    "salt store": [_Factor.SALT_STORE],
    "snowing now": [_Factor.SNOWFALL, _Factor.FAST_DECAY, _Factor.CHILL],
    "damp now": [_Factor.DAMPNESS, _Factor.SLOW_DECAY, _Factor.FROST],
    # On a road that has not yet been seen to stay clear in frost, so may be unsalted.
    "damp now, unproven": [_Factor.DAMPNESS, _Factor.SLOW_DECAY, _Factor.FROST, _Factor.UNCERTAINTY],
    "ice now": [_Factor.HAS_ICE, _Factor.FAST_DECAY],
    "slippery now": [_Factor.IS_SLIPPERY, _Factor.FAST_DECAY],
    "slippery now, lasting": [_Factor.IS_SLIPPERY, _Factor.SLOW_DECAY, _Factor.CHILL],
    "ice lately": [_Factor.ICE_FRACTION],
    "slippery lately": [_Factor.SLIPPERY_FRACTION],
}
HAZARD_FEATURES = tuple(_FEATURE_FACTORS)
_FACTOR_INDICES = np.array(list(zip_longest(*_FEATURE_FACTORS.values(), fillvalue=_Factor.ONE)))
_LEADS_H = np.arange(1, LONG_HOUR_COUNT + 1, dtype=np.float32)
_LAGS_H = _LEADS_H - _LEADS_H[:, None]
_TEMP_SCALE_C = create_row(0.25 + 0.25 * _LEADS_H**0.45)  # of the logistic distribution of the temperature's error
# [hour, hour]. The timing of precipitation is less certain at longer leads.
_TIMING_KERNEL = np.exp(-0.5 * (_LAGS_H / (1 + _LEADS_H / 24)) ** 2)
_TIMING_KERNEL /= _TIMING_KERNEL.sum(axis=0)
_MEMORY_H = 6
_MEMORY_KERNEL = (1 - np.exp(np.float32(-1 / _MEMORY_H))) * np.exp(-abs(_LAGS_H) / _MEMORY_H) * (_LAGS_H >= 0)
_MEMORY_DECAY = np.exp(-_LEADS_H / _MEMORY_H)
_CONSTANT_FACTORS = np.array([[np.exp(-_LEADS_H / hours)] for hours in (np.inf, 2.5, 12)])
_DIFFERENCE_SCALES_C = np.array([3, 3, 1], dtype=np.float32)[:, None, None]
_MIN_FROST, _MAX_FROST_DEPTH_C, _MAX_WIND_M_S = map(create_scalar, (0.01, 8, 12))
_UNIT = create_scalar(5)  # of the depth of frost in °C, and of the wind in m/s
_FROST_AND_SNOW_LIMITS_C = np.array([0.1, 1.5], dtype=np.float32)[:, None, None]  # snow settles a little above 0 °C
_HALF_SATURATION_MM = np.array([0.02, 0.3, 0.05, 0.1, 0.1, 0.1, 0.1, 5], dtype=np.float32)[:, None, None]
_HISTORY_OFFSETS_S = HOUR * np.arange(-119, 1)[None]
_UNCERTAINTY_HALF_LIFE_H = create_scalar(3)
_HISTORY_SIGNALS = (Signal.FROZEN, Signal.ICE, Signal.SLIPPERY)
_HISTORY_PRIOR_HOURS = create_scalar(10)
_HISTORY_PRIOR_COUNTS = _HISTORY_PRIOR_HOURS * np.array([[0.04], [0.1]], dtype=np.float32)


class RoadEvidence(NamedTuple):
    """What the station's own sensors say about slipperiness. Each array is [row, 1]."""

    surface_temp_c: Floats
    snowfall: Floats
    dampness: Floats
    has_ice: Floats
    is_slippery: Floats
    ice_fraction: Floats  # the square root of the fraction of the last five days' frozen hours
    slippery_fraction: Floats
    uncertainty: Floats  # of those fractions: 1 if no state was seen in a frozen hour, and near 0 after a few


def gather_evidence(signals: Signals, inputs: ModelInput, timestamps: Timestamps) -> RoadEvidence:
    """Summarise a station's present state, and how readily it has become slippery.

    Parameters
    ----------
    signals : Signals
    inputs : ModelInput
    timestamps : ndarray of int, shape (row,)
        The issue times.

    Returns
    -------
    RoadEvidence
    """
    times = timestamps[:, None] + _HISTORY_OFFSETS_S
    indices = signals.times.searchsorted(times, side="right") - 1
    history = np.array([signals.values[signal].take(indices) for signal in _HISTORY_SIGNALS])
    is_counted = (times - signals.times.take(indices) <= FORWARD_FILL_LIMIT_S) & ~np.isnan(history[1])
    hour_counts = np.vecdot((history == ONE).astype(np.float32), is_counted.astype(np.float32))
    fractions = (hour_counts[1:] + _HISTORY_PRIOR_COUNTS) / (hour_counts[0] + _HISTORY_PRIOR_HOURS)
    current, roots = inputs.current_events[:, 0].T == ONE, np.sqrt(np.minimum(fractions, ONE))
    columns = [
        *(inputs.reference_temp_c, inputs.snowfall, inputs.dampness, current[Event.ICE], current[Event.SLIPPERY]),
        *(roots[0], roots[1], HALF ** (hour_counts[0] / _UNCERTAINTY_HALF_LIFE_H)),
    ]
    return RoadEvidence(*np.array(columns, dtype=np.float32)[..., None])


def compute_frost_probability(surface_temp_c: Floats, limit_c: Floats) -> Floats:
    """Compute the probability that the road is colder than a limit.

    Parameters
    ----------
    surface_temp_c : ndarray, shape (row, hour)
        The median forecast for the end of each hour.
    limit_c : ndarray, shape () or (limit, 1, 1)

    Returns
    -------
    ndarray, shape (row, hour) or (limit, row, hour)
    """
    return compute_logistic((limit_c - surface_temp_c) / _TEMP_SCALE_C[:, : surface_temp_c.shape[1]])


def build_hazard_features(physical: PhysicalForecast, surface_temp_c: Floats, evidence: RoadEvidence) -> Floats:
    """Build the features of each hour after each issue time.

    Parameters
    ----------
    physical : PhysicalForecast
    surface_temp_c : ndarray, shape (row, hour)
        The best forecast for the end of each hour.
    evidence : RoadEvidence

    Returns
    -------
    ndarray, shape (HAZARD_FEATURES, row, hour)
        Each is of order 1.
    """
    series, hours = physical.hourly, slice(surface_temp_c.shape[1])
    memory, air_c = _MEMORY_KERNEL[hours, hours], series[Series.AIR_TEMP_C]
    factors = np.empty((len(_Factor), *surface_temp_c.shape), dtype=np.float32)
    factors[: _Factor.SNOWFALL] = _CONSTANT_FACTORS[..., hours]
    factors[_Factor.SNOWFALL : _Factor.FROST] = evidence[1:]
    factors[_Factor.FROST : _Factor.ANY_SNOW] = compute_frost_probability(surface_temp_c, _FROST_AND_SNOW_LIMITS_C)
    frost, chill = factors[_Factor.FROST], factors[_Factor.CHILL]

    timed_mm = series[Series.RAIN_MM : Series.SNOWFALL_MM + 1] @ _TIMING_KERNEL[hours, hours]
    ice_mm, snow_mm, earlier_mm = series[Series.ICE_MM], series[Series.SNOW_MM], series[Series.SNOWFALL_MM].dot(memory)
    moisture_mm, salt_g_m2 = series[Series.WATER_MM] + ice_mm + snow_mm, series[Series.SALT_G_M2]
    amounts = np.array([timed_mm[1], timed_mm[1], earlier_mm, timed_mm[0], moisture_mm, ice_mm, snow_mm, salt_g_m2])
    factors[_Factor.ANY_SNOW : _Factor.ROAD_OVER_AIR] = amounts / (amounts + _HALF_SATURATION_MM)

    previous_c = np.concatenate([evidence.surface_temp_c, surface_temp_c[:, :-1]], axis=1)
    differences_c = np.array([surface_temp_c - air_c, air_c - series[Series.DEW_POINT_C], previous_c - surface_temp_c])
    factors[_Factor.ROAD_OVER_AIR : _Factor.WARMTH] = np.tanh(differences_c / _DIFFERENCE_SCALES_C)
    earlier_frost = frost.dot(memory) + np.where(evidence.surface_temp_c < ZERO, _MEMORY_DECAY[hours], ZERO)
    factors[_Factor.WARMTH] = -HALF * np.log((frost + _MIN_FROST) * (chill + _MIN_FROST))
    factors[_Factor.DEEP_FROST] = np.minimum(np.maximum(-ONE - surface_temp_c, ZERO), _MAX_FROST_DEPTH_C) / _UNIT
    factors[_Factor.NEW_FROST] = np.maximum(frost - earlier_frost, ZERO)
    factors[_Factor.WIND] = np.minimum(series[Series.WIND_SPEED_M_S], _MAX_WIND_M_S) / _UNIT
    first, second, third, fourth = factors.take(_FACTOR_INDICES, axis=0)
    return np.asarray(first * second * third * fourth)
