"""The counters and histograms that a gateway updates as it serves requests and stores readings."""

import time

import numpy as np
from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector

from roadice.cluster.store.interface import Record
from roadice.cluster.tables.forecasts import FORECASTS
from roadice.cluster.tables.readings import READING_RANGES, ReadingTimeRange
from roadice.gateway.services.ingestion import IngestResult, RejectionReason
from roadice.gateway.state.risk_snapshot import RiskSnapshot
from roadice.gateway.state.store_cache import StoreCache

LATENCY_BUCKETS_S = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)
DELAY_BUCKETS_S = (0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300)


class GatewayMetrics:
    """The instruments of one gateway. Collectors may be added to `registry`."""

    def __init__(self, cache: StoreCache) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.request_counter = Counter(
            "roadice_requests", "Requests, by status code.", ["method", "code"], registry=registry
        )
        self.latency_histogram = Histogram(
            "roadice_request_seconds",
            "Request latency.",
            ["method"],
            buckets=LATENCY_BUCKETS_S,
            registry=registry,
        )
        self._accepted_counter = Counter(
            "roadice_readings_accepted", "Readings stored by this gateway.", registry=registry
        )
        rejected_counter = Counter("roadice_readings_rejected", "Rejected readings.", ["reason"], registry=registry)
        self._rejected_counters = {reason: rejected_counter.labels(reason.name.lower()) for reason in RejectionReason}
        self._delay_histogram = Histogram(
            "roadice_forecast_delay_seconds",
            "Time from storing a station's readings until this gateway serves its next forecast.",
            buckets=DELAY_BUCKETS_S,
            registry=registry,
        )
        self._started_at = time.time()
        self._pending_since: dict[str, float] = {}  # by station id: when the first reading without a forecast arrived
        self._time_ranges: dict[str, ReadingTimeRange] = {}
        cache.listeners.append(self._observe_forecast_delays)

    def count_readings(self, result: IngestResult) -> None:
        counts = np.bincount(result.rejection_reasons, minlength=len(RejectionReason) + 1).tolist()
        self._accepted_counter.inc(counts[0])
        for reason, counter in self._rejected_counters.items():
            counter.inc(counts[reason])

    def _observe_forecast_delays(self, snapshot: RiskSnapshot, records: list[Record]) -> None:
        for record in records:
            if record.kind == READING_RANGES.kind:
                for station_id in READING_RANGES.apply_changes(self._time_ranges, [record]):
                    received_at = self._time_ranges[station_id].received_at
                    if station_id in snapshot.risks and received_at > self._started_at:
                        self._pending_since.setdefault(station_id, received_at)
            elif record.kind == FORECASTS.kind and record.key in self._pending_since:
                self._delay_histogram.observe(time.time() - self._pending_since.pop(record.key))
