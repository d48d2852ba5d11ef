"""Sample a run's point series at other positions."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from roadice.models.domain.arrays import Doubles, Floats, Indices
from roadice.models.domain.geo import EARTH_RADIUS_KM, get_coordinates
from roadice.models.domain.station import Station
from roadice.models.domain.weather import WeatherRun, WeatherVariable

# Empirical: synoptic stations, the sparsest points that a bureau forecasts for, are up to about this far from a road.
MAX_DISTANCE_KM = 100
NEIGHBOUR_COUNT = 4
AIR_LAPSE_RATE_C_PER_M = 0.0065  # of the standard atmosphere
DEW_POINT_LAPSE_RATE_C_PER_M = 0.002  # at a constant mixing ratio

_MIN_DISTANCE_KM = 0.01  # bounds the weight of a point at the position itself
_BLOCK_SIZE = 1 << 20  # distances that are held in memory at once


@dataclass(frozen=True, eq=False)
class Positions:
    """Positions at which weather is needed.

    Attributes
    ----------
    latitude, longitude
        Shape [position], in degrees north and east. NaN for an unknown position, which gets no weather.
    elevation_m
        Shape [position], above sea level. NaN if unknown.
    """

    latitude: Doubles
    longitude: Doubles
    elevation_m: Doubles

    def __len__(self) -> int:
        return len(self.latitude)

    @classmethod
    def from_stations(cls, stations: Sequence[Station]) -> Self:
        """Return the positions of `stations`, in the same order."""
        return cls(*get_coordinates(stations), np.array([station.height_m for station in stations], dtype=np.float64))


@dataclass(frozen=True, eq=False)
class NearestPoints:
    """For each position, the indices and weights [position, neighbour] of its nearest points. Too far is weight 0."""

    indices: Indices
    weights: Floats


def compute_unit_vectors(latitude: Doubles | Floats, longitude: Doubles | Floats) -> Doubles:
    """Convert coordinates to vectors on the unit sphere, which have no seam at any meridian.

    Parameters
    ----------
    latitude, longitude
        Shape [position], in degrees north and east.

    Returns
    -------
    Doubles
        Shape [position, 3].
    """
    north_rad, east_rad = np.radians(latitude, dtype=np.float64), np.radians(longitude, dtype=np.float64)
    radius = np.cos(north_rad)
    return np.stack([radius * np.cos(east_rad), radius * np.sin(east_rad), np.sin(north_rad)], axis=-1)


def find_nearest_points(latitude: Floats, longitude: Floats, positions: Positions) -> NearestPoints:
    """Find each position's NEIGHBOUR_COUNT nearest points, and weight them by inverse squared distance.

    Parameters
    ----------
    latitude, longitude
        Shape [point], at least one, in degrees north and east.
    positions
        Where weather is needed.

    Returns
    -------
    NearestPoints
        The weights are not normalised, and are 0 beyond MAX_DISTANCE_KM.
    """
    points = compute_unit_vectors(latitude, longitude)
    # The vector of an unknown position is 0, which is an Earth radius from every point.
    targets = np.nan_to_num(compute_unit_vectors(positions.latitude, positions.longitude))
    neighbour_count = min(NEIGHBOUR_COUNT, len(points))
    indices = np.empty((len(targets), neighbour_count), dtype=np.intp)
    row_count = max(1, _BLOCK_SIZE // len(points))
    for first_row in range(0, len(targets), row_count):
        rows = slice(first_row, first_row + row_count)
        cosines = targets[rows] @ points.T
        row_indices = np.arange(len(cosines))
        for neighbour in range(neighbour_count):  # a few passes of argmax are faster than argpartition
            indices[rows, neighbour] = nearest = cosines.argmax(axis=1)
            cosines[row_indices, nearest] = -np.inf
    distances_km = EARTH_RADIUS_KM * np.linalg.norm(points[indices] - targets[:, None], axis=-1)
    weights = (distances_km <= MAX_DISTANCE_KM) / (distances_km**2 + _MIN_DISTANCE_KM**2)
    return NearestPoints(indices, weights.astype(np.float32))


def sample_run(run: WeatherRun, positions: Positions, nearest: NearestPoints | None = None) -> Floats:
    """Interpolate a run to positions, correcting the temperatures for height where both heights are known.

    Parameters
    ----------
    run
        The run.
    positions
        Where weather is needed.
    nearest
        The result of `find_nearest_points` for the run's points and `positions`, if the caller has it.

    Returns
    -------
    Floats
        Shape [position, WeatherVariable, hour], from `run.start`. NaN where no point in reach has a value.
    """
    nearest = nearest or find_nearest_points(run.latitude, run.longitude, positions)
    weighted_sum = np.zeros((len(positions), *run.values.shape[1:]), dtype=np.float32)
    weight_sum = np.zeros_like(weighted_sum)
    for indices, weights in zip(nearest.indices.T, nearest.weights.T, strict=True):
        values = run.values[indices]
        ascent_m = np.nan_to_num(positions.elevation_m - run.elevation_m[indices])[:, None]
        values[:, WeatherVariable.AIR_TEMP_C] -= AIR_LAPSE_RATE_C_PER_M * ascent_m
        values[:, WeatherVariable.DEW_POINT_C] -= DEW_POINT_LAPSE_RATE_C_PER_M * ascent_m
        is_missing = np.isnan(values)
        values[is_missing] = 0
        weighted_sum += weights[:, None, None] * values
        weight_sum += weights[:, None, None] * ~is_missing
    with np.errstate(invalid="ignore"):
        weighted_sum /= weight_sum
    limit_dew_point(weighted_sum)
    return weighted_sum


def limit_dew_point(values: Floats) -> None:
    """Lower each dew point that exceeds its air temperature to that temperature.

    Parameters
    ----------
    values
        Shape [position, WeatherVariable, hour]. Modified in place.
    """
    air_temp_c, dew_point_c = values[:, WeatherVariable.AIR_TEMP_C], values[:, WeatherVariable.DEW_POINT_C]
    np.copyto(dew_point_c, air_temp_c, where=dew_point_c > air_temp_c)
