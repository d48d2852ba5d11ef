"""Summarise a station's own history at a timestamp: current values, lags, window means and times since events.

The lags and windows are empirical. Stored models were trained on them, so changing one invalidates those models.
"""

from dataclasses import dataclass

import numpy as np

from roadice.models.domain.arrays import (
    DAY,
    FORWARD_FILL_LIMIT_S,
    HOUR,
    MINUTE,
    NAN,
    ONE,
    ZERO,
    Floats,
    Indices,
    Timestamps,
)
from roadice.models.features.column_formulas import ZERO_COLUMN, allocate_columns
from roadice.models.features.signals import SENTINEL_TIMESTAMP, KnownValues, Signal, Signals

LAGS_S = MINUTE * np.array([15, 30, 60, 120, 180, 360, 540, 720, 900, 1080, 1200, 1260, 1320, 1380, 1440])
LAG_INDICES = {int(lag_s): index for index, lag_s in enumerate(LAGS_S)}
DAY_LAG_INDICES = np.array([LAG_INDICES[lag_s] for lag_s in range(3 * HOUR, DAY + 1, 3 * HOUR)])  # evenly over a day
WINDOWS_S = np.array([HOUR, 3 * HOUR, DAY, 5 * DAY])
WINDOW_1H, WINDOW_3H, WINDOW_1D = range(3)  # indices into WINDOWS_S
MAX_LOOKBACK_S = int(WINDOWS_S[-1])  # nothing older than this, before the latest reading, changes a lag feature
_MAX_INTERPOLATION_GAP_S = 3 * HOUR  # between the two readings that a lagged value is interpolated from
_MAX_TIME_SINCE_S = DAY

_LAGGED_SIGNALS = slice(Signal.SURFACE, Signal.PRESSURE + 1)
_AVERAGED_SIGNALS = slice(Signal.WIND, None)
_EVENT_SIGNALS = slice(Signal.DRY, None)
_WINDOW_EDGES_S = np.r_[0, WINDOWS_S][None]
_SIGNAL_INDICES = np.arange(len(Signal))[None]
_FIRST_SEGMENT_START = np.zeros(1, dtype=np.intp)
# The columns of `LagFeatures` in the source matrix of a `ColumnProgram`.
CURRENT, SINCE, LAGGED, MEANS = allocate_columns(
    ZERO_COLUMN + 1, (len(Signal),), (len(Signal),), (_LAGGED_SIGNALS.stop, len(LAGS_S)), (len(Signal), len(WINDOWS_S))
)
FIRST_FREE_COLUMN = int(MEANS.max()) + 1


@dataclass(frozen=True, eq=False)
class LagFeatures:
    """A station's history as of the latest reading at or before each timestamp. Values are NaN where unknown.

    Attributes
    ----------
    reading_times
        Shape [time]: the timestamp of that reading, in seconds since 1970.
    last_value_times
        Shape [time, Signal]: when each signal last had a value, in seconds since 1970.
    current_values
        Shape [time, Signal]: each signal's last value, if it is within FORWARD_FILL_LIMIT_S of that reading.
    lag_differences
        Shape [time, Signal.SURFACE to Signal.PRESSURE, LAGS_S]: the lagged value minus the current value.
    window_means
        Shape [time, Signal, WINDOWS_S], for Signal.WIND and the following signals.
    hours_since
        Shape [time, Signal]: hours since the signal was last 1, up to 24, for Signal.DRY and the following signals.
    """

    reading_times: Timestamps
    last_value_times: Timestamps
    current_values: Floats
    lag_differences: Floats
    window_means: Floats
    hours_since: Floats

    def list_source_parts(self) -> list[Floats]:
        """Return the values as matrices, whose columns are CURRENT, SINCE, LAGGED and MEANS."""
        row_count = len(self.reading_times)
        lagged, means = (
            self.lag_differences.reshape(row_count, LAGGED.size),
            self.window_means.reshape(row_count, MEANS.size),
        )
        return [self.current_values, self.hours_since, lagged, means]


