"""Selects pages of the journal, for HTTP and gRPC."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from itertools import dropwhile, islice

from roadice.cluster.store.interface import Store
from roadice.cluster.tables.imports.station_edits import RENAMED_STATIONS
from roadice.cluster.tables.journal import JournalEntry, find_journal_entry, iterate_journal
from roadice.cluster.tables.stations import RETIRED_STATIONS, STATIONS
from roadice.errors import InvalidError, LimitError, NotFoundError
from roadice.gateway.notifications.payloads import format_timestamp
from roadice.gateway.state.store_cache import StoreCache
from roadice.models.domain.arrays import DAY
from roadice.models.domain.station import normalise_road_name

MAX_ENTRY_COUNT = 100_000  # in one response


@dataclass(frozen=True, kw_only=True)
class JournalQuery:
    """An entry must match every field that is set."""

    start: int | None = None  # inclusive; by default 24 hours before the end
    end: int | None = None  # inclusive; by default now
    road: str = ""  # the name of a road or, if no station's road has that name, a part of one
    station_id: str = ""  # its former ids match too
    event_types: Collection[str] = ()
    before_id: str = ""  # only entries that were written before this one: the first of the previous page
    limit: int | None = None  # only this many of the latest matches


def select_journal_entries(store: Store, cache: StoreCache, query: JournalQuery) -> list[JournalEntry]:
    """Return the entries that match `query`, oldest first.

    Raises:
        InvalidError: The start is after the end.
        NotFoundError: No entry has `before_id`.
        LimitError: The result would have more than MAX_ENTRY_COUNT entries.
    """
    end = cache.get_current_time() if query.end is None else query.end
    start = end - DAY if query.start is None else query.start
    if start > end:
        message = f"start={format_timestamp(start)} is after end={format_timestamp(end)}"
        raise InvalidError(message, code="period_reversed")
    matches_road = _create_road_matcher(cache, query.road)
    station_ids = {query.station_id, *(RENAMED_STATIONS.get(store, query.station_id) or ())}
    matches = (
        entry
        for entry in _iterate_backwards(store, start, end, query.before_id)
        if matches_road(entry.road)
        and (not query.event_types or entry.event_type in query.event_types)
        and (not query.station_id or not station_ids.isdisjoint(list_station_ids(entry)))
    )
    entries = list(islice(matches, min(query.limit or MAX_ENTRY_COUNT + 1, MAX_ENTRY_COUNT + 1)))
    if len(entries) > MAX_ENTRY_COUNT:
        raise LimitError(
            f"more than {MAX_ENTRY_COUNT:,} entries match; select a shorter period, or page with limit and before",
            code="too_many_entries",
            values={"count": MAX_ENTRY_COUNT},
        )
    return entries[::-1]


def list_station_ids(entry: JournalEntry) -> tuple[str, ...]:
    """Return the ids of the stations that `entry` concerns, whatever its type."""
    if entry.alert_details:
        return entry.alert_details.alert.station_ids
    return entry.salting_run.station_ids if entry.salting_run else entry.station_ids


def _iterate_backwards(store: Store, start: int, end: int, before_id: str) -> Iterator[JournalEntry]:
    if not before_id:
        return iterate_journal(store, start, end, newest_first=True)
    if (cursor := find_journal_entry(store, before_id)) is None:
        raise NotFoundError(f"there is no journal entry before={before_id[:80]!r}", code="no_journal_entry")
    # Whole days are read, since the cursor may be outside the period, and write order is not always time order.
    entries = iterate_journal(store, start // DAY * DAY, (cursor.timestamp // DAY + 1) * DAY - 1, newest_first=True)
    earlier_entries = islice(dropwhile(lambda entry: entry.id != before_id, entries), 1, None)
    return (entry for entry in earlier_entries if start <= entry.timestamp <= end)


def _create_road_matcher(cache: StoreCache, text: str) -> Callable[[str], bool]:
    """Match a full name exactly, so that G1 does not also select G15, and any other text as a part of a name."""
    if not (key := normalise_road_name(text)):
        return lambda _: True
    roads = {station.road for table in (STATIONS, RETIRED_STATIONS) for station in cache[table].values()}
    if key in map(normalise_road_name, roads):
        return lambda road: normalise_road_name(road) == key
    return lambda road: key in normalise_road_name(road)
