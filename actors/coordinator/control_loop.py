"""The coordinator's control loop: it reads the store's changes, and schedules forecasts, fault detection and training.

All of its state can be rebuilt from the store, so after any failure a new instance takes over. Until then, the stored
forecasts expire to UNKNOWN.
"""

import logging
import os
import time
from collections.abc import Sequence

from roadice.actors.coordinator.actor_pool import StationActorPool
from roadice.actors.coordinator.baseline_scheduler import BaselineScheduler
from roadice.actors.coordinator.fault_detection import FaultDetectionScheduler
from roadice.actors.coordinator.forecast_round import ForecastRoundRunner
from roadice.actors.coordinator.model_distributor import ModelDistributor
from roadice.actors.coordinator.ray_runtime import RayRuntime
from roadice.actors.coordinator.training_scheduler import TrainingScheduler
from roadice.cluster.settings import Settings
from roadice.cluster.store.interface import ROLLBACK_KEY, Record, Store, Transaction
from roadice.cluster.tables.baselines import BASELINE_ASSIGNMENTS
from roadice.cluster.tables.clock import SIMULATED_TIME, Clock
from roadice.cluster.tables.fleet import ACTOR_STARTS, COORDINATOR_NAME, HEARTBEAT_INTERVAL_S, HEARTBEATS, Heartbeat
from roadice.cluster.tables.forecasts import find_unhealthy_stations
from roadice.cluster.tables.model_registry import CURRENT_VERSION, SITE_ASSIGNMENTS
from roadice.cluster.tables.readings import BACKFILL_KIND, READING_RANGES, ReadingTimeRange
from roadice.cluster.tables.record.recording_store import RecordingStore
from roadice.cluster.tables.stations import OUTAGES, STATIONS, TREATMENTS
from roadice.cluster.tables.training_runs import TRAINING_RUNS
from roadice.cluster.tables.weather.runs import WEATHER_RUNS
from roadice.errors import UnavailableError
from roadice.models.domain.arrays import HOUR
from roadice.models.domain.station import Station

log = logging.getLogger(__name__)

WATCHED_KINDS = (
    ACTOR_STARTS.kind,
    BACKFILL_KIND,
    BASELINE_ASSIGNMENTS.kind,
    CURRENT_VERSION.kind,
    OUTAGES.kind,
    READING_RANGES.kind,
    ROLLBACK_KEY[0],
    SIMULATED_TIME.kind,
    SITE_ASSIGNMENTS.kind,
    STATIONS.kind,
    TRAINING_RUNS.kind,
    TREATMENTS.kind,
    WEATHER_RUNS.kind,
)
CAPACITY_CHECK_INTERVAL_S = 3


