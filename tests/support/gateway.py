"""Helpers shared by the tests of the gateway, the fleet and the command line."""

import os
import subprocess
import sys
import time

import httpx
import numpy as np
from prometheus_client.parser import text_string_to_metric_families

from roadice.cluster.store.interface import Transaction
from roadice.cluster.tables.clock import CLOCK_KEY, SIMULATED_TIME
from roadice.cluster.tables.forecasts import FORECASTS
from roadice.cluster.tables.stations import STATIONS
from roadice.models.domain.forecast import Basis, Conditions, Forecast
from roadice.models.domain.horizon import LEADS_MIN
from roadice.models.domain.station import Station

NOW = 1_768_471_200  # 2026-01-15 10:00 UTC
CLI_COMMAND = [sys.executable, "-m", "roadice"]
FREE_PORT_OPTIONS = ["--grpc-port", "0", "--http-port", "0"]


def wait_until(condition, timeout_s=120):
    """Poll `condition` until it returns a true value, and return that value."""
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline, f"{condition!r} was still {value!r} after {timeout_s} s"
        time.sleep(0.05)
    return value


def run_cli(*arguments, expect_success=True, **options):
    """Run the command line in a subprocess, and assert its exit status and that it printed no traceback."""
    process = subprocess.run(
        [*CLI_COMMAND, *map(str, arguments)],
        capture_output=True,
        text=True,
        timeout=300,
        env=os.environ | {"TZ": "UTC"} | options.pop("env", {}),
        **options,
    )
    assert "Traceback" not in process.stderr, process.stderr
    assert (process.returncode == 0) == expect_success, process.stderr
    return process


def scrape_metrics(url):
    """Return the value of each sample, keyed by its name followed by its label values."""
    families = text_string_to_metric_families(httpx.get(f"{url}/metrics", trust_env=False).text)
    return {(sample.name, *sample.labels.values()): sample.value for family in families for sample in family.samples}


def create_step_forecast(station_id, slippery_from_min=None, issued_at=NOW):
    """Return a forecast whose probabilities step from 1% to 60% at the lead `slippery_from_min`, or never."""
    probability = np.where((slippery_from_min or np.inf) <= LEADS_MIN, 0.6, 0.01).astype(np.float32)
    temps_c = np.float32([[-1], [0], [1]]) + np.linspace(2, -2, len(LEADS_MIN), dtype=np.float32)
    correction = np.zeros((2, len(LEADS_MIN)), dtype=np.float32)
    return Forecast(
        station_id,
        issued_at,
        issued_at,
        1,
        Basis.OWN,
        Conditions(2.5),
        2.5,
        temps_c,
        np.stack([probability] * 3),
        correction,
    )


def publish_forecasts(gateway, *forecasts, now=None):
    """Store `forecasts` and the simulated time `now` as the fleet would, and refresh the gateway's cache."""
    for forecast in forecasts:
        FORECASTS.commit_value(gateway.store, forecast.station_id, forecast)
    if now:
        SIMULATED_TIME.commit_value(gateway.store, CLOCK_KEY, now)
    gateway.cache.refresh_from_store()


def add_test_stations(gateway):
    """Register one station at each risk level. Each station's id is the name of its level."""
    stations = [
        Station("clear", 54, 23, "Lake", "A1", 10),
        Station("yellow", 55, 24, "Ridge", "A1", 20),
        Station("orange", 56, 179, "Ford", "A2", 5),
        Station("red", 56, -179, "[bold]桥\x1b[2J", "A2", 9),
        Station("unknown", 57, 25, "Moor", "A2", 1),
    ]
    # Registration refuses a control character, but an earlier release may have stored one.
    gateway.store.commit(Transaction({(STATIONS.kind, station.id): STATIONS.encode(station) for station in stations}))
    onset_leads_min = {"clear": None, "yellow": 600, "orange": 180, "red": 60}
    publish_forecasts(
        gateway, *(create_step_forecast(station_id, lead_min) for station_id, lead_min in onset_leads_min.items())
    )
