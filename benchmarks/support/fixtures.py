"""Simulated networks, models, forecasts and stores for the performance benchmarks."""

from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from functools import cache
from itertools import cycle
from pathlib import Path

import numpy as np

from roadice.cluster.settings import Settings
from roadice.cluster.store.factory import open_store
from roadice.cluster.store.interface import Store, Transaction
from roadice.cluster.tables.clock import CLOCK_KEY, SIMULATED_TIME
from roadice.cluster.tables.forecasts import FORECASTS
from roadice.cluster.tables.readings import add_readings
from roadice.feeds.simulator.network import SimulatedNetwork, simulate_network
from roadice.gateway.rpc.converters.readings import readings_to_proto
from roadice.gateway.server import ServerAddresses
from roadice.gateway.services.station_registry import ConflictPolicy, register_stations
from roadice.models.domain.arrays import MINUTE, Doubles
from roadice.models.domain.forecast import Basis, Cause, Conditions, Event, Forecast
from roadice.models.domain.horizon import LEADS_MIN
from roadice.models.domain.readings import Readings
from roadice.models.inference.model import Model
from roadice.models.training.data_source import InMemoryLoader, TrainingDataSource
from roadice.models.training.pipeline import train_model
from roadice.models.training.task_runners import SerialRunner
from roadice.protos.readings_pb2 import Series
from support.harness import run_script

READING_INTERVAL_S = 15 * MINUTE
_ONSETS_BY_LEVEL_MIN = (np.inf, 600, 180, 60)  # clear, yellow, orange, red
_PROBABILITY_BEFORE_ONSET, _PROBABILITY_AFTER_ONSET = 0.01, 0.6


def train_simulated_model(network: SimulatedNetwork, effort: float) -> Model:
    data_source = TrainingDataSource(network.stations, InMemoryLoader(network.readings))
    return train_model(data_source, network.start_time, None, 1, SerialRunner(), effort).model


@cache
def train_small_model() -> Model:
    """Train briefly on 24 simulated stations. Inference costs the same as with a fully trained model."""
    return train_simulated_model(simulate_network(24, days=8, faults=False), effort=0.05)


def select_readings(network: SimulatedNetwork, start: int, end: int) -> dict[str, Readings]:
    """Return each station's readings from `start` to `end`, both included."""
    return {station_id: readings.select_time_range(start, end) for station_id, readings in network.readings.items()}


def build_series(network: SimulatedNetwork, start: int, end: int) -> list[Series]:
    """Return the ingest messages of the stations that have readings from `start` to `end`."""
    selected = select_readings(network, start, end)
    return [readings_to_proto(station_id, readings) for station_id, readings in selected.items() if len(readings)]


def create_synthetic_forecast(station_id: str, now: int, probability: Doubles) -> Forecast:
    """Return a forecast of a cooling road, in which every event has `probability`, of shape (lead,)."""
    quantiles_c = np.float32([[-1], [0], [1]]) + np.linspace(2, -2, len(LEADS_MIN), dtype=np.float32)
    return Forecast(
        station_id,
        issued_at=now,
        observed_at=now,
        model_version=1,
        basis=Basis.OWN,
        conditions=Conditions(surface_temp_c=2),
        surface_now_c=2,
        surface_temp_c=quantiles_c,
        probability=np.tile(probability, (len(Event), 1)).astype(np.float32),
        correction=np.zeros_like(quantiles_c[:2]),
        cause=Cause.WET_FREEZING,
    )


def create_mixed_forecasts(network: SimulatedNetwork) -> list[Forecast]:
    """Return forecasts that put a quarter of the stations at each risk level."""
    probabilities = [
        np.where(onset_min <= LEADS_MIN, _PROBABILITY_AFTER_ONSET, _PROBABILITY_BEFORE_ONSET)
        for onset_min in _ONSETS_BY_LEVEL_MIN
    ]
    return [
        create_synthetic_forecast(station.id, network.start_time, probability)
        for station, probability in zip(network.stations, cycle(probabilities))
    ]


def populate_store(store: Store, network: SimulatedNetwork, forecasts: Iterable[Forecast] = ()) -> None:
    """Store the stations, their readings up to `network.start_time` and `forecasts`, and set the clock to that time."""
    register_stations(store, network.stations, ConflictPolicy.FAIL)
    transaction = Transaction()
    add_readings(store, transaction, select_readings(network, 0, network.start_time))
    for forecast in forecasts:
        FORECASTS.put(transaction, forecast.station_id, forecast)
    SIMULATED_TIME.put(transaction, CLOCK_KEY, network.start_time)
    store.commit(transaction)


def create_settings(data_directory: Path, **overrides: float) -> Settings:
    """Return settings for a simulated clock and free ports, with no webhooks and no scheduled retraining."""
    return Settings(
        data_dir=data_directory, is_simulation=True, grpc_port=0, http_port=0, webhooks=(), retrain_days=0, **overrides
    )


@contextmanager
def run_populated_gateway(
    directory: Path, station_count: int, store_url: str
) -> Iterator[tuple[SimulatedNetwork, ServerAddresses]]:
    """Run a gateway process with no fleet, on a new store of simulated readings and synthetic forecasts."""
    network = simulate_network(station_count, days=3, faults=False)
    with closing(open_store(store_url)) as store:
        populate_store(store, network, create_mixed_forecasts(network))
    with run_script("gateway_server", store_url, log_directory=directory) as addresses:
        yield network, ServerAddresses(*addresses.split())
