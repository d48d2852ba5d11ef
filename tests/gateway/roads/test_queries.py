from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import httpx
import pytest
import shapely

from roadice.errors import InvalidError, NotFoundError
from roadice.gateway.roads.route_query import parse_departure
from roadice.protos import risk_pb2, roads_pb2
from tests.support.gateway import NOW, publish_forecasts
from tests.support.roads import create_flat_forecast

pytestmark = pytest.mark.usefixtures("icy_road")


def get_response(addresses, path, **query):
    return httpx.get(f"{addresses.http}/api/v1/{path}", params=query, trust_env=False)


def test_grpc_and_geojson_serve_the_same_section(client, addresses):
    road = risk_pb2.RiskFilter(roads=["a-1"])
    [section] = client.get_sections(road, from_km=95, to_km=96, include_hours=True, include_line=True).sections
    [feature] = get_response(addresses, "sections.geojson", road="A1", from_km="K95+000", to_km=96).json()["features"]
    properties = feature["properties"]
    assert (section.level, section.name, section.station_id) == (risk_pb2.LEVEL_ORANGE, "Neris", "km100.5")
    assert (properties["level"], properties["structure"], properties["station_distance_km"]) == ("ORANGE", "bridge", 5)
    assert section.slippery_6h == pytest.approx(properties["slippery_6h"])
    assert section.surface_temp_p10_c < section.surface_temp_c == properties["surface_temp_c"] == 4
    assert shapely.get_coordinates(shapely.geometry.shape(feature["geometry"])).ravel().tolist() == section.line
    assert [probability > 0.2 for probability in section.hourly.slippery[4:8]] == [False, True, True, False]


def test_cached_responses_follow_the_forecasts_and_expire(gateway, client):
    red_only = risk_pb2.RiskFilter(min_level=risk_pb2.LEVEL_RED)
    assert {section.level for section in client.get_sections(red_only).sections} == {risk_pb2.LEVEL_UNKNOWN}
    publish_forecasts(gateway, create_flat_forecast("km0.5", slippery_hours=(0,)))
    assert client.get_sections(red_only).sections[0].level == risk_pb2.LEVEL_RED
    publish_forecasts(gateway, now=NOW + 7200)
    sections = client.get_sections().sections
    assert {(s.level, s.HasField("surface_temp_c"), s.HasField("slippery_2h")) for s in sections} == {
        (risk_pb2.LEVEL_UNKNOWN, False, False)
    }


def test_an_empty_selection_is_not_mistaken_for_a_safe_road(client, addresses):
    with pytest.raises(NotFoundError, match="the roads are: A1"):
        client.get_sections(risk_pb2.RiskFilter(roads=["A2"]))
    with pytest.raises(NotFoundError, match="runs from 0 to 160 km"):
        client.get_sections(risk_pb2.RiskFilter(roads=["A1"]), from_km=200)
    assert get_response(addresses, "sections", from_km=3).status_code == 400


def test_a_route_meets_the_ice_only_while_it_lasts(client, addresses):
    early, late = (client.get_route("A1:0:110", depart=time, speed_kmh=100) for time in ("11:00", "14:30"))
    assert (early.slippery_km, early.unknown_km, early.arrive_at.seconds - NOW) == (0, 0, 3600 + 3960)
    assert late.slippery_km > 30
    assert [stretch.name for stretch in late.stretches] == ["", "", "Neris", ""]
    assert [bool(other.slippery_km) for other in late.alternatives[2:9]] == [
        False,
        False,
        True,
        True,
        True,
        False,
        False,
    ]
    served = get_response(addresses, "route", leg="A1:0:110", depart="14:30", speed_kmh=100).json()
    assert served["slippery_km"] == late.slippery_km


def test_a_route_is_slippery_throughout_a_risk_period_below_the_threshold(gateway, client):
    forecast = create_flat_forecast("km0.5", -2, slippery_hours=(3, 4, 5, 6))
    forecast.hourly.probability[:] /= 4
    publish_forecasts(gateway, forecast)
    departures = ("12:30", "14:30", "16:30", "17:30")
    assert [client.get_route("A1:0:1", depart=time).slippery_km for time in departures] == [0, 1, 1, 0]


def test_a_route_is_unknown_off_the_road_out_of_range_and_beyond_the_horizon(client):
    route = client.get_route("A1:170:K140+500")
    extents = [(stretch.from_km, stretch.to_km, stretch.condition) for stretch in route.stretches]
    assert extents[0][::2] == (170, roads_pb2.ROUTE_CONDITION_UNKNOWN)
    assert extents[1][1:] == (140.5, roads_pb2.ROUTE_CONDITION_CLEAR)
    assert client.get_route("A1", depart=datetime.fromtimestamp(NOW + 13 * 3600, UTC)).unknown_km == 160


@pytest.mark.parametrize(
    ("leg", "expected_code"),
    [("A1:abc:5", "invalid_kilometre"), ("A1:5:5", "range_empty"), ("A1:500:600", "range_off_road")],
)
def test_a_mistyped_route_has_a_code_for_translation(addresses, leg, expected_code):
    assert get_response(addresses, "route", leg=leg).json()["code"] == expected_code


def test_an_invalid_route_is_refused(client):
    cases = [
        (["A1:5"], {}, "ROAD:FROM:TO"),
        (["A1:5:5"], {}, "starts and ends"),
        ([], {}, "1 to 50 legs"),
        (["A1"], {"depart": "25:00"}, "such as 05:00"),
        (["A1"], {"depart": "2020-01-01"}, "from the current time"),
        (["A1"], {"speed_kmh": float("nan")}, "speed_kmh"),
    ]
    for legs, options, message in cases:
        with pytest.raises(InvalidError, match=message):
            client.get_route(*legs, **options)


def test_a_clock_time_is_the_next_one_in_the_network_zone():
    zone = ZoneInfo("Asia/Shanghai")  # NOW is 18:00 there
    assert [parse_departure(text, NOW, zone) - NOW for text in ("5:00", "19:30", "")] == [11 * 3600, 5400, 0]
