"""The append-only journal, partitioned by UTC day."""

import os
import pwd
import secrets
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum

from roadice.cluster.store.interface import Store, Transaction
from roadice.cluster.store.json_codec import declare_record
from roadice.cluster.store.table import Table, create_json_table
from roadice.cluster.tables.alerting.details import AlertDetails
from roadice.models.decisions.alert_rules import AlertTransition
from roadice.models.decisions.salting import CancellationReason, SaltingRun
from roadice.models.domain.arrays import DAY

type DetailValue = str | int | float | bool | None

_KIND_PREFIX = "journal/"
_MAX_PROBED_DAYS = 400  # for a longer period, listing the store's kinds is faster than reading each day


class JournalAction(StrEnum):
    """Event types other than `AlertTransition`. The values are stored. A feature may define further types."""

    SALTED = "salted"
    WITHDRAWN = "withdrawn"
    CUT_SHORT = "cut_short"
    RESPONSE_SET = "response_set"
    UNDELIVERED = "undelivered"
    RUN_ENDED = "run_ended"
    STATION_ADDED = "station_added"
    STATION_CHANGED = "station_changed"
    STATION_RETIRED = "station_retired"
    STATION_REMOVED = "station_removed"
    SENSOR_MUTED = "sensor_muted"
    SENSOR_UNMUTED = "sensor_unmuted"
    MUTE_DELETED = "mute_deleted"
    MODEL_PROMOTED = "model_promoted"
    MODEL_ROLLED_BACK = "model_rolled_back"
    SETTINGS_CHANGED = "settings_changed"


@dataclass(frozen=True)
class JournalEntry:
    """An event in the journal. Entries are never changed or deleted."""

    id: str
    timestamp: int
    event_type: str  # an AlertTransition, a JournalAction, or a feature's own type
    road: str  # empty if the event concerns no single road
    author: str | None = None  # the name that was typed; it is not verified
    alert_details: AlertDetails | None = None  # set for an AlertTransition
    salting_run: SaltingRun | None = None
    cancellation: tuple[str, CancellationReason] | None = None
    detail: str = ""
    write_index: int = field(default=0, compare=False)  # orders the entries of one transaction
    user: str | None = None  # the authenticated caller, or the operating-system user of a local command
    station_ids: tuple[str, ...] = ()
    details: dict[str, DetailValue] = field(default_factory=dict)
    previous: dict[str, DetailValue] = field(default_factory=dict)  # the earlier values of changed `details`

    @property
    def transition(self) -> AlertTransition | None:
        return AlertTransition(self.event_type) if self.alert_details else None


declare_record(
    JournalEntry,
    id="id",
    timestamp="at",
    event_type="what",
    road="road",
    author="by",
    alert_details="notice",
    salting_run="run",
    cancellation="spoiled",
    detail="detail",
    write_index="write_index",
    user="user",
    station_ids="station_ids",
    details="details",
    previous="previous",
)

_JOURNAL = create_json_table("journal", JournalEntry)  # partitioned by `_get_journal_table`


def generate_entry_id(now: int) -> str:
    """Return a unique id. Its prefix is `now`, from which `find_journal_entry` derives the day."""
    return f"{now}-{secrets.token_hex(5)}"


def add_journal_entry(transaction: Transaction, entry: JournalEntry) -> None:
    """Append `entry` to the journal, after the entries that `transaction` already holds."""
    entry = replace(entry, write_index=len(transaction.writes))
    _get_journal_table(entry.timestamp // DAY).put(transaction, entry.id, entry)


def add_journal_event(
    transaction: Transaction,
    event_type: str,
    now: int,
    *,
    user: str | None,
    author: str | None = None,
    road: str = "",
    station_ids: Iterable[str] = (),
    details: Mapping[str, DetailValue] | None = None,
    previous: Mapping[str, DetailValue] | None = None,
) -> JournalEntry:
    """Journal an event in the transaction that causes it, so that both are stored or neither is.

    Args:
        transaction: The writer's transaction.
        event_type: A snake-case name. The console shows its catalog text `event.NAME`.
        now: The fleet's current time, in epoch seconds.
        user: `get_current_user()` in a gateway, `get_local_user()` in a local command, and None for an automatic event.
        author: The name that the officer typed, if any.
        road: The road, if the event concerns only one.
        station_ids: The stations that the event concerns.
        details: Values by snake-case key, labelled by the catalog text `detail.KEY`. Every reader sees them, so they
            must contain no secret. An integer whose key ends in `_at` is a time in epoch seconds.
        previous: The earlier values of the `details` that the event changed.
    """
    entry = JournalEntry(
        id=generate_entry_id(now),
        timestamp=now,
        event_type=str(event_type),
        road=road,
        author=author,
        user=user,
        station_ids=tuple(station_ids),
        details=dict(details or {}),
        previous=dict(previous or {}),
    )
    add_journal_entry(transaction, entry)
    return entry


def get_local_user() -> str:
    """Return the journal's name for the operating-system user of this process, such as `os:root`."""
    try:  # `getpass.getuser` would trust the environment
        return f"os:{pwd.getpwuid(os.getuid()).pw_name}"
    except KeyError:  # a container's user may have no name
        return f"os:{os.getuid()}"


def find_journal_entry(store: Store, entry_id: str) -> JournalEntry | None:
    """Return the entry with `entry_id`, or None."""
    timestamp = entry_id.partition("-")[0]
    return _get_journal_table(int(timestamp) // DAY).get(store, entry_id) if timestamp.isdecimal() else None


def read_journal(store: Store, start: int, end: int) -> list[JournalEntry]:
    """Return the entries from `start` to `end` inclusive, by UTC day and then in the order they were written."""
    return list(iterate_journal(store, start, end))


def iterate_journal(store: Store, start: int, end: int, *, newest_first: bool = False) -> Iterator[JournalEntry]:
    """Yield the entries of `read_journal`, or the same in reverse, with only one day in memory."""
    for day in sorted(_list_days(store, start, end), reverse=newest_first):
        entries = _read_journal_day(store, day)
        yield from (entry for entry in entries[:: -1 if newest_first else 1] if start <= entry.timestamp <= end)


def iterate_encoded_entries(store: Store, start: int, end: int) -> Iterator[tuple[int, bytes]]:
    """Yield the revision and the JSON of each entry of the UTC days from `start` to `end`, for a partial decoder."""
    for day in _list_days(store, start, end):
        records = store.get_changes([_get_journal_table(day).kind]).records
        yield from ((record.revision, record.value) for record in records if record.value)


def _list_days(store: Store, start: int, end: int) -> list[int]:
    days = range(start // DAY, end // DAY + 1)
    if len(days) <= _MAX_PROBED_DAYS:
        return list(days)
    kinds = (kind for kind in store.list_kinds() if kind.startswith(_KIND_PREFIX))
    return sorted(day for kind in kinds if (day := int(kind.removeprefix(_KIND_PREFIX))) in days)


def _read_journal_day(store: Store, day: int) -> list[JournalEntry]:
    records = store.get_changes([_get_journal_table(day).kind]).records
    entries = [(record.revision, entry) for record in records for _, entry in _JOURNAL.decode_records([record])]
    # Entries of format 1 have no `write_index`. There, an action precedes the transitions that it caused.
    entries.sort(key=lambda pair: (pair[0], pair[1].write_index, pair[1].alert_details is not None))
    return [entry for _, entry in entries]


def _get_journal_table(day: int) -> Table[JournalEntry]:
    return Table(f"{_KIND_PREFIX}{day}", _JOURNAL.encode, _JOURNAL.decode)
