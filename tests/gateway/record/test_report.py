"""A report of a night that the alert service has journalled, through each interface."""

import io
import json
from collections import Counter
from datetime import UTC, date, datetime

import httpx
import numpy as np
import openpyxl
import pytest
from bs4 import BeautifulSoup
from typer.testing import CliRunner

from roadice.cli import app
from roadice.cluster.tables.roads.network import ROADS
from roadice.cluster.tables.stations import STATIONS
from roadice.errors import InvalidError
from roadice.gateway.imports.station_changes import rename_station
from roadice.gateway.services.ingestion import build_ingest_batch
from roadice.gateway.services.station_registry import retire_station, update_station
from roadice.models.domain.arrays import HOUR, MINUTE
from roadice.models.domain.readings import Quantity, Readings, SurfaceState
from roadice.models.domain.station import Station
from roadice.models.roads.network import FeatureKind, Road, RoadFeature
from tests.support.alerts import MARKUP_STATION_NAME, advance_scenario, create_alert_gateway, load_alert_scenario
from tests.support.gateway import NOW

DAY_OF_ALERT, NEXT_DAY = date(2026, 1, 15), date(2026, 1, 16)
QUERY = {"from": "2026-01-15", "to": "2026-01-16"}


@pytest.fixture
def gateway(store):
    return load_alert_scenario(create_alert_gateway(store))


@pytest.fixture
def api(addresses):
    with httpx.Client(base_url=f"{addresses.http}/api/v1/", trust_env=False, timeout=60) as client:
        yield client


@pytest.fixture(autouse=True)
def journalled_night(gateway, api):
    """G1 is alerted at 18:00 for "lake", which ices at 21:00. "a/b?c" on G2 ices without a warning at 22:00."""
    advance_scenario(gateway, 20, lake=160)
    [alert] = api.get("alerts").json()
    api.post(f"alerts/{alert['id']}/acknowledge", json={"by": "officer"}).raise_for_status()
    runs = [
        api.post("saltings", json={"by": "officer", "road": "G2", "from_km": 70, "tonnes": tonnes}).json()
        for tonnes in (2.5, 40)
    ]
    api.post(f"saltings/{runs[1]['id']}/withdraw", json={"by": "officer"}).raise_for_status()
    for elapsed_min in range(60, 19 * 60, 60):
        advance_scenario(gateway, elapsed_min, **{"lake": 60} if elapsed_min < 300 else {})
    times = NOW + 15 * MINUTE * np.arange(1, 73)
    batch = {}
    for station_id, onset_at in (("lake", NOW + 3 * HOUR), ("a/b?c", NOW + 4 * HOUR)):
        states = np.where((times >= onset_at) & (times < onset_at + HOUR), SurfaceState.ICE, SurfaceState.WET)
        columns = {Quantity.SURFACE_TEMP_C: np.linspace(0.5, -3, len(times)), Quantity.SURFACE_STATE: states}
        batch[station_id] = Readings.from_columns(times, columns)
    gateway.ingest_readings(build_ingest_batch(batch))


def test_counts_match_the_journal(client):
    report = client.get_report(DAY_OF_ALERT, NEXT_DAY)
    counts = Counter(entry.event_type for entry in client.iterate_journal(datetime(2026, 1, 14, tzinfo=UTC)))
    total = report.total
    assert total.ice_alert_count + total.blind_alert_count == counts["raised"] == 1
    assert total.acknowledgement_count == counts["acknowledged"] == 1
    assert total.run_count == counts["salted"] - counts["withdrawn"] == 1
    assert (total.median_acknowledgement_min, total.tonnes, total.slippery_night_count) == (20, 2.5, 1)
    rows = [(row.name, row.hit_count, row.miss_count, row.median_warning_min) for row in report.roads]
    assert rows == [("G1", 1, 0, 180), ("G2", 0, 1, 0)]
    assert (report.timezone, report.exercise, report.scored_from.seconds) == ("Asia/Shanghai", True, NOW)


def test_depots_come_from_the_imported_roads(store, client):
    def create_road(name, *depots):
        features = tuple(RoadFeature(FeatureKind.DEPOT, *range_km, name=depot) for depot, *range_km in depots)
        return Road(name, (), features)

    ROADS.commit_value(store, "g1", create_road("G1", ("North", 0, 30), ("South", 30, 90)))
    ROADS.commit_value(store, "g2", create_road("G2", ("North", 0, 72), ("South", 72, 90)))
    depots = client.get_report(DAY_OF_ALERT, NEXT_DAY).depots
    rows = [(row.name, row.onset_count, row.ice_alert_count, row.alert_night_count, row.run_count) for row in depots]
    assert rows == [("North", 2, 1, 1, 0), ("South", 0, 0, 0, 1)]


