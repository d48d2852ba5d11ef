"""`lssvr`: a station's next surface temperature, by least-squares SVR tuned with fruit fly optimisation.

After Chen Bin, Liu Yue and Li Qingzhen. docs/methods.md credits the paper and lists the departures.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from functools import cache

import numpy as np
import pandas as pd
from scipy.linalg.lapack import dposv

from roadice.models.baselines.dataset import TemperatureSamples, build_samples
from roadice.models.baselines.estimators import RbfRegressor, compute_squared_distances
from roadice.models.baselines.features import (
    SURFACE_TREND_INPUT,
    TIME_OF_DAY_INPUTS,
    read_inputs,
    sample_timestamps,
    select_informative_inputs,
)
from roadice.models.baselines.fitted_model import BaselineModel, OutputModel
from roadice.models.baselines.methods import InsufficientDataError
from roadice.models.domain.arrays import Doubles, Timestamps
from roadice.models.features.signals import Signals
from roadice.models.scorecard import SCORED_LEADS_MIN

CANDIDATE_INPUTS = ("air", "dew", "air_over_dew", "subsurface", "ground", "wind", "pressure")
_ADDITIONAL_INPUTS = ("surface_over_air", SURFACE_TREND_INPUT, *TIME_OF_DAY_INPUTS)  # not in the paper
LEAD_MIN = 15  # one reporting interval

# The search settings are the paper's, except for the lower bounds, which it sets to 0.
POPULATION_SIZE = 10
GENERATION_COUNT = 50
INITIAL_RADIUS = 0.5  # the paper's λ
RADIUS_GROWTH = 1.1  # the paper's β
EXPANSION_COEFFICIENT = 0.9  # the paper's b₀
_LOWER_BOUNDS = np.array([0.01, 0.01])  # of σ and the penalty
_UPPER_BOUNDS = np.array([10.0, 100.0])

# These four are empirical.
STRONG_CORRELATION = 0.4
TRAINING_DAYS = 21
MAX_SAMPLE_COUNT = 600
_MAX_SEARCH_SAMPLE_COUNT = 150  # in each of the training set and the holdout, as the search solves up to 500 systems

_MIN_KERNEL_EXPONENT = -60  # smaller kernel values lead to subnormal numbers, which are slow


def fit_model(signals: Signals) -> BaselineModel:
    """Train a model for `LEAD_MIN` and, if the data suffice, one for the scored leads.

    Parameters
    ----------
    signals : Signals
        The station's signals up to the training time.

    Returns
    -------
    BaselineModel
        Surface temperature in °C.

    Raises
    ------
    InsufficientDataError
        If there are too few samples for `LEAD_MIN`.
    """
    timestamps = sample_timestamps(signals, ["surface"], TRAINING_DAYS, MAX_SAMPLE_COUNT)
    input_names = select_features(signals, timestamps)
    input_names += select_informative_inputs(signals, _ADDITIONAL_INPUTS, timestamps)
    models = [tune_regressor(build_samples(signals, timestamps, input_names, [LEAD_MIN], "surface", impute=True))]
    with suppress(InsufficientDataError):
        samples = build_samples(signals, timestamps, input_names, SCORED_LEADS_MIN, "surface", impute=True)
        models.append(tune_regressor(samples))
    return BaselineModel(tuple(models))


def select_features(signals: Signals, timestamps: Timestamps) -> tuple[str, ...]:
    """Select inputs by the magnitude of their Spearman correlation with the surface temperature.

    Parameters
    ----------
    signals : Signals
        The station's signals.
    timestamps : ndarray, shape (sample,)
        The training times, in seconds since 1970.

    Returns
    -------
    tuple of str
        "surface", then the `CANDIDATE_INPUTS` that reach `STRONG_CORRELATION`.
    """
    names = ("surface", *select_informative_inputs(signals, CANDIDATE_INPUTS, timestamps))
    correlations = pd.DataFrame(read_inputs(signals, names, timestamps)).corr("spearman")[0].abs()
    return tuple(
        name for name, correlation in zip(names, correlations, strict=True) if correlation >= STRONG_CORRELATION
    )


def tune_regressor(samples: TemperatureSamples, *, modified: bool = True) -> OutputModel:
    """Search σ and the penalty by mean squared error on the holdout, then refit on all samples.

    Parameters
    ----------
    samples : TemperatureSamples
    modified : bool, default True
        Whether to use the paper's modified search, as in `run_fruit_fly_search`.

    Returns
    -------
    OutputModel
    """
    training, holdout = _thin_samples(samples[~samples.is_holdout]), _thin_samples(samples[samples.is_holdout])
    training_distances = compute_squared_distances(training.features, training.features)
    holdout_distances = compute_squared_distances(holdout.features, training.features)

    def compute_holdout_mse(sigma: float, penalty: float) -> float:
        weights, bias = solve_kkt_system(training_distances, training.targets.astype(np.float64), sigma, penalty)
        return float(np.mean((_compute_kernel(holdout_distances, sigma) @ weights + bias - holdout.targets) ** 2))

    sigma, penalty = run_fruit_fly_search(compute_holdout_mse, modified=modified)
    distances = compute_squared_distances(samples.features, samples.features)
    weights, bias = solve_kkt_system(distances, samples.targets.astype(np.float64), sigma, penalty)
    description = f"σ {sigma:.2g} and penalty {penalty:.2g}, on {', '.join(samples.input_names)}"
    return samples.build_output_model(RbfRegressor(samples.features, np.array([sigma]), weights, bias), description)


def solve_kkt_system(
    squared_distances: Doubles, targets: Doubles, sigma: float, penalty: float
) -> tuple[Doubles, Doubles]:
    """Solve the LSSVR optimality conditions (K + I / penalty) a + b = y and Σa = 0.

    Parameters
    ----------
    squared_distances : ndarray, shape (sample, sample)
        Between the training samples.
    targets : ndarray, shape (sample, output)
    sigma : float
        The width of the Gaussian kernel K, in the unit of the features.
    penalty : float
        The weight of the squared errors: the inverse of the regularisation strength.

    Returns
    -------
    weights : ndarray, shape (sample, output)
    bias : ndarray, shape (output,)
        Both in the unit of `targets`.
    """
    system = _compute_kernel(squared_distances, sigma)
    system.flat[:: len(system) + 1] += 1 / penalty
    solution = dposv(system.T, np.column_stack([np.ones(len(targets)), targets]), overwrite_a=True)[1]
    bias = solution[:, 1:].sum(axis=0) / solution[:, 0].sum()
    return solution[:, 1:] - solution[:, :1] * bias, bias


def run_fruit_fly_search(objective: Callable[[float, float], float], *, modified: bool) -> tuple[float, float]:
    """Minimise a function of σ and the penalty by fruit fly optimisation (FOA).

    Each member of the population has a point in the plane for each parameter, at a distance D from the origin.

    Parameters
    ----------
    objective : callable
        ``objective(sigma, penalty)`` returns the loss.
    modified : bool
        Plain FOA samples within 1 of the best point and evaluates 1/D, so it rarely tries a large value. The paper's
        modified form widens the radius with each generation, and evaluates 1/D + aD for a random a.

    Returns
    -------
    sigma, penalty : float
    """
    rng = np.random.default_rng(0)
    evaluate_objective = cache(objective)  # many candidates are clipped to the same bound
    centre, best_parameters, min_loss = rng.random((2, 2)), _UPPER_BOUNDS, np.inf
    for generation in range(GENERATION_COUNT):
        radius = INITIAL_RADIUS * RADIUS_GROWTH**generation if modified else 1
        positions = centre + radius * rng.uniform(-1, 1, (POPULATION_SIZE, 2, 2))
        distances = np.linalg.norm(positions, axis=2)
        candidates = 1 / distances + modified * (EXPANSION_COEFFICIENT - rng.random((POPULATION_SIZE, 2))) * distances
        for position, parameters in zip(positions, candidates.clip(_LOWER_BOUNDS, _UPPER_BOUNDS), strict=True):
            if (loss := evaluate_objective(*parameters.tolist())) < min_loss:
                centre, best_parameters, min_loss = position, parameters, loss
    return float(best_parameters[0]), float(best_parameters[1])


def _thin_samples(samples: TemperatureSamples) -> TemperatureSamples:
    return samples[:: math.ceil(len(samples) / _MAX_SEARCH_SAMPLE_COUNT)]


def _compute_kernel(squared_distances: Doubles, sigma: float) -> Doubles:
    return np.asarray(np.exp((squared_distances / (-2 * sigma**2)).clip(_MIN_KERNEL_EXPONENT)))
