"""Forecasts of 48 hours."""

from dataclasses import replace

import numpy as np

from roadice.models.domain.arrays import HOUR
from roadice.models.domain.horizon import DEFAULT_HORIZON
from roadice.models.domain.hourly_outlook import HourlyOutlook
from roadice.models.domain.readings import SurfaceState
from roadice.models.domain.weather import WeatherRunId
from tests.support.gateway import NOW, create_step_forecast

LONG_HORIZON = DEFAULT_HORIZON.extend_hourly(48 * 60)


def create_long_forecast(station_id, icy_hours=(), issued_at=NOW):
    """Return a forecast from a simulated run: ice at 60% and -2 °C during `icy_hours`, and otherwise wet at 3 °C."""
    is_icy = np.isin(np.arange(48), icy_hours)
    probability = np.where(is_icy, 0.6, 0.01).astype(np.float32)
    states = np.where(is_icy, SurfaceState.ICE, SurfaceState.WET).astype(np.float32)
    hour_indices = (LONG_HORIZON.lead_array_min - 1) // 60
    return replace(
        create_step_forecast(station_id, issued_at=issued_at),
        horizon=LONG_HORIZON,
        surface_temp_c=np.float32([[-1], [0], [1]]) + np.float32(np.where(is_icy, -2, 3))[hour_indices],
        probability=np.stack([np.maximum.accumulate(probability)[hour_indices]] * 3),
        correction=np.zeros((2, len(LONG_HORIZON)), np.float32),
        weather_run=WeatherRunId("model-a", issued_at - 4 * HOUR, simulated=True),
        hourly=HourlyOutlook(np.stack([probability] * 3), states, *np.float32([[0.5], [0], [0.25]]).repeat(48, axis=1)),
    )
