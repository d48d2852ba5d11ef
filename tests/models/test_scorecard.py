import json

import numpy as np
import pytest

from roadice.models.domain.forecast import Event
from roadice.models.scorecard import Scorecard, compute_scorecard, sum_absolute_errors, sum_squared_errors


@pytest.fixture
def scorecard():
    """Three identical forecasts for one lead: 1 °C within 0 to 2 °C, and a probability of 0.25 for every event."""
    surface_temp_c = np.tile(np.float32([[0], [1], [2]]), (3, 1, 1))
    probability = np.full((3, len(Event), 1), 0.25, "f4")
    observed_temp_c = np.float32([[1.5], [4], [np.nan]])
    onset_labels = np.float32([1, 0, np.nan])[:, None, None] * np.ones_like(probability)
    return compute_scorecard(np.zeros(3, "f4"), surface_temp_c, probability, observed_temp_c, onset_labels)


def test_scores_survive_addition_and_serialisation(scorecard):
    total = Scorecard.from_json((scorecard + scorecard).to_json())
    assert total.case_count[0] == 4
    assert total.mae_c[0] == (0.5 + 3) / 2
    assert total.persistence_mae_c[0] == (1.5 + 4) / 2
    assert total.interval_coverage[0] == 0.5
    assert total.brier[Event.ICE, 0] == (0.75**2 + 0.25**2) / 2
    assert total.brier_skill[Event.ICE, 0] == -0.25


def test_stored_keys_hold_the_matching_sums(scorecard):
    assert {key: np.ravel(sums)[0] for key, sums in json.loads(scorecard.to_json()).items()} == {
        "cases": 2,
        "error_sum_c": 3.5,
        "persistence_error_sum_c": 5.5,
        "inside_band": 1,
        "event_cases": 2,
        "observed": 1,
        "expected": 0.5,
        "squared_error_sum": 0.625,
    }


def test_empty_scorecard_has_no_scores():
    assert np.isnan(Scorecard().mae_c).all()


def test_error_sums_skip_unknown_values_unless_they_are_selected():
    forecast, observed = np.array([0.5, np.nan, 0]), np.array([0.0, 1, 1])
    assert sum_absolute_errors(forecast, observed) == (2, 1.5)
    assert sum_squared_errors(forecast, observed).mean == 1.25 / 2
    assert np.isnan(sum_absolute_errors(forecast, observed, where=np.ones(3, bool)).total)