class Coordinator:
    """Schedules a station when its inputs change, and every station at the start of each clock hour.

    Attributes:
        failure_count: The consecutive failures of earlier instances. It is reset once all changes are processed.
    """

    def __init__(self, settings: Settings, store: Store, runtime: RayRuntime, failure_count: int = 0) -> None:
        store = RecordingStore(store, is_simulation=settings.is_simulation)
        self._settings, self._store, self._runtime = settings, store, runtime
        self.failure_count = failure_count
        self._clock = Clock(settings.is_simulation)
        self._pool = StationActorPool(settings, runtime)
        self._distributor = ModelDistributor(store, runtime)
        self._rounds = ForecastRoundRunner(store, self._pool, self._distributor)
        self._fault_detection = FaultDetectionScheduler(settings, runtime)
        self._training = TrainingScheduler(settings, store, runtime)
        self._baselines = BaselineScheduler(settings, runtime)

        self._capacity, self._capacity_checked_at = self._pool.measure_capacity(), runtime.get_monotonic_time()
        self._registry: dict[str, Station] = {}
        self._stations: dict[str, Station] = {}  # the part of the registry that is within the capacity
        self._time_ranges: dict[str, ReadingTimeRange] = {}
        self._future_reading_times: dict[str, int] = {}  # of the stations whose last reading is ahead of the clock
        self._hour: int | None = None

        self._revision = 0
        self._has_unreported_changes = False
        self._transaction = Transaction()
        self._heartbeat = Heartbeat(0, 0, self._capacity, 0, 0, os.getpid(), failure_count)

    def run_iteration(self) -> bool:
        """Do the work that is due, and return whether any station actor was called."""
        revision, records = self._store.get_changes(WATCHED_KINDS, self._revision)
        if self._revision and any(record.kind == ROLLBACK_KEY[0] for record in records):
            # The next instance starts from revision 0, and resets every actor.
            raise UnavailableError("the store has come back with older data")
        self._revision = revision
        if records:
            self._apply_changes(records)
        self._update_capacity()
        self._pool.supervise_actors()
        has_called_actors = False
        if now := self._clock.now():  # 0 before a simulation has started
            self._schedule_by_time(now)
            self._fault_detection.run_iteration(now)
            has_called_actors = self._rounds.run_round(now, self._transaction)
            if not self._fault_detection.is_busy:  # training must not use a sensor that is about to be excluded
                self._training.run_iteration(now, self._distributor.version, self._stations, self._time_ranges)
                self._baselines.run_iteration(now, self._stations)
        self._commit_results()
        return has_called_actors

    def cancel_training(self) -> None:
        """Cancel the running training task, which the next instance will start again."""
        self._training.cancel_task()

    def _apply_changes(self, records: Sequence[Record]) -> None:
        """Update the cached tables, and schedule the stations that `records` affect."""
        self._has_unreported_changes = True
        self._clock.apply_changes(records)
        self._training.apply_changes(records)
        self._rounds.weather.apply_changes(records)
        self._rounds.schedule_stations(record.key for record in records if record.kind == TREATMENTS.kind)
        self._fault_detection.apply_changes(records)
        self._rounds.schedule_stations(self._baselines.apply_changes(records))

        if registered_ids := STATIONS.apply_changes(self._registry, records):
            self._select_stations()
        is_new_version, reassigned_ids = self._distributor.apply_changes(records)
        if registered_ids or is_new_version or reassigned_ids:
            self._assign_site_parameters()
        self._rounds.schedule_stations([*registered_ids, *reassigned_ids])
        # An outage also changes the forecasts of the station's neighbours.
        if is_new_version or any(record.kind == OUTAGES.kind for record in records):
            self._rounds.schedule_stations(self._stations)

        reporting_ids = READING_RANGES.apply_changes(self._time_ranges, records)
        self._rounds.schedule_stations(reporting_ids)
        now = self._clock.now()
        for station_id in reporting_ids:
            if (timestamp := self._time_ranges[station_id].last_timestamp) > now:
                self._future_reading_times[station_id] = timestamp

        for record in records:
            if record.kind == ACTOR_STARTS.kind and record.key in self._pool.actors:
                self._rounds.schedule_stations(self._pool.actors[record.key].station_ids)

    def _schedule_by_time(self, now: int) -> None:
        if now // HOUR != self._hour:
            self._hour = now // HOUR
            self._rounds.schedule_stations(self._stations)
        due_ids = [station_id for station_id, timestamp in self._future_reading_times.items() if timestamp <= now]
        for station_id in due_ids:
            del self._future_reading_times[station_id]
        self._rounds.schedule_stations(due_ids)

    def _update_capacity(self) -> None:
        """Admit more stations when nodes have joined. The capacity never decreases, so a node failure drops none."""
        monotonic_time = self._runtime.get_monotonic_time()
        if monotonic_time - self._capacity_checked_at > CAPACITY_CHECK_INTERVAL_S:
            self._capacity = max(self._capacity, self._pool.measure_capacity())
            self._capacity_checked_at = monotonic_time
            if len(self._stations) < min(len(self._registry), self._capacity):
                self._select_stations()
                self._assign_site_parameters()

    def _select_stations(self) -> None:
        """Serve the registered stations up to the capacity, those with a position first."""
        registry = self._registry
        station_ids = sorted(registry, key=lambda station_id: not registry[station_id].has_position)[: self._capacity]
        if len(station_ids) < len(registry):
            log.error("only %d of %d stations fit; raise --stations-per-actor", len(station_ids), len(registry))
        self._stations = {station_id: registry[station_id] for station_id in sorted(station_ids)}
        for rule in self._settings.rules:
            if self._stations and not any(map(rule.covers_station, self._stations.values())):
                log.warning("rule %r covers no station: check its structure, roads and stations", rule.name)
        self._rounds.set_stations(self._stations)

    def _assign_site_parameters(self) -> None:
        self._distributor.assign_site_parameters(
            self._transaction,
            self._stations,
            lambda: find_unhealthy_stations(self._store, self._clock.now(), self._settings.stale_after_min),
        )

    def _commit_results(self) -> None:
        """Commit the results together with a heartbeat. Without results, commit a heartbeat only if one is due."""
        is_idle = not (self._rounds.is_busy or self._fault_detection.is_busy)
        is_heartbeat_due = time.time() - self._heartbeat.sent_at > HEARTBEAT_INTERVAL_S
        if not (self._transaction or is_heartbeat_due or (is_idle and self._has_unreported_changes)):
            return
        if is_idle:
            self._has_unreported_changes, self.failure_count = False, 0
        self._heartbeat = Heartbeat(
            sent_at=time.time(),
            processed_revision=self._revision if is_idle else self._heartbeat.processed_revision,
            capacity=self._capacity,
            actor_count=len(self._pool.actors),
            ready_actor_count=sum(actor.is_ready for actor in self._pool.actors.values()),
            pid=os.getpid(),
            failure_count=self.failure_count,
        )
        HEARTBEATS.put(self._transaction, COORDINATOR_NAME, self._heartbeat)
        self._store.commit(self._transaction)
        self._transaction = Transaction()
