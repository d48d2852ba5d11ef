"""The steps of a purge that delete or archive whole partitions."""

import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np

from roadice.cluster.archive.files import Archive
from roadice.cluster.archive.moving import GARBAGE_FILES, UNREFERENCED_FILE_LIFETIME_S, move_partition
from roadice.cluster.retention import policies
from roadice.cluster.retention.context import PurgeContext
from roadice.cluster.retention.policies import RetentionPolicy
from roadice.cluster.store.interface import ConflictError, RecordInfo, RecordKey, Store, Transaction, run_transaction
from roadice.cluster.store.partitions import (
    ARCHIVABLE_KINDS,
    HOURS_PER_WEEK,
    MANIFEST_KIND_PREFIX,
    TIME_PARTITIONED_KINDS,
    decode_manifest,
    find_partition,
)
from roadice.cluster.tables.forecasts import RING_HOUR_COUNT
from roadice.cluster.tables.model_registry import get_current_version, get_next_version
from roadice.cluster.tables.reading_store.shards import SHARD_COUNT, get_shard_index, load_shards, put_shard
from roadice.cluster.tables.reading_store.tails import compact_tails
from roadice.cluster.tables.readings import DAMAGED_DAYS, READING_RANGES
from roadice.models.domain.arrays import DAY, HOUR

_DURATIONS_S = {"served": HOUR, "served_index": HOUR, "record": HOURS_PER_WEEK * HOUR}  # the default is a day
_UNDATED_KINDS = ("model", "plan_revision")  # their keys hold no time, so their revisions date them


class _Partition(NamedTuple):
    key: RecordKey
    records: list[RecordInfo]  # those in the backend, with tombstones


def expire_partitions(context: PurgeContext, policy: RetentionPolicy, cutoff_time: int) -> None:
    """Delete the partitions of `policy` that end by `cutoff_time`, in the backend and in the archive."""
    if not cutoff_time:
        return
    if policy is policies.READINGS and not context.dry_run:
        _compact_all_tails(context.store)
        month_start = int(np.datetime64(cutoff_time, "s").astype("datetime64[M]").astype("datetime64[s]").astype(int))
        for station_id in READING_RANGES.get_all(context.store):
            run_transaction(context.store, partial(_trim_time_range, context.store, station_id, month_start))
        damaged_days = context.backend.list_records(DAMAGED_DAYS.kind)
        month = str(np.datetime64(month_start, "s"))[:7]
        expired = (record for record in damaged_days if record.byte_count is not None and record.key < month)
        context.delete_records(policy, expired, leave_tombstones=True)
    for base_kind in (kind for kind in policy.kinds if kind in ARCHIVABLE_KINDS):
        # The manifests go first: erasing a tombstone before its manifest would bring the deleted record back.
        for kind in context.stored_kinds:
            if f"{kind}/".startswith(f"{MANIFEST_KIND_PREFIX}{base_kind}/"):
                for record in context.backend.list_records(kind):
                    if record.byte_count and _get_end_time(base_kind, record.key) <= cutoff_time:
                        _expire_manifest(context, policy, (kind, record.key))
        for partition in _iterate_partitions(context, base_kind, cutoff_time):
            context.delete_records(policy, partition.records)


def archive_partitions(context: PurgeContext, policy: RetentionPolicy, archive: Archive | None) -> None:
    """Move the partitions of `policy` that are no longer recent. `archive` is None only in a dry run."""
    age_s = context.periods["archive_after_days"] * DAY
    if policy is policies.LOOK_BACK:
        age_s = policies.LOOK_BACK_HOURS_IN_STORE * HOUR
    elif policy is policies.FORECASTS:
        age_s = policies.FORECAST_DAYS_IN_STORE * DAY
    elif policy is policies.READINGS and archive:
        _compact_all_tails(context.store)
    counts, cutoff_time = context.counts[policy.name], context.get_cutoff_time(policy)
    for base_kind in (kind for kind in policy.kinds if kind in ARCHIVABLE_KINDS):
        for partition in _iterate_partitions(context, base_kind, context.now - age_s):
            if cutoff_time and _get_end_time(base_kind, partition.key[1]) <= cutoff_time:
                continue  # a dry run has counted it as deleted
            context.check_stop_event()
            sizes = {(record.kind, record.key): record.byte_count or 0 for record in partition.records}
            with suppress(ConflictError):  # the next purge moves it
                moved = move_partition(context.backend, archive, partition.key, list(sizes)) if archive else None
                moved_keys = list(sizes) if moved is None else [(record.kind, record.key) for record in moved]
                counts.archived_count += len(moved_keys)
                counts.archived_bytes += sum(sizes[key] for key in moved_keys)


