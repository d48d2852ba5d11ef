"""Terminal output. Results go to standard output; progress, status messages and warnings go to standard error."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime, tzinfo
from typing import TYPE_CHECKING

from rich.cells import cell_len
from rich.console import Console
from rich.segment import Segment, Segments
from rich.style import Style

from roadice.cli.network_zone import get_display_zone
from roadice.protos.enums import ProtoEnum, get_enum_name

if TYPE_CHECKING:
    from google.protobuf.message import Message
    from google.protobuf.timestamp_pb2 import Timestamp

stdout_console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
stderr_console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=True)

type TableCell = str | tuple[str, str]  # text, or text and its Rich style

_COLUMN_GAP = 2
_MINUTES_PER_DAY = 24 * 60


def strip_control_characters(text: str) -> str:
    """Replace each non-printable character with a space, so that users' text cannot inject escape sequences."""
    return text if text.isprintable() else "".join(char if char.isprintable() else " " for char in text)


def print_result(text: str, style: str | None = None) -> None:
    """Print one line to standard output."""
    stdout_console.print(strip_control_characters(text), style=style)


def print_status(text: str, style: str | None = None) -> None:
    """Print one line to standard error."""
    stderr_console.print(strip_control_characters(text), style=style)


def print_warnings(warnings: Iterable[str]) -> None:
    """Print each warning as a marked line to standard error."""
    for warning in warnings:
        print_status(f"! {warning}", "yellow")


def print_json(message: Message, *, one_line: bool = False) -> None:
    """Print `message` with its protobuf field names, including the fields that have default values."""
    from google.protobuf.json_format import MessageToJson

    text = MessageToJson(
        message,
        indent=None if one_line else 2,
        preserving_proto_field_name=True,
        always_print_fields_with_no_presence=True,
    )
    print(text, flush=True)


def print_response(response: Message, text: str, *, as_json: bool) -> None:
    """Print `response` if `as_json` is set, and otherwise the line `text`."""
    if as_json:
        print_json(response)
    else:
        print_result(text)


def render_table(headers: Sequence[str], rows: Iterable[Sequence[TableCell]]) -> Segments:
    """Render a borderless table. A header that starts with ">" aligns its column to the right.

    `rich.table.Table` takes a second for a thousand rows, and truncates numbers in a narrow pipe.
    """
    lines = [[(header.lstrip(">"), "bold") for header in headers]]
    lines += [[_normalise_cell(cell) for cell in row] for row in rows]
    widths = [max(cell_len(text) for text, _ in column) for column in zip(*lines, strict=True)]
    segments = []
    for line in lines:
        pending_spaces = 0  # written only before text, so that no line has trailing spaces
        for (text, style), width, header in zip(line, widths, headers, strict=True):
            padding = width - cell_len(text)
            left_padding = padding if header.startswith(">") else 0
            if text:
                segments.append(Segment(" " * (pending_spaces + left_padding)))
                segments.append(Segment(text, Style.parse(style) if style else None))
            pending_spaces = (padding - left_padding if text else pending_spaces + width) + _COLUMN_GAP
        segments.append(Segment.line())
    return Segments(segments)


def _normalise_cell(cell: TableCell) -> tuple[str, str]:
    text, style = (cell, "") if isinstance(cell, str) else cell
    return strip_control_characters(text), style


def format_enum(enum: ProtoEnum, number: int) -> str:
    """Return "wet freezing" for CAUSE_WET_FREEZING, and "" for the unspecified value."""
    return get_enum_name(enum, number).replace("_", " ")


def format_time(timestamp: Timestamp, zone: tzinfo | None = None, time_format: str = "%Y-%m-%d %H:%M %Z") -> str:
    """Format `timestamp` in `zone`, by default the network's or else this machine's. Return "" if it is unset."""
    if not timestamp.seconds:
        return ""
    return datetime.fromtimestamp(timestamp.seconds, UTC).astimezone(zone or get_display_zone()).strftime(time_format)


def format_clock(timestamp: Timestamp, zone: tzinfo | None = None, *, is_simulation: bool) -> str:
    """Format a fleet's current time, and mark a simulated clock as an exercise."""
    return format_time(timestamp, zone) + (" (exercise)" if is_simulation else "")


def format_weather_source(name: str, *, is_simulated: bool) -> str:
    """Mark a simulated weather source, unless its name does."""
    return f"{name} (simulated)" if is_simulated and name != "simulated" else name


def format_field(message: Message, field_name: str, format_spec: str = "z.1f") -> str:
    """Format a numeric field of `message`. Return "" if it is absent."""
    return format(getattr(message, field_name), format_spec) if message.HasField(field_name) else ""


def format_number(value: float, format_spec: str) -> str:
    """Format `value`. Return "" if it is NaN."""
    return "" if math.isnan(value) else format(value, format_spec)


def format_lead(lead_min: int) -> str:
    """Format a lead time as H:MM, or as "now" if it is 0."""
    return f"{lead_min // 60}:{lead_min % 60:02}" if lead_min else "now"


def format_duration(minutes: float) -> str:
    """Format a duration in minutes, in hours from 100 minutes, and in days from 2 days."""
    if minutes >= 2 * _MINUTES_PER_DAY:
        return f"{minutes / _MINUTES_PER_DAY:.0f} days"
    return f"{minutes:.0f} min" if minutes < 100 else f"{minutes / 60:.1f} h"


@contextmanager
def show_progress(label: str) -> Iterator[Callable[..., None]]:
    """Show a progress bar, and yield `report_progress(completed, total, step=None)`.

    If standard error is not a terminal, only print `label` once.
    """
    if not stderr_console.is_terminal:
        print_status(f"{label}...")
        yield lambda *_, **__: None
        return
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    with Progress(*columns, console=stderr_console, transient=True, refresh_per_second=5) as progress:
        task_id = progress.add_task(label, total=None)

        def report_progress(completed: float, total: float, step: str | None = None) -> None:
            description = f"{label}: {step}" if step else label
            progress.update(task_id, completed=completed, total=total or None, description=description)

        yield report_progress
