"""Where `roadice weather import` stores runs: a running fleet, or a store."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from roadice.client import Client
from roadice.cluster.store.interface import Store
from roadice.cluster.tables.journal import get_local_user
from roadice.gateway.weather.converters import network_from_proto, result_to_proto, run_to_requests
from roadice.gateway.weather.ingestion import load_network, store_run
from roadice.models.domain.station import Station
from roadice.models.weather.raw_run import RawRun
from roadice.models.weather.sampling import Positions
from roadice.protos.weather_pb2 import ImportWeatherRunResponse


@dataclass(frozen=True)
class WeatherDestination:
    """A network, and the function that stores a run for it in one or more writes."""

    network: tuple[list[Station], Positions | None]
    store_run: Callable[[RawRun], list[ImportWeatherRunResponse]]


def create_weather_destination(target: Client | Store) -> WeatherDestination:
    """Read the network of `target`, and return it with the function that stores a run there."""
    if isinstance(target, Client):
        return WeatherDestination(
            network_from_proto(target.list_weather_points()),
            lambda run: [target.import_weather_run(request) for request in run_to_requests(run)],
        )
    return WeatherDestination(
        load_network(target),
        lambda run: [result_to_proto(store_run(target, run, int(time.time()), is_manual=True, user=get_local_user()))],
    )
