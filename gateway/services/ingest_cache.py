"""A store for ingest that remembers the index records of its last commit, which saves each batch three reads."""

import time
from collections.abc import Sequence

from roadice.cluster.store.forwarding import ForwardingStore
from roadice.cluster.store.interface import ConflictError, Record, RecordKey, Store, Transaction
from roadice.cluster.store.partitions import get_base_kind
from roadice.cluster.tables.imports.records import IMPORT_COUNTER_KIND
from roadice.cluster.tables.reading_store.shards import RANGE_KIND

BYPASS_DURATION_S = 60  # after a conflict, since another gateway probably ingests the same stations
# Ingest makes each read of these a precondition of its commit, so an outdated copy causes only a retry.
_CACHED_KINDS = frozenset({RANGE_KIND, IMPORT_COUNTER_KIND, "import"})


class IngestStore(ForwardingStore):
    """A store for `ingest_batch` alone, and for one call at a time."""

    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self._records: dict[RecordKey, Record] = {}
        self._bypass_until = 0.0

    def get(self, record_keys: Sequence[RecordKey]) -> list[Record]:
        if all(record_key in self._records for record_key in record_keys):
            return [self._records[record_key] for record_key in record_keys]
        return super().get(record_keys)

    def commit(self, transaction: Transaction) -> int:
        self._records = {}
        try:
            revision = super().commit(transaction)
        except ConflictError:
            self._bypass_until = time.monotonic() + BYPASS_DURATION_S
            raise
        if time.monotonic() >= self._bypass_until:
            self._records = {
                (kind, key): Record(kind, key, revision, transaction.writes[kind, key])
                for kind, key in transaction.expected_revisions.keys() & transaction.writes.keys()
                if get_base_kind(kind) in _CACHED_KINDS
            }
        return revision
