"""The summary of its recent weather that each station publishes to its neighbours.

The fields are empirical. Stored models were trained on them, so changing one invalidates those models.
"""

from enum import IntEnum

import numpy as np

from roadice.models.domain.arrays import DAY, HOUR, MINUTE, Doubles, Floats, Timestamps, create_scalar
from roadice.models.features.column_formulas import ColumnFormula, ColumnProgram, allocate_columns
from roadice.models.features.lag_features import (
    CURRENT,
    DAY_LAG_INDICES,
    FIRST_FREE_COLUMN,
    LAG_INDICES,
    LAGGED,
    MEANS,
    WINDOW_1D,
    WINDOW_1H,
    WINDOW_3H,
    LagFeatures,
)
from roadice.models.features.signals import Signal

_GRIP_CHANGE_STEPS = create_scalar(10_000)  # in a change of 1
_MAX_SUMMARY_AGE_S = 75 * MINUTE
_LAG_15MIN, _LAG_1H, _LAG_3H, _LAG_1D = (LAG_INDICES[lag_s] for lag_s in (15 * MINUTE, HOUR, 3 * HOUR, DAY))
_LAG_12H, _LAG_18H, _LAG_21H = (LAG_INDICES[hours * HOUR] for hours in (12, 18, 21))


class SummaryField(IntEnum):
    """An entry of a summary, in the unit of its Signal.

    Those up to HAZE are advected with the weather, so they are also averaged by direction.
    """

    AIR = 0
    DEW = 1
    AIR_TREND_1H = 2
    AIR_TREND_3H = 3
    SURFACE_TREND_1H = 4
    SURFACE_OVER_AIR = 5
    RAINING = 6
    SNOWING = 7
    SLIPPERY = 8
    SLIPPERY_TREND = 9
    HAZE = 10
    SURFACE = 11
    SURFACE_TREND_15MIN = 12
    SURFACE_TREND_3H = 13
    DEW_TREND_3H = 14
    AIR_OVER_DEW = 15
    PRECIP_RATE = 16
    SNOWING_TREND = 17
    SNOW_RATE = 18
    DRY = 19
    ICE = 20
    ICE_TREND = 21
    GRIP_TREND = 22
    GRIP_TREND_1H = 23
    WIND = 24
    WIND_TREND = 25
    WIND_EAST = 26
    WIND_NORTH = 27
    DAY_AIR = 28  # the last day's mean minus the current value
    DAY_SURFACE = 29
    DAY_SURFACE_OVER_AIR = 30  # the last day's mean
    YESTERDAY_3H = 31  # the road's change over the 3 hours that began a day ago
    YESTERDAY_6H = 32
    YESTERDAY_12H = 33


ADVECTED_FIELD_COUNT = SummaryField.HAZE + 1
SUMMARY_SIZE = 1 + len(SummaryField)  # the timestamp of the reading comes first


def compress_grip_change(change: Floats) -> Floats:
    """Take the cube root of a change in grip, after rounding away the floating-point noise that it would amplify.

    Parameters
    ----------
    change
        Of any shape.

    Returns
    -------
    Floats
    """
    return np.cbrt(np.rint(change * _GRIP_CHANGE_STEPS) / _GRIP_CHANGE_STEPS)


