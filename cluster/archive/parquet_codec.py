"""The Parquet form of a partition. Readings have a row for each reading; other kinds have a row for each record."""

from collections.abc import Sequence

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from roadice.cluster.store.interface import Record
from roadice.cluster.tables.reading_store.days import READINGS_KIND_PREFIX, decode_record
from roadice.cluster.tables.reading_store.versions import ReadingVersions, concatenate_versions, decode_day, encode_day
from roadice.models.domain.arrays import DAY
from roadice.models.domain.readings import Quantity, Readings

_DAYS_METADATA_KEY = b"roadice.days"  # JSON: the station's kind, and the revision of each UTC day
_QUANTITY_NAMES = [quantity.name.lower() for quantity in Quantity]
_RECORD_SCHEMA = pa.schema(
    {"kind": pa.string(), "key": pa.string(), "revision": pa.int64(), "value": pa.large_binary()}
)


def normalise_record(record: Record) -> Record | None:
    """Return `record` as `decode_records` will return it, or None if it is a damaged day of readings."""
    if record.value is None or not record.kind.startswith(READINGS_KIND_PREFIX):
        return record
    if (versions := decode_record(record)) is None:
        return None
    values = versions.readings.values
    values[np.isnan(values)] = np.nan  # a null has no sign or payload
    return record._replace(value=encode_day(versions))


def encode_records(records: Sequence[Record]) -> bytes:
    """Return the Parquet file of one partition's `records`, which are normalised and have values."""
    output = pa.BufferOutputStream()
    if records[0].kind.startswith(READINGS_KIND_PREFIX):
        pq.write_table(
            _build_reading_table(records),
            output,
            compression="zstd",
            use_dictionary=["station_id", "suspect", *_QUANTITY_NAMES],
            column_encoding={"time": "DELTA_BINARY_PACKED", "origin": "DELTA_BINARY_PACKED"},
        )
    else:
        table = pa.table(list(map(list, zip(*records, strict=True))), schema=_RECORD_SCHEMA)
        pq.write_table(table, output, compression="zstd", use_dictionary=["kind"], write_statistics=False)
    return bytes(output.getvalue())


def decode_records(data: bytes) -> list[Record]:
    """Return the records in a result of `encode_records`."""
    file = pq.ParquetFile(pa.BufferReader(data))
    if (days := (file.schema_arrow.metadata or {}).get(_DAYS_METADATA_KEY)) is None:
        return list(map(Record, *(column.to_pylist() for column in file.read(use_threads=False).columns), strict=True))
    kind, revisions = msgspec.json.decode(days, type=tuple[str, dict[int, int]])
    versions = decode_readings(data)
    bounds = versions.readings.times.searchsorted([[day * DAY, (day + 1) * DAY] for day in revisions]).tolist()
    return [
        Record(kind, str(day), revision, encode_day(versions[start:end]))
        for (day, revision), (start, end) in zip(revisions.items(), bounds, strict=True)
    ]


def _build_reading_table(records: Sequence[Record]) -> pa.Table:
    records = sorted(records, key=lambda record: int(record.key))
    versions = concatenate_versions([decode_day(record.value or b"", int(record.key)) for record in records])
    readings, kind = versions.readings, records[0].kind
    columns = {
        "station_id": pa.repeat(kind.removeprefix(READINGS_KIND_PREFIX), len(readings)),
        "time": pa.array(readings.times, pa.timestamp("s", "UTC")),
        **{
            name: pa.array(column, mask=np.isnan(column))
            for name, column in zip(_QUANTITY_NAMES, readings.values.T, strict=True)
        },
        "suspect": pa.array(readings.suspect),
        "origin": pa.array(versions.origins),
    }
    revisions = {int(record.key): record.revision for record in records}
    return pa.table(columns, metadata={_DAYS_METADATA_KEY: msgspec.json.encode([kind, revisions])})


def decode_readings(data: bytes) -> ReadingVersions:
    """Return the sorted rows in a result of `encode_records` for readings, with the values stored by column."""
    file = pq.ParquetFile(pa.BufferReader(data), pre_buffer=False)
    metadata = file.metadata
    row_groups = [metadata.row_group(index) for index in range(metadata.num_row_groups)]
    names = {  # most columns hold only nulls, and are not read
        column.path_in_schema
        for row_group in row_groups
        for column in map(row_group.column, range(metadata.num_columns))
        if column.statistics.null_count < row_group.num_rows
    }
    table = file.read(names - {"station_id"}, use_threads=False)
    columns = {name: column.to_numpy() for name, column in zip(table.column_names, table.columns, strict=True)}
    values = np.empty((len(Quantity), len(table)), dtype=np.float32)
    for quantity, name in enumerate(_QUANTITY_NAMES):
        values[quantity] = columns.get(name, np.nan)
    times = columns["time"].astype("datetime64[s]").view(np.int64)
    return ReadingVersions(Readings(times, values.T, columns["suspect"]), columns["origin"])
