import errno
import os
from concurrent.futures import ThreadPoolExecutor

from roadice.actors.tasks.cpu_priority import lower_cpu_priority
from roadice.cluster.settings import MAX_NICE


def get_priority():
    return os.nice(0), os.sched_getscheduler(0)


def lower_priority_in_thread(*nice_values):
    """Return the resulting priority. On Linux it belongs to the thread, so that of the test is unchanged."""
    with ThreadPoolExecutor(1) as executor:
        list(executor.map(lower_cpu_priority, nice_values))
        return executor.submit(get_priority).result()


def test_max_nice_selects_the_idle_policy_for_the_calling_thread_only():
    original = get_priority()
    assert lower_priority_in_thread(MAX_NICE, MAX_NICE) == (MAX_NICE, os.SCHED_IDLE)
    assert get_priority() == original


def test_lower_nice_keeps_the_policy_and_never_raises_the_priority():
    nice, policy = get_priority()
    assert lower_priority_in_thread(MAX_NICE - 1, 0) == (max(nice, MAX_NICE - 1), policy)


def test_nice_applies_where_the_idle_policy_is_refused(monkeypatch):
    def refuse_policy(*_):
        raise OSError(errno.EINVAL, "Invalid argument")

    monkeypatch.setattr(os, "sched_setscheduler", refuse_policy)
    assert lower_priority_in_thread(MAX_NICE) == (MAX_NICE, os.sched_getscheduler(0))
