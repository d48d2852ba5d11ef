"""The station registry, onboarding and sensor muting over gRPC."""

import pytest

from roadice.client import IfKnown
from roadice.cluster.tables.fleet import COORDINATOR_NAME, HEARTBEATS, Heartbeat
from roadice.cluster.tables.stations import OUTAGES
from roadice.errors import AlreadyExistsError, InvalidError, LimitError, NotFoundError, PreconditionError
from roadice.models.domain.arrays import MINUTE
from roadice.models.domain.readings import Quantity
from roadice.models.domain.station import Fault, Outage
from roadice.protos import readings_pb2, risk_pb2
from roadice.protos import stations_pb2 as pb
from tests.support.gateway import NOW, add_test_stations, publish_forecasts


def create_station(station_id="new", **fields):
    return pb.Station(id=station_id, **{"latitude": 0, "longitude": 0} | fields)


def list_stations(client):
    return {status.station.id: status.station for status in client.stations().stations}


@pytest.fixture(autouse=True)
def _add_stations(gateway):
    add_test_stations(gateway)


def test_new_station_is_listed_immediately_with_level_unknown(client):
    station = create_station(name="Quay", road="A1", kilometre=15, height_m=0, structure=pb.STRUCTURE_BRIDGE)
    assert client.register([station]).added_ids == ["new"]
    assert list(list_stations(client)) == ["clear", "new", "yellow", "unknown", "orange", "red"]
    assert list_stations(client)["new"] == station
    assert client.forecast("new").risk.level == risk_pb2.LEVEL_UNKNOWN


@pytest.mark.parametrize(
    ("invalid_station", "error", "message"),
    [
        (create_station("red"), AlreadyExistsError, "red is already"),
        (create_station(), InvalidError, "more than once"),
        (create_station("x", latitude=91), InvalidError, "latitude is 91"),
        (create_station("x", longitude=None), InvalidError, "needs a longitude"),
        (create_station("x\n"), InvalidError, "control character"),
    ],
)
def test_one_invalid_station_rejects_the_whole_request(client, invalid_station, error, message):
    with pytest.raises(error, match=message):
        client.register([create_station(), invalid_station])
    assert len(list_stations(client)) == 5


def test_registration_beyond_the_capacity_is_rejected(gateway, client):
    HEARTBEATS.commit_value(
        gateway.store, COORDINATOR_NAME, Heartbeat(0, 0, capacity=6, actor_count=5, ready_actor_count=5, pid=1)
    )
    gateway.cache.refresh_from_store()
    with pytest.raises(LimitError, match="--stations-per-actor"):
        client.register([create_station("a"), create_station("b")])
    assert client.register([create_station("a")]).added_ids == ["a"]


def test_update_changes_only_the_given_fields(client):
    before = list_stations(client)["clear"]
    after = client.update(pb.Station(id="clear", structure=pb.STRUCTURE_BRIDGE))
    assert (after.name, after.latitude, after.structure) == ("Lake", 54, pb.STRUCTURE_BRIDGE)
    assert not client.update(pb.Station(id="clear", name="ignored"), ["kilometre"]).HasField("kilometre")
    before.ClearField("structure")
    assert client.register([before], IfKnown.IF_KNOWN_KEEP).updated_ids == []
    assert client.register([before], IfKnown.IF_KNOWN_UPDATE).updated_ids == ["clear"]
    assert list_stations(client)["clear"] == after


def test_invalid_update_is_rejected(client):
    for fields, message in ((["latitude"], "needs a latitude"), (["colour"], "no field")):
        with pytest.raises(InvalidError, match=message):
            client.update(pb.Station(id="clear"), fields)
    with pytest.raises(InvalidError, match="future"):
        client.update(pb.Station(id="clear", renewed_at={"seconds": NOW + 1}))
    with pytest.raises(NotFoundError):
        client.update(create_station())


def test_retired_station_keeps_its_readings_and_is_reactivated_only_explicitly(client):
    client.ingest([readings_pb2.Reading(station_id="clear", time={"seconds": NOW}, grip=0.5)])
    retired = client.retire("clear")
    client.register([retired], IfKnown.IF_KNOWN_UPDATE)
    assert (client.stations().retired_ids, client.stations().unregistered_ids) == (["clear"], [])
    assert len(client.risk().stations) == 4
    assert len(client.history("clear").readings) == 1
    client.register([retired])
    assert client.forecast("clear").risk.level == risk_pb2.LEVEL_UNKNOWN
    assert not client.stations().retired_ids


def test_muting_starts_before_the_latest_reading_and_unmuting_keeps_the_past_excluded(gateway, client):
    client.ingest([readings_pb2.Reading(station_id="red", time={"seconds": NOW - 300}, surface_temp_c=9)])
    expected_start = NOW - 300 - 65 * MINUTE  # the forward-fill limit before the latest reading
    for _ in range(2):  # muting is idempotent
        [outage] = client.mute("red", "surface_temp_c").outages
    assert (outage.fault, outage.start.seconds) == (readings_pb2.FAULT_MUTED, expected_start)
    publish_forecasts(gateway, now=NOW + 600)
    assert not client.unmute("red", "SURFACE_TEMP_C").outages
    assert OUTAGES.get(gateway.store, "red") == (
        Outage(Quantity.SURFACE_TEMP_C, Fault.MUTED, expected_start, NOW + 600),
    )
    assert [flag.fault for flag in client.history("red").flags] == [readings_pb2.FAULT_MUTED]
    with pytest.raises(PreconditionError, match="not muted"):
        client.unmute("red", "surface_temp_c")


def test_muting_an_unknown_quantity_is_rejected(client):
    with pytest.raises(InvalidError, match="expected one of surface_temp_c"):
        client.mute("red", "road")


def test_onboarding_adds_stations_with_warnings_only_if_they_are_accepted(client):
    swapped = [create_station("a", latitude=23.1, longitude=54.1), create_station("b", latitude=23.2, longitude=54.2)]
    response = client.onboard([*swapped, create_station("red", latitude=54.5, longitude=23)])
    assert ["swapped" in preview.doubts[0] for preview in response.previews] == [True, True, False]
    assert "duplicate id" in response.previews[2].doubts[0]
    assert (response.added, len(list_stations(client))) == (False, 5)
    with pytest.raises(AlreadyExistsError):
        client.onboard([create_station("red")], accept_doubts=True)
    assert not client.onboard(swapped, accept_doubts=True, dry_run=True).added
    assert client.onboard(swapped, accept_doubts=True).added


def test_onboarding_warns_if_a_retired_id_is_reused_at_another_position(client):
    client.retire("clear")
    assert "retired" in client.onboard([create_station("clear", latitude=55.2, longitude=24)]).previews[0].doubts[0]
    moved_2_km, moved_500_m = (create_station("clear", latitude=54, longitude=23 + offset) for offset in (0.03, 0.008))
    assert not client.onboard([moved_2_km]).added
    assert not client.onboard([moved_500_m], dry_run=True).previews[0].doubts
    assert client.onboard([create_station("clear", latitude=54, longitude=23)]).added
