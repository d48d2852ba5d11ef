"""Checking every record of a store and every file of its archive, and removing damaged records."""

from dataclasses import dataclass, field
from itertools import batched

from roadice.cluster.archive.files import open_stored_archive
from roadice.cluster.integrity import DAMAGE_MARKERS, describe_damage
from roadice.cluster.store.damage import get_marker_key
from roadice.cluster.store.interface import Record, StoreBackend, Transaction
from roadice.cluster.store.migrations import FORMAT_KEY, get_latest_version, read_format_state
from roadice.cluster.store.partitions import ARCHIVE_LOCATION, MANIFEST_KIND_PREFIX, decode_manifest, get_base_kind
from roadice.cluster.store.table import Table
from roadice.cluster.tables.imports.records import IMPORT_COUNTER_KIND, encode_import_counter
from roadice.cluster.tables.model_registry import LATEST_VERSION, MODELS
from roadice.cluster.tables.reading_store.days import DAMAGED_DAYS, READINGS_KIND_PREFIX, get_damage_key
from roadice.cluster.tables.reading_store.shards import put_rebuilt_shard
from roadice.cluster.tables.readings import READING_RANGES
from roadice.cluster.tables.training_runs import LAST_RUN_NUMBER, TRAINING_RUNS
from roadice.errors import PreconditionError, RoadiceError

RECORDS_PER_READ = 64
QUARANTINED_RECORDS: Table[bytes] = Table("quarantined_record", bytes, bytes)  # the bytes of each removed record
# By the kind of each counter: the base kind whose keys it numbers, and its encoder.
_COUNTERS = {
    LAST_RUN_NUMBER.kind: (TRAINING_RUNS.kind, LAST_RUN_NUMBER.encode),
    LATEST_VERSION.kind: (MODELS.kind, LATEST_VERSION.encode),
    IMPORT_COUNTER_KIND: ("import", encode_import_counter),
}
# Removing one of these would hide intact data.
_INDEX_KINDS = {FORMAT_KEY[0], ARCHIVE_LOCATION.kind, get_base_kind(MANIFEST_KIND_PREFIX)}


@dataclass
class StoreCheckResult:
    record_count: int = 0
    file_count: int = 0  # of the archive
    damaged_records: dict[Record, str] = field(default_factory=dict)  # with their descriptions
    file_errors: list[str] = field(default_factory=list)


def check_store(backend: StoreBackend, *, include_archive: bool = True) -> StoreCheckResult:
    """Decode every record and verify every archived file's checksum, without blocking writers."""
    result, state = StoreCheckResult(), read_format_state(backend)
    if state.cursor:
        raise PreconditionError(f"the migration to format {state.version} is unfinished; `roadice serve` resumes it")
    for kind in sorted(backend.list_kinds()):
        keys = [(kind, info.key) for info in backend.list_records(kind) if info.byte_count is not None]
        for batch in batched(keys, RECORDS_PER_READ, strict=False):
            for record in backend.get(batch):
                result.record_count += 1
                if description := describe_damage(record, state.version):
                    result.damaged_records[record] = description
                elif include_archive and kind.startswith(MANIFEST_KIND_PREFIX) and record.value:
                    result.file_count += 1
                    try:
                        open_stored_archive(backend).read_file(decode_manifest(record.value))
                    except RoadiceError as error:
                        if backend.get([(kind, record.key)]) == [record]:  # otherwise a purge has replaced the file
                            result.file_errors.append(str(error))
    return result


def store_damage_markers(backend: StoreBackend, records: list[Record]) -> None:
    """Replace the markers by those of `records`, so that every gateway reports them."""
    transaction = Transaction(ignores_capacity=True)
    for key in DAMAGE_MARKERS.get_all(backend):
        DAMAGE_MARKERS.put(transaction, key, None)
    for record in records:
        DAMAGE_MARKERS.put(transaction, get_marker_key(record.kind, record.key), record.revision)
    if transaction:
        backend.commit(transaction)


def remove_damaged_record(backend: StoreBackend, record: Record) -> bool:
    """Move `record` to QUARANTINED_RECORDS, and recompute it if it is derived. Return False if it must stay.

    Raises:
        ConflictError: The record has been rewritten since it was read.
        PreconditionError: The store has an earlier format.
    """
    if read_format_state(backend).version != get_latest_version():
        raise PreconditionError("the store has an earlier format; start `roadice serve` once to migrate it")
    if get_base_kind(record.kind) in _INDEX_KINDS:
        return False
    transaction = Transaction(writes={(record.kind, record.key): None}, ignores_capacity=True)
    transaction.expect_unchanged(record)
    QUARANTINED_RECORDS.put(transaction, f"{record.revision}/{record.kind}/{record.key}", record.value)
    if record.kind.startswith(READINGS_KIND_PREFIX):
        DAMAGED_DAYS.put(transaction, get_damage_key(record), None)
    elif record.kind == READING_RANGES.kind:
        put_rebuilt_shard(backend, transaction, record.key)
    elif get_base_kind(record.kind) == "served_index":  # the hour's later entries are deltas from this one
        transaction.writes |= {(info.kind, info.key): None for info in backend.list_records(record.kind)}
    elif record.kind in _COUNTERS:
        base_kind, encode = _COUNTERS[record.kind]
        kinds = (kind for kind in backend.list_kinds() if get_base_kind(kind) == base_kind)
        last_number = max((int(info.key) for kind in kinds for info in backend.list_records(kind)), default=0)
        transaction.writes[record.kind, record.key] = encode(last_number)
    backend.commit(transaction)
    return True
