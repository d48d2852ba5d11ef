"""The projection of a forecast onto hours that gRPC and HTTP serialise. It is computed only on request."""

import math
from typing import NamedTuple

import numpy as np

from roadice.gateway.state.risk_snapshot import StationRisk
from roadice.models.domain.arrays import Doubles, Floats
from roadice.models.domain.forecast import Event
from roadice.models.domain.readings import SurfaceState
from roadice.models.domain.weather import WeatherRunId

_SURFACE_STATES = {float(state): state for state in SurfaceState}


class HourlySeries(NamedTuple):
    """Index h covers the time from h to h + 1 hours after `start`. Temperatures are at its end. NaN is unknown."""

    start: int
    weather_run: WeatherRunId | None
    surface_state: list[SurfaceState | None]
    values: dict[str, list[float]]  # by the name of the public field


def build_hourly_series(risk: StationRisk) -> HourlySeries | None:
    """Return the hours of a station's forecast, or None if its level is UNKNOWN."""
    if risk.summary is None:
        return None
    forecast = risk.summary.forecast
    outlook = forecast.get_hourly_outlook()
    end_leads_min = np.arange(1, len(outlook) + 1) * 60
    p10_c, median_c, p90_c = (
        np.interp(end_leads_min, forecast.horizon.lead_array_min, temps_c) for temps_c in forecast.surface_temp_c
    )
    values = {
        "surface_temp_c": _round_series(median_c, 2),
        "surface_temp_p10_c": _round_series(p10_c, 2),
        "surface_temp_p90_c": _round_series(p90_c, 2),
        **{event.name.lower(): _round_series(outlook.probability[event], 3) for event in Event},
        "rain_mm": _round_series(outlook.rain_mm, 2),
        "snow_mm": _round_series(outlook.snow_mm, 2),
        "water_mm": _round_series(outlook.water_mm, 2),
    }
    states = [None if math.isnan(code) else _SURFACE_STATES[code] for code in outlook.surface_state.tolist()]
    return HourlySeries(forecast.issued_at, forecast.weather_run, states, values)


def _round_series(values: Floats | Doubles, decimals: int) -> list[float]:
    rounded: list[float] = values.astype(float).round(decimals).tolist()
    return rounded
