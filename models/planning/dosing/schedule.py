"""Schedule passes hour by hour: the table sets each rate, and the salt balance says when the next pass is due."""

from copy import deepcopy
from typing import NamedTuple

import numpy as np

from roadice.models.domain.arrays import Floats, Indices, Mask
from roadice.models.planning.dosing.conditions import NO_HAZARD, SNOW_DEPTH_PER_WATER, RoadConditions
from roadice.models.planning.dosing.rates import HAZARD_INDEX, NO_OPTION, DesignConditions, RateOptions
from roadice.models.planning.dosing.salt_balance import SaltStore, compute_brine_dose_g_m2, compute_hourly_retention
from roadice.models.planning.table import Hazard, OperatingLimits

# Salt protects while it exceeds the brine dose, kept between these fractions of the table's dose (empirical). The
# table's rates allow for a night's losses, and the forecast's water is that of an untreated road.
MIN_PROTECTIVE_FRACTION, MAX_PROTECTIVE_FRACTION = 0.25, 0.5
TEMP_TOLERANCE_C = 1  # a forecast varies by this much from one round to the next (empirical)
_FREEZING_RAIN = (HAZARD_INDEX[Hazard.FREEZING_RAIN], HAZARD_INDEX[Hazard.FREEZING_RAIN_FALLING])
_ROUNDING_TOLERANCE = 1e-3


class PassColumns(NamedTuple):
    """Passes, ordered by hour and then by unit."""

    unit: Indices
    hour: Indices  # the first that the pass must protect
    option: Indices  # into RateOptions
    rate_g_m2: Floats  # of each application
    application_count: Indices
    salt_g_m2: Floats  # that the pass leaves on the road
    min_salt_g_m2: Floats  # that would do on a road TEMP_TOLERANCE_C warmer, if that is less
    requires_plough: Mask
    remaining_g_m2: Floats  # the usable salt from earlier passes, by which the rate was reduced
    hazard: Indices
    temp_c: Floats


def schedule_passes(
    conditions: RoadConditions,
    initial_salt: SaltStore,
    options: RateOptions,
    limits: OperatingLimits,
    hour_count: int,
    first_due_hour: Indices | None = None,
) -> PassColumns:
    """Add a pass before each hazardous hour that the salt on the road does not protect.

    Parameters
    ----------
    conditions : RoadConditions
    initial_salt : SaltStore
        It is not modified.
    options : RateOptions
    limits : OperatingLimits
    hour_count : int
        The hours to protect, at least 1. Later hours only affect the rates.
    first_due_hour : ndarray, shape (unit,), optional
        A hazardous hour by which each unit gets a pass in any case.

    Returns
    -------
    PassColumns
        A pass with NO_OPTION marks a hazard for which the table has no rule.
    """
    salt, passes = deepcopy(initial_salt), []
    has_pass = np.zeros(conditions.hazard.shape[1], dtype=bool)
    for hour, hazard in enumerate(conditions.hazard[:hour_count]):
        ahead = slice(hour, hour + limits.lookahead_hours)
        units = np.flatnonzero(hazard != NO_HAZARD)
        is_due = ~_find_protected(conditions, salt, hour, units, options, limits)
        if first_due_hour is not None:
            is_due |= (first_due_hour[units] == hour) & ~has_pass[units]
        units = units[is_due]
        hazards = conditions.hazard[ahead, units]
        design = DesignConditions(
            hazard=hazards.max(axis=0),
            temp_c=conditions.temp_c[ahead, units].min(axis=0),
            is_wet=(conditions.is_wet[ahead, units] & (hazards != NO_HAZARD)).any(axis=0),
            # The dose must still suffice in each hour before the earliest repeat.
            snow_depth_mm=_sum_snow_depth_mm(
                conditions, hour, limits.lookahead_hours + limits.min_repeat_hours - 1, units
            ),
        )
        passes.append(_apply_passes(salt, hour, units, design, options, limits))
        has_pass[units] = True
        precipitation_mm = conditions.rain_mm[hour] + conditions.snow_mm[hour]
        salt.remaining_g_m2 *= compute_hourly_retention(conditions.is_draining[hour], precipitation_mm)
    return PassColumns(*map(np.concatenate, zip(*passes, strict=True)))


