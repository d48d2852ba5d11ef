"""The weather at fixed positions as it was known at any issue time."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from roadice.models.domain.arrays import HOUR, Floats
from roadice.models.domain.weather import PointWeather, WeatherRun, WeatherRunId, WeatherVariable
from roadice.models.weather.sampling import NearestPoints, Positions, find_nearest_points, limit_dew_point, sample_run

PAST_HOURS = 72  # for the spin-up of the heat balance
FUTURE_HOURS = 49  # 48 hours from any time within the issue hour
# A run is stale this long after `run_at`. Empirical: a twice-daily model that arrives up to 12 hours late never is.
STALE_AFTER_S = 24 * HOUR
# A stale run still describes the past hours. A run older than this is not used at all.
MAX_RUN_AGE_S = STALE_AFTER_S + PAST_HOURS * HOUR

_MAX_CACHED_SAMPLE_BYTES = 128 << 20
_MAX_CACHED_SAMPLES = 64
_MAX_CACHED_POINT_SETS = 8


@dataclass(frozen=True, eq=False)
class NetworkWeather:
    """The weather at many positions, as it was known at one issue time.

    Attributes
    ----------
    runs
        For each position, the newest run that forecasts its air temperature, or None if no current run does. It is
        marked as simulated if any of the position's values is.
    start
        The first valid time: `past_hours` before the start of the issue hour.
    values
        Shape [position, WeatherVariable, past_hours + 1 + FUTURE_HOURS], read-only. NaN where no run has a value, and
        throughout for a position without a run.
    """

    runs: tuple[WeatherRunId | None, ...]
    start: int
    values: Floats

    def get_point(self, index: int) -> PointWeather | None:
        """Return the series of the position at `index`, or None if it has no run."""
        run = self.runs[index]
        return None if run is None else PointWeather(run, self.start, self.values[index])


class WeatherTimeline:
    """Chooses and merges runs for fixed positions. No method reveals a run before its `available_at`.

    Samples are cached, so calls in order of time are cheap. It is not thread-safe.

    Parameters
    ----------
    runs
        Runs of any sources, in any order.
    positions
        Where weather is needed.
    past_hours
        Hours before the issue hour with which each series starts, at most PAST_HOURS.
    """

    def __init__(self, runs: Iterable[WeatherRun], positions: Positions, past_hours: int = PAST_HOURS) -> None:
        self._positions, self._past_hours = positions, past_hours
        self._nearest_points: dict[bytes, NearestPoints] = {}
        self._samples: dict[WeatherRun, Floats] = {}
        self._latest: tuple[object, NetworkWeather] | None = None
        self.replace_runs(runs)

    def replace_runs(self, runs: Iterable[WeatherRun]) -> None:
        """Use `runs` from now on, keeping the samples of those that were already present."""
        self._runs = sort_runs(runs)
        self._run_times = [run.id.run_at for run in self._runs]
        self._samples = {run: self._samples[run] for run in self._runs if run in self._samples}

    def get_weather(self, issued_at: int) -> NetworkWeather:
        """Return the weather that was known at an issue time.

        Each value comes from the newest run that has it. A stale run supplies only hours up to the issue time.

        Parameters
        ----------
        issued_at
            In seconds since 1970.

        Returns
        -------
        NetworkWeather
            The same object as in the previous call if neither the hour nor the usable runs have changed.
        """
        first, last = bisect_left(self._run_times, issued_at - MAX_RUN_AGE_S), bisect_right(self._run_times, issued_at)
        usable_runs = [
            (run, issued_at - run.id.run_at > STALE_AFTER_S)
            for run in reversed(self._runs[first:last])
            if run.available_at <= issued_at
        ]
        start = (issued_at // HOUR - self._past_hours) * HOUR
        if self._latest is None or self._latest[0] != (start, usable_runs):
            self._latest = (start, usable_runs), self._merge_runs(usable_runs, start)
        return self._latest[1]

    def _merge_runs(self, usable_runs: list[tuple[WeatherRun, bool]], start: int) -> NetworkWeather:
        """Merge runs, given newest first with whether each is stale."""
        position_count, first_future_hour = len(self._positions), self._past_hours + 1
        values = np.full((position_count, len(WeatherVariable), first_future_hour + FUTURE_HOURS), np.nan, np.float32)
        run_indices, is_simulated = np.full(position_count, -1), np.zeros(position_count, dtype=bool)
        for run_index, (run, is_stale) in enumerate(usable_runs):
            offset = (run.start - start) // HOUR
            first = max(offset, 0)
            last = min(offset + run.values.shape[2], first_future_hour if is_stale else values.shape[2])
            if first >= last:
                continue
            target, run_hours = values[:, :, first:last], slice(first - offset, last - offset)
            is_filled = np.isnan(target)
            is_supplied = ~np.isnan(run.values[:, :, run_hours]).all(axis=0)
            # The phase belongs to the precipitation of its own run.
            is_filled[:, WeatherVariable.SNOW_FRACTION] &= is_filled[:, WeatherVariable.PRECIPITATION_MM_H]
            if not (is_filled.any(axis=0) & is_supplied).any():
                continue
            sample = self._get_sample(run)[:, :, run_hours]
            is_filled &= ~np.isnan(sample)
            np.copyto(target, sample, where=is_filled)
            is_forecast = is_filled[:, WeatherVariable.AIR_TEMP_C, max(first_future_hour - first, 0) :].any(axis=1)
            run_indices[is_forecast & (run_indices < 0)] = run_index
            if run.id.simulated:
                is_simulated |= is_filled.any(axis=(1, 2))
        limit_dew_point(values)
        values[run_indices < 0] = np.nan
        values.flags.writeable = False
        run_ids = [(run.id, replace(run.id, simulated=True)) for run, _ in usable_runs]
        choices = zip(run_indices.tolist(), is_simulated.tolist(), strict=True)
        return NetworkWeather(tuple(None if i < 0 else run_ids[i][label] for i, label in choices), start, values)

    def _get_sample(self, run: WeatherRun) -> Floats:
        if run not in self._samples:
            point_set = run.latitude.tobytes() + run.longitude.tobytes()
            if point_set not in self._nearest_points:
                _evict_oldest(self._nearest_points, _MAX_CACHED_POINT_SETS)
                self._nearest_points[point_set] = find_nearest_points(run.latitude, run.longitude, self._positions)
            sample = sample_run(run, self._positions, self._nearest_points[point_set])
            _evict_oldest(self._samples, min(_MAX_CACHED_SAMPLES, _MAX_CACHED_SAMPLE_BYTES // (sample.nbytes + 1)))
            self._samples[run] = sample
        return self._samples[run]


def sort_runs(runs: Iterable[WeatherRun]) -> list[WeatherRun]:
    """Sort runs by precedence.

    Parameters
    ----------
    runs
        Runs of any sources.

    Returns
    -------
    list of WeatherRun
        The one whose values override all others is last.
    """
    return sorted(runs, key=lambda run: (run.id.run_at, run.available_at, run.id.source))


def _evict_oldest[K, V](cache: dict[K, V], capacity: int) -> None:
    """Remove the earliest entries of `cache` until one more fits within `capacity`."""
    while cache and len(cache) >= capacity:
        del cache[next(iter(cache))]
