"""Logistic regression toward a prior."""

import numpy as np
from scipy.special import expit

from roadice.models.domain.arrays import Floats

_MAX_ITERATIONS, _MAX_STEP, _TOLERANCE = 20, 1.5, 0.01


def fit_logistic_weights(features: Floats, labels: Floats, prior: Floats, prior_precision: float) -> Floats:
    """Find the most probable weights under a normal prior, by Newton's method with a bounded step.

    Parameters
    ----------
    features : ndarray, shape (row, feature)
    labels : ndarray, shape (row,)
        0 or 1. NaN rows are ignored.
    prior : ndarray, shape (feature,)
    prior_precision : float
        The inverse of each weight's prior variance.

    Returns
    -------
    ndarray, shape (feature,)
        `prior` if there are no labels.
    """
    is_known = ~np.isnan(labels)
    features, labels, weights = features[is_known].astype(np.float32), labels[is_known].astype(np.float32), prior.copy()
    for _ in range(_MAX_ITERATIONS):
        probability = expit(features @ weights)
        curvature = (features.T * (probability * (1 - probability))) @ features + prior_precision * np.eye(len(prior))
        step = np.linalg.solve(curvature, (labels - probability) @ features - prior_precision * (weights - prior))
        largest = abs(step).max()
        weights += step * _MAX_STEP / max(largest, _MAX_STEP)
        if largest < _TOLERANCE:
            break
    return weights