def compute_lag_features(signals: Signals, timestamps: Timestamps) -> LagFeatures:
    """Compute a station's lag features. No reading after a timestamp has any effect on its row.

    Parameters
    ----------
    signals
        The station's signals.
    timestamps
        Shape [time], in seconds since 1970.

    Returns
    -------
    LagFeatures
        One row for each of `timestamps`.
    """
    times = signals.times
    reading_times = times[times.searchsorted(timestamps, side="right") - 1]
    edges = np.maximum(times.searchsorted(reading_times[:, None] - _WINDOW_EDGES_S, side="right"), 1)
    values = signals.values[:, : edges.max(initial=1)]
    is_known = ~np.isnan(values)

    # Running totals are needed only at the windows' edges, so each segment between two edges is reduced first.
    segment_ends = np.bincount(edges.ravel()).nonzero()[0]
    segment_starts = np.concatenate([_FIRST_SEGMENT_START, segment_ends[:-1]])
    edge_segments = segment_ends.searchsorted(edges)

    def accumulate_segments(
        ufunc: np.ufunc, series: np.ndarray, segments: Indices, dtype: type | None = None
    ) -> np.ndarray:
        totals = ufunc.accumulate(ufunc.reduceat(series, segment_starts, axis=1, dtype=dtype), axis=1)
        return np.asarray(totals.take(segments, axis=1))

    is_marked = np.concatenate([is_known, values[_EVENT_SIGNALS] == ONE])
    marked_columns = is_marked * np.arange(values.shape[1], dtype=np.min_scalar_type(values.shape[1]))
    last_columns = accumulate_segments(np.maximum, marked_columns, edge_segments[:, 0]).T.astype(np.intp)
    last_times = times.take(last_columns)
    ages_s, last_value_times = reading_times[:, None] - last_times, last_times[:, : len(Signal)]
    last_values = values[_SIGNAL_INDICES, last_columns[:, : len(Signal)]]
    current_values = np.where(ages_s[:, : len(Signal)] <= FORWARD_FILL_LIMIT_S, last_values, NAN)
    elapsed_h = np.minimum(ages_s[:, len(Signal) :], _MAX_TIME_SINCE_S).astype(np.float32) / HOUR
    hours_since = np.full(current_values.shape, NAN)
    hours_since[:, _EVENT_SIGNALS] = elapsed_h + ZERO * current_values[:, _EVENT_SIGNALS]  # the product keeps NaN

    averaged_values = np.where(is_known[_AVERAGED_SIGNALS], values[_AVERAGED_SIGNALS], ZERO)
    counts = accumulate_segments(np.add, is_known[_AVERAGED_SIGNALS], edge_segments, np.int32)
    sums = accumulate_segments(np.add, averaged_values, edge_segments, np.float64)
    # A window with no more values than the next shorter one is NaN, since it would overstate the history's length.
    window_counts = np.where(counts[..., :-1] > counts[..., 1:], counts[..., :1] - counts[..., 1:], np.nan)
    window_means = np.full((len(timestamps), len(Signal), len(WINDOWS_S)), NAN)
    window_means[:, _AVERAGED_SIGNALS] = ((sums[..., :1] - sums[..., 1:]) / window_counts).transpose(1, 0, 2)

    known = KnownValues.from_series(times[: values.shape[1]], values[_LAGGED_SIGNALS])
    lagged_values = _interpolate_lags(known, last_value_times[:, _LAGGED_SIGNALS])
    lag_differences = lagged_values - current_values[:, _LAGGED_SIGNALS, None]
    return LagFeatures(reading_times, last_value_times, current_values, lag_differences, window_means, hours_since)


def _interpolate_lags(known: KnownValues, last_value_times: Timestamps) -> Floats:
    """Return the values at LAGS_S before `last_value_times` [time, signal], as [time, signal, lag].

    Lags count from each signal's own last value, so both ends of an interpolation are in the past.
    """
    lag_keys = np.maximum(last_value_times[..., None] - LAGS_S, SENTINEL_TIMESTAMP) + known.offsets
    left_indices = known.find_last_indices(lag_keys)
    right_indices = left_indices + 1
    left_keys, left_values = known.keys[left_indices], known.values[left_indices]
    gaps_s, elapsed_s = known.keys.take(right_indices, mode="clip") - left_keys, lag_keys - left_keys
    changes = np.where(
        gaps_s <= _MAX_INTERPOLATION_GAP_S, known.values.take(right_indices, mode="clip") - left_values, NAN
    )
    interpolated = left_values + elapsed_s / np.maximum(gaps_s, 1) * changes
    return np.where(elapsed_s, interpolated.astype(np.float32), left_values)
