"""Validation and storage of incoming readings. A reading is durable before it is acknowledged."""

import threading
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from enum import IntEnum
from functools import partial
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from roadice.cluster.store.interface import Store, Transaction, run_transaction
from roadice.cluster.tables.imports.records import (
    ImportRecord,
    ImportSource,
    ImportState,
    SourceKind,
    create_import,
    get_import,
    put_import,
)
from roadice.cluster.tables.readings import (
    KEEP_FROZEN_FLAG,
    READING_RANGES,
    ReadingBatch,
    add_batch,
    build_reading_batch,
)
from roadice.cluster.tables.stations import RETIRED_STATIONS, STATIONS
from roadice.errors import PreconditionError
from roadice.gateway.identity import get_current_user
from roadice.models.domain.arrays import DAY, Timestamps
from roadice.models.domain.readings import (
    MAX_CLOCK_SKEW_S,
    MIN_READING_TIMESTAMP,
    QUANTITY_BITS,
    SURFACE_STATES,
    Precipitation,
    Quantity,
    Readings,
    SurfaceState,
)
from roadice.models.domain.station import validate_station_id

MAX_UNREGISTERED_ID_COUNT = 10_000  # of the stations that have readings, but are neither registered nor retired
_CODED_QUANTITIES = [*list(Quantity)[SURFACE_STATES], Quantity.PRECIP_TYPE]
_MAX_CODES = np.array([[max(SurfaceState)]] * (len(_CODED_QUANTITIES) - 1) + [[max(Precipitation)]], dtype=np.float32)
_SURFACE_STATE_BITS = np.bitwise_or.reduce(QUANTITY_BITS[SURFACE_STATES])
# Held from reading an open import's record until the commit. Threads then encode the batches of different shards
# concurrently, and do not conflict on that record.
_OPEN_IMPORT_LOCK = threading.Lock()


class RejectionReason(IntEnum):
    """The reason why a reading was not stored. The names match those of the protobuf enum."""

    BAD_STATION_ID = 1
    BAD_TIME = 2
    FUTURE = 3
    NO_VALUES = 4
    BAD_VALUE = 5
    TOO_MANY_IDS = 6


@dataclass(frozen=True)
class IngestOptions:
    """How a batch is recorded and merged."""

    source: ImportSource | None = None  # by default the Ingest call of the current user
    import_id: int | None = None  # add the batch to this import, instead of recording it as a new one
    changed_value_count: int | None = None  # the result of a comparison with the stored readings
    keep_frozen_states: bool = False  # never replace a stored frozen state with a less hazardous one
    # Required if `keep_frozen_states` has any effect, since station actors merge a live batch by its order alone.
    compact: bool = False


@dataclass(frozen=True)
class IngestBatch:
    rows: ReadingBatch
    options: IngestOptions = field(default_factory=IngestOptions)


@dataclass(frozen=True)
class IngestResult:
    rejection_reasons: NDArray[np.uint8]  # for each reading a RejectionReason, or 0 if it was stored
    station_ids: list[str]  # the current ids of the stations with at least one stored reading
    import_id: int | None = None  # None if no reading was stored

    @property
    def accepted_count(self) -> int:
        return int((self.rejection_reasons == 0).sum())


class _TooManyIdsError(Exception):
    """Storing the readings of `station_ids` would exceed MAX_UNREGISTERED_ID_COUNT."""

    def __init__(self, station_ids: set[str]) -> None:
        self.station_ids = station_ids


def ingest_batch(store: Store, batch: IngestBatch, now: int) -> IngestResult:
    """Store the valid readings of `batch` and its import record in one transaction.

    Implausible values are stored, and flagged on reading. Raise PreconditionError if its import has been undone.
    """
    rows, reasons = batch.rows, validate_batch(batch.rows, now)
    while accepted_count := int((reasons == 0).sum()):
        accepted = rows if accepted_count == len(reasons) else rows[reasons == 0]
        try:
            with ExitStack() as locks:
                put_batch = partial(_put_batch, store, accepted, batch.options, now, locks)
                station_ids, import_id = run_transaction(store, put_batch)
        except _TooManyIdsError as error:
            is_refused = np.array([station_id in error.station_ids for station_id in rows.station_ids])
            if not (is_rejected := is_refused[rows.station_indices] & (reasons == 0)).any():
                is_rejected = reasons == 0  # the refused id is the current one of a renamed station
            reasons[is_rejected] = RejectionReason.TOO_MANY_IDS
        else:
            return IngestResult(reasons, station_ids, import_id)
    return IngestResult(reasons, [])


def build_ingest_batch(
    readings_by_station: Mapping[str, Readings], options: IngestOptions | None = None
) -> IngestBatch:
    return IngestBatch(build_reading_batch(readings_by_station), options or IngestOptions())


def validate_batch(batch: ReadingBatch, now: int) -> NDArray[np.uint8]:
    """Return for each reading the first RejectionReason that applies to it, or 0."""
    reasons = _validate_readings(batch.readings, now)
    is_valid_id = np.array([_is_valid_station_id(station_id) for station_id in batch.station_ids], dtype=bool)
    reasons[~is_valid_id[batch.station_indices]] = RejectionReason.BAD_STATION_ID
    return reasons


