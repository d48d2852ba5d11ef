"""Coupling: the flux that the heat balance lacked in order to match the station's readings, carried into the future.

The readings give the flux that was conducted into the road in each past hour, and the weather gives the flux that
should have been. Their difference is split into parts that persist for different times. The constants are empirical.
"""

from typing import NamedTuple

import numpy as np

from roadice.models.domain.arrays import Doubles, Mask
from roadice.models.physics.atmosphere import Atmosphere
from roadice.models.physics.timeline import AGE_H, FUTURE, LEAD_H, MAX_RUN_DELAY_H, PAST, PAST_HOURS, RECENCY_WEIGHTS

# An offset stands for ground heat, traffic and sensor bias, and a gain on the sunshine for shade and albedo.
_OFFSET_PRIOR_WEIGHT, _OFFSET_DECAY = 14, np.exp(-LEAD_H / 130)
_GAIN_PRIOR_WEIGHT_WITH_SKY, _GAIN_PRIOR_WEIGHT, _GAIN_DECAY = 45 * 100**2, 3 * 100**2, np.exp(-LEAD_H / 45)
_UNKNOWN_SKY_WEIGHT = 0.2  # of a past hour without a cloud forecast, if the future has one
# Without a cloud forecast, the last hours show the cloud: a clearing adds sunshine and takes long-wave radiation.
_CLEARING_SHORTWAVE_FRACTION, _CLEARING_LONGWAVE_W_M2 = 0.7, 85
_CLEARING_WEIGHTS, _CLEARING_PRIOR_WEIGHT, _CLEARING_DECAY = np.exp(-AGE_H / 3), 1000, np.exp(-LEAD_H / 19)
_MIN_CLEARING, _MAX_CLEARING = -0.4, 0.8
# What remains of the latest residual fades within hours.
_LATEST_WEIGHTS, _LATEST_PRIOR_WEIGHT, _LATEST_DECAY = np.exp(-AGE_H / 0.7), 0.1, np.exp(-LEAD_H / 3)
# [PAST, FUTURE]: each earlier day's residual at the same hour recurs in part.
_DAILY_RECURRENCE = 0.07 * ((AGE_H[:, None] + LEAD_H) % 24 == 0)
_MAX_RESIDUAL_W_M2 = 400  # a larger one comes from a sensor fault


class FluxCorrection(NamedTuple):
    """In W/m², positive into the road."""

    total: Doubles  # [row, FUTURE]
    from_clearing: (
        Doubles  # [row, FUTURE]: the part that is due to less cloud than was assumed, which the air feels too
    )
    unexplained: Doubles  # [row, 1]: the mean size of the past residuals that no part accounts for


def compute_flux_correction(residual_w_m2: Doubles, is_measured: Mask, atmosphere: Atmosphere) -> FluxCorrection:
    """Extrapolate the past residuals of the heat balance.

    Parameters
    ----------
    residual_w_m2 : ndarray, shape (row, PAST)
        The conducted flux minus the modelled net flux.
    is_measured : ndarray of bool, shape (row, PAST)
        Where the residual rests on readings.
    atmosphere : Atmosphere

    Returns
    -------
    FluxCorrection
    """
    residual = np.minimum(np.maximum(residual_w_m2, -_MAX_RESIDUAL_W_M2), _MAX_RESIDUAL_W_M2) * is_measured
    has_sky, sun = atmosphere.is_sky_forecast[:, PAST_HOURS + MAX_RUN_DELAY_H, None], atmosphere.shortwave_w_m2[:, PAST]
    weights = is_measured * np.where(has_sky > atmosphere.is_sky_forecast[:, PAST], _UNKNOWN_SKY_WEIGHT, 1)
    weighted_sun = weights * sun
    products = np.array([weights, weighted_sun, weighted_sun * sun, weights * residual, weighted_sun * residual])
    weight_sum, sun_sum, sun_squares, residual_sum, cross_sum = products @ RECENCY_WEIGHTS[:, None]
    weight_sum += _OFFSET_PRIOR_WEIGHT
    sun_squares += np.where(has_sky, _GAIN_PRIOR_WEIGHT_WITH_SKY, _GAIN_PRIOR_WEIGHT)
    gain = (weight_sum * cross_sum - sun_sum * residual_sum) / (weight_sum * sun_squares - sun_sum * sun_sum)
    offset = (residual_sum - gain * sun_sum) / weight_sum
    residual = (residual - offset - gain * sun) * is_measured

    sensitivity = _CLEARING_SHORTWAVE_FRACTION * atmosphere.clear_shortwave_w_m2 - _CLEARING_LONGWAVE_W_M2
    past_sensitivity = sensitivity[:, PAST] * is_measured
    covariance, variance = np.array([residual, past_sensitivity]) * past_sensitivity @ _CLEARING_WEIGHTS[:, None]
    clearing = np.minimum(covariance / (variance + _CLEARING_PRIOR_WEIGHT), _MAX_CLEARING)
    clearing = np.maximum(clearing, _MIN_CLEARING) * ~has_sky
    from_clearing = clearing * sensitivity[:, FUTURE] * _CLEARING_DECAY

    latest = (residual - clearing * past_sensitivity) @ _LATEST_WEIGHTS
    latest /= is_measured @ _LATEST_WEIGHTS + _LATEST_PRIOR_WEIGHT
    total = offset * _OFFSET_DECAY + gain * atmosphere.shortwave_w_m2[:, FUTURE] * _GAIN_DECAY + from_clearing
    total += latest[:, None] * _LATEST_DECAY + (residual * weights) @ _DAILY_RECURRENCE
    unexplained = (abs(residual) * weights @ RECENCY_WEIGHTS)[:, None] / weight_sum
    return FluxCorrection(total, from_clearing, unexplained)
