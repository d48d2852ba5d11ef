"""Printing a station's history, with one page in memory."""

import json
import shutil
import sys
import tempfile
import textwrap
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from typing import TextIO

from google.protobuf.json_format import MessageToDict
from google.protobuf.message import Message

from roadice.cli.output import stdout_console
from roadice.cli.risk_tables import render_history
from roadice.client import Client
from roadice.protos.readings_pb2 import GetHistoryResponse


def print_history(
    client: Client, station_id: str, start: datetime | None, end: datetime | None, *, as_json: bool
) -> None:
    """Print one JSON document of `GetHistoryResponse`, or a table for each page, as the pages arrive."""
    pages = _iterate_pages(client, station_id, start, end)
    if as_json:
        _print_json(pages)
    else:
        for page in pages:
            stdout_console.print(render_history(page))


def _iterate_pages(
    client: Client, station_id: str, start: datetime | None, end: datetime | None
) -> Iterator[GetHistoryResponse]:
    yield (page := client.history(station_id, start, end))
    while page.HasField("next_start"):
        yield (page := client.history(station_id, page.next_start.ToDatetime(UTC), end))


def _print_json(pages: Iterable[GetHistoryResponse]) -> None:
    reading_count = flag_count = 0
    with tempfile.TemporaryFile("w+") as flag_file:  # the flags follow all the readings
        for page_index, page in enumerate(pages):
            if not page_index:  # not before the first page, whose request may fail
                print('{\n  "readings": [', end="")
            for flag in page.flags:
                flag.index += reading_count
            reading_count = _write_array_items(sys.stdout, page.readings, reading_count)
            flag_count = _write_array_items(flag_file, page.flags, flag_count)
        print('\n  ],\n  "flags": [', end="")
        flag_file.seek(0)
        shutil.copyfileobj(flag_file, sys.stdout)
        print("\n  ]\n}", flush=True)


def _write_array_items(file: TextIO, messages: Iterable[Message], written_count: int) -> int:
    """Append `messages` to a JSON array of `written_count` items, and return its new length."""
    for message in messages:
        fields = MessageToDict(message, preserving_proto_field_name=True, always_print_fields_with_no_presence=True)
        file.write((",\n" if written_count else "\n") + textwrap.indent(json.dumps(fields, indent=2), "    "))
        written_count += 1
    return written_count
