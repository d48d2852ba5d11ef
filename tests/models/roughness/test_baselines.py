import numpy as np
import pytest
from sklearn.metrics import r2_score

from roadice.models.roughness.baselines import fit_logistic_curve, fit_network


def test_wald_test_keeps_only_the_relevant_inputs(synthetic_visits):
    curve = fit_logistic_curve(*synthetic_visits)
    np.testing.assert_allclose(curve.hidden_weights[:, 0], [-1, 3, 0, -2, 0], atol=0.06)
    assert np.isnan(curve.input_statistics).tolist() == [False, True, False, True]


@pytest.mark.slow
def test_network_ranks_relevant_inputs_and_removes_an_irrelevant_one(synthetic_visits):
    network = fit_network(*synthetic_visits)
    assert r2_score(synthetic_visits.targets, network.predict(synthetic_visits.features)) > 0.95
    assert network.input_statistics[0] > network.input_statistics[2] > 0.3
    assert np.isnan(network.input_statistics[[1, 3]]).any()
