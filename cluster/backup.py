"""Export a whole store to one file, and restore that file into any store.

The file is gzip. It contains a line with the format version, and then frames: a 4-byte length and a MessagePack list
of records. A later record overrides an earlier one with the same key. An empty frame marks the end.
"""

import gzip
import hashlib
import os
import re
import tempfile
import time
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import batched
from pathlib import Path
from typing import NamedTuple

import msgspec

from roadice.cluster.archive.files import open_stored_archive
from roadice.cluster.archive.location import set_archive_url
from roadice.cluster.archive.moving import GARBAGE_FILES
from roadice.cluster.archive.parquet_codec import decode_records
from roadice.cluster.integrity import describe_damage
from roadice.cluster.retention.state import LAST_BACKUP_KEY, LAST_BACKUP_TIME, MAINTENANCE_KIND
from roadice.cluster.store.factory import RESTORE_KEY
from roadice.cluster.store.interface import Record, Store, StoreBackend, Transaction
from roadice.cluster.store.migrations import (
    FORMAT_KEY,
    check_format,
    get_latest_version,
    migrate_record,
    put_format_state,
    read_format_state,
)
from roadice.cluster.store.partitions import (
    ARCHIVE_LOCATION,
    KEY_PARTITIONED_KINDS,
    MANIFEST_KIND_PREFIX,
    decode_manifest,
    get_base_kind,
)
from roadice.cluster.tables.fleet import ACTOR_STARTS, HEARTBEATS
from roadice.cluster.tables.stations import STATIONS
from roadice.errors import InvalidError, PreconditionError, UnavailableError

FRAME_BYTES = 2 << 20
FRAME_RECORDS = 5000
RECORDS_PER_READ = 64
MAX_NAMED_RECORDS = 10
DAMAGED_SUFFIX = ".damaged"
ARCHIVE_FILE_KIND = "archive_file"  # only in an export: the content of a file, by its path
MAX_FRAME_BYTES = 512 << 20  # a frame exceeds FRAME_BYTES by at most one record; this is the limit in Redis
EXCLUDED_KINDS = {
    FORMAT_KEY[0],
    HEARTBEATS.kind,
    ACTOR_STARTS.kind,
    MAINTENANCE_KIND,
    GARBAGE_FILES.kind,
}  # these describe a store and its processes, not the network


class BackupSummary(NamedTuple):
    """The size of an export."""

    station_count: int
    record_count: int


def export_store(
    store: Store, path: Path, *, include_archive: bool = True, accept_damage: bool = False
) -> BackupSummary:
    """Write a consistent snapshot of `store` to `path`, without blocking writers.

    Every record is checked, and the file is read back, before `path` is replaced atomically. The export has the store's
    format version, so the release that wrote the store can restore it.

    Args:
        store: The store.
        path: The export's file.
        include_archive: Copy the archive's files into the export. Otherwise the export refers to them.
        accept_damage: Replace `path` even if records are damaged.

    Raises:
        PreconditionError: Records are damaged. The export is then beside `path`, with DAMAGED_SUFFIX.
    """
    backend = store.get_backend()
    state, started_at = read_format_state(backend), int(time.time())
    if state.cursor:
        raise PreconditionError(
            f"the migration to format version {state.version} is unfinished; `roadice serve` resumes it"
        )
    if not backend.list_kinds() - EXCLUDED_KINDS:
        raise PreconditionError("the store is empty; is it the right one? Name it with --data-dir or --store")
    if not path.parent.is_dir():
        raise InvalidError(f"there is no directory {path.parent}")
    if path.exists() and not (path.is_file() and (not path.stat().st_size or _read_export_version(path))):
        raise InvalidError(f"{path} exists and is no export, so it is not overwritten")
    records = _generate_snapshot(backend)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".roadice-") as directory:
        temporary_path = Path(directory) / "export"
        records = _insert_archive_files(backend, records) if include_archive else records
        record_count, damaged_names = _write_export(temporary_path, state.version, records)
        if read_format_state(backend) != state:
            raise PreconditionError("the store was migrated during the export; run the export again")
        if damaged_names and not accept_damage:
            damaged_path = temporary_path.replace(path.with_name(path.name + DAMAGED_SUFFIX))
            examples = "; ".join(damaged_names[:MAX_NAMED_RECORDS])
            raise PreconditionError(
                f"the store has damaged records ({len(damaged_names):,}): {examples}. "
                f"{path} was not replaced, and the export is in {damaged_path}. Send those readings again, or pass "
                "--accept-damage"
            )
        temporary_path.replace(path)
    with suppress(UnavailableError):  # a store that refuses writes can still be exported
        transaction = Transaction(ignores_capacity=True)
        LAST_BACKUP_TIME.put(transaction, LAST_BACKUP_KEY, started_at)
        backend.commit(transaction)
    return BackupSummary(_count_stations(store), record_count)


