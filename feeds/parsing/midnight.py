"""Detect loggers that write the midnight at the end of a day as hour 0 of that same date, instead of as 24:00."""

import numpy as np

from roadice.models.domain.arrays import DAY, HOUR, Doubles, Indices, Mask

_MAX_STEP_S = 6 * HOUR  # between such a midnight and the day's last row
_MIN_ORDERED_FRACTION = 0.8  # of a station's steps, for its row order to be evidence


def find_day_end_rows(local_times: Doubles, station_indices: Indices, is_default: bool) -> Mask:
    """Return which rows are midnights that belong 24 hours later, according to each station's row order.

    `local_times` is in file order, and NaN for a row to ignore. A station without evidence follows the others or, if
    they have none either, `is_default`.
    """
    is_midnight: Mask = np.nan_to_num(local_times, nan=1).astype(np.int64) % DAY == 0
    if not is_midnight.any():
        return is_midnight
    rows = np.flatnonzero(~np.isnan(local_times))
    rows = rows[np.argsort(station_indices[rows].astype(np.min_scalar_type(station_indices.max())), kind="stable")]
    is_new_station = np.diff(station_indices[rows], prepend=-1) != 0
    rows = rows[is_new_station | (np.diff(local_times[rows], prepend=np.nan) != 0)]  # one row for each time
    times, stations, station_count = local_times[rows], station_indices[rows], station_indices.max() + 1
    previous = np.where(np.diff(stations, prepend=-1) == 0, np.roll(times, 1), np.nan)
    following = np.where(np.diff(stations, append=-1) == 0, np.roll(times, -1), np.nan)
    is_step = ~(is_midnight[rows] | np.roll(is_midnight[rows], 1) | np.isnan(previous))
    step_counts = np.bincount(stations, is_step, station_count)
    ascending_counts = np.bincount(stations, is_step & (times > previous), station_count)
    is_ordered = np.maximum(ascending_counts, step_counts - ascending_counts) >= _MIN_ORDERED_FRACTION * step_counts

    midnights = np.flatnonzero(is_midnight[rows])
    times, stations = times[midnights], stations[midnights]
    previous, following = previous[midnights], following[midnights]
    is_ascending = np.where(
        step_counts[stations] > 0, (2 * ascending_counts > step_counts)[stations], ~(previous > following)
    )
    earlier, later = np.where(is_ascending, previous, following), np.where(is_ascending, following, previous)
    # Two rows alone have no direction: 23:00 and then 00:00 may be in descending order.
    has_direction = is_ordered[stations] & ((step_counts[stations] > 0) | ~np.isnan(later))
    day_end = times + DAY
    ends_day = has_direction & (earlier < day_end) & (earlier >= day_end - _MAX_STEP_S) & ~(later <= day_end)
    starts_day = ~ends_day & ((earlier < times) | ((later > times) & (later <= day_end)))
    end_counts, start_counts = (np.bincount(stations, votes, station_count) for votes in (ends_day, starts_day))
    if end_counts.any() or start_counts.any():
        is_default = bool(end_counts.sum() > start_counts.sum())
    is_shifted = np.where(end_counts + start_counts > 0, end_counts > start_counts, is_default)
    return np.asarray(is_midnight & is_shifted[station_indices])
