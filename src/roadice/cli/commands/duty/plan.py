"""`roadice plan`: show, accept and edit the treatment plan, and record runs against it."""

from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from roadice.cli.duty_options import DirectionChoice, OfficerOption, declare_kilometre_option
from roadice.cli.options import (
    MAX_INTEGER_OPTION,
    JsonOption,
    ServerOption,
    create_client,
    declare_option,
    declare_time_option,
    is_group_invocation,
)
from roadice.errors import InvalidError, PreconditionError

if TYPE_CHECKING:
    from roadice.client import Client
    from roadice.protos.plans_pb2 import AcceptedPlan, DepotPlan, TreatmentPlan

app = typer.Typer(help="Show, accept and edit the treatment plan. It is advice.")

_EDIT_HELP = (
    'Such as "item=3 rate=20". Other keys: action, from, to, pass, remove, material, applications, plough, start.'
)
DepotOption = Annotated[str, declare_option("--depot", "NAME", "The depot; - for the roads without one.")]
HoursOption = Annotated[int | None, typer.Option(min=1, max=48, help="The plan's length.  [default: to the morning]")]
NoteOption = Annotated[str | None, declare_option("--note", "TEXT", "A note for the crews and the journal.")]
DryRunOption = Annotated[bool, typer.Option("--dry-run", help="Show the result, and store nothing.")]
RevisionOption = Annotated[
    int | None, typer.Option(min=0, max=MAX_INTEGER_OPTION, help="Fail unless this is still the plan's revision.")
]


@app.callback(invoke_without_command=True)
def show_plan(
    context: typer.Context,
    depot: DepotOption = "",
    hours: HoursOption = None,
    proposal: Annotated[bool, typer.Option("--proposal", help="Show the proposal even if a plan is accepted.")] = False,
    as_json: JsonOption = False,
    server: ServerOption = None,
) -> None:
    """Show each depot's accepted plan, or else what the forecast suggests."""
    if not is_group_invocation(context):
        return
    from roadice.cli.output import format_clock, format_time, print_json, print_result
    from roadice.cli.plan_tables import print_accepted_plan, print_proposal

    with create_client(server) as client:
        plan = client.get_plan(depot, hours)
    if as_json:
        print_json(plan)
        return
    print_result(
        f"Treatment plan at {format_clock(plan.as_of, is_simulation=plan.exercise)}, to {format_time(plan.end)}"
    )
    for depot_plan in plan.depots:
        print_result("")
        if depot_plan.HasField("accepted") and not proposal:
            print_accepted_plan(depot_plan.accepted)
        if proposal or depot_plan.accepted.conflicts or not depot_plan.HasField("accepted"):
            print_proposal(depot_plan)
    print_result("")
    for text in (*_list_caveats(plan), plan.notice):
        print_result(text)


@app.command("accept")
def accept_plan(
    depot: DepotOption = "",
    edits: Annotated[list[str] | None, declare_option("--edit", "EDIT", _EDIT_HELP)] = None,
    file: Annotated[
        Path | None, declare_option("--file", "FILE", "Accept the proposal as `roadice plan --json` saved it.")
    ] = None,
    hours: HoursOption = None,
    note: NoteOption = None,
    replace: Annotated[bool, typer.Option("--replace", help="Replace a plan that is accepted and valid.")] = False,
    dry_run: DryRunOption = False,
    by: OfficerOption = "",
    as_json: JsonOption = False,
    server: ServerOption = None,
) -> None:
    """Accept a depot's proposal, with any edits, and send it to the depot's receivers."""
    from roadice.cli.plan_edits import parse_edit

    parsed_edits = list(map(parse_edit, edits or ()))
    with create_client(server) as client:
        proposal = _select_depot(_read_saved_plan(file) if file else client.get_plan(depot, hours), depot)
        if proposal.HasField("accepted") and not (proposal.accepted.conflicts or replace or dry_run):
            raise PreconditionError(
                f"{proposal.accepted.accepted_by} has already accepted plan {proposal.accepted.id}: "
                "change it with `roadice plan edit`, or pass --replace"
            )
        accepted = client.accept_plan(proposal, parsed_edits, hours=hours, note=note, by=by, dry_run=dry_run)
    _print_plan(accepted, as_json=as_json, is_dry_run=dry_run)


@app.command("edit")
def edit_plan(
    edits: Annotated[list[str], typer.Argument(metavar="EDIT...", help=_EDIT_HELP)],
    depot: DepotOption = "",
    note: NoteOption = None,
    revision: RevisionOption = None,
    dry_run: DryRunOption = False,
    by: OfficerOption = "",
    as_json: JsonOption = False,
    server: ServerOption = None,
) -> None:
    """Edit a depot's accepted plan."""
    from roadice.cli.plan_edits import parse_edit

    parsed_edits = list(map(parse_edit, edits))
    with create_client(server) as client:
        plan = _get_active_plan(client, depot, revision)
        plan = client.edit_plan(plan, parsed_edits, note=note, by=by, dry_run=dry_run)
    _print_plan(plan, as_json=as_json, is_dry_run=dry_run)


@app.command("keep")
def keep_plan(
    depot: DepotOption = "",
    note: NoteOption = None,
    revision: RevisionOption = None,
    by: OfficerOption = "",
    as_json: JsonOption = False,
    server: ServerOption = None,
) -> None:
    """Keep an accepted plan although the forecast has changed."""
    with create_client(server) as client:
        _print_plan(client.edit_plan(_get_active_plan(client, depot, revision), note=note, by=by), as_json=as_json)


