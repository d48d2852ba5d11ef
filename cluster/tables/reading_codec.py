"""Lossless codecs for readings: fixed-size rows that can be appended, and compressed columnar chunks."""

import struct
import zlib

import numpy as np

from roadice.models.domain.readings import QUANTITY_BITS, Quantity, Readings

# Space for 32 quantities, as many as `suspect` has bits, so that adding one leaves stored rows readable.
ROW_DTYPE = np.dtype([("time", "<i8"), ("suspect", "<u4"), ("values", "<f4", 32)])
CHUNK_HEADER = struct.Struct("<qII")  # first timestamp, row count, bit mask of the stored quantities


def to_rows(readings: Readings) -> bytes:
    """Encode `readings` as ROW_DTYPE rows, in their given order."""
    rows = np.empty(len(readings), dtype=ROW_DTYPE)
    rows["time"], rows["suspect"], rows["values"] = readings.times, readings.suspect, np.nan
    rows["values"][:, : len(Quantity)] = readings.values
    return bytes(rows.tobytes())


def from_rows(data: bytes) -> Readings:
    """Decode the result of `to_rows`, or a concatenation of such results."""
    rows = np.frombuffer(data, dtype=ROW_DTYPE)
    return Readings(rows["time"].copy(), rows["values"][:, : len(Quantity)].copy(), rows["suspect"].copy())


def to_chunk(readings: Readings) -> bytes:
    """Compress sorted, non-empty `readings`. Deflate works well by column, as a sensor has few distinct values."""
    has_quantity = ~np.isnan(readings.values).all(axis=0)
    columns = np.empty((2 + has_quantity.sum(), len(readings)), dtype="<u4")
    columns[0, 0], columns[0, 1:] = 0, readings.times[1:] - readings.times[:-1]
    columns[1] = readings.suspect
    columns[2:].view("<f4")[:] = readings.values.T[has_quantity]
    header = CHUNK_HEADER.pack(readings.times[0], len(readings), QUANTITY_BITS[has_quantity].sum())
    return header + zlib.compress(columns.tobytes(), level=2)


def from_chunk(data: bytes) -> Readings:
    """Decode the result of `to_chunk`."""
    first_timestamp, row_count, quantity_mask = CHUNK_HEADER.unpack_from(data)
    columns = np.frombuffer(zlib.decompress(data[CHUNK_HEADER.size :]), dtype="<u4").reshape(-1, row_count)
    values = np.full((row_count, len(Quantity)), np.nan, dtype=np.float32)
    values[:, (QUANTITY_BITS & quantity_mask) != 0] = columns[2:].view("<f4").T
    return Readings(first_timestamp + columns[0].cumsum(dtype=np.int64), values, columns[1].copy())
