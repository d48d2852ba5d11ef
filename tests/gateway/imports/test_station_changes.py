"""Changes of a station's id, position and structure, station lists, and the deletion of mutes."""

from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from types import SimpleNamespace

import pytest

from roadice.actors.tasks.store_data import build_data_source
from roadice.cluster.store.interface import Transaction
from roadice.cluster.tables.forecasts import FORECASTS, load_hourly_forecasts
from roadice.cluster.tables.readings import load_readings
from roadice.cluster.tables.stations import OUTAGES, STATIONS
from roadice.errors import AlreadyExistsError, InvalidError, NotFoundError, PreconditionError
from roadice.gateway.imports.station_changes import rename_station
from roadice.gateway.rpc.converters.readings import readings_to_proto
from roadice.gateway.services.station_registry import ConflictPolicy, register_stations, update_station
from roadice.importer import StoreDestination, import_batches
from roadice.models.domain.arrays import DAY
from roadice.models.domain.station import Station, Structure
from roadice.protos import stations_pb2 as pb
from roadice.server_destination import ServerDestination
from tests.gateway.imports.builders import build_weather, load_all_readings, run_import
from tests.support.gateway import NOW, create_step_forecast, publish_forecasts

WEATHER = build_weather(1)
STATIONS_LIST = [Station("old", 58.1, 15, name="Lake"), Station("other", 58.2, 15.1)]


def to_datetime(timestamp):
    return datetime.fromtimestamp(timestamp, UTC)


@pytest.fixture(autouse=True)
def _import_stations(gateway):
    run_import(gateway.store, {"old": WEATHER[:100]}, STATIONS_LIST)
    gateway.cache.refresh_from_store()


