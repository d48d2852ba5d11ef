"""The position of the sun.

The coefficients are those of the Astronomical Almanac's low-precision formulas for the sun, converted to radians.
The equation of the centre and the reduction to the equator are each truncated to their first term.
"""

import numpy as np

from roadice.models.domain.arrays import DAY, HOUR, Doubles, Floats, Timestamps

_RAD_PER_DEGREE = np.pi / 180
# NumPy operates on a 0-dimensional array faster than on a Python number.
_J2000_TIMESTAMP = np.array(946_728_000)  # 2000-01-01T12:00Z, the epoch of the coefficients
_MEAN_LONGITUDE_RAD = np.array(4.89495)  # 280.460°
_MEAN_LONGITUDE_RAD_PER_DAY = np.array(0.01720279)  # 0.9856474°
_MEAN_ANOMALY_RAD = np.array(6.24004)  # 357.528°
_MEAN_ANOMALY_RAD_PER_DAY = np.array(0.01720197)  # 0.9856003°
_CENTRE_AMPLITUDE_RAD = np.array(0.03342)  # 1.915°, twice the eccentricity of the earth's orbit
_OBLIQUITY_SINE = np.array(0.39777)  # of 23.439°
_REDUCTION_AMPLITUDE_RAD = np.array(0.04304)  # 2.466°, the squared tangent of half the obliquity

_HEAT_STORAGE_LAGS_S = HOUR * np.array([0, 2, 4])  # empirical: a pavement releases solar heat for hours


def compute_elevation_sine(timestamps: Timestamps, latitude: float | Doubles, longitude: float | Doubles) -> Floats:
    """Compute the sine of the sun's geometric elevation, without atmospheric refraction.

    The elevation is within 0.2° of NREL's solar position algorithm from 2000 to 2050.

    Parameters
    ----------
    timestamps
        Any shape, in seconds since 1970.
    latitude, longitude
        In degrees north and east. Arrays broadcast against `timestamps`.

    Returns
    -------
    Floats
        The shape of `timestamps`, from -1 to 1. Negative at night.
    """
    days = (timestamps - _J2000_TIMESTAMP) / DAY
    mean_longitude = _MEAN_LONGITUDE_RAD + _MEAN_LONGITUDE_RAD_PER_DAY * days
    equation_of_centre = _CENTRE_AMPLITUDE_RAD * np.sin(_MEAN_ANOMALY_RAD + _MEAN_ANOMALY_RAD_PER_DAY * days)
    sin_declination = _OBLIQUITY_SINE * np.sin(mean_longitude + equation_of_centre)
    cos_declination = np.sqrt(1 - sin_declination * sin_declination)
    reduction_to_equator = _REDUCTION_AMPLITUDE_RAD * np.sin(mean_longitude + mean_longitude)
    hour_angle = 2 * np.pi * days + _RAD_PER_DEGREE * longitude - equation_of_centre + reduction_to_equator
    latitude_rad = _RAD_PER_DEGREE * latitude
    sine = np.sin(latitude_rad) * sin_declination + np.cos(latitude_rad) * cos_declination * np.cos(hour_angle)
    return np.asarray(sine, dtype=np.float32)


def compute_recent_elevation_sine(
    timestamps: Timestamps, latitude: float | Doubles, longitude: float | Doubles
) -> Floats:
    """Compute the maximum sine of the solar elevation now, 2 hours ago and 4 hours ago.

    It is a proxy for the solar heat that a pavement can hold.

    Parameters
    ----------
    timestamps
        Shape [time], in seconds since 1970.
    latitude, longitude
        In degrees north and east. An array has the shape [time, 1].

    Returns
    -------
    Floats
        Shape [time], from 0 to 1. 0 if the sun was below the horizon at all three times.
    """
    sines = compute_elevation_sine(timestamps[:, None] - _HEAT_STORAGE_LAGS_S, latitude, longitude)
    return np.asarray(sines.max(axis=1, initial=0))
