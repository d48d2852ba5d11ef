"""The CPU priority of training, which must not delay queries or forecasts."""

import logging
import os

from roadice.cluster.settings import MAX_NICE

log = logging.getLogger(__name__)


def lower_cpu_priority(nice: int) -> None:
    """Raise the calling thread's nice value to `nice`, and at MAX_NICE also select the SCHED_IDLE policy.

    A thread at nice 19 may keep its core until the next scheduler tick, whereas any waking thread preempts one under
    SCHED_IDLE. Neither change can be undone without privileges, but Ray never reuses a task's worker for an actor.
    """
    os.nice(max(0, nice - os.nice(0)))
    if nice == MAX_NICE:
        try:
            os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))
        except OSError as error:  # some sandboxes allow only the default policy
            log.debug("SCHED_IDLE is unavailable, so training runs at nice=%d: %s", nice, error)
