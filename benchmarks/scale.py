"""Measure a large fleet of simulated stations: start-up, forecast latency, idle CPU and memory.

The model is trained on 24 stations and transferred to the others, which does not change the cost of a forecast.
With --weather, simulated weather runs extend each forecast to 48 hours, and the arrival of a new run is timed too.
"""

import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from statistics import median

import numpy as np
import psutil
from scipy.spatial import KDTree
from support.fixtures import READING_INTERVAL_S, build_series, create_settings, populate_store, train_small_model
from support.measurement import add_fleet_arguments, create_parser, measure_duration_s

from roadice.client import Client
from roadice.cluster.store.factory import open_store
from roadice.cluster.store.interface import Transaction
from roadice.cluster.tables.forecasts import FORECASTS
from roadice.cluster.tables.model_registry import add_version
from roadice.cluster.tables.weather.runs import write_run
from roadice.feeds.simulator.network import SimulatedNetwork, simulate_network
from roadice.gateway.roads.section_service import SectionService
from roadice.gateway.weather.converters import run_to_requests
from roadice.models.domain.arrays import HOUR
from roadice.models.weather.raw_run import RawRun
from roadice.models.weather.sampling import Positions
from roadice.protos.readings_pb2 import Series
from roadice.runtime import Service, run_service

IDLE_DURATION_S = 5
SINGLE_READING_COUNT = 9
ROLES_BY_TITLE = {"ray::StationActor": "actors", "ray::CoordinatorActor": "coordinator"}


def list_available_runs(network: SimulatedNetwork) -> list[RawRun]:
    """Return the runs that are available at the start, with a point at each station, as an imported grid has."""
    stations = Positions.from_stations(network.stations)
    points = np.array([stations.latitude, stations.longitude, stations.elevation_m], dtype=np.float32)
    runs = []
    for run in network.weather_runs:
        if (run.available_at or 0) <= network.start_time:
            _, nearest = KDTree(np.column_stack([run.latitude, run.longitude])).query(points[:2].T)
            fields = {key: values[nearest] for key, values in run.fields.items()}
            runs.append(RawRun(run.id, run.available_at, *points, fields))
    return runs


def prepare_store(store_url: str, network: SimulatedNetwork) -> None:
    with closing(open_store(store_url)) as store:
        populate_store(store, network)
        transaction = Transaction()
        add_version(store, transaction, train_small_model(), {}, "benchmark", promote=True)
        store.commit(transaction)
        for run in list_available_runs(network):
            write_run(store, run)


def advance_clock(service: Service, now: int) -> None:
    service.advance_clock(now, {})
    service.wait_until_processed()


def measure_cpu_by_role_s() -> defaultdict[str, float]:
    """Return the CPU time of this process, which holds the gateway and the client, and of its children."""
    times_s = defaultdict(float, {"actors": 0, "coordinator": 0, "gateway and client": time.process_time()})
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            title = "".join(child.cmdline()[:1]).partition(".")[0].strip()
            times_s[ROLES_BY_TITLE.get(title, "other")] += sum(child.cpu_times()[:2])
    return times_s


def print_duration(label: str, operation: Callable[..., object], *arguments: object) -> None:
    initial_cpu_s = measure_cpu_by_role_s()
    duration_s = measure_duration_s(operation, *arguments)
    usage = ", ".join(f"{role} {cpu_s - initial_cpu_s[role]:.2f}" for role, cpu_s in measure_cpu_by_role_s().items())
    print(f"{label}: {duration_s:.2f} s (CPU seconds: {usage})", flush=True)


def print_latencies(service: Service, client: Client, network: SimulatedNetwork) -> None:
    def ingest_and_query(series: Sequence[Series]) -> None:
        client.ingest(series=series)
        service.wait_until_processed()
        client.risk()

    def import_and_query(run: RawRun) -> None:
        for request in run_to_requests(run):
            client.import_weather_run(request)
        service.wait_until_processed()
        client.risk()

    next_hour = network.start_time + HOUR
    for now in range(network.start_time + READING_INTERVAL_S, next_hour, READING_INTERVAL_S):
        advance_clock(service, now)
        print_duration("full round", ingest_and_query, build_series(network, now, now))
    print_duration("hourly round, with scorecards", advance_clock, service, next_hour)
    if runs := list_available_runs(network):
        new_run = replace(runs[-1], id=replace(runs[-1].id, run_at=next_hour), available_at=next_hour)
        print_duration("from a new weather run to its forecasts", import_and_query, new_run)
        for forecast in service.gateway.cache[FORECASTS].values():
            assert (forecast.weather_run, forecast.horizon.end_min) == (new_run.id, 48 * 60), forecast.station_id
    latest_series = build_series(network, next_hour, next_hour)[:SINGLE_READING_COUNT]
    latency_s = median(measure_duration_s(ingest_and_query, [series]) for series in latest_series)
    print(f"from one reading to its forecast: {1000 * latency_s:.0f} ms")


def print_idle_usage(service: Service) -> None:
    # The sections and alerts of the last forecasts would otherwise be computed during the measurement.
    service.gateway.get_component(SectionService).get_forecasts()
    service.gateway.alert_service.evaluate_alerts()
    initial_cpu_s = sum(measure_cpu_by_role_s().values())
    time.sleep(IDLE_DURATION_S)
    core_count = (sum(measure_cpu_by_role_s().values()) - initial_cpu_s) / IDLE_DURATION_S
    memory_bytes = sum(child.memory_full_info().pss for child in psutil.Process().children(recursive=True))
    print(f"idle CPU: {core_count:.2f} cores; PSS of Ray and its actors: {memory_bytes / 1e9:.2f} GB")


def main() -> None:
    parser = create_parser(__doc__)
    add_fleet_arguments(parser, station_count=200)
    parser.add_argument("--weather", action="store_true", help="store simulated weather runs")
    arguments = parser.parse_args()
    network = simulate_network(arguments.stations, days=3, faults=False, weather_runs=arguments.weather)
    with tempfile.TemporaryDirectory() as directory:
        settings = create_settings(Path(directory), stations_per_actor=arguments.stations_per_actor)
        prepare_store(settings.store_url, network)
        started_at = time.perf_counter()
        with run_service(settings) as service, Client(service.addresses.grpc) as client:
            service.check_capacity()
            service.wait_until_processed()
            print(f"start-up: {time.perf_counter() - started_at:.0f} s", flush=True)
            print_latencies(service, client, network)
            print_idle_usage(service)


if __name__ == "__main__":
    main()
