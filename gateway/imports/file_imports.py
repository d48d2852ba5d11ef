"""The steps of one import of files: begin it, add stations and readings to it, and finish it.

Each step is one transaction that also updates the import's record, so an interrupted import can be undone or repeated.
"""

from collections.abc import Collection, Sequence

from roadice.cluster.store.interface import Store, Transaction, run_transaction
from roadice.cluster.tables.fleet import COORDINATOR_NAME, HEARTBEATS
from roadice.cluster.tables.imports.records import (
    ImportRecord,
    ImportSource,
    ImportState,
    SourceKind,
    create_import,
    put_import,
)
from roadice.cluster.tables.journal import DetailValue, add_journal_event
from roadice.gateway.services.ingestion import get_open_import
from roadice.gateway.services.station_registry import ConflictPolicy, RegistrationResult, put_stations
from roadice.models.domain.station import Station


def begin_import(store: Store, description: str, now: int, user: str | None) -> ImportRecord:
    """Record and journal an import of the files in `description`."""

    def prepare_transaction(transaction: Transaction) -> ImportRecord:
        record = create_import(store, transaction, ImportSource(SourceKind.FILES, "", description, user), now)
        put_import(transaction, record)
        add_journal_event(transaction, "import_started", now, user=user, details=describe_import(record))
        return record

    return run_transaction(store, prepare_transaction)


def add_imported_stations(
    store: Store,
    import_id: int,
    stations: Sequence[Station],
    conflict_policy: ConflictPolicy,
    capacity: int | None,
    structure_ids: Collection[str] = (),
) -> RegistrationResult:
    """Register `stations` as part of an import. See `put_stations`."""

    def prepare_transaction(transaction: Transaction) -> RegistrationResult:
        get_open_import(store, import_id, transaction)
        return put_stations(store, transaction, stations, conflict_policy, capacity, structure_ids, import_id)

    return run_transaction(store, prepare_transaction)


def finish_import(store: Store, import_id: int, now: int) -> ImportRecord:
    """Mark an import as complete, and journal its result."""

    def prepare_transaction(transaction: Transaction) -> ImportRecord:
        record = get_open_import(store, import_id, transaction)
        if record.state is ImportState.INCOMPLETE:
            record.state = ImportState.COMPLETE
            put_import(transaction, record)
            add_journal_event(
                transaction,
                "import_completed",
                now,
                user=record.source.user,
                station_ids=record.station_ids or (),
                details=describe_import(record),
            )
        return record

    return run_transaction(store, prepare_transaction)


def get_fleet_capacity(store: Store) -> int | None:
    """Return the last fleet's limit on stations, or None if no fleet has run."""
    heartbeat = HEARTBEATS.get(store, COORDINATOR_NAME)
    return heartbeat.capacity if heartbeat else None


def describe_import(record: ImportRecord) -> dict[str, DetailValue]:
    """Return the details of a journal entry about `record`."""
    source = record.source
    details: dict[str, DetailValue] = {
        "import_id": record.id,
        "import_source": ": ".join(filter(None, [source.name, source.description])) or source.kind.value,
        "reading_count": record.reading_count,
        "changed_value_count": record.changed_value_count,
        "first_reading_at": record.first_timestamp,
        "last_reading_at": record.last_timestamp,
    }
    return {key: value for key, value in details.items() if value}