def restore_store(store: Store, path: Path, archive_url: str | None = None) -> BackupSummary:
    """Restore the export at `path` into an empty `store`.

    The whole file is validated first, and `open_store` refuses a partly restored store. Records of an earlier format
    are migrated as they are read, so a repeated restore converts none twice. The archive's files in the export go to
    a new directory at `archive_url`; without one, their records go into the store.
    """
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").digest()
    record_count = sum(record.kind != ARCHIVE_FILE_KIND for records in _read_frames(path) for record in records)
    [restore_marker] = store.get([RESTORE_KEY])
    if restore_marker.value != digest and store.list_kinds() - {FORMAT_KEY[0]}:
        raise PreconditionError("the store is in use or holds data; restore into a new directory or an empty database")
    start = Transaction(writes={RESTORE_KEY: digest})
    put_format_state(start, get_latest_version())  # an earlier release may have created the store
    store.commit(start)
    restorer = _ArchiveRestorer(store.get_backend(), archive_url)
    for records in _read_frames(path):
        store.import_records([restored for record in records for restored in restorer.restore_record(record)])
    store.commit(Transaction(writes={RESTORE_KEY: None}))
    return BackupSummary(_count_stations(store), record_count)


class _ArchiveRestorer:
    """Restores the archive's files, each of which follows its manifest in an export."""

    def __init__(self, backend: StoreBackend, archive_url: str | None) -> None:
        self._backend, self._archive_url = backend, archive_url
        self._refers_to_archive = False  # an export without the files has their location, before any manifest
        self._manifest_record: Record | None = None

    def restore_record(self, record: Record) -> list[Record]:
        """Return the records to import for one of the export."""
        self._refers_to_archive |= record.kind == ARCHIVE_LOCATION.kind
        if record.kind.startswith(MANIFEST_KIND_PREFIX) and record.value and not self._refers_to_archive:
            self._manifest_record = record
            return []
        if record.kind != ARCHIVE_FILE_KIND:
            return [record]
        if not (self._manifest_record and self._manifest_record.value and record.value):
            raise InvalidError(f"the export has the archive's file {record.key} without its manifest")
        manifest = decode_manifest(self._manifest_record.value)
        if self._archive_url:
            set_archive_url(self._backend, self._archive_url)
            archive = open_stored_archive(self._backend)
            archive.write_file(manifest.path, record.value)
            archive.read_file(manifest)
            return [self._manifest_record]
        records = [migrate_record(item, manifest.format_version) for item in decode_records(record.value)]
        stored = self._backend.get([(item.kind, item.key) for item in records])
        return [item for item, existing in zip(records, stored, strict=True) if item.revision > existing.revision]


def _count_stations(store: Store) -> int:
    """Count the stations without decoding them, since the records may be in an earlier format."""
    return sum(record.value is not None for record in store.get_changes([STATIONS.kind]).records)


def _generate_snapshot(backend: StoreBackend) -> Iterator[Record]:
    """Yield the records kind by kind, and then, from one atomic read, those that were written in the meantime."""
    since = backend.get_changes([]).revision
    exported_partitions = set()
    for kind in sorted(backend.list_kinds() - EXCLUDED_KINDS):
        keys = [(kind, record.key) for record in backend.list_records(kind) if record.revision <= since]
        if kind.startswith(MANIFEST_KIND_PREFIX):
            exported_partitions.update(keys)
        for batch in batched(keys, RECORDS_PER_READ, strict=False):
            yield from (record for record in backend.get(batch) if 0 < record.revision <= since)
    kinds = backend.list_kinds()
    while True:
        records = backend.get_changes(kinds - EXCLUDED_KINDS, since).records
        if kinds == (kinds := backend.list_kinds()):
            break
    for record in records:
        # A record that was changed and then archived has left no change that would override its exported value.
        kind = record.kind.removeprefix(MANIFEST_KIND_PREFIX)
        is_mutable_partition = kind != record.kind and get_base_kind(kind) in KEY_PARTITIONED_KINDS
        if is_mutable_partition and (
            record[:2] in exported_partitions or not record.value or decode_manifest(record.value).max_revision > since
        ):
            raise PreconditionError("records were changed and archived during the export; run the export again")
    yield from records


