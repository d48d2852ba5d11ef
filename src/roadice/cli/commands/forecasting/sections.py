"""`roadice sections` and `roadice route`."""

from typing import Annotated

import typer

from roadice.cli.commands.forecasting.risk import LevelChoice, build_risk_filter
from roadice.cli.options import JsonOption, ServerOption, create_client, declare_option


def show_sections(
    road: Annotated[str | None, typer.Argument(metavar="[ROAD]", help="Only this road.")] = None,
    at_km: Annotated[str | None, declare_option("--at", "KM", "Show each hour at this chainage of ROAD.")] = None,
    from_km: Annotated[str | None, declare_option("--from", "KM", "From this chainage, as 123.45 or K123+450.")] = None,
    to_km: Annotated[str | None, declare_option("--to", "KM", "To this chainage.")] = None,
    direction: Annotated[str, declare_option("--direction", "NAME", "increasing, decreasing or both.")] = "both",
    area: Annotated[str | None, declare_option("--area", "S,W,N,E", "Only this bounding box, in degrees.")] = None,
    min_level: Annotated[
        LevelChoice | None,
        typer.Option("--level", case_sensitive=False, help="Only this level or higher, and UNKNOWN."),
    ] = None,
    show_each: Annotated[bool, typer.Option("--each", help="Do not merge adjoining sections of one level.")] = False,
    as_json: JsonOption = False,
    server: ServerOption = None,
) -> None:
    """Show the icing risk along the roads, including between stations.

    Adjoining sections of one level are merged, and show their worst values. 2 h, 6 h and 12 h are the probability that
    the road is slippery within that time. "Station, km" is the distance to the nearest working station.
    """
    from roadice.cli.output import format_clock, print_json, print_result, stdout_console
    from roadice.cli.roads.tables import render_section_hours, render_sections
    from roadice.models.domain.stretch import parse_chainage, parse_direction
    from roadice.protos.alerts_pb2 import Direction
    from roadice.protos.enums import get_enum_numbers

    if at_km and (from_km or to_km):
        raise typer.BadParameter("--at cannot be combined with --from or --to")
    if not road and (at_km or from_km or to_km or direction != "both"):
        raise typer.BadParameter("--at, --from, --to and --direction need ROAD")
    try:
        start_km, end_km = (parse_chainage(text) if text else None for text in (at_km or from_km, at_km or to_km))
        direction_number = get_enum_numbers(Direction)[parse_direction(direction)]
    except ValueError as error:
        raise typer.BadParameter(str(error)) from None
    risk_filter = build_risk_filter([road] if road else None, area, min_level)
    with create_client(server) as client:
        response = client.get_sections(
            risk_filter, from_km=start_km, to_km=end_km, direction=direction_number, include_hours=bool(at_km)
        )
    if as_json:
        print_json(response)
        return
    print_result(
        f"Sections at {format_clock(response.as_of, is_simulation=response.exercise)}: {len(response.sections):,}"
    )
    if at_km:
        for section in response.sections:
            stdout_console.print(render_sections([section], merge=False))
            if section.HasField("hourly"):
                stdout_console.print(render_section_hours(section.hourly))
    elif response.sections:
        stdout_console.print(render_sections(response.sections, merge=not show_each))


def show_route(
    legs: Annotated[
        list[str], typer.Argument(metavar="LEGS", help="In driving order: ROAD:FROM:TO, or ROAD for all of it.")
    ],
    depart: Annotated[
        str, declare_option("--depart", "TIME", "05:00 in the network's time zone, or ISO 8601.  [default: now]")
    ] = "",
    speed_kmh: Annotated[float | None, declare_option("--speed", "KM/H", "The mean speed.  [default: 70]")] = None,
    as_json: JsonOption = False,
    server: ServerOption = None,
) -> None:
    """Show what a route will be like when you pass each part of it.

    For example: roadice route G1:K120+000:K35+500 S2:0:48 --depart 05:00
    """
    from roadice.cli.output import format_clock, format_time, print_json, print_result, stdout_console
    from roadice.cli.roads.tables import DAY_TIME_FORMAT, render_route

    with create_client(server) as client:
        route = client.get_route(*legs, depart=depart, speed_kmh=speed_kmh)
    if as_json:
        print_json(route)
        return
    departure = format_clock(route.depart_at, is_simulation=route.exercise)
    print_result(f"Leaving {departure}, arriving {format_time(route.arrive_at, None, DAY_TIME_FORMAT)}.")
    totals = (
        f"{route.slippery_km:,.1f} km are likely to be slippery unless treated, and {route.unknown_km:,.1f} km unknown"
    )
    print_result(f"Of {route.length_km:,.1f} km, {totals}.", "bold")
    stdout_console.print(render_route(route.stretches))
    if route.slippery_km:
        clear_times = [other.depart_at for other in route.alternatives if not (other.slippery_km or other.unknown_km)]
        earlier = [time for time in clear_times if time.seconds < route.depart_at.seconds][-1:]
        later = [time for time in clear_times if time.seconds > route.depart_at.seconds][:1]
        times = " or ".join(format_time(time, None, DAY_TIME_FORMAT) for time in earlier + later)
        print_result(
            f"It is clear throughout if you leave {times}." if times else "No forecast hour is clear throughout."
        )


def register_commands(root: typer.Typer) -> None:
    root.command("sections")(show_sections)
    root.command("route")(show_route)
