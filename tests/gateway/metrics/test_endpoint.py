"""The request, station and store metrics, as scraped from /metrics."""

import httpx
import pytest

from roadice.errors import NotFoundError
from roadice.protos import readings_pb2
from tests.support.gateway import NOW, add_test_stations, create_step_forecast, publish_forecasts, scrape_metrics


def test_metrics_report_requests_stations_and_store_usage(gateway, addresses, client):
    add_test_stations(gateway)
    client.risk()
    with pytest.raises(NotFoundError):
        client.forecast("nowhere")
    client.ingest([readings_pb2.Reading(station_id="red", time={"seconds": NOW - 420}, grip=0.5)])
    for path in ("api/v1/risk", "api/v1/forecast?station=nowhere", "api/v1/cap/none", "made/up"):
        httpx.get(f"{addresses.http}/{path}", trust_env=False)
    publish_forecasts(gateway, create_step_forecast("red", 15), create_step_forecast("yellow", 15))
    expected = {
        ("roadice_requests_total", "OK", "GetNetworkRisk"): 1,
        ("roadice_requests_total", "NOT_FOUND", "GetForecast"): 1,
        ("roadice_request_seconds_count", "GetForecast"): 1,
        ("roadice_requests_total", "OK", "HTTP risk"): 1,
        ("roadice_requests_total", "NOT_FOUND", "HTTP forecast"): 1,
        ("roadice_requests_total", "NOT_FOUND", "HTTP cap_message"): 1,
        ("roadice_requests_total", "NOT_FOUND", "HTTP other"): 1,
        ("roadice_request_seconds_count", "HTTP risk"): 1,
        ("roadice_stations_by_level", "red"): 2,
        ("roadice_stations_by_level", "yellow"): 0,
        ("roadice_stations_by_health", "silent"): 1,
        ("roadice_stations_by_basis", "own"): 4,
        ("roadice_data_age_seconds", "red"): 420,
        ("roadice_forecast_delay_seconds_count",): 1,
        ("roadice_coordinator_age_seconds",): float("inf"),
    }
    metrics = scrape_metrics(addresses.http)
    assert {key: metrics.get(key) for key in expected} == expected
    assert 0 < metrics["roadice_store_used_share",] < 1
