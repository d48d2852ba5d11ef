"""A station's readings with their quality flags, computed from the store without calling the station's actor."""

from typing import NamedTuple

from roadice.cluster.store.interface import Store
from roadice.cluster.tables.readings import READING_RANGES, load_readings
from roadice.cluster.tables.stations import OUTAGES, STATIONS
from roadice.errors import InvalidError, NotFoundError
from roadice.models.domain.arrays import DAY
from roadice.models.domain.readings import Readings
from roadice.models.quality.checks import QUALITY_LOOKBACK_S, CleanedReadings, clean_readings

MAX_PAGE_SIZE = 10_000
INITIAL_WINDOW_S = 8 * DAY
WINDOW_GROWTH_FACTOR = 4


class HistoryPage(NamedTuple):
    cleaned: CleanedReadings
    next_start: int | None  # the start of the next page; None on the last page


def read_history(
    store: Store, station_id: str, start: int | None, end: int | None, limit: int = MAX_PAGE_SIZE
) -> HistoryPage:
    """Return up to `limit` readings from `start` to `end`, both inclusive. The station may be unregistered.

    `end` defaults to the last reading, and `start` to one day before `end`.
    """
    if not 0 < limit <= MAX_PAGE_SIZE:
        raise InvalidError(f"limit={limit} must be from 1 to {MAX_PAGE_SIZE}")
    if start is not None and end is not None and start > end:
        raise InvalidError(f"start={start} is after the end, end={end} (seconds since 1970)")
    time_range, station = READING_RANGES.get(store, station_id), STATIONS.get(store, station_id)
    if time_range is None:
        if station is None:
            raise NotFoundError(f"there is no station {station_id[:80]!r}")
        return HistoryPage(clean_readings(Readings.from_columns()), None)
    end = time_range.last_timestamp if end is None else end
    start = max(end - DAY if start is None else start, time_range.first_timestamp)
    end, window_s = min(end, time_range.last_timestamp), INITIAL_WINDOW_S
    while True:  # widen the window until the page is full, so that one page does not load the whole history
        readings = load_readings(store, station_id, start - QUALITY_LOOKBACK_S, min(end, start + window_s))
        first_index = int(readings.times.searchsorted(start))
        if len(readings) - first_index > limit or start + window_s >= end:
            break
        window_s *= WINDOW_GROWTH_FACTOR
    end_index = first_index + limit
    cleaned = clean_readings(readings[:end_index], OUTAGES.get(store, station_id) or (), station)[first_index:]
    return HistoryPage(cleaned, int(readings.times[end_index]) if len(readings) > end_index else None)
