"""Read every sheet of an xlsx workbook that has known headers."""

import warnings
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from datetime import date, datetime, time, timedelta
from itertools import chain, islice
from typing import IO
from xml.etree.ElementTree import ParseError

from roadice.feeds.errors import InputError, quote_value
from roadice.feeds.formats.text_table import TextTable, find_header_row
from roadice.feeds.limits import MAX_DOCUMENT_BYTES, MAX_TITLE_ROWS, MB, get_max_uncompressed_bytes
from roadice.feeds.schema.mapping import ImportMapping

_MAX_SHEET_ROWS = 1_048_576  # the limit of Excel itself
_SERIAL_DAY_ONE = date(1900, 1, 1)  # how Excel stores the time of day 24:00


def read_workbook(file: IO[bytes], size_bytes: int, mapping: ImportMapping) -> Iterator[TextTable]:
    """Yield the tables of each sheet, then a table of notes on the sheets that were skipped."""
    try:
        _validate_archive(zipfile.ZipFile(file), size_bytes)
        yield from _read_sheets(file, mapping)
    except InputError:
        raise
    except (zipfile.BadZipFile, ParseError, ValueError, LookupError, TypeError) as error:
        raise InputError(f"corrupt workbook ({error})") from error


def _validate_archive(archive: zipfile.ZipFile, size_bytes: int) -> None:
    """Raise InputError unless `archive` is an xlsx workbook within the size limits."""
    member_sizes = {member.filename: member.file_size for member in archive.infolist()}
    if "xl/workbook.xml" not in member_sizes:
        raise InputError("the zip archive is not an xlsx workbook. Extract it, or save it as xlsx or CSV")
    total_bytes = sum(member_sizes.values())
    # Worksheets are streamed; all other members are loaded whole.
    in_memory_bytes = sum(size for name, size in member_sizes.items() if "worksheets/" not in name)
    if total_bytes > get_max_uncompressed_bytes(size_bytes) or in_memory_bytes > MAX_DOCUMENT_BYTES:
        raise InputError(
            f"the workbook decompresses to {total_bytes // MB:,} MB, which is over the limit. Save it as CSV"
        )


def _read_sheets(file: IO[bytes], mapping: ImportMapping) -> Iterator[TextTable]:
    import openpyxl  # slow to import, and seldom needed

    with warnings.catch_warnings(action="ignore"):  # about unsupported styles and extensions
        sheets = openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets
    errors_by_title: dict[str, InputError] = {}
    has_table = False
    for index, sheet in enumerate(sheets):
        sheet.reset_dimensions()  # exporters often write wrong dimensions
        rows = ([*map(_format_cell, row)] for row in islice(sheet.iter_rows(values_only=True), _MAX_SHEET_ROWS))
        leading_rows = list(islice(rows, MAX_TITLE_ROWS))
        if not any(map(any, leading_rows)):
            continue
        try:
            template = find_header_row(leading_rows, mapping)
        except InputError as error:
            errors_by_title[sheet.title] = error
            continue
        has_table = True
        template = replace(
            template, row_label=f"sheet {quote_value(sheet.title)}, row", sheet_title=sheet.title, part_index=index
        )
        yield from template.batch_rows(chain(leading_rows[template.first_line - 1 :], rows))
    if errors_by_title and not has_table:
        raise next(iter(errors_by_title.values()))
    yield TextTable(notes=tuple(f"sheet {quote_value(title)} has no known headers" for title in errors_by_title))


def _format_cell(value: object) -> str:
    """Convert a cell to text. Times are rounded to the second, because Excel stores them as fractions of a day."""
    if isinstance(value, time):
        value = datetime.combine(date.min, value) - datetime.combine(date.min, time.min)
    elif isinstance(value, datetime) and value.date() == _SERIAL_DAY_ONE:
        value = timedelta(days=1)
    if isinstance(value, timedelta):
        minutes, seconds = divmod(round(value.total_seconds()), 60)
        return f"{minutes // 60:02}:{minutes % 60:02}:{seconds:02}"
    if isinstance(value, datetime):
        return (value + timedelta(seconds=0.5)).isoformat(" ", "seconds")
    return "" if value is None else str(value)