def _iterate_partitions(context: PurgeContext, base_kind: str, end_time: int) -> Iterator[_Partition]:
    """Yield the partitions that end by `end_time` and have records in the backend."""
    backend = context.backend
    if base_kind in TIME_PARTITIONED_KINDS:
        kinds_by_partition: defaultdict[RecordKey, list[str]] = defaultdict(list)
        for kind in context.list_kinds(base_kind):
            if (key := find_partition(kind, "")) and _get_end_time(base_kind, key[1]) <= end_time:
                kinds_by_partition[key].append(kind)
        for key, kinds in kinds_by_partition.items():
            yield _Partition(key, [record for kind in kinds for record in backend.list_records(kind)])
        return
    for kind in context.list_kinds(base_kind):
        context.check_stop_event()
        records_by_partition: defaultdict[RecordKey, list[RecordInfo]] = defaultdict(list)
        for record in backend.list_records(kind):
            is_ring_entry = base_kind == "record" and int(record.key) < RING_HOUR_COUNT
            if not is_ring_entry and (key := find_partition(kind, record.key)):
                records_by_partition[key].append(record)
        for partition in map(_Partition._make, records_by_partition.items()):
            if _has_ended(context, base_kind, partition, end_time):
                yield partition


def _has_ended(context: PurgeContext, base_kind: str, partition: _Partition, end_time: int) -> bool:
    if base_kind not in _UNDATED_KINDS:
        return _get_end_time(base_kind, partition.key[1]) <= end_time
    store = context.backend
    if base_kind == "model" and int(partition.key[1]) in (get_current_version(store), get_next_version(store) - 1):
        return False
    return max(record.revision for record in partition.records) <= context.state.find_revision_at(end_time)


def _get_end_time(base_kind: str, partition_key: str) -> int:
    """Return the first second after a dated partition."""
    if base_kind == "readings":
        return int((np.datetime64(partition_key) + np.timedelta64(1, "M")).astype("datetime64[s]").astype(int))
    return (int(partition_key) + 1) * _DURATIONS_S.get(base_kind, DAY)


def _expire_manifest(context: PurgeContext, policy: RetentionPolicy, partition: RecordKey) -> None:
    context.check_stop_event()

    def prepare_transaction(transaction: Transaction) -> tuple[int, int]:
        [record] = context.backend.get([partition])
        if not record.value:
            return 0, 0
        manifest = decode_manifest(record.value)
        if not context.dry_run:
            transaction.expect_unchanged(record)
            transaction.erasures.add(partition)
            transaction.ignores_capacity = True
            GARBAGE_FILES.put(transaction, manifest.path, int(time.time()) + UNREFERENCED_FILE_LIFETIME_S)
        return manifest.record_count, manifest.byte_count

    record_count, byte_count = run_transaction(context.backend, prepare_transaction)
    context.counts[policy.name].deleted_count += record_count
    context.counts[policy.name].deleted_bytes += byte_count


def _compact_all_tails(store: Store) -> None:
    """Empty the tails, since the tail of a shard whose stations are silent may hold rows of any age."""

    def prepare_transaction(index: int, transaction: Transaction) -> None:
        shards = load_shards(store, [index], transaction)
        if shards[index].segment_count:
            transaction.ignores_capacity = True
            compact_tails(store, transaction, shards, {})
            put_shard(transaction, index, shards[index])

    for index in range(SHARD_COUNT):
        run_transaction(store, partial(prepare_transaction, index))


def _trim_time_range(store: Store, station_id: str, start: int, transaction: Transaction) -> None:
    """Make the station's time range begin no earlier than `start`, which hides the readings before it."""
    time_range = READING_RANGES.get(store, station_id, transaction)
    if time_range and time_range.first_timestamp < start:
        [(index, shard)] = load_shards(store, [get_shard_index(station_id)], transaction).items()
        last = time_range.last_timestamp
        shard.ranges[station_id] = (start, last, time_range.received_at) if last >= start else None
        transaction.ignores_capacity = True
        put_shard(transaction, index, shard)
