"""Read CSV, TSV and Campbell Scientific TOA5 files in blocks of lines."""

import csv
import io
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from typing import Any, NamedTuple, TextIO

import pyarrow as pa
import pyarrow.csv

from roadice.feeds.errors import InputError
from roadice.feeds.formats.text_table import (
    STATION_TITLE_PREFIX,
    TIME_OF_DAY_PATTERN,
    TextTable,
    count_known_headers,
    find_header_row,
)
from roadice.feeds.limits import BLOCK_CHARS, MAX_CONCATENATED_FILES, MAX_LINE_CHARS, MAX_TITLE_ROWS
from roadice.feeds.parsing.text import normalise_key
from roadice.feeds.parsing.units import UNITS_BY_QUANTITY
from roadice.feeds.schema.column_roles import ColumnRole
from roadice.feeds.schema.header_patterns import match_header
from roadice.feeds.schema.mapping import COLUMN_TARGETS, ImportMapping

_DELIMITERS = ",;\t|， "
_MAX_SPACE_SCORE = 1.5  # a space also separates words, so it loses to any delimiter that yields two known headers
_MAX_QUOTED_CELL_LINES = 100
_MAX_HEADER_CHARS = 1 << 16  # of the titles, headers and units of a concatenated file
_MIN_SAMPLE_LINES = 10  # from the last line that may be the header row
_EXTRA_HEADER_LINES = 3  # that a concatenated file may have, compared with the previous one
_TOA5_START_PATTERN = re.compile(r'(?m)"TOA5"[,;\t]|^TOA5[,;\t]')  # the previous file may lack its last line break


class _Header(NamedTuple):
    """The start of a file, or of one of several files that were concatenated."""

    template: TextTable
    delimiter: str
    line_count: int  # including titles and units
    end_offset: int
    header_line: str


def read_delimited(stream: TextIO, mapping: ImportMapping, *, parse_numbers: bool = False) -> Iterator[TextTable]:
    """Detect the delimiter and the header row of `stream`, and yield one table for each block of lines.

    Without a station column, a further header starts a new part, because its rows may be another station's.
    `parse_numbers` fills `TextTable.numbers` with the columns of measurements, where possible.
    """
    blocks = _read_blocks(stream)
    first_block = next(blocks, "")
    if len(first_block) < BLOCK_CHARS and not first_block.strip():
        return
    header = _parse_header(first_block, mapping)
    template, line_number = header.template, header.line_count + 1
    used_headers = (name for column in mapping.columns.values() for name in (column.column, column.quality or ""))
    skipped_keys = set(map(normalise_key, mapping.ignore)) - set(map(normalise_key, used_headers))
    number_indices = _find_number_columns(template.headers, mapping) if parse_numbers else set()
    boundary_pattern = _build_boundary_pattern(header, mapping)
    blocks = chain([first_block[header.end_offset :]], blocks)
    for block in blocks:
        offset = 0
        while True:
            boundary = boundary_pattern and boundary_pattern.search(block, offset)
            rows = block[offset : boundary.start() if boundary else None]
            table = _parse_regular_block(template, rows, header.delimiter, line_number, skipped_keys, number_indices)
            table = table or _parse_irregular_block(template, rows, header.delimiter, line_number)
            yield table
            line_number += len(table)
            if not boundary:
                break
            offset = boundary.start()
            if len(block) - offset < _MAX_HEADER_CHARS:  # the header may continue in the next block
                block, offset = block[offset:] + next(blocks, ""), 0
            if (part_index := template.part_index + 1) > MAX_CONCATENATED_FILES:
                raise InputError(f"the header repeats over {MAX_CONCATENATED_FILES:,} times. Add a station column")
            header = _parse_header(_cut_header(block[offset : offset + _MAX_HEADER_CHARS], header), mapping)
            template = replace(header.template, part_index=part_index)
            number_indices.clear()  # the further parts may have other columns
            offset, line_number = offset + header.end_offset, line_number + header.line_count


