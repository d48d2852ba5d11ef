"""The base class of a store that wraps another and overrides some of its methods."""

from collections.abc import Collection, Sequence

from roadice.cluster.store.interface import ChangeSet, Record, RecordKey, Store, StoreBackend, Transaction


class ForwardingStore:
    """A `Store` that passes each call to `store`."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def commit(self, transaction: Transaction) -> int:
        return self._store.commit(transaction)

    def get(self, record_keys: Sequence[RecordKey]) -> list[Record]:
        return self._store.get(record_keys)

    def get_changes(self, kinds: Collection[str], since: int = 0) -> ChangeSet:
        return self._store.get_changes(kinds, since)

    def list_kinds(self) -> set[str]:
        return self._store.list_kinds()

    def import_records(self, records: Sequence[Record]) -> None:
        self._store.import_records(records)

    def get_usage_ratio(self) -> float | None:
        return self._store.get_usage_ratio()

    def get_backend(self) -> StoreBackend:
        return self._store.get_backend()

    def close(self) -> None:
        self._store.close()
