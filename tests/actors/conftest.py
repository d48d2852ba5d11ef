from dataclasses import dataclass

import pytest

from roadice.cli.training_progress import wait_for_training
from roadice.client import Client
from roadice.cluster.settings import Settings
from roadice.feeds.simulator.network import SimulatedNetwork, simulate_network
from roadice.gateway.services.station_registry import ConflictPolicy
from roadice.models.domain.arrays import HOUR, MINUTE
from roadice.models.domain.readings import Quantity
from roadice.models.inference.safety_rules import AgencyRule
from roadice.runtime import Service, run_service
from tests.actors.fake_runtime import FakeRuntime

REPLAY_DURATION_S = 7 * HOUR
REPLAY_STEP_S = 15 * MINUTE
AGENCY_RULE = AgencyRule("mild air", "red", stations=("covered",), air_temp_below_c=15)


@dataclass
class Fleet:
    """A running service, its client, and the simulated network that feeds it."""

    service: Service
    client: Client
    network: SimulatedNetwork

    @property
    def store(self):
        return self.service.gateway.store

    @property
    def now(self):
        return self.service.gateway.cache.get_current_time()

    def advance_clock(self, duration_s, silent_ids=()):
        """Advance the clock, add the readings of all stations except `silent_ids`, and wait for the forecasts."""
        start, end = self.now + 1, self.now + duration_s
        batch = {
            station_id: readings.select_time_range(start, end)
            for station_id, readings in self.network.readings.items()
            if station_id not in silent_ids
        }
        self.service.advance_clock(end, batch)
        self.service.wait_until_processed()

    def wait_for_training(self, run):
        run = wait_for_training(self.client, run)
        self.service.wait_until_processed()
        return run


def create_faulty_network():
    """Simulate six stations. In the first hours after `start_time`, one has a gap, one a spike and one a bias."""
    network = simulate_network(6, days=8, faults=False)
    readings, start = network.readings, network.start_time
    readings["SIM05"] = readings["SIM05"][abs(readings["SIM05"].times - start - 3 * HOUR) > 1.5 * HOUR]
    readings["SIM02"].values[readings["SIM02"].times.searchsorted(start + HOUR), Quantity.SURFACE_TEMP_C] += 15
    readings["SIM03"].select_time_range(start, start + 5 * HOUR).values[:, Quantity.AIR_TEMP_C] += 20
    return network


@pytest.fixture(scope="package")
def shared_fleet(tmp_path_factory):
    """Real actors on embedded Ray, with model version 1 trained at `start_time`, after a replay of 7 hours."""
    settings = Settings(
        data_dir=tmp_path_factory.mktemp("fleet"),
        is_simulation=True,
        grpc_port=0,
        http_port=0,
        rules=(AGENCY_RULE,),
        retrain_days=0,
        training_effort=0.05,
        training_nice=0,
        round_timeout_s=6,
        actor_timeout_s=12,
    )
    network = create_faulty_network()
    with run_service(settings) as service, Client(service.addresses.grpc) as client:
        fleet = Fleet(service, client, network)
        service.gateway.register_stations(network.stations, ConflictPolicy.FAIL)
        history = {key: readings.select_time_range(0, network.start_time) for key, readings in network.readings.items()}
        service.advance_clock(network.start_time, history)
        assert fleet.wait_for_training(client.start_training()).promoted
        for _ in range(REPLAY_DURATION_S // REPLAY_STEP_S):
            fleet.advance_clock(REPLAY_STEP_S)
        yield fleet


@pytest.fixture
def fleet(shared_fleet):
    """The shared fleet on a whole hour, serving version 1 for its six stations.

    The clock, the counters and the version numbers only increase, so a test must compare them with their values at
    its start. Together, the tests may advance the clock by the 17 hours of readings that follow the replay.
    """
    fleet, client = shared_fleet, shared_fleet.client
    for status in client.stations().stations:
        if status.station.id not in fleet.network.readings:
            client.retire(status.station.id)
    if client.status().model_version != 1:
        client.activate_model(1)
    fleet.advance_clock(-fleet.now % HOUR)
    assert fleet.now < fleet.network.readings["SIM01"].times[-1], "the tests have used up the simulated readings"
    return fleet


@pytest.fixture
def runtime(store):
    return FakeRuntime(store)
