"""The criteria by which a query or a subscription selects stations."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from roadice.errors import InvalidError
from roadice.models.domain.arrays import Doubles
from roadice.models.domain.risk_level import Level


@dataclass(frozen=True)
class BoundingBox:
    """An area in degrees, edges included. `west` exceeds `east` for an area across the antimeridian."""

    south: float
    west: float
    north: float
    east: float

    def __post_init__(self) -> None:
        if not (-90 <= self.south <= self.north <= 90 and abs(self.west) <= 180 and abs(self.east) <= 180):
            raise InvalidError(
                f"invalid area south={self.south}, west={self.west}, north={self.north}, east={self.east}: "
                "it needs -90 <= south <= north <= 90, and west and east from -180 to 180"
            )

    def contains_points(self, latitudes: Doubles, longitudes: Doubles) -> NDArray[np.bool_]:
        """Return whether each position is inside the box. A NaN coordinate is in no box."""
        from_west, to_east = longitudes >= self.west, longitudes <= self.east
        in_longitude_range = from_west & to_east if self.west <= self.east else from_west | to_east
        return in_longitude_range & (self.south <= latitudes) & (latitudes <= self.north)


@dataclass(frozen=True)
class RiskFilter:
    """A station matches if it meets every criterion that is set."""

    roads: tuple[str, ...] = ()
    area: BoundingBox | None = None
    min_level: Level = Level.CLEAR
    levels: tuple[Level, ...] = ()

    def matches_level(self, level: Level) -> bool:
        """Return whether `level` matches. UNKNOWN meets any minimum, since the true level could be any."""
        return (level >= self.min_level or level is Level.UNKNOWN) and (not self.levels or level in self.levels)
