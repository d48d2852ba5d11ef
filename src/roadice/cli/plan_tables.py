"""A treatment plan as text."""

from collections.abc import Iterator, Sequence

from google.protobuf.timestamp_pb2 import Timestamp

from roadice.cli.output import (
    TableCell,
    format_enum,
    format_field,
    format_time,
    print_result,
    render_table,
    stdout_console,
)
from roadice.models.domain.stretch import format_chainage
from roadice.protos import alerts_pb2
from roadice.protos import plans_pb2 as pb

_HEADERS = (
    *(">Item", "Road", "Stretch", "Direction", "Action", ">In 12 h", "Why", "Leave by", "Start"),
    *("Material", ">g/m²", ">Tonnes", ">Loads", "Notes"),
)
_ACTION_STYLES = {pb.PLAN_ACTION_TREAT: "bold", pb.PLAN_ACTION_PATROL: "magenta", pb.PLAN_ACTION_REVIEW: "yellow"}


def format_stretch(start_km: float, end_km: float) -> str:
    """Format a range of kilometres as chainage."""
    return f"{format_chainage(start_km)} to {format_chainage(end_km)}"


def print_proposal(depot: pb.DepotPlan) -> None:
    """Print what the present forecast suggests for a depot."""
    print_result(f"{_describe_depot(depot.depot)}: proposal", "bold")
    _print_items(depot.items, depot.totals)


def print_accepted_plan(plan: pb.AcceptedPlan, *, is_dry_run: bool = False) -> None:
    """Print an accepted plan, with its conflicts and its recorded runs."""
    status = f"plan {plan.id}, revision {plan.revision}, accepted by {plan.accepted_by} {format_time(plan.accepted_at)}"
    print_result(f"{_describe_depot(plan.depot)}: {'dry run, nothing stored' if is_dry_run else status}", "bold")
    if plan.note:
        print_result(f"Note: {plan.note}")
    if plan.conflicts:
        print_result(f"No longer valid since {format_time(plan.invalidated_at)}: accept, edit or keep it.", "bold red")
    for conflict in plan.conflicts:
        onset = f" from {_format_day_time(conflict.due_at)}" if conflict.HasField("due_at") else ""
        kind = format_enum(pb.AcceptedPlan.Conflict.Kind, conflict.kind)
        print_result(f"  {conflict.road} {format_stretch(conflict.start_km, conflict.end_km)}: {kind}{onset}", "red")
    _print_items(plan.items, plan.totals)
    for run in plan.runs:
        stretch = format_stretch(run.from_km, run.to_km) if run.HasField("from_km") else "the whole road"
        print_result(f"Item {run.item_number}: run at {_format_day_time(run.start)} on {stretch} {run.vehicle}".strip())


def _describe_depot(name: str) -> str:
    return "Roads without a depot (-)" if name == "-" else f"Depot {name}"


def _format_day_time(timestamp: Timestamp) -> str:
    return format_time(timestamp, time_format="%a %H:%M")


def _print_items(items: Sequence[pb.PlanItem], totals: pb.PlanTotals) -> None:
    stdout_console.print(render_table(_HEADERS, (row for item in items for row in _list_rows(item))))
    materials = ", ".join(f"{tonnes:.1f} t of {name}" for name, tonnes in sorted(totals.tonnes_by_material.items()))
    print_result(
        f"Treat {totals.treat_km:.1f} km, patrol {totals.patrol_km:.1f} km, review {totals.review_km:.1f} km."
        + (f" {materials}. Truck loads: {totals.load_count}." if materials else "")
    )


def _list_rows(item: pb.PlanItem) -> Iterator[list[TableCell]]:
    cells: list[TableCell] = [
        str(item.number),
        item.road,
        format_stretch(item.start_km, item.end_km),
        format_enum(alerts_pb2.Direction, item.direction),
        (format_enum(pb.PlanAction, item.action), _ACTION_STYLES.get(item.action, "")),
        format_field(item, "probability", ".1%"),
    ]
    notes = ["edited"] if item.is_edited else []
    if item.HasField("forecast_ends_at"):
        notes.append(f"forecast ends {_format_day_time(item.forecast_ends_at)}")
    if not item.passes:
        reason = format_enum(pb.PlanItem.Reason, item.reason)
        reason = f"unknown: {reason}" if item.reason == pb.PlanItem.REASON_NO_FORECAST else reason
        yield [*cells, reason, "", "", "", "", "", "", ", ".join(notes)]
    for number, planned in enumerate(item.passes, start=1):
        temp = f", {planned.surface_temp_c:z.1f} °C" if planned.HasField("surface_temp_c") else ""
        count = f"{planned.application_count} x " if planned.application_count > 1 else ""
        window = dict.fromkeys(
            format_time(time, time_format="%H:%M") for time in (planned.start_from, planned.start_by)
        )
        pass_notes = [*["plough"] * planned.plough, *(format_enum(pb.PlanPass.Note, note) for note in planned.notes)]
        yield [
            *(cells if number == 1 else ["", "", "", "", f"pass {number}", ""]),
            f"{format_enum(pb.PlanPass.Hazard, planned.hazard)} {_format_day_time(planned.due_at)}{temp}",
            *(_format_day_time(planned.leave_by), "-".join(window), planned.material),
            *(f"{count}{planned.rate_g_m2:g}", f"{planned.tonnes:.1f}", str(planned.load_count)),
            ", ".join(pass_notes + notes * (number == 1)),
        ]
