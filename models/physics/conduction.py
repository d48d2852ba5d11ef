"""One-dimensional heat conduction through the layers under a road's surface.

Conduction is linear, so the flux into the surface is a function of the surface temperature's history. The layers'
exact thermal admittance (ISO 13786's transfer matrices) is approximated by a few first-order modes, which are
integrated exactly for a temperature that is linear within each hour. There is no depth grid and no stability limit.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from roadice.models.domain.arrays import HOUR, Doubles
from roadice.models.domain.station import Structure

MODE_TIME_CONSTANTS_H = np.array([0.1, 0.5, 2, 8, 32, 128])
MODE_DECAY = np.exp(-1 / MODE_TIME_CONSTANTS_H)  # over one hour
MODE_GAIN = MODE_TIME_CONSTANTS_H * (1 - MODE_DECAY)  # the response to a rise of 1 K spread over one hour
_FITTED_PERIODS_H = np.geomspace(1, 2000, 60)


class Layer(NamedTuple):
    """A homogeneous layer."""

    thickness_m: float
    conductivity_w_m_k: float
    heat_capacity_j_m3_k: float


# Typical handbook values for dense asphalt, crushed rock, moist soil and reinforced concrete.
LAYERS = {
    Structure.ROAD: (Layer(0.2, 1.4, 2.0e6), Layer(0.4, 1.5, 1.9e6), Layer(0.9, 1.3, 2.4e6)),
    Structure.BRIDGE: (Layer(0.08, 1.4, 2.0e6), Layer(0.2, 1.8, 2.2e6)),
}
# The thermal resistance between the last layer and the ground or air below it, in m²K/W.
LOWER_RESISTANCE = {Structure.ROAD: 0.0, Structure.BRIDGE: 1 / 15}


@dataclass(frozen=True, eq=False)
class ConductionResponse:
    """The flux into the surface is ``mode_weights @ modes + transmittance * (surface - lagged lower temperature)``.

    A mode is the surface temperature minus its exponential average with that mode's time constant.
    """

    mode_weights: Doubles  # [mode], in W/m²K
    transmittance: float  # in the steady state, in W/m²K
    lower_lag_h: float  # the mean delay with which the temperature below the layers is felt at the surface


def compute_admittances(
    layers: Sequence[Layer], lower_resistance: float, periods_h: Doubles
) -> tuple[NDArray[np.complex128], NDArray[np.complex128]]:
    """Compute the exact flux through the surface for sinusoidal temperatures.

    Parameters
    ----------
    layers : sequence of Layer
        From the surface down.
    lower_resistance : float
        Between the last layer and the temperature below it, in m²K/W.
    periods_h : ndarray, shape (period,)

    Returns
    -------
    surface, lower : ndarray of complex, shape (period,)
        The downward flux for 1 K at the surface, and the upward flux for 1 K below the layers, in W/m²K.
    """
    frequency = 2j * np.pi / (periods_h * HOUR)
    temperature, flux = np.full_like(frequency, lower_resistance), np.ones_like(frequency)
    for thickness_m, conductivity, heat_capacity in reversed(layers):
        wave_number = np.sqrt(frequency * heat_capacity / conductivity)
        cosh, sinh = np.cosh(wave_number * thickness_m), np.sinh(wave_number * thickness_m)
        admittance = conductivity * wave_number
        temperature, flux = cosh * temperature + sinh / admittance * flux, admittance * sinh * temperature + cosh * flux
    return flux / temperature, 1 / temperature


@cache
def fit_conduction_response(layers: tuple[Layer, ...], lower_resistance: float) -> ConductionResponse:
    """Fit the modes' weights to the layers' admittance, for periods from an hour to three months.

    Parameters
    ----------
    layers : tuple of Layer
        From the surface down.
    lower_resistance : float
        Between the last layer and the temperature below it, in m²K/W.

    Returns
    -------
    ConductionResponse
    """
    transmittance = 1 / (lower_resistance + sum(layer.thickness_m / layer.conductivity_w_m_k for layer in layers))
    surface, lower = compute_admittances(layers, lower_resistance, _FITTED_PERIODS_H)
    scaled_frequency = 2j * np.pi * MODE_TIME_CONSTANTS_H / _FITTED_PERIODS_H[:, None]
    design = scaled_frequency / (1 + scaled_frequency) / abs(surface)[:, None]
    target = (surface - transmittance) / abs(surface)
    weights = np.linalg.lstsq(np.r_[design.real, design.imag], np.r_[target.real, target.imag])[0]
    lower_lag_h = -float(np.angle(lower[-1])) * _FITTED_PERIODS_H[-1] / (2 * np.pi)
    return ConductionResponse(weights, transmittance, lower_lag_h)


def get_conduction_response(structure: Structure) -> ConductionResponse:
    """Return the response of the standard pavement or bridge deck.

    Parameters
    ----------
    structure : Structure

    Returns
    -------
    ConductionResponse
    """
    return fit_conduction_response(LAYERS[structure], LOWER_RESISTANCE[structure])


@cache
def build_mode_filters(hour_count: int) -> Doubles:
    """Build the linear maps from an hourly series of surface temperatures to its modes, which start at 0.

    Parameters
    ----------
    hour_count : int

    Returns
    -------
    ndarray, shape (mode, input hour, output hour)
    """
    age_h = np.arange(hour_count) - np.arange(1, hour_count)[:, None]
    by_rise = MODE_GAIN[:, None, None] * MODE_DECAY[:, None, None] ** np.maximum(age_h, 0) * (age_h >= 0)
    return np.diff(np.eye(hour_count), axis=1) @ by_rise


@cache
def build_lag_filter(hour_count: int, lag_h: float) -> Doubles:
    """Build the linear map from an hourly series to its exponential average, which starts at the first value.

    Parameters
    ----------
    hour_count : int
    lag_h : float
        The time constant, in hours.

    Returns
    -------
    ndarray, shape (input hour, output hour)
    """
    decay = np.exp(-1 / lag_h)
    age_h = np.arange(hour_count) - np.arange(1, hour_count)[:, None]
    by_rise = lag_h * (1 - decay) * decay ** np.maximum(age_h, 0) * (age_h >= 0)
    return np.eye(hour_count) - np.diff(np.eye(hour_count), axis=1) @ by_rise
