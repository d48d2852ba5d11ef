"""The Prometheus collector for the fleet. It reads the cache at each scrape, so it is as current as a query."""

import math
import time
from collections import Counter
from collections.abc import Iterator

from prometheus_client.core import CounterMetricFamily, Metric
from prometheus_client.registry import Collector

from roadice.cluster.tables.fleet import ACTOR_STARTS
from roadice.cluster.tables.model_registry import MODEL_VERSIONS
from roadice.cluster.tables.readings import READING_RANGES
from roadice.cluster.tables.stations import STATIONS
from roadice.cluster.tables.training_runs import TRAINING_RUNS, RunState
from roadice.gateway.metrics.gauges import build_enum_gauge, build_gauge, build_scalar_gauge
from roadice.gateway.services.scorecards import get_scorecard, get_station_scorecards
from roadice.gateway.state.store_cache import StoreCache
from roadice.gateway.state.subscriptions import RiskSubscriptions
from roadice.models.domain.forecast import Basis, Event
from roadice.models.domain.health import Health
from roadice.models.domain.risk_level import Level
from roadice.models.domain.station import Fault
from roadice.models.scorecard import SCORED_LEADS_MIN
from roadice.models.training.schedule import TrainingTask

# Station errors are exported at one lead only, since each lead adds two series for every station.
STATION_ERROR_LEAD_INDEX = SCORED_LEADS_MIN.index(180)


class FleetMetrics(Collector):
    def __init__(self, cache: StoreCache, subscriptions: RiskSubscriptions) -> None:
        self._cache, self._subscriptions = cache, subscriptions

    def collect(self) -> Iterator[Metric]:
        yield from self._collect_station_metrics()
        yield from self._collect_actor_metrics()
        yield from self._collect_store_metrics()
        yield from self._collect_training_metrics()
        yield from self._collect_score_metrics()

    def _collect_station_metrics(self) -> Iterator[Metric]:
        cache = self._cache
        now, risks = cache.get_current_time(), cache.get_risk_snapshot().risks.values()
        forecasts = [risk.forecast for risk in risks if risk.forecast]
        levels = (risk.level for risk in risks)
        yield build_enum_gauge("stations_by_level", "Stations at each risk level.", "level", Level, levels)
        health_states = (risk.health for risk in risks)
        yield build_enum_gauge("stations_by_health", "Stations in each health state.", "health", Health, health_states)
        bases = (forecast.basis for forecast in forecasts)
        yield build_enum_gauge("stations_by_basis", "Stations with each forecast basis.", "basis", Basis, bases)
        faults = (fault for forecast in forecasts for _, fault in forecast.sensors_out)
        yield build_enum_gauge("sensors_out", "Excluded sensors, by fault.", "fault", Fault, faults)
        time_ranges = cache[READING_RANGES]
        ages_s = {
            (station_id,): max(0, now - time_ranges[station_id].last_timestamp)
            for station_id in cache[STATIONS]
            if station_id in time_ranges
        }
        yield build_gauge("data_age_seconds", "Age of each station's latest reading.", ["station"], ages_s)
        yield build_scalar_gauge("streams_open", "Open streams of risk updates.", self._subscriptions.open_count)

    def _collect_actor_metrics(self) -> Iterator[Metric]:
        heartbeat = self._cache.heartbeat
        restart_count = sum(start.restart_count for start in self._cache[ACTOR_STARTS].values())
        yield CounterMetricFamily("roadice_actor_restarts", "Restarts of station actors.", restart_count)
        actor_count = heartbeat.actor_count if heartbeat else None
        yield build_scalar_gauge("actors", "Desired number of station actors.", actor_count)
        ready_count = heartbeat.ready_actor_count if heartbeat else None
        yield build_scalar_gauge("actors_ready", "Station actors that respond.", ready_count)
        age_s = time.time() - heartbeat.sent_at if heartbeat else math.inf
        yield build_scalar_gauge("coordinator_age_seconds", "Time since the coordinator's last heartbeat.", age_s)
        failure_count = heartbeat.failure_count if heartbeat else None
        yield build_scalar_gauge("coordinator_failures", "Consecutive restarts of the coordinator.", failure_count)

    def _collect_store_metrics(self) -> Iterator[Metric]:
        age_s, usage_ratio = time.time() - self._cache.refreshed_at, self._cache.store_usage_ratio
        yield build_scalar_gauge("store_age_seconds", "Time since this gateway read the store.", age_s)
        yield build_scalar_gauge("store_used_share", "Used fraction of Redis maxmemory or SQLite's disk.", usage_ratio)

    def _collect_training_metrics(self) -> Iterator[Metric]:
        cache = self._cache
        runs = cache[TRAINING_RUNS].values()
        counts = Counter((run.task, run.state) for run in runs)
        finished_runs = CounterMetricFamily(
            "roadice_training_runs", "Finished training runs.", labels=["task", "state"]
        )
        for task in TrainingTask:
            for state in (RunState.SUCCEEDED, RunState.FAILED):
                finished_runs.add_metric([task, state], counts[task, state])
        yield finished_runs
        yield build_scalar_gauge("training_active", "Runs queued or running.", sum(run.is_active for run in runs))
        yield build_scalar_gauge("model_version", "The serving model version; 0 is the fallback.", cache.model_version)
        is_unusable = bool(cache.model_error)
        yield build_scalar_gauge("model_unusable", "1 if the stored current model cannot run.", int(is_unusable))
        version = cache[MODEL_VERSIONS].get(str(cache.model_version))
        age_s = cache.get_current_time() - version.card.trained_at if version else None
        yield build_scalar_gauge("model_age_seconds", "Time since the current model was trained.", age_s)

    def _collect_score_metrics(self) -> Iterator[Metric]:
        card = get_scorecard(self._cache)
        lead_labels = list(enumerate(map(str, SCORED_LEADS_MIN)))
        errors_c = {
            (forecaster, lead): values[index]
            for forecaster, values in (("model", card.mae_c), ("persistence", card.persistence_mae_c))
            for index, lead in lead_labels
        }
        yield build_gauge(
            "temperature_error_celsius", "Last week's mean absolute error.", ["forecaster", "lead_min"], errors_c
        )
        coverages = {(lead,): card.interval_coverage[index] for index, lead in lead_labels}
        yield build_gauge("band_share", "Last week's coverage of the 80% prediction interval.", ["lead_min"], coverages)
        brier_scores = {
            (forecaster, event.name.lower(), lead): values[event, index]
            for forecaster, values in (("model", card.brier), ("persistence", card.persistence_brier))
            for event in Event
            for index, lead in lead_labels
        }
        yield build_gauge(
            "brier_score", "Last week's Brier score of onsets.", ["forecaster", "event", "lead_min"], brier_scores
        )
        station_errors_c = {
            (forecaster, station_id): values[STATION_ERROR_LEAD_INDEX]
            for station_id, station_card in get_station_scorecards(self._cache).items()
            for forecaster, values in (("model", station_card.mae_c), ("persistence", station_card.persistence_mae_c))
        }
        yield build_gauge(
            "station_error_celsius", "Last week's 3-hour error.", ["forecaster", "station"], station_errors_c
        )
