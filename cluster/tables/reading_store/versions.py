"""Every version of a station's readings, each with the import that wrote it, and the codec of one day of them.

The current readings are a function of the versions, so deleting an import's versions undoes that import exactly.
"""

import struct
import zlib
from collections.abc import Iterable, Iterator, Sequence
from compression import zstd
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate, pairwise
from typing import NamedTuple, Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from roadice.cluster.tables.reading_codec import from_chunk
from roadice.models.domain.arrays import DAY, Indices, Mask
from roadice.models.domain.readings import (
    QUANTITY_BITS,
    SURFACE_STATES,
    Quantity,
    Readings,
    SurfaceState,
    concatenate_readings,
    merge_readings,
)

KEEP_FROZEN_FLAG = 1 << 31  # in an origin: this version does not replace a frozen state with a less hazardous one
IMPORT_ID_MASK = KEEP_FROZEN_FLAG - 1
# Of consecutive identical versions, this many are kept at each end, since a feed may repeat a reading all day.
KEPT_REPEAT_COUNT = 4

_MAGIC = b"readings"  # a chunk of `reading_codec` starts with a timestamp instead
_PARTS_MAGIC = b"dayparts"  # a list of encoded days, in order of arrival
MAX_PART_COUNT = 32
_HEADER = struct.Struct("<qII")  # first timestamp, row count, bit mask of the stored quantities
_COMPRESSION_LEVEL = 1
_GROUP_ROW_COUNT = 4096  # encoded together; they fit in the processor's cache


class DamagedRecordError(ValueError):
    """A stored record of readings fails its checksum, or cannot be decoded."""


@dataclass(frozen=True)
class ReadingVersions:
    """Rows as they were received. Those of one timestamp are in order of arrival.

    Attributes:
        readings: The rows.
        origins: For each row, the id of its import (0 for none), optionally with KEEP_FROZEN_FLAG.
    """

    readings: Readings
    origins: NDArray[np.uint32]

    @classmethod
    def from_readings(cls, readings: Readings, origin: int = 0) -> Self:
        return cls(readings, np.full(len(readings), origin, dtype=np.uint32))

    def __len__(self) -> int:
        return len(self.origins)

    def __getitem__(self, rows: slice | Indices | Mask) -> ReadingVersions:
        return ReadingVersions(self.readings[rows], self.origins[rows])


class ColumnBlock(NamedTuple):
    """The decompressed content of one result of `encode_day`."""

    first_timestamp: int
    quantity_mask: int
    columns: NDArray[
        np.uint32
    ]  # [3 + stored quantity, row]: time differences, suspect bits, origin differences, values


def combine_versions(parts: Sequence[ReadingVersions]) -> ReadingVersions:
    """Concatenate `parts`, which are in order of arrival, and sort the rows by time with a stable sort."""
    if not parts:
        return ReadingVersions.from_readings(Readings.from_columns())
    combined = parts[0] if len(parts) == 1 else concatenate_versions(parts)
    times = combined.readings.times
    return combined[np.argsort(times, kind="stable")] if np.count_nonzero(times[1:] < times[:-1]) else combined


def concatenate_versions(parts: Sequence[ReadingVersions]) -> ReadingVersions:
    """Concatenate one or more `parts` without sorting them."""
    readings = concatenate_readings(part.readings for part in parts)
    return ReadingVersions(readings, np.concatenate([part.origins for part in parts]))


def resolve_versions(versions: ReadingVersions) -> Readings:
    """Return the current readings: the result of `merge_readings` on sorted `versions`, subject to KEEP_FROZEN_FLAG."""
    readings = versions.readings
    repeated_rows = np.flatnonzero(readings.times[1:] == readings.times[:-1]) + 1
    if not len(repeated_rows):
        return readings
    flagged_rows = repeated_rows[versions.origins[repeated_rows] >= KEEP_FROZEN_FLAG]
    frozen_times = readings.times[find_frozen_states(readings).any(axis=1)] if len(flagged_rows) else ()
    if len(flagged_rows := flagged_rows[np.isin(readings.times[flagged_rows], frozen_times)]):
        readings = concatenate_readings([readings])  # a copy
        _erase_milder_states(readings, flagged_rows)
    return merge_readings([readings])


