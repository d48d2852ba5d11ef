"""The Ray calls of the coordinator and its supervisor. They are injected, so that both are tested without a cluster."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from typing import Any

import ray

from roadice.actors.placement import WorkerGroup, get_placement_options, get_resource_total
from roadice.cluster.settings import Settings

# Ray's types for these differ between a direct connection and ray://.
type ActorHandle = Any
type ObjectRef = Any


@cache
def _make_remote(target: Callable[..., object]) -> Any:
    """Wrap a class or function once, since Ray exports each wrapper to the cluster."""
    return ray.remote(target)


class RayRuntime:
    """Starts, awaits and stops the actors and tasks of one fleet."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    def start_actor(self, actor_type: type, *arguments: object, **options: object) -> ActorHandle:
        """Start an actor on a station node, with Ray's actor `options`. It reserves no core, and Ray restarts it."""
        placement = get_placement_options(WorkerGroup.STATIONS, self._settings)
        return _make_remote(actor_type).options(num_cpus=0, max_restarts=-1, **placement, **options).remote(*arguments)

    def start_task(self, function: Callable[..., None], *arguments: object, **options: object) -> ObjectRef:
        """Start a task on a training node, with Ray's task `options`."""
        placement = get_placement_options(WorkerGroup.TRAINING, self._settings)
        return _make_remote(function).options(**placement, **options).remote(*arguments)

    def wait_for_results(
        self, refs: Sequence[ObjectRef], count: int, timeout_s: float
    ) -> tuple[list[ObjectRef], list[ObjectRef]]:
        """Wait until `count` of `refs` are ready or `timeout_s` has passed. Return the ready and the pending ones."""
        return ray.wait(list(refs), num_returns=count, timeout=timeout_s)

    def is_ready(self, ref: ObjectRef) -> bool:
        return bool(self.wait_for_results([ref], 1, 0)[0])

    def get_result(self, ref: ObjectRef, timeout_s: float | None = None) -> Any:
        """Return the value of `ref`. Raise a RayError if its call has failed or `timeout_s` has passed."""
        return ray.get(ref, timeout=timeout_s)

    def put_object(self, value: object) -> ObjectRef:
        """Put `value` in the object store, where the actors of a node share its memory."""
        return ray.put(value)

    def cancel_task(self, ref: ObjectRef) -> None:
        ray.cancel(ref, force=True)

    def kill_actor(self, handle: ActorHandle, *, restart: bool = False) -> None:
        ray.kill(handle, no_restart=not restart)

    def kill_named_actor(self, name: str) -> None:
        with suppress(ValueError):  # it has already died
            ray.kill(ray.get_actor(name))

    def list_actor_names(self) -> list[str]:
        return list(map(str, ray.util.list_named_actors()))

    def get_station_resource(self, resource: str) -> float:
        """Return the total of `resource`, such as "CPU", on the live nodes that may host stations."""
        return get_resource_total(resource, WorkerGroup.STATIONS, self._settings)

    def check_connection(self) -> None:
        """Query the head node. The call raises or blocks if the head is down."""
        ray.cluster_resources()

    def get_monotonic_time(self) -> float:
        """Return the time in seconds by which timeouts and retry delays are measured."""
        return time.monotonic()
