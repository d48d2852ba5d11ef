"""Checks for temperatures that change faster than weather can change them. They use no later reading.

The limits are empirical, and were chosen on the Lithuanian network (docs/sensor-health.md).
"""

import numpy as np

from roadice.models.domain.arrays import HOUR, Floats, Indices, Mask, Timestamps
from roadice.models.domain.column_search import find_last_rows, take_rows
from roadice.models.quality.time_limits import MAX_COMPARISON_GAP_S

# The step limit is _BASE_STEP_LIMIT_C, plus the first rate over the gap, plus the second beyond the gap's first hour.
_BASE_STEP_LIMIT_C = 5.5
_STEP_LIMIT_C_PER_H, _LONG_GAP_STEP_LIMIT_C_PER_H = 1.5, 4
_MAX_TREND_C_PER_H = 6  # a steeper trend is not extrapolated
_MIN_TREND_INTERVAL_H = 1e-3  # prevents division by zero
_PREVIOUS_VALUE_COUNT = 6  # searched for the level before a run of spikes
# A step is the return from a spike if it ends within this fraction of its size of an earlier value:
# of the one before last, or of an older one.
_SINGLE_RETURN_RATIO, _RUN_RETURN_RATIO = 0.5, 0.25

_MIN_POST_GAP_S = HOUR
_MAX_POST_GAP_CONTRAST_C = 11  # between road and air, in cold weather
_COLD_AIR_LIMIT_C = 10  # in warmer air, sunshine can cause such a contrast

_MAX_WEATHER_STEP_C = 12  # the largest sudden change that sunshine or a shower causes
_MAX_SPIKE_RUN_S = HOUR  # a new level is accepted after this


def detect_spikes(times: Timestamps, temps_c: Floats, previous_rows: Indices) -> Mask:
    """Find values far from both the previous value and the extrapolated trend.

    The limit grows with the gap, to 5.9 °C at 15 minutes, 7 °C at one hour and 18 °C at three.
    A real step passes at its second reading.

    Parameters
    ----------
    times
        Shape [row], in seconds since 1970, ascending.
    temps_c
        Shape [row, sensor], in °C.
    previous_rows
        Shape [row, sensor]: the row of each sensor's previous value.

    Returns
    -------
    Mask
        Shape [row, sensor].
    """
    is_spike: Mask = np.abs(temps_c - take_rows(temps_c, previous_rows)) > _BASE_STEP_LIMIT_C
    if not np.count_nonzero(is_spike):
        return is_spike
    rows, columns = is_spike.nonzero()
    earlier_rows = [previous_rows[rows, columns]]
    for _ in range(_PREVIOUS_VALUE_COUNT - 1):
        earlier_rows.append(previous_rows[earlier_rows[-1], columns])
    ages_h = (times[rows] - times[earlier_rows]) / HOUR
    earlier_c = np.where(ages_h <= MAX_COMPARISON_GAP_S / HOUR, temps_c[earlier_rows, columns], np.nan)
    changes_c, gap_h = temps_c[rows, columns] - earlier_c, ages_h[0]
    distances_c = np.abs(changes_c)

    trend_interval_h = np.maximum(ages_h[1] - gap_h, _MIN_TREND_INTERVAL_H)
    trend_c_per_h = np.nan_to_num((earlier_c[0] - earlier_c[1]) / trend_interval_h)
    trend_c_per_h = trend_c_per_h.clip(-_MAX_TREND_C_PER_H, _MAX_TREND_C_PER_H)
    residual_c = np.minimum(distances_c[0], np.abs(changes_c[0] - trend_c_per_h * gap_h))
    long_gap_h = np.maximum(gap_h - 1, 0)
    limit_c = _BASE_STEP_LIMIT_C + _STEP_LIMIT_C_PER_H * gap_h + _LONG_GAP_STEP_LIMIT_C_PER_H * long_gap_h

    is_return = distances_c[1] < _SINGLE_RETURN_RATIO * distances_c[0]
    is_return |= (distances_c[2:] < _RUN_RETURN_RATIO * distances_c[0]).any(axis=0)
    is_spike[rows, columns] = (residual_c > limit_c) & ~is_return
    return is_spike


def detect_post_gap_outliers(times: Timestamps, roads_c: Floats, air_c: Floats, previous_rows: Indices) -> Mask:
    """Find road temperatures after a gap that are far from the air temperature, in cold weather.

    After a gap, the limit of `detect_spikes` is wide or has no previous value to apply to.

    Parameters
    ----------
    times
        Shape [row], in seconds since 1970, ascending.
    roads_c
        Shape [row, road sensor], in °C.
    air_c
        Shape [row], in °C.
    previous_rows
        Shape [row, road sensor]: the row of each sensor's previous value.

    Returns
    -------
    Mask
        Shape [row, road sensor].
    """
    is_outlier: Mask = np.abs(roads_c - air_c[:, None]) > _MAX_POST_GAP_CONTRAST_C
    if np.count_nonzero(is_outlier):
        gaps_s = times[:, None] - times[previous_rows]
        matches_previous = np.abs(roads_c - take_rows(roads_c, previous_rows)) <= _MAX_POST_GAP_CONTRAST_C
        matches_previous &= gaps_s <= MAX_COMPARISON_GAP_S
        is_outlier &= (gaps_s > _MIN_POST_GAP_S) & ~matches_previous & (air_c[:, None] < _COLD_AIR_LIMIT_C)
    return is_outlier


def detect_spike_runs(times: Timestamps, values: Floats, previous_rows: Indices, is_spike: Mask) -> Mask:
    """Find the values in the hour after a large spike that stay far from the value before it.

    Parameters
    ----------
    times
        Shape [row], in seconds since 1970, ascending.
    values
        Shape [row, sensor], in °C for every sensor that has a spike.
    previous_rows
        Shape [row, sensor]: the row of each sensor's previous value.
    is_spike
        Shape [row, sensor]: the spikes that the other checks found.

    Returns
    -------
    Mask
        Shape [row, sensor].
    """
    spike_rows = find_last_rows(is_spike)
    origin_c = take_rows(values, take_rows(previous_rows, spike_rows))
    is_far = np.abs(values - origin_c) > _MAX_WEATHER_STEP_C
    is_far &= np.abs(take_rows(values, spike_rows) - origin_c) > _MAX_WEATHER_STEP_C
    is_recent = times[:, None] - times[spike_rows] < _MAX_SPIKE_RUN_S
    return np.asarray(is_far & take_rows(is_spike, spike_rows) & is_recent)
