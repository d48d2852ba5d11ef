"""Each station's raw readings. All access to them goes through this module.

The store keeps every version of a reading with the import that wrote it, in one compressed record for each station
and UTC day. A live batch only appends one segment to the tail of each shard of stations, and a full tail is compacted
into the days. See `reading_store` for each kind of record.
"""

from collections.abc import Collection, Mapping
from itertools import chain, groupby, islice

import numpy as np

from roadice.cluster.store.interface import Record, RecordKey, Store, StoreBackend, Transaction
from roadice.cluster.store.partitions import Manifest, decode_manifest, find_partition
from roadice.cluster.store.tiered import load_archived_readings
from roadice.cluster.tables.imports.feed_checkpoints import FEED_CHECKPOINTS
from roadice.cluster.tables.reading_store.days import (
    BACKFILL_KIND,
    DAMAGED_DAYS,
    STATION_TAIL_KEY,
    decode_records,
    get_readings_kind,
)
from roadice.cluster.tables.reading_store.editing import (
    get_current_ids,
    get_former_ids,
    move_readings,
    release_former_id,
    remove_import_versions,
)
from roadice.cluster.tables.reading_store.shards import (
    READING_RANGES,
    ReadingTimeRange,
    get_shard_index,
    get_time_ranges,
    load_shards,
)
from roadice.cluster.tables.reading_store.tails import decode_segments, get_tail_kind, list_segment_keys
from roadice.cluster.tables.reading_store.versions import (
    KEEP_FROZEN_FLAG,
    ReadingVersions,
    combine_versions,
    find_frozen_states,
    resolve_versions,
)
from roadice.cluster.tables.reading_store.writing import ReadingBatch, add_batch, build_reading_batch
from roadice.models.domain.arrays import DAY
from roadice.models.domain.readings import Quantity, Readings

__all__ = [
    "BACKFILL_KIND",
    "DAMAGED_DAYS",
    "FEED_CHECKPOINTS",
    "KEEP_FROZEN_FLAG",
    "READING_RANGES",
    "ReadingBatch",
    "ReadingTimeRange",
    "add_batch",
    "add_readings",
    "build_reading_batch",
    "find_frozen_states",
    "get_current_ids",
    "get_former_ids",
    "load_changed_readings",
    "load_many_readings",
    "load_readings",
    "move_readings",
    "release_former_id",
    "remove_import_versions",
]


def add_readings(store: Store, transaction: Transaction, batch: Mapping[str, Readings]) -> None:
    """Add `batch`, by station id, to a transaction of `run_transaction`, as part of no import. See `add_batch`."""
    add_batch(store, transaction, build_reading_batch(batch))


def load_readings(store: Store, station_id: str, start: int, end: int, *, by_column: bool = False) -> Readings:
    """Return the station's sorted readings from `start` to `end` inclusive. A damaged day is skipped.

    With `by_column`, the values are in Fortran order wherever that saves a transposition.
    """
    return load_many_readings(store, {station_id: (start, end)}, by_column=by_column)[station_id]


