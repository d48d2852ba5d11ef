"""What enters the journal, and how HTTP, gRPC and the command line select from it."""

import json
from datetime import UTC, datetime

import httpx
import pytest
from typer.testing import CliRunner

from roadice.cli import app
from roadice.cluster.settings import Settings
from roadice.cluster.store.interface import Transaction
from roadice.cluster.tables.journal import add_journal_event, get_local_user, read_journal
from roadice.cluster.tables.record.history import SETTINGS_HISTORY, SETTINGS_KEY
from roadice.cluster.tables.stations import OUTAGES
from roadice.errors import NotFoundError
from roadice.gateway.identity import Identity, Role, current_identity
from roadice.gateway.record.settings_record import record_settings
from roadice.gateway.services import model_versions, sensor_muting, station_registry
from roadice.gateway.services.ingestion import build_ingest_batch
from roadice.gateway.services.station_registry import ConflictPolicy
from roadice.models.domain.arrays import DAY, HOUR
from roadice.models.domain.readings import Quantity, Readings
from roadice.models.domain.station import Station
from tests.contracts.comparison import RELEASE_DIRECTORY
from tests.support.alerts import parse_csv_response
from tests.support.gateway import NOW, publish_forecasts

STATIONS = [
    Station("a", 54, 23, "Lake", "G1 Valley"),
    Station("b", 55, 23, "Ridge", "G1 Valley"),
    Station("c", 56, 23, "Ford", "G2"),
    Station("d", 57, 23, "Moor", "G25"),
]


@pytest.fixture(autouse=True)
def registered_stations(gateway):
    gateway.register_stations(STATIONS, ConflictPolicy.FAIL)


@pytest.fixture
def api(addresses):
    with httpx.Client(base_url=f"{addresses.http}/api/v1/", trust_env=False) as client:
        yield client


def read_later_entries(store):
    """Return the entries after the three of the registration."""
    return read_journal(store, NOW, NOW + DAY)[3:]


def test_registration_has_one_entry_for_each_road(store):
    entries = [(entry.event_type, entry.road, entry.station_ids) for entry in read_journal(store, NOW, NOW)]
    assert entries == [
        ("station_added", "G1 Valley", ("a", "b")),
        ("station_added", "G2", ("c",)),
        ("station_added", "G25", ("d",)),
    ]


def test_changes_are_journalled_with_the_authenticated_user(gateway, store):
    model_file = (RELEASE_DIRECTORY / "model.safetensors").read_bytes()
    with current_identity.set(Identity("engineer", Role.ADMINISTRATOR)):
        gateway.apply_write(station_registry.update_station, "a", {"latitude": 54.5, "name": "Lake"}, NOW)
        gateway.apply_write(sensor_muting.mute_sensor, "a", Quantity.AIR_TEMP_C, NOW - HOUR, None, NOW)
        gateway.apply_write(sensor_muting.unmute_sensor, "a", Quantity.AIR_TEMP_C, NOW)
        gateway.apply_write(station_registry.retire_station, "d")
        gateway.apply_write(model_versions.import_model, model_file)
        gateway.apply_write(model_versions.import_model, model_file)
        gateway.apply_write(model_versions.roll_back_model)
        gateway.apply_write(model_versions.activate_model, 2)
    entries = read_later_entries(store)
    assert {entry.user for entry in entries} == {"engineer"}
    assert [(entry.event_type, entry.station_ids, entry.previous, entry.details) for entry in entries] == [
        ("station_changed", ("a",), {"latitude": 54}, {"latitude": 54.5}),
        ("sensor_muted", ("a",), {}, {"sensor": "air_temp_c", "start_at": NOW - HOUR, "end_at": None}),
        ("sensor_unmuted", ("a",), {}, {"sensor": "air_temp_c"}),
        ("station_retired", ("d",), {}, {}),
        ("model_promoted", (), {"model_version": 0}, {"model_version": 1, "reason": "imported"}),
        ("model_promoted", (), {"model_version": 1}, {"model_version": 2, "reason": "imported"}),
        ("model_rolled_back", (), {"model_version": 2}, {"model_version": 1}),
        ("model_promoted", (), {"model_version": 1}, {"model_version": 2}),
    ]


def test_routine_batches_and_unchanged_station_lists_add_no_entry(gateway, store):
    for minute in range(5):
        readings = Readings.from_columns([NOW - 60 * minute], {Quantity.SURFACE_TEMP_C: 1})
        gateway.ingest_readings(build_ingest_batch({"a": readings, "new": readings}))
        gateway.register_stations(STATIONS, ConflictPolicy.UPDATE)
    assert [(entry.event_type, entry.station_ids) for entry in read_later_entries(store)] == [
        ("station_added", ("new",))
    ]


