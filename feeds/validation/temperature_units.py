"""Detect temperatures in Fahrenheit, kelvins or tenths of a degree that were parsed as Celsius.

The thresholds are empirical, and are set so that real weather passes: a check reports only strong evidence.
"""

from dataclasses import replace

import numpy as np

from roadice.feeds.errors import InputError, format_setting_hint
from roadice.feeds.parsing.units import FAHRENHEIT, KELVIN, TENTH_CELSIUS, Unit
from roadice.feeds.schema.mapping import CheckName, ImportMapping
from roadice.models.domain.arrays import HOUR, Doubles, Floats, Indices, Mask, Timestamps
from roadice.models.domain.readings import SURFACE_STATES, SURFACE_TEMPS, Quantity, Readings, SurfaceState

MIN_EVIDENCE_ROWS = 12

_SAMPLE_ROWS = 600
_AMERICAN_ZONE_PREFIXES = ("america/", "us/")
_MIN_AMERICAN_LATITUDE, _MAX_AMERICAN_LONGITUDE = 18, -52  # of North America
# The name in messages, and the value of the setting.
_UNIT_NAMES = {
    FAHRENHEIT: ("Fahrenheit", "F"),
    KELVIN: ("kelvins", "K"),
    TENTH_CELSIUS: ("tenths of a degree (0.1 °C)", "0.1C"),
}

# Limits on the lower of a row's surface and air temperature.
_MIN_DEAD_SENSOR_C = 60  # a constant value above this is a sensor fault, which quality control handles
_MAX_LOW_DECILE_C, _MAX_DAYTIME_LOW_DECILE_C = 36, 48  # for data that does and does not span a night
_MIN_OVERNIGHT_SPAN_S = 20 * HOUR
_MAX_HIGH_DECILE_C, _MAX_FAHRENHEIT_VALUE = 75, 160
_MIN_DISTINCT_HOT_VALUES = 10  # a few distinct values may be error codes
_MAX_FROZEN_MEDIAN_C = 18  # while the surface state is slush, snow, frost or ice
_MIN_FROZEN_FRACTION, _MIN_FROZEN_ROWS = 0.1, 3
_MAX_MIDWINTER_MEDIAN_C = 24  # within one month of midwinter, at any latitude outside the tropics
# The same by latitude, for a day or more: above the mildest days of the Atlantic coasts.
_LIMIT_LATITUDES, _MIDWINTER_LIMITS_C = (35, 45, 55, 65), (24, 20, 15, 10)
_DAYTIME_MARGIN_C, _LATE_WINTER_MARGIN_C = 4, 3
_MAX_WINTER_MEDIAN_C = 30  # within two months of midwinter
_MIN_WINTER_FRACTION = 0.3
_MIN_SEASONAL_LATITUDE = 28
_DEFAULT_LATITUDE = 50  # most roads that ice are in the northern hemisphere

# One of surface and air temperature in Fahrenheit.
_MAX_ABS_VALUE = 140
_MIN_STANDARD_DEVIATION, _MIN_CORRELATION = 0.05, 0.5
_MIN_MIXED_UNIT_DIFFERENCE, _MAX_CONVERTED_DIFFERENCE_C = 15, 6

# Integers that are tenths of a degree.
_MIN_TENTHS_HOURLY_CHANGES = (7, 4)  # medians, of the road and the air; real ones are at most about half of these
_MIN_REAL_TEMP_C, _MAX_ABS_TENTHS = -65, 700
_MIN_DISTINCT_COLD_VALUES = 3  # one or two may be error codes


def format_skip_hint(check_name: CheckName) -> str:
    """Return the instruction for disabling the check `check_name`."""
    return f'If the readings are right, set skip_checks = ["{check_name}"] in the mapping'


def compute_min_surface_temp(readings: Readings) -> Floats:
    """Return the lowest surface temperature of each row in °C, or NaN if the row has none."""
    return np.asarray(np.fmin.reduce(readings.values[:, SURFACE_TEMPS].T.copy()))


