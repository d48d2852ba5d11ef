"""Measure the latency of each gRPC call, HTTP route and short command, and the ingest throughput of each store.

The gateway has simulated stations, synthetic forecasts and no fleet. The Redis measurement needs redis-server.
"""

import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from statistics import median

import httpx
from support.fixtures import build_series, create_settings, run_populated_gateway, train_small_model
from support.harness import RedisServer, run_cli, wait_until
from support.measurement import create_parser, measure_duration_s, print_markdown_table

from roadice.client import Client
from roadice.feeds.simulator.network import SimulatedNetwork
from roadice.models.domain.arrays import DAY
from roadice.protos.readings_pb2 import IngestRequest, Reading
from roadice.protos.risk_pb2 import RiskFilter
from roadice.protos.stations_pb2 import Station

type Operations = Iterator[tuple[str, Callable[[], object]]]

NEW_STATION_OFFSET_DEG = 0.1
# Each repeat moves the batch to earlier days that have no readings, so that all of it is new.
READING_SHIFT_S, SERIES_SHIFT_S = 10 * DAY, 3 * DAY


def generate_grpc_calls(client: Client, network: SimulatedNetwork) -> Operations:
    """Yield the calls in an order in which later ones undo earlier ones, so that the sequence can be repeated."""
    station = network.stations[0]
    new_stations = [Station(id="new", latitude=station.latitude + NEW_STATION_OFFSET_DEG, longitude=station.longitude)]
    reading = Reading(station_id=station.id, time={"seconds": network.start_time}, grip=0.8)
    yield "GetStatus", client.status
    yield "GetNetworkRisk", client.risk
    yield "GetNetworkRisk, one road", lambda: client.risk(RiskFilter(roads=[station.road]))
    yield "WatchRisk, first response", lambda: next(client.watch())
    yield "GetForecast", lambda: client.forecast(station.id)
    yield "GetHistory", lambda: client.history(station.id)
    yield "GetScorecard", lambda: client.scorecard(each_station=True)
    yield "Ingest, one reading", lambda: client.ingest([reading])
    yield "ListStations", client.stations
    yield "OnboardStations, dry run", lambda: client.onboard(new_stations, dry_run=True)
    yield "RegisterStations", lambda: client.register(new_stations)
    yield "UpdateStation", lambda: client.update(Station(id="new", name="New"))
    yield "MuteSensor", lambda: client.mute("new", "grip")
    yield "UnmuteSensor", lambda: client.unmute("new", "grip")
    yield "AttachMethod", lambda: client.attach("new", "forest")
    yield "DetachMethod", lambda: client.detach("new", "forest")
    yield "RetireStation", lambda: client.retire("new")
    yield "StartTraining", client.start_training
    yield "GetTraining", client.training
    yield "ListModels", client.models
    model_bytes = train_small_model().to_bytes()
    client.import_model(model_bytes)  # the version that RollBackModel restores
    yield "ImportModel", lambda: client.import_model(model_bytes)
    yield "ExportModel", client.export_model
    yield "RollBackModel", client.roll_back_model
    yield "ActivateModel", lambda: client.activate_model(1)


def generate_http_requests(http_client: httpx.Client, network: SimulatedNetwork) -> Operations:
    """Yield the console's writes, then each GET route that requires no parameter other than a station."""

    def post_json(path: str, **body: object) -> httpx.Response:
        return http_client.post(f"/api/v1/{path}", json={"by": "benchmark", **body}).raise_for_status()

    def fetch_path(path: str, **query: str) -> httpx.Response:
        return http_client.get(path, params=query).raise_for_status()

    station = network.stations[0]
    alert_id = wait_until(lambda: fetch_path("/api/v1/alerts").json())[0]["id"]
    yield "POST /api/v1/alerts/ID/acknowledge", lambda: post_json(f"alerts/{alert_id}/acknowledge")
    yield "POST /api/v1/roads/response", lambda: post_json("roads/response", road=station.road, minutes=45)
    yield "POST /api/v1/saltings", lambda: post_json("saltings", road=station.road)
    salting_id = fetch_path("/api/v1/saltings").json()[0]["id"]
    yield "POST /api/v1/saltings/ID/withdraw", lambda: post_json(f"saltings/{salting_id}/withdraw")
    message_id = fetch_path("/api/v1/cap").text.partition("/api/v1/cap/")[2].partition('"')[0]
    yield "GET /api/v1/cap/ID", lambda: fetch_path(f"/api/v1/cap/{message_id}")
    routes = fetch_path("/api/v1/openapi.json").json()["paths"]
    parameters_by_path = dict.fromkeys(("/", "/healthz", "/metrics"), ()) | {
        path: route["get"].get("parameters", ()) for path, route in routes.items() if "get" in route and "{" not in path
    }
    for path, parameters in parameters_by_path.items():
        required_names = {parameter["name"] for parameter in parameters if parameter.get("required")}
        if required_names <= {"station"}:
            yield f"GET {path}", partial(fetch_path, path, **dict.fromkeys(required_names, station.id))


