"""`roadice replay`."""

import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from roadice.cli.file_options import FileOptions, FilesArgument, add_file_options
from roadice.cli.options import (
    GrpcPortOption,
    HttpPortOption,
    NetworkTimezoneOption,
    RuleFileOption,
    StationsPerActorOption,
    check_time_range,
    declare_option,
    declare_time_option,
)
from roadice.errors import InvalidError
from roadice.interrupts import wait_for_interrupt

if TYPE_CHECKING:
    from roadice.feeds.reader.batch_builder import ImportBatch
    from roadice.models.domain.readings import Readings
    from roadice.models.domain.station import Station
    from roadice.runtime import Service

_MAX_END_OFFSET_S = 86400


@add_file_options
def replay_readings(
    files: FilesArgument,
    start: Annotated[
        datetime, declare_time_option("--start", "Train on the readings up to this time, and stream the rest.")
    ],
    end: Annotated[datetime | None, declare_time_option("--end", "End time; by default the last reading.")] = None,
    speed: Annotated[
        float, typer.Option("--speed", min=0, metavar="X", help="Multiple of real time; 0 for as fast as possible.")
    ] = 900,
    step_min: Annotated[
        int, typer.Option("--step-min", min=1, max=60, metavar="N", help="Minutes between forecast rounds.")
    ] = 15,
    weather_paths: Annotated[
        list[Path] | None, declare_option("--weather", "PATH", "Weather runs: a file or a directory. Repeatable.")
    ] = None,
    keep_serving: Annotated[bool, typer.Option("--hold", help="Keep serving after the end.")] = False,
    data_directory: Annotated[
        Path | None, declare_option("--data-dir", "DIR", "Keep the store in this empty directory.")
    ] = None,
    stations_per_actor: StationsPerActorOption = None,
    grpc_port: GrpcPortOption = None,
    http_port: HttpPortOption = None,
    network_timezone: NetworkTimezoneOption = None,
    rules_path: RuleFileOption = None,
    *,
    options: FileOptions,
) -> None:
    """Stream recorded readings through a real fleet on a simulated clock."""
    from roadice.cli.simulation import print_addresses, run_simulation, start_forecasting, stream_readings
    from roadice.feeds.reader.file_discovery import list_files

    if end is not None:
        check_time_range(start, end)
    stations, files = options.listed_stations, list_files(files)
    with run_simulation(
        data_directory,
        stations_per_actor=stations_per_actor,
        network_timezone=options.resolve_network_timezone(network_timezone),
        rules=rules_path,
        grpc_port=grpc_port,
        http_port=http_port,
    ) as (service, client):
        pending_readings = _import_history(service, stations, options.read_batches(files), start)
        if weather_paths:
            _import_weather(service, weather_paths, options)
        start_time, step_s = int(start.timestamp()), 60 * step_min
        start_forecasting(service, client, start_time)
        print_addresses(service)
        end_time = int(end.timestamp()) if end else _find_end_time(pending_readings.values())
        step_times = [start_time, *range(start_time - start_time % step_s + step_s, end_time, step_s), end_time]
        with suppress(KeyboardInterrupt):
            stream_readings(service, client, pending_readings, pairwise(step_times), speed, service.gateway.cache.zone)
            if keep_serving:
                wait_for_interrupt()


def _import_history(
    service: Service, stations: Sequence[Station], batches: Iterable[ImportBatch], start: datetime
) -> dict[str, Readings]:
    """Store the stations and the readings up to `start`, and return the later readings by station id."""
    from roadice.cli.output import print_status, print_warnings
    from roadice.cli.simulation import slice_readings
    from roadice.gateway.services.station_registry import register_unpositioned_stations
    from roadice.importer import StoreDestination, import_batches
    from roadice.models.domain.readings import merge_readings

    start_time = int(start.timestamp())
    pending_chunks: dict[str, list[Readings]] = {}

    def split_batches() -> Iterator[ImportBatch]:
        for batch in batches:
            for station_id, readings in batch.readings.items():
                pending_chunks.setdefault(station_id, []).append(readings[readings.times > start_time])
            yield replace(batch, readings=slice_readings(batch.readings, 0, start_time))

    destination = StoreDestination(service.gateway.store, int(time.time()))
    result = import_batches(destination, stations, split_batches())
    pending = {
        station_id: merged for station_id, chunks in pending_chunks.items() if len(merged := merge_readings(chunks))
    }
    # This includes the stations whose first reading follows `start`, which the import has not seen.
    register_unpositioned_stations(service.gateway.store, pending, service.wait_for_heartbeat().capacity)
    service.gateway.cache.refresh_from_store()
    result.unpositioned_ids = sorted(destination.list_unpositioned_ids())
    print_warnings(result.list_problems())
    if not pending:
        raise InvalidError(f"the files have no reading after --start, {start:%Y-%m-%d %H:%M %Z}")
    if not result.added_ids:
        raise InvalidError("no station has a position: list them with --stations")
    print_status(
        f"Imported {result.stored_count:,} readings; {sum(map(len, pending.values())):,} remain to be streamed."
    )
    return pending


def _import_weather(service: Service, paths: Sequence[Path], options: FileOptions) -> None:
    from roadice.cli.output import print_warnings
    from roadice.cli.simulation import store_weather_runs
    from roadice.feeds.weather.context import ReadContext, WeatherOptions
    from roadice.feeds.weather.reader import list_weather_files, read_raw_runs
    from roadice.gateway.weather.ingestion import load_network

    stations, road_positions = load_network(service.gateway.store)
    context = ReadContext(stations, WeatherOptions(options.loaded_mapping), road_positions)
    store_weather_runs(service, read_raw_runs(list_weather_files(paths), context))
    print_warnings(context.report.warnings)
    for path, reason in context.report.errors.items():
        raise InvalidError(f"{path}: {reason}")


def _find_end_time(station_readings: Iterable[Readings]) -> int:
    """Return the time of the last reading, ignoring stations that end over a day after the median station.

    Otherwise one station with a wrong clock could add weeks of empty steps.
    """
    from statistics import median_high

    last_times = [int(readings.times[-1]) for readings in station_readings]
    max_end_time = median_high(last_times) + _MAX_END_OFFSET_S
    return max(last_time for last_time in last_times if last_time <= max_end_time)


def register_commands(root: typer.Typer) -> None:
    root.command("replay")(replay_readings)
