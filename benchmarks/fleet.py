"""Measure a running fleet of simulated stations: actor memory, and the latency from a reading to its forecast.

The actors have a trained model and simulated weather runs, so they forecast 48 hours.
"""

import shutil
import tempfile
import time
from pathlib import Path
from statistics import median

import psutil
from support.fixtures import READING_INTERVAL_S, build_series, create_settings, select_readings
from support.harness import run_script
from support.measurement import add_fleet_arguments, create_parser

from roadice.cli.training_progress import wait_for_training
from roadice.client import Client
from roadice.cluster.ray_environment import create_embedded_environment, create_temp_directory
from roadice.cluster.tables.fleet import ACTOR_STARTS
from roadice.cluster.tables.forecasts import FORECASTS
from roadice.cluster.tables.weather.runs import write_run
from roadice.feeds.simulator.network import SimulatedNetwork, simulate_network
from roadice.gateway.rpc.converters.readings import readings_to_proto
from roadice.gateway.services.station_registry import ConflictPolicy
from roadice.models.domain.arrays import HOUR
from roadice.protos.stations_pb2 import Station
from roadice.runtime import Service, run_service

ROUND_COUNT = 12
POLL_INTERVAL_S = 0.02
MAX_STATION_DAYS, MIN_DAYS, MAX_DAYS = 2100, 4, 21  # of simulated history


def measure_memory_bytes(pid: int) -> dict[str, int]:
    memory = psutil.Process(pid).memory_full_info()
    return {"USS": memory.uss, "RSS": memory.rss}


def measure_bare_actor_bytes(directory: Path) -> dict[str, int]:
    ray_directory, environment = create_temp_directory(), create_embedded_environment(directory / "bare")
    try:
        with run_script("bare_actor", ray_directory, 3, log_directory=directory, environment=environment) as pid:
            return measure_memory_bytes(int(pid))
    finally:
        shutil.rmtree(ray_directory)


def fetch_serialized_risks(client: Client) -> set[bytes]:
    return {risk.SerializeToString() for risk in client.risk().stations}


def measure_round_s(service: Service, client: Client, network: SimulatedNetwork, now: int) -> float:
    """Return the time from ingesting every station's reading at `now` until a query reflects them all."""
    series = build_series(network, now, now)
    service.advance_clock(now, {})
    service.wait_until_processed()
    previous_risks = fetch_serialized_risks(client)
    started_at = time.perf_counter()
    client.ingest(series=series)
    while len(fetch_serialized_risks(client) - previous_risks) < len(series):
        time.sleep(POLL_INTERVAL_S)
    return time.perf_counter() - started_at


def measure_onboarding_s(client: Client, network: SimulatedNetwork, now: int) -> float:
    """Return the time from onboarding a station and ingesting its first reading until it has a forecast."""
    neighbour = network.stations[0]
    station = Station(id="new", latitude=neighbour.latitude + 0.05, longitude=neighbour.longitude)
    started_at = time.perf_counter()
    client.onboard([station], accept_doubts=True)
    client.ingest(series=[readings_to_proto(station.id, network.readings[neighbour.id].select_time_range(0, now)[-1:])])
    while not client.forecast(station.id).steps:
        time.sleep(POLL_INTERVAL_S)
    return time.perf_counter() - started_at


def print_actor_memory(service: Service, bare_actor_bytes: dict[str, int]) -> None:
    actors = [measure_memory_bytes(start.pid) for start in service.gateway.cache[ACTOR_STARTS].values()]
    for metric, bare_bytes in bare_actor_bytes.items():
        actor_bytes = median(actor[metric] for actor in actors)
        print(f"actor {metric}: {actor_bytes / 1e6:.0f} MB, {actor_bytes / bare_bytes:.2f} times a bare actor's")


def run_benchmark(directory: Path, station_count: int, stations_per_actor: int) -> None:
    days = max(MIN_DAYS, min(MAX_DAYS, MAX_STATION_DAYS / station_count))
    network = simulate_network(station_count, days=days, faults=False, weather_runs=True)
    bare_actor_bytes = measure_bare_actor_bytes(directory)
    settings = create_settings(directory, stations_per_actor=stations_per_actor, training_effort=0.1, training_nice=0)
    started_at = time.perf_counter()
    with run_service(settings) as service, Client(service.addresses.grpc) as client:
        service.gateway.register_stations(network.stations, ConflictPolicy.FAIL)
        for run in network.weather_runs:  # none is used before its `available_at`
            write_run(service.gateway.store, run)
        service.advance_clock(network.start_time, select_readings(network, 0, network.start_time))
        service.wait_until_processed()
        startup_s = time.perf_counter() - started_at
        print(f"{station_count} stations, {stations_per_actor} per actor: started in {startup_s:.0f} s", flush=True)
        wait_for_training(client, client.start_training())

        timestamps = [network.start_time + (index + 1) * READING_INTERVAL_S for index in range(ROUND_COUNT)]
        latencies_s = {now: measure_round_s(service, client, network, now) for now in timestamps}
        hourly_median_s = median(latency_s for now, latency_s in latencies_s.items() if now % HOUR == 0)
        print(
            f"from readings to forecasts: median {median(latencies_s.values()):.2f} s, "
            f"median on the hour {hourly_median_s:.2f} s, maximum {max(latencies_s.values()):.2f} s"
        )
        for forecast in service.gateway.cache[FORECASTS].values():
            assert forecast.model_version, f"station {forecast.station_id} has no trained model"
            assert forecast.weather_run, f"station {forecast.station_id} has no weather run"
        print_actor_memory(service, bare_actor_bytes)
        print(f"first forecast of a new station: {measure_onboarding_s(client, network, timestamps[-1]):.1f} s")


def main() -> None:
    parser = create_parser(__doc__)
    add_fleet_arguments(parser, station_count=100)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        run_benchmark(Path(directory), arguments.stations, arguments.stations_per_actor)


if __name__ == "__main__":
    main()
