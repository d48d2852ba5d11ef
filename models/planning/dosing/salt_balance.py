"""The salt that remains on a road, and how much keeps its water liquid."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from roadice.models.domain.arrays import Floats, Indices, Mask
from roadice.models.physics.brine import RUNOFF_PER_HOUR, Chemical, compute_required_concentration

# From NCAR's Maintenance Decision Support System.
TEMP_MARGIN_C = 1.5
CONCENTRATION_MARGIN_PERCENT = 2
FREEZING_RAIN_FACTOR = 1.25
# These are empirical.
TRAFFIC_LOSS_PER_HOUR = 0.04  # from a dry or damp road
WASH_OFF_MM = 1  # the precipitation that leaves 1/e of the salt

_WATER_G_M2_PER_MM = 1000
_MAX_CONCENTRATION_PERCENT = 99


@dataclass(eq=False)
class SaltStore:
    """The salt on each unit of road, and the last pass that put it there."""

    remaining_g_m2: Floats
    last_dose_g_m2: Floats  # on the road straight after that pass
    last_pass_hour: Floats  # from the start of hour 0; negative infinity if there was none
    min_temp_c: Floats  # below which that pass's material fails

    @classmethod
    def create_empty(cls, shape: int | tuple[int, ...]) -> Self:
        """Return the store of untreated road.

        Parameters
        ----------
        shape : int or tuple of int

        Returns
        -------
        SaltStore
        """
        return cls(*(np.full(shape, value, dtype=np.float32) for value in (0, 0, -np.inf, -np.inf)))

    def take_worst(self, members: Indices, group_starts: Indices) -> SaltStore:
        """Combine groups of units by taking the least protection.

        Parameters
        ----------
        members, group_starts : ndarray
            As for `RoadConditions.take_worst`.

        Returns
        -------
        SaltStore
        """
        return SaltStore(
            **{
                name: (np.maximum if name == "min_temp_c" else np.minimum).reduceat(array[members], group_starts)
                for name, array in vars(self).items()
            }
        )


def compute_hourly_retention(is_draining: Mask, precipitation_mm: Floats) -> Floats:
    """Compute the fraction of the salt that is still on the road after an hour.

    Parameters
    ----------
    is_draining : ndarray
        Whether water runs off the road.
    precipitation_mm : ndarray
        Rain, and snow as water, during the hour.

    Returns
    -------
    ndarray
    """
    wash_retention = np.exp(-precipitation_mm / WASH_OFF_MM)
    return np.where(is_draining, 1 - RUNOFF_PER_HOUR, 1 - TRAFFIC_LOSS_PER_HOUR) * wash_retention


def compute_brine_dose_g_m2(water_mm: Floats, temp_c: Floats, is_freezing_rain: Mask) -> Floats:
    """Compute the sodium chloride that keeps the water on a road liquid, with margins.

    Parameters
    ----------
    water_mm : ndarray
        May be infinite.
    temp_c : ndarray
        The surface temperature, in °C.
    is_freezing_rain : ndarray

    Returns
    -------
    ndarray
        In g/m².
    """
    percent = compute_required_concentration(temp_c - TEMP_MARGIN_C, Chemical.SODIUM_CHLORIDE)
    percent = np.minimum(percent + CONCENTRATION_MARGIN_PERCENT, _MAX_CONCENTRATION_PERCENT)
    return water_mm * _WATER_G_M2_PER_MM * percent / 100 * np.where(is_freezing_rain, FREEZING_RAIN_FACTOR, 1)
