"""What an undo restores and refreshes, and the records of imports."""

import time
from dataclasses import replace

import pytest

from roadice.actors.station.host import StationHost
from roadice.actors.tasks.fault_detection import FaultDetectionJob
from roadice.cluster.tables.imports import records
from roadice.cluster.tables.imports.outdated import is_model_outdated
from roadice.cluster.tables.journal import read_journal
from roadice.cluster.tables.stations import OUTAGES, STATIONS
from roadice.cluster.tables.training_runs import TRAINING_RUNS, RunState, queue_run
from roadice.errors import NotFoundError, PreconditionError, UnavailableError
from roadice.feeds.reader.batch_builder import ImportBatch
from roadice.gateway.imports import spool
from roadice.gateway.imports.undo import begin_undo, undo_import
from roadice.gateway.rpc.converters.readings import readings_to_proto
from roadice.gateway.services.ingestion import build_ingest_batch, ingest_batch
from roadice.gateway.services.station_registry import update_station
from roadice.gateway.workers.imports import run_workers
from roadice.importer import StoreDestination, import_batches
from roadice.models.domain.arrays import DAY, HOUR
from roadice.models.domain.readings import Quantity
from roadice.models.domain.station import Fault, Outage, Station
from roadice.models.quality.neighbour_statistics import AUDIT_BLOCK_S
from roadice.models.training.schedule import TrainingTask
from roadice.server_destination import ServerDestination
from tests.gateway.imports.builders import build_weather, load_all_readings, run_import, shift_readings
from tests.gateway.imports.test_undo_model import InterruptedStore
from tests.support.gateway import NOW, wait_until

WEATHER = build_weather(1)
STATION = Station("a", 54, 23, name="Lake")


def test_undo_through_the_gateway_restores_the_readings_and_is_journalled(gateway, client, api):
    run_import(gateway.store, {"a": WEATHER})
    batches = [ImportBatch({"a": shift_readings(WEATHER, 8 * HOUR), "typo": WEATHER})]
    result = import_batches(ServerDestination(client), [], batches, "wrong.csv", force=True)
    newest, _ = client.list_imports(kind="files").imports
    assert (newest.id, newest.description, newest.reading_count) == (result.import_id, "wrong.csv", 2 * len(WEATHER))
    assert newest.changed_value_count == result.comparison.changed_value_count > 300
    assert client.undo_import(newest.id).state == newest.STATE_UNDONE
    assert api.post("imports/undo", json={"id": newest.id}).json()["state"] == "undone"
    assert load_all_readings(gateway.store) == {"a": WEATHER}
    assert [status.station.id for status in client.stations().stations] == ["a"]
    entries = [entry for entry in read_journal(gateway.store, 0, NOW) if entry.details.get("import_id") == newest.id]
    assert sorted(entry.event_type for entry in entries) == ["import_completed", "import_started", "import_undone"]
    with pytest.raises(PreconditionError, match="has been undone"):
        client.add_import_readings(newest.id, [readings_to_proto("a", WEATHER)])
    with pytest.raises(NotFoundError, match="no import 99"):
        client.undo_import(99)


@pytest.mark.parametrize("commit_count", range(1, 6))
def test_interrupted_import_is_listed_and_can_be_undone(store, commit_count):
    batches = [ImportBatch({"a": WEATHER[:50], "b": WEATHER}), ImportBatch({"a": WEATHER[50:]})]
    with pytest.raises(UnavailableError):
        import_batches(StoreDestination(InterruptedStore(store, commit_count), NOW), [STATION], batches)
    assert records.get_import(store, 1).state is records.ImportState.INCOMPLETE
    undo_import(store, 1, NOW, None)
    assert (load_all_readings(store), STATIONS.get_all(store)) == ({}, {})


def test_gateway_resumes_an_interrupted_undo(gateway):
    begin_undo(gateway.store, run_import(gateway.store, {"a": WEATHER}).import_id, NOW, "Li")
    with run_workers(gateway):
        wait_until(lambda: records.get_import(gateway.store, 1).state is records.ImportState.UNDONE)
    assert (load_all_readings(gateway.store), records.get_import(gateway.store, 1).undone_by) == ({}, "Li")


def test_spooled_import_is_stored_whole(store, monkeypatch):
    monkeypatch.setattr(spool, "MAX_UNCOMPRESSED_ROW_COUNT", 60)
    batches = [ImportBatch({"a": WEATHER[start : start + 50], "b": WEATHER[:0]}) for start in range(0, 200, 50)]
    import_batches(StoreDestination(store, NOW), [], batches)
    assert load_all_readings(store) == {"a": WEATHER}


def test_undo_replays_the_other_edits_of_a_station(store):
    run_import(store, {"a": WEATHER}, [STATION])
    run_import(store, {}, [replace(STATION, name="Wrong", road="A1", kilometre=5)])
    run_import(store, {}, [replace(STATION, name="", road="A1")])
    update_station(store, "a", {"height_m": 120}, NOW)
    undo_import(store, 2, NOW, None)
    assert STATIONS.get(store, "a") == replace(STATION, road="A1", height_m=120)


