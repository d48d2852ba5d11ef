"""Read the hourly forecasts of Open-Meteo and of QWeather (API v7 and v1)."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from typing import Any

import msgspec
import numpy as np

from roadice.feeds.errors import InputError, quote_value
from roadice.feeds.parsing.numbers import is_missing
from roadice.feeds.weather.context import ReadContext
from roadice.feeds.weather.units import convert_field, find_parameter_unit, is_total
from roadice.models.domain.arrays import DAY, HOUR, Floats
from roadice.models.weather.raw_run import FieldKey, Parameter, RawRun

OPEN_METEO, QWEATHER = "open-meteo", "qweather"

# Older responses omit some underscores, so names are compared without any.
_OPEN_METEO_PARAMETERS = {
    "temperature_2m": Parameter.AIR_TEMP_C,
    "dew_point_2m": Parameter.DEW_POINT_C,
    "relative_humidity_2m": Parameter.HUMIDITY_PCT,
    "wind_speed_10m": Parameter.WIND_SPEED_MS,
    "cloud_cover": Parameter.CLOUD_COVER_PCT,
    "precipitation": Parameter.PRECIP_MM_H,
    "snowfall": Parameter.SNOWFALL_MM_H,
    "weather_code": Parameter.SNOW_FRACTION,
    "shortwave_radiation": Parameter.SHORTWAVE_W_M2,
}
OPEN_METEO_VARIABLES = tuple(_OPEN_METEO_PARAMETERS)
_WATER_PER_SNOW_DEPTH = 1 / 7  # Open-Meteo's own ratio
_SNOW_FRACTIONS_BY_WMO_CODE = {
    **dict.fromkeys((*range(51, 68), 80, 81, 82), 0.0),
    **dict.fromkeys((*range(71, 78), 85, 86), 1.0),
}
_SNOW_FRACTIONS_BY_QWEATHER_ICON = {
    **dict.fromkeys(range(300, 400), 0.0),
    **dict.fromkeys(range(400, 500), 1.0),
    **dict.fromkeys((404, 405, 406, 456), 0.5),
}
# The path to each value within an hour, and its unit unless the value is an object that states one.
_QWEATHER_V7_FIELDS = {
    Parameter.AIR_TEMP_C: ("temp", "°C"),
    Parameter.DEW_POINT_C: ("dew", "°C"),
    Parameter.HUMIDITY_PCT: ("humidity", "%"),
    Parameter.WIND_SPEED_MS: ("windSpeed", "km/h"),
    Parameter.CLOUD_COVER_PCT: ("cloud", "%"),
    Parameter.PRECIP_MM_H: ("precip", "mm"),
    Parameter.SNOW_FRACTION: ("icon", "fraction"),
}
_QWEATHER_V1_FIELDS = {
    Parameter.AIR_TEMP_C: ("temperature", "°C"),
    Parameter.DEW_POINT_C: ("dewPoint", "°C"),
    Parameter.HUMIDITY_PCT: ("humidity", "fraction"),
    Parameter.WIND_SPEED_MS: ("wind.speed", "m/s"),
    Parameter.CLOUD_COVER_PCT: ("cloudCover", "fraction"),
    Parameter.PRECIP_MM_H: ("precipitation.amount", "mm"),
    Parameter.SNOW_FRACTION: ("condition.code", "fraction"),
}


def parse_json(data: bytes) -> Any:
    """Parse a document, or raise InputError."""
    try:
        return msgspec.json.decode(data.removeprefix(b"\xef\xbb\xbf"))
    except (ValueError, RecursionError, msgspec.DecodeError) as error:
        raise InputError(f"not valid JSON in UTF-8: {error}") from error


def detect_provider(document: Any) -> str | None:
    """Return OPEN_METEO, QWEATHER or None. Raise InputError if `document` is one of their error responses."""
    first = document[0] if isinstance(document, list) and document else document
    if not isinstance(first, dict):
        return None
    if first.get("error") or str(first.get("code", 200)) != "200":
        reason = first.get("reason") or first.get("error") or f"code {first['code']}"
        raise InputError(f"the document is an error response: {quote_value(str(reason))}")
    if isinstance(first.get("hourly") or first.get("hours"), list):
        return QWEATHER
    return OPEN_METEO if "hourly" in first or "generationtime_ms" in first else None


def read_open_meteo(document: Any, context: ReadContext, saved_at: int) -> Iterator[RawRun]:
    """Yield a part for each location. Open-Meteo states no run time, so it is inferred from `saved_at`."""
    for location in document if isinstance(document, list) else [document]:
        try:
            yield _read_open_meteo_location(location, context, saved_at)
        except InputError:
            raise
        except (AttributeError, LookupError, TypeError, ValueError, OverflowError) as error:
            raise InputError(f"not an hourly forecast of Open-Meteo ({type(error).__name__}: {error})") from error


def _read_open_meteo_location(location: Any, context: ReadContext, saved_at: int) -> RawRun:
    zone = timezone(timedelta(seconds=location.get("utc_offset_seconds", 0)))  # one offset holds for all hours
    times = [_parse_time(value, zone) for value in location["hourly"]["time"]]
    names = {name.replace("_", ""): name for name in location["hourly"]}
    fields: dict[FieldKey, Floats] = {}
    for current_name, parameter in _OPEN_METEO_PARAMETERS.items():
        if (name := names.get(current_name.replace("_", ""))) is None:
            continue
        values = location["hourly"][name]
        unit_name = location["hourly_units"][name].replace("mp/h", "mph")
        if parameter is Parameter.SNOW_FRACTION:
            values, unit_name = [_SNOW_FRACTIONS_BY_WMO_CODE.get(code) for code in values], "fraction"
        elif parameter is Parameter.SNOWFALL_MM_H:
            values = np.array(values, dtype=np.float64) * _WATER_PER_SNOW_DEPTH
        if unit_name != "undefined":  # a variable that the chosen model lacks
            step_s = times[1] - times[0] if len(times) > 1 else HOUR
            fields |= _build_fields(parameter, unit_name, times, values, step_s)
    run_at = context.options.run_at
    if run_at is None:
        current = location.get("current") or location.get("current_weather")
        # A response begins at midnight of the day of its request, so it was saved within a day of its first hour.
        run_at = (_parse_time(current["time"], zone) if current else min(saved_at, times[0] + DAY)) // HOUR * HOUR
        context.report.add_warning(
            "Open-Meteo states no run time, so the time of the download is inferred. --run-at overrides it"
        )
    position = location["latitude"], location["longitude"], location.get("elevation")
    return RawRun(context.build_run_id(OPEN_METEO, run_at), None, *_build_point(position), fields)


def read_qweather(document: Any, context: ReadContext, position: tuple[float, float, float]) -> RawRun:
    """Return the forecast for `position`, a latitude, longitude and height, which the response does not state."""
    try:
        is_v7 = "hourly" in document
        hours = document["hourly" if is_v7 else "hours"]
        times = [_parse_time(hour["fxTime" if is_v7 else "forecastTime"], UTC) for hour in hours]
        fields: dict[FieldKey, Floats] = {}
        for parameter, (path, unit_name) in (_QWEATHER_V7_FIELDS if is_v7 else _QWEATHER_V1_FIELDS).items():
            values = hours
            for name in path.split("."):
                values = [(value or {}).get(name) for value in values]
            unit_name = next((value["unit"] for value in values if isinstance(value, dict)), unit_name)
            values = [value.get("value") if isinstance(value, dict) else value for value in values]
            values = [np.nan if is_missing(str(value)) else float(value) for value in values]
            if parameter is Parameter.SNOW_FRACTION:
                values = [_SNOW_FRACTIONS_BY_QWEATHER_ICON.get(code) for code in values]
            fields |= _build_fields(parameter, unit_name, times, values, HOUR)
        run_at = context.options.run_at
        if run_at is None:
            run_at = _parse_time(document["updateTime"], UTC) // HOUR * HOUR if is_v7 else times[0] - HOUR
    except InputError:
        raise
    except (AttributeError, LookupError, TypeError, ValueError, OverflowError) as error:
        raise InputError(f"not an hourly forecast of QWeather ({type(error).__name__}: {error})") from error
    # QWeather does not say for which height its temperatures hold.
    return RawRun(context.build_run_id(QWEATHER, run_at), None, *_build_point((*position[:2], None)), fields)


def _build_fields(
    parameter: Parameter, unit_name: str, times: list[int], values: Any, step_s: int
) -> dict[FieldKey, Floats]:
    """Return one point's fields. Amounts and radiation refer to the `step_s` before each time."""
    if (unit := find_parameter_unit(parameter, unit_name)) is None:
        raise InputError(f"the unit {quote_value(unit_name)} of {parameter} is unknown")
    if step_s <= 0 or len(values) != len(times):
        raise InputError(f"the times must increase, and {parameter} must have one value for each")
    period_s = step_s if is_total(unit) or parameter is Parameter.SHORTWAVE_W_M2 else 0
    converted = convert_field(FieldKey(parameter, 0, period_s), unit, np.array(values, dtype=np.float64))
    return {FieldKey(parameter, end - period_s, end): converted[index : index + 1] for index, end in enumerate(times)}


def _build_point(position: tuple[float, float, float | None]) -> tuple[Floats, Floats, Floats]:
    latitude, longitude, elevation_m = np.array(position, dtype=np.float32)[:, None]
    return latitude, longitude, elevation_m


def _parse_time(value: str | int, default_zone: tzinfo) -> int:
    if not isinstance(value, str):
        return int(value)
    parsed = datetime.fromisoformat(value)
    return int(parsed.replace(tzinfo=parsed.tzinfo or default_zone).timestamp())
