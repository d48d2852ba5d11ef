"""The station actor: it holds the cleaned readings and the model of one station, or of several on a small machine.

It loads a station from the store whenever it is asked about one that it does not hold. Every call is therefore
idempotent, and a restart needs no recovery step. An exception affects only the station that raised it.

This package must not import pandas or torch, which would multiply the memory of every actor.
"""

import gc
import os
from collections.abc import Mapping, Sequence

import ray

from roadice.actors.station.host import StationHost
from roadice.actors.station.messages import ActorResponse, StationResult, decode_message, encode_message
from roadice.cluster.logging_setup import start_worker_logging
from roadice.cluster.store.factory import get_shared_store
from roadice.cluster.tables.fleet import ACTOR_STARTS, ActorStart
from roadice.models.inference.ensemble import GlobalModel
from roadice.models.inference.safety_rules import SafetyPolicy


class StationEndpoint:
    """The remote interface of a `StationHost`. Requests and responses are encoded messages."""

    def __init__(self, host: StationHost) -> None:
        self._host = host
        self._model_version = 0
        self._global_model: GlobalModel | None = None

    def reset_state(self) -> bytes:
        """Drop all state, which may include results that an earlier coordinator received but did not store."""
        self._host.evict_stations()
        self._model_version, self._global_model = 0, None
        return self._encode_response({})

    def evict_stations(self, station_ids: Sequence[str]) -> None:
        self._host.evict_stations(station_ids)

    def update_stations(self, message: bytes) -> bytes:
        now, station_ids = decode_message(message)
        return self._encode_response(self._host.update_stations(now, station_ids))

    def issue_forecasts(self, message: bytes, global_model: GlobalModel | None = None) -> bytes:
        """Issue the requested forecasts. `global_model` is passed only if the actor does not hold its version."""
        now, requests, model_version = decode_message(message)
        if model_version != self._model_version:
            if model_version and global_model is None:
                raise LookupError(
                    f"model_version={model_version} was requested without the model, but the actor has restarted "
                    f"and holds version {self._model_version}"
                )
            self._model_version, self._global_model = model_version, global_model
        return self._encode_response(self._host.issue_forecasts(now, requests, self._global_model))

    def _encode_response(self, results: Mapping[str, StationResult]) -> bytes:
        return encode_message(ActorResponse(self._model_version, results))


class StationActor(StationEndpoint):
    """The endpoint as Ray runs it: it also configures its process, and records each start in the store."""

    def __init__(self, store_url: str, name: str, policy: SafetyPolicy) -> None:
        start_worker_logging(name)
        store = get_shared_store(store_url)
        super().__init__(StationHost(store, policy))
        session_name = ray.get_runtime_context().get_session_name()
        previous = ACTOR_STARTS.get(store, name)
        restart_count = previous.restart_count + (previous.session_name == session_name) if previous else 0
        ACTOR_STARTS.commit_value(store, name, ActorStart(session_name, os.getpid(), restart_count))
        gc.freeze()  # otherwise each full collection traverses everything that Ray has imported
