"""Adding a batch of readings: a live one extends the shards' tails, and a larger one goes directly into the days."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress, pairwise

import numpy as np

from roadice.cluster.store.interface import Record, Store, Transaction
from roadice.cluster.tables.reading_codec import ROW_DTYPE, to_rows
from roadice.cluster.tables.reading_store.days import DAMAGED_DAYS, get_damage_key, get_readings_kind
from roadice.cluster.tables.reading_store.shards import (
    SHARD_COUNT,
    Shard,
    get_shard_index,
    get_time_ranges,
    load_shards,
    put_shard,
)
from roadice.cluster.tables.reading_store.tails import append_segment, compact_tails, has_tail_capacity
from roadice.cluster.tables.reading_store.versions import ReadingVersions
from roadice.models.domain.arrays import DAY, Indices, Mask
from roadice.models.domain.readings import Readings, concatenate_readings

MAX_LIVE_ROW_COUNT = 12  # of one station in a batch that extends the tail
MAX_LIVE_AGE_S = 7 * DAY  # of a row in a tail, behind the newest reading


@dataclass(frozen=True)
class ReadingBatch:
    """The readings of many stations, in order of arrival."""

    station_ids: Sequence[str]
    station_indices: Indices  # for each reading, the index of its station in `station_ids`
    readings: Readings

    def __getitem__(self, rows: slice | Mask) -> ReadingBatch:
        return ReadingBatch(self.station_ids, self.station_indices[rows], self.readings[rows])


def build_reading_batch(readings_by_station: Mapping[str, Readings]) -> ReadingBatch:
    row_counts = [len(readings) for readings in readings_by_station.values()]
    station_indices = np.repeat(np.arange(len(readings_by_station)), row_counts)
    return ReadingBatch(list(readings_by_station), station_indices, concatenate_readings(readings_by_station.values()))


def add_batch(
    store: Store,
    transaction: Transaction,
    batch: ReadingBatch,
    origin: int = 0,
    *,
    compact: bool = False,
    check_new_ids: Callable[[list[str]], object] | None = None,
) -> list[str]:
    """Add `batch` to a transaction of `run_transaction`, and return the current ids of its stations.

    Args:
        store: The store that `transaction` will be committed to.
        transaction: Receives the writes.
        batch: It may be unsorted and have duplicates. Readings under a former id go to the renamed station.
        origin: See `ReadingVersions.origins`.
        compact: Write to the days, even if the batch would fit in the tails.
        check_new_ids: Called with the stations that have no readings yet, if there are any. It may raise.
    """
    if not len(batch.readings):
        return []
    shards, shard_indices, station_indices = _resolve_stations(store, transaction, batch)
    station_ids = list(shard_indices)
    row_shards = np.array(list(shard_indices.values()))[station_indices]
    order = np.lexsort((station_indices, row_shards))
    readings, station_indices = batch.readings, station_indices[order]
    if np.count_nonzero(order[1:] < order[:-1]):
        readings = Readings(readings.times[order], readings.values.take(order, axis=0), readings.suspect[order])
    starts = np.flatnonzero(np.diff(station_indices, prepend=-1))
    sorted_ids = [station_ids[index] for index in station_indices[starts].tolist()]
    station_shards = {station_id: shards[shard_indices[station_id]] for station_id in sorted_ids}
    if (new_ids := _index_stations(store, station_shards)) and check_new_ids:
        check_new_ids(new_ids)
    station_rows = dict(zip(sorted_ids, pairwise([*starts.tolist(), len(readings)]), strict=True))
    bulk_ids = [key for key, (start, end) in station_rows.items() if compact or end - start > MAX_LIVE_ROW_COUNT]
    empty_from = {
        key: fields[1] // DAY + 1 if (fields := station_shards[key].ranges.get(key)) else 0 for key in bulk_ids
    }
    _extend_time_ranges(station_shards, readings, starts)

    compacted = {shard_indices[station_id]: station_shards[station_id] for station_id in bulk_ids}
    shard_bounds = row_shards[order].searchsorted(np.arange(SHARD_COUNT + 1)).tolist()
    shard_rows = {index: (start, end) for index, (start, end) in enumerate(pairwise(shard_bounds)) if start < end}
    late_indices = set() if compact else _find_late_shards(shards, readings, row_shards[order])
    for index, (start, end) in shard_rows.items():
        if index in late_indices or not has_tail_capacity(index, shards[index], end - start):
            compacted[index] = shards[index]
    if live_indices := shard_rows.keys() - compacted.keys():
        rows, row_ids = to_rows(readings), [station_ids[index] for index in station_indices.tolist()]
        for index in live_indices:
            start, end = shard_rows[index]
            data = rows[start * ROW_DTYPE.itemsize : end * ROW_DTYPE.itemsize]
            append_segment(transaction, index, shards[index], origin, row_ids[start:end], data)
    if compacted:
        added = {
            station_id: ReadingVersions.from_readings(readings[start:end], origin)
            for station_id, (start, end) in station_rows.items()
            if shard_indices[station_id] in compacted
        }
        compact_tails(store, transaction, compacted, added, is_live=not bulk_ids, empty_from=empty_from)
        _clear_damage_markers(store, transaction, {station_id: added[station_id].readings for station_id in bulk_ids})
    for index in shard_rows:
        put_shard(transaction, index, shards[index])
    return station_ids


def _resolve_stations(
    store: Store, transaction: Transaction, batch: ReadingBatch
) -> tuple[dict[int, Shard], dict[str, int], Indices]:
    """Return the shards, the shard index by current id of each station with rows, and each row's index among those."""
    has_rows = np.bincount(batch.station_indices) > 0
    station_ids = list(compress(batch.station_ids, has_rows.tolist()))
    station_indices = (has_rows.cumsum() - 1)[batch.station_indices]
    shard_indices = {station_id: get_shard_index(station_id) for station_id in station_ids}
    shards = load_shards(store, set(shard_indices.values()), transaction)
    new_ids = {old_id: new_id for shard in shards.values() for old_id, new_id in shard.new_ids.items()}
    if len(shard_indices) < len(station_ids) or not new_ids.keys().isdisjoint(station_ids):
        current_ids = [new_ids.get(station_id, station_id) for station_id in station_ids]
        shard_indices = {station_id: get_shard_index(station_id) for station_id in current_ids}
        shards |= load_shards(store, set(shard_indices.values()) - shards.keys(), transaction)
        indices_by_id = {station_id: index for index, station_id in enumerate(shard_indices)}
        station_indices = np.array([indices_by_id[station_id] for station_id in current_ids])[station_indices]
    return shards, shard_indices, station_indices


