"""`bp`: the minutes until a sensor reports ice, from its last six readings, by an MLP that all stations share.

After Zhu Qiang, Xu Qiang and Fu Li. docs/methods.md credits the paper and lists the departures.
"""

from collections.abc import Sequence
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray

from roadice.models.baselines.estimators import MlpEnsemble
from roadice.models.baselines.features import MinMaxScaler, is_informative, read_inputs
from roadice.models.baselines.fitted_model import BaselineModel, OutputModel, OutputType
from roadice.models.baselines.labels import ONSET_LEAD_INDEX, build_observed_outputs
from roadice.models.baselines.methods import InsufficientDataError
from roadice.models.domain.arrays import MINUTE, Floats, Indices, Timestamps
from roadice.models.domain.forecast import ONSET_WINDOW_MIN
from roadice.models.features.signals import Signal, Signals

# The paper's features, then three weather features for networks that measure no salinity or film depth.
FEATURES = (
    *("surface", "state", "grip", "salinity", "freezing_point", "water_film", "solid_film"),
    *("surface_over_air", "air_over_dew", "precip_rate"),
)
LAGS_MIN = (0, 15, 30, 45, 60, 75)  # the paper's six steps, at 15-minute intervals
FOLD_COUNT = 10  # as in the paper

# The remaining values are empirical.
MAX_FEATURE_CORRELATION = 0.9
DEPTHS = (1, 2, 3)
WIDTHS = (16, 64)
STEP_COUNT = 400
BATCH_SIZE = 128
LEARNING_RATE = 0.01
WEIGHT_DECAY = 1.0
DROPOUT_RATE = 0.3
_INITIAL_WEIGHT_GAIN = 0.5
_MIN_FEATURE_STD = 0.02  # of a feature that is scaled to [0, 1]
_DROPOUT_MASK_COUNT = 16  # masks are reused, because drawing one for each step is slow
_DROPOUT_MASK_STRIDE = 5  # between consecutive layers, so that their masks differ

_REQUIRED_INPUTS = ("surface@0", "state@0")  # never imputed


class IcingEpisodes(NamedTuple):
    """The readings in the two hours before each onset of ice. Each reading is one sample."""

    windows: Floats  # (sample, FEATURES, LAGS_MIN)
    minutes_to_ice: Floats  # (sample,)
    episode_ids: Timestamps  # (sample,): equal for the samples that precede the same onset


def extract_episodes(signals: Signals) -> IcingEpisodes:
    """Extract one station's training samples.

    Parameters
    ----------
    signals : Signals
        The station's signals.

    Returns
    -------
    IcingEpisodes
        Each episode's id is its onset time, in seconds since 1970.
    """
    timestamps = signals.times[~np.isnan(signals.values[Signal.STATE] + signals.values[Signal.SURFACE])]
    minutes_to_ice = build_observed_outputs(signals, timestamps)[:, OutputType.MINUTES_TO_ICE, ONSET_LEAD_INDEX]
    has_onset = ~np.isnan(minutes_to_ice)
    timestamps, minutes_to_ice = timestamps[has_onset], minutes_to_ice[has_onset]
    features = read_inputs(signals, _list_lagged_inputs(FEATURES), timestamps)
    windows = features.reshape(len(timestamps), len(FEATURES), len(LAGS_MIN))
    return IcingEpisodes(windows, minutes_to_ice, timestamps + np.rint(minutes_to_ice * MINUTE).astype(np.int64))


def concatenate_episodes(station_episodes: Sequence[IcingEpisodes]) -> IcingEpisodes:
    """Pool the samples of several stations.

    Parameters
    ----------
    station_episodes : sequence of IcingEpisodes
        One for each station.

    Returns
    -------
    IcingEpisodes
        Simultaneous onsets at different stations have different ids.
    """
    station_count = len(station_episodes)
    episode_ids = [episodes.episode_ids * station_count + index for index, episodes in enumerate(station_episodes)]
    windows, minutes_to_ice, _ = (np.concatenate(arrays) for arrays in zip(*station_episodes, strict=True))
    return IcingEpisodes(windows, minutes_to_ice, np.concatenate(episode_ids))


def select_features(features: Floats) -> list[int]:
    """Select the informative features, without the later one of each strongly correlated pair.

    Parameters
    ----------
    features : ndarray, shape (sample, feature)
        The values at lag 0, NaN where unknown.

    Returns
    -------
    list of int
        Column indices, ascending.
    """
    correlation = pd.DataFrame(features).corr().abs().to_numpy()
    selected: list[int] = []
    for column, values in enumerate(features.T):
        if is_informative(values) and not (correlation[column, selected] > MAX_FEATURE_CORRELATION).any():
            selected.append(column)
    return selected


def assign_folds(group_ids: NDArray[np.integer]) -> Indices:
    """Assign whole groups to cross-validation folds, in a seeded random order.

    Parameters
    ----------
    group_ids : ndarray of int, shape (sample,)

    Returns
    -------
    ndarray of int, shape (sample,)
        From 0 to ``FOLD_COUNT - 1``.
    """
    unique_ids, group_indices = np.unique(group_ids, return_inverse=True)
    return np.random.default_rng(0).permutation(len(unique_ids))[group_indices] % FOLD_COUNT


def fit_model(episodes: IcingEpisodes) -> BaselineModel:
    """Train the model with folds of whole episodes, because the windows of one episode overlap.

    Parameters
    ----------
    episodes : IcingEpisodes
        The samples of all stations.

    Returns
    -------
    BaselineModel

    Raises
    ------
    InsufficientDataError
        If there are fewer than `FOLD_COUNT` episodes.
    """
    return search_architectures(episodes, assign_folds(episodes.episode_ids))[0]


