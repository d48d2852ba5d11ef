import pytest

from roadice.feeds.simulator.network import simulate_network
from roadice.models.domain.arrays import DAY
from roadice.models.training.data_source import InMemoryLoader, TrainingDataSource
from roadice.models.training.pipeline import train_model
from roadice.models.training.task_runners import SerialRunner


@pytest.fixture(scope="session")
def simulated_network():
    """A small simulated network without sensor faults."""
    return simulate_network(station_count=6, seed=3, days=16, faults=False)


@pytest.fixture(scope="session")
def simulated_data_source(simulated_network):
    return TrainingDataSource(simulated_network.stations, InMemoryLoader(simulated_network.readings))


@pytest.fixture(scope="session")
def trained(simulated_network, simulated_data_source):
    """A model trained on the readings up to five days before the simulated network's start time."""
    now = simulated_network.start_time - 5 * DAY
    decision = train_model(simulated_data_source, now, None, 1, SerialRunner(), effort=0.5)
    assert decision.promoted, decision.reason
    return decision.model
