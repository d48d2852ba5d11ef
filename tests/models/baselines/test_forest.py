import numpy as np
import pytest
from sklearn.ensemble import RandomForestRegressor
from sklearn.tree import DecisionTreeRegressor

from roadice.models.baselines import forest
from roadice.models.baselines.features import sample_timestamps

RNG = np.random.default_rng(0)
FEATURES = RNG.random((300, 3), dtype=np.float32)
TARGETS = np.c_[np.sin(6 * FEATURES[:, 0]) + FEATURES[:, 1], FEATURES[:, 2]] + RNG.normal(0, 0.1, (300, 2))


def load_test_set(data_source, station_id, end):
    signals = data_source.load_signals(station_id, 0, end)
    return signals, sample_timestamps(signals, ["surface"], days=10, max_count=300)


def test_exported_trees_match_scikit_learn():
    regressor = RandomForestRegressor(5, random_state=0).fit(FEATURES[:200], TARGETS[:200])
    exported = forest.export_trees(regressor.estimators_)
    np.testing.assert_allclose(exported.predict(FEATURES), regressor.predict(FEATURES), atol=1e-6)


@pytest.mark.parametrize(("max_depth", "min_split_size"), [(2, 2), (4, 40), (16, 60)])
def test_pruned_tree_equals_a_tree_trained_with_the_same_limits(max_depth, min_split_size):
    full_tree = DecisionTreeRegressor(random_state=0).fit(FEATURES, TARGETS)
    limited_tree = DecisionTreeRegressor(max_depth=max_depth, min_samples_split=min_split_size, random_state=0)
    expected = limited_tree.fit(FEATURES, TARGETS).predict(FEATURES)
    pruned = forest.export_trees([full_tree], max_depth, min_split_size)
    np.testing.assert_allclose(pruned.predict(FEATURES), expected, atol=1e-6)


@pytest.mark.slow
def test_transfer_error_is_lowest_for_the_stations_own_model(data_source, start_time):
    test_sets = {station_id: load_test_set(data_source, station_id, start_time) for station_id in ("SIM01", "SIM12")}
    models = {
        station_id: forest.tune_forest(forest.build_nowcast_samples(*test_set, as_published=True))
        for station_id, test_set in test_sets.items()
    }
    assert forest.compute_transfer_matrix(models, test_sets).argmin(axis=0).tolist() == [0, 1]


@pytest.mark.slow
def test_reference_models_fit_the_training_data(data_source, start_time):
    samples = forest.build_nowcast_samples(*load_test_set(data_source, "SIM01", start_time), as_published=True)
    predictors = forest.fit_reference_models(samples).values()
    errors_c = [np.abs(predict(samples.features) - samples.targets[:, 0]).mean() for predict in predictors]
    assert len(errors_c) == 3
    assert max(errors_c) < 0.6 * samples.targets.std()
