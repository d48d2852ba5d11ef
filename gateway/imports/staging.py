"""The transactions of an import, prepared in memory while its files are still being read, and committed afterward.

This overlaps compression with parsing, and writes nothing before the whole input has been checked. It is optimistic:
a transaction fails if another writer has changed its shards, and the caller then stores those readings anew.
"""

from collections import defaultdict, deque
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field

from roadice.cluster.store.interface import ConflictError, Store, Transaction
from roadice.cluster.tables.imports.records import get_next_import_id, put_import
from roadice.cluster.tables.reading_store.shards import get_shard_index
from roadice.cluster.tables.readings import KEEP_FROZEN_FLAG, add_batch, build_reading_batch
from roadice.gateway.services.ingestion import find_excess_ids, get_open_import, record_batch, validate_batch
from roadice.models.domain.arrays import Timestamps
from roadice.models.domain.readings import Readings

MAX_STAGED_ROW_COUNT = 4_000_000  # about 90 MB; further batches are not staged
SHARDS_PER_TRANSACTION = 4  # so that a busy feed does not conflict with every attempt
_MAX_PENDING_BATCH_COUNT = 2  # bounds the memory if reading is faster than compression


@dataclass
class StagedResult:
    """What has been stored of the first `batch_count` batches."""

    batch_count: int = 0
    input_ids: set[str] = field(default_factory=set)  # the stations whose readings in those batches are stored
    current_ids: list[str] = field(default_factory=list)
    rejection_reasons: list[int] = field(default_factory=list)


@dataclass
class _ShardGroup:
    transaction: Transaction = field(default_factory=Transaction)
    input_ids: set[str] = field(default_factory=set)
    new_ids: list[str] = field(default_factory=list)  # the stations that have no stored readings
    batches: list[tuple[Timestamps, list[str]]] = field(default_factory=list)  # accepted times, and current ids
    rejection_reasons: list[int] = field(default_factory=list)
    tasks: deque[Future[None]] = field(default_factory=deque)  # that add to the other fields, oldest first

    def wait_for_tasks(self, max_pending_count: int = 0) -> None:
        """Wait until at most `max_pending_count` tasks remain, and raise the exception of any that failed."""
        while len(self.tasks) > max_pending_count:
            self.tasks.popleft().result()


def group_by_shards(readings: Mapping[str, Readings]) -> dict[int, dict[str, Readings]]:
    """Split `readings`, by station id, into the groups that share a transaction."""
    groups: defaultdict[int, dict[str, Readings]] = defaultdict(dict)
    for station_id in sorted(readings, key=get_shard_index):  # in the order in which they are written
        groups[get_shard_index(station_id) // SHARDS_PER_TRANSACTION][station_id] = readings[station_id]
    return groups


class StagedImport:
    """Prepares batches for the import that will be begun next."""

    def __init__(self, store: Store, now: int, *, keep_frozen_states: bool) -> None:
        self._store, self._now = store, now
        self._import_id = get_next_import_id(store)
        self._origin = self._import_id | KEEP_FROZEN_FLAG * keep_frozen_states
        self._groups: defaultdict[int, _ShardGroup] = defaultdict(_ShardGroup)
        self._batch_count = self._row_count = 0
        self._executor = ThreadPoolExecutor(1)

    def stage_batch(self, readings: Mapping[str, Readings]) -> None:
        """Prepare the next batch on a worker thread, unless MAX_STAGED_ROW_COUNT is reached. Nothing is written."""
        self._row_count += sum(map(len, readings.values()))
        if self._row_count > MAX_STAGED_ROW_COUNT:
            return
        self._batch_count += 1
        for group in self._groups.values():
            group.wait_for_tasks(_MAX_PENDING_BATCH_COUNT - 1)
        for index, group_readings in group_by_shards(readings).items():
            group = self._groups[index]
            group.tasks.append(self._executor.submit(self._add_readings, group, group_readings))

    def commit_batches(self, import_id: int, changed_value_count: int) -> StagedResult:
        """Commit each transaction that is still valid as part of `import_id`, which has been begun.

        The record then has `changed_value_count`, which is that of the whole import.
        """
        result = StagedResult(self._batch_count)
        while self._groups and import_id == self._import_id:
            group = self._groups.pop(min(self._groups))  # the worker is still preparing the later ones
            group.wait_for_tasks()
            if find_excess_ids(self._store, group.new_ids):
                continue
            record = get_open_import(self._store, import_id, group.transaction)
            for times, current_ids in group.batches:
                record_batch(record, times, current_ids)
            record.changed_value_count = changed_value_count
            put_import(group.transaction, record)
            try:
                self._store.commit(group.transaction)
            except ConflictError:
                continue
            result.input_ids |= group.input_ids
            result.current_ids += [station_id for _, current_ids in group.batches for station_id in current_ids]
            result.rejection_reasons += group.rejection_reasons
        return result

    def close(self) -> None:
        self._executor.shutdown(cancel_futures=True)

    def _add_readings(self, group: _ShardGroup, readings: Mapping[str, Readings]) -> None:
        rows = build_reading_batch(readings)
        group.input_ids.update(readings)
        if (reasons := validate_batch(rows, self._now)).any():
            group.rejection_reasons += reasons[reasons > 0].tolist()
            rows = rows[reasons == 0]
        if current_ids := add_batch(
            self._store, group.transaction, rows, self._origin, compact=True, check_new_ids=group.new_ids.extend
        ):
            group.batches.append((rows.readings.times, current_ids))
