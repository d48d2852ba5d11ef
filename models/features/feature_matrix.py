"""Build the model's feature matrix, in one way for training, backtests and serving.

The features and their constants are empirical. A model file lists its features by the names in FEATURE_NAMES, so the
name, width and definition of every block are frozen.
"""

from dataclasses import dataclass
from enum import Enum, IntFlag, auto
from functools import partial
from itertools import groupby

import numpy as np
from numpy.typing import ArrayLike

from roadice.models.domain.arrays import DAY, HOUR, MINUTE, ONE, ZERO, Floats, Timestamps, create_row, create_scalar
from roadice.models.domain.station import Structure
from roadice.models.features.column_formulas import ColumnFormula, ColumnProgram, allocate_columns
from roadice.models.features.lag_features import (
    CURRENT,
    DAY_LAG_INDICES,
    FIRST_FREE_COLUMN,
    LAG_INDICES,
    LAGGED,
    LAGS_S,
    MEANS,
    SINCE,
    WINDOW_1D,
    WINDOWS_S,
    LagFeatures,
)
from roadice.models.features.neighbour_features import (
    CONTEXT_SIZE,
    DIRECTIONAL_COLUMNS,
    RADIAL_COLUMNS,
    RADIAL_KERNEL_COUNT,
)
from roadice.models.features.neighbour_summary import SummaryField, compress_grip_change
from roadice.models.features.signals import Signal
from roadice.models.physics.site import Sites
from roadice.models.physics.solar import compute_elevation_sine


class SensorGroup(IntFlag):
    """The optional inputs that a feature needs. Training masks groups at random, so a station can lack any of them."""

    NONE = 0
    SURFACE = auto()
    STATE = auto()
    GRIP = auto()
    GROUND = auto()
    DEW = auto()
    WIND = auto()
    PRECIP = auto()
    EXTRAS = auto()
    NEIGHBOURS = auto()


class FeatureGroup(Enum):
    """What a feature describes, which sets its regularisation in each ensemble."""

    SHORT_TERM = auto()  # current conditions and trends
    THERMAL = auto()  # the same, but useful only for temperature
    ABSOLUTE_TEMP = auto()  # how cold it is
    SYNOPTIC = auto()  # the weather of the day, which is similar at all stations
    SITE_HISTORY = auto()  # the recent behaviour of this road and its sensors


@dataclass(frozen=True)
class FeatureBlock(ColumnFormula):
    """Adjacent columns of the feature matrix.

    Attributes
    ----------
    name
        The stored prefix of the columns' names.
    group
        What the columns describe.
    sensors
        The optional inputs that they need.
    history_s
        The seconds of the station's own history that they need, for all columns or as [column].
    """

    name: str
    group: FeatureGroup
    sensors: SensorGroup = SensorGroup.NONE
    history_s: Timestamps | int = 0


# The times of the "sun" features, relative to the issue time.
SOLAR_OFFSETS_S = MINUTE * np.array([-360, -180, -90, -30, 0, 30, 60, 120, 180, 240, 300, 360, 480, 600, 720])
_COMING_SUN_COLUMNS = slice(7, 12, 2)  # in 2, 4 and 6 hours
_SOLAR_OFFSET_ROW_S = SOLAR_OFFSETS_S[None]
_TYPICAL_WIND_ROOT = create_scalar(3**0.5)  # of the speed in m/s
_SINE_AND_COSINE_PHASES_RAD = np.array([0, np.pi / 2])
_TEMP_KNOTS_C = np.array([-12, -7, -4, -2, -1, -0.4, 0, 0.4, 1, 2, 4, 8, 16], dtype=np.float32)
_MAX_READING_AGE_S = 2 * HOUR  # the "age" feature saturates here
_TIME_SINCE_SCALE_PER_H = 4  # a time since an event is about linear below 15 minutes, and logarithmic above
_FREEZING_MARGIN_SCALE_C = 2
_DRY_GRIP = create_scalar(0.82)  # the maximum that optical sensors report
_GRIP_LOG_ORIGIN = create_scalar(1.005)  # just above 1, to keep the logarithm finite on a dry road

