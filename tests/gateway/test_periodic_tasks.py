"""Scheduling and failure logging of periodic tasks."""

import threading

from roadice.errors import UnavailableError
from roadice.gateway import periodic_tasks
from roadice.gateway.periodic_tasks import start_periodic_task

TIMEOUT_S = 60


def test_only_the_first_of_consecutive_failures_is_logged(monkeypatch, caplog):
    def run_task():
        if not errors:
            stop_event.set()
        elif message := errors.pop(0):
            raise UnavailableError(message)

    monkeypatch.setattr(periodic_tasks, "MIN_RETRY_INTERVAL_S", 0)
    errors, stop_event = ["first", "second", None, "third"], threading.Event()
    start_periodic_task(run_task, 0, "poll", stop_event).join(TIMEOUT_S)
    assert caplog.messages == ["cannot poll: first", "cannot poll: third"]


def test_immediate_task_runs_before_its_callable_interval_is_evaluated():
    def get_interval_s():
        events.append("interval")
        if len(events) == 4:
            stop_event.set()
        return 0

    events, stop_event = [], threading.Event()
    thread = start_periodic_task(
        lambda: events.append("task"), get_interval_s, "poll", stop_event, run_immediately=True
    )
    thread.join(TIMEOUT_S)
    assert events == ["task", "interval", "task", "interval"]
