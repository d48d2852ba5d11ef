"""`logistic`: a station's probability of ice, from a linear system in its logit.

After Liu Xin, Teng Shuhua, Long Fan, Ma Junchao and Li Mei. docs/methods.md credits the paper and lists the departures.
"""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import product
from typing import NamedTuple

import numpy as np

from roadice.models.baselines.estimators import ConstrainedLogit
from roadice.models.baselines.features import read_inputs, sample_timestamps, select_informative_inputs
from roadice.models.baselines.fitted_model import BASELINE_LEADS_MIN, BaselineModel, OutputModel, OutputType
from roadice.models.baselines.labels import build_observed_outputs
from roadice.models.baselines.methods import InsufficientDataError
from roadice.models.domain.arrays import Doubles, Floats, Timestamps
from roadice.models.domain.station import Treatment
from roadice.models.features.signals import Signals
from roadice.models.scorecard import SCORED_LEADS_MIN

CANDIDATE_INPUTS = (
    *("surface", "pressure", "air_over_dew", "air", "grip", "water_film"),
    *("wind", "wind_east", "wind_north", "precip_rate"),
)
STRONG_CORRELATION = 0.5  # as in the paper
TIKHONOV_ALPHAS = np.array([0.0001, 0.001, 0.005, 0.01, 0.05, 0.1, 0.2, 0.3])  # as in the paper

# These four are empirical.
MAX_CONDITION_NUMBER = 1e4  # of AᵀA; a system above it is regularised
TRAINING_DAYS = 400
MAX_SAMPLE_COUNT = 8000
MIN_CLASS_COUNT = 3

# The logits of 0 and 1 are infinite, and the paper does not say which finite values replace them. This is an empirical
# grid of candidates, with the shape (label, candidate).
_LABEL_LOGITS = np.array(list(product((-2, -3, -4, -5, -6, -7), (-1, 1, 3, 6, 10, 16, 25)))).T
_CONSTRAINT_INPUTS = ("grip", "surface")  # the last two inputs of a ConstrainedLogit
_MIN_CORRELATION_DENOMINATOR = 1e-3  # prevents division by zero for a constant feature


class LogitConstraints(NamedTuple):
    """Limits on the probability of ice. The defaults are the paper's."""

    max_grip: float = 0.6  # above this, the probability is 0
    max_surface_temp_c: float = 2  # above this, the probability is 0
    max_likely_ice_grip: float = 0.18  # above this, the probability is below 0.5


# Sensors differ in the grip that they report on ice, so each station selects a set. All but the first are empirical.
CONSTRAINT_SETS = (
    LogitConstraints(),
    LogitConstraints(0.6, 2, 0.6),
    LogitConstraints(0.7, 2, 0.6),
    LogitConstraints(0.8, 2, 0.6),
    LogitConstraints(0.8, 2, 0.8),
)
_UNCONSTRAINED = (LogitConstraints(1, np.inf, 1),)  # current grip and temperature do not exclude future ice


def fit_model(
    signals: Signals,
    treatments: Iterable[Treatment] = (),
    constraint_sets: Sequence[LogitConstraints] = CONSTRAINT_SETS,
) -> BaselineModel:
    """Train a model of current ice, and one of onset for each scored lead that has enough samples.

    Parameters
    ----------
    signals : Signals
        The station's signals up to the training time.
    treatments : iterable of Treatment, optional
        The periods in which the road was salted.
    constraint_sets : sequence of LogitConstraints, optional
        The candidates for lead 0, the least restrictive last.

    Returns
    -------
    BaselineModel

    Raises
    ------
    InsufficientDataError
        If there are too few samples for lead 0.
    """
    timestamps = sample_timestamps(signals, ["ice"], TRAINING_DAYS, MAX_SAMPLE_COUNT)
    labels = build_observed_outputs(signals, timestamps, treatments)[:, OutputType.ICE_CHANCE]
    models = [fit_lead_model(signals, timestamps, labels[:, 0], 0, constraint_sets)]
    for lead_min in SCORED_LEADS_MIN:
        with suppress(InsufficientDataError):
            lead_labels = labels[:, BASELINE_LEADS_MIN.index(lead_min)]
            models.append(fit_lead_model(signals, timestamps, lead_labels, lead_min, _UNCONSTRAINED))
    return BaselineModel(tuple(models))