# Indices into LAGS_S.
_RECENT_SURFACE_LAGS, _EARLIER_SURFACE_LAGS = slice(LAG_INDICES[9 * HOUR]), slice(LAG_INDICES[9 * HOUR], None)
_YESTERDAY_LAGS, _LAG_1D = slice(LAG_INDICES[12 * HOUR], LAG_INDICES[DAY]), LAG_INDICES[DAY]
_RECENT_AIR_LAGS = slice(LAG_INDICES[6 * HOUR])
_EARLIER_AIR_LAGS = np.array([LAG_INDICES[hours * HOUR] for hours in (6, 12, 18, 21, 24)])
_SPARSE_LAGS = np.array([LAG_INDICES[hours * HOUR] for hours in (1, 3, 6, 24)])
# Indices into WINDOWS_S. A window's mean needs more history than the next shorter window covers.
_SHORT_WINDOWS, _LONG_WINDOWS, _WINDOWS_TO_1D = slice(WINDOW_1D), slice(WINDOW_1D, None), slice(WINDOW_1D + 1)
_WINDOW_HISTORY_S = np.r_[0, WINDOWS_S[:-1]]
# Indices into a series: a signal's current value, followed by its window means.
_SHORT_SERIES, _LONG_SERIES = slice(WINDOW_1D + 1), slice(WINDOW_1D + 1, None)
_SERIES_HISTORY_S = np.r_[0, _WINDOW_HISTORY_S]

_STATE_SIGNALS = np.array([Signal.MOIST, Signal.SLUSH, Signal.SNOW, Signal.DRY, Signal.WET, Signal.ICE])
_STATE_HISTORY_S = np.tile(_WINDOW_HISTORY_S, len(_STATE_SIGNALS))
_SYNOPTIC_FIELDS = np.array([SummaryField.WIND, *range(SummaryField.DAY_AIR, len(SummaryField))])
# Absolute temperatures enter as differences from the station's own, and wind components through the directions.
_INDIRECT_FIELDS = (
    SummaryField.AIR,
    SummaryField.DEW,
    SummaryField.SURFACE,
    SummaryField.WIND_EAST,
    SummaryField.WIND_NORTH,
)
_SHORT_TERM_FIELDS = np.array([field for field in SummaryField if field not in (*_INDIRECT_FIELDS, *_SYNOPTIC_FIELDS)])

# The columns of the source matrix that `build_features` adds after the lag features.
(
    _CONTEXT,
    _IS_BRIDGE,
    _KNOTS,
    _SUN,
    _SOLAR_TIME,
    _AGE_S,
    _AIR,  # the station's own, or else its neighbours'
    _DAY_EXTREMES,  # [(minimum, maximum), Signal]
    _WIND_EXCESS,
    _WIND_IN_SUNSHINE,
) = allocate_columns(
    FIRST_FREE_COLUMN,
    *((CONTEXT_SIZE,), (1,), _TEMP_KNOTS_C[:-1].shape, SOLAR_OFFSETS_S.shape, (2,), (1,), (1,), (2, Signal.AIR + 1)),
    *((1,), SOLAR_OFFSETS_S[_COMING_SUN_COLUMNS].shape),
)
_CONSTANTS = {structure: create_row([structure is Structure.BRIDGE, *_TEMP_KNOTS_C[:-1]]) for structure in Structure}
_SERIES = np.column_stack([CURRENT, MEANS])
_REGIONAL_WIND_COLUMN = RADIAL_COLUMNS.stop - len(SummaryField) + SummaryField.WIND

# Unqualified names keep each block on one line.
_SHORT_TERM, _THERMAL, _ABSOLUTE_TEMP, _SYNOPTIC, _SITE_HISTORY = FeatureGroup
_SURFACE, _STATE, _GRIP, _GROUND, _DEW, _WIND, _PRECIP, _EXTRAS, _NEIGHBOURS = SensorGroup


