"""The forecasts of all sections, as arrays."""

from dataclasses import dataclass

import numpy as np

from roadice.models.domain.arrays import MINUTE, Doubles, Floats, Indices, Mask, Timestamps
from roadice.models.domain.forecast import Event
from roadice.models.domain.risk_level import LEVEL_LEADS_MIN, LEVEL_WINDOW_MIN, Level
from roadice.models.roads.section_table import SectionTable
from roadice.models.roads.station_fields import LEVEL_CURVE_LEADS_MIN

_ROUNDING_ERROR_MIN = 1e-3  # of float32 probabilities, which must not move a whole minute to the one before
_LEVEL_WINDOW_H = LEVEL_WINDOW_MIN // 60


@dataclass(frozen=True, eq=False)
class SectionForecasts:
    """One forecast for each row of `table`. NaN is unknown, and times are epoch seconds.

    Lead h is h hours after `issued_at`, and hour h lasts from lead h to lead h + 1. There are 12 hours, or up to 48
    with a weather run. As at a station, a level depends on when it is read, so it is a method and not a field.
    """

    table: SectionTable
    issued_at: int  # of the latest station forecast that was used
    station_ids: tuple[str, ...]  # of the stations with a valid forecast
    station_index: Indices  # [section]: into `station_ids`, of the nearest; -1 if there is none
    distance_km: Floats  # [section]: to that station; 0 if it lies in the section
    expires_at: Timestamps  # [section]: the first time at which the level is UNKNOWN; 0 if it always is
    min_level: Indices  # [section]: the Level that a safety rule requires
    surface_temp_c: Floats  # [section, QUANTILES, lead]
    probability: Floats  # [section, Event, lead]: that the event has occurred by then; at lead 0, that it is present
    slippery_probability: Floats  # [section, LEVEL_CURVE_LEADS_MIN]: the same, at the leads that set a level
    hourly_probability: Floats  # [section, Event, hour]: that the event is present during the hour
    surface_state: Floats  # [section, hour]: the likeliest SurfaceState
    rain_mm: Floats  # [section, hour]
    snow_mm: Floats  # [section, hour], as water
    water_mm: Floats  # [section, hour]: on the road, in any phase
    # The cumulative probability of a slippery road at the stations in some sections, from their own issue times.
    site_rows: Indices  # [site]
    site_times: Doubles  # [site, point]
    site_probability: Floats  # [site, point]

    @property
    def hour_count(self) -> int:
        return int(self.surface_state.shape[1])

    def get_valid_mask(self, now: int) -> Mask:
        """Return whether each section's values may be served.

        Parameters
        ----------
        now : int

        Returns
        -------
        ndarray of bool, shape (section,)
        """
        return now < self.expires_at

    def compute_probability(self, event: Event, lead_min: float, now: int) -> Floats:
        """Return the probability that an event occurs by a lead after the present, as the level counts it.

        Parameters
        ----------
        event : Event
        lead_min : float
            Minutes after `now`. The period ends no later than `LEVEL_WINDOW_MIN` after the issue time.
        now : int

        Returns
        -------
        ndarray, shape (section,)
            NaN where the forecast has expired.
        """
        curves, leads_min = self.probability[:, event], np.arange(_LEVEL_WINDOW_H + 1.0) * 60
        if event is Event.SLIPPERY:
            curves, leads_min = self.slippery_probability, LEVEL_CURVE_LEADS_MIN
        since_issue_min = max(0, now // MINUTE - self.issued_at // MINUTE) + lead_min
        position = float(np.interp(since_issue_min, leads_min, np.arange(len(leads_min))))
        lower = min(int(position), len(leads_min) - 2)
        before, after = curves[:, lower], curves[:, lower + 1]
        return np.where(self.get_valid_mask(now), before + (position - lower) * (after - before), np.float32(np.nan))

    def find_likely_times(self, threshold: float) -> Doubles:
        """Return the time from which each section is likely to be slippery, ignoring expiry.

        Parameters
        ----------
        threshold : float
            The probability from which it is likely.

        Returns
        -------
        ndarray, shape (section,)
            Rounded down to the minute. Infinity if that is not within `LEVEL_WINDOW_MIN`, or is unknown.
        """
        probability, lead_times = self.slippery_probability, (self.issued_at // MINUTE + LEVEL_CURVE_LEADS_MIN) * MINUTE
        times = find_crossings(np.broadcast_to(lead_times, probability.shape), probability, threshold)
        np.minimum.at(times, self.site_rows, find_crossings(self.site_times, self.site_probability, threshold))
        times[self.min_level == Level.RED] = lead_times[0]
        return np.floor(times / MINUTE + _ROUNDING_ERROR_MIN) * MINUTE

    def compute_levels(self, now: int, threshold: float) -> Indices:
        """Return each section's level.

        Parameters
        ----------
        now : int
        threshold : float
            The probability from which a slippery road is likely.

        Returns
        -------
        ndarray of int, shape (section,)
            Values of Level: UNKNOWN where the forecast has expired, and otherwise at least `min_level`.
        """
        remaining_min = self.find_likely_times(threshold) / MINUTE - now // MINUTE
        levels = np.select([remaining_min <= lead for lead in LEVEL_LEADS_MIN.values()], list(LEVEL_LEADS_MIN))
        levels[np.isnan(self.slippery_probability[:, -1])] = Level.UNKNOWN
        return np.where(self.get_valid_mask(now), np.maximum(levels, self.min_level), Level.UNKNOWN)


def find_crossings(times: Doubles, probability: Floats, threshold: float) -> Doubles:
    """Return the time at which each row of a cumulative probability reaches a threshold, by linear interpolation.

    Parameters
    ----------
    times, probability : ndarray, shape (row, point)
    threshold : float

    Returns
    -------
    ndarray, shape (row,)
        Infinity if it is never reached.
    """
    is_reached = probability >= threshold
    rows, after = np.arange(len(probability)), is_reached.argmax(axis=1)
    before = (after - 1).clip(min=0)
    rise = (probability[rows, after] - probability[rows, before]).clip(min=1e-12)
    fractions = ((threshold - probability[rows, before]) / rise).clip(0, 1)
    crossings = times[rows, before] + fractions * (times[rows, after] - times[rows, before])
    return np.where(is_reached[rows, after], crossings, np.inf)
