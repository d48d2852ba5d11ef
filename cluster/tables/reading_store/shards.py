"""The index of stored readings, in SHARD_COUNT records, so that a batch of all stations writes few records.

A shard is written with every change to the readings of its stations. It therefore both detects a concurrent writer
and notifies the readers of the change feed.
"""

import logging
import zlib
from collections.abc import Iterable
from functools import lru_cache

import msgspec

from roadice.cluster.store.interface import Record, Store, Transaction
from roadice.cluster.store.json_codec import JsonCodec
from roadice.cluster.store.table import Table
from roadice.cluster.tables.reading_store.versions import DamagedRecordError, add_checksum, verify_checksum

log = logging.getLogger(__name__)

SHARD_COUNT = 32  # part of the stored format
RANGE_KIND = "span"
_SHARD_KEY_PREFIX = " "  # no station id starts with a space


class ReadingTimeRange(msgspec.Struct, frozen=True, gc=False):
    """The timestamps of a station's first and last readings."""

    first_timestamp: int = msgspec.field(name="first")
    last_timestamp: int = msgspec.field(name="last")
    received_at: float = msgspec.field(name="received_at")  # the wall-clock time of the last write


class Shard(msgspec.Struct):
    """The index of the stations whose ids have one hash."""

    # The fields of ReadingTimeRange by station id. None means no readings, and overrides a record of the station.
    ranges: dict[str, tuple[int, int, float] | None] = msgspec.field(default_factory=dict, name="ranges")
    new_ids: dict[str, str] = msgspec.field(default_factory=dict, name="renamed")  # the current id by former id
    segment_count: int = msgspec.field(default=0, name="segments")  # in the shard's tail
    tail_row_count: int = msgspec.field(default=0, name="rows")


_RANGE_CODEC = JsonCodec(ReadingTimeRange)
_SHARD_DECODER = msgspec.msgpack.Decoder(Shard)


@lru_cache(maxsize=16_384)
def get_shard_index(station_id: str) -> int:
    return zlib.crc32(station_id.encode(errors="surrogatepass")) % SHARD_COUNT


def load_shards(store: Store, indices: Iterable[int], transaction: Transaction | None = None) -> dict[int, Shard]:
    """Return shards by index, as `transaction` has written them. It then commits only if they are unchanged."""
    indices = list(indices)
    records = read_records(store, [(RANGE_KIND, f"{_SHARD_KEY_PREFIX}{index}") for index in indices], transaction)
    return {
        index: _decode_shard(record) or _rebuild_shard(store, index)
        for index, record in zip(indices, records, strict=True)
    }


def _decode_shard(record: Record) -> Shard | None:
    """Return the shard in `record`, which is empty if the record is absent. Return None if it is damaged."""
    try:
        return Shard() if record.value is None else _SHARD_DECODER.decode(verify_checksum(record.value))
    except DamagedRecordError as error:
        log.error("shard%s of the readings' index is damaged (%s), so it is rebuilt", record.key, error)
        return None


def _rebuild_shard(store: Store, index: int) -> Shard:
    from roadice.cluster.tables.reading_store.index_repair import rebuild_shard  # lazy, since it imports this module

    return rebuild_shard(store, index)


def put_shard(transaction: Transaction, index: int, shard: Shard) -> None:
    transaction.writes[RANGE_KIND, f"{_SHARD_KEY_PREFIX}{index}"] = add_checksum(msgspec.msgpack.encode(shard))


def read_records(store: Store, record_keys: list[tuple[str, str]], transaction: Transaction | None) -> list[Record]:
    """Return records with the writes of `transaction` applied. It then commits only if they are unchanged."""
    records = store.get(record_keys) if record_keys else []
    if transaction is None:
        return records
    writes = transaction.writes
    for record in records:
        transaction.expected_revisions.setdefault((record.kind, record.key), record.revision)
    return [record._replace(value=writes[record[:2]]) if record[:2] in writes else record for record in records]


