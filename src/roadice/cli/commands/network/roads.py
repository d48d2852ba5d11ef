"""`roadice roads`: import, list and remove roads."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from roadice.cli.commands.data.destination import open_destination
from roadice.cli.duty_options import RoadArgument
from roadice.cli.file_options import EncodingOption, FilesArgument
from roadice.cli.options import (
    DataDirectoryOption,
    JsonOption,
    ServerOption,
    StoreOption,
    declare_option,
    is_group_invocation,
)

if TYPE_CHECKING:
    from roadice.protos.roads_pb2 import ImportRoadsResponse

app = typer.Typer(help="Import, list and remove roads: lines, bridges, tunnels, cold spots and depots.")

_KINDS = "bridge, tunnel, portal, cold_spot, offset, depot or profile"


@app.callback(invoke_without_command=True)
def list_roads_by_default(
    context: typer.Context,
    data_directory: DataDirectoryOption = None,
    store_url: StoreOption = None,
    server: ServerOption = None,
    as_json: JsonOption = False,
) -> None:
    """Import, list and remove roads: lines, bridges, tunnels, cold spots and depots."""
    if is_group_invocation(context):
        list_roads(data_directory, store_url, server, as_json)


@app.command("list")
def list_roads(
    data_directory: DataDirectoryOption = None,
    store_url: StoreOption = None,
    server: ServerOption = None,
    as_json: JsonOption = False,
) -> None:
    """List each road that is imported or that a station names."""
    from roadice.cli.output import print_json, print_result, stdout_console
    from roadice.cli.roads.tables import render_roads
    from roadice.client import Client
    from roadice.cluster.tables.roads.network import ROADS, load_section_table
    from roadice.cluster.tables.stations import STATIONS
    from roadice.gateway.rpc.converters.roads import descriptions_to_proto
    from roadice.models.roads.review import describe_roads
    from roadice.protos.roads_pb2 import RoadList

    with open_destination(data_directory, store_url, server, create=False) as (destination, description):
        if isinstance(destination, Client):
            response = destination.list_roads()
        else:
            roads, stations = ROADS.get_all(destination).values(), STATIONS.get_all(destination).values()
            descriptions = describe_roads(load_section_table(destination), roads, stations)
            response = RoadList(roads=descriptions_to_proto(descriptions))
    if as_json:
        print_json(response)
    elif response.roads:
        stdout_console.print(render_roads(response.roads))
    else:
        print_result(f"There are no roads in {description}. Import some: roadice roads import FILE")


@app.command("import")
def import_road_files(
    files: FilesArgument,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show the result and the stations off their road, and store nothing.")
    ] = False,
    crs: Annotated[str | None, declare_option("--crs", "CRS", "Of the lines, such as EPSG:4490 or GCJ-02.")] = None,
    road: Annotated[str | None, declare_option("--road", "NAME", "The road of every line and row.")] = None,
    road_field: Annotated[str | None, declare_option("--road-field", "FIELD", "The field that names the road.")] = None,
    kind: Annotated[str | None, declare_option("--kind", "KIND", f"Of rows that state none: {_KINDS}.")] = None,
    layer: Annotated[str | None, declare_option("--layer", "NAME", "The layer of a GeoPackage.")] = None,
    encoding: EncodingOption = None,
    data_directory: DataDirectoryOption = None,
    store_url: StoreOption = None,
    server: ServerOption = None,
    as_json: JsonOption = False,
) -> None:
    """Import lines from GeoJSON, GeoPackages or shapefiles, and tables by chainage from CSV or Excel.

    For each road in the files, lines replace its stored lines, and rows replace its stored rows of the same kind.
    The destination is chosen as by `roadice import`.
    """
    from roadice.cli.output import print_json
    from roadice.client import Client
    from roadice.cluster.tables.journal import get_local_user
    from roadice.feeds.reader.file_discovery import list_files
    from roadice.feeds.roads.options import RoadFileOptions
    from roadice.feeds.roads.road_files import read_road_files
    from roadice.gateway.roads.registry import import_roads
    from roadice.gateway.rpc.converters.roads import import_result_to_proto, road_to_proto
    from roadice.models.roads.network import FeatureKind

    kind = kind and kind.lower().replace("-", "_")
    if kind and kind not in FeatureKind:
        raise typer.BadParameter(f"{kind!r} must be {_KINDS}", param_hint="--kind")
    paths: list[Path] = list_files(files)
    content = read_road_files(
        paths, RoadFileOptions(crs, road, road_field, FeatureKind(kind) if kind else None, layer, encoding)
    )
    with open_destination(data_directory, store_url, server, create=not dry_run) as (destination, description):
        if isinstance(destination, Client):
            response = destination.import_roads(map(road_to_proto, content.roads), dry_run=dry_run)
        else:
            result = import_roads(
                destination, content.roads, now=int(time.time()), user=get_local_user(), dry_run=dry_run
            )
            response = import_result_to_proto(result)
    response.warnings.extend(content.notes)
    if as_json:
        print_json(response)
    else:
        _print_import(response, description, dry_run=dry_run)


def _print_import(response: ImportRoadsResponse, destination: str, *, dry_run: bool) -> None:
    from roadice.cli.output import print_result, print_warnings, stdout_console
    from roadice.cli.roads.tables import render_findings, render_roads

    stdout_console.print(render_roads(response.roads))
    if response.findings:
        print_result(f"Stations that disagree with the lines: {len(response.findings):,}", "bold")
        stdout_console.print(render_findings(response.findings))
    print_warnings(response.warnings)
    off_road_count = sum(finding.problem == "off_road" for finding in response.findings)
    if 2 * off_road_count > sum(road.station_count for road in response.roads):
        print_warnings(["Most stations are off their road. Check --crs: lines from a Chinese web map are in GCJ-02."])
    counts = f"Roads: {len(response.roads):,}; sections: {sum(road.section_count for road in response.roads):,}."
    print_result(
        f"Dry run: nothing is stored in {destination}. {counts}" if dry_run else f"Stored in {destination}. {counts}"
    )


@app.command("remove")
def remove_imported_road(
    road: RoadArgument,
    part: Annotated[str, declare_option("--only", "PART", f"Only the lines, or the rows of one kind: {_KINDS}.")] = "",
    data_directory: DataDirectoryOption = None,
    store_url: StoreOption = None,
    server: ServerOption = None,
) -> None:
    """Remove what was imported for a road. Its stations stay, and straight lines between them stand in."""
    from roadice.cli.output import print_result
    from roadice.client import Client
    from roadice.cluster.tables.journal import get_local_user
    from roadice.gateway.roads.registry import remove_road

    part = part.lower().replace("-", "_")
    with open_destination(data_directory, store_url, server, create=False) as (destination, description):
        if isinstance(destination, Client):
            destination.remove_road(road, part)
        else:
            remove_road(destination, road, part, now=int(time.time()), user=get_local_user())
    print_result(f"Removed {f'the part {part!r} of ' if part else ''}{road} from {description}.")


def register_commands(root: typer.Typer) -> None:
    root.add_typer(app, name="roads")
