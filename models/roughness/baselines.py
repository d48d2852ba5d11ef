"""The sigmoid network and the logistic curve of Zhao Fei, Shi Faken and Chen Li. See docs/methods.md."""

import math
import warnings
from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GroupShuffleSplit
from sklearn.neural_network import MLPRegressor

from roadice.models.baselines.estimators import compute_sigmoid
from roadice.models.domain.arrays import Doubles, Indices

HIDDEN_WIDTHS = (3, 4, 5, 6)
MIN_RELATIVE_IMPORTANCE = 0.015  # empirical: the paper removes two inputs that have 0.01
SIGNIFICANCE_LEVEL = 0.05  # conventional
_VALIDATION_FRACTION = 2 / 9  # the paper's 70 : 20 split between training and validation
_MAX_ITERATIONS = 100  # as in the paper
_WEIGHT_DECAY = 3  # empirical


class SigmoidMlp(NamedTuple):
    """A network with one hidden layer; the logistic curve has one unit. A removed input has weights of 0."""

    hidden_weights: Doubles  # (1 + input, unit), the bias first
    output_weights: Doubles  # (1 + unit,), the bias first
    input_statistics: Doubles  # (input,): the network's relative importance, or the curve's p-value; NaN if removed

    def predict(self, features: Doubles) -> Doubles:
        """Evaluate the network.

        Parameters
        ----------
        features : ndarray, shape (visit, input)
            Scaled to [0, 1].

        Returns
        -------
        ndarray, shape (visit,)
            IRI, on the scale of the training targets.
        """
        activations = compute_sigmoid(self.hidden_weights[0] + features @ self.hidden_weights[1:])
        return np.asarray(self.output_weights[0] + activations @ self.output_weights[1:])


def fit_network(features: Doubles, targets: Doubles, section_ids: Indices) -> SigmoidMlp:
    """Remove unimportant inputs, select the width on validation sections, and refit on all sections.

    Parameters
    ----------
    features : ndarray, shape (visit, input)
        Scaled to [0, 1].
    targets : ndarray, shape (visit,)
        IRI, scaled to [0, 1].
    section_ids : ndarray of int, shape (visit,)

    Returns
    -------
    SigmoidMlp
    """
    splitter = GroupShuffleSplit(1, test_size=_VALIDATION_FRACTION, random_state=0)
    training_rows, validation_rows = next(splitter.split(features, groups=section_ids))
    training_set = features[training_rows], targets[training_rows]
    importances = _train_network(*training_set, np.arange(features.shape[1]), max(HIDDEN_WIDTHS)).input_statistics
    columns = np.flatnonzero(importances >= min(MIN_RELATIVE_IMPORTANCE, np.median(importances)))

    def compute_validation_mse(width: int) -> float:
        predictions = _train_network(*training_set, columns, width).predict(features[validation_rows])
        return float(np.mean((predictions - targets[validation_rows]) ** 2))

    return _train_network(features, targets, columns, min(HIDDEN_WIDTHS, key=compute_validation_mse))


def _train_network(features: Doubles, targets: Doubles, columns: Indices, width: int) -> SigmoidMlp:
    """Train on `columns` of `features`. Centring speeds up convergence, and is merged into the weights afterwards."""
    regressor = MLPRegressor(
        hidden_layer_sizes=(width,),
        activation="logistic",
        solver="lbfgs",
        alpha=_WEIGHT_DECAY,
        max_iter=_MAX_ITERATIONS,
        random_state=0,
    )
    feature_means, target_mean, target_std = features[:, columns].mean(axis=0), targets.mean(), targets.std()
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        regressor.fit(features[:, columns] - feature_means, (targets - target_mean) / target_std)
    input_weights, unit_weights = regressor.coefs_[0], regressor.coefs_[1][:, 0]
    hidden_weights = np.zeros((1 + features.shape[1], width))
    hidden_weights[0] = regressor.intercepts_[0] - feature_means @ input_weights
    hidden_weights[1 + columns] = input_weights
    output_weights = np.r_[regressor.intercepts_[1] * target_std + target_mean, unit_weights * target_std]
    # Garson's importance: each unit's output weight is divided among the inputs in proportion to their weights.
    contributions = (np.abs(input_weights) / np.abs(input_weights).sum(axis=0)) @ np.abs(unit_weights)
    importances = np.full(features.shape[1], np.nan)
    importances[columns] = contributions / contributions.sum()
    return SigmoidMlp(hidden_weights, output_weights, importances)


def fit_logistic_curve(features: Doubles, targets: Doubles, section_ids: Indices) -> SigmoidMlp:
    """Fit a logistic curve by backward elimination, until every input passes the Wald test.

    Parameters
    ----------
    features : ndarray, shape (visit, input)
        Scaled to [0, 1].
    targets : ndarray, shape (visit,)
        IRI, scaled to [0, 1].
    section_ids : ndarray of int, shape (visit,)
        Non-negative. Standard errors are clustered by section.

    Returns
    -------
    SigmoidMlp
        With one hidden unit.
    """
    design_matrix = np.c_[np.ones(len(features)), features]
    column_count = design_matrix.shape[1]
    columns, coefficients = np.arange(column_count), np.zeros(column_count)
    while True:
        coefficients, p_values = _run_wald_test(design_matrix[:, columns], targets, section_ids, coefficients)
        p_values[0] = 0  # never remove the intercept
        if p_values.max() < SIGNIFICANCE_LEVEL:
            break
        columns, coefficients = (np.delete(values, p_values.argmax()) for values in (columns, coefficients))
    hidden_weights, all_p_values = np.zeros((column_count, 1)), np.full(column_count, np.nan)
    hidden_weights[columns, 0], all_p_values[columns] = coefficients, p_values
    return SigmoidMlp(hidden_weights, np.array([0.0, 1.0]), all_p_values[1:])


def _run_wald_test(
    design_matrix: Doubles, targets: Doubles, section_ids: Indices, initial_coefficients: Doubles
) -> tuple[Doubles, Doubles]:
    """Return the least-squares coefficients, and their two-sided p-values from a cluster-robust variance."""

    def compute_residuals(coefficients: Doubles) -> Doubles:
        return compute_sigmoid(design_matrix @ coefficients) - targets

    def compute_jacobian(coefficients: Doubles) -> Doubles:
        predictions = compute_sigmoid(design_matrix @ coefficients)
        return np.asarray(design_matrix * (predictions * (1 - predictions))[:, None])

    fit = least_squares(compute_residuals, initial_coefficients, compute_jacobian, ftol=1e-4, max_nfev=30)
    section_scores = np.zeros((section_ids.max() + 1, design_matrix.shape[1]))
    np.add.at(section_scores, section_ids, fit.jac * fit.fun[:, None])
    inverse_hessian = np.linalg.pinv(fit.jac.T @ fit.jac, hermitian=True)
    clustered_variance = ((section_scores @ inverse_hessian) ** 2).sum(axis=0)
    # The clustered variance is too small for an input that varies in few sections, so the classical one is its floor.
    variance = np.maximum(clustered_variance, np.diag(inverse_hessian) * np.mean(fit.fun**2))
    z_scores = np.abs(fit.x) / np.sqrt(variance).clip(1e-12)
    return fit.x, np.array([math.erfc(z_score / math.sqrt(2)) for z_score in z_scores])
