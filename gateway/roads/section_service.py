"""Keeps the sections and their forecasts in step with a gateway's cache."""

import math
import threading
import time
from collections.abc import Mapping
from typing import TYPE_CHECKING

from roadice.cluster.tables.forecasts import FORECASTS
from roadice.cluster.tables.roads.network import ROADS
from roadice.cluster.tables.stations import STATIONS
from roadice.gateway.roads.section_snapshot import SectionSnapshot
from roadice.models.domain.forecast import Forecast
from roadice.models.domain.station import Station
from roadice.models.roads.forecasting import compute_section_forecasts
from roadice.models.roads.network import Road
from roadice.models.roads.section_forecasts import SectionForecasts
from roadice.models.roads.section_table import SectionTable
from roadice.models.roads.sectioning import build_section_table

if TYPE_CHECKING:
    from roadice.gateway.application import Gateway

# Station forecasts can change many times a second. If a batch takes longer than this, queries reuse its result for
# a multiple of its duration, which bounds the share of a core that sections take.
MIN_THROTTLED_DURATION_S = 0.1
REUSE_FACTOR = 4


class SectionService:
    """A gateway component. Its results are immutable and are replaced when they change, so compare them by identity."""

    def __init__(self, gateway: Gateway) -> None:
        self._cache, self._settings = gateway.cache, gateway.settings
        self._cache.add_table(ROADS)
        self._lock = threading.RLock()
        self._table: SectionTable | None = None
        self._forecasts: SectionForecasts | None = None
        # The cached mappings from which the results were computed.
        self._roads: Mapping[str, Road] = {}
        self._stations: Mapping[str, Station] = {}
        self._station_forecasts: Mapping[str, Forecast] = {}
        self._valid_until = 0.0  # when the first of those forecasts expires
        self._reusable_until = 0.0  # on the monotonic clock
        self._snapshot: SectionSnapshot | None = None

    def get_table(self) -> SectionTable:
        """Return the sections of the cached roads and stations. This blocks while they are cut again."""
        with self._lock:
            roads, stations = self._cache[ROADS], self._cache[STATIONS]
            if self._table is None or roads is not self._roads or stations is not self._stations:
                self._table = build_section_table(roads.values(), stations.values())
                self._roads, self._stations = roads, stations
            return self._table

    def get_forecasts(self) -> SectionForecasts:
        """Return the forecasts that follow from the cache. This blocks while they are computed again."""
        with self._lock:
            table, forecasts, now = self.get_table(), self._cache[FORECASTS], self._cache.get_current_time()
            is_changed = forecasts is not self._station_forecasts or now >= self._valid_until
            if self._forecasts is None or self._forecasts.table is not table or is_changed:
                stale_after_min, started_at = self._settings.stale_after_min, time.thread_time()
                self._forecasts = compute_section_forecasts(
                    table,
                    self._stations.values(),
                    forecasts,
                    now,
                    stale_after_min=stale_after_min,
                    max_distance_km=self._settings.max_station_distance_km,
                )
                expiry_times = (forecast.get_expiry_time(stale_after_min) for forecast in forecasts.values())
                self._valid_until = min((expiry for expiry in expiry_times if expiry > now), default=math.inf)
                self._station_forecasts = forecasts
                duration_s = time.thread_time() - started_at
                if duration_s >= MIN_THROTTLED_DURATION_S:
                    self._reusable_until = time.monotonic() + REUSE_FACTOR * duration_s
            return self._forecasts

    def get_recent_forecasts(self) -> SectionForecasts:
        """Return `get_forecasts()` or, in a large network, its result of up to a few seconds ago."""
        forecasts = self._forecasts
        return forecasts if forecasts and self._is_reusable(forecasts) else self.get_forecasts()

    def find_snapshot(self) -> SectionSnapshot | None:
        """Return the result of `get_snapshot` if it needs no computation. This never blocks."""
        snapshot = self._snapshot
        is_valid = snapshot and snapshot.is_valid_at(self._cache.get_current_time())
        return snapshot if snapshot and is_valid and self._is_reusable(snapshot.forecasts) else None

    def get_snapshot(self) -> SectionSnapshot:
        """Return the present levels of the recent forecasts."""
        if snapshot := self.find_snapshot():
            return snapshot
        with self._lock:
            if not (snapshot := self.find_snapshot()):
                forecasts, now = self.get_recent_forecasts(), self._cache.get_current_time()
                snapshot = self._snapshot = SectionSnapshot(forecasts, now, self._settings.threshold)
            return snapshot

    def _is_reusable(self, forecasts: SectionForecasts) -> bool:
        cache = self._cache
        if forecasts is not self._forecasts or forecasts.table is not self._table:
            return False
        if cache[ROADS] is not self._roads or cache[STATIONS] is not self._stations:
            return False
        is_unchanged = cache[FORECASTS] is self._station_forecasts and cache.get_current_time() < self._valid_until
        return is_unchanged or time.monotonic() < self._reusable_until
