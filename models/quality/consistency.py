"""Physical consistency of a station's road temperatures with its air temperature and the sun.

The surface energy balance couples a road to the air above it. Only sunshine, or heat stored from it, lifts the road
far above the air, and only a rapid thaw leaves it far below. These checks need no history, so they apply from a
station's first reading, and for as long as a fault lasts. All limits are empirical.
"""

import numpy as np

from roadice.models.domain.arrays import FORWARD_FILL_LIMIT_S, HOUR, Floats, Indices, Mask, Timestamps
from roadice.models.domain.column_search import find_last_rows, forward_fill, take_rows
from roadice.models.domain.readings import SURFACE_TEMPS, Quantity
from roadice.models.domain.station import Station
from roadice.models.physics.solar import compute_recent_elevation_sine

# Healthy Lithuanian sensors, October to May, exceed the air by at most 11.4 °C at night and 27.4 °C under a sun of
# sine 0.8. The limit is a little above both.
_MAX_NIGHT_EXCESS_C = 12.0
MAX_SOLAR_EXCESS_C = 28.0  # per unit of the sine of the solar elevation
# The same sensors fall at most 16.4 °C below the air, on a shaded road in sunshine. The limit is wide because a thaw
# over a frozen road is real and dangerous, and a reading that is too cold errs on the safe side.
MAX_DEFICIT_C = 18.0
_MAX_SUPERSATURATION_C = 5.0  # the dew point cannot exceed the air temperature by more than the sensors' errors
_SUBSURFACE_TOLERANCE_C = 6.0  # within this, the subsurface corroborates the road or the air temperature
_MAX_DEW_POINT_DEPRESSION_C = 15.0  # within this, the dew point corroborates the air temperature
_MIN_AIR_CHANGE_RATIO = 2  # the air sensor is at fault if it has changed by this multiple of the road's change
_MAX_EPISODE_S = 12 * HOUR  # how far back the start of a fault is searched for
_MAX_DARK_ELEVATION_SINE = 0.1  # a lower sun cannot cause a step
_MIN_RESIDUAL_STEP_C = 4.0  # a step fault ends when less than this is left of it


def detect_inconsistencies(
    times: Timestamps, values: Floats, is_air_flagged: Mask, station: Station | None
) -> tuple[Mask, Mask]:
    """Find road temperatures that conflict with the air temperature, and decide which sensor is at fault.

    The road sensor is at fault unless there is evidence against the air sensor. Accepting the warmer of the two
    could hide ice, so that needs positive evidence; without any, a cold road and a warm air are both rejected.

    Parameters
    ----------
    times
        Shape [row], in seconds since 1970, ascending.
    values
        Shape [row, Quantity], in each quantity's unit. NaN where out of range, suspect or in an outage.
    is_air_flagged
        Shape [row]: True where another check has rejected the air temperature.
    station
        Gives the sun's position. None assumes the highest possible sun.

    Returns
    -------
    is_road_rejected : Mask
        Shape [row, road sensor].
    is_air_rejected : Mask
        Shape [row].
    """
    roads_c, air_c = values[:, SURFACE_TEMPS], values[:, Quantity.AIR_TEMP_C, None]
    if np.count_nonzero(np.isnan(air_c)):
        air_c = forward_fill(times, air_c, FORWARD_FILL_LIMIT_S)
    excess_c = roads_c - air_c
    is_too_warm, is_too_cold = excess_c > _MAX_NIGHT_EXCESS_C, excess_c < -MAX_DEFICIT_C
    if np.count_nonzero(is_too_warm):
        rows = np.flatnonzero(is_too_warm.any(axis=1))
        elevation_sine = _estimate_elevation_sine(times[rows], station)[:, None]
        is_too_warm[rows] &= excess_c[rows] > _MAX_NIGHT_EXCESS_C + MAX_SOLAR_EXCESS_C * elevation_sine
    if not np.count_nonzero(is_too_warm | is_too_cold):
        return is_too_warm, np.zeros(len(times), dtype=bool)
    is_conflict = is_too_warm | is_too_cold
    is_consistent = ~(is_conflict | np.isnan(excess_c))

    # The faulty sensor is the one that has changed since the two were last consistent.
    last_rows = find_last_rows(is_consistent)
    is_recent = take_rows(is_consistent, last_rows) & (times[:, None] - times[last_rows] <= _MAX_EPISODE_S)
    road_change_c, air_change_c = np.abs(roads_c - take_rows(roads_c, last_rows)), np.abs(air_c - air_c[last_rows, 0])
    air_has_changed = is_recent & (air_change_c > _MIN_AIR_CHANGE_RATIO * road_change_c)
    road_has_changed = is_recent & (road_change_c > air_change_c)

    depression_c = air_c - values[:, Quantity.DEW_POINT_C, None]
    subsurface_c = values[:, Quantity.SUBSURFACE_TEMP_C, None]
    other_road_agrees = is_consistent.any(axis=1, keepdims=True)
    air_is_wrong = air_has_changed | (is_too_warm & (depression_c < -_MAX_SUPERSATURATION_C))
    air_is_wrong |= is_too_cold & ~road_has_changed & (np.abs(roads_c - subsurface_c) < _SUBSURFACE_TOLERANCE_C)
    air_is_wrong &= ~other_road_agrees
    air_is_right = road_has_changed | other_road_agrees | (np.abs(air_c - subsurface_c) < _SUBSURFACE_TOLERANCE_C)
    air_is_right |= np.abs(depression_c) < _MAX_DEW_POINT_DEPRESSION_C

    is_conflict &= ~is_air_flagged[:, None]
    return is_conflict & ~air_is_wrong, (is_conflict & (air_is_wrong | (is_too_cold & ~air_is_right))).any(axis=1)


