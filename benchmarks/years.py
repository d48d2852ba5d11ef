"""Compare start-up, a round and retraining with five years stored and with one month, in CPU time.

    python benchmarks/years.py [--stations N] [--no-retraining]

A simulated month at one reading a minute is repeated back in time, with the hourly forecasts, journal entries, weather
runs, salting runs and training runs of that period. All but the recent records are then archived to a directory. The
real gateway, coordinator and station logic run without Ray, whose constant start-up time would only lower the ratio.
Retraining is a miniature of 400 stations: its case limit and its effort are scaled by the number of stations.
"""

import tempfile
import time
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import median
from typing import cast

from support.fixtures import create_mixed_forecasts, create_settings, select_readings
from support.harness import FakeRuntime
from support.long_forecasts import extend_to_48_hours
from support.measurement import create_parser, measure_cpu_s, print_markdown_table

from roadice.actors.coordinator.control_loop import Coordinator
from roadice.actors.coordinator.ray_runtime import RayRuntime
from roadice.cluster.retention.policies import TOMBSTONE_DAYS
from roadice.cluster.retention.purge import purge_store
from roadice.cluster.settings import Settings
from roadice.cluster.store.factory import open_store
from roadice.cluster.store.interface import Store, Transaction, run_transaction
from roadice.cluster.tables.alerting.runs import index_journalled_runs, put_run
from roadice.cluster.tables.clock import CLOCK_KEY, SIMULATED_TIME
from roadice.cluster.tables.fault_detection import FAULT_DETECTION_PROGRESS, PROGRESS_KEY, FaultDetectionProgress
from roadice.cluster.tables.forecasts import put_hourly_forecast
from roadice.cluster.tables.journal import add_journal_event
from roadice.cluster.tables.readings import add_readings, load_readings
from roadice.cluster.tables.stations import TREATMENTS
from roadice.cluster.tables.training_runs import TRAINING_RUNS, RunState, TrainingRun
from roadice.cluster.tables.weather.runs import WEATHER_RUNS, RunSummary
from roadice.feeds.simulator.network import SimulatedNetwork, simulate_network
from roadice.gateway.application import Gateway
from roadice.gateway.server import run_servers
from roadice.gateway.services.station_registry import ConflictPolicy, register_stations
from roadice.models.decisions.salting import SaltingRun
from roadice.models.domain.arrays import DAY, HOUR, MINUTE
from roadice.models.domain.station import Treatment
from roadice.models.training import pipeline
from roadice.models.training.data_source import TrainingDataSource
from roadice.models.training.schedule import TrainingTask
from roadice.models.training.task_runners import SerialRunner

REFERENCE_STATION_COUNT = 400
MONTH_DAYS = 30
MONTH_COUNTS = (1, 61)
START_COUNT, ROUND_COUNT = 5, 30


