"""A run as its producer published it, sampled at points: any time steps, totals and means, and possibly incomplete.

Runs are stored in this form, because a running total is usable only with its previous step, and precipitation only
with a temperature, and each may arrive in another file.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from roadice.models.domain.arrays import HOUR, Floats
from roadice.models.domain.weather import WeatherRunId
from roadice.models.weather.timeline import PAST_HOURS, STALE_AFTER_S

MAX_STEP_S = 6 * HOUR  # the longest time step that is interpolated
# The valid times that are kept, relative to `run_at`. A forecast uses leads of up to 73 hours.
MIN_LEAD_S, MAX_LEAD_S = -PAST_HOURS * HOUR, 120 * HOUR
ARCHIVE_DELAY_S = 6 * HOUR  # empirical: global models are published 4 to 7 hours after their run time
MAX_SOURCE_LENGTH = 64
MAX_POINTS, MAX_FIELDS, MAX_VALUES = 30_000, 5000, 25_000_000  # of one run


class Parameter(StrEnum):
    """What a field holds. The values are stored and public, so never change one."""

    AIR_TEMP_C = "air_temp_c"
    DEW_POINT_C = "dew_point_c"
    HUMIDITY_PCT = "humidity_pct"
    WIND_SPEED_MS = "wind_speed_ms"
    WIND_U_MS = "wind_u_ms"  # any two perpendicular components, since only the speed is used
    WIND_V_MS = "wind_v_ms"
    CLOUD_COVER_PCT = "cloud_cover_pct"
    PRECIP_MM_H = "precip_mm_h"
    PRECIP_STEP_MM = "precip_step_mm"  # the amount since the previous time step
    CONVECTIVE_PRECIP_MM_H = "convective_precip_mm_h"
    LARGE_SCALE_PRECIP_MM_H = "large_scale_precip_mm_h"
    SNOWFALL_MM_H = "snowfall_mm_h"  # water equivalent
    SNOW_FRACTION = "snow_fraction"
    RAIN_FLAG = "rain_flag"  # NCEP's categorical types: 1 while that type falls
    FREEZING_RAIN_FLAG = "freezing_rain_flag"
    SNOW_FLAG = "snow_flag"
    ICE_PELLET_FLAG = "ice_pellet_flag"
    SHORTWAVE_W_M2 = "shortwave_w_m2"
    LONGWAVE_W_M2 = "longwave_w_m2"


class ParameterLimits(NamedTuple):
    """The plausible values, and the precision with which they are stored."""

    minimum: float
    maximum: float
    resolution: float


# The ranges include world records, and the small overshoots of packed data. A mean since the start of a run needs a
# fine resolution, because an hour's value is a difference of two totals.
_RATE_LIMITS, _FLAG_LIMITS = ParameterLimits(-0.1, 400, 1e-5), ParameterLimits(-0.01, 1.01, 0.01)
PARAMETER_LIMITS = {
    **dict.fromkeys(Parameter, _FLAG_LIMITS),
    **{parameter: _RATE_LIMITS for parameter in Parameter if parameter.endswith("_mm_h")},
    Parameter.AIR_TEMP_C: ParameterLimits(-90, 60, 0.01),
    Parameter.DEW_POINT_C: ParameterLimits(-95, 40, 0.01),
    Parameter.HUMIDITY_PCT: ParameterLimits(1.1, 110, 0.1),
    Parameter.WIND_SPEED_MS: ParameterLimits(0, 90, 0.01),
    Parameter.WIND_U_MS: ParameterLimits(-90, 90, 0.01),
    Parameter.WIND_V_MS: ParameterLimits(-90, 90, 0.01),
    Parameter.CLOUD_COVER_PCT: ParameterLimits(-1, 101, 0.1),
    Parameter.PRECIP_STEP_MM: ParameterLimits(0, 900, 0.001),
    Parameter.SHORTWAVE_W_M2: ParameterLimits(-10, 1500, 0.01),
    Parameter.LONGWAVE_W_M2: ParameterLimits(30, 700, 0.01),
}


class FieldKey(NamedTuple):
    """A parameter's mean from `start` to `end`, or its instantaneous value if they are equal. Seconds since 1970."""

    parameter: Parameter
    start: int
    end: int


@dataclass(frozen=True, eq=False)
class RawRun:
    """A run, or a part of one.

    Attributes
    ----------
    id
        Parts with the same source and run time belong to one run.
    available_at
        In seconds since 1970, or None if the input does not state it.
    latitude, longitude, elevation_m
        Shape [point], as in WeatherRun.
    fields
        Each of shape [point]. NaN is missing.
    """

    id: WeatherRunId
    available_at: int | None
    latitude: Floats
    longitude: Floats
    elevation_m: Floats
    fields: dict[FieldKey, Floats]


