"""`roadice import`."""

import json
from contextlib import closing
from pathlib import Path

import pytest
from typer.testing import CliRunner

from roadice.cli import app, options
from roadice.cluster.settings import Settings
from roadice.cluster.store.factory import open_store
from roadice.cluster.tables.readings import READING_RANGES, load_readings
from roadice.cluster.tables.stations import STATIONS
from roadice.feeds.reader.file_reader import read_files
from roadice.feeds.schema.mapping import load_mapping
from roadice.gateway.application import Gateway
from roadice.gateway.server import run_servers
from roadice.models.domain.readings import Quantity, merge_readings
from tests.support.gateway import NOW, run_cli

pytestmark = pytest.mark.slow

READINGS_CSV = """station,time,surface_temp_c,air_temp_c
a,2026-01-15T09:00Z,1.5,2
a,2026-01-15T09:15Z,-0.5,1
unlisted,2026-01-15T09:15Z,3,4
"""


@pytest.fixture
def file_arguments(tmp_path):
    (tmp_path / "log.csv").write_text(READINGS_CSV)
    (tmp_path / "stations.csv").write_text("station,latitude,longitude\na,54,23\n")
    return tmp_path / "log.csv", "--stations", tmp_path / "stations.csv"


@pytest.mark.parametrize("flag", ["--store", "--server"])
def test_import_is_idempotent(file_arguments, store, store_url, addresses, flag):
    destination = store_url if flag == "--store" else addresses.grpc
    summary = json.loads(run_cli("import", *file_arguments, flag, destination, "--json").stdout)
    assert (summary["stored"], summary["added_ids"], summary["unregistered_ids"]) == (3, ["a"], ["unlisted"])
    assert "forecast without neighbours: unlisted" in run_cli("import", *file_arguments, flag, destination).stderr
    assert load_readings(store, "a", 0, NOW).values[:, Quantity.SURFACE_TEMP_C].tolist() == [1.5, -0.5]
    assert (len(load_readings(store, "unlisted", 0, NOW)), summary["unpositioned_ids"]) == (1, ["unlisted"])
    assert {station_id: station.has_position for station_id, station in STATIONS.get_all(store).items()} == {
        "a": True,
        "unlisted": False,
    }


@pytest.mark.parametrize("is_simulation", [False, True])
def test_default_destination_is_a_live_fleet_but_never_a_simulation(file_arguments, store, monkeypatch, is_simulation):
    monkeypatch.chdir(file_arguments[0].parent)
    with run_servers(Gateway(Settings(is_simulation=is_simulation, grpc_port=0, http_port=0), store)) as addresses:
        monkeypatch.setattr(options, "DEFAULT_ADDRESS", addresses.grpc)
        output = CliRunner().invoke(app, ["import", *map(str, file_arguments)], catch_exceptions=False).stdout
    assert ("roadice-data" if is_simulation else addresses.grpc) in output
    assert (bool(READING_RANGES.get_all(store)), Path("roadice-data").exists()) == (not is_simulation, is_simulation)


def test_a_dry_run_stores_nothing(file_arguments, tmp_path):
    assert (
        "Nothing was stored" in run_cli("import", *file_arguments, "--dry-run", "--data-dir", tmp_path / "data").stdout
    )
    assert not (tmp_path / "data").exists()


def test_ascii_locale_escapes_other_characters(tmp_path):
    (tmp_path / "log.csv").write_text(READINGS_CSV.replace("unlisted", "桥"), encoding="utf-8")
    environment = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    assert r"\u6865" in run_cli("import", tmp_path / "log.csv", "--dry-run", env=environment).stdout


def test_real_network_is_stored_losslessly_in_under_30_bytes_per_reading(shared, tmp_path):
    directory = shared / "data/lithuania"
    arguments = directory / "logs", "--stations", directory / "stations.csv", "--mapping", "eismoinfo-log"
    result = json.loads(run_cli("import", *arguments, "--data-dir", tmp_path, "--json").stdout)
    assert result["unregistered_ids"] == result["unpositioned_ids"] == ["384", "5650", "5690"]
    batches = list(read_files([directory / "logs"], load_mapping("eismoinfo-log")))
    reading_count = 0
    with closing(open_store(f"sqlite://{tmp_path}/roadice.db")) as store:
        for station_id in READING_RANGES.get_all(store):
            stored = load_readings(store, station_id, 0, NOW)
            assert stored == merge_readings(
                batch.readings[station_id] for batch in batches if station_id in batch.readings
            )
            reading_count += len(stored)
    assert reading_count > 880_000
    assert sum(path.stat().st_size for path in tmp_path.iterdir()) / reading_count < 30


def test_wrong_import_is_previewed_refused_forced_and_undone(tmp_path, store, store_url):
    def invoke_cli(*arguments):
        return CliRunner().invoke(app, [*map(str, arguments), "--store", store_url])

    rows = (f"a,2026-01-10 {index // 6:02}:{index % 6}0,{index * 7 % 31 / 10}" for index in range(144))
    (path := tmp_path / "day.csv").write_text("\n".join(["station,time,surface_temp_c", *rows]))
    assert "Import 1: 144 new readings" in invoke_cli("import", path, "--timezone", "Asia/Shanghai").stdout
    expected = load_readings(store, "a", 0, NOW)
    preview = invoke_cli("import", path, "--timezone", "UTC", "--dry-run")
    assert (preview.exit_code, "48 values added, 96 changed" in preview.stdout) == (1, True)
    assert "time shift of 8 h" in str(invoke_cli("import", path, "--timezone", "UTC").exception)
    assert invoke_cli("import", path, "--timezone", "UTC", "--force").exit_code == 0
    assert invoke_cli("imports", "undo", 2).exit_code == 0
    assert load_readings(store, "a", 0, NOW) == expected
    _, undone, complete = invoke_cli("imports", "list").stdout.splitlines()
    assert ("undone" in undone, "files: day.csv" in complete, "2026-01-10 00:00" in complete) == (True, True, True)