def test_deleted_mute_keeps_its_period(gateway, store):
    gateway.apply_write(sensor_muting.mute_sensor, "a", Quantity.GRIP, NOW - DAY, NOW - HOUR, NOW)
    OUTAGES.commit_value(gateway.store, "a", ())
    muted, deleted = read_later_entries(store)
    assert (deleted.event_type, deleted.details) == ("mute_deleted", muted.details)


def test_local_import_is_journalled_with_the_operating_system_user(store, store_url, tmp_path):
    (tmp_path / "stations.csv").write_text("id,latitude,longitude,road\ne,55,24,G3\n")
    (tmp_path / "log.csv").write_text("station_id,time,surface_temp_c\ne,2026-01-15T09:00:00Z,1.5\n")
    arguments = ["import", str(tmp_path / "log.csv"), "--stations", str(tmp_path / "stations.csv")]
    assert CliRunner().invoke(app, [*arguments, "--store", store_url]).exit_code == 0
    entries = read_journal(store, NOW + 1, 2**33)
    assert [entry.event_type for entry in entries] == ["import_started", "station_added", "import_completed"]
    assert {entry.user for entry in entries} == {get_local_user()}


def test_changed_settings_are_journalled_without_secrets(store):
    secret = "k" * 20
    changed = Settings(threshold=0.3, write_tokens=secret, map_tiles=f"https://tiles.example/{{z}}?key={secret}")
    for settings in (Settings(), Settings(grpc_port=1), changed, changed):
        record_settings(store, settings, NOW)
    [entry] = read_later_entries(store)
    assert (entry.event_type, entry.user) == ("settings_changed", get_local_user())
    assert entry.previous == {"threshold": 0.2, "write_tokens": None, "map_tiles": None}
    assert entry.details["threshold"] == 0.3
    assert secret not in repr((entry, SETTINGS_HISTORY.get(store, SETTINGS_KEY)))


def test_edited_settings_file_is_journalled(store, tmp_path):
    path = tmp_path / "feeds.toml"
    for text in ("", "", "# edited"):
        path.write_text(text)
        record_settings(store, Settings(feeds_path=path), NOW)
    assert [list(entry.details) for entry in read_later_entries(store)] == [["feeds"]]


@pytest.mark.parametrize(
    ("query", "expected_roads"),
    [
        ({"road": "g1"}, ["G1 Valley"]),
        ({"road": " VALLEY"}, ["G1 Valley"]),
        ({"road": "G2"}, ["G2"]),
        ({"road": "G"}, ["G1 Valley", "G2", "G25"]),
        ({"station": "d"}, ["G25"]),
        ({"what": ["raised", "salted"]}, []),
        ({"start": "2026-01-15T10:00:00Z", "end": "2026-01-15T10:00:00Z"}, ["G1 Valley", "G2", "G25"]),
    ],
)
def test_json_and_csv_have_the_same_selection(api, query, expected_roads):
    assert [entry["road"] for entry in api.get("journal", params=query).json()] == expected_roads
    assert [row["road"] for row in parse_csv_response(api.get("journal.csv", params=query))] == expected_roads


def test_pages_cover_years_without_a_gap_or_a_repetition(gateway, store, api, client, addresses):
    transaction = Transaction()
    for index in range(450):  # seven in each second, so that pages end within one
        add_journal_event(transaction, "note", NOW + index // 7 * 10 * DAY, user=None, details={"index": index})
    store.commit(transaction)
    publish_forecasts(gateway, now=NOW + 700 * DAY)
    indices, query = [], {"start": "1971-01-01", "what": "note", "limit": 100}
    while page := api.get("journal", params=query).json():
        indices[:0], query["before"] = [entry["details"]["index"] for entry in page], page[0]["id"]
    assert indices == list(range(450))

    entries = client.iterate_journal(datetime(2020, 1, 1, tzinfo=UTC), event_types=["note"])
    assert [entry.details["index"] for entry in entries] == indices[::-1]
    assert api.get("journal", params={"before": "1-1"}).status_code == NotFoundError.http_status

    arguments = ["journal", "--start", "2020-01-01", "--server", addresses.grpc]
    assert len(json.loads(CliRunner().invoke(app, [*arguments, "--json"]).stdout)["entries"]) == 453
    assert CliRunner().invoke(app, [*arguments, "--limit", "1"]).stdout.splitlines()[1].endswith("index: 449")