def find_frozen_states(readings: Readings) -> Mask:
    """Return as [row, state sensor] where a state is slush, snow, frost or ice, and is not suspect."""
    is_reliable = (readings.suspect[:, None] & QUANTITY_BITS[SURFACE_STATES]) == 0
    is_frozen: Mask = is_reliable & (readings.values[:, SURFACE_STATES] >= SurfaceState.SLUSH)
    return is_frozen


def _erase_milder_states(readings: Readings, flagged_rows: Indices) -> None:
    """Erase each state of `flagged_rows` that would replace a frozen one with a milder or a suspect one."""
    states, is_frozen = readings.values[:, SURFACE_STATES], find_frozen_states(readings)
    first_rows = readings.times.searchsorted(readings.times[flagged_rows])
    for first_row, row in zip(first_rows.tolist(), flagged_rows.tolist(), strict=True):
        for sensor in np.flatnonzero(is_frozen[first_row:row].any(axis=0)).tolist():
            known_rows = np.flatnonzero(~np.isnan(states[first_row:row, sensor]))
            current_row = first_row + known_rows[-1]
            is_as_hazardous = is_frozen[row, sensor] and states[row, sensor] >= states[current_row, sensor]
            if is_frozen[current_row, sensor] and not is_as_hazardous:
                states[row, sensor] = np.nan


def prune_repeats(versions: ReadingVersions) -> ReadingVersions:
    """Drop the middle of each run of identical rows in sorted `versions`. The current readings stay the same."""
    readings, span = versions.readings, 2 * KEPT_REPEAT_COUNT
    if not np.count_nonzero(readings.times[span:] == readings.times[:-span]):
        return versions
    content = np.column_stack([readings.times, readings.suspect, versions.origins >> 31, readings.values.view("<u4")])
    run_numbers = np.r_[0, (content[1:] != content[:-1]).any(axis=1).cumsum()]
    is_kept = np.ones(len(versions), dtype=bool)
    is_kept[KEPT_REPEAT_COUNT:-KEPT_REPEAT_COUNT] = run_numbers[span:] != run_numbers[:-span]
    return versions[is_kept]


def encode_day(versions: ReadingVersions) -> bytes:
    """Compress sorted, non-empty `versions` by column, with times and origins as differences."""
    return next(_encode_ranges(versions, [0, len(versions)]))


def encode_days(parts: Iterable[ReadingVersions]) -> Iterator[bytes]:
    """Yield the result of `encode_day` for each UTC day of each of `parts`. Short parts share array operations."""
    group, row_count = [], 0
    for versions in parts:
        group.append(versions)
        if (row_count := row_count + len(versions)) >= _GROUP_ROW_COUNT:
            yield from _encode_group(group)
            group, row_count = [], 0
    if group:
        yield from _encode_group(group)


def find_day_bounds(versions: ReadingVersions) -> list[int]:
    """Return the first row of each UTC day in non-empty `versions`, followed by the row count."""
    days = versions.readings.times // DAY
    return [0, *(np.flatnonzero(days[1:] != days[:-1]) + 1).tolist(), len(days)]


def _encode_group(parts: Sequence[ReadingVersions]) -> Iterator[bytes]:
    versions = concatenate_versions(parts) if len(parts) > 1 else parts[0]
    return _encode_ranges(versions, sorted({*find_day_bounds(versions), *accumulate(map(len, parts))}))


def _encode_ranges(versions: ReadingVersions, bounds: list[int]) -> Iterator[bytes]:
    """Yield the result of `encode_day` for the rows between each two consecutive `bounds`."""
    readings, starts = versions.readings, np.array(bounds[:-1])
    columns = np.empty((3 + len(Quantity), len(readings)), dtype="<u4")
    columns[0, 1:], columns[0, starts] = readings.times[1:] - readings.times[:-1], 0
    columns[1] = readings.suspect
    columns[2, 1:], columns[2, starts] = versions.origins[1:] - versions.origins[:-1], versions.origins[starts]
    values = columns[3:].view("<f4")
    values[:] = readings.values.T
    is_stored = np.ones((len(starts), len(columns)), dtype=bool)
    is_stored[:, 3:] = ~np.logical_and.reduceat(np.isnan(values), starts, axis=1).T
    first_timestamps, quantity_masks = readings.times[starts].tolist(), (is_stored[:, 3:] @ QUANTITY_BITS).tolist()
    compressor = zstd.ZstdCompressor(_COMPRESSION_LEVEL)
    for index, (start, end) in enumerate(pairwise(bounds)):
        header = _HEADER.pack(first_timestamps[index], end - start, quantity_masks[index])
        content = compressor.compress(columns[is_stored[index], start:end].tobytes(), compressor.FLUSH_FRAME)
        yield _MAGIC + add_checksum(header + content)


