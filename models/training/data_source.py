"""The stations and readings that training and backtests use, independent of where they are stored."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from roadice.models.domain.arrays import MINUTE
from roadice.models.domain.readings import QUANTITY_BITS, Readings
from roadice.models.domain.station import Outage, Station, Treatment
from roadice.models.domain.weather import WeatherRun
from roadice.models.features.signals import Signals, derive_signals
from roadice.models.inference.safety_rules import SafetyPolicy
from roadice.models.quality.checks import QUALITY_LOOKBACK_S, clean_readings

_THINNING_INTERVAL_S = 10 * MINUTE

type ReadingLoader = Callable[[str, int, int], Readings]
type WeatherLoader = Callable[[int, int], Sequence[WeatherRun]]


@dataclass(frozen=True)
class TrainingDataSource:
    """A network's stations and their history. It is pickled for worker processes.

    Attributes
    ----------
    stations : sequence of Station
        A "station index" is an index into this sequence.
    load_readings : callable
        `load_readings(station_id, start, end)` returns raw readings in time order, with both ends included.
    outages, treatments : mapping
        Sensor outages and salt treatments, by station id.
    policy : SafetyPolicy
        The safety rules, and the age at which a reading is stale.
    load_weather : callable or None
        `load_weather(start, end)` returns at least the weather runs that a forecast in that period could use.
    """

    stations: Sequence[Station]
    load_readings: ReadingLoader
    outages: Mapping[str, Sequence[Outage]] = field(default_factory=dict)
    treatments: Mapping[str, Sequence[Treatment]] = field(default_factory=dict)
    policy: SafetyPolicy = field(default_factory=SafetyPolicy)
    load_weather: WeatherLoader | None = None

    @cached_property
    def _stations_by_id(self) -> dict[str, Station]:
        return {station.id: station for station in self.stations}

    def load_signals(self, station_id: str, start: int, end: int) -> Signals:
        """Load a station's readings, apply quality control, and derive their signals.

        Parameters
        ----------
        station_id : str
            The id of one of `stations`.
        start, end : int
            The time range, with both ends included. [s since the epoch]

        Returns
        -------
        Signals
            One sample for each reading in the range.
        """
        readings = self.load_readings(station_id, start - QUALITY_LOOKBACK_S, end)
        cleaned = clean_readings(readings, self.outages.get(station_id, ()), self._stations_by_id[station_id])
        return derive_signals(cleaned[cleaned.raw.times.searchsorted(start) :])


@dataclass(frozen=True)
class InMemoryLoader:
    """A `ReadingLoader` over readings that are held in memory, by station id."""

    readings: Mapping[str, Readings]

    def __call__(self, station_id: str, start: int, end: int) -> Readings:
        if station_id not in self.readings:
            return Readings.from_columns()
        return self.readings[station_id].select_time_range(start, end)


@dataclass(frozen=True)
class ThinningLoader:
    """A `ReadingLoader` that thins frequent readings before a time, since quality control costs time for each row.

    In each `_THINNING_INTERVAL_S` it keeps the first row with each set of quantities, so no sensor is lost.
    """

    load_readings: ReadingLoader
    before: int

    def __call__(self, station_id: str, start: int, end: int) -> Readings:
        readings = self.load_readings(station_id, start, end)
        times = readings.times[: readings.times.searchsorted(self.before)]
        if len(times) < 2 or np.median(np.diff(times)) >= _THINNING_INTERVAL_S / 2:
            return readings
        quantity_sets = np.isnan(readings.values[: len(times)]) @ QUANTITY_BITS
        kept = np.unique(times // _THINNING_INTERVAL_S << len(QUANTITY_BITS) | quantity_sets, return_index=True)[1]
        return readings[np.r_[np.sort(kept), len(times) : len(readings)]]


@dataclass(frozen=True)
class TruncatingLoader:
    """A `ReadingLoader` that omits some stations' readings from before they were installed at their present sites."""

    load_readings: ReadingLoader
    installation_times: Mapping[str, int]  # by station id

    def __call__(self, station_id: str, start: int, end: int) -> Readings:
        return self.load_readings(station_id, max(start, self.installation_times.get(station_id, start)), end)


@dataclass(frozen=True)
class InMemoryWeatherLoader:
    """A `WeatherLoader` over runs that are held in memory."""

    runs: Sequence[WeatherRun]

    def __call__(self, start: int, end: int) -> list[WeatherRun]:
        return [run for run in self.runs if run.available_at <= end]
