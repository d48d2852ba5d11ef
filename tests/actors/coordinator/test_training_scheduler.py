from dataclasses import replace

import pytest
from ray.exceptions import RayError

from roadice.actors.coordinator.training_scheduler import PROGRESS_TIMEOUT_S, SCHEDULE_INTERVAL_S, TrainingScheduler
from roadice.cluster.settings import Settings
from roadice.cluster.tables.model_registry import CURRENT_VERSION, VERSION_KEY
from roadice.cluster.tables.readings import ReadingTimeRange
from roadice.cluster.tables.training_runs import (
    LAST_RUN_KEY,
    LAST_RUN_NUMBER,
    TRAINING_RUNS,
    RunState,
    TrainingRun,
    cancel_run,
    queue_run,
)
from roadice.models.domain.arrays import DAY
from roadice.models.domain.station import Station
from roadice.models.training.schedule import RETRY_INTERVAL_S, TrainingTask
from tests.support.gateway import NOW

HISTORY_S = 10 * DAY


@pytest.fixture
def scheduler(store, runtime):
    return TrainingScheduler(Settings(), store, runtime)


@pytest.fixture
def run_iterations(scheduler, store, runtime):
    """A function that gives the scheduler the store's state and the time to act, `count` times."""

    def run_scheduler(count=3, now=NOW, serving_version=0, history_s=HISTORY_S, has_position=True):
        stations = {"a": Station("a", 54, 23, has_position=has_position)}
        for _ in range(count):
            runtime.time_s += SCHEDULE_INTERVAL_S + 1
            scheduler.apply_changes(store.get_changes([TRAINING_RUNS.kind, CURRENT_VERSION.kind]).records)
            scheduler.run_iteration(now, serving_version, stations, {"a": ReadingTimeRange(now - history_s, now, 0)})

    return run_scheduler


def add_first_run(store, state):
    LAST_RUN_NUMBER.commit_value(store, LAST_RUN_KEY, 1)
    TRAINING_RUNS.commit_value(store, "1", TrainingRun(1, TrainingTask.RETRAIN, NOW, state, HISTORY_S))


def list_started_runs(runtime):
    return [run for _, run in (task.arguments for task in runtime.tasks)]


def test_first_run_waits_until_an_import_has_finished(run_iterations, store, runtime):
    for days in (10, 20, 30):
        run_iterations(1, history_s=days * DAY)
    assert not TRAINING_RUNS.get_all(store)
    run_iterations(history_s=30 * DAY)
    [run] = list_started_runs(runtime)
    assert (run.task, run.state, run.history_s) == (TrainingTask.RETRAIN, RunState.RUNNING, 30 * DAY)


def test_station_without_a_position_triggers_no_training(run_iterations, store):
    run_iterations(has_position=False)
    assert not TRAINING_RUNS.get_all(store)


def test_runs_execute_one_at_a_time_and_a_failure_is_stored(run_iterations, store, runtime):
    queue_run(store, TrainingTask.RETRAIN, NOW)
    queue_run(store, TrainingTask.ADAPT, NOW)
    run_iterations()
    [task] = runtime.tasks
    task.set_result(error=RayError("Traceback:\nValueError: no data"))
    run_iterations()
    failed_run = TRAINING_RUNS.get(store, "1")
    assert (failed_run.state, failed_run.message) == (RunState.FAILED, "ValueError: no data")
    assert [run.number for run in list_started_runs(runtime)] == [1, 2]


def test_task_error_after_the_commit_keeps_the_run_succeeded(run_iterations, store, runtime):
    add_first_run(store, RunState.QUEUED)
    run_iterations()
    add_first_run(store, RunState.SUCCEEDED)
    runtime.tasks[0].set_result(error=RayError("the worker died"))
    run_iterations()
    assert TRAINING_RUNS.get(store, "1").state is RunState.SUCCEEDED


def test_run_of_an_earlier_coordinator_is_restarted_and_can_be_cancelled(run_iterations, scheduler, store, runtime):
    add_first_run(store, RunState.RUNNING)
    run_iterations()
    assert [run.number for run in list_started_runs(runtime)] == [1]
    scheduler.cancel_task()
    assert runtime.cancelled_tasks == runtime.tasks
    assert TRAINING_RUNS.get(store, "1").is_active


@pytest.mark.parametrize(
    ("state", "delay_s", "expected_task"),
    [(RunState.FAILED, RETRY_INTERVAL_S, TrainingTask.RETRAIN), (RunState.SUCCEEDED, DAY, TrainingTask.ADAPT)],
)
def test_next_run_is_due_after_its_interval(run_iterations, store, runtime, state, delay_s, expected_task):
    add_first_run(store, state)
    run_iterations(now=NOW + delay_s - 1, serving_version=1)
    assert not runtime.tasks
    run_iterations(now=NOW + delay_s, serving_version=1)
    assert [run.task for run in list_started_runs(runtime)] == [expected_task]


def test_unusable_model_is_retrained_immediately_and_only_once(run_iterations, store, runtime):
    add_first_run(store, RunState.SUCCEEDED)
    CURRENT_VERSION.commit_value(store, VERSION_KEY, 1)
    run_iterations(serving_version=1)
    assert not runtime.tasks
    run_iterations(serving_version=0)
    runtime.tasks[0].set_result(error=RayError("failed"))
    run_iterations(serving_version=0)
    assert [(run.task, run.unusable_version) for run in list_started_runs(runtime)] == [(TrainingTask.RETRAIN, 1)]


def test_run_without_progress_times_out_and_the_next_one_starts(store, runtime, run_iterations):
    queue_run(store, TrainingTask.RETRAIN, NOW)
    queue_run(store, TrainingTask.ADAPT, NOW)
    run_iterations()
    for step in ("features", "trees"):
        TRAINING_RUNS.commit_value(store, "1", replace(TRAINING_RUNS.get(store, "1"), step=step))
        run_iterations()
        runtime.time_s += 0.9 * PROGRESS_TIMEOUT_S
        run_iterations()
    assert runtime.cancelled_tasks == []
    runtime.time_s += 0.1 * PROGRESS_TIMEOUT_S
    run_iterations()
    assert runtime.cancelled_tasks == runtime.tasks[:1]
    assert TRAINING_RUNS.get(store, "1").message == "timed out after 3 hours without progress"
    assert [run.number for run in list_started_runs(runtime)] == [1, 2]


def test_task_of_a_cancelled_run_is_killed_and_the_next_one_starts(store, runtime, run_iterations):
    queue_run(store, TrainingTask.RETRAIN, NOW)
    queue_run(store, TrainingTask.ADAPT, NOW)
    run_iterations()
    assert cancel_run(store, 0).number == 1
    run_iterations()
    assert runtime.cancelled_tasks == runtime.tasks[:1]
    assert [run.number for run in list_started_runs(runtime)] == [1, 2]
