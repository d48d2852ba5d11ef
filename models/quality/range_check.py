"""The range check: values that cannot occur.

The limits are empirical. They start from those of the FHWA Clarus checks (report FHWA-JPO-11-075).
"""

import numpy as np

from roadice.models.domain.arrays import Floats, Mask
from roadice.models.domain.readings import SURFACE_STATES, SURFACE_TEMPS, Precipitation, Quantity, SurfaceState

_VALID_RANGES = {
    **dict.fromkeys(list(Quantity)[SURFACE_TEMPS], (-60, 80)),
    **dict.fromkeys(list(Quantity)[SURFACE_STATES], (0, max(SurfaceState))),
    Quantity.AIR_TEMP_C: (-60, 60),
    Quantity.DEW_POINT_C: (-70, 40),
    Quantity.HUMIDITY_PCT: (1, 100.9),  # sensors overshoot in fog; 101 is NTCIP's code for a missing value
    Quantity.WIND_SPEED_MS: (0, 60),
    Quantity.WIND_GUST_MS: (0, 90),
    Quantity.WIND_FROM_DEG: (0, 360),
    Quantity.PRECIP_TYPE: (0, max(Precipitation)),
    Quantity.PRECIP_MM_H: (0, 200),
    Quantity.VISIBILITY_M: (0, 100_000),
    Quantity.PRESSURE_HPA: (450, 1100),
    Quantity.GRIP: (0.01, 1),  # some feeds send 0 for a missing value
    Quantity.FREEZING_POINT_C: (-50, 1),
    Quantity.SALINITY_PCT: (0, 100),
    Quantity.WATER_FILM_MM: (0, 50),
    Quantity.ICE_FILM_MM: (0, 50),
    Quantity.SNOW_FILM_MM: (0, 2000),
    Quantity.SUBSURFACE_TEMP_C: (-39.5, 65),
    Quantity.GROUND_TEMP_C: (-39.5, 55),
}
_MIN_VALUES, _MAX_VALUES = np.array([_VALID_RANGES[quantity] for quantity in Quantity], dtype=np.float32).T


def detect_out_of_range(values: Floats) -> Mask:
    """Find values outside their quantity's valid range, which includes both limits.

    Parameters
    ----------
    values
        Shape [row, Quantity], in each quantity's unit.

    Returns
    -------
    Mask
        Shape [row, Quantity]. False for NaN.
    """
    return np.asarray((values < _MIN_VALUES) | (values > _MAX_VALUES))
