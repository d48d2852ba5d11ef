import json
import re

import pytest
from typer.testing import CliRunner

from roadice.cli import app
from roadice.errors import NotFoundError, PreconditionError
from roadice.models.planning.table import read_default_text
from tests.support.plans import get_latitude, publish_frost


@pytest.fixture
def run_command(addresses):
    def invoke_command(*arguments):
        environment = {"ROADICE_SERVER": addresses.grpc, "ROADICE_OFFICER": "Li"}
        return CliRunner().invoke(app, list(map(str, arguments)), env=environment, catch_exceptions=False).output

    return invoke_command


def test_plan_is_shown_accepted_edited_and_recorded(gateway, run_command, tmp_path):
    output = run_command("plan")
    assert re.search(r"A1 +K0\+000 to K20\+000 +both +treat +60\.0% +frost .* prewetted_salt +8 +2\.2 +1", output)
    assert "This plan is advice" in output
    (saved := tmp_path / "plan.json").write_text(run_command("plan", "--json"), encoding="utf-8")
    publish_frost(gateway, ())
    output = run_command(
        "plan", "accept", "--depot", "north", "--file", saved, "--edit", "item=1 to=K5+000 action=none"
    )
    assert "Treat 15.0 km" in output
    with pytest.raises(PreconditionError, match="--replace"):
        run_command("plan", "accept", "--depot", "North")
    assert "must be a number" in run_command("plan", "edit", "item=2 rate=ten")
    with pytest.raises(PreconditionError, match="expected_revision=0"):
        run_command("plan", "edit", "item=2 rate=9", "--depot", "North", "--revision", 0)
    plan = json.loads(run_command("plan", "edit", "item=2, rate=20, material=dry salt", "--depot", "North", "--json"))
    run = json.loads(run_command("plan", "record", 2, "--depot", "North", "--to", 12, "--vehicle", "T7", "--json"))
    values = [run[key] for key in ("plan_id", "from_km", "to_km", "material", "rate_g_m2", "vehicle")]
    assert values == [f"{plan['id']}/2", 5, 12, "dry_salt", 20, "T7"]
    assert "Item 2: run at" in run_command("plan", "show", run["plan_id"])


def test_default_table_is_printed():
    assert CliRunner().invoke(app, ["plan", "table"]).stdout == read_default_text()


def test_logs_are_imported_once_and_only_if_all_are_valid(run_command, client, tmp_path):
    table, track, invalid = (tmp_path / name for name in ("runs.csv", "track.csv", "invalid.csv"))
    table.write_text("time,road,from,to,rate\n2026-01-15T09:00Z,a2,K8+000,K2+500,10\n")
    invalid.write_text("time,road,from,to\n2026-01-15T09:00Z,A9,1,2\n")
    track.write_text(
        "time,lat,lon,rate\n" + "".join(f"2026-01-15T09:0{km}Z,{get_latitude(km)},24,15\n" for km in range(6))
    )
    with pytest.raises(NotFoundError, match=r"invalid\.csv.*A9"):
        run_command("runs", "import", table, invalid)
    assert "New runs: 2" in run_command("runs", "import", table, track, "--dry-run")
    assert not client.list_runs().runs
    assert "Runs logged: 2" in run_command("runs", "import", table, track)
    assert "Runs logged: 0. Already logged: 2" in run_command("runs", "import", table, track)
    assert sorted((run.road, run.from_km, run.to_km) for run in client.list_runs().runs) == [
        ("A1", 0, 5),
        ("A2", 2.5, 8),
    ]
