"""An import gives the same result whether its prepared transactions are committed, conflict, or are not made."""

import pytest

from roadice.cluster.store.interface import run_transaction
from roadice.cluster.tables.imports.records import get_import
from roadice.cluster.tables.readings import add_readings
from roadice.feeds.reader.batch_builder import ImportBatch
from roadice.gateway.imports import staging
from roadice.gateway.imports.undo import undo_import
from roadice.gateway.services.ingestion import build_ingest_batch, ingest_batch
from roadice.importer import StoreDestination, import_batches
from roadice.models.domain.arrays import DAY
from tests.gateway.imports.builders import build_weather, load_all_readings, shift_readings
from tests.support.gateway import NOW

WEATHER = {station_id: build_weather(seed) for seed, station_id in enumerate("abcdef")}


@pytest.mark.parametrize("event", ["none", "shard_written", "id_taken", "row_limit"])
def test_import_is_complete_and_undoable_whatever_happens_while_it_reads(store, event, monkeypatch):
    concurrent = {"a": WEATHER["a"][-1:]} if event in ("shard_written", "id_taken") else {}
    if event == "row_limit":
        monkeypatch.setattr(staging, "MAX_STAGED_ROW_COUNT", 700)

    def read_batches():
        yield ImportBatch({key: rows[:100] for key, rows in WEATHER.items()})
        assert load_all_readings(store) == {}
        if event == "id_taken":
            ingest_batch(store, build_ingest_batch(concurrent), NOW)
        elif concurrent:
            run_transaction(store, lambda transaction: add_readings(store, transaction, concurrent))
        future = {"late": shift_readings(WEATHER["a"][:2], 9 * DAY)}
        yield ImportBatch({key: rows[100:] for key, rows in WEATHER.items()} | future)

    result = import_batches(StoreDestination(store, NOW), [], read_batches())
    record = get_import(store, result.import_id)
    assert load_all_readings(store) == WEATHER
    assert result.stored_count == record.reading_count == sum(map(len, WEATHER.values()))
    assert (result.rejection_counts.total(), result.unpositioned_ids) == (2, list(WEATHER))
    assert (record.station_ids, record.changed_value_count) == (tuple(WEATHER), 0)
    undo_import(store, result.import_id, NOW, None)
    assert load_all_readings(store) == concurrent


def test_gateway_loses_nothing_that_another_writer_stores_between_its_batches(gateway):
    rows, import_ids = WEATHER["a"][:4], []
    for index in range(len(rows)):
        batch = build_ingest_batch({"a": rows[index : index + 1]})
        result = ingest_batch(gateway.store, batch, NOW) if index == 2 else gateway.ingest_readings(batch)
        import_ids.append(result.import_id)
    assert (load_all_readings(gateway.store), import_ids) == ({"a": rows}, [1, 2, 3, 4])
