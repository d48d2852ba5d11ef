"""The rows of a spreader's log, in any format that readings may have, parsed by role."""

import io
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from roadice.feeds.errors import InputError, format_setting_hint, quote_value
from roadice.feeds.formats.detection import SAMPLE_BYTES, read_tables
from roadice.feeds.formats.text_table import TextTable
from roadice.feeds.parsing.numbers import (
    detect_decimal_mark,
    encode_distinct_cells,
    is_missing,
    normalise_identifier,
    parse_numeric_column,
)
from roadice.feeds.parsing.text import clean_cell
from roadice.feeds.parsing.timestamps import parse_timestamps, to_utc
from roadice.feeds.parsing.units import Unit
from roadice.feeds.schema.header_patterns import find_header_time_zone
from roadice.feeds.schema.mapping import ColumnMapping, ImportMapping, parse_time_zone
from roadice.feeds.treatments.headers import NAMES_BY_ROLE, UNITS_BY_ROLE, LogColumn, LogRole, resolve_log_columns
from roadice.models.domain.arrays import DAY, Doubles, Mask, Timestamps

MAX_LOG_ROWS = 2_000_000
_NO_UNIT = Unit("")
_DATE_PATTERN = r"\d{5}|\d\D+\d+\D+\d+\D+\d"  # a cell that has more than a time of day


