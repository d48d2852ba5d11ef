import numpy as np
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier

from roadice.models.inference.boosted_trees import TREE_DEPTH, BoostedTrees, TreeEvaluator


@pytest.mark.slow
@pytest.mark.parametrize("min_samples_leaf", [5, 200, 5000])
def test_scores_equal_those_of_scikit_learn(min_samples_leaf):
    rng, columns, score_offset = np.random.default_rng(0), [1, 4, 5], 0.5
    inputs = rng.normal(size=(1000, 6)).round(1).astype(np.float32)
    labels = inputs[:, 1] * inputs[:, 4] + rng.normal(size=1000) > 0.5
    estimator = HistGradientBoostingClassifier(max_iter=8, max_depth=TREE_DEPTH, min_samples_leaf=min_samples_leaf)
    estimator.fit(inputs[:, columns], labels)
    actual = TreeEvaluator(BoostedTrees.from_sklearn(estimator, columns, score_offset)).predict_scores(inputs)[:, 0]
    np.testing.assert_allclose(actual, estimator.decision_function(inputs[:, columns]) + score_offset, atol=1e-5)
