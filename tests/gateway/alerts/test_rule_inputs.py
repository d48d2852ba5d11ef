"""The inputs of the alert rules: safety rules, elapsed time, and the last forecast before an outage."""

from dataclasses import replace

import numpy as np
import pytest

from roadice.gateway.notifications.payloads import build_alert_payload
from roadice.gateway.services.station_registry import ConflictPolicy, register_unpositioned_stations
from roadice.models.domain.arrays import HOUR, MINUTE
from roadice.models.domain.forecast import Conditions
from roadice.models.domain.readings import Precipitation
from roadice.models.domain.risk_level import Level
from roadice.models.domain.station import Station
from tests.support.alerts import create_alert_gateway, read_journal_event_types
from tests.support.gateway import NOW, create_step_forecast, publish_forecasts


@pytest.fixture
def gateway(store):
    gateway = create_alert_gateway(store)
    gateway.register_stations([Station("lake", 38, 116, "Lake", "G1", 10)], ConflictPolicy.FAIL)
    return gateway


def publish_and_evaluate(gateway, elapsed_min, *forecasts):
    """Publish `forecasts` at `elapsed_min` after NOW, and return the open alerts."""
    now = NOW + elapsed_min * MINUTE
    publish_forecasts(gateway, *forecasts, now=now)
    gateway.alert_service.evaluate_alerts()
    return [build_alert_payload(details, now, gateway.settings) for details in gateway.alert_service.list_open_alerts()]


def create_mild_forecast(station_id="lake", slippery_from_min=None, issued_at=NOW):
    forecast = create_step_forecast(station_id, slippery_from_min, issued_at)
    return replace(forecast, conditions=Conditions(6), surface_now_c=6, surface_temp_c=forecast.surface_temp_c + 6)


def remove_values(forecast):
    arrays = {"probability": forecast.probability * np.nan, "surface_temp_c": forecast.surface_temp_c * np.nan}
    return replace(forecast, **arrays, surface_now_c=None, conditions=Conditions())


def test_alert_escalates_with_time_without_a_new_forecast(gateway):
    assert publish_and_evaluate(gateway, 0, create_step_forecast("lake", 180))[0].stage == "early"
    assert publish_and_evaluate(gateway, 55)[0].stage == "imminent"


@pytest.mark.parametrize("transform", [lambda forecast: forecast, remove_values])
@pytest.mark.parametrize(
    ("min_level", "rule", "stage", "name", "instruction"),
    [
        (Level.RED, "freezing_precipitation", "imminent", "Freezing rain or drizzle", "Salt now"),
        (Level.ORANGE, "Wet {bridge}", "early", "Wet {bridge}", "Have the road inspected"),
    ],
)
def test_safety_rule_raises_an_alert_that_names_it(gateway, transform, min_level, rule, stage, name, instruction):
    [alert] = publish_and_evaluate(
        gateway, 0, replace(transform(create_step_forecast("lake")), min_level=min_level, rule=rule)
    )
    text = alert.text["en"]
    assert (alert.stage, alert.rule) == (stage, rule)
    assert (text.headline, text.instruction) == (f"G1: Safety rule: {name}", instruction)


def test_yellow_rule_raises_no_alert(gateway):
    assert (
        publish_and_evaluate(
            gateway, 0, replace(create_step_forecast("lake"), min_level=Level.YELLOW, rule="unknown_state")
        )
        == []
    )


@pytest.mark.parametrize(
    ("precipitation", "rule", "expected"),
    [
        (Precipitation.FREEZING_RAIN, "freezing_precipitation", "open"),
        (Precipitation.RAIN, "rain_on_frozen_road", "open"),
        (None, "ice_film", "open"),
        (Precipitation.RAIN, "Wet bridge", "salted"),
    ],
)
def test_new_hazard_cancels_a_run_that_was_recorded_in_rain(gateway, precipitation, rule, expected):
    publish_and_evaluate(
        gateway, 0, replace(create_step_forecast("lake", 60), conditions=Conditions(precipitation=Precipitation.RAIN))
    )
    gateway.alert_service.record_salting_run("G1", "night shift")
    later_forecast = create_step_forecast("lake", 60, NOW + 10 * MINUTE)
    later_forecast = replace(
        later_forecast, conditions=Conditions(precipitation=precipitation), min_level=Level.RED, rule=rule
    )
    assert publish_and_evaluate(gateway, 10, later_forecast)[0].status == expected


def test_freezing_rain_at_the_start_of_a_run_cancels_it_after_an_hour(gateway):
    def create_forecast(elapsed_min):
        forecast = create_step_forecast("lake", issued_at=NOW + elapsed_min * MINUTE)
        return replace(forecast, min_level=Level.RED, rule="freezing_precipitation")

    publish_and_evaluate(gateway, 0, create_forecast(0))
    gateway.alert_service.record_salting_run("G1", "night shift")
    assert [
        publish_and_evaluate(gateway, elapsed_min, create_forecast(elapsed_min))[0].status for elapsed_min in (30, 61)
    ] == ["salted", "open"]


@pytest.mark.parametrize("is_fleet_running", [True, False])
@pytest.mark.parametrize(("slippery_from_min", "expected"), [(540, ["raised", "renewed"]), (None, [])])
def test_last_forecast_determines_cold_weather_when_the_feed_stops(
    gateway, is_fleet_running, slippery_from_min, expected
):
    last_forecast = create_mild_forecast(slippery_from_min=slippery_from_min)
    publish_and_evaluate(gateway, 0, last_forecast)
    for hour in range(2, 25):
        empty_forecast = replace(remove_values(last_forecast), issued_at=NOW + hour * HOUR)
        alerts = publish_and_evaluate(gateway, 60 * hour, *[empty_forecast] * is_fleet_running)
    assert read_journal_event_types(gateway.store) == expected
    assert [alert.kind for alert in alerts] == ["blind"] * bool(expected)


def test_unpositioned_station_neither_is_nor_has_a_reference_station(gateway):
    register_unpositioned_stations(gateway.store, ["cold", "mild"])
    publish_and_evaluate(gateway, 0, create_mild_forecast(), create_mild_forecast("mild"))
    for elapsed_min in (100, 120):
        assert (
            publish_and_evaluate(
                gateway, elapsed_min, create_step_forecast("cold", issued_at=NOW + elapsed_min * MINUTE)
            )
            == []
        )
    for elapsed_min in (130, 150):
        assert (
            publish_and_evaluate(
                gateway, elapsed_min, create_step_forecast("lake", issued_at=NOW + elapsed_min * MINUTE)
            )
            == []
        )
