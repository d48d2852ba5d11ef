"""A station's health status, derived from its latest forecast."""

from enum import StrEnum

from roadice.models.domain.forecast import Forecast
from roadice.models.domain.risk_level import Level


class Health(StrEnum):
    """The health status of a station. The values are public."""

    OK = "ok"
    DEGRADED = "degraded"  # at least one sensor is excluded
    SILENT = "silent"  # no usable recent reading, or no recent forecast


def derive_health(forecast: Forecast | None, level: Level) -> Health:
    """Return a station's health status.

    Parameters
    ----------
    forecast : Forecast or None
        The station's latest forecast, if it has one.
    level : Level
        The risk level of that forecast at the current time.

    Returns
    -------
    Health
    """
    if forecast is None or level is Level.UNKNOWN:
        return Health.SILENT
    return Health.DEGRADED if forecast.sensors_out else Health.OK
