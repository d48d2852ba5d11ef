"""Checks for sensors that repeat one value.

The limits are empirical, and were chosen on the Lithuanian network (docs/sensor-health.md).
"""

from typing import NamedTuple

import numpy as np

from roadice.models.domain.arrays import HOUR, MINUTE, Doubles, Floats, Indices, Mask, Timestamps
from roadice.models.domain.column_search import find_last_rows, take_rows
from roadice.models.domain.readings import SURFACE_STATES, SURFACE_TEMPS, Quantity, SurfaceState
from roadice.models.quality.time_limits import MAX_COMPARISON_GAP_S, MAX_RUN_DURATION_S

# The quantities that vary continuously. The temperatures come first, starting with the road sensors and the air.
SERIES_QUANTITIES = (
    *tuple(Quantity)[SURFACE_TEMPS],
    Quantity.AIR_TEMP_C,
    Quantity.DEW_POINT_C,
    Quantity.SUBSURFACE_TEMP_C,
    Quantity.GROUND_TEMP_C,
    Quantity.HUMIDITY_PCT,
    Quantity.WIND_SPEED_MS,
)
_COLUMNS = {quantity: column for column, quantity in enumerate(SERIES_QUANTITIES)}
_ROAD_COLUMNS = slice(_COLUMNS[Quantity.AIR_TEMP_C])

_MAX_CONSTANT_DURATION_S = 5 * HOUR  # unless a physical cause or a coarse resolution explains a longer one
# Latent heat holds a road within this distance of this temperature, which covers readings from -0.4 to 0.2 °C.
_PHASE_CHANGE_CENTRE_C, _PHASE_CHANGE_HALF_WIDTH_C = -0.1, 0.35
_FREEZING_SUBSURFACE_RANGE_C = 2  # within this of 0 °C, soil water freezes or thaws for days
_MIN_FOG_HUMIDITY_PCT = 95
_MAX_CALM_WIND_MS = 0.5
_FAHRENHEIT_STEP_C, _FAHRENHEIT_STEP_TOLERANCE_C = 5 / 9, 0.002

_MIN_PLACEHOLDER_DURATION_S = 40 * MINUTE
# For 1, 2, and 3 or more repeats. Healthy Lithuanian road sensors meet each in under 0.1% of their readings.
_MIN_PLACEHOLDER_JUMPS_C = np.array([1.45, 0.75, 0.35])
_RESOLUTION_STEP_COUNT = 4  # the smallest of this many earlier steps estimates a sensor's resolution
_MAX_RESOLUTION_C = 1.0
_MIN_JUMP_RESOLUTIONS = 2.5  # a jump, in multiples of the resolution
# A value is decoupled from the air if it repeats this often while the air changes by both of these amounts.
_MIN_DECOUPLED_REPEAT_COUNT = 3
_MIN_AIR_CHANGE_C, _MIN_AIR_CHANGE_RESOLUTIONS = 1.5, 6
_THAW_RANGE_C = 0.5  # within this of 0 °C, latent heat can hold a road constant while the air changes


class ConstantRuns(NamedTuple):
    """The runs of equal values in some series. Each array is [row, column]."""

    previous_rows: Indices  # of the column's previous value
    is_repeat: Mask  # whether the cell equals that value
    start_rows: Indices  # of the cell's run
    durations_s: Timestamps  # since the run's start


def find_constant_runs(times: Timestamps, series: Floats, previous_rows: Indices) -> ConstantRuns:
    """Find the runs of equal values.

    Parameters
    ----------
    times
        Shape [row], in seconds since 1970, ascending.
    series
        Shape [row, column].
    previous_rows
        Shape [row, column]: the row of each column's previous value.

    Returns
    -------
    ConstantRuns
    """
    is_repeat = series == take_rows(series, previous_rows)
    is_repeat &= times[:, None] - times[previous_rows] <= MAX_COMPARISON_GAP_S
    is_repeat[:1] = False
    start_rows = find_last_rows(~(is_repeat | np.isnan(series)))
    return ConstantRuns(previous_rows, is_repeat, start_rows, times[:, None] - times[start_rows])


def detect_flatline(
    times: Timestamps, values: Floats, columns: Indices, series: Floats, runs: ConstantRuns, is_spike: Mask
) -> Mask:
    """Find values that have been constant for too long, or ever since a spike.

    Parameters
    ----------
    times
        Shape [row], in seconds since 1970, ascending.
    values
        Shape [row, Quantity], in each quantity's unit. They decide how long a value may be constant.
    columns
        Shape [column]: the index into SERIES_QUANTITIES of each column of `series`.
    series
        Shape [row, column]: the columns of `values` to check.
    runs
        Those of `series`.
    is_spike
        Shape [row, column]: the spikes that the other checks found.

    Returns
    -------
    Mask
        Shape [row, column].
    """
    previous_rows, is_repeat, start_rows, durations_s = runs
    is_flat = is_repeat & (durations_s >= _MAX_CONSTANT_DURATION_S)
    if np.count_nonzero(is_flat):
        is_flat &= durations_s >= _compute_max_constant_durations_s(values)[:, columns]
    if np.count_nonzero(is_flat):
        # A healthy sensor with a resolution of 1 °C, 0.5 °C or 1 °F is constant for longer.
        origin_rows = take_rows(previous_rows, start_rows)
        steps = np.abs(series - take_rows(series, origin_rows))
        is_coarse = np.abs(steps - _FAHRENHEIT_STEP_C) < _FAHRENHEIT_STEP_TOLERANCE_C
        for resolution in (1, 0.5):
            multiples = series / resolution
            is_coarse |= (steps == resolution) & (multiples == np.floor(multiples))
        is_coarse &= times[start_rows] - times[origin_rows] <= MAX_COMPARISON_GAP_S
        is_flat &= ~is_coarse | (durations_s >= MAX_RUN_DURATION_S)
    if np.count_nonzero(is_spike):
        is_flat |= is_repeat & take_rows(is_spike, start_rows)
    return is_flat