def populate_history(store: Store, network: SimulatedNetwork, month_count: int, archive: Path) -> None:
    now, month_s = network.start_time, MONTH_DAYS * DAY
    register_stations(store, network.stations, ConflictPolicy.FAIL)
    month = select_readings(network, now - month_s + 1, now)
    for index in reversed(range(month_count)):
        batch = {key: replace(readings, times=readings.times - index * month_s) for key, readings in month.items()}
        run_transaction(store, partial(add_readings, store, batch=batch))
    transaction, start = Transaction(), now - month_count * month_s
    days = range(start, now - DAY, DAY)
    for number, timestamp in enumerate(days, 1):
        add_journal_event(transaction, "settings_changed", timestamp, user=None)
        put_run(transaction, SaltingRun(f"{timestamp}-0", "officer", timestamp, timestamp + HOUR, ()))
        run = TrainingRun(number, TrainingTask.RETRAIN, timestamp, RunState.SUCCEEDED)
        TRAINING_RUNS.put(transaction, str(number), run)
    # Daily purges would have erased the earlier runs, and their tombstones too.
    first_run_at = max(start, now - (Settings().keep_weather_days + TOMBSTONE_DAYS) * DAY)
    for run_at in range(first_run_at, now - 7 * DAY, 6 * HOUR):
        WEATHER_RUNS.put(transaction, f"{run_at}/model", RunSummary("model", run_at, run_at, True, 1, run_at + DAY))
    for forecast in map(extend_to_48_hours, create_mixed_forecasts(network)):
        winter_days = [timestamp for timestamp in days if (now - timestamp) // DAY % 365 < 150]
        TREATMENTS.put(transaction, forecast.station_id, tuple(Treatment(day, day + 12 * HOUR) for day in winter_days))
        for issued_at in range(max(start, now - Settings().keep_forecasts_days * DAY), now, HOUR):
            data = replace(forecast, issued_at=issued_at, observed_at=issued_at).to_bytes()
            put_hourly_forecast(transaction, forecast.station_id, issued_at, data)
    SIMULATED_TIME.put(transaction, CLOCK_KEY, now)
    revision = store.commit(transaction)
    FAULT_DETECTION_PROGRESS.commit_value(store, PROGRESS_KEY, FaultDetectionProgress(now, revision))
    index_journalled_runs(store)
    purge_store(store, Settings(archive=str(archive)), now)


def run_round(coordinator: Coordinator) -> None:
    for _ in range(3):
        coordinator.run_iteration()


def start_coordinator(settings: Settings, store: Store) -> Coordinator:
    coordinator = Coordinator(settings, store, cast("RayRuntime", FakeRuntime(store)))
    run_round(coordinator)
    return coordinator


def measure_start_up_s(settings: Settings) -> float:
    """Return the time from opening the store until the gateway serves and every station has forecast."""
    started_at = time.process_time()
    with closing(open_store(settings.store_url)) as store:
        start_coordinator(settings, store)
        with run_servers(Gateway(settings, store)):
            return time.process_time() - started_at


def measure_round_s(store: Store, coordinator: Coordinator, network: SimulatedNetwork, now: int) -> float:
    run_transaction(store, partial(add_readings, store, batch=select_readings(network, now, now)))
    SIMULATED_TIME.commit_value(store, CLOCK_KEY, now)
    return measure_cpu_s(partial(run_round, coordinator))


def measure_retraining_s(store: Store, network: SimulatedNetwork) -> float:
    source = TrainingDataSource(network.stations, partial(load_readings, store))
    effort = len(network.stations) / REFERENCE_STATION_COUNT
    return measure_cpu_s(partial(pipeline.train_model, source, network.start_time, None, 1, SerialRunner(), effort))


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("--stations", type=int, default=6)
    parser.add_argument("--no-retraining", action="store_true")
    arguments = parser.parse_args()
    pipeline.MAX_CASE_COUNT = pipeline.MAX_CASE_COUNT * arguments.stations // REFERENCE_STATION_COUNT
    network = simulate_network(arguments.stations, days=MONTH_DAYS + 2, step_min=1, faults=False)
    with tempfile.TemporaryDirectory() as name:
        settings = [create_settings(Path(name) / str(month_count)) for month_count in MONTH_COUNTS]
        stores = [open_store(item.store_url) for item in settings]
        for store, month_count in zip(stores, MONTH_COUNTS, strict=True):
            populate_history(store, network, month_count, Path(name) / "archive")
        # The two stores alternate, so that a change in the machine's load affects both.
        samples_s = {"Start-up": [list(map(measure_start_up_s, settings)) for _ in range(START_COUNT)]}
        fleets = [(store, start_coordinator(item, store)) for item, store in zip(settings, stores, strict=True)]
        times = (network.start_time + minute * MINUTE for minute in range(1, ROUND_COUNT + 1))
        samples_s["Round"] = [[measure_round_s(*fleet, network, now) for fleet in fleets] for now in times]
        if not arguments.no_retraining:
            measure_retraining_s(stores[0], network)  # imports torch and scikit-learn
            samples_s["Retraining"] = [[measure_retraining_s(store, network) for store in stores]]
        for store in stores:
            store.close()
    rows = []
    for label, samples in samples_s.items():
        month_s, years_s = map(median, zip(*samples, strict=True))
        rows.append((label, f"{month_s:.3f}", f"{years_s:.3f}", f"{years_s / month_s:.2f}"))
    print(f"{arguments.stations} simulated stations")
    print_markdown_table(("", "One month, s", "Five years, s", "Ratio"), rows)


if __name__ == "__main__":
    main()
