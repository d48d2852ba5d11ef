import re
from contextlib import closing
from pathlib import Path

import pytest

from roadice import cluster
from roadice.cluster.backup import ARCHIVE_FILE_KIND, restore_store
from roadice.cluster.retention.policies import find_policy
from roadice.cluster.retention.purge import purge_store
from roadice.cluster.settings import Settings
from roadice.cluster.store.factory import open_store
from roadice.cluster.store.interface import Transaction
from roadice.cluster.tables.alerting.runs import RUN_RECEIPTS, RunReceipt
from roadice.cluster.tables.forecasts import RING_HOUR_COUNT, load_hourly_forecasts
from roadice.cluster.tables.imports.records import ImportSource, SourceKind, create_import, list_imports, put_import
from roadice.cluster.tables.journal import read_journal
from roadice.cluster.tables.readings import READING_RANGES, load_readings
from roadice.cluster.tables.record.served_forecasts import find_served_forecast, list_archived_hours
from roadice.errors import UnavailableError
from roadice.models.domain.arrays import DAY, HOUR
from tests.cluster.test_backup import FORMAT_1_EXPORT
from tests.support.gateway import NOW
from tests.support.history import create_readings, run_purge, write_forecast_records, write_readings

# A table's first argument, a constant that names a kind, or a function that returns a kind with a suffix.
KIND_PATTERN = re.compile(
    r"(?:\bTable\(\s*|create_json_table\(\s*|KIND(?:_PREFIX)? = "
    r'|def \w*(?:kind|key)\(.*\n +return (?=f"\w+/))f?"([a-z_-]+)'
)


def test_every_stored_kind_has_a_retention_policy(store):
    """For a new kind, choose a policy in cluster/retention/policies.py."""
    root = Path(cluster.__path__[0]).parent
    paths = [path for name in ("cluster", "gateway", "actors") for path in (root / name).rglob("*.py")]
    texts = (path.read_text() for path in paths)
    declared = {kind for text in texts if "roadice.cluster.store" in text for kind in KIND_PATTERN.findall(text)}
    assert {"station", "readings", "served", "tail", "import", "evidence", "backfill"} <= declared
    restore_store(store, FORMAT_1_EXPORT)
    kinds = (declared | store.list_kinds()) - {ARCHIVE_FILE_KIND}
    assert [kind for kind in kinds if find_policy(kind) is None] == []


@pytest.mark.parametrize("has_archive", [False, True])
def test_defaults_keep_readings_and_the_journal_and_a_season_of_forecasts(store, tmp_path, has_archive):
    times = [NOW - days * DAY for days in (2000, 500, 230)]
    readings = create_readings(times[0], NOW, 100 * DAY)
    write_readings(store, {"a": readings})
    for timestamp in times:
        write_forecast_records(store, timestamp)
        store.commit(
            Transaction(writes={(kind, f"{timestamp}/gfs"): b"{}" for kind in ("weather_run", "weather_values")})
        )
        RUN_RECEIPTS.commit_value(store, str(timestamp), RunReceipt(f"{timestamp}-1", ""))
    if has_archive:
        keep_all = {f"keep_{name}_days": 0 for name in ("forecasts", "look_back", "evidence", "weather")}
        run_purge(store, tmp_path / "archive", **keep_all)
    revision = store.get_changes([]).revision
    preview = run_purge(store, dry_run=True)
    assert store.get_changes([]).revision == revision
    assert run_purge(store) == preview
    assert load_readings(store, "a", 0, NOW) == readings
    *entries, purge_entry = read_journal(store, 0, NOW)
    assert len(entries) == 6
    assert purge_entry.details == {
        "deleted_look_back": 6,
        "deleted_weather": 4,
        "deleted_forecasts": 2,
        "deleted_evidence": 1,
    }
    assert [forecast.issued_at for forecast in load_hourly_forecasts(store, "a", 0, NOW)] == times[2:]
    assert [bool(find_served_forecast(store, "a", timestamp)) for timestamp in times] == [False, False, True]
    assert [f"evidence/a/{timestamp // DAY}" in store.list_kinds() for timestamp in times] == [False, True, True]
    for kind in ("weather_run", "weather_values"):
        assert [record.key for record in store.get_changes([kind]).records if record.value] == [f"{times[2]}/gfs"]
    assert list(RUN_RECEIPTS.get_all(store)) == [str(times[2])]


def test_clock_far_ahead_of_the_readings_deletes_nothing(store):
    write_readings(store, {"a": create_readings(NOW - DAY, NOW)})
    write_forecast_records(store, NOW)
    assert not any(counts.deleted_count for counts in run_purge(store, now=NOW + 9000 * DAY).counts.values())