def search_architectures(episodes: IcingEpisodes, folds: Indices) -> tuple[BaselineModel, Floats]:
    """Select the depth and width with the lowest cross-validated mean absolute error.

    Parameters
    ----------
    episodes : IcingEpisodes
    folds : ndarray of int, shape (sample,)
        Each sample's fold.

    Returns
    -------
    model : BaselineModel
        The average of the best architecture's networks, one for each fold.
    errors_min : ndarray, shape (sample,)
        Their out-of-fold errors, predicted minus observed, in minutes.

    Raises
    ------
    InsufficientDataError
        If a fold is empty, or no feature is informative.
    """
    fold_count = len(np.unique(folds))
    if fold_count < FOLD_COUNT:
        raise InsufficientDataError(
            f"training needs {FOLD_COUNT} onsets of ice in the network, from surface state sensors; found {fold_count}"
        )
    if not (columns := select_features(episodes.windows[:, :, 0])):
        raise InsufficientDataError("training needs an input that varies before the onsets of ice; found none")
    feature_names = [FEATURES[column] for column in columns]
    input_names = _list_lagged_inputs(feature_names)
    features = episodes.windows[:, columns].reshape(len(folds), -1)
    scaler = MinMaxScaler.from_features(features, impute=True)
    scaler.fill_values[[name in _REQUIRED_INPUTS for name in input_names]] = np.nan
    features = scaler.scale_features(features)

    ensembles, errors_min = {}, {}
    for depth, width in product(DEPTHS, WIDTHS):
        ensemble = ensembles[depth, width] = _train_networks(features, episodes.minutes_to_ice, folds, depth, width)
        out_of_fold = ensemble.predict_per_network(features)[folds, np.arange(len(folds)), 0]
        errors_min[depth, width] = out_of_fold.clip(0, ONSET_WINDOW_MIN) - episodes.minutes_to_ice
    depth, width = best = min(errors_min, key=lambda architecture: np.abs(errors_min[architecture]).mean())
    mae_min = np.abs(errors_min[best]).mean()
    description = f"{depth} × {width} units, on {', '.join(feature_names)}; cross-validated MAE {mae_min:.0f} min"
    model = OutputModel(
        OutputType.MINUTES_TO_ICE, (ONSET_WINDOW_MIN,), input_names, ensembles[best], description, scaler
    )
    return BaselineModel((model,)), errors_min[best]


def _list_lagged_inputs(feature_names: Sequence[str]) -> tuple[str, ...]:
    return tuple(f"{name}@{lag_min}" for name in feature_names for lag_min in LAGS_MIN)


def _train_networks(features: Floats, minutes_to_ice: Floats, folds: Indices, depth: int, width: int) -> MlpEnsemble:
    """Train one network for each fold as a single batched model, with absolute error as the loss."""
    torch.set_num_threads(1)  # the networks are too small to gain from more
    generator = torch.Generator().manual_seed(0)
    mean, std = features.mean(axis=0), features.std(axis=0).clip(_MIN_FEATURE_STD)
    inputs = torch.tensor((features - mean) / std)
    targets = torch.tensor(minutes_to_ice / ONSET_WINDOW_MIN - 0.5)
    rng = np.random.default_rng(0)
    training_rows = [np.flatnonzero(folds != fold) for fold in range(FOLD_COUNT)]
    batches = np.stack([rng.choice(rows, (STEP_COUNT, BATCH_SIZE)) for rows in training_rows], axis=1)
    layers = [
        torch.randn(FOLD_COUNT, fan_in + 1, fan_out, generator=generator) * _INITIAL_WEIGHT_GAIN / fan_in**0.5
        for fan_in, fan_out in pairwise([features.shape[1], *[width] * depth, 1])
    ]
    uniform = torch.rand(_DROPOUT_MASK_COUNT, FOLD_COUNT, BATCH_SIZE, width, generator=generator)
    dropout_masks = (uniform > DROPOUT_RATE) / (1 - DROPOUT_RATE)
    parameters = [layer.requires_grad_() for layer in layers]
    optimiser = torch.optim.AdamW(parameters, LEARNING_RATE, weight_decay=WEIGHT_DECAY, fused=True)
    for step, rows in enumerate(torch.from_numpy(batches)):
        optimiser.param_groups[0]["lr"] = LEARNING_RATE * (1 - step / STEP_COUNT)
        activations = inputs[rows]
        for index, layer in enumerate(layers):
            activations = torch.baddbmm(layer[:, -1:], activations, layer[:, :-1])
            if index < depth:
                mask_index = (step + _DROPOUT_MASK_STRIDE * index) % _DROPOUT_MASK_COUNT
                activations = activations.relu() * dropout_masks[mask_index]
        optimiser.zero_grad()
        torch.autograd.backward((activations[..., 0] - targets[rows]).abs().mean())
        optimiser.step()

    # Merge the standardisation of the inputs and of the targets into the outer layers.
    input_layer, *hidden_layers, output_layer = (layer.detach().numpy() for layer in layers)
    input_layer[:, :-1] /= std[:, None]
    input_layer[:, -1] -= mean @ input_layer[:, :-1]
    output_layer[:, -1] += 0.5
    stacked_layers = np.array(hidden_layers, np.float32).reshape(-1, FOLD_COUNT, width + 1, width)
    return MlpEnsemble(input_layer, stacked_layers, output_layer * ONSET_WINDOW_MIN)
