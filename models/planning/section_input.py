"""Select from the sections' forecasts what a plan needs, from the current hour on."""

import numpy as np

from roadice.models.domain.arrays import HOUR, Floats, Indices, Mask
from roadice.models.domain.forecast import QUANTILES, Event
from roadice.models.domain.readings import SurfaceState
from roadice.models.domain.risk_level import LEVEL_LEADS_MIN, LEVEL_WINDOW_MIN
from roadice.models.planning.dosing.conditions import MIN_PRESENT_PROBABILITY, NOT_DUE, HourlyForecast
from roadice.models.roads.section_forecasts import SectionForecasts

# The threshold applies to this period, as for a level. Over a longer one, any small hourly probability would reach it.
_WINDOW_H = LEVEL_WINDOW_MIN // 60
_PROTECTION_THRESHOLD_FRACTION = 0.5  # of the threshold: the probability of an onset before a planned pass is due


def select_hourly_forecast(forecasts: SectionForecasts, now: int, threshold: float) -> HourlyForecast:
    """Drop the hours that have passed and the sections that have expired.

    Parameters
    ----------
    forecasts : SectionForecasts
    now : int
        In epoch seconds.
    threshold : float
        The probability from which a slippery road is treated.

    Returns
    -------
    HourlyForecast
    """
    first = min(max(0, (now - forecasts.issued_at) // HOUR), forecasts.hour_count - 1)
    start = forecasts.issued_at + first * HOUR
    probability = forecasts.hourly_probability[:, Event.SLIPPERY, first:].copy()
    probability[~forecasts.get_valid_mask(now)] = np.nan
    low_temp_c, temp_c = (
        np.minimum(leads[:, first:-1], leads[:, first + 1 :])
        for leads in (forecasts.surface_temp_c[:, QUANTILES.index(quantile)] for quantile in (0.1, 0.5))
    )
    # The probabilities follow the sensors more closely than the likeliest state does.
    state = forecasts.surface_state[:, first:].copy()
    is_unexplained = (probability[:, 0] >= MIN_PRESENT_PROBABILITY) & ~(state[:, 0] >= SurfaceState.SLUSH)
    is_icy = forecasts.hourly_probability[:, Event.ICE, first] >= probability[:, 0] / 2
    state[is_unexplained, 0] = np.where(is_icy, SurfaceState.ICE, SurfaceState.SNOW)[is_unexplained]
    cumulative = forecasts.probability[:, Event.SLIPPERY]
    window_probability = np.maximum(probability, _compute_window_probability(cumulative)[:, first:])
    level_hour = _find_level_hours(forecasts, start, window_probability >= threshold, threshold, low_temp_c)
    return HourlyForecast(
        start=start,
        level_hour=level_hour,
        protection_hour=_find_protection_hours(cumulative, first, level_hour, threshold),
        probability=probability,
        window_probability=window_probability,
        temp_c=temp_c,
        low_temp_c=low_temp_c,
        surface_state=state,
        rain_mm=forecasts.rain_mm[:, first:],
        snow_mm=forecasts.snow_mm[:, first:],
        water_mm=forecasts.water_mm[:, first:],
    )


def _compute_onset_probability(cumulative: Floats, initial: Floats) -> Floats:
    """Return the probability of an onset since the cumulative probability was `initial`, given none before."""
    return (cumulative - initial) / (1 - initial).clip(min=1e-6)


def _compute_window_probability(cumulative: Floats) -> Floats:
    """Return, for each hour, the probability of a slippery road within the `_WINDOW_H` hours that end with it."""
    later_windows = _compute_onset_probability(cumulative[:, _WINDOW_H + 1 :], cumulative[:, 1:-_WINDOW_H])
    return np.hstack([cumulative[:, 1 : _WINDOW_H + 1], later_windows])


def _find_level_hours(
    forecasts: SectionForecasts, start: int, is_reached: Mask, threshold: float, low_temp_c: Floats
) -> Indices:
    """Return the first hour that `is_reached`, or an earlier one that the section's level implies."""
    likely_hours = (forecasts.find_likely_times(threshold) - start) / HOUR
    hours = np.minimum(np.where(is_reached.any(axis=1), is_reached.argmax(axis=1), np.inf), likely_hours)
    for level, lead_min in LEVEL_LEADS_MIN.items():
        rows = np.flatnonzero((forecasts.min_level == level) & (hours >= lead_min // 60))
        # A rule gives no time: take the first hour within its level's lead that may freeze, or else the coldest.
        hours[rows] = np.fmax(low_temp_c[rows, : lead_min // 60], 0).argmin(axis=1)
    return np.where(np.isinf(hours), NOT_DUE, hours.clip(min=0)).astype(np.intp)


def _find_protection_hours(cumulative: Floats, first: int, level_hour: Indices, threshold: float) -> Indices:
    """Return the hour, up to `level_hour`, by whose end part of the threshold has accumulated in its window."""
    window_starts = first + (level_hour + 1 - _WINDOW_H).clip(min=0)
    initial = np.take_along_axis(cumulative, window_starts[:, None], axis=1)
    probability = _compute_onset_probability(cumulative[:, first + 1 :], initial)
    is_reached = probability >= _PROTECTION_THRESHOLD_FRACTION * threshold
    return np.where(is_reached.any(axis=1), np.minimum(is_reached.argmax(axis=1), level_hour), level_hour)