@app.command("show")
def show_accepted_plan(
    plan_id: Annotated[str, typer.Argument(metavar="PLAN", help="Plan id, as the journal or a run gives it.")],
    revision: Annotated[int, typer.Option(min=0, max=MAX_INTEGER_OPTION, help="0 for the last.")] = 0,
    as_json: JsonOption = False,
    server: ServerOption = None,
) -> None:
    """Show a present or a past accepted plan."""
    with create_client(server) as client:
        _print_plan(client.get_accepted_plan(plan_id.partition("/")[0], revision), as_json=as_json)


@app.command("record")
def record_run(
    item: Annotated[int, typer.Argument(min=1, help="The item's number in the accepted plan.")],
    depot: DepotOption = "",
    pass_number: Annotated[int, typer.Option("--pass", min=1, help="The pass that supplies the defaults.")] = 1,
    from_km: Annotated[float | None, declare_kilometre_option("--from", "One end of what was treated")] = None,
    to_km: Annotated[float | None, declare_kilometre_option("--to", "Its other end")] = None,
    direction: Annotated[DirectionChoice | None, typer.Option(case_sensitive=False, help="The carriageway.")] = None,
    start: Annotated[datetime | None, declare_time_option("--start", "When it started; by default now.")] = None,
    material: Annotated[str, declare_option("--material", "NAME", "What was spread.")] = "",
    rate_g_m2: Annotated[float | None, declare_option("--rate", "G/M2", "Spread rate in g/m².")] = None,
    tonnes: Annotated[float | None, declare_option("--tonnes", "T", "Mass that was spread.")] = None,
    vehicle: Annotated[str, declare_option("--vehicle", "NAME", "The spreader.")] = "",
    by: OfficerOption = "",
    as_json: JsonOption = False,
    server: ServerOption = None,
) -> None:
    """Record a run against an item. Kilometres, direction, material and rate default to the planned ones."""
    from roadice.cli.commands.duty.runs import print_runs
    from roadice.cli.output import print_json, print_warnings
    from roadice.client.plans import build_planned_run
    from roadice.protos.alerts_pb2 import DIRECTION_UNSPECIFIED, Direction, NewSaltingRun

    actual = NewSaltingRun(
        from_km=from_km,
        to_km=to_km,
        direction=Direction.Value(f"DIRECTION_{direction.name}") if direction else DIRECTION_UNSPECIFIED,
        material=material,
        rate_g_m2=rate_g_m2,
        tonnes=tonnes,
        vehicle=vehicle,
    )
    with create_client(server) as client:
        run = build_planned_run(_get_active_plan(client, depot), item, pass_number, start)
        run.MergeFrom(actual)
        response = client.log_runs([run], by=by)
    if as_json:
        print_json(response.runs[0])
    else:
        print_runs(response.runs)
    print_warnings(["This run was already logged. For a further one, give its --start."] * response.repeated_count)


@app.command("table")
def print_table(
    file: Annotated[Path | None, typer.Argument(metavar="[FILE]", help="An agency's table to check.")] = None,
) -> None:
    """Print the default treatment table as TOML, or check an agency's own."""
    from roadice.cli.output import print_result
    from roadice.models.planning.table import load_table, read_default_text

    if file is None:
        typer.echo(read_default_text().encode(), nl=False)  # TOML is UTF-8 whatever the terminal's encoding
        return
    table = load_table(file)
    print_result(f"{file} is valid: {len(table.rule)} rules for {', '.join(table.materials_by_name)}.")


def _list_caveats(plan: TreatmentPlan) -> list[str]:
    caveats = ["The weather behind this plan is simulated."] * plan.simulated_weather
    if not plan.depots:
        caveats.append("No road has sections. Give the stations a road and a position, or run `roadice roads import`.")
    if station_ids := ", ".join(plan.unplanned_station_ids):
        caveats.append(f"These stations lack a road or a position, so no item covers them: {station_ids}.")
    if roads := ", ".join(plan.unposted_roads):
        caveats.append(f"Kilometres are measured from one end, not by posts, on {roads}.")
    return caveats


def _read_saved_plan(path: Path) -> TreatmentPlan:
    from google.protobuf.json_format import Parse, ParseError

    from roadice.protos.plans_pb2 import TreatmentPlan

    try:
        return Parse(path.read_text(encoding="utf-8-sig"), TreatmentPlan())
    except (ParseError, UnicodeError) as error:
        raise InvalidError(f"{path} is not the UTF-8 output of `roadice plan --json`: {str(error)[:200]}") from None


def _select_depot(plan: TreatmentPlan, name: str) -> DepotPlan:
    matches = [depot for depot in plan.depots if name.strip().casefold() in ("", depot.depot.casefold())]
    if len(matches) != 1:
        raise InvalidError(f"--depot must be one of: {', '.join(depot.depot for depot in plan.depots) or 'none'}")
    return matches[0]


def _get_active_plan(client: Client, depot: str, revision: int | None = None) -> AcceptedPlan:
    depot_plan = _select_depot(client.get_plan(depot), depot)
    if not depot_plan.HasField("accepted"):
        raise PreconditionError(f"depot {depot_plan.depot!r} has no accepted plan: run `roadice plan accept` first")
    if revision is not None:
        depot_plan.accepted.revision = revision
    return depot_plan.accepted


def _print_plan(plan: AcceptedPlan, *, as_json: bool, is_dry_run: bool = False) -> None:
    from roadice.cli.output import print_json, print_result
    from roadice.cli.plan_tables import print_accepted_plan

    if as_json:
        print_json(plan)
    else:
        print_accepted_plan(plan, is_dry_run=is_dry_run)
        print_result(plan.notice)


def register_commands(root: typer.Typer) -> None:
    root.add_typer(app, name="plan")
