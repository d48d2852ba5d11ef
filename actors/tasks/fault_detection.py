"""Sensor fault detection: it reads the stored readings, and updates the stations' outages."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial

from roadice.cluster.store.factory import get_shared_store
from roadice.cluster.store.interface import Store, Transaction, run_transaction
from roadice.cluster.tables.fault_detection import FAULT_DETECTION_PROGRESS, PROGRESS_KEY, FaultDetectionProgress
from roadice.cluster.tables.imports.outdated import AUDIT_RETRACTIONS
from roadice.cluster.tables.readings import BACKFILL_KIND, READING_RANGES, load_readings
from roadice.cluster.tables.stations import OUTAGES, STATIONS
from roadice.models.domain.arrays import DAY
from roadice.models.domain.station import Fault, Outage, Station
from roadice.models.quality.fault_detection import FaultDetector
from roadice.models.quality.neighbour_statistics import AUDIT_BLOCK_S

MAX_LOOKBACK_S = 400 * DAY
DETECTION_TIMEOUT_S = 3600


class FaultDetectionJob:
    """Detects faults incrementally. The detector is cached between calls only to save recomputing its statistics."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._stations: Mapping[str, Station] = {}
        self._detector: FaultDetector | None = None

    def detect_faults(self, now: int) -> None:
        """Process the readings up to `now`, starting at the checkpoint or at the earliest day backfilled since."""
        run_transaction(self._store, partial(self._put_outages, now), timeout_s=DETECTION_TIMEOUT_S)

    def _put_outages(self, now: int, transaction: Transaction) -> None:
        store = self._store
        progress = FAULT_DETECTION_PROGRESS.get(store, PROGRESS_KEY)
        kinds = [BACKFILL_KIND, AUDIT_RETRACTIONS.kind]
        revision, changes = store.get_changes(kinds, progress.revision if progress else 0)
        backfills = [record for record in changes if record.kind == BACKFILL_KIND]
        retractions: dict[str, int] = {}
        AUDIT_RETRACTIONS.apply_changes(retractions, changes)
        stations = STATIONS.get_all(store)
        time_ranges = READING_RANGES.get_many(store, stations).values()
        if not time_ranges:
            return
        end = min(now, max(time_range.last_timestamp for time_range in time_ranges) + AUDIT_BLOCK_S)
        start = progress.processed_until if progress else min(time_range.first_timestamp for time_range in time_ranges)
        start = max(min([start, *(int(record.key) * DAY for record in backfills)]), end - MAX_LOOKBACK_S)
        if backfills or self._detector is None or self._stations != stations:
            self._stations = stations
            self._detector = FaultDetector(list(stations.values()), partial(load_readings, store))
        # Read within the transaction, so that a concurrent mute is not overwritten.
        outages = OUTAGES.get_many(store, stations, transaction=transaction)
        updated = dict(outages)
        if retractions:  # an undo also marks a backfill, so `start` is no later unless the lookback limits it
            retracted_from = max(min(retractions.values()), start)
            updated = {station_id: _retract_outages(stored, retracted_from) for station_id, stored in outages.items()}
        updated |= self._detector.process_period(updated, start, end)
        for station_id, station_outages in updated.items():
            if set(station_outages) != set(outages.get(station_id, ())):
                OUTAGES.put(transaction, station_id, station_outages)
        FAULT_DETECTION_PROGRESS.put(transaction, PROGRESS_KEY, FaultDetectionProgress(end, revision))


def _retract_outages(outages: Iterable[Outage], start: int) -> tuple[Outage, ...]:
    """Return `outages` without what detection decided after `start`. What an operator decided stands."""
    kept = []
    for outage in outages:
        # Detection ends an outage only at the end of a block.
        is_manual = outage.fault is Fault.MUTED or (outage.end is not None and outage.end % AUDIT_BLOCK_S != 0)
        if is_manual or (outage.end is not None and outage.end <= start):
            kept.append(outage)
        elif outage.start <= start:
            kept.append(replace(outage, end=None))
    return tuple(kept)


class FaultDetectionActor:
    """The job as Ray runs it."""

    def __init__(self, store_url: str) -> None:
        self._job = FaultDetectionJob(get_shared_store(store_url))

    def detect_faults(self, now: int) -> None:
        self._job.detect_faults(now)
