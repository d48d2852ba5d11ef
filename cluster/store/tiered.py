"""A store that reads archived records as if they had never moved."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from roadice.cluster.store.interface import ChangeSet, Record, RecordKey, StoreBackend, Transaction
from roadice.cluster.store.partitions import (
    KEY_PARTITIONED_KINDS,
    MANIFEST_KIND_PREFIX,
    TIME_PARTITIONED_KINDS,
    Manifest,
    decode_manifest,
    find_partition,
    get_base_kind,
)

if TYPE_CHECKING:
    from roadice.cluster.archive.files import Archive
    from roadice.cluster.tables.reading_store.versions import ReadingVersions

MAX_CACHED_BYTES = 32 << 20


class TieredStore:
    """A `Store` over a backend and its archive.

    A record or a tombstone in the backend overrides the archive, so writers need not know about the archive. A read
    that needs a file raises UnavailableError if the file cannot be read. Two things differ from a plain store:

    - `get_changes` includes archived records only for `since=0`. A follower never waits for the archive, since only
      records that are older than anything it follows are moved.
    - `get` gives a key of an archived partition that is not in the backend a negative revision, that of the manifest.
      As a precondition, it fails if the key has been written since, even if that write has been archived too.
    """

    def __init__(self, backend: StoreBackend) -> None:
        self._backend = backend
        self._file_cache = _FileCache[dict[RecordKey, Record]](
            lambda records: sum(len(record.value or b"") for record in records.values())
        )

    def get(self, record_keys: Sequence[RecordKey]) -> list[Record]:
        partitions = [find_partition(*record_key) for record_key in record_keys]
        if not any(partitions):
            return self._backend.get(record_keys)
        # One atomic read, so that a concurrent move hides no record.
        records = self._backend.get([*record_keys, *filter(None, set(partitions))])
        manifests = {(record.kind, record.key): record for record in records[len(record_keys) :] if record.revision}
        del records[len(record_keys) :]
        if manifests:
            files: dict[RecordKey, Mapping[RecordKey, Record]] = {}
            for index, (record, partition) in enumerate(zip(records, partitions, strict=True)):
                if partition in manifests and not record.revision:
                    if partition not in files:
                        files[partition] = self._load_partition(manifests[partition])
                    value = files[partition].get((record.kind, record.key), record).value
                    records[index] = Record(record.kind, record.key, -manifests[partition].revision, value)
        return records

    def get_changes(self, kinds: Collection[str], since: int = 0) -> ChangeSet:
        changes = self._backend.get_changes(kinds, since)
        # The manifests are read second, so that a concurrent move hides no record.
        if since or not (manifests := self._read_manifests(kinds)):
            return changes
        kinds = set(kinds)
        records = {
            record_key: record
            for manifest in manifests
            for record_key, record in self._load_partition(manifest).items()
            if record.kind in kinds
        } | {(record.kind, record.key): record for record in changes.records}
        return ChangeSet(
            changes.revision, sorted(records.values(), key=lambda record: (record.revision, record.kind, record.key))
        )

    def list_kinds(self) -> set[str]:
        kinds = self._backend.list_kinds()
        manifest_kinds = {kind for kind in kinds if kind.startswith(MANIFEST_KIND_PREFIX)}
        archived_kinds = {kind.removeprefix(MANIFEST_KIND_PREFIX) for kind in manifest_kinds}
        manifests = self._backend.get_changes([MANIFEST_KIND_PREFIX + kind for kind in TIME_PARTITIONED_KINDS]).records
        return kinds.union(
            archived_kinds - TIME_PARTITIONED_KINDS,
            *(decode_manifest(record.value).kinds for record in manifests if record.value),
        )

    def commit(self, transaction: Transaction) -> int:
        translated: dict[RecordKey, int] = {}
        for record_key, revision in transaction.expected_revisions.items():
            if revision <= 0 and (partition := find_partition(*record_key)):
                # Of two revisions of one manifest, the earlier must be the precondition, so that the commit fails.
                translated[record_key], translated[partition] = 0, min(-revision, translated.get(partition, -revision))
        if translated:
            transaction = replace(transaction, expected_revisions=transaction.expected_revisions | translated)
        return self._backend.commit(transaction)

    def import_records(self, records: Sequence[Record]) -> None:
        self._backend.import_records(records)

    def get_usage_ratio(self) -> float | None:
        return self._backend.get_usage_ratio()

    def get_backend(self) -> StoreBackend:
        return self._backend

    def close(self) -> None:
        self._backend.close()

    def _read_manifests(self, kinds: Collection[str]) -> list[Record]:
        partitions = {find_partition(kind, "") for kind in kinds if get_base_kind(kind) in TIME_PARTITIONED_KINDS}
        manifests = self._backend.get(list(filter(None, partitions))) if partitions else []
        if manifest_kinds := [MANIFEST_KIND_PREFIX + k for k in kinds if get_base_kind(k) in KEY_PARTITIONED_KINDS]:
            manifests += self._backend.get_changes(manifest_kinds).records
        return [record for record in manifests if record.value]

    def _load_partition(self, manifest_record: Record) -> Mapping[RecordKey, Record]:
        if manifest_record.value is None:
            return {}
        manifest = decode_manifest(manifest_record.value)
        return self._file_cache.load_file(
            manifest.path,
            lambda: {
                (record.kind, record.key): record for record in _open_archive(self._backend).read_records(manifest)
            },
        )


class _FileCache[T]:
    """The decoded content of the most recently used files, up to MAX_CACHED_BYTES."""

    def __init__(self, get_size_bytes: Callable[[T], int]) -> None:
        self._get_size_bytes = get_size_bytes
        self._files: OrderedDict[str, tuple[T, int]] = OrderedDict()  # by path, with the size
        self._total_bytes = 0
        self._lock = threading.Lock()

    def load_file(self, path: str, read_file: Callable[[], T]) -> T:
        with self._lock:
            if path in self._files:
                self._files.move_to_end(path)
                return self._files[path][0]
        content = read_file()
        with self._lock:
            if path not in self._files:
                self._files[path] = content, (size_bytes := self._get_size_bytes(content))
                self._total_bytes += size_bytes
            while self._total_bytes > MAX_CACHED_BYTES and len(self._files) > 1:
                self._total_bytes -= self._files.popitem(last=False)[1][1]
        return content


_reading_caches: WeakKeyDictionary[StoreBackend, _FileCache[ReadingVersions]] = WeakKeyDictionary()


def load_archived_readings(backend: StoreBackend, manifest: Manifest) -> ReadingVersions:
    """Return all rows of a partition of readings, which is much faster than reading its days as records.

    The result is shared, and must not be modified. The caller must skip the days that have a record in `backend`.
    """
    cache = _reading_caches.setdefault(backend, _FileCache(lambda versions: versions.readings.values.nbytes))
    return cache.load_file(manifest.path, lambda: _open_archive(backend).read_readings(manifest))


def _open_archive(backend: StoreBackend) -> Archive:
    # Lazy, since it imports pyarrow. A station actor reads only recent records, and never gets here.
    from roadice.cluster.archive.files import open_stored_archive

    return open_stored_archive(backend)
