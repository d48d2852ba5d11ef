"""Raw readings with their quality flags: a row for each station and time."""

from collections.abc import Iterator
from dataclasses import replace
from enum import IntEnum
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from roadice.cluster.extract.columns import (
    CATEGORY,
    LABEL,
    TIME,
    build_category_column,
    build_code_column,
    build_float_column,
    repeat_labels,
)
from roadice.cluster.extract.selection import ExtractSelection
from roadice.cluster.store.interface import Store
from roadice.cluster.tables.readings import READING_RANGES, load_readings
from roadice.cluster.tables.stations import OUTAGES
from roadice.models.domain.arrays import DAY
from roadice.models.domain.readings import SURFACE_STATES, Precipitation, Quantity, Readings, SurfaceState
from roadice.models.domain.station import Outage, Station
from roadice.models.quality.checks import QUALITY_LOOKBACK_S, QualityFlag, clean_readings

TARGET_ROW_COUNT = 16_384  # of one window
INITIAL_WINDOW_S, MIN_WINDOW_S, MAX_WINDOW_S = 8 * DAY, 2 * DAY, 128 * DAY

_CODE_TYPES: dict[Quantity, type[IntEnum]] = {
    **dict.fromkeys(tuple(Quantity)[SURFACE_STATES], SurfaceState),
    Quantity.PRECIP_TYPE: Precipitation,
}
READING_SCHEMA = pa.schema(
    {"station_id": LABEL, "time": TIME}
    | {quantity.name.lower(): CATEGORY if quantity in _CODE_TYPES else pa.float32() for quantity in Quantity}
    | {f"{quantity.name.lower()}_flag": CATEGORY for quantity in Quantity}
)


class _Window(NamedTuple):
    station_id: str
    station: Station | None
    outages: tuple[Outage, ...]
    readings: Readings
    first_row: int  # the rows before it are only for the quality checks


def extract_readings(store: Store, selection: ExtractSelection) -> Iterator[pa.Table]:
    """Yield the readings by station and time, with one window in memory."""
    return map(_build_table, _load_windows(store, selection))


def _load_windows(store: Store, selection: ExtractSelection) -> Iterator[_Window]:
    window_s = INITIAL_WINDOW_S  # then from the last window's density, also for the next station
    for station_id, time_range in sorted(READING_RANGES.get_many(store, selection.stations).items()):
        outages = OUTAGES.get(store, station_id) or ()
        start = max(selection.first_time, time_range.first_timestamp)
        last_time = min(selection.last_time, time_range.last_timestamp)
        while start <= last_time:
            end = min(start + window_s - 1, last_time)
            readings = load_readings(store, station_id, start - QUALITY_LOOKBACK_S, end, by_column=True)
            first_row = int(readings.times.searchsorted(start))
            if row_count := len(readings) - first_row:
                yield _Window(station_id, selection.stations[station_id], outages, readings, first_row)
            window_s = min(max((end + 1 - start) * TARGET_ROW_COUNT // max(row_count, 1), MIN_WINDOW_S), MAX_WINDOW_S)
            start = end + 1


def _build_table(window: _Window) -> pa.Table:
    readings = replace(window.readings, values=np.asfortranarray(window.readings.values))  # faster to check
    cleaned = clean_readings(readings, window.outages, window.station)[window.first_row :]
    values, flags = cleaned.raw.values.T, cleaned.flags.T
    is_measured, row_count = ~np.isnan(values), len(cleaned.raw)
    value_columns, flag_columns = [], []
    no_floats, no_categories = pa.nulls(row_count, pa.float32()), pa.nulls(row_count, CATEGORY)
    for quantity, has_values in zip(Quantity, is_measured.any(axis=1).tolist(), strict=True):
        code_type, column = _CODE_TYPES.get(quantity), values[quantity]
        if has_values:
            value_columns.append(build_code_column(code_type, column) if code_type else build_float_column(column))
            flag_columns.append(build_category_column(QualityFlag, flags[quantity], is_measured[quantity]))
        else:
            value_columns.append(no_categories if code_type else no_floats)
            flag_columns.append(no_categories)
    key_columns = repeat_labels([window.station_id], row_count), pa.array(cleaned.raw.times, TIME)
    return pa.table([*key_columns, *value_columns, *flag_columns], schema=READING_SCHEMA)
