"""The Prometheus collector for the store's size, the archive and backups."""

from collections.abc import Iterator

from prometheus_client.core import Metric
from prometheus_client.registry import Collector

from roadice.gateway.metrics.gauges import build_scalar_gauge
from roadice.gateway.services.retention import RetentionService


class StorageMetrics(Collector):
    def __init__(self, service: RetentionService) -> None:
        self._service = service

    def collect(self) -> Iterator[Metric]:
        if (status := self._service.status) is None:
            return
        state = status.state
        for name, description, value in (
            ("store_size_bytes", "The memory of Redis, or the used size of SQLite.", status.store_size_bytes),
            ("archive_up", "Whether this gateway reaches the archive, if any.", self._service.is_archive_available),
            ("archive_size_bytes", "The size of the archive at the last purge.", state.archive_byte_count),
            ("archive_files", "The number of files in the archive at the last purge.", state.archive_file_count),
            ("last_purge_timestamp_seconds", "When the last complete purge began; 0 for never.", state.completed_at),
            ("last_backup_timestamp_seconds", "When the last export began; 0 for never.", status.last_backup_at or 0),
        ):
            yield build_scalar_gauge(name, description, None if value is None else float(value))
