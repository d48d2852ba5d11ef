"""The hourly time axis of a heat balance, and the station's readings on it.

The axis is anchored at the latest road temperature: `PAST_HOURS` before it, the anchor at index `PAST_HOURS`, and
`FUTURE_HOURS` after it. A row is one issue time, or one point.
"""

from typing import NamedTuple

import numpy as np

from roadice.models.domain.arrays import HOUR, Doubles, Mask, Timestamps
from roadice.models.physics.surface_balance import SurfaceStores

PAST_HOURS = 72
FUTURE_HOURS = 50  # 48 hours from an issue time that is up to 2 hours after the anchor
MAX_RUN_DELAY_H = 3  # a run may start this long after the anchor, as one that lists only future hours does
OFFSETS_S = HOUR * np.arange(-PAST_HOURS, FUTURE_HOURS + 1)
PAST, FUTURE = slice(PAST_HOURS + 1), slice(PAST_HOURS, None)  # both include the anchor
ANCHOR = slice(PAST_HOURS, PAST_HOURS + 1)
AGE_H = np.arange(PAST_HOURS, -1, -1.0)
LEAD_H = np.arange(FUTURE_HOURS + 1.0)
RECENCY_WEIGHTS = 0.5 ** (AGE_H / 30)  # empirical


class RecentConditions(NamedTuple):
    """What a station has measured. Series are [row, PAST], with gaps filled by interpolation."""

    anchor: Timestamps  # [row]
    surface_temp_c: Doubles
    air_temp_c: Doubles  # NaN in a row without the sensor
    dew_point_c: Doubles  # likewise
    is_surface_measured: Mask
    is_air_measured: Mask
    is_dew_point_measured: Mask
    wetness: Doubles  # the wet fraction of the road
    stores: SurfaceStores  # [row], at the anchor


def compute_recent_mean(values: Doubles, is_known: Mask, prior_weight: float = 1e-9) -> Doubles:
    """Average past values, favouring the recent ones.

    Parameters
    ----------
    values, is_known : ndarray, shape (..., PAST)
    prior_weight : float
        The weight of a value of 0, in hours.

    Returns
    -------
    ndarray, shape (..., 1)
    """
    return (np.where(is_known, values, 0) @ RECENCY_WEIGHTS / (is_known @ RECENCY_WEIGHTS + prior_weight))[..., None]
