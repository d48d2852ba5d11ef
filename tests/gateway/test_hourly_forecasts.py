"""The hourly forecast over gRPC, JSON and the command line."""

from dataclasses import replace

import httpx
import numpy as np
import pytest
from typer.testing import CliRunner

from roadice.cli import app
from roadice.client.network import NetworkClient
from roadice.errors import NotFoundError
from roadice.models.domain.arrays import HOUR, MINUTE
from roadice.protos import readings_pb2, risk_pb2
from tests.support.gateway import NOW, add_test_stations, create_step_forecast, publish_forecasts
from tests.support.hourly import create_long_forecast


@pytest.fixture(autouse=True)
def stations(gateway):
    """The station "clear" is icy from 14 to 18 hours after NOW. The others have no weather run."""
    add_test_stations(gateway)
    publish_forecasts(gateway, create_long_forecast("clear", range(14, 18)))


def get_json(addresses, path, **query):
    return httpx.get(f"{addresses.http}/api/v1/{path}", params=query, trust_env=False).raise_for_status().json()


def test_grpc_forecast_thaws_and_leaves_the_level_at_12_hours(client):
    forecast = client.forecast("clear")
    outlook, hourly = forecast.risk.outlook, forecast.hourly
    assert (forecast.risk.level, outlook.slippery_12h) == (risk_pb2.LEVEL_CLEAR, pytest.approx(0.01))
    assert (outlook.later_likely_at.seconds, outlook.horizon_min) == (NOW + 14 * HOUR, 2880)
    assert list(hourly.slippery) == pytest.approx([0.01] * 14 + [0.6] * 4 + [0.01] * 30)
    assert hourly.surface_temp_c[13:19] == [3, -2, -2, -2, -2, 3]
    assert hourly.surface_state[17:19] == [readings_pb2.SURFACE_STATE_ICE, readings_pb2.SURFACE_STATE_WET]
    assert (hourly.weather_run.source, hourly.weather_run.simulated) == ("model-a", True)


def test_json_and_grpc_agree_for_the_whole_network(addresses):
    with NetworkClient(addresses.grpc) as client:
        entries = client.get_hourly_forecasts().stations
        with pytest.raises(NotFoundError):
            client.get_hourly_forecasts(risk_pb2.RiskFilter(roads=["A9"]))
    stations = get_json(addresses, "hourly")["stations"]
    assert [entry.station_id for entry in entries] == [station["id"] for station in stations]
    assert [len(entry.hourly.ice) for entry in entries] == [12, 12, 0, 12, 48]
    assert stations[2] == {"id": "unknown", "hourly": None}
    assert (stations[0]["hourly"]["weather_run"], stations[0]["hourly"]["rain_mm"]) == (None, [None] * 12)
    assert stations[4]["hourly"]["ice"] == pytest.approx(list(entries[4].hourly.ice))
    assert stations[4]["hourly"] == get_json(addresses, "forecast", station="clear")["hourly"]


def test_console_receives_hours_only_with_a_new_forecast(gateway, addresses):
    first = get_json(addresses, "live", hours=True)
    assert len(first["hours"]) == 4
    publish_forecasts(gateway, create_long_forecast("red", [3]), now=NOW + MINUTE)
    second = get_json(addresses, "live", hours=True, cursor=first["cursor"])
    assert len(second["stations"]) > 1
    assert [hours["id"] for hours in second["hours"]] == ["red"]


def test_expired_forecast_has_no_hours(gateway, client):
    publish_forecasts(gateway, now=NOW + 2 * HOUR)
    assert not client.forecast("clear").HasField("hourly")


def test_probability_below_the_threshold_is_not_rounded_up_to_it(gateway, addresses):
    forecast = create_step_forecast("clear")
    publish_forecasts(gateway, replace(forecast, probability=np.full_like(forecast.probability, 0.1998)))
    risk = get_json(addresses, "forecast", station="clear")["risk"]
    assert (risk["level"], risk["outlook"]["slippery_12h"]) == ("CLEAR", 0.199)
    assert "19%" in CliRunner().invoke(app, ["risk", "--server", addresses.grpc]).stdout.splitlines()[-1]


def test_near_certain_risk_is_not_served_as_observed(gateway, addresses):
    forecast = create_step_forecast("clear")
    publish_forecasts(gateway, replace(forecast, probability=np.full_like(forecast.probability, 0.9999)))
    assert get_json(addresses, "forecast", station="clear")["risk"]["outlook"]["slippery_2h"] == 0.999


def test_commands_print_hours_in_the_network_zone(addresses):
    def run_command(*arguments):
        return CliRunner().invoke(app, [*arguments, "--server", addresses.grpc]).stdout.splitlines()

    assert run_command("timezone", "asia/shanghai") == ["Asia/Shanghai"]
    lines = run_command("forecast", "clear")
    assert "Weather run: model-a (simulated) of 2026-01-15 14:00 CST; the forecast covers 48 hours." in lines
    assert " ".join(lines[14 - 48].split()) == "Fri 08:00 09:00 -2.0 -3.0 -1.0 ice 60% 60% 60% 0.5 0.0"
    assert "No fresh weather run: the forecast covers 12 hours." in run_command("forecast", "red")
    assert run_command("risk")[-1].endswith("Fri 08:00")
