"""Each shard's tail: one uncompressed segment for each recent batch, and its compaction into the stations' days."""

import logging
import math
from collections import defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence
from itertools import groupby, islice, pairwise

import msgspec
import numpy as np

from roadice.cluster.store.interface import Record, RecordKey, Store, Transaction
from roadice.cluster.tables.reading_codec import ROW_DTYPE, from_rows
from roadice.cluster.tables.reading_store.days import (
    BACKFILL_KIND,
    DAMAGED_DAYS,
    QUARANTINED_DAYS,
    STATION_TAIL_KEY,
    decode_record,
    get_damage_key,
    get_readings_kind,
)
from roadice.cluster.tables.reading_store.shards import Shard, get_shard_index, read_records
from roadice.cluster.tables.reading_store.versions import (
    DamagedRecordError,
    ReadingVersions,
    add_checksum,
    append_to_day,
    combine_versions,
    encode_days,
    find_day_bounds,
    prune_repeats,
    resolve_versions,
    verify_checksum,
)
from roadice.models.domain.arrays import DAY

log = logging.getLogger(__name__)

MIN_SEGMENT_CAPACITY = 60
MAX_TAIL_ROW_COUNT = 4096


class _Segment(msgspec.Struct, array_like=True):
    origin: int
    station_ids: list[str]  # for each row; the rows of one station are consecutive
    rows: bytes  # of ROW_DTYPE


_SEGMENT_DECODER = msgspec.msgpack.Decoder(_Segment)


def get_tail_kind(shard_index: int) -> str:
    return f"tail/{shard_index}"


def list_segment_keys(shard_index: int, shard: Shard) -> list[RecordKey]:
    kind = get_tail_kind(shard_index)
    return [(kind, str(number)) for number in range(shard.segment_count)]


def has_tail_capacity(shard_index: int, shard: Shard, row_count: int) -> bool:
    # Capacities differ, so that shards which are written together are not all compacted in the same batch.
    has_free_segment = shard.segment_count < MIN_SEGMENT_CAPACITY + shard_index
    return has_free_segment and shard.tail_row_count + row_count <= MAX_TAIL_ROW_COUNT


def append_segment(
    transaction: Transaction, shard_index: int, shard: Shard, origin: int, station_ids: list[str], rows: bytes
) -> None:
    """Add `rows` of ROW_DTYPE, with the station id of each, to the tail. The caller writes `shard`."""
    data = add_checksum(msgspec.msgpack.encode(_Segment(origin, station_ids, rows)))
    transaction.writes[get_tail_kind(shard_index), str(shard.segment_count)] = data
    shard.segment_count += 1
    shard.tail_row_count += len(station_ids)


def decode_segments(records: Iterable[Record], station_ids: Container[str] | None = None) -> dict[str, ReadingVersions]:
    """Return the rows of segment `records`, which are in order of arrival, for all stations or for `station_ids`."""
    rows: defaultdict[str, list[bytes]] = defaultdict(list)
    origins: defaultdict[str, list[int]] = defaultdict(list)
    for record in records:
        if not record.value:
            continue
        try:
            segment = _SEGMENT_DECODER.decode(verify_checksum(record.value))
        except DamagedRecordError as error:
            log.error("recent readings in record %s of %s are damaged and are skipped: %s", *record[1::-1], error)
            continue
        for index, row_station_id in enumerate(segment.station_ids):
            if station_ids is None or row_station_id in station_ids:
                rows[row_station_id].append(segment.rows[index * ROW_DTYPE.itemsize : (index + 1) * ROW_DTYPE.itemsize])
                origins[row_station_id].append(segment.origin)
    return {
        key: ReadingVersions(from_rows(b"".join(rows[key])), np.array(origins[key], dtype=np.uint32)) for key in rows
    }


