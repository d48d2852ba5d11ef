"""Measure the ingest of one reading for each station, minute after minute, over gRPC and on each store.

Each batch gets its import record, and is durable before it is acknowledged. The gateway is a separate process with no
fleet. The mean includes the compactions, on a day that is half full. CPU time is that of the client, the gateway and
Redis together. The Redis measurement needs redis-server.
"""

import tempfile
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import psutil
from support.fixtures import create_settings
from support.harness import RedisServer, run_script
from support.measurement import create_parser, print_markdown_table

from roadice.client import Client
from roadice.cluster.store.factory import open_store
from roadice.cluster.store.interface import Transaction
from roadice.cluster.tables.clock import CLOCK_KEY, SIMULATED_TIME
from roadice.cluster.tables.readings import add_readings
from roadice.feeds.simulator.network import simulate_network
from roadice.gateway.rpc.converters.readings import ENUM_COLUMNS, QUANTITY_FIELDS, readings_to_proto
from roadice.gateway.services.station_registry import ConflictPolicy, register_stations
from roadice.models.domain.arrays import DAY, MINUTE
from roadice.models.domain.readings import Readings
from roadice.protos.readings_pb2 import IngestRequest, Reading

STORED_MINUTE_COUNT = 600
WARMUP_BATCH_COUNT = 92  # until every shard has been compacted once


def build_minute_readings(readings: Readings, day_start: int, minute_count: int) -> Readings:
    """Return a station's simulated readings, interpolated to one a minute from `day_start`."""
    minutes = np.arange(minute_count)
    rows = readings[np.minimum(minutes // 15, len(readings) - 1)]
    noise = np.random.default_rng(len(readings)).normal(0, 0.1, rows.values.shape).round(1).astype(np.float32)
    noise[:, ENUM_COLUMNS] = 0
    return Readings(day_start + MINUTE * minutes, rows.values + noise, rows.suspect)


def build_request(readings: dict[str, Readings], minute: int, *, as_series: bool) -> IngestRequest:
    rows = {station_id: station_readings[minute : minute + 1] for station_id, station_readings in readings.items()}
    if as_series:
        return IngestRequest(series=[readings_to_proto(*item) for item in rows.items()])
    request = IngestRequest()
    for station_id, row in rows.items():
        fields = {
            QUANTITY_FIELDS[column]: int(value) + 1 if column in ENUM_COLUMNS else value
            for column, value in enumerate(row.values[0].tolist())
            if not np.isnan(value)
        }
        request.readings.append(Reading(station_id=station_id, time={"seconds": int(row.times[0])}, **fields))
    return request


def get_cpu_time_s() -> float:
    """Return the CPU time of this process and its descendants."""
    return time.process_time() + sum(sum(child.cpu_times()[:2]) for child in psutil.Process().children(recursive=True))


def measure_store(directory: Path, store_url: str, station_count: int, batch_count: int) -> list[list[str]]:
    network = simulate_network(station_count, days=1, faults=False)
    day_start, minute = network.start_time // DAY * DAY - DAY, STORED_MINUTE_COUNT
    minute_count = minute + WARMUP_BATCH_COUNT + 2 * batch_count
    readings = {key: build_minute_readings(rows, day_start, minute_count) for key, rows in network.readings.items()}
    with closing(open_store(store_url)) as store:
        register_stations(store, network.stations, ConflictPolicy.FAIL)
        transaction = Transaction()
        add_readings(store, transaction, {key: rows[:minute] for key, rows in readings.items()})
        SIMULATED_TIME.put(transaction, CLOCK_KEY, day_start + MINUTE * minute_count)
        store.commit(transaction)
    table = []
    with (
        run_script("gateway_server", store_url, log_directory=directory) as addresses,
        Client(addresses.split()[0]) as client,
    ):
        for label, count in (("", WARMUP_BATCH_COUNT), ("Reading", batch_count), ("Series", batch_count)):
            requests = [build_request(readings, minute + index, as_series=label == "Series") for index in range(count)]
            minute += count
            started_at, cpu_started_s = time.perf_counter(), get_cpu_time_s()
            reading_count = sum(client.ingest(request.readings, request.series).accepted for request in requests)
            durations_s = time.perf_counter() - started_at, get_cpu_time_s() - cpu_started_s
            if label:
                rates = (f"{reading_count / duration_s:,.0f}" for duration_s in durations_s)
                table.append([store_url.partition(":")[0], label, *rates])
    return table


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("--stations", type=int, default=400, help="default: %(default)s")
    parser.add_argument("--batches", type=int, default=180, help="of each kind of message (default: %(default)s)")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name, RedisServer(Path(name) / "redis") as redis:
        directory = Path(name)
        store_urls = create_settings(directory).store_url, redis.url
        rows = [
            row for url in store_urls for row in measure_store(directory, url, arguments.stations, arguments.batches)
        ]
    print_markdown_table(["Store", "Message", "Readings a second", "Readings a CPU-second"], rows)


if __name__ == "__main__":
    main()
