"""Scheduling of sensor fault detection. It runs in its own actor, so that no forecast round waits for it."""

import logging
import math
from collections.abc import Iterable

from ray.exceptions import RayError

from roadice.actors.coordinator.ray_runtime import ActorHandle, ObjectRef, RayRuntime
from roadice.actors.tasks.fault_detection import DETECTION_TIMEOUT_S, FaultDetectionActor
from roadice.cluster.settings import Settings
from roadice.cluster.store.interface import Record
from roadice.cluster.tables.readings import BACKFILL_KIND
from roadice.models.quality.neighbour_statistics import AUDIT_BLOCK_S

log = logging.getLogger(__name__)

RETRY_DELAY_S = 30


class FaultDetectionScheduler:
    """Starts a detection pass once per AUDIT_BLOCK_S, and after a backfill. Its actor dies with it.

    Attributes:
        is_busy: Whether a pass is running. It stays true through the iteration in which the pass ends, since the
            coordinator has yet to read the resulting outages.
    """

    def __init__(self, settings: Settings, runtime: RayRuntime) -> None:
        self._store_url, self._runtime = settings.store_url, runtime
        self._actor = self._start_actor()
        self._block_index: int | None = None  # of the last pass; None makes a pass due
        self._call_ref: ObjectRef | None = None
        self._deadline = math.inf
        self._retry_at = -math.inf
        self.is_busy = False

    def apply_changes(self, records: Iterable[Record]) -> None:
        """Make a pass due if `records` contain a backfill."""
        if any(record.kind == BACKFILL_KIND for record in records):
            self._block_index = None

    def run_iteration(self, now: int) -> None:
        """Start a pass if one is due at `now`, and collect one that has finished or timed out."""
        monotonic_time, block_index = self._runtime.get_monotonic_time(), now // AUDIT_BLOCK_S
        if self._call_ref is None and self._block_index != block_index and monotonic_time > self._retry_at:
            self._call_ref = self._actor.detect_faults.remote(now)
            self._block_index, self._deadline = block_index, monotonic_time + DETECTION_TIMEOUT_S
        self.is_busy = self._call_ref is not None
        if self.is_busy and (self._runtime.is_ready(self._call_ref) or monotonic_time > self._deadline):
            try:
                self._runtime.get_result(self._call_ref, timeout_s=0)
            except RayError as error:
                log.error("sensor fault detection failed, and will be retried in %d s: %s", RETRY_DELAY_S, error)
                self._runtime.kill_actor(self._actor)
                self._actor = self._start_actor()
                self._block_index, self._retry_at = None, monotonic_time + RETRY_DELAY_S
            self._call_ref = None

    def _start_actor(self) -> ActorHandle:
        return self._runtime.start_actor(FaultDetectionActor, self._store_url, max_task_retries=1)