def load_many_readings(
    store: Store, periods: Mapping[str, tuple[int, int]], *, by_column: bool = False
) -> dict[str, Readings]:
    """Return the result of `load_readings` for each (start, end) in `periods`, by station id, in two round trips."""
    indices = {station_id: get_shard_index(station_id) for station_id in periods}
    shards = load_shards(store, set(indices.values()))
    time_ranges = get_time_ranges(store, {station_id: shards[index] for station_id, index in indices.items()})
    day_keys: dict[str, list[RecordKey]] = {}
    for station_id, time_range in time_ranges.items():
        start, end = periods[station_id]
        start, end = max(start, time_range.first_timestamp), min(end, time_range.last_timestamp)
        if start <= end:
            keys = *map(str, range(start // DAY, end // DAY + 1)), STATION_TAIL_KEY
            day_keys[station_id] = [(get_readings_kind(station_id), key) for key in keys]
    used_indices = {indices[station_id] for station_id in day_keys}
    segment_keys = [key for index in used_indices for key in list_segment_keys(index, shards[index])]
    record_keys = [*segment_keys, *chain.from_iterable(day_keys.values())]
    partitions = {
        partition for kind, key in record_keys[len(segment_keys) :] if (partition := find_partition(kind, key))
    }
    # One atomic read, so that a concurrent compaction or move to the archive hides no row.
    backend = store.get_backend()
    records = iter(backend.get([*partitions, *record_keys]) if day_keys else ())
    manifests = {
        record[:2]: decode_manifest(record.value) for record in islice(records, len(partitions)) if record.value
    }
    tails, loaded = decode_segments(list(islice(records, len(segment_keys))), day_keys), {}
    for station_id, station_keys in day_keys.items():
        days = list(islice(records, len(station_keys)))
        archived = _load_archived_days(backend, days, manifests) if manifests else []
        parts = [*archived, *decode_records(store, days, by_column=by_column), *filter(None, [tails.get(station_id)])]
        versions = combine_versions([_copy_versions(parts, by_column)] if archived else parts)
        loaded[station_id] = resolve_versions(versions)
    no_readings = Readings.from_columns()
    return {
        station_id: loaded[station_id].select_time_range(*period) if station_id in loaded else no_readings
        for station_id, period in periods.items()
    }


def load_changed_readings(
    store: Store, station_ids: Collection[str], start: int, since: int | None
) -> tuple[int, dict[str, Readings]]:
    """Return the store revision, and by station id the readings from `start` on that may have changed after `since`.

    With `since=None`, all readings from `start` on are returned. Removed readings are not reported: an undo rewrites
    the station's outages, and a reader that sees this must load all readings again.
    """
    end = np.iinfo(np.int64).max
    if since is None:
        return store.get_changes([]).revision, load_many_readings(store, dict.fromkeys(station_ids, (start, end)))
    days: dict[str, list[Record]] = {get_readings_kind(station_id): [] for station_id in station_ids}
    tail_kinds = map(get_tail_kind, set(map(get_shard_index, station_ids)))
    revision, records = store.get_changes([*days, *tail_kinds], since)
    segments = sorted((record for record in records if record.kind not in days), key=lambda record: int(record.key))
    for record in records:
        if record.kind in days and record.key != STATION_TAIL_KEY and int(record.key) >= start // DAY:
            days[record.kind].append(record)
    tails, changed = decode_segments(segments, set(station_ids)), {}
    for station_id in station_ids:
        parts = [*decode_records(store, days[get_readings_kind(station_id)]), *filter(None, [tails.get(station_id)])]
        readings = resolve_versions(combine_versions(parts))
        changed[station_id] = readings.select_time_range(start, end)
    return revision, changed


def _load_archived_days(
    backend: StoreBackend, days: list[Record], manifests: Mapping[RecordKey, Manifest]
) -> list[ReadingVersions]:
    """Return views of the archived rows of the consecutive `days` that have no record or tombstone in `backend`."""
    parts = []
    for partition, group in groupby(days, lambda day: None if day.revision else find_partition(day.kind, day.key)):
        if partition and partition in manifests:
            versions, day_numbers = (
                load_archived_readings(backend, manifests[partition]),
                [int(day.key) for day in group],
            )
            start, end = versions.readings.times.searchsorted([day_numbers[0] * DAY, (day_numbers[-1] + 1) * DAY])
            parts.append(versions[start:end])
    return parts


def _copy_versions(parts: list[ReadingVersions], by_column: bool) -> ReadingVersions:
    """Concatenate `parts` into new arrays, with the values in Fortran order if `by_column`, and else in C order."""
    values = np.empty((sum(map(len, parts)), len(Quantity)), dtype=np.float32, order="F" if by_column else "C")
    np.concatenate([part.readings.values for part in parts], out=values)
    times, suspect, origins = (
        np.concatenate(arrays)
        for arrays in zip(*((part.readings.times, part.readings.suspect, part.origins) for part in parts), strict=True)
    )
    return ReadingVersions(Readings(times, values, suspect), origins)
