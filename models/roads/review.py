"""Compares imported roads with the stations and with themselves, so that a user can check an import."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from itertools import pairwise

import numpy as np

from roadice.models.domain.geo import get_coordinates
from roadice.models.domain.station import Station, normalise_road_name
from roadice.models.domain.stretch import Direction, Stretch, format_chainage
from roadice.models.roads.alignment import ChainageSource, align_road, get_station_points, locate_points
from roadice.models.roads.network import FeatureKind, Road
from roadice.models.roads.section_table import SectionedRoad, SectionTable
from roadice.models.roads.sectioning import group_stations_by_road

MAX_ROADSIDE_DISTANCE_KM = 0.3  # less than the offset of GCJ-02 in most of China
MAX_CHAINAGE_ERROR_KM = 1


class StationProblem(StrEnum):
    """How a station disagrees with the lines. The values are public."""

    OFF_ROAD = "off_road"
    WRONG_CHAINAGE = "wrong_chainage"
    ROAD_HAS_NO_LINE = "road_has_no_line"


@dataclass(frozen=True)
class StationFinding:
    """A station that disagrees with the lines, and the nearest point of its own road or else of any road."""

    station: Station
    problem: StationProblem
    nearest_road: str
    chainage_km: float
    distance_km: float


@dataclass(frozen=True)
class RoadDescription:
    """The extent and the content of one road."""

    name: str
    section_count: int
    start_km: float
    end_km: float
    length_km: float  # of one carriageway
    is_divided: bool
    has_geometry: bool
    chainage_source: ChainageSource | None  # None without sections
    station_count: int
    feature_counts: dict[str, int]  # by FeatureKind
    depots: list[str]


def describe_roads(table: SectionTable, roads: Iterable[Road], stations: Iterable[Station]) -> list[RoadDescription]:
    """Describe each road that is imported or has sections.

    Parameters
    ----------
    table : SectionTable
        Built from the other two arguments.
    roads : iterable of Road
    stations : iterable of Station

    Returns
    -------
    list of RoadDescription
        In the order of their normalised names.
    """
    imported, groups = {normalise_road_name(road.name): road for road in roads}, group_stations_by_road(stations)
    descriptions = []
    for key in sorted(imported.keys() | groups.keys()):
        sectioned, road = table.find_road(key), imported.get(key)
        rows, features = sectioned.rows if sectioned else slice(0), road.features if road else ()
        start_km, end_km, is_divided = table.start_km[rows], table.end_km[rows], bool(table.direction_index[rows].any())
        descriptions.append(
            RoadDescription(
                name=sectioned.name if sectioned else road.name if road else key,
                section_count=len(start_km),
                start_km=float(start_km.min()) if sectioned else 0,
                end_km=float(end_km.max()) if sectioned else 0,
                length_km=round(float(np.bincount(table.direction_index[rows], end_km - start_km, 1).max()), 3),
                is_divided=is_divided,
                has_geometry=bool(road and road.lines),
                chainage_source=sectioned.chainage_source if sectioned else None,
                station_count=len(groups.get(key, ())),
                feature_counts=dict(Counter(str(feature.kind) for feature in features)),
                depots=list(dict.fromkeys(feature.name for feature in features if feature.kind is FeatureKind.DEPOT)),
            )
        )
    return descriptions


def check_stations(roads: Sequence[Road], stations: Iterable[Station], all_table: SectionTable) -> list[StationFinding]:
    """Find the stations that lie off their road, at another chainage than their own, or on a road of another name.

    Parameters
    ----------
    roads : sequence of Road
        Those to check.
    stations : iterable of Station
    all_table : SectionTable
        Of the whole network, including `roads`.

    Returns
    -------
    list of StationFinding
        By descending distance.
    """
    groups, findings = group_stations_by_road(stations), []
    lined_roads = [road for road in roads if road.lines]
    for road in lined_roads:
        group = groups.get(normalise_road_name(road.name), [])
        chainage_km, distances_km = locate_points(align_road(road.lines, group), get_station_points(group))
        for station, station_km, distance_km in zip(group, chainage_km.tolist(), distances_km.tolist(), strict=True):
            if distance_km > MAX_ROADSIDE_DISTANCE_KM:
                findings.append(StationFinding(station, StationProblem.OFF_ROAD, road.name, station_km, distance_km))
            elif station.kilometre is not None and abs(station.kilometre - station_km) > MAX_CHAINAGE_ERROR_KM:
                problem = StationProblem.WRONG_CHAINAGE
                findings.append(StationFinding(station, problem, road.name, station_km, distance_km))
    unlined = [s for key, group in groups.items() for s in group if not _has_geometry(all_table.find_road(key))]
    lined = [road for road in all_table.roads if road.has_geometry]
    if lined_roads and lined and unlined:
        rows, chainage_km, distances_km = all_table.locate_positions(*get_coordinates(unlined), *lined)
        for station, row, station_km, distance_km in zip(unlined, rows, chainage_km, distances_km, strict=True):
            location = all_table.roads[all_table.road_index[row]].name, float(station_km), float(distance_km)
            findings.append(StationFinding(station, StationProblem.ROAD_HAS_NO_LINE, *location))
    return sorted(findings, key=lambda item: (item.problem is StationProblem.ROAD_HAS_NO_LINE, -item.distance_km))


def _has_geometry(road: SectionedRoad | None) -> bool:
    return road is not None and road.has_geometry


def check_features(road: Road, table: SectionTable) -> Iterator[str]:
    """Yield a warning for features that have no effect, or an ambiguous one.

    Parameters
    ----------
    road : Road
    table : SectionTable
        Of the whole network, including `road`.

    Yields
    ------
    str
    """
    if not road.features:
        return
    if not (sectioned := table.find_road(road.name)):
        yield f"{road.name} has no line and no station, so its rows have no effect yet. Check its spelling."
        return
    if sectioned.chainage_source is ChainageSource.LENGTH:
        yield f"{road.name} has rows by chainage, but its own is measured from one end. Give a station its kilometre."
    stretches = [Stretch(road.name, feature.direction, feature.start_km, feature.end_km) for feature in road.features]
    if outside := [stretch for stretch in stretches if not len(table.select_rows(stretch))]:
        first_chainage = format_chainage(outside[0].start_km)
        yield f"{road.name}: {len(outside):,} rows are beyond the road's chainage, the first at {first_chainage}."
    overlaps = set()
    for direction in (Direction.INCREASING, Direction.DECREASING):
        depots = [
            f for f in road.features if f.kind is FeatureKind.DEPOT and f.direction in (direction, Direction.BOTH)
        ]
        for first, second in pairwise(sorted(depots, key=lambda depot: depot.start_km)):
            if second.start_km < first.end_km and first.name != second.name:
                overlaps.add(f"the depots {first.name} and {second.name} overlap at {format_chainage(second.start_km)}")
    yield from (f"{road.name}: {overlap}; the later row applies." for overlap in sorted(overlaps))
