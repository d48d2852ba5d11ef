"""Typed access to the store's records."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from roadice.cluster.store.damage import report_damaged_record
from roadice.cluster.store.interface import Record, Store, Transaction, UndecodableRecordError
from roadice.cluster.store.json_codec import JsonCodec


@dataclass(frozen=True)
class Table[T]:
    """The records of one kind, and their codec.

    A record that cannot be decoded is reported, and read as absent, except in the two cases below. Both raise
    UndecodableRecordError.

    Attributes:
        is_required: Absence would be unsafe, as for the access tokens.
        is_counter: Absence would be unsafe within a transaction, which would then reuse an id.
    """

    kind: str
    encode: Callable[[T], bytes]
    decode: Callable[[bytes], T]
    is_required: bool = False
    is_counter: bool = False

    def decode_record(self, record: Record) -> T | None:
        """Return the value of `record`, or None if it is absent or deleted. Raise UndecodableRecordError if damaged."""
        if record.value is None:
            return None
        try:
            return self.decode(record.value)
        except Exception as error:  # arbitrary bytes can make a decoder raise anything
            report_damaged_record(record, error)
            raise UndecodableRecordError(
                f"record {record.key!r} of kind {record.kind!r} is damaged; run `roadice check`"
            ) from error

    def decode_records(self, records: Iterable[Record], *, skip_damaged: bool = True) -> Iterator[tuple[str, T]]:
        """Yield the key and value of each of `records` that exists and is intact."""
        for record in records:
            try:
                value = self.decode_record(record)
            except UndecodableRecordError:
                if self.is_required or not skip_damaged:
                    raise
            else:
                if value is not None:
                    yield record.key, value

    def get(self, store: Store, key: str, transaction: Transaction | None = None) -> T | None:
        """Return the value of `key`, or None. `transaction` then commits only if the record is unchanged."""
        return self.get_many(store, [key], transaction).get(key)

    def get_many(self, store: Store, keys: Iterable[str], transaction: Transaction | None = None) -> dict[str, T]:
        """Return the existing values by key. `transaction` then commits only if all `keys` are unchanged."""
        records = store.get([(self.kind, key) for key in keys])
        if transaction is not None:
            for record in records:
                transaction.expect_unchanged(record)
        return dict(self.decode_records(records, skip_damaged=transaction is None or not self.is_counter))

    def get_all(self, store: Store) -> dict[str, T]:
        """Return every existing value by key, in the order of `Store.get_changes`."""
        return dict(self.decode_records(store.get_changes([self.kind]).records))

    def put(self, transaction: Transaction, key: str, value: T | None) -> None:
        """Add a write of `value` to `transaction`. None deletes the record."""
        transaction.writes[self.kind, key] = None if value is None else self.encode(value)

    def put_encoded(self, transaction: Transaction, key: str, data: bytes) -> None:
        """Add a write of `data`, which is a result of `encode`, to `transaction`."""
        transaction.writes[self.kind, key] = data

    def commit_value(self, store: Store, key: str, value: T | None) -> int:
        """Write `value` in a transaction of its own, and return the revision."""
        transaction = Transaction()
        self.put(transaction, key, value)
        return store.commit(transaction)

    def apply_changes(self, values: dict[str, T], records: Iterable[Record]) -> list[str]:
        """Update `values` in place from those `records` that have this kind, and return their keys."""
        keys = []
        for record in records:
            if record.kind == self.kind:
                keys.append(record.key)
                if decoded := dict(self.decode_records([record])):
                    values.update(decoded)
                else:
                    values.pop(record.key, None)
        return keys


def create_json_table[T](
    kind: str, value_type: type[T], *, is_required: bool = False, is_counter: bool = False
) -> Table[T]:
    """Create a table of JSON values. Raise TypeError if `value_type` contains an undeclared dataclass."""
    codec = JsonCodec(value_type)
    return Table(kind, codec.encode, codec.decode, is_required, is_counter)
