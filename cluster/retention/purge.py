"""A purge: one application of every retention policy. Any number may run at once, and any may be interrupted."""

import logging
import threading
from collections.abc import Mapping
from dataclasses import dataclass

from roadice.cluster.archive.files import open_stored_archive
from roadice.cluster.archive.location import iterate_manifests, set_archive_url
from roadice.cluster.archive.moving import delete_garbage_files
from roadice.cluster.retention import policies, record_steps
from roadice.cluster.retention.context import PurgeContext, PurgeCounts
from roadice.cluster.retention.partition_steps import archive_partitions, expire_partitions
from roadice.cluster.retention.policies import PERIOD_SETTINGS, POLICIES, RetentionPolicy
from roadice.cluster.retention.state import RetentionState, get_retention_state, update_retention_state
from roadice.cluster.settings import Settings
from roadice.cluster.store.interface import Store, Transaction
from roadice.cluster.store.partitions import ARCHIVE_LOCATION, LOCATION_KEY, decode_manifest
from roadice.cluster.tables.journal import add_journal_event
from roadice.cluster.tables.readings import READING_RANGES
from roadice.cluster.tables.record.served_forecasts import list_archived_hours
from roadice.models.domain.arrays import HOUR

log = logging.getLogger(__name__)

MAX_REDIS_USAGE_RATIO = 0.8  # without an archive, look back is shortened to stay below this
_UNJOURNALLED_POLICIES = (policies.TOMBSTONES.name, policies.RUN_RECEIPTS.name)


@dataclass(frozen=True)
class PurgeResult:
    archive_url: str | None
    retention_days: dict[str, int]  # by policy name; 0 for no expiry
    counts: dict[str, PurgeCounts]  # by policy name


def get_periods(settings: Settings) -> dict[str, int]:
    return {name: getattr(settings, name) for name in PERIOD_SETTINGS}


def resolve_local_periods(store: Store, settings: Settings) -> dict[str, int]:
    """Return the periods for a local command: those that it sets, then the last gateway's, then the defaults."""
    periods = get_periods(settings)
    return (
        periods
        | get_retention_state(store).periods
        | {k: v for k, v in periods.items() if k in settings.model_fields_set}
    )


def purge_store(
    store: Store,
    settings: Settings,
    now: int,
    *,
    periods: Mapping[str, int] | None = None,
    dry_run: bool = False,
    look_back_only: bool = False,
    user: str | None = None,
    stop_event: threading.Event | None = None,
) -> PurgeResult:
    """Delete the records that have expired, and then move those that are no longer recent to the archive, if any.

    Args:
        store: The store.
        settings: Give the archive's URL and, by default, the periods.
        now: The fleet's current time.
        periods: The days of each of PERIOD_SETTINGS.
        dry_run: Only count.
        look_back_only: Apply only the policy whose records grow too quickly to wait for a daily purge.
        user: For the journal.
        stop_event: Ends the purge with UnavailableError.
    """
    newest_time = max((item.last_timestamp for item in READING_RANGES.get_all(store).values()), default=0)
    periods, state = periods or get_periods(settings), get_retention_state(store)
    context = PurgeContext(store, now, min(now, newest_time), periods, state, dry_run, stop_event or threading.Event())
    location = ARCHIVE_LOCATION.get(store, LOCATION_KEY)
    archive_url = settings.archive or (location.url if location else None)
    try:
        _expire_look_back(context, context.get_cutoff_time(policies.LOOK_BACK))
        if not look_back_only:
            _expire_other_records(context)
        if archive_url:
            _archive_records(context, archive_url, (policies.LOOK_BACK,) if look_back_only else POLICIES)
        elif settings.store_url.startswith("redis") and not dry_run:
            _shorten_look_back(context)
    finally:
        if not (dry_run or look_back_only):
            _journal_deletions(context, user)
    if not (dry_run or look_back_only):
        _record_completion(context)
    return PurgeResult(
        archive_url,
        {policy.name: context.get_retention_days(policy) for policy in POLICIES},
        {policy.name: context.counts[policy.name] for policy in POLICIES},
    )


def _expire_look_back(context: PurgeContext, cutoff_time: int) -> None:
    record_steps.expire_look_back_markers(context, cutoff_time)
    expire_partitions(context, policies.LOOK_BACK, cutoff_time)


def _expire_other_records(context: PurgeContext) -> None:
    if not context.dry_run:
        revision = context.backend.get_changes([]).revision
        update_retention_state(context.backend, lambda state: state.add_checkpoint(context.now, revision))
        record_steps.convert_ring_entries(context)
    record_steps.expire_weather_summaries(context)
    for policy in (policies.FORECASTS, policies.EVIDENCE, policies.WEATHER, policies.JOURNAL, policies.READINGS):
        expire_partitions(context, policy, context.get_cutoff_time(policy))
    record_steps.expire_feed_batches(context)
    record_steps.expire_run_receipts(context)
    record_steps.expire_tombstones(context)


def _archive_records(context: PurgeContext, url: str, selected_policies: tuple[RetentionPolicy, ...]) -> None:
    archive = None
    if not context.dry_run:
        set_archive_url(context.backend, url)
        archive = open_stored_archive(context.backend)
        archive.check_marker()
    # Look back goes first: it is the largest, so moving it frees a full Redis soonest.
    for policy in sorted(selected_policies, key=lambda policy: policy is not policies.LOOK_BACK):
        archive_partitions(context, policy, archive)
    if archive and len(selected_policies) > 1:
        delete_garbage_files(context.backend, archive)


def _shorten_look_back(context: PurgeContext) -> None:
    """Delete the oldest hours of look back while Redis is nearly full, since a full Redis stops forecasting."""
    cutoff_time = 0
    for hour in list_archived_hours(context.backend):
        is_recent = hour >= context.now // HOUR - policies.LOOK_BACK_HOURS_IN_STORE
        if is_recent or (context.backend.get_usage_ratio() or 0) <= MAX_REDIS_USAGE_RATIO:
            break
        cutoff_time = (hour + 1) * HOUR
        _expire_look_back(context, cutoff_time)
    if cutoff_time:
        log.warning(
            "Redis is nearly full and has no archive, so look back now keeps only %d hours; set ROADICE_ARCHIVE",
            (context.now - cutoff_time) // HOUR,
        )
        transaction = Transaction(ignores_capacity=True)
        add_journal_event(
            transaction, "look_back_shortened", context.now, user=None, details={"kept_from_at": cutoff_time}
        )
        context.backend.commit(transaction)


def _journal_deletions(context: PurgeContext, user: str | None) -> None:
    details = {
        f"deleted_{name}": counts.deleted_count
        for name, counts in context.counts.items()
        if counts.deleted_count and name not in _UNJOURNALLED_POLICIES
    }
    if details:
        transaction = Transaction(ignores_capacity=True)
        add_journal_event(transaction, "records_purged", context.now, user=user, details=details)
        context.backend.commit(transaction)


def _record_completion(context: PurgeContext) -> None:
    sizes = [decode_manifest(record.value or b"").byte_count for record in iterate_manifests(context.backend)]

    def update_state(state: RetentionState) -> None:
        state.completed_at, state.archive_file_count, state.archive_byte_count = context.now, len(sizes), sum(sizes)

    update_retention_state(context.backend, update_state)
