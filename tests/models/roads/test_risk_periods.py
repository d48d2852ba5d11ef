import numpy as np
import pytest

from roadice.models.roads.risk_periods import find_risk_hours


@pytest.mark.parametrize(
    ("percentages", "likely_hour", "expected_hours"),
    [
        ([1, 30, 1, 25], -1, [1, 3]),
        ([1, 30, 1, 25], 4, [1, 3]),
        ([5, 10, 2, 30, 15], 1, [1, 2, 3]),
        ([5, 10, 16, 9, 7, 12], 1, [1, 2, 3]),
        ([5, 6, 4, 4], 1, [1]),
        ([5, 10, np.nan, np.nan], 1, [1]),
        ([10] * 15, 13, [13]),
    ],
)
def test_risk_hours(percentages, likely_hour, expected_hours):
    [mask] = find_risk_hours(np.float32([percentages]) / 100, np.array([likely_hour]), 0.2)
    assert np.flatnonzero(mask).tolist() == expected_hours
