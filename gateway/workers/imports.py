"""Resumes interrupted undos, and reports failing feeds and damaged readings as warnings."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from roadice.cluster.tables.imports.records import PENDING_UNDO_IDS
from roadice.gateway.application import Gateway
from roadice.gateway.imports.feeds import FeedMonitor
from roadice.gateway.imports.undo import undo_import
from roadice.gateway.periodic_tasks import start_periodic_task

RESUME_INTERVAL_S = 60


@contextmanager
def run_workers(gateway: Gateway) -> Iterator[None]:
    monitor = gateway.get_component(FeedMonitor)
    gateway.warning_providers["feed_failing"] = monitor.has_refused_input
    gateway.warning_providers["readings_damaged"] = lambda: bool(monitor.list_damaged_days())

    def resume_undos() -> None:
        for import_id in PENDING_UNDO_IDS.get_all(gateway.store).values():
            gateway.apply_write(undo_import, import_id, gateway.cache.get_current_time(), None)

    stop_event = threading.Event()  # exit does not wait for an undo, which the next start resumes
    start_periodic_task(resume_undos, RESUME_INTERVAL_S, "resume an undo", stop_event, run_immediately=True)
    try:
        yield
    finally:
        stop_event.set()
