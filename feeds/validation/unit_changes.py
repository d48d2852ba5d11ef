"""Detect a station that switches between Celsius and Fahrenheit, within a batch or from one batch to the next."""

from typing import NamedTuple

import numpy as np

from roadice.feeds.validation.temperature_units import convert_to_celsius
from roadice.models.domain.arrays import DAY, HOUR, Floats, Mask, Timestamps

_CONVERSION_TOLERANCE_C = 2.0  # the real change between two adjacent readings
_MIN_UNIT_STEP = 12.0  # the two scales differ by at least this much above -25 °C
_MAX_STEP_INTERVAL_S = 3 * HOUR
_MAX_SINGLE_SENSOR_INTERVAL_S = HOUR  # at a station that has only a road or only an air temperature
_MAX_STATE_AGE_S = 2 * DAY


class UnitState(NamedTuple):
    """A station's last row of the previous batch."""

    time: int
    temps: Floats  # the road and the air, as they were parsed
    is_fahrenheit: bool


def find_fahrenheit_rows(
    all_times: Timestamps, all_temps: Floats, previous: UnitState | None
) -> tuple[Mask, UnitState | None]:
    """Return the rows on the Fahrenheit side of a step at which the unit changes, and the state for the next batch.

    `all_temps` is a result of `stack_surface_and_air`.
    """
    is_finite = np.isfinite(all_temps)
    has_sensor = is_finite.any(axis=1)
    rows = np.flatnonzero(is_finite[has_sensor].all(axis=0))
    is_fahrenheit = np.zeros(len(all_times), dtype=bool)
    if not (has_sensor.any() and len(rows)):
        return is_fahrenheit, previous
    times, temps = all_times[rows], all_temps[has_sensor].take(rows, axis=1)
    if previous and abs(times[0] - previous.time) <= _MAX_STATE_AGE_S and np.isfinite(previous.temps[has_sensor]).all():
        rows, times = np.concatenate([[0], rows]), np.concatenate([[previous.time], times])
        temps = np.column_stack([previous.temps[has_sensor], temps])
        is_fahrenheit[:] = previous.is_fahrenheit
    max_interval_s = _MAX_STEP_INTERVAL_S if has_sensor.all() else _MAX_SINGLE_SENSOR_INTERVAL_S
    is_unit_known = bool(is_fahrenheit[0])
    state = is_unit_known
    for index in np.flatnonzero(np.abs(np.diff(temps)).min(axis=0) > _MIN_UNIT_STEP / 2).tolist():
        before, after, row = temps[:, index], temps[:, index + 1], rows[index + 1]
        is_adjacent = abs(times[index + 1] - times[index]) <= max_interval_s
        if state:  # it ends as soon as the values are nearer to Celsius, even after a gap
            state = bool(np.abs(after - before).sum() < np.abs(after - convert_to_celsius(before)).sum())
        elif is_adjacent and _is_unit_step(before, after):
            state = is_unit_known = True
        elif is_adjacent and not is_unit_known and _is_unit_step(after, before):
            is_fahrenheit[:row] = is_unit_known = True
        is_fahrenheit[row:] = state
    return is_fahrenheit, UnitState(int(times[-1]), all_temps[:, rows[-1]].copy(), state)


def _is_unit_step(temps_c: Floats, temps_f: Floats) -> bool:
    """Return whether all of `temps_f` are `temps_c` converted to Fahrenheit."""
    is_converted = np.abs(convert_to_celsius(temps_f) - temps_c) < _CONVERSION_TOLERANCE_C
    return bool((is_converted & (temps_f - temps_c > _MIN_UNIT_STEP)).all())
