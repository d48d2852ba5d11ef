"""The numbered migrations of the stored format, and the functions that apply them to a store or to an export.

To change the format, add the next number to MIGRATIONS. Never edit a migration that has been released.
"""

import logging
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import msgspec

from roadice.cluster.store.interface import ConflictError, Record, RecordKey, Store, Transaction
from roadice.errors import PreconditionError

log = logging.getLogger(__name__)

# A migration sets FORMAT_KEY in its first commit, so an earlier release refuses a partly migrated store too.
FORMAT_KEY = ("format", "version")
CURSOR_KEY = ("format", "migration")  # the last record key that an unfinished migration has converted, as JSON
BATCH_RECORDS = 1000
BATCH_BYTES = 2 << 20
CONFLICT_DELAY_S = 0.05


@dataclass(frozen=True)
class Migration:
    """Converts records from the preceding format version. Their keys and revisions stay the same.

    Processes of format 1 check the version only when they open the store. One that is still running goes on writing
    unconverted records, so a migration that does more than add keys with defaults requires them to be stopped first.

    Attributes:
        converters: By kind, a function that returns a record's new value. The kind `journal` covers `journal/DAY`.
            It must depend on the record alone, and parse the bytes itself, since the record types follow the latest
            format.
    """

    converters: dict[str, Callable[[Record], bytes]]

    def get_converter(self, kind: str) -> Callable[[Record], bytes] | None:
        return self.converters.get(kind.partition("/")[0])


def _add_has_position(record: Record) -> bytes:
    """Set `has_position`, which is true for every station of format 1."""
    station = msgspec.json.decode(record.value or b"")
    station.setdefault("has_position", True)
    return msgspec.json.encode(station)


MIGRATIONS = {  # by the format version that each produces
    # Format 2 also adds `min_level` and `rule` to forecasts, and the fault `inconsistent`. Release 1 would ignore or
    # reject those, but no format-1 forecast needs them.
    2: Migration({"station": _add_has_position, "retired": _add_has_position}),
    # Format 3 adds keys with defaults (the kilometres of alerts and runs) and the transition `superseded`. An earlier
    # release would drop or reject those, and so would suppress a whole road for a run on one carriageway.
    3: Migration({}),
}


class FormatState(NamedTuple):
    """A store's format version and the progress of its migration."""

    version: int
    cursor: RecordKey | None  # None unless the migration to `version` is unfinished
    revision: int  # of the cursor record, which is written with every change of state


def get_latest_version() -> int:
    """Return the format version that this release writes."""
    return max(MIGRATIONS)


def check_format(source: str, version: int) -> None:
    """Raise PreconditionError, naming `source`, if `version` is later than this release's."""
    if version > (latest_version := get_latest_version()):
        raise PreconditionError(
            f"{source} has format version {version}, but this release reads up to {latest_version}: upgrade roadice"
        )


def read_format_state(store: Store) -> FormatState:
    """Return the format state. Raise PreconditionError if the store has a later format."""
    version_record, cursor_record = store.get([FORMAT_KEY, CURSOR_KEY])
    version = int(version_record.value or get_latest_version())
    check_format("the store", version)
    cursor = msgspec.json.decode(cursor_record.value, type=RecordKey) if cursor_record.value else None
    return FormatState(version, cursor, cursor_record.revision)


def put_format_state(transaction: Transaction, version: int, cursor: RecordKey | None = None) -> None:
    """Add writes of the format `version` and the migration `cursor` to `transaction`."""
    transaction.writes[FORMAT_KEY] = b"%d" % version
    transaction.writes[CURSOR_KEY] = None if cursor is None else msgspec.json.encode(cursor)


def migrate_store(store: Store) -> None:
    """Bring `store` to the latest format, resuming an interrupted migration.

    Each batch is committed together with the cursor, and only if no other process has moved the cursor. So each
    record is converted exactly once, however many processes call this and wherever they are interrupted.
    """
    while (state := read_format_state(store)).cursor or state.version < get_latest_version():
        revision = state.revision
        try:
            for transaction in (
                _generate_batches(store, state) if state.cursor else [_start_migration(state.version + 1)]
            ):
                transaction.expected_revisions[CURSOR_KEY] = revision
                revision = store.commit(transaction)
        except ConflictError:
            time.sleep(CONFLICT_DELAY_S)


def migrate_record(record: Record, version: int) -> Record:
    """Return `record`, which is in format `version`, in the latest format."""
    for target_version in range(version + 1, get_latest_version() + 1):
        record = record._replace(value=_convert_value(record, target_version))
    return record


def _start_migration(version: int) -> Transaction:
    log.info("migrating the store to format version %d", version)
    transaction = Transaction()
    put_format_state(transaction, version, ("", "") if MIGRATIONS[version].converters else None)
    return transaction


def _generate_batches(store: Store, state: FormatState) -> Iterator[Transaction]:
    """Yield the transactions that convert the records after `state.cursor`. The last one removes the cursor."""
    assert state.cursor
    transaction, byte_count = Transaction(), 0
    for kind in sorted(store.list_kinds()):
        if kind < state.cursor[0] or not MIGRATIONS[state.version].get_converter(kind):
            continue
        for record in sorted(store.get_changes([kind]).records, key=lambda record: record.key):
            record_key = kind, record.key
            if record_key <= state.cursor or (value := _convert_value(record, state.version)) is None:
                continue
            transaction.expect_unchanged(record)
            transaction.rewrites[record_key] = value
            byte_count += len(value)
            if len(transaction.rewrites) >= BATCH_RECORDS or byte_count >= BATCH_BYTES:
                put_format_state(transaction, state.version, record_key)
                yield transaction
                transaction, byte_count = Transaction(), 0
    put_format_state(transaction, state.version)
    yield transaction


def _convert_value(record: Record, target_version: int) -> bytes | None:
    convert = MIGRATIONS[target_version].get_converter(record.kind)
    if convert is None or record.value is None:
        return record.value
    try:
        return convert(record)
    except Exception as error:
        raise PreconditionError(
            f"record {record.key!r} of kind {record.kind!r} cannot be migrated to format version {target_version}: "
            f"{error!r}"
        ) from error