class LogTable:
    """The data rows of one file. Each method raises InputError, naming the line and the cell, for an invalid value."""

    def __init__(self, path: Path, mapping: ImportMapping, named_headers: Mapping[LogRole, str]) -> None:
        self._mapping = mapping
        self._parts = [(table, table.find_data_rows()) for table in _read_log_tables(path, mapping, named_headers)]
        self.row_count = sum(len(rows) for _, rows in self._parts)
        if not self.row_count:
            raise InputError("the file contains no rows")
        self.notes = list(dict.fromkeys(note for table, _ in self._parts for note in table.notes))
        self.headers = self._parts[0][0].headers
        self.columns: dict[LogRole, LogColumn] = {}
        chunks: dict[LogRole, list[pa.Array]] = {}
        for table, rows in self._parts:
            if malformed_rows := table.malformed_rows.keys() & set(rows.tolist()):
                row_index = min(malformed_rows)
                raise InputError(f"{table.format_location(row_index)}: {table.malformed_rows[row_index]}")
            columns = resolve_log_columns(table.headers, table.units, named_headers)
            if chunks and _describe_columns(columns) != _describe_columns(self.columns):
                raise InputError(f"{table.format_location(0)}: the headers change. Put each table in a separate file")
            self.columns = columns
            for role, column in columns.items():
                chunks.setdefault(role, []).append(table.columns[column.position].take(rows))
        self._cells = {role: pa.concat_arrays(arrays) for role, arrays in chunks.items()}
        numeric_cells = (cells for role, cells in self._cells.items() if role in UNITS_BY_ROLE)
        self._decimal_mark = mapping.decimal or detect_decimal_mark(numeric_cells)

    def parse_cells[T](self, role: LogRole, parse_text: Callable[[str], T]) -> list[T]:
        """Apply `parse_text`, which may raise ValueError, to each cleaned cell. A missing cell or column is ""."""
        if role not in self._cells:
            return [parse_text("")] * self.row_count
        cells, cell_indices = encode_distinct_cells(self._cells[role])
        values = []
        for index, cell in enumerate(cells):
            try:
                is_blank = is_missing(cell) and role is not LogRole.DIRECTION  # where + and - have a meaning
                values.append(parse_text("" if is_blank else normalise_identifier(cell)))
            except ValueError as error:
                location = self.format_location(int(np.argmax(cell_indices == index)))
                raise InputError(f"{location}, {self.columns[role].header}: {error}") from None
        return [values[index] for index in cell_indices.tolist()]

    def parse_numbers(
        self, role: LogRole, low: float, high: float, words: Mapping[str, float] | None = None
    ) -> Doubles:
        """Return a column in its canonical unit, with NaN for a missing cell or column."""
        if role not in self._cells:
            return np.full(self.row_count, np.nan)
        values, is_invalid = parse_numeric_column(
            self._cells[role],
            self.columns[role].unit or _NO_UNIT,
            UNITS_BY_ROLE.get(role, ()),
            self._mapping.missing,
            self._decimal_mark,
            allow_thousands=role is LogRole.TONNES,
            word_values=words or {},
        )
        self.reject_rows(role, is_invalid, "is not a number" + (" or a known word" if words else ""))
        self.reject_rows(role, (values < low) | (values > high), f"is not from {low:g} to {high:g}")
        return values

    def parse_times(self) -> Timestamps:
        """Return each row's time in epoch seconds. In the hour that repeats in autumn, it is the earlier one."""
        role = LogRole.TIME if LogRole.TIME in self._cells else LogRole.DATE
        cells = self._cells[role]
        if role is LogRole.TIME and LogRole.DATE in self._cells:
            # A workbook's date cell is written with a time of 00:00.
            dates = pc.replace_substring_regex(self._cells[LogRole.DATE], r"[ T]00:00(:00)?$", "")
            joined = pc.binary_join_element_wise(dates, cells, " ")
            cells = self._cells[role] = pc.if_else(pc.match_substring_regex(cells, _DATE_PATTERN), cells, joined)
        parsed = parse_timestamps(cells, self._mapping.date_order)
        self.reject_rows(role, np.isnan(parsed.local_times), "is not a date and time")
        has_no_clock = pc.utf8_length(pc.utf8_trim_whitespace(cells)).to_numpy() <= len("2026年01月15日")
        self.reject_rows(role, has_no_clock & (parsed.local_times % DAY == 0), "has no time of day")
        times = parsed.local_times - parsed.utc_offsets_s
        if (is_naive := np.isnan(times)).any():
            zone_name = find_header_time_zone(self.columns[role].header) or self._mapping.timezone
            if zone_name is None:
                self.reject_rows(role, is_naive, f"has no time zone: {format_setting_hint('timezone', 'ZONE')}")
            times[is_naive], _ = to_utc(parsed.local_times[is_naive], parse_time_zone(zone_name))
            self.reject_rows(role, np.isnan(times), "is in the hour that is skipped in spring; check the time zone")
        return times.astype(np.int64)

    def reject_rows(self, role: LogRole, is_invalid: Mask, reason: str) -> None:
        """Raise InputError for the first row of `is_invalid`, if there is one."""
        if is_invalid.any():
            index = int(is_invalid.argmax())
            cell = quote_value(clean_cell(self._cells[role][index].as_py()))
            raise InputError(f"{self.format_location(index)}: {cell} in {self.columns[role].header} {reason}")

    def format_location(self, index: int) -> str:
        """Return the position in the file of the data row `index`."""
        for table, rows in self._parts:
            if index < len(rows):
                return table.format_location(int(rows[index]))
            index -= len(rows)
        raise IndexError(index)


def _describe_columns(columns: Mapping[LogRole, LogColumn]) -> dict[LogRole, Unit | None]:
    return {role: column.unit for role, column in columns.items()}


def _read_log_tables(path: Path, mapping: ImportMapping, named_headers: Mapping[LogRole, str]) -> Iterator[TextTable]:
    """Yield the tables that have rows. The known and the named headers identify the header row."""
    names = [*(name for names in NAMES_BY_ROLE.values() for name in names), *named_headers.values()]
    mapping = mapping.model_copy(update={"columns": {name: ColumnMapping(column=name) for name in names}})
    row_count = 0
    with path.open("rb", buffering=SAMPLE_BYTES) as file:
        try:
            for table in filter(len, read_tables(cast(io.BufferedReader, file), path.stat().st_size, mapping)):
                if (row_count := row_count + len(table)) > MAX_LOG_ROWS:
                    raise InputError(f"the file has over {MAX_LOG_ROWS:,} rows, which is the limit. Split it")
                yield table
        except InputError as error:
            cause, _, mapping_hint = str(error).partition(" Name the columns in a mapping")
            raise InputError(cause + (" Name the columns with --column" if mapping_hint else "")) from error
