"""`roadice alerts`: list and acknowledge the open alerts."""

from typing import TYPE_CHECKING, Annotated

import typer

from roadice.cli.duty_options import OfficerOption, RoadArgument, RoadFilterOption
from roadice.cli.options import JsonOption, ServerOption, create_client, is_group_invocation

if TYPE_CHECKING:
    from roadice.protos.alerts_pb2 import Alert

app = typer.Typer(help="List and acknowledge alerts, and set a road's response time.")


@app.callback(invoke_without_command=True)
def list_alerts(
    context: typer.Context, road: RoadFilterOption = "", as_json: JsonOption = False, server: ServerOption = None
) -> None:
    """List the open alerts with their kilometres, most urgent first."""
    if not is_group_invocation(context):
        return
    from roadice.cli.output import format_clock, print_json, print_result

    with create_client(server) as client:
        response = client.list_alerts(road)
    if as_json:
        print_json(response)
        return
    clock = format_clock(response.as_of, is_simulation=response.exercise)
    print_result(f"Open alerts at {clock}: {len(response.alerts) or 'none'}")
    for alert in response.alerts:
        _print_alert(alert)


@app.command("acknowledge")
def acknowledge_alert(
    alert_id: Annotated[str, typer.Argument(metavar="ALERT", help="Alert id, as `roadice alerts` lists it.")],
    by: OfficerOption = "",
    as_json: JsonOption = False,
    server: ServerOption = None,
) -> None:
    """Acknowledge an open alert, and show it as it was acknowledged."""
    from roadice.cli.output import print_json

    with create_client(server) as client:
        alert = client.acknowledge_alert(alert_id, by=by)
    if as_json:
        print_json(alert)
    else:
        _print_alert(alert)


@app.command("response-time")
def set_response_time(
    road: RoadArgument,
    minutes: Annotated[int, typer.Argument(min=0, max=300, help="From the decision until the road is salted.")],
    by: OfficerOption = "",
    server: ServerOption = None,
) -> None:
    """Set a road's response time, from which its salting deadlines are computed."""
    from roadice.cli.output import print_result

    with create_client(server) as client:
        response = client.set_response_time(road, minutes, by=by)
    print_result(f"The response time of {response.road} is {response.minutes} min.")


def _print_alert(alert: Alert) -> None:
    from roadice.cli.output import format_enum, format_time, print_result, render_table, stdout_console
    from roadice.protos.alerts_pb2 import Alert

    text, status = alert.text["en"], format_enum(Alert.Status, alert.status)
    if alert.status == Alert.STATUS_ACKNOWLEDGED:
        status += f" by {alert.acknowledged_by}"
    print_result("")
    print_result(text.headline, "bold")
    print_result(f"{alert.id}, raised {format_time(alert.raised_at)}, {status}. {text.instruction}.")
    if alert.fallback:
        print_result("No trained model is behind this forecast.", "yellow")
    rows = [(item.position["en"], item.condition["en"], ", ".join(item.depots)) for item in alert.stretches]
    stdout_console.print(render_table(("Where", "State", "Depot"), rows))


def register_commands(root: typer.Typer) -> None:
    root.add_typer(app, name="alerts")
