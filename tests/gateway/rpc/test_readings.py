"""Ingestion and history over gRPC."""

from datetime import UTC, datetime

import numpy as np
import pytest

from roadice.cluster.tables.readings import load_readings
from roadice.errors import InvalidError, LimitError, NotFoundError, UnavailableError
from roadice.feeds.simulator.network import simulate_network
from roadice.gateway.rpc.converters.readings import QUANTITY_FIELDS, readings_to_proto
from roadice.models.domain.arrays import DAY, HOUR
from roadice.models.domain.readings import QUANTITY_BITS, Precipitation, Quantity, Readings, SurfaceState
from roadice.protos import MAX_READINGS_PER_BATCH
from roadice.protos import readings_pb2 as pb
from tests.support.gateway import NOW, add_test_stations, scrape_metrics


def create_reading(station_id="red", timestamp=NOW, **values):
    return pb.Reading(station_id=station_id, time={"seconds": timestamp}, **values)


def to_datetime(timestamp):
    return datetime.fromtimestamp(timestamp, UTC)


def test_proto_enums_and_fields_match_the_domain_enums():
    for proto_enum, domain_enum, prefix in (
        (pb.Quantity, Quantity, "QUANTITY"),
        (pb.SurfaceState, SurfaceState, "SURFACE_STATE"),
        (pb.Precipitation, Precipitation, "PRECIPITATION"),
    ):
        assert proto_enum.items()[1:] == [(f"{prefix}_{member.name}", member + 1) for member in domain_enum]
    assert [field.name for field in pb.Reading.DESCRIPTOR.fields[3:]] == QUANTITY_FIELDS


def test_invalid_readings_are_rejected_individually_and_the_rest_are_stored(gateway, client, addresses):
    add_test_stations(gateway)
    response = client.ingest(
        [
            create_reading(surface_temp_c=0),
            create_reading("", air_temp_c=1),
            pb.Reading(station_id="red", air_temp_c=1),
            create_reading(timestamp=NOW + DAY, air_temp_c=1),
            create_reading(surface_state=pb.SURFACE_STATE_UNSPECIFIED, air_temp_c=float("nan")),
            create_reading(air_temp_c=float("inf")),
            create_reading(surface_state=77),
            create_reading("unregistered", air_temp_c=999),
        ],
        [pb.Series(station_id="red", times=[NOW - 60, 5], columns=[{"quantity": "QUANTITY_GRIP", "values": [0.5, 1]}])],
    )
    assert {rejection.index: rejection.reason for rejection in response.rejections} == {
        1: pb.Rejection.REASON_BAD_STATION_ID,
        2: pb.Rejection.REASON_BAD_TIME,
        3: pb.Rejection.REASON_FUTURE,
        4: pb.Rejection.REASON_NO_VALUES,
        5: pb.Rejection.REASON_BAD_VALUE,
        6: pb.Rejection.REASON_BAD_VALUE,
        9: pb.Rejection.REASON_BAD_TIME,
    }
    assert (response.accepted, response.unregistered_ids) == (3, ["unregistered"])
    assert list(client.history("red").readings) == [
        create_reading(timestamp=NOW - 60, grip=0.5),
        create_reading(surface_temp_c=0),
    ]
    assert list(client.history("unregistered").flags) == [
        pb.GetHistoryResponse.Flag(index=0, quantity=pb.QUANTITY_AIR_TEMP_C, fault=pb.FAULT_RANGE)
    ]
    metrics = scrape_metrics(addresses.http)
    assert metrics["roadice_readings_accepted_total",] == 3
    assert metrics["roadice_readings_rejected_total", "bad_time"] == 2


def test_states_and_suspect_flags_survive_a_round_trip(gateway, client):
    sent = create_reading(
        surface_state=pb.SURFACE_STATE_DRY,
        surface_state_2=pb.SURFACE_STATE_ICE,
        precip_type=pb.PRECIPITATION_NONE,
        air_temp_c=3,
        suspect=[pb.QUANTITY_AIR_TEMP_C],
    )
    client.ingest([sent])
    stored = load_readings(gateway.store, "red", NOW, NOW)
    columns = [Quantity.SURFACE_STATE, Quantity.SURFACE_STATE_2, Quantity.PRECIP_TYPE]
    assert stored.values[0, columns].tolist() == [SurfaceState.DRY, SurfaceState.ICE, Precipitation.NONE]
    history = client.history("red")
    assert list(history.readings) == [sent]
    assert [flag.fault for flag in history.flags] == [pb.FAULT_SUSPECT]
    client.ingest(series=[readings_to_proto("copy", stored)])
    assert load_readings(gateway.store, "copy", NOW, NOW) == stored


