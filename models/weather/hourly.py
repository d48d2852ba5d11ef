"""Convert a raw run's steps, totals and means to hourly series."""

from collections import defaultdict
from itertools import pairwise

import numpy as np

from roadice.models.domain.arrays import HOUR, Floats, Indices, Timestamps
from roadice.models.domain.weather import WeatherRun, WeatherVariable
from roadice.models.physics.humidity import compute_dew_point_c
from roadice.models.physics.solar import compute_elevation_sine
from roadice.models.weather.raw_run import MAX_STEP_S, FieldKey, Parameter, RawRun
from roadice.models.weather.sampling import limit_dew_point

type _Means = dict[tuple[int, int], Floats]  # [point], by start and end

MAX_PRECIPITATION_PERIOD_S = 12 * HOUR  # a longer total says too little about when the precipitation falls

_RADIATION_PARAMETERS = (Parameter.SHORTWAVE_W_M2, Parameter.LONGWAVE_W_M2)
_MIN_SUN_WEIGHT = 1e-3  # spreads a period's radiation evenly if the sun never rises in it
_MIN_PHASE_PRECIPITATION_MM_H = 0.005  # below this, a ratio of two totals is rounding noise


def build_hourly_run(raw: RawRun) -> WeatherRun | None:
    """Build the hourly series of a run. A gap longer than MAX_STEP_S stays NaN.

    Parameters
    ----------
    raw
        The run. If it has no `available_at`, the result has `run_at`.

    Returns
    -------
    WeatherRun or None
        Spanning the hours from the first to the last air temperature. None if no whole hour has one.
    """
    temperature_keys = [key for key in raw.fields if key.parameter is Parameter.AIR_TEMP_C]
    if not temperature_keys:
        return None
    first_time = min(key.start for key in temperature_keys)
    hours = np.arange(-(-first_time // HOUR), max(key.end for key in temperature_keys) // HOUR + 1) * HOUR
    if not len(hours):
        return None
    fields_by_parameter: dict[Parameter, _Means] = defaultdict(dict)
    for key, field in (_convert_step_amounts(raw) | raw.fields).items():
        fields_by_parameter[key.parameter][key.start, key.end] = field
    missing = np.full((1, 1), np.nan, dtype=np.float32)  # it broadcasts, so absent parameters cost nothing
    series = dict.fromkeys(Parameter, missing)
    for parameter, fields in fields_by_parameter.items():
        series[parameter] = _resample_parameter(raw, parameter, fields, hours)
    values = np.empty((len(raw.latitude), len(WeatherVariable), len(hours)), dtype=np.float32)
    for variable, variable_values in _derive_variables(series).items():
        values[:, variable] = variable_values.T
    if np.isnan(values[:, WeatherVariable.AIR_TEMP_C]).all():
        return None
    limit_dew_point(values)
    available_at = raw.id.run_at if raw.available_at is None else raw.available_at
    return WeatherRun(raw.id, available_at, int(hours[0]), raw.latitude, raw.longitude, raw.elevation_m, values)


def _convert_step_amounts(raw: RawRun) -> dict[FieldKey, Floats]:
    """Return the mean rates of the PRECIP_STEP_MM fields."""
    step_parameters = (Parameter.AIR_TEMP_C, Parameter.PRECIP_STEP_MM)
    times = sorted({key.end for key in raw.fields if key.parameter in step_parameters})
    steps_s = [later - earlier for earlier, later in pairwise(times)]
    rates = {}
    for index, end in enumerate(times):
        if (amount_mm := raw.fields.get(FieldKey(Parameter.PRECIP_STEP_MM, end, end))) is not None:
            # The shorter of the adjacent steps, so that a missing row does not stretch the next one's period.
            step_s = min(steps_s[max(index - 1, 0) : index + 1], default=HOUR)
            rates[FieldKey(Parameter.PRECIP_MM_H, end - step_s, end)] = amount_mm * (HOUR / step_s)
    return rates


def _resample_parameter(raw: RawRun, parameter: Parameter, fields: _Means, hours: Timestamps) -> Floats:
    """Return one parameter as [hour, point]. Rates and fluxes prefer means, and the others instantaneous values."""
    instants = {end: field for (start, end), field in fields.items() if start == end}
    means = {(start, end): field for (start, end), field in fields.items() if start < end}
    is_precipitation = parameter.endswith("_mm_h")
    candidates = []
    if instants:
        interpolated = _interpolate_instants(instants, hours)
        if parameter in _RADIATION_PARAMETERS:
            interpolated[1:] = _fill_missing((interpolated[1:] + interpolated[:-1]) / 2, interpolated[1:])
        candidates.append(interpolated)
    if means:
        max_period_s = MAX_PRECIPITATION_PERIOD_S if is_precipitation else MAX_STEP_S
        sun_run = raw if parameter is Parameter.SHORTWAVE_W_M2 else None
        hourly_means = _distribute_means(_add_differences(means), hours, max_period_s, sun_run)
        candidates.insert(0 if is_precipitation or parameter in _RADIATION_PARAMETERS else 1, hourly_means)
    return _fill_missing(*candidates)


def _interpolate_instants(instants: dict[int, Floats], hours: Timestamps) -> Floats:
    """Interpolate linearly between each point's values, where they are at most MAX_STEP_S apart."""
    times = np.array(sorted(instants))
    samples = np.array([instants[time] for time in times.tolist()])
    sample_indices, is_missing = np.arange(len(times))[:, None], np.isnan(samples)
    points: slice | Indices = np.arange(samples.shape[1])
    if (is_missing == is_missing[:, :1]).all():  # as in a grid: one column of indices serves all points
        is_missing, points = is_missing[:, :1], slice(None)
    # For each sample and point, the nearest present sample on each side. At either end it may be a missing one.
    previous = np.maximum.accumulate(np.where(is_missing, 0, sample_indices))
    following = np.minimum.accumulate(np.where(is_missing, len(times) - 1, sample_indices)[::-1])[::-1]
    before = previous[(np.searchsorted(times, hours, side="right") - 1).clip(min=0)]
    after = following[np.searchsorted(times, hours).clip(max=len(times) - 1)]
    elapsed_s, step_s = hours[:, None] - times[before], times[after] - times[before]
    is_gap = (elapsed_s < 0) | (elapsed_s > step_s) | (step_s > MAX_STEP_S)
    fractions = np.where(is_gap, np.nan, elapsed_s / step_s.clip(min=1)).astype(np.float32)
    earlier, later = (samples[rows, points].reshape(len(hours), -1) for rows in (before, after))
    return np.asarray(earlier + (later - earlier) * fractions, dtype=np.float32)


def _add_differences(means: _Means) -> _Means:
    """Add the periods between means that share a start, as running totals and the steps of a bucket do."""
    differences = {}
    for (start, end), (next_start, next_end) in pairwise(sorted(means)):
        if start == next_start:
            total = means[start, next_end].astype(np.float64) * (next_end - start)
            total -= means[start, end].astype(np.float64) * (end - start)
            differences[end, next_end] = (total / (next_end - end)).astype(np.float32)
    return differences | means


def _distribute_means(means: _Means, hours: Timestamps, max_period_s: int, sun_run: RawRun | None) -> Floats:
    """Return the mean of the hour that ends at each of `hours`, from the shortest period that covers each moment.

    With `sun_run`, a period's total is distributed in proportion to the sun's height at that run's middle point.
    """
    hour_edges = np.append(hours[0] - HOUR, hours)
    periods = sorted((p for p in means if p[1] - p[0] <= max_period_s), key=lambda period: period[0] - period[1])
    edges = np.union1d(hour_edges, np.array(periods, dtype=np.int64))
    durations_s = np.diff(edges).astype(np.float32)[:, None]
    weights = durations_s
    if sun_run is not None:
        midpoints = (edges[:-1] + edges[1:]) // 2
        centre = len(sun_run.latitude) // 2
        sines = compute_elevation_sine(midpoints, float(sun_run.latitude[centre]), float(sun_run.longitude[centre]))
        weights = durations_s * sines.clip(min=_MIN_SUN_WEIGHT)[:, None]
    totals = np.full((len(durations_s), len(next(iter(means.values())))), np.nan, dtype=np.float32)
    for start, end in periods:
        rows, mean = slice(*np.searchsorted(edges, (start, end))), means[start, end]
        shares = weights[rows] / weights[rows].sum(axis=0)
        np.copyto(totals[rows], mean * (end - start) * shares, where=~np.isnan(mean))
    *hour_rows, end_row = np.searchsorted(edges, hour_edges)
    hourly_totals = np.add.reduceat(np.nan_to_num(totals[:end_row]), hour_rows)
    covered_s = np.add.reduceat((durations_s * ~np.isnan(totals))[:end_row], hour_rows)
    with np.errstate(invalid="ignore"):
        return np.asarray(hourly_totals / covered_s)


def _derive_variables(series: dict[Parameter, Floats]) -> dict[WeatherVariable, Floats]:
    """Return each variable [hour, point] from the most direct parameters that have a value."""
    air_temp_c = series[Parameter.AIR_TEMP_C]
    dew_point_c = compute_dew_point_c(air_temp_c, series[Parameter.HUMIDITY_PCT].clip(min=1))
    wind_speed_ms = np.hypot(series[Parameter.WIND_U_MS], series[Parameter.WIND_V_MS])
    summed_mm_h = series[Parameter.CONVECTIVE_PRECIP_MM_H] + series[Parameter.LARGE_SCALE_PRECIP_MM_H]
    precipitation_mm_h = _fill_missing(series[Parameter.PRECIP_MM_H], summed_mm_h).clip(min=0)
    frozen = np.nan_to_num(series[Parameter.SNOW_FLAG]) + np.nan_to_num(series[Parameter.ICE_PELLET_FLAG])
    liquid = np.nan_to_num(series[Parameter.RAIN_FLAG]) + np.nan_to_num(series[Parameter.FREEZING_RAIN_FLAG])
    phase_total_mm_h = np.where(precipitation_mm_h > _MIN_PHASE_PRECIPITATION_MM_H, precipitation_mm_h, np.nan)
    with np.errstate(invalid="ignore", divide="ignore"):
        snow_fraction = _fill_missing(
            series[Parameter.SNOWFALL_MM_H] / phase_total_mm_h,
            series[Parameter.SNOW_FRACTION],
            frozen / (frozen + liquid),
        )
    return {
        WeatherVariable.AIR_TEMP_C: air_temp_c,
        WeatherVariable.DEW_POINT_C: _fill_missing(series[Parameter.DEW_POINT_C], dew_point_c),
        WeatherVariable.WIND_SPEED_M_S: _fill_missing(series[Parameter.WIND_SPEED_MS], wind_speed_ms),
        WeatherVariable.CLOUD_FRACTION: (series[Parameter.CLOUD_COVER_PCT] / 100).clip(0, 1),
        WeatherVariable.PRECIPITATION_MM_H: precipitation_mm_h,
        WeatherVariable.SNOW_FRACTION: snow_fraction.clip(0, 1),
        WeatherVariable.SHORTWAVE_W_M2: series[Parameter.SHORTWAVE_W_M2].clip(min=0),
        WeatherVariable.LONGWAVE_W_M2: series[Parameter.LONGWAVE_W_M2],
    }


def _fill_missing(values: Floats, *alternatives: Floats) -> Floats:
    """Return `values` with each NaN replaced from the first of `alternatives` that has a value there."""
    for alternative in alternatives:
        if (is_missing := np.isnan(values)).any():
            values = np.where(is_missing, alternative, values)
    return values
