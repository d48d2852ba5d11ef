"""Journal entries as JSON. The field names are the public JSON keys, and must not be renamed."""

from dataclasses import dataclass
from datetime import datetime

from roadice.cluster.settings import Settings
from roadice.cluster.tables.journal import DetailValue, JournalEntry
from roadice.gateway.notifications.payloads import (
    AlertPayload,
    SaltingRunPayload,
    build_alert_payload,
    build_salting_run_payload,
    format_timestamp,
    to_datetime,
)
from roadice.gateway.record.journal_query import list_station_ids
from roadice.models.decisions.salting import CancellationReason


@dataclass(frozen=True)
class JournalEntryPayload:
    """`what` is the event type, and `spoiled_by` the reason why a run's suppression ended early.

    `detail` is the id of the station that reported that reason, a response time in minutes, or a webhook's host.
    `by` is the name that was given, and `user` the authenticated caller, or `os:NAME` for a local command.
    `details` are the event's values, and `previous` the earlier values of those that it changed.
    """

    id: str
    at: datetime
    what: str
    road: str
    by: str | None
    alert: AlertPayload | None
    run: SaltingRunPayload | None
    spoiled_by: CancellationReason | None
    detail: str
    user: str | None
    station_ids: tuple[str, ...]
    details: dict[str, DetailValue]
    previous: dict[str, DetailValue]


def build_journal_entry_payload(entry: JournalEntry, settings: Settings) -> JournalEntryPayload:
    details, run = entry.alert_details, entry.salting_run
    detail, cancellation_reason = entry.cancellation or (entry.detail, None)
    return JournalEntryPayload(
        id=entry.id,
        at=to_datetime(entry.timestamp),
        what=entry.event_type,
        road=entry.road,
        by=entry.author,
        alert=build_alert_payload(details, entry.timestamp, settings, entry.transition) if details else None,
        run=build_salting_run_payload(entry.road, run, entry.timestamp) if run else None,
        spoiled_by=cancellation_reason,
        detail=detail,
        user=entry.user,
        station_ids=list_station_ids(entry),
        details=_format_times(entry.details),
        previous=_format_times(entry.previous),
    )


def _format_times(values: dict[str, DetailValue]) -> dict[str, DetailValue]:
    """Replace the epoch seconds under each key that ends in `_at` by ISO 8601."""
    return {
        key: format_timestamp(value) if key.endswith("_at") and isinstance(value, int) else value
        for key, value in values.items()
    }
