"""Checks for sequences of plausible values that a healthy road sensor does not produce.

The limits are empirical, and were chosen on the Lithuanian network (docs/sensor-health.md).
"""

import numpy as np

from roadice.models.domain.arrays import HOUR, Floats, Indices, Mask, Timestamps
from roadice.models.domain.column_search import find_last_rows, take_rows
from roadice.models.domain.readings import SurfaceState
from roadice.models.quality.time_limits import MAX_COMPARISON_GAP_S, MAX_RUN_DURATION_S

_EQUALITY_TOLERANCE_C = 0.005
_MIN_COPIED_CHANGE_COUNT = 10  # healthy sensors reach 8 by coincidence

_MIN_OSCILLATION_SWITCH_COUNT = 5
_OSCILLATION_WINDOW_S = 2 * HOUR
# NumPy compares an array with a plain int several times faster than with an enum member.
_DRY_CODE, _MIN_SLIPPERY_CODE = SurfaceState.DRY.value, SurfaceState.SLUSH.value


def detect_air_copy(times: Timestamps, roads_c: Floats, air_c: Floats, previous_rows: Indices) -> Mask:
    """Find road temperatures that have equalled the air temperature through each of its last 10 changes.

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
    differences_c = np.abs(roads_c - air_c[:, None])
    is_equal: Mask = differences_c < _EQUALITY_TOLERANCE_C
    if np.count_nonzero(is_equal) < _MIN_COPIED_CHANGE_COUNT:
        return np.zeros(is_equal.shape, dtype=bool)
    cumulative_changes = (
        is_equal
        & take_rows(is_equal, previous_rows)
        & (roads_c != take_rows(roads_c, previous_rows))
        & (times[:, None] - times[previous_rows] <= MAX_COMPARISON_GAP_S)
    ).cumsum(axis=0)
    earliest_rows = times.searchsorted(times - MAX_RUN_DURATION_S)[:, None]
    start_rows = np.maximum(find_last_rows(differences_c >= _EQUALITY_TOLERANCE_C), earliest_rows)
    change_counts = cumulative_changes - take_rows(cumulative_changes, start_rows)
    return np.asarray(is_equal & (change_counts >= _MIN_COPIED_CHANGE_COUNT))


def detect_state_oscillation(times: Timestamps, states: Floats) -> Mask:
    """Find the dry readings of a sensor that has switched between dry and slippery 5 times in 2 hours.

    Its slippery readings are not flagged, since that could hide ice.

    Parameters
    ----------
    times
        Shape [row], in seconds since 1970, ascending.
    states
        Shape [row, state sensor]: SurfaceState codes, NaN where unknown.

    Returns
    -------
    Mask
        Shape [row, state sensor].
    """
    is_dry, is_slippery = states == _DRY_CODE, states >= _MIN_SLIPPERY_CODE
    if not (np.count_nonzero(is_dry) and np.count_nonzero(is_slippery)):
        return np.zeros(states.shape, dtype=bool)
    switches = np.zeros_like(states, dtype=np.int32)
    switches[1:] = (is_dry[1:] & is_slippery[:-1]) | (is_slippery[1:] & is_dry[:-1])
    cumulative_switches = switches.cumsum(axis=0, dtype=np.int32)
    start_rows = times.searchsorted(times - _OSCILLATION_WINDOW_S)
    switch_counts = cumulative_switches - cumulative_switches.T.take(start_rows, axis=1).T
    return np.asarray(is_dry & (switch_counts >= _MIN_OSCILLATION_SWITCH_COUNT))
