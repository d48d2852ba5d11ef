"""The thread that watches the store for faults, with its warnings and metrics."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from threading import Event

from prometheus_client.core import Metric
from prometheus_client.registry import Collector

from roadice.gateway.application import Gateway
from roadice.gateway.metrics.gauges import build_scalar_gauge
from roadice.gateway.periodic_tasks import start_periodic_task
from roadice.gateway.services.store_health import StoreHealthMonitor

CHECK_INTERVAL_S = 5
SHUTDOWN_TIMEOUT_S = 2  # an interrupted repair changes nothing


class _StoreHealthMetrics(Collector):
    def __init__(self, monitor: StoreHealthMonitor) -> None:
        self._monitor = monitor

    def collect(self) -> Iterator[Metric]:
        monitor = self._monitor
        for name, description, value in (
            ("store_damaged_records", "Records that are known to be damaged.", len(monitor.list_damaged_records())),
            ("store_write_failing", "1 if a write has failed within a minute.", bool(monitor.get_write_error())),
            ("store_rolled_back", "1 for a day after the store lost commits.", bool(monitor.get_rollback_time())),
        ):
            yield build_scalar_gauge(name, description, float(value))


@contextmanager
def run_workers(gateway: Gateway) -> Iterator[None]:
    monitor, stop_event = gateway.get_component(StoreHealthMonitor), Event()
    gateway.warning_providers["store_damaged"] = monitor.has_damaged_records
    gateway.warning_providers["store_unwritable"] = lambda: bool(monitor.get_write_error())
    gateway.warning_providers["store_rolled_back"] = lambda: bool(monitor.get_rollback_time())
    with ExitStack() as stack:
        collector = _StoreHealthMetrics(monitor)
        gateway.metrics.registry.register(collector)
        stack.callback(gateway.metrics.registry.unregister, collector)
        thread = start_periodic_task(
            monitor.check_store, CHECK_INTERVAL_S, "check the store's health", stop_event, run_immediately=True
        )
        stack.callback(thread.join, SHUTDOWN_TIMEOUT_S)
        stack.callback(stop_event.set)
        yield
