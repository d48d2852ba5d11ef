"""Ingestion from watched directories and polled URLs, with one thread for each source."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace

from prometheus_client.core import CounterMetricFamily, Metric
from prometheus_client.registry import Collector

from roadice.cluster.tables.imports.feed_checkpoints import FEED_CHECKPOINTS, FileCheckpointRecord
from roadice.cluster.tables.imports.feed_status import FEED_STATUSES, MAX_LISTED_FILE_COUNT, FeedStatus, RefusedFile
from roadice.cluster.tables.imports.records import ImportSource, SourceKind
from roadice.cluster.tables.readings import get_current_ids
from roadice.cluster.tables.stations import RETIRED_STATIONS, STATIONS
from roadice.errors import InvalidError, LimitError, PreconditionError
from roadice.feeds.errors import InputError
from roadice.feeds.reader.batch_builder import ImportBatch
from roadice.feeds.sources.base import FeedSource
from roadice.feeds.sources.directory_watcher import DirectoryWatcher, FileCheckpoint
from roadice.gateway.application import Gateway
from roadice.gateway.imports.comparison import Comparison, compare_readings
from roadice.gateway.imports.file_imports import add_imported_stations, get_fleet_capacity
from roadice.gateway.imports.spool import BatchSpool
from roadice.gateway.metrics.gauges import build_gauge
from roadice.gateway.periodic_tasks import start_periodic_task
from roadice.gateway.services.ingestion import IngestOptions, RejectionReason, build_ingest_batch
from roadice.gateway.services.station_registry import ConflictPolicy, has_position
from roadice.models.domain.station import Station
from roadice.models.transfer.station_validation import check_positions

log = logging.getLogger(__name__)

STATUS_INTERVAL_S = 60  # of a status that has not changed
MAX_MESSAGE_CHARS, MAX_LISTED_PROBLEM_COUNT = 1000, 10


@contextmanager
def run_feeds(gateway: Gateway, sources: Sequence[FeedSource]) -> Iterator[None]:
    """Poll `sources` within the context.

    Exit does not wait for a poll in progress. Input that was not stored is read again at the next start.
    """
    stop_event, name_counts, workers = threading.Event(), Counter[str](), []
    for source in sources:  # URLs that differ only in their queries have the same name
        name_counts[source.name] += 1
        suffix = f" ({name_counts[source.name]})" if name_counts[source.name] > 1 else ""
        workers.append(_FeedWorker(gateway, source, source.name + suffix))
    gateway.metrics.registry.register(_FeedMetrics(workers))
    for worker in workers:
        description = f"store the readings of {worker.source.name}"
        start_periodic_task(worker.poll_source, worker.get_delay_s, description, stop_event, run_immediately=True)
    try:
        yield
    finally:
        stop_event.set()


class _FeedWorker:
    """Checks and stores the input of one source, and stores its status and the checkpoints of a watched directory."""

    def __init__(self, gateway: Gateway, source: FeedSource, name: str) -> None:
        self._gateway, self.source, self._name = gateway, source, name.encode(errors="backslashreplace").decode()
        self._kind = SourceKind.WATCH if isinstance(source, DirectoryWatcher) else SourceKind.POLL
        self._saved_checkpoints: dict[str, FileCheckpoint] | None = None  # None until they are loaded
        self._saved_status: FeedStatus | None = None
        self._options = IngestOptions()  # for the next batch of the current file or response
        self.rejected_row_count = 0
        source.filter_batches = self._check_input

    def get_delay_s(self) -> float:
        return self.source.delay_s

    def poll_source(self) -> None:
        """Store the source's new input. After an exception, the next call reads the same input again."""
        source = self.source
        try:
            if isinstance(source, DirectoryWatcher):
                self._load_checkpoints(source)
            self._store_batches()
            if isinstance(source, DirectoryWatcher):
                self._save_checkpoints(source)
            self._save_status()
        except Exception:
            source.failure_count += 1
            raise

    def _check_input(self, description: str, batches: Iterator[ImportBatch]) -> Iterator[ImportBatch]:
        """Yield the batches of one file or response after comparing all of them with the stored readings."""
        comparison = Comparison()
        with closing(BatchSpool()) as spool:
            for batch in batches:
                comparison += compare_readings(self._gateway.store, batch.readings)
                spool.append_batch(batch)
            if not self.source.force and (refusal := comparison.describe_refusal()):
                raise InputError(
                    f"nothing was stored: {refusal}. Correct the feed's settings, or undo the import that is wrong. "
                    "To replace the stored readings, use `roadice import --force` or the feed's setting force"
                )
            self._options = IngestOptions(
                ImportSource(self._kind, self._name, description),
                changed_value_count=max(0, comparison.changed_value_count - comparison.frozen_conflict_count),
                keep_frozen_states=True,
                compact=comparison.frozen_conflict_count > 0,
            )
            yield from spool
        if comparison.frozen_conflict_count:
            self.source.report_problem(
                f"{comparison.frozen_conflict_count:,} stored states of slush, snow, frost or ice are kept, although "
                "the feed has a less hazardous one for the same station and time"
            )

    def _store_batches(self) -> None:
        gateway, source = self._gateway, self.source
        source.stations = [station for station in gateway.cache[STATIONS].values() if station.has_position]
        for batch in source.poll_batches():
            try:
                result = gateway.ingest_readings(build_ingest_batch(batch.readings, self._options))
            except PreconditionError:  # the import was undone while its file was being stored
                continue
            if result.import_id:
                self._options = replace(self._options, import_id=result.import_id, changed_value_count=0)
            reasons = result.rejection_reasons[result.rejection_reasons > 0].tolist()
            for reason, count in Counter(reasons).items():
                source.report_problem(f"{count:,} readings rejected: {RejectionReason(reason).name.lower()}")
            self.rejected_row_count += batch.report.rejected_row_count
            log.info("%s: stored %d readings", source.name, result.accepted_count)
            if batch.stations:
                self._register_stations(batch.stations)

    def _register_stations(self, stations: Sequence[Station]) -> None:
        """Add the new stations. A feed never overwrites metadata that an operator has corrected."""
        gateway, source = self._gateway, self.source
        registry, retired = gateway.cache[STATIONS], gateway.cache[RETIRED_STATIONS]
        current_ids = get_current_ids(gateway.store, (station.id for station in stations))
        new_ids = {
            key for key, current in current_ids.items() if not (has_position(registry, current) or current in retired)
        }
        stations = [station for station in stations if station.id in new_ids]
        if stations and not source.force:
            errors = check_positions(stations, registry.values()).errors
            for error in errors.values():
                source.report_problem(f"{error}, so this position is not used")
            stations = [station for station in stations if station.id not in errors]
        if not stations:
            return
        try:
            if import_id := self._options.import_id:
                capacity = get_fleet_capacity(gateway.store)
                result = gateway.apply_write(add_imported_stations, import_id, stations, ConflictPolicy.KEEP, capacity)
            else:
                result = gateway.register_stations(stations, ConflictPolicy.KEEP)
        except (InvalidError, LimitError, PreconditionError) as error:  # storing the readings again would not help
            source.report_problem(f"its new stations are not registered: {error}")
        else:
            log.info("%s: registered %d stations", source.name, len(result.added_ids))

    def _load_checkpoints(self, watcher: DirectoryWatcher) -> None:
        """Load the checkpoints once. Storing old files again after a restart would undo later corrections."""
        if self._saved_checkpoints is None:
            keys = watcher.checkpoint_key, str(watcher.directory)  # earlier releases used the path as it was typed
            stored = FEED_CHECKPOINTS.get_many(self._gateway.store, keys)
            self._saved_checkpoints = watcher.checkpoints = {
                path: FileCheckpoint(file.modified_ns, file.size_bytes, file.digest, file.last_line, file.missing_since)
                for path, file in (stored.get(keys[0]) or stored.get(keys[1]) or {}).items()
            }

    def _save_checkpoints(self, watcher: DirectoryWatcher) -> None:
        if watcher.checkpoints != self._saved_checkpoints:
            records = {path: FileCheckpointRecord(**vars(file)) for path, file in watcher.checkpoints.items()}
            FEED_CHECKPOINTS.commit_value(self._gateway.store, watcher.checkpoint_key, records)
            self._saved_checkpoints = watcher.checkpoints

    def _save_status(self) -> None:
        source, store, now = self.source, self._gateway.store, int(time.time())
        saved = self._saved_status or FEED_STATUSES.get(store, self._name)
        failures = source.failures if isinstance(source, DirectoryWatcher) else {}
        refused_files = tuple(
            RefusedFile(path, failure.reason[:MAX_MESSAGE_CHARS], int(failure.failed_at), int(failure.retry_at))
            for path, failure in list(failures.items())[-MAX_LISTED_FILE_COUNT:]
        )
        is_failing = not isinstance(source, DirectoryWatcher) or not source.is_readable
        status = FeedStatus(
            kind=self._kind,
            name=self._name,
            next_poll_at=now + int(source.delay_s),
            # A restarted watcher reads no old file, so the stored time stands until it reads a new one.
            newest_reading_at=max(int(source.newest_reading_at or 0), (saved and saved.newest_reading_at) or 0) or None,
            error=(source.last_error or "")[:MAX_MESSAGE_CHARS] if is_failing else "",
            problems=tuple(problem[:MAX_MESSAGE_CHARS] for problem in source.problems[:MAX_LISTED_PROBLEM_COUNT]),
            refused_file_count=len(failures),
            refused_files=refused_files,
        )
        is_recent = saved is not None and status.next_poll_at - saved.next_poll_at < STATUS_INTERVAL_S
        if not (is_recent and saved and replace(saved, next_poll_at=status.next_poll_at) == status):
            FEED_STATUSES.commit_value(store, self._name, status)
            self._saved_status = status


class _FeedMetrics(Collector):
    def __init__(self, workers: Sequence[_FeedWorker]) -> None:
        # A name omits the URL's query, which may hold a key, so a number makes each label unique.
        self._workers = {f"{number} {worker.source.name}": worker for number, worker in enumerate(workers, 1)}

    def collect(self) -> Iterator[Metric]:
        ages_s = {(label,): worker.source.get_data_age_s() for label, worker in self._workers.items()}
        yield build_gauge("feed_quiet_seconds", "Age of the newest reading from each feed.", ["feed"], ages_s)
        failures = CounterMetricFamily("roadice_feed_failures", "Polls and files that failed.", labels=["feed"])
        rejections = CounterMetricFamily("roadice_feed_rows_rejected", "Rows that could not be read.", labels=["feed"])
        for label, worker in self._workers.items():
            failures.add_metric([label], worker.source.failure_count)
            rejections.add_metric([label], worker.rejected_row_count)
        yield from (failures, rejections)
