"""The hourly conditions from which passes are scheduled, for sections and for the stretches that they form."""

from dataclasses import dataclass

import numpy as np

from roadice.models.domain.arrays import Floats, Indices, Mask
from roadice.models.domain.readings import SurfaceState
from roadice.models.planning.dosing.rates import HAZARD_INDEX
from roadice.models.planning.table import Hazard

NO_HAZARD = NOT_DUE = -1
# These are empirical.
MIN_PRECIPITATION_MM = 0.1  # in an hour; less is a trace
MIN_WET_WATER_MM = 0.2  # a thinner film is damp
MIN_PRESENT_PROBABILITY = 0.9  # in the current hour, from which ice or snow is taken to be on the road
SNOW_DEPTH_PER_WATER = 10


@dataclass(frozen=True, eq=False)
class HourlyForecast:
    """The forecast of each section, with shape [section, hour]. Hour 0 is the current one, and NaN is unknown."""

    start: int  # of hour 0, in epoch seconds
    # Shape [section]: the hour that the cumulative probability or a safety rule requires to be protected, or NOT_DUE.
    # Either can raise the level while no single hour reaches the threshold.
    level_hour: Indices
    # Shape [section]: the start of the hours up to `level_hour` that hold most of that probability, or NOT_DUE.
    protection_hour: Indices
    probability: Floats  # that the road is slippery during the hour
    window_probability: Floats  # the same, within the 12 hours that end with it; it is compared with the threshold
    temp_c: Floats  # the median of the surface
    low_temp_c: Floats  # its 10th percentile
    surface_state: Floats
    rain_mm: Floats
    snow_mm: Floats  # as water
    water_mm: Floats  # on the road

    @property
    def is_freezing_rain(self) -> Mask:
        """The hours in which rain is forecast on a frozen road."""
        return (self.rain_mm >= MIN_PRECIPITATION_MM) & (self.temp_c <= 0)


@dataclass(frozen=True, eq=False)
class RoadConditions:
    """Arrays of shape [hour, unit], without NaN. A unit is a section or a stretch."""

    hazard: Indices  # into HAZARDS, or NO_HAZARD
    temp_c: Floats  # infinite in an hour without a hazard
    is_wet: Mask
    is_draining: Mask  # water runs off the road, and takes salt with it
    rain_mm: Floats
    snow_mm: Floats  # as water
    lying_snow_mm: Floats  # the depth on the road now; 0 in later hours
    water_mm: Floats  # infinite where it is unknown

    def take_worst(self, members: Indices, group_starts: Indices) -> RoadConditions:
        """Combine groups of units by taking the worst value of each hour.

        Parameters
        ----------
        members : ndarray
            The units of each group, one group after another.
        group_starts : ndarray
            The index in `members` at which each group starts. No group is empty.

        Returns
        -------
        RoadConditions
            One unit for each group.
        """
        return RoadConditions(
            **{
                name: (np.minimum if name == "temp_c" else np.maximum).reduceat(array[:, members], group_starts, axis=1)
                for name, array in vars(self).items()
            }
        )


def classify_conditions(forecast: HourlyForecast, is_hazardous: Mask) -> RoadConditions:
    """Name the hazard of each hour, and the state of the road for the table and the salt balance.

    Parameters
    ----------
    forecast : HourlyForecast
    is_hazardous : ndarray, shape (section, hour)
        The hours that need protection. It may end before `forecast`, and so does the result.

    Returns
    -------
    RoadConditions
    """
    hours = slice(is_hazardous.shape[1])
    temp_c, state, water_mm, is_hazardous = (
        np.ascontiguousarray(array.T[hours])
        for array in (forecast.temp_c, forecast.surface_state, forecast.water_mm, is_hazardous)
    )
    rain_mm, snow_mm = (np.fmax(array.T[hours], 0, order="C") for array in (forecast.rain_mm, forecast.snow_mm))
    is_raining, is_snowing = rain_mm >= MIN_PRECIPITATION_MM, snow_mm >= MIN_PRECIPITATION_MM
    is_draining = (state == SurfaceState.WET) | (state == SurfaceState.SLUSH) | is_raining | is_snowing
    is_wet = is_draining | (water_mm >= MIN_WET_WATER_MM)
    for hour in range(1, len(is_wet)):  # salt melts ice back into the water that froze
        is_wet[hour] |= is_wet[hour - 1] & (state[hour] == SurfaceState.ICE)

    is_present = forecast.probability[:, 0] >= MIN_PRESENT_PROBABILITY
    has_lying_snow = is_present & np.isin(state[0], (SurfaceState.SNOW, SurfaceState.SLUSH))
    lying_snow_mm = np.zeros_like(snow_mm)
    lying_snow_mm[0] = np.fmax(water_mm[0], 0) * has_lying_snow * SNOW_DEPTH_PER_WATER
    is_freezing_rain = forecast.is_freezing_rain.T[hours]
    hazard = np.full(temp_c.shape, HAZARD_INDEX[Hazard.FROST], dtype=np.int8)
    hazard[is_snowing] = HAZARD_INDEX[Hazard.SNOW]
    hazard[is_freezing_rain] = HAZARD_INDEX[Hazard.FREEZING_RAIN]
    hazard[0, is_present & (state[0] == SurfaceState.ICE)] = HAZARD_INDEX[Hazard.ICE]
    hazard[0, has_lying_snow] = HAZARD_INDEX[Hazard.LYING_SNOW]
    hazard[np.logical_and.accumulate(is_freezing_rain)] = HAZARD_INDEX[Hazard.FREEZING_RAIN_FALLING]
    hazard[~is_hazardous] = NO_HAZARD
    return RoadConditions(
        hazard=hazard,
        temp_c=np.where(is_hazardous, temp_c, np.inf),
        is_wet=is_wet,
        is_draining=is_draining,
        rain_mm=rain_mm,
        snow_mm=snow_mm,
        lying_snow_mm=lying_snow_mm,
        water_mm=np.where(np.isnan(water_mm), np.inf, water_mm),
    )
