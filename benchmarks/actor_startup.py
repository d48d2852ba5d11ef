"""Compare the start-up of a fleet of one-station actors with that of as many bare Ray actors, which import only numpy.

Both times run from the launch of Ray's driver. The fleet's ends when every station has a forecast, and the bare
actors' when each has answered a call. CPU time is that of all child processes, and depends less on other load.
"""

import shutil
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

import psutil
from support.fixtures import create_settings, select_readings
from support.harness import run_script, wait_until
from support.measurement import create_parser, print_markdown_table

from roadice.actors.supervisor.fleet_process import FleetProcess
from roadice.cluster.ray_environment import create_embedded_environment, create_temp_directory
from roadice.cluster.store.factory import open_store
from roadice.cluster.store.interface import run_transaction
from roadice.cluster.tables.clock import CLOCK_KEY, SIMULATED_TIME
from roadice.cluster.tables.forecasts import FORECASTS
from roadice.cluster.tables.readings import add_readings
from roadice.feeds.simulator.network import simulate_network
from roadice.gateway.services.station_registry import ConflictPolicy, register_stations

HISTORY_DAYS = 4
TIMEOUT_S = 900


class StartupCost(NamedTuple):
    wall_s: float
    cpu_s: float
    actor_cpu_s: float  # the mean of the actors' own processes


def measure_cost(started_at: float, actor_title: str) -> StartupCost:
    wall_s, cpu_s, actor_times_s = time.perf_counter() - started_at, 0.0, []
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            times = process.cpu_times()
            cpu_s += times.user + times.system + times.children_user + times.children_system
            if " ".join(process.cmdline()).startswith(actor_title):
                actor_times_s.append(times.user + times.system)
    return StartupCost(wall_s, cpu_s, sum(actor_times_s) / len(actor_times_s))


def measure_bare_actors(directory: Path, actor_count: int) -> StartupCost:
    ray_directory, environment = create_temp_directory(), create_embedded_environment(directory / "bare")
    started_at = time.perf_counter()
    try:
        with run_script("bare_actor", ray_directory, actor_count, log_directory=directory, environment=environment):
            return measure_cost(started_at, "ray::BareActor")
    finally:
        shutil.rmtree(ray_directory)


def measure_fleet(directory: Path, station_count: int) -> StartupCost:
    network = simulate_network(station_count, days=HISTORY_DAYS, faults=False)
    settings, readings = create_settings(directory), select_readings(network, 0, network.start_time)
    with closing(open_store(settings.store_url)) as store:
        register_stations(store, network.stations, ConflictPolicy.FAIL)
        run_transaction(store, lambda transaction: add_readings(store, transaction, readings))
        SIMULATED_TIME.commit_value(store, CLOCK_KEY, network.start_time)
        started_at = time.perf_counter()
        with FleetProcess(settings):
            wait_until(lambda: len(store.get_backend().list_records(FORECASTS.kind)) == station_count, TIMEOUT_S)
            return measure_cost(started_at, "ray::StationActor")


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("--actors", type=int, default=100, help="the actor count (default: %(default)s)")
    actor_count = parser.parse_args().actors
    with tempfile.TemporaryDirectory() as directory:
        bare, fleet = measure_bare_actors(Path(directory), actor_count), measure_fleet(Path(directory), actor_count)
    print_markdown_table(
        (f"{actor_count} actors", "Bare, s", "Fleet, s", "Ratio"),
        (
            (label, f"{bare_s:.2f}", f"{fleet_s:.2f}", f"{fleet_s / bare_s:.2f}")
            for label, bare_s, fleet_s in zip(
                ("Wall time", "CPU time", "CPU time of one actor"), bare, fleet, strict=True
            )
        ),
    )


if __name__ == "__main__":
    main()
