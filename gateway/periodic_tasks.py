"""Tasks that a gateway repeats in background threads."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from roadice.errors import RoadiceError

log = logging.getLogger(__name__)

MIN_RETRY_INTERVAL_S = 0.5


def start_periodic_task(
    task: Callable[[], object],
    interval_s: float | Callable[[], float],
    description: str,
    stop_event: threading.Event,
    *,
    run_immediately: bool = False,
) -> threading.Thread:
    """Call `task` in a daemon thread until `stop_event` is set, waiting `interval_s` between calls.

    A callable `interval_s` is evaluated before each wait. The first call follows one interval, unless
    `run_immediately` is set. Only the first of consecutive failures is logged, as "cannot <description>: <error>".
    """

    def get_interval_s() -> float:
        return interval_s() if callable(interval_s) else interval_s

    def run_loop() -> None:
        is_failing, delay_s = False, 0.0 if run_immediately else get_interval_s()
        while not stop_event.wait(delay_s):
            try:
                task()
                is_failing = False
            except Exception as error:
                if not (is_failing or stop_event.is_set()):
                    log.error("cannot %s: %s", description, error, exc_info=not isinstance(error, RoadiceError))
                is_failing = True
            delay_s = max(get_interval_s(), MIN_RETRY_INTERVAL_S if is_failing else 0)

    thread = threading.Thread(target=run_loop, name=description, daemon=True)
    thread.start()
    return thread


@contextmanager
def run_periodically(task: Callable[[], object], interval_s: float, description: str) -> Iterator[threading.Event]:
    """Run a periodic task within the context, and yield its stop event. Exit waits for a call in progress."""
    stop_event = threading.Event()
    thread = start_periodic_task(task, interval_s, description, stop_event)
    try:
        yield stop_event
    finally:
        stop_event.set()
        thread.join()
