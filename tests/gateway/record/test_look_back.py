"""Look back returns every answer of a simulated night, which the real coordinator and station logic produce."""

import json
from contextlib import ExitStack
from dataclasses import replace
from datetime import UTC, datetime

import httpx
import pytest
from typer.testing import CliRunner

from roadice.actors.coordinator.control_loop import Coordinator
from roadice.cli import app
from roadice.client import Client
from roadice.cluster.settings import Settings
from roadice.cluster.store.interface import Transaction, run_transaction
from roadice.cluster.tables.clock import CLOCK_KEY, SIMULATED_TIME
from roadice.cluster.tables.forecasts import FORECASTS
from roadice.cluster.tables.readings import add_readings
from roadice.cluster.tables.record.evidence import store_evidence
from roadice.cluster.tables.stations import STATIONS
from roadice.errors import InvalidError, NotFoundError
from roadice.feeds.simulator.network import simulate_network
from roadice.gateway.application import Gateway
from roadice.gateway.rpc.converters.stations import station_to_proto
from roadice.gateway.server import run_servers
from roadice.gateway.services.station_registry import ConflictPolicy
from roadice.models.domain.arrays import HOUR, MINUTE
from roadice.models.domain.station import Station
from roadice.protos import risk_pb2
from tests.actors.fake_runtime import FakeRuntime
from tests.contracts.comparison import RELEASE_DIRECTORY
from tests.support.gateway import NOW, create_step_forecast, publish_forecasts

STEP_S = 15 * MINUTE
STEP_COUNT = 48
LIVE_ONLY_FIELDS = ("donors", "site_physics", "served_at")


def to_datetime(timestamp):
    return datetime.fromtimestamp(timestamp, UTC)


class SimulatedNight:
    """A gateway and a coordinator without Ray, which keep each answer that was served by its time and station."""

    def __init__(self, store):
        self.network = simulate_network(3, days=4, faults=False)
        self.station_ids = [station.id for station in self.network.stations]
        self.store, self.now, self.stack, self.answers = store, 0, ExitStack(), {}
        self._readings_until = dict.fromkeys(self.station_ids, 0)

    def restart_service(self, **options):
        self.stack.close()
        settings = Settings(is_simulation=True, grpc_port=0, http_port=0, retrain_days=0, **options)
        self.gateway = Gateway(settings, self.store)
        self.addresses = self.stack.enter_context(run_servers(self.gateway))
        self.client = self.stack.enter_context(Client(self.addresses.grpc))
        self.api = self.stack.enter_context(httpx.Client(base_url=f"{self.addresses.http}/api/v1/", trust_env=False))
        self._coordinator = Coordinator(settings, self.store, FakeRuntime(self.store))

    def advance_clock(self, now, reporting_ids=()):
        batch = {
            station_id: self.network.readings[station_id].select_time_range(self._readings_until[station_id] + 1, now)
            for station_id in reporting_ids
        }

        def write_step(transaction):
            add_readings(self.store, transaction, batch)
            SIMULATED_TIME.put(transaction, CLOCK_KEY, now)

        run_transaction(self.store, write_step)
        self._readings_until |= dict.fromkeys(reporting_ids, now)
        self.now = now
        self.gateway.cache.refresh_from_store()

    def run_rounds(self):
        for _ in range(4):
            self._coordinator.run_iteration()

    def save_answers(self):
        self.gateway.cache.refresh_from_store()
        for station_id in self.gateway.cache[STATIONS]:
            message = self.client.forecast(station_id)
            message.ClearField("donors")
            self.answers[self.now, station_id] = self.get_json(station_id), message

    def get_json(self, station_id, **query):
        payload = self.api.get("forecast", params={"station": station_id, **query}).raise_for_status().json()
        return {key: value for key, value in payload.items() if key not in LIVE_ONLY_FIELDS}