def build_features(station: Sites, lag_features: LagFeatures, context: Floats, timestamps: Timestamps) -> Floats:
    """Build one station's feature matrix.

    Parameters
    ----------
    station
        Gives the position and the structure.
    lag_features
        The station's lag features, one row for each timestamp.
    context
        Shape [time, CONTEXT_SIZE], from `Neighbourhood`.
    timestamps
        Shape [time]: the issue times, in seconds since 1970.

    Returns
    -------
    Floats
        Shape [time, FEATURE_NAMES], not standardised. NaN where unknown.
    """
    times, own_air_c = timestamps[:, None], lag_features.current_values[:, Signal.AIR, None]
    day_differences = lag_features.lag_differences[:, : Signal.AIR + 1].take(DAY_LAG_INDICES, axis=2)
    sun = np.maximum(compute_elevation_sine(times + _SOLAR_OFFSET_ROW_S, station.latitude, station.longitude), ZERO)
    # Wind cools a sunlit road and often comes with cloud. A winter has too little sun to learn that product.
    wind_excess = np.sqrt(context[:, _REGIONAL_WIND_COLUMN, None]) - _TYPICAL_WIND_ROOT
    return _PROGRAM.compute_columns(
        [
            *lag_features.list_source_parts(),
            context,
            _CONSTANTS[station.structure].repeat(len(timestamps), axis=0),
            sun,
            np.sin((times / DAY + station.longitude / 360) * (2 * np.pi) + _SINE_AND_COSINE_PHASES_RAD),
            np.minimum(times - lag_features.last_value_times[:, Signal.SURFACE, None], _MAX_READING_AGE_S),
            np.where(np.isnan(own_air_c), context[:, SummaryField.AIR, None], own_air_c),
            day_differences.min(axis=2),
            day_differences.max(axis=2),
            wind_excess,
            wind_excess * sun[:, _COMING_SUN_COLUMNS],
        ]
    )


def _compute_ramp(values: Floats) -> Floats:
    return np.minimum(np.maximum(values, ZERO), ONE)


def _compute_root(values: Floats) -> Floats:
    return np.sqrt(np.maximum(values, ZERO))


def _compute_grip_loss(grip: Floats) -> Floats:
    return np.log(_GRIP_LOG_ORIGIN - np.minimum(grip / _DRY_GRIP, ONE))


_create_root_block = partial(FeatureBlock, transform=_compute_root)
_create_grip_block = partial(FeatureBlock, transform=_compute_grip_loss)
_create_time_since_block = partial(FeatureBlock, scale=_TIME_SINCE_SCALE_PER_H, transform=np.log1p)


def _create_ramp_block(temp_column: ArrayLike, name: str, sensors: SensorGroup, knots: slice) -> FeatureBlock:
    """Encode a temperature as ramps from 0 to 1 between knots, which are densest at 0 °C, where 0.1 °C matters."""
    slopes = 1 / np.diff(_TEMP_KNOTS_C)[knots]
    return FeatureBlock(
        temp_column, name, _ABSOLUTE_TEMP, sensors, minus=_KNOTS[knots], scale=slopes, transform=_compute_ramp
    )


def _list_surface_blocks() -> list[FeatureBlock]:
    surface, lagged, contrast = CURRENT[Signal.SURFACE], LAGGED[Signal.SURFACE], MEANS[Signal.SURFACE_OVER_AIR]
    recent, earlier, short, long = _RECENT_SURFACE_LAGS, _EARLIER_SURFACE_LAGS, _SHORT_WINDOWS, _LONG_WINDOWS
    return [
        _create_ramp_block(surface, "surface", _SURFACE, slice(None)),
        FeatureBlock(lagged[recent], "surface course", _SHORT_TERM, _SURFACE, LAGS_S[recent]),
        FeatureBlock(lagged[earlier], "surface earlier", _THERMAL, _SURFACE, LAGS_S[earlier]),
        FeatureBlock(lagged[_YESTERDAY_LAGS], "surface yesterday", _THERMAL, _SURFACE, DAY, minus=lagged[_LAG_1D]),
        FeatureBlock(_DAY_EXTREMES[:, Signal.SURFACE], "surface day", _SYNOPTIC, _SURFACE, DAY),
        FeatureBlock(_DAY_EXTREMES[0, Signal.SURFACE], "surface day minimum", _SITE_HISTORY, _SURFACE, DAY),
        FeatureBlock(surface, "surface over air", _SHORT_TERM, _SURFACE, minus=_AIR),
        FeatureBlock(contrast[short], "surface over air lately", _SHORT_TERM, _SURFACE, _WINDOW_HISTORY_S[short]),
        FeatureBlock(contrast[long], "surface over air usually", _SITE_HISTORY, _SURFACE, _WINDOW_HISTORY_S[long]),
        *(
            FeatureBlock(
                surface,
                "surface over dew",
                _SHORT_TERM,
                _SURFACE | _DEW,
                minus=CURRENT[Signal.DEW],
                transform=transform,
            )
            for transform in (np.asarray, np.tanh)
        ),
        FeatureBlock(
            MEANS[Signal.FROZEN, _WINDOWS_TO_1D], "frozen", _ABSOLUTE_TEMP, _SURFACE, _WINDOW_HISTORY_S[_WINDOWS_TO_1D]
        ),
        _create_time_since_block(SINCE[Signal.FROZEN], "frozen since", _ABSOLUTE_TEMP, _SURFACE),
    ]


