import numpy as np
import pytest

from roadice.models.domain.forecast import Cause, Conditions
from roadice.models.domain.readings import Precipitation, SurfaceState
from roadice.models.inference.event_rules import compute_freeze_probability, infer_cause


@pytest.mark.parametrize(("quantiles_c", "expected"), [((0, 1, 4), 0.1), ((-1, 0, 3), 0.5), ((-4, -3, 0), 0.9)])
def test_freeze_probability_agrees_with_the_quantile_at_zero(quantiles_c, expected):
    surface_temp_c = np.array(quantiles_c, dtype=np.float32).reshape(1, 3, 1)
    assert compute_freeze_probability(surface_temp_c, between_leads=False).item() == pytest.approx(expected, abs=1e-6)
    assert compute_freeze_probability(surface_temp_c).item() > expected


@pytest.mark.parametrize(
    ("conditions", "expected"),
    [
        (Conditions(-1, SurfaceState.WET, precipitation=Precipitation.RAIN), Cause.FREEZING_RAIN),
        (Conditions(2, SurfaceState.WET, precipitation=Precipitation.RAIN), Cause.WET_FREEZING),
        (Conditions(1, SurfaceState.WET, precipitation=Precipitation.SNOW), Cause.SNOW),
        (Conditions(-1, SurfaceState.DRY, dew_point_c=-1.5), Cause.HOAR_FROST),
    ],
)
def test_cause_follows_the_conditions(conditions, expected):
    assert infer_cause(conditions, min_surface_temp_c=-3, is_snowing_nearby=False) is expected
