"""The gateway's in-memory copy of the store, from which queries are served.

Any number of gateways can cache one store. A read of the cache never accesses the store, and expiry is checked on
each read, so levels become UNKNOWN on time even if the store, the fleet and the refresh thread have all failed.
"""

import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any
from zoneinfo import ZoneInfo

from roadice.cluster.settings import Settings
from roadice.cluster.store.interface import ROLLBACK_KEY, Record, Store
from roadice.cluster.store.table import Table
from roadice.cluster.tables.baselines import BASELINE_ASSIGNMENTS, BASELINE_PREDICTIONS
from roadice.cluster.tables.clock import SIMULATED_TIME, Clock
from roadice.cluster.tables.fleet import ACTOR_STARTS, COORDINATOR_NAME, HEARTBEATS, Heartbeat
from roadice.cluster.tables.forecasts import FORECASTS, SCORECARDS
from roadice.cluster.tables.model_registry import (
    CURRENT_VERSION,
    MODEL_VERSIONS,
    SITE_ASSIGNMENTS,
    VERSION_KEY,
    get_model_error,
)
from roadice.cluster.tables.network import NETWORK_PROPERTIES, TIMEZONE_KEY
from roadice.cluster.tables.readings import READING_RANGES
from roadice.cluster.tables.stations import OUTAGES, RETIRED_STATIONS, STATIONS
from roadice.cluster.tables.training_runs import TRAINING_RUNS
from roadice.gateway.periodic_tasks import run_periodically
from roadice.gateway.state.risk_snapshot import RiskSnapshot, compute_station_risk

type RefreshListener = Callable[[RiskSnapshot, list[Record]], None]

REFRESH_INTERVAL_S = 0.02
USAGE_CHECK_INTERVAL_S = 30
CACHED_TABLES: tuple[Table[Any], ...] = (
    STATIONS,
    RETIRED_STATIONS,
    FORECASTS,
    READING_RANGES,
    OUTAGES,
    SCORECARDS,
    BASELINE_ASSIGNMENTS,
    BASELINE_PREDICTIONS,
    HEARTBEATS,
    ACTOR_STARTS,
    TRAINING_RUNS,
    MODEL_VERSIONS,
    CURRENT_VERSION,
    SITE_ASSIGNMENTS,
    NETWORK_PROPERTIES,
)


