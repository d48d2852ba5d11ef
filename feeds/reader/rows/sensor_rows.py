"""Tables in which each road sensor has its own rows."""

import math

import numpy as np
import pyarrow as pa

from roadice.feeds.limits import MAX_ROAD_SENSORS
from roadice.feeds.parsing.numbers import map_distinct_cells, parse_number
from roadice.models.domain.arrays import Doubles, Indices
from roadice.models.domain.readings import QUANTITY_BITS, SURFACE_STATES, SURFACE_TEMPS, Quantity, Readings

# Quantities that every road sensor may report but a station has once, with what selects the most hazardous value.
_REDUCERS = {
    **dict.fromkeys((Quantity.WATER_FILM_MM, Quantity.ICE_FILM_MM, Quantity.SNOW_FILM_MM), np.fmax),
    Quantity.FREEZING_POINT_C: np.fmax,
    **dict.fromkeys((Quantity.GRIP, Quantity.SALINITY_PCT, Quantity.SUBSURFACE_TEMP_C), np.fmin),
}


def parse_sensor_numbers(column: pa.Array) -> Doubles:
    """Return each row's sensor number: infinity for a blank cell, and NaN for an invalid one."""

    def parse_cell(text: str) -> float | None:
        return (parse_number(text) or (None,))[0] if text.strip() else math.inf

    return map_distinct_cells(column, parse_cell)[0]


def distribute_sensor_rows(readings: Readings, station_indices: Indices, sensor_offsets: Doubles) -> None:
    """Move each sensor's values to its own quantities, so that merging the rows keeps all. The first has offset 0."""
    for offset in range(1, MAX_ROAD_SENSORS):
        rows = sensor_offsets == offset
        for quantity in (SURFACE_TEMPS.start, SURFACE_STATES.start):
            readings.values[rows, quantity + offset] = readings.values[rows, quantity]
            readings.values[rows, quantity] = np.nan
            suspect_bits = readings.suspect[rows] & QUANTITY_BITS[quantity]
            readings.suspect[rows] &= ~QUANTITY_BITS[[quantity, quantity + offset]].sum(dtype=np.uint32)
            readings.suspect[rows] |= suspect_bits << offset
    groups = np.unique(readings.times * (station_indices.max() + 1) + station_indices, return_inverse=True)[1]
    for quantity, reducer in _REDUCERS.items():
        values = np.where(readings.suspect & QUANTITY_BITS[quantity], np.nan, readings.values[:, quantity])
        selected = np.full(len(values), np.nan, dtype=np.float32)
        reducer.at(selected, groups, values)
        rows = ~(np.isnan(readings.values[:, quantity]) | np.isnan(selected[groups]))
        readings.values[rows, quantity] = selected[groups[rows]]
        readings.suspect[rows] &= ~QUANTITY_BITS[quantity]
