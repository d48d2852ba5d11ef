"""The stations and the period of an extract."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from roadice.cluster.store.interface import Store
from roadice.cluster.tables.imports.station_edits import RENAMED_STATIONS
from roadice.cluster.tables.readings import READING_RANGES, get_current_ids
from roadice.cluster.tables.stations import RETIRED_STATIONS, STATIONS
from roadice.errors import InvalidError, NotFoundError
from roadice.models.domain.station import Station

MAX_STATION_COUNT = 20_000
MAX_TIME = 253_402_300_800  # the end of the year 9999


@dataclass(frozen=True)
class ExtractSelection:
    """Times are epoch seconds, and both `first_time` and `last_time` are included."""

    stations: dict[str, Station | None]  # by current id, sorted; None for readings under an unregistered id
    former_ids: frozenset[str]
    has_station_filter: bool
    first_time: int
    last_time: int

    @cached_property
    def all_ids(self) -> frozenset[str]:
        """The current and former ids, since the journal and runs keep the id of their time."""
        return self.former_ids.union(self.stations)


def build_selection(store: Store, station_ids: Sequence[str], start: int | None, end: int | None) -> ExtractSelection:
    """Select `station_ids`, or all stations if it is empty, from `start` up to but not including `end`.

    Raises:
        InvalidError: The period is empty, or there are too many ids.
        NotFoundError: An id is unknown.
    """
    if start is not None and end is not None and start >= end:
        raise InvalidError(f"start={start} must be before end={end} (seconds since 1970)")
    if len(station_ids) > MAX_STATION_COUNT:
        raise InvalidError(f"{len(station_ids):,} station ids exceed the limit of {MAX_STATION_COUNT:,}")
    known: dict[str, Station | None] = dict.fromkeys(READING_RANGES.get_all(store))
    known.update(RETIRED_STATIONS.get_all(store) | STATIONS.get_all(store))
    selected_ids = set(get_current_ids(store, station_ids).values() if station_ids else known)
    if unknown_ids := sorted(selected_ids - known.keys()):
        raise NotFoundError(f"there is no station {unknown_ids[0][:80]!r}")
    return ExtractSelection(
        {station_id: known[station_id] for station_id in sorted(selected_ids)},
        frozenset().union(*RENAMED_STATIONS.get_many(store, selected_ids).values()),
        bool(station_ids),
        max(start or 0, 0),
        (MAX_TIME if end is None else min(end, MAX_TIME)) - 1,
    )
