"""Measure GetNetworkRisk against servers that send the same response, and its 99th percentile during training.

The reference servers are bare grpc.aio and, with --serve-python, Ray Serve. Each server is a separate process, and
the measurements alternate between servers so that all see the same machine load. The client is Python's grpc.aio,
and also h2load (Debian's nghttp2-client) if it is on the PATH. The stations are simulated.
"""

import asyncio
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, nullcontext
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path
from statistics import median, quantiles

import grpc
import psutil
import uvloop
from support.fixtures import create_settings, run_populated_gateway
from support.harness import ISOLATION_COMMAND, run_script
from support.measurement import create_parser

from roadice.client import Client
from roadice.cluster.ray_environment import RAY_BASE_ENV, create_embedded_environment
from roadice.cluster.store.factory import open_store
from roadice.cluster.tables.forecasts import FORECASTS
from roadice.feeds.simulator.network import SimulatedNetwork
from roadice.gateway.periodic_tasks import run_periodically
from roadice.protos import risk_pb2
from roadice.protos.readings_pb2 import Reading

ROUND_DURATION_S = 1
CONCURRENCY = 8
UPDATE_INTERVAL_S = 0.1
METHOD = "/roadice.v1.Roadice/GetNetworkRisk"
UNFILTERED_REQUESTS = [b""]
# Every station passes each filter, so that the responses are as large as the reference servers'.
FILTERED_REQUESTS = [
    risk_pb2.GetNetworkRiskRequest(
        filter={"levels": risk_pb2.Level.values()[1:], "area": {"south": -south, "north": 90, "east": 180}}
    ).SerializeToString()
    for south in range(16)
]


async def measure_latencies_s(address: str, requests: Sequence[bytes], concurrency: int) -> list[float]:
    """Send `requests` cyclically for one round, and return the latency of each call."""
    latencies_s: list[float] = []
    request_cycle = cycle(requests)

    async def send_requests() -> None:
        while (started_at := time.perf_counter()) < deadline:
            await call(next(request_cycle))
            latencies_s.append(time.perf_counter() - started_at)

    async with grpc.aio.insecure_channel(address) as channel:
        call = channel.unary_unary(METHOD)
        await call(b"")
        deadline = time.perf_counter() + ROUND_DURATION_S
        await asyncio.gather(*(send_requests() for _ in range(concurrency)))
    return latencies_s


