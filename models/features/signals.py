"""Convert a station's accepted readings to a fixed set of signals, whichever sensors it has.

All constants are empirical. Stored models were trained on these transforms, so changing one invalidates them.
"""

from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple, Self

import numpy as np

from roadice.models.domain.arrays import (
    FORWARD_FILL_LIMIT_S,
    HOUR,
    MINUTE,
    NAN,
    ONE,
    ZERO,
    Floats,
    Indices,
    Mask,
    Timestamps,
    create_scalar,
)
from roadice.models.domain.column_search import find_last_rows, find_previous_rows, forward_fill, take_rows
from roadice.models.domain.readings import SURFACE_STATES, SURFACE_TEMPS, Precipitation, Quantity, SurfaceState
from roadice.models.physics.humidity import compute_dew_point_c
from roadice.models.quality.checks import CleanedReadings

SENTINEL_TIMESTAMP = -(2**40)  # before any reading, and far from overflow in a difference
DAMP_AFTER_PRECIPITATION_S = 3 * HOUR
_MIN_DAMP_FILM_MM = create_scalar(0.01)
_MAX_SNOW_AIR_C = create_scalar(1)  # in colder air, precipitation of unknown type is taken as snow
_MAX_VISIBILITY_M = create_scalar(2000)  # the upper end of many sensors' range
_VISIBILITY_OFFSET_M = create_scalar(50)  # keeps the logarithm finite at zero visibility
_MAX_OFFSET_VISIBILITY_M = _MAX_VISIBILITY_M + _VISIBILITY_OFFSET_M
_PRECIP_RATE_SCALE_H_PER_MM = create_scalar(5)  # the signal is about linear below 0.2 mm/h, and logarithmic above
_MIN_CHANGE_INTERVAL_S = 12 * MINUTE  # a change is measured from the last reading that is at least this old
_OVERDUE_INTERVAL_RATIO = 0.6  # of a sensor's last interval: its next reading is due, allowing for jitter


class Signal(IntEnum):
    """A row of `Signals.values`. Stored baseline fits refer to members by name, so never rename one.

    Temperatures are in °C. A binary signal is 1 or 0. Every signal is NaN when unknown.
    """

    SURFACE = 0  # the coldest road sensor
    AIR = 1
    DEW = 2
    SUBSURFACE = 3
    GROUND = 4
    PRESSURE = 5  # in hPa
    STATE = 6  # the worst state sensor's SurfaceState
    PRECIP_TYPE = 7  # a Precipitation code
    FREEZING_POINT = 8
    SALINITY = 9  # in percent
    WATER_FILM = 10  # the square root of the depth in mm
    SOLID_FILM = 11  # the same, of ice or snow
    ICE_BY_RULE = 12  # frozen and damp: a substitute for ICE where there is no state sensor
    ICE_FILM = 13  # in mm
    SNOW_FILM = 14  # in mm
    POSSIBLY_LIQUID = 15  # precipitation that is not known to be solid
    STATE_OVERDUE = 16  # a state sensor has skipped a reading, or has sent an unknown code
    SURFACE_1 = 17  # each road sensor separately
    SURFACE_2 = 18
    SURFACE_3 = 19
    SURFACE_4 = 20
    # The lag features include the window means of all the following signals.
    WIND = 21  # in m/s
    WIND_EAST = 22
    WIND_NORTH = 23
    HAZE = 24  # 0 from 2 km of visibility, and about 1 more for each factor of e below that
    PRECIP_RATE = 25  # on a logarithmic scale
    GRIP = 26
    SURFACE_OVER_AIR = 27
    AIR_OVER_DEW = 28
    GRIP_CHANGE = 29  # the size of its change over about a quarter of an hour
    STATE_CHANGE = 30  # whether the state has changed in that time
    MOIST = 31  # moist or salted
    SLUSH = 32
    SNOW = 33
    # They also include the time since each of the following signals was last 1.
    DRY = 34
    WET = 35
    ICE = 36
    SLIPPERY = 37
    RAINING = 38
    SNOWING = 39
    FROZEN = 40
    FREEZING_RAIN = 41


ROAD_SENSOR_SIGNALS = slice(Signal.SURFACE_1, Signal.SURFACE_4 + 1)


def _build_indicator_table(code_type: type[IntEnum], *code_sets: tuple[IntEnum, ...]) -> Floats:
    """Return [code set, code]: 1 if the set has the code, else 0. An extra last column of NaN is for unknown codes."""
    return np.array([[code in codes for code in code_type] + [np.nan] for codes in code_sets], dtype=np.float32)


