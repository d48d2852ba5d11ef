"""`roadice stations`: the station registry, and sensor health."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Annotated

import typer

from roadice.cli.options import (
    JsonOption,
    ServerOption,
    StationArgument,
    create_client,
    declare_time_option,
    is_group_invocation,
)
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

if TYPE_CHECKING:
    from roadice.protos.stations_pb2 import StationStatus

app = typer.Typer(help="List, update, rename and retire stations, and mute their sensors.")

QuantityArgument = Annotated[str, typer.Argument(metavar="QUANTITY", help="Such as surface_temp_c or air_temp_c.")]

_STATION_HEADERS = ("Station", "Name", "Road", ">km", "Structure")
_STATUS_HEADERS = ("Last reading", "Health", "Sensor faults", "Basis", "Donors")


@app.callback(invoke_without_command=True)
def list_stations(
    context: typer.Context,
    only_unhealthy: Annotated[
        bool, typer.Option("--unhealthy", help="Only stations that are unhealthy or have an outage.")
    ] = False,
    as_json: JsonOption = False,
    server: ServerOption = None,
) -> None:
    """List the stations with their health."""
    if not is_group_invocation(context):
        return
    from roadice.cli.output import print_json, print_result
    from roadice.protos.stations_pb2 import HEALTH_OK

    with create_client(server) as client:
        response = client.stations()
    if only_unhealthy:
        unhealthy = [status for status in response.stations if status.health != HEALTH_OK or status.outages]
        del response.stations[:]
        response.stations.extend(unhealthy)
    if as_json:
        print_json(response)
        return
    _print_station_table(response.stations)
    if response.retired_ids:
        print_result(f"Retired: {', '.join(response.retired_ids)}")
    if response.unregistered_ids:
        print_result(f"Readings kept, but no position: {', '.join(response.unregistered_ids)}")


@app.command("update")
def update_station(
    station_id: StationArgument,
    name: NameOption = None,
    road: RoadOption = None,
    kilometre: KilometreOption = None,
    latitude: LatitudeOption = None,
    longitude: LongitudeOption = None,
    height_m: HeightOption = None,
    structure: StructureOption = None,
    is_portal: PortalOption = None,
    direction: DirectionOption = None,
    depot: DepotOption = None,
    changed_at: Annotated[
        datetime | None,
        declare_time_option("--at", "When the station moved or its structure changed; its site is then trained anew."),
    ] = None,
    accept_doubts: Annotated[
        bool, typer.Option("--accept-doubts", help="Accept a position that looks like a mistake.")
    ] = False,
    as_json: JsonOption = False,
    server: ServerOption = None,
) -> None:
    """Update a station's details. The past keeps the old ones."""
    from roadice.cli.output import print_response

    fields = {"name": name, "road": road, "kilometre": kilometre, "height_m": height_m}
    fields |= {"latitude": latitude, "longitude": longitude}
    fields |= {"is_portal": is_portal, "direction": direction, "depot": depot}
    update_mask = [field_name for field_name, value in (fields | {"structure": structure}).items() if value is not None]
    if not update_mask:
        raise typer.BadParameter("give at least one field to update, such as --structure bridge")
    with create_client(server) as client:
        message = build_station_message(station_id, structure, **fields)
        station = client.update_station(message, update_mask, changed_at=changed_at, accept_doubts=accept_doubts)
    print_response(station, f"Station {station.id} is updated.", as_json=as_json)


@app.command("rename")
def rename_station(
    station_id: StationArgument,
    new_id: Annotated[str, typer.Argument(metavar="NEW_ID", help="The id from now on.")],
    as_json: JsonOption = False,
    server: ServerOption = None,
) -> None:
    """Change a station's id, with its history. Readings sent under the old id go to the new one."""
    from roadice.cli.output import print_response

    with create_client(server) as client:
        station = client.rename_station(station_id, new_id)
    print_response(station, f"Station {station_id} is now {station.id}.", as_json=as_json)


@app.command("versions")
def list_versions(station_id: StationArgument, as_json: JsonOption = False, server: ServerOption = None) -> None:
    """List each version of a station's details, with its date."""
    from roadice.cli.output import format_enum, format_field, format_time, print_json, render_table, stdout_console
    from roadice.protos.stations_pb2 import Structure

    with create_client(server) as client:
        history = client.get_station_history(station_id)
    if as_json:
        print_json(history)
        return
    rows = (
        (
            format_time(version.valid_from),
            version.station.id or "(retired)",
            version.station.name,
            version.station.road,
            format_field(version.station, "kilometre"),
            format_enum(Structure, version.station.structure),
            format_field(version.station, "latitude", ".5f"),
            format_field(version.station, "longitude", ".5f"),
            format_field(version.station, "height_m", ".0f"),
        )
        for version in history.versions
    )
    stdout_console.print(render_table(("From", *_STATION_HEADERS, ">Latitude", ">Longitude", ">Height"), rows))


