"""Streams of risk updates, through WatchRisk."""

import grpc
import pytest

from roadice.cluster.store.interface import Transaction
from roadice.cluster.tables.forecasts import FORECASTS
from roadice.errors import LimitError
from roadice.gateway.services.station_registry import ConflictPolicy
from roadice.models.domain.arrays import MINUTE
from roadice.models.domain.station import Station
from roadice.protos import risk_pb2 as pb
from roadice.protos.service_pb2_grpc import RoadiceStub
from tests.support.gateway import NOW, add_test_stations, create_step_forecast, publish_forecasts, wait_until


def get_station_ids(response):
    return [risk.station.id for risk in response.stations]


@pytest.fixture
def five_stations(gateway):
    add_test_stations(gateway)


def test_stream_sends_the_initial_state_and_then_changes(five_stations, gateway, client):
    stream = client.watch(pb.RiskFilter(min_level=pb.LEVEL_ORANGE))
    changes = (change for change in stream if change.stations or change.removed_ids)
    assert get_station_ids(next(changes)) == ["red", "orange", "unknown"]
    publish_forecasts(gateway, create_step_forecast("clear", 30))
    assert get_station_ids(next(changes)) == ["clear"]
    publish_forecasts(gateway, create_step_forecast("red"))
    assert list(next(changes).removed_ids) == ["red"]
    publish_forecasts(gateway, now=NOW + 100 * MINUTE)
    assert [risk.level for risk in next(changes).stations] == [pb.LEVEL_UNKNOWN] * 4


def test_stream_count_is_limited_and_closing_one_frees_a_slot(five_stations, gateway, client):
    streams = [client.watch(), client.watch()]
    for stream in streams:
        next(stream)
    with pytest.raises(LimitError, match="2 streams"):
        next(client.watch())
    streams[0].close()
    wait_until(lambda: gateway.subscriptions.open_count == 1)
    assert len(next(client.watch()).stations) == 5


@pytest.mark.slow
def test_slow_subscriber_blocks_no_other_and_skips_to_the_latest_state(gateway, addresses, client):
    stations = [Station(str(number), 54, 23 + number / 100) for number in range(100)]
    gateway.register_stations(stations, ConflictPolicy.FAIL)
    small_window_options = [("grpc.http2.bdp_probe", 0), ("grpc.http2.lookahead_bytes", 1024)]
    issue_times = range(NOW - 15, NOW + 1)
    with grpc.insecure_channel(addresses.grpc, small_window_options) as channel:
        slow_stream, fast_stream = RoadiceStub(channel).WatchRisk(pb.WatchRiskRequest(), timeout=120), client.watch()
        next(slow_stream), next(fast_stream)
        for issued_at in issue_times:
            transaction = Transaction()
            for station in stations:
                FORECASTS.put(transaction, station.id, create_step_forecast(station.id, 60, issued_at))
            gateway.store.commit(transaction)
            assert next(change for change in fast_stream if change.stations).stations[0].issued_at.seconds == issued_at
        received_times = []
        while NOW not in received_times:
            received_times += {risk.issued_at.seconds for risk in next(slow_stream).stations}
    assert len(received_times) < len(issue_times)
