"""Measure what the archive of served forecasts costs: bytes for each forecast, and time in a large round.

    python benchmarks/look_back.py [--model FILE]

The real coordinator and station logic forecast one simulated hour for one block of stations, without Ray. The large
round repeats that block under other ids, which is as costly as distinct stations because blocks share nothing.
"""

import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from statistics import mean, median
from typing import cast

from support.harness import FakeRuntime
from support.measurement import create_parser, print_markdown_table

from roadice.actors.coordinator.control_loop import Coordinator
from roadice.actors.coordinator.ray_runtime import RayRuntime
from roadice.cluster.settings import Settings
from roadice.cluster.store.factory import open_store
from roadice.cluster.store.interface import Store, Transaction, run_transaction
from roadice.cluster.tables.clock import CLOCK_KEY, SIMULATED_TIME
from roadice.cluster.tables.forecasts import FORECASTS
from roadice.cluster.tables.readings import add_readings
from roadice.cluster.tables.record.recording_store import RecordingStore
from roadice.cluster.tables.record.served_forecasts import BLOCK_SIZE, ForecastArchiveWriter, find_served_forecast
from roadice.cluster.tables.weather.runs import write_run
from roadice.feeds.simulator.network import SimulatedNetwork, simulate_network
from roadice.gateway.services.model_versions import import_model
from roadice.gateway.services.station_registry import ConflictPolicy, register_stations
from roadice.models.domain.arrays import HOUR, MINUTE
from roadice.models.domain.forecast import Forecast
from roadice.models.weather.raw_run import set_availability

type ForecastRound = dict[str, bytes]

ROUND_COUNT = 60  # one each minute
LARGE_STATION_COUNT = 5000
LARGE_ROUND_COUNT = 6


@contextmanager
def open_temporary_store() -> Iterator[Store]:
    with tempfile.TemporaryDirectory() as directory, closing(open_store(f"sqlite://{directory}/roadice.db")) as store:
        yield store


def forecast_hour(store: Store, network: SimulatedNetwork) -> tuple[list[ForecastRound], float]:
    """Return each minute's forecasts, and the median CPU seconds of a round for one station."""
    register_stations(store, network.stations, ConflictPolicy.FAIL)
    for run in network.weather_runs:
        write_run(store, set_availability(run, None))
    settings = Settings(is_simulation=True, retrain_days=0, stations_per_actor=BLOCK_SIZE)
    coordinator = Coordinator(settings, store, cast("RayRuntime", FakeRuntime(store)))
    rounds, durations_s, start = [], [], 0
    for now in range(network.start_time, network.start_time + ROUND_COUNT * MINUTE, MINUTE):
        batch = {key: readings.select_time_range(start, now) for key, readings in network.readings.items()}
        run_transaction(store, partial(add_readings, store, batch=batch))
        SIMULATED_TIME.commit_value(store, CLOCK_KEY, now)
        started_at, start = time.process_time(), now + 1
        for _ in range(3):
            coordinator.run_iteration()
        durations_s.append(time.process_time() - started_at)
        rounds.append({record.key: record.value or b"" for record in store.get_changes([FORECASTS.kind]).records})
    return rounds, median(durations_s) / len(network.stations)


def measure_bytes(rounds: Sequence[ForecastRound], *, are_batched: bool) -> float:
    """Return the archive's keys and values for each forecast. Unbatched stations have a commit each."""
    writer, transaction = ForecastArchiveWriter(), Transaction()
    for forecasts in rounds:
        for commit in [forecasts] if are_batched else [dict([item]) for item in forecasts.items()]:
            writer.put_forecasts(transaction, commit, 500_000 * HOUR)
    byte_count = sum(len(kind) + len(key) + len(value or b"") for (kind, key), value in transaction.writes.items())
    return byte_count / sum(map(len, rounds))


def measure_commit_s(store: Store, rounds: Sequence[ForecastRound]) -> float:
    """Return the median CPU seconds to commit a round of LARGE_STATION_COUNT stations."""
    durations_s = []
    for forecasts in rounds:
        values, transaction = list(forecasts.values()), Transaction()
        for index in range(LARGE_STATION_COUNT):
            FORECASTS.put_encoded(transaction, f"S{index:04}", values[index % len(values)])
        started_at = time.process_time()
        store.commit(transaction)
        durations_s.append(time.process_time() - started_at)
    return median(durations_s)


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("--model", type=Path, help="an exported model; by default the forecasts use none")
    model_path = parser.parse_args().model
    network = simulate_network(BLOCK_SIZE, days=3, step_min=1, faults=False, weather_runs=True)
    with open_temporary_store() as store:
        if model_path:
            import_model(store, model_path.read_bytes())
        rounds, station_s = forecast_hour(store, network)
    horizon_h = Forecast.from_bytes(next(iter(rounds[-1].values()))).horizon.end_min // 60
    print(f"A forecast of {horizon_h} h has {mean(map(len, rounds[-1].values())):,.0f} bytes")
    rows = []
    for interval_min in (1, 10, 60):
        batched, single = (measure_bytes(rounds[::interval_min], are_batched=flag) for flag in (True, False))
        daily_kb = batched * 24 * 60 / interval_min / 1000
        rows.append((f"{interval_min} min", f"{batched:,.0f}", f"{daily_kb:,.0f}", f"{single:,.0f}"))
    print_markdown_table(("Interval", "Bytes per forecast", "kB per station and day", "Bytes, committed singly"), rows)

    with open_temporary_store() as plain_store, open_temporary_store() as store:
        plain_s = measure_commit_s(plain_store, rounds[:LARGE_ROUND_COUNT])
        archived_s = measure_commit_s(RecordingStore(store, is_simulation=True), rounds[:LARGE_ROUND_COUNT])
        started_at = time.process_time()
        find_served_forecast(store, "S0000", 0)
        lookup_ms = 1000 * (time.process_time() - started_at)
    added_s, round_s = archived_s - plain_s, station_s * LARGE_STATION_COUNT
    print(f"{LARGE_STATION_COUNT:,} stations: the archive adds {added_s:.2f} CPU s to a round of {round_s:.1f} s")
    print(f"A look-up after {LARGE_ROUND_COUNT} such rounds takes {lookup_ms:.0f} ms")


if __name__ == "__main__":
    main()
