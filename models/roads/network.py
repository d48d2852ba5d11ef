"""What an agency imports about a road: its lines, and its structures, cold spots and depots by chainage."""

import math
from dataclasses import dataclass
from enum import StrEnum

from roadice.models.domain.station import MAX_TEXT_LENGTH
from roadice.models.domain.stretch import MAX_CHAINAGE_KM, Direction

MAX_OFFSET_C = 10
MAX_LINE_LENGTH_KM = 10_000
HEIGHT_RANGE_M = (-500, 9000)


class FeatureKind(StrEnum):
    """What a row of a road's table describes. The values are stored and public."""

    BRIDGE = "bridge"
    TUNNEL = "tunnel"  # from portal to portal
    PORTAL = "portal"
    COLD_SPOT = "cold_spot"
    OFFSET = "offset"  # from a thermal survey
    DEPOT = "depot"
    PROFILE = "profile"  # only a height or a width


def _validate_range(name: str, value: float | None, min_value: float, max_value: float) -> None:
    if value is not None and not min_value <= value <= max_value:
        raise ValueError(f"{name} is {value:g}, but must be from {min_value} to {max_value}")


@dataclass(frozen=True)
class RoadLine:
    """A polyline in WGS 84. The constructor raises ValueError for an invalid value.

    Attributes
    ----------
    latitudes, longitudes
        Of each vertex, in degrees north and east.
    heights_m
        Of each vertex, above sea level; empty if unknown.
    direction
        The carriageway that the line follows.
    start_km, end_km
        The chainage of the first and the last vertex, in either order. Both are None if the file states none.
    """

    latitudes: tuple[float, ...]
    longitudes: tuple[float, ...]
    heights_m: tuple[float, ...] = ()
    direction: Direction = Direction.BOTH
    start_km: float | None = None
    end_km: float | None = None

    def __post_init__(self) -> None:
        vertex_count = len(self.latitudes)
        if vertex_count < 2 or len(self.longitudes) != vertex_count or len(self.heights_m) not in (0, vertex_count):
            raise ValueError("a line needs at least 2 vertices, each with a latitude and a longitude")
        columns = [("latitude", self.latitudes, (-90, 90)), ("longitude", self.longitudes, (-180, 180))]
        for name, values, limits in [*columns, ("height_m", self.heights_m, HEIGHT_RANGE_M)]:
            if not math.isfinite(sum(values)):
                raise ValueError(f"a line has a {name} that is not finite")
            _validate_range(name, min(values, default=None), *limits)
            _validate_range(name, max(values, default=None), *limits)
        if self.start_km is not None and self.end_km is not None:
            _validate_range("start_km", self.start_km, -MAX_CHAINAGE_KM, MAX_CHAINAGE_KM)
            _validate_range(
                "the length from start_km to end_km", abs(self.end_km - self.start_km), 0.001, MAX_LINE_LENGTH_KM
            )
        elif self.start_km != self.end_km:
            raise ValueError("a line needs both start_km and end_km, or neither")


@dataclass(frozen=True)
class RoadFeature:
    """A property of a range of chainage, or of a point if `start_km` equals `end_km`.

    The constructor raises ValueError for an invalid value.

    Attributes
    ----------
    name
        Of the structure or the depot.
    offset_c
        How much warmer than the surrounding road the surface is at night; negative for a cold spot.
    height_m, width_m
        The height above sea level, and the width to be treated.
    """

    kind: FeatureKind
    start_km: float
    end_km: float
    direction: Direction = Direction.BOTH
    name: str = ""
    offset_c: float | None = None
    height_m: float | None = None
    width_m: float | None = None

    def __post_init__(self) -> None:
        _validate_range("start_km", self.start_km, -MAX_CHAINAGE_KM, MAX_CHAINAGE_KM)
        _validate_range("end_km", self.end_km, self.start_km, MAX_CHAINAGE_KM)
        _validate_range("offset_c", self.offset_c, -MAX_OFFSET_C, MAX_OFFSET_C)
        _validate_range("height_m", self.height_m, *HEIGHT_RANGE_M)
        _validate_range("width_m", self.width_m, 1, 100)
        if len(self.name) > MAX_TEXT_LENGTH:
            raise ValueError(f"name is longer than {MAX_TEXT_LENGTH} characters")
        if self.kind is FeatureKind.DEPOT and not self.name:
            raise ValueError("a depot needs a name")
        if self.kind in (FeatureKind.DEPOT, FeatureKind.TUNNEL) and self.start_km == self.end_km:
            raise ValueError(f"a {self.kind} needs a start_km and an end_km that differ")
        if self.kind is FeatureKind.OFFSET and self.offset_c is None:
            raise ValueError("a survey offset needs offset_c")


@dataclass(frozen=True)
class Road:
    """An imported road. Without lines, the lines between its stations stand in."""

    name: str
    lines: tuple[RoadLine, ...] = ()
    features: tuple[RoadFeature, ...] = ()

    def __post_init__(self) -> None:
        if not (self.name.strip() and len(self.name) <= MAX_TEXT_LENGTH and self.name.isprintable()):
            raise ValueError(f"road {self.name[:40]!r} must have 1 to {MAX_TEXT_LENGTH} printable characters")
