"""Run the per-reading quality checks, and keep the raw values beside the resulting flags.

A row's flags depend on no later row and on nothing older than QUALITY_LOOKBACK_S, so cleaning the tail of a history
gives the same flags as cleaning all of it.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from roadice.models.domain.arrays import NAN, Floats, Indices, Mask, Timestamps
from roadice.models.domain.column_search import find_previous_rows
from roadice.models.domain.readings import (
    QUANTITY_BITS,
    SURFACE_STATES,
    SURFACE_TEMPS,
    Quantity,
    Readings,
    SurfaceState,
)
from roadice.models.domain.station import Fault, Outage, Station
from roadice.models.quality.consistency import detect_inconsistencies, detect_night_steps
from roadice.models.quality.flatline_checks import (
    SERIES_QUANTITIES,
    detect_flatline,
    detect_placeholders,
    find_constant_runs,
)
from roadice.models.quality.pattern_checks import detect_air_copy, detect_state_oscillation
from roadice.models.quality.range_check import detect_out_of_range
from roadice.models.quality.spike_checks import detect_post_gap_outliers, detect_spike_runs, detect_spikes
from roadice.models.quality.time_limits import MAX_COMPARISON_GAP_S, MAX_RUN_DURATION_S

QUALITY_LOOKBACK_S = MAX_RUN_DURATION_S + MAX_COMPARISON_GAP_S

_STATE_QUANTITIES = tuple(Quantity)[SURFACE_STATES]
_SERIES_COLUMNS = np.array(SERIES_QUANTITIES)
# Indices into SERIES_QUANTITIES.
_AIR = SERIES_QUANTITIES.index(Quantity.AIR_TEMP_C)
_TEMPERATURE_COUNT = SERIES_QUANTITIES.index(Quantity.GROUND_TEMP_C) + 1
_IS_REQUIRED_SERIES = np.isin(_SERIES_COLUMNS, [Quantity.SURFACE_TEMP_C, Quantity.AIR_TEMP_C])


class QualityFlag(IntEnum):
    """The reason why a value is rejected. Members are matched with those of Fault by name, so never rename one."""

    GOOD = 0
    SUSPECT = 1
    RANGE = 2
    SPIKE = 3
    STUCK = 4
    FLICKER = 5
    ECHO = 6
    INCONSISTENT = 7
    NEIGHBOURS = 8
    DRIFT = 9
    MUTED = 10


@dataclass(frozen=True, eq=False)
class CleanedReadings:
    """One station's raw readings with their quality flags.

    Attributes
    ----------
    raw
        The readings, in ascending order of time.
    flags
        Shape [row, Quantity]: a QualityFlag for each value. GOOD for a missing value.
    """

    raw: Readings
    flags: NDArray[np.uint8]

    @property
    def values(self) -> Floats:
        """The accepted values as [row, Quantity], NaN where flagged."""
        values = self.raw.values.copy(order="K")
        if np.count_nonzero(self.flags):
            np.copyto(values, NAN, where=self.flags.astype(bool))
        return values

    def __getitem__(self, rows: slice) -> CleanedReadings:
        return CleanedReadings(self.raw[rows], self.flags[rows])


def clean_readings(
    readings: Readings,
    outages: Iterable[Outage] = (),
    station: Station | None = None,
    *,
    check_series: bool = True,
    first_row: int = 0,
) -> CleanedReadings:
    """Flag the values of one station that fail a quality check or fall in an outage.

    Parameters
    ----------
    readings
        The station's raw readings, in ascending order of time.
    outages
        The station's outages.
    station
        Gives the sun's position. None assumes the highest possible sun.
    check_series
        False skips the costly checks of temperatures, humidity and wind against earlier readings and each other. The
        flags of the surface states are the same either way.
    first_row
        The caller needs no flags of earlier rows, which may then be incomplete.

    Returns
    -------
    CleanedReadings
        `readings`, unchanged, with a flag for each value.
    """
    times, raw_values = readings.times, readings.values
    flags = np.zeros_like(raw_values, dtype=np.uint8)
    _set_flag(flags, detect_out_of_range(raw_values), QualityFlag.RANGE)
    if np.count_nonzero(readings.suspect):
        _set_flag(flags, (readings.suspect[:, None] & QUANTITY_BITS).astype(bool), QualityFlag.SUSPECT)
    values = CleanedReadings(readings, flags).values

    is_missing = np.isnan(raw_values)
    if check_series:
        # Most stations have half of these sensors, and the cost of the checks is proportional to their number.
        columns = (_IS_REQUIRED_SERIES | ~is_missing.all(axis=0)[_SERIES_COLUMNS]).nonzero()[0]
        if np.count_nonzero(series_flags := _compute_series_flags(times, values, columns, station, first_row)):
            flags[:, _SERIES_COLUMNS[columns]] += series_flags
    _set_flag(flags[:, SURFACE_STATES], detect_state_oscillation(times, values[:, SURFACE_STATES]), QualityFlag.FLICKER)
    for outage in outages:
        _apply_outage(outage, times, values, flags)

    if check_series:
        is_air_flagged = flags[:, Quantity.AIR_TEMP_C] > 0
        is_road_rejected, is_air_rejected = detect_inconsistencies(times, values, is_air_flagged, station)
        if np.count_nonzero(is_road_rejected):
            flags[:, SURFACE_TEMPS][is_road_rejected & (flags[:, SURFACE_TEMPS] == 0)] = QualityFlag.INCONSISTENT
        _set_flag(flags[:, Quantity.AIR_TEMP_C], is_air_rejected, QualityFlag.INCONSISTENT)
    return CleanedReadings(readings, flags * ~is_missing if np.count_nonzero(flags) else flags)


def _compute_series_flags(
    times: Timestamps, values: Floats, columns: Indices, station: Station | None, first_row: int
) -> NDArray[np.uint8]:
    """Return the flags [row, column] of the checks against earlier `values` [row, Quantity].

    `columns` are ascending indices into SERIES_QUANTITIES, with the first road sensor and the air.
    Where several checks fail, the last one sets the flag.
    """
    series = values[:, _SERIES_COLUMNS[columns]]
    air, temperature_count = columns.searchsorted([_AIR, _TEMPERATURE_COUNT]).tolist()
    roads, roads_and_air, temperatures = slice(air), slice(air + 1), slice(temperature_count)
    previous_rows = find_previous_rows(series)
    roads_c, air_c, previous_road_rows = series[:, roads], series[:, air], previous_rows[:, roads]
    flags = np.zeros(series.shape, dtype=np.uint8, order="F")

    is_spike = np.zeros(series.shape, dtype=bool, order="F")
    is_spike[:, temperatures] = detect_spikes(times, series[:, temperatures], previous_rows[:, temperatures])
    if np.count_nonzero(is_spike[:, roads]):
        is_step = detect_night_steps(times, roads_c, air_c, previous_road_rows, is_spike[:, roads], station)
        _set_flag(flags[:, roads], is_step, QualityFlag.INCONSISTENT)
    is_spike[:, roads] |= detect_post_gap_outliers(times, roads_c, air_c, previous_road_rows)
    if np.count_nonzero(is_spike):
        spike_columns, is_in_run = np.unique(is_spike.nonzero()[1]), is_spike.copy()
        is_in_run[:, spike_columns] |= detect_spike_runs(
            times,
            series.take(spike_columns, axis=1),
            previous_rows.take(spike_columns, axis=1),
            is_spike.take(spike_columns, axis=1),
        )
        _set_flag(flags, is_in_run, QualityFlag.SPIKE)

    _set_flag(flags[:, roads], detect_air_copy(times, roads_c, air_c, previous_road_rows), QualityFlag.ECHO)
    runs = find_constant_runs(times, series, previous_rows)
    _set_flag(flags, detect_flatline(times, values, columns, series, runs, is_spike), QualityFlag.STUCK)
    is_placeholder = detect_placeholders(times, series[:, roads_and_air], runs, first_row)
    _set_flag(flags[:, roads_and_air], is_placeholder, QualityFlag.STUCK)
    return flags


def _apply_outage(outage: Outage, times: Timestamps, values: Floats, flags: NDArray[np.uint8]) -> None:
    """Flag the cells that `outage` covers in `flags`, and set them to NaN in `values`. Both are [row, Quantity]."""
    rows = slice(times.searchsorted(outage.start), None if outage.end is None else times.searchsorted(outage.end))
    # A state sensor that was stuck on a safe state is accepted as soon as it reports a slippery road.
    is_exempt = (
        outage.fault is Fault.STUCK
        and outage.quantity in _STATE_QUANTITIES
        and values[rows, outage.quantity] >= SurfaceState.SLUSH.value
    )
    np.copyto(flags[rows, outage.quantity], QualityFlag[outage.fault.name].value, where=np.logical_not(is_exempt))
    values[rows, outage.quantity] = np.nan


def _set_flag(flags: NDArray[np.uint8], mask: Mask, flag: QualityFlag) -> None:
    # On a station's small arrays, `count_nonzero` is several times faster than `any` and than an empty assignment.
    if np.count_nonzero(mask):
        flags[mask] = flag
