"""The store in one SQLite file, shared by the processes of one machine."""

import json
import math
import shutil
import sqlite3
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import wraps
from pathlib import Path
from typing import Concatenate, Self

from roadice.cluster.store.interface import ChangeSet, ConflictError, Record, RecordInfo, RecordKey, Transaction
from roadice.cluster.store.write_lock import hold_write_lock
from roadice.errors import PreconditionError, UnavailableError

BUSY_TIMEOUT_S = 30
REPAIR_RETRY_INTERVAL_S = 60
READER_CACHE_KIB = 512  # small, because every actor fills one
WRITER_CACHE_KIB = 8192  # holds the pages that each live batch writes
SCHEMA = """
PRAGMA journal_mode = WAL;
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS records (
    kind TEXT NOT NULL, key TEXT NOT NULL, revision INTEGER NOT NULL, value BLOB, PRIMARY KEY (kind, key));
CREATE INDEX IF NOT EXISTS records_by_revision ON records (kind, revision);
CREATE TABLE IF NOT EXISTS head AS SELECT 0 AS revision;
COMMIT;
"""
# Lists are passed as one JSON parameter, which avoids SQLite's limit on the number of variables.
_REQUESTED_RECORDS = """
FROM json_each(?) AS kinds CROSS JOIN json_each(kinds.value) AS keys
CROSS JOIN records ON kind = kinds.key AND records.key = keys.value
"""
GET_QUERY = f"SELECT kind, records.key, revision, records.value {_REQUESTED_RECORDS}"
REVISIONS_QUERY = f"SELECT json_group_array(json_array(kind, records.key, revision)) {_REQUESTED_RECORDS}"
CHANGES_QUERY = """
SELECT kind, key, revision, value FROM records
WHERE kind IN (SELECT value FROM json_each(?)) AND revision > ? ORDER BY revision, kind, key
"""
PUT_STATEMENT = """
INSERT INTO records VALUES (?, ?, ?, ?)
ON CONFLICT DO UPDATE SET revision = excluded.revision, value = excluded.value
"""
LIST_QUERY = "SELECT kind, key, revision, length(value) FROM records WHERE kind = ?"
SIZE_QUERY = """
SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, pragma_freelist_count, pragma_page_size
"""
ERASE_STATEMENT = "DELETE FROM records WHERE kind = ? AND key = ?"
REWRITE_STATEMENT = "UPDATE records SET value = ? WHERE kind = ? AND key = ?"


def _handle_errors[**P, T](
    method: Callable[Concatenate[SqliteStore, P], T],
) -> Callable[Concatenate[SqliteStore, P], T]:
    """Make `method` raise UnavailableError for a failure, and repeat it once if a corrupt file has been rebuilt."""

    @wraps(method)
    def call_method(store: SqliteStore, /, *args: P.args, **kwargs: P.kwargs) -> T:
        with store._translate_errors():
            try:
                return method(store, *args, **kwargs)
            except sqlite3.DatabaseError as error:
                if _get_error_code(error) != sqlite3.SQLITE_CORRUPT or not store._handle_corruption():
                    raise
            return method(store, *args, **kwargs)

    return call_method


def _get_error_code(error: Exception) -> int:
    """Return SQLite's primary result code, or 0 for an error that did not come from SQLite."""
    return int(getattr(error, "sqlite_errorcode", 0)) & 0xFF


def _encode_keys(record_keys: Iterable[RecordKey]) -> str:
    """Return the keys by kind, as JSON."""
    keys_by_kind = defaultdict(list)
    for kind, key in record_keys:
        keys_by_kind[kind].append(key)
    return json.dumps(keys_by_kind)


def get_corruption_marker(path: Path) -> Path:
    """Return the file that exists from the detection of a corrupt page in `path` until its repair."""
    return Path(f"{path.resolve()}-corrupt")


def repair_database(path: Path) -> bool:
    """Check every page of the database at `path`, rebuild it if any is corrupt, and return whether one was."""
    from roadice.cluster.store.sqlite_salvage import salvage_database  # lazy, since actors never repair

    path = path.resolve()
    try:
        with hold_write_lock(path):
            was_corrupt = salvage_database(path, SCHEMA)
            get_corruption_marker(path).unlink(missing_ok=True)
    except (sqlite3.Error, OSError) as error:
        raise UnavailableError(f"the store at {path} is corrupt, and rebuilding it failed: {error}") from error
    return was_corrupt


