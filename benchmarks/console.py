"""Measure the JSON API, alert evaluation and the console's slider, on simulated networks with synthetic forecasts.

Ratios are to the equivalent gRPC call, and to one frame at 60 Hz. This needs Chromium.
"""

import shutil
import tempfile
from contextlib import closing
from functools import partial
from pathlib import Path

import httpx
import numpy as np
from playwright.sync_api import Page, sync_playwright
from support.fixtures import create_settings, create_synthetic_forecast, populate_store
from support.long_forecasts import extend_to_48_hours
from support.measurement import create_parser, measure_median_ms

from roadice.client import Client
from roadice.cluster.store.factory import open_store
from roadice.feeds.simulator.network import SimulatedNetwork, simulate_network
from roadice.gateway.application import Gateway
from roadice.gateway.server import ServerAddresses, run_servers
from roadice.models.domain.forecast import Forecast
from roadice.models.domain.horizon import LEADS_MIN

REPEAT_COUNT = 9
FRAME_MS = 1000 / 60
SLIDER_STEP_COUNT = 24
ONSET_DELAY_H_PER_DEGREE = 6
MOVE_SLIDER_SCRIPT = """async (stepCount) => {
  const slider = document.querySelector("input[type=range]");
  for (let step = 1; step <= stepCount; step++) {
    slider.value = 2 * step;
    slider.dispatchEvent(new Event("input"));
    await new Promise(requestAnimationFrame);
    await new Promise(requestAnimationFrame);
  }
}"""


def create_cold_front_forecasts(network: SimulatedNetwork) -> list[Forecast]:
    """Return forecasts in which ice begins in an hour at the northernmost station, and later further south."""
    max_latitude, forecasts = max(station.latitude for station in network.stations), []
    for station in network.stations:
        onset_h = 1 + ONSET_DELAY_H_PER_DEGREE * (max_latitude - station.latitude)
        probability = 0.99 / (1 + np.exp(onset_h - LEADS_MIN / 60))
        forecasts.append(extend_to_48_hours(create_synthetic_forecast(station.id, network.start_time, probability)))
    return forecasts


def print_duration(label: str, duration_ms: float, reference_label: str = "", reference_ms: float = 0) -> None:
    ratio = f"{duration_ms / reference_ms:7.1f} x {reference_label}" if reference_ms else ""
    print(f"{label:34}{duration_ms:8.1f} ms{ratio}", flush=True)


def print_route_latencies(addresses: ServerAddresses, station_id: str) -> None:
    with Client(addresses.grpc) as client, httpx.Client(trust_env=False) as http_client:

        def fetch_path(path: str) -> httpx.Response:
            return http_client.get(f"{addresses.http}/api/v1/{path}").raise_for_status()

        print_duration("live, all forecasts new", measure_median_ms(partial(fetch_path, "live?hours=true"), 1))
        unchanged_path = f"live?cursor={fetch_path('live').json()['cursor']}"
        print_duration("live, no changes", measure_median_ms(partial(fetch_path, unchanged_path), REPEAT_COUNT))
        grpc_calls = {
            "risk": client.risk,
            f"forecast?station={station_id}": partial(client.forecast, station_id),
            f"history?station={station_id}": partial(client.history, station_id),
        }
        for path in (*grpc_calls, "hourly", "risk.geojson", "risk.csv", "roads", "alerts", "journal", "cap"):
            http_ms = measure_median_ms(partial(fetch_path, path), REPEAT_COUNT)
            grpc_ms = measure_median_ms(grpc_calls[path], REPEAT_COUNT) if path in grpc_calls else 0
            print_duration(path, http_ms, "gRPC", grpc_ms)


def measure_slider_step_ms(page: Page) -> float:
    """Return the page's CPU time for one step of the slider: scripts, layout and painting."""
    session = page.context.new_cdp_session(page)
    session.send("Performance.enable", {"timeDomain": "threadTicks"})
    cumulative_s = []
    for _ in range(2):  # the first pass is a warm-up
        page.evaluate(MOVE_SLIDER_SCRIPT, SLIDER_STEP_COUNT)
        metrics = session.send("Performance.getMetrics")["metrics"]
        cumulative_s += [metric["value"] for metric in metrics if metric["name"] == "TaskDuration"]
    return 1000 * (cumulative_s[1] - cumulative_s[0]) / SLIDER_STEP_COUNT


def print_slider_durations(base_url: str) -> None:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        for view, selector in (("overview", ".network"), ("roads", ".road-chart canvas")):
            page.goto(f"{base_url}/#{view}")
            page.wait_for_selector(selector)
            print_duration(f"slider step, {view}", measure_slider_step_ms(page), "one frame", FRAME_MS)


def run_benchmark(directory: Path, station_count: int) -> None:
    network, settings = simulate_network(station_count, days=2), create_settings(directory)
    with closing(open_store(settings.store_url)) as store:
        populate_store(store, network, create_cold_front_forecasts(network))
        gateway = Gateway(settings, store)
        gateway.cache.refresh_from_store()
        print(f"\n{station_count} stations")
        print_duration("first alert evaluation", measure_median_ms(gateway.alert_service.evaluate_alerts, 1))
        with run_servers(gateway) as addresses:
            print_route_latencies(addresses, network.stations[0].id)
            print_slider_durations(addresses.http)


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("--stations", type=int, nargs="+", default=[24, 1000], help="the counts (default: 24 1000)")
    for station_count in parser.parse_args().stations:
        with tempfile.TemporaryDirectory() as directory:
            run_benchmark(Path(directory), station_count)


if __name__ == "__main__":
    main()
