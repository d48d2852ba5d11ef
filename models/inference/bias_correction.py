"""Online correction: a station's recent errors shift its temperatures, scale their intervals and scale its odds.

It uses one forecast an hour, as it was before correction, so there is no feedback. All weights are empirical.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

import numpy as np

from roadice.models.domain.arrays import HOUR, MINUTE, Floats, Indices, Mask, Timestamps, create_row, stack_columns
from roadice.models.domain.forecast import Event
from roadice.models.domain.horizon import DEFAULT_HORIZON, LEADS_MIN
from roadice.models.domain.station import Station, Treatment
from roadice.models.features.labels import MAX_OBSERVATION_GAP_S, compute_event_labels, interpolate_surface_temp_c
from roadice.models.features.signals import Signals
from roadice.models.inference.forecaster import RawPrediction

CORRECTION_WINDOW_H = 7 * 24
_AGE_H = np.arange(CORRECTION_WINDOW_H + 1)[:, None]
# [age, lead]. A forecast counts once the reading after its valid time is due, wherever in its hour it was issued.
_HOURS_SINCE_VERIFIED = _AGE_H - 1 - (LEADS_MIN * MINUTE + MAX_OBSERVATION_GAP_S) / HOUR
_IS_VERIFIED = _HOURS_SINCE_VERIFIED >= 0

# Shade and traffic recur daily, so errors at the same hour of earlier days have the most weight in the shift.
_SAME_HOUR_WEIGHTS = np.exp(-(((_AGE_H + 12) % 24 - 12) ** 2) / 2)
_OTHER_HOUR_WEIGHT = 0.05
_SHIFT_WEIGHTS = (_IS_VERIFIED * (_SAME_HOUR_WEIGHTS + _OTHER_HOUR_WEIGHT)).astype(np.float32)
_SHIFT_PRIOR_WEIGHT = 30 + LEADS_MIN.astype(np.float32) / 6  # of a bias of 0, in forecasts
_MAX_SHIFT_ERROR = 2  # in half-widths

_HALF_LIFE_H = 72
_RECENCY_WEIGHTS = (_IS_VERIFIED * 0.5 ** (_HOURS_SINCE_VERIFIED / _HALF_LIFE_H)).astype(np.float32)
_INTERVAL_PRIOR_WEIGHT = create_row(20 + LEADS_MIN / 12)  # of the calibrated interval, in forecasts
_MAX_NORMALISED_ERROR = 4  # in half-widths, so that one outlier does not widen a week of forecasts
# The mean absolute error is 0.62 half-widths of an 80% interval, for normal and for Laplace errors. Future errors
# vary more than last week's, so the target is lower and the interval a little wider.
TARGET_NORMALISED_ERROR = 0.575

_ODDS_LEAD_MIN = 120
ODDS_LEAD_INDEX = DEFAULT_HORIZON.get_index(_ODDS_LEAD_MIN)
_ODDS_WEIGHTS = _RECENCY_WEIGHTS[:, ODDS_LEAD_INDEX].copy()
_ODDS_PRIOR_WEIGHT = 2.5  # of a factor of 1, in cases with an onset
_MIN_ODDS_FACTOR = 0.5  # a week without ice may be due to salting that was not logged


class PastForecasts(NamedTuple):
    """One station's forecasts before online correction, at most one for each clock hour."""

    issued_at: Timestamps  # [forecast]
    trajectory_c: Floats  # [forecast, (median, lower half-width, upper half-width), lead]
    raw_probability: Floats  # [forecast, Event] at ODDS_LEAD_INDEX; NaN from the fallback
    is_measured: Mask  # [forecast]: whether it started from a measured surface temperature

    @classmethod
    def from_raw_predictions(cls, issued_at: Timestamps, parts: Sequence[RawPrediction], is_measured: Mask) -> Self:
        """Concatenate the raw predictions of consecutive periods.

        Parameters
        ----------
        issued_at : ndarray, shape (forecast,)
            The issue times of all the parts' rows, in epoch seconds.
        parts : sequence of RawPrediction
        is_measured : ndarray of bool, shape (forecast,)

        Returns
        -------
        PastForecasts
        """
        trajectory_c = np.concatenate([part.trajectory_c[..., 1:] for part in parts])
        raw_probability = np.concatenate([select_raw_probability(part) for part in parts])
        return cls(issued_at, trajectory_c, raw_probability, is_measured)


class RecentErrors(NamedTuple):
    """The error statistics that correct the forecasts of each of some clock hours."""

    temperature: Floats  # [hour, 3, lead], from aggregate_recent_errors
    odds_factor: Floats  # [hour, Event], from compute_odds_factor

    def select_rows(self, rows: slice | Indices) -> RecentErrors:
        """Return the statistics of some of the hours.

        Parameters
        ----------
        rows : slice
            Of the hour axis.

        Returns
        -------
        RecentErrors
        """
        return RecentErrors(self.temperature[rows], self.odds_factor[rows])