_DAY_SUMS, _SNOW_RATE = allocate_columns(FIRST_FREE_COLUMN, (Signal.AIR + 1,), (1,))
_FORMULAS = {
    SummaryField.AIR: ColumnFormula(CURRENT[Signal.AIR]),
    SummaryField.DEW: ColumnFormula(CURRENT[Signal.DEW]),
    SummaryField.AIR_TREND_1H: ColumnFormula(LAGGED[Signal.AIR, _LAG_1H], scale=-1),
    SummaryField.AIR_TREND_3H: ColumnFormula(LAGGED[Signal.AIR, _LAG_3H], scale=-1),
    SummaryField.SURFACE_TREND_1H: ColumnFormula(LAGGED[Signal.SURFACE, _LAG_1H], scale=-1),
    SummaryField.SURFACE_OVER_AIR: ColumnFormula(CURRENT[Signal.SURFACE_OVER_AIR]),
    SummaryField.RAINING: ColumnFormula(MEANS[Signal.RAINING, WINDOW_1H]),
    SummaryField.SNOWING: ColumnFormula(MEANS[Signal.SNOWING, WINDOW_1H]),
    SummaryField.SLIPPERY: ColumnFormula(CURRENT[Signal.SLIPPERY]),
    SummaryField.SLIPPERY_TREND: ColumnFormula(CURRENT[Signal.SLIPPERY], minus=MEANS[Signal.SLIPPERY, WINDOW_3H]),
    SummaryField.HAZE: ColumnFormula(MEANS[Signal.HAZE, WINDOW_1H]),
    SummaryField.SURFACE: ColumnFormula(CURRENT[Signal.SURFACE]),
    SummaryField.SURFACE_TREND_15MIN: ColumnFormula(LAGGED[Signal.SURFACE, _LAG_15MIN], scale=-1),
    SummaryField.SURFACE_TREND_3H: ColumnFormula(LAGGED[Signal.SURFACE, _LAG_3H], scale=-1),
    SummaryField.DEW_TREND_3H: ColumnFormula(LAGGED[Signal.DEW, _LAG_3H], scale=-1),
    SummaryField.AIR_OVER_DEW: ColumnFormula(CURRENT[Signal.AIR_OVER_DEW]),
    SummaryField.PRECIP_RATE: ColumnFormula(CURRENT[Signal.PRECIP_RATE]),
    SummaryField.SNOWING_TREND: ColumnFormula(CURRENT[Signal.SNOWING], minus=MEANS[Signal.SNOWING, WINDOW_3H]),
    SummaryField.SNOW_RATE: ColumnFormula(_SNOW_RATE),
    SummaryField.DRY: ColumnFormula(CURRENT[Signal.DRY]),
    SummaryField.ICE: ColumnFormula(MEANS[Signal.ICE, WINDOW_1H]),
    SummaryField.ICE_TREND: ColumnFormula(MEANS[Signal.ICE, WINDOW_1H], minus=MEANS[Signal.ICE, WINDOW_3H]),
    SummaryField.GRIP_TREND: ColumnFormula(CURRENT[Signal.GRIP], minus=MEANS[Signal.GRIP, WINDOW_3H]),
    SummaryField.GRIP_TREND_1H: ColumnFormula(
        CURRENT[Signal.GRIP], minus=MEANS[Signal.GRIP, WINDOW_1H], transform=compress_grip_change
    ),
    SummaryField.WIND: ColumnFormula(MEANS[Signal.WIND, WINDOW_1H]),
    SummaryField.WIND_TREND: ColumnFormula(MEANS[Signal.WIND, WINDOW_1H], minus=MEANS[Signal.WIND, WINDOW_3H]),
    SummaryField.WIND_EAST: ColumnFormula(MEANS[Signal.WIND_EAST, WINDOW_1H]),
    SummaryField.WIND_NORTH: ColumnFormula(MEANS[Signal.WIND_NORTH, WINDOW_1H]),
    SummaryField.DAY_AIR: ColumnFormula(_DAY_SUMS[Signal.AIR], scale=1 / len(DAY_LAG_INDICES)),
    SummaryField.DAY_SURFACE: ColumnFormula(_DAY_SUMS[Signal.SURFACE], scale=1 / len(DAY_LAG_INDICES)),
    SummaryField.DAY_SURFACE_OVER_AIR: ColumnFormula(MEANS[Signal.SURFACE_OVER_AIR, WINDOW_1D]),
    SummaryField.YESTERDAY_3H: ColumnFormula(LAGGED[Signal.SURFACE, _LAG_21H], minus=LAGGED[Signal.SURFACE, _LAG_1D]),
    SummaryField.YESTERDAY_6H: ColumnFormula(LAGGED[Signal.SURFACE, _LAG_18H], minus=LAGGED[Signal.SURFACE, _LAG_1D]),
    SummaryField.YESTERDAY_12H: ColumnFormula(LAGGED[Signal.SURFACE, _LAG_12H], minus=LAGGED[Signal.SURFACE, _LAG_1D]),
}
_PROGRAM = ColumnProgram([_FORMULAS[field] for field in SummaryField])


def build_neighbour_summary(lag_features: LagFeatures) -> Doubles:
    """Build a station's summary at each timestamp.

    Parameters
    ----------
    lag_features
        The station's lag features.

    Returns
    -------
    Doubles
        Shape [time, SUMMARY_SIZE]: the reading's time in seconds since 1970, then each SummaryField. NaN if unknown.
    """
    current = lag_features.current_values
    day_differences = lag_features.lag_differences[:, : Signal.AIR + 1].take(DAY_LAG_INDICES, axis=2).sum(axis=2)
    snow_rate = current[:, Signal.SNOWING, None] * np.sqrt(current[:, Signal.PRECIP_RATE, None])
    fields = _PROGRAM.compute_columns([*lag_features.list_source_parts(), day_differences, snow_rate])
    return np.concatenate([lag_features.reading_times[:, None], fields], axis=1)


def select_fresh_fields(summaries: Doubles, timestamps: Timestamps) -> Floats:
    """Extract the fields of the summaries that are at most 75 minutes old.

    Parameters
    ----------
    summaries
        Shape [..., time, SUMMARY_SIZE].
    timestamps
        Shape [time], in seconds since 1970: when each summary is used.

    Returns
    -------
    Floats
        Shape [..., time, SummaryField]. NaN where the summary is stale.
    """
    is_fresh = timestamps - summaries[..., 0] <= _MAX_SUMMARY_AGE_S
    return np.where(is_fresh[..., None], summaries[..., 1:], np.nan).astype(np.float32)
