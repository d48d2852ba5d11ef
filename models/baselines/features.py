"""The baselines' inputs, computed from cleaned signals up to the issue time.

An input's name is a `Signal` name in lower case, one of `TIME_OF_DAY_INPUTS`, or `SURFACE_TREND_INPUT`. A suffix gives
a lag in minutes: "grip@30" is the grip 30 minutes earlier. Model files store these names.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from roadice.models.domain.arrays import DAY, HOUR, MINUTE, Floats, Timestamps
from roadice.models.features.signals import Signal, Signals

TIME_OF_DAY_INPUTS = ("day_sin", "day_cos")  # in UTC: a single-site model needs no local time
SURFACE_TREND_INPUT = "surface_trend"  # the change over the last hour, in °C
BASELINE_LOOKBACK_S = 3 * HOUR  # covers the longest lag plus the forward-fill limit
_MIN_KNOWN_FRACTION = 0.7  # empirical


def read_inputs(signals: Signals, input_names: Sequence[str], timestamps: Timestamps) -> Floats:
    """Build the feature matrix for named inputs.

    Parameters
    ----------
    signals : Signals
        One station's signals.
    input_names : sequence of str
        Names as the module docstring defines them.
    timestamps : ndarray, shape (sample,)
        Seconds since 1970.

    Returns
    -------
    ndarray, shape (sample, input)
        In each signal's unit. NaN where the last value is older than the forward-fill limit.
    """
    features = np.empty((len(timestamps), len(input_names)), dtype=np.float32)
    for column, name in enumerate(input_names):
        if name in TIME_OF_DAY_INPUTS:
            phase = TIME_OF_DAY_INPUTS.index(name) / 4  # the cosine leads the sine by a quarter period
            features[:, column] = np.sin(2 * np.pi * (timestamps % DAY / DAY + phase))
        elif name == SURFACE_TREND_INPUT:
            features[:, column] = np.diff(read_inputs(signals, ["surface@60", "surface"], timestamps))[:, 0]
        else:
            signal_name, _, lag_min = name.partition("@")
            lagged_timestamps = timestamps - int(lag_min or 0) * MINUTE
            features[:, column] = signals.get_last_values(Signal[signal_name.upper()], lagged_timestamps)
    return features


def sample_timestamps(signals: Signals, required_inputs: Sequence[str], days: float, max_count: int) -> Timestamps:
    """Draw a seeded random sample of the recent reading times at which the required inputs are known.

    Parameters
    ----------
    signals : Signals
        One station's signals.
    required_inputs : sequence of str
        The inputs that must be known.
    days : float
        The length of the window, which ends at the last such reading.
    max_count : int
        The maximum size of the sample.

    Returns
    -------
    ndarray, shape (sample,)
        Ascending, in seconds since 1970.
    """
    timestamps = signals.times[1:]  # the first is a sentinel
    timestamps = timestamps[~np.isnan(read_inputs(signals, required_inputs, timestamps)).any(axis=1)]
    timestamps = timestamps[timestamps > timestamps.max(initial=0) - days * DAY]
    return np.sort(np.random.default_rng(0).permutation(timestamps)[:max_count])


def select_informative_inputs(signals: Signals, input_names: Sequence[str], timestamps: Timestamps) -> tuple[str, ...]:
    """Select the inputs that satisfy `is_informative` at a station.

    Parameters
    ----------
    signals : Signals
        The station's signals.
    input_names : sequence of str
        The candidates.
    timestamps : ndarray, shape (sample,)
        The training times, in seconds since 1970.

    Returns
    -------
    tuple of str
        In the order of `input_names`.
    """
    columns = read_inputs(signals, input_names, timestamps).T
    return tuple(name for name, column in zip(input_names, columns, strict=True) if is_informative(column))


def is_informative(column: NDArray[np.floating], min_known_fraction: float = _MIN_KNOWN_FRACTION) -> bool:
    """Test whether a feature is known often enough and is not constant.

    Parameters
    ----------
    column : ndarray, shape (sample,)
        NaN where unknown.
    min_known_fraction : float, default 0.7
        The fraction of known values must exceed this.

    Returns
    -------
    bool
    """
    known = column[~np.isnan(column)]
    return bool(len(known) > min_known_fraction * len(column) and known.min() < known.max())


class MinMaxScaler(NamedTuple):
    """Min-max scaling with imputation. Each array has the shape (feature,), in the feature's unit."""

    minimum: Floats
    span: Floats
    fill_values: Floats  # NaN for a feature that is required

    @classmethod
    def from_features(cls, features: Floats, *, impute: bool) -> Self:
        """Fit a scaler.

        Parameters
        ----------
        features : ndarray, shape (sample, feature)
            NaN where unknown.
        impute : bool
            Whether the scaler replaces missing values with the median.

        Returns
        -------
        MinMaxScaler
        """
        minimum, maximum = np.nanmin(features, axis=0), np.nanmax(features, axis=0)
        fill_values = np.nanmedian(features, axis=0) if impute else minimum * np.nan
        return cls(minimum, np.where(maximum > minimum, maximum - minimum, 1), fill_values)

    def scale_features(self, features: Floats) -> Floats:
        """Impute missing values, and map each feature's training range to [0, 1].

        Parameters
        ----------
        features : ndarray, shape (sample, feature)
            NaN where unknown.

        Returns
        -------
        ndarray, shape (sample, feature)
            Not clipped. NaN where a required feature is missing.
        """
        return (np.where(np.isnan(features), self.fill_values, features) - self.minimum) / self.span