class StoreCache:
    """`cache[TABLE]` is an immutable mapping: a refresh replaces it and never modifies it."""

    def __init__(self, settings: Settings, store: Store) -> None:
        self._settings, self._store = settings, store
        self._clock = Clock(settings.is_simulation)
        self._tables = {table.kind: table for table in CACHED_TABLES}
        self._values: dict[str, dict[str, Any]] = {kind: {} for kind in self._tables}
        self._revision = 0
        self._snapshot = RiskSnapshot()
        self._refresh_lock = threading.Lock()
        self.refreshed_at = 0.0  # wall-clock time, also in a simulation
        self.store_usage_ratio: float | None = None
        self.model_error = ""  # why this release cannot run the current model version; empty if it can
        # Called on the refreshing thread with each new snapshot and the changed records, before queries see them.
        self.listeners: list[RefreshListener] = []

    def __getitem__[T](self, table: Table[T]) -> Mapping[str, T]:
        return self._values[table.kind]

    def add_table(self, table: Table[Any]) -> None:
        """Cache `table` in addition to `CACHED_TABLES`."""
        with self._refresh_lock:
            self._tables[table.kind] = table
            self._values[table.kind] = table.get_all(self._store)

    def get_current_time(self) -> int:
        """Return the time in seconds since the epoch: the stored time in a simulation, else the wall clock's."""
        return self._clock.now()

    @property
    def timezone_name(self) -> str | None:
        """The network's time zone: the stored one, or the configured one until the gateway has stored it."""
        return self[NETWORK_PROPERTIES].get(TIMEZONE_KEY) or self._settings.network_timezone

    @property
    def zone(self) -> ZoneInfo:
        """The zone in which times are displayed. It can change while the gateway serves."""
        return ZoneInfo(self.timezone_name or "UTC")

    @property
    def heartbeat(self) -> Heartbeat | None:
        return self[HEARTBEATS].get(COORDINATOR_NAME)

    @property
    def model_version(self) -> int:
        """The version that makes the forecasts: 0 for the fallback, also when the current version cannot run."""
        return 0 if self.model_error else self[CURRENT_VERSION].get(VERSION_KEY, 0)

    def get_risk_snapshot(self) -> RiskSnapshot:
        """Return the snapshot that is valid at the current time."""
        return self._snapshot.get_valid_snapshot(self.get_current_time(), self._settings)

    def refresh_from_store(self) -> None:
        """Apply the store's changes since the last refresh, and reassess the risks if a minute has begun."""
        with self._refresh_lock:
            kinds = {*self._tables, SIMULATED_TIME.kind, ROLLBACK_KEY[0]}
            revision, records = self._store.get_changes(kinds, self._revision)
            if self._revision and any(record.kind == ROLLBACK_KEY[0] for record in records):
                revision, records = self._store.get_changes(kinds)
                self._apply_records(records, is_reload=True)
            elif records:
                self._apply_records(records)
            else:
                self._reassess_snapshot()
            self._revision, self.refreshed_at = revision, time.time()

    @contextmanager
    def run_refresh_threads(self) -> Iterator[None]:
        """Load the cache, then refresh it in background threads within the context."""
        self.refresh_from_store()
        self._update_usage_ratio()
        with (
            run_periodically(
                self.refresh_from_store, REFRESH_INTERVAL_S, "refresh the cache, so levels will become UNKNOWN"
            ),
            run_periodically(self._update_usage_ratio, USAGE_CHECK_INTERVAL_S, "read the store's usage"),
        ):
            yield

    def _update_usage_ratio(self) -> None:
        self.store_usage_ratio = self._store.get_usage_ratio()

    def _reassess_snapshot(self) -> None:
        snapshot = self._snapshot.reassess_risks(self.get_current_time(), self._settings)
        if snapshot is not self._snapshot:
            self._notify_listeners(snapshot, [])
            self._snapshot = snapshot

    def _apply_records(self, records: list[Record], *, is_reload: bool = False) -> None:
        """Apply `records` to the cached values. With `is_reload`, they replace all of them."""
        values, changed_keys = dict(self._values), {}
        if is_reload:
            changed_keys = {kind: list(table_values) for kind, table_values in values.items()}
            values = {kind: {} for kind in values}
        for kind in {record.kind for record in records} & self._tables.keys():
            values[kind] = dict(values[kind])
            changed_keys[kind] = changed_keys.get(kind, []) + self._tables[kind].apply_changes(values[kind], records)
        self._clock.apply_changes(records)
        stations, forecasts, now = values[STATIONS.kind], values[FORECASTS.kind], self.get_current_time()
        station_ids = {*changed_keys.get(STATIONS.kind, ()), *changed_keys.get(FORECASTS.kind, ())}
        updated_risks = [
            compute_station_risk(stations[station_id], forecasts.get(station_id), now, self._settings)
            for station_id in station_ids & stations.keys()
        ]
        snapshot = self._snapshot.reassess_risks(now, self._settings, updated_risks, station_ids)
        model_error = self.model_error
        if CURRENT_VERSION.kind in changed_keys:
            model_error = get_model_error(self._store, values[CURRENT_VERSION.kind].get(VERSION_KEY, 0))
        self._notify_listeners(snapshot, records)
        self._snapshot, self._values, self.model_error = snapshot, values, model_error

    def _notify_listeners(self, snapshot: RiskSnapshot, records: list[Record]) -> None:
        for listener in self.listeners:
            listener(snapshot, records)
