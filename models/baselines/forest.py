"""`forest`: a station's surface temperature from its weather readings, by a random forest.

After the study of three bridges on the Mazhao expressway. docs/methods.md credits it and lists the departures.
"""

import warnings
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from itertools import product
from typing import Any

import numpy as np
from sklearn.ensemble import RandomForestRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV, ShuffleSplit
from sklearn.neural_network import MLPRegressor
from sklearn.svm import SVR

from roadice.models.baselines.dataset import TemperatureSamples, build_samples
from roadice.models.baselines.estimators import TreeEnsemble
from roadice.models.baselines.features import (
    SURFACE_TREND_INPUT,
    TIME_OF_DAY_INPUTS,
    sample_timestamps,
    select_informative_inputs,
)
from roadice.models.baselines.fitted_model import BaselineModel, OutputModel
from roadice.models.baselines.methods import InsufficientDataError
from roadice.models.domain.arrays import Doubles, Floats, Timestamps
from roadice.models.features.labels import interpolate_surface_temp_c
from roadice.models.features.signals import Signals
from roadice.models.scorecard import SCORED_LEADS_MIN

# The paper's inputs. Dew point depression stands for humidity, haze for visibility, and the surface state for the
# film depths where those are not measured.
WEATHER_INPUTS = (
    *("air", "air_over_dew", "wind", "wind_east", "wind_north", "pressure", "haze"),
    *("water_film", "solid_film", "state"),
)
_FORECAST_INPUTS = ("surface", "surface_over_air", SURFACE_TREND_INPUT, *TIME_OF_DAY_INPUTS, *WEATHER_INPUTS)

# The search grid and the sample limits are empirical.
TREE_COUNTS = (15, 30, 60)
MAX_DEPTHS = (4, 8, 16)
MIN_SPLIT_SIZES = (2, 10, 40)
FEATURE_FRACTION = 0.5  # tried at each split
TRAINING_DAYS = 21
MAX_SAMPLE_COUNT = 1500


def fit_model(signals: Signals) -> BaselineModel:
    """Train a nowcast that needs no surface sensor and, if the data suffice, a forecast that uses it.

    Parameters
    ----------
    signals : Signals
        The station's signals up to the training time.

    Returns
    -------
    BaselineModel
        Surface temperature in °C, at lead 0 and at the scored leads.

    Raises
    ------
    InsufficientDataError
        If there are too few samples for the nowcast.
    """
    timestamps = sample_timestamps(signals, ["air", "surface"], TRAINING_DAYS, MAX_SAMPLE_COUNT)
    models = [tune_forest(build_nowcast_samples(signals, timestamps))]
    with suppress(InsufficientDataError):
        input_names = select_informative_inputs(signals, _FORECAST_INPUTS, timestamps)
        samples = build_samples(signals, timestamps, input_names, SCORED_LEADS_MIN, "surface", impute=True)
        models.append(tune_forest(samples))
    return BaselineModel(tuple(models))


def build_nowcast_samples(
    signals: Signals, timestamps: Timestamps, *, as_published: bool = False
) -> TemperatureSamples:
    """Build the samples for estimating the current surface temperature from the weather.

    Trees cannot extrapolate below their training range, so by default the target is the difference from the air
    temperature, and the time of day is an input.

    Parameters
    ----------
    signals : Signals
        The station's signals.
    timestamps : ndarray, shape (sample,)
        Ascending, in seconds since 1970.
    as_published : bool, default False
        Use the paper's form: the absolute temperature, from the weather inputs only.

    Returns
    -------
    TemperatureSamples
    """
    candidates = WEATHER_INPUTS if as_published else (*WEATHER_INPUTS, *TIME_OF_DAY_INPUTS)
    input_names = select_informative_inputs(signals, candidates, timestamps)
    return build_samples(signals, timestamps, input_names, [0], None if as_published else "air", impute=True)


