import json

import pytest
from typer.testing import CliRunner

from roadice.cli import app
from roadice.gateway.services.station_registry import ConflictPolicy
from tests.support.gateway import publish_forecasts
from tests.support.roads import create_flat_forecast, create_station, get_latitude


def invoke_command(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


@pytest.fixture
def road_files(tmp_path):
    line = {"type": "LineString", "coordinates": [[23, get_latitude(0)], [23, get_latitude(30)]]}
    (tmp_path / "a.geojson").write_text(json.dumps({"type": "Feature", "properties": {"ref": "A1"}, "geometry": line}))
    (tmp_path / "a.csv").write_text("road,bridge,from,to\na1,[bold]Neris,K12+000,K12+400\n")
    return tmp_path / "a.geojson", tmp_path / "a.csv"


def test_roads_are_imported_listed_and_removed_without_a_server(road_files, tmp_path):
    destination = "--data-dir", tmp_path / "data"
    assert "Dry run" in invoke_command("roads", "import", *road_files, "--dry-run", *destination)
    assert not (tmp_path / "data").exists()
    invoke_command("roads", "import", *road_files, *destination)
    [road] = json.loads(invoke_command("roads", "--json", *destination))["roads"]
    assert (road["name"], road["section_count"], road["feature_counts"]) == ("A1", 31, {"bridge": 1})
    invoke_command("roads", "remove", "a 1", *destination)
    assert "There are no roads" in invoke_command("roads", "list", *destination)


def test_sections_and_a_route_are_printed(gateway, addresses, road_files):
    server = "--server", addresses.grpc
    gateway.register_stations([create_station(10, longitude=23.02)], ConflictPolicy.FAIL)
    publish_forecasts(gateway, create_flat_forecast("km10", slippery_hours=(3,)))
    assert "off its road" in invoke_command("roads", "import", *road_files, *server)
    rows = invoke_command("sections", "A1", *server).splitlines()[2:]
    assert [row.split()[:4] for row in rows] == [
        ["ORANGE", "A1", "K0+000", "K12+000"],
        ["ORANGE", "A1", "K12+000", "K12+400"],
        ["ORANGE", "A1", "K12+400", "K30+000"],
    ]
    assert rows[1].endswith("bridge: [bold]Neris")
    assert invoke_command("sections", "A1", "--at", "K12+100", *server).count("wet") == 11
    route = invoke_command("route", "A1:20:0", "--depart", "13:00", *server)
    assert "20.0 km are likely to be slippery" in route
    assert "It is clear throughout if you leave" in route