def _index_stations(store: Store, shards: dict[str, Shard]) -> list[str]:
    """Copy into `shards`, by station id, the ranges of an earlier format. Return the stations without readings."""
    unindexed = {station_id: shard for station_id, shard in shards.items() if not shard.ranges.get(station_id)}
    for station_id, time_range in get_time_ranges(store, unindexed).items():
        unindexed.pop(station_id).ranges[station_id] = time_range.first_timestamp, time_range.last_timestamp, 0
    return list(unindexed)


def _extend_time_ranges(shards: dict[str, Shard], readings: Readings, starts: Indices) -> None:
    """Update `shards`, by station id, for `readings`, in which the rows of those stations begin at `starts`."""
    firsts, lasts = (bound.reduceat(readings.times, starts).tolist() for bound in (np.minimum, np.maximum))
    received_at = time.time()
    for (station_id, shard), first, last in zip(shards.items(), firsts, lasts, strict=True):
        stored_first, stored_last, _ = shard.ranges.get(station_id) or (first, last, 0)
        shard.ranges[station_id] = min(first, stored_first), max(last, stored_last), received_at


def _find_late_shards(shards: Mapping[int, Shard], readings: Readings, row_shards: Indices) -> set[int]:
    """Return the shards of the rows that exceed MAX_LIVE_AGE_S.

    Such a row's day may be archived. If the row waited in a tail, an unreachable archive would fail the compaction
    of a later, live batch.
    """
    newest = max([fields[1] for shard in shards.values() for fields in shard.ranges.values() if fields])
    return set(row_shards[readings.times < newest - MAX_LIVE_AGE_S].tolist())


def _clear_damage_markers(store: Store, transaction: Transaction, resent: Mapping[str, Readings]) -> None:
    if not resent:
        return
    pending_keys = [key for kind, key in transaction.writes if kind == DAMAGED_DAYS.kind]
    if marked_keys := {*pending_keys, *DAMAGED_DAYS.get_all(store)}:
        for station_id, readings in resent.items():
            for day in np.unique(readings.times // DAY).tolist():
                if (key := get_damage_key(Record(get_readings_kind(station_id), str(day), 0, None))) in marked_keys:
                    DAMAGED_DAYS.put(transaction, key, None)
