"""`roadice onboard`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from roadice.cli.file_options import EncodingOption, FileOptions
from roadice.cli.options import JsonOption, ServerOption, create_client, declare_option
from roadice.cli.station_options import (
    DepotOption,
    DirectionOption,
    HeightOption,
    KilometreOption,
    LatitudeOption,
    LongitudeOption,
    NameOption,
    PortalOption,
    RoadOption,
    StructureOption,
    build_station_message,
)
from roadice.errors import PreconditionError

if TYPE_CHECKING:
    from roadice.protos.stations_pb2 import OnboardStationsResponse


def onboard_stations(
    station_id: Annotated[str | None, typer.Argument(metavar="[STATION]", help="Id of the new station.")] = None,
    latitude: LatitudeOption = None,
    longitude: LongitudeOption = None,
    name: NameOption = None,
    road: RoadOption = None,
    kilometre: KilometreOption = None,
    height_m: HeightOption = None,
    structure: StructureOption = None,
    is_portal: PortalOption = None,
    direction: DirectionOption = None,
    depot: DepotOption = None,
    stations_path: Annotated[
        Path | None, declare_option("--stations", "FILE", "Station list, in place of STATION.")
    ] = None,
    mapping: Annotated[str | None, declare_option("--mapping", "NAME", "Mapping of the station list.")] = None,
    encoding: EncodingOption = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show the donors and the expected error.")] = False,
    accept_warnings: Annotated[
        bool, typer.Option("--accept-doubts", help="Add the stations despite validation warnings.")
    ] = False,
    as_json: JsonOption = False,
    server: ServerOption = None,
) -> None:
    """Add stations to the running fleet. Each starts from the parameters of similar stations, its donors."""
    from roadice.cli.output import print_json, print_result

    fields = {"name": name, "road": road, "kilometre": kilometre, "height_m": height_m}
    fields |= {"latitude": latitude, "longitude": longitude}
    fields |= {"is_portal": is_portal, "direction": direction, "depot": depot}
    if stations_path and all(value is None for value in (station_id, structure, *fields.values())):
        from roadice.gateway.rpc.converters.stations import station_to_proto

        options = FileOptions(stations=stations_path, mapping=mapping, encoding=encoding)
        stations = list(map(station_to_proto, options.listed_stations))
    elif station_id is not None and latitude is not None and longitude is not None and not stations_path:
        stations = [build_station_message(station_id, structure, **fields)]
    else:
        raise typer.BadParameter("give either STATION with --latitude and --longitude, or --stations FILE")
    with create_client(server) as client:
        response = client.onboard(stations, dry_run=dry_run, accept_doubts=accept_warnings)
    if as_json:
        print_json(response)
    else:
        _print_previews(response)
        if response.added:
            print_result("Added. Forecasts start with the first readings.")
        elif dry_run:
            print_result("Dry run: nothing was added.")
    if not (response.added or dry_run):
        raise PreconditionError(
            "nothing was added. Resolve the validation warnings, or override them with --accept-doubts"
        )


def _print_previews(response: OnboardStationsResponse) -> None:
    from roadice.cli.output import print_result
    from roadice.cli.risk_tables import format_donors

    for preview in response.previews:
        errors = ", ".join(f"{error.mae_c:.1f} °C at {error.lead_min / 60:g} h" for error in preview.expected_errors)
        print_result(f"{preview.station.id} {preview.station.name}".strip(), "bold")
        print_result(f"  Donors: {format_donors(preview.donors) or 'none'}")
        if preview.HasField("physics"):
            physics = preview.physics
            print_result(
                f"  Site physics: absorptivity {physics.absorptivity:.2f}, sky view {physics.sky_view:.2f}, "
                f"thermal inertia {physics.inertia:.2f}"
            )
        print_result(f"  Expected MAE: {errors or 'unknown (no trained model, or no donor in reach)'}")
        for warning in preview.doubts:
            print_result(f"  ! {warning}", "yellow")


def register_commands(root: typer.Typer) -> None:
    root.command("onboard")(onboard_stations)
