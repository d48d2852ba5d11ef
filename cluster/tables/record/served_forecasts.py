"""The lossless archive of every change to the table of served forecasts, partitioned by the UTC hour of the commit.

| Kind | Key | Value |
|---|---|---|
| `served_hour` | HOUR | Empty. It marks the hours that have an archive |
| `served_index/HOUR` | WRITER-SEQUENCE | The commit's time and its station ids, in the order of its blocks |
| `served/HOUR` | WRITER-SEQUENCE/BLOCK | The forecasts of up to BLOCK_SIZE stations |

A commit adds one record for each BLOCK_SIZE forecasts. A forecast's arrays are XORed with those that the same writer
last archived for the station in that hour, and the bytes of equal significance are compressed together. No record
refers to another hour, so hours can be deleted independently.
"""

import base64
import secrets
from collections.abc import Iterator, Mapping, Sequence
from compression import zstd
from itertools import batched
from typing import NamedTuple

import msgspec
import numpy as np

from roadice.cluster.store.interface import RecordKey, Store, Transaction
from roadice.models.domain.arrays import HOUR

HOURS_KIND = "served_hour"
BLOCK_SIZE = 64  # stored keys depend on it
# A running fleet forecasts every station each hour, so a station that is absent from this many has no forecast.
MAX_SEARCHED_HOURS = 24
_WORD_BYTES = 4  # the size of a float32
_COMPRESSION_LEVEL = 1
_HOURLY_KEY = b'"hourly":"'  # of `StoredForecastHeader`; within a JSON string its quotes would be escaped


class ServedForecast(NamedTuple):
    """A change to a station's served forecast."""

    served_at: int  # the fleet's time at the commit; it may be later than the issue time
    data: bytes | None  # the result of `Forecast.to_bytes`; None if the forecast was deleted


class _Header(NamedTuple):
    text: bytes  # empty for a deletion
    body_length: int
    hourly_length: int = 0  # the last bytes of the body


class _Commit(NamedTuple):
    key: str
    served_at: int
    station_ids: list[str]

    @property
    def writer_id(self) -> str:
        return self.key.partition("-")[0]


class ForecastArchiveWriter:
    """Encodes one process's commits. It is not thread-safe, and must be replaced after a commit has failed."""

    def __init__(self) -> None:
        self._writer_id, self._sequence_number = secrets.token_hex(4), 0
        self._hour: int | None = None
        self._last_bodies: dict[str, bytes] = {}  # each station's last arrays in `_hour`
        self._compressor = zstd.ZstdCompressor(_COMPRESSION_LEVEL)

    def put_forecasts(self, transaction: Transaction, forecasts: Mapping[str, bytes | None], now: int) -> None:
        """Archive encoded `forecasts`, by station id, as served from `now`. None records a deletion."""
        hour = now // HOUR
        if hour != self._hour:
            # A new id too, since a clock that is set back may return to an hour that this writer has left.
            self._writer_id, self._hour, self._last_bodies = secrets.token_hex(4), hour, {}
            transaction.writes[HOURS_KIND, str(hour)] = b""
        self._sequence_number += 1
        key, station_ids = f"{self._writer_id}-{self._sequence_number}", sorted(forecasts)
        index = zstd.compress(msgspec.msgpack.encode([now, station_ids]), _COMPRESSION_LEVEL)
        transaction.writes[_get_index_kind(hour), key] = index
        for block_index, block_ids in enumerate(batched(station_ids, BLOCK_SIZE, strict=False)):
            transaction.writes[_get_block_key(hour, key, block_index)] = self._encode_block(block_ids, forecasts)

    def _encode_block(self, station_ids: Sequence[str], forecasts: Mapping[str, bytes | None]) -> bytes:
        """Return one zstd frame: the length of a MessagePack list of headers, that list, and the byte planes."""
        headers, bodies, bases = [], [], []
        for station_id in station_ids:
            header, body = _split_forecast(forecasts[station_id] or b"")
            headers.append(header)
            bodies.append(body)
            bases.append(_fit_length(self._last_bodies.get(station_id, b""), len(body)))
            self._last_bodies[station_id] = body
        deltas = _xor_bytes(b"".join(bodies), b"".join(bases))
        words = np.frombuffer(deltas + bytes(-len(deltas) % _WORD_BYTES), np.uint8).reshape(-1, _WORD_BYTES)
        header_list = msgspec.msgpack.encode(headers)
        parts = [len(header_list).to_bytes(4) + header_list, *(plane.tobytes() for plane in words.T)]
        # Each part ends a zstd block, and so gets its own entropy code.
        blocks = [self._compressor.compress(part, zstd.ZstdCompressor.FLUSH_BLOCK) for part in parts]
        return b"".join([*blocks, self._compressor.flush()])


