"""Training of the MLPs with PyTorch. Weights are passed in and returned as NumPy arrays."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.optim.adamw import adamw

from roadice.models.domain.arrays import DAY, Doubles, Floats
from roadice.models.domain.forecast import Event
from roadice.models.domain.horizon import LEADS_MIN, LONG_LEAD_MIN
from roadice.models.features.derived import compute_solar_forcing_change
from roadice.models.inference.ensemble import (
    EMBEDDING_WIDTH,
    FULL_SUN_WARMING_C,
    HAZARD_BASIS,
    SOLAR_GAIN_BASIS,
    TRAJECTORY_OUTPUT_COUNT,
    TYPICAL_CHANGE_C,
    TYPICAL_ESTIMATE_ERROR_C,
    MlpEnsembleWeights,
)
from roadice.models.inference.input_layout import INPUT_SENSOR_GROUPS
from roadice.models.training.augmentation import (
    COLD_ROAD_LIMIT_C,
    SITE_DROPOUT_RATE,
    TrainingData,
    sample_feature_masks,
)
from roadice.models.training.dataset import Dataset
from roadice.models.training.hyperparameters import (
    ENSEMBLE_CONFIGS,
    EVENT_CONFIG,
    VIRTUAL_SENSOR_CONFIG,
    EnsembleConfig,
    MemberConfig,
)
from roadice.models.training.mlp_losses import compute_hazard_loss, compute_trajectory_loss

BATCH_SIZE = 512
# Noise and masks are drawn once and reused at random offsets, which is several times faster than drawing each batch's.
_RANDOM_POOL_SIZE = 16 * BATCH_SIZE
_SCALING_CHUNK_SIZE = 2048  # cases; bounds the temporary memory

# The remaining values are empirical.
_MIN_STEP_COUNT, _BASE_STEP_COUNT, _CASES_PER_STEP = 60, 150, 80
_MAX_WARMUP_STEPS, _STEPS_PER_WARMUP_STEP = 50, 10
_FINE_TUNING_LEARNING_RATE = 0.04
_RECENCY_HALF_LIFE_S = 14 * DAY
_MIN_RECENCY_WEIGHT = 0.15
_WARM_ROAD_WEIGHT = 0.15
_UNLABELLED_WEIGHT = 1e-9  # not 0, so that the weights can be normalised even if no case has a label


def fit_member(
    training_data: TrainingData, ensemble_index: int, member_index: int, effort: float
) -> tuple[MlpEnsembleWeights, Floats]:
    """Train one ensemble member together with its site embeddings. The two indices are also the random seed.

    Parameters
    ----------
    training_data : TrainingData
        The cases, their sites and the scaler.
    ensemble_index : int
        The index into `ENSEMBLE_CONFIGS`.
    member_index : int
        The index into that configuration's `members`.
    effort : float
        A multiplier on the number of optimiser steps.

    Returns
    -------
    weights : MlpEnsembleWeights
        One member of the ensemble. The weights of unused inputs are 0.
    embeddings : ndarray, shape (site, EMBEDDING_WIDTH)
    """
    config, rng = ENSEMBLE_CONFIGS[ensemble_index], np.random.default_rng([ensemble_index, member_index])
    member, site_count = config.members[member_index], training_data.site_count
    weights = _initialise_weights(config, rng)
    embeddings = torch.zeros(site_count + 1, EMBEDDING_WIDTH, requires_grad=True)  # the last row is for "no site"
    base_step_count = min(config.max_steps, _BASE_STEP_COUNT + len(training_data.dataset) / _CASES_PER_STEP)
    step_count = max(_MIN_STEP_COUNT, round(effort * member.step_factor * base_step_count))
    sampler = _BatchSampler(training_data, config, member, rng, step_count, augment=True)

    def compute_loss(step: int) -> Tensor:
        inputs, site_indices, loss_function = sampler.sample_batch(step)
        batch_embeddings = embeddings.index_select(0, site_indices) * (site_indices < site_count)[:, None]
        penalty: Tensor = member.input_penalty * weights[0].norm(dim=1).sum()
        return loss_function(_compute_outputs(weights, inputs, batch_embeddings, sampler.sample_dropout())) + penalty

    _run_optimiser(compute_loss, [*weights, embeddings], step_count, config.learning_rate, config.weight_decay)
    used_input_weights, *other_arrays = (tensor.detach().numpy() for tensor in weights)
    input_weights = np.zeros((len(INPUT_SENSOR_GROUPS), config.width), dtype=np.float32)
    input_weights[config.get_input_mask()] = used_input_weights
    arrays = [input_weights, *other_arrays, config.compute_lead_shares()[member_index]]
    return MlpEnsembleWeights(*(array[None] for array in arrays)), embeddings.detach().numpy()[:-1]


def fit_site_embeddings(
    training_data: TrainingData,
    ensemble_index: int,
    member_weights: MlpEnsembleWeights,
    prior_embeddings: Floats,
    step_count: int,
    l2_strength: float,
) -> Floats:
    """Fine-tune site embeddings for an ensemble member whose weights are frozen.

    Parameters
    ----------
    training_data : TrainingData
        The cases of those sites.
    ensemble_index : int
        The index into `ENSEMBLE_CONFIGS`.
    member_weights : MlpEnsembleWeights
        One member's weights, without the member axis.
    prior_embeddings : ndarray, shape (site, EMBEDDING_WIDTH)
        The initial values, which are also the centre of the L2 penalty.
    step_count : int
        The number of optimiser steps.
    l2_strength : float
        The weight of each site's penalty, in cases.

    Returns
    -------
    ndarray, shape (site, EMBEDDING_WIDTH)
    """
    config, rng = ENSEMBLE_CONFIGS[ensemble_index], np.random.default_rng(ensemble_index)
    weights = [torch.tensor(array) for array in member_weights[:-1]]  # without its shares
    weights[0] = weights[0][torch.from_numpy(config.get_input_mask())]
    prior = torch.tensor(prior_embeddings)
    embeddings = prior.clone().requires_grad_()
    member = MemberConfig(favour_recent=config is not EVENT_CONFIG)
    sampler = _BatchSampler(training_data, config, member, rng, step_count, augment=False)

    def compute_loss(step: int) -> Tensor:
        inputs, site_indices, loss_function = sampler.sample_batch(step)
        data_loss = loss_function(_compute_outputs(weights, inputs, embeddings.index_select(0, site_indices), None))
        return data_loss + l2_strength / len(training_data.dataset) * (embeddings - prior).square().sum()

    _run_optimiser(compute_loss, [embeddings], step_count, _FINE_TUNING_LEARNING_RATE, weight_decay=0)
    return embeddings.detach().numpy()


class _Batch(NamedTuple):
    inputs: Tensor
    site_indices: Tensor
    loss_function: Callable[[Tensor], Tensor]  # of the MLP's outputs


class _BatchSampler:
    """Draws one MLP's batches by case weight. With `augment` it adds noise and masks sensors and sites."""

    def __init__(
        self,
        training_data: TrainingData,
        config: EnsembleConfig,
        member: MemberConfig,
        rng: np.random.Generator,
        step_count: int,
        *,
        augment: bool,
    ) -> None:
        torch.set_num_threads(1)
        self._config, self._rng, self._augment = config, rng, augment
        dataset, site_indices = training_data.dataset, training_data.site_indices
        case_weights = _compute_case_weights(dataset, config, member)
        case_indices = rng.choice(len(dataset), (step_count, BATCH_SIZE), p=case_weights / case_weights.sum())
        self._case_indices = torch.tensor(case_indices)
        self._inputs = _scale_inputs(training_data, config)
        self._no_site_index = training_data.site_count
        self._site_indices = torch.tensor(np.where(site_indices < 0, self._no_site_index, site_indices))

        columns = np.flatnonzero(config.get_input_mask())
        is_visible, is_state_masked = sample_feature_masks(rng, _RANDOM_POOL_SIZE, mask_surface=config is EVENT_CONFIG)
        self._input_masks = torch.tensor(is_visible[:, columns], dtype=torch.float32)
        needs_state = np.arange(len(Event)) != Event.FREEZE
        self._is_event_masked = torch.tensor(np.outer(is_state_masked & augment, needs_state))
        unit_noise = rng.standard_normal((_RANDOM_POOL_SIZE, len(columns)), dtype=np.float32)
        self._noise = torch.tensor(unit_noise * config.get_input_noise()[columns])
        is_kept = rng.random((_RANDOM_POOL_SIZE, config.width)) >= config.dropout
        self._dropout_factors = torch.tensor(is_kept) / (1 - config.dropout)

        if config is EVENT_CONFIG:
            targets = dataset.event_labels
            self._is_event_current = torch.tensor(dataset.inputs.current_events[:, 0] == 1)
        else:
            scale_c = TYPICAL_ESTIMATE_ERROR_C if config is VIRTUAL_SENSOR_CONFIG else TYPICAL_CHANGE_C
            targets = (dataset.observed_temp_c - _get_initial_temp_c(dataset, config)[:, None]) / scale_c
            solar_forcing_change = compute_solar_forcing_change(dataset.inputs.features)
            self._solar_warming = torch.tensor(FULL_SUN_WARMING_C * solar_forcing_change / scale_c)
        self._targets = torch.tensor(targets)
        leads_min = np.r_[0, LEADS_MIN][-targets.shape[-1] :]
        lead_weights = np.where(leads_min > LONG_LEAD_MIN, member.long_lead_weight, 1)
        self._lead_weights = torch.tensor(lead_weights, dtype=torch.float32)

    def sample_batch(self, step: int) -> _Batch:
        """Return the batch for an optimiser step."""
        rows, mask_rows = self._case_indices[step], self._sample_pool_slice()
        inputs, site_indices = self._inputs.index_select(0, rows).float(), self._site_indices[rows]
        if self._augment:
            inputs.add_(self._noise[self._sample_pool_slice()]).mul_(self._input_masks[mask_rows])
            site_indices[: round(SITE_DROPOUT_RATE * BATCH_SIZE)] = self._no_site_index
        targets = self._targets.index_select(0, rows).float()
        weights, targets = ~targets.isnan() * self._lead_weights, targets.nan_to_num()
        if self._config is EVENT_CONFIG:
            # An event that a sensor currently reports needs no forecast, unless that sensor is masked.
            weights *= ~(self._is_event_current[rows] & ~self._is_event_masked[mask_rows])[..., None]
            return _Batch(inputs, site_indices, lambda outputs: compute_hazard_loss(outputs, targets, weights))
        warming = self._solar_warming[rows]
        return _Batch(inputs, site_indices, lambda outputs: compute_trajectory_loss(outputs, targets, weights, warming))

    def sample_dropout(self) -> Tensor:
        """Return the dropout factors for one batch's first hidden layer."""
        return self._dropout_factors[self._sample_pool_slice()]

    def _sample_pool_slice(self) -> slice:
        start = int(self._rng.integers(_RANDOM_POOL_SIZE - BATCH_SIZE))
        return slice(start, start + BATCH_SIZE)