def group_valid_readings(batch: ReadingBatch, now: int) -> dict[str, Readings]:
    """Return by station id the readings of `batch` that `ingest_batch` would accept."""
    rows = np.flatnonzero(validate_batch(batch, now) == 0)
    rows = rows[np.argsort(batch.station_indices[rows], kind="stable")]
    bounds = batch.station_indices[rows].searchsorted(np.arange(len(batch.station_ids) + 1)).tolist()
    return {
        station_id: batch.readings[rows[start:end]]
        for station_id, (start, end) in zip(batch.station_ids, pairwise(bounds), strict=True)
        if start < end
    }


def get_open_import(store: Store, import_id: int, transaction: Transaction) -> ImportRecord:
    """Return an import that `transaction` adds to. Raise PreconditionError if it has been undone."""
    record = get_import(store, import_id, transaction)
    if record.state in (ImportState.UNDOING, ImportState.UNDONE):
        raise PreconditionError(f"import {import_id} has been undone, so nothing can be added to it")
    return record


def _put_batch(
    store: Store, batch: ReadingBatch, options: IngestOptions, now: int, locks: ExitStack, transaction: Transaction
) -> tuple[list[str], int]:
    """Fill `transaction`. The caller closes `locks` after the commit."""
    locks.close()  # of an attempt that conflicted
    record, import_id = None, options.import_id
    if import_id is None:
        source = options.source or ImportSource(SourceKind.API, user=get_current_user())
        record = create_import(store, transaction, source, now)
        import_id = record.id
    origin = import_id | KEEP_FROZEN_FLAG * options.keep_frozen_states
    station_ids = add_batch(
        store, transaction, batch, origin, compact=options.compact, check_new_ids=partial(_check_id_limit, store)
    )
    if record is None:
        locks.enter_context(_OPEN_IMPORT_LOCK)
        record = get_open_import(store, import_id, transaction)
    record_batch(record, batch.readings.times, station_ids)
    if options.changed_value_count is not None:
        record.changed_value_count = (record.changed_value_count or 0) + options.changed_value_count
    put_import(transaction, record)
    return station_ids, record.id


def record_batch(record: ImportRecord, times: Timestamps, station_ids: list[str]) -> None:
    """Add to `record` a batch whose accepted readings have `times`."""
    first, last = int(times.min()), int(times.max())
    record.first_timestamp = min(first, record.first_timestamp or first)
    record.last_timestamp = max(last, record.last_timestamp or last)
    record.add_days((first // DAY + np.flatnonzero(np.bincount(times // DAY - first // DAY))).tolist())
    record.add_station_ids(station_ids)
    record.batch_count += 1
    record.reading_count += len(times)


def find_excess_ids(store: Store, new_ids: list[str]) -> set[str]:
    """Return the unregistered ones of `new_ids`, which have no readings, if they exceed MAX_UNREGISTERED_ID_COUNT."""
    stored_ids = READING_RANGES.get_all(store).keys()
    if len(stored_ids) + len(new_ids) <= MAX_UNREGISTERED_ID_COUNT:
        return set()
    known_ids = STATIONS.get_all(store).keys() | RETIRED_STATIONS.get_all(store).keys()
    unknown_ids = set(new_ids) - known_ids
    return unknown_ids if len(stored_ids - known_ids) + len(unknown_ids) > MAX_UNREGISTERED_ID_COUNT else set()


def _check_id_limit(store: Store, new_ids: list[str]) -> None:
    if excess_ids := find_excess_ids(store, new_ids):
        raise _TooManyIdsError(excess_ids)


def _validate_readings(readings: Readings, now: int) -> NDArray[np.uint8]:
    """Return for each reading the first RejectionReason that applies to its timestamp or values, or 0."""
    values = readings.values
    is_empty = np.isnan(values[:, Quantity.SURFACE_TEMP_C])  # few rows remain for the slow test of all columns
    is_empty[is_empty] = np.isnan(values[is_empty]).all(axis=1)
    codes = np.ascontiguousarray(values.T[_CODED_QUANTITIES])
    is_invalid_code = (codes < 0) | (codes > _MAX_CODES) | (codes > np.floor(codes))
    is_infinite = np.isinf(values)
    # A suspect surface state without a value is an unrecognised state. It is stored, as a missed state reading.
    has_suspect_state = (readings.suspect & _SURFACE_STATE_BITS) != 0
    masks = {
        RejectionReason.BAD_TIME: readings.times < MIN_READING_TIMESTAMP,
        RejectionReason.FUTURE: readings.times > now + MAX_CLOCK_SKEW_S,
        RejectionReason.NO_VALUES: is_empty & ~has_suspect_state,
        RejectionReason.BAD_VALUE: is_invalid_code.any(axis=0) | (is_infinite.any() and is_infinite.any(axis=1)),
    }
    return np.select(list(masks.values()), list(masks), 0).astype(np.uint8)


def _is_valid_station_id(station_id: str) -> bool:
    try:
        validate_station_id(station_id)
    except ValueError:
        return False
    return True
