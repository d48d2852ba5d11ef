"""A station's whole forecast with a weather run, untrained and with the released model file."""

from dataclasses import replace

import numpy as np
import pytest

from roadice.models.domain.arrays import HOUR, MINUTE
from roadice.models.domain.forecast import Basis, Cause, Event
from roadice.models.domain.readings import SurfaceState
from roadice.models.domain.station import Structure, Treatment
from roadice.models.inference.model import Model
from tests.contracts.comparison import RELEASE_DIRECTORY
from tests.support.outlook import (
    HOURS,
    ISSUED_AT,
    RUN_ID,
    STATION,
    build_readings,
    build_weather,
    get_hourly_temps_c,
    issue_forecast,
)

ALL_VARIABLES = {
    "air_temp_c": -2,
    "dew_point_c": -5,
    "wind_speed_m_s": 4,
    "cloud_fraction": 0.9,
    "precipitation_mm_h": 0,
    "snow_fraction": 1,
    "shortwave_w_m2": 10,
    "longwave_w_m2": 280,
}
COLD_FRONT_C = np.interp(HOURS, [4, 8], [4, -8])


@pytest.fixture(scope="module", params=["untrained", "released"])
def model(request):
    if request.param == "untrained":
        return None
    return Model.from_bytes((RELEASE_DIRECTORY / "model.safetensors").read_bytes())


def assert_consistent(forecast, hour_count):
    assert forecast.horizon.end_min == 60 * hour_count
    assert np.isfinite(forecast.surface_temp_c).all()
    assert (np.diff(forecast.surface_temp_c, axis=0) >= 0).all()
    cumulative = forecast.probability[:, forecast.horizon.lead_array_min % 60 == 0]
    hourly, rise = forecast.get_hourly_outlook().probability, np.diff(cumulative, prepend=0)
    assert (rise >= -1e-6).all()
    assert (cumulative <= 1).all()
    assert ((rise - 1e-5 <= hourly) & (hourly <= cumulative + 1e-5)).all()
    for probability in (cumulative, hourly):
        assert (probability[Event.ICE] <= probability[Event.SLIPPERY] + 1e-6).all()


@pytest.mark.parametrize("seed", range(12))
def test_hourly_and_cumulative_probabilities_are_consistent(model, seed):
    rng = np.random.default_rng(seed)
    temp_c = rng.uniform(-8, 4)
    air_c = temp_c + (rng.normal(0, 1, len(HOURS)) * (HOURS > 0)).cumsum()
    weather = build_weather(
        air_temp_c=air_c,
        dew_point_c=air_c - rng.exponential(2),
        cloud_fraction=rng.random(len(HOURS)),
        precipitation_mm_h=rng.exponential(1, len(HOURS)) * (rng.random(len(HOURS)) < 0.2),
        snow_fraction=rng.random(),
    )
    readings, now = build_readings(temp_c, rng.choice(SurfaceState)), ISSUED_AT + int(rng.integers(30)) * MINUTE
    assert_consistent(issue_forecast(readings, weather, model=model, now=now), 48)
    assert_consistent(issue_forecast(readings, model=model, now=now), 12)


def test_thaw_is_visible_in_the_hourly_probabilities_only(model):
    weather = build_weather(air_temp_c=np.interp(HOURS, [8, 16], [-4, 9]), cloud_fraction=1, precipitation_mm_h=0)
    forecast = issue_forecast(build_readings(-4, SurfaceState.ICE), weather, model=model)
    outlook = forecast.get_hourly_outlook()
    assert (forecast.probability[:, -1] == 1).all()
    assert (outlook.probability[:, 0] == 1).all()
    assert outlook.probability[:, 36:].max() < 0.1
    assert outlook.surface_state[0] == SurfaceState.ICE
    assert outlook.surface_state[-1] in (SurfaceState.DRY, SurfaceState.MOIST, SurfaceState.WET)


@pytest.mark.parametrize(
    ("snow_fraction", "event", "expected_cause"), [(1, Event.SLIPPERY, Cause.SNOW), (0, Event.ICE, Cause.FREEZING_RAIN)]
)
def test_forecast_precipitation_raises_the_risk(model, snow_fraction, event, expected_cause):
    def issue_with_precipitation(rate_mm_h):
        precipitation = rate_mm_h * ((HOURS >= 8) & (HOURS <= 12))
        weather = build_weather(
            air_temp_c=-4, cloud_fraction=1, precipitation_mm_h=precipitation, snow_fraction=snow_fraction
        )
        return issue_forecast(build_readings(-4), weather, model=model)

    dry, wet = issue_with_precipitation(0), issue_with_precipitation(1)
    assert wet.hourly.probability[event, 9] > dry.hourly.probability[event, 9] + 0.25
    assert wet.probability[event, -1] > dry.probability[event, -1] + 0.25
    assert wet.hourly.snow_mm.sum() == pytest.approx(5 * snow_fraction)
    assert wet.cause is expected_cause


