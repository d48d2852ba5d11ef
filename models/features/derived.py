"""Quantities derived from the features, for the physical rules and the model. All constants are empirical."""

import numpy as np

from roadice.models.domain.arrays import HOUR, ONE, ZERO, Floats, create_scalar
from roadice.models.domain.horizon import TRAJECTORY_LEADS_H
from roadice.models.features.feature_matrix import FEATURE_NAMES, SOLAR_OFFSETS_S
from roadice.models.features.lag_features import LagFeatures
from roadice.models.features.signals import DAMP_AFTER_PRECIPITATION_S, Signal

_SOLAR_COLUMNS = slice(FEATURE_NAMES.index("sun 0"), FEATURE_NAMES.index("sun 0") + len(SOLAR_OFFSETS_S))
_WIND_EXCESS_COLUMN = FEATURE_NAMES.index("regional wind 0")
_SOLAR_RESPONSE_LAGS_H = np.array([0.5, 1.5, 3])  # a road responds to the mean sunshine at these times before a lead
_SOLAR_SAMPLE_OFFSETS_S = (TRAJECTORY_LEADS_H - _SOLAR_RESPONSE_LAGS_H[:, None]) * HOUR
# [SOLAR_OFFSETS_S, TRAJECTORY_LEADS_H]: interpolates the solar features at those times and averages them.
_SOLAR_RESPONSE_WEIGHTS = np.array(
    [np.interp(_SOLAR_SAMPLE_OFFSETS_S, SOLAR_OFFSETS_S, basis).mean(axis=0) for basis in np.eye(len(SOLAR_OFFSETS_S))],
    dtype=np.float32,
)
_SOLAR_CHANGE_WEIGHTS = _SOLAR_RESPONSE_WEIGHTS - _SOLAR_RESPONSE_WEIGHTS[:, :1]

# The dampness for each type of evidence.
_REPORTED_DRY_DAMPNESS = create_scalar(0.03)
_INFERRED_DRY_DAMPNESS = create_scalar(0.3)  # no state sensor, but the dew point and precipitation are measured
_CONDENSATION_DAMPNESS = create_scalar(0.6)
_PRECIPITATION_DAMPNESS = create_scalar(0.8)
_DAMP_AFTER_PRECIPITATION_H = create_scalar(DAMP_AFTER_PRECIPITATION_S / HOUR)
_CONDENSATION_MARGIN_C = create_scalar(0.5)  # condensation is assumed from this far above the dew point


def compute_solar_forcing_change(features: Floats) -> Floats:
    """Compute the change in the clear-sky solar forcing of a road from the issue time to each lead.

    Parameters
    ----------
    features
        Shape [time, FEATURE_NAMES], from `build_features`.

    Returns
    -------
    Floats
        Shape [time, TRAJECTORY_LEADS_H], in units of the sine of the solar elevation.
    """
    sun = features[:, _SOLAR_COLUMNS].astype(np.float32)
    return np.asarray(sun.dot(_SOLAR_CHANGE_WEIGHTS))


def get_wind_excess(features: Floats) -> Floats:
    """Return how far the square root of the region's wind speed is above a typical one's.

    Parameters
    ----------
    features
        Shape [time, FEATURE_NAMES], from `build_features`.

    Returns
    -------
    Floats
        Shape [time, 1]. 0 where no neighbour measures the wind.
    """
    excess = features[:, _WIND_EXCESS_COLUMN, None].astype(np.float32)
    return np.where(np.isnan(excess), 0, excess)


def estimate_dampness(lag_features: LagFeatures) -> Floats:
    """Estimate the probability that there is water on the road. A road is wet unless a sensor shows otherwise.

    Parameters
    ----------
    lag_features
        The station's lag features.

    Returns
    -------
    Floats
        Shape [time], from 0 to 1.
    """
    current, hours_since = lag_features.current_values.T, lag_features.hours_since.T
    without_state = np.where(np.isnan(current[Signal.DEW] + current[Signal.RAINING]), ONE, _INFERRED_DRY_DAMPNESS)
    with_state = np.where(current[Signal.DRY] == ONE, _REPORTED_DRY_DAMPNESS, ONE)
    from_state = np.where(np.isnan(current[Signal.DRY]), without_state, with_state)
    hours_since_precip = np.fmin(hours_since[Signal.RAINING], hours_since[Signal.SNOWING])
    has_recent_precip = hours_since_precip <= _DAMP_AFTER_PRECIPITATION_H
    is_condensing = current[Signal.DEW] > np.fmin(current[Signal.SURFACE], current[Signal.AIR]) - _CONDENSATION_MARGIN_C
    from_weather = np.where(
        has_recent_precip, _PRECIPITATION_DAMPNESS, np.where(is_condensing, _CONDENSATION_DAMPNESS, ZERO)
    )
    return np.maximum(from_state, from_weather)
