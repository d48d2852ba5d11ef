"""The gRPC risk queries: order, filters, one station's forecast, and expiry."""

from dataclasses import replace

import numpy as np
import pytest

from roadice.errors import InvalidError, NotFoundError
from roadice.models.domain.arrays import MINUTE
from roadice.models.domain.risk_level import Level
from roadice.protos import risk_pb2 as pb
from roadice.protos import stations_pb2
from tests.support.gateway import NOW, add_test_stations, create_step_forecast, publish_forecasts


@pytest.fixture(autouse=True)
def _add_stations(gateway):
    add_test_stations(gateway)


def get_station_ids(response):
    return [risk.station.id for risk in response.stations]


def test_stations_are_ordered_by_level_with_unknown_above_yellow(client):
    network = client.risk()
    assert get_station_ids(network) == ["red", "orange", "unknown", "yellow", "clear"]
    assert [pb.Level.Name(risk.level) for risk in network.stations] == [
        f"LEVEL_{name.upper()}" for name in get_station_ids(network)
    ]
    assert (network.as_of.seconds, network.exercise) == (NOW, True)
    assert get_station_ids(client.risk(limit=2)) == ["red", "orange"]


def test_earlier_onset_comes_first_within_a_level(gateway, client):
    publish_forecasts(gateway, create_step_forecast("yellow", 15), create_step_forecast("clear", 120))
    assert get_station_ids(client.risk())[:3] == ["yellow", "red", "clear"]


@pytest.mark.parametrize(
    ("filter_fields", "expected"),
    [
        ({"roads": [" a1"]}, ["yellow", "clear"]),
        ({"min_level": pb.LEVEL_RED}, ["red", "unknown"]),
        ({"levels": [pb.LEVEL_CLEAR, pb.LEVEL_RED]}, ["red", "clear"]),
        ({"area": {"south": 55, "west": 20, "north": 57, "east": 30}}, ["unknown", "yellow"]),
        ({"area": {"south": 50, "west": 170, "north": 60, "east": -170}}, ["red", "orange"]),
        ({"roads": ["A1"], "min_level": pb.LEVEL_YELLOW}, ["yellow"]),
    ],
)
def test_filter_selects_the_matching_stations(client, filter_fields, expected):
    assert get_station_ids(client.risk(pb.RiskFilter(**filter_fields))) == expected


def test_invalid_filter_raises_instead_of_returning_no_stations(client):
    with pytest.raises(NotFoundError, match="the roads are: A1, A2"):
        client.risk(pb.RiskFilter(roads=["A11"]))
    with pytest.raises(NotFoundError):
        next(client.watch(pb.RiskFilter(roads=["A11"])))
    with pytest.raises(InvalidError, match="south <= north"):
        client.risk(pb.RiskFilter(area={"south": 60, "north": 50}))
    with pytest.raises(InvalidError, match="level=9 is not a valid Level"):
        client.risk(pb.RiskFilter(min_level=9))


def test_get_forecast_returns_the_risk_steps_and_outlook(client):
    forecast = client.forecast("orange")
    assert forecast.risk == client.risk().stations[1]
    assert [step.lead_min for step in forecast.steps] == [*range(15, 181, 15), *range(240, 721, 60)]
    last, outlook = forecast.steps[-1], forecast.risk.outlook
    assert (last.surface_temp_p10_c, last.surface_temp_c, last.surface_temp_p90_c) == (-3, -2, -1)
    assert (outlook.slippery_2h, outlook.slippery_6h) == pytest.approx((0.01, 0.6))
    assert 165 < outlook.ice.median_min < 180
    assert not outlook.HasField("air_temp_c")
    assert not client.forecast("clear").risk.outlook.HasField("ice")


def test_get_forecast_raises_for_an_unknown_station(client):
    with pytest.raises(NotFoundError, match="nowhere"):
        client.forecast("nowhere")


def test_expired_forecast_is_unknown_and_has_no_values(gateway, client):
    publish_forecasts(gateway, now=NOW + 90 * MINUTE)
    assert (client.risk().stations[-1].level, client.risk().stations[-1].data_age_min) == (pb.LEVEL_CLEAR, 90)
    publish_forecasts(gateway, create_step_forecast("red", 60, issued_at=NOW + 90 * MINUTE), now=NOW + 91 * MINUTE)
    assert [risk.level for risk in client.risk().stations] == [pb.LEVEL_RED] + [pb.LEVEL_UNKNOWN] * 4
    stale = client.forecast("clear")
    assert (stale.risk.health, stale.risk.data_age_min) == (stations_pb2.HEALTH_SILENT, 91)
    assert not stale.steps
    assert not stale.risk.HasField("outlook")


def test_forecast_without_data_is_unknown(gateway, client):
    forecast = create_step_forecast("clear")
    publish_forecasts(gateway, replace(forecast, observed_at=None, probability=forecast.probability * float("nan")))
    risk = client.forecast("clear").risk
    assert (risk.level, risk.HasField("data_age_min")) == (pb.LEVEL_UNKNOWN, False)


def test_event_in_progress_has_an_onset_of_zero_minutes(gateway, client):
    forecast = create_step_forecast("clear")
    publish_forecasts(gateway, replace(forecast, probability=np.ones_like(forecast.probability)))
    outlook = client.forecast("clear").risk.outlook
    assert outlook.HasField("slippery")
    assert outlook.slippery == pb.Onset(median_min=0, earliest_min=0, latest_min=0)


@pytest.mark.parametrize("elapsed_min", [1, 55, 90, 91])
def test_cached_risks_equal_uncached_ones_as_time_passes(gateway, client, elapsed_min):
    # The rule sets the level only until the forecast itself gives RED, 50 minutes later.
    publish_forecasts(gateway, replace(create_step_forecast("yellow", 180), min_level=Level.ORANGE, rule="wet_bridge"))
    assert [risk.rule for risk in client.risk().stations if risk.rule] == ["wet_bridge"]
    publish_forecasts(gateway, now=NOW + elapsed_min * MINUTE)
    client.update(stations_pb2.Station(id="clear", name="Renamed"))
    cached_risks = client.risk().stations
    assert list(cached_risks) == [client.forecast(risk.station.id).risk for risk in cached_risks]
    assert any(risk.rule for risk in cached_risks) == (elapsed_min < 50)