def _list_ground_and_air_blocks() -> list[FeatureBlock]:
    ground, lagged = CURRENT[Signal.SUBSURFACE : Signal.GROUND + 1], LAGGED[Signal.AIR]
    return [
        FeatureBlock(ground, "ground", _SYNOPTIC, _SURFACE | _GROUND, minus=CURRENT[Signal.SURFACE]),
        FeatureBlock(CURRENT[Signal.SUBSURFACE], "ground over air", _THERMAL, _GROUND, minus=_AIR),
        FeatureBlock(LAGGED[Signal.SUBSURFACE, _SPARSE_LAGS], "ground course", _THERMAL, _GROUND, LAGS_S[_SPARSE_LAGS]),
        _create_ramp_block(_AIR, "air", SensorGroup.NONE, slice(1, None, 2)),
        FeatureBlock(lagged[_RECENT_AIR_LAGS], "air course", _SHORT_TERM, history_s=LAGS_S[_RECENT_AIR_LAGS]),
        FeatureBlock(lagged[_EARLIER_AIR_LAGS], "air earlier", _THERMAL, history_s=LAGS_S[_EARLIER_AIR_LAGS]),
        FeatureBlock(_DAY_EXTREMES[:, Signal.AIR], "air day", _SYNOPTIC, history_s=DAY),
    ]


def _list_weather_blocks() -> list[FeatureBlock]:
    short, short_history_s = _SERIES[:, _SHORT_SERIES], _SERIES_HISTORY_S[_SHORT_SERIES]
    long, long_history_s = _SERIES[:, _LONG_SERIES], _SERIES_HISTORY_S[_LONG_SERIES]
    daily_precip = MEANS[[Signal.PRECIP_RATE, Signal.SNOWING], WINDOW_1D]
    return [
        FeatureBlock(LAGGED[Signal.DEW, _SPARSE_LAGS], "dew course", _THERMAL, _DEW, LAGS_S[_SPARSE_LAGS]),
        _create_root_block(short[Signal.AIR_OVER_DEW], "dryness", _SHORT_TERM, _DEW, short_history_s),
        _create_root_block(long[Signal.AIR_OVER_DEW], "dryness usually", _SITE_HISTORY, _DEW, long_history_s),
        _create_root_block(_SERIES[Signal.WIND], "wind", _SITE_HISTORY, _WIND, _SERIES_HISTORY_S),
        FeatureBlock(short[Signal.HAZE], "haze", _SHORT_TERM, _PRECIP, short_history_s),
        FeatureBlock(short[Signal.PRECIP_RATE], "precip rate", _SHORT_TERM, _PRECIP, short_history_s),
        FeatureBlock(short[Signal.RAINING], "raining", _SHORT_TERM, _PRECIP, short_history_s),
        FeatureBlock(short[Signal.SNOWING], "snowing", _SHORT_TERM, _PRECIP, short_history_s),
        FeatureBlock(daily_precip, "precip day", _SITE_HISTORY, _PRECIP, _WINDOW_HISTORY_S[WINDOW_1D]),
        _create_time_since_block(SINCE[Signal.RAINING : Signal.SNOWING + 1], "precip since", _SITE_HISTORY, _PRECIP),
    ]


def _list_road_state_blocks() -> list[FeatureBlock]:
    grip, short, long = _SERIES[Signal.GRIP], _SHORT_SERIES, _LONG_SERIES
    return [
        FeatureBlock(CURRENT[_STATE_SIGNALS], "state", _SHORT_TERM, _STATE),
        _create_root_block(MEANS[_STATE_SIGNALS], "state means", _SITE_HISTORY, _STATE, _STATE_HISTORY_S),
        _create_time_since_block(SINCE[Signal.DRY : Signal.SLIPPERY + 1], "state since", _SITE_HISTORY, _STATE),
        _create_grip_block(grip[short], "grip", _SHORT_TERM, _GRIP, _SERIES_HISTORY_S[short]),
        _create_grip_block(grip[long], "grip usually", _SITE_HISTORY, _GRIP, _SERIES_HISTORY_S[long]),
        FeatureBlock(
            MEANS[Signal.GRIP, _SHORT_WINDOWS],
            "grip trend",
            _SHORT_TERM,
            _GRIP,
            _WINDOW_HISTORY_S[_SHORT_WINDOWS],
            minus=CURRENT[Signal.GRIP],
            transform=compress_grip_change,
        ),
        _create_root_block(MEANS[Signal.GRIP_CHANGE], "grip variability", _SITE_HISTORY, _GRIP, _WINDOW_HISTORY_S),
        _create_root_block(MEANS[Signal.STATE_CHANGE], "state variability", _SITE_HISTORY, _STATE, _WINDOW_HISTORY_S),
    ]


