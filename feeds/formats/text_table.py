"""The intermediate representation of every file format: columns of strings under a header row."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import batched, islice, zip_longest
from typing import Self

import numpy as np
import pyarrow as pa

from roadice.feeds.errors import InputError, quote_value
from roadice.feeds.limits import MAX_COLUMNS, MAX_CONTEXT_ROWS, TABLE_ROWS
from roadice.feeds.parsing.numbers import encode_distinct_cells, normalise_identifier
from roadice.feeds.parsing.text import clean_cell, normalise_key
from roadice.feeds.parsing.units import UNITS_BY_QUANTITY, find_unit
from roadice.feeds.schema.header_patterns import match_header
from roadice.feeds.schema.mapping import ImportMapping
from roadice.models.domain.arrays import Doubles, Indices, Mask

type Row = Sequence[str]

TIME_OF_DAY_PATTERN = re.compile(r"\d[ T]\d\d?:\d\d")
_TOTAL_OR_COMMENT_PATTERN = re.compile(
    r"(?i)(total|sum|average|mean|合计|总计|平均值?)\W*$|(notes?|source|备?注|说明) ?[:：]|# |```"
)
STATION_TITLE_PREFIX = (
    r"[#\" ]*(?i:(?:station|site|logger)[ _]?(?:id|name|code)?|站号|站名|站点(?:编号|名称)?) ?[:：=,;\t]"
)
_STATION_TITLE_PATTERN = re.compile(rf"{STATION_TITLE_PREFIX}[: ]*([^:：]+)")
_UNITLESS_CELL_PATTERN = re.compile(r"[-–—/:\s]*|[(\[]?(?:°|deg(?:rees?)?)[ _]?(?:[NE]|north|east)?[)\]]?")
_MAX_HEADER_CHARS = 200
_MIN_KNOWN_HEADERS = 2
_TOA5_HEADER_LINES = 4


@dataclass(frozen=True)
class TextTable:
    """Consecutive rows of one file. An empty cell is "", never null."""

    headers: tuple[str, ...] = ()
    columns: Sequence[pa.Array] = ()
    units: tuple[str, ...] = ()  # the row of units below the headers, if there is one
    first_line: int = 1
    row_label: str = "line"  # the term for a row in messages
    station_id: str | None = None  # if the file specifies one above the headers
    serial_number: str | None = None  # of the logger that `station_id` names
    part_index: int = 0  # counts the header rows before this table's, in concatenated files or a workbook
    sheet_title: str | None = None
    context_row_count: int = 0  # leading rows that were read earlier, and serve only to interpret the others
    mapping_name: str | None = None  # the built-in mapping for the file's format
    malformed_rows: dict[int, str] = field(default_factory=dict)  # reason, by row index
    notes: tuple[str, ...] = ()
    sensor_names: pa.Array | None = None  # for each row of a table that was pivoted from long format
    # By column index, columns that are known to hold only plain numbers and blanks. Their text is slow to access.
    numbers: Mapping[int, Doubles] = field(default_factory=dict)

    def __len__(self) -> int:
        if self.numbers:
            return len(next(iter(self.numbers.values())))
        return len(self.columns[0]) if self.columns else 0

    def format_location(self, row_index: int) -> str:
        """Return a row's position in its file, such as "line 12", for a message."""
        return f"{self.row_label} {self.first_line + row_index}"

    def slice_from_line(self, line_number: int) -> Self:
        """Return the rows from `line_number` of the file onward, after at most MAX_CONTEXT_ROWS earlier ones."""
        if (skipped_count := line_number - self.first_line) <= 0:
            return self
        start = max(0, skipped_count - MAX_CONTEXT_ROWS) if skipped_count < len(self) else skipped_count
        return replace(
            self,
            columns=[column[start:] for column in self.columns],
            numbers={},
            first_line=self.first_line + start,
            context_row_count=skipped_count - start,
            malformed_rows={index - start: reason for index, reason in self.malformed_rows.items() if index >= start},
            sensor_names=None if self.sensor_names is None else self.sensor_names[start:],
        )

    def find_non_data_rows(self, candidate_rows: Mask) -> Mask:
        """Return a mask of the `candidate_rows` that are blank, totals, comments or a repeat of the header row."""
        is_blank = candidate_rows.copy()
        is_comment = np.zeros_like(candidate_rows)
        if not candidate_rows.any():
            return is_blank
        for header, column in zip(self.headers, self.columns, strict=True):
            # A total or a comment is recognised by the row's first non-blank cell.
            raw_cells, cell_indices = encode_distinct_cells(column.filter(is_blank))
            cells = [clean_cell(cell) for cell in raw_cells]
            comment_flags = [bool(_TOTAL_OR_COMMENT_PATTERN.match(cell)) for cell in cells]
            is_comment[is_blank] = np.array(comment_flags, dtype=bool)[cell_indices]
            is_blank[is_blank] = np.array([cell in ("", header) for cell in cells], dtype=bool)[cell_indices]
        return is_blank | is_comment

    def find_data_rows(self) -> Indices:
        """Return the indices of all rows except those that `find_non_data_rows` selects."""
        return np.flatnonzero(~self.find_non_data_rows(np.ones(len(self), dtype=bool)))

    def with_rows(self, rows: Sequence[Row], first_line: int) -> Self:
        """Return a copy that holds `rows`. A short row is padded, and a row with excess cells is malformed."""
        width = len(self.headers)
        malformed_rows = {
            index: "more cells than headers" for index, row in enumerate(rows) if "".join(row[width:]).strip()
        }
        padded_columns = islice(zip_longest(self.headers, *rows, fillvalue=""), width)
        columns = [pa.array(column[1:], pa.string()) for column in padded_columns]
        return replace(self, columns=columns, first_line=first_line, malformed_rows=malformed_rows)

    def batch_rows(self, rows: Iterable[Row]) -> Iterator[Self]:
        """Yield copies that together hold `rows`, each with at most TABLE_ROWS."""
        for index, row_batch in enumerate(batched(rows, TABLE_ROWS, strict=False)):
            yield self.with_rows(row_batch, self.first_line + index * TABLE_ROWS)


