import numpy as np
import pandas as pd
import pytest
from pvlib.clearsky import haurwitz

from roadice.models.physics.radiation import (
    compute_black_body_flux,
    compute_clear_sky_shortwave,
    compute_cloud_transmission,
    compute_sky_emissivity,
)


def test_clear_sky_matches_pvlib():
    zenith_deg = np.arange(0.0, 180, 3)
    expected = haurwitz(pd.Series(zenith_deg)).ghi.to_numpy()
    assert compute_clear_sky_shortwave(np.cos(np.radians(zenith_deg))) == pytest.approx(expected, abs=0.01)


def test_overcast_sky_transmits_a_quarter():
    assert compute_cloud_transmission(np.array([0, 1])) == pytest.approx([1, 0.25])


def test_black_body_flux():
    assert compute_black_body_flux(np.array([-20, 0, 20])) == pytest.approx([232.9, 315.6, 418.7], abs=0.1)


def test_clear_sky_emissivity_is_near_brutsaert():
    """Brutsaert's independent formula is 1.24 (e / T)^(1/7), with e in hPa."""
    air_c, dew_c, vapour_hpa = np.array([[0, 10, 25], [0, 5, 15], [6.11, 8.72, 17.04]])
    expected = 1.24 * (vapour_hpa / (air_c + 273.15)) ** (1 / 7)
    assert compute_sky_emissivity(air_c, dew_c, 0 * air_c) == pytest.approx(expected, abs=0.025)


def test_cloud_raises_the_emissivity_toward_one():
    emissivity = compute_sky_emissivity(np.zeros(9), np.zeros(9), np.linspace(0, 1, 9))
    assert (np.diff(emissivity) > 0).all()
    assert emissivity[-1] == pytest.approx(0.96, abs=0.01)
