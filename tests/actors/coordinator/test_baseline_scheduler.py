import pytest
from ray.exceptions import RayError

from roadice.actors.coordinator.baseline_scheduler import (
    CHECK_INTERVAL_S,
    MAX_STATIONS_PER_TASK,
    RETRY_DELAY_S,
    BaselineScheduler,
)
from roadice.cluster.settings import Settings
from roadice.cluster.store.interface import Record
from roadice.cluster.tables.baselines import BASELINE_ASSIGNMENTS, BaselineAssignment
from roadice.models.baselines.methods import BaselineMethod
from roadice.models.domain.station import Station
from tests.support.gateway import NOW

STATIONS = {str(index): Station(str(index), 54, 23) for index in range(MAX_STATIONS_PER_TASK + 1)}


def create_scheduler(runtime, method):
    """Return a scheduler that has started its first task, with `method` assigned to all STATIONS."""
    scheduler = BaselineScheduler(Settings(), runtime)
    value = BASELINE_ASSIGNMENTS.encode({method: BaselineAssignment(method)})
    scheduler.apply_changes([Record(BASELINE_ASSIGNMENTS.kind, station_id, 1, value) for station_id in STATIONS])
    scheduler.run_iteration(NOW, STATIONS)
    return scheduler


@pytest.mark.parametrize(("method", "expected_count"), [("bp", len(STATIONS)), ("forest", MAX_STATIONS_PER_TASK)])
def test_only_methods_trained_by_station_are_batched(runtime, method, expected_count):
    create_scheduler(runtime, BaselineMethod(method))
    [(_, task_method, station_ids, _)] = [task.arguments for task in runtime.tasks]
    assert (task_method, len(station_ids)) == (method, expected_count)


def test_failed_task_is_retried_after_the_delay(runtime):
    scheduler = create_scheduler(runtime, BaselineMethod.BP)
    runtime.tasks[0].set_result(error=RayError("the worker died"))
    task_counts = []
    for delay_s in (CHECK_INTERVAL_S, CHECK_INTERVAL_S, RETRY_DELAY_S):
        runtime.time_s += delay_s
        scheduler.run_iteration(NOW, STATIONS)
        task_counts.append(len(runtime.tasks))
    assert task_counts == [1, 1, 2]
