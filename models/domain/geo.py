"""Offsets and distances between positions, in the equirectangular approximation."""

from collections.abc import Iterable

import numpy as np

from roadice.models.domain.arrays import Doubles
from roadice.models.domain.station import Station

EARTH_RADIUS_KM = 6371  # the mean radius, to the nearest kilometre
KM_PER_DEGREE = float(np.radians(EARTH_RADIUS_KM))  # along a meridian


def get_coordinates(stations: Iterable[Station]) -> tuple[Doubles, Doubles]:
    """Return the stations' coordinates as arrays.

    Parameters
    ----------
    stations
        The stations, in the order of the result.

    Returns
    -------
    latitudes, longitudes : Doubles
        Shape [station], in degrees north and east. NaN for a station with `has_position=False`.
    """
    positions = [(s.latitude, s.longitude) if s.has_position else (np.nan, np.nan) for s in stations]
    latitudes, longitudes = np.array(positions, dtype=np.float64).reshape(-1, 2).T
    return latitudes, longitudes


def compute_offsets_km(origin: Station, latitudes: Doubles, longitudes: Doubles) -> tuple[Doubles, Doubles]:
    """Compute the offsets of positions from a station, taking the shorter way across the antimeridian.

    Each pair is projected at its mean latitude. The approximation is meant for a few hundred kilometres.

    Parameters
    ----------
    origin
        The station to measure from. Its coordinates are used even if `has_position` is False.
    latitudes, longitudes
        Shape [position], in degrees north and east.

    Returns
    -------
    east_km, north_km : Doubles
        Shape [position]. NaN where a coordinate is NaN.
    """
    east_deg = (longitudes - origin.longitude + 180) % 360 - 180
    mean_latitudes_rad = np.radians((latitudes + origin.latitude) / 2)
    return KM_PER_DEGREE * east_deg * np.cos(mean_latitudes_rad), KM_PER_DEGREE * (latitudes - origin.latitude)


def compute_distances_km(origin: Station, latitudes: Doubles, longitudes: Doubles) -> Doubles:
    """Compute the distances of positions from a station, as the lengths of their offsets.

    Parameters
    ----------
    origin
        The station to measure from. Its coordinates are used even if `has_position` is False.
    latitudes, longitudes
        Shape [position], in degrees north and east.

    Returns
    -------
    Doubles
        Shape [position], in km. NaN where a coordinate is NaN.
    """
    return np.asarray(np.hypot(*compute_offsets_km(origin, latitudes, longitudes)))
