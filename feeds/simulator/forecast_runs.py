"""Simulated weather forecasts: the simulator's true weather, with errors of size and timing that grow with lead."""

from dataclasses import fields

import numpy as np

from roadice.feeds.simulator.weather import SimulatedWeather
from roadice.models.domain.arrays import HOUR, Doubles, Timestamps
from roadice.models.domain.weather import WeatherRunId
from roadice.models.weather.raw_run import FieldKey, Parameter, RawRun
from roadice.models.weather.sampling import Positions

RUN_INTERVAL_S, RUN_DELAY_S, RUN_LENGTH_H = 6 * HOUR, 4 * HOUR, 60
MAX_POINT_COUNT = 200

# The standard deviation of each error at lead 0, and its growth per hour. They are plausible values, and not fitted.
_TEMP_ERROR_C, _DEW_POINT_ERROR_C = (0.6, 0.022), (0.4, 0.01)
_TIMING_ERROR_H, _CLOUD_ERROR, _LOG_FACTOR_ERROR = (0.3, 0.035), (0.08, 0.003), (0.15, 0.005)
_ERROR_KNOT_INTERVAL_H = 12
_JOIN_DECAY_S = 12 * HOUR


def join_weather(first: SimulatedWeather, second: SimulatedWeather, step_s: int) -> SimulatedWeather:
    """Continue `first` with `second`, whose first row has the time of the last row of `first`, without a jump."""
    decay = np.exp(-np.arange(1, len(second.cloud)) * step_s / _JOIN_DECAY_S).astype(np.float32)[:, None]
    series = {}
    for name in (field.name for field in fields(first)):
        earlier, later = getattr(first, name), getattr(second, name)
        offset = (earlier[-1] - later[0]) * decay if name.endswith("_c") else 0
        series[name] = np.vstack([earlier, later[1:] + offset])
    return SimulatedWeather(**series)


def simulate_forecast_runs(
    weather: SimulatedWeather, times: Timestamps, stations: Positions, rng: np.random.Generator
) -> list[RawRun]:
    """Return a run every RUN_INTERVAL_S while `times`, the rows of `weather`, cover its whole length."""
    points = slice(None, None, -(-len(stations) // MAX_POINT_COUNT))
    latitude, longitude, elevation_m = np.array(
        [stations.latitude[points], stations.longitude[points], stations.elevation_m[points]], dtype=np.float32
    )
    leads_h = np.arange(RUN_LENGTH_H + 1)

    def draw_error(deviation: tuple[float, float]) -> Doubles:
        """Return [lead, 1]: an error that the region shares, and that varies slowly."""
        knots_h = leads_h[::_ERROR_KNOT_INTERVAL_H]
        errors = np.interp(leads_h, knots_h, rng.standard_normal(len(knots_h)))
        return (errors * (deviation[0] + deviation[1] * leads_h))[:, None]

    runs = []
    first_run_at = -(-int(times[0]) // RUN_INTERVAL_S) * RUN_INTERVAL_S
    for run_at in range(first_run_at, int(times[-1]) - RUN_LENGTH_H * HOUR + 1, RUN_INTERVAL_S):
        valid_times = run_at + leads_h * HOUR
        # The fronts arrive early or late. The diurnal cycle of temperature does not.
        rows = np.searchsorted(times, valid_times)
        shifted_times = valid_times + draw_error(_TIMING_ERROR_H)[:, 0] * HOUR
        shifted_rows = np.searchsorted(times, shifted_times).clip(max=len(times) - 1)
        temp_error_c = draw_error(_TEMP_ERROR_C)
        series: dict[Parameter, Doubles] = {
            Parameter.AIR_TEMP_C: weather.air_temp_c[rows, points] + temp_error_c,
            Parameter.DEW_POINT_C: weather.dew_point_c[rows, points] + temp_error_c + draw_error(_DEW_POINT_ERROR_C),
            Parameter.CLOUD_COVER_PCT: 100
            * (weather.cloud[shifted_rows, points] + draw_error(_CLOUD_ERROR)).clip(0, 1),
            Parameter.WIND_SPEED_MS: weather.wind_speed_ms[shifted_rows, points]
            * np.exp(draw_error(_LOG_FACTOR_ERROR)),
            Parameter.PRECIP_MM_H: weather.precip_mm_h[shifted_rows, points] * np.exp(draw_error(_LOG_FACTOR_ERROR)),
        }
        run_fields = {
            FieldKey(parameter, valid_at, valid_at): row
            for parameter, values in series.items()
            for valid_at, row in zip(valid_times.tolist(), values.astype(np.float32), strict=True)
        }
        run_id = WeatherRunId("simulated", run_at, simulated=True)
        runs.append(RawRun(run_id, run_at + RUN_DELAY_S, latitude, longitude, elevation_m, run_fields))
    return runs