def test_suspect_state_without_a_value_is_stored(gateway, client):
    readings = Readings.from_columns([NOW - 120, NOW - 60, NOW])
    readings.suspect[:2] = QUANTITY_BITS[[Quantity.SURFACE_STATE, Quantity.AIR_TEMP_C]]
    response = client.ingest(series=[readings_to_proto("red", readings)])
    rejections = [(rejection.index, rejection.reason) for rejection in response.rejections]
    assert rejections == [(1, pb.Rejection.REASON_NO_VALUES), (2, pb.Rejection.REASON_NO_VALUES)]
    expected = create_reading(timestamp=NOW - 120, suspect=[pb.QUANTITY_SURFACE_STATE])
    assert list(client.history("red").readings) == [expected]
    assert load_readings(gateway.store, "red", NOW - 120, NOW) == readings[:1]


@pytest.mark.slow
def test_late_repeated_and_shuffled_readings_give_the_same_history(client):
    rows = simulate_network(1, days=3, end=NOW).readings["SIM01"]
    client.ingest(series=[readings_to_proto("ordered", rows)])
    ordered = client.history("ordered", to_datetime(0))
    assert len(ordered.readings) == len(rows)
    indices = np.random.default_rng(0).permutation(2 * len(rows)) % len(rows)  # each reading twice
    for batch_indices in np.array_split(indices, 60):
        batch = [ordered.readings[index] for index in batch_indices.tolist()]
        client.ingest(
            [create_reading("shuffled", reading.time.seconds, **get_measured_values(reading)) for reading in batch]
        )
    shuffled = client.history("shuffled", to_datetime(0))
    assert [get_measured_values(reading) for reading in shuffled.readings] == [
        get_measured_values(reading) for reading in ordered.readings
    ]
    assert shuffled.flags == ordered.flags


def get_measured_values(message):
    return {field.name: value for field, value in message.ListFields()[2:]}


def test_history_is_paginated_and_quality_flags_span_page_boundaries(client):
    times = np.arange(NOW - 40 * DAY, NOW + 1, HOUR)
    temps_c = 5 + np.sin(times / 9000)
    page_size = 300
    temps_c[page_size] = 45  # a spike in the first reading of the second page
    client.ingest(series=[readings_to_proto("red", Readings.from_columns(times, {Quantity.SURFACE_TEMP_C: temps_c}))])
    first_page = client.history("red", to_datetime(0), limit=page_size)
    second_page = client.history("red", to_datetime(first_page.next_start.seconds))
    assert [reading.time.seconds for reading in (*first_page.readings, *second_page.readings)] == times.tolist()
    assert not second_page.HasField("next_start")
    assert [(flag.index, flag.fault) for flag in second_page.flags] == [(0, pb.FAULT_SPIKE)]
    assert len(client.history("red").readings) == DAY // HOUR + 1
    assert not client.history("red", end=to_datetime(NOW - 50 * DAY)).readings


def test_invalid_batch_is_rejected_as_a_whole(client):
    with pytest.raises(LimitError, match="split it"):
        client.ingest(series=[pb.Series(station_id="red", times=[NOW] * (MAX_READINGS_PER_BATCH + 1))])
    with pytest.raises(InvalidError, match="grip do not match"):
        client.ingest(
            [create_reading(grip=1)], [pb.Series(station_id="a", times=[NOW], columns=[{"quantity": pb.QUANTITY_GRIP}])]
        )
    with pytest.raises(NotFoundError):
        client.history("red")


def test_history_rejects_a_start_after_the_end(client):
    with pytest.raises(InvalidError, match="after the end"):
        client.history("red", to_datetime(NOW), to_datetime(NOW - 1))


def test_empty_batch_is_accepted(client):
    assert client.ingest().accepted == 0


def test_ingest_is_unavailable_without_the_store(gateway, client):
    gateway.store.close()
    with pytest.raises(UnavailableError, match="the store"):
        client.ingest([create_reading(grip=1)])