def merge_raw_runs(parts: Sequence[RawRun]) -> RawRun:
    """Merge the parts of one run, over the union of their points.

    Parameters
    ----------
    parts
        At least one. Where two have a value for the same point and field, the later one's is kept.

    Returns
    -------
    RawRun
        With distinct points in sorted order. It is simulated if any part is, and available when the last part is.

    Raises
    ------
    ValueError
        If the result would exceed the limits of `check_run_size`.
    """
    # The parts of a gridded file share their arrays of points.
    parts_by_set = {(id(part.latitude), id(part.longitude)): part for part in parts}
    point_sets = {key: part.latitude + 1j * part.longitude for key, part in parts_by_set.items()}
    points = np.unique(np.concatenate(list(point_sets.values())))
    check_run_size(len(points), len({key for part in parts for key in part.fields}))
    indices_by_set = {key: np.searchsorted(points, point_set) for key, point_set in point_sets.items()}
    elevation_m = np.full(len(points), np.nan, dtype=np.float32)
    fields: dict[FieldKey, Floats] = {}
    for part in parts:
        indices = indices_by_set[id(part.latitude), id(part.longitude)]
        fields |= {key: np.full_like(elevation_m, np.nan) for key in part.fields if key not in fields}
        for target, values in ((elevation_m, part.elevation_m), *((fields[k], v) for k, v in part.fields.items())):
            if not (missing_count := np.count_nonzero(is_missing := np.isnan(values))):
                target[indices] = values
            elif missing_count < len(values):
                target[indices[~is_missing]] = values[~is_missing]
    return RawRun(
        replace(parts[0].id, simulated=any(part.id.simulated for part in parts)),
        max((part.available_at for part in parts if part.available_at is not None), default=None),
        points.real.astype(np.float32),
        points.imag.astype(np.float32),
        elevation_m,
        fields,
    )


def remove_unusable_values(run: RawRun) -> tuple[RawRun, Counter[Parameter]]:
    """Remove implausible values, empty fields, and fields outside the lead times that are kept.

    Parameters
    ----------
    run
        The run as it was read.

    Returns
    -------
    run : RawRun
    implausible_counts : Counter
        The number of values outside PARAMETER_LIMITS, by parameter.
    """
    fields, implausible_counts = {}, Counter[Parameter]()
    for key, values in run.fields.items():
        if not is_lead_kept(key.end - run.id.run_at):
            continue
        limits = PARAMETER_LIMITS[key.parameter]
        if len(values) and limits.minimum <= values.min() and values.max() <= limits.maximum:  # false with a NaN
            fields[key] = values
            continue
        is_plausible = (values >= limits.minimum) & (values <= limits.maximum)
        if implausible_count := int(len(values) - is_plausible.sum() - np.isnan(values).sum()):
            implausible_counts[key.parameter] += implausible_count
            values = np.where(is_plausible, values, np.float32(np.nan))
        if is_plausible.any():
            fields[key] = values
    return replace(run, fields=fields), implausible_counts


def is_lead_kept(lead_s: float) -> bool:
    """Return whether a field is kept.

    Parameters
    ----------
    lead_s
        The field's valid time minus the run time.

    Returns
    -------
    bool
    """
    return MIN_LEAD_S <= lead_s <= MAX_LEAD_S


def set_availability(run: RawRun, arrived_at: int | None) -> RawRun:
    """Give a run an `available_at` if it has none.

    Parameters
    ----------
    run
        The run.
    arrived_at
        When it was received, in seconds since 1970; None in a backtest.

    Returns
    -------
    RawRun
        Available from its arrival or, if it is stale by then and thus from an archive, ARCHIVE_DELAY_S after `run_at`.
    """
    if run.available_at is not None:
        return run
    if arrived_at is None or arrived_at - run.id.run_at > STALE_AFTER_S:
        return replace(run, available_at=run.id.run_at + ARCHIVE_DELAY_S)
    return replace(run, available_at=max(arrived_at, run.id.run_at))


def validate_source_name(source: str) -> None:
    """Check the name of a source, which appears in keys, metrics and pages.

    Parameters
    ----------
    source
        The name.

    Raises
    ------
    ValueError
        Unless it has 1 to MAX_SOURCE_LENGTH printable characters, and no whitespace at either end.
    """
    if not (0 < len(source) <= MAX_SOURCE_LENGTH and source.isprintable() and source == source.strip()):
        raise ValueError(
            f"source={source[:MAX_SOURCE_LENGTH]!r} must have 1 to {MAX_SOURCE_LENGTH} printable characters, "
            "and no space at either end"
        )


def check_run_size(point_count: int, field_count: int) -> None:
    """Check that a run is within the limits of size.

    Parameters
    ----------
    point_count, field_count
        The run's dimensions.

    Raises
    ------
    ValueError
        If it exceeds MAX_POINTS, MAX_FIELDS or MAX_VALUES.
    """
    if point_count > MAX_POINTS or field_count > MAX_FIELDS or point_count * field_count > MAX_VALUES:
        raise ValueError(
            f"a run has {point_count:,} points and {field_count:,} fields (variables × time steps); the limits are "
            f"{MAX_POINTS:,} points, {MAX_FIELDS:,} fields and {MAX_VALUES:,} values"
        )