def _initialise_weights(config: EnsembleConfig, rng: np.random.Generator) -> list[Tensor]:
    """Return trainable tensors for the layers of MlpEnsembleWeights, with the inputs that `config` uses."""
    width = config.width
    if config is EVENT_CONFIG:
        output_count = len(Event) * len(HAZARD_BASIS)
    else:
        output_count = TRAJECTORY_OUTPUT_COUNT + len(SOLAR_GAIN_BASIS)
    input_weights, embedding_weights, hidden_weights = (
        rng.uniform(-1, 1, (fan_in, width)) / np.sqrt(fan_in)
        for fan_in in (len(INPUT_SENSOR_GROUPS), EMBEDDING_WIDTH, width)
    )
    bias = np.zeros((1, width))
    hidden_layers = (input_weights[config.get_input_mask()], embedding_weights, bias, hidden_weights, bias)
    output_layer = (np.zeros((width, output_count)), np.zeros((1, output_count)))
    return [torch.tensor(array, dtype=torch.float32, requires_grad=True) for array in (*hidden_layers, *output_layer)]


def _scale_inputs(training_data: TrainingData, config: EnsembleConfig) -> Tensor:
    """Return the standardised inputs that `config` uses, in half precision."""
    dataset, columns = training_data.dataset, np.flatnonzero(config.get_input_mask())
    scaled_inputs = torch.empty(len(dataset), len(columns), dtype=torch.float16)
    for start in range(0, len(dataset), _SCALING_CHUNK_SIZE):
        rows = slice(start, start + _SCALING_CHUNK_SIZE)
        chunk = dataset.inputs[rows]
        features = torch.tensor(chunk.features).float().numpy()
        inputs = training_data.scaler.transform_features(
            features, chunk.is_estimated | (config is VIRTUAL_SENSOR_CONFIG)
        )
        scaled_inputs[rows] = torch.from_numpy(inputs.take(columns, axis=1))
    return scaled_inputs


