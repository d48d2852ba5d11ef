import numpy as np
import pytest

from roadice.actors.station.host import StationHost
from roadice.actors.station.messages import ForecastRequest, StationFailure
from roadice.feeds.simulator.network import simulate_network
from roadice.gateway.services.station_registry import ConflictPolicy, register_stations
from roadice.models.domain.arrays import HOUR
from roadice.models.domain.forecast import Forecast
from roadice.models.features.neighbour_features import CONTEXT_SIZE
from tests.support.history import write_readings

NETWORK = simulate_network(5, days=3, faults=False)
STATION_IDS, START = list(NETWORK.readings), NETWORK.start_time


def write_period(store, start, end):
    write_readings(store, {key: readings.select_time_range(start, end) for key, readings in NETWORK.readings.items()})


@pytest.fixture
def host(store):
    register_stations(store, NETWORK.stations, ConflictPolicy.FAIL)
    write_period(store, 0, START)
    return StationHost(store)


def test_stations_last_updated_at_different_revisions_each_get_their_new_readings(store, host):
    for hour, station_ids in enumerate([STATION_IDS[:4], STATION_IDS[:2], STATION_IDS[1:3]]):
        host.update_stations(START + hour * HOUR, station_ids)
        write_period(store, START + hour * HOUR + 1, START + (hour + 1) * HOUR)
    now = START + 3 * HOUR
    actual, expected = (target.update_stations(now, STATION_IDS) for target in (host, StationHost(store)))
    for station_id in STATION_IDS:
        assert actual[station_id][0] == now
        np.testing.assert_array_equal(actual[station_id], expected[station_id])


def test_failed_forecast_does_not_affect_the_others_of_its_batch(host):
    requests = dict.fromkeys(STATION_IDS, ForecastRequest(np.full(CONTEXT_SIZE, np.nan, np.float32), None))
    invalid_request = ForecastRequest(np.zeros(1, np.float32), None)
    results = host.issue_forecasts(START, requests | {"SIM03": invalid_request}, None)
    assert isinstance(results.pop("SIM03"), StationFailure)
    assert {key: Forecast.from_bytes(result.forecast).station_id for key, result in results.items()} == {
        station_id: station_id for station_id in STATION_IDS if station_id != "SIM03"
    }
    assert all(result.scorecard for result in results.values())  # a repeated batch is still the hour's first
    assert host.issue_forecasts(START, requests, None)["SIM03"].issued_at == START