def compact_tails(
    store: Store,
    transaction: Transaction,
    shards: Mapping[int, Shard],
    added: Mapping[str, ReadingVersions],
    *,
    is_live: bool = False,
    empty_from: Mapping[str, int] | None = None,
) -> None:
    """Move the tails of `shards`, and then the rows `added` to their stations, into the days.

    `shards` were read in `transaction`, have the time ranges of all those stations, and are written by the caller.
    With `is_live`, a station's latest day is extended by a part, which is fast but less compact.
    `empty_from` gives for some stations the first UTC day after their stored readings. Later days are not read.
    """
    segment_keys = [key for index, shard in shards.items() for key in list_segment_keys(index, shard)]
    # The shard's precondition covers its segments, so they need none.
    segments = read_records(store, segment_keys, Transaction(transaction.writes))
    transaction.writes.update(dict.fromkeys(segment_keys))
    for shard in shards.values():
        shard.segment_count = shard.tail_row_count = 0
    sources = decode_segments(segments), added
    station_ids = list(sources[0].keys() | added.keys())
    tail_keys = [(get_readings_kind(station_id), STATION_TAIL_KEY) for station_id in station_ids]
    new_rows: dict[str, tuple[ReadingVersions, list[int]]] = {}  # by station id, with the bounds of their days
    day_keys: list[RecordKey] = []
    for station_id, tail in zip(station_ids, read_records(store, tail_keys, transaction), strict=True):
        parts = [source[station_id] for source in sources if station_id in source]
        if tail.value:
            transaction.writes[tail.kind, tail.key] = None
            parts = [*filter(None, [decode_record(tail)]), *parts]
        if versions := prune_repeats(combine_versions(parts)):
            new_rows[station_id] = versions, (bounds := find_day_bounds(versions))
            day_keys += [(tail.kind, str(day)) for day in (versions.readings.times[bounds[:-1]] // DAY).tolist()]
    # The shard's precondition also covers the days that are known to be empty.
    first_empty_days = {get_readings_kind(station_id): day for station_id, day in (empty_from or {}).items()}
    read_keys = [(kind, day) for kind, day in day_keys if int(day) < first_empty_days.get(kind, math.inf)]
    records = dict(zip(read_keys, read_records(store, read_keys, transaction), strict=True))
    stored_days = (records.get(key) or Record(*key, 0, None) for key in day_keys)
    writer = _DayWriter(transaction, is_live)
    for station_id, (versions, bounds) in new_rows.items():
        time_range = shards[get_shard_index(station_id)].ranges[station_id]
        latest_day = time_range[1] // DAY if time_range else 0
        writer.add_station(list(islice(stored_days, len(bounds) - 1)), versions, bounds, latest_day)
    writer.put_days()


class _DayWriter:
    """Collects the changed days of many stations, so that they are encoded together."""

    def __init__(self, transaction: Transaction, is_live: bool) -> None:
        self._transaction, self._is_live = transaction, is_live
        self._appended: list[tuple[Record, ReadingVersions]] = []
        self._rewritten: list[tuple[Sequence[Record], ReadingVersions]] = []  # with a record for each day of the rows

    def add_station(self, records: list[Record], added: ReadingVersions, bounds: list[int], latest_day: int) -> None:
        """Add the rows `added` to the days `records`, at which they begin at `bounds`."""
        row_ranges = zip(records, pairwise(bounds), strict=True)
        for is_stored, group in groupby(row_ranges, key=lambda item: bool(item[0].value)):
            if is_stored:
                for record, (start, end) in group:
                    self._add_stored_day(record, added[start:end], latest_day - int(record.key))
                continue
            new_records, new_ranges = zip(*group, strict=True)  # consecutive new days need no splitting
            self._rewritten.append((new_records, added[new_ranges[0][0] : new_ranges[-1][1]]))
            backfill_keys = ((BACKFILL_KIND, record.key) for record in new_records if int(record.key) < latest_day - 1)
            self._transaction.writes.update(dict.fromkeys(backfill_keys, b""))

    def put_days(self) -> None:
        writes = self._transaction.writes
        for (record, added), part in zip(self._appended, encode_days(rows for _, rows in self._appended), strict=True):
            if data := append_to_day(record.value or b"", part):
                writes[record.kind, record.key] = data
            else:
                self._rewrite_day(record, added, is_backfill=False)
        keys = ((record.kind, record.key) for records, _ in self._rewritten for record in records)
        writes.update(zip(keys, encode_days(rows for _, rows in self._rewritten), strict=True))

    def _add_stored_day(self, record: Record, added: ReadingVersions, age_days: int) -> None:
        if self._is_live and age_days == 0:
            self._appended.append((record, added))
        else:
            self._rewrite_day(record, added, is_backfill=age_days > 1)

    def _rewrite_day(self, record: Record, added: ReadingVersions, *, is_backfill: bool) -> None:
        self._rewritten.append(([record], _extend_day(self._transaction, record, added, is_backfill=is_backfill)))


def _extend_day(
    transaction: Transaction, record: Record, added: ReadingVersions, *, is_backfill: bool
) -> ReadingVersions:
    """Return the stored day `record` with the sorted rows `added`, and write the markers of damage and backfill."""
    stored = decode_record(record)
    if stored is None:
        QUARANTINED_DAYS.put(transaction, get_damage_key(record), record.value)
        DAMAGED_DAYS.put(transaction, get_damage_key(record), b"")
    versions = prune_repeats(combine_versions([stored, added]) if stored else added)
    if is_backfill and (stored is None or resolve_versions(stored) != resolve_versions(versions)):
        transaction.writes[BACKFILL_KIND, record.key] = b""
    return versions
