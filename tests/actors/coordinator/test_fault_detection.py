from roadice.actors.coordinator.fault_detection import RETRY_DELAY_S, FaultDetectionScheduler
from roadice.actors.tasks.fault_detection import DETECTION_TIMEOUT_S
from roadice.cluster.settings import Settings
from roadice.cluster.store.interface import Record
from roadice.cluster.tables.readings import BACKFILL_KIND
from roadice.models.quality.neighbour_statistics import AUDIT_BLOCK_S
from tests.support.gateway import NOW


def test_detection_runs_once_per_block_and_after_a_backfill(runtime):
    def starts_pass(now):
        scheduler.run_iteration(now)
        return scheduler.is_busy

    scheduler = FaultDetectionScheduler(Settings(), runtime)
    assert [starts_pass(NOW), starts_pass(NOW), starts_pass(NOW + AUDIT_BLOCK_S)] == [True, False, True]
    scheduler.apply_changes([Record(BACKFILL_KIND, "1", 1, b"")])
    assert starts_pass(NOW + AUDIT_BLOCK_S)


def test_timed_out_pass_is_retried_in_a_new_actor_after_the_delay(runtime):
    scheduler = FaultDetectionScheduler(Settings(), runtime)
    runtime.unnamed_actors[0].is_suspended = True
    for delay_s in (0, DETECTION_TIMEOUT_S + 1, 0):
        runtime.time_s += delay_s
        scheduler.run_iteration(NOW)
    original, replacement = runtime.unnamed_actors
    assert (original.is_dead, replacement.calls, scheduler.is_busy) == (True, [], False)
    runtime.time_s += RETRY_DELAY_S + 1
    scheduler.run_iteration(NOW)
    assert len(replacement.calls) == 1
