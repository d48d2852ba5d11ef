import pytest

from roadice.feeds.simulator.network import simulate_network
from roadice.models.training.data_source import InMemoryLoader, TrainingDataSource


@pytest.fixture(scope="session")
def baseline_network():
    """A simulated network with enough onsets of ice for `bp`."""
    return simulate_network(12, days=14, faults=False)


@pytest.fixture(scope="session")
def start_time(baseline_network):
    """The end of the training data."""
    return baseline_network.start_time


@pytest.fixture(scope="session")
def data_source(baseline_network):
    return TrainingDataSource(baseline_network.stations, InMemoryLoader(baseline_network.readings))
