"""Interpolate a grid of any projection to the network's points, given the coordinates of its nodes."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from roadice.feeds.errors import InputError
from roadice.feeds.weather.context import ReadContext, format_extent
from roadice.models.domain.arrays import Doubles, Floats, Indices, Mask
from roadice.models.weather.sampling import Positions, compute_unit_vectors

MAX_GRID_NODES = 30_000_000

_TOLERANCE_DEG = 1e-4  # GRIB 1 and single precision round coordinates
_CANDIDATE_COUNT = 9  # nodes near each point, among which its triangle is found
_MARGIN_DEG = 3  # around the network, in which nodes are considered; more than any grid length


@dataclass(frozen=True, eq=False)
class GridSampler:
    """The points that lie within a grid, and the nodes [point, corner] of the cell around each, with their weights."""

    latitude: Floats
    longitude: Floats
    node_indices: Indices  # into the flattened grid
    weights: Doubles

    @cached_property
    def unknown_elevation_m(self) -> Floats:
        """NaN for each point."""
        return np.full(len(self.latitude), np.nan, dtype=np.float32)

    @cached_property
    def max_node_index(self) -> int:
        """The highest of `node_indices`."""
        return int(self.node_indices.max())

    def interpolate_nodes(self, node_values: Doubles) -> Doubles:
        """Return the weighted mean of `node_values` [point, corner], over those that are not NaN."""
        values: Doubles = (node_values * self.weights) @ np.ones(
            node_values.shape[1]
        )  # faster than a sum of short rows
        if not math.isnan(values.sum()):
            return values
        weights = self.weights * ~np.isnan(node_values)
        with np.errstate(invalid="ignore"):
            return np.asarray(np.nansum(node_values * weights, axis=1) / weights.sum(axis=1))


def check_grid_size(node_count: int) -> None:
    """Raise InputError if a grid has more than MAX_GRID_NODES."""
    if node_count > MAX_GRID_NODES:
        raise InputError(f"the grid has {node_count:,} nodes; the limit is {MAX_GRID_NODES:,}. Cut out the region")


def build_grid_sampler(latitude: Doubles, longitude: Doubles, context: ReadContext) -> GridSampler:
    """Locate the network's points in a grid. Raise InputError if none is inside it.

    The coordinates broadcast to the grid's shape. If they have shapes [row, 1] and [1, column], interpolation is
    bilinear; otherwise it is linear within triangles of nodes.
    """
    points = context.points
    if not len(points):
        raise InputError("a grid is sampled at the stations, and none has a position. Import the stations first")
    if latitude.ndim == 2 and latitude.shape[1] == longitude.shape[0] == 1:
        indices, weights, is_inside = _locate_on_axes(latitude.ravel(), longitude.ravel(), points)
    else:
        node_latitude, node_longitude = np.broadcast_arrays(latitude, longitude)
        indices, weights, is_inside = _locate_in_triangles(node_latitude.ravel(), node_longitude.ravel(), points)
    if not is_inside.any():
        raise InputError(
            f"the grid ({format_extent(latitude, longitude)}) misses the network "
            f"({format_extent(points.latitude, points.longitude)})"
        )
    station_count = len(context.stations_by_id)
    if outside_count := int((~is_inside[:station_count]).sum()):
        context.report.add_warning(
            f"{outside_count:,} of {station_count:,} stations are outside the grid "
            f"({format_extent(latitude, longitude)})"
        )
    inside = (coordinate[is_inside].astype(np.float32) for coordinate in (points.latitude, points.longitude))
    return GridSampler(next(inside), next(inside), indices[is_inside], weights[is_inside])


def _locate_on_axes(latitudes: Doubles, longitudes: Doubles, points: Positions) -> tuple[Indices, Doubles, Mask]:
    rows, row_weights, is_in_rows = _locate_on_axis(latitudes, points.latitude)
    longitudes = np.unwrap(longitudes, period=360)
    column_count, west = len(longitudes), longitudes.min()
    if column_count > 1 and np.ptp(longitudes) * (1 + 1.5 / (column_count - 1)) > 360:  # a global grid is cyclic
        longitudes = np.append(longitudes, west + 360)
    targets = (points.longitude - west + _TOLERANCE_DEG) % 360 + west - _TOLERANCE_DEG
    columns, column_weights, is_in_columns = _locate_on_axis(longitudes, targets)
    columns[columns == column_count] = longitudes.argmin()
    indices = rows[:, :, None] * column_count + columns[:, None, :]
    weights = row_weights[:, :, None] * column_weights[:, None, :]
    return indices.reshape(-1, 4), weights.reshape(-1, 4), is_in_rows & is_in_columns


def _locate_on_axis(axis: Doubles, targets: Doubles) -> tuple[Indices, Doubles, Mask]:
    """Return the two indices around each target, their linear weights, and whether the target is within the axis."""
    order = np.argsort(axis)
    ranks = np.interp(targets, axis[order], np.arange(len(axis)))
    lower = ranks.astype(np.intp)
    indices = order[np.column_stack([lower, (lower + 1).clip(max=len(axis) - 1)])]
    is_inside = (targets >= axis.min() - _TOLERANCE_DEG) & (targets <= axis.max() + _TOLERANCE_DEG)
    return indices, np.column_stack([1 - (ranks - lower), ranks - lower]), is_inside


def _locate_in_triangles(latitudes: Doubles, longitudes: Doubles, points: Positions) -> tuple[Indices, Doubles, Mask]:
    from scipy.spatial import Delaunay, KDTree, QhullError  # slow to import, and not needed for regular grids

    south, north = points.latitude.min() - _MARGIN_DEG, points.latitude.max() + _MARGIN_DEG
    nodes = np.flatnonzero((latitudes >= south) & (latitudes <= north))
    point_offsets_deg = (points.longitude - points.longitude[0] + 180) % 360 - 180
    node_offsets_deg = (longitudes[nodes] - points.longitude[0] + 180) % 360 - 180
    west, east = point_offsets_deg.min() - _MARGIN_DEG, point_offsets_deg.max() + _MARGIN_DEG
    nodes = nodes[(node_offsets_deg >= west) & (node_offsets_deg <= east)]
    nowhere = np.zeros((len(points), 3), np.intp), np.zeros((len(points), 3)), np.zeros(len(points), dtype=bool)
    if len(nodes) < 3:
        return nowhere
    point_vectors = compute_unit_vectors(points.latitude, points.longitude)
    # The orthographic projection onto the plane that touches the Earth at the network's centre.
    plane = np.linalg.svd(point_vectors.mean(axis=0, keepdims=True))[2][1:].T
    point_xy, node_xy = point_vectors @ plane, compute_unit_vectors(latitudes[nodes], longitudes[nodes]) @ plane
    tree = KDTree(node_xy, balanced_tree=False, compact_nodes=False)
    distances, neighbours = tree.query(point_xy, k=min(_CANDIDATE_COUNT, len(nodes)))
    candidates = np.unique(neighbours)
    try:
        triangulation = Delaunay(node_xy[candidates])
    except QhullError:  # the nodes lie on one line, as at the edge of a grid that the network is outside
        return nowhere
    triangles = triangulation.find_simplex(point_xy, tol=1e-3)
    transforms = triangulation.transform[triangles]
    weights = np.einsum("pij,pj->pi", transforms[:, :2], point_xy - transforms[:, 2])
    weights = np.column_stack([weights, 1 - weights.sum(axis=1)])
    # A triangle may also span a concave edge of the grid, far from any node.
    grid_lengths = tree.query(node_xy[neighbours[:, 0]], k=3)[0][:, -1]
    is_inside = (triangles >= 0) & (distances[:, 0] <= 1.5 * grid_lengths)
    return nodes[candidates[triangulation.simplices[triangles]]], weights, is_inside