def generate_commands(address: str, network: SimulatedNetwork, directory: Path) -> Operations:
    station, backup_path = network.stations[0], directory / "backup"
    yield "roadice --help", partial(run_cli, "--help")
    for command in ("status", "risk", "risk STATION", "history STATION", "stations", "scorecard", "models"):
        yield (
            f"roadice {command}",
            partial(run_cli, *command.replace("STATION", station.id).split(), "--server", address),
        )
    position = f"--latitude={station.latitude + NEW_STATION_OFFSET_DEG}", f"--longitude={station.longitude}"
    yield "roadice onboard", partial(run_cli, "onboard", "new", *position, "--dry-run", "--server", address)
    yield "roadice export", partial(run_cli, "export", backup_path, "--data-dir", directory)
    yield "roadice restore", partial(run_cli, "restore", backup_path, "--data-dir", tempfile.mkdtemp(dir=directory))


def measure_latencies_ms(directory: Path, station_count: int, repeat_count: int) -> dict[str, float]:
    """Return the median latency of each operation."""
    durations_s = defaultdict(list)
    directory.mkdir()
    with (
        run_populated_gateway(directory, station_count, create_settings(directory).store_url) as (network, addresses),
        Client(addresses.grpc) as client,
        httpx.Client(base_url=addresses.http, trust_env=False) as http_client,
    ):
        for _ in range(repeat_count):
            for name, operation in chain(
                generate_grpc_calls(client, network),
                generate_http_requests(http_client, network),
                generate_commands(addresses.grpc, network, directory),
            ):
                durations_s[name].append(measure_duration_s(operation))
    return {name: 1000 * median(samples_s) for name, samples_s in durations_s.items()}


def print_latency_table(directory: Path, station_counts: Sequence[int], repeat_count: int) -> None:
    columns = [measure_latencies_ms(directory / str(count), count, repeat_count) for count in station_counts]
    print_markdown_table(
        ("Milliseconds", *(f"{count:,} stations" for count in station_counts)),
        ((f"`{name}`", *(f"{column[name]:,.1f}" for column in columns)) for name in columns[0]),
    )


def measure_ingest_s(client: Client, request: IngestRequest) -> float:
    """Move the readings of `request` to earlier days, and return the duration of ingesting them."""
    for reading in request.readings:
        reading.time.seconds -= READING_SHIFT_S
    for series in request.series:
        series.times[:] = [timestamp - SERIES_SHIFT_S for timestamp in series.times]
    return measure_duration_s(client.ingest, request.readings, request.series)


def print_ingest_throughput(directory: Path, store_url: str, station_count: int, repeat_count: int) -> None:
    with (
        run_populated_gateway(directory, station_count, store_url) as (network, addresses),
        Client(addresses.grpc) as client,
    ):
        now = network.start_time
        readings = [reading for station in network.stations for reading in client.history(station.id).readings]
        for label, request in (
            ("one day as series", IngestRequest(series=build_series(network, now - DAY, now))),
            ("one day as single readings", IngestRequest(readings=readings)),
            ("one reading per station", IngestRequest(series=build_series(network, now, now))),
        ):
            reading_count = len(request.readings) + sum(len(series.times) for series in request.series)
            throughput = reading_count / median(measure_ingest_s(client, request) for _ in range(repeat_count))
            print(f"{store_url.partition(':')[0]}, {label}, batches of {reading_count:,}: {throughput:,.0f} readings/s")


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("--stations", type=int, nargs="+", default=[24, 5000], help="for latency (default: 24 5000)")
    parser.add_argument("--ingest-stations", type=int, default=500, help="for throughput (default: %(default)s)")
    parser.add_argument("--repeats", type=int, default=3, help="the median is reported (default: %(default)s)")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        print_latency_table(directory, arguments.stations, arguments.repeats)
        with RedisServer(directory / "redis") as redis:
            for store_url in (create_settings(directory).store_url, redis.url):
                print_ingest_throughput(directory, store_url, arguments.ingest_stations, arguments.repeats)


if __name__ == "__main__":
    main()
