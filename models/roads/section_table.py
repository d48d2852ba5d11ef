"""The sections of a network, as columns."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np

from roadice.models.domain.arrays import Doubles, Indices, Mask
from roadice.models.domain.station import normalise_road_name
from roadice.models.domain.stretch import Direction, Stretch
from roadice.models.roads.alignment import ChainageSource
from roadice.models.roads.geometry import project_points, to_coordinates, to_points

DIRECTIONS = tuple(Direction)  # indexed by `SectionTable.direction_index`


class SectionStructure(IntEnum):
    """What carries or covers a section. The lower-case names are public."""

    ROAD = 0
    BRIDGE = 1
    PORTAL = 2
    TUNNEL = 3


@dataclass(frozen=True)
class SectionedRoad:
    """A road's rows in a `SectionTable`."""

    name: str
    rows: slice
    has_geometry: bool  # False where straight lines between the stations stand in
    chainage_source: ChainageSource


@dataclass(frozen=True, eq=False)
class SectionTable:
    """Sections ordered by road, direction and chainage. Arrays have shape [section] unless noted; NaN is unknown.

    A road has either sections of Direction.BOTH only, or sections for each carriageway. The sections of a carriageway
    never overlap, and `end_km` equals the next `start_km` except at a gap in the geometry.
    """

    roads: tuple[SectionedRoad, ...]
    depots: tuple[str, ...]  # the first is "", for a section without one
    feature_names: tuple[str, ...]  # of bridges, tunnels and cold spots; the first is ""
    road_index: Indices  # into `roads`
    direction_index: Indices  # into DIRECTIONS
    depot_index: Indices  # into `depots`
    name_index: Indices  # into `feature_names`
    structure: Indices  # a SectionStructure
    start_km: Doubles
    end_km: Doubles
    height_m: Doubles
    width_m: Doubles
    offset_c: Doubles  # of a survey or a cold spot; 0 without one
    midpoints: Doubles  # [section, 3]: see `geometry.to_points`
    vertices: Doubles  # [vertex, 3]: each section's polyline, in the order of ascending chainage
    vertex_km: Doubles  # [vertex]
    vertex_offsets: Indices  # [section + 1]: where each section's vertices start
    station_sections: Mapping[str, tuple[int, ...]]  # the rows in which each station lies, one for each carriageway

    def __len__(self) -> int:
        return len(self.start_km)

    @cached_property
    def coordinates(self) -> tuple[Doubles, Doubles]:
        """The latitude and the longitude of each section's midpoint, in degrees."""
        return to_coordinates(self.midpoints)

    @cached_property
    def vertex_coordinates(self) -> Doubles:
        """Shape [vertex, 2]: longitude and latitude in degrees, as GeoJSON orders them."""
        latitudes, longitudes = to_coordinates(self.vertices)
        return np.column_stack([longitudes, latitudes])

    @cached_property
    def version(self) -> str:
        """A digest of the sections' extents, lines and descriptions. Equal tables have equal versions."""
        digest = hashlib.sha256(repr((self.roads, self.depots, self.feature_names)).encode())
        for column in (
            self.vertices,
            self.vertex_km,
            self.direction_index,
            self.structure,
            self.name_index,
            self.depot_index,
        ):
            digest.update(column.tobytes())
        return digest.hexdigest()[:16]

    @cached_property
    def _roads_by_key(self) -> dict[str, SectionedRoad]:
        return {normalise_road_name(road.name): road for road in self.roads}

    def find_road(self, name: str) -> SectionedRoad | None:
        """Look a road up.

        Parameters
        ----------
        name : str
            In any spelling.

        Returns
        -------
        SectionedRoad or None
            None if it has no sections.
        """
        return self._roads_by_key.get(normalise_road_name(name))

    def get_stretch(self, row: int) -> Stretch:
        """Return the extent of a section.

        Parameters
        ----------
        row : int

        Returns
        -------
        Stretch
        """
        road, direction = self.roads[self.road_index[row]], DIRECTIONS[self.direction_index[row]]
        return Stretch(road.name, direction, self.start_km.item(row), self.end_km.item(row))

    def get_polyline(self, row: int) -> Doubles:
        """Return the line of a section.

        Parameters
        ----------
        row : int

        Returns
        -------
        ndarray, shape (vertex, 2)
            Longitude and latitude in degrees, in the order of ascending chainage.
        """
        return self.vertex_coordinates[self.vertex_offsets[row] : self.vertex_offsets[row + 1]]

    def select_rows(self, stretch: Stretch) -> Indices:
        """Return the sections that overlap a stretch, or that contain it if it is a point.

        Parameters
        ----------
        stretch : Stretch

        Returns
        -------
        ndarray of int
            In ascending order. Empty for an unknown road.
        """
        road = self.find_road(stretch.road)
        rows = road.rows if road else slice(0, 0)
        start_km, end_km = self.start_km[rows], self.end_km[rows]
        mask: Mask = (start_km < stretch.end_km) & (end_km > stretch.start_km)
        if not stretch.length_km:
            mask = (start_km <= stretch.end_km) & (end_km >= stretch.start_km)
        if stretch.direction is not Direction.BOTH:
            carriageways = [DIRECTIONS.index(Direction.BOTH), DIRECTIONS.index(stretch.direction)]
            mask &= np.isin(self.direction_index[rows], carriageways)
        return np.flatnonzero(mask) + int(rows.start)

    def locate_positions(
        self, latitudes: Doubles, longitudes: Doubles, *roads: SectionedRoad
    ) -> tuple[Indices, Doubles, Doubles]:
        """Find the nearest point of the network to each position. The table must not be empty.

        Parameters
        ----------
        latitudes, longitudes : ndarray, shape (position,)
            In degrees; finite.
        *roads : SectionedRoad
            Search only these roads, if any are given.

        Returns
        -------
        rows : ndarray of int, shape (position,)
        chainage_km, distances_km : ndarray, shape (position,)
        """
        vertex_rows = np.arange(len(self)).repeat(np.diff(self.vertex_offsets))
        starts = np.flatnonzero(vertex_rows[:-1] == vertex_rows[1:])
        if roads:
            road_indices = [self.road_index[road.rows.start] for road in roads]
            starts = starts[np.isin(self.road_index[vertex_rows[starts]], road_indices)]
        points = to_points(latitudes, longitudes)
        indices, fractions, distances_km = project_points(points, self.vertices[starts], self.vertices[starts + 1])
        start_km, end_km = self.vertex_km[starts[indices]], self.vertex_km[starts[indices] + 1]
        return vertex_rows[starts[indices]], start_km + fractions * (end_km - start_km), distances_km