def _parse_header(text: str, mapping: ImportMapping) -> _Header:
    line_matches = list(islice(re.finditer(r".*\n|.+", text), MAX_TITLE_ROWS))
    lines = [match[0] for match in line_matches]
    candidates = {index: line for index, line in enumerate(lines) if not TIME_OF_DAY_PATTERN.search(line)}
    candidate_lines = list(candidates.values())
    del lines[max(candidates, default=0) + _MIN_SAMPLE_LINES :]  # the rest are data
    delimiter = max(_DELIMITERS, key=lambda candidate: _score_delimiter(candidate_lines, candidate, mapping))
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    # A row spans several lines if a quoted cell contains a line break.
    rows, end_line_numbers = zip(*((row, reader.line_num) for row in reader), strict=True)
    template = find_header_row(rows, mapping)
    line_count = end_line_numbers[template.first_line - 2]
    header_line = lines[max(0, line_count - 1 - bool(template.units))].strip()
    return _Header(template, delimiter, line_count, line_matches[line_count - 1].end(), header_line)


def _cut_header(text: str, previous: _Header) -> str:
    """Return the leading lines of `text`, so that the header of a later part cannot be taken for this one's."""
    return "".join(text.splitlines(keepends=True)[: previous.line_count + _EXTRA_HEADER_LINES])


def _build_boundary_pattern(header: _Header, mapping: ImportMapping) -> re.Pattern[str] | None:
    """Return a pattern for the start of a further file, or None if each row names its station."""
    if header.template.serial_number is not None:
        return _TOA5_START_PATTERN
    targets = {match.target for name in header.template.headers if (match := match_header(name))}
    if "station" in mapping.columns or not targets.isdisjoint((ColumnRole.STATION, ColumnRole.NAME)):
        return None
    title = f"{STATION_TITLE_PREFIX}|" if header.template.station_id else ""
    return re.compile(rf"(?m)^\ufeff?(?:{title}{re.escape(header.header_line)}[ \t]*$)")


def _read_blocks(stream: TextIO) -> Iterator[str]:
    """Yield blocks of about BLOCK_CHARS that end at a line break outside quotes."""
    while block := stream.read(BLOCK_CHARS):
        block += stream.readline(MAX_LINE_CHARS)
        if len(block) - block.rfind("\n") > MAX_LINE_CHARS:
            raise InputError(f"a line is longer than the limit of {MAX_LINE_CHARS:,} characters")
        if '"' in block and block.count('"') % 2:
            for _ in range(_MAX_QUOTED_CELL_LINES):
                block += (line := stream.readline(MAX_LINE_CHARS))
                if line.count('"') % 2:
                    break
        yield block


def _score_delimiter(lines: list[str], delimiter: str, mapping: ImportMapping) -> float:
    """Return the highest number of known headers in any of `lines` when it is split at `delimiter`."""
    rows = (next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)) for line in lines if delimiter in line)
    header_count = max((count_known_headers(row, mapping) for row in rows), default=0)
    return min(header_count, _MAX_SPACE_SCORE) if delimiter == " " else header_count


def _find_number_columns(headers: Sequence[str], mapping: ImportMapping) -> set[int]:
    """Return the indices of the columns that probably hold a measured quantity. A wrong guess only costs time."""
    mapped_targets = {normalise_key(column.column): COLUMN_TARGETS[key] for key, column in mapping.columns.items()}
    targets = (
        mapped_targets.get(normalise_key(name), (match := match_header(name)) and match.target) for name in headers
    )
    return {index for index, target in enumerate(targets) if target in UNITS_BY_QUANTITY}