def find_served_forecast(store: Store, station_id: str, timestamp: int) -> ServedForecast | None:
    """Return the station's last change up to and including the second `timestamp`, or None if none is archived."""
    earlier_hours = [hour for hour in list_archived_hours(store) if hour <= timestamp // HOUR]
    for hour in reversed(earlier_hours[-MAX_SEARCHED_HOURS:]):
        commits = [commit for commit in _read_commits(store, hour) if station_id in commit.station_ids]
        while commits and commits[-1].served_at > timestamp:
            commits.pop()
        if commits:
            chain = [commit for commit in commits if commit.writer_id == commits[-1].writer_id]
            return _decode_chain(store, hour, chain, station_id)
    return None


def find_first_served_time(store: Store) -> int | None:
    """Return the time of the oldest archived commit, or None if there is none."""
    return next(
        (commit.served_at for hour in list_archived_hours(store) for commit in _read_commits(store, hour)), None
    )


def list_archived_hours(store: Store) -> list[int]:
    """Return the hours that have an archive, as ascending epoch seconds divided by 3600."""
    return sorted(int(record.key) for record in store.get_changes([HOURS_KIND]).records if record.value is not None)


def _read_commits(store: Store, hour: int) -> Iterator[_Commit]:
    """Yield the hour's commits in the order of their revisions."""
    for record in store.get_changes([_get_index_kind(hour)]).records:
        if record.value is not None:
            yield _Commit(record.key, *msgspec.msgpack.decode(zstd.decompress(record.value)))


def _decode_chain(store: Store, hour: int, chain: Sequence[_Commit], station_id: str) -> ServedForecast | None:
    """Apply one writer's deltas in order. Return None if the hour has been deleted since its index was read."""
    positions = [divmod(commit.station_ids.index(station_id), BLOCK_SIZE) for commit in chain]
    keys = [_get_block_key(hour, commit.key, block) for commit, (block, _) in zip(chain, positions, strict=True)]
    header, body = _Header(b"", 0), b""
    for record, (_, row) in zip(store.get(keys), positions, strict=True):
        if record.value is None:
            return None
        header, delta = _decode_block_row(record.value, row)
        body = _xor_bytes(delta, _fit_length(body, len(delta)))
    return ServedForecast(chain[-1].served_at, _join_forecast(header, body) if header.text else None)


def _decode_block_row(block: bytes, row: int) -> tuple[_Header, bytes]:
    """Return the header and the XORed arrays of one station."""
    data = zstd.decompress(block)
    planes_offset = 4 + int.from_bytes(data[:4])
    headers = msgspec.msgpack.decode(data[4:planes_offset], type=list[_Header])
    deltas = np.frombuffer(data, np.uint8, offset=planes_offset).reshape(_WORD_BYTES, -1).T.tobytes()
    offset = sum(header.body_length for header in headers[:row])
    return headers[row], deltas[offset : offset + headers[row].body_length]


def _split_forecast(data: bytes) -> tuple[_Header, bytes]:
    """Return a forecast's JSON line and its arrays. The hourly outlook moves from base64 in the line to the arrays."""
    line, _, arrays = data.partition(b"\n")
    prefix, key, rest = line.partition(_HOURLY_KEY)
    encoded, quote, suffix = rest.partition(b'"')
    hourly = base64.b64decode(encoded)
    return _Header(prefix + key + quote + suffix, len(arrays) + len(hourly), len(hourly)), arrays + hourly


def _join_forecast(header: _Header, body: bytes) -> bytes:
    arrays_length = header.body_length - header.hourly_length
    line = header.text.replace(_HOURLY_KEY, _HOURLY_KEY + base64.b64encode(body[arrays_length:]), 1)
    return line + b"\n" + body[:arrays_length]


def _fit_length(base: bytes, length: int) -> bytes:
    """Return `base` if it has `length` bytes, and otherwise zeros: arrays of another horizon are no useful base."""
    return base if len(base) == length else bytes(length)


def _xor_bytes(first: bytes, second: bytes) -> bytes:
    return bytes((np.frombuffer(first, np.uint8) ^ np.frombuffer(second, np.uint8)).tobytes())


def _get_index_kind(hour: int) -> str:
    return f"served_index/{hour}"


def _get_block_key(hour: int, commit_key: str, block_index: int) -> RecordKey:
    return f"served/{hour}", f"{commit_key}/{block_index}"