def _look_up_indicators(table: Floats, codes: Floats) -> Floats:
    """Return [code set, row] from a `_build_indicator_table` and `codes` [row], which are NaN where unknown."""
    return np.asarray(table.take(np.fmin(codes, table.shape[1] - 1).astype(np.intp), axis=1))


_STATE_SIGNALS = slice(Signal.MOIST, Signal.SLIPPERY + 1)
_STATE_TABLE = _build_indicator_table(
    SurfaceState,
    (SurfaceState.MOIST, SurfaceState.SALTED),
    (SurfaceState.SLUSH,),
    (SurfaceState.SNOW,),
    (SurfaceState.DRY,),
    (SurfaceState.WET, SurfaceState.POSSIBLE_ICE),
    (SurfaceState.FROST, SurfaceState.ICE),
    (SurfaceState.SLUSH, SurfaceState.SNOW, SurfaceState.FROST, SurfaceState.ICE),
)
_CHANGE_SIGNALS, _CHANGING_SIGNALS = (
    slice(Signal.GRIP_CHANGE, Signal.STATE_CHANGE + 1),
    np.array([Signal.GRIP, Signal.STATE]),
)
_PRECIP_SIGNALS = np.array([Signal.RAINING, Signal.SNOWING, Signal.FREEZING_RAIN])
_PRECIP_TABLE = _build_indicator_table(
    Precipitation,
    (
        Precipitation.UNSPECIFIED,
        Precipitation.DRIZZLE,
        Precipitation.RAIN,
        Precipitation.FREEZING_RAIN,
        Precipitation.SLEET,
    ),
    (Precipitation.HAIL, Precipitation.SLEET, Precipitation.SNOW),
    (Precipitation.FREEZING_RAIN,),
)
_FOG_CODE = create_scalar(Precipitation.FOG)
_UNSPECIFIED_CODE = create_scalar(Precipitation.UNSPECIFIED)
_SNOW_CODE = create_scalar(Precipitation.SNOW)
_COPIED_SIGNALS, _COPIED_QUANTITIES = np.array(
    [
        (Signal.AIR, Quantity.AIR_TEMP_C),
        (Signal.SUBSURFACE, Quantity.SUBSURFACE_TEMP_C),
        (Signal.GROUND, Quantity.GROUND_TEMP_C),
        (Signal.PRESSURE, Quantity.PRESSURE_HPA),
        (Signal.FREEZING_POINT, Quantity.FREEZING_POINT_C),
        (Signal.SALINITY, Quantity.SALINITY_PCT),
        (Signal.WIND, Quantity.WIND_SPEED_MS),
        (Signal.GRIP, Quantity.GRIP),
        (Signal.ICE_FILM, Quantity.ICE_FILM_MM),
        (Signal.SNOW_FILM, Quantity.SNOW_FILM_MM),
    ]
).T
_KEY_OFFSETS = -4 * SENTINEL_TIMESTAMP * np.arange(len(Signal))[:, None]
_SENTINEL_TIMES = np.array([SENTINEL_TIMESTAMP])
_SENTINEL_VALUES = np.full((len(Signal), 1), np.nan, dtype=np.float32)


@dataclass(frozen=True, eq=False)
class Signals:
    """One station's signals over time.

    The first entry is a sentinel of NaN at SENTINEL_TIMESTAMP, so that every timestamp has an entry before it.

    Attributes
    ----------
    times
        Shape [time], in seconds since 1970, ascending.
    values
        Shape [Signal, time].
    """

    times: Timestamps
    values: Floats

    @classmethod
    def from_values(cls, times: Timestamps, values: Floats) -> Self:
        """Create signals by prepending the sentinel entry.

        Parameters
        ----------
        times
            Shape [time], in seconds since 1970, ascending.
        values
            Shape [Signal, time].

        Returns
        -------
        Signals
            With one entry more than `times`.
        """
        return cls(np.concatenate([_SENTINEL_TIMES, times]), np.concatenate([_SENTINEL_VALUES, values], axis=1))

    def get_last_values(self, signal: Signal, timestamps: Timestamps) -> Floats:
        """Return a signal's last known value at each timestamp, within the forward-fill limit.

        Parameters
        ----------
        signal
            The signal to look up.
        timestamps
            Any shape, in seconds since 1970.

        Returns
        -------
        Floats
            The shape of `timestamps`, in the signal's unit. NaN where there is no value at that timestamp or in the
            FORWARD_FILL_LIMIT_S before it.
        """
        values = self.values[signal]
        known_indices = np.r_[0, np.flatnonzero(~np.isnan(values))]
        last_indices = known_indices[self.times[known_indices].searchsorted(timestamps, side="right") - 1]
        is_recent = timestamps - self.times[last_indices] <= FORWARD_FILL_LIMIT_S
        return np.where(is_recent, values[last_indices], NAN)


