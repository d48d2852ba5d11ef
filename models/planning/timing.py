"""The window in which a pass must start."""

import math
from typing import NamedTuple

from roadice.models.domain.arrays import HOUR, MINUTE
from roadice.models.planning.items import PassNote
from roadice.models.planning.table import OperatingLimits

TIME_STEP_S = 5 * MINUTE  # planned times are multiples of this
MAX_WET_WINDOW_S = HOUR  # salt runs off a wet road, so it is spread late (empirical)


class WetHours(NamedTuple):
    """The start of each such hour, in epoch seconds."""

    raining: list[int]
    draining: list[int]


class StartWindow(NamedTuple):
    """In epoch seconds."""

    start_from: int
    start_by: int
    notes: tuple[PassNote, ...]


def compute_spreading_time_s(length_km: float, width_m: float, application_count: int, limits: OperatingLimits) -> int:
    """Compute the time that one truck spends spreading a stretch.

    Parameters
    ----------
    length_km, width_m : float
    application_count : int
    limits : OperatingLimits

    Returns
    -------
    int
        In seconds, rounded up to TIME_STEP_S.
    """
    trip_count = math.ceil(width_m / limits.spread_width_m) * application_count
    return round_up_time(trip_count * length_km / limits.spreading_speed_kmh * HOUR)


def round_up_time(seconds: float) -> int:
    """Round a time or a duration up to TIME_STEP_S.

    Parameters
    ----------
    seconds : float

    Returns
    -------
    int
    """
    return math.ceil(round(seconds) / TIME_STEP_S) * TIME_STEP_S


def find_start_window(
    due_at: int, spreading_time_s: int, available_at: int, wet_hours: WetHours, limits: OperatingLimits
) -> StartWindow:
    """Find when to start, so that spreading ends before the hazard and follows any rain.

    Parameters
    ----------
    due_at : int
        From when the road must be protected, in epoch seconds.
    spreading_time_s : int
    available_at : int
        The earliest time at which a crew can start.
    wet_hours : WetHours
    limits : OperatingLimits

    Returns
    -------
    StartWindow
    """
    start_by = (due_at - spreading_time_s) // TIME_STEP_S * TIME_STEP_S
    if start_by < available_at:
        return StartWindow(available_at, available_at, (PassNote.LATE,))
    rain_ends_at, runoff_ends_at = (
        max((start + HOUR for start in starts if start < due_at), default=0) for starts in wet_hours
    )
    start_from = max(start_by - limits.window_hours * HOUR, min(runoff_ends_at, start_by - MAX_WET_WINDOW_S))
    start_from = max(available_at, round_up_time(start_from))
    if rain_ends_at < start_from:
        return StartWindow(start_from, start_by, ())
    if rain_ends_at > start_by:
        return StartWindow(start_by, start_by, (PassNote.DURING_RAIN,))
    return StartWindow(round_up_time(rain_ends_at), start_by, (PassNote.AFTER_RAIN,))
