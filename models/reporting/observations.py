"""Reduces a station's readings to what a report counts: onsets, slippery nights and availability."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from roadice.models.domain.arrays import HOUR, Mask, Timestamps
from roadice.models.domain.readings import SURFACE_STATES, SURFACE_TEMPS, Readings, SurfaceState
from roadice.models.domain.station import Outage, Station
from roadice.models.features.labels import MAX_OBSERVATION_GAP_S, MIN_EVENT_FREE_S
from roadice.models.quality.checks import CleanedReadings, clean_readings
from roadice.models.reporting.period import ReportPeriod

MIN_OBSERVED_NIGHT_FRACTION = 0.75  # with less, a night without a slippery reading proves nothing (a convention)
SAMPLING_INTERVAL_S = HOUR  # the longest reporting interval that quality control is designed for


@dataclass(frozen=True, eq=False)
class StationObservations:
    """What one station observed in a period.

    Attributes
    ----------
    onset_times
        Shape [onset], in epoch seconds. It may include times outside the period.
    is_night_slippery, is_night_observed
        Shape [night]: whether it reported a slippery road, and whether it reported a surface state for most of it.
    available_s, in_service_s
        Shape [month]: for how long it had a current road temperature, and for how long it should have had one.
    """

    onset_times: Timestamps
    is_night_slippery: Mask
    is_night_observed: Mask
    available_s: Timestamps
    in_service_s: Timestamps


def clean_long_history(readings: Readings, outages: Sequence[Outage], station: Station) -> CleanedReadings:
    """Flag the surface states and road temperatures of a whole season, in a fraction of the time of `clean_readings`.

    The states get exactly its flags. Its checks of a temperature against other readings run on the first reading of
    each SAMPLING_INTERVAL_S, whose result holds for the interval: only a lasting fault affects availability.

    Parameters
    ----------
    readings : Readings
        In ascending order of time.
    outages : sequence of Outage
    station : Station

    Returns
    -------
    CleanedReadings
    """
    cleaned = clean_readings(readings, outages, station, check_series=False)
    rows = np.flatnonzero(~np.isnan(readings.values[:, SURFACE_TEMPS]).all(axis=1))
    is_sample = np.diff(readings.times[rows] // SAMPLING_INTERVAL_S, prepend=-1) != 0
    sample_flags = clean_readings(readings[rows[is_sample]], outages, station).flags[:, SURFACE_TEMPS]
    # A flag that the first pass has set, such as an outage's, is already exact for each reading.
    series_flags = np.where(cleaned.flags[rows[is_sample], SURFACE_TEMPS], 0, sample_flags)
    cleaned.flags[rows, SURFACE_TEMPS] = np.maximum(
        cleaned.flags[rows, SURFACE_TEMPS], series_flags[is_sample.cumsum() - 1]
    )
    return cleaned


def summarise_readings(
    cleaned: CleanedReadings, period: ReportPeriod, service_spans: Sequence[tuple[int, int]], max_age_s: int
) -> StationObservations:
    """Summarise the readings of one station that passed quality control.

    Parameters
    ----------
    cleaned : CleanedReadings
        From at least `MIN_EVENT_FREE_S` before the period until the end of its last night.
    period : ReportPeriod
    service_spans : sequence of (int, int)
        The disjoint intervals in which the station was in service, in epoch seconds, each without its end.
    max_age_s : int
        For how long a road temperature is current, in seconds.

    Returns
    -------
    StationObservations
    """
    times, raw_values, is_accepted = cleaned.raw.times, cleaned.raw.values, cleaned.flags == 0
    states = np.where(is_accepted[:, SURFACE_STATES], raw_values[:, SURFACE_STATES], np.float32(np.nan))
    worst_states = np.fmax.reduce(states, axis=1)
    has_state = ~np.isnan(worst_states)
    state_times, is_slippery = times[has_state], worst_states[has_state] >= SurfaceState.SLUSH.value
    slippery_times = state_times[is_slippery]
    follows_observation = np.diff(state_times, prepend=0) <= MAX_OBSERVATION_GAP_S
    is_onset = (np.diff(slippery_times, prepend=0) > MIN_EVENT_FREE_S) & follows_observation[is_slippery]

    night_edges = np.array(period.night_edges)
    observed_s = _measure_coverage_s(state_times, MAX_OBSERVATION_GAP_S, night_edges)
    has_temperature = (is_accepted[:, SURFACE_TEMPS] & ~np.isnan(raw_values[:, SURFACE_TEMPS])).any(axis=1)
    available_s, in_service_s = np.zeros((2, len(period.months)), dtype=np.int64)
    is_in_service = np.zeros(len(slippery_times), dtype=bool)
    for start, end in service_spans:
        edges = np.clip(period.month_edges, start, end)
        available_s += _measure_coverage_s(times[has_temperature], max_age_s, edges)
        in_service_s += np.diff(edges)
        is_in_service |= (slippery_times >= start) & (slippery_times < end)
    return StationObservations(
        onset_times=slippery_times[is_onset & is_in_service],
        is_night_slippery=np.diff(slippery_times.searchsorted(night_edges)) > 0,
        is_night_observed=observed_s >= MIN_OBSERVED_NIGHT_FRACTION * np.diff(night_edges),
        available_s=available_s,
        in_service_s=in_service_s,
    )


def _measure_coverage_s(times: Timestamps, max_age_s: int, edges: Timestamps) -> Timestamps:
    """Return the seconds between each pair of adjacent `edges` at which one of `times` is at most `max_age_s` old."""
    if not len(times):
        return np.zeros(len(edges) - 1, dtype=np.int64)
    covered_before_s = np.r_[0, np.minimum(np.diff(times), max_age_s).cumsum()]
    indices = np.maximum(times.searchsorted(edges, side="right") - 1, 0)
    coverage_s: Timestamps = np.diff(covered_before_s[indices] + np.clip(edges - times[indices], 0, max_age_s))
    return coverage_s