def _sum_snow_depth_mm(conditions: RoadConditions, hour: int, hour_count: int, units: Indices) -> Floats:
    snowfall_mm = conditions.snow_mm[hour : hour + hour_count, units].sum(axis=0)
    return conditions.lying_snow_mm[hour, units] + snowfall_mm * SNOW_DEPTH_PER_WATER


def _find_protected(
    conditions: RoadConditions,
    salt: SaltStore,
    hour: int,
    units: Indices,
    options: RateOptions,
    limits: OperatingLimits,
) -> Mask:
    """Return which of `units` need no pass before `hour`."""
    hazard, temp_c = conditions.hazard[hour, units], conditions.temp_c[hour, units]
    snow_depth_mm = _sum_snow_depth_mm(conditions, hour, limits.lookahead_hours, units)
    option = options.select_options(DesignConditions(hazard, temp_c, conditions.is_wet[hour, units], snow_depth_mm))
    table_dose_g_m2, repeat_hours = options.salt_g_m2[option], options.repeat_hours[option]
    brine_dose_g_m2 = compute_brine_dose_g_m2(conditions.water_mm[hour, units], temp_c, np.isin(hazard, _FREEZING_RAIN))
    max_required_g_m2 = MAX_PROTECTIVE_FRACTION * table_dose_g_m2
    required_g_m2 = np.clip(brine_dose_g_m2, MIN_PROTECTIVE_FRACTION * table_dose_g_m2, max_required_g_m2)
    has_enough_salt = (repeat_hours == 0) & (option != NO_OPTION) & (salt.remaining_g_m2[units] >= required_g_m2)
    is_recent = hour - salt.last_pass_hour[units] < np.maximum(repeat_hours, limits.min_repeat_hours)
    was_adequate = salt.last_dose_g_m2[units] >= max_required_g_m2
    return (temp_c >= salt.min_temp_c[units]) & (has_enough_salt | (is_recent & was_adequate))


def _apply_passes(
    salt: SaltStore, hour: int, units: Indices, design: DesignConditions, options: RateOptions, limits: OperatingLimits
) -> PassColumns:
    """Dose a pass on each of `units`, and add it to `salt`."""
    option = options.select_options(design)
    table_rate_g_m2, retained_fraction = options.rate_g_m2[option], options.retained_fraction[option]
    is_credited = (options.repeat_hours[option] == 0) & (design.temp_c >= salt.min_temp_c[units])
    remaining_g_m2 = salt.remaining_g_m2[units] * is_credited
    total_g_m2 = (options.salt_g_m2[option] - remaining_g_m2) / retained_fraction
    application_count = np.ceil(total_g_m2 / table_rate_g_m2.clip(min=1) - _ROUNDING_TOLERANCE).clip(min=1)
    rate_g_m2 = np.ceil(total_g_m2 / application_count - _ROUNDING_TOLERANCE).clip(min=limits.min_rate_g_m2)
    rate_g_m2 = np.minimum(rate_g_m2, table_rate_g_m2)
    salt_g_m2 = rate_g_m2 * application_count * retained_fraction
    milder_option = options.select_options(design._replace(temp_c=design.temp_c + TEMP_TOLERANCE_C))
    salt.remaining_g_m2[units] += salt_g_m2
    salt.last_dose_g_m2[units] = salt.remaining_g_m2[units]
    salt.last_pass_hour[units] = hour
    salt.min_temp_c[units] = options.material_min_temp_c[option]
    return PassColumns(
        unit=units,
        hour=np.full(len(units), hour),
        option=option,
        rate_g_m2=rate_g_m2,
        application_count=application_count.astype(np.intp),
        salt_g_m2=salt_g_m2,
        min_salt_g_m2=np.minimum(salt_g_m2, options.salt_g_m2[milder_option] - remaining_g_m2),
        requires_plough=options.requires_plough[option] | (design.snow_depth_mm >= limits.plough_from_snow_mm),
        remaining_g_m2=remaining_g_m2,
        hazard=design.hazard,
        temp_c=design.temp_c,
    )
