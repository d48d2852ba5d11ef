"""The points at which a gridded or polled forecast is sampled: the stations, and a lattice along the roads."""

from collections.abc import Sequence

import numpy as np

from roadice.models.domain.arrays import Doubles, Indices
from roadice.models.domain.geo import KM_PER_DEGREE
from roadice.models.domain.station import Station
from roadice.models.weather.sampling import Positions

LATTICE_SPACING_KM = 5  # about the grid length of a regional model
MAX_LATTICE_POINTS = 5000
_SPACING_GROWTH = 1.25


def build_sample_points(stations: Sequence[Station], road_positions: Positions | None = None) -> Positions:
    """Return the points at which to sample a grid.

    Parameters
    ----------
    stations
        Each one that has a position is a point.
    road_positions
        Positions along the roads, in any density. One is kept in each lattice cell that has no station.

    Returns
    -------
    Positions
        The stations, then the lattice.
    """
    points = Positions.from_stations([station for station in stations if station.has_position])
    if road_positions is None:
        return points
    candidates = _stack_positions(points, road_positions)
    indices = _thin_indices(Positions(*candidates), len(points) + MAX_LATTICE_POINTS)
    return Positions(*candidates[:, np.union1d(np.arange(len(points)), indices)])


def thin_positions(positions: Positions, max_count: int) -> Positions:
    """Keep one position in each cell of the finest lattice that leaves few enough.

    Parameters
    ----------
    positions
        In order of preference within a cell.
    max_count
        At least 1.

    Returns
    -------
    Positions
        At most `max_count`.
    """
    return Positions(*_stack_positions(positions)[:, _thin_indices(positions, max_count)])


def _stack_positions(*groups: Positions) -> Doubles:
    return np.hstack([[group.latitude, group.longitude, group.elevation_m] for group in groups])


def _thin_indices(positions: Positions, max_count: int) -> Indices:
    north_km = (positions.latitude + 90) * KM_PER_DEGREE
    spacing_km: float = LATTICE_SPACING_KM
    while True:
        rows = north_km // spacing_km
        row_latitudes_rad = np.radians((rows + 0.5) * spacing_km / KM_PER_DEGREE - 90)
        east_km = (positions.longitude + 180) * KM_PER_DEGREE * abs(np.cos(row_latitudes_rad))
        _, indices = np.unique(rows + 1j * (east_km // spacing_km), return_index=True)
        if len(indices) <= max_count:
            return np.sort(indices)
        spacing_km *= _SPACING_GROWTH
