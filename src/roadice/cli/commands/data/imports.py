"""`roadice imports`: the records of imports, their undo, and the state of the feeds."""

import time
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from roadice.cli.commands.data.destination import open_destination
from roadice.cli.options import (
    MAX_INTEGER_OPTION,
    DataDirectoryOption,
    JsonOption,
    ServerOption,
    StoreOption,
    create_client,
    declare_option,
)

if TYPE_CHECKING:
    from datetime import tzinfo

    from roadice.cli.output import TableCell
    from roadice.protos.imports_pb2 import ImportInfo

app = typer.Typer(help="List and undo imports, and show the feeds.", no_args_is_help=True)

_IMPORT_HEADERS = (">ID", "Time", "State", "By", ">Readings", ">Changed", "From", "To", "Stations", "Source")


class KindChoice(StrEnum):
    FILES = "files"
    WATCH = "watch"
    POLL = "poll"
    API = "api"


@app.command("list")
def list_imports(
    kind: Annotated[KindChoice | None, typer.Option("--kind", help="Only this kind of source.")] = None,
    feed: Annotated[str, declare_option("--feed", "NAME", "Only the batches of this feed.")] = "",
    limit: Annotated[int, typer.Option("--limit", min=1, max=1000, metavar="N", help="Number of imports.")] = 30,
    before_id: Annotated[
        int | None, typer.Option("--before", min=1, max=MAX_INTEGER_OPTION, metavar="ID", help="Only earlier imports.")
    ] = None,
    data_directory: DataDirectoryOption = None,
    store_url: StoreOption = None,
    server: ServerOption = None,
    as_json: JsonOption = False,
) -> None:
    """List the imports of files and the batches of feeds, newest first. The destination is that of `import`."""
    from roadice.cli.output import print_json, print_result, render_table, stdout_console
    from roadice.client import Client

    with open_destination(data_directory, store_url, server, create=False) as (target, description):
        if isinstance(target, Client):
            page, zone = target.list_imports(limit, before_id or 0, kind or "", feed), None
        else:
            from roadice.cluster.tables.imports import records
            from roadice.cluster.tables.network import get_network_zone
            from roadice.gateway.rpc.converters.imports import import_page_to_proto

            source_kind = records.SourceKind(kind) if kind else None
            page = import_page_to_proto(*records.list_imports(target, limit, before_id, source_kind, feed))
            zone = get_network_zone(target)
    if as_json:
        print_json(page)
        return
    if page.imports:
        stdout_console.print(render_table(_IMPORT_HEADERS, (_format_import(item, zone) for item in page.imports)))
    else:
        print_result(f"No import was found in {description}.")
    if page.next_before_id:
        print_result(f"For earlier ones, add --before {page.next_before_id}.")


@app.command("undo")
def undo_imports(
    import_ids: Annotated[
        list[int], typer.Argument(metavar="ID...", min=1, max=MAX_INTEGER_OPTION, help="From `imports list`.")
    ],
    data_directory: DataDirectoryOption = None,
    store_url: StoreOption = None,
    server: ServerOption = None,
    as_json: JsonOption = False,
) -> None:
    """Remove what imports wrote, as if they had never happened. If this is interrupted, run it again."""
    from roadice.cli.output import print_json, print_result
    from roadice.client import Client

    with open_destination(data_directory, store_url, server, create=False) as (target, description):
        for import_id in import_ids:
            if isinstance(target, Client):
                message = target.undo_import(import_id)
            else:
                from roadice.cluster.tables.journal import get_local_user
                from roadice.gateway.imports.undo import undo_import
                from roadice.gateway.rpc.converters.imports import import_to_proto

                message = import_to_proto(undo_import(target, import_id, int(time.time()), get_local_user()))
            if as_json:
                print_json(message, one_line=len(import_ids) > 1)
            else:
                summary = f"{_format_source(message)}; {message.reading_count:,} readings"
                print_result(f"Import {import_id} ({summary}) is undone in {description}.")


@app.command("feeds")
def list_feeds(server: ServerOption = None, as_json: JsonOption = False) -> None:
    """List the watched directories and polled URLs, with their newest readings and refused files."""
    from roadice.cli.output import format_enum, format_time, print_json, print_result, render_table, stdout_console
    from roadice.protos.imports_pb2 import ImportSourceKind

    with create_client(server) as client:
        response = client.list_feeds()
    if as_json:
        print_json(response)
        return
    rows = (
        (
            feed.name,
            format_enum(ImportSourceKind, feed.kind),
            format_time(feed.newest_reading_at),
            str(feed.refused_file_count),
            ("stopped" if feed.stopped else feed.error, "bold red"),
        )
        for feed in response.feeds
    )
    stdout_console.print(render_table(("Feed", "Kind", "Newest reading", ">Refused files", "Error"), rows))
    for feed in response.feeds:
        for file in feed.refused_files:
            print_result(f"{feed.name}: {file.path}: {file.reason}")
    for day in response.damaged_days:
        print_result(f"The readings of station {day.station_id} for {day.date} (UTC) are damaged: import them again.")


def _format_source(message: ImportInfo) -> str:
    from roadice.cli.output import format_enum
    from roadice.protos.imports_pb2 import ImportSourceKind

    kind = format_enum(ImportSourceKind, message.kind)
    return ": ".join(filter(None, [f"{kind} {message.feed}".strip(), message.description]))


def _format_import(message: ImportInfo, zone: tzinfo | None) -> list[TableCell]:
    from roadice.cli.output import format_enum, format_field, format_time

    station_count = len(message.station_ids)
    stations = ", ".join(message.station_ids) if station_count <= 3 else str(station_count)
    return [
        str(message.id),
        format_time(message.started_at, zone),
        (format_enum(message.State, message.state), "" if message.state == message.STATE_COMPLETE else "yellow"),
        message.user,
        f"{message.reading_count:,}",
        format_field(message, "changed_value_count", ","),
        format_time(message.first_reading_at, zone, "%Y-%m-%d %H:%M"),
        format_time(message.last_reading_at, zone, "%Y-%m-%d %H:%M"),
        stations or ("over 20" if message.reading_count else ""),
        _format_source(message),  # last, since a list of files is wider than a terminal
    ]


def register_commands(root: typer.Typer) -> None:
    root.add_typer(app, name="imports")
