"""`roadice runs import`: log the runs in spreaders' logs."""

from collections.abc import Iterator, Sequence
from itertools import batched
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from roadice.cli.commands.duty.runs import app
from roadice.cli.duty_options import OfficerOption
from roadice.cli.file_options import DateOrderOption, EncodingOption
from roadice.cli.options import JsonOption, ServerOption, create_client, declare_option
from roadice.errors import RoadiceError

if TYPE_CHECKING:
    from roadice.feeds.treatments.headers import LogRole
    from roadice.feeds.treatments.spreader_log import SpreaderLog
    from roadice.protos.plans_pb2 import ImportRunsRequest, ImportRunsResponse

# Each request stays below gRPC's 4 MiB.
RUNS_PER_REQUEST = 2000
FIXES_PER_REQUEST = 100_000
MAX_LISTED_RUNS = 50
_HEADERS = ("Start", "Road", "Stretch", "Direction", "Material", ">g/m²", ">Tonnes", "Vehicle")


@app.command("import")
def import_runs(
    files: Annotated[list[Path], typer.Argument(metavar="FILES", help="Tables of runs, or GPS tracks with a rate.")],
    columns: Annotated[
        list[str] | None, declare_option("--column", "ROLE=HEADER", "Name a column whose header is not known.")
    ] = None,
    vehicle: Annotated[str, declare_option("--vehicle", "NAME", "The spreader, for rows that name none.")] = "",
    both_directions: Annotated[
        bool, typer.Option("--both-directions", help="One trip of a track covers the road's whole width.")
    ] = False,
    is_gcj02: Annotated[bool, typer.Option("--gcj02", help="Positions are GCJ-02, as on Chinese maps.")] = False,
    timezone: Annotated[str | None, declare_option("--timezone", "ZONE", "Zone of times without an offset.")] = None,
    date_order: DateOrderOption = None,
    encoding: EncodingOption = None,
    decimal: Annotated[
        str | None, declare_option("--decimal", "MARK", "Decimal mark of numbers such as 1,234.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="List the new runs, and store nothing.")] = False,
    by: OfficerOption = "",
    as_json: JsonOption = False,
    server: ServerOption = None,
) -> None:
    """Import runs from spreaders' logs. Those that are already logged are skipped, so it is safe to repeat."""
    from roadice.cli.output import print_json, print_warnings
    from roadice.feeds.schema.mapping import load_mapping
    from roadice.feeds.treatments.spreader_log import read_spreader_log
    from roadice.protos.plans_pb2 import ImportRunsResponse

    mapping = load_mapping(timezone=timezone, date_order=date_order, encoding=encoding, decimal=decimal)
    named_headers = _parse_column_options(columns or ())
    logs = [read_spreader_log(path, mapping, named_headers, vehicle, is_gcj02=is_gcj02) for path in files]
    requests = [
        (path, request)
        for path, log in zip(files, logs, strict=True)
        for request in _build_requests(log, both_directions=both_directions)
    ]
    print_warnings(f"{path}: {note}" for path, log in zip(files, logs, strict=True) for note in log.notes)
    with create_client(server) as client:
        for is_dry_run in (True,) if dry_run else (True, False):  # an invalid request must precede every write
            total = ImportRunsResponse()
            for path, request in requests:
                try:
                    response = client.import_runs(request.runs, request.tracks, by=by, dry_run=is_dry_run)
                except RoadiceError as error:
                    raise type(error)(f"{path}: {error}") from None
                total.new_runs.extend(response.new_runs)
                total.repeated_count += response.repeated_count
                total.spreading_fix_count += response.spreading_fix_count
                total.unmatched_fix_count += response.unmatched_fix_count
    if as_json:
        print_json(total)
    else:
        _print_summary(total, is_dry_run=dry_run)
    if total.unmatched_fix_count:
        print_warnings(
            [
                f"{total.unmatched_fix_count:,} of {total.spreading_fix_count:,} fixes with salt are on no road. "
                "Check that the roads' lines are imported, and whether the track needs --gcj02."
            ]
        )


def _parse_column_options(options: Sequence[str]) -> dict[LogRole, str]:
    from roadice.feeds.treatments.headers import LogRole

    named_headers = {}
    for option in options:
        role, _, header = option.partition("=")
        if role not in LogRole or not header:
            message = f"{option!r} must be ROLE=HEADER, with one of the roles {', '.join(LogRole)}"
            raise typer.BadParameter(message, param_hint="--column")
        named_headers[LogRole(role)] = header
    return named_headers


def _build_requests(log: SpreaderLog, *, both_directions: bool) -> Iterator[ImportRunsRequest]:
    from google.protobuf.timestamp_pb2 import Timestamp

    from roadice.protos.alerts_pb2 import NewSaltingRun
    from roadice.protos.plans_pb2 import ImportRunsRequest, SpreaderTrack

    for runs in batched(log.runs, RUNS_PER_REQUEST, strict=False):
        request = ImportRunsRequest()
        for run in runs:
            converted: dict[str, Any] = {
                "start": Timestamp(seconds=run.start),
                "direction": f"DIRECTION_{run.direction.name}",
            }
            request.runs.append(NewSaltingRun(**vars(run) | converted))
        yield request
    for track in log.tracks:
        for start in range(0, len(track.times), FIXES_PER_REQUEST):
            rows = slice(start, start + FIXES_PER_REQUEST + 1)  # the shared fix keeps the step between two requests
            message = SpreaderTrack(
                vehicle=track.vehicle,
                material=track.material,
                times=track.times[rows].tolist(),
                latitudes=track.latitudes[rows].tolist(),
                longitudes=track.longitudes[rows].tolist(),
                rates_g_m2=track.rates_g_m2[rows].tolist(),
                both_directions=both_directions,
            )
            yield ImportRunsRequest(tracks=[message])


def _print_summary(response: ImportRunsResponse, *, is_dry_run: bool) -> None:
    from roadice.cli.output import format_enum, format_field, format_time, print_result, render_table, stdout_console
    from roadice.cli.plan_tables import format_stretch
    from roadice.protos.alerts_pb2 import Direction

    rows = [
        (
            *(format_time(run.start), run.road),
            format_stretch(run.from_km, run.to_km) if run.HasField("from_km") else "whole road",
            *(format_enum(Direction, run.direction), run.material),
            *(format_field(run, "rate_g_m2", "g"), format_field(run, "tonnes", "g"), run.vehicle),
        )
        for run in response.new_runs[:MAX_LISTED_RUNS]
    ]
    if rows:
        stdout_console.print(render_table(_HEADERS, rows))
    outcome = "Dry run. New runs" if is_dry_run else "Runs logged"
    listed = f" (the first {len(rows)} are listed)" if len(rows) < len(response.new_runs) else ""
    print_result(f"{outcome}: {len(response.new_runs):,}{listed}. Already logged: {response.repeated_count:,}.")


def register_commands(_: typer.Typer) -> None:
    """Importing this module has added its command to the group `runs`."""
