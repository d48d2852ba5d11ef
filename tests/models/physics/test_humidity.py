import numpy as np
import pytest

from roadice.models.physics.humidity import compute_dew_point_c


@pytest.mark.parametrize(
    ("air_temp_c", "humidity_pct", "expected_c"),
    [
        (20, 50, 9.26),
        (30, 20, 4.58),
        (0, 80, -3.04),
        (-10, 70, -14.44),
        (-5, 100, -5),
        (np.nan, 50, np.nan),
        (5, np.nan, np.nan),
    ],
)
def test_dew_point_matches_the_magnus_formula_over_water(air_temp_c, humidity_pct, expected_c):
    dew_point_c = compute_dew_point_c(np.float32([air_temp_c]), np.float32([humidity_pct]))
    np.testing.assert_allclose(dew_point_c, [expected_c], atol=0.01)