class SqliteStore:
    """A `Store` with separate read and write connections, so that no read waits for an fsync.

    Args:
        path: The database file, which is created if it does not exist.
        can_repair: Rebuild the file when a corrupt page is found. Otherwise leave that to a gateway.
    """

    def __init__(self, path: Path, *, can_repair: bool = True) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self._path = path = path.resolve()  # every process must derive the same lock file
        self._next_repair_at = 0.0 if can_repair else math.inf
        with self._translate_errors():
            if not (path.exists() and path.stat().st_size):
                self._create_database()
            self._reader, self._writer = _Connection(path, READER_CACHE_KIB), _Connection(path, WRITER_CACHE_KIB)
            if not self._writer.sql.execute("SELECT 1 FROM sqlite_master WHERE name = 'head'").fetchall():
                with hold_write_lock(path):
                    self._writer.sql.executescript(SCHEMA)

    @_handle_errors
    def get(self, record_keys: Sequence[RecordKey]) -> list[Record]:
        with self._reader.lock:
            rows = self._reader.sql.execute(GET_QUERY, [_encode_keys(record_keys)]).fetchall()
        found = {row[:2]: row for row in rows}
        return [Record._make(found.get((kind, key)) or (kind, key, 0, None)) for kind, key in record_keys]

    @_handle_errors
    def get_changes(self, kinds: Collection[str], since: int = 0) -> ChangeSet:
        with self._reader.open_transaction("BEGIN") as sql:
            [(revision,)] = sql.execute("SELECT revision FROM head")
            rows = sql.execute(CHANGES_QUERY, [json.dumps(list(kinds)), since]) if revision > since else ()
            return ChangeSet(revision, list(map(Record._make, rows)))

    @_handle_errors
    def list_kinds(self) -> set[str]:
        with self._reader.lock:
            return {kind for (kind,) in self._reader.sql.execute("SELECT DISTINCT kind FROM records")}

    @_handle_errors
    def commit(self, transaction: Transaction) -> int:
        with hold_write_lock(self._path), self._writer.open_transaction("BEGIN IMMEDIATE") as sql:
            [(rows,)] = sql.execute(REVISIONS_QUERY, [_encode_keys(transaction.expected_revisions)])
            actual_revisions = {(kind, key): revision for kind, key, revision in json.loads(rows)}
            for (kind, key), expected_revision in transaction.expected_revisions.items():
                if actual_revisions.get((kind, key), 0) != expected_revision:
                    raise ConflictError(f"record {key!r} of kind {kind!r} has changed")
            [(revision,)] = sql.execute("UPDATE head SET revision = revision + 1 RETURNING revision")
            sql.executemany(
                PUT_STATEMENT, [(*record_key, revision, value) for record_key, value in transaction.writes.items()]
            )
            sql.executemany(
                REWRITE_STATEMENT, [(value, *record_key) for record_key, value in transaction.rewrites.items()]
            )
            sql.executemany(ERASE_STATEMENT, transaction.erasures)
            return int(revision)

    @_handle_errors
    def import_records(self, records: Sequence[Record]) -> None:
        with hold_write_lock(self._path), self._writer.open_transaction("BEGIN IMMEDIATE") as sql:
            sql.executemany(PUT_STATEMENT, records)
            sql.execute(
                "UPDATE head SET revision = max(revision, ?)", [max((record.revision for record in records), default=0)]
            )

    def get_usage_ratio(self) -> float:
        usage = shutil.disk_usage(self._path.parent)
        return usage.used / (usage.used + usage.free)

    def get_backend(self) -> Self:
        return self

    @_handle_errors
    def list_records(self, kind: str) -> list[RecordInfo]:
        with self._reader.lock:
            return list(map(RecordInfo._make, self._reader.sql.execute(LIST_QUERY, [kind])))

    @_handle_errors
    def get_size_bytes(self) -> int:
        with self._reader.lock:
            [(size_bytes,)] = self._reader.sql.execute(SIZE_QUERY)
            return int(size_bytes)

    def close(self) -> None:
        for connection in (self._reader, self._writer):
            with connection.lock:
                connection.sql.close()

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            advice = (
                "; if it is the right file, restore a backup" if _get_error_code(error) == sqlite3.SQLITE_NOTADB else ""
            )
            raise UnavailableError(f"the store at {self._path} failed: {error}{advice}") from error

    def _create_database(self) -> None:
        """Create the file. SQLite would take an existing empty one for a new database, and delete its WAL."""
        with hold_write_lock(self._path):  # another process may be creating it
            if not self._path.exists():
                with closing(sqlite3.connect(self._path, isolation_level=None)) as sql:
                    sql.executescript(SCHEMA)
            elif not self._path.stat().st_size:
                raise PreconditionError(
                    f"the store at {self._path} has length 0, so its data are lost. Restore a backup into a new "
                    "directory, or delete the file to start an empty network"
                )

    def _handle_corruption(self) -> bool:
        """Mark the file as corrupt, and repair it if allowed. Return whether it is now intact."""
        get_corruption_marker(self._path).touch()
        if time.monotonic() < self._next_repair_at:
            return False
        self._next_repair_at = time.monotonic() + REPAIR_RETRY_INTERVAL_S
        repair_database(self._path)
        self._next_repair_at = 0
        return True


class _Connection:
    """A SQLite connection and the lock that serialises its use."""

    def __init__(self, path: Path, cache_kib: int) -> None:
        self.lock = threading.Lock()
        self.sql = sqlite3.connect(path, timeout=BUSY_TIMEOUT_S, isolation_level=None, check_same_thread=False)
        # synchronous=FULL makes a commit survive a power failure. A checkpoint every 16 MiB serves dozens of live
        # batches, and the WAL is not truncated after it, since growing a file makes each fsync slower.
        self.sql.executescript(
            f"PRAGMA synchronous = FULL; PRAGMA cache_size = -{cache_kib}; "
            "PRAGMA wal_autocheckpoint = 4096; PRAGMA journal_size_limit = 25165824"
        )

    @contextmanager
    def open_transaction(self, begin_statement: str) -> Iterator[sqlite3.Connection]:
        with self.lock, self.sql:
            self.sql.execute(begin_statement)
            yield self.sql
