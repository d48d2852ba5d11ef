"""gRPC, HTTP and the command line serve one summary, which counts from the current time and obeys safety rules."""

import csv
from dataclasses import replace
from itertools import product

import httpx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from roadice.cluster.settings import Settings
from roadice.gateway.state.risk_snapshot import compute_station_risk
from roadice.models.domain.arrays import MINUTE
from roadice.models.domain.forecast import Conditions
from roadice.models.domain.horizon import DEFAULT_HORIZON
from roadice.models.domain.risk_level import Level
from roadice.models.domain.station import Station
from roadice.protos import risk_pb2 as pb
from roadice.protos.enums import get_enum_name
from tests.support.gateway import (
    NOW,
    add_test_stations,
    create_step_forecast,
    publish_forecasts,
    run_cli,
)


@pytest.fixture
def http(gateway, addresses):
    add_test_stations(gateway)
    with httpx.Client(base_url=f"{addresses.http}/api/v1/", trust_env=False) as http_client:
        yield http_client


def get_json_risk(http, station_id):
    return next(risk for risk in http.get("risk").json()["stations"] if risk["id"] == station_id)


def test_levels_probabilities_and_onsets_count_from_now(gateway, client, http):
    # The probability of "orange" rises from 0.01 at 165 min to 0.6 at 180 min, and reaches 0.2 at 169.8 min.
    stream = client.watch(pb.RiskFilter(levels=[pb.LEVEL_RED]))
    assert [risk.station.id for risk in next(stream).stations] == ["red"]
    before = client.forecast("orange").risk.outlook
    assert get_json_risk(http, "orange")["outlook"]["hourly_level"][0] == "RED"
    publish_forecasts(gateway, now=NOW + 49 * MINUTE)
    assert client.forecast("orange").risk.level == pb.LEVEL_ORANGE

    publish_forecasts(gateway, now=NOW + 55 * MINUTE)
    risk, json_risk = client.risk().stations[1], get_json_risk(http, "orange")
    assert (risk.station.id, risk.level, json_risk["level"]) == ("orange", pb.LEVEL_RED, "RED")
    assert (risk.outlook.slippery_2h, json_risk["outlook"]["slippery_2h"]) == pytest.approx((0.403, 0.403))
    assert risk.outlook.ice.median_min == pytest.approx(before.ice.median_min - 55)
    assert risk.outlook.likely_at == before.likely_at
    assert any(risk.station.id == "orange" for change in stream for risk in change.stations)


def test_hourly_levels_count_from_now(gateway, client, http):
    assert get_json_risk(http, "yellow")["outlook"]["hourly_level"] == ["YELLOW"] * 3 + ["ORANGE"] * 4 + ["RED"] * 5
    publish_forecasts(gateway, now=NOW + 30 * MINUTE)
    expected = ["YELLOW"] * 2 + ["ORANGE"] * 4 + ["RED"] * 6
    assert get_json_risk(http, "yellow")["outlook"]["hourly_level"] == expected
    assert client.forecast("yellow").risk.outlook.hourly_level == [pb.Level.Value(f"LEVEL_{name}") for name in expected]


def test_unchanged_station_is_not_sent_again_as_time_passes(gateway, http):
    cursor = http.get("live").json()["cursor"]
    publish_forecasts(gateway, now=NOW + MINUTE)
    changed_ids = {risk["id"] for risk in http.get("live", params={"cursor": cursor}).json()["stations"]}
    assert changed_ids == {"red", "orange", "yellow"}


def test_grpc_and_http_return_the_same_lowest_temperature_for_a_warming_road(gateway, client, http):
    forecast = create_step_forecast("clear")
    publish_forecasts(gateway, replace(forecast, surface_now_c=-0.3, surface_temp_c=forecast.surface_temp_c + 1.87))
    assert get_json_risk(http, "clear")["outlook"]["lowest_surface_temp_c"] == -0.3
    assert client.forecast("clear").risk.outlook.lowest_surface_temp_c == pytest.approx(-0.3)


@pytest.mark.slow
def test_every_interface_names_the_rule_that_sets_the_level(gateway, client, http, addresses):
    publish_forecasts(
        gateway,
        replace(create_step_forecast("clear"), min_level=Level.RED, rule="freezing_precipitation"),
        replace(create_step_forecast("yellow"), min_level=Level.ORANGE, rule="=wet [bold]bridge"),
        replace(create_step_forecast("red", 60), min_level=Level.YELLOW, rule="unknown_state"),
    )
    expected = [
        ("clear", "RED", "freezing_precipitation"),
        ("red", "RED", ""),
        ("orange", "ORANGE", ""),
        ("yellow", "ORANGE", "=wet [bold]bridge"),
        ("unknown", "UNKNOWN", ""),
    ]
    assert [
        (risk.station.id, get_enum_name(pb.Level, risk.level).upper(), risk.rule) for risk in client.risk().stations
    ] == expected
    assert [(risk["id"], risk["level"], risk["rule"] or "") for risk in http.get("risk").json()["stations"]] == expected
    rows = csv.DictReader(http.get("risk.csv").text.splitlines())
    assert [row["rule"] for row in rows] == ["freezing_precipitation", "", "", "'=wet [bold]bridge", ""]
    assert get_json_risk(http, "yellow")["outlook"]["hourly_level"] == ["ORANGE"] * 12
    road = http.get("roads").json()["roads"][0]
    assert (road["road"], road["level"], road["likely_at"]) == ("A1", "RED", "2026-01-15T10:00:00Z")
    assert road["rules"] == ["freezing_precipitation"]
    table = run_cli("risk", "--server", addresses.grpc, env={"COLUMNS": "250"}).stdout
    assert "rule: freezing rain or drizzle" in table
    assert "rule: =wet [bold]bridge" in table


