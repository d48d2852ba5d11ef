from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from roadice.models.domain.arrays import DAY, HOUR
from roadice.models.domain.readings import Quantity, Readings, SurfaceState
from roadice.models.evaluation.backtest import run_backtest
from roadice.models.evaluation.report import render_backtest_report
from roadice.models.evaluation.verification import verify_backtest
from roadice.models.features.neighbour_features import Neighbourhood
from roadice.models.inference.station_forecaster import READING_HISTORY_S, StationForecaster
from roadice.models.scorecard import SCORED_LEAD_INDICES, SCORED_LEADS_MIN
from roadice.models.training.data_source import InMemoryLoader
from roadice.models.training.task_runners import SerialRunner

DURATION_S = 3 * DAY
RETRAIN_DAYS = 2


@pytest.fixture(scope="module")
def new_station_id(simulated_network):
    return simulated_network.stations[0].id


@pytest.fixture(scope="module")
def run_backtest_on_readings(simulated_network, simulated_data_source, new_station_id):
    """A function that runs three days, with two retrainings, one adaptation and one new station."""

    def run_on_readings(readings):
        data_source = replace(simulated_data_source, load_readings=InMemoryLoader(readings))
        end = simulated_network.start_time
        options = {"retrain_days": RETRAIN_DAYS, "new_stations": [new_station_id], "effort": 0.05}
        return run_backtest(data_source, end - DURATION_S, end, SerialRunner(), **options)

    return run_on_readings


@pytest.fixture(scope="module")
def backtest(simulated_network, run_backtest_on_readings):
    return run_backtest_on_readings(simulated_network.readings)


@pytest.fixture(scope="module")
def verification(backtest, new_station_id):
    return verify_backtest(backtest, [new_station_id], SerialRunner())


def select_forecasts_until(table, cutoff):
    return table[table.issued_at <= pd.Timestamp(cutoff, unit="s", tz="UTC")].reset_index(drop=True)


def issue_live_forecasts(backtest):
    """Return the forecasts of StationForecasters that receive the readings hour by hour, in the table's order."""
    source, start = backtest.data_source, int(backtest.issue_times[0])
    forecasters = [
        StationForecaster(
            station,
            source.load_readings(station.id, start - READING_HISTORY_S, start),
            source.outages.get(station.id, ()),
        )
        for station in source.stations
    ]
    neighbourhood, forecasts = Neighbourhood(source.stations), []
    for now in backtest.issue_times.tolist():
        model = [period.model for period in backtest.model_periods if period.start <= now][-1]
        for forecaster in forecasters:
            forecaster.add_readings(source.load_readings(forecaster.station.id, now - HOUR, now))
            forecaster.model = model.create_forecaster(forecaster.station.id)
        summaries = np.array([forecaster.build_summary(now) for forecaster in forecasters])
        for forecaster, context in zip(forecasters, neighbourhood.compute_current_context(summaries, now), strict=True):
            forecasts.append(forecaster.issue_forecast(now, context))
    forecasts.sort(key=lambda forecast: forecast.station_id)
    return [forecast for forecast in forecasts if forecast.surface_now_c is not None]


@pytest.mark.slow
def test_training_follows_the_schedule(backtest):
    start = backtest.issue_times[0]
    assert [period.start - start for period in backtest.model_periods] == [0, DAY, 2 * DAY]
    assert [timestamp - start for timestamp, _ in backtest.promotion_decisions] == [0, RETRAIN_DAYS * DAY]


