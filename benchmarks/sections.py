"""Measure road sections on simulated networks with synthetic forecasts of 48 hours and a station every 10 to 20 km.

Times are CPU times. The refresh is what a gateway does after a round: the batch, the levels and the gRPC response.
The query is measured against bare grpc.aio that sends the same response, and the slider in Chromium.
"""

import asyncio
import shutil
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from statistics import median

import grpc
import uvloop
from console import create_cold_front_forecasts, measure_slider_step_ms
from playwright.sync_api import sync_playwright
from support.fixtures import create_settings, populate_store
from support.harness import run_script
from support.measurement import create_parser, measure_cpu_s, print_markdown_table

from roadice.cluster.store.factory import open_store
from roadice.feeds.roads.simulated_roads import simulate_roads
from roadice.feeds.simulator.network import SimulatedNetwork, simulate_network
from roadice.gateway.roads.registry import import_roads
from roadice.gateway.roads.section_snapshot import SectionSnapshot
from roadice.gateway.rpc.converters.roads import encode_sections
from roadice.models.domain.risk_level import DEFAULT_THRESHOLD
from roadice.models.roads.forecasting import compute_section_forecasts
from roadice.models.roads.network import Road
from roadice.models.roads.section_table import SectionTable
from roadice.models.roads.sectioning import build_section_table
from roadice.protos.roads_pb2 import GetSectionsRequest

# The simulator's station counts that give about this many sections.
STATION_COUNTS = {10_000: 560, 100_000: 9600}
REPEAT_COUNT = 3
ROUND_COUNT = 7
ROUND_DURATION_S = 0.5
CONCURRENCY = 4


def measure_median_cpu_s(operation: Callable[[], object]) -> float:
    return measure_cpu_s(operation, REPEAT_COUNT, median)


def measure_refresh(network: SimulatedNetwork, roads: list[Road]) -> tuple[int, float, float, float, float]:
    """Return the section count, the seconds to cut them, to forecast them and to refresh them, and the peak MB."""
    forecasts = {forecast.station_id: forecast for forecast in create_cold_front_forecasts(network)}
    build_table = partial(build_section_table, roads, network.stations)
    table, now = build_table(), network.start_time

    def refresh_sections(sections: SectionTable) -> bytes:
        result = compute_section_forecasts(sections, network.stations, forecasts, now)
        return encode_sections(
            GetSectionsRequest(), SectionSnapshot(result, now, DEFAULT_THRESHOLD), is_simulation=True
        )

    batch = partial(compute_section_forecasts, table, network.stations, forecasts, now)
    cut_s, batch_s, refresh_s = map(measure_median_cpu_s, (build_table, batch, partial(refresh_sections, table)))
    tracemalloc.start()
    refresh_sections(build_table())
    peak_mb = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    return len(table), cut_s, batch_s, refresh_s, peak_mb


async def count_calls(address: str, method: str) -> int:
    """Return how many calls complete in one round."""

    async def send_requests() -> int:
        count = 0
        while time.perf_counter() < deadline:
            await call(b"")
            count += 1
        return count

    async with grpc.aio.insecure_channel(address) as channel:
        call = channel.unary_unary(method)
        await call(b"")
        deadline = time.perf_counter() + ROUND_DURATION_S
        return sum(await asyncio.gather(*(send_requests() for _ in range(CONCURRENCY))))


def print_query_ratio(directory: Path, address: str) -> None:
    method, bare_method = "/roadice.v1.Roads/GetSections", "/roadice.v1.Roadice/GetNetworkRisk"
    with grpc.insecure_channel(address) as channel:
        response = channel.unary_unary(method)(b"")
    (directory / "response").write_bytes(response)
    with run_script("bare_grpc_server", directory / "response", log_directory=directory) as bare_address:
        counts = [
            (uvloop.run(count_calls(address, method)), uvloop.run(count_calls(bare_address, bare_method)))
            for _ in range(ROUND_COUNT)
        ]
    rate, ratio = median(own for own, _ in counts) / ROUND_DURATION_S, median(own / bare for own, bare in counts)
    print(f"GetSections, {len(response) / 1e6:.2f} MB: {rate:.0f} calls/s, {ratio:.2f} of bare gRPC")


def print_slider_durations(base_url: str) -> None:
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.set_viewport_size({"width": 1440, "height": 900})
        with page.expect_response(lambda response: "sections/geometry" in response.url):
            page.goto(base_url)
        print(f"Slider step on the map: {measure_slider_step_ms(page):.1f} ms")
        page.goto(f"{base_url}/#roads")
        page.wait_for_selector(".road-chart canvas")
        print(f"Slider step on the Roads page: {measure_slider_step_ms(page):.1f} ms")


def measure_gateway(directory: Path, network: SimulatedNetwork, roads: list[Road]) -> None:
    store_url = create_settings(directory).store_url
    with closing(open_store(store_url)) as store:
        populate_store(store, network, create_cold_front_forecasts(network))
        import_roads(store, roads, now=network.start_time, user=None)
    with run_script("gateway_server", store_url, log_directory=directory) as addresses:
        grpc_address, base_url = addresses.split()
        print_query_ratio(directory, grpc_address)
        print_slider_durations(base_url)


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("--only", choices=["refresh", "gateway"], help="measure only this part")
    part = parser.parse_args().only
    results = []
    for station_count in STATION_COUNTS.values():
        network = simulate_network(station_count, days=0.05, faults=False)
        roads = simulate_roads(network.stations)
        if part != "gateway":
            results.append((station_count, *measure_refresh(network, roads)))
        if part != "refresh" and station_count == min(STATION_COUNTS.values()):
            with tempfile.TemporaryDirectory() as directory:
                measure_gateway(Path(directory), network, roads)
    if results:
        rows = [[f"{value:,}" if isinstance(value, int) else f"{value:.2f}" for value in result] for result in results]
        rows.append([f"× {large / small:.1f}" for small, large in zip(*results, strict=True)])
        print_markdown_table(("Stations", "Sections", "Cutting, s", "Batch, s", "Refresh, s", "Peak, MB"), rows)


if __name__ == "__main__":
    main()
