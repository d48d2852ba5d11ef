import numpy as np
import pytest

from roadice.models.baselines import logistic
from roadice.models.baselines.estimators import ConstrainedLogit
from roadice.models.baselines.fitted_model import ProbabilityBand, classify_probability

PUBLISHED_COEFFICIENTS = np.array([-0.0036, 0.0324, 0.0018, 0.0044, -0.1167, -3.6396])  # of the paper's first site


def predict_probability(
    surface_temp_c, pressure_hpa, humidity_pct, air_temp_c, grip, coefficients=PUBLISHED_COEFFICIENTS, **constraints
):
    logit = ConstrainedLogit(coefficients, np.array(logistic.LogitConstraints(**constraints)))
    features = np.float32([[surface_temp_c, pressure_hpa, humidity_pct, air_temp_c, grip, grip, surface_temp_c]])
    return logit.predict(features).item()


@pytest.mark.parametrize(
    ("inputs", "published_probability"),
    [
        ((-2.2, 992.3, 22.4, 5.3, 0.55), 0.3025),
        ((-2.4, 992.3, 22.6, 5.4, 0.55), 0.2989),
        ((-2.3, 992.3, 22.6, 5.2, 0.57), 0.2893),
        ((-2.4, 992.3, 22.7, 5.2, 0.46), 0.3773),
        ((-2.4, 992.3, 22.7, 5.3, 0.47), 0.3660),
    ],
)
def test_published_probabilities_are_reproduced(inputs, published_probability):
    probability = predict_probability(*inputs)
    assert probability == pytest.approx(published_probability, abs=0.01)
    assert classify_probability(probability) is ProbabilityBand.YELLOW


def test_published_icy_row_differs_in_probability_but_not_in_band():
    probability, published_probability = predict_probability(-0.4, 978.8, 91.0, 2.2, 0.01), 0.6653
    assert probability == pytest.approx(0.86, abs=0.01)
    assert classify_probability(probability) is classify_probability(published_probability) is ProbabilityBand.ORANGE


@pytest.mark.parametrize(
    ("surface_temp_c", "grip", "constraints", "expected"),
    [
        (-1, 0.18, {}, 0.993),
        (-1, 0.19, {}, 0.499),
        (-1, 0.6, {}, 0.499),
        (-1, 0.61, {}, 0),
        (2.1, 0.1, {}, 0),
        (-1, 0.65, {"max_grip": 0.7, "max_likely_ice_grip": 0.7}, 0.993),
    ],
)
def test_constraints_cap_the_probability(surface_temp_c, grip, constraints, expected):
    intercept_only = np.array([5.0, 0, 0, 0, 0, 0])  # sigmoid(5) = 0.993
    probability = predict_probability(surface_temp_c, 1000, 90, 0, grip, intercept_only, **constraints)
    assert probability == pytest.approx(expected, abs=0.001)


def test_bands_include_their_lower_edge():
    bands = [classify_probability(probability).name for probability in (0.09, 0.1, 0.49, 0.5, 0.89, 0.9)]
    assert bands == ["NONE", "YELLOW", "YELLOW", "ORANGE", "ORANGE", "RED"]


def test_feature_selection_keeps_strong_correlations_or_else_the_strongest():
    rng = np.random.default_rng(0)
    labels, noise = rng.integers(2, size=2000), rng.normal(size=(2000, 3))
    assert logistic.select_features(noise + np.outer(labels, [-2, 0.9, 0]), labels) == [0]
    assert logistic.select_features(noise + np.outer(labels, [-0.8, 0.6, 0]), labels) == [0, 1]


def test_well_conditioned_system_is_solved_by_least_squares():
    rng = np.random.default_rng(0)
    design, logits = rng.normal(size=(50, 3)), rng.normal(size=(50, 2))
    np.testing.assert_allclose(logistic.solve_coefficients(design, logits), np.linalg.lstsq(design, logits)[0])


def test_ill_conditioned_system_is_regularised_at_the_l_curve_corner():
    rng = np.random.default_rng(0)
    design = np.c_[np.ones(40), rng.normal(990, 0.3, 40), rng.random(40)]  # pressure is collinear with the intercept
    logits = 2 - 4 * design[:, 2:] + rng.normal(0, 0.3, (40, 1))
    solutions = [
        np.linalg.solve(alpha * np.eye(3) + design.T @ design, design.T @ logits) for alpha in logistic.TIKHONOV_ALPHAS
    ]
    norms = [[np.linalg.norm(design @ solution - logits), np.linalg.norm(solution)] for solution in solutions]
    corner_index = logistic.compute_curvature(*np.log(norms).T).argmax()
    coefficients = logistic.solve_coefficients(design, logits)
    np.testing.assert_allclose(coefficients, solutions[corner_index], rtol=1e-4)
    assert abs(coefficients[0, 0]) < abs(np.linalg.lstsq(design, logits)[0][0, 0]) / 10


def test_curvature_of_a_circle_is_the_inverse_radius():
    radius, angles = 2, logistic.TIKHONOV_ALPHAS
    curvature = logistic.compute_curvature(radius * np.cos(angles), radius * np.sin(angles))
    np.testing.assert_allclose(curvature[2:-2], 1 / radius, rtol=0.01)
