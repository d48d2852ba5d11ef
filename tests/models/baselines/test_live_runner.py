import numpy as np

from roadice.models.baselines.fitted_model import OutputType, create_missing_outputs
from roadice.models.baselines.live_runner import _sum_paired_errors


def test_errors_are_summed_over_the_cases_that_both_forecasts_cover():
    baseline, main, observed = (create_missing_outputs(3) for _ in range(3))
    temperature, ice = OutputType.SURFACE_TEMP_C, OutputType.ICE_CHANCE
    baseline[:, temperature, 1], main[:, temperature, 1] = [1, -2, 9], [0.5, 0.5, np.nan]
    baseline[:, ice, 1], main[:, ice, 1] = [0.5, 0.25, np.nan], [0.25, 0, 1]
    observed[:, [temperature, ice], 1] = 0
    error_sums = _sum_paired_errors(baseline, main, observed)
    assert error_sums[:, temperature, 1].tolist() == [2, 1 + 2, 0.5 + 0.5]
    assert error_sums[:, ice, 1].tolist() == [2, 0.5**2 + 0.25**2, 0.25**2]


def test_lead_zero_is_scored_without_a_main_forecast():
    baseline, main, observed = (create_missing_outputs(2) for _ in range(3))
    baseline[:, OutputType.SURFACE_TEMP_C, 0], observed[:, OutputType.SURFACE_TEMP_C, 0] = [1, 2], [0, np.nan]
    error_sums = _sum_paired_errors(baseline, main, observed)
    np.testing.assert_array_equal(error_sums[:, OutputType.SURFACE_TEMP_C, 0], [1, 1, np.nan])
