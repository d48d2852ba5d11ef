"""Cuts roads into sections: at each kilometre post, structure, cold spot and depot boundary."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from roadice.models.domain.arrays import Doubles
from roadice.models.domain.station import Station, Structure, normalise_road_name
from roadice.models.domain.stretch import MAX_CHAINAGE_KM, Direction
from roadice.models.roads.alignment import (
    MAX_ANCHOR_DISTANCE_KM,
    Alignment,
    ChainageSource,
    align_road,
    get_station_points,
    locate_points,
)
from roadice.models.roads.geometry import interpolate_points
from roadice.models.roads.network import FeatureKind, Road, RoadFeature
from roadice.models.roads.section_table import DIRECTIONS, SectionedRoad, SectionStructure, SectionTable

POINT_FEATURE_LENGTH_KM = 0.2  # of a bridge, a portal or a cold spot of which only the centre is known
DEFAULT_COLD_OFFSET_C = -1.0  # of a cold spot or a portal without a surveyed value; an assumption
_MIN_POST_SPACING_KM = 0.2  # a kilometre post closer to another boundary makes no cut
_STRUCTURES = {  # a later kind overrides an earlier one
    FeatureKind.COLD_SPOT: SectionStructure.ROAD,
    FeatureKind.TUNNEL: SectionStructure.TUNNEL,
    FeatureKind.PORTAL: SectionStructure.PORTAL,
    FeatureKind.BRIDGE: SectionStructure.BRIDGE,
}
_INDEX_COLUMNS = ("road_index", "direction_index", "depot_index", "name_index", "structure", "vertex_counts")
_VALUE_COLUMNS = ("start_km", "end_km", "height_m", "width_m", "offset_c", "vertex_km")

type _Columns = dict[str, NDArray[Any]]


def group_stations_by_road(stations: Iterable[Station]) -> dict[str, list[Station]]:
    """Group the stations that have a road and a position.

    Parameters
    ----------
    stations : iterable of Station

    Returns
    -------
    dict of str to list of Station
        By normalised road name, in the order of their ids.
    """
    groups = defaultdict(list)
    for station in sorted(stations, key=lambda station: station.id):
        if station.has_position and (key := normalise_road_name(station.road)):
            groups[key].append(station)
    return dict(groups)


def build_section_table(roads: Iterable[Road], stations: Iterable[Station]) -> SectionTable:
    """Cut a network into sections.

    Parameters
    ----------
    roads : iterable of Road
        The imported roads. A road that only stations name gets straight lines between them.
    stations : iterable of Station

    Returns
    -------
    SectionTable
    """
    imported, groups = {normalise_road_name(road.name): road for road in roads}, group_stations_by_road(stations)
    builder = _TableBuilder()
    for key in sorted(imported.keys() | groups.keys()):
        road_stations = groups.get(key, [])
        road = imported.get(key)
        # The stations' spelling is the one that alerts and runs already use.
        spellings = Counter(station.road.strip() for station in road_stations)
        name = road.name if road and not spellings else spellings.most_common(1)[0][0]
        if alignments := align_road(road.lines if road else (), road_stations):
            builder.add_road(name, road, alignments, road_stations)
    return builder.build_table()


class _TableBuilder:
    def __init__(self) -> None:
        self._roads: list[SectionedRoad] = []
        self._depots, self._feature_names = {"": 0}, {"": 0}
        self._station_sections: dict[str, tuple[int, ...]] = {}
        self._row_count = 0
        self._chunks: list[_Columns] = [
            {name: np.empty(0, dtype=np.intp) for name in _INDEX_COLUMNS}
            | {name: np.empty(0) for name in _VALUE_COLUMNS}
            | {name: np.empty((0, 3)) for name in ("midpoints", "vertices")}
        ]

    def add_road(self, name: str, road: Road | None, alignments: list[Alignment], stations: list[Station]) -> None:
        first_row, located = self._row_count, _locate_stations(alignments, stations)
        features = _expand_features(road.features if road else (), located)
        directions = {feature.direction for feature in features} | {alignment.direction for alignment in alignments}
        for direction in [Direction.BOTH] if directions == {Direction.BOTH} else DIRECTIONS[1:]:
            own_features = [feature for feature in features if feature.direction in (direction, Direction.BOTH)]
            for alignment, start_km, end_km in _select_ranges(alignments, direction):
                cuts_km = _find_cuts(start_km, end_km, own_features)
                columns = _cut_alignment(alignment, cuts_km) | self._describe_sections(cuts_km, own_features)
                columns["height_m"] = _estimate_heights(alignment, cuts_km, own_features, located)
                columns["road_index"] = np.full(len(cuts_km) - 1, len(self._roads))
                columns["direction_index"] = np.full(len(cuts_km) - 1, DIRECTIONS.index(direction))
                self._attach_stations(cuts_km, located, columns["structure"])
                self._chunks.append(columns)
                self._row_count += len(cuts_km) - 1
        if self._row_count > first_row:
            source = max((alignment.source for alignment in alignments), key=list(ChainageSource).index)
            self._roads.append(
                SectionedRoad(name, slice(first_row, self._row_count), bool(road and road.lines), source)
            )

    def build_table(self) -> SectionTable:
        columns = {name: np.concatenate([chunk[name] for chunk in self._chunks]) for name in self._chunks[0]}
        columns["vertex_offsets"] = np.r_[0, columns.pop("vertex_counts").cumsum()]
        names = tuple(self._depots), tuple(self._feature_names)
        return SectionTable(tuple(self._roads), *names, station_sections=self._station_sections, **columns)

    def _describe_sections(self, cuts_km: Doubles, features: Sequence[RoadFeature]) -> _Columns:
        count = len(cuts_km) - 1
        depot_index, name_index, structure = np.zeros((3, count), dtype=np.intp)
        offset_c, assumed_offset_c, width_m = np.full((3, count), np.nan)
        for feature in features:
            rows = _find_rows(cuts_km, feature.start_km, feature.end_km)
            if feature.kind is FeatureKind.DEPOT:
                depot_index[rows] = self._depots.setdefault(feature.name, len(self._depots))
            elif feature.kind in _STRUCTURES:
                structure[rows] = _STRUCTURES[feature.kind]
                name_index[rows] = self._feature_names.setdefault(feature.name, len(self._feature_names))
            if feature.offset_c is not None:  # ice forms first on a section's coldest part
                offset_c[rows] = np.fmin(offset_c[rows], feature.offset_c)
            elif feature.kind in (FeatureKind.COLD_SPOT, FeatureKind.PORTAL):
                assumed_offset_c[rows] = DEFAULT_COLD_OFFSET_C
            if feature.width_m is not None:
                width_m[rows] = feature.width_m
        offset_c = np.where(np.isnan(offset_c), np.nan_to_num(assumed_offset_c), offset_c)
        indices = {"depot_index": depot_index, "name_index": name_index, "structure": structure}
        return {**indices, "offset_c": offset_c, "width_m": width_m}

    def _attach_stations(self, cuts_km: Doubles, stations: Sequence[Station], structure: NDArray[Any]) -> None:
        for station in stations:
            chainage_km = station.kilometre or 0.0
            rows = _find_rows(cuts_km, chainage_km, chainage_km)
            if rows.start < rows.stop:
                row = rows.start
                # A bridge's station may stand at its far abutment, where the next section starts.
                if station.structure is Structure.BRIDGE and row and structure[row] != SectionStructure.BRIDGE:
                    row -= int(structure[row - 1] == SectionStructure.BRIDGE)
                rows_so_far = self._station_sections.get(station.id, ())
                self._station_sections[station.id] = (*rows_so_far, self._row_count + row)


def _locate_stations(alignments: Sequence[Alignment], stations: Sequence[Station]) -> list[Station]:
    """Return the stations with a chainage on the lines: their own, or the projection of their position."""
    chainage_km, distances_km = locate_points(alignments, get_station_points(stations))
    located = []
    for station, projected_km, distance_km in zip(stations, chainage_km.tolist(), distances_km.tolist(), strict=True):
        is_near = distance_km <= MAX_ANCHOR_DISTANCE_KM
        if station.kilometre is not None:
            located.append(station)
        if is_near and (station.kilometre is None or abs(station.kilometre - projected_km) > MAX_ANCHOR_DISTANCE_KM):
            located.append(replace(station, kilometre=projected_km))  # in a conflict, either could be right
    return located


def _expand_features(features: Sequence[RoadFeature], stations: Sequence[Station]) -> list[RoadFeature]:
    """Add tunnels' portals and the features that stations imply, give points a length, and sort by precedence."""
    expanded = [feature for feature in features if feature.kind is not FeatureKind.TUNNEL]
    margin_km, precedence = POINT_FEATURE_LENGTH_KM / 2, {kind: rank for rank, kind in enumerate(_STRUCTURES)}
    for tunnel in features:
        if tunnel.kind is FeatureKind.TUNNEL:
            expanded += [
                RoadFeature(FeatureKind.PORTAL, km, km, tunnel.direction, tunnel.name)
                for km in (tunnel.start_km, tunnel.end_km)
            ]
            start_km, end_km = tunnel.start_km + margin_km, tunnel.end_km - margin_km
            if start_km < end_km:
                expanded.append(replace(tunnel, start_km=start_km, end_km=end_km))
    portals_km = [feature.start_km for feature in expanded if feature.kind is FeatureKind.PORTAL]
    if not any(feature.kind is FeatureKind.DEPOT for feature in features):
        expanded += _infer_depots(stations)
    bridges = [feature for feature in features if feature.kind is FeatureKind.BRIDGE]
    for station in stations:
        km = station.kilometre or 0.0
        if station.is_portal and all(abs(km - portal_km) > margin_km for portal_km in portals_km):
            expanded.append(RoadFeature(FeatureKind.PORTAL, km, km, name=station.name))
        if station.structure is Structure.BRIDGE and not any(b.start_km <= km <= b.end_km for b in bridges):
            expanded.append(RoadFeature(FeatureKind.BRIDGE, km, km, name=station.name))
    expanded = [
        replace(feature, start_km=round(feature.start_km - margin_km, 3), end_km=round(feature.end_km + margin_km, 3))
        if feature.kind in _STRUCTURES and feature.start_km == feature.end_km
        else feature
        for feature in expanded
    ]
    return sorted(expanded, key=lambda feature: precedence.get(feature.kind, -1))