def select_sample(readings: Readings) -> Readings:
    """Return evenly spaced rows that suffice as evidence of a unit."""
    return readings[:: len(readings) // _SAMPLE_ROWS + 1]


def check_temperature_units(
    readings: Readings,
    station_indices: Indices,
    is_unit_specified: bool,
    mapping: ImportMapping,
    position: tuple[float, float] | None,
) -> None:
    """Raise InputError if the temperatures of one table cannot be Celsius, or need a unit and have none.

    `position` is the latitude and longitude of the table's stations, if it is known.
    """
    if "units" in mapping.skip_checks:
        return
    sample, latitude = select_sample(readings), position[0] if position else None
    mixed_evidence = _find_mixed_unit_evidence(sample)
    evidence, units = find_fahrenheit_evidence(sample, latitude) or mixed_evidence, [FAHRENHEIT]
    temps = stack_surface_and_air(sample)
    temps = temps[~np.isnan(temps)]
    is_integral = bool(len(temps) and (temps == temps.round()).all())
    if evidence and not mixed_evidence:
        candidates = (FAHRENHEIT, KELVIN, *([TENTH_CELSIUS] if is_integral else []))
        units = [unit for unit in candidates if _is_plausible_unit(sample, unit, latitude)] or units
    if not (evidence or is_unit_specified) and is_integral:
        evidence, units = _find_tenths_evidence(readings[station_indices == station_indices[0]], temps), [TENTH_CELSIUS]
    if evidence:
        raise InputError(_format_unit_error(evidence, units, float(np.median(temps))))
    # Severe cold in Fahrenheit is indistinguishable from mild weather in Celsius.
    is_american = (mapping.timezone or "").lower().startswith(_AMERICAN_ZONE_PREFIXES) or (
        position is not None and position[0] > _MIN_AMERICAN_LATITUDE and position[1] < _MAX_AMERICAN_LONGITUDE
    )
    if is_american and not is_unit_specified:
        unit_hint = format_setting_hint("temperature_unit", "F")
        raise InputError(f"temperatures have no unit, and may be Celsius or Fahrenheit: {unit_hint} (or C)")


def _format_unit_error(evidence: str, units: list[Unit], median: float) -> str:
    names, settings = zip(*(_UNIT_NAMES[unit] for unit in units), strict=True)
    remedy = f"To fix it, {format_setting_hint('temperature_unit', settings[0])}"
    if len(units) > 1:
        choices = (f"{_UNIT_NAMES[unit][1]} makes it {(median - unit.offset) * unit.scale:.1f} °C" for unit in units)
        remedy = (
            f"Their median is {median:g}: {', and '.join(choices)}. Ask the supplier which is right, and "
            + format_setting_hint("temperature_unit", "UNIT")
        )
    return (
        f"temperatures look like {' or '.join(names)}, not Celsius: {evidence}. {remedy}; "
        f"for a column whose header is wrong, state its unit in [columns]. {format_skip_hint('units')}"
    )


def _is_plausible_unit(readings: Readings, unit: Unit, latitude: float | None) -> bool:
    values = readings.values.copy()
    for columns in (SURFACE_TEMPS, Quantity.AIR_TEMP_C):
        values[:, columns] = (values[:, columns] - unit.offset) * unit.scale
    converted = replace(readings, values=values)
    median_c = float(np.nanmedian(stack_surface_and_air(converted)))
    return _MIN_REAL_TEMP_C < median_c < _MIN_DEAD_SENSOR_C and not find_fahrenheit_evidence(converted, latitude)


def _find_tenths_evidence(station_readings: Readings, temps: Floats) -> str | None:
    """Return why integer `temps` are too low, or one station's are too variable, to be whole degrees, or None."""
    cold_values = temps[(temps < _MIN_REAL_TEMP_C) & (temps > -_MAX_ABS_TENTHS)]
    if len(np.unique(cold_values)) >= _MIN_DISTINCT_COLD_VALUES:
        return f"they go down to {cold_values.min():.0f}"
    series = station_readings[np.argsort(station_readings.times)]
    later_rows = series.times.searchsorted(series.times + HOUR, side="right") - 1
    is_pair = series.times[later_rows] > series.times
    for values, limit in zip(stack_surface_and_air(series), _MIN_TENTHS_HOURLY_CHANGES, strict=True):
        changes = np.abs(values[later_rows] - values)[is_pair]
        changes = changes[~np.isnan(changes)]
        is_varied = len(np.unique(changes)) >= _MIN_DISTINCT_COLD_VALUES
        if len(changes) >= MIN_EVIDENCE_ROWS and is_varied and np.median(changes) >= limit:
            return f"they typically change by {np.median(changes):.0f} in an hour"
    return None


def find_fahrenheit_evidence(readings: Readings, latitude: float | None) -> str | None:
    """Return a description of why the temperatures are too high to be Celsius, or None."""
    temps_c = np.fmin(compute_min_surface_temp(readings), readings.values[:, Quantity.AIR_TEMP_C])
    is_present = ~np.isnan(temps_c)
    # Every limit below applies to at least this fraction of the rows.
    if np.count_nonzero(temps_c > min(_MIDWINTER_LIMITS_C)) <= _MIN_FROZEN_FRACTION / 2 * is_present.sum():
        return None
    readings, temps_c = readings[is_present], temps_c[is_present]
    if temps_c.min() == temps_c.max() > _MIN_DEAD_SENSOR_C:
        return None
    low_decile_c, high_decile_c = np.quantile(temps_c, (0.1, 0.9)) if temps_c.max() > _MAX_LOW_DECILE_C else (0, 0)
    spans_night = np.ptp(readings.times) > _MIN_OVERNIGHT_SPAN_S
    if low_decile_c > (_MAX_LOW_DECILE_C if spans_night else _MAX_DAYTIME_LOW_DECILE_C):
        return f"90% are above {low_decile_c:.0f}"
    hot_values = np.unique(temps_c[(temps_c > _MAX_HIGH_DECILE_C) & (temps_c < _MAX_FAHRENHEIT_VALUE)])
    if len(hot_values) >= _MIN_DISTINCT_HOT_VALUES and high_decile_c > _MAX_HIGH_DECILE_C:
        return f"10% are above {high_decile_c:.0f}"
    is_frozen = np.fmax.reduce(readings.values[:, SURFACE_STATES].T) >= SurfaceState.SLUSH
    if (
        is_frozen.mean() > _MIN_FROZEN_FRACTION
        and is_frozen.sum() >= _MIN_FROZEN_ROWS
        and (median_c := np.median(temps_c[is_frozen])) > _MAX_FROZEN_MEDIAN_C
        and _is_cold_season(readings.times, latitude, max_months=3).all()
    ):
        return f"ice or snow is reported at a median of {median_c:.0f}"
    for max_months, limits_c in (
        (1, _compute_midwinter_limits_c(readings.times, latitude, bool(spans_night))),
        (2, np.full(len(temps_c), _MAX_WINTER_MEDIAN_C)),
    ):
        is_winter = _is_cold_season(readings.times, latitude, max_months)
        if is_winter.mean() > _MIN_WINTER_FRACTION and np.median((temps_c - limits_c)[is_winter]) > 0:
            location = "" if latitude is None else f" at latitude {latitude:.0f}°"
            return f"in winter{location} their median is {np.median(temps_c[is_winter]):.0f}"
    return None


def _compute_midwinter_limits_c(times: Timestamps, latitude: float | None, spans_night: bool) -> Doubles:
    """Return for each of `times` the highest plausible median, if it is within one month of midwinter."""
    if latitude is None:
        return np.full(len(times), float(_MAX_MIDWINTER_MEDIAN_C))
    limit_c = np.interp(abs(latitude), _LIMIT_LATITUDES, _MIDWINTER_LIMITS_C) + _DAYTIME_MARGIN_C * (not spans_night)
    is_late_winter = _get_month_numbers(times) % 6 == 1  # February, or August in the south
    return np.asarray(np.minimum(limit_c + _LATE_WINTER_MARGIN_C * is_late_winter, _MAX_MIDWINTER_MEDIAN_C))


def _get_month_numbers(times: Timestamps) -> Indices:
    """Return the months since January 1970."""
    return times.astype("datetime64[s]").astype("datetime64[M]").astype(np.intp)


def _is_cold_season(times: Timestamps, latitude: float | None, max_months: int) -> Mask:
    """Return which `times` are within `max_months` of January, or of July in the south. The tropics have none."""
    latitude = _DEFAULT_LATITUDE if latitude is None else latitude
    months_since_midwinter = _get_month_numbers(times) - (0 if latitude > 0 else 6)
    distance_months = np.abs((months_since_midwinter + 6) % 12 - 6)
    return np.asarray((abs(latitude) > _MIN_SEASONAL_LATITUDE) & (distance_months <= max_months))


def convert_to_celsius(temps_f: Floats) -> Floats:
    """Convert from Fahrenheit."""
    return np.asarray((temps_f - FAHRENHEIT.offset) * FAHRENHEIT.scale)


def stack_surface_and_air(readings: Readings) -> Floats:
    """Return an array of shape [2, row]: the lowest surface temperature and the air temperature."""
    return np.stack([compute_min_surface_temp(readings), readings.values[:, Quantity.AIR_TEMP_C]])


def _find_mixed_unit_evidence(readings: Readings) -> str | None:
    """Return a description if surface and air temperature agree only after one is converted from Fahrenheit."""
    temps = stack_surface_and_air(readings)
    temps = temps[:, (np.abs(temps) < _MAX_ABS_VALUE).all(axis=0)]
    if (
        temps.shape[1] < MIN_EVIDENCE_ROWS
        or np.mean(np.abs(temps[0] - temps[1]) > _MIN_MIXED_UNIT_DIFFERENCE) < 1 / 2
        or temps.std(axis=1).min() <= _MIN_STANDARD_DEVIATION
        or np.corrcoef(temps).min() <= _MIN_CORRELATION
    ):
        return None
    for (higher, lower), higher_name, lower_name in ((temps, "road", "air"), (temps[::-1], "air", "road")):
        differences = higher - lower
        if (
            np.quantile(differences, 0.1) > _MIN_MIXED_UNIT_DIFFERENCE
            and abs(np.median(convert_to_celsius(higher) - lower)) < _MAX_CONVERTED_DIFFERENCE_C
        ):
            return f"the {higher_name} is {np.median(differences):.0f} degrees warmer than the {lower_name}"
    return None
