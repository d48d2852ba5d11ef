import gzip
import shutil
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from roadice.actors.station.host import StationHost
from roadice.actors.station.messages import ForecastRequest
from roadice.client import Client
from roadice.cluster import backup
from roadice.cluster.backup import EXCLUDED_KINDS, export_store, restore_store
from roadice.cluster.retention.state import LAST_BACKUP_KEY, LAST_BACKUP_TIME
from roadice.cluster.settings import Settings
from roadice.cluster.store.factory import open_store
from roadice.cluster.store.interface import Transaction
from roadice.cluster.tables.forecasts import SUMMARIES, load_hourly_forecasts
from roadice.cluster.tables.journal import read_journal
from roadice.cluster.tables.model_registry import SITE_ASSIGNMENTS, load_usable_model
from roadice.cluster.tables.readings import load_readings, remove_import_versions
from roadice.cluster.tables.stations import STATIONS
from roadice.errors import InvalidError, PreconditionError, UnavailableError
from roadice.gateway.application import Gateway
from roadice.gateway.server import run_servers
from roadice.models.domain.arrays import DAY
from roadice.models.domain.forecast import Forecast
from roadice.models.features.neighbour_features import Neighbourhood
from roadice.protos import risk_pb2
from tests.support.gateway import NOW, run_cli
from tests.support.history import create_readings, run_purge, write_forecast_records, write_readings

# A simulated network of three stations. Every later release must open it: never regenerate it.
FORMAT_1_EXPORT = Path(__file__).with_name("format-1.roadice")


def read_all_records(store):
    return sorted(store.get_changes(store.list_kinds() - EXCLUDED_KINDS).records)


@pytest.fixture
def other_store(tmp_path):
    with closing(open_store(f"sqlite://{tmp_path}/second.db")) as opened:
        yield opened


@pytest.mark.slow
def test_format_1_export_is_served(store):
    assert restore_store(store, FORMAT_1_EXPORT).station_count == 3
    with (
        run_servers(Gateway(Settings(is_simulation=True, grpc_port=0, http_port=0), store)) as addresses,
        Client(addresses.grpc) as client,
    ):
        risks = client.risk().stations
        assert {(risk.model_version, risk.issued_at.seconds) for risk in risks} == {(1, NOW)}
        assert risk_pb2.LEVEL_UNKNOWN not in {risk.level for risk in risks}
        assert [fault.quantity for fault in client.forecast("SIM02").risk.sensors_out]
        assert client.training().promoted
        assert client.scorecard().scorecard.temperature[0].cases


def test_station_forecasts_from_a_format_1_export(store):
    restore_store(store, FORMAT_1_EXPORT)
    assert len(load_readings(store, "SIM01", 0, NOW)) == 7 * 24 * 4 + 1  # a week at 15-minute intervals
    assert len(load_hourly_forecasts(store, "SIM01", 0, NOW)) == 4
    stations, summaries = STATIONS.get_all(store), SUMMARIES.get_all(store)
    [context] = Neighbourhood(list(stations.values())).compute_current_context(
        np.stack([summaries[key] for key in stations]), NOW, [0]
    )
    station_id = next(iter(stations))
    requests = {station_id: ForecastRequest(context, SITE_ASSIGNMENTS.get(store, station_id))}
    result = StationHost(store).issue_forecasts(NOW, requests, load_usable_model(store, 1).global_model)[station_id]
    assert Forecast.from_bytes(result.forecast).model_version == 1


@pytest.mark.slow
def test_export_round_trips_through_redis(store, redis_server, tmp_path):
    restore_store(store, FORMAT_1_EXPORT)
    store.commit(Transaction(writes={("odd", ""): b"", ("odd", "gone"): None}))
    export_path = tmp_path / "backup"
    assert "Exported 3 stations" in run_cli("export", export_path, "--data-dir", tmp_path).stdout
    assert "Restored 3 stations" in run_cli("restore", export_path, env={"ROADICE_STORE": redis_server.url}).stdout
    run_cli("export", export_path, "--store", redis_server.url)
    run_cli("restore", export_path, "--data-dir", tmp_path / "again")
    with closing(open_store(f"sqlite://{tmp_path}/again/roadice.db")) as restored:
        assert read_all_records(restored) == read_all_records(store)


def test_export_is_consistent_during_concurrent_writes(store, other_store, tmp_path, monkeypatch):
    def write_then_list_records(kind):
        if (kind_count := len(store.list_kinds())) < 12:
            store.commit(
                Transaction(writes={(kind, "n"): b"%d" % kind_count for kind in ("a", "z", f"new{kind_count}")})
            )
        return list_records(kind)

    list_records = store.get_backend().list_records
    store.commit(Transaction(writes={("a", "n"): b"0", ("z", "n"): b"0"}))
    monkeypatch.setattr(store.get_backend(), "list_records", write_then_list_records)
    export_store(store, tmp_path / "backup")
    monkeypatch.undo()
    restore_store(other_store, tmp_path / "backup")
    assert read_all_records(other_store) == read_all_records(store)


