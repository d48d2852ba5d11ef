"""The dated versions of a station's details, across its ids and its moves."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, replace
from itertools import groupby, pairwise
from typing import Any

from roadice.cluster.store.interface import Store
from roadice.cluster.tables.imports.station_edits import RENAMED_STATIONS
from roadice.cluster.tables.readings import get_current_ids
from roadice.cluster.tables.record.history import STATION_HISTORY, StationVersion
from roadice.cluster.tables.stations import RETIRED_STATIONS, STATIONS
from roadice.errors import NotFoundError
from roadice.models.domain.station import PHYSICAL_FIELDS, Station

type FormerSites = Mapping[str, Mapping[int, Station]]  # by station id, and by the ascending times of its moves


def load_former_sites(store: Store, stations: Iterable[Station]) -> FormerSites:
    """Return the details that `stations` had before each dated move or change of structure.

    A change without a date is a correction, which holds for the past too.
    """
    former_sites: dict[str, dict[int, Station]] = {}
    for station in filter(lambda station: station.renewed_at, stations):
        versions = [version.station for version in load_station_history(store, station.id) if version.station]
        for old, new in pairwise(versions):
            if _find_dated_changes(old, new):
                former_sites.setdefault(station.id, {})[new.renewed_at or 0] = replace(old, id=station.id)
    return {station_id: dict(sorted(sites.items())) for station_id, sites in former_sites.items()}


def find_site(station: Station, former_sites: FormerSites, timestamp: int) -> Station:
    """Return `station` as it was at `timestamp`."""
    return next((site for end, site in former_sites.get(station.id, {}).items() if timestamp < end), station)


def load_station_history(store: Store, station_id: str) -> list[StationVersion]:
    """Return the versions of a station under all of its ids, oldest first. `station_id` may be a former id.

    A version is dated when it was stored, except that a move or a change of structure that came with a new
    `renewed_at` has that date.
    """
    station_id = get_current_ids(store, [station_id])[station_id]
    station = STATIONS.get(store, station_id) or RETIRED_STATIONS.get(store, station_id)
    if station is None:
        raise NotFoundError(f"there is no station {station_id[:80]!r}")
    ids = [*(RENAMED_STATIONS.get(store, station_id) or ()), station_id]
    stored = {key: list(versions) for key, versions in STATION_HISTORY.get_many(store, ids).items()}
    history: list[StationVersion] = []
    for index, key in enumerate(ids):
        remaining = stored.get(key, [])
        while index and remaining and not (remaining[0].station and remaining[0].station.has_position):
            del remaining[0]  # what the id was before the station took it
        while remaining:
            version = remaining.pop(0)
            if version.station is None and index < len(ids) - 1 and _is_rename(version, stored.get(ids[index + 1], [])):
                break
            history = _add_version(history, version)
    return history or [StationVersion(0, station)]


def _is_rename(removal: StationVersion, next_versions: Iterable[StationVersion]) -> bool:
    return any(version.valid_from == removal.valid_from and version.station for version in next_versions)


def _add_version(history: list[StationVersion], version: StationVersion) -> list[StationVersion]:
    """Return `history` with `version`, which was stored next. A dated move also applies to the versions since then."""
    old, new = history[-1].station if history else None, version.station
    if not (old and new and (changes := _find_dated_changes(old, new))):
        return [*history, version]
    moved_at = changes["renewed_at"]
    # A station may be registered after it has moved. Its first details then applied from an unknown date.
    earlier = [item for item in history if item.valid_from < moved_at] or [replace(history[0], valid_from=0)]
    later = [replace(earlier[-1], valid_from=moved_at), *(item for item in history if item.valid_from >= moved_at)]
    later = [replace(item, station=item.station and replace(item.station, **changes)) for item in later]
    return [next(group) for _, group in groupby([*earlier, *later], key=lambda item: item.station)]


def _find_dated_changes(old: Station, new: Station) -> dict[str, Any]:
    """Return the changed fields if `new` results from a dated move or change of structure, and else none."""
    changes = {name: value for name, value in asdict(new).items() if value != getattr(old, name)}
    return changes if changes.get("renewed_at") and not changes.keys().isdisjoint(PHYSICAL_FIELDS) else {}
