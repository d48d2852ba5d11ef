"""The routes for one station's forecast and readings."""

from dataclasses import replace

import numpy as np

from roadice.models.domain.horizon import DEFAULT_HORIZON
from tests.support.alerts import EXPIRED_AT, advance_scenario, parse_csv_response
from tests.support.gateway import create_step_forecast, publish_forecasts


def test_expired_forecast_has_no_values(api, gateway):
    publish_forecasts(gateway, now=EXPIRED_AT)
    payload = api.get("forecast", params={"station": "a/b?c"}).json()
    assert (payload["risk"]["level"], payload["risk"]["outlook"], payload["steps"]) == ("UNKNOWN", None, [])


def test_longer_horizon_extends_the_steps_but_not_the_12_hour_values(api, gateway):
    forecast, horizon = create_step_forecast("ridge"), DEFAULT_HORIZON.extend_hourly(48 * 60)
    padding = ((0, 0), (0, len(horizon) - len(DEFAULT_HORIZON)))
    extended = replace(
        forecast,
        horizon=horizon,
        surface_temp_c=np.pad(forecast.surface_temp_c, padding, constant_values=-20),
        probability=np.pad(forecast.probability, padding, constant_values=1),
        correction=np.pad(forecast.correction, padding),
    )
    publish_forecasts(gateway, extended)
    payload = api.get("forecast?station=ridge").json()
    last_step, outlook = payload["steps"][-1], payload["risk"]["outlook"]
    assert (payload["horizon_min"], last_step["lead_min"], last_step["surface_temp_c"]) == (2880, 2880, -20)
    assert (payload["risk"]["level"], outlook["slippery_12h"], outlook["lowest_surface_temp_c"]) == ("CLEAR", 0.01, -2)
    assert len(outlook["hourly_level"]) == 12


def test_archived_forecast_is_the_latest_issued_by_the_requested_time(api, gateway):
    advance_scenario(gateway, 30, lake=30)
    risk = api.get("forecast", params={"station": "lake", "at": "2026-01-15T18:20+08:00"}).json()["risk"]
    assert (risk["level"], risk["issued_at"], risk["model_version"]) == ("ORANGE", "2026-01-15T10:00:00Z", 1)


def test_history_includes_quality_flags(api):
    readings = api.get("history?station=lake").json()["readings"]
    assert readings[-3] == {
        "at": "2026-01-15T09:30:00Z",
        "values": {"surface_temp_c": 99, "surface_state": "wet"},
        "flags": {"surface_temp_c": "range"},
    }
    assert parse_csv_response(api.get("history.csv?station=lake"))[-3]["flags"] == "surface_temp_c: range"