class KnownValues(NamedTuple):
    """The known values of several signals, end to end, so that one binary search serves them all.

    A key is a time plus its signal's offset. Each signal starts with the first entry, even if that is NaN.
    """

    keys: Timestamps  # ascending
    values: Floats
    offsets: Timestamps  # [signal, 1]

    @classmethod
    def from_series(cls, times: Timestamps, values: Floats) -> Self:
        """Drop the unknown values.

        Parameters
        ----------
        times
            Shape [time], ascending. The first is no later than any time that will be searched for.
        values
            Shape [signal, time].

        Returns
        -------
        KnownValues
        """
        is_known, offsets = ~np.isnan(values), _KEY_OFFSETS[: len(values)]
        is_known[:, 0] = True
        return cls((times + offsets)[is_known], values[is_known], offsets)

    def find_last_indices(self, keys: Timestamps) -> Indices:
        """Return the index of the last entry at or before each of `keys`, of any shape."""
        return self.keys.searchsorted(keys, side="right") - 1


def derive_signals(cleaned: CleanedReadings) -> Signals:
    """Derive a station's signals from its accepted values.

    Each road sensor is forward-filled separately. The lowest temperature and the worst state represent the station.

    Parameters
    ----------
    cleaned
        The station's readings and flags.

    Returns
    -------
    Signals
        The sentinel, then one entry for each reading.
    """
    times, values = cleaned.raw.times, cleaned.values
    measured = np.ascontiguousarray(values.T)
    derived = np.empty((len(Signal), len(times)), dtype=np.float32)
    derived[_COPIED_SIGNALS] = measured.take(_COPIED_QUANTITIES, axis=0)

    derived[ROAD_SENSOR_SIGNALS] = measured[SURFACE_TEMPS]
    surface_c = derived[Signal.SURFACE] = _combine_sensors(times, values[:, SURFACE_TEMPS], np.fmin)
    derived[Signal.FROZEN] = np.heaviside(-surface_c, ONE)
    state = derived[Signal.STATE] = _combine_sensors(times, values[:, SURFACE_STATES], np.fmax)
    derived[_STATE_SIGNALS] = _look_up_indicators(_STATE_TABLE, state)
    derived[Signal.STATE_OVERDUE] = _find_overdue_rows(times, values[:, SURFACE_STATES])
    derived[_CHANGE_SIGNALS] = _compute_changes(times, derived.take(_CHANGING_SIGNALS, axis=0))
    derived[Signal.WATER_FILM] = np.sqrt(measured[Quantity.WATER_FILM_MM])
    derived[Signal.SOLID_FILM] = np.sqrt(np.fmax(measured[Quantity.ICE_FILM_MM], measured[Quantity.SNOW_FILM_MM]))

    air_c, dew_c = measured[Quantity.AIR_TEMP_C], measured[Quantity.DEW_POINT_C]
    if np.count_nonzero(lacks_dew_point := np.isnan(dew_c)):
        dew_c = np.where(lacks_dew_point, compute_dew_point_c(air_c, measured[Quantity.HUMIDITY_PCT]), dew_c)
    derived[Signal.DEW] = dew_c
    derived[Signal.SURFACE_OVER_AIR] = surface_c - air_c
    derived[Signal.AIR_OVER_DEW] = air_c - dew_c
    wind_from_rad = np.radians(measured[Quantity.WIND_FROM_DEG])
    upwind_speed_ms = -measured[Quantity.WIND_SPEED_MS]
    derived[Signal.WIND_EAST] = upwind_speed_ms * np.sin(wind_from_rad)
    derived[Signal.WIND_NORTH] = upwind_speed_ms * np.cos(wind_from_rad)
    visibility_m = np.minimum(measured[Quantity.VISIBILITY_M], _MAX_VISIBILITY_M)
    derived[Signal.HAZE] = np.log(_MAX_OFFSET_VISIBILITY_M / (visibility_m + _VISIBILITY_OFFSET_M))

    rate_mm_h, measured_type = measured[Quantity.PRECIP_MM_H], measured[Quantity.PRECIP_TYPE]
    derived[Signal.PRECIP_RATE] = np.log1p(_PRECIP_RATE_SCALE_H_PER_MM * rate_mm_h)
    # For a gauge that gives only a rate. The first factor is 0 or 1, or NaN without a rate.
    inferred_type = np.minimum(np.ceil(rate_mm_h), ONE) * np.where(
        air_c < _MAX_SNOW_AIR_C, _SNOW_CODE, _UNSPECIFIED_CODE
    )
    precip_type = derived[Signal.PRECIP_TYPE] = np.where(np.isnan(measured_type), inferred_type, measured_type)
    derived[_PRECIP_SIGNALS] = _look_up_indicators(_PRECIP_TABLE, precip_type)
    # A measured rate overrides a type of "none", and inferred snow may be rain.
    has_untyped_rate = (rate_mm_h > ZERO) & ~(measured_type > _FOG_CODE)
    derived[Signal.POSSIBLY_LIQUID] = np.where(has_untyped_rate, ONE, derived[Signal.RAINING])

    last_precip_times = np.maximum.accumulate(np.where(precip_type > _FOG_CODE, times, SENTINEL_TIMESTAMP))
    is_damp = times - last_precip_times <= DAMP_AFTER_PRECIPITATION_S
    is_damp |= (dew_c > surface_c) | (measured[Quantity.WATER_FILM_MM] > _MIN_DAMP_FILM_MM)
    freezing_point_c = np.fmin(measured[Quantity.FREEZING_POINT_C], ZERO)
    derived[Signal.ICE_BY_RULE] = np.heaviside(freezing_point_c - surface_c, ONE) * is_damp
    return Signals.from_values(times, derived)


