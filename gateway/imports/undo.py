"""Undoing an import: its readings and stations are removed, and what was computed from them is computed again.

An undo is several transactions, each of which can be repeated. Until the last, its id is in PENDING_UNDO_IDS, from
which a gateway resumes it after an interruption.
"""

from collections.abc import Collection
from dataclasses import replace
from functools import partial

from roadice.cluster.store.interface import Store, Transaction, run_transaction
from roadice.cluster.tables.baselines import BASELINE_ASSIGNMENTS
from roadice.cluster.tables.imports.outdated import AUDIT_RETRACTIONS, OUTDATED_MODELS
from roadice.cluster.tables.imports.records import PENDING_UNDO_IDS, ImportRecord, ImportState, get_import, put_import
from roadice.cluster.tables.imports.station_edits import RENAMED_STATIONS
from roadice.cluster.tables.journal import add_journal_event
from roadice.cluster.tables.model_registry import get_next_version
from roadice.cluster.tables.readings import BACKFILL_KIND, READING_RANGES, get_current_ids, remove_import_versions
from roadice.cluster.tables.stations import OUTAGES, STATIONS
from roadice.cluster.tables.training_runs import LAST_RUN_KEY, LAST_RUN_NUMBER, TRAINING_RUNS, RunState, TrainingRun
from roadice.gateway.imports.file_imports import describe_import
from roadice.gateway.services.station_registry import revert_imported_stations
from roadice.models.domain.arrays import DAY
from roadice.models.training.schedule import TrainingTask


def undo_import(store: Store, import_id: int, now: int, user: str | None) -> ImportRecord:
    """Undo an import, or resume its undo, and return its record. One that has been undone is left as it is."""
    record = begin_undo(store, import_id, now, user)
    if record.state is ImportState.UNDONE:
        return record
    days, station_ids = record.list_days(), set[str]()
    # A station may be renamed meanwhile, so repeat until no other id appears.
    while remaining_ids := _list_station_ids(store, record) - station_ids:
        for station_id in sorted(remaining_ids):
            remove_import_versions(store, station_id, import_id, days)
        station_ids |= remaining_ids
    return run_transaction(store, partial(_finish_undo, store, import_id, now))


def begin_undo(store: Store, import_id: int, now: int, user: str | None) -> ImportRecord:
    """Mark an import as being undone, which also stops one that is in progress, and return its record."""

    def prepare_transaction(transaction: Transaction) -> ImportRecord:
        record = get_import(store, import_id, transaction)
        if record.state not in (ImportState.UNDOING, ImportState.UNDONE):
            record.state, record.undone_at, record.undone_by = ImportState.UNDOING, now, user
            put_import(transaction, record)
            PENDING_UNDO_IDS.put(transaction, str(import_id), import_id)
        return record

    return run_transaction(store, prepare_transaction)


def _list_station_ids(store: Store, record: ImportRecord) -> set[str]:
    """Return the current ids of the stations that may have readings of the import."""
    station_ids = READING_RANGES.get_all(store).keys()
    if record.station_ids is None:
        return set(station_ids)
    listed_ids = {*record.station_ids, *get_current_ids(store, record.station_ids).values()}
    # A former id may since have been given to another station, and then no longer leads to the renamed one.
    return station_ids & (listed_ids | RENAMED_STATIONS.get_all(store).keys())


def _finish_undo(store: Store, import_id: int, now: int, transaction: Transaction) -> ImportRecord:
    record = get_import(store, import_id, transaction)
    if record.state is ImportState.UNDONE:  # by another process
        return record
    record.state = ImportState.UNDONE
    put_import(transaction, record)
    PENDING_UNDO_IDS.put(transaction, str(import_id), None)
    add_journal_event(
        transaction,
        "import_undone",
        now,
        user=record.undone_by,
        station_ids=record.station_ids or (),
        details=describe_import(record),
    )
    registered_ids = STATIONS.get_all(store).keys()
    emptied_ids = registered_ids - READING_RANGES.get_all(store).keys()
    revert_imported_stations(store, transaction, import_id, emptied_ids)
    if record.first_timestamp is not None:
        station_ids = registered_ids & (_list_station_ids(store, record) | emptied_ids)
        _refresh_forecasts(store, transaction, station_ids)
        transaction.writes[BACKFILL_KIND, str(record.first_timestamp // DAY)] = b""
        AUDIT_RETRACTIONS.put(transaction, str(import_id), record.first_timestamp)
        _refresh_baselines(store, transaction, record, station_ids)
        _refresh_model(store, transaction, record, now)
    return record


def _refresh_forecasts(store: Store, transaction: Transaction, station_ids: Collection[str]) -> None:
    """Rewrite the stations' outages, which makes their actors load all readings again, and every station forecast."""
    outages = OUTAGES.get_many(store, station_ids, transaction)
    for station_id in station_ids:
        OUTAGES.put(transaction, station_id, outages.get(station_id, ()))


def _refresh_baselines(
    store: Store, transaction: Transaction, record: ImportRecord, station_ids: Collection[str]
) -> None:
    """Make each baseline method due that has been trained since the import."""
    for station_id, assignments in BASELINE_ASSIGNMENTS.get_many(store, station_ids, transaction).items():
        due = {
            method: replace(assignment, attempted_at=None)
            for method, assignment in assignments.items()
            if (assignment.trained_at or 0) >= record.started_at
        }
        if due:
            BASELINE_ASSIGNMENTS.put(transaction, station_id, assignments | due)


def _refresh_model(store: Store, transaction: Transaction, record: ImportRecord, now: int) -> None:
    """If a training run may have read the import, mark the resulting versions as outdated, and queue another run."""
    last_number = LAST_RUN_NUMBER.get(store, LAST_RUN_KEY, transaction) or 0
    all_runs = TRAINING_RUNS.get_all(store)
    runs = [
        run
        for run in all_runs.values()
        if run.as_of >= (record.first_timestamp or 0)
        and (
            run.state is RunState.RUNNING
            or (run.state is RunState.SUCCEEDED and (run.finished_at or 0) >= record.received_at)
        )
    ]
    if not runs:
        return
    versions = {run.version for run in runs if run.version and run.task is TrainingTask.RETRAIN}
    if any(run.is_active and run.task is TrainingTask.RETRAIN for run in runs):
        versions.add(get_next_version(store, transaction))
    for version in versions:
        OUTDATED_MODELS.put(transaction, str(version), record.id)
    last_run = all_runs.get(str(last_number))
    if not (last_run and last_run.state is RunState.QUEUED and last_run.task is TrainingTask.RETRAIN):
        LAST_RUN_NUMBER.put(transaction, LAST_RUN_KEY, last_number + 1)
        TRAINING_RUNS.put(transaction, str(last_number + 1), TrainingRun(last_number + 1, TrainingTask.RETRAIN, now))
