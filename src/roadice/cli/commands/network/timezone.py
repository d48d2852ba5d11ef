"""`roadice timezone`."""

from typing import Annotated

import typer

from roadice.cli.options import JsonOption, ServerOption, create_client


def show_or_set_timezone(
    name: Annotated[str | None, typer.Argument(metavar="[ZONE]", help="Set this zone, such as Asia/Shanghai.")] = None,
    as_json: JsonOption = False,
    server: ServerOption = None,
) -> None:
    """Show or set the network's time zone, which pages, messages, reports and commands display."""
    from roadice.cli.output import print_response
    from roadice.protos.network_pb2 import NetworkTimezone

    with create_client(server) as client:
        current_name = client.get_timezone() if name is None else client.set_timezone(name)
    text = current_name or "The network has no time zone, so it uses UTC. Set one: roadice timezone Asia/Shanghai"
    print_response(NetworkTimezone(name=current_name), text, as_json=as_json)


def register_commands(root: typer.Typer) -> None:
    root.command("timezone")(show_or_set_timezone)
