"""Open one file and yield its tables in wide format."""

import io
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import cast

from roadice.feeds.errors import add_path_to_errors
from roadice.feeds.formats.datex_sensors import SiteSensors
from roadice.feeds.formats.detection import SAMPLE_BYTES, read_tables
from roadice.feeds.formats.text_table import TextTable
from roadice.feeds.reader.column_resolution import resolve_columns
from roadice.feeds.reader.long_format import pivot_to_wide
from roadice.feeds.schema.column_roles import ColumnRole
from roadice.feeds.schema.mapping import ImportMapping, load_mapping

_load_builtin_mapping = cache(load_mapping)


def load_tables(
    path: Path, mapping: ImportMapping, datex_sensors: dict[str, SiteSensors] | None = None
) -> Iterator[tuple[TextTable, int]]:
    """Yield each table of `path` with the number of bytes read so far, or 0 where that is unknown."""
    with add_path_to_errors(path), path.open("rb", buffering=SAMPLE_BYTES) as file:
        is_empty = True
        for table in read_tables(
            cast(io.BufferedReader, file), path.stat().st_size, mapping, datex_sensors, parse_numbers=True
        ):
            is_empty &= not (len(table) or table.notes)
            layout = resolve_columns(table, get_effective_mapping(table, mapping))
            if len(table) and {ColumnRole.SENSOR, ColumnRole.VALUE} <= layout.roles.keys():
                table = pivot_to_wide(table, layout)
            yield table, 0 if file.closed or not file.seekable() else file.tell()
        if is_empty:
            yield TextTable(notes=("a file contains no rows",)), 0


def get_effective_mapping(table: TextTable, mapping: ImportMapping) -> ImportMapping:
    """Return `mapping`, merged onto the built-in mapping of the table's format if it has one."""
    return mapping.merge_onto(_load_builtin_mapping(table.mapping_name)) if table.mapping_name else mapping
