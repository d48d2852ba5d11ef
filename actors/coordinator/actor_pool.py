"""The coordinator's pool of station actors: which actor hosts which station, and the call that each is executing.

An actor executes one call at a time. One that fails or times out is restarted, and its stations are reported by
`pop_restarted_station_ids`. It delays the other actors by no more than `Settings.round_timeout_s`, plus
ROUND_TIMEOUT_PER_STATION_S for each station that the round waits for.
"""

import itertools
import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field

from ray.exceptions import RayError

from roadice.actors.coordinator.ray_runtime import ActorHandle, ObjectRef, RayRuntime
from roadice.actors.fingerprint import compute_deployment_fingerprint
from roadice.actors.station.actor import StationActor
from roadice.actors.station.messages import (
    ActorResponse,
    ForecastRequest,
    StationResult,
    decode_message,
    encode_message,
)
from roadice.cluster.settings import Settings

log = logging.getLogger(__name__)

ACTOR_NAME_PREFIX = "station"  # other releases find and replace the actors by it
ACTOR_MEMORY_BYTES = 80 << 20
MAX_MEMORY_SHARE = 0.85  # the rest is for training
MAX_ACTORS_PER_CORE = 100  # an idle actor uses up to 0.8% of a core
MAX_STARTS_PER_CORE = 3
RESTART_DELAY_S = 0.5
START_TIMEOUT_S = 90
ROUND_TIMEOUT_PER_STATION_S = 0.002
CALL_TIMEOUT_PER_STATION_S = 0.1  # enough to load a station from the store


@dataclass
class _PendingCall:
    ref: ObjectRef
    station_count: int
    sent_at: float
    round_timeout_s: float = 0  # set once a round waits for it


@dataclass(eq=False)
class ActorState:
    """The coordinator's record of one station actor."""

    name: str
    station_ids: set[str] = field(default_factory=set)
    handle: ActorHandle = None
    call: _PendingCall | None = None
    is_ready: bool = False  # it has responded since it was last started
    is_slow: bool = False  # its last response exceeded the round timeout, so rounds do not wait for it
    retry_at: float = 0
    model_version: int = 0  # of the global model that it holds


