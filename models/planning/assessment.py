"""What each section needs, before sections are merged into stretches."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, time, timedelta, tzinfo
from functools import cached_property

import numpy as np

from roadice.models.domain.arrays import HOUR, MINUTE, Floats, Indices, Mask, Timestamps
from roadice.models.domain.risk_level import LEVEL_WINDOW_MIN
from roadice.models.planning.dosing.conditions import NOT_DUE, HourlyForecast, RoadConditions, classify_conditions
from roadice.models.planning.dosing.past_runs import PastRun, compute_initial_salt
from roadice.models.planning.dosing.rates import RateOptions
from roadice.models.planning.dosing.salt_balance import SaltStore
from roadice.models.planning.dosing.schedule import schedule_passes
from roadice.models.planning.layout import find_chains, group_rows_by_depot
from roadice.models.planning.merging import SectionChains
from roadice.models.planning.table import TreatmentTable
from roadice.models.roads.risk_periods import find_risk_hours
from roadice.models.roads.section_table import SectionTable

MAX_PLAN_HOURS = 48


@dataclass(frozen=True, eq=False, kw_only=True)
class PlanningInput:
    """Everything but the table from which a plan follows. Times are epoch seconds.

    Attributes
    ----------
    now
        The present.
    threshold
        The probability from which a slippery road is treated.
    precipitation_at
        Shape [section]: when precipitation was last observed, or 0.
    response_s
        By road: the time from the decision until a crew is on it.
    """

    now: int
    sections: SectionTable
    forecast: HourlyForecast
    threshold: float
    precipitation_at: Timestamps
    response_s: Mapping[str, int]
    runs: Sequence[PastRun] = field(default_factory=tuple)


@dataclass(frozen=True, eq=False)
class SectionNeeds:
    """The result of `assess_sections`. Its own arrays have shape [section]."""

    inputs: PlanningInput
    table: TreatmentTable
    options: RateOptions
    chains: SectionChains
    hour_count: int  # of the plan's period that are in the forecast's arrays
    conditions: RoadConditions
    salt: SaltStore
    known_hour_count: Indices  # the leading hours that have a forecast
    has_hazard: Mask  # in the period, whether or not salt protects against it
    is_too_warm: Mask  # probably slippery in an hour in which no chemical is spread
    due_hour: Indices  # of the first pass, or NOT_DUE
    salt_g_m2: Floats  # that this pass must leave on the road
    min_salt_g_m2: Floats  # see PassColumns
    design_temp_c: Floats  # for which it is dosed

    @cached_property
    def rows_by_depot(self) -> dict[str, Indices]:
        return group_rows_by_depot(self.inputs.sections)


def find_plan_period(now: int, zone: tzinfo, morning_hour: int, hours: int | None = None) -> tuple[int, int]:
    """Find the time that a forecast must reach for a plan to be complete, and the plan's end.

    Parameters
    ----------
    now : int
        In epoch seconds.
    zone : tzinfo
        The network's.
    morning_hour : int
        An hour of the clock in `zone`.
    hours : int, optional
        The plan's length. By default it runs to the next morning, and for at least the period of the levels.

    Returns
    -------
    required_until, end : int
    """
    if hours is not None:
        return now + hours * HOUR, now + hours * HOUR
    today = datetime.fromtimestamp(now, zone).date()
    mornings = (datetime.combine(today + timedelta(days), time(morning_hour), zone).timestamp() for days in (0, 1))
    morning = int(next(morning for morning in mornings if morning > now))
    return morning, max(morning, now + LEVEL_WINDOW_MIN * MINUTE)


def assess_sections(inputs: PlanningInput, table: TreatmentTable, end: int) -> SectionNeeds:
    """Find the first pass that each section needs.

    Parameters
    ----------
    inputs : PlanningInput
    table : TreatmentTable
    end : int
        The end of the plan, in epoch seconds. It is later than `inputs.now`.

    Returns
    -------
    SectionNeeds
    """
    limits, options, forecast = table.operations, RateOptions(table), inputs.forecast
    hour_count = min(-((forecast.start - end) // HOUR), forecast.probability.shape[1])
    hours = slice(hour_count + limits.lookahead_hours + limits.min_repeat_hours)
    probability = forecast.probability[:, hours]
    is_known = np.logical_and.accumulate(~np.isnan(probability + forecast.temp_c[:, hours]), axis=1)
    is_likely = is_known & find_risk_hours(probability, forecast.level_hour, inputs.threshold)
    is_warm = forecast.low_temp_c[:, hours] > limits.max_surface_temp_c
    # Rain on a frozen road will be red by a safety rule once it falls, whatever the probability.
    is_required = _find_leading_hours(forecast, hour_count) | forecast.is_freezing_rain
    is_hazardous = (is_likely | (is_known & is_required[:, hours])) & ~is_warm
    conditions = classify_conditions(forecast, is_hazardous)
    salt = compute_initial_salt(
        inputs.sections, inputs.runs, table, forecast.start, conditions.is_draining[0], inputs.precipitation_at
    )
    passes = schedule_passes(conditions, salt, options, limits, hour_count)
    sections, first_passes = np.unique(passes.unit, return_index=True)
    due_hour = np.full(len(is_known), NOT_DUE)
    salt_g_m2, min_salt_g_m2, design_temp_c = np.zeros((3, len(is_known)), dtype=np.float32)
    due_hour[sections] = passes.hour[first_passes]
    salt_g_m2[sections], design_temp_c[sections] = passes.salt_g_m2[first_passes], passes.temp_c[first_passes]
    min_salt_g_m2[sections] = passes.min_salt_g_m2[first_passes]
    return SectionNeeds(
        inputs=inputs,
        table=table,
        options=options,
        chains=find_chains(inputs.sections),
        hour_count=hour_count,
        conditions=conditions,
        salt=salt,
        known_hour_count=is_known.sum(axis=1),
        has_hazard=is_hazardous[:, :hour_count].any(axis=1),
        is_too_warm=(is_likely & is_warm)[:, :hour_count].any(axis=1),
        due_hour=due_hour,
        salt_g_m2=salt_g_m2,
        min_salt_g_m2=min_salt_g_m2,
        design_temp_c=design_temp_c,
    )


def _find_leading_hours(forecast: HourlyForecast, hour_count: int) -> Mask:
    """Return the hours from `protection_hour` to a `level_hour` that is within the plan's `hour_count` hours.

    A pass that was due only at `level_hour` would follow the onset with a probability as high as the threshold.
    """
    hours, level_hour = np.arange(forecast.probability.shape[1]), forecast.level_hour[:, None]
    return (hours >= forecast.protection_hour[:, None]) & (hours < level_hour) & (level_hour < hour_count)
