"""The routes for station risks and road summaries."""

from dataclasses import replace

import numpy as np
import pytest

from roadice.cluster.tables.stations import STATIONS
from roadice.gateway.services.station_registry import ConflictPolicy
from roadice.models.domain.forecast import Event
from roadice.models.domain.station import Station
from roadice.protos import risk_pb2
from tests.support.alerts import MARKUP_STATION_NAME, parse_csv_response
from tests.support.gateway import create_step_forecast, publish_forecasts


def test_json_and_grpc_agree(api, client):
    payloads, messages = api.get("risk").json()["stations"], client.risk().stations
    assert [(payload["id"], payload["level"]) for payload in payloads] == [
        ("lake", "ORANGE"),
        ("moor", "UNKNOWN"),
        ("ridge", "YELLOW"),
        ("a/b?c", "CLEAR"),
    ]
    for payload, message in zip(payloads, messages, strict=True):
        assert (payload["id"], f"LEVEL_{payload['level']}") == (message.station.id, risk_pb2.Level.Name(message.level))
        assert bool(payload["outlook"]) == message.HasField("outlook")
        for name in ("surface_temp_c", "lowest_surface_temp_c", "slippery_2h", "slippery_6h", "slippery_12h"):
            assert not payload["outlook"] or payload["outlook"][name] == pytest.approx(getattr(message.outlook, name))


@pytest.mark.parametrize(
    ("query", "expected_ids"),
    [
        ("road=g1", ["lake", "ridge"]),
        ("min_level=RED", ["moor"]),
        ("level=CLEAR&level=YELLOW", ["ridge", "a/b?c"]),
        ("bbox=115.9,38.2,116.5,39", ["ridge", "a/b?c"]),
        ("limit=1", ["lake"]),
    ],
)
def test_filters_apply_to_every_format(api, query, expected_ids):
    assert [station["id"] for station in api.get(f"risk?{query}").json()["stations"]] == expected_ids
    assert [feature["id"] for feature in api.get(f"risk.geojson?{query}").json()["features"]] == expected_ids
    assert [row["id"] for row in parse_csv_response(api.get(f"risk.csv?{query}"))] == expected_ids


def test_geojson_puts_longitude_first(api):
    feature = api.get("risk.geojson").json()["features"][0]
    assert (feature["geometry"]["coordinates"], feature["properties"]["level"]) == ([116.0, 38.0], "ORANGE")


def test_csv_escapes_formulas_in_text(api, gateway):
    # Registration refuses control characters, but an earlier release may have stored them.
    gateway.apply_write(STATIONS.commit_value, "-1", Station("-1", 38, 116, "a;=2+2", "\t@SUM(A1)"))
    rows = {row["id"]: row for row in parse_csv_response(api.get("risk.csv"))}
    names = [rows[station_id]["name"] for station_id in ("moor", "a/b?c", "'-1")]
    assert names == ["'=1+1", MARKUP_STATION_NAME, "a;'=2+2"]
    assert rows["'-1"]["road"] == "'@SUM(A1)"


def test_csv_has_plain_numbers_and_local_times(api):
    rows = {row["id"]: row for row in parse_csv_response(api.get("risk.csv"))}
    assert (rows["lake"]["lowest_surface_temp_c"], rows["moor"]["lowest_surface_temp_c"]) == ("-2.0", "")
    assert rows["lake"]["likely_at"] == "2026-01-15 20:49:00+08:00"


def test_road_summary_reports_extremes_and_stations_without_data(api):
    first, second = api.get("roads").json()["roads"]
    assert (first["road"], first["lowest_surface_temp_c"], first["ice_12h"]) == ("G1", -2, 0.6)
    assert first["freezing_at"] == "2026-01-15T12:49:00Z"
    assert (second["level"], second["unseen_ids"], second["likely_at"]) == ("UNKNOWN", ["moor"], None)
    assert [row["road"] for row in parse_csv_response(api.get("roads.csv"))] == ["G1", "G2"]


def test_observed_ice_without_a_temperature_makes_the_road_red(api, gateway):
    forecast = create_step_forecast("moor")
    probability = np.ones_like(forecast.probability)
    probability[Event.FREEZE] = np.nan
    missing_temps_c = np.full_like(forecast.surface_temp_c, np.nan)
    publish_forecasts(
        gateway, replace(forecast, surface_now_c=None, surface_temp_c=missing_temps_c, probability=probability)
    )
    road = api.get("roads").json()["roads"][0]
    assert (road["road"], road["level"], road["coldest_id"]) == ("G2", "RED", "a/b?c")


def test_spellings_of_one_road_have_one_summary(api, gateway):
    gateway.register_stations([Station("ford", 38.1, 116.1, "Ford", "g1", 30)], ConflictPolicy.FAIL)
    assert {road["road"]: road["stations"] for road in api.get("roads").json()["roads"]} == {"G1": 3, "G2": 2}
