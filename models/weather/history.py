"""The weather at one position as it was known at each of many issue times, for training and backtests."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from roadice.models.domain.arrays import HOUR, Floats, Timestamps
from roadice.models.domain.weather import PointWeather, WeatherRun, WeatherRunId, WeatherVariable
from roadice.models.weather.sampling import NearestPoints, Positions, find_nearest_points, limit_dew_point, sample_run
from roadice.models.weather.timeline import FUTURE_HOURS, MAX_RUN_AGE_S, PAST_HOURS, STALE_AFTER_S, sort_runs


@dataclass(frozen=True, eq=False)
class WeatherHistory:
    """One position's weather for each issue time. The attributes are those of NetworkWeather, by issue time.

    Attributes
    ----------
    runs
        One for each issue time; None where no current run forecasts the air temperature.
    starts
        Shape [issue]: the first valid time of each series.
    values
        Shape [issue, WeatherVariable, past_hours + 1 + FUTURE_HOURS].
    """

    runs: tuple[WeatherRunId | None, ...]
    starts: Timestamps
    values: Floats

    def get_point(self, index: int) -> PointWeather | None:
        """Return the series of the issue time at `index`, or None if it has no run."""
        run = self.runs[index]
        return None if run is None else PointWeather(run, int(self.starts[index]), self.values[index])


def build_weather_history(
    runs: Iterable[WeatherRun], position: Positions, issue_times: Timestamps, past_hours: int = PAST_HOURS
) -> WeatherHistory:
    """Compute what `WeatherTimeline.get_weather` gives for each issue time, in one pass over the runs.

    Each run is written over one long series when it becomes available, and each issue time copies its window from the
    series as it then stands. No issue time can therefore see a run before its `available_at`.

    Parameters
    ----------
    runs
        Runs of any sources, in any order.
    position
        One position.
    issue_times
        Shape [issue], in seconds since 1970, in any order. The result takes 4 kB for each.
    past_hours
        Hours before the issue hour with which each series starts, at most PAST_HOURS.

    Returns
    -------
    WeatherHistory
    """
    starts = (issue_times // HOUR - past_hours) * HOUR
    hour_offsets = np.arange(past_hours + 1 + FUTURE_HOURS)
    values = np.full((len(issue_times), len(WeatherVariable), len(hour_offsets)), np.nan, dtype=np.float32)
    if not len(issue_times):
        return WeatherHistory((), starts, values)
    earliest, latest = int(issue_times.min()), int(issue_times.max())
    ranked = sort_runs(run for run in runs if earliest - MAX_RUN_AGE_S <= run.id.run_at and run.available_at <= latest)
    ranks = np.full(values.shape, -1, dtype=np.int32)  # into `ranked`: the run behind each value
    series = _MergedSeries(position, int(starts.min()), int(starts.max() - starts.min()) // HOUR + len(hour_offsets))
    arrivals = sorted((max(run.available_at, run.id.run_at), rank) for rank, run in enumerate(ranked))
    order = np.argsort(issue_times)
    boundaries = np.searchsorted(issue_times[order], [arrived_at for arrived_at, _ in arrivals])
    for (_, rank), issues in zip(arrivals, np.split(order, boundaries)[1:], strict=True):
        series.add_run(ranked[rank], rank)
        hours = (starts[issues, None] - series.start) // HOUR + hour_offsets
        values[issues], ranks[issues] = series.values[:, hours].swapaxes(0, 1), series.ranks[:, hours].swapaxes(0, 1)

    # Each value is from the newest run that has one, so if that run is too old, all the others are.
    run_times = [run.id.run_at for run in ranked]
    is_future = hour_offsets > past_hours
    min_ranks = np.searchsorted(run_times, issue_times[:, None] - [MAX_RUN_AGE_S, STALE_AFTER_S]).astype(np.int32)
    is_unusable = ranks < min_ranks[:, None, is_future.astype(np.intp)]
    values[is_unusable], ranks[is_unusable] = np.nan, -1
    newest_ranks = ranks[:, WeatherVariable.AIR_TEMP_C, is_future].max(axis=1)
    values[newest_ranks < 0] = np.nan
    limit_dew_point(values)
    is_simulated_run = np.array([*(run.id.simulated for run in ranked), False])
    is_simulated = (is_simulated_run[ranks] & ~np.isnan(values)).any(axis=(1, 2))
    run_ids = [(run.id, replace(run.id, simulated=True)) for run in ranked]
    choices = zip(newest_ranks.tolist(), is_simulated.tolist(), strict=True)
    return WeatherHistory(tuple(None if rank < 0 else run_ids[rank][label] for rank, label in choices), starts, values)


class _MergedSeries:
    """Values [WeatherVariable, hour] at one position, each from the highest-ranked run so far that has one."""

    def __init__(self, position: Positions, start: int, hour_count: int) -> None:
        self._position, self.start = position, start
        self.values = np.full((len(WeatherVariable), hour_count), np.nan, dtype=np.float32)
        self.ranks = np.full(self.values.shape, -1, dtype=np.int32)
        self._nearest_points: dict[bytes, NearestPoints] = {}

    def add_run(self, run: WeatherRun, rank: int) -> None:
        offset = (run.start - self.start) // HOUR
        first, last = max(offset, 0), min(offset + run.values.shape[2], self.values.shape[1])
        if first >= last:
            return
        point_set = run.latitude.tobytes() + run.longitude.tobytes()
        if point_set not in self._nearest_points:
            self._nearest_points[point_set] = find_nearest_points(run.latitude, run.longitude, self._position)
        sample = sample_run(run, self._position, self._nearest_points[point_set])[0, :, first - offset : last - offset]
        is_written = ~np.isnan(sample)
        # The phase belongs to the precipitation of its own run.
        is_written[WeatherVariable.SNOW_FRACTION] |= is_written[WeatherVariable.PRECIPITATION_MM_H]
        is_written &= self.ranks[:, first:last] < rank
        np.copyto(self.values[:, first:last], sample, where=is_written)
        self.ranks[:, first:last][is_written] = rank
