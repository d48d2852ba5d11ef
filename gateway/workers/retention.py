"""The threads that apply the retention policies and watch the archive."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from roadice.gateway.application import Gateway
from roadice.gateway.metrics.storage import StorageMetrics
from roadice.gateway.periodic_tasks import start_periodic_task
from roadice.gateway.services.retention import RetentionService

CHECK_INTERVAL_S = 60
SHUTDOWN_TIMEOUT_S = 3  # the archive may hang; an interrupted move loses nothing


@contextmanager
def run_workers(gateway: Gateway) -> Iterator[None]:
    service = gateway.get_component(RetentionService)
    collector, stop_event = StorageMetrics(service), service.stop_event
    stop_event.clear()
    gateway.metrics.registry.register(collector)
    gateway.warning_providers["archive_unavailable"] = lambda: service.is_archive_available is False
    threads = [
        start_periodic_task(service.refresh_status, CHECK_INTERVAL_S, "check storage", stop_event, run_immediately=True)
    ]
    if not gateway.settings.is_simulation:  # a simulation's store is temporary
        service.store_periods()
        threads.append(start_periodic_task(service.run_due_purge, CHECK_INTERVAL_S, "purge the store", stop_event))
    try:
        yield
    finally:
        stop_event.set()
        gateway.metrics.registry.unregister(collector)
        deadline = time.monotonic() + SHUTDOWN_TIMEOUT_S
        for thread in threads:
            thread.join(max(deadline - time.monotonic(), 0))
