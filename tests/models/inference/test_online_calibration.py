"""The interval width and the event odds that online correction learns from a station's recent forecasts."""

import numpy as np
import pytest

from roadice.models.domain.arrays import DAY, HOUR, MINUTE
from roadice.models.domain.forecast import Event
from roadice.models.domain.horizon import LEADS_MIN
from roadice.models.domain.readings import Quantity, Readings
from roadice.models.domain.station import Treatment
from roadice.models.features.labels import interpolate_surface_temp_c
from roadice.models.features.signals import derive_signals
from roadice.models.inference.bias_correction import aggregate_recent_errors, compute_correction, compute_odds_factor
from roadice.models.quality.checks import clean_readings
from tests.support.cooling_road import START, create_cooling_signals

EVALUATION_HOURS = 48
SHORT_LEADS = slice(12)
NO_ICE_MIN = 9999
ODDS_PRIOR_COUNT = 2.5
# At hour 15, of the forecasts of hours 0 to 9. Each is verified after 4.25 hours, and then halves in 72.
ODDS_WEIGHTS = 0.5 ** ((15 - 4.25 - np.arange(10)) / 72)


@pytest.mark.parametrize(("bias_c", "noise_c"), [(0.0, 0.3), (0.0, 2.0), (0.7, 0.6)])
def test_correction_learns_bias_and_interval_width(bias_c, noise_c):
    times = np.arange(START, START + 12 * DAY, 15 * MINUTE)
    readings = Readings.from_columns(times, {Quantity.SURFACE_TEMP_C: 5 * np.sin(times / 2e4)})
    signals = derive_signals(clean_readings(readings))
    issue_times = np.arange(START, START + 11 * DAY, HOUR)
    observed_c = interpolate_surface_temp_c(signals, issue_times[:, None] + MINUTE * LEADS_MIN)
    trajectory_c = np.ones((len(issue_times), 3, len(LEADS_MIN)), dtype="f4")
    trajectory_c[:, 0] = observed_c - bias_c + np.random.default_rng(0).normal(0, noise_c, observed_c.shape)

    rows = slice(-EVALUATION_HOURS, None)
    errors = aggregate_recent_errors(signals, issue_times, trajectory_c, issue_times[rows] // HOUR)
    default_factors = np.ones((EVALUATION_HOURS, 1 + len(LEADS_MIN)), "f4")
    correction = compute_correction(errors, default_factors, np.ones(EVALUATION_HOURS, bool))
    shift_c, half_width_c = correction.transpose(1, 0, 2)
    is_inside = np.abs(observed_c[rows] - trajectory_c[rows, 0] - shift_c) <= half_width_c
    assert is_inside[:, SHORT_LEADS].mean() == pytest.approx(0.82, abs=0.13)
    assert 0.2 * bias_c - 0.1 < shift_c[:, SHORT_LEADS].mean() < bias_c + 0.1


@pytest.mark.parametrize(
    ("ice_onset_min", "probability", "treatments", "expected"),
    [
        pytest.param(500, 0.0, [], (ODDS_WEIGHTS[7:9].sum() + ODDS_PRIOR_COUNT) / ODDS_PRIOR_COUNT, id="missed ice"),
        pytest.param(
            NO_ICE_MIN, 0.2, [], ODDS_PRIOR_COUNT / (0.2 * ODDS_WEIGHTS.sum() + ODDS_PRIOR_COUNT), id="false alarms"
        ),
        pytest.param(NO_ICE_MIN, 0.9, [], 0.5, id="lower limit"),
        pytest.param(NO_ICE_MIN, 0.9, [Treatment(START, START + 15 * HOUR)], 1, id="salted road"),
    ],
)
def test_ice_odds_factor_after_ten_forecasts(ice_onset_min, probability, treatments, expected):
    signals, issue_times = create_cooling_signals(ice_onset_min), START + HOUR * np.arange(10)
    probabilities = np.full((len(issue_times), len(Event)), probability, "f4")
    factors = compute_odds_factor(
        signals, issue_times, probabilities, np.array([START // HOUR + 15]), treatments, False
    )
    assert factors[0, Event.ICE] == pytest.approx(expected)
