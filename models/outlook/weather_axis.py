"""Put the weather runs on the time axis of the heat balance, and find how far they reach."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from roadice.models.domain.arrays import HOUR, Doubles, Floats, Indices, Timestamps
from roadice.models.domain.horizon import DEFAULT_HORIZON, LONG_HORIZON
from roadice.models.domain.weather import PointWeather, WeatherVariable
from roadice.models.physics.timeline import FUTURE, MAX_RUN_DELAY_H, OFFSETS_S

SHORT_HOUR_COUNT, LONG_HOUR_COUNT = DEFAULT_HORIZON.end_min // 60, LONG_HORIZON.end_min // 60
MIN_COVERED_HOURS = 6  # a run that ends sooner is not used


class WeatherSeries(NamedTuple):
    """The hourly weather that was known at each of some issue times."""

    starts: Timestamps  # [row]: the first valid time
    values: Floats  # [row, WeatherVariable, hour]; NaN where missing

    @classmethod
    def from_points(cls, points: Sequence[PointWeather]) -> Self:
        """Stack the weather of some positions.

        Parameters
        ----------
        points : sequence of PointWeather
            At least one, all of one length.

        Returns
        -------
        WeatherSeries
        """
        return cls(np.array([point.start for point in points]), np.array([point.values for point in points]))

    def select_rows(self, rows: slice | Indices) -> WeatherSeries:
        """Return the series of some of the issue times."""
        return WeatherSeries(self.starts[rows], self.values[rows])


def count_covered_hours(weather: WeatherSeries, timestamps: Timestamps) -> Indices:
    """Count the whole hours after each issue time for which the air temperature is forecast without a gap.

    Parameters
    ----------
    weather : WeatherSeries
    timestamps : ndarray of int, shape (row,)
        The issue times.

    Returns
    -------
    ndarray of int, shape (row,)
        At most `LONG_HOUR_COUNT`, and 0 for less than `MIN_COVERED_HOURS`.
    """
    air_c = weather.values[:, WeatherVariable.AIR_TEMP_C]
    hour_counts = []
    for gaps, elapsed_s in zip(map(bytes, np.isnan(air_c)), (timestamps - weather.starts).tolist(), strict=True):
        first_required = max(elapsed_s // HOUR + MAX_RUN_DELAY_H, 0)
        first_gap = gaps.find(True, first_required)
        hour_count = ((len(gaps) if first_gap < 0 else first_gap) * HOUR - elapsed_s) // HOUR - 1
        hour_counts.append(min(hour_count, LONG_HOUR_COUNT) if hour_count >= MIN_COVERED_HOURS else 0)
    return np.array(hour_counts, dtype=np.intp)


def resample_weather(weather: WeatherSeries, anchor: Timestamps) -> Doubles:
    """Interpolate the weather to the axis of the heat balance.

    Parameters
    ----------
    weather : WeatherSeries
        Only rows for which `count_covered_hours` is positive.
    anchor : ndarray of int, shape (row,)

    Returns
    -------
    ndarray, shape (row, WeatherVariable, len(OFFSETS_S))
        NaN where missing, except that the air temperature is continued to every future hour.
    """
    row_count, variable_count, hour_count = weather.values.shape
    padded = np.full((row_count, variable_count, len(OFFSETS_S) + 1), np.nan)
    shifts, remainders_s = np.divmod(anchor + OFFSETS_S[0] - weather.starts, HOUR)
    for shift in set(shifts.tolist()):
        rows = slice(None) if row_count == 1 else shifts == shift
        first, last = max(shift, 0), min(shift + len(OFFSETS_S) + 1, hour_count)
        padded[rows, :, first - shift : last - shift] = weather.values[rows, :, first:last]
    earlier, later = padded[..., :-1], padded[..., 1:]
    resampled = earlier + np.where(np.isnan(later), 0, later - earlier) * (remainders_s / HOUR)[:, None, None]
    air_c = resampled[:, WeatherVariable.AIR_TEMP_C, FUTURE]
    is_missing, hours = np.isnan(air_c), np.arange(air_c.shape[1])
    for row in is_missing.any(axis=1).nonzero()[0].tolist():
        is_known = ~is_missing[row]
        air_c[row] = np.interp(hours, hours[is_known], air_c[row, is_known])
    return resampled
