"""Distances along and from polylines. Points are Earth-centred vectors in km, so no meridian is special."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from roadice.models.domain.arrays import Doubles, Indices
from roadice.models.domain.geo import EARTH_RADIUS_KM

_SAMPLE_SPACING_KM = 0.5
_CANDIDATE_COUNT = 8


def to_points(latitudes: ArrayLike, longitudes: ArrayLike) -> Doubles:
    """Convert coordinates to vectors, between which the distance is within 0.1% of the great circle's to 900 km.

    Parameters
    ----------
    latitudes, longitudes : array_like, shape (point,)
        In degrees north and east.

    Returns
    -------
    ndarray, shape (point, 3)
        In km.
    """
    latitudes_rad, longitudes_rad = np.radians(np.array([latitudes, longitudes], dtype=np.float64))
    axis_distances = np.cos(latitudes_rad)
    x, y = axis_distances * np.cos(longitudes_rad), axis_distances * np.sin(longitudes_rad)
    return EARTH_RADIUS_KM * np.column_stack([x, y, np.sin(latitudes_rad)])


def to_coordinates(points: Doubles) -> tuple[Doubles, Doubles]:
    """Invert `to_points`.

    Parameters
    ----------
    points : ndarray, shape (point, 3)

    Returns
    -------
    latitudes, longitudes : ndarray, shape (point,)
    """
    x, y, z = points.T
    latitudes_rad = np.arctan2(z, np.hypot(x, y))
    return np.degrees(latitudes_rad), np.degrees(np.arctan2(y, x))


def compute_path_km(points: Doubles) -> Doubles:
    """Compute the distance along a polyline to each vertex.

    Parameters
    ----------
    points : ndarray, shape (vertex, 3)

    Returns
    -------
    ndarray, shape (vertex,)
    """
    lengths_km = np.linalg.norm(np.diff(points, axis=0, prepend=points[:1]), axis=1)
    return np.asarray(lengths_km.cumsum())


def interpolate_points(chainage_km: Doubles, vertex_chainage_km: Doubles, vertices: Doubles) -> Doubles:
    """Return the points of a polyline at some chainages, or its ends beyond them.

    Parameters
    ----------
    chainage_km : ndarray, shape (point,)
    vertex_chainage_km : ndarray, shape (vertex,)
        In ascending order.
    vertices : ndarray, shape (vertex, 3)

    Returns
    -------
    ndarray, shape (point, 3)
    """
    return np.column_stack([np.interp(chainage_km, vertex_chainage_km, axis) for axis in vertices.T])


def project_points(points: Doubles, starts: Doubles, ends: Doubles) -> tuple[Indices, Doubles, Doubles]:
    """Find the nearest position on some line segments to each point.

    Parameters
    ----------
    points : ndarray, shape (point, 3)
    starts, ends : ndarray, shape (segment, 3)
        At least one segment.

    Returns
    -------
    segment_indices : ndarray of int, shape (point,)
    fractions : ndarray, shape (point,)
        Of the way from the segment's start to its end.
    distances_km : ndarray, shape (point,)
    """
    vectors = ends - starts
    # The tree holds samples along each segment, since a long segment's ends can be far from its nearest position.
    sample_counts = (np.linalg.norm(vectors, axis=1) / _SAMPLE_SPACING_KM).astype(np.intp) + 1
    owners = np.arange(len(starts)).repeat(sample_counts)
    sample_ranks = np.arange(len(owners)) - (sample_counts.cumsum() - sample_counts)[owners]
    samples = starts[owners] + vectors[owners] * ((sample_ranks + 0.5) / sample_counts[owners])[:, None]
    _, nearest_samples = KDTree(samples).query(points, k=range(1, min(_CANDIDATE_COUNT, len(samples)) + 1))
    candidates = owners[nearest_samples]
    offsets, vectors = points[:, None] - starts[candidates], vectors[candidates]
    fractions = (np.vecdot(offsets, vectors) / np.vecdot(vectors, vectors).clip(min=1e-18)).clip(0, 1)
    distances_km = np.linalg.norm(offsets - fractions[..., None] * vectors, axis=-1)
    best = np.arange(len(points)), distances_km.argmin(axis=1)
    return candidates[best], fractions[best], distances_km[best]
