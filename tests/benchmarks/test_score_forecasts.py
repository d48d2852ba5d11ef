"""The independent scorer, on a log small enough to verify by hand.

Station 1 reports every 15 minutes from 00:00 to 06:00 UTC. Its road cools from 3 °C by 1 °C an hour, so it freezes at
03:00, and it reports ice from 03:30.
"""

import json

import numpy as np
import pandas as pd
import pytest

from benchmarks.score_forecasts import build_cases, load_observations, main, score_forecasts

START, END = "2022-01-01T00:00", "2022-01-01T04:00"
WET_CODE, ICE_CODE = 2, 4


def create_log(station_id="1"):
    minutes = np.arange(0, 361, 15)
    local_times = pd.Timestamp("2022-01-01 02:00") + pd.to_timedelta(minutes, unit="min")  # Vilnius is UTC+2
    columns = {
        "timestamp": local_times.strftime("%Y-%m-%d %H:%M"),
        "station_UID": station_id,
        "air_temp_C": 0.0,
        "road_temp_C": 3 - minutes / 60,
        "road_surface": np.where(minutes >= 210, ICE_CODE, WET_CODE),
    }
    return pd.DataFrame(columns, index=minutes)


def build_cases_from_log(directory, log, lead_min=120):
    log.to_csv(directory / "log.csv", index=False)
    return build_cases(load_observations([directory]), START, END, [lead_min])


@pytest.fixture
def forecasts():
    """Two-hour forecasts at 00:00, 01:00 and 02:00. The one at 03:00 is missing."""
    columns = {
        "station_id": 1,
        "issued_at": pd.date_range(START, periods=3, freq="h", tz="UTC"),
        "lead_min": 120,
        "surface_temp_c": [1.5, 0, -2.5],
        "surface_temp_p10_c": [1, -1, -3],
        "surface_temp_p90_c": [2, 1, -2],
        "p_ice": [0, 0.6, 1],
        "minutes_to_ice": [np.nan, np.nan, 80],
    }
    return pd.DataFrame(columns)


def test_cases_have_observations_and_onset_labels(tmp_path):
    cases = build_cases_from_log(tmp_path, create_log())
    assert cases.current_temp_c.tolist() == [3, 2, 1, 0]
    assert cases.observed_temp_c.tolist() == [1, 0, -1, -2]
    np.testing.assert_array_equal(cases.freeze, [0, 1, 1, np.nan])
    assert cases.ice.tolist() == cases.slippery.tolist() == [0, 0, 1, 1]
    assert cases.observed_minutes_to_ice.tolist() == [210, 150, 90, 30]


def test_missing_temperature_is_scored_as_persistence(tmp_path, forecasts):
    scores = score_forecasts(forecasts, build_cases_from_log(tmp_path, create_log()))
    assert scores["surface_temp"][120] == {
        "case_count": 4,
        "answered_fraction": 0.75,
        "mae_c": (0.5 + 0 + 1.5 + 2) / 4,
        "near_zero_mae_c": 1,
        "persistence_mae_c": 2,
        "interval_coverage": 0.5,
    }


def test_missing_probability_is_scored_as_base_rate(tmp_path, forecasts):
    scores = score_forecasts(forecasts, build_cases_from_log(tmp_path, create_log()))
    assert list(scores) == ["surface_temp", "ice"]
    assert scores["ice"][120] == pytest.approx(
        {
            "event_count": 2,
            "base_rate": 0.5,
            "average_precision": (1 + 2 / 3) / 2,
            "brier_skill": 1 - (0.6**2 + 0.5**2) / 4 / 0.25,
            "frequency_bias": (0.6 + 1 + 0.5) / 2,
            "recall_at_precision_25": 1,
            "onset_mae_min": (10 + 30) / 2,
        }
    )


@pytest.mark.parametrize(
    ("dropped_minutes", "expected_labels"), [([135, 150], [0, 0, 1, 1]), ([135, 150, 165], [0, np.nan, np.nan, 1])]
)
def test_gap_over_45_minutes_excludes_event_cases(tmp_path, dropped_minutes, expected_labels):
    np.testing.assert_array_equal(
        build_cases_from_log(tmp_path, create_log().drop(dropped_minutes)).ice, expected_labels
    )


def test_stale_reading_is_no_case_and_distant_reading_is_no_observation(tmp_path):
    cases = build_cases_from_log(tmp_path, create_log().drop([90, 105, 120]))
    assert cases.issued_at.dt.hour.tolist() == [0, 1, 3]
    np.testing.assert_array_equal(cases.observed_temp_c, [np.nan, 0, -2])


def test_failed_road_sensor_has_no_cases(tmp_path):
    log = pd.concat([create_log(), create_log("2").assign(road_temp_C=-5.1)])
    assert set(build_cases_from_log(tmp_path, log).station_id) == {"1"}


@pytest.fixture
def argv(tmp_path, forecasts):
    (log_directory := tmp_path / "logs").mkdir()
    pd.concat([create_log(), create_log("2")]).to_csv(log_directory / "log.csv.gz", index=False)
    forecasts.to_csv(table_path := tmp_path / "forecasts.csv", index=False)
    return [str(table_path), "--logs", str(log_directory), "--start", START, "--end", END]


@pytest.mark.parametrize(("options", "expected_mae_c"), [([], 1.5), (["--stations", "1"], 1)])
def test_command_prints_json_for_selected_stations(argv, capsys, options, expected_mae_c):
    main([*argv, "--json", *options])
    assert json.loads(capsys.readouterr().out)["surface_temp"]["120"]["mae_c"] == expected_mae_c


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        (["--stations", "1,9"], "not in the logs: 9"),
        (["--start", "2023-01-01", "--end", "2023-01-02"], "no road temperatures from --start 2023-01-01"),
        (["--logs", "missing"], "missing contains no CSV files"),
    ],
)
def test_command_rejects_invalid_options(argv, options, expected_message):
    with pytest.raises(SystemExit, match=expected_message):
        main([*argv, *options])
