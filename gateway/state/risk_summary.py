"""The one projection of a forecast that gRPC and HTTP serialise. Lead times count from the current minute."""

import math
from typing import NamedTuple

import msgspec

from roadice.models.domain.arrays import HOUR, MINUTE
from roadice.models.domain.forecast import QUANTILES, Cause, Conditions, Event, Forecast, Onset
from roadice.models.domain.horizon import DEFAULT_HORIZON
from roadice.models.domain.risk_level import LEVEL_LEADS_MIN, LEVEL_WINDOW_INDEX, LEVEL_WINDOW_MIN, Level

_MEDIAN_INDEX = QUANTILES.index(0.5)
_HOURLY_LEADS_MIN = range(60, LEVEL_WINDOW_MIN + 1, 60)
_HOURLY_INDICES = DEFAULT_HORIZON.get_indices(_HOURLY_LEADS_MIN)  # the same in every horizon
_HOURLY_ROUNDING_ERROR = 0.0005  # hourly probabilities are served with 3 decimals


class OnsetWindow(NamedTuple):
    """The 10th, 50th and 90th percentile of an event's onset, as timestamps."""

    earliest: int
    median: int
    latest: int


class RiskSummary(msgspec.Struct, frozen=True, kw_only=True):
    """The served values of a station whose level is not UNKNOWN. An unknown value is None, never NaN or zero.

    Only `later_likely_at` looks further than 12 hours from the issue time. The properties are
    computed on demand, so that a forecast round does not pay for those that only HTTP serves.
    """

    # Computed once for each forecast, by `summarise_forecast`.
    forecast: Forecast
    lowest_surface_temp_c: float | None  # of the current value and the median forecast
    ice_12h: float | None
    likely_at: int | None  # the issue time if a safety rule requires RED
    later_likely_at: int | None  # only without `likely_at`: the first hour beyond 12 that reaches the threshold
    freezing_at: int | None
    ice_from_issue: Onset | None
    slippery_from_issue: Onset | None
    slippery_probability_sum: float  # over the leads; 0 if unknown. It breaks ties in the order of stations.
    # Computed again each minute, by `advance_summary`.
    rule: str | None = None  # the safety rule that requires the served level
    slippery_2h: float | None = None
    slippery_6h: float | None = None
    slippery_12h: float | None = None
    ice: Onset | None = None  # minutes from now
    slippery: Onset | None = None
    hourly_level: list[Level] = []  # 1 to 12 hours from now

    @property
    def conditions(self) -> Conditions:
        return self.forecast.conditions

    @property
    def surface_temp_c(self) -> float | None:
        return self.forecast.surface_now_c

    @property
    def estimated(self) -> bool:
        return self.forecast.estimated

    @property
    def cause(self) -> Cause | None:
        return self.forecast.cause

    @property
    def ice_derived(self) -> bool:
        return self.forecast.ice_derived

    @property
    def ice_window(self) -> OnsetWindow | None:
        return _to_window(self.ice_from_issue, self.forecast.issued_at)

    @property
    def slippery_window(self) -> OnsetWindow | None:
        return _to_window(self.slippery_from_issue, self.forecast.issued_at)

    @property
    def hourly_surface_temp_c(self) -> list[float | None]:
        """The median surface temperature 1 to 12 hours from the issue time."""
        return list(map(round_value, self.forecast.surface_temp_c[_MEDIAN_INDEX, _HOURLY_INDICES].tolist()))

    @property
    def hourly_slippery(self) -> list[float | None]:
        """The cumulative probability of a slippery road 1 to 12 hours from the issue time."""
        return list(map(round_value, self.forecast.probability[Event.SLIPPERY, _HOURLY_INDICES].tolist()))


