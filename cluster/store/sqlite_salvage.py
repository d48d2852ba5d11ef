"""Rebuilding a SQLite store that has corrupt pages, while other processes have it open.

A corrupt page fails every statement that touches it, including writes of unrelated records. The readable records are
therefore copied to a new database, which then replaces the content of the file in one transaction.
"""

import logging
import sqlite3
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from roadice.cluster.store.damage import DAMAGE_MARKER_KIND, LOST_VALUE, get_marker_key
from roadice.cluster.store.interface import REVISION_GAP
from roadice.cluster.store.migrations import FORMAT_KEY
from roadice.errors import UnavailableError

log = logging.getLogger(__name__)

ROWS_PER_READ = 256
ROW_QUERY = "SELECT kind, key, revision, value FROM records WHERE rowid BETWEEN ? AND ?"
KEY_QUERY = "SELECT rowid, kind, key FROM records INDEXED BY sqlite_autoindex_records_1 ORDER BY kind, key"
INSERT_STATEMENT = "INSERT OR IGNORE INTO records VALUES (?, ?, ?, ?)"


def salvage_database(path: Path, schema: str) -> bool:
    """Rebuild the database at `path` if it is corrupt, and return whether it was. The caller holds the write lock.

    A record that cannot be read gets LOST_VALUE and a damage marker. The corrupt file is kept beside `path`.

    Raises:
        UnavailableError: The store's format record is lost. Nothing has been changed.
    """
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        if _is_intact(database):
            return False
        with (
            tempfile.TemporaryDirectory(dir=path.parent, prefix=".roadice-") as directory,
            closing(sqlite3.connect(Path(directory) / "rebuilt.db")) as rebuilt,
        ):
            rebuilt.executescript(schema)
            with rebuilt:
                lost_count = _copy_records(database, rebuilt)
            version = rebuilt.execute("SELECT value FROM records WHERE kind = ? AND key = ?", FORMAT_KEY).fetchone()
            if version in (None, (LOST_VALUE,)):
                raise UnavailableError(f"the store at {path} is too damaged to rebuild: restore a backup")
            with closing(sqlite3.connect(Path(directory) / "damaged.db")) as copy:
                database.backup(copy)
            copy_path = Path(f"{path}.damaged-{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}")
            (Path(directory) / "damaged.db").replace(copy_path)
            rebuilt.backup(database)
    log.error(
        "the store at %s had corrupt pages and was rebuilt; %d records are lost, which `roadice check` lists. "
        "The corrupt file is kept as %s",
        *(path, lost_count, copy_path),
    )
    return True


def _is_intact(database: sqlite3.Connection) -> bool:
    try:
        return bool(database.execute("PRAGMA integrity_check(1)").fetchall() == [("ok",)])
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_CORRUPT:
            raise
        return False


def _copy_records(source: sqlite3.Connection, target: sqlite3.Connection) -> int:
    """Copy the readable records, mark those that only the index still names, and return the number of the latter."""
    max_rowid = max(
        max((rowid for rowid, _, _ in _read_until_error(source, KEY_QUERY)), default=0),
        max((rowid for (rowid,) in _read_until_error(source, "SELECT max(rowid) FROM records")), default=0) or 0,
    )
    unreadable_rowids = set()
    for start in range(1, max_rowid + 1, ROWS_PER_READ):
        try:
            rows = source.execute(ROW_QUERY, (start, start + ROWS_PER_READ - 1)).fetchall()
        except sqlite3.DatabaseError:
            rows = []
            for rowid in range(start, start + ROWS_PER_READ):
                try:
                    rows += source.execute(ROW_QUERY.replace("BETWEEN ? AND ?", "= ?"), (rowid,)).fetchall()
                except sqlite3.DatabaseError:
                    unreadable_rowids.add(rowid)
        target.executemany(INSERT_STATEMENT, rows)
    [(max_revision,)] = target.execute("SELECT coalesce(max(revision), 0) FROM records")
    heads = [head for (head,) in _read_until_error(source, "SELECT revision FROM head")]
    revision = max(heads, default=max_revision + REVISION_GAP) + 1  # new to every follower
    lost_keys = [(kind, key) for rowid, kind, key in _read_until_error(source, KEY_QUERY) if rowid in unreadable_rowids]
    for kind, key in lost_keys:
        target.execute(INSERT_STATEMENT, (kind, key, revision, LOST_VALUE))
        target.execute(
            "REPLACE INTO records VALUES (?, ?, ?, ?)",
            (DAMAGE_MARKER_KIND, get_marker_key(kind, key), revision, b"%d" % revision),
        )
    target.execute("UPDATE head SET revision = ?", (revision,))
    return len(lost_keys)


def _read_until_error(database: sqlite3.Connection, query: str) -> Iterator[Any]:
    with suppress(sqlite3.DatabaseError):
        yield from database.execute(query)
