"""`roadice weather import`."""

import json

import pytest

from roadice.cluster.tables.weather.runs import WEATHER_RUNS
from tests.support.gateway import run_cli
from tests.support.weather import RUN_AT, build_open_meteo_location


@pytest.mark.parametrize("flag", ["--store", "--server"])
def test_run_is_stored_once(tmp_path, store, store_url, addresses, flag):
    (tmp_path / "stations.csv").write_text("station,latitude,longitude\na,51.3,-0.7\n")
    (tmp_path / "forecast.json").write_text(json.dumps(build_open_meteo_location()))
    destination = store_url if flag == "--store" else addresses.grpc
    arguments = ("weather", "import", tmp_path / "forecast.json", "--stations", tmp_path / "stations.csv")
    options = ("--run-at", "2026-01-15T06:00Z", flag, destination, "--json")

    summaries = [json.loads(run_cli(*arguments, *options).stdout) for _ in range(2)]

    assert [(summary["added"], summary["unchanged"]) for summary in summaries] == [(1, 0), (0, 1)]
    assert summaries[0]["destination"] == ("the store" if flag == "--store" else f"the fleet at {destination}")
    assert [run.run_at for run in WEATHER_RUNS.get_all(store).values()] == [RUN_AT]
