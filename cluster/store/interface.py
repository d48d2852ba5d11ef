"""The store interface: records by kind and key, and atomic transactions over any of them.

All logic is built on these calls, so any implementation that passes the contract tests can serve a fleet.
"""

import random
import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Protocol

from roadice.errors import RoadiceError, UnavailableError

type RecordKey = tuple[str, str]  # kind, key

MAX_CONFLICT_BACKOFF_S = 0.02
# A backend writes this record, at a revision that is new to every follower, when it finds that it has lost commits.
# A follower must then discard what it holds and read from revision 0. The value is the wall-clock time, in decimal.
ROLLBACK_KEY = ("rollback", "last")
REVISION_GAP = 100_000  # skipped after a loss, so that the revisions of the lost commits are not reused


class Record(NamedTuple):
    """The state of one key."""

    kind: str
    key: str
    revision: int  # of the commit that last wrote it; 0 if none ever did
    value: bytes | None  # None if absent or deleted


class RecordInfo(NamedTuple):
    """A record without its value."""

    kind: str
    key: str
    revision: int
    byte_count: int | None  # None for a tombstone: the record was deleted


class ChangeSet(NamedTuple):
    """The result of `Store.get_changes`."""

    revision: int  # the store's revision at the time of the read; pass it as `since` in the next call
    records: list[Record]


class StoreIdentityError(UnavailableError):
    """The server at the store's URL no longer holds the store that was opened."""


class UndecodableRecordError(RoadiceError):
    """A record that cannot be skipped cannot be decoded."""

    grpc_code = "DATA_LOSS"


class ConflictError(Exception):
    """A record no longer has its expected revision, so nothing was written."""


@dataclass
class Transaction:
    """A set of writes that is applied atomically."""

    writes: dict[RecordKey, bytes | None] = field(default_factory=dict)  # None deletes
    expected_revisions: dict[RecordKey, int] = field(default_factory=dict)  # preconditions of the commit
    # New values for existing records, which keep their revisions: journal order and fault detection use those.
    # `get_changes` therefore reports no rewrite, so only a migration may use this.
    rewrites: dict[RecordKey, bytes] = field(default_factory=dict)

    # Records to remove without a tombstone, as if they had never been written. `get_changes` reports no erasure.
    erasures: set[RecordKey] = field(default_factory=set)
    ignores_capacity: bool = False  # commit even if Redis is full; only for the work that frees its memory

    def __bool__(self) -> bool:
        return bool(self.writes or self.rewrites or self.erasures)

    def expect_unchanged(self, record: Record | RecordInfo) -> None:
        """Make the commit fail with ConflictError if `record` has been written since it was read."""
        self.expected_revisions[record.kind, record.key] = record.revision


class Store(Protocol):
    """A thread-safe key-value store. Each call is atomic, and raises UnavailableError if the backend fails."""

    def get(self, record_keys: Sequence[RecordKey]) -> list[Record]:
        """Return one record for each of `record_keys`, in the same order."""

    def get_changes(self, kinds: Collection[str], since: int = 0) -> ChangeSet:
        """Return the records of `kinds` that were written after revision `since`, including deleted ones.

        They are ordered by revision, kind and key. The order of the writes within a transaction is not stored.
        """

    def list_kinds(self) -> set[str]:
        """Return every kind that has been written."""

    def commit(self, transaction: Transaction) -> int:
        """Apply `transaction` durably and return its revision, or raise ConflictError."""

    def import_records(self, records: Sequence[Record]) -> None:
        """Write records from another store with their original revisions, which some values refer to."""

    def get_usage_ratio(self) -> float | None:
        """Return the used fraction of the storage capacity, or None if there is no known limit."""

    def get_backend(self) -> StoreBackend:
        """Return this store without its archive, for retention and backups."""

    def close(self) -> None: ...


class StoreBackend(Store, Protocol):
    """The records that are in SQLite or Redis themselves."""

    def list_records(self, kind: str) -> list[RecordInfo]:
        """Return the records and tombstones of `kind`, in no particular order, without reading their values."""

    def get_size_bytes(self) -> int:
        """Return the memory that Redis uses, or the size of the SQLite pages that are in use."""


def get_default_store_url(data_directory: Path) -> str:
    """Return the URL of the SQLite store in `data_directory`, which is absolute."""
    return f"sqlite://{data_directory / 'roadice.db'}"


def run_transaction[T](store: Store, prepare: Callable[[Transaction], T], timeout_s: float = 30) -> T:
    """Call `prepare` to read the store and fill a transaction, commit that, and return the result of `prepare`.

    On a conflict, `prepare` is called again with a new transaction.

    Raises:
        UnavailableError: No attempt has succeeded after `timeout_s`.
    """
    deadline = time.monotonic() + timeout_s
    while time.monotonic() < deadline:
        transaction = Transaction()
        result = prepare(transaction)
        try:
            if transaction:
                store.commit(transaction)
        except ConflictError:
            time.sleep(random.uniform(0, MAX_CONFLICT_BACKOFF_S))
        else:
            return result
    raise UnavailableError(f"the transaction conflicted with other writers for timeout_s={timeout_s}; try again")