class StationActorPool:
    """Assigns stations to actors, and keeps those actors running. They outlive the pool, which finds them by name."""

    def __init__(self, settings: Settings, runtime: RayRuntime) -> None:
        self._settings, self._runtime = settings, runtime
        self._name_suffix = f" @{compute_deployment_fingerprint(settings)}"  # other deployments' actors are killed
        self._max_starting_count = MAX_STARTS_PER_CORE * max(1, int(runtime.get_station_resource("CPU")))
        self._actor_by_station: dict[str, ActorState] = {}
        self._restarted_station_ids: set[str] = set()
        self.actors: dict[str, ActorState] = {}

    @property
    def is_busy(self) -> bool:
        """Whether an actor is starting or executing a call, or a restart has yet to be reported."""
        return bool(self._restarted_station_ids) or any(
            actor.call or not actor.is_ready for actor in self.actors.values()
        )

    def measure_capacity(self) -> int:
        """Return the maximum number of stations that the cluster's live nodes can host."""
        limit_by_cores = MAX_ACTORS_PER_CORE * self._runtime.get_station_resource("CPU")
        limit_by_memory = MAX_MEMORY_SHARE * self._runtime.get_station_resource("memory") / ACTOR_MEMORY_BYTES
        return int(min(limit_by_cores, limit_by_memory)) * self._settings.stations_per_actor

    def set_stations(self, station_ids: Set[str]) -> None:
        """Assign each of `station_ids` to an actor, and kill the actors that are no longer needed."""
        for station_id in self._actor_by_station.keys() - station_ids:
            actor = self._actor_by_station.pop(station_id)
            actor.station_ids.remove(station_id)
            if not actor.station_ids:
                del self.actors[actor.name]
            elif actor.is_ready:
                actor.handle.evict_stations.remote([station_id])
        self._assign_stations(sorted(station_ids - self._actor_by_station.keys()))
        for name in self._runtime.list_actor_names():
            if name.startswith(ACTOR_NAME_PREFIX) and name.removesuffix(self._name_suffix) not in self.actors:
                self._runtime.kill_named_actor(name)

    def supervise_actors(self) -> None:
        """Start the actors that are missing, and restart those whose call has timed out.

        Ray starts processes in sequence, so concurrent starts are limited: training must not queue behind hundreds.
        """
        now = self._runtime.get_monotonic_time()
        starting_count = sum(bool(actor.call) and not actor.is_ready for actor in self.actors.values())
        for actor in self.actors.values():
            if actor.call:
                if (elapsed_s := now - actor.call.sent_at) > self._compute_call_timeout_s(actor):
                    log.warning("%s has not responded for %.0f s; restarting it", actor.name, elapsed_s)
                    self._runtime.kill_actor(actor.handle, restart=True)
                    self._mark_failed(actor)
            elif not actor.is_ready and now >= actor.retry_at and starting_count < self._max_starting_count:
                self._start_actor(actor)
                starting_count += 1

    def pop_restarted_station_ids(self) -> set[str]:
        """Return the stations whose actor has become ready, with empty state, since the last call."""
        station_ids, self._restarted_station_ids = self._restarted_station_ids, set()
        return station_ids

    def group_by_idle_actor(self, station_ids: Iterable[str]) -> dict[ActorState, list[str]]:
        """Group `station_ids` by actor, omitting the actors that cannot accept a call now."""
        groups: dict[ActorState, list[str]] = {}
        for station_id in station_ids:
            actor = self._actor_by_station[station_id]
            if actor.is_ready and not actor.call:
                groups.setdefault(actor, []).append(station_id)
        return groups

    def request_update(self, actor: ActorState, now: int, station_ids: Sequence[str]) -> None:
        """Ask an idle actor to load the new data of `station_ids` and to return their summaries."""
        ref = actor.handle.update_stations.remote(encode_message((now, station_ids)))
        self._record_call(actor, ref, len(station_ids))

    def request_forecasts(
        self,
        actor: ActorState,
        now: int,
        requests: Mapping[str, ForecastRequest],
        model_version: int,
        model_ref: ObjectRef,
    ) -> None:
        """Ask an idle actor for forecasts. `model_ref` is sent only if the actor does not hold `model_version`."""
        model_arguments = [model_ref] if actor.model_version != model_version else []
        ref = actor.handle.issue_forecasts.remote(encode_message((now, requests, model_version)), *model_arguments)
        self._record_call(actor, ref, len(requests))

    def collect_results(self, actors: Iterable[ActorState]) -> list[tuple[str, StationResult]]:
        """Wait for `actors` while responses keep arriving, then return the available results of all actors."""
        calls = {actor: actor.call for actor in actors if actor.call}
        timeout_s = self._settings.round_timeout_s + _compute_allowance_s(calls.values())
        for call in calls.values():
            call.round_timeout_s = timeout_s
        awaited = {call.ref: actor for actor, call in calls.items() if not actor.is_slow}
        ready, pending = self._runtime.wait_for_results(list(awaited), 1, timeout_s) if awaited else ([], [])
        while ready and pending:
            timeout_s = self._settings.round_timeout_s / 2 + _compute_allowance_s(calls[awaited[r]] for r in pending)
            ready, pending = self._runtime.wait_for_results(pending, len(pending), timeout_s)
        results = list(self._read_responses())
        for ref in pending:
            awaited[ref].is_slow = awaited[ref].call is not None
        return results

    def _read_responses(self) -> Iterator[tuple[str, StationResult]]:
        calls = {actor.call.ref: (actor, actor.call) for actor in self.actors.values() if actor.call}
        for ref in self._runtime.wait_for_results(list(calls), len(calls), 0)[0] if calls else ():
            actor, call = calls[ref]
            actor.call = None
            try:
                response: ActorResponse = decode_message(self._runtime.get_result(ref))
            except RayError as error:
                log.warning("%s failed: %s", actor.name, str(error).strip().splitlines()[-1])
                self._mark_failed(actor)
                continue
            actor.model_version = response.model_version
            if actor.is_ready:
                elapsed_s = self._runtime.get_monotonic_time() - call.sent_at
                actor.is_slow &= elapsed_s > call.round_timeout_s
                yield from response.results.items()
            else:
                actor.is_ready = True
                self._restarted_station_ids |= actor.station_ids

    def _assign_stations(self, station_ids: Iterable[str]) -> None:
        group_size = self._settings.stations_per_actor
        group_numbers = itertools.count()
        actor = None
        for station_id in station_ids:
            while actor is None or len(actor.station_ids) >= group_size:
                name = ACTOR_NAME_PREFIX + (f" {station_id}" if group_size == 1 else f"s {next(group_numbers)}")
                actor = self.actors.setdefault(name, ActorState(name))
            actor.station_ids.add(station_id)
            self._actor_by_station[station_id] = actor

    def _start_actor(self, actor: ActorState) -> None:
        actor.handle = self._runtime.start_actor(
            StationActor,
            self._settings.store_url,
            actor.name,
            self._settings.safety_policy,
            name=actor.name + self._name_suffix,
            get_if_exists=True,
            lifetime="detached",
            enable_task_events=False,
            scheduling_strategy="SPREAD",
        )
        self._record_call(actor, actor.handle.reset_state.options(max_task_retries=-1).remote(), 0)

    def _record_call(self, actor: ActorState, ref: ObjectRef, station_count: int) -> None:
        actor.call = _PendingCall(ref, station_count, self._runtime.get_monotonic_time())

    def _mark_failed(self, actor: ActorState) -> None:
        actor.call, actor.is_ready = None, False
        actor.retry_at = self._runtime.get_monotonic_time() + RESTART_DELAY_S

    def _compute_call_timeout_s(self, actor: ActorState) -> float:
        extra_s = CALL_TIMEOUT_PER_STATION_S * len(actor.station_ids) if actor.is_ready else START_TIMEOUT_S
        return self._settings.actor_timeout_s + extra_s


def _compute_allowance_s(calls: Iterable[_PendingCall]) -> float:
    """Return the time that `calls` may add to the round timeout. It is their sum, since the actors may share a core."""
    return ROUND_TIMEOUT_PER_STATION_S * sum(call.station_count for call in calls)