def append_to_day(data: bytes, part: bytes) -> bytes | None:
    """Return the encoded day `data` with the encoded day `part` added, without decompressing it.

    Return None if it must be encoded anew: it has MAX_PART_COUNT parts, an earlier format or a wrong checksum.
    """
    if not data.startswith((_MAGIC, _PARTS_MAGIC)):
        return None
    try:
        body = verify_checksum(data[len(_MAGIC) :])
    except DamagedRecordError:
        return None
    parts = [data] if data.startswith(_MAGIC) else msgspec.msgpack.decode(body, type=list[bytes])
    if len(parts) >= MAX_PART_COUNT:
        return None
    return _PARTS_MAGIC + add_checksum(msgspec.msgpack.encode([*parts, part]))


def decode_day(data: bytes, day: int) -> ReadingVersions:
    """Decode a UTC `day` from `encode_day`, `append_to_day` or `to_chunk`, or raise DamagedRecordError."""
    return assemble_blocks(decompress_day(data, day))


def decompress_day(data: bytes, day: int) -> list[ColumnBlock]:
    """Return the blocks of an encoded UTC `day` in order of arrival, or raise DamagedRecordError."""
    if data.startswith(_PARTS_MAGIC):
        parts = msgspec.msgpack.decode(verify_checksum(data[len(_PARTS_MAGIC) :]), type=list[bytes])
        return [block for part in parts for block in decompress_day(part, day)]
    if not data.startswith(_MAGIC):
        data = encode_day(ReadingVersions.from_readings(_decode_chunk(data, day)))
    body = verify_checksum(data[len(_MAGIC) :])
    first_timestamp, row_count, quantity_mask = _HEADER.unpack_from(body)
    content = zstd.ZstdDecompressor().decompress(body[_HEADER.size :])
    return [ColumnBlock(first_timestamp, quantity_mask, np.frombuffer(content, dtype="<u4").reshape(-1, row_count))]


def assemble_blocks(blocks: Sequence[ColumnBlock], *, by_column: bool = False) -> ReadingVersions:
    """Return the rows of one or more `blocks`, sorted as by `combine_versions`. `by_column` selects Fortran order."""
    row_counts = [block.columns.shape[1] for block in blocks]
    bounds = list(accumulate(row_counts, initial=0))
    columns = np.empty((3 + len(Quantity), bounds[-1]), dtype="<u4")
    values = columns[3:].view("<f4")
    values[:] = np.nan
    for block, (start, end) in zip(blocks, pairwise(bounds), strict=True):
        columns[_find_stored_columns(block.quantity_mask), start:end] = block.columns
    # Each block's differences start from 0, so the sums of the earlier blocks are subtracted.
    times, origins, starts = columns[0].cumsum(dtype=np.int64), columns[2].cumsum(dtype=np.uint32), bounds[:-1]
    times += (np.array([block.first_timestamp for block in blocks]) - times[starts]).repeat(row_counts)
    origins -= (origins[starts] - columns[2, starts]).repeat(row_counts)
    readings = Readings(times, values.T if by_column else values.T.copy(), columns[1].copy())
    return combine_versions([ReadingVersions(readings, origins)])


@lru_cache(maxsize=1024)
def _find_stored_columns(quantity_mask: int) -> Indices:
    return np.r_[0:3, 3 + np.flatnonzero(QUANTITY_BITS & quantity_mask)]


def add_checksum(body: bytes) -> bytes:
    """Return `body` preceded by its CRC-32."""
    return zlib.crc32(body).to_bytes(4) + body


def verify_checksum(data: bytes) -> bytes:
    """Return the body of a result of `add_checksum`, or raise DamagedRecordError."""
    if len(data) <= 4 or zlib.crc32(body := data[4:]).to_bytes(4) != data[:4]:
        raise DamagedRecordError("its checksum does not match")
    return body


def _decode_chunk(data: bytes, day: int) -> Readings:
    try:
        readings = from_chunk(data)
    except (zlib.error, struct.error, ValueError) as error:
        raise DamagedRecordError("it cannot be decoded") from error
    if np.count_nonzero(readings.times // DAY != day):  # the checksum of zlib does not cover the chunk's header
        raise DamagedRecordError("its timestamps are outside the day")
    return readings