def test_renamed_station_keeps_its_hit_its_entries_and_its_past(gateway, client):
    gateway.apply_write(rename_station, "lake", "pond", gateway.cache.get_current_time(), None)
    report = client.get_report(DAY_OF_ALERT, NEXT_DAY)
    assert [row.station.id for row in report.stations if row.hit_count] == ["pond"]
    event_types = [entry.event_type for entry in client.iterate_journal(station_id="pond")]
    assert (event_types[0], event_types[-1]) == ("station_renamed", "raised")
    assert "station_added" not in event_types
    past = client.look_back("pond", datetime.fromtimestamp(NOW + HOUR, UTC))
    assert (past.forecast.risk.station.id, past.forecast.risk.issued_at.seconds) == ("lake", NOW + HOUR)


def test_report_keeps_a_retired_station_and_follows_a_new_entry(gateway, client):
    assert client.get_report(DAY_OF_ALERT, NEXT_DAY).total.run_count == 1
    gateway.apply_write(retire_station, "lake")
    gateway.apply_write(update_station, "ridge", {"name": "Renamed"}, NOW)
    names = {row.station.name for row in client.get_report(DAY_OF_ALERT, NEXT_DAY).stations}
    assert {"Lake", "Renamed"} <= names
    assert {"Lake", "Rokiškis"} <= {row.station.name for row in client.get_report(DAY_OF_ALERT, DAY_OF_ALERT).stations}


@pytest.mark.parametrize(("language", "expected_text"), [("en", "after 20 min"), ("zh", "20分钟")])
def test_html_is_self_contained_and_shows_names_as_text(api, language, expected_text):
    page = BeautifulSoup(api.get("report.html", params=QUERY | {"language": language}).text, "html.parser")
    assert expected_text in page.get_text()
    assert MARKUP_STATION_NAME in page.get_text()
    assert page.select("img, script, link") == []
    assert len(page.select("figure")) == 4


def test_workbook_has_numbers_and_no_formula(gateway, client):
    gateway.apply_write(update_station, "ridge", {"name": "#N/A"}, NOW)
    STATIONS.commit_value(gateway.store, "a/b?c", Station("a/b?c", 38, 116, "bell\x07\uffff"))  # an earlier release's
    workbook = openpyxl.load_workbook(io.BytesIO(client.export_report(DAY_OF_ALERT, NEXT_DAY, "xlsx")))
    names = {cell.value: cell.data_type for cell in workbook["Stations"]["A"][1:]}
    assert names == dict.fromkeys(["=1+1", "#N/A", "Lake", "bell  "], "s")
    headers, *_, total = workbook["Roads"].values
    figures = dict(zip(headers, total, strict=True))
    assert (figures["Share warned in time"], figures["Typical warning time (min)"]) == (0.5, 180)
    first_onset = [cell.value for cell in workbook["Onsets"][2]]
    assert (first_onset[0].isoformat(), *first_onset[-2:]) == ("2026-01-15T21:00:00", "Warned in time", 180)


def test_command_gives_the_same_figures_from_a_server_and_a_store(addresses, store_url, tmp_path):
    arguments = ["report", "--from", "2026-01-15", "--to", "2026-01-16"]
    served, local = (
        json.loads(CliRunner().invoke(app, [*arguments, "--json", *source]).stdout)
        for source in (["--server", addresses.grpc], ["--store", store_url])
    )
    assert served == local
    outputs = ["-o", str(tmp_path / "r.html"), "-o", str(tmp_path / "r.XLSX"), "--language", "zh"]
    result = CliRunner().invoke(app, [*arguments, *outputs, "--server", addresses.grpc])
    assert "Asia/Shanghai (exercise)" in result.stdout
    assert "按月统计" in (tmp_path / "r.html").read_text(encoding="utf-8")
    assert openpyxl.load_workbook(tmp_path / "r.XLSX").sheetnames[0] == "概要"
    assert "must end in .html or .xlsx" in CliRunner().invoke(app, [*arguments, "-o", "r.pdf"]).output


def test_invalid_requests_name_their_cause(client, api):
    with pytest.raises(InvalidError, match="from=2026-01-16 is after to=2026-01-15"):
        client.get_report(NEXT_DAY, DAY_OF_ALERT)
    with pytest.raises(InvalidError, match="language='fr' must be en or zh"):
        client.export_report(DAY_OF_ALERT, NEXT_DAY, language="fr")
    assert api.get("report", params={"from": "2020-01-01", "to": "2026-01-01"}).json()["code"] == "period_too_long"
    assert api.get("report", params={"from": "2030-01-01", "to": "2030-01-02"}).json()["charts"] == []
