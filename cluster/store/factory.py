"""Opening a store by its URL."""

import secrets
import time
from collections.abc import Collection
from contextlib import ExitStack
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Self

from roadice.cluster.store.forwarding import ForwardingStore
from roadice.cluster.store.interface import (
    ChangeSet,
    ConflictError,
    Record,
    RecordInfo,
    Store,
    StoreBackend,
    Transaction,
    run_transaction,
)
from roadice.cluster.store.migrations import (
    FORMAT_KEY,
    check_format,
    migrate_store,
    put_format_state,
    read_format_state,
)
from roadice.cluster.store.sqlite import SqliteStore
from roadice.cluster.store.tiered import TieredStore
from roadice.errors import InvalidError, PreconditionError, UnavailableError

IDENTITY_KEY = ("format", "identity")  # a random id, independent of the URL
RESTORE_KEY = ("format", "restoring")  # holds the export's digest from the start of a restore to its end


def open_store(url: str, *, restoring: bool = False, migrate: bool = True, can_repair: bool = True) -> Store:
    """Open the store, create it if it is new, and migrate it to the latest format.

    Args:
        url: `sqlite://PATH` or a Redis URL.
        restoring: Accept a store with an unfinished restore, and do not migrate it.
        migrate: False leaves the format as it is, for a caller that decodes no record.
        can_repair: False leaves the rebuilding of a corrupt SQLite file to a gateway, for a process with a timeout.

    Raises:
        PreconditionError: The store has a later format, or an unfinished restore.
    """
    store = _connect_store(url, can_repair=can_repair)

    def initialise_store(transaction: Transaction) -> None:
        identity, restore_marker = store.get([IDENTITY_KEY, RESTORE_KEY])
        state = read_format_state(store)
        if restore_marker.value and not restoring:
            raise PreconditionError("a restore into this store has not finished; if it was cut short, run it again")
        if identity.value is None:
            transaction.expect_unchanged(identity)
            transaction.writes[IDENTITY_KEY] = secrets.token_hex(8).encode()
            put_format_state(transaction, state.version)

    with ExitStack() as on_error:
        on_error.callback(store.close)
        run_transaction(store, initialise_store)
        if migrate and not restoring:
            migrate_store(store)
        fenced_store = FencedStore(store)
        on_error.pop_all()
    return TieredStore(fenced_store)


@cache
def get_shared_store(url: str) -> Store:
    """Return this process's cached connection to `url`, for Ray actors and tasks."""
    return open_store(url, can_repair=False)


class FencedStore(ForwardingStore):
    """A store whose `commit` and `get_changes` raise UnavailableError once a later release starts to migrate it.

    A process that outlives an upgrade then neither writes records in the earlier format nor reads ones that it
    would misread. The check is part of each call, and adds no round trip.

    Attributes:
        last_write_failure: The monotonic time and the message of the last commit that the backend failed.
    """

    _store: StoreBackend

    def __init__(self, store: StoreBackend) -> None:
        super().__init__(store)
        self._format_revision = 0
        self.last_write_failure: tuple[float, str] | None = None
        self._accept_format(*store.get([FORMAT_KEY]))

    def get_changes(self, kinds: Collection[str], since: int = 0) -> ChangeSet:
        revision, records = self._store.get_changes({*kinds, FORMAT_KEY[0]}, since)
        for record in records:
            if record.kind == FORMAT_KEY[0] and record.key == FORMAT_KEY[1]:
                self._accept_format(record)
        return ChangeSet(
            revision,
            records if FORMAT_KEY[0] in kinds else [record for record in records if record.kind != FORMAT_KEY[0]],
        )

    def commit(self, transaction: Transaction) -> int:
        while True:
            expected_revision = self._format_revision
            try:
                return self._store.commit(
                    replace(
                        transaction, expected_revisions={FORMAT_KEY: expected_revision} | transaction.expected_revisions
                    )
                )
            except UnavailableError as error:
                self.last_write_failure = time.monotonic(), str(error)
                raise
            except ConflictError:
                self._accept_format(*self._store.get([FORMAT_KEY]))
                if self._format_revision == expected_revision:  # the conflict is on one of the caller's records
                    raise

    def get_backend(self) -> Self:
        return self

    def list_records(self, kind: str) -> list[RecordInfo]:
        return self._store.list_records(kind)

    def get_size_bytes(self) -> int:
        return self._store.get_size_bytes()

    def _accept_format(self, record: Record) -> None:
        """Record the revision of the format record. Raise UnavailableError if its version is unsupported."""
        try:
            check_format("the store", int(record.value or 0))
        except PreconditionError as error:  # Unavailable makes a client retry, and so reach an upgraded gateway
            raise UnavailableError(str(error)) from None
        self._format_revision = record.revision


def _connect_store(url: str, *, can_repair: bool) -> StoreBackend:
    scheme, _, location = url.partition("://")
    if scheme == "sqlite" and location:
        return SqliteStore(Path(location), can_repair=can_repair)
    if scheme in ("redis", "rediss") and location:
        from roadice.cluster.store.redis import RedisStore  # lazy, to keep actors on SQLite small

        return RedisStore(url)
    raise InvalidError(
        "a store's URL is sqlite://PATH, such as sqlite:///var/lib/roadice/roadice.db, or redis://HOST:PORT/NUMBER"
    )