def _infer_depots(stations: Sequence[Station]) -> list[RoadFeature]:
    """Give each part of a road to the depot of the nearest station that names one."""
    depots = sorted({station.kilometre or 0.0: station.depot for station in stations if station.depot}.items())
    starts = [(-float(MAX_CHAINAGE_KM), depot) for _, depot in depots[:1]]
    starts += [
        ((km + next_km) / 2, next_depot)
        for (km, depot), (next_km, next_depot) in pairwise(depots)
        if depot != next_depot
    ]
    return [
        RoadFeature(FeatureKind.DEPOT, start_km, end_km, name=depot)
        for (start_km, depot), (end_km, _) in pairwise([*starts, (MAX_CHAINAGE_KM, "")])
    ]


def _select_ranges(alignments: Sequence[Alignment], direction: Direction) -> Iterator[tuple[Alignment, float, float]]:
    """Yield a carriageway's lines with the chainage that each covers, to a metre and without overlap."""
    covered_km = -np.inf
    for alignment in sorted(alignments, key=lambda alignment: alignment.chainage_km[0]):
        start_km, end_km = alignment.chainage_km[[0, -1]].round(3).tolist()
        if alignment.direction in (direction, Direction.BOTH) and end_km > max(start_km, covered_km):
            yield alignment, max(start_km, covered_km), end_km
            covered_km = end_km


