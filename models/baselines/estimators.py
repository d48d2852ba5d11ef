"""Trained estimators as plain arrays, so that inference needs only numpy."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from roadice.models.domain.arrays import Doubles, Floats

_MAX_UNLIKELY_PROBABILITY = 0.499  # just below 0.5, where the logistic paper's orange band starts


class TreeEnsemble(NamedTuple):
    """Regression trees whose nodes share one array. Both children of a leaf are the leaf itself."""

    roots: NDArray[np.int32]  # (tree,)
    children: NDArray[np.int32]  # (node, 2): at or below the threshold, then above it
    feature_indices: NDArray[np.int32]  # (node,)
    thresholds: Doubles  # (node,)
    node_values: Floats  # (node, output)

    def predict_per_tree(self, features: Floats) -> Floats:
        """Evaluate each tree.

        Parameters
        ----------
        features : ndarray, shape (sample, feature)
            Scaled as in training.

        Returns
        -------
        ndarray, shape (sample, tree, output)
            In the unit of the training targets.
        """
        rows, nodes = np.arange(len(features))[:, None], np.tile(self.roots, (len(features), 1))
        while True:
            is_above = features[rows, self.feature_indices[nodes]] > self.thresholds[nodes]
            nodes, previous_nodes = self.children[nodes, is_above.astype(np.intp)], nodes
            if (nodes == previous_nodes).all():
                return self.node_values[nodes]

    def predict(self, features: Floats) -> Floats:
        """Average the trees' predictions.

        Parameters
        ----------
        features : ndarray, shape (sample, feature)
            Scaled as in training.

        Returns
        -------
        ndarray, shape (sample, output)
            In the unit of the training targets.
        """
        return np.asarray(self.predict_per_tree(features).mean(axis=1))


class MlpEnsemble(NamedTuple):
    """ReLU multilayer perceptrons of one architecture. The last row of each weight matrix is its bias."""

    input_layer: Floats  # (network, feature + 1, width)
    hidden_layers: Floats  # (layer, network, width + 1, width)
    output_layer: Floats  # (network, width + 1, output)

    def predict_per_network(self, features: Floats) -> Floats:
        """Evaluate each network.

        Parameters
        ----------
        features : ndarray, shape (sample, feature)
            Scaled as in training.

        Returns
        -------
        ndarray, shape (network, sample, output)
            In the unit of the training targets.
        """
        activations = features
        for layer in (self.input_layer, *self.hidden_layers):
            activations = np.maximum(activations @ layer[:, :-1] + layer[:, -1:], 0)
        return activations @ self.output_layer[:, :-1] + self.output_layer[:, -1:]

    def predict(self, features: Floats) -> Floats:
        """Average the networks' predictions.

        Parameters
        ----------
        features : ndarray, shape (sample, feature)
            Scaled as in training.

        Returns
        -------
        ndarray, shape (sample, output)
            In the unit of the training targets.
        """
        return np.asarray(self.predict_per_network(features).mean(axis=0))


class RbfRegressor(NamedTuple):
    """A weighted sum of Gaussian radial basis functions, exp(-d² / 2σ²)."""

    support_vectors: Floats  # (support vector, feature)
    sigma: Doubles  # (1,)
    weights: Doubles  # (support vector, output)
    bias: Doubles  # (output,)

    def predict(self, features: Floats) -> Floats:
        """Evaluate the regression.

        Parameters
        ----------
        features : ndarray, shape (sample, feature)
            Scaled as the support vectors are.

        Returns
        -------
        ndarray, shape (sample, output)
            In the unit of the training targets.
        """
        kernel = np.exp(compute_squared_distances(features, self.support_vectors) / (-2 * self.sigma**2))
        return np.asarray(kernel @ self.weights + self.bias, dtype=np.float32)


class ConstrainedLogit(NamedTuple):
    """A logistic regression whose output is capped by grip and surface temperature."""

    coefficients: Doubles  # (1 + feature,), the intercept first
    constraints: Doubles  # (3,), in the order of logistic.LogitConstraints

    def predict(self, features: Floats) -> Floats:
        """Compute the probability of ice.

        Parameters
        ----------
        features : ndarray, shape (sample, feature + 2)
            Unscaled regression inputs, then grip (0 to 1) and surface temperature (°C) for the constraints.

        Returns
        -------
        ndarray, shape (sample, 1)
            Probabilities from 0 to 1.
        """
        grip, surface_temp_c = features[:, -2:].T
        # Compared in the readings' precision, so that a grip of 0.6 does not exceed a limit of 0.6.
        max_grip, max_surface_temp_c, max_likely_ice_grip = self.constraints.astype(np.float32)
        probability = compute_sigmoid(self.coefficients[0] + features[:, :-2] @ self.coefficients[1:])
        capped = np.where(grip > max_likely_ice_grip, np.minimum(probability, _MAX_UNLIKELY_PROBABILITY), probability)
        is_excluded = (grip > max_grip) | (surface_temp_c > max_surface_temp_c)
        return np.where(is_excluded, 0, capped).astype(np.float32)[:, None]


def compute_sigmoid(logits: Doubles) -> Doubles:
    """Evaluate 1 / (1 + exp(-x)) in a form that cannot overflow.

    Parameters
    ----------
    logits : ndarray
        Any shape.

    Returns
    -------
    ndarray
        Values from 0 to 1, in the shape of `logits`.
    """
    return 0.5 + 0.5 * np.tanh(logits / 2)


def compute_squared_distances(left: Floats, right: Floats) -> Doubles:
    """Compute the squared Euclidean distance between each pair of rows.

    Parameters
    ----------
    left : ndarray, shape (n, feature)
    right : ndarray, shape (m, feature)

    Returns
    -------
    ndarray, shape (n, m)
    """
    a, b = left.astype(np.float64), right.astype(np.float64)
    return np.asarray(np.maximum((a * a).sum(axis=1)[:, None] + (b * b).sum(axis=1) - 2 * a @ b.T, 0))


type Estimator = TreeEnsemble | MlpEnsemble | RbfRegressor | ConstrainedLogit

# The tags and the order of each type's fields are stored in model files, so neither may change.
ESTIMATOR_TYPES_BY_TAG: dict[str, Any] = {
    "Trees": TreeEnsemble,
    "ReluNets": MlpEnsemble,
    "Kernel": RbfRegressor,
    "Logit": ConstrainedLogit,
}