def fit_lead_model(
    signals: Signals,
    timestamps: Timestamps,
    labels: Floats,
    lead_min: int,
    constraint_sets: Sequence[LogitConstraints],
) -> OutputModel:
    """Train the model of one lead. The training Brier score selects the labels' logits, then the constraints.

    Parameters
    ----------
    signals : Signals
        The station's signals.
    timestamps : ndarray, shape (sample,)
        Seconds since 1970.
    labels : ndarray, shape (sample,)
        1 for ice, 0 for none, NaN where unknown.
    lead_min : int
        The lead of `labels`, in minutes.
    constraint_sets : sequence of LogitConstraints
        The candidates, the least restrictive last.

    Returns
    -------
    OutputModel

    Raises
    ------
    InsufficientDataError
        If either class has fewer than `MIN_CLASS_COUNT` samples, or no input correlates with the labels.
    """
    candidates = select_informative_inputs(signals, CANDIDATE_INPUTS, timestamps)
    features = read_inputs(signals, [*candidates, *_CONSTRAINT_INPUTS], timestamps)
    is_complete = ~np.isnan(np.c_[features[:, :-2], labels]).any(axis=1)
    features, labels = features[is_complete], labels[is_complete]
    ice_count, no_ice_count = int(labels.sum()), int((1 - labels).sum())
    if min(ice_count, no_ice_count) < MIN_CLASS_COUNT:
        raise InsufficientDataError(
            f"training needs {MIN_CLASS_COUNT} readings with ice and {MIN_CLASS_COUNT} without, from a surface state "
            f"sensor; found {ice_count} and {no_ice_count}"
        )
    if not (columns := select_features(features[:, :-2], labels)):
        raise InsufficientDataError("training needs an input that correlates with ice; found none")
    features = features[:, [*columns, -2, -1]]
    design_matrix = np.c_[np.ones(len(features)), features[:, :-2]]
    solutions = solve_coefficients(design_matrix, _LABEL_LOGITS[labels.astype(np.intp)].astype(np.float64))

    def compute_brier_score(logit: ConstrainedLogit) -> float:
        return float(np.mean((logit.predict(features)[:, 0] - labels) ** 2))

    constraint_rows = np.array(constraint_sets, dtype=float)
    best = min((ConstrainedLogit(solution, constraint_rows[-1]) for solution in solutions.T), key=compute_brier_score)
    best = min((ConstrainedLogit(best.coefficients, row) for row in constraint_rows), key=compute_brier_score)
    input_names = [candidates[column] for column in columns]
    max_grip, max_surface_temp_c, _ = best.constraints
    description = f"on {', '.join(input_names)}; no ice above grip {max_grip:g} or {max_surface_temp_c:g} °C"
    return OutputModel(OutputType.ICE_CHANCE, (lead_min,), (*input_names, *_CONSTRAINT_INPUTS), best, description)


def select_features(features: Floats, labels: Floats) -> list[int]:
    """Select features by the magnitude of their Pearson correlation with the labels.

    Parameters
    ----------
    features : ndarray, shape (sample, feature)
    labels : ndarray, shape (sample,)
        1 for ice, 0 for none.

    Returns
    -------
    list of int
        The columns above `STRONG_CORRELATION` or, if there is none, above half the largest correlation.
    """
    centred_features, centred_labels = features - features.mean(axis=0), labels - labels.mean()
    denominator = np.sqrt((centred_features**2).sum(axis=0) * (centred_labels**2).sum())
    correlation = np.abs(centred_labels @ centred_features) / denominator.clip(_MIN_CORRELATION_DENOMINATOR)
    max_correlation = correlation.max(initial=0)
    threshold = STRONG_CORRELATION if max_correlation > STRONG_CORRELATION else max_correlation / 2
    return np.flatnonzero(correlation > threshold).tolist()


def solve_coefficients(design_matrix: Doubles, logits: Doubles) -> Doubles:
    """Solve by least squares or, if ill-conditioned, by Tikhonov regularisation at the corner of the L-curve.

    Parameters
    ----------
    design_matrix : ndarray, shape (sample, coefficient)
    logits : ndarray, shape (sample, column)
        Each column is solved independently.

    Returns
    -------
    ndarray, shape (coefficient, column)
    """
    left_vectors, singular_values, right_vectors = np.linalg.svd(design_matrix, full_matrices=False)
    projected = left_vectors.T @ logits
    if singular_values[0] ** 2 <= MAX_CONDITION_NUMBER * singular_values[-1] ** 2:
        return np.asarray(right_vectors.T @ (projected / singular_values[:, None]))
    damped_inverses = singular_values / (singular_values**2 + TIKHONOV_ALPHAS[:, None])
    solutions = damped_inverses[..., None] * projected  # (alpha, singular value, column)
    orthogonal_error = ((logits - left_vectors @ projected) ** 2).sum(axis=0)
    residual_norms = np.sqrt(orthogonal_error + ((singular_values[:, None] * solutions - projected) ** 2).sum(axis=1))
    solution_norms = np.linalg.norm(solutions, axis=1)
    corner_indices = compute_curvature(np.log(residual_norms), np.log(solution_norms)).argmax(axis=0)
    return np.asarray(right_vectors.T @ solutions[corner_indices, :, np.arange(len(corner_indices))].T)


def compute_curvature(x: Doubles, y: Doubles) -> Doubles:
    """Compute the curvature |x'y" - x"y'| / (x'² + y'²)^1.5 of plane curves, by finite differences.

    Parameters
    ----------
    x, y : ndarray, shape (TIKHONOV_ALPHAS, ...)
        The coordinates at each value of the regularisation parameter.

    Returns
    -------
    ndarray, shape (TIKHONOV_ALPHAS, ...)
    """
    dx, dy = (np.gradient(values, TIKHONOV_ALPHAS, axis=0) for values in (x, y))
    ddx, ddy = (np.gradient(values, TIKHONOV_ALPHAS, axis=0) for values in (dx, dy))
    return np.asarray(np.abs(dx * ddy - ddx * dy) / ((dx**2 + dy**2) ** 1.5).clip(1e-300))