def tabulate_records(records: Iterable[dict[str, str]], mapping_name: str | None) -> Iterator[TextTable]:
    """Yield tables of at most TABLE_ROWS `records`, with the records' keys as headers."""
    for index, record_batch in enumerate(batched(records, TABLE_ROWS, strict=False)):
        headers = tuple(dict.fromkeys(key for record in record_batch for key in record))
        check_column_count(headers)
        columns = [pa.array([record.get(header, "") for record in record_batch], pa.string()) for header in headers]
        first_line = 1 + index * TABLE_ROWS
        yield TextTable(headers, columns, first_line=first_line, row_label="record", mapping_name=mapping_name)


def count_known_headers(row: Row, mapping: ImportMapping) -> int:
    """Return the number of distinct cells of `row` that match a header pattern or a column of `mapping`."""
    if TIME_OF_DAY_PATTERN.search(",".join(row)):  # a data row, or a title that gives the period
        return 0
    mapped_keys = {normalise_key(column.column) for column in mapping.columns.values()}
    cells = {cell for cell in row[:MAX_COLUMNS] if 0 < len(cell) < _MAX_HEADER_CHARS}
    return sum(bool(match_header(cell)) or normalise_key(cell) in mapped_keys for cell in cells)


def find_header_row(rows: Sequence[Row], mapping: ImportMapping) -> TextTable:
    """Find the headers among a file's first `rows`. Return an empty table whose `first_line` is that of the data."""
    if len(rows) >= _TOA5_HEADER_LINES and len(rows[0]) > 1 and clean_cell(rows[0][0]) == "TOA5":
        # Campbell Scientific's four header lines: the logger, field names, units and processing.
        logger_fields, field_names, units = rows[:3]
        return TextTable(
            headers=tuple(map(clean_cell, field_names)),
            units=tuple(units),
            first_line=_TOA5_HEADER_LINES + 1,
            station_id=clean_cell(logger_fields[1]),
            serial_number=clean_cell("".join(logger_fields[3:4])),
        )
    known_counts = [count_known_headers(row, mapping) for row in rows]
    header_index = int(np.argmax(known_counts))
    if known_counts[header_index] < _MIN_KNOWN_HEADERS:
        widest_row = max(rows, key=lambda row: sum(map(bool, row)))
        raise InputError(
            f"no row of known headers among the first rows, such as {quote_value(','.join(widest_row))}. "
            'Name the columns in a mapping: [columns] time = "...", surface_temp_c = "..."'
        )
    headers = tuple(map(clean_cell, rows[header_index]))
    check_column_count(headers)
    next_row = rows[header_index + 1] if header_index + 1 < len(rows) else ()
    titles = (
        _STATION_TITLE_PATTERN.fullmatch(":".join(filter(None, map(clean_cell, row)))) for row in rows[:header_index]
    )
    station_id = next((normalise_identifier(title[1]) for title in titles if title), None)
    if _is_unit_row(next_row):
        return TextTable(headers, units=tuple(next_row), first_line=header_index + 3, station_id=station_id)
    return TextTable(headers, first_line=header_index + 2, station_id=station_id)


def _is_unit_row(row: Row) -> bool:
    """Return whether `row` contains a unit or only dashes, and no number, except in a unit such as "0.1 °C"."""
    if any(row) and all(map(_UNITLESS_CELL_PATTERN.fullmatch, row)):
        return True
    if any(re.match(r"[ +-]*\d", cell) and not cell.startswith("0.1") for cell in row):
        return False
    return any(find_unit(cell, units) for cell in row for units in set(UNITS_BY_QUANTITY.values()))


def check_column_count(headers: Row) -> None:
    """Raise InputError if there are more than MAX_COLUMNS `headers`."""
    if len(headers) > MAX_COLUMNS:
        raise InputError(f"the table has {len(headers):,} columns; the limit is {MAX_COLUMNS:,}")
