"""Scheduling of the main model's training: queue the runs that are due, execute one at a time, and record failures."""

import logging
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from ray.exceptions import RayError

from roadice.actors.coordinator.ray_runtime import ObjectRef, RayRuntime
from roadice.cluster.settings import Settings
from roadice.cluster.store.interface import Record, Store, Transaction, run_transaction
from roadice.cluster.tables.model_registry import CURRENT_VERSION, VERSION_KEY
from roadice.cluster.tables.readings import ReadingTimeRange
from roadice.cluster.tables.training_runs import TRAINING_RUNS, RunState, TrainingRun, queue_run
from roadice.errors import UnavailableError
from roadice.models.domain.arrays import DAY
from roadice.models.domain.station import Station
from roadice.models.training.schedule import RetrainingAttempt, TrainingTask, get_due_task

log = logging.getLogger(__name__)

SCHEDULE_INTERVAL_S = 5
MAX_TASK_RETRIES = 2
PROGRESS_TIMEOUT_S = 3 * 3600  # generous, since training runs only on idle cores


class _RunningTask(NamedTuple):
    run_number: int
    ref: ObjectRef


def run_training_task(settings: Settings, run: TrainingRun) -> None:
    """Execute `run` in a Ray worker."""
    from roadice.actors.tasks.training import execute_training_run  # lazy, to keep the coordinator small

    execute_training_run(settings, run)


class TrainingScheduler:
    """Executes the active runs in order. One that an earlier coordinator left running is started again."""

    def __init__(self, settings: Settings, store: Store, runtime: RayRuntime) -> None:
        self._settings, self._store, self._runtime = settings, store, runtime
        self._runs: dict[str, TrainingRun] = {}
        self._current_version: dict[str, int] = {}
        self._next_run_number: int | None = None
        self._task: _RunningTask | None = None
        self._scheduled_at = runtime.get_monotonic_time()
        self._previous_history_s = 0
        self._progressed_at = 0.0  # when the record of the running task last changed

    def apply_changes(self, records: Sequence[Record]) -> None:
        """Update the cached runs and the current model version."""
        CURRENT_VERSION.apply_changes(self._current_version, records)
        previous_run = self._get_running_run()
        if TRAINING_RUNS.apply_changes(self._runs, records):
            if self._get_running_run() != previous_run:
                self._progressed_at = self._runtime.get_monotonic_time()
            self._next_run_number = min((run.number for run in self._runs.values() if run.is_active), default=None)

    def run_iteration(
        self,
        now: int,
        serving_version: int,
        stations: Mapping[str, Station],
        time_ranges: Mapping[str, ReadingTimeRange],
    ) -> None:
        """Collect the running task, or else start the next run, or else queue a run if one is due.

        Args:
            now: The time by the fleet's clock.
            serving_version: The model version in use; 0 for the fallback, even if a stored version is current.
            stations: The served stations, by id.
            time_ranges: The time range of each station's readings, by id.
        """
        unusable_version = 0 if serving_version else self._current_version.get(VERSION_KEY, 0)
        if self._task:
            self._supervise_task(self._task)
        elif self._next_run_number is not None:
            self._start_run(self._next_run_number, _compute_history_s(stations, time_ranges), unusable_version)
        elif self._runtime.get_monotonic_time() - self._scheduled_at > SCHEDULE_INTERVAL_S:
            self._scheduled_at = self._runtime.get_monotonic_time()
            history_s = _compute_history_s(stations, time_ranges)
            growth_s, self._previous_history_s = history_s - self._previous_history_s, history_s
            is_importing = not self._settings.is_simulation and growth_s > DAY * len(time_ranges)
            if not is_importing:
                self._queue_due_run(now, bool(serving_version), history_s, unusable_version)

    def cancel_task(self) -> None:
        """Cancel the running task, if any. Its run stays active."""
        if self._task:
            self._runtime.cancel_task(self._task.ref)

    def _get_running_run(self) -> TrainingRun | None:
        return self._runs.get(str(self._task.run_number)) if self._task else None

    def _supervise_task(self, task: _RunningTask) -> None:
        """Collect the task if it has ended. Kill it if its run has been cancelled or has stopped making progress."""
        run = self._get_running_run()
        if self._runtime.is_ready(task.ref):
            self._collect_result(task)
        elif run is None or run.state is RunState.FAILED:
            log.warning("training run %d has been cancelled", task.run_number)
            self.cancel_task()
            self._task = None
        elif self._runtime.get_monotonic_time() - self._progressed_at > PROGRESS_TIMEOUT_S:
            message = f"timed out after {PROGRESS_TIMEOUT_S / 3600:g} hours without progress"
            log.error("training run %d %s", task.run_number, message)
            self._update_run(task.run_number, state=RunState.FAILED, finished_at=time.time(), message=message)
            self.cancel_task()
            self._task = None

    def _queue_due_run(self, now: int, has_model: bool, history_s: int, unusable_version: int) -> None:
        runs = self._runs.values()
        retraining_runs = (run for run in runs if run.task is TrainingTask.RETRAIN)
        last_attempt = None
        if last := max(retraining_runs, key=lambda run: run.number, default=None):
            last_attempt = RetrainingAttempt(
                last.as_of, last.state is RunState.FAILED, last.history_s, last.unusable_version
            )
        task = get_due_task(
            last_attempt,
            max((run.as_of for run in runs), default=None),
            now,
            retrain_days=self._settings.retrain_days,
            has_model=has_model,
            history_s=history_s,
            unusable_version=unusable_version,
        )
        if task:
            queue_run(self._store, task, now)

    def _start_run(self, number: int, history_s: int, unusable_version: int) -> None:
        run = self._update_run(
            number,
            state=RunState.RUNNING,
            started_at=time.time(),
            history_s=history_s,
            unusable_version=unusable_version,
        )
        if run:
            # It reserves no core, since it mostly waits for its subtasks.
            ref = self._runtime.start_task(
                run_training_task,
                self._settings,
                run,
                num_cpus=0,
                max_retries=MAX_TASK_RETRIES,
                retry_exceptions=[UnavailableError],
            )
            self._task, self._progressed_at = _RunningTask(number, ref), self._runtime.get_monotonic_time()

    def _collect_result(self, task: _RunningTask) -> None:
        self._task = None
        try:
            self._runtime.get_result(task.ref)
        except RayError as error:
            log.error("training run %d failed: %s", task.run_number, error)
            message = str(error).strip().splitlines()[-1]
            self._update_run(task.run_number, state=RunState.FAILED, finished_at=time.time(), message=message)
        else:
            log.info("training run %d has finished", task.run_number)

    def _update_run(self, number: int, **changes: Any) -> TrainingRun | None:
        """Store `changes` to the fields of a run and return it. Return None if the run is no longer active."""

        def put_run(transaction: Transaction) -> TrainingRun | None:
            run = TRAINING_RUNS.get(self._store, str(number), transaction)
            if run is None or not run.is_active:
                return None
            run = replace(run, **changes)
            TRAINING_RUNS.put(transaction, str(number), run)
            return run

        return run_transaction(self._store, put_run)


def _compute_history_s(stations: Mapping[str, Station], time_ranges: Mapping[str, ReadingTimeRange]) -> int:
    """Return the total history of the stations that have a position, so that the others never trigger training."""
    return sum(
        time_range.last_timestamp - time_range.first_timestamp
        for station_id, station in stations.items()
        if station.has_position and (time_range := time_ranges.get(station_id))
    )
