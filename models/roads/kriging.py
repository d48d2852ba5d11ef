"""The weights with which a position's forecast combines those of its neighbouring stations.

The variogram is linear, so variances are in km: a station's nugget is the distance over which the weather varies as
much as the station's site and sensor do. The weights depend on no other parameter.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.sparse import csr_array
from scipy.spatial import KDTree

from roadice.models.domain.arrays import Doubles, Floats, Indices, Mask

NEIGHBOUR_COUNT = 16
LOCAL_RANGE_KM = 4  # the e-folding distance of what is peculiar to a station's site; an assumption
_EXCLUDED_NUGGET_KM = 1e9
_CHUNK_SIZE = 1024  # bounds the memory of the batched solution
_MIN_KNOWN_WEIGHT = 0.3  # of the stations that have a value, for a mean to have one


@dataclass(frozen=True, eq=False)
class Weights:
    """Each target's neighbours, nearest first, with weights that are not negative and sum to 1, or to 0."""

    indices: Indices  # [target, neighbour]
    distances_km: Floats  # [target, neighbour]
    values: Floats  # [target, neighbour]
    variance_km: Floats  # [target]: of the error of the weighted mean

    @cached_property
    def _sparse_form(self) -> tuple[Indices, csr_array]:
        """The stations that are any target's neighbour, and the weights as a matrix [target, such station]."""
        stations, columns = np.unique(self.indices.ravel(), return_inverse=True)
        target_count, neighbour_count = self.indices.shape
        structure = self.values.ravel(), columns, np.arange(target_count + 1) * neighbour_count
        return stations, csr_array(structure, shape=(target_count, len(stations)))

    def compute_mean(self, station_values: Floats) -> Floats:
        """Compute the weighted mean at each target, over the neighbours that have a value.

        Parameters
        ----------
        station_values : ndarray, shape (station, ...)

        Returns
        -------
        ndarray, shape (target, ...)
            NaN where the neighbours with a value have too little weight.
        """
        stations, matrix = self._sparse_form
        columns = station_values[stations].reshape(len(stations), station_values[0].size)
        is_known = ~np.isnan(columns)
        means: Floats = matrix @ np.where(is_known, columns, 0)
        known_weights = matrix @ (is_known[:, :1] if is_known.all() else is_known).astype(np.float32)
        known_weights[known_weights < _MIN_KNOWN_WEIGHT] = np.nan
        means /= known_weights
        return means.reshape(len(means), *station_values.shape[1:])

    def blend_local_stations(self) -> Self:
        """Shift weight to the stations within a few `LOCAL_RANGE_KM`, so that the mean is exact at a station.

        Returns
        -------
        Weights
        """
        correlations = np.exp(-self.distances_km / LOCAL_RANGE_KM)
        share = correlations[:, :1]
        local_values = correlations / (1 - correlations).clip(min=1e-6) + np.float32(1e-30)
        local_values /= local_values.sum(axis=1, keepdims=True)
        values = (1 - share) * self.values + share * local_values
        return replace(self, values=values, variance_km=self.variance_km * (1 - share[:, 0] ** 2))


@dataclass(frozen=True, eq=False)
class NearestStations:
    """The nearest stations to each target."""

    station_points: Doubles  # [station, 3]
    indices: Indices  # [target, neighbour], nearest first
    distances_km: Floats  # [target, neighbour]
    is_excluded: Mask  # [target, neighbour]

    def solve_weights(self, nugget_km: float, nugget_factors: Doubles | None = None) -> Weights:
        """Compute ordinary kriging weights, and set the negative ones to 0.

        Parameters
        ----------
        nugget_km : float
            Of a typical station, and of a target.
        nugget_factors : ndarray, shape (station,), optional
            Each station's nugget relative to that.

        Returns
        -------
        Weights
        """
        target_count, count = self.indices.shape
        factors = np.ones(len(self.station_points)) if nugget_factors is None else nugget_factors
        nuggets_km = np.where(self.is_excluded, _EXCLUDED_NUGGET_KM, nugget_km * factors[self.indices])
        values, variance_km = np.empty_like(self.distances_km), np.empty(target_count, dtype=np.float32)
        for start in range(0, target_count, _CHUNK_SIZE):
            rows = slice(start, start + _CHUNK_SIZE)
            points = self.station_points[self.indices[rows]]
            points -= points[:, :1]
            squares = np.vecdot(points, points)
            squared_km = squares[:, None] + squares[:, :, None] - 2 * points @ points.mT
            between_km, to_target_km = np.sqrt(squared_km.clip(min=0)), self.distances_km[rows]
            system = np.pad(between_km, [(0, 0), (0, 1), (0, 1)], constant_values=1)
            system[:, range(count), range(count)], system[:, -1, -1] = -nuggets_km[rows], 0
            solution = np.linalg.solve(system, np.pad(to_target_km, [(0, 0), (0, 1)], constant_values=1)[..., None])
            weights = solution[:, :count, 0].clip(min=0) * ~self.is_excluded[rows]
            weights /= weights.sum(axis=1, keepdims=True).clip(min=1e-12)
            values[rows] = weights
            spatial_km = np.vecdot(weights, 2 * to_target_km - np.matvec(between_km, weights))
            variance_km[rows] = spatial_km + nugget_km * (1 + np.vecdot(weights, weights))
        return Weights(self.indices, self.distances_km, values, variance_km)


def find_neighbours(stations: KDTree, target_points: Doubles | None, range_km: float) -> NearestStations:
    """Find the stations that each target's forecast rests on.

    Parameters
    ----------
    stations : KDTree
        Of at least one point; see `geometry.to_points`.
    target_points : ndarray, shape (target, 3), or None
        With None, each station is a target that excludes itself, for cross-validation.
    range_km : float
        A station further away gets no weight.

    Returns
    -------
    NearestStations
    """
    station_points = stations.data
    count = min(NEIGHBOUR_COUNT + (target_points is None), len(station_points))
    points = station_points if target_points is None else target_points
    distances_km, indices = stations.query(points, k=range(1, count + 1))
    is_excluded = distances_km > range_km
    if target_points is None:
        is_excluded |= indices == np.arange(len(points))[:, None]
    return NearestStations(station_points, indices, distances_km.astype(np.float32), is_excluded)
