"""What a vehicle meets along a route, given when it leaves and how fast it drives."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from roadice.models.domain.arrays import HOUR, Doubles, Floats, Indices
from roadice.models.domain.forecast import QUANTILES, Event
from roadice.models.domain.risk_level import LEVEL_WINDOW_MIN, Level
from roadice.models.domain.stretch import Direction, Stretch
from roadice.models.roads.risk_periods import find_risk_hours
from roadice.models.roads.section_forecasts import SectionForecasts
from roadice.models.roads.section_table import SectionTable


class RouteCondition(IntEnum):
    """The road when the vehicle passes. The lower-case names are public."""

    CLEAR = 0
    UNKNOWN = 1
    SLIPPERY = 2  # likely to be


@dataclass(frozen=True)
class RouteLeg:
    """A drive along one road. The order of the two kilometres gives the direction."""

    road: str
    from_km: float
    to_km: float


@dataclass(frozen=True, eq=False)
class RoutePath:
    """The steps of a route in driving order: a section, the part of one, or a gap without sections."""

    leg_index: Indices
    rows: Indices  # of the SectionTable; -1 in a gap
    from_km: Doubles
    to_km: Doubles

    @property
    def length_km(self) -> Doubles:
        return np.abs(self.to_km - self.from_km)


@dataclass(frozen=True, eq=False)
class RouteForecast:
    """The forecast of each step when the vehicle is in the middle of it. NaN is unknown."""

    times: Doubles  # [step + 1]: when the vehicle enters each step, and when it arrives
    condition: Indices  # [step]: a RouteCondition
    slippery: Floats  # [step]: the probability during that hour
    surface_temp_c: Floats  # [step, QUANTILES]
    surface_state: Floats  # [step]


def trace_route(table: SectionTable, legs: Sequence[RouteLeg]) -> RoutePath:
    """List the sections that a route passes.

    Parameters
    ----------
    table : SectionTable
    legs : sequence of RouteLeg
        At least one.

    Returns
    -------
    RoutePath

    Raises
    ------
    ValueError
        If a leg has no length, or a kilometre that is out of range.
    """
    parts = []
    for index, leg in enumerate(legs):
        if leg.from_km == leg.to_km:
            raise ValueError(f"the leg on {leg.road!r} starts and ends at {leg.from_km:g} km")
        sign, direction = (1, Direction.INCREASING) if leg.from_km < leg.to_km else (-1, Direction.DECREASING)
        stretch = Stretch(leg.road, direction, *sorted([leg.from_km, leg.to_km]))
        rows = table.select_rows(stretch)
        boundaries_km = np.r_[table.start_km[rows], table.end_km[rows], leg.from_km, leg.to_km]
        cuts_km = np.unique(boundaries_km.clip(stretch.start_km, stretch.end_km))
        step_rows = np.full(len(cuts_km) - 1, -1)
        step_rows[cuts_km.searchsorted(table.start_km[rows].clip(min=stretch.start_km))] = rows
        cuts_km = cuts_km[::sign]
        parts.append((np.full(len(step_rows), index), step_rows[::sign], cuts_km[:-1], cuts_km[1:]))
    return RoutePath(*map(np.concatenate, zip(*parts, strict=True)))


def forecast_route(
    forecasts: SectionForecasts,
    likely_times: Doubles,
    path: RoutePath,
    *,
    departure: int,
    speed_kmh: float,
    now: int,
    threshold: float,
) -> RouteForecast:
    """Read each section's forecast at the time when the vehicle passes it.

    Parameters
    ----------
    forecasts : SectionForecasts
    likely_times : ndarray, shape (section,)
        The result of `forecasts.find_likely_times(threshold)`.
    path : RoutePath
    departure, now : int
        In epoch seconds.
    speed_kmh : float
    threshold : float
        The probability from which a slippery road is likely.

    Returns
    -------
    RouteForecast
        A step is slippery in a risk period of its section, and while a safety rule requires RED.
    """
    rows, times = path.rows, departure + np.r_[0, path.length_km.cumsum()] / speed_kmh * HOUR
    middle_times = (times[:-1] + times[1:]) / 2
    leads_h = ((middle_times - forecasts.issued_at) / HOUR).clip(min=0)
    is_known = (rows >= 0) & (now < forecasts.expires_at[rows]) & (leads_h < forecasts.hour_count)
    validity = np.where(is_known, np.float32(1), np.float32(np.nan))
    hours = leads_h.astype(np.intp).clip(max=forecasts.hour_count - 1)
    slippery = forecasts.hourly_probability[rows, Event.SLIPPERY, hours] * validity
    before_c, after_c = forecasts.surface_temp_c[rows, :, hours], forecasts.surface_temp_c[rows, :, hours + 1]
    surface_temp_c = (before_c + (leads_h - hours)[:, None] * (after_c - before_c)) * validity[:, None]

    likely_leads_h = ((likely_times[rows] - forecasts.issued_at) / HOUR).clip(0, forecasts.hour_count + 1)
    likely_hours = (np.ceil(likely_leads_h) - 1).clip(min=0).astype(np.intp)  # an hour includes its end
    risk_hours = find_risk_hours(forecasts.hourly_probability[rows, Event.SLIPPERY], likely_hours, threshold)
    is_too_early = (hours == likely_hours) & (leads_h < likely_leads_h) & (slippery < threshold)
    is_in_period = risk_hours[np.arange(len(rows)), hours] & ~is_too_early
    is_required = (forecasts.min_level[rows] == Level.RED) & (leads_h * 60 <= LEVEL_WINDOW_MIN)
    choices = [RouteCondition.SLIPPERY, RouteCondition.UNKNOWN]
    condition = np.select([is_known & (is_in_period | is_required), np.isnan(slippery)], choices, RouteCondition.CLEAR)
    surface_temp_c = surface_temp_c.astype(np.float32).reshape(-1, len(QUANTILES))
    return RouteForecast(times, condition, slippery, surface_temp_c, forecasts.surface_state[rows, hours] * validity)