@pytest.mark.parametrize(
    ("min_level", "expected"), [(Level.RED, "RED"), (Level.ORANGE, "ORANGE"), (Level.YELLOW, "UNKNOWN")]
)
@pytest.mark.slow
def test_rule_applies_without_a_temperature_until_the_forecast_expires(gateway, http, addresses, min_level, expected):
    forecast = create_step_forecast("clear")
    arrays = {"probability": forecast.probability * np.nan, "surface_temp_c": forecast.surface_temp_c * np.nan}
    publish_forecasts(
        gateway, replace(forecast, **arrays, surface_now_c=None, conditions=Conditions(), min_level=min_level, rule="x")
    )
    risk = http.get("forecast", params={"station": "clear"}).json()["risk"]
    assert (risk["level"], risk["rule"]) == (expected, None if expected == "UNKNOWN" else "x")
    assert (risk["outlook"] or {}).get("slippery_2h") is None
    table = run_cli("risk", "clear", "--server", addresses.grpc).stdout
    assert expected in table
    assert "nan" not in table
    publish_forecasts(gateway, now=NOW + 91 * MINUTE)
    assert get_json_risk(http, "clear")["level"] == "UNKNOWN"


def extend_to_48_hours(forecast):
    """Return `forecast` with hourly leads to 48 h, at which the road is very cold and almost certainly slippery."""
    horizon = DEFAULT_HORIZON.extend_hourly(48 * 60)
    padding = (0, 0), (0, len(horizon) - len(DEFAULT_HORIZON))
    return replace(
        forecast,
        horizon=horizon,
        surface_temp_c=np.pad(forecast.surface_temp_c, padding, constant_values=-20),
        probability=np.pad(forecast.probability, padding, constant_values=0.95),
        correction=np.pad(forecast.correction, padding),
    )


@pytest.mark.parametrize("elapsed_min", [0, 80])
def test_stored_48_hour_forecast_changes_the_steps_but_no_level_or_12_hour_value(gateway, client, http, elapsed_min):
    # "clear" and "unknown" get equal 12-hour forecasts, and only "unknown" is extended, so their order is tested too.
    onset_leads_min = {"unknown": None, "yellow": 600, "orange": 180, "red": 60}
    forecasts = [create_step_forecast(station_id, lead_min) for station_id, lead_min in onset_leads_min.items()]
    publish_forecasts(gateway, *forecasts, now=NOW + elapsed_min * MINUTE)

    def get_12_hour_risks():
        messages = {risk.station.id: risk for risk in client.risk().stations}
        payloads = {risk["id"]: risk for risk in http.get("risk").json()["stations"]}
        for station_id, field_name in product(messages, ["horizon_min", "later_likely_at"]):
            messages[station_id].outlook.ClearField(field_name)
            del payloads[station_id]["outlook"][field_name]
        return messages, payloads

    expected_risks = get_12_hour_risks()
    publish_forecasts(gateway, *map(extend_to_48_hours, forecasts))
    assert get_12_hour_risks() == expected_risks
    assert list(expected_risks[0])[-2:] == ["clear", "unknown"]
    assert list(get_12_hour_risks()[0])[-2:] == ["unknown", "clear"]  # a later risk ranks before none
    forecast = client.forecast("unknown")
    assert (forecast.risk.level, forecast.risk.outlook.lowest_surface_temp_c) == (pb.LEVEL_CLEAR, -2)
    assert (forecast.risk.outlook.slippery_12h, forecast.risk.outlook.ice_12h) == pytest.approx((0.01, 0.01))
    expected_leads_min = [*range(15, 181, 15), *range(240, 48 * 60 + 1, 60)]
    assert [step.lead_min for step in forecast.steps] == expected_leads_min
    assert (forecast.steps[-1].surface_temp_c, forecast.steps[-1].slippery) == pytest.approx((-20, 0.95))
    json_steps = http.get("forecast", params={"station": "unknown"}).json()["steps"]
    assert [step["lead_min"] for step in json_steps] == expected_leads_min


@given(
    st.sampled_from([None, *DEFAULT_HORIZON.leads_min]), st.sampled_from(Level), st.integers(0, 95), st.integers(0, 95)
)
def test_advanced_summary_equals_a_newly_computed_one(onset_lead_min, min_level, first_min, second_min):
    station, settings = Station("lake", 54, 23), Settings()
    forecast = replace(create_step_forecast("lake", onset_lead_min), min_level=min_level, rule="wet_bridge")
    previous = compute_station_risk(station, forecast, NOW + first_min * MINUTE, settings).summary
    advanced = compute_station_risk(station, forecast, NOW + second_min * MINUTE, settings, previous)
    expected = compute_station_risk(station, forecast, NOW + second_min * MINUTE, settings)
    assert (advanced.summary, advanced.sort_key) == (expected.summary, expected.sort_key)
