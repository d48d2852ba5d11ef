"""Read Parquet files in batches of rows."""

from collections.abc import Iterator
from typing import IO

import pyarrow as pa

from roadice.feeds.errors import InputError
from roadice.feeds.formats.text_table import TextTable, check_column_count
from roadice.feeds.limits import TABLE_ROWS, get_max_uncompressed_bytes
from roadice.feeds.parsing.text import clean_cell

_BUFFER_BYTES = 1 << 16
_PANDAS_UNNAMED_INDEX = "__index_level_0__"


def read_parquet(file: IO[bytes], size_bytes: int) -> Iterator[TextTable]:
    """Yield tables of at most TABLE_ROWS rows. Nested columns are skipped."""
    from pyarrow.parquet import ParquetFile  # slow to import

    try:
        parquet_file = ParquetFile(file, buffer_size=_BUFFER_BYTES, coerce_int96_timestamp_unit="us")
        metadata = parquet_file.metadata
        uncompressed_bytes = sum(metadata.row_group(index).total_byte_size for index in range(metadata.num_row_groups))
        # Run-length encoding can make the cell count far larger than the byte count.
        if max(uncompressed_bytes, metadata.num_rows * metadata.num_columns) > get_max_uncompressed_bytes(size_bytes):
            raise InputError(
                f"the file decompresses to {metadata.num_rows:,} rows, which is over the limit for {size_bytes:,} bytes"
            )
        column_names = [field.name for field in parquet_file.schema_arrow if not pa.types.is_nested(field.type)]
        check_column_count(column_names)
        # Spark, Hive and Impala write instants as INT96, a type that has no zone and that they define as UTC.
        utc_names = {column.name for column in parquet_file.schema if column.physical_type == "INT96"}
        row_number = 1
        for batch in parquet_file.iter_batches(TABLE_ROWS, columns=column_names, use_threads=False):
            headers = tuple(map(_get_header, batch.schema))
            columns = [
                _cast_to_strings(batch[index], name in utc_names) for index, name in enumerate(batch.schema.names)
            ]
            yield TextTable(headers, columns, first_line=row_number, row_label="row")
            row_number += len(batch)
    except pa.ArrowException as error:
        raise InputError(f"corrupt Parquet file ({error})") from error


def _get_header(field: pa.Field) -> str:
    """Return the field's name, or "time" for an unnamed pandas index of timestamps."""
    return (
        "time" if field.name == _PANDAS_UNNAMED_INDEX and pa.types.is_timestamp(field.type) else clean_cell(field.name)
    )


def _cast_to_strings(column: pa.Array, is_utc: bool) -> pa.Array:
    if pa.types.is_timestamp(column.type) and (column.type.tz or is_utc):
        column = column.cast(pa.timestamp(column.type.unit, "UTC"))
    elif pa.types.is_binary(column.type):  # such as a geometry
        return pa.repeat("", len(column))
    return column.cast(pa.string()).fill_null("")
