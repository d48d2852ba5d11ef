"""`roadice backtest` with weather runs, the heat balance alone and withheld stations."""

import json

import numpy as np
import pandas as pd
import pytest

from tests.support.gateway import run_cli

pytestmark = pytest.mark.slow

START, HOUR = pd.Timestamp("2026-01-14", tz="UTC"), pd.Timedelta(hours=1)
OPTIONS = "logs.csv", "--stations=stations.csv", "--start=2026-01-14", "--end=2026-01-15", "--out=table.parquet"


def compute_air_temp_c(hours):
    """Return a cold front that passes on the evening of START."""
    return np.interp(hours, [16, 22], [3, -7]) + 0.3 * np.sin(hours)


@pytest.fixture
def input_directory(tmp_path):
    """Three stations whose roads lag the air, and a perfect run that is available at 06:00."""
    hours, leads = np.arange(-48, 72, 0.5), np.arange(73)
    surface_c = pd.Series(compute_air_temp_c(hours)).ewm(span=12).mean().round(2)
    logs = pd.DataFrame({"time": START + HOUR * hours, "air_temp_c": compute_air_temp_c(hours).round(2)})
    pd.concat(
        logs.assign(station_id=station_id, surface_temp_c=surface_c + index / 10)
        for index, station_id in enumerate("ABC")
    ).to_csv(tmp_path / "logs.csv", index=False)
    (tmp_path / "stations.csv").write_text("id,latitude,longitude\nA,55,24\nB,55.05,24\nC,55.1,24\n")
    run = {"run_at": START, "available_at": START + 6 * HOUR, "valid_at": START + HOUR * leads}
    run |= {"latitude": 55.05, "longitude": 24, "air_temp_c": compute_air_temp_c(leads).round(2)}
    pd.DataFrame(run).to_csv(tmp_path / "weather.csv", index=False)
    return tmp_path


def test_physics_backtest_with_weather_and_a_withheld_station(input_directory):
    options = "--method=physics", "--weather=weather.csv", "--withhold-stations=B", "--every-hour", "--json"
    result = run_cli("backtest", *OPTIONS, *options, cwd=input_directory)
    table = pd.read_parquet(input_directory / "table.parquet")
    assert set(table.station_id) == set("ABC")
    measured = table[table.station_id == "A"]
    assert set(measured.basis) == {"fallback"}
    assert measured.groupby("issued_at").size().tolist() == [12] * 6 + [48] * 18
    assert set(measured.lead_min) == set(range(60, 2881, 60))
    temps_c = table.pivot(index=["issued_at", "lead_min"], columns="station_id", values="surface_temp_c")
    assert temps_c.B.to_numpy() == pytest.approx((temps_c.A + temps_c.C).to_numpy() / 2, abs=0.1)
    scores = json.loads(result.stdout)["720"]
    assert scores["mae_c"] < scores["persistence_mae_c"]


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        (["--method=physics", "--effort=0.5"], "--effort"),
        (["--method=physics", "--weather=weather.csv", "--end=2026-01-14T03:00"], "was available"),
    ],
)
def test_option_without_effect_is_refused(input_directory, options, expected_message):
    result = run_cli("backtest", *OPTIONS, *options, cwd=input_directory, expect_success=False)
    assert expected_message in result.stderr