def test_station_of_an_undone_list_loses_its_position_but_keeps_other_readings(store):
    run_import(store, {}, [STATION])
    ingest_batch(store, build_ingest_batch({"a": WEATHER}), NOW)
    undo_import(store, 1, NOW, None)
    assert (STATIONS.get(store, "a").has_position, load_all_readings(store)) == (False, {"a": WEATHER})


def test_station_actor_forgets_the_undone_readings(store):
    recent = build_weather(2, end=NOW)
    run_import(store, {"a": recent[:-6]}, [STATION])
    host = StationHost(store)
    expected = host.update_stations(NOW, ["a"])["a"].tobytes()
    import_id = ingest_batch(store, build_ingest_batch({"a": recent[-6:]}), NOW).import_id
    assert host.update_stations(NOW, ["a"])["a"].tobytes() != expected
    undo_import(store, import_id, NOW, None)
    assert host.update_stations(NOW, ["a"])["a"].tobytes() == expected


def test_fault_detection_retracts_only_its_own_decisions_since_the_import(store):
    run_import(store, {"a": build_weather(2, hours=96, end=NOW)}, [STATION])
    import_id = run_import(store, {"a": WEATHER}, force=True).import_id
    block_end = (NOW - DAY) // AUDIT_BLOCK_S * AUDIT_BLOCK_S
    earlier = Outage(Quantity.AIR_TEMP_C, Fault.DRIFT, block_end - 3 * DAY, block_end - 2 * DAY)
    mute = Outage(Quantity.GRIP, Fault.MUTED, block_end)
    OUTAGES.commit_value(store, "a", (earlier, mute, Outage(Quantity.SURFACE_TEMP_C, Fault.NEIGHBOURS, block_end)))
    job = FaultDetectionJob(store)
    job.detect_faults(NOW)
    assert len(OUTAGES.get(store, "a")) == 3
    undo_import(store, import_id, NOW, None)
    job.detect_faults(NOW)
    assert OUTAGES.get(store, "a") == (earlier, mute)


@pytest.mark.parametrize(("finished_after_s", "is_outdated"), [(-100, False), (100, True)])
def test_model_trained_since_the_import_is_outdated_and_retrained(store, finished_after_s, is_outdated):
    run_import(store, {"a": WEATHER})
    run = queue_run(store, TrainingTask.RETRAIN, NOW)
    finished = replace(run, state=RunState.SUCCEEDED, finished_at=time.time() + finished_after_s, version=1)
    TRAINING_RUNS.commit_value(store, "1", finished)
    undo_import(store, 1, NOW, None)
    assert is_model_outdated(store, 1) is is_outdated
    assert any(run.is_active for run in TRAINING_RUNS.get_all(store).values()) is is_outdated


def test_frequent_batches_share_a_record_for_each_minute(store, monkeypatch):
    monkeypatch.setattr(records, "MAX_HOURLY_RECORD_COUNT", 2)
    import_ids = [
        ingest_batch(store, build_ingest_batch({"a": WEATHER[:1]}), NOW + offset_s).import_id
        for offset_s in (0, 1, 2, 60, 61, HOUR, HOUR + 1)
    ]
    assert import_ids == [1, 2, 2, 3, 3, 4, 5]
    page, next_before_id = records.list_imports(store, 3)
    assert ([(item.id, item.batch_count) for item in page], next_before_id) == ([(5, 1), (4, 1), (3, 2)], 3)
    assert [item.id for item in records.list_imports(store, 3, next_before_id)[0]] == [2, 1]


def test_client_import_refuses_a_shifted_copy_unless_forced_and_ingest_applies_it(gateway, client):
    first, [response] = client.import_readings([readings_to_proto("a", WEATHER)], "first")
    assert (first.state, first.reading_count, response.accepted) == (first.STATE_COMPLETE, len(WEATHER), len(WEATHER))
    shifted = [readings_to_proto("a", shift_readings(WEATHER, 8 * HOUR))]
    with pytest.raises(PreconditionError, match=r"nothing was stored.*time shift of 8 h"):
        client.import_readings(shifted)
    assert len(client.list_imports().imports) == 1
    with pytest.raises(PreconditionError, match=r"not stored.*time shift of 8 h"):
        client.add_import_readings(client.begin_import("by steps").id, shifted)
    assert load_all_readings(gateway.store) == {"a": WEATHER}
    forced, _ = client.import_readings(shifted, force=True)
    assert forced.changed_value_count > 300
    forced_readings = load_all_readings(gateway.store)
    client.undo_import(forced.id)
    assert client.ingest(series=shifted).accepted == len(WEATHER)
    assert load_all_readings(gateway.store) == forced_readings != {"a": WEATHER}
