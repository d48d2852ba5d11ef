"""`roadice weather`."""

import re
from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from roadice.cli.commands.data.destination import open_destination
from roadice.cli.file_options import DateOrderOption, EncodingOption, FilesArgument
from roadice.cli.options import (
    MAX_INTEGER_OPTION,
    DataDirectoryOption,
    JsonOption,
    ServerOption,
    StoreOption,
    create_client,
    declare_option,
    declare_time_option,
)

app = typer.Typer(help="Import weather forecasts, and show their age.", no_args_is_help=True)


@app.command("import")
def import_weather(
    files: FilesArgument,
    source: Annotated[
        str | None, declare_option("--source", "NAME", "Name of the source.  [default: from the files]")
    ] = None,
    run_at: Annotated[datetime | None, declare_time_option("--run-at", "Run time, for files that lack one.")] = None,
    delay_h: Annotated[
        float | None,
        typer.Option("--delay-h", min=0, max=48, metavar="HOURS", help="When an archive's runs became available."),
    ] = None,
    simulated: Annotated[bool, typer.Option("--simulated", help="Label the runs as simulated.")] = False,
    station_id: Annotated[str | None, declare_option("--station", "ID", "Station, for files with no position.")] = None,
    position: Annotated[str | None, declare_option("--position", "LAT,LON", "Position, for such files.")] = None,
    stations_path: Annotated[
        Path | None, declare_option("--stations", "FILE", "List of stations, besides the registered ones.")
    ] = None,
    columns: Annotated[
        list[str] | None, declare_option("--column", "NAME=HEADER", "A table's column, such as run_at=Issued.")
    ] = None,
    mapping: Annotated[str | None, declare_option("--mapping", "NAME", "A built-in mapping, or a TOML file.")] = None,
    timezone: Annotated[
        str | None, declare_option("--timezone", "ZONE", "Time zone of a table's times that have no offset.")
    ] = None,
    date_order: DateOrderOption = None,
    encoding: EncodingOption = None,
    temperature_unit: Annotated[
        str | None, declare_option("--temperature-unit", "UNIT", "Unit of temperatures whose header states none.")
    ] = None,
    data_directory: DataDirectoryOption = None,
    store_url: StoreOption = None,
    server: ServerOption = None,
    as_json: JsonOption = False,
) -> None:
    """Import GRIB, NetCDF, Open-Meteo or QWeather JSON, or tables, whether or not a fleet is running.

    The destination is --data-dir, --store or --server. Without these, it is the fleet on this machine's default
    port or, if there is none, the directory roadice-data.
    """
    from roadice.cli.weather.destinations import create_weather_destination
    from roadice.cli.weather.importing import import_files, print_import_result
    from roadice.feeds.reader.station_list import read_stations
    from roadice.feeds.schema.mapping import load_mapping
    from roadice.feeds.weather.context import WeatherOptions
    from roadice.feeds.weather.reader import list_weather_files

    loaded_mapping = load_mapping(
        mapping, timezone=timezone, date_order=date_order, encoding=encoding, temperature_unit=temperature_unit
    )
    options = WeatherOptions(
        mapping=loaded_mapping,
        columns=dict(map(_parse_column, columns or ())),
        source=source,
        run_at=int(run_at.timestamp()) if run_at else None,
        delay_s=None if delay_h is None else round(delay_h * 3600),
        simulated=simulated,
        station_id=station_id,
        position=_parse_position(position) if position else None,
    )
    paths, stations = list_weather_files(files), read_stations(stations_path, loaded_mapping) if stations_path else []
    with open_destination(data_directory, store_url, server, create=True) as (target, description):
        result = import_files(create_weather_destination(target), paths, stations, options)
    print_import_result(result, description, as_json=as_json)
    if result.errors or not result.responses:
        raise typer.Exit(1)


@app.command("list")
def list_runs(
    source: Annotated[str, declare_option("--source", "NAME", "Only this source.")] = "",
    limit: Annotated[
        int, typer.Option("--limit", min=0, max=MAX_INTEGER_OPTION, metavar="N", help="Number of runs; 0 for all.")
    ] = 20,
    as_json: JsonOption = False,
    server: ServerOption = None,
) -> None:
    """List the stored runs, newest first."""
    from roadice.cli.output import print_json
    from roadice.cli.weather.tables import print_runs

    with create_client(server) as client:
        response = client.list_weather_runs(source, limit)
        if as_json:
            print_json(response)
        else:
            print_runs(response.runs)


@app.command("status")
def show_weather_status(as_json: JsonOption = False, server: ServerOption = None) -> None:
    """Show the age of each source, and the state of the watched directory and the polled endpoints."""
    from roadice.cli.output import print_json, print_result
    from roadice.cli.weather.tables import describe_weather_status

    with create_client(server) as client:
        status = client.get_weather_status()
        if as_json:
            print_json(status)
        else:
            for line in describe_weather_status(status):
                print_result(line)


def _parse_column(text: str) -> tuple[str, str]:
    name, _, header = text.partition("=")
    if not header.strip():
        raise typer.BadParameter(f"{text!r} is not like air_temp_c=HEADER", param_hint="--column")
    return name.strip(), header.strip()


def _parse_position(text: str) -> tuple[float, float]:
    match = re.fullmatch(r" *([+-]?\d+(?:\.\d+)?) *[,，] *([+-]?\d+(?:\.\d+)?) *", text)
    if not match or abs(float(match[1])) > 90 or abs(float(match[2])) > 180:
        raise typer.BadParameter(f"{text!r} is not a latitude and a longitude like 39.9,116.4", param_hint="--position")
    return float(match[1]), float(match[2])


def register_commands(root: typer.Typer) -> None:
    root.add_typer(app, name="weather")