def play_night(night):
    """Serve a night with a silent station, a move, a retirement, a promotion, a fleet outage and new settings."""
    moved_id, silent_id, retired_id = night.station_ids
    start = night.network.start_time
    night.restart_service()
    night.advance_clock(start - MINUTE)
    night.gateway.register_stations(night.network.stations, ConflictPolicy.FAIL)
    for step in range(STEP_COUNT):
        reporting_ids = [key for key in night.station_ids if key != silent_id or not 8 <= step < 20]
        night.advance_clock(start + step * STEP_S, reporting_ids)
        match step:
            case 6:
                moved = replace(night.network.stations[0], name="Moved", road="G9", latitude=38.9)
                night.client.update(station_to_proto(moved))
            case 17:
                night.restart_service(threshold=0.6, stale_after_min=45)
            case 24:
                night.client.retire(retired_id)
            case 27:
                night.client.register([station_to_proto(night.network.stations[2])])
        if step != 27 and not 34 <= step < 40:
            night.run_rounds()
        if step == 12:  # the same second, and so the same issue time, as the fallback's forecast
            night.replaced_forecast = FORECASTS.get(night.store, moved_id)
            night.client.import_model((RELEASE_DIRECTORY / "model.safetensors").read_bytes())
            night.run_rounds()
        night.save_answers()
        if step % 4 == 1:
            night.advance_clock(night.now + 7 * MINUTE + 13)
            night.save_answers()


@pytest.mark.slow
def test_look_back_returns_every_answer_of_a_night(store):
    night = SimulatedNight(store)
    with night.stack:
        play_night(night)
        night.advance_clock(night.now + 3 * HOUR)
        night.restart_service(threshold=0.05, stale_after_min=300)
        for (timestamp, station_id), (payload, message) in night.answers.items():
            past = night.client.look_back(station_id, to_datetime(timestamp))
            assert night.get_json(station_id, at=to_datetime(timestamp).isoformat()) == payload
            assert past.forecast.SerializeToString() == message.SerializeToString()
            expected_settings = payload["threshold"], payload["stale_after_min"], True
            assert (past.threshold, past.stale_after_min, past.exact) == expected_settings

        moved_id, _, retired_id = night.station_ids
        start = night.network.start_time
        with pytest.raises(NotFoundError, match="not registered"):
            night.client.look_back(retired_id, to_datetime(start + 25 * STEP_S))
        arguments = ["look-back", moved_id, "--at", to_datetime(start).isoformat(), "--server", night.addresses.grpc]
        printed = json.loads(CliRunner().invoke(app, [*arguments, "--json"]).stdout)
        assert printed["forecast"]["risk"]["station"]["name"] == night.network.stations[0].name
        assert "Threshold 20%. Stale after 90 min." in CliRunner().invoke(app, arguments).stdout

    # The night has each case that look back must get right.
    payloads, messages = zip(*night.answers.values(), strict=True)
    assert {(payload["threshold"], payload["stale_after_min"]) for payload in payloads} == {(0.2, 90), (0.6, 45)}
    assert {message.risk.level for message in messages} >= {risk_pb2.LEVEL_UNKNOWN, risk_pb2.LEVEL_RED}
    assert "Moved" in {message.risk.station.name for message in messages}
    assert not night.answers[start + 27 * STEP_S, retired_id][1].risk.HasField("issued_at")
    promoted = night.answers[start + 12 * STEP_S, moved_id][1].risk
    assert (night.replaced_forecast.model_version, promoted.model_version) == (0, 1)
    assert night.replaced_forecast.issued_at == promoted.issued_at.seconds


def test_time_before_the_archive_is_marked_as_inexact(gateway, store, client):
    transaction = Transaction()
    STATIONS.put(transaction, "old", Station("old", 54, 23))
    store_evidence(transaction, [create_step_forecast("old", 60, NOW - HOUR)])
    store.commit(transaction)  # not through the gateway, like an earlier release
    publish_forecasts(gateway, create_step_forecast("old"))
    earlier, current = (client.look_back("old", to_datetime(timestamp)) for timestamp in (NOW - 1, NOW))
    assert (earlier.exact, earlier.forecast.risk.level) == (False, risk_pb2.LEVEL_RED)
    assert (current.exact, current.forecast.risk.level) == (True, risk_pb2.LEVEL_CLEAR)
    with pytest.raises(NotFoundError, match="no archived forecast"):
        client.look_back("old", to_datetime(NOW - 2 * HOUR))
    with pytest.raises(InvalidError, match="later than the current time"):
        client.look_back("old", to_datetime(NOW + 1))