@pytest.mark.slow
def test_young_network_is_retrained_when_its_history_doubles(simulated_network, simulated_data_source):
    first_time = -(-max(int(readings.times[0]) for readings in simulated_network.readings.values()) // HOUR) * HOUR
    readings = {
        station_id: Readings.from_columns(
            first_time + HOUR * np.arange(48), {Quantity.SURFACE_TEMP_C: np.arange(48) / 10}
        )
        for station_id in simulated_network.readings
    }
    data_source = replace(simulated_data_source, load_readings=InMemoryLoader(readings))
    backtest = run_backtest(data_source, first_time + 5 * HOUR, first_time + 48 * HOUR, SerialRunner())
    assert [(timestamp - first_time) / HOUR for timestamp, _ in backtest.promotion_decisions] == [5, 10, 20, 40]
    assert set(backtest.table.basis) == {"fallback"}


@pytest.mark.slow
def test_later_readings_change_no_forecast(simulated_network, run_backtest_on_readings, backtest):
    cutoff_hours = RETRAIN_DAYS * 24 + 2  # just after the second training
    cutoff = int(backtest.issue_times[cutoff_hours])
    modified = {}
    for index, (station_id, original) in enumerate(simulated_network.readings.items()):
        modified[station_id] = readings = original[np.flatnonzero((original.times <= cutoff) | (index % 2 == 0))]
        readings.values[readings.times > cutoff, Quantity.SURFACE_TEMP_C] += 3
        readings.values[readings.times > cutoff, Quantity.SURFACE_STATE] = SurfaceState.ICE
    modified_table = run_backtest_on_readings(modified).table
    expected = select_forecasts_until(backtest.table, cutoff)
    assert len(expected) == len(simulated_network.stations) * (cutoff_hours + 1) * len(SCORED_LEADS_MIN)
    pd.testing.assert_frame_equal(select_forecasts_until(modified_table, cutoff), expected, atol=1e-5)
    assert modified_table.surface_temp_c.mean() != backtest.table.surface_temp_c.mean()


@pytest.mark.slow
def test_earlier_readings_of_new_station_are_unused(
    simulated_network, new_station_id, run_backtest_on_readings, backtest
):
    readings = simulated_network.readings[new_station_id]
    truncated = readings.select_time_range(int(backtest.issue_times[0]), int(readings.times[-1]))
    table = run_backtest_on_readings(simulated_network.readings | {new_station_id: truncated}).table
    pd.testing.assert_frame_equal(table, backtest.table, check_exact=True)
    assert table[table.station_id == new_station_id].basis.unique().tolist() == ["transferred", "adapting"]


@pytest.mark.slow
def test_live_forecasts_and_levels_equal_the_table(backtest):
    forecasts = issue_live_forecasts(backtest)
    values = [np.r_[forecast.surface_temp_c, forecast.probability][:, SCORED_LEAD_INDICES].T for forecast in forecasts]
    columns = ["surface_temp_p10_c", "surface_temp_c", "surface_temp_p90_c", "p_freeze", "p_ice", "p_slippery"]
    np.testing.assert_allclose(np.concatenate(values), backtest.table[columns], atol=2e-3)
    levels = [forecast.compute_level(forecast.issued_at).name.lower() for forecast in forecasts]
    assert len(set(levels)) > 1
    assert backtest.table.level.tolist() == np.repeat(levels, len(SCORED_LEADS_MIN)).tolist()


@pytest.mark.slow
def test_verification_scores_the_model_and_the_new_station(verification, new_station_id):
    assert (verification.scores.mae_c < verification.scores.persistence_mae_c).all()
    assert verification.learning_curve.index.tolist() == [1, 3]
    assert verification.transfer_matrix.index[0] == new_station_id


@pytest.mark.slow
def test_report_has_every_section_and_is_self_contained(verification):
    html = render_backtest_report(verification, "roadice")
    for heading in ("Error by lead", "Reliability", "Hits against", "Warning time", "Worst", "Learning", "Transfer"):
        assert f"<h2>{heading}" in html
    assert not any(text in html for text in ("http", "<script", "<link", "nan"))


def test_unknown_new_station_is_rejected(simulated_network, simulated_data_source):
    end = simulated_network.start_time
    with pytest.raises(ValueError, match="not in the list of stations: nowhere"):
        run_backtest(simulated_data_source, end - DAY, end, SerialRunner(), new_stations=["nowhere"])


def test_empty_period_is_rejected(simulated_data_source):
    with pytest.raises(ValueError, match="no whole hour from start=1970-01-02T00:00:00Z to end=1970-01-02T00:00:00Z"):
        run_backtest(simulated_data_source, DAY, DAY, SerialRunner())
