"""The registration, without a position, of stations that report readings under an unknown id."""

from dataclasses import replace

import httpx
import numpy as np
import pytest

from roadice.client import IfKnown
from roadice.cluster.tables.fleet import COORDINATOR_NAME, HEARTBEATS, Heartbeat
from roadice.cluster.tables.model_registry import SITE_ASSIGNMENTS, SiteAssignment
from roadice.cluster.tables.stations import STATIONS
from roadice.errors import InvalidError
from roadice.gateway.services.station_registry import UNPOSITIONED_LIMIT_COUNT, ConflictPolicy
from roadice.models.domain.arrays import DAY
from roadice.models.domain.forecast import Basis, Conditions
from roadice.models.domain.readings import SurfaceState
from roadice.models.domain.station import Station
from roadice.models.inference.learnt_forecaster import SiteParameters
from roadice.protos import readings_pb2, risk_pb2
from roadice.protos import stations_pb2 as pb
from tests.support.gateway import NOW, add_test_stations, create_step_forecast, publish_forecasts, run_cli

POSITIONED_STATION = pb.Station(id="unlisted", latitude=55.1, longitude=24.1)


def send_readings(client, *station_ids, timestamp=NOW):
    return client.ingest(
        [
            readings_pb2.Reading(station_id=station_id, time={"seconds": timestamp}, grip=0.8)
            for station_id in station_ids
        ]
    )


def get_unpositioned_ids(store):
    return {station_id for station_id, station in STATIONS.get_all(store).items() if not station.has_position}


@pytest.fixture
def ingest_response(gateway, client):
    """The response to a reading from the unknown id "unlisted", beside five registered stations."""
    add_test_stations(gateway)
    return send_readings(client, "unlisted")


@pytest.mark.slow
def test_unknown_id_gets_the_median_position_which_no_interface_shows(ingest_response, gateway, client, addresses):
    assert STATIONS.get(gateway.store, "unlisted") == Station("unlisted", 56, 24, has_position=False)
    assert ingest_response.unregistered_ids == client.stations().unregistered_ids == ["unlisted"]
    station = client.forecast("unlisted").risk.station
    assert station.position_unknown
    assert not station.HasField("latitude")
    whole_world = risk_pb2.RiskFilter(area={"south": -90, "west": -180, "north": 90, "east": 180})
    assert (len(client.risk().stations), len(client.risk(whole_world).stations)) == (6, 5)
    features = httpx.get(f"{addresses.http}/api/v1/risk.geojson", trust_env=False).json()["features"]
    [feature] = [feature for feature in features if not feature["properties"]["has_position"]]
    assert (feature["id"], feature["geometry"], feature["properties"]["latitude"]) == ("unlisted", None, None)
    assert "no position" in run_cli("risk", "unlisted", "--server", addresses.grpc, env={"COLUMNS": "200"}).stdout


def test_observed_ice_raises_an_alert_without_a_cap_circle(ingest_response, gateway, addresses):
    publish_forecasts(
        gateway, replace(create_step_forecast("unlisted", 15), conditions=Conditions(-1, SurfaceState.ICE))
    )
    gateway.alert_service.evaluate_alerts()
    [entry] = httpx.get(f"{addresses.http}/api/v1/journal", params={"road": "#unlisted"}, trust_env=False).json()
    assert (entry["what"], entry["alert"]["stage"]) == ("raised", "observed")
    message = httpx.get(f"{addresses.http}/api/v1/cap/{entry['id']}", trust_env=False).text
    assert "#unlisted" in message
    assert "circle" not in message


@pytest.mark.parametrize(
    "set_position",
    [
        *(lambda client, policy=policy: client.register([POSITIONED_STATION], policy) for policy in IfKnown.values()),
        lambda client: client.onboard([POSITIONED_STATION]),
        lambda client: client.update(POSITIONED_STATION),
    ],
)
def test_later_registration_sets_the_position_and_resets_the_donors(ingest_response, gateway, client, set_position):
    client.update(pb.Station(id="unlisted", name="Quay"))
    site_parameters = SiteParameters(Basis.TRANSFERRED, np.zeros((1, 1), np.float32))
    SITE_ASSIGNMENTS.commit_value(gateway.store, "unlisted", SiteAssignment(1, None, site_parameters.to_bytes()))
    set_position(client)
    assert STATIONS.get(gateway.store, "unlisted") == Station("unlisted", 55.1, 24.1, "Quay")
    assert SITE_ASSIGNMENTS.get(gateway.store, "unlisted") is None
    assert not client.stations().unregistered_ids


def test_update_with_only_one_coordinate_is_rejected(ingest_response, client):
    with pytest.raises(InvalidError, match="both latitude and longitude"):
        client.update(pb.Station(id="unlisted", latitude=55))


def test_retired_id_stays_retired_and_can_be_onboarded_without_a_warning(ingest_response, gateway, client):
    client.retire("unlisted")
    client.retire("red")
    send_readings(client, "unlisted", "red")
    assert STATIONS.get_many(gateway.store, ["unlisted", "red"]) == {}
    assert client.onboard([POSITIONED_STATION]).added


def test_placeholder_position_follows_the_first_registered_stations(gateway, client):
    send_readings(client, "unlisted")
    gateway.register_stations([Station("a", 54, 23), Station("b", 56, 24), Station("c", 57, 25)], ConflictPolicy.FAIL)
    assert STATIONS.get(gateway.store, "unlisted") == Station("unlisted", 56, 24, has_position=False)


def test_unpositioned_count_is_limited_and_only_silent_stations_are_evicted(ingest_response, gateway, client):
    send_readings(client, *(f"extra{index}" for index in range(500)))
    registered_ids = get_unpositioned_ids(gateway.store)
    assert (len(registered_ids), "unlisted" in registered_ids) == (UNPOSITIONED_LIMIT_COUNT, True)
    send_readings(client, "new")
    assert get_unpositioned_ids(gateway.store) == registered_ids
    publish_forecasts(gateway, now=NOW + 2 * DAY)
    send_readings(client, "unlisted", "new", timestamp=NOW + 2 * DAY)
    assert get_unpositioned_ids(gateway.store) > {"unlisted", "new"}
    assert len(STATIONS.get_all(gateway.store)) == 5 + UNPOSITIONED_LIMIT_COUNT


def test_unpositioned_stations_are_evicted_to_free_capacity_for_registered_ones(ingest_response, gateway, client):
    HEARTBEATS.commit_value(
        gateway.store, COORDINATOR_NAME, Heartbeat(0, 0, capacity=7, actor_count=6, ready_actor_count=6, pid=1)
    )
    gateway.cache.refresh_from_store()
    send_readings(client, "extra1", "extra2")
    assert len(STATIONS.get_all(gateway.store)) == 7
    client.register([pb.Station(id=station_id, latitude=55, longitude=24) for station_id in "ab"])
    assert (len(STATIONS.get_all(gateway.store)), get_unpositioned_ids(gateway.store)) == (7, set())
    assert len(client.history("unlisted").readings) == 1