def _insert_archive_files(backend: StoreBackend, records: Iterable[Record]) -> Iterator[Record]:
    """Yield `records` without the archive's location, and with each manifest followed by its file."""
    for record in records:
        if record.kind != ARCHIVE_LOCATION.kind:
            yield record
        if record.kind.startswith(MANIFEST_KIND_PREFIX) and record.value:
            manifest = decode_manifest(record.value)
            yield Record(ARCHIVE_FILE_KIND, manifest.path, 0, open_stored_archive(backend).read_file(manifest))


def _write_export(path: Path, version: int, records: Iterator[Record]) -> tuple[int, list[str]]:
    """Write `records` durably and read them back. Return their number, and the names of the damaged ones."""
    record_count, digest = 0, hashlib.sha256()
    damaged_names: dict[tuple[str, str], str] = {}
    with path.open("wb") as raw_file:
        with gzip.GzipFile("", "wb", compresslevel=1, fileobj=raw_file, mtime=0) as file:

            def write_data(data: bytes) -> None:
                digest.update(data)
                file.write(data)

            write_data(b"roadice export %d\n" % version)
            for frame in _split_into_frames(records):
                data = msgspec.msgpack.encode(frame)
                write_data(len(data).to_bytes(4) + data)
                for record in frame:
                    record_count += record.kind != ARCHIVE_FILE_KIND
                    damaged_names.pop(record[:2], None)  # a later record overrides an earlier one
                    if name := describe_damage(record, version):
                        damaged_names[record[:2]] = name
            write_data(bytes(4))
        raw_file.flush()
        os.fsync(raw_file)
    with suppress(gzip.BadGzipFile, EOFError, zlib.error), gzip.open(path) as file:
        if hashlib.file_digest(file, "sha256").digest() == digest.digest():
            return record_count, list(damaged_names.values())
    raise UnavailableError(
        f"the export that was written in {path.parent.parent} reads back differently; check that disk"
    )


def _split_into_frames(records: Iterator[Record]) -> Iterator[Sequence[Record]]:
    frame, byte_count = [], 0
    for record in records:
        frame.append(record)
        byte_count += len(record.value or b"")
        if byte_count >= FRAME_BYTES or len(frame) >= FRAME_RECORDS:
            yield frame
            frame, byte_count = [], 0
    if frame:
        yield frame


def _read_export_version(path: Path) -> int | None:
    """Return the format version of the export at `path`, or None if the file is not an export."""
    try:
        with gzip.open(path) as file:
            match = re.fullmatch(rb"roadice export (\d+)\n", file.readline(32))
    except gzip.BadGzipFile, EOFError, zlib.error:
        return None
    return int(match[1]) if match else None


def _read_frames(path: Path) -> Iterator[list[Record]]:
    """Yield the records of each frame in the latest format. Raise InvalidError if the file is corrupt."""
    if (version := _read_export_version(path)) is None:
        raise InvalidError(f"{path} is not a file from `roadice export`")
    check_format(str(path), version)
    try:
        with gzip.open(path) as file:
            file.readline()
            while (length_prefix := file.read(4)) != bytes(4):
                frame = file.read(min(int.from_bytes(length_prefix), MAX_FRAME_BYTES))
                yield [migrate_record(record, version) for record in msgspec.msgpack.decode(frame, type=list[Record])]
            if file.read(1):  # reaching the end makes gzip verify its checksum
                raise EOFError("there is data after the last frame")
    except (gzip.BadGzipFile, EOFError, zlib.error, msgspec.DecodeError) as error:
        raise InvalidError(f"{path} is damaged or cut short: {error}") from None
