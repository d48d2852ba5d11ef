"""Scheduling of baseline training: one low-priority Ray task at a time, independent of the main model's runs."""

import logging
from collections.abc import Iterable, Mapping

from ray.exceptions import RayError

from roadice.actors.coordinator.ray_runtime import ObjectRef, RayRuntime
from roadice.actors.tasks.baseline_training import run_baseline_training
from roadice.cluster.settings import Settings
from roadice.cluster.store.interface import Record
from roadice.cluster.tables.baselines import BASELINE_ASSIGNMENTS, BaselineAssignment
from roadice.models.baselines.methods import BaselineMethod
from roadice.models.domain.station import Station

log = logging.getLogger(__name__)

CHECK_INTERVAL_S = 1
RETRY_DELAY_S = 60
TASK_TIMEOUT_S = 6 * 3600
MAX_STATIONS_PER_TASK = 20  # for the methods that are trained separately for each station


class BaselineScheduler:
    """Derives the due work from the stored assignments, so a task that dies is started again."""

    def __init__(self, settings: Settings, runtime: RayRuntime) -> None:
        self._settings, self._runtime = settings, runtime
        self._assignments: dict[str, dict[BaselineMethod, BaselineAssignment]] = {}
        self._task_ref: ObjectRef | None = None
        self._next_check_at = self._task_started_at = 0.0

    def apply_changes(self, records: Iterable[Record]) -> list[str]:
        """Update the cached assignments, and return the ids of the stations whose assignments have changed."""
        return BASELINE_ASSIGNMENTS.apply_changes(self._assignments, records)

    def run_iteration(self, now: int, stations: Mapping[str, Station]) -> None:
        """Collect the running task if it has finished, or start one if a method is due at any of `stations`."""
        monotonic_time = self._runtime.get_monotonic_time()
        if monotonic_time < self._next_check_at:
            return
        self._next_check_at = monotonic_time + CHECK_INTERVAL_S
        if self._task_ref is None:
            self._start_due_task(now, stations)
            self._task_started_at = monotonic_time
        elif self._runtime.is_ready(self._task_ref):
            task_ref, self._task_ref = self._task_ref, None
            try:
                self._runtime.get_result(task_ref)
            except RayError as error:
                log.error("baseline training failed, and will be retried in %d s: %s", RETRY_DELAY_S, error)
                self._next_check_at += RETRY_DELAY_S
        elif monotonic_time - self._task_started_at > TASK_TIMEOUT_S:
            log.error("baseline training timed out after %d s, and will be retried", TASK_TIMEOUT_S)
            self._runtime.cancel_task(self._task_ref)
            self._task_ref = None

    def _start_due_task(self, now: int, stations: Mapping[str, Station]) -> None:
        """Start a task for the method of the due assignment whose last attempt is the oldest."""
        due = sorted(
            (assignment.attempted_at or 0, method, station_id)
            for station_id in self._assignments.keys() & stations.keys()
            for method, assignment in self._assignments[station_id].items()
            if assignment.is_due(stations[station_id], now, self._settings.retrain_days)
        )
        if not due:
            return
        _, selected_method, _ = due[0]
        station_ids = [station_id for _, method, station_id in due if method is selected_method]
        if selected_method is not BaselineMethod.BP:
            station_ids = station_ids[:MAX_STATIONS_PER_TASK]
        self._task_ref = self._runtime.start_task(
            run_baseline_training, self._settings, selected_method, station_ids, now, num_cpus=1
        )