@app.command("renew")
def renew_station(
    station_id: StationArgument,
    renewed_at: Annotated[datetime | None, declare_time_option("--at", "Time of the change; by default now.")] = None,
    as_json: JsonOption = False,
    server: ServerOption = None,
) -> None:
    """Record a resurfacing or a new sensor, so that the station's site parameters are trained again."""
    from roadice.cli.output import print_response

    with create_client(server) as client:
        update = build_station_message(station_id)
        update.renewed_at.seconds = int(renewed_at.timestamp()) if renewed_at else client.status().now.seconds
        station = client.update(update)
    print_response(station, f"Station {station.id} is reset to its donors' parameters.", as_json=as_json)


@app.command("retire")
def retire_station(station_id: StationArgument, as_json: JsonOption = False, server: ServerOption = None) -> None:
    """Stop forecasting for a station. Its readings are kept, and `roadice onboard` reactivates it."""
    from roadice.cli.output import print_response

    with create_client(server) as client:
        station = client.retire(station_id)
    print_response(station, f"Station {station.id} is retired.", as_json=as_json)


@app.command("mute")
def mute_sensor(
    station_id: StationArgument,
    quantity: QuantityArgument,
    start: Annotated[
        datetime | None, declare_time_option("--start", "By default 65 minutes before its latest reading.")
    ] = None,
    end: Annotated[datetime | None, declare_time_option("--end", "By default until it is unmuted.")] = None,
    as_json: JsonOption = False,
    server: ServerOption = None,
) -> None:
    """Exclude a sensor from forecasts, from training and from its neighbours' inputs."""
    from roadice.cli.output import print_response

    with create_client(server) as client:
        status = client.mute(station_id, quantity, start, end)
    print_response(status, f"{quantity} of station {station_id} is muted.", as_json=as_json)


@app.command("unmute")
def unmute_sensor(
    station_id: StationArgument, quantity: QuantityArgument, as_json: JsonOption = False, server: ServerOption = None
) -> None:
    """Use a muted sensor again, from now on."""
    from roadice.cli.output import print_response

    with create_client(server) as client:
        status = client.unmute(station_id, quantity)
    print_response(status, f"{quantity} of station {station_id} is unmuted from now on.", as_json=as_json)


@app.command("delete-mute")
def delete_mute(
    station_id: StationArgument,
    quantity: QuantityArgument,
    start: Annotated[datetime | None, declare_time_option("--start", "The mute's start, if there are several.")] = None,
    as_json: JsonOption = False,
    server: ServerOption = None,
) -> None:
    """Delete a mistaken mute, even one that has ended, so that its readings are used again."""
    from roadice.cli.output import print_response

    with create_client(server) as client:
        status = client.delete_mute(station_id, quantity, start)
    print_response(status, f"The mute of {quantity} of station {station_id} is deleted.", as_json=as_json)


def _print_station_table(statuses: Sequence[StationStatus]) -> None:
    from roadice.cli.output import format_enum, format_field, format_time, render_table, stdout_console
    from roadice.cli.risk_tables import format_donors, format_faults
    from roadice.protos.stations_pb2 import BASIS_OWN, HEALTH_OK, Basis, Health, Structure

    depot_headers = ["Depot"] if any(status.station.depot for status in statuses) else []
    rows: Iterable[Sequence[str | tuple[str, str]]] = (
        (
            status.station.id,
            status.station.name,
            f"{status.station.road} {status.station.direction}".strip(),
            format_field(status.station, "kilometre"),
            format_enum(Structure, status.station.structure) + (", portal" if status.station.is_portal else ""),
            *([status.station.depot] if depot_headers else []),
            format_time(status.last_reading_at),
            (format_enum(Health, status.health), "green" if status.health == HEALTH_OK else "bold red"),
            ", ".join(format_faults([*status.sensors_out, *status.outages])),
            format_enum(Basis, status.basis),
            "" if status.basis == BASIS_OWN else format_donors(status.donors),
        )
        for status in statuses
    )
    stdout_console.print(render_table((*_STATION_HEADERS, *depot_headers, *_STATUS_HEADERS), rows))


def register_commands(root: typer.Typer) -> None:
    root.add_typer(app, name="stations")