def select_raw_probability(raw: RawPrediction) -> Floats:
    """Return the probabilities that the odds correction verifies.

    Parameters
    ----------
    raw : RawPrediction

    Returns
    -------
    ndarray, shape (row, Event)
        At `ODDS_LEAD_INDEX`. NaN if `raw` has no probabilities.
    """
    if raw.probability is None:
        return np.full((len(raw.trajectory_c), len(Event)), np.nan, dtype=np.float32)
    return raw.probability[..., ODDS_LEAD_INDEX]


def compute_recent_errors(
    station: Station,
    signals: Signals,
    forecasts: PastForecasts,
    hours: Timestamps,
    treatments: Iterable[Treatment],
    ice_derived: bool,
) -> RecentErrors:
    """Select the forecasts that describe the learnt model's errors at a station, and verify them.

    Forecasts of the fallback, from an estimated temperature, or from before `station.renewed_at` are left out.

    Parameters
    ----------
    station : Station
    signals : Signals
        The station's readings, covering the valid times of `forecasts`.
    forecasts : PastForecasts
    hours : ndarray, shape (hour,)
        The clock hours to be corrected, ascending, in hours since the epoch. Each uses only what was verified by then.
    treatments : iterable of Treatment
        The periods in which the road was salted.
    ice_derived : bool
        Whether ice is verified by rule rather than by the surface state.

    Returns
    -------
    RecentErrors
    """
    is_learnt = ~np.isnan(forecasts.raw_probability[:, 0])
    is_usable = is_learnt & forecasts.is_measured & (forecasts.issued_at >= (station.renewed_at or 0))
    issued_at = forecasts.issued_at[is_usable]
    return RecentErrors(
        aggregate_recent_errors(signals, issued_at, forecasts.trajectory_c[is_usable], hours),
        compute_odds_factor(signals, issued_at, forecasts.raw_probability[is_usable], hours, treatments, ice_derived),
    )


def compute_normalised_errors(trajectory_c: Floats, observed_temp_c: Floats) -> Floats:
    """Compute absolute errors in units of the interval's half-width on the side of the observation.

    Parameters
    ----------
    trajectory_c : ndarray, shape (forecast, 3, lead)
        The median and the lower and upper half-widths, in °C.
    observed_temp_c : ndarray, shape (forecast, lead)
        In °C; NaN where unknown.

    Returns
    -------
    ndarray, shape (forecast, lead)
        At most 4.
    """
    error_c = observed_temp_c - trajectory_c[:, 0]
    half_width_c = np.where(error_c < 0, trajectory_c[:, 1], trajectory_c[:, 2])
    return np.asarray(np.minimum(np.abs(error_c) / half_width_c, _MAX_NORMALISED_ERROR))


def aggregate_recent_errors(signals: Signals, issued_at: Timestamps, trajectory_c: Floats, hours: Timestamps) -> Floats:
    """Aggregate the temperature errors of the week before each of some clock hours.

    Parameters
    ----------
    signals : Signals
        The station's readings.
    issued_at : ndarray, shape (forecast,)
        In epoch seconds, at most one in each clock hour.
    trajectory_c : ndarray, shape (forecast, 3, lead)
        The uncorrected median and lower and upper half-widths, in °C.
    hours : ndarray, shape (hour,)
        Ascending, in hours since the epoch.

    Returns
    -------
    ndarray, shape (hour, 3, lead)
        The shift in °C, the weighted sum of normalised errors, and the sum of their weights.
    """
    valid_at = issued_at + LEADS_MIN[:, None] * MINUTE  # [lead, forecast], since ascending times are searched faster
    observed_temp_c = interpolate_surface_temp_c(signals, valid_at).T
    normalised_errors = compute_normalised_errors(trajectory_c, observed_temp_c)
    errors_c = np.maximum(observed_temp_c - trajectory_c[:, 0], -_MAX_SHIFT_ERROR * trajectory_c[:, 1])
    errors_c = np.minimum(errors_c, _MAX_SHIFT_ERROR * trajectory_c[:, 2])
    is_known = ~np.isnan(normalised_errors)
    statistics = np.where(is_known, np.array([errors_c, normalised_errors, is_known]), 0)
    errors_c, normalised_errors, counts = _index_by_age(statistics, issued_at, hours)
    shift_c = _sum_over_age(errors_c, _SHIFT_WEIGHTS) / (_sum_over_age(counts, _SHIFT_WEIGHTS) + _SHIFT_PRIOR_WEIGHT)
    error_sum = _sum_over_age(normalised_errors, _RECENCY_WEIGHTS)
    return stack_columns(shift_c, error_sum, _sum_over_age(counts, _RECENCY_WEIGHTS))


