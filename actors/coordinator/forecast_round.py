"""Forecast rounds. A forecast needs the neighbours' summaries, so a round makes two calls to each actor.

The scheduled stations first load their new data and return their summaries. The coordinator then computes each
station's neighbour context, and the stations forecast.
"""

import logging
from collections.abc import Iterable, Mapping

import numpy as np

from roadice.actors.coordinator.actor_pool import StationActorPool
from roadice.actors.coordinator.model_distributor import ModelDistributor
from roadice.actors.coordinator.weather_distributor import WeatherDistributor
from roadice.actors.station.messages import ForecastRequest, ForecastResult, StationFailure, StationResult
from roadice.cluster.store.interface import Store, Transaction
from roadice.cluster.tables.baselines import BASELINE_HISTORIES, BASELINE_PREDICTIONS
from roadice.cluster.tables.forecasts import FORECASTS, SCORECARDS, SUMMARIES, put_hourly_forecast
from roadice.models.domain.station import Station
from roadice.models.features.neighbour_features import Neighbourhood
from roadice.models.features.neighbour_summary import SUMMARY_SIZE

log = logging.getLogger(__name__)


class ForecastRoundRunner:
    """Tracks the stations that are due, and runs their rounds. A station whose actor is busy stays due."""

    def __init__(self, store: Store, pool: StationActorPool, distributor: ModelDistributor) -> None:
        self._store, self._pool, self._distributor = store, pool, distributor
        self.weather = WeatherDistributor(store)
        self._station_indices: dict[str, int] = {}
        self._neighbourhood = Neighbourhood([])
        self._summaries = np.empty((0, SUMMARY_SIZE))
        self._due_for_update: set[str] = set()
        self._due_for_forecast: set[str] = set()
        self._without_summary: set[str] = set()

    @property
    def is_busy(self) -> bool:
        """Whether a station is due, or an actor has work in progress."""
        return bool(self._due_for_update or self._due_for_forecast) or self._pool.is_busy

    def set_stations(self, stations: Mapping[str, Station]) -> None:
        """Replace the stations that take part, schedule the new ones, and reload the stored summaries."""
        self._due_for_update |= stations.keys() - self._station_indices.keys()
        self._due_for_update &= stations.keys()
        self._due_for_forecast &= stations.keys()
        self._station_indices = {station_id: index for index, station_id in enumerate(stations)}
        self._pool.set_stations(stations.keys())
        self.weather.set_stations(list(stations.values()))
        self._neighbourhood = Neighbourhood(list(stations.values()))
        self._summaries = np.full((len(stations), SUMMARY_SIZE), np.nan)
        self._without_summary = set(stations)
        for station_id, summary in SUMMARIES.get_many(self._store, stations).items():
            if len(summary) == SUMMARY_SIZE:  # another release's summaries may have other fields
                self._summaries[self._station_indices[station_id]] = summary
                self._without_summary.remove(station_id)

    def schedule_stations(self, station_ids: Iterable[str]) -> None:
        """Include `station_ids` in the next round. Unknown ids are ignored."""
        self._due_for_update.update(filter(self._station_indices.__contains__, station_ids))

    def run_round(self, now: int, transaction: Transaction) -> bool:
        """Run a round at `now`, add its results to `transaction`, and return whether any actor was called."""
        self.schedule_stations(self._pool.pop_restarted_station_ids())
        self.schedule_stations(self.weather.update_weather(now))
        update_groups = self._pool.group_by_idle_actor(self._due_for_update)
        for actor, station_ids in update_groups.items():
            self._pool.request_update(actor, now, station_ids)
            self._due_for_update.difference_update(station_ids)
        self._process_results(self._pool.collect_results(update_groups), transaction)

        forecast_groups = self._pool.group_by_idle_actor(self._due_for_forecast)
        indices = [self._station_indices[station_id] for group in forecast_groups.values() for station_id in group]
        contexts = iter(self._neighbourhood.compute_current_context(self._summaries, now, indices) if indices else ())
        distributor = self._distributor
        for actor, station_ids in forecast_groups.items():
            requests = {
                station_id: ForecastRequest(
                    next(contexts),
                    distributor.get_site_assignment(station_id),
                    self.weather.get_point_weather(self._station_indices[station_id]),
                )
                for station_id in station_ids
            }
            self._pool.request_forecasts(actor, now, requests, distributor.version, distributor.model_ref)
            self._due_for_forecast.difference_update(station_ids)
        self._process_results(self._pool.collect_results(forecast_groups), transaction)
        return bool(update_groups or forecast_groups)

    def _process_results(self, results: Iterable[tuple[str, StationResult]], transaction: Transaction) -> None:
        was_incomplete = bool(self._without_summary)
        for station_id, result in results:
            if station_id not in self._station_indices:  # it was removed during the call
                continue
            self._without_summary.discard(station_id)
            match result:
                case StationFailure():
                    fields = {"station": station_id, "traceback": result.traceback}
                    log.error("station %s failed, and will be retried at its next reading", station_id, extra=fields)
                case ForecastResult():
                    put_forecast_result(transaction, station_id, result)
                case summary:
                    self._summaries[self._station_indices[station_id]] = summary
                    SUMMARIES.put(transaction, station_id, summary)
                    self._due_for_forecast.add(station_id)
        if was_incomplete and not self._without_summary:
            # The stations whose actors started first have forecast without the summaries of the others.
            self.schedule_stations(self._station_indices.keys() - self._due_for_forecast)


def put_forecast_result(transaction: Transaction, station_id: str, result: ForecastResult) -> None:
    """Add the records of `result` to `transaction`, without decoding them."""
    FORECASTS.put_encoded(transaction, station_id, result.forecast)
    if result.scorecard:
        put_hourly_forecast(transaction, station_id, result.issued_at, result.forecast)
        SCORECARDS.put_encoded(transaction, station_id, result.scorecard)
    if result.baselines:
        BASELINE_PREDICTIONS.put_encoded(transaction, station_id, result.baselines.predictions)
        if result.baselines.history is not None:
            BASELINE_HISTORIES.put_encoded(transaction, station_id, result.baselines.history)
