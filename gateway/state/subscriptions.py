"""Streams of risk updates. A subscription keeps no queue, only its last sent state, so a slow one delays no other."""

import asyncio
import time
from collections.abc import AsyncGenerator
from typing import NamedTuple

from roadice.errors import LimitError
from roadice.gateway.state.risk_filter import RiskFilter
from roadice.gateway.state.risk_snapshot import StationRisk
from roadice.gateway.state.store_cache import StoreCache

POLL_INTERVAL_S = 0.1
KEEPALIVE_INTERVAL_S = 15


class RiskUpdate(NamedTuple):
    risks: list[StationRisk]  # highest first
    removed_ids: list[str]


class RiskSubscriptions:
    def __init__(self, cache: StoreCache, max_streams: int) -> None:
        self._cache, self._max_streams = cache, max_streams
        self.open_count = 0

    async def stream_updates(self, risk_filter: RiskFilter) -> AsyncGenerator[RiskUpdate]:
        """Yield every risk that matches `risk_filter`, then each change, and an empty update as a keepalive."""
        if self.open_count >= self._max_streams:
            raise LimitError(f"{self._max_streams} streams are open already; close one, or raise ROADICE_MAX_STREAMS")
        self._cache.get_risk_snapshot().validate_filter(risk_filter)
        self.open_count += 1
        try:
            sent_risks: dict[str, StationRisk] = {}
            previous_snapshot, keepalive_deadline = None, 0.0
            while True:
                snapshot, update = self._cache.get_risk_snapshot(), RiskUpdate([], [])
                if snapshot is not previous_snapshot:
                    matching = {risk.station.id: risk for risk in snapshot.select_risks(risk_filter)}
                    changed = [risk for station_id, risk in matching.items() if sent_risks.get(station_id) is not risk]
                    update = RiskUpdate(changed, sorted(sent_risks.keys() - matching.keys()))
                    previous_snapshot, sent_risks = snapshot, matching
                if update.risks or update.removed_ids or time.monotonic() >= keepalive_deadline:
                    yield update
                    keepalive_deadline = time.monotonic() + KEEPALIVE_INTERVAL_S
                await asyncio.sleep(POLL_INTERVAL_S)
        finally:
            self.open_count -= 1
