"""Synthetic forecasts of 48 hours for the performance benchmarks."""

from dataclasses import replace

import numpy as np

from roadice.models.domain.forecast import Forecast
from roadice.models.domain.horizon import DEFAULT_HORIZON
from roadice.models.domain.hourly_outlook import HourlyOutlook
from roadice.models.domain.readings import SurfaceState
from roadice.models.domain.weather import WeatherRunId

HOUR_COUNT = 48
_HORIZON = DEFAULT_HORIZON.extend_hourly(60 * HOUR_COUNT)


def extend_to_48_hours(forecast: Forecast) -> Forecast:
    """Return a 12-hour `forecast` with a weather run, and with its hourly probabilities repeated four times."""
    padding = (0, 0), (0, len(_HORIZON) - len(DEFAULT_HORIZON))
    states, amounts_mm = (np.full(HOUR_COUNT, value, np.float32) for value in (SurfaceState.WET, 0.25))
    probability = np.tile(forecast.get_hourly_outlook().probability, 4)
    return replace(
        forecast,
        horizon=_HORIZON,
        surface_temp_c=np.pad(forecast.surface_temp_c, padding, "edge"),
        probability=np.pad(forecast.probability, padding, "edge"),
        correction=np.pad(forecast.correction, padding),
        weather_run=WeatherRunId("synthetic", forecast.issued_at, simulated=True),
        hourly=HourlyOutlook(probability, states, amounts_mm, amounts_mm, amounts_mm),
    )
