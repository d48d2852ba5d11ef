"""Imports and removes roads. A gateway and a local command both call these functions with a store."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from roadice.cluster.store.interface import Store, Transaction, run_transaction
from roadice.cluster.tables.journal import add_journal_event
from roadice.cluster.tables.roads.network import ROADS
from roadice.cluster.tables.stations import STATIONS
from roadice.errors import InvalidError, NotFoundError
from roadice.models.domain.station import normalise_road_name
from roadice.models.roads.geometry import compute_path_km, to_points
from roadice.models.roads.network import FeatureKind, Road
from roadice.models.roads.review import RoadDescription, StationFinding, check_features, check_stations, describe_roads
from roadice.models.roads.sectioning import build_section_table

MAX_NETWORK_LENGTH_KM = 200_000
MAX_SECTION_COUNT = 250_000
MAX_UNMEASURED_LINE_COUNT = 2000  # of one road; ordering them takes quadratic time
LINES_PART = "lines"
REMOVABLE_PARTS = (LINES_PART, *FeatureKind)


@dataclass(frozen=True)
class RoadImportResult:
    """The imported roads as they now are or, after a dry run, as they would be."""

    roads: list[RoadDescription]
    findings: list[StationFinding]
    warnings: list[str]


def import_roads(
    store: Store, roads: Sequence[Road], *, now: int, user: str | None, dry_run: bool = False
) -> RoadImportResult:
    """Store all of `roads` or none. A road's lines replace its stored lines, and its features those of their kinds.

    Raises:
        InvalidError: A road is repeated, or the network would exceed a limit.
    """
    imported = {normalise_road_name(road.name): road for road in roads}
    if len(imported) < len(roads) or "" in imported:
        raise InvalidError("each road of an import needs a distinct name that has a letter or a digit")

    def prepare(transaction: Transaction) -> RoadImportResult:
        stored = ROADS.get_all(store) | ROADS.get_many(store, imported, transaction)
        merged = {key: _merge_road(stored.get(key), road) for key, road in imported.items()}
        network, stations = list((stored | merged).values()), list(STATIONS.get_all(store).values())
        _check_lines(network)
        table = build_section_table(network, stations)
        if len(table) > MAX_SECTION_COUNT:
            raise InvalidError(f"the network would have {len(table):,} sections; the limit is {MAX_SECTION_COUNT:,}")
        changed = {key: road for key, road in merged.items() if road != stored.get(key)}
        if changed and not dry_run:
            for key, road in changed.items():
                ROADS.put(transaction, key, road)
            details = {
                "road_count": len(changed),
                "line_count": sum(len(imported[key].lines) for key in changed),
                "feature_count": sum(len(imported[key].features) for key in changed),
            }
            name = next(iter(changed.values())).name if len(changed) == 1 else ""
            add_journal_event(transaction, "roads_imported", now, user=user, road=name, details=details)
        descriptions = describe_roads(table, network, stations)
        return RoadImportResult(
            [description for description in descriptions if normalise_road_name(description.name) in imported],
            check_stations([road for key, road in merged.items() if imported[key].lines], stations, table),
            [warning for road in merged.values() for warning in check_features(road, table)],
        )

    return run_transaction(store, prepare)


def remove_road(store: Store, name: str, part: str = "", *, now: int, user: str | None) -> None:
    """Remove what was imported for a road, or one of its REMOVABLE_PARTS. Its stations stay.

    Raises:
        InvalidError: `part` is unknown.
        NotFoundError: There is nothing to remove.
    """
    if part and part not in REMOVABLE_PARTS:
        raise InvalidError(f"part={part[:40]!r} must be one of {', '.join(REMOVABLE_PARTS)}")

    def prepare(transaction: Transaction) -> None:
        key = normalise_road_name(name)
        if (road := ROADS.get(store, key, transaction)) is None:
            raise NotFoundError(f"nothing is imported for the road {name[:80]!r}")
        features = tuple(feature for feature in road.features if part and feature.kind != part)
        remainder = Road(road.name, () if part in ("", LINES_PART) else road.lines, features)
        if remainder == road:
            raise NotFoundError(f"the road {road.name!r} has no imported {part}")
        ROADS.put(transaction, key, remainder if remainder.lines or remainder.features else None)
        details = {
            "line_count": len(road.lines) - len(remainder.lines),
            "feature_count": len(road.features) - len(features),
        }
        add_journal_event(transaction, "road_removed", now, user=user, road=road.name, details=details)

    run_transaction(store, prepare)


def _merge_road(stored: Road | None, imported: Road) -> Road:
    if stored is None:
        return imported
    kinds = {feature.kind for feature in imported.features}
    features = (*(feature for feature in stored.features if feature.kind not in kinds), *imported.features)
    if set(features) == set(stored.features):
        features = stored.features
    return replace(stored, lines=imported.lines or stored.lines, features=features)


def _check_lines(roads: Sequence[Road]) -> None:
    length_km = 0.0
    for road in roads:
        if (count := sum(line.start_km is None for line in road.lines)) > MAX_UNMEASURED_LINE_COUNT:
            raise InvalidError(
                f"the road {road.name!r} has {count:,} separate lines without a chainage; "
                f"the limit is {MAX_UNMEASURED_LINE_COUNT:,}. Import only its main line"
            )
        for line in road.lines:
            drawn_km = compute_path_km(to_points(line.latitudes, line.longitudes))[-1]
            stated_km = abs((line.end_km or 0) - (line.start_km or 0))
            if line.start_km is not None and not drawn_km / 2 - 1 <= stated_km <= 2 * drawn_km + 1:
                raise InvalidError(
                    f"a line of the road {road.name!r} is {drawn_km:.1f} km long, but its chainage runs from "
                    f"{line.start_km:g} to {line.end_km:g} km. If that is in metres, name the fields start_m and end_m"
                )
            length_km += max(drawn_km, stated_km)
    if length_km > MAX_NETWORK_LENGTH_KM:
        raise InvalidError(f"the lines would total {length_km:,.0f} km; the limit is {MAX_NETWORK_LENGTH_KM:,} km")
