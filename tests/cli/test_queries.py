"""The commands that call a gateway."""

import json
import socket
import subprocess
import sys

import pytest

from roadice.protos import readings_pb2
from tests.support.gateway import CLI_COMMAND, NOW, add_test_stations, create_step_forecast, publish_forecasts, run_cli

pytestmark = pytest.mark.slow


@pytest.fixture
def run_query(gateway, addresses):
    """Run a command against a gateway that has one station at each level."""
    add_test_stations(gateway)
    return lambda *arguments, **options: run_cli(*arguments, env={"ROADICE_SERVER": addresses.grpc}, **options)


def test_risk_table_is_sorted_by_level_and_escapes_names(run_query):
    title, headers, *rows = run_query("risk").stdout.splitlines()
    assert title == "2026-01-15 10:00 UTC (exercise): 1 RED, 1 ORANGE, 1 UNKNOWN, 1 YELLOW, 1 CLEAR"
    assert [row.split()[0] for row in rows] == ["RED", "ORANGE", "UNKNOWN", "YELLOW", "CLEAR"]
    assert "[bold]桥 [2J" in rows[0]
    assert rows[2].split()[-3:] == ["no", "forecast", "yet"]
    assert rows[4].split() == ["CLEAR", "clear", "Lake", "A1", "10.0", "2.5", "1%", "1%", "1%", "none", "in", "12", "h"]
    assert rows[4].index("none") == headers.index("Risk from")


def test_filters_apply_to_json_output(run_query):
    network = json.loads(
        run_query("risk", "--json", "--road", "a2", "--level", "Orange", "--area", "50,0,60,180").stdout
    )
    assert [risk["level"] for risk in network["stations"]] == ["LEVEL_ORANGE", "LEVEL_UNKNOWN"]
    assert "outlook" not in network["stations"][1]


def test_station_forecast_ends_with_the_longest_lead(run_query):
    assert run_query("risk", "orange").stdout.splitlines()[-1].split() == [
        "12:00",
        "-2.0",
        "-3.0",
        "-1.0",
        *["60%"] * 3,
    ]


def test_watch_prints_each_change_as_a_json_line(gateway, addresses):
    add_test_stations(gateway)
    command = [*CLI_COMMAND, "risk", "--watch", "--json", "--server", addresses.grpc]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as watcher:
        assert len(json.loads(watcher.stdout.readline())["stations"]) == 5
        publish_forecasts(gateway, create_step_forecast("clear", 15))
        assert json.loads(watcher.stdout.readline())["stations"][0]["level"] == "LEVEL_RED"
        watcher.terminate()
        assert b"Traceback" not in watcher.communicate()[1]


def test_muted_sensor_is_flagged_in_the_station_list_and_the_history(run_query, client):
    dry = readings_pb2.SURFACE_STATE_DRY
    client.ingest([readings_pb2.Reading(station_id="clear", time={"seconds": NOW}, air_temp_c=-1.5, surface_state=dry)])
    run_query("stations", "mute", "clear", "air_temp_c")
    run_query("stations", "retire", "unknown")
    _, row, _ = run_query("stations", "--unhealthy").stdout.splitlines()
    assert " ".join(row.split()).endswith("2026-01-15 10:00 UTC ok air_temp_c muted fallback")
    assert run_query("history", "clear").stdout.split()[-3:] == ["dry", "-1.5", "(muted)"]


def test_update_sets_and_clears_fields(run_query):
    run_query("stations", "update", "clear", "--structure", "bridge", "--name", "")
    [row] = [row.split() for row in run_query("stations").stdout.splitlines() if row.startswith("clear")]
    assert row[:4] == ["clear", "A1", "10.0", "bridge"]


def test_renewal_defaults_to_the_fleet_clock(run_query, client):
    run_query("stations", "renew", "clear")
    assert client.forecast("clear").risk.station.renewed_at.seconds == NOW


def test_retired_station_is_listed_separately_and_not_counted(run_query):
    station_count = json.loads(run_query("status", "--json").stdout)["stations"]
    run_query("stations", "retire", "unknown")
    assert run_query("stations").stdout.splitlines()[-1] == "Retired: unknown"
    assert json.loads(run_query("status", "--json").stdout)["stations"] == station_count - 1


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        (["risk", "nowhere"], "roadice: there is no station 'nowhere'"),
        (["risk", "--area", "1,2"], "four numbers"),
        (["history", "red", "--start", "yesterday"], "is not an ISO 8601 time such as 2021-12-13"),
        (["stations", "--server", "127.0.0.1:1", "retire", "red"], "put the options after"),
        (["models", "rollback"], "no trained model"),
        (["models", "import", "absent.model"], "absent.model"),
        (["train", "--status"], "no training run yet"),
        (["serve", "--threshold", "20"], "--threshold: Input should be less than 1"),
    ],
)
def test_errors_name_their_cause(run_query, arguments, expected_message):
    assert expected_message in run_query(*arguments, expect_success=False).stderr


def test_connection_error_names_the_address():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = f"127.0.0.1:{listener.getsockname()[1]}"
    assert f"not available at {address}" in run_cli("risk", "--server", address, expect_success=False).stderr


def test_query_commands_import_no_slow_library():
    script = """
import sys, roadice.cli.baseline_tables, roadice.cli.risk_tables, roadice.cli.training_progress
roadice.cli.risk_tables.format_rule("low_grip")
print(*sys.modules)
"""
    modules = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert not {"numpy", "pandas", "pydantic", "ray", "torch"} & set(modules)
