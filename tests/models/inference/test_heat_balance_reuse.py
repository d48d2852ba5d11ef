"""Forecasts between whole hours, which shift an earlier heat balance or run a new one."""

import numpy as np
import pytest

from roadice.models.domain.arrays import HOUR, MINUTE
from roadice.models.domain.readings import Quantity, Readings, SurfaceState, concatenate_readings
from roadice.models.domain.station import Treatment
from roadice.models.features.neighbour_features import CONTEXT_SIZE
from roadice.models.inference.live import heat_balances
from roadice.models.inference.station_forecaster import StationForecaster
from tests.support.outlook import ISSUED_AT, STATION, build_readings, build_weather

NO_NEIGHBOURS = np.full(CONTEXT_SIZE, np.nan, dtype=np.float32)
WEATHER = build_weather(air_temp_c=-2, precipitation_mm_h=0)
NOW = ISSUED_AT + 30 * MINUTE


def build_reading(timestamp, temp_c, state=SurfaceState.DRY):
    columns = {Quantity.SURFACE_TEMP_C: temp_c, Quantity.AIR_TEMP_C: -2.4, Quantity.SURFACE_STATE: state}
    return Readings.from_columns([timestamp], columns)


@pytest.fixture
def run_times(monkeypatch):
    """Record the anchor of each heat balance."""
    anchors, compute_series = [], heat_balances.compute_heat_balance_series

    def record_run(sites, physics, conditions, weather):
        anchors.extend(conditions.anchor.tolist())
        return compute_series(sites, physics, conditions, weather)

    monkeypatch.setattr(heat_balances, "compute_heat_balance_series", record_run)
    return anchors


def issue_after_reading(reading, weather=WEATHER, treatments=()):
    """Return a station's forecasts at ISSUED_AT, and at NOW after `reading`."""
    station = StationForecaster(STATION, build_readings(-2), treatments=treatments)
    first = station.issue_forecast(ISSUED_AT, NO_NEIGHBOURS, WEATHER)
    station.add_readings(reading)
    return first, station.issue_forecast(NOW, NO_NEIGHBOURS, weather)


def test_small_change_shifts_the_heat_balance_of_the_clock_hour(run_times):
    _, colder = issue_after_reading(build_reading(NOW, -2.6))
    _, warmer = issue_after_reading(build_reading(NOW, -2))
    assert run_times == [ISSUED_AT] * 2
    shift_c = warmer.surface_temp_c[1] - colder.surface_temp_c[1]
    assert shift_c[0] == pytest.approx(0.6, abs=0.01)
    assert 0 < shift_c[-1] < 0.01


def test_large_change_starts_a_new_heat_balance(run_times):
    _, forecast = issue_after_reading(build_reading(NOW, -5))
    assert run_times == [ISSUED_AT, NOW]
    assert forecast.surface_temp_c[1, 0] == pytest.approx(-5, abs=0.5)


def test_new_surface_state_reaches_the_stores_at_once():
    first, forecast = issue_after_reading(build_reading(NOW, -2.1, SurfaceState.SNOW))
    assert first.hourly.water_mm[0] < 0.05
    assert forecast.hourly.water_mm[0] > 0.25


def test_new_weather_run_is_used_at_once():
    first, forecast = issue_after_reading(build_reading(NOW, -2.1), build_weather(air_temp_c=-2, precipitation_mm_h=1))
    assert (first.hourly.snow_mm[1], forecast.hourly.snow_mm[1]) == (0, pytest.approx(1))


def test_new_salt_starts_a_new_heat_balance(run_times):
    issue_after_reading(build_reading(NOW, -2.1), treatments=[Treatment(NOW, NOW + 4 * HOUR, 10)])
    assert run_times == [ISSUED_AT, NOW]


@pytest.mark.parametrize("seed", range(4))
def test_station_that_is_rebuilt_at_any_time_gives_the_same_forecast(seed):
    rng, parts, temp_c = np.random.default_rng(seed), [build_readings(-2)], -2
    live = StationForecaster(STATION, parts[0])
    for now in range(ISSUED_AT + 10 * MINUTE, ISSUED_AT + 4 * HOUR, 10 * MINUTE):
        temp_c += rng.normal(0, 0.5)
        delay_s = rng.choice([0, 25 * MINUTE, 85 * MINUTE], p=[0.7, 0.15, 0.15])
        parts.append(build_reading(now - delay_s, temp_c, rng.choice([0, 3, np.nan], p=[0.8, 0.1, 0.1])))
        live.add_readings(parts[-1])
        rebuilt = StationForecaster(STATION, concatenate_readings(parts))
        expected = rebuilt.issue_forecast(now, NO_NEIGHBOURS, WEATHER)
        assert live.issue_forecast(now, NO_NEIGHBOURS, WEATHER).to_bytes() == expected.to_bytes()