def tune_forest(samples: TemperatureSamples) -> OutputModel:
    """Search the grid by mean absolute error on the holdout, then refit the best setting on all samples.

    Trees are grown greedily, so each forest of the grid is the largest one pruned, and the search needs one fit.

    Parameters
    ----------
    samples : TemperatureSamples

    Returns
    -------
    OutputModel
    """
    training, holdout = samples[~samples.is_holdout], samples[samples.is_holdout]
    largest = _fit_forest(training, max(TREE_COUNTS), max(MAX_DEPTHS), min(MIN_SPLIT_SIZES))
    errors_c: dict[tuple[int, int, int], float] = {}
    for max_depth, min_split_size in product(MAX_DEPTHS, MIN_SPLIT_SIZES):
        per_tree = export_trees(largest.estimators_, max_depth, min_split_size).predict_per_tree(holdout.features)
        for tree_count in TREE_COUNTS:
            predictions = per_tree[:, :tree_count].mean(axis=1)
            errors_c[tree_count, max_depth, min_split_size] = np.abs(predictions - holdout.targets).mean()
    tree_count, max_depth, min_split_size = min(errors_c, key=errors_c.__getitem__)
    forest = _fit_forest(samples, tree_count, max_depth, min_split_size)
    description = (
        f"{tree_count} trees of depth {max_depth}, at least {min_split_size} samples per split, "
        f"on {', '.join(samples.input_names)}"
    )
    return samples.build_output_model(export_trees(forest.estimators_), description)


def _fit_forest(samples: TemperatureSamples, tree_count: int, max_depth: int, min_split_size: int) -> Any:
    forest = RandomForestRegressor(
        tree_count, max_depth=max_depth, min_samples_split=min_split_size, max_features=FEATURE_FRACTION, random_state=0
    )
    return forest.fit(samples.features, samples.targets.squeeze())


def export_trees(estimators: Iterable[Any], max_depth: float = np.inf, min_split_size: int = 2) -> TreeEnsemble:
    """Convert scikit-learn trees to plain arrays, and optionally prune them.

    Parameters
    ----------
    estimators : iterable of sklearn.tree.DecisionTreeRegressor
        Fitted trees.
    max_depth : float, optional
        Nodes at this depth become leaves.
    min_split_size : int, default 2
        Nodes with fewer training samples become leaves.

    Returns
    -------
    TreeEnsemble
    """
    trees = [estimator.tree_ for estimator in estimators]
    roots = np.cumsum([0, *(tree.node_count for tree in trees[:-1])], dtype=np.int32)
    children = []
    for root, tree in zip(roots, trees, strict=True):
        is_pruned = (tree.compute_node_depths() > max_depth) | (tree.n_node_samples < min_split_size)
        is_leaf = (tree.children_left < 0) | is_pruned
        child_pairs = np.c_[tree.children_left, tree.children_right]
        children.append(root + np.where(is_leaf[:, None], np.arange(tree.node_count)[:, None], child_pairs))
    return TreeEnsemble(
        roots,
        np.concatenate(children, dtype=np.int32),
        np.concatenate([tree.feature.clip(0) for tree in trees], dtype=np.int32),
        np.concatenate([tree.threshold for tree in trees]),
        np.concatenate([tree.value[:, :, 0] for tree in trees], dtype=np.float32),
    )


def fit_reference_models(samples: TemperatureSamples) -> dict[str, Callable[[Floats], Doubles]]:
    """Train the three models that the paper compares its forest with.

    Parameters
    ----------
    samples : TemperatureSamples
        Only the first lead is used.

    Returns
    -------
    dict of str to callable
        By model name, a function from scaled features (sample, input) to targets (sample,) in °C.
    """
    svr_grid = {"C": (3, 30), "gamma": (0.3, 3)}  # empirical, as are the network's optimiser settings
    models = {
        "linear regression": LinearRegression(),
        "kernel SVR": GridSearchCV(SVR(), svr_grid, cv=ShuffleSplit(1, test_size=0.25, random_state=0)),
        "50-100 ReLU network": MLPRegressor(
            hidden_layer_sizes=(50, 100), learning_rate_init=0.01, max_iter=80, random_state=0
        ),
    }
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return {name: model.fit(samples.features, samples.targets[:, 0]).predict for name, model in models.items()}


def compute_transfer_matrix(
    models: Mapping[str, OutputModel], test_sets: Mapping[str, tuple[Signals, Timestamps]]
) -> Doubles:
    """Score each station's nowcast model at every station.

    Parameters
    ----------
    models : mapping of str to OutputModel
        The nowcast models by station id.
    test_sets : mapping of str to (Signals, ndarray)
        By station id, the signals and the test times in seconds since 1970.

    Returns
    -------
    ndarray, shape (len(models), len(test_sets))
        Mean absolute errors in °C.
    """

    def compute_mae_c(model: OutputModel, signals: Signals, timestamps: Timestamps) -> float:
        errors_c = model.predict_output(signals, timestamps)[:, 0] - interpolate_surface_temp_c(signals, timestamps)
        return float(np.nanmean(np.abs(errors_c)))

    return np.array([[compute_mae_c(model, *test_set) for test_set in test_sets.values()] for model in models.values()])
