"""`roadice risk`, `roadice forecast` and `roadice history`."""

from datetime import datetime
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from roadice.cli.options import (
    MAX_INTEGER_OPTION,
    JsonOption,
    ServerOption,
    StationArgument,
    create_client,
    declare_option,
    declare_time_option,
)

if TYPE_CHECKING:
    from roadice.client import Client
    from roadice.protos.risk_pb2 import RiskFilter


class LevelChoice(StrEnum):
    YELLOW = "yellow"
    ORANGE = "orange"
    RED = "red"


def show_risk(
    station_id: Annotated[str | None, typer.Argument(metavar="[STATION]", help="Show this station's forecast.")] = None,
    roads: Annotated[list[str] | None, declare_option("--road", "NAME", "Only this road. May be repeated.")] = None,
    area: Annotated[str | None, declare_option("--area", "S,W,N,E", "Only this bounding box, in degrees.")] = None,
    min_level: Annotated[
        LevelChoice | None,
        typer.Option("--level", case_sensitive=False, help="Only this level or higher, and UNKNOWN."),
    ] = None,
    limit: Annotated[
        int, typer.Option("--limit", min=0, max=MAX_INTEGER_OPTION, metavar="N", help="Only the N highest risks.")
    ] = 0,
    watch: Annotated[bool, typer.Option("--watch", help="Keep printing changes.")] = False,
    as_json: JsonOption = False,
    server: ServerOption = None,
) -> None:
    """Show the network's icing risk, highest first.

    The columns 2 h, 6 h and 12 h are the probability that the road is slippery within that time from now.
    "Risk from" is when that probability reaches the threshold or, beyond 12 hours, the first hour whose own does.
    ~ marks an estimated temperature.
    """
    if station_id is not None and (roads or area or min_level or limit or watch):
        raise typer.BadParameter("filters and --watch cannot be combined with STATION")
    if watch and limit:
        raise typer.BadParameter("--watch cannot be combined with --limit")
    risk_filter = build_risk_filter(roads, area, min_level)
    with create_client(server) as client:
        if station_id is not None:
            _print_forecast(client, station_id, as_json=as_json)
        elif watch:
            _print_risk_changes(client, risk_filter, as_json=as_json)
        else:
            _print_network_risk(client, risk_filter, limit, as_json=as_json)


def show_hourly_forecast(station_id: StationArgument, as_json: JsonOption = False, server: ServerOption = None) -> None:
    """Show a station's forecast for each hour: to 48 hours with a fresh weather run, and otherwise to 12.

    The probabilities are those during each hour, so they fall again in a thaw. Temperatures are at the hour's end.
    """
    from roadice.cli.output import print_json, stdout_console
    from roadice.cli.risk_tables import render_hourly_forecast

    with create_client(server) as client:
        forecast = client.forecast(station_id)
    if as_json:
        print_json(forecast)
    else:
        stdout_console.print(render_hourly_forecast(forecast))


def show_history(
    station_id: StationArgument,
    start: Annotated[
        datetime | None, declare_time_option("--start", "Start time; by default a day before the end.")
    ] = None,
    end: Annotated[datetime | None, declare_time_option("--end", "End time; by default the last reading.")] = None,
    as_json: JsonOption = False,
    server: ServerOption = None,
) -> None:
    """Show a station's raw readings, with their quality-control flags."""
    from roadice.cli.history_output import print_history

    with create_client(server) as client:
        print_history(client, station_id, start, end, as_json=as_json)


def build_risk_filter(roads: list[str] | None, area: str | None, min_level: LevelChoice | None) -> RiskFilter:
    from roadice.protos.enums import get_enum_numbers
    from roadice.protos.risk_pb2 import Level, RiskFilter

    risk_filter = RiskFilter(roads=roads, min_level=get_enum_numbers(Level)[min_level or "clear"])
    if area:
        bounds = risk_filter.area
        try:
            bounds.south, bounds.west, bounds.north, bounds.east = map(float, area.split(","))
        except ValueError:
            message = f"expected four numbers such as 54,23.5,55.2,26, got {area!r}"
            raise typer.BadParameter(message, param_hint="--area") from None
    return risk_filter


def _print_forecast(client: Client, station_id: str, *, as_json: bool) -> None:
    from roadice.cli.baseline_tables import print_baseline_predictions
    from roadice.cli.output import print_json, stdout_console
    from roadice.cli.risk_tables import render_forecast

    forecast = client.forecast(station_id)
    if as_json:
        print_json(forecast)
    else:
        stdout_console.print(render_forecast(forecast))
        print_baseline_predictions(forecast)


def _print_risk_changes(client: Client, risk_filter: RiskFilter, *, as_json: bool) -> None:
    from roadice.cli.output import print_json, stdout_console
    from roadice.cli.risk_tables import render_network_risk

    for changes in client.watch(risk_filter):
        if as_json:
            print_json(changes, one_line=True)
        elif changes.stations:
            stdout_console.print(render_network_risk(changes), "")


def _print_network_risk(client: Client, risk_filter: RiskFilter, limit: int, *, as_json: bool) -> None:
    from roadice.cli.output import print_json, stdout_console
    from roadice.cli.risk_tables import render_network_risk

    if as_json:
        print_json(client.risk(risk_filter, limit))
    else:  # the title counts all stations, so the limit is applied locally
        stdout_console.print(render_network_risk(client.risk(risk_filter), max_rows=limit or None))


def register_commands(root: typer.Typer) -> None:
    root.command("risk")(show_risk)
    root.command("forecast")(show_hourly_forecast)
    root.command("history")(show_history)
