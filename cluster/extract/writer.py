"""Writing an extract to a Parquet or CSV file, in bounded memory."""

import codecs
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pyarrow as pa
import pyarrow.csv as pa_csv
import pyarrow.parquet as pq

from roadice.errors import InvalidError
from roadice.models.reporting.csv_escaping import escape_formulas

SUFFIXES = (".parquet", ".csv")
MIN_ROW_GROUP_SIZE = 131_072


def write_extract(tables: Iterator[pa.Table], path: Path) -> int:
    """Write one or more `tables` in the format of the suffix of `path`, and return the number of rows.

    `path` is replaced only by a complete extract.
    """
    if path.suffix.lower() not in SUFFIXES:
        raise InvalidError(f"{path} must end in {' or '.join(SUFFIXES)}")
    if not path.parent.is_dir():
        raise InvalidError(f"there is no directory {path.parent}")
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".roadice-") as directory:
        temporary_path = Path(directory) / "extract"
        write_tables = _write_csv if path.suffix.lower() == ".csv" else _write_parquet
        row_count = write_tables(tables, temporary_path)
        temporary_path.replace(path)
    return row_count


def _write_parquet(tables: Iterator[pa.Table], path: Path) -> int:
    pending = [next(tables)]
    written_count, pending_count = 0, len(pending[0])
    schema = pending[0].schema
    time_names = [field.name for field in schema if pa.types.is_timestamp(field.type)]
    writer = pq.ParquetWriter(
        path,
        schema,
        compression="zstd",
        use_dictionary=[name for name in schema.names if name not in time_names],
        column_encoding=dict.fromkeys(time_names, "DELTA_BINARY_PACKED"),
        # Rows are ordered by station and time, so only those columns' statistics let a reader skip row groups.
        write_statistics=["station_id", *time_names],
        write_batch_size=MIN_ROW_GROUP_SIZE // 8,
        max_rows_per_page=MIN_ROW_GROUP_SIZE,
    )
    # A row group is written while the next is built. The quality checks would gain nothing from threads, since
    # their many short calls contend for the GIL.
    with writer, ThreadPoolExecutor(1) as executor:
        last_write = executor.submit(lambda: None)
        for table in tables:
            if pending_count >= MIN_ROW_GROUP_SIZE:
                last_write.result()
                last_write = executor.submit(writer.write_table, _combine_tables(pending))
                pending, written_count, pending_count = [], written_count + pending_count, 0
            pending.append(table)
            pending_count += len(table)
        last_write.result()
        writer.write_table(_combine_tables(pending))
    return written_count + pending_count


def _combine_tables(tables: list[pa.Table]) -> pa.Table:
    """Give each column one dictionary, since the Parquet writer stops dictionary encoding when it changes."""
    return pa.concat_tables(tables).unify_dictionaries()


def _write_csv(tables: Iterator[pa.Table], path: Path) -> int:
    first_table = _escape_text(next(tables))
    row_count = len(first_table)
    with path.open("wb") as file:
        file.write(codecs.BOM_UTF8)  # Excel needs it to detect UTF-8
        with pa_csv.CSVWriter(file, first_table.schema) as writer:
            writer.write_table(first_table)
            for table in tables:
                writer.write_table(_escape_text(table))
                row_count += len(table)
    return row_count


def _escape_text(table: pa.Table) -> pa.Table:
    """Return `table` with its text as plain strings that no spreadsheet takes for formulas."""
    columns = []
    for column in table.columns:
        if pa.types.is_string(column.type) or pa.types.is_dictionary(column.type):
            encoded = column.combine_chunks().dictionary_encode()
            escaped = pa.array([escape_formulas(text) for text in encoded.dictionary.to_pylist()], pa.string())
            columns.append(escaped.take(encoded.indices))
        else:
            columns.append(column)
    return pa.table(columns, names=table.column_names)
