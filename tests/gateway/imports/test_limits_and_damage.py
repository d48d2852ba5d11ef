"""The limits of a batch, and damaged stored days."""

import pytest

from roadice.cluster.store.interface import Transaction
from roadice.cluster.tables.reading_codec import to_chunk, to_rows
from roadice.cluster.tables.reading_store import tails
from roadice.cluster.tables.reading_store.versions import decode_day
from roadice.cluster.tables.readings import DAMAGED_DAYS, READING_RANGES, ReadingTimeRange, load_readings
from roadice.errors import LimitError
from roadice.gateway.imports.station_changes import rename_station
from roadice.gateway.imports.undo import undo_import
from roadice.gateway.rpc.converters.readings import readings_to_proto
from roadice.gateway.rpc.request_limits import create_request_parser
from roadice.gateway.services import ingestion
from roadice.models.domain.arrays import DAY
from roadice.models.domain.station import Station
from roadice.protos import imports_pb2
from roadice.protos.readings_pb2 import IngestRequest, Reading, Rejection
from tests.gateway.imports.builders import build_weather, load_all_readings, run_import
from tests.support.gateway import NOW, wait_until

WEATHER = build_weather(1)
DAY_NUMBER = int(WEATHER.times[0]) // DAY
IS_FIRST_DAY = WEATHER.times // DAY == DAY_NUMBER


@pytest.mark.parametrize(
    "data",
    [b"\x0a\x00" * 8_000_000, b"\x12\x00" * 1_000_000, b"\x12\x80\x80\x80\x01" + b"\x1a\x00" * (1 << 20)],
    ids=["readings", "series", "columns"],
)
def test_oversized_batch_is_refused_before_it_is_parsed(data):
    with pytest.raises(LimitError, match="a batch has at most"):
        create_request_parser(IngestRequest.DESCRIPTOR)(data)


def test_gateway_refuses_an_oversized_batch(client):
    with pytest.raises(LimitError, match="readings or series; split it"):
        client.ingest([Reading(station_id="padding")] * 100_001)


def test_large_valid_batch_is_parsed():
    batch = IngestRequest(series=[readings_to_proto(str(index), WEATHER) for index in range(300)])
    request = imports_pb2.AddImportReadingsRequest(import_id=1, batch=batch)
    assert create_request_parser(request.DESCRIPTOR)(request.SerializeToString()) == request


def test_too_many_stations_are_refused(gateway, client, monkeypatch):
    with pytest.raises(LimitError, match="10,000 stations"):
        client.ingest(series=[{"station_id": str(index)} for index in range(10_001)])
    monkeypatch.setattr(ingestion, "MAX_UNREGISTERED_ID_COUNT", 1)
    run_import(gateway.store, {"first": WEATHER[:1]}, [Station("known", 54, 23)])
    response = client.ingest(series=[readings_to_proto(key, WEATHER[:1]) for key in ("known", "first", "x", "y")])
    assert list(response.rejections) == [Rejection(index=index, reason="REASON_TOO_MANY_IDS") for index in (2, 3)]
    assert load_all_readings(gateway.store).keys() == {"known", "first"}


@pytest.mark.parametrize("offset", [0, 9, 14, 22, -3])
def test_damaged_day_is_named_skipped_and_repaired_by_resending(gateway, client, caplog, offset):
    store, key = gateway.store, ("readings/a", str(DAY_NUMBER))
    run_import(store, {"a": WEATHER})
    data = bytearray(store.get([key])[0].value)
    data[offset] ^= 4
    store.commit(Transaction({key: bytes(data)}))
    assert load_readings(store, "a", 0, NOW) == WEATHER[~IS_FIRST_DAY]
    assert "station a for 2026-01-13 (UTC) are damaged" in caplog.text
    wait_until(gateway.warning_providers["readings_damaged"])
    assert [(day.station_id, day.date) for day in client.list_feeds().damaged_days] == [("a", "2026-01-13")]
    run_import(store, {"a": WEATHER})
    assert load_readings(store, "a", 0, NOW) == WEATHER
    wait_until(lambda: not client.list_feeds().damaged_days)


def test_live_readings_survive_many_compactions_and_the_damage_of_earlier_ones(store, monkeypatch):
    monkeypatch.setattr(tails, "MAX_TAIL_ROW_COUNT", 1)
    day = build_weather(1, hours=14, end=NOW - 11 * 3600)
    for index in range(len(day) - 2):
        ingestion.ingest_batch(store, ingestion.build_ingest_batch({"a": day[index : index + 1]}), NOW)
    assert load_all_readings(store) == {"a": day[:-2]}
    [record] = store.get([("readings/a", str(day.times[0] // DAY))])
    store.commit(Transaction({record[:2]: record.value[:-1]}))
    ingestion.ingest_batch(store, ingestion.build_ingest_batch({"a": day[-2:]}), NOW)
    assert (load_all_readings(store), list(DAMAGED_DAYS.get_all(store))) == ({"a": day[-2:]}, ["2026-01-14/a"])


def test_damaged_index_is_rebuilt(store):
    run_import(store, {"old": WEATHER[:-3]}, [Station("old", 54, 23)])
    rename_station(store, "old", "a", NOW, None)
    ingestion.ingest_batch(store, ingestion.build_ingest_batch({"a": WEATHER[-3:-1]}), NOW)
    shards = store.get_changes([READING_RANGES.kind]).records
    store.commit(Transaction({record[:2]: record.value[:-1] + b"\xff" for record in shards}))
    assert load_all_readings(store) == {"a": WEATHER[:-1]}
    ingestion.ingest_batch(store, ingestion.build_ingest_batch({"old": WEATHER[-1:]}), NOW)
    assert load_all_readings(store) == {"a": WEATHER}


def test_undo_restores_readings_of_the_earlier_layout(store):
    transaction = Transaction({("readings/a", str(DAY_NUMBER)): to_chunk(WEATHER[IS_FIRST_DAY])})
    transaction.writes["readings/a", "tail"] = to_rows(WEATHER[~IS_FIRST_DAY])
    READING_RANGES.put(transaction, "a", ReadingTimeRange(int(WEATHER.times[0]), int(WEATHER.times[-1]), 0))
    store.commit(transaction)
    undo_import(store, run_import(store, {"a": build_weather(2, hours=60, end=NOW)}, force=True).import_id, NOW, None)
    assert load_all_readings(store) == {"a": WEATHER}


def test_repeats_of_a_reading_take_bounded_space(store):
    for _ in range(12):
        run_import(store, {"a": WEATHER[:1]})
    [record] = store.get([("readings/a", str(DAY_NUMBER))])
    assert decode_day(record.value, DAY_NUMBER).origins.astype("u1").tolist() == [1, 2, 3, 4, 9, 10, 11, 12]