def compute_odds_factor(
    signals: Signals,
    issued_at: Timestamps,
    raw_probability: Floats,
    hours: Timestamps,
    treatments: Iterable[Treatment],
    ice_derived: bool,
) -> Floats:
    """Compute the ratio of observed to expected onsets in the week before each of some clock hours, shrunk toward 1.

    Parameters
    ----------
    signals : Signals
        The station's readings.
    issued_at : ndarray, shape (forecast,)
        In epoch seconds, at most one in each clock hour.
    raw_probability : ndarray, shape (forecast, Event)
        Uncorrected, at `ODDS_LEAD_INDEX`.
    hours : ndarray, shape (hour,)
        Ascending, in hours since the epoch.
    treatments : iterable of Treatment
        The periods in which the road was salted.
    ice_derived : bool
        Whether ice is verified by rule rather than by the surface state.

    Returns
    -------
    ndarray, shape (hour, Event)
        A factor on the odds, of at least 0.5.
    """
    labels, is_onset_eligible = compute_event_labels(
        signals, issued_at, treatments, ice_derived=ice_derived, leads_min=np.array([_ODDS_LEAD_MIN])
    )
    labels = labels[..., 0]
    statistics = np.where(
        is_onset_eligible & ~np.isnan(labels + raw_probability), np.array([labels, raw_probability]), 0
    )
    observed, expected = _ODDS_WEIGHTS @ _index_by_age(statistics, issued_at, hours) + _ODDS_PRIOR_WEIGHT
    return np.asarray(np.maximum(observed / expected, _MIN_ODDS_FACTOR))


def compute_correction(temperature_errors: Floats, interval_factor: Floats, is_measured: Mask) -> Floats:
    """Compute the correction of the temperature from its recent errors.

    Parameters
    ----------
    temperature_errors : ndarray, shape (row, 3, lead)
        The result of `aggregate_recent_errors`.
    interval_factor : ndarray, shape (row, 1 + lead)
        The prior factor on the half-widths.
    is_measured : ndarray of bool, shape (row,)
        The errors are those of forecasts from a measured temperature, so other rows keep the prior.

    Returns
    -------
    ndarray, shape (row, 2, lead)
        The shift in °C, and the factor on the half-widths.
    """
    errors = temperature_errors if is_measured.all() else temperature_errors * is_measured[:, None, None]
    factor_sum = errors[:, 1] / TARGET_NORMALISED_ERROR + _INTERVAL_PRIOR_WEIGHT * interval_factor[:, 1:]
    return stack_columns(errors[:, 0], factor_sum / (errors[:, 2] + _INTERVAL_PRIOR_WEIGHT))


def remove_correction(surface_temp_c: Floats, correction: Floats) -> Floats:
    """Recover the uncorrected trajectory from issued quantiles.

    Parameters
    ----------
    surface_temp_c : ndarray, shape (forecast, QUANTILES, lead)
        In °C.
    correction : ndarray, shape (forecast, 2, lead)
        The shift in °C and the factor on the half-widths that were applied.

    Returns
    -------
    ndarray, shape (forecast, 3, lead)
        The median and the lower and upper half-widths, in °C.
    """
    (low_c, median_c, high_c), (shift_c, factor) = surface_temp_c.swapaxes(0, 1), correction.swapaxes(0, 1)
    return stack_columns(median_c - shift_c, (median_c - low_c) / factor, (high_c - median_c) / factor)


def _index_by_age(statistics: Floats, issued_at: Timestamps, hours: Timestamps) -> Floats:
    """Rearrange [statistic, forecast, column] as [statistic, hour, age, column], with 0 for hours with no forecast."""
    first_hour = int(hours[0]) - CORRECTION_WINDOW_H
    hour_offsets = issued_at // HOUR - first_hour
    in_range = ((hour_offsets >= 0) & (hour_offsets <= hours[-1] - first_hour)).nonzero()[0]
    forecast_by_hour = np.full(int(hours[-1]) - first_hour + 1, len(issued_at))
    forecast_by_hour[hour_offsets[in_range]] = in_range
    zero_row = np.zeros((len(statistics), 1, statistics.shape[2]), dtype=np.float32)
    forecast_indices = forecast_by_hour[hours[:, None] - first_hour - _AGE_H[:, 0]]
    return np.asarray(np.concatenate([statistics, zero_row], axis=1).take(forecast_indices, axis=1))


def _sum_over_age(values: Floats, weights: Floats) -> Floats:
    """Reduce [hour, age, lead] to [hour, lead] with weights of [age, lead]."""
    return np.asarray(np.einsum("hal,al->hl", values, weights))
