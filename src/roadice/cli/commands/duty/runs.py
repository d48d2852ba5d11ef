"""`roadice runs`: list, log and withdraw salting runs."""

from collections.abc import Iterable
from datetime import datetime
from typing import TYPE_CHECKING, Annotated

import typer

from roadice.cli.duty_options import (
    DirectionChoice,
    OfficerOption,
    RoadArgument,
    RoadFilterOption,
    declare_kilometre_option,
)
from roadice.cli.options import (
    JsonOption,
    ServerOption,
    create_client,
    declare_option,
    declare_time_option,
    is_group_invocation,
)

if TYPE_CHECKING:
    from roadice.protos.alerts_pb2 import SaltingRun

app = typer.Typer(help="List, log and withdraw salting runs.")

_HEADERS = ("Run", "Start", "Road", "Stretch", "Material", ">g/m²", ">Tonnes", "Vehicle", "By", "Status")


@app.callback(invoke_without_command=True)
def list_runs(
    context: typer.Context,
    start: Annotated[datetime | None, declare_time_option("--start", "List the runs that started since.")] = None,
    end: Annotated[datetime | None, declare_time_option("--end", "List the runs that started until.")] = None,
    road: RoadFilterOption = "",
    as_json: JsonOption = False,
    server: ServerOption = None,
) -> None:
    """List the active salting runs or, with --start or --end, all those of a period."""
    if not is_group_invocation(context):
        return
    from roadice.cli.output import print_json, print_result

    with create_client(server) as client:
        response = client.list_runs(start, end, road)
    if as_json:
        print_json(response)
    elif response.runs:
        print_runs(response.runs)
    else:
        print_result("No run started in this period." if start or end else "No run is active. --start lists past runs.")


@app.command("log")
def log_run(
    road: RoadArgument,
    from_km: Annotated[float | None, declare_kilometre_option("--from", "One end of the stretch")] = None,
    to_km: Annotated[float | None, declare_kilometre_option("--to", "Its other end")] = None,
    direction: Annotated[
        DirectionChoice, typer.Option(case_sensitive=False, help="The carriageway, by its kilometres.")
    ] = DirectionChoice.BOTH,
    start: Annotated[datetime | None, declare_time_option("--start", "When it started; by default now.")] = None,
    hours: Annotated[float | None, declare_option("--hours", "H", "How long it suppresses the ice alert.")] = None,
    material: Annotated[
        str, declare_option("--material", "NAME", "dry_salt, prewetted_salt, brine, salt_abrasive or another name.")
    ] = "",
    rate_g_m2: Annotated[float | None, declare_option("--rate", "G/M2", "Spread rate in g/m².")] = None,
    tonnes: Annotated[float | None, declare_option("--tonnes", "T", "Mass that was spread.")] = None,
    vehicle: Annotated[str, declare_option("--vehicle", "NAME", "The spreader.")] = "",
    plan_id: Annotated[str, declare_option("--plan", "ID", "The plan item that it carries out.")] = "",
    note: Annotated[str, declare_option("--note", "TEXT", "A note for the journal.")] = "",
    request_id: Annotated[str, declare_option("--request-id", "ID", "A repetition with this id logs nothing.")] = "",
    by: OfficerOption = "",
    as_json: JsonOption = False,
    server: ServerOption = None,
) -> None:
    """Log a run on a whole road or on a stretch. Repeating the command does not log it twice."""
    from roadice.cli.output import print_json, print_warnings
    from roadice.client.connection import to_timestamp
    from roadice.protos import alerts_pb2 as pb

    new_run = pb.NewSaltingRun(
        road=road,
        start=to_timestamp(start),
        hours=hours,
        direction=pb.Direction.Value(f"DIRECTION_{direction.name}"),
        from_km=from_km,
        to_km=to_km,
        material=material,
        rate_g_m2=rate_g_m2,
        tonnes=tonnes,
        vehicle=vehicle,
        plan_id=plan_id,
        note=note,
        request_id=request_id,
    )
    with create_client(server) as client:
        response = client.log_runs([new_run], by=by)
    [run] = response.runs
    if as_json:
        print_json(run)
    else:
        print_runs([run])
    if response.repeated_count:
        print_warnings(["This run was already logged."])
    elif run.status != pb.RUN_STATUS_ACTIVE:
        print_warnings(["This run is recorded, but suppresses no alert: it has ended or been cut short."])


@app.command("withdraw")
def withdraw_run(
    run_id: Annotated[str, typer.Argument(metavar="RUN", help="Run id, as `roadice runs` lists it.")],
    by: OfficerOption = "",
    as_json: JsonOption = False,
    server: ServerOption = None,
) -> None:
    """Withdraw an active or a past run that was logged by mistake."""
    from roadice.cli.output import print_json

    with create_client(server) as client:
        run = client.withdraw_run(run_id, by=by)
    if as_json:
        print_json(run)
    else:
        print_runs([run])


def print_runs(runs: Iterable[SaltingRun]) -> None:
    """Print `runs` as a table."""
    from roadice.cli.output import format_enum, format_field, format_time, render_table, stdout_console
    from roadice.protos.alerts_pb2 import RUN_STATUS_ACTIVE, RunStatus

    rows = (
        (
            *(run.id, format_time(run.start), run.road, run.location["en"], run.material),
            *(format_field(run, "rate_g_m2", "g"), format_field(run, "tonnes", "g"), run.vehicle, run.by),
            f"active until {format_time(run.quiet_until)}"
            if run.status == RUN_STATUS_ACTIVE
            else format_enum(RunStatus, run.status),
        )
        for run in runs
    )
    stdout_console.print(render_table(_HEADERS, rows))


def register_commands(root: typer.Typer) -> None:
    root.add_typer(app, name="runs")