def _list_extra_sensor_blocks() -> list[FeatureBlock]:
    lags = _SPARSE_LAGS[:-1]
    return [
        FeatureBlock(CURRENT[Signal.FREEZING_POINT : Signal.SOLID_FILM + 1], "films", _SHORT_TERM, _EXTRAS),
        FeatureBlock(
            CURRENT[Signal.SURFACE],
            "above freezing point",
            _SHORT_TERM,
            _SURFACE | _EXTRAS,
            minus=CURRENT[Signal.FREEZING_POINT],
            scale=1 / _FREEZING_MARGIN_SCALE_C,
            transform=np.tanh,
        ),
        FeatureBlock(LAGGED[Signal.PRESSURE, lags], "pressure course", _SYNOPTIC, _EXTRAS, LAGS_S[lags]),
    ]


def _list_neighbour_blocks() -> list[FeatureBlock]:
    near, wide = means = _CONTEXT[RADIAL_COLUMNS].reshape(RADIAL_KERNEL_COUNT, len(SummaryField))
    air, dew, surface = means.T[[SummaryField.AIR, SummaryField.DEW, SummaryField.SURFACE]]
    return [
        FeatureBlock(air, "neighbours' air", _SHORT_TERM, _NEIGHBOURS, minus=_AIR),
        FeatureBlock(dew, "neighbours' dew", _SHORT_TERM, _NEIGHBOURS | _DEW, minus=CURRENT[Signal.DEW]),
        FeatureBlock(
            surface, "neighbours' surface", _SHORT_TERM, _NEIGHBOURS | _SURFACE, minus=CURRENT[Signal.SURFACE]
        ),
        FeatureBlock(near[_SHORT_TERM_FIELDS], "near", _SHORT_TERM, _NEIGHBOURS),
        FeatureBlock(wide[_SHORT_TERM_FIELDS], "wide", _SHORT_TERM, _NEIGHBOURS),
        FeatureBlock(near[_SYNOPTIC_FIELDS], "near day", _SYNOPTIC, _NEIGHBOURS),
        FeatureBlock(wide[_SYNOPTIC_FIELDS], "wide day", _SYNOPTIC, _NEIGHBOURS),
        FeatureBlock(_CONTEXT[DIRECTIONAL_COLUMNS], "sides", _THERMAL, _NEIGHBOURS),
        FeatureBlock(_WIND_EXCESS, "regional wind", _THERMAL, _NEIGHBOURS),
        FeatureBlock(_WIND_IN_SUNSHINE, "wind in sunshine", _THERMAL, _NEIGHBOURS),
    ]


_BLOCKS = [
    FeatureBlock(_SUN, "sun", _SHORT_TERM),
    FeatureBlock(_SOLAR_TIME, "hour", _SHORT_TERM),  # traffic and salting follow it
    FeatureBlock(_IS_BRIDGE, "site", _SHORT_TERM),
    FeatureBlock(_AGE_S, "age", _SHORT_TERM, _SURFACE, scale=1 / HOUR),
    *_list_surface_blocks(),
    *_list_ground_and_air_blocks(),
    *_list_weather_blocks(),
    *_list_road_state_blocks(),
    *_list_extra_sensor_blocks(),
    *_list_neighbour_blocks(),
]
_PROGRAM = ColumnProgram(_BLOCKS)
_COLUMN_BLOCKS = [block for block in _BLOCKS for _ in range(block.width)]
FEATURE_NAMES = [
    f"{name} {index}"
    for name, columns in groupby(block.name for block in _COLUMN_BLOCKS)
    for index, _ in enumerate(columns)
]
FEATURE_GROUPS = [block.group for block in _COLUMN_BLOCKS]
FEATURE_SENSOR_GROUPS = np.array([block.sensors for block in _COLUMN_BLOCKS])
FEATURE_HISTORY_S = np.concatenate([np.broadcast_to(block.history_s, block.width) for block in _BLOCKS])
