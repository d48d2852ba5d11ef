"""Follows the stored weather runs, and gives each station the series that is known at the current time."""

from collections.abc import Sequence

import numpy as np

from roadice.cluster.store.interface import Record, Store
from roadice.cluster.tables.weather.runs import RunFollower
from roadice.models.domain.station import Station
from roadice.models.domain.weather import PointWeather
from roadice.models.weather.sampling import Positions
from roadice.models.weather.timeline import NetworkWeather, WeatherTimeline


class WeatherDistributor:
    """The weather at the stations that take part in rounds, by their index."""

    def __init__(self, store: Store) -> None:
        self._follower = RunFollower(store)
        self.set_stations([])

    def set_stations(self, stations: Sequence[Station]) -> None:
        """Replace the stations."""
        self._station_ids = [station.id for station in stations]
        self._timeline = WeatherTimeline([], Positions.from_stations(stations))
        self._weather: NetworkWeather | None = None
        self._updated_at: int | None = None

    def apply_changes(self, records: Sequence[Record]) -> None:
        """Note the runs that `records` add, correct or delete."""
        if self._follower.apply_changes(records):
            self._updated_at = None

    def update_weather(self, now: int) -> list[str]:
        """Advance to `now`, and return the stations for which a run has arrived, changed or become stale."""
        if now == self._updated_at:
            return []
        self._timeline.replace_runs(self._follower.get_runs(now))
        previous, weather = self._weather, self._timeline.get_weather(now)
        self._weather, self._updated_at = weather, now
        if previous is weather:
            return []
        if previous is None:
            return [station_id for station_id, run in zip(self._station_ids, weather.runs, strict=True) if run]
        is_same = (weather.values == previous.values) | (np.isnan(weather.values) & np.isnan(previous.values))
        comparisons = zip(self._station_ids, is_same.all(axis=(1, 2)), weather.runs, previous.runs, strict=True)
        return [station_id for station_id, is_equal, run, old_run in comparisons if not is_equal or run != old_run]

    def get_point_weather(self, station_index: int) -> PointWeather | None:
        """Return a station's series as of the last update, or None if no fresh run reaches it."""
        return self._weather.get_point(station_index) if self._weather else None
