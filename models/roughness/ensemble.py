"""The `blend` model: the mean of gradient-boosted trees, extremely randomised trees and a kernel regression."""

from typing import NamedTuple

import numpy as np
from sklearn.ensemble import ExtraTreesRegressor, GradientBoostingRegressor

from roadice.models.baselines.estimators import RbfRegressor, TreeEnsemble, compute_squared_distances
from roadice.models.baselines.forest import export_trees
from roadice.models.baselines.lssvr import solve_kkt_system
from roadice.models.domain.arrays import Doubles, Floats, Indices

# All hyperparameters are empirical; docs/methods.md names the table on which the design was cross-validated.
_BOOSTING_PARAMETERS = {
    "n_estimators": 200,
    "learning_rate": 0.03,
    "subsample": 0.5,
    "max_features": 0.3,
    "min_samples_leaf": 10,
}
_EXTRA_TREES_PARAMETERS = {"n_estimators": 60, "min_samples_leaf": 3, "max_features": 0.4}
_VISIT_WEIGHT_EXPONENT = -0.5  # on the number of visits to the section, which are strongly correlated
_MAX_SUPPORT_VECTOR_COUNT = 1500
_MIN_KERNEL_SIGMA = 0.1
_KERNEL_PENALTY = 0.5
_QUANTILE_LEVELS = np.linspace(0, 1, 65)


class AveragingEnsemble(NamedTuple):
    """Three regressors with equal weights."""

    boosted_trees: TreeEnsemble
    extra_trees: TreeEnsemble
    kernel_regressor: RbfRegressor
    quantiles: Doubles  # (level, input). Distress is mostly 0 with a long tail, so the kernel works on ranks.

    def predict(self, features: Doubles) -> Doubles:
        """Average the three regressors.

        Parameters
        ----------
        features : ndarray, shape (visit, input)
            Scaled as in training.

        Returns
        -------
        ndarray, shape (visit,)
            On the scale of the training targets.
        """
        tree_features = features.astype(np.float32)
        predictions = (
            self.boosted_trees.predict(tree_features),
            self.extra_trees.predict(tree_features),
            self.kernel_regressor.predict(_compute_ranks(features, self.quantiles)),
        )
        return np.asarray(np.hstack(predictions).mean(axis=1), dtype=np.float64)


def fit_ensemble(features: Doubles, targets: Doubles, section_ids: Indices) -> AveragingEnsemble:
    """Train the three regressors.

    Parameters
    ----------
    features : ndarray, shape (visit, input)
        Scaled, without NaN.
    targets : ndarray, shape (visit,)
        The logarithm of the IRI, or of its ratio to the previous IRI.
    section_ids : ndarray of int, shape (visit,)
        Non-negative. The trees give less weight to each visit of a section that has many.

    Returns
    -------
    AveragingEnsemble
    """
    visit_weights = np.bincount(section_ids)[section_ids] ** _VISIT_WEIGHT_EXPONENT
    extra_trees = ExtraTreesRegressor(**_EXTRA_TREES_PARAMETERS, random_state=0).fit(features, targets, visit_weights)
    quantiles = np.quantile(features, _QUANTILE_LEVELS, axis=0)
    return AveragingEnsemble(
        _fit_boosted_trees(features, targets, visit_weights),
        export_trees(extra_trees.estimators_),
        _fit_kernel_regressor(features, targets, quantiles),
        quantiles,
    )


def _fit_boosted_trees(features: Doubles, targets: Doubles, visit_weights: Doubles) -> TreeEnsemble:
    boosting = GradientBoostingRegressor(**_BOOSTING_PARAMETERS, random_state=0).fit(features, targets, visit_weights)
    trees = export_trees(boosting.estimators_[:, 0])
    # Boosting sums its trees and TreeEnsemble averages them, so the node values are rescaled.
    scale = boosting.n_estimators * boosting.learning_rate
    trees.node_values[:] = boosting.init_.constant_.item() + scale * trees.node_values
    return trees


def _fit_kernel_regressor(features: Doubles, targets: Doubles, quantiles: Doubles) -> RbfRegressor:
    rows = np.random.default_rng(0).permutation(len(features))[:_MAX_SUPPORT_VECTOR_COUNT]
    support_vectors = _compute_ranks(features[rows], quantiles)
    sigma = max(float(np.sqrt(support_vectors.var(axis=0).sum())), _MIN_KERNEL_SIGMA)
    squared_distances = compute_squared_distances(support_vectors, support_vectors)
    weights, bias = solve_kkt_system(squared_distances, targets[rows, None], sigma, _KERNEL_PENALTY)
    return RbfRegressor(support_vectors, np.array([sigma]), weights, bias)


def _compute_ranks(features: Doubles, quantiles: Doubles) -> Floats:
    """Return each value's mid-rank among its column's training quantiles, from 0 to 1."""
    ranks = [
        (edges.searchsorted(column) + edges.searchsorted(column, side="right")) / 2 / len(edges)
        for column, edges in zip(features.T, quantiles.T, strict=True)
    ]
    return np.column_stack(ranks).astype(np.float32)
