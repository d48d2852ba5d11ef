import itertools
import shutil
import subprocess
import sys
from contextlib import closing

import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from roadice.cluster.archive import moving
from roadice.cluster.archive.files import Archive, find_archive
from roadice.cluster.archive.location import iterate_manifests, set_archive_url
from roadice.cluster.settings import Settings
from roadice.cluster.store.factory import open_store
from roadice.cluster.store.interface import ConflictError, Transaction, run_transaction
from roadice.cluster.tables.forecasts import load_hourly_forecasts
from roadice.cluster.tables.journal import read_journal
from roadice.cluster.tables.readings import READING_RANGES, load_readings, move_readings, remove_import_versions
from roadice.cluster.tables.record.evidence import find_forecast_at
from roadice.cluster.tables.record.served_forecasts import find_served_forecast
from roadice.cluster.tables.stations import STATIONS
from roadice.errors import PreconditionError, UnavailableError
from roadice.models.domain.arrays import DAY, HOUR
from roadice.models.domain.station import Station
from tests.support.gateway import NOW
from tests.support.history import create_readings, run_purge, write_forecast_records, write_readings
from tests.support.s3_server import CLIENT_ENVIRONMENT, SECRET_KEY, S3Server

START = NOW - 100 * DAY
STATION_ID = "桥/../1"


def write_history(store):
    write_readings(store, {"a": create_readings(START, NOW), STATION_ID: create_readings(START, NOW, offset_c=1)}, 1)
    for timestamp in (START, NOW - 5 * HOUR, NOW):
        write_forecast_records(store, timestamp)


def read_history(store):
    return (
        [load_readings(store, station_id, 0, NOW) for station_id in ("a", STATION_ID)],
        [forecast.to_bytes() for forecast in load_hourly_forecasts(store, "a", 0, NOW)],
        [forecast.to_bytes() for forecast in load_hourly_forecasts(store, "a", START, START)],
        [find_served_forecast(store, "a", timestamp) for timestamp in (START, NOW - 5 * HOUR, NOW)],
        find_forecast_at(store, "a", START).to_bytes(),
        read_journal(store, 0, NOW),
    )


def list_stored_days(store):
    return sorted(int(record.key) for record in store.get_backend().list_records("readings/a"))


def test_archived_history_reads_unchanged_from_another_connection(backend_url, tmp_path):
    with closing(open_store(backend_url)) as store, closing(open_store(backend_url)) as other:
        write_history(store)
        expected = read_history(store)
        preview = run_purge(store, tmp_path / "archive", dry_run=True)
        assert not (tmp_path / "archive").exists()
        assert run_purge(store, tmp_path / "archive") == preview
        assert NOW // DAY - 35 - 31 <= list_stored_days(store)[0] <= NOW // DAY - 35
        old_kinds = {f"journal/{START // DAY}", f"evidence/a/{START // DAY}", f"served/{NOW // HOUR - 5}"}
        assert not old_kinds & store.get_backend().list_kinds()
        assert old_kinds <= store.list_kinds()
        assert read_history(other) == expected
        assert not any(counts.archived_count for counts in run_purge(store).counts.values())


def test_archived_readings_are_plain_parquet(store, tmp_path):
    write_history(store)
    run_purge(store, tmp_path / "archive")
    [directory] = (tmp_path / "archive").iterdir()
    frame = pq.read_table(directory / "readings", filters=[("station_id", "=", STATION_ID)]).to_pandas()
    expected = load_readings(store, STATION_ID, 0, list_stored_days(store)[0] * DAY - 1)
    assert frame.sort_values("time").surface_temp_c.tolist() == expected.values[:, 0].tolist()


