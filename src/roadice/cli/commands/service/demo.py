"""`roadice demo`."""

import math
import os
import threading
import webbrowser
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Annotated
from zoneinfo import ZoneInfo

import typer

from roadice.cli.options import (
    GrpcPortOption,
    HttpPortOption,
    JsonOption,
    RuleFileOption,
    WebhooksOption,
    declare_option,
)
from roadice.interrupts import wait_for_interrupt

TRAINING_EFFORT = 0.25
MAX_ACTOR_COUNT = 48
HISTORY_STATION_DAYS = 2000  # shared among the stations, so that the training time varies little with their number
MIN_HISTORY_DAYS = 4
MAX_HISTORY_DAYS = 21
STEP_S = 15 * 60
WARNING_LEAD_S = 90 * 60  # before the simulator's start time, at which the first roads freeze
TIMEZONE = "Asia/Shanghai"


def run_demo(
    once: Annotated[bool, typer.Option("--once", help="Print the risk table and exit.")] = False,
    station_count: Annotated[
        int, typer.Option("--size", min=1, max=10_000, metavar="N", help="Number of stations.")
    ] = 24,
    seed: Annotated[
        int, typer.Option("--seed", min=0, metavar="N", help="Random seed of the network and its weather.")
    ] = 0,
    speed: Annotated[float, typer.Option("--speed", min=1, metavar="X", help="Multiple of real time.")] = 120,
    stations_per_actor: Annotated[
        int | None,
        declare_option("--stations-per-actor", "N", f"[default: the fewest for at most {MAX_ACTOR_COUNT} actors]"),
    ] = None,
    grpc_port: GrpcPortOption = None,
    http_port: HttpPortOption = None,
    open_browser: Annotated[
        bool, typer.Option("--browser/--no-browser", help="Open the console, if there is a display.")
    ] = True,
    webhooks: WebhooksOption = None,
    notifications_path: Annotated[
        Path | None,
        typer.Option("--notifications", metavar="FILE", help="Send exercise messages by this TOML file's routes."),
    ] = None,
    rules_path: RuleFileOption = None,
    as_json: JsonOption = False,
) -> None:
    """Run a simulated road network on a winter evening before ice forms."""
    from roadice.cli.output import print_json, print_status, stdout_console
    from roadice.cli.risk_tables import render_network_risk
    from roadice.cli.simulation import (
        print_addresses,
        run_simulation,
        slice_readings,
        start_forecasting,
        store_weather_runs,
        stream_readings,
    )
    from roadice.feeds.roads.simulated_roads import simulate_roads
    from roadice.feeds.simulator.network import simulate_network
    from roadice.gateway.roads.registry import import_roads
    from roadice.gateway.services.station_registry import ConflictPolicy

    if as_json and not once:
        raise typer.BadParameter("--json requires --once")
    zone = ZoneInfo(TIMEZONE)
    print_status(f"A simulated network of {station_count} stations. None of its readings or weather are real.", "bold")
    with run_simulation(
        None,
        webhooks=webhooks or (),
        notifications=notifications_path,
        rules=rules_path,
        network_timezone=TIMEZONE,
        stations_per_actor=stations_per_actor or math.ceil(station_count / MAX_ACTOR_COUNT),
        training_effort=TRAINING_EFFORT,
        training_nice=0,
        grpc_port=0 if once and grpc_port is None else grpc_port,
        http_port=0 if once and http_port is None else http_port,
    ) as (service, client):
        history_days = min(MAX_HISTORY_DAYS, max(MIN_HISTORY_DAYS, HISTORY_STATION_DAYS / station_count))
        network = simulate_network(station_count, seed, days=history_days, weather_runs=True)
        start_time = network.start_time - WARNING_LEAD_S
        service.gateway.register_stations(network.stations, ConflictPolicy.FAIL)
        service.gateway.apply_write(import_roads, simulate_roads(network.stations, seed), now=start_time, user=None)
        store_weather_runs(service, network.weather_runs)
        service.advance_clock(0, slice_readings(network.readings, 0, start_time))
        start_forecasting(service, client, start_time)
        if once:
            if as_json:
                print_json(client.risk())
            else:
                stdout_console.print(render_network_risk(client.risk(), zone))
            return
        service.gateway.alert_service.mark_stations_reporting()
        print_addresses(service)
        if open_browser and stdout_console.is_terminal and os.environ.keys() & {"DISPLAY", "WAYLAND_DISPLAY"}:
            threading.Thread(target=webbrowser.open, args=[service.addresses.http], daemon=True).start()
        end_time = max(int(readings.times[-1]) for readings in network.readings.values())
        steps = pairwise(range(start_time, end_time + 1, STEP_S))
        with suppress(KeyboardInterrupt):
            stream_readings(service, client, network.readings, steps, speed, zone)
            print_status("The simulation has ended, and its clock is stopped. Press Ctrl-C to exit.")
            wait_for_interrupt()


def register_commands(root: typer.Typer) -> None:
    root.command("demo")(run_demo)
