"""Changes to stored readings other than additions: removing an import's versions, and changing a station's id."""

import time
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import batched

from roadice.cluster.store.interface import Store, Transaction, run_transaction
from roadice.cluster.tables.reading_store.days import (
    DAMAGED_DAYS,
    decode_record,
    get_readings_kind,
)
from roadice.cluster.tables.reading_store.shards import (
    SHARD_COUNT,
    get_shard_index,
    get_time_ranges,
    load_shards,
    put_shard,
    read_records,
)
from roadice.cluster.tables.reading_store.tails import compact_tails
from roadice.cluster.tables.reading_store.versions import IMPORT_ID_MASK, ReadingVersions, combine_versions, encode_day
from roadice.models.domain.arrays import DAY
from roadice.models.domain.readings import Readings

DAYS_PER_TRANSACTION = 64


def remove_import_versions(store: Store, station_id: str, import_id: int, days: Sequence[int]) -> None:
    """Delete the station's versions of `import_id` on the UTC `days`, in several transactions. It can be repeated."""
    for batch_days in batched(days, DAYS_PER_TRANSACTION, strict=False):
        run_transaction(store, partial(_remove_versions, store, station_id, import_id, batch_days))


def _remove_versions(
    store: Store, station_id: str, import_id: int, days: Sequence[int], transaction: Transaction
) -> None:
    index, kind = get_shard_index(station_id), get_readings_kind(station_id)
    shard = load_shards(store, [index], transaction)[index]
    if not (time_range := shard.ranges.get(station_id)):  # an import always indexes its stations
        return
    compact_tails(store, transaction, {index: shard}, {})
    first_day, last_day = time_range[0] // DAY, time_range[1] // DAY
    day_keys = [(kind, str(day)) for day in days if first_day <= day <= last_day]
    has_removed_rows = False
    for record in read_records(store, day_keys, transaction):
        if record.value and (versions := decode_record(record)):
            kept = versions[versions.origins & IMPORT_ID_MASK != import_id]
            if len(kept) < len(versions):
                transaction.writes[kind, record.key] = encode_day(kept) if len(kept) else None
                has_removed_rows = True
    if has_removed_rows:
        first = find_outermost_time(store, transaction, kind, range(first_day, last_day + 1))
        last = find_outermost_time(store, transaction, kind, range(last_day, first_day - 1, -1))
        shard.ranges[station_id] = None if first is None or last is None else (first, last, time.time())
    if transaction:
        put_shard(transaction, index, shard)


def find_outermost_time(store: Store, transaction: Transaction, kind: str, days: range) -> int | None:
    """Return the first timestamp of ascending `days`, or the last of descending ones. None if they are empty."""
    offset, count = 0, 1
    while batch_days := days[offset : offset + count]:
        for record in read_records(store, [(kind, str(day)) for day in batch_days], Transaction(transaction.writes)):
            if record.value:
                if versions := decode_record(record):
                    return int(versions.readings.times[0 if days.step > 0 else -1])
                return int(record.key) * DAY
        offset, count = offset + count, min(4 * count, 1024)
    return None


def move_readings(store: Store, transaction: Transaction, old_id: str, new_id: str) -> None:
    """Give the readings of `old_id` to `new_id`, and redirect later ones. Those that `new_id` has take precedence."""
    shards = load_shards(store, range(SHARD_COUNT), transaction)
    station_shards = {station_id: shards[get_shard_index(station_id)] for station_id in (old_id, new_id)}
    time_ranges = get_time_ranges(store, station_shards)
    for station_id, time_range in time_ranges.items():
        station_shards[station_id].ranges[station_id] = time_range.first_timestamp, time_range.last_timestamp, 0
    both_shards = {get_shard_index(station_id): shard for station_id, shard in station_shards.items()}
    no_rows = ReadingVersions.from_readings(Readings.from_columns())
    compact_tails(store, transaction, both_shards, dict.fromkeys(time_ranges, no_rows))
    if old_range := time_ranges.get(old_id):
        days = range(old_range.first_timestamp // DAY, old_range.last_timestamp // DAY + 1)
        _move_days(store, transaction, old_id, new_id, days)
        first = min(time_range.first_timestamp for time_range in time_ranges.values())
        last = max(time_range.last_timestamp for time_range in time_ranges.values())
        station_shards[old_id].ranges[old_id] = None
        station_shards[new_id].ranges[new_id] = first, last, time.time()
    station_shards[old_id].new_ids[old_id] = new_id
    station_shards[new_id].new_ids.pop(new_id, None)
    for index, shard in shards.items():
        if index in both_shards or old_id in shard.new_ids.values():
            shard.new_ids = {key: new_id if value == old_id else value for key, value in shard.new_ids.items()}
            put_shard(transaction, index, shard)


def _move_days(store: Store, transaction: Transaction, old_id: str, new_id: str, days: range) -> None:
    old_kind, new_kind = get_readings_kind(old_id), get_readings_kind(new_id)
    pending = Transaction(transaction.writes)  # the shards' preconditions cover the days
    sources = [
        record for record in read_records(store, [(old_kind, str(day)) for day in days], pending) if record.value
    ]
    targets = read_records(store, [(new_kind, record.key) for record in sources], pending)
    for source, target in zip(sources, targets, strict=True):
        data = source.value
        if target.value and (parts := list(filter(None, map(decode_record, (source, target))))):
            data = encode_day(combine_versions(parts))
        transaction.writes[old_kind, source.key], transaction.writes[new_kind, source.key] = None, data
    for key in DAMAGED_DAYS.get_all(store):
        date, _, station_id = key.partition("/")
        if station_id == old_id:
            DAMAGED_DAYS.put(transaction, key, None)
            DAMAGED_DAYS.put(transaction, f"{date}/{new_id}", b"")


def get_current_ids(store: Store, station_ids: Iterable[str], transaction: Transaction | None = None) -> dict[str, str]:
    """Return the current id by each of `station_ids`, which is the same id unless the station has been renamed."""
    indices = {station_id: get_shard_index(station_id) for station_id in station_ids}
    shards = load_shards(store, set(indices.values()), transaction)
    return {station_id: shards[index].new_ids.get(station_id, station_id) for station_id, index in indices.items()}


def get_former_ids(store: Store, station_id: str) -> list[str]:
    """Return the ids that the station had before it was renamed."""
    shards = load_shards(store, range(SHARD_COUNT)).values()
    return [old_id for shard in shards for old_id, new_id in shard.new_ids.items() if new_id == station_id]


def release_former_id(store: Store, transaction: Transaction, station_id: str) -> None:
    """Stop redirecting the readings of `station_id`, so that another station can have that id."""
    [(index, shard)] = load_shards(store, [get_shard_index(station_id)], transaction).items()
    if shard.new_ids.pop(station_id, None):
        put_shard(transaction, index, shard)
