"""`roadice notify`: test receivers and routes, and retry or drop undelivered messages."""

import os
import time
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated
from zoneinfo import ZoneInfo

import typer

from roadice.cli.options import JsonOption, ServerOption, create_client, declare_option, load_settings

if TYPE_CHECKING:
    from roadice.protos.notifications_pb2 import TestReceiversResponse

app = typer.Typer(help="Test receivers and routes, and retry or drop undelivered messages.", no_args_is_help=True)

IdsArgument = Annotated[list[str] | None, typer.Argument(metavar="[ID]...", help="Ids from `roadice notify list`.")]
AllOption = Annotated[bool, typer.Option("--all", help="Every delivery that is retrying, failed or unrouted.")]
AuthorOption = Annotated[str, declare_option("--by", "NAME", "Your name, unless the token has one.")]
FileOption = Annotated[
    Path | None, declare_option("--file", "FILE", "The notification file.  [default: ROADICE_NOTIFICATIONS]")
]


@app.command("test")
def probe_receivers(
    names: Annotated[list[str] | None, typer.Argument(metavar="[RECEIVER]...", help="By default all.")] = None,
    config_path: FileOption = None,
    as_json: JsonOption = False,
    server: ServerOption = None,
) -> None:
    """Send a test message to each receiver. The exit status is 1 if one fails.

    The server sends them, unless --file is given, or ROADICE_NOTIFICATIONS or ROADICE_WEBHOOKS is set and no server
    is named.
    """
    from roadice.cli.output import print_json, render_table, stdout_console

    has_local_receivers = os.environ.get("ROADICE_NOTIFICATIONS") or os.environ.get("ROADICE_WEBHOOKS")
    if config_path or (has_local_receivers and not server):
        response = _probe_locally(config_path, names or [])
    else:
        with create_client(server) as client:
            response = client.test_receivers(*names or [])
    if as_json:
        print_json(response)
    else:
        rows = (
            (result.receiver, result.type, (f"failed: {result.error}", "red") if result.error else ("sent", "green"))
            for result in response.results
        )
        stdout_console.print(render_table(("Receiver", "Type", "Result"), rows))
    if any(result.error for result in response.results):
        raise typer.Exit(1)


@app.command("routes")
def show_routes(
    road: Annotated[str, declare_option("--road", "ROAD", "The alert's road.")],
    local_time_text: Annotated[
        str, declare_option("--local-time", "TIME", "The time on the network's clocks, such as 2026-01-15T22:00.")
    ],
    depot: Annotated[str, declare_option("--depot", "DEPOT", "The alert's depot.  [default: none]")] = "",
    level: Annotated[str, declare_option("--level", "LEVEL", "red, orange or unknown.")] = "red",
    config_path: FileOption = None,
) -> None:
    """Check the notification file, and show whom an alert would reach. Nothing is sent."""
    from roadice.cli.output import render_table, stdout_console
    from roadice.gateway.notifications.routing.config_file import read_notification_config
    from roadice.gateway.notifications.routing.route_config import ALERT_TOPIC, MessageScope
    from roadice.gateway.notifications.routing.router import Router

    if level.lower() not in ("red", "orange", "unknown"):
        raise typer.BadParameter(f"{level!r} must be red, orange or unknown", param_hint="--level")
    if not (path := load_settings(notifications=config_path).notifications):
        raise typer.BadParameter("give a file, or set ROADICE_NOTIFICATIONS", param_hint="--file")
    scope = MessageScope(ALERT_TOPIC, (road,), (depot,), level.lower())
    rows = []
    for route in Router(read_notification_config(path)).match_routes(scope, datetime.fromisoformat(local_time_text)):
        receivers = ", ".join(route.to) or ("(the console only)" if route.name else "(nobody: no route matches)")
        rows.append((route.name or "(fallback)", "0", receivers))
        rows += [(route.name, str(step.after_min), ", ".join(step.to)) for step in route.escalate]
    stdout_console.print(render_table(("Route", ">After (min)", "Receivers"), rows))


@app.command("list")
def list_deliveries(as_json: JsonOption = False, server: ServerOption = None) -> None:
    """List the receivers, and the messages that have not been delivered."""
    from roadice.cli.output import format_enum, format_time, print_json, print_result, render_table, stdout_console

    with create_client(server) as client:
        response = client.list_deliveries()
        if as_json:
            print_json(response)
            return
        receiver_rows = [
            (item.name, item.type, format_time(item.delivered_at), str(item.waiting), str(item.failed))
            for item in response.receivers
        ]
        delivery_rows = [
            (
                item.id,
                format_time(item.queued_at),
                item.type,
                item.road,
                format_enum(item.Status, item.status),
                item.error,
            )
            for item in response.deliveries
        ]
    stdout_console.print(render_table(("Receiver", "Type", "Last delivery", ">Waiting", ">Failed"), receiver_rows))
    print_result(f"Undelivered messages: {response.total}")
    if delivery_rows:
        stdout_console.print(render_table(("Id", "Queued", "Message", "Road", "Status", "Error"), delivery_rows))


@app.command("retry")
def retry_deliveries(
    ids: IdsArgument = None,
    all_failed: AllOption = False,
    receiver: Annotated[str, declare_option("--to", "RECEIVER", "Send them to this receiver instead.")] = "",
    author: AuthorOption = "",
    server: ServerOption = None,
) -> None:
    """Attempt deliveries again now."""
    from roadice.cli.output import print_result

    with create_client(server) as client:
        count = client.retry_deliveries(*ids or [], all_failed=all_failed, receiver=receiver, by=author)
    print_result(f"Deliveries queued again: {count}")


@app.command("drop")
def drop_deliveries(
    ids: IdsArgument = None, all_failed: AllOption = False, author: AuthorOption = "", server: ServerOption = None
) -> None:
    """Delete deliveries without sending them. The journal records who did."""
    from roadice.cli.output import print_result

    with create_client(server) as client:
        count = client.drop_deliveries(*ids or [], all_failed=all_failed, by=author)
    print_result(f"Deliveries dropped: {count}")


def _probe_locally(config_path: Path | None, names: list[str]) -> TestReceiversResponse:
    from roadice.gateway.notifications.delivery.composition import MessageComposer
    from roadice.gateway.notifications.delivery.probes import send_test_messages
    from roadice.gateway.notifications.delivery.receivers import create_receivers
    from roadice.gateway.notifications.routing.config_file import read_notification_config
    from roadice.protos.notifications_pb2 import TestReceiversResponse

    settings = load_settings(notifications=config_path)
    config, zone = read_notification_config(settings.notifications), ZoneInfo(settings.network_timezone or "UTC")
    results = send_test_messages(
        create_receivers(settings, config),
        names,
        lambda receiver: MessageComposer(receiver.language, config.console_url, zone, is_simulation=False),
        int(time.time()),
    )
    return TestReceiversResponse(
        results=[
            TestReceiversResponse.Result(receiver=receiver.name, type=receiver.type, error=error)
            for receiver, error in results
        ]
    )


def register_commands(root: typer.Typer) -> None:
    root.add_typer(app, name="notify")
