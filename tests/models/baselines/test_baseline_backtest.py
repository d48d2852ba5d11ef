"""Each baseline method in a walk-forward backtest."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from roadice.models.baselines import bp
from roadice.models.domain.arrays import DAY, HOUR
from roadice.models.evaluation.baseline_backtest import run_baseline_backtest
from roadice.models.evaluation.report import render_backtest_report
from roadice.models.evaluation.verification import verify_backtest
from roadice.models.training.data_source import InMemoryLoader
from roadice.models.training.task_runners import SerialRunner

pytestmark = pytest.mark.slow

KEY_COLUMNS = ["station_id", "issued_at", "lead_min"]


def select_stations(data_source, station_count):
    return replace(data_source, stations=data_source.stations[:station_count])


@pytest.mark.parametrize(
    ("method", "expected_columns", "expected_leads_min"),
    [
        ("forest", ["surface_temp_c"], [0, 60, 120, 180, 360, 720]),
        ("lssvr", ["surface_temp_c"], [15, 60, 120, 180, 360, 720]),
        ("logistic", ["p_ice"], [0, 60, 120, 180, 360, 720]),
        ("bp", ["minutes_to_ice", "p_ice"], [120]),
    ],
)
def test_table_has_the_columns_and_leads_of_the_method(
    method, expected_columns, expected_leads_min, data_source, start_time, monkeypatch
):
    monkeypatch.setattr(bp, "STEP_COUNT", 10)
    subset, hour_count = data_source if method == "bp" else select_stations(data_source, 1), 6
    result = run_baseline_backtest(method, subset, start_time, start_time + hour_count * HOUR, SerialRunner())
    assert list(result.table) == KEY_COLUMNS + expected_columns
    assert result.table.lead_min.tolist() == expected_leads_min * hour_count * len(subset.stations)
    assert result.table.issued_at[0] == pd.Timestamp("2026-01-15 10:00Z")
    assert method in render_backtest_report(verify_backtest(result, (), SerialRunner()), method)


def test_future_readings_change_no_forecast(data_source, baseline_network, start_time):
    cutoff = start_time + 3 * HOUR
    complete = select_stations(data_source, 2)
    readings = {
        station_id: series.select_time_range(0, cutoff) for station_id, series in baseline_network.readings.items()
    }
    truncated = replace(complete, load_readings=InMemoryLoader(readings))
    expected, actual = (
        run_baseline_backtest("logistic", source, start_time - DAY, cutoff + 1, SerialRunner(), retrain_days=1).table
        for source in (complete, truncated)
    )
    assert np.isfinite(expected.p_ice).sum() > 100
    pd.testing.assert_frame_equal(actual, expected)


def test_insufficient_data_at_every_station_raises_the_reason(data_source, start_time):
    subset = select_stations(data_source, 1)
    with pytest.raises(ValueError, match="forest made no forecast at any station: training needs 48 readings"):
        run_baseline_backtest(
            "forest", subset, start_time, start_time + 6 * HOUR, SerialRunner(), new_stations=["SIM01"]
        )
