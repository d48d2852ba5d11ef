"""Gathers a plan's inputs: the sections' forecasts, the logged runs, observed precipitation and response times."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from roadice.cluster.tables.alerting.runs import read_runs
from roadice.cluster.tables.alerts import RESPONSE_TIMES, ROAD_ALERTS
from roadice.cluster.tables.readings import load_many_readings
from roadice.gateway.alerts.run_request import MAX_CLOCK_SKEW_S
from roadice.gateway.roads.section_service import SectionService
from roadice.models.domain.arrays import MINUTE, Timestamps
from roadice.models.domain.readings import Precipitation, Quantity
from roadice.models.domain.stretch import MAX_CHAINAGE_KM, Stretch
from roadice.models.planning.assessment import PlanningInput
from roadice.models.planning.dosing.conditions import MIN_PRECIPITATION_MM
from roadice.models.planning.dosing.past_runs import MAX_RUN_AGE_S, PastRun
from roadice.models.planning.layout import find_covered_rows
from roadice.models.planning.section_input import select_hourly_forecast
from roadice.models.roads.section_forecasts import SectionForecasts

if TYPE_CHECKING:
    from roadice.gateway.application import Gateway


class PlanInputSource:
    """Not thread-safe. Its result is immutable, and keeps its identity for a minute unless an input changes."""

    def __init__(self, gateway: Gateway, threshold: float) -> None:
        self._store, self._cache, self._threshold = gateway.store, gateway.cache, threshold
        self._alert_service, self._sections = gateway.alert_service, gateway.get_component(SectionService)
        self._inputs: PlanningInput | None = None
        self._sources: tuple[object, ...] = ()

    def get_inputs(self) -> PlanningInput:
        """Return the present inputs."""
        # Logging or withdrawing a run replaces the cached ROAD_ALERTS.
        forecasts = self._sections.get_recent_forecasts()
        sources = forecasts, self._cache[ROAD_ALERTS], self._cache[RESPONSE_TIMES]
        now = self._cache.get_current_time()
        is_current = self._inputs is not None and self._inputs.now // MINUTE == now // MINUTE
        if self._inputs is None or not is_current or list(map(id, sources)) != list(map(id, self._sources)):
            self._inputs, self._sources = self._build_inputs(forecasts, now), sources
        return self._inputs

    def _build_inputs(self, forecasts: SectionForecasts, now: int) -> PlanningInput:
        runs = self._read_past_runs(now)
        roads = (road.name for road in forecasts.table.roads)
        return PlanningInput(
            now=now,
            sections=forecasts.table,
            forecast=select_hourly_forecast(forecasts, now, self._threshold),
            threshold=self._threshold,
            precipitation_at=self._read_precipitation_times(forecasts, runs, now),
            response_s={road: self._alert_service.get_response_min(road) * MINUTE for road in roads},
            runs=runs,
        )

    def _read_past_runs(self, now: int) -> list[PastRun]:
        return [
            PastRun(
                Stretch(run.road, run.direction, *np.clip(run.range_km, -MAX_CHAINAGE_KM, MAX_CHAINAGE_KM).tolist()),
                run.start,
                run.material,
                run.rate_g_m2,
                has_failed=run.cut_short_at is not None,
            )
            for run in read_runs(self._store, now - MAX_RUN_AGE_S, now + MAX_CLOCK_SKEW_S)
            if run.has_kilometres
        ]

    def _read_precipitation_times(self, forecasts: SectionForecasts, runs: Sequence[PastRun], now: int) -> Timestamps:
        """Return when each treated section's nearest station last reported precipitation, and 0 for the others."""
        # The last element is for station index -1.
        times: Timestamps = np.zeros(len(forecasts.station_ids) + 1, dtype=np.int64)
        if runs:
            rows = np.concatenate([find_covered_rows(forecasts.table, run.stretch) for run in runs])
            indices = [index for index in np.unique(forecasts.station_index[rows]).tolist() if index >= 0]
            period = min(run.start for run in runs), now
            readings = load_many_readings(self._store, {forecasts.station_ids[index]: period for index in indices})
            for index in indices:
                station = readings[forecasts.station_ids[index]]
                is_falling = station.values[:, Quantity.PRECIP_TYPE] >= Precipitation.UNSPECIFIED
                is_falling |= station.values[:, Quantity.PRECIP_MM_H] >= MIN_PRECIPITATION_MM
                times[index] = station.times[is_falling].max(initial=0)
        return times[forecasts.station_index]