def test_renamed_station_keeps_its_history_and_receives_readings_under_both_ids(gateway, client):
    store, forecast = gateway.store, create_step_forecast("old", 60)
    publish_forecasts(gateway, forecast)
    store.commit(Transaction({("record/old", str(NOW // 3600)): forecast.to_bytes()}))
    client.mute("old", "grip")
    client.ingest(series=[readings_to_proto("new", WEATHER[100:105])])  # the logger changed first
    assert client.rename_station("old", "new").name == "Lake"
    assert not client.ingest(series=[readings_to_proto("old", WEATHER[105:])]).unregistered_ids
    assert run_import(store, {"old": WEATHER}, STATIONS_LIST).unregistered_ids == []
    assert load_all_readings(store) == {"new": WEATHER}
    assert (STATIONS.get_all(store).keys(), OUTAGES.get_all(store).keys()) == ({"new", "other"}, {"new"})
    forecasts = [*FORECASTS.get_all(store).values(), *load_hourly_forecasts(store, "new", NOW, NOW)]
    assert [item.station_id for item in forecasts] == ["new", "new"]
    assert [version.station.id for version in client.get_station_history("old").versions] == ["old", "new"]
    with pytest.raises(NotFoundError, match="its id is now 'new'"):
        client.retire("old")


def test_former_id_can_be_restored_or_onboarded_but_not_taken_by_a_rename(gateway, client):
    for old_id, new_id in [("old", "new"), ("new", "old"), ("old", "newer")]:
        client.rename_station(old_id, new_id)
    for taken_id in ("old", "newer"):
        with pytest.raises(AlreadyExistsError):
            client.rename_station("other", taken_id)
    client.register([pb.Station(id="old", latitude=58.3, longitude=15)])
    client.ingest(series=[readings_to_proto("old", WEATHER[100:])])
    assert load_all_readings(gateway.store) == {"newer": WEATHER[:100], "old": WEATHER[100:]}
    client.undo_import(1)
    assert load_all_readings(gateway.store) == {"old": WEATHER[100:]}


def test_rename_that_would_escape_a_safety_rule_is_refused(store):
    rule = SimpleNamespace(name="deck", covers_station=lambda station: station.id == "old")
    with pytest.raises(PreconditionError, match="rule 'deck'"):
        rename_station(store, "old", "new", NOW, None, [rule])


def test_move_is_dated_and_the_past_keeps_its_position(client):
    moved = client.update_station(pb.Station(id="old", latitude=58.15), ["latitude"], changed_at=to_datetime(NOW - DAY))
    before, after = client.get_station_history("old").versions
    assert (before.station.latitude, after.station.latitude) == (58.1, 58.15)
    assert after.valid_from.seconds == moved.renewed_at.seconds == NOW - DAY


def test_training_omits_the_readings_before_a_move_but_not_before_a_correction_or_a_renewal(gateway, client):
    def load_training_times():
        data_source = build_data_source(gateway.store, partial(load_readings, gateway.store))
        return data_source.load_readings("old", 0, NOW).times.tolist()

    client.update_station(pb.Station(id="old", latitude=58.12), ["latitude"])
    client.update_station(pb.Station(id="old", renewed_at={"seconds": int(WEATHER.times[30])}), ["renewed_at"])
    assert load_training_times() == WEATHER.times[:100].tolist()
    moved_at = to_datetime(int(WEATHER.times[60]))
    client.update_station(pb.Station(id="old", latitude=58.15), ["latitude"], changed_at=moved_at)
    assert load_training_times() == WEATHER.times[60:100].tolist()


def test_move_dated_before_later_changes_applies_to_their_versions(client):
    client.rename_station("old", "new")
    client.update_station(pb.Station(id="new", latitude=58.15), ["latitude"], changed_at=to_datetime(NOW - DAY))
    versions = client.get_station_history("new").versions
    assert [(item.valid_from.seconds, item.station.id, item.station.latitude) for item in versions] == [
        (0, "old", 58.1),
        (NOW - DAY, "old", 58.15),
        (NOW, "new", 58.15),
    ]


def test_list_with_a_former_id_has_no_duplicate_position(store, client):
    client.rename_station("old", "new")
    for destination in (StoreDestination(store, NOW), ServerDestination(client)):
        assert import_batches(destination, STATIONS_LIST, []).list_problems() == []


def test_mistaken_position_is_refused_by_import_and_update(store, client):
    swapped = Station("elm", 14.9, 58.25)
    with pytest.raises(PreconditionError, match=r"station elm.*look swapped"):
        run_import(store, {}, [*STATIONS_LIST, swapped])
    with pytest.raises(PreconditionError, match=r"5\d\d\d km from its present position"):
        client.update(pb.Station(id="old", latitude=8.1), ["latitude"])
    assert client.update_station(pb.Station(id="old", latitude=8.1), ["latitude"], accept_doubts=True).latitude == 8.1
    assert "km away" in run_import(store, {}, [Station("remote", 66, 20)]).list_problems()[0]


def test_later_edit_stands_whether_it_is_an_update_or_a_list(store):
    def apply_list(station, structure_ids=()):
        register_stations(store, [station], ConflictPolicy.LIST, None, structure_ids)
        return STATIONS.get(store, "old")

    listed = STATIONS_LIST[0]
    updated = update_station(store, "old", {"name": "Ridge", "structure": Structure.BRIDGE}, NOW)
    assert apply_list(listed) == updated
    assert apply_list(replace(listed, name="Ford")) == replace(updated, name="Ford")
    assert apply_list(listed, {"old"}) == listed


@pytest.mark.parametrize("fields", [{"name": "a\nb"}, {"road": "A1\x1b"}, {"name": "\u202eab"}])
def test_control_character_is_refused(client, fields):
    with pytest.raises(InvalidError, match="control character"):
        client.update(pb.Station(id="old", **fields), fields)
    with pytest.raises(InvalidError, match="control character"):
        client.register([pb.Station(id="new", latitude=58, longitude=15, **fields)])


def test_mistyped_mute_can_be_deleted_after_it_has_ended(store, client):
    with pytest.raises(InvalidError, match="a year from now"):
        client.mute("old", "grip", datetime(9999, 1, 1, tzinfo=UTC))
    client.mute("old", "grip", to_datetime(NOW - 365 * DAY))
    client.unmute("old", "grip")
    client.mute("old", "grip", to_datetime(NOW - DAY))
    with pytest.raises(PreconditionError, match="start at 2025-01-15T10:00Z, 2026-01-14T10:00Z"):
        client.delete_mute("old", "grip")
    client.delete_mute("old", "grip", to_datetime(NOW - 365 * DAY))
    assert [outage.start for outage in OUTAGES.get(store, "old")] == [NOW - DAY]
