"""Plausibility checks of a new station's id, position and height. The limits are empirical."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from roadice.models.domain.arrays import Doubles
from roadice.models.domain.geo import compute_distances_km, get_coordinates
from roadice.models.domain.station import Station

_SAME_POSITION_KM = 0.05
_MAX_NEIGHBOUR_DISTANCE_KM = 300
# The largest plausible difference in height from the nearest station is a constant plus a slope.
_MAX_HEIGHT_DIFFERENCE_M, _MAX_SLOPE_M_PER_KM = 500, 100


class PositionProblems(NamedTuple):
    """The result of `check_positions`.

    Attributes
    ----------
    errors
        By station id, a message for each position that is almost certainly a mistake.
    warnings
        The same for each that is unusual but may be right, such as that of a remote station.
    """

    errors: dict[str, str]
    warnings: dict[str, str]


class _Problem(NamedTuple):
    message: str
    is_error: bool = False


def check_positions(stations: Sequence[Station], registered: Iterable[Station]) -> PositionProblems:
    """Check the positions that an import or an update adds or changes, as `find_station_warnings` does.

    Parameters
    ----------
    stations : sequence of Station
        The new entries. One that has its registered position is not checked again.
    registered : iterable of Station
        The registered stations.

    Returns
    -------
    PositionProblems
        A position is an error if a swap or a change of sign would explain it, or if it takes a registered station
        far from its previous position and from every other station.
    """
    previous = {station.id: station for station in registered if station.has_position}
    network = list((previous | {station.id: station for station in stations}).values())
    indices, coordinates = {station.id: index for index, station in enumerate(network)}, get_coordinates(network)
    previous_stations, previous_coordinates = list(previous.values()), get_coordinates(previous.values())
    problems = PositionProblems({}, {})
    for station in stations:
        old = previous.get(station.id)
        if old and (old.latitude, old.longitude) == (station.latitude, station.longitude):
            continue
        index = indices[station.id]
        others = network[:index] + network[index + 1 :]
        problem = _check_position(station, others, *(np.delete(values, index) for values in coordinates))
        # A whole list may have its coordinate columns swapped, so compare it with the registry alone too.
        registry_problem = _check_position(station, previous_stations, *previous_coordinates)
        if registry_problem and registry_problem.is_error:
            problem = registry_problem
        elif old and _find_nearest(station, *previous_coordinates)[1] > _MAX_NEIGHBOUR_DISTANCE_KM:
            distance_km = _find_nearest(station, *get_coordinates([old]))[1]
            problem = _Problem(f"that is {distance_km:.0f} km from its present position", is_error=True)
        if problem:
            messages = problems.errors if problem.is_error else problems.warnings
            messages[station.id] = (
                f"station {station.id} at {station.latitude:g}, {station.longitude:g}: {problem.message}"
            )
    return problems


def find_station_warnings(station: Station, stations: Sequence[Station]) -> list[str]:
    """Check a new station's entry against the registered stations.

    Parameters
    ----------
    station : Station
        The new entry.
    stations : sequence of Station
        The registered stations. Those without a position are ignored, since they await such an entry.

    Returns
    -------
    list of str
        A message for each likely mistake.
    """
    positioned = [other for other in stations if other.has_position]
    others = [other for other in positioned if other.id != station.id]
    warnings = [f"duplicate id: there is already a station {station.id}"] if len(others) < len(positioned) else []
    warnings += [
        f"the id differs from {other.id} only in letter case"
        for other in others
        if other.id.casefold() == station.id.casefold()
    ]
    if problem := _check_position(station, others, *get_coordinates(others)):
        warnings.append(problem.message)
    return warnings


def _check_position(
    station: Station, others: Sequence[Station], latitudes: Doubles, longitudes: Doubles
) -> _Problem | None:
    """Return a problem if the coordinates or the height are implausible. The arrays are the positions of `others`."""
    if station.latitude == station.longitude == 0:
        return _Problem("latitude and longitude are both 0, as when a position was left empty", is_error=True)
    if not others:
        return None
    index, distance_km = _find_nearest(station, latitudes, longitudes)
    nearest = others[index]
    if distance_km < _SAME_POSITION_KM:
        return _Problem(f"it has the same position as {nearest.id}")
    if distance_km > _MAX_NEIGHBOUR_DISTANCE_KM:
        warning = f"the nearest station, {nearest.id}, is {distance_km:.0f} km away"
        cause = _diagnose_coordinate_error(station, latitudes, longitudes)
        return _Problem(f"{warning}: {cause}", is_error=True) if cause else _Problem(warning)
    if station.height_m is not None and nearest.height_m is not None:
        difference_m = abs(station.height_m - nearest.height_m)
        if difference_m > _MAX_HEIGHT_DIFFERENCE_M + _MAX_SLOPE_M_PER_KM * distance_km:
            return _Problem(
                f"its height is {difference_m:.0f} m off that of {nearest.id}, {distance_km:.0f} km away: "
                "is one in feet?"
            )
    return None


def _find_nearest(station: Station, latitudes: Doubles, longitudes: Doubles) -> tuple[int, float]:
    """Return the index of the nearest position, and its distance in km."""
    distances_km = compute_distances_km(station, latitudes, longitudes)
    return int(distances_km.argmin()), float(distances_km.min())


def _diagnose_coordinate_error(station: Station, latitudes: Doubles, longitudes: Doubles) -> str | None:
    """Return the swap or change of sign that would bring the station near the others, if there is one."""
    for latitude, longitude, cause in (
        (station.longitude, station.latitude, "latitude and longitude look swapped"),
        (station.latitude, -station.longitude, "the longitude looks to have the wrong sign"),
        (-station.latitude, station.longitude, "the latitude looks to have the wrong sign"),
    ):
        if abs(latitude) <= 90:
            corrected = replace(station, latitude=latitude, longitude=longitude)
            if _find_nearest(corrected, latitudes, longitudes)[1] <= _MAX_NEIGHBOUR_DISTANCE_KM:
                return cause
    return None
