"""The short-wave and long-wave radiation that reaches a horizontal road."""

import numpy as np

from roadice.models.domain.arrays import Doubles
from roadice.models.physics.humidity import compute_vapour_pressure_hpa

STEFAN_BOLTZMANN = 5.670e-8  # W/m²K⁴
ZERO_CELSIUS_K = 273.15
_HAURWITZ_IRRADIANCE_W_M2, _HAURWITZ_EXTINCTION = 1098, 0.059
_MIN_ELEVATION_SINE = 1e-3
_OVERCAST_DIMMING, _CLOUD_EXPONENT = (
    0.75,
    2,
)  # Kasten and Czeplak's (1980) form, with an exponent for an area's mean cloud
_PRATA_WATER_PATH = 46.5  # cm K/hPa
_CLOUD_EMISSIVITY = 0.84  # Unsworth and Monteith (1975)


def compute_clear_sky_shortwave(elevation_sine: Doubles) -> Doubles:
    """Compute the global horizontal irradiance under a clear sky, by Haurwitz (1945).

    Parameters
    ----------
    elevation_sine : ndarray
        The sine of the sun's elevation.

    Returns
    -------
    ndarray
        In W/m²: 488 at an elevation of 30°, and 0 at night.
    """
    sine = np.maximum(elevation_sine, _MIN_ELEVATION_SINE)
    return _HAURWITZ_IRRADIANCE_W_M2 * sine * np.exp(-_HAURWITZ_EXTINCTION / sine)


def compute_cloud_transmission(cloud_fraction: Doubles) -> Doubles:
    """Compute the fraction of the clear-sky irradiance that passes through cloud.

    Parameters
    ----------
    cloud_fraction : ndarray
        From 0 to 1.

    Returns
    -------
    ndarray
        From 1 under a clear sky to 0.25 under an overcast one.
    """
    return 1 - _OVERCAST_DIMMING * cloud_fraction**_CLOUD_EXPONENT


def compute_black_body_flux(temp_c: Doubles) -> Doubles:
    """Compute the flux that a black body emits.

    Parameters
    ----------
    temp_c : ndarray
        In °C.

    Returns
    -------
    ndarray
        In W/m²: 315.6 at 0 °C.
    """
    squared = (temp_c + ZERO_CELSIUS_K) ** 2
    return STEFAN_BOLTZMANN * squared * squared


def compute_sky_emissivity(air_temp_c: Doubles, dew_point_c: Doubles, cloud_fraction: Doubles) -> Doubles:
    """Compute the downward long-wave flux over that of a black body at the air's temperature.

    The clear sky follows Prata (1996).

    Parameters
    ----------
    air_temp_c, dew_point_c : ndarray
        At screen height, in °C.
    cloud_fraction : ndarray
        From 0 to 1.

    Returns
    -------
    ndarray
        0.74 for clear, saturated air at 0 °C.
    """
    water_path_cm = _PRATA_WATER_PATH * compute_vapour_pressure_hpa(dew_point_c) / (air_temp_c + ZERO_CELSIUS_K)
    clear_transmission = (1 + water_path_cm) * np.exp(-((1.2 + 3 * water_path_cm) ** 0.5))
    return 1 - clear_transmission * (1 - _CLOUD_EMISSIVITY * cloud_fraction)
