"""Compare the CPU time of `GET risk.csv` with that of `GET risk`, for a gateway and a client in this process.

    python benchmarks/risk_csv.py [--stations N]

The first request of a minute encodes every station again, and later ones use the cache.
"""

import tempfile
import time
from contextlib import closing
from pathlib import Path
from statistics import median

import httpx
from support.fixtures import create_mixed_forecasts, create_settings
from support.measurement import create_parser, print_markdown_table

from roadice.cluster.store.factory import open_store
from roadice.cluster.store.interface import Transaction
from roadice.cluster.tables.clock import CLOCK_KEY, SIMULATED_TIME
from roadice.cluster.tables.forecasts import FORECASTS
from roadice.cluster.tables.stations import STATIONS
from roadice.feeds.simulator.network import simulate_network
from roadice.gateway.application import Gateway
from roadice.gateway.server import run_servers
from roadice.models.domain.arrays import MINUTE

ROUTES = ("risk", "risk.csv")
REPEAT_COUNT = 3


def measure_request_ms(client: httpx.Client, route: str) -> float:
    started_at = time.process_time()
    client.get(route).raise_for_status()
    return 1000 * (time.process_time() - started_at)


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("--stations", type=int, default=1000)
    network = simulate_network(parser.parse_args().stations, days=1, faults=False)
    transaction, now = Transaction(), network.start_time
    for station, forecast in zip(network.stations, create_mixed_forecasts(network), strict=True):
        STATIONS.put(transaction, station.id, station)
        FORECASTS.put(transaction, station.id, forecast)
    samples_ms: dict[str, list[list[float]]] = {route: [] for route in ROUTES}
    with tempfile.TemporaryDirectory() as name:
        settings = create_settings(Path(name))
        with closing(open_store(settings.store_url)) as store:
            store.commit(transaction)
            gateway = Gateway(settings, store)
            with (
                run_servers(gateway) as addresses,
                httpx.Client(base_url=f"{addresses.http}/api/v1/", trust_env=False) as client,
            ):
                for route in ROUTES * REPEAT_COUNT:
                    gateway.apply_write(SIMULATED_TIME.commit_value, CLOCK_KEY, now := now + MINUTE)
                    samples_ms[route].append([measure_request_ms(client, route) for _ in range(2)])
    json_ms, csv_ms = (map(median, zip(*samples_ms[route], strict=True)) for route in ROUTES)
    rows = zip(("First of a minute", "Later"), json_ms, csv_ms, strict=True)
    print_markdown_table(
        ("Request", "JSON, ms", "CSV, ms", "Ratio"),
        ((label, f"{first:.0f}", f"{second:.0f}", f"{second / first:.1f}") for label, first, second in rows),
    )


if __name__ == "__main__":
    main()
