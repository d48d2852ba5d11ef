"""The steps of a purge that handle single records."""

from contextlib import suppress
from itertools import batched

from roadice.cluster.retention import policies
from roadice.cluster.retention.context import PurgeContext
from roadice.cluster.store.interface import ConflictError, Record, RecordInfo, Transaction
from roadice.cluster.store.migrations import FORMAT_KEY
from roadice.cluster.store.partitions import (
    KEY_PARTITIONED_KINDS,
    MANIFEST_KIND_PREFIX,
    TIME_PARTITIONED_KINDS,
    find_partition,
    get_base_kind,
)
from roadice.cluster.tables.alerting.runs import RUN_RECEIPTS
from roadice.cluster.tables.forecasts import RING_HOUR_COUNT
from roadice.cluster.tables.imports.records import ImportState, SourceKind, get_import_table
from roadice.cluster.tables.record.served_forecasts import HOURS_KIND
from roadice.cluster.tables.weather.runs import WEATHER_RUNS
from roadice.models.domain.arrays import DAY, HOUR
from roadice.models.domain.forecast import Forecast

_RING_ENTRIES_PER_TRANSACTION = 240


def convert_ring_entries(context: PurgeContext) -> None:
    """Key by their hour the forecasts that formats 1 and 2 kept in a ring buffer."""
    backend = context.backend
    for kind in context.list_kinds("record"):
        records = (record for record in backend.list_records(kind) if record.byte_count)
        keys = [(kind, record.key) for record in records if int(record.key) < RING_HOUR_COUNT]
        for batch in batched(keys, _RING_ENTRIES_PER_TRANSACTION, strict=False):
            context.check_stop_event()
            transaction = Transaction(ignores_capacity=True)
            for record in backend.get(batch):
                with suppress(ValueError):  # a damaged forecast stays where it is
                    hour = Forecast.from_bytes(record.value or b"").issued_at // HOUR
                    transaction.expect_unchanged(record)
                    transaction.erasures.add((kind, record.key))
                    transaction.writes[kind, str(hour)] = record.value
            with suppress(ConflictError):
                backend.commit(transaction)


def expire_look_back_markers(context: PurgeContext, cutoff_time: int) -> None:
    """Delete the markers of the hours that end by `cutoff_time`. Look back then no longer reads those hours."""
    markers = context.backend.list_records(HOURS_KIND)
    context.delete_records(policies.LOOK_BACK, (item for item in markers if int(item.key) < cutoff_time // HOUR))


def expire_weather_summaries(context: PurgeContext) -> None:
    """Delete the summaries of the runs whose values are about to be deleted."""
    cutoff_day = context.get_cutoff_time(policies.WEATHER) // DAY
    summaries = (record for record in context.backend.list_records(WEATHER_RUNS.kind) if record.byte_count)
    expired = (record for record in summaries if int(record.key.partition("/")[0]) // DAY < cutoff_day)
    context.delete_records(policies.WEATHER, expired, leave_tombstones=True)


def expire_feed_batches(context: PurgeContext) -> None:
    """Delete the import records of old batches, which then cannot be undone. Their readings stay."""
    cutoff_time = context.get_cutoff_time(policies.FEED_BATCHES)
    for kind in sorted(context.list_kinds("import"), key=lambda kind: int(kind.partition("/")[2])):
        expired, has_recent_batch = [], False
        for record in context.backend.get_changes([kind]).records:
            item = dict(get_import_table(int(record.key)).decode_records([record])).get(record.key)
            if item and item.source.kind is not SourceKind.FILES and item.state is not ImportState.UNDOING:
                if item.started_at < cutoff_time:
                    expired.append(_describe_record(record))
                else:
                    has_recent_batch = True
        context.delete_records(policies.FEED_BATCHES, expired)
        if has_recent_batch:  # ids are in order of arrival
            return


def expire_run_receipts(context: PurgeContext) -> None:
    """Delete the receipts of runs that are too old to be logged again."""
    cutoff_time = context.get_cutoff_time(policies.RUN_RECEIPTS)
    expired = (
        _describe_record(record)
        for record in context.backend.get_changes([RUN_RECEIPTS.kind]).records
        for _, receipt in RUN_RECEIPTS.decode_records([record])
        if int(receipt.run_id.partition("-")[0]) < cutoff_time
    )
    context.delete_records(policies.RUN_RECEIPTS, expired)


def expire_tombstones(context: PurgeContext) -> None:
    """Erase the tombstones that every follower has seen, except those that hide an archived record."""
    if not (max_revision := context.state.find_revision_at(context.now - policies.TOMBSTONE_DAYS * DAY)):
        return
    backend = context.backend
    for kind in context.stored_kinds:
        context.check_stop_event()
        if (base_kind := get_base_kind(kind)) in TIME_PARTITIONED_KINDS or kind == FORMAT_KEY[0]:
            continue  # the first are append-only
        records = backend.list_records(kind)
        tombstones = [record for record in records if record.byte_count is None and record.revision <= max_revision]
        if tombstones and base_kind in KEY_PARTITIONED_KINDS:
            archived = {record[:2] for record in backend.list_records(MANIFEST_KIND_PREFIX + kind) if record.byte_count}
            tombstones = [record for record in tombstones if find_partition(kind, record.key) not in archived]
        context.delete_records(policies.TOMBSTONES, tombstones)


def _describe_record(record: Record) -> RecordInfo:
    return RecordInfo(record.kind, record.key, record.revision, len(record.value or b""))