class _RangeTable(Table[ReadingTimeRange]):
    """The shards' time ranges by station id. Stores of formats 1 and 2 have a record for each station instead."""

    def get_many(
        self, store: Store, keys: Iterable[str], transaction: Transaction | None = None
    ) -> dict[str, ReadingTimeRange]:
        indices = {station_id: get_shard_index(station_id) for station_id in keys}
        shards = load_shards(store, set(indices.values()), transaction)
        return get_time_ranges(store, {station_id: shards[index] for station_id, index in indices.items()})

    def get_all(self, store: Store) -> dict[str, ReadingTimeRange]:
        time_ranges: dict[str, ReadingTimeRange] = {}
        records = store.get_changes([self.kind]).records
        for index, record in enumerate(records):
            if record.key.startswith(_SHARD_KEY_PREFIX) and _decode_shard(record) is None:
                shard = _rebuild_shard(store, int(record.key))
                records[index] = record._replace(value=add_checksum(msgspec.msgpack.encode(shard)))
        self.apply_changes(time_ranges, records)
        return time_ranges

    def apply_changes(self, values: dict[str, ReadingTimeRange], records: Iterable[Record]) -> list[str]:
        """Update `values` in place, and return the ids of the stations whose ranges have changed and still exist."""
        changed_ids: dict[str, None] = {}  # an ordered set
        for record in records:
            if record.kind == self.kind:
                for station_id, time_range in self._decode_ranges(record):
                    if time_range is None:
                        values.pop(station_id, None)
                    elif values.get(station_id) != time_range:
                        values[station_id], changed_ids[station_id] = time_range, None
        return [station_id for station_id in changed_ids if station_id in values]

    def _decode_ranges(self, record: Record) -> list[tuple[str, ReadingTimeRange | None]]:
        if not record.key.startswith(_SHARD_KEY_PREFIX):
            return list(self.decode_records([record])) if record.value is not None else [(record.key, None)]
        return _decode_shard_ranges(record)


@lru_cache(maxsize=SHARD_COUNT)  # a gateway's cache and its metrics each apply the same records
def _decode_shard_ranges(record: Record) -> list[tuple[str, ReadingTimeRange | None]]:
    ranges = (_decode_shard(record) or Shard()).ranges  # the next write of a damaged shard reports them all
    return [(station_id, ReadingTimeRange(*fields) if fields else None) for station_id, fields in ranges.items()]


def verify_range_record(record: Record) -> None:
    """Raise an exception if `record`, a shard or one station's range, is damaged."""
    if record.key.startswith(_SHARD_KEY_PREFIX):
        verify_checksum(record.value or b"")
    else:
        READING_RANGES.decode_record(record)


def put_rebuilt_shard(store: Store, transaction: Transaction, key: str) -> None:
    """Add a write of the shard that replaces the damaged record `key`, which is a shard's or one station's."""
    index = int(key) if key.startswith(_SHARD_KEY_PREFIX) else get_shard_index(key)
    transaction.expect_unchanged(*store.get([(RANGE_KIND, f"{_SHARD_KEY_PREFIX}{index}")]))
    put_shard(transaction, index, _rebuild_shard(store, index))


def get_time_ranges(store: Store, shards: dict[str, Shard]) -> dict[str, ReadingTimeRange]:
    """Return the time range of each station that has readings. `shards` has each station's shard, by station id."""
    unindexed_keys = [
        (RANGE_KIND, station_id)
        for station_id, shard in shards.items()
        if station_id not in shard.ranges and not station_id.startswith(_SHARD_KEY_PREFIX)
    ]
    records = read_records(store, unindexed_keys, None)
    time_ranges = dict(READING_RANGES.decode_records(records))
    for record in records:
        is_damaged = record.value is not None and record.key not in time_ranges
        if is_damaged and (fields := _rebuild_shard(store, get_shard_index(record.key)).ranges.get(record.key)):
            time_ranges[record.key] = ReadingTimeRange(*fields)
    return time_ranges | {
        station_id: ReadingTimeRange(*fields)
        for station_id, shard in shards.items()
        if (fields := shard.ranges.get(station_id))
    }


READING_RANGES: Table[ReadingTimeRange] = _RangeTable(RANGE_KIND, _RANGE_CODEC.encode, _RANGE_CODEC.decode)