def summarise_forecast(forecast: Forecast, level: Level, now: int, threshold: float) -> RiskSummary:
    """Return the values to serve at `now`. `level` is the forecast's level at `now`, and must not be UNKNOWN."""
    likely_at = forecast.find_likely_time(Event.SLIPPERY, threshold)
    if forecast.min_level is Level.RED:
        likely_at = forecast.issued_at // MINUTE * MINUTE
    probability_sum = sum(forecast.probability[Event.SLIPPERY, : LEVEL_WINDOW_INDEX + 1].tolist())
    summary = RiskSummary(
        forecast=forecast,
        lowest_surface_temp_c=round_value(compute_lowest_temp_c(forecast)),
        ice_12h=round_value(forecast.probability.item(Event.ICE, LEVEL_WINDOW_INDEX)),
        likely_at=likely_at,
        later_likely_at=None if likely_at else _find_later_likely_time(forecast, threshold),
        freezing_at=forecast.find_likely_time(Event.FREEZE, threshold),
        ice_from_issue=forecast.compute_onset(Event.ICE, threshold),
        slippery_from_issue=forecast.compute_onset(Event.SLIPPERY, threshold),
        slippery_probability_sum=0 if math.isnan(probability_sum) else probability_sum,
    )
    return advance_summary(summary, level, now, threshold)


def advance_summary(summary: RiskSummary, level: Level, now: int, threshold: float) -> RiskSummary:
    """Return `summary` with its time-dependent values computed for `now`, when its forecast's level is `level`."""
    forecast, ice, slippery = summary.forecast, summary.ice_from_issue, summary.slippery_from_issue
    elapsed_min = forecast.get_elapsed_min(now)
    slippery_2h, slippery_6h, slippery_12h = [
        _round_probability(forecast.compute_probability(Event.SLIPPERY, lead_min, now), threshold)
        for lead_min in LEVEL_LEADS_MIN.values()
    ]
    return msgspec.structs.replace(
        summary,
        rule=forecast.rule if level is forecast.min_level else None,
        slippery_2h=slippery_2h,
        slippery_6h=slippery_6h,
        slippery_12h=slippery_12h,
        ice=ice.subtract_minutes(elapsed_min) if ice and elapsed_min else ice,
        slippery=slippery.subtract_minutes(elapsed_min) if slippery and elapsed_min else slippery,
        hourly_level=forecast.compute_levels(now, threshold, _HOURLY_LEADS_MIN),
    )


def compute_lowest_temp_c(forecast: Forecast) -> float | None:
    """Return the minimum of the current surface temperature and its 12-hour median forecast, or None if unknown."""
    if forecast.surface_now_c is None:
        return None
    medians_c: list[float] = forecast.surface_temp_c[_MEDIAN_INDEX, : LEVEL_WINDOW_INDEX + 1].tolist()
    return min(forecast.surface_now_c, *medians_c)


def round_value(value: float | None) -> float | None:
    """Round to 3 decimals, and convert NaN to None."""
    return None if value is None or math.isnan(value) else round(float(value), 3)


def _round_probability(probability: float, threshold: float) -> float | None:
    """Round as `round_value` does, but never up to `threshold`, which sets the level, or to 1, which is observed."""
    rounded = round_value(probability)
    if rounded and (probability < threshold <= rounded or probability < 1 <= rounded):
        return round(rounded - 0.001, 3)
    return rounded


def _find_later_likely_time(forecast: Forecast, threshold: float) -> int | None:
    if forecast.horizon.end_min <= LEVEL_WINDOW_MIN:
        return None
    first_hour = LEVEL_WINDOW_MIN // 60
    probabilities = forecast.get_hourly_outlook().probability[Event.SLIPPERY, first_hour:].tolist()
    for hour, probability in enumerate(probabilities, first_hour):
        if probability >= threshold - _HOURLY_ROUNDING_ERROR:
            return forecast.issued_at // MINUTE * MINUTE + hour * HOUR
    return None


def _to_window(onset: Onset | None, issued_at: int) -> OnsetWindow | None:
    if onset is None:
        return None
    leads_min = onset.earliest_min, onset.median_min, onset.latest_min
    return OnsetWindow(*(issued_at + round(lead_min) * MINUTE for lead_min in leads_min))
