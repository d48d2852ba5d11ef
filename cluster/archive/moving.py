"""Moving one partition from the backend to the archive.

The new file is first listed as garbage, then written and read back, and only then does one transaction replace the
records by its manifest. An interruption therefore leaves the records where they were, and a file that is deleted later.
"""

import hashlib
import time
from collections.abc import Sequence
from itertools import batched

import msgspec

from roadice.cluster.archive.files import Archive, generate_file_path
from roadice.cluster.archive.parquet_codec import decode_records, encode_records, normalise_record
from roadice.cluster.store.interface import ConflictError, Record, RecordKey, StoreBackend, Transaction
from roadice.cluster.store.migrations import get_latest_version
from roadice.cluster.store.partitions import ARCHIVE_LOCATION, LOCATION_KEY, Manifest, decode_manifest
from roadice.cluster.store.table import create_json_table
from roadice.errors import UnavailableError
from roadice.models.domain.arrays import DAY

UNREFERENCED_FILE_LIFETIME_S = DAY  # a reader may have loaded the manifest just before it was removed
REPLACED_FILE_LIFETIME_S = 90 * DAY  # an export without the archive refers to the files of its time
RECORDS_PER_READ = 64

GARBAGE_FILES = create_json_table("archive_garbage", int)  # by path: the wall-clock time from which to delete it


def move_partition(
    backend: StoreBackend, archive: Archive, partition: RecordKey, record_keys: Sequence[RecordKey]
) -> list[Record]:
    """Merge the backend's `record_keys` into the file of their `partition`, and return the records that were moved.

    A damaged day of readings stays in the backend, where sending it again repairs it.

    Raises:
        ConflictError: Another process has changed one of the records or the partition. Nothing was moved.
        UnavailableError: The store or the archive failed.
    """
    transaction = Transaction(ignores_capacity=True)
    if ARCHIVE_LOCATION.get(backend, LOCATION_KEY, transaction) != archive.location:
        raise ConflictError("the archive's location has changed")
    [manifest_record] = backend.get([partition])
    stored = (record for keys in batched(record_keys, RECORDS_PER_READ, strict=False) for record in backend.get(keys))
    moved = list(filter(None, (normalise_record(record) for record in stored if record.revision)))
    if not moved:
        return []
    for record in (manifest_record, *moved):
        transaction.expect_unchanged(record)
    transaction.erasures.update((record.kind, record.key) for record in moved)
    previous = decode_manifest(manifest_record.value) if manifest_record.value else None
    merged = {record[:2]: record for record in (*(archive.read_records(previous) if previous else ()), *moved)}
    if records := sorted(record for record in merged.values() if record.value is not None):
        max_revision = max(record.revision for record in merged.values())
        manifest = _write_partition(backend, archive, transaction, partition, records, max_revision)
        transaction.writes[partition] = msgspec.json.encode(manifest)
    elif previous:
        transaction.writes[partition] = None
    if previous:
        GARBAGE_FILES.put(transaction, previous.path, int(time.time()) + REPLACED_FILE_LIFETIME_S)
    backend.commit(transaction)
    return moved


def delete_garbage_files(backend: StoreBackend, archive: Archive) -> None:
    """Delete the files whose time in GARBAGE_FILES has come. It never deletes a file that the store has not listed."""
    for path, delete_at in GARBAGE_FILES.get_all(backend).items():
        transaction = Transaction(ignores_capacity=True)
        if delete_at <= time.time() and GARBAGE_FILES.get(backend, path, transaction) is not None:
            # This write fails the commit of a move that has been suspended since it listed the file.
            GARBAGE_FILES.put(transaction, path, 0)
            backend.commit(transaction)
            archive.delete_file(path)
            backend.commit(Transaction(erasures={(GARBAGE_FILES.kind, path)}, ignores_capacity=True))


def _write_partition(
    backend: StoreBackend,
    archive: Archive,
    transaction: Transaction,
    partition: RecordKey,
    records: list[Record],
    max_revision: int,
) -> Manifest:
    """Write and verify a new file, which is garbage unless `transaction` commits."""
    data, path = encode_records(records), generate_file_path(partition)
    kinds = tuple(sorted({record.kind for record in records}))
    digest = hashlib.sha256(data).hexdigest()
    manifest = Manifest(path, digest, len(data), len(records), max_revision, get_latest_version(), kinds)
    intent = Transaction(ignores_capacity=True)
    GARBAGE_FILES.put(intent, path, int(time.time()) + UNREFERENCED_FILE_LIFETIME_S)
    transaction.expected_revisions[GARBAGE_FILES.kind, path] = backend.commit(intent)
    transaction.erasures.add((GARBAGE_FILES.kind, path))
    archive.write_file(path, data)
    if sorted(decode_records(archive.read_file(manifest))) != records:
        raise UnavailableError(f"the archive's file {path} does not hold the records that were written to it")
    return manifest
