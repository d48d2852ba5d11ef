import numpy as np
import pytest

from roadice.models.baselines import lssvr
from roadice.models.baselines.estimators import compute_squared_distances


def test_solution_satisfies_the_kkt_conditions():
    rng, sigma, penalty = np.random.default_rng(0), 0.5, 20
    features, targets = rng.random((30, 2)), rng.random((30, 2))
    weights, bias = lssvr.solve_kkt_system(compute_squared_distances(features, features), targets, sigma, penalty)
    kernel = np.exp(-((features[:, None] - features) ** 2).sum(axis=2) / (2 * sigma**2))
    np.testing.assert_allclose(kernel @ weights + bias + weights / penalty, targets)
    np.testing.assert_allclose(weights.sum(axis=0), 0, atol=1e-9)


def test_modified_search_finds_an_optimum_that_the_plain_search_misses():
    best_sigma, best_penalty, evaluated = 6, 60, []

    def compute_loss(sigma, penalty):
        evaluated.append((sigma, penalty))
        return np.log(sigma / best_sigma) ** 2 + np.log(penalty / best_penalty) ** 2

    modified_result = lssvr.run_fruit_fly_search(compute_loss, modified=True)
    assert len(evaluated) <= lssvr.POPULATION_SIZE * lssvr.GENERATION_COUNT
    assert modified_result == pytest.approx((best_sigma, best_penalty), rel=0.3)
    plain_result = lssvr.run_fruit_fly_search(compute_loss, modified=False)
    assert compute_loss(*modified_result) < compute_loss(*plain_result) / 3
    assert all(0 < sigma <= 10 and 0 < penalty <= 100 for sigma, penalty in evaluated)


@pytest.mark.slow
def test_features_are_selected_by_rank_correlation(data_source, start_time):
    signals = data_source.load_signals("SIM01", 0, start_time)
    selected = lssvr.select_features(signals, signals.times[1:])
    assert selected[:2] == ("surface", "air")
    assert "wind" not in selected
