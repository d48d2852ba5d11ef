from datetime import datetime

import numpy as np
import pandas as pd
import pytest
from pvlib.solarposition import spa_python

from roadice.models.domain.arrays import HOUR
from roadice.models.physics.solar import compute_elevation_sine, compute_recent_elevation_sine


def parse_timestamp(text):
    return int(datetime.fromisoformat(text).timestamp())


def compute_elevation_deg(timestamps, latitude, longitude):
    return np.degrees(np.arcsin(compute_elevation_sine(np.array(timestamps), latitude, longitude)))


@pytest.mark.parametrize(
    ("time", "latitude", "longitude", "expected_deg"),
    [
        ("2021-12-21T10:17Z", 54.69, 25.28, 11.9),  # noon in Vilnius at the solstice: 90 - 54.69 - 23.44
        ("2022-03-20T12:07Z", 0, 0, 90),
        ("2022-06-21T00:22Z", -45, 175, 21.6),
        ("2021-12-21T08:07Z", 47.6, -122.3, -65.8),  # midnight in Seattle
    ],
)
def test_elevation_at_solstice_and_equinox(time, latitude, longitude, expected_deg):
    assert compute_elevation_deg([parse_timestamp(time)], latitude, longitude) == pytest.approx([expected_deg], abs=0.3)


@pytest.mark.parametrize(("latitude", "longitude"), [(54.69, 25.28), (78, 15), (0, 0), (-45, 175), (47.6, -122.3)])
def test_elevation_matches_pvlib_from_2000_to_2050(latitude, longitude):
    start, end = parse_timestamp("2000-01-01T00:00Z"), parse_timestamp("2050-01-01T00:00Z")
    timestamps = np.random.default_rng(0).integers(start, end, 2000)
    expected_deg = spa_python(pd.to_datetime(timestamps, unit="s", utc=True), latitude, longitude).elevation
    np.testing.assert_allclose(compute_elevation_deg(timestamps, latitude, longitude), expected_deg, atol=0.2)


def test_recent_elevation_holds_the_noon_value_for_four_hours_and_is_zero_at_night():
    noon = parse_timestamp("2021-12-21T10:17Z")
    sines = compute_recent_elevation_sine(noon + HOUR * np.array([0, 4, 12]), 54.69, 25.28)
    assert sines == pytest.approx([0.206, 0.206, 0], abs=0.001)
