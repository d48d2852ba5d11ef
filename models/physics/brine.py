"""The freezing point of de-icing brines.

The curves are the quadratic fits of NCAR's Maintenance Decision Support System.
"""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from roadice.models.domain.arrays import Floats


class Chemical(StrEnum):
    """A de-icing salt. The values are stored and published."""

    SODIUM_CHLORIDE = "nacl"
    CALCIUM_CHLORIDE = "cacl2"
    MAGNESIUM_CHLORIDE = "mgcl2"


@dataclass(frozen=True)
class FreezingCurve:
    """The concentration in % by mass that keeps water liquid at T °C is ``quadratic T² + linear T + constant``."""

    quadratic: float
    linear: float
    constant: float
    eutectic_temp_c: float  # no concentration is liquid below this
    eutectic_percent: float


FREEZING_CURVES = {
    Chemical.SODIUM_CHLORIDE: FreezingCurve(-0.02916, -1.7208, -0.116, -21.6, 23.3),
    Chemical.CALCIUM_CHLORIDE: FreezingCurve(-0.0116, -1.1058, 2.4441, -51.0, 29.8),
    Chemical.MAGNESIUM_CHLORIDE: FreezingCurve(-0.02, -1.25, 0.8214, -33.0, 21.6),
}
RUNOFF_PER_HOUR = 0.15  # the fraction of a solution that leaves the road in an hour


def compute_required_concentration(temp_c: Floats, chemical: Chemical = Chemical.SODIUM_CHLORIDE) -> Floats:
    """Compute the least concentration at which a brine stays liquid.

    Parameters
    ----------
    temp_c : ndarray
        The brine's temperature, in °C.
    chemical : Chemical

    Returns
    -------
    ndarray
        In % by mass: 0 at 0 °C and above, and infinite below the eutectic temperature.
    """
    curve = FREEZING_CURVES[chemical]
    percent = np.maximum((curve.quadratic * temp_c + curve.linear) * temp_c + curve.constant, 0)
    percent = np.where(temp_c >= 0, 0, np.minimum(percent, curve.eutectic_percent))
    return np.where(temp_c < curve.eutectic_temp_c, np.inf, percent)
