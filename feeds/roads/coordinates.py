"""Conversion of coordinates to WGS 84, from a CRS that PROJ knows or from China's GCJ-02."""

from collections.abc import Callable

import numpy as np
import pyproj
import pyproj.network

from roadice.feeds.errors import InputError, quote_value
from roadice.feeds.parsing.text import normalise_key
from roadice.models.domain.arrays import Doubles

type CoordinateConverter = Callable[[Doubles], Doubles]  # of [vertex, 2], as x and y

# GCJ-02 has no official formula. This is the widely published approximation, on the Krasovsky 1940 ellipsoid.
_SEMI_MAJOR_AXIS_M = 6_378_245
_ECCENTRICITY_SQUARED = 0.006_693_421_622_965_943
_GCJ_ORIGIN = np.array([105, 35])
_GCJ_BOUNDS = np.array([[72.004, 0.8293], [137.8347, 55.8271]])
_GCJ_ITERATIONS = 4  # each divides the error by about 100


def create_converter(crs: str) -> CoordinateConverter:
    """Return a function that converts eastings and northings, or longitudes and latitudes, of `crs` to WGS 84."""
    if normalise_key(crs) == "gcj02":
        return convert_from_gcj02
    # A request for a datum grid would disclose the region. pyproj documents this function, but does not re-export it.
    pyproj.network.set_network_enabled(False)  # type: ignore[attr-defined]
    try:
        transformer = pyproj.Transformer.from_crs(crs, "EPSG:4326", always_xy=True)
    except pyproj.exceptions.ProjError:
        raise InputError(f"the CRS {quote_value(crs)} is unknown; pass one such as --crs EPSG:4490 or GCJ-02") from None
    return lambda points: np.column_stack(transformer.transform(points[:, 0], points[:, 1]))


def convert_from_gcj02(points: Doubles) -> Doubles:
    """Remove the GCJ-02 offset from [vertex, 2] longitudes and latitudes. Raise InputError outside China."""
    if not ((points >= _GCJ_BOUNDS[0]) & (points <= _GCJ_BOUNDS[1])).all():
        raise InputError("GCJ-02 is defined only for longitudes and latitudes in China, but a line lies outside it")
    estimate = points
    for _ in range(_GCJ_ITERATIONS):
        estimate = points - _compute_gcj02_offset(estimate)
    return estimate


def _compute_gcj02_offset(points: Doubles) -> Doubles:
    x, y = (points - _GCJ_ORIGIN).T

    def sum_waves(values: Doubles, *terms: tuple[float, float]) -> Doubles:
        return np.asarray(sum(amplitude * np.sin(np.pi * values * rate) for amplitude, rate in terms) * 2 / 3)

    shared_m, root_x = sum_waves(x, (20, 6), (20, 2)) + 0.1 * x * y, np.sqrt(abs(x))
    east_m = 300 + x + 2 * y + 0.1 * x**2 + 0.1 * root_x + shared_m
    east_m += sum_waves(x, (20, 1), (40, 1 / 3), (150, 1 / 12), (300, 1 / 30))
    north_m = -100 + 2 * x + 3 * y + 0.2 * y**2 + 0.2 * root_x + shared_m
    north_m += sum_waves(y, (20, 1), (40, 1 / 3), (160, 1 / 12), (320, 1 / 30))
    latitudes_rad = np.radians(points[:, 1])
    curvature = 1 - _ECCENTRICITY_SQUARED * np.sin(latitudes_rad) ** 2
    parallel_radius_m = _SEMI_MAJOR_AXIS_M * np.cos(latitudes_rad) / curvature**0.5
    meridian_radius_m = _SEMI_MAJOR_AXIS_M * (1 - _ECCENTRICITY_SQUARED) / curvature**1.5
    return np.asarray(np.degrees(np.column_stack([east_m / parallel_radius_m, north_m / meridian_radius_m])))
