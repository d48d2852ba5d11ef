"""`roadice backtest`."""

import json

import pandas as pd
import pytest

from roadice.feeds.simulator.network import simulate_network
from roadice.models.domain.readings import Quantity
from roadice.models.scorecard import SCORED_LEADS_MIN
from tests.support.gateway import run_cli

pytestmark = pytest.mark.slow

STATION_COUNT = 3


@pytest.fixture(scope="module")
def input_directory(tmp_path_factory):
    """A week of simulated readings, and a station list that omits the last station."""
    network = simulate_network(STATION_COUNT, days=7, faults=False)
    directory = tmp_path_factory.mktemp("backtest")
    quantities = [Quantity.SURFACE_TEMP_C, Quantity.AIR_TEMP_C, Quantity.DEW_POINT_C]
    pd.concat(
        pd.DataFrame(readings.values[:, quantities], columns=[quantity.name.lower() for quantity in quantities]).assign(
            station_id=station_id, time=pd.to_datetime(readings.times, unit="s", utc=True)
        )
        for station_id, readings in network.readings.items()
    ).to_csv(directory / "logs.csv", index=False)
    rows = [f"{station.id},{station.latitude},{station.longitude}" for station in network.stations[:-1]]
    (directory / "stations.csv").write_text("\n".join(["id,latitude,longitude", *rows]))
    return directory


@pytest.fixture
def table_path(tmp_path):
    return tmp_path / "out/table.parquet"


@pytest.fixture
def run_backtest(input_directory, table_path):
    """Run a backtest of one day. Later arguments override the defaults."""
    defaults = "logs.csv", "--stations=stations.csv", "--start=2026-01-14", "--end=2026-01-15", "--out", table_path
    return lambda *arguments, **options: run_cli("backtest", *defaults, *arguments, cwd=input_directory, **options)


def test_backtest_writes_the_table_and_the_report_and_prints_the_scores(run_backtest, table_path):
    result = run_backtest("--effort", "0.2", "--json")
    assert "forecast without neighbours: SIM03" in result.stderr
    table = pd.read_parquet(table_path)
    assert len(table) == STATION_COUNT * 24 * len(SCORED_LEADS_MIN)
    assert table.issued_at.max() == pd.Timestamp("2026-01-14 23:00Z")
    assert table.ice_derived.all()
    scores = json.loads(result.stdout)["180"]
    assert scores["mae_c"] < scores["persistence_mae_c"]
    assert "Error by lead" in table_path.with_suffix(".html").read_text()


def test_agency_rule_sets_the_level_of_only_its_station(run_backtest, table_path, rules_path):
    result = run_backtest(
        "--rules", rules_path, "--start", "2026-01-10", "--end", "2026-01-10T12:00", "--effort", "0.05"
    )
    assert "mae_c" in result.stdout
    table = pd.read_parquet(table_path)
    covered, others = table[table.station_id == "SIM02"], table[table.station_id != "SIM02"]
    assert set(covered.level) == set(covered.min_level) == {"red"}
    assert "Inspection" in set(covered.rule)
    assert "Inspection" not in set(others.rule)
    assert set(others.level) != {"red"}


def test_invalid_rule_is_rejected_with_its_location(run_backtest, table_path, rules_path):
    rules_path.write_text(rules_path.read_text().replace('"red"', '"purple"'))
    assert "--rules, rule 1, level" in run_backtest("--rules", rules_path, expect_success=False).stderr
    assert not table_path.exists()


def test_period_without_observations_prints_a_warning(run_backtest, input_directory):
    last_hour = pd.to_datetime(pd.read_csv(input_directory / "logs.csv").time).max().floor("h")
    result = run_backtest("--start", last_hour.isoformat(), "--end", "2026-02-01", "--method", "physics")
    assert result.stdout == ""
    assert "nothing could be scored" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ("--end 2026-01-13", "must be after --start"),
        ("--start 2025-01-01 --end 2025-01-02", "no readings"),
        ("--out table.csv", "must end in .parquet"),
        ("--method unknown", "choose from roadice, physics, bp"),
        ("--method forest --effort 2", "--effort: applies only to --method roadice"),
        ("--method forest --rules rules.toml", "--rules: applies only to --method roadice"),
        ("--rules absent.toml", "absent.toml"),
    ],
)
def test_invalid_argument_is_reported_without_a_traceback(run_backtest, arguments, expected_message):
    assert expected_message in run_backtest(*arguments.split(), expect_success=False).stderr
