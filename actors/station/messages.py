"""The messages between the coordinator and a station actor.

They are pickled before Ray sees them. Ray passes bytes through, but takes longer to serialise a few small objects
than a station takes to forecast. Both ends run the same release, and no pickle is stored.
"""

import pickle
from collections.abc import Mapping
from typing import Any, NamedTuple

from roadice.cluster.tables.model_registry import SiteAssignment
from roadice.models.domain.arrays import Doubles, Floats
from roadice.models.domain.weather import PointWeather


class ForecastRequest(NamedTuple):
    """The inputs of a station's forecast that come from the rest of the fleet."""

    context: Floats  # the neighbour context
    site_assignment: SiteAssignment | None  # None selects the fallback
    weather: PointWeather | None = None  # None without a fresh run


class BaselineResult(NamedTuple):
    """The encoded output of a station's baseline methods."""

    predictions: bytes
    history: bytes | None  # set only for a forecast that enters the hourly history


class ForecastResult(NamedTuple):
    """A forecast and its related records, encoded, so that the coordinator stores them without decoding."""

    issued_at: int
    forecast: bytes
    scorecard: bytes | None  # set only for a forecast that enters the hourly history
    baselines: BaselineResult | None


class StationFailure(NamedTuple):
    """An exception that affected only one station."""

    traceback: str


type StationResult = Doubles | ForecastResult | StationFailure  # the array is the summary that an update returns


class ActorResponse(NamedTuple):
    """The response to any call."""

    model_version: int  # of the global model that the actor holds; 0 for none
    results: Mapping[str, StationResult]  # by station id


def encode_message(message: object) -> bytes:
    return pickle.dumps(message, pickle.HIGHEST_PROTOCOL)


def decode_message(data: bytes) -> Any:
    return pickle.loads(data)
