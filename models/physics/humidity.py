"""Conversion between measures of atmospheric humidity."""

import math

import numpy as np

from roadice.models.domain.arrays import Doubles, Floats

# The coefficients of the Magnus formula over liquid water, from the WMO's guide to instruments (WMO-No. 8).
MAGNUS_FACTOR = 17.62
MAGNUS_TEMP_C = 243.12
MAGNUS_PRESSURE_HPA = 6.112
# Saturation over ice is that over water times this to the power of the temperature in °C: 0.908 at -10 °C.
ICE_SATURATION_RATIO_PER_K = 1.00975


def compute_dew_point_c(air_temp_c: Floats, humidity_pct: Floats) -> Floats:
    """Compute the dew point over liquid water by inverting the Magnus formula.

    The saturation vapour pressure at `t` °C is proportional to ``exp(MAGNUS_FACTOR * t / (MAGNUS_TEMP_C + t))``.
    Air at 20 °C and 50% has a dew point of 9.26 °C.

    Parameters
    ----------
    air_temp_c
        Air temperature in °C, of any shape.
    humidity_pct
        Relative humidity in percent, above 0, of the same shape.

    Returns
    -------
    Floats
        Dew point in °C, of the same shape. NaN where either input is NaN.
    """
    log_pressure_ratio = np.log(humidity_pct / 100) + MAGNUS_FACTOR * air_temp_c / (MAGNUS_TEMP_C + air_temp_c)
    return np.asarray(MAGNUS_TEMP_C * log_pressure_ratio / (MAGNUS_FACTOR - log_pressure_ratio), dtype=np.float32)


def compute_vapour_pressure_hpa[T: (float, Doubles)](dew_point_c: T) -> T:
    """Compute the saturation vapour pressure over liquid water by the Magnus formula.

    Parameters
    ----------
    dew_point_c : float or ndarray
        In °C.

    Returns
    -------
    float or ndarray
        In hPa: 6.112 at 0 °C, and 23.3 at 20 °C.
    """
    return MAGNUS_PRESSURE_HPA * math.e ** (MAGNUS_FACTOR * dew_point_c / (MAGNUS_TEMP_C + dew_point_c))
