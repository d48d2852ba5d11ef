"""Weather forecasts as hourly series at points."""

from dataclasses import dataclass
from enum import IntEnum

from roadice.models.domain.arrays import Floats


class WeatherVariable(IntEnum):
    """The values index the variable axis of an array. Only air temperature is required; NaN is missing.

    A rate or a flux is the mean over the hour that ends at the valid time. The others are instantaneous.
    """

    AIR_TEMP_C = 0  # at 2 m
    DEW_POINT_C = 1  # at 2 m
    WIND_SPEED_M_S = 2  # at 10 m
    CLOUD_FRACTION = 3  # 0 to 1
    PRECIPITATION_MM_H = 4  # water equivalent
    SNOW_FRACTION = 5  # of the precipitation, 0 to 1
    SHORTWAVE_W_M2 = 6  # downward at the surface
    LONGWAVE_W_M2 = 7  # downward at the surface


@dataclass(frozen=True)
class WeatherRunId:
    """The name of one run of a weather model."""

    source: str
    run_at: int  # epoch seconds
    simulated: bool = False


@dataclass(frozen=True, eq=False)
class WeatherRun:
    """One run, sampled at points. Times are epoch seconds, and nothing may use a run before `available_at`."""

    id: WeatherRunId
    available_at: int
    start: int  # the first valid time, a whole hour
    latitude: Floats  # [point]
    longitude: Floats  # [point]
    elevation_m: Floats  # [point]: the height for which the temperatures hold; NaN if unknown
    values: Floats  # [point, WeatherVariable, hour]


@dataclass(frozen=True, eq=False)
class PointWeather:
    """The weather at one position as it was known at an issue time: the newest run, completed from earlier ones."""

    run: WeatherRunId  # the newest
    start: int  # the first valid time, a whole hour in epoch seconds
    values: Floats  # [WeatherVariable, hour]