def detect_night_steps(
    times: Timestamps, roads_c: Floats, air_c: Floats, previous_rows: Indices, is_spike: Mask, station: Station | None
) -> Mask:
    """Find road temperatures that stay high after a jump that neither the sun nor the air can have caused.

    Parameters
    ----------
    times
        Shape [row], in seconds since 1970, ascending.
    roads_c
        Shape [row, road sensor], in °C.
    air_c
        Shape [row], in °C. Where it is missing, the air is taken as unchanged.
    previous_rows
        Shape [row, road sensor]: the row of each sensor's previous value.
    is_spike
        Shape [row, road sensor]: True for a jump from that previous value.
    station
        Gives the sun's position. None assumes the highest possible sun.

    Returns
    -------
    Mask
        Shape [row, road sensor]: True from the jump until the sensor returns, for at most 12 hours.
    """
    air_c = air_c[:, None]
    previous_c, previous_air_c = take_rows(roads_c, previous_rows), air_c[previous_rows, 0]
    rise_c = roads_c - previous_c - np.nan_to_num(air_c - previous_air_c)
    is_recovery = np.abs(roads_c - air_c) < np.abs(previous_c - previous_air_c)  # from a cold fault, toward the air
    is_step: Mask = is_spike & (rise_c > _MIN_RESIDUAL_STEP_C) & ~is_recovery
    rows, columns = is_step.nonzero()
    is_step[rows, columns] = _estimate_elevation_sine(times[rows], station) < _MAX_DARK_ELEVATION_SINE
    if not np.count_nonzero(is_step):
        return is_step
    start_rows = find_last_rows(is_step)
    origin_rows = take_rows(previous_rows, start_rows)
    residual_c = roads_c - take_rows(roads_c, origin_rows) - np.nan_to_num(air_c - air_c[origin_rows, 0])
    has_returned = find_last_rows(residual_c <= _MIN_RESIDUAL_STEP_C) > start_rows
    is_recent = times[:, None] - times[start_rows] <= _MAX_EPISODE_S
    return np.asarray(take_rows(is_step, start_rows) & ~has_returned & is_recent)


def _estimate_elevation_sine(times: Timestamps, station: Station | None) -> Floats:
    """Return the recent maximum sine of the solar elevation at each time, or 1 if the position is unknown."""
    if station is None or (not station.has_position and station.latitude == station.longitude == 0):
        # No station of the network has a position, so the time of day is unknown.
        return np.ones(len(times), dtype=np.float32)
    return compute_recent_elevation_sine(times, station.latitude, station.longitude)