@pytest.mark.parametrize(
    ("corrupt_data", "error", "expected_message"),
    [
        (lambda data: data[: len(data) // 2], InvalidError, "cut short"),
        (lambda data: data[:-6] + bytes(6), InvalidError, "damaged"),
        (lambda data: gzip.compress(gzip.decompress(data)[:-4]), InvalidError, "cut short"),
        (lambda _: b"station,time\n", InvalidError, "not a file from"),
        (lambda _: gzip.compress(b"roadice export 99\nanything"), PreconditionError, "format version 99.*upgrade"),
    ],
)
def test_corrupt_or_later_export_changes_nothing(store, tmp_path, corrupt_data, error, expected_message):
    (tmp_path / "backup").write_bytes(corrupt_data(FORMAT_1_EXPORT.read_bytes()))
    revision = store.get_changes([]).revision
    with pytest.raises(error, match=expected_message):
        restore_store(store, tmp_path / "backup")
    assert store.get_changes([]).revision == revision


@pytest.mark.slow
def test_interrupted_restore_is_not_served_and_can_be_repeated(store, store_url, other_store, monkeypatch):
    def import_then_fail(records):
        import_records(records[:5])
        raise UnavailableError

    import_records = store.import_records
    with monkeypatch.context() as patch:
        patch.setattr(store, "import_records", import_then_fail)
        with pytest.raises(UnavailableError):
            restore_store(store, FORMAT_1_EXPORT)
    with pytest.raises(PreconditionError, match="has not finished"):
        open_store(store_url)
    run_cli("restore", FORMAT_1_EXPORT, "--store", store_url)
    restore_store(other_store, FORMAT_1_EXPORT)
    with closing(open_store(store_url)) as restored:
        assert read_all_records(restored) == read_all_records(other_store)


@pytest.mark.slow
def test_existing_data_is_never_overwritten(store, other_store, tmp_path):
    restore_store(store, FORMAT_1_EXPORT)
    with pytest.raises(PreconditionError, match="holds data"):
        restore_store(store, FORMAT_1_EXPORT)
    with pytest.raises(InvalidError, match="is no export"):
        export_store(store, tmp_path / "roadice.db")
    with pytest.raises(PreconditionError, match="empty"):
        export_store(other_store, tmp_path / "backup")
    assert "no store at" in run_cli("export", "backup", expect_success=False, cwd=tmp_path).stderr
    assert not (tmp_path / "roadice-data").exists()


@pytest.mark.parametrize(
    ("record_key", "expected_name"),
    [
        (("readings/SIM02", str(NOW // DAY - 2)), r"readings of station SIM02 for 20\d\d-"),
        (("station", "SIM01"), "record 'SIM01' of kind 'station'"),
    ],
)
def test_damaged_store_does_not_replace_a_good_export(store, tmp_path, record_key, expected_name):
    restore_store(store, FORMAT_1_EXPORT)
    path = tmp_path / "backup"
    export_store(store, path)
    assert LAST_BACKUP_TIME.get(store, LAST_BACKUP_KEY) > 0
    good_data, value = path.read_bytes(), store.get([record_key])[0].value
    store.commit(Transaction(writes={record_key: value[:-1] + bytes([value[-1] ^ 1])}))
    LAST_BACKUP_TIME.commit_value(store, LAST_BACKUP_KEY, 1)
    with pytest.raises(PreconditionError, match=expected_name):
        export_store(store, path)
    assert path.read_bytes() == good_data
    assert LAST_BACKUP_TIME.get(store, LAST_BACKUP_KEY) == 1
    export_store(store, path, accept_damage=True)
    assert path.read_bytes() == (tmp_path / "backup.damaged").read_bytes()


def test_export_that_reads_back_differently_does_not_replace_a_good_one(store, tmp_path, monkeypatch):
    restore_store(store, FORMAT_1_EXPORT)
    export_store(store, tmp_path / "backup")
    good_data = (tmp_path / "backup").read_bytes()
    monkeypatch.setattr(backup.os, "fsync", lambda file: file.truncate(len(good_data) // 2))
    with pytest.raises(UnavailableError, match="reads back differently"):
        export_store(store, tmp_path / "backup")
    assert (tmp_path / "backup").read_bytes() == good_data


@pytest.mark.parametrize("destination", ["store", "new archive", "same archive"])
def test_archived_records_survive_export_and_restore(store, other_store, tmp_path, destination):
    start = NOW - 100 * DAY
    write_readings(store, {"a": create_readings(start, NOW)}, 1)
    write_forecast_records(store, start)
    run_purge(store, tmp_path / "archive")
    write_readings(store, {"a": create_readings(start + DAY, start + 2 * DAY, offset_c=1)}, 2)
    remove_import_versions(store, "a", 1, [start // DAY + 5])
    expected = load_readings(store, "a", 0, NOW), read_journal(store, 0, NOW)
    export_store(store, tmp_path / "backup", include_archive=destination != "same archive")
    if destination != "same archive":
        shutil.rmtree(tmp_path / "archive")
        with pytest.raises(UnavailableError, match="the archive at"):
            export_store(store, tmp_path / "backup")
    restore_store(other_store, tmp_path / "backup", str(tmp_path / "new") if destination == "new archive" else None)
    assert (load_readings(other_store, "a", 0, NOW), read_journal(other_store, 0, NOW)) == expected
    assert ("archived/journal" in other_store.list_kinds()) == (destination != "store")


def test_export_includes_records_that_are_archived_while_it_runs(store, other_store, tmp_path, monkeypatch):
    def purge_then_list_records(kind):
        if kind == "readings/a":
            monkeypatch.undo()
            run_purge(store, tmp_path / "archive")
        return list_records(kind)

    readings, list_records = create_readings(NOW - 100 * DAY, NOW), store.get_backend().list_records
    write_readings(store, {"a": readings})
    monkeypatch.setattr(store.get_backend(), "list_records", purge_then_list_records)
    export_store(store, tmp_path / "backup")
    restore_store(other_store, tmp_path / "backup")
    assert load_readings(other_store, "a", 0, NOW) == readings
