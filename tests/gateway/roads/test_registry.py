from dataclasses import replace

import pytest

from roadice.cluster.tables.roads.network import ROADS
from roadice.errors import InvalidError, NotFoundError
from roadice.gateway.rpc.converters.roads import road_to_proto
from roadice.gateway.services.station_registry import ConflictPolicy
from roadice.models.roads.network import FeatureKind, Road, RoadFeature
from tests.support.roads import create_line, create_station


def import_road(client, *lines, name="A1", features=(), **options):
    return client.import_roads([road_to_proto(Road(name, lines, features))], **options)


def test_a_dry_run_reports_the_stations_that_disagree_and_stores_nothing(gateway, client):
    stations = [create_station(1), create_station(5, longitude=23.02), create_station(7, road="E85")]
    gateway.register_stations([*stations, replace(create_station(9), kilometre=3)], ConflictPolicy.FAIL)
    response = import_road(
        client, create_line(0, 10), features=(RoadFeature(FeatureKind.BRIDGE, 50, 51),), dry_run=True
    )
    assert [(f.station_id, f.problem, round(f.chainage_km), round(f.distance_km, 1)) for f in response.findings] == [
        ("km5", "off_road", 5, 1.3),
        ("km9", "wrong_chainage", 9, 0),
        ("km7", "road_has_no_line", 7, 0),
    ]
    assert "first at K50+000" in response.warnings[0]
    assert ROADS.get_all(gateway.store) == {}


@pytest.mark.usefixtures("icy_road")
def test_an_import_replaces_only_the_parts_that_it_has(client):
    import_road(client, name="a 1", features=(RoadFeature(FeatureKind.DEPOT, 0, 80, name="Old"),))
    import_road(client, create_line(0, 120), features=(RoadFeature(FeatureKind.DEPOT, 0, 120, name="New"),))
    [road] = client.list_roads().roads
    assert (road.end_km, road.depots, dict(road.feature_counts)) == (120, ["New"], {"bridge": 1, "depot": 1})

    client.remove_road("A1", "lines")
    [road] = client.list_roads().roads
    assert (road.end_km, road.has_geometry, road.depots) == (101, False, ["New"])
    client.remove_road("A1")
    with pytest.raises(NotFoundError, match="nothing is imported"):
        client.remove_road("A1")


def test_rows_of_an_unknown_road_are_kept_with_a_warning(client):
    response = import_road(client, name="B7", features=(RoadFeature(FeatureKind.BRIDGE, 1, 2),))
    assert "no line and no station" in response.warnings[0]
    assert [(road.name, road.section_count) for road in client.list_roads().roads] == [("B7", 0)]


def test_chainage_in_metres_is_refused(client):
    with pytest.raises(InvalidError, match="start_m and end_m"):
        import_road(client, create_line(0, 5, end_km=5000))
    assert not client.list_roads().roads