def _parse_regular_block(
    template: TextTable, block: str, delimiter: str, first_line: int, skipped_keys: set[str], number_indices: set[int]
) -> TextTable | None:
    """Parse `block` with pyarrow, the fast path. Return None unless each line is one row with one cell per header.

    A column whose normalised header is in `skipped_keys` is returned blank, which saves its conversion. The columns
    at `number_indices` are parsed as numbers. If that fails, they are parsed as text, and the set is cleared.
    """
    if delimiter in "， " or ('"' in block and f'{delimiter} "' in block):
        return None
    column_count = len(template.headers)
    used_indices = [index for index, header in enumerate(template.headers) if normalise_key(header) not in skipped_keys]
    read_columns = partial(_read_columns, block.encode(), delimiter, column_count)
    columns = read_columns({index: pa.float64() if index in number_indices else pa.string() for index in used_indices})
    if not columns and number_indices:
        number_indices.clear()
        columns = read_columns(dict.fromkeys(used_indices, pa.string()))
    if not columns:
        return None
    row_count = len(columns[used_indices[0]])
    if '"' in block and row_count != block.removesuffix("\n").count("\n") + 1:
        return None
    numbers = {index: columns.pop(index).to_numpy(zero_copy_only=False) for index in number_indices & columns.keys()}
    if len(used_indices) < column_count:
        columns |= dict.fromkeys(set(range(column_count)) - set(used_indices), pa.repeat("", row_count))
    lazy_columns = _LazyColumns(columns, column_count, partial(read_columns, dict.fromkeys(numbers, pa.string())))
    return replace(template, columns=lazy_columns, numbers=numbers, first_line=first_line)


def _read_columns(data: bytes, delimiter: str, column_count: int, types: dict[int, pa.DataType]) -> dict[int, pa.Array]:
    """Return by index the columns of `data` that have `types`, or none if a row or a cell does not fit."""
    column_types = {str(index): data_type for index, data_type in types.items()}
    names = list(map(str, range(column_count)))
    quote_char = '"' if b'"' in data else False  # parsing without quotes is faster
    try:
        parsed = pyarrow.csv.read_csv(
            pa.py_buffer(data),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
            pyarrow.csv.ParseOptions(delimiter=delimiter, quote_char=quote_char, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(
                column_types=column_types, include_columns=list(column_types), check_utf8=False, null_values=[""]
            ),
        )
    except pa.ArrowInvalid:
        return {}
    if parsed[0].num_chunks != 1:
        return {}
    return {index: column.chunk(0) for index, column in zip(types, parsed.columns, strict=False)}


class _LazyColumns(Sequence[pa.Array]):
    """A table's columns of text. Those that are missing from `columns` are read when one of them is first used."""

    def __init__(self, columns: dict[int, pa.Array], count: int, read_rest: Callable[[], dict[int, pa.Array]]) -> None:
        self._columns, self._indices, self._read_rest = columns, range(count), read_rest

    def __len__(self) -> int:
        return len(self._indices)

    def __getitem__(self, position: Any) -> Any:
        if (index := self._indices[position]) not in self._columns:
            self._columns |= self._read_rest()
        return self._columns[index]


def _parse_irregular_block(template: TextTable, block: str, delimiter: str, first_line: int) -> TextTable:
    """Parse `block` with the csv module, which allows rows of any length."""
    rows: list[list[str]] = []
    try:
        for row in csv.reader(io.StringIO(block), delimiter=delimiter, skipinitialspace=True, strict=False):
            # After an unclosed quote, the following rows end up in one cell.
            if any(cell.count("\n") and cell.count(delimiter) >= len(template.headers) - 1 > 1 for cell in row):
                raise csv.Error("a quote is not closed")
            rows.append(row)
    except csv.Error as error:
        raise InputError(f"line {first_line + len(rows)}: {error}") from None
    table = template.with_rows(rows, first_line)
    if rows and not block.endswith("\n"):
        min_cell_count = min(map(len, [template.headers, *filter(None, rows[:-1])]))
        if len(rows[-1]) < min_cell_count:
            table.malformed_rows[len(rows) - 1] = "the file ends in the middle of a row"
    return table