def _get_initial_temp_c(dataset: Dataset, config: EnsembleConfig) -> Floats:
    """Return the road temperature from which a temperature ensemble predicts the change."""
    return dataset.inputs.estimated_surface_c if config is VIRTUAL_SENSOR_CONFIG else dataset.inputs.surface_c


def _compute_case_weights(dataset: Dataset, config: EnsembleConfig, member: MemberConfig) -> Doubles:
    """Return each case's unnormalised sampling weight."""
    age_s = dataset.timestamps.max() - dataset.timestamps
    recency_weights: Doubles = _MIN_RECENCY_WEIGHT + 0.5 ** (member.favour_recent * age_s / _RECENCY_HALF_LIFE_S)
    if config is EVENT_CONFIG:
        return np.where(dataset.inputs.reference_temp_c > COLD_ROAD_LIMIT_C, _WARM_ROAD_WEIGHT, 1.0) * recency_weights
    is_unlabelled = np.isnan(_get_initial_temp_c(dataset, config) + dataset.observed_temp_c[:, 1])
    return np.where(is_unlabelled, _UNLABELLED_WEIGHT, recency_weights)


def _compute_outputs(weights: list[Tensor], inputs: Tensor, embeddings: Tensor, dropout: Tensor | None) -> Tensor:
    """Run the forward pass of `MlpEnsembleWeights.compute_outputs` in PyTorch."""
    input_weights, embedding_weights, input_bias, hidden_weights, hidden_bias, output_weights, output_bias = weights
    site_bias = torch.addmm(input_bias, embeddings, embedding_weights)
    hidden = functional.silu(torch.addmm(site_bias, inputs, input_weights))
    hidden = functional.silu(torch.addmm(hidden_bias, hidden if dropout is None else hidden * dropout, hidden_weights))
    return torch.addmm(output_bias, hidden, output_weights)


def _run_optimiser(
    compute_loss: Callable[[int], Tensor],
    parameters: list[Tensor],
    step_count: int,
    learning_rate: float,
    weight_decay: float,
) -> None:
    """Minimise `compute_loss(step)` in place with AdamW, a linear warm-up and a linear decay.

    This uses the functional form because constructing `torch.optim.AdamW` imports PyTorch's compiler, which takes
    over a second in each worker process.
    """
    first_moments, second_moments = ([torch.zeros_like(parameter) for parameter in parameters] for _ in range(2))
    step_counters = [torch.zeros(()) for _ in parameters]
    apply_update = partial(
        adamw, fused=True, amsgrad=False, beta1=0.9, beta2=0.98, eps=1e-8, maximize=False, weight_decay=weight_decay
    )
    warmup_steps = min(_MAX_WARMUP_STEPS, step_count / _STEPS_PER_WARMUP_STEP)
    for step in range(step_count):
        gradients = [gradient.contiguous() for gradient in torch.autograd.grad(compute_loss(step), parameters)]
        current_rate = learning_rate * min((step + 1) / warmup_steps, 1 - step / step_count)
        with torch.no_grad():
            apply_update(parameters, gradients, first_moments, second_moments, [], step_counters, lr=current_rate)