def detect_placeholders(times: Timestamps, temps_c: Floats, runs: ConstantRuns, first_row: int) -> Mask:
    """Find constants that a supplier sends instead of missing values, within an hour of their start.

    A real temperature converges on a plateau, as a thawing road does at 0 °C. A placeholder begins with a jump that
    neither the preceding trend nor the sensor's resolution explains, or is constant while the air changes.

    Parameters
    ----------
    times
        Shape [row], in seconds since 1970, ascending.
    temps_c
        Shape [row, sensor], in °C, with the air temperature in the last column.
    runs
        Its first columns are those of `temps_c`.
    first_row
        Earlier rows are not checked.

    Returns
    -------
    Mask
        Shape [row, sensor].
    """
    (previous_rows, is_repeat, start_rows, durations_s), sensors = runs, slice(temps_c.shape[1])
    is_repeat, durations_s = is_repeat[:, sensors], durations_s[:, sensors]
    is_placeholder: Mask = is_repeat & (durations_s >= _MIN_PLACEHOLDER_DURATION_S) & (durations_s < MAX_RUN_DURATION_S)
    is_placeholder[:first_row] = False
    if not np.count_nonzero(is_placeholder):
        return is_placeholder
    rows, columns = is_placeholder.nonzero()
    run_starts = start_rows[rows, columns]
    # The rows in which the sensor last changed: first to the constant, then backward in time.
    step_rows = [run_starts]
    for _ in range(_RESOLUTION_STEP_COUNT):
        step_rows.append(start_rows[previous_rows[step_rows[-1], columns], columns])
    origin_rows = previous_rows[step_rows, columns]
    is_recent = (origin_rows < step_rows) & (times[run_starts] - times[origin_rows] <= MAX_COMPARISON_GAP_S)
    steps_c = np.where(is_recent, temps_c[step_rows, columns] - temps_c[origin_rows, columns], np.nan)
    intervals_s = np.maximum(times[step_rows] - times[origin_rows], 1)
    trend_c = steps_c[1] * intervals_s[0] / intervals_s[1] * (step_rows[1] == origin_rows[0])
    explained_c = steps_c[0].clip(np.fmin(trend_c, 0), np.fmax(trend_c, 0))
    jump_c = np.abs(steps_c[0] - explained_c)
    smallest_step_c = np.fmin.reduce(np.abs(steps_c[1:]))
    resolution_c = np.fmin(smallest_step_c, _MAX_RESOLUTION_C)

    cumulative_repeats = is_repeat.cumsum(axis=0)
    repeat_count = cumulative_repeats[rows, columns] - cumulative_repeats[run_starts, columns]
    min_jump_c = _MIN_PLACEHOLDER_JUMPS_C[np.minimum(repeat_count, len(_MIN_PLACEHOLDER_JUMPS_C)) - 1]
    has_jumped = jump_c >= np.maximum(min_jump_c, _MIN_JUMP_RESOLUTIONS * resolution_c)
    air_change_c = np.abs(temps_c[rows, -1] - temps_c[run_starts, -1])
    is_decoupled = air_change_c >= np.maximum(_MIN_AIR_CHANGE_C, _MIN_AIR_CHANGE_RESOLUTIONS * resolution_c)
    is_decoupled &= (repeat_count >= _MIN_DECOUPLED_REPEAT_COUNT) & (np.abs(temps_c[rows, columns]) > _THAW_RANGE_C)
    is_placeholder[rows, columns] = has_jumped | is_decoupled
    return is_placeholder


def _compute_max_constant_durations_s(values: Floats) -> Doubles:
    """Return how long each value may be constant, as [row, SERIES_QUANTITIES], from `values` [row, Quantity]."""
    limits_s = np.full((len(values), len(SERIES_QUANTITIES)), float(_MAX_CONSTANT_DURATION_S), order="F")
    # Freezing or melting holds a road near 0 °C, unless there is almost no water on it.
    is_dry = np.fmax.reduce(values[:, SURFACE_STATES], axis=1, keepdims=True) <= SurfaceState.MOIST.value
    is_changing_phase = np.abs(values[:, SURFACE_TEMPS] - _PHASE_CHANGE_CENTRE_C) < _PHASE_CHANGE_HALF_WIDTH_C
    limits_s[:, _ROAD_COLUMNS][is_changing_phase & ~is_dry] = MAX_RUN_DURATION_S
    # Deep or freezing ground, fog and calm can be constant for days.
    has_no_latent_heat = np.abs(values[:, Quantity.SUBSURFACE_TEMP_C]) > _FREEZING_SUBSURFACE_RANGE_C
    limits_s[:, _COLUMNS[Quantity.SUBSURFACE_TEMP_C]] = np.where(has_no_latent_heat, MAX_RUN_DURATION_S, np.inf)
    limits_s[:, _COLUMNS[Quantity.GROUND_TEMP_C]] = np.inf
    limits_s[values[:, Quantity.HUMIDITY_PCT] >= _MIN_FOG_HUMIDITY_PCT, _COLUMNS[Quantity.HUMIDITY_PCT]] = np.inf
    limits_s[values[:, Quantity.WIND_SPEED_MS] <= _MAX_CALM_WIND_MS, _COLUMNS[Quantity.WIND_SPEED_MS]] = np.inf
    return limits_s
