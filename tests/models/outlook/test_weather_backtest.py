"""A backtest with weather runs uses nothing from the future, and equals serving."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from roadice.feeds.simulator.network import simulate_network
from roadice.models.domain.arrays import HOUR
from roadice.models.domain.forecast import Event
from roadice.models.domain.readings import Quantity
from roadice.models.domain.station import Treatment
from roadice.models.domain.weather import WeatherRun, WeatherRunId, WeatherVariable
from roadice.models.evaluation.forecast_table import ModelPeriod, build_forecast_table
from roadice.models.features.neighbour_features import Neighbourhood
from roadice.models.inference.model import Model
from roadice.models.inference.station_forecaster import READING_HISTORY_S, StationForecaster
from roadice.models.training.data_source import InMemoryLoader, InMemoryWeatherLoader, TrainingDataSource
from roadice.models.training.task_runners import SerialRunner
from roadice.models.weather.sampling import Positions
from roadice.models.weather.timeline import WeatherTimeline
from tests.contracts.comparison import RELEASE_DIRECTORY
from tests.support.outlook import get_hourly_temps_c

NETWORK = simulate_network(station_count=2, seed=3, days=7, faults=False)
ISSUE_TIMES = (NETWORK.start_time // HOUR + np.arange(-20, -4)) * HOUR
START, CUTOFF = int(ISSUE_TIMES[0]), int(ISSUE_TIMES[9])


def build_run(run_at):
    """Return a random run at the stations, which is available four hours after `run_at`."""
    rng, hours = np.random.default_rng(run_at), np.arange(61)
    values = np.full((2, len(WeatherVariable), len(hours)), np.nan, np.float32)
    values[:, WeatherVariable.AIR_TEMP_C] = rng.normal(0, 0.7, len(hours)).cumsum()
    values[:, [WeatherVariable.CLOUD_FRACTION, WeatherVariable.PRECIPITATION_MM_H]] = rng.random((2, len(hours))) ** 3
    positions = np.float32([(station.latitude, station.longitude, np.nan) for station in NETWORK.stations]).T
    return WeatherRun(WeatherRunId("model", run_at), run_at + 4 * HOUR, run_at, *positions, values)


RUNS = [build_run(START + hour * HOUR) for hour in (-2, 2, 6)]  # the last is available one hour after CUTOFF


@pytest.fixture(scope="module", params=["untrained", "released"])
def model(request):
    if request.param == "untrained":
        return None
    return Model.from_bytes((RELEASE_DIRECTORY / "model.safetensors").read_bytes())


@pytest.fixture(scope="module")
def data_source():
    """The first station is salted, and is silent for three hours up to CUTOFF, where interpolation could leak."""
    station_id = NETWORK.stations[0].id
    complete = NETWORK.readings[station_id]
    is_kept = (complete.times < CUTOFF - 3 * HOUR) | (complete.times > CUTOFF)
    return TrainingDataSource(
        NETWORK.stations,
        InMemoryLoader(NETWORK.readings | {station_id: complete[is_kept]}),
        treatments={station_id: [Treatment(START + 3 * HOUR, START + 9 * HOUR, 15)]},
        load_weather=InMemoryWeatherLoader(RUNS),
    )


def build_table(data_source, model):
    return build_forecast_table(data_source, ISSUE_TIMES, [ModelPeriod(START, model)], SerialRunner(), every_hour=True)


@pytest.fixture(scope="module")
def table(data_source, model):
    return build_table(data_source, model)


def assert_changed_only_after_cutoff(table, changed):
    cutoff = pd.Timestamp(CUTOFF, unit="s", tz="UTC")
    expected, actual = (rows[rows.issued_at <= cutoff].reset_index(drop=True) for rows in (table, changed))
    pd.testing.assert_frame_equal(actual, expected, atol=1e-5)
    assert abs(changed.surface_temp_c.mean() - table.surface_temp_c.mean()) > 0.05


def test_run_is_used_from_its_available_at(table):
    first_use = table.groupby("weather_run_at").issued_at.min()
    assert [timestamp.timestamp() for timestamp in first_use] == [run.available_at for run in RUNS]
    assert table[table.weather_run_at.isna()].lead_min.max() == 720
    assert table.lead_min.max() == 2880


def test_run_changes_no_row_before_its_available_at(data_source, model, table):
    loader = InMemoryWeatherLoader([*RUNS[:-1], replace(RUNS[-1], values=RUNS[-1].values * 0 + 1)])
    assert_changed_only_after_cutoff(table, build_table(replace(data_source, load_weather=loader), model))


def test_reading_changes_no_row_before_its_time(data_source, model, table):
    changed = {}
    for station in data_source.stations:
        readings = data_source.load_readings(station.id, 0, NETWORK.start_time)
        values = readings.values.copy()
        values[readings.times > CUTOFF, : Quantity.SURFACE_STATE] += 2
        values[readings.times > CUTOFF, Quantity.AIR_TEMP_C] += 2
        changed[station.id] = replace(readings, values=values)
    changed_source = replace(data_source, load_readings=InMemoryLoader(changed))
    assert_changed_only_after_cutoff(table, build_table(changed_source, model))


def test_backtest_equals_serving(data_source, model, table):
    stations, load_readings = data_source.stations, data_source.load_readings
    timeline, compared_count = WeatherTimeline(RUNS, Positions.from_stations(stations)), 0
    forecasters = [
        StationForecaster(
            station,
            load_readings(station.id, START - READING_HISTORY_S, START),
            treatments=data_source.treatments.get(station.id, ()),
        )
        for station in stations
    ]
    for now in ISSUE_TIMES.tolist():
        for forecaster in forecasters:
            forecaster.add_readings(load_readings(forecaster.station.id, now - HOUR, now))
            forecaster.model = model.create_forecaster(forecaster.station.id) if model else forecaster.model
        summaries = np.array([forecaster.build_summary(now) for forecaster in forecasters])
        for index, context in enumerate(Neighbourhood(stations).compute_current_context(summaries, now)):
            forecast = forecasters[index].issue_forecast(now, context, timeline.get_weather(now).get_point(index))
            if forecast.surface_now_c is None:
                continue
            is_selected = table.issued_at == pd.Timestamp(now, unit="s", tz="UTC")
            rows = table[is_selected & (table.station_id == forecast.station_id)]
            np.testing.assert_allclose(rows.surface_temp_c, get_hourly_temps_c(forecast), atol=0.02)
            np.testing.assert_allclose(rows.hourly_p_slippery, forecast.hourly.probability[Event.SLIPPERY], atol=0.005)
            np.testing.assert_allclose(rows.p_ice.iloc[-1], forecast.probability[Event.ICE, -1], atol=0.005)
            compared_count += len(rows)
    assert compared_count == table.surface_temp_c.count()