def _find_cuts(start_km: float, end_km: float, features: Sequence[RoadFeature]) -> Doubles:
    boundaries_km = [
        chainage_km
        for feature in features
        if feature.kind in _STRUCTURES or feature.kind is FeatureKind.DEPOT
        for chainage_km in (feature.start_km, feature.end_km)
    ]
    fixed_km = np.unique(np.array([start_km, end_km, *boundaries_km]).clip(start_km, end_km).round(3))
    posts_km = np.arange(np.floor(start_km) + 1, end_km)
    following = fixed_km.searchsorted(posts_km)
    clearance_km = np.minimum(fixed_km[following] - posts_km, posts_km - fixed_km[following - 1])
    return np.union1d(fixed_km, posts_km[clearance_km >= _MIN_POST_SPACING_KM])


def _find_rows(cuts_km: Doubles, start_km: float, end_km: float) -> slice:
    """Return the sections that a range overlaps, or the one that contains a point."""
    start_km, end_km = round(start_km, 3), round(end_km, 3)
    first, stop = int(cuts_km.searchsorted(start_km, side="right")) - 1, int(cuts_km.searchsorted(end_km))
    if start_km == end_km and cuts_km[0] <= start_km <= cuts_km[-1]:
        first = min(first, len(cuts_km) - 2)
        stop = first + 1
    return slice(max(first, 0), min(stop, len(cuts_km) - 1))


def _cut_alignment(alignment: Alignment, cuts_km: Doubles) -> _Columns:
    chainage_km, points = alignment.chainage_km, alignment.points
    inner_km = np.setdiff1d(chainage_km[(chainage_km > cuts_km[0]) & (chainage_km < cuts_km[-1])], cuts_km)
    vertex_km = np.sort(np.concatenate([cuts_km[:-1], cuts_km[1:], inner_km]))
    return {
        "start_km": cuts_km[:-1],
        "end_km": cuts_km[1:],
        "midpoints": interpolate_points((cuts_km[:-1] + cuts_km[1:]) / 2, chainage_km, points),
        "vertices": interpolate_points(vertex_km, chainage_km, points),
        "vertex_km": vertex_km,
        "vertex_counts": np.diff(inner_km.searchsorted(cuts_km)) + 2,
    }


def _estimate_heights(
    alignment: Alignment, cuts_km: Doubles, features: Sequence[RoadFeature], stations: Sequence[Station]
) -> Doubles:
    """Return each section's height from the line, or else interpolated between the features and the stations."""
    middles_km = (cuts_km[:-1] + cuts_km[1:]) / 2
    if not np.isnan(alignment.heights_m).any():
        return np.asarray(np.interp(middles_km, alignment.chainage_km, alignment.heights_m))
    profile = [(s.kilometre or 0.0, s.height_m) for s in stations if s.height_m is not None]
    profile += [(km, f.height_m) for f in features if f.height_m is not None for km in (f.start_km, f.end_km)]
    if not profile:
        return np.full(len(middles_km), np.nan)
    profile_km, heights_m = np.array(sorted(profile)).T
    return np.asarray(np.interp(middles_km, profile_km, heights_m))