def select_road_sensor(signals: Signals, sensor_index: int) -> Signals:
    """Return the signals as they would be if the station had only one road temperature sensor.

    Parameters
    ----------
    signals
        The station's signals.
    sensor_index
        The road sensor, from 0 to 3.

    Returns
    -------
    Signals
        A copy in which SURFACE, SURFACE_OVER_AIR and FROZEN come from that sensor.
    """
    values = signals.values.copy()
    surface_c = values[Signal.SURFACE] = values[Signal.SURFACE_1 + sensor_index]
    values[Signal.SURFACE_OVER_AIR] = surface_c - values[Signal.AIR]
    values[Signal.FROZEN] = np.heaviside(-surface_c, ONE)
    return Signals(signals.times, values)


def _combine_sensors(times: Timestamps, values: Floats, ufunc: np.ufunc) -> Floats:
    """Reduce [row, sensor] to [row] over each sensor's last value. A row in which no sensor reports stays NaN."""
    if np.isnan(values[:, 1:]).all():
        return values[:, 0]
    reported: Floats = ufunc.reduce(values, axis=1)
    return np.asarray(ufunc.reduce(forward_fill(times, values, FORWARD_FILL_LIMIT_S), axis=1) + 0 * reported)


def _compute_changes(times: Timestamps, values: Floats) -> Floats:
    """Return the size of each change in [signal, row], up to 1, over an interval of at least _MIN_CHANGE_INTERVAL_S."""
    earlier_rows = times.searchsorted(times - _MIN_CHANGE_INTERVAL_S, side="right") - 1
    is_comparable = (earlier_rows >= 0) & (times - times[earlier_rows] <= FORWARD_FILL_LIMIT_S)
    changes = np.minimum(abs(values - values.take(earlier_rows, axis=1)), ONE)
    return np.where(is_comparable, changes, NAN)


def _find_overdue_rows(times: Timestamps, states: Floats) -> Mask:
    """Return the rows in which a state sensor, from [row, sensor], has missed the reading that was due from it."""
    is_known = ~np.isnan(states)
    if not np.count_nonzero(is_known[1:] != is_known[:-1]):
        return np.zeros(len(times), dtype=bool)
    last_rows = find_last_rows(is_known)
    earlier_rows = take_rows(find_previous_rows(states), last_rows)
    age_s, interval_s = times[:, None] - times[last_rows], times[last_rows] - times[earlier_rows]
    interval_s *= take_rows(is_known, earlier_rows) & (interval_s <= FORWARD_FILL_LIMIT_S)
    is_overdue = (age_s > _OVERDUE_INTERVAL_RATIO * interval_s) & (age_s <= FORWARD_FILL_LIMIT_S)
    return np.asarray((is_overdue & take_rows(is_known, last_rows)).any(axis=1))


def compute_precip_rate_mm_h(signal_values: Floats) -> Floats:
    """Invert the logarithmic scale of `Signal.PRECIP_RATE`.

    Parameters
    ----------
    signal_values : ndarray

    Returns
    -------
    ndarray
        In mm/h.
    """
    return np.expm1(signal_values) / _PRECIP_RATE_SCALE_H_PER_MM
