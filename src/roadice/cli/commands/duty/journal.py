"""`roadice journal` and `roadice look-back`."""

from datetime import datetime
from itertools import islice
from typing import TYPE_CHECKING, Annotated

import typer

from roadice.cli.options import (
    MAX_INTEGER_OPTION,
    JsonOption,
    ServerOption,
    StationArgument,
    create_client,
    declare_option,
    declare_time_option,
)

if TYPE_CHECKING:
    from roadice.protos.record_pb2 import JournalEntry

MAX_LISTED_STATIONS = 6


def show_journal(
    start: Annotated[datetime | None, declare_time_option("--start", "By default 24 hours before the end.")] = None,
    end: Annotated[datetime | None, declare_time_option("--end", "Included; by default now.")] = None,
    road: Annotated[str, declare_option("--road", "NAME", "Only this road. A part of its name is enough.")] = "",
    station_id: Annotated[str, declare_option("--station", "ID", "Only the entries that concern this station.")] = "",
    event_types: Annotated[
        list[str] | None, declare_option("--event", "TYPE", "Only this type, such as raised. May be repeated.")
    ] = None,
    limit: Annotated[
        int, typer.Option("--limit", min=0, max=MAX_INTEGER_OPTION, metavar="N", help="Only the N latest entries.")
    ] = 0,
    as_json: JsonOption = False,
    server: ServerOption = None,
) -> None:
    """Show who did what and when, oldest first: alerts, salting runs, imports, and changes to stations and settings.

    A name in parentheses was typed, and not authenticated.
    """
    from roadice.cli.output import format_time, print_json, print_result, render_table, stdout_console
    from roadice.protos.record_pb2 import ListJournalResponse

    with create_client(server) as client:
        matches = client.iterate_journal(start, end, road=road, station_id=station_id, event_types=event_types or ())
        entries = list(islice(matches, limit or None))[::-1]
    if as_json:
        print_json(ListJournalResponse(entries=entries))
    elif entries:
        rows = (
            (format_time(entry.at), entry.event_type, entry.road, _describe_author(entry), _describe_entry(entry))
            for entry in entries
        )
        stdout_console.print(render_table(("Time", "Event", "Road", "By", "Details"), rows))
    else:
        print_result("No entry matches.")


def show_past_forecast(
    station_id: StationArgument,
    at: Annotated[datetime, declare_time_option("--at", "The time to look back at.")],
    hourly: Annotated[bool, typer.Option("--hourly", help="Show the state of the road during each hour.")] = False,
    as_json: JsonOption = False,
    server: ServerOption = None,
) -> None:
    """Show exactly what was served for a station at a past time."""
    from roadice.cli.output import format_time, print_json, print_result, print_warnings, stdout_console
    from roadice.cli.risk_tables import render_forecast, render_hourly_forecast

    with create_client(server) as client:
        past = client.look_back(station_id, at)
    if not past.exact:
        print_warnings(["The archive does not cover that time, so this may differ from what was served."])
    if as_json:
        print_json(past)
        return
    stdout_console.print((render_hourly_forecast if hourly else render_forecast)(past.forecast))
    station = past.forecast.risk.station
    position = "No position" if station.position_unknown else f"Position {station.latitude}, {station.longitude}"
    print_result(f"{position}. Threshold {past.threshold * 100:g}%. Stale after {past.stale_after_min} min.")
    if past.HasField("served_at"):
        print_result(f"Served since {format_time(past.served_at, time_format='%Y-%m-%d %H:%M:%S %Z')}.")


def _describe_author(entry: JournalEntry) -> str:
    is_unverified = entry.author and entry.author != entry.user
    return f"{entry.user} ({entry.author})".strip() if is_unverified else entry.user


def _describe_entry(entry: JournalEntry) -> str:
    parts = [*_describe_subject(entry), entry.cancellation_reason, entry.detail]
    for key, value in sorted(entry.details.items()):
        earlier = f"{_format_value(entry.previous[key])} -> " if key in entry.previous else ""
        parts.append(f"{key}: {earlier}{_format_value(value)}")
    omitted_count = len(entry.station_ids) - MAX_LISTED_STATIONS
    parts.append(", ".join(entry.station_ids[:MAX_LISTED_STATIONS]))
    parts.append(f"{omitted_count} more stations" if omitted_count > 0 else "")
    return "; ".join(filter(None, parts))


def _describe_subject(entry: JournalEntry) -> list[str]:
    """Describe the entry's alert or salting run."""
    if entry.HasField("alert"):
        return [entry.alert.text["en"].summary]
    run = entry.run
    tonnes = f"{run.tonnes:g} t" if run.HasField("tonnes") else ""
    return [run.location.get("en", ""), run.material, tonnes, run.vehicle, run.note]


def _format_value(value: object) -> str:
    """Format a value of a Struct, in which every number is a float."""
    return "none" if value is None else f"{value:.12g}" if isinstance(value, float) else str(value)


def register_commands(root: typer.Typer) -> None:
    root.command("journal")(show_journal)
    root.command("look-back")(show_past_forecast)
