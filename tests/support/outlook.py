"""One station's forecast from steady readings and a constructed weather run."""

import numpy as np

from roadice.models.domain.arrays import HOUR, MINUTE
from roadice.models.domain.readings import Quantity, Readings, SurfaceState
from roadice.models.domain.station import Station
from roadice.models.domain.weather import PointWeather, WeatherRunId, WeatherVariable
from roadice.models.features.neighbour_features import Neighbourhood
from roadice.models.inference.station_forecaster import StationForecaster

ISSUED_AT = 1_768_485_600  # 2026-01-15 14:00 UTC, at sunset
STATION = Station("a", 55, 24)
RUN_ID = WeatherRunId("model", ISSUED_AT - 4 * HOUR)
HOURS = np.arange(-72, 50)  # of a series, from the issue time


def build_readings(temp_c, state=SurfaceState.DRY, hour_count=72):
    """Return half-hourly readings up to ISSUED_AT. A ripple keeps them from being flagged as stuck."""
    times = ISSUED_AT + 30 * MINUTE * np.arange(-2 * hour_count, 1)
    temps_c = temp_c + 0.2 * np.sin((times - ISSUED_AT) / HOUR)
    columns = {Quantity.SURFACE_TEMP_C: temps_c, Quantity.AIR_TEMP_C: temps_c - 0.3, Quantity.DEW_POINT_C: temps_c - 3}
    return Readings.from_columns(times, columns | {Quantity.SURFACE_STATE: np.full(len(times), state)})


def build_weather(**series):
    """Return a run. Each keyword is a lower-case WeatherVariable, with a constant or a value for each of HOURS."""
    values = np.full((len(WeatherVariable), len(HOURS)), np.nan, np.float32)
    for name, value in series.items():
        values[WeatherVariable[name.upper()]] = value
    return PointWeather(RUN_ID, ISSUED_AT + HOUR * int(HOURS[0]), values)


def issue_forecast(readings, weather=None, *, station=STATION, model=None, treatments=(), now=ISSUED_AT):
    forecaster = StationForecaster(station, readings, treatments=treatments)
    if model:
        forecaster.model = model.create_forecaster(station.id)
    [context] = Neighbourhood([station]).compute_current_context(forecaster.build_summary(now)[None], now)
    return forecaster.issue_forecast(now, context, weather)


def get_hourly_temps_c(forecast):
    """Return the median at the end of each hour."""
    return forecast.surface_temp_c[1, forecast.horizon.lead_array_min % 60 == 0]
