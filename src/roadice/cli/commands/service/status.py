"""`roadice status`."""

import json
from collections.abc import Iterator
from typing import TYPE_CHECKING

import typer

from roadice.cli.options import JsonOption, ServerOption, create_client

if TYPE_CHECKING:
    from roadice.protos.operations_pb2 import StoreHealth


def show_status(as_json: JsonOption = False, server: ServerOption = None) -> None:
    """Show the state of the actors, the coordinator, the store, the model and the weather sources."""
    from roadice.cli.output import format_clock, print_result
    from roadice.cli.weather.tables import convert_to_dict, describe_weather_status

    with create_client(server) as client:
        status, weather, health = client.status(), client.get_weather_status(), client.get_store_health()
    if as_json:
        details = {"weather": convert_to_dict(weather), "store": convert_to_dict(health)}
        print(json.dumps(convert_to_dict(status) | details, indent=2))
        return
    has_heartbeat = status.HasField("coordinator_age_s")
    coordinator = f"last heartbeat {status.coordinator_age_s:.0f} s ago" if has_heartbeat else "not started yet"
    model = str(status.model_version or "none yet; fallback in use")
    if status.model_error:
        model = f"fallback in use, because {status.model_error}"
    print_result(
        f"roadice {status.release} at {client.address}, {format_clock(status.now, is_simulation=status.exercise)}"
    )
    print_result(f"Stations     {status.stations:,}, with capacity for {status.capacity:,}")
    print_result(f"Actors       {status.actors_ready} of {status.actors} ready; {status.actor_restarts} restarts")
    print_result(f"Coordinator  {coordinator}")
    print_result(f"Store        read {status.store_age_s:.0f} s ago")
    for line in _describe_store_health(health):
        print_result(f"{'':<13}{line}")
    print_result(f"Model        {model}")
    for index, line in enumerate(describe_weather_status(weather)):
        print_result(f"{'' if index else 'Weather':<13}{line}")


def _describe_store_health(health: StoreHealth) -> Iterator[str]:
    from roadice.cli.output import format_time

    if health.write_error:
        yield f"WRITES FAIL: {health.write_error}"
    if health.HasField("rolled_back_at"):
        yield f"ROLLED BACK: it came back with older data, {format_time(health.rolled_back_at)}"
    if health.damaged_count:
        yield f"DAMAGED RECORDS: {health.damaged_count:,}; run `roadice check`"
        yield from (f"  {description}" for description in health.damaged_records)


def register_commands(root: typer.Typer) -> None:
    root.command("status")(show_status)