@pytest.mark.parametrize("history_h", [0, 72])
def test_cold_front_lowers_the_temperature_from_the_first_run(model, history_h):
    readings = build_readings(4, hour_count=history_h)
    steady = issue_forecast(readings, build_weather(air_temp_c=4), model=model)
    front = issue_forecast(readings, build_weather(air_temp_c=COLD_FRONT_C), model=model)
    cooling_c = get_hourly_temps_c(steady) - get_hourly_temps_c(front)
    assert cooling_c[:4] == pytest.approx(0, abs=0.01)
    assert 3 < cooling_c[11] < cooling_c[35] < 12
    assert front.hourly.probability[Event.FREEZE, 35] > 0.9 > 0.3 > steady.hourly.probability[Event.FREEZE, 35]
    assert (front.weather_run, front.basis is Basis.FALLBACK) == (RUN_ID, model is None)


def test_bridge_freezes_before_the_road():
    weather = build_weather(air_temp_c=np.interp(HOURS, [0, 24], [4, -6]), cloud_fraction=1)
    road_c, bridge_c = (
        get_hourly_temps_c(issue_forecast(build_readings(4), weather, station=replace(STATION, structure=structure)))
        for structure in (Structure.ROAD, Structure.BRIDGE)
    )
    assert (bridge_c > 0).sum() < (road_c > 0).sum() < 48
    assert bridge_c[-1] < road_c[-1] - 0.5


@pytest.mark.parametrize("names", [*([name] for name in ALL_VARIABLES), list(ALL_VARIABLES)], ids="+".join)
@pytest.mark.parametrize("has_gaps", [False, True])
def test_run_needs_only_the_air_temperature(model, names, has_gaps):
    weather = build_weather(air_temp_c=-2, **{name: ALL_VARIABLES[name] for name in names if name != "air_temp_c"})
    if has_gaps:
        weather.values[1:, (HOURS % 7 < 2) | (HOURS > 30)] = np.nan
    forecast = issue_forecast(build_readings(-2), weather, model=model)
    assert_consistent(forecast, 48)
    assert get_hourly_temps_c(forecast) == pytest.approx(-2, abs=3.5)
    assert np.isnan(forecast.hourly.rain_mm).all() == ("precipitation_mm_h" not in names)


@pytest.mark.parametrize(
    ("missing_hours", "expected_hour_count", "is_used"),
    [
        (range(-72, 3), 48, True),
        (range(-72, 6), 12, False),
        (range(25, 50), 24, True),
        (range(25, 28), 24, True),
        (range(9, 50), 12, True),
        (range(4, 50), 12, False),
    ],
)
def test_horizon_ends_where_the_run_does(model, missing_hours, expected_hour_count, is_used):
    weather = build_weather(**ALL_VARIABLES)
    weather.values[:, np.isin(HOURS, missing_hours)] = np.nan
    forecast = issue_forecast(build_readings(-2), weather, model=model)
    assert_consistent(forecast, expected_hour_count)
    assert forecast.weather_run == (RUN_ID if is_used else None)


def test_precipitation_is_unknown_after_its_series_ends_even_with_an_old_reading():
    weather = build_weather(air_temp_c=5, precipitation_mm_h=np.where(HOURS <= 10, 1, np.nan))
    rain_mm = issue_forecast(build_readings(5), weather, now=ISSUED_AT + HOUR).hourly.rain_mm
    assert rain_mm[:9] == pytest.approx(1)
    assert np.isnan(rain_mm[9:]).all()


def test_precipitation_without_a_cloud_forecast_falls_from_an_overcast_sky():
    series = {"air_temp_c": 5, "precipitation_mm_h": 1}
    implied_c, overcast_c = (
        get_hourly_temps_c(issue_forecast(build_readings(5, hour_count=0), build_weather(**series, **cloud)))
        for cloud in ({}, {"cloud_fraction": 1})
    )
    assert implied_c[12:] == pytest.approx(overcast_c[12:], abs=0.5)


@pytest.mark.parametrize(("start_h", "has_effect"), [(-1, True), (1, False), (-30, False)])
def test_logged_salt_reaches_the_store_while_its_treatment_lasts(start_h, has_effect):
    readings = build_readings(1, SurfaceState.WET)
    weather = build_weather(air_temp_c=np.interp(HOURS, [0, 3], [1, -5]), cloud_fraction=0.3)
    treatment = Treatment(ISSUED_AT + start_h * HOUR, ISSUED_AT + (start_h + 6) * HOUR, salt_g_m2=20)
    untreated, treated = (issue_forecast(readings, weather, treatments=runs) for runs in ([], [treatment]))
    assert (treated.hourly.surface_state[0] == SurfaceState.SALTED) == has_effect
    assert (treated.hourly.probability[Event.ICE, 3] < untreated.hourly.probability[Event.ICE, 3]) == has_effect