@settings(max_examples=12)
@given(
    st.lists(
        st.tuples(
            st.sampled_from(["import", "import", "undo", "purge", "rename"]), st.integers(0, 99), st.integers(0, 20)
        ),
        min_size=4,
        max_size=8,
    )
)
def test_late_imports_undo_and_rename_equal_those_without_an_archive(tmp_path_factory, operations):
    directory, station_id = tmp_path_factory.mktemp("stores"), "a"
    with (
        closing(open_store(f"sqlite://{directory}/archived.db")) as archived,
        closing(open_store(f"sqlite://{directory}/plain.db")) as plain,
    ):
        steps = [("import", 0, 60), ("purge", 0, 0), *operations, ("purge", 0, 0)]
        for import_id, (operation, day, day_count) in enumerate(steps, 1):
            for store in (archived, plain):
                if operation == "import":
                    readings = create_readings(START + day * DAY, START + (day + day_count) * DAY, DAY, import_id)
                    write_readings(store, {station_id: readings}, import_id)
                elif operation == "undo":
                    remove_import_versions(store, station_id, day % import_id + 1, range(START // DAY, NOW // DAY + 30))
                elif operation == "rename":
                    run_transaction(store, lambda t: move_readings(store, t, station_id, station_id + "a"))  # noqa: B023
            station_id += "a" * (operation == "rename")
            if operation == "purge":
                run_purge(archived, directory / "archive", NOW + import_id * 8 * DAY)
            assert load_readings(archived, station_id, 0, 2**40) == load_readings(plain, station_id, 0, 2**40)
            assert READING_RANGES.get_all(archived).keys() == READING_RANGES.get_all(plain).keys()


def test_purge_interrupted_at_any_write_loses_nothing_and_leaves_no_file_behind(tmp_path, monkeypatch):
    def fail_after(function):
        def call_function(*arguments):
            result = function(*arguments)
            if next(write_numbers) == failing_number:
                raise UnavailableError("interrupted")
            return result

        return call_function

    monkeypatch.setattr(moving, "UNREFERENCED_FILE_LIFETIME_S", 0)
    readings = create_readings(START, NOW, DAY)
    for failing_number in itertools.count():
        write_numbers, archive_path = itertools.count(), tmp_path / f"archive{failing_number}"
        with closing(open_store(f"sqlite://{tmp_path}/{failing_number}.db")) as store:
            write_readings(store, {"a": readings})
            with monkeypatch.context() as patch:
                patch.setattr(Archive, "write_file", fail_after(Archive.write_file))
                patch.setattr(store.get_backend(), "commit", fail_after(store.get_backend().commit))
                try:
                    run_purge(store, archive_path)
                    break
                except UnavailableError:
                    assert load_readings(store, "a", 0, NOW) == readings
            run_purge(store, archive_path)
            assert load_readings(store, "a", 0, NOW) == readings
            assert len(list(archive_path.rglob("*.parquet"))) == len(list(iterate_manifests(store.get_backend())))
    assert failing_number > 6


def test_reading_that_arrives_during_a_move_is_kept(store, tmp_path, monkeypatch):
    def write_file_and_reading(archive, path, data):
        write_file(archive, path, data)
        if path.startswith("readings"):
            write_readings(store, {"a": create_readings(START + 1, START + 1)})

    write_file, readings = Archive.write_file, create_readings(START, NOW)
    write_readings(store, {"a": readings})
    monkeypatch.setattr(Archive, "write_file", write_file_and_reading)
    run_purge(store, tmp_path / "archive")
    assert len(load_readings(store, "a", 0, NOW)) == len(readings) + 1


def test_precondition_fails_for_a_write_that_has_been_archived_since(store, tmp_path):
    key = "weather_values", f"{START}/source"
    for value in (b"never archived before", b"archived before"):
        stale = Transaction(writes={key: b"lost update"})
        stale.expect_unchanged(*store.get([key]))
        store.commit(Transaction(writes={key: value}))
        run_purge(store, tmp_path / "archive")
        with pytest.raises(ConflictError):
            store.commit(stale)
        assert store.get([key])[0].value == value


def test_unmounted_or_damaged_archive_is_an_error_and_live_data_is_unaffected(store, tmp_path):
    write_history(store)
    run_purge(store, tmp_path / "archive")
    (tmp_path / "archive").rename(tmp_path / "elsewhere")
    for action in (
        lambda: load_readings(store, "a", START, NOW),
        lambda: read_journal(store, START, NOW),
        lambda: write_readings(store, {"a": create_readings(START + 1, START + 1)}),
        lambda: run_purge(store, now=NOW + 60 * DAY),
    ):
        with pytest.raises(UnavailableError, match="the archive at"):
            action()
    assert not (tmp_path / "archive").exists()
    for timestamp in range(NOW + 1, NOW + 70):  # enough to compact the tail
        write_readings(store, {"a": create_readings(timestamp, timestamp)})
    assert len(load_readings(store, "a", NOW + 1, NOW + DAY)) == 69
    (tmp_path / "elsewhere").rename(tmp_path / "archive")
    for path in (tmp_path / "archive").rglob("*.parquet"):
        path.write_bytes(path.read_bytes()[:-1] + b"?")
    with pytest.raises(UnavailableError, match=r"parquet is damaged"):
        load_readings(store, "a", START, NOW)


def test_archive_can_move_only_to_a_complete_copy(store, tmp_path):
    write_history(store)
    run_purge(store, tmp_path / "first")
    with pytest.raises(PreconditionError, match="Copy the directory"):
        set_archive_url(store.get_backend(), str(tmp_path / "second"))
    shutil.move(tmp_path / "first", tmp_path / "second")
    set_archive_url(store.get_backend(), str(tmp_path / "second"))
    assert load_readings(store, "a", 0, NOW) == create_readings(START, NOW)


@pytest.mark.parametrize(
    "url",
    [
        "s3://key:secret-value@bucket/prefix?region=eu-west-1",
        "s3://bucket?region=eu-west-1&secret_key=secret-value",
        "s3://bucket?endpoint=https://key:secret-value%40host",
        "s3://bucket?endpoint=host:9000",
        "s3://bucket",
        "ftp://host/secret-value",
    ],
)
def test_invalid_archive_url_is_refused_without_being_quoted(url):
    with pytest.raises(ValidationError, match="archive") as error:
        Settings(archive=url)
    assert "secret-value" not in str(error.value)


@pytest.mark.slow
def test_station_actor_imports_no_pyarrow_from_a_store_with_an_archive(store, store_url, tmp_path):
    write_history(store)
    write_forecast_records(store, NOW - 9 * DAY)
    STATIONS.commit_value(store, "a", Station("a", latitude=55, longitude=24))
    run_purge(store, tmp_path / "archive", archive_after_days=10)
    script = f"""
import sys
from roadice.actors.station.host import StationHost
from roadice.cluster.store.factory import open_store
assert len(StationHost(open_store({store_url!r})).update_stations({NOW}, ["a"])["a"].shape)
assert "pyarrow" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.slow
def test_redis_with_an_s3_archive_survives_an_outage(redis_server, tmp_path, monkeypatch):
    for name, value in CLIENT_ENVIRONMENT.items():
        monkeypatch.setenv(name, value)
    with S3Server(tmp_path / "minio") as server, closing(open_store(redis_server.url)) as store:
        write_history(store)
        expected = read_history(store)
        run_purge(store, server.url)
        assert list_stored_days(store)[0] > START // DAY
        assert SECRET_KEY.encode() not in store.get([("archive", "location")])[0].value
        server.kill()
        with pytest.raises(UnavailableError, match="the archive at s3://bucket"):
            load_readings(store, "a", 0, NOW)
        with pytest.raises(UnavailableError):
            run_purge(store, now=NOW + 70 * DAY)
        server.start()
        assert read_history(store) == expected
        run_purge(store, now=NOW + 70 * DAY)
        assert list_stored_days(store) == []
        assert read_history(store) == expected
        monkeypatch.setattr(moving, "REPLACED_FILE_LIFETIME_S", 0)
        remove_import_versions(store, "a", 1, range(START // DAY, NOW // DAY))
        run_purge(store, now=NOW + 70 * DAY)
        assert load_readings(store, "a", 0, NOW).times[0] // DAY == NOW // DAY
        archive = find_archive(store)
        assert len(archive.list_files()) == 1 + len(list(iterate_manifests(store.get_backend())))
        archive.delete_file("readings/already-deleted.parquet")
