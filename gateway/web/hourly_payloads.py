"""Hourly forecasts as JSON."""

from dataclasses import dataclass
from datetime import datetime

from roadice.gateway.notifications.payloads import to_datetime
from roadice.gateway.state.hourly_forecast import build_hourly_series
from roadice.gateway.state.risk_snapshot import StationRisk
from roadice.gateway.web.schemas import ForecastWeatherRunPayload, build_weather_run_payload, format_code


@dataclass(frozen=True)
class HourlyForecastPayload:
    """Item h of each list covers the time from h to h + 1 hours after `start`, the issue time. Null is unknown.

    There are 12 items without a `weather_run`, and up to 48 with one. Temperatures and `water_mm` are at the end of
    the hour. `freeze`, `ice` and `slippery` are probabilities during the hour, so they fall again in a thaw.
    `surface_state` is the likeliest state, and `snow_mm` is a water equivalent.
    """

    start: datetime
    weather_run: ForecastWeatherRunPayload | None
    surface_state: list[str | None]
    surface_temp_c: list[float | None]
    surface_temp_p10_c: list[float | None]
    surface_temp_p90_c: list[float | None]
    freeze: list[float | None]
    ice: list[float | None]
    slippery: list[float | None]
    rain_mm: list[float | None]
    snow_mm: list[float | None]
    water_mm: list[float | None]


@dataclass(frozen=True)
class ConsoleHoursPayload:
    """The lists of a station's hourly forecast that the slider needs, and the level that a safety rule requires."""

    id: str
    min_level: str
    surface_state: list[str | None]
    surface_temp_c: list[float | None]
    slippery: list[float | None]


def build_hourly_payload(risk: StationRisk) -> HourlyForecastPayload | None:
    """Return None if the level is UNKNOWN. msgspec encodes each NaN as null."""
    series = build_hourly_series(risk)
    if series is None:
        return None
    values: dict[str, list[float | None]] = {name: [*items] for name, items in series.values.items()}
    states = list(map(format_code, series.surface_state))
    return HourlyForecastPayload(
        to_datetime(series.start), build_weather_run_payload(series.weather_run), states, **values
    )


def build_console_hours(risk: StationRisk) -> ConsoleHoursPayload | None:
    hourly = build_hourly_payload(risk)
    if hourly is None or risk.forecast is None:
        return None
    return ConsoleHoursPayload(
        risk.station.id, risk.forecast.min_level.name, hourly.surface_state, hourly.surface_temp_c, hourly.slippery
    )
