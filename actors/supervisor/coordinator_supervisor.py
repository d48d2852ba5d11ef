"""Keeps one coordinator running in a Ray cluster, which the supervisors of several gateways may share.

They need no consensus. Any of them starts a missing coordinator, and one replaces a coordinator with another
deployment fingerprint only if its own gateway started later. The gateway that started last thus decides what runs.
"""

import logging

from ray.exceptions import GetTimeoutError, RayActorError, RayError

from roadice.actors.coordinator.actor import CoordinatorActor
from roadice.actors.coordinator.ray_runtime import ActorHandle, RayRuntime
from roadice.actors.fingerprint import compute_deployment_fingerprint, serialize_fleet_settings
from roadice.actors.placement import WorkerGroup
from roadice.cluster.settings import Settings
from roadice.cluster.tables.fleet import COORDINATOR_NAME

log = logging.getLogger("roadice.fleet")

CLAIM_TIMEOUT_S = 5
START_TIMEOUT_S = 90


class CoordinatorSupervisor:
    """The supervisor of the gateway that started at the wall-clock time `started_at`."""

    def __init__(self, settings: Settings, started_at: float, runtime: RayRuntime) -> None:
        self._settings, self._started_at, self._runtime = settings, started_at, runtime
        self._fingerprint = compute_deployment_fingerprint(settings)
        self._handle: ActorHandle | None = (
            None  # cached, since over ray:// each new handle starts a process on the head
        )
        self._responded_at = runtime.get_monotonic_time()
        self._is_starting = True
        self._has_warned = False

    def ensure_coordinator(self) -> None:
        """Start the coordinator if it is missing, and replace it if it is unresponsive or outdated."""
        coordinator = self._handle or self._get_or_start_coordinator()
        self._handle = None
        try:
            fingerprint, started_at = self._runtime.get_result(coordinator.claim.remote(), CLAIM_TIMEOUT_S)
        except (RayActorError, GetTimeoutError) as error:
            self._handle_missing_response(coordinator, error)
            return
        self._handle = coordinator
        self._responded_at, self._is_starting = self._runtime.get_monotonic_time(), False
        if fingerprint == self._fingerprint:
            return
        if started_at < self._started_at:
            log.info("the fleet runs other code or settings than this gateway, so its actors are replaced")
            self._runtime.kill_actor(coordinator)
            self._handle, self._is_starting = self._get_or_start_coordinator(), True
        elif not self._has_warned:
            log.warning("the fleet runs the code or settings of a later gateway, or the Ray nodes have another release")
            self._has_warned = True

    def _handle_missing_response(self, coordinator: ActorHandle, error: RayError) -> None:
        self._runtime.check_connection()  # if it is the head that is down, this ends the driver process
        self._is_starting |= isinstance(error, RayActorError)  # Ray, or another supervisor, is restarting it
        timeout_s = self._settings.actor_timeout_s + (START_TIMEOUT_S if self._is_starting else 0)
        if self._runtime.get_monotonic_time() - self._responded_at > timeout_s:
            hint = f" It needs a node with the resource {WorkerGroup.STATIONS}." if self._settings.worker_groups else ""
            log.warning("the coordinator has not responded for %.0f s, and is restarted.%s %s", timeout_s, hint, error)
            self._runtime.kill_actor(coordinator)
            self._responded_at, self._is_starting = self._runtime.get_monotonic_time(), True

    def _get_or_start_coordinator(self) -> ActorHandle:
        return self._runtime.start_actor(
            CoordinatorActor,
            serialize_fleet_settings(self._settings),
            self._started_at,
            name=COORDINATOR_NAME,
            get_if_exists=True,
            lifetime="detached",
        )
