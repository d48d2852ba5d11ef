"""Detect a file's format from its content, regardless of its name, and yield its tables."""

import csv
import gzip
import io
import re
import zlib
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from isal import igzip, isal_zlib

from roadice.feeds.errors import InputError, format_setting_hint, quote_value
from roadice.feeds.formats.datex_sensors import SiteSensors
from roadice.feeds.formats.delimited import read_delimited
from roadice.feeds.formats.encoding import detect_encoding
from roadice.feeds.formats.excel import read_workbook
from roadice.feeds.formats.json_feeds import read_json
from roadice.feeds.formats.netcdf_observations import NETCDF_SIGNATURES, read_netcdf_observations
from roadice.feeds.formats.parquet import read_parquet
from roadice.feeds.formats.text_table import TextTable
from roadice.feeds.limits import MAX_DOCUMENT_BYTES, MAX_FILE_BYTES, MAX_IN_MEMORY_BYTES, MB, get_max_uncompressed_bytes
from roadice.feeds.schema.mapping import ImportMapping

SAMPLE_BYTES = 1 << 16  # the buffer size with which to open a file; detection sees only this much

_ZIP_SIGNATURE = b"PK\x03\x04"
_PARQUET_SIGNATURE = b"PAR1"
_OLE_SIGNATURE = b"\xd0\xcf\x11\xe0"
_GZIP_SIGNATURE = b"\x1f\x8b"
_JSON_START_PATTERN = re.compile(r"\{|\[\s*[][{]")
_HTML_START_PATTERN = re.compile(r"(?i)<(!doctype html|html)\b")
_HTML_TITLE_PATTERN = re.compile(r"(?i)<title>([^<]+)")
_FORMAT_SAMPLE_BYTES = 400
_ENCODING_HINT = format_setting_hint("encoding", "NAME")


def read_tables(
    file: io.BufferedReader,
    size_bytes: int,
    mapping: ImportMapping,
    datex_sensors: dict[str, SiteSensors] | None = None,
    *,
    parse_numbers: bool = False,
) -> Iterator[TextTable]:
    """Yield the tables of `file`. `datex_sensors` retains DATEX II sensor numbers from one document to the next."""
    datex_sensors = {} if datex_sensors is None else datex_sensors
    if size_bytes > MAX_FILE_BYTES:
        raise InputError(f"the file has {size_bytes // MB:,} MB; the limit is {MAX_FILE_BYTES // MB:,} MB. Split it")
    try:
        if is_compressed := file.peek(len(_GZIP_SIGNATURE)).startswith(_GZIP_SIGNATURE):
            decompressed = igzip.IGzipFile(fileobj=file)  # type: ignore[no-untyped-call]
            file = _limit_stream(decompressed, get_max_uncompressed_bytes(size_bytes))
        signature = file.peek(len(_ZIP_SIGNATURE))
        if signature.startswith(NETCDF_SIGNATURES):
            yield from read_netcdf_observations(_limit_stream(file, MAX_IN_MEMORY_BYTES).read(), mapping)
        elif signature.startswith((_ZIP_SIGNATURE, _PARQUET_SIGNATURE)):
            seekable = io.BytesIO(_limit_stream(file, MAX_IN_MEMORY_BYTES).read()) if is_compressed else file
            is_workbook = signature.startswith(_ZIP_SIGNATURE)
            yield from (
                read_workbook(seekable, size_bytes, mapping) if is_workbook else read_parquet(seekable, size_bytes)
            )
        elif signature.startswith(_OLE_SIGNATURE):
            raise InputError("Excel 97 and password-protected workbooks are not supported. Save it as xlsx or CSV")
        else:
            yield from _read_text(file, mapping, datex_sensors, parse_numbers)
    except UnicodeError as error:
        raise InputError(f"not text in the expected encoding: {_ENCODING_HINT}, such as gbk") from error
    except (EOFError, gzip.BadGzipFile, zlib.error, isal_zlib.error, csv.Error) as error:  # type: ignore[misc]
        raise InputError(f"the file is corrupt or truncated ({error})") from error


def _read_text(
    file: io.BufferedReader, mapping: ImportMapping, datex_sensors: dict[str, SiteSensors], parse_numbers: bool
) -> Iterator[TextTable]:
    """Read `file` as XML, JSON or delimited text, according to its first characters."""
    sample = file.peek(SAMPLE_BYTES)
    encoding = mapping.encoding or detect_encoding(sample, is_truncated=len(sample) >= SAMPLE_BYTES)
    codec = "utf-8-sig" if encoding == "utf-8" else encoding
    leading_text = sample[:_FORMAT_SAMPLE_BYTES].decode(codec, errors="replace").lstrip()
    if _HTML_START_PATTERN.match(leading_text):
        title = _HTML_TITLE_PATTERN.search(sample.decode(codec, errors="replace"))
        raise InputError(
            "the content is an HTML page, not data" + (f": {quote_value(title[1].strip())}" if title else "")
        )
    if leading_text.startswith("<"):
        from roadice.feeds.formats.datex import read_datex  # slow to import

        yield from read_datex(_limit_stream(file, MAX_DOCUMENT_BYTES), datex_sensors)
        return
    if _JSON_START_PATTERN.match(leading_text):
        tables = read_json(io.TextIOWrapper(_limit_stream(file, MAX_DOCUMENT_BYTES), codec).read())
    else:
        tables = read_delimited(io.TextIOWrapper(file, codec), mapping, parse_numbers=parse_numbers)
    is_uncertain = not mapping.encoding and not encoding.startswith("utf")
    notes = (f"text read as {encoding}; if names look wrong, {_ENCODING_HINT}",) if is_uncertain else ()
    for table in tables:
        yield replace(table, notes=table.notes + notes)


def _limit_stream(stream: io.BufferedIOBase, max_bytes: int) -> io.BufferedReader:
    """Wrap `stream` so that reading more than `max_bytes` raises InputError."""
    return io.BufferedReader(_SizeLimitedStream(stream, max_bytes), SAMPLE_BYTES)


class _SizeLimitedStream(io.RawIOBase):
    def __init__(self, stream: io.BufferedIOBase, max_bytes: int) -> None:
        self._stream = stream
        self._max_bytes = max_bytes
        self._total_bytes = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        byte_count = self._stream.readinto(buffer)
        self._total_bytes += byte_count
        if self._total_bytes > self._max_bytes:
            raise InputError(
                f"the content is over {self._max_bytes // MB:,} MB, the limit for its format and file size. Split it"
            )
        return byte_count