@dataclass(frozen=True)
class QueryBenchmark:
    """Measurements of the gateway at `address`, whose store is in `directory`."""

    directory: Path
    network: SimulatedNetwork
    address: str
    round_count: int

    @property
    def response_path(self) -> Path:
        return self.directory / "response"

    def measure_python_throughput(self, address: str, requests: Sequence[bytes]) -> float:
        return len(uvloop.run(measure_latencies_s(address, requests, CONCURRENCY))) / ROUND_DURATION_S

    def measure_h2load_throughput(self, address: str, requests: Sequence[bytes]) -> float:
        """Measure with h2load, which unlike a Python client takes little CPU from the server."""
        processes = []
        for index, request in enumerate(islice(cycle(requests), CONCURRENCY)):
            body_path = self.directory / f"request{index}"
            body_path.write_bytes(len(request).to_bytes(5) + request)
            headers = "--header=content-type: application/grpc", "--header=te: trailers"
            options = f"--duration={ROUND_DURATION_S}", f"--data={body_path}", *headers
            command = "h2load", *options, f"http://{address}{METHOD}"
            processes.append(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
        # Count received bytes, because h2load counts a gRPC error as a success.
        byte_count = sum(int(re.findall(r"\((\d+)\) data", process.communicate()[0])[0]) for process in processes)
        return byte_count / self.response_path.stat().st_size / ROUND_DURATION_S

    @contextmanager
    def run_updates(self) -> Iterator[None]:
        """Ingest one reading and replace its station's forecast every UPDATE_INTERVAL_S."""
        station_ids = cycle(self.network.readings)
        with closing(open_store(create_settings(self.directory).store_url)) as store, Client(self.address) as client:

            def update_station() -> None:
                station_id = next(station_ids)
                client.ingest([Reading(station_id=station_id, time={"seconds": self.network.start_time}, air_temp_c=1)])
                FORECASTS.commit_value(store, station_id, FORECASTS.get(store, station_id))

            with run_periodically(update_station, UPDATE_INTERVAL_S, "update a station"):
                yield

    def compare_throughput(self, reference_name: str, script: str, python: str) -> None:
        """Print the throughput of the gateway and of the reference server that `script` starts."""
        with grpc.insecure_channel(self.address) as channel:
            self.response_path.write_bytes(channel.unary_unary(METHOD)(b""))
        clients = {"Python client": self.measure_python_throughput}
        if shutil.which("h2load"):
            clients["h2load"] = self.measure_h2load_throughput
        scenarios = (
            ("all stations", UNFILTERED_REQUESTS, nullcontext),
            ("filtered, with updates", FILTERED_REQUESTS, self.run_updates),
        )
        environment, throughputs = create_embedded_environment(self.directory / "home"), defaultdict(list)
        with run_script(
            script, self.response_path, log_directory=self.directory, environment=environment, python=python
        ) as reference_address:
            for scenario, requests, run_background_load in scenarios * self.round_count:
                with run_background_load():
                    for client_name, measure_throughput in clients.items():
                        pair = [measure_throughput(address, requests) for address in (self.address, reference_address)]
                        throughputs[f"{scenario}, {client_name}"].append(pair)
        print(f"queries/s of roadice and of {reference_name}")
        for label, pairs in throughputs.items():
            gateway_median, reference_median = map(median, zip(*pairs, strict=True))
            ratio = median(gateway / reference for gateway, reference in pairs)
            print(f"  {label}: {gateway_median:,.0f} and {reference_median:,.0f}, ratio {ratio:.2f}", flush=True)

    def compare_tail_latency(self) -> None:
        """Print the 99th percentile of one client's latency, with training on every core and with it suspended."""
        training_s, idle_s = [], []
        with ExitStack() as stack:
            environment = os.environ | RAY_BASE_ENV
            scripts = (
                run_script("training_loop", log_directory=self.directory, environment=environment)
                for _ in range(os.process_cpu_count() or 1)
            )
            trainers = [psutil.Process(int(stack.enter_context(script))) for script in scripts]
            for _ in range(self.round_count):
                training_s += uvloop.run(measure_latencies_s(self.address, UNFILTERED_REQUESTS, concurrency=1))
                for trainer in trainers:
                    if trainer.status() == psutil.STATUS_ZOMBIE:
                        raise RuntimeError(f"training exited: {(self.directory / 'training_loop.log').read_text()}")
                    trainer.suspend()
                idle_s += uvloop.run(measure_latencies_s(self.address, UNFILTERED_REQUESTS, concurrency=1))
                for trainer in trainers:
                    trainer.resume()
        idle_ms, training_ms = (1000 * quantiles(latencies_s, n=100)[-1] for latencies_s in (idle_s, training_s))
        print(
            f"p99 latency: {idle_ms:.2f} ms idle, {training_ms:.2f} ms in training, ratio {training_ms / idle_ms:.2f}"
        )


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("--stations", type=int, default=500, help="the station count (default: %(default)s)")
    parser.add_argument("--rounds", type=int, default=5, help="of 1 s, for each measurement (default: %(default)s)")
    parser.add_argument("--serve-python", metavar="PYTHON", help="an interpreter that has roadice and ray[serve]")
    arguments = parser.parse_args()
    if arguments.serve_python and "ISOLATED" not in os.environ:  # Ray Serve's proxy listens on every address
        sys.exit(subprocess.call([*ISOLATION_COMMAND, sys.executable, *sys.argv], env=os.environ | {"ISOLATED": "1"}))
    with tempfile.TemporaryDirectory(prefix="q") as name:  # short, because Ray's socket paths have a length limit
        directory = Path(name)
        store_url = create_settings(directory).store_url
        with run_populated_gateway(directory, arguments.stations, store_url) as (network, addresses):
            benchmark = QueryBenchmark(directory, network, addresses.grpc, arguments.rounds)
            benchmark.compare_throughput("bare grpc.aio", "bare_grpc_server", sys.executable)
            if arguments.serve_python:
                benchmark.compare_throughput("Ray Serve", "ray_serve_server", arguments.serve_python)
            benchmark.compare_tail_latency()


if __name__ == "__main__":
    main()