def test_readings_and_the_journal_expire_when_configured(store, tmp_path):
    start = NOW - 200 * DAY
    readings = create_readings(start, NOW, DAY)
    write_readings(store, {"a": readings, "gone": readings[:3]})
    write_forecast_records(store, start)
    run_purge(store, tmp_path / "archive")
    run_purge(store, keep_readings_days=100, keep_journal_days=100)
    [(station_id, time_range)] = READING_RANGES.get_all(store).items()
    assert NOW - 131 * DAY < time_range.first_timestamp <= NOW - 100 * DAY
    assert load_readings(store, station_id, 0, NOW) == readings.select_time_range(time_range.first_timestamp, NOW)
    assert store.get([("readings/a", str(start // DAY))])[0].value is None
    assert store.get_changes(["readings/gone"]).records == []
    assert [entry.event_type for entry in read_journal(store, 0, NOW)] == ["records_purged"]


def test_old_feed_batches_expire_and_file_imports_stay(store):
    write_readings(store, {"a": create_readings(NOW, NOW)})
    for kind, age_days in ((SourceKind.API, 91), (SourceKind.FILES, 91), (SourceKind.POLL, 89)):
        transaction = Transaction()
        put_import(transaction, create_import(store, transaction, ImportSource(kind), NOW - age_days * DAY))
        store.commit(transaction)
    run_purge(store)
    assert [record.id for record in list_imports(store, 10)[0]] == [3, 2]


def test_tombstones_are_erased_after_a_week(backend_url):
    with closing(open_store(backend_url)) as store:
        store.commit(Transaction(writes={("outbox", "old"): None, ("audience", "empty"): b""}))
        run_purge(store)
        store.commit(Transaction(writes={("outbox", "new"): None}))
        run_purge(store, now=NOW + 6 * DAY)
        assert len(store.get_changes(["outbox"]).records) == 2
        run_purge(store, now=NOW + 7 * DAY)
        assert [record.key for record in store.get_changes(["outbox", "audience"]).records] == ["empty", "new"]
        run_purge(store, now=NOW + 14 * DAY)
        assert "outbox" not in store.list_kinds()


def test_old_models_and_plans_are_archived_but_not_the_current_or_latest_model(store, tmp_path):
    writes = {("model", str(number)): b"weights" for number in (1, 2, 3)} | {("plan_revision", "p1/1"): b"plan"}
    store.commit(Transaction(writes=writes | {("current", "version"): b"1", ("latest", "version"): b"3"}))
    assert run_purge(store, tmp_path / "archive").counts["models"].archived_count == 0
    run_purge(store, now=NOW + 35 * DAY)
    assert [record.key for record in store.get_backend().get(list(writes)) if record.value] == ["1", "3"]
    assert [record.value for record in store.get(list(writes))] == list(writes.values())


def test_format_1_store_reads_the_same_after_it_is_archived(store, tmp_path):
    def read_station():
        forecasts = load_hourly_forecasts(store, "SIM01", NOW - DAY, NOW)
        return load_readings(store, "SIM01", 0, NOW), [forecast.to_bytes() for forecast in forecasts]

    restore_store(store, FORMAT_1_EXPORT)
    expected = read_station()
    run_purge(store)
    assert min(int(record.key) for record in store.get_backend().list_records("record/SIM01")) > RING_HOUR_COUNT
    result = run_purge(store, tmp_path / "archive", NOW + 100 * DAY)
    assert result.counts["forecasts"].archived_count == 12
    assert result.counts["readings"].archived_count >= 21
    assert read_station() == expected


@pytest.mark.slow
@pytest.mark.parametrize("has_archive", [False, True])
def test_purge_frees_a_full_redis(redis_server, tmp_path, has_archive):
    with closing(open_store(redis_server.url)) as store:
        for hour in range(NOW // HOUR - 29, NOW // HOUR + 1):
            store.commit(Transaction(writes={("served_hour", str(hour)): b"", (f"served/{hour}", "1"): bytes(400_000)}))
        redis_server.client.config_set("maxmemory", store.get_backend().get_size_bytes() - 1_000_000)
        with pytest.raises(UnavailableError):
            write_readings(store, {"a": create_readings(NOW, NOW)})
        purge_store(
            store, Settings(store=redis_server.url, archive=str(tmp_path / "files") if has_archive else None), NOW
        )
        write_readings(store, {"a": create_readings(NOW, NOW)})
        hour_count = len(list_archived_hours(store))
        assert hour_count == 30 if has_archive else 10 < hour_count < 30
        assert [entry.event_type for entry in read_journal(store, NOW, NOW)].count("look_back_shortened") != has_archive
