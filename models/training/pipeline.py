"""The training pipeline: build the dataset, fit the global model, calibrate it, and decide on its promotion."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from roadice.models.domain.arrays import DAY, HOUR, MINUTE, Floats, Timestamps, concatenate_rows
from roadice.models.domain.forecast import Basis, Event
from roadice.models.domain.horizon import LEADS_MIN
from roadice.models.inference.ensemble import TREE_TARGETS, GlobalModel, MlpEnsembleWeights
from roadice.models.inference.event_rules import compute_ice_probability
from roadice.models.inference.input_layout import FeatureScaler
from roadice.models.inference.learnt_forecaster import SiteParameters
from roadice.models.inference.model import Model, ModelCard
from roadice.models.training.augmentation import TrainingData
from roadice.models.training.calibration import fit_calibration, remove_road_sensors
from roadice.models.training.data_source import ThinningLoader, TrainingDataSource
from roadice.models.training.dataset import DataCoverage, Dataset, build_dataset, measure_coverage
from roadice.models.training.fine_tuning import adapt_model
from roadice.models.training.holdout_evaluation import evaluate_model
from roadice.models.training.hyperparameters import ENSEMBLE_CONFIGS
from roadice.models.training.outlook.fitting import fit_outlook
from roadice.models.training.promotion import HOLDOUT_HOURS, PromotionDecision, compare_models
from roadice.models.training.task_runners import TaskRunner
from roadice.models.training.tree_training import compute_site_event_offsets, fit_event_trees, fit_onset_time_trees

TRAINING_WINDOW_S = 400 * DAY  # includes the same season of the previous year
# The remaining values are empirical.
MIN_TRAINING_HOURS = 72
_FULL_RATE_S = 30 * DAY  # older readings are thinned
# At the first training, a station is trained jointly if it has this many hours, or this fraction of the network's.
MIN_JOINT_TRAINING_HOURS = 7 * 24
_MIN_JOINT_TRAINING_FRACTION = 0.8
_MAX_HOLDOUT_FRACTION = 0.25
MAX_CASE_COUNT = 240_000
_MIN_ISSUE_TIME_COUNT = 300
_ISSUE_INTERVAL_S = 25 * MINUTE  # out of phase with reporting intervals, so that cases have readings of every age

_SCALER_SAMPLE_COUNT = 20_000
_CONSTANT_FEATURE_STD = 1e-4  # a feature that varies less is ignored
_MIN_FEATURE_STD = 0.05  # keeps a feature that was rare in training, such as snow in autumn, from dominating later

_ONSET_LEAD_INDEX = int(LEADS_MIN.searchsorted(180))
_MAX_ONSET_TEMP_C = 1  # an onset on a warmer road is probably a sensor error
_EPISODE_DURATION_S = 6 * HOUR  # a station's onsets within one such block count once
_EPISODES_FOR_FULL_WEIGHT = 80
_ICE_RULE_PRIOR_COUNT = 50  # cases with ice
_MIN_ICE_RULE_FACTOR = 0.3


def train_model(
    data_source: TrainingDataSource,
    now: int,
    current_model: Model | None,
    version: int,
    runner: TaskRunner,
    effort: float = 1.0,
) -> PromotionDecision:
    """Train a candidate model and compare it with the current one. The same data gives the same model.

    The last `HOLDOUT_HOURS` of readings, or the last quarter if that is less, are held out for calibration and
    for the comparison.

    Parameters
    ----------
    data_source : TrainingDataSource
        The stations and their readings.
    now : int
        The time of the last usable reading. [s since the epoch]
    current_model : Model or None
        The serving model; None for the fallback.
    version : int
        The candidate's version number.
    runner : TaskRunner
        Runs the parallel steps.
    effort : float
        A multiplier on the number of optimiser steps and trees.

    Returns
    -------
    PromotionDecision
        It has no model if there is too little data.
    """
    data_source = replace(data_source, load_readings=ThinningLoader(data_source.load_readings, now - _FULL_RATE_S))
    coverage = measure_coverage(data_source, now - TRAINING_WINDOW_S, now, runner)
    hours, ice_derived = coverage.hour_timestamps, not coverage.has_surface_states
    if len(hours) < MIN_TRAINING_HOURS:
        reason = f"training needs {MIN_TRAINING_HOURS} hours of road temperatures, and there are {len(hours)}"
        return PromotionDecision(None, False, reason)
    holdout_start = int(hours[-min(HOLDOUT_HOURS, int(len(hours) * _MAX_HOLDOUT_FRACTION))])
    timestamps, stride = _sample_issue_times(hours, holdout_start, now, len(data_source.stations))
    dataset = build_dataset(data_source, timestamps, now, runner, ice_derived=ice_derived, stride=stride)
    training_set = dataset[dataset.timestamps < holdout_start].mask_labels_after(holdout_start)
    holdout = dataset[dataset.timestamps >= holdout_start]
    outlook, site_physics = fit_outlook(data_source, dataset, now, runner, ice_derived=ice_derived, effort=effort)
    del dataset  # halves the memory held during training
    if not len(training_set) or not len(holdout):
        reason = f"the readings are too sparse: {len(training_set):,} training and {len(holdout):,} holdout cases"
        return PromotionDecision(None, False, reason)
    global_model, embeddings = _fit_global_model(data_source, training_set, ice_derived, runner, effort)
    card = ModelCard(now, int(hours[0]), holdout_start, len(training_set))
    sites = _select_jointly_trained_sites(data_source, coverage, holdout_start, embeddings, current_model)
    sites = {station_id: replace(site, physics=site_physics[station_id]) for station_id, site in sites.items()}
    global_model = replace(global_model, outlook=outlook, training_days=card.training_days)
    candidate = _score_and_calibrate_model(data_source, Model(version, global_model, sites, card), holdout)
    return compare_models(data_source, adapt_model(data_source, now, candidate, runner), current_model, holdout)


def _sample_issue_times(
    covered_hours: Timestamps, holdout_start: int, now: int, station_count: int
) -> tuple[Timestamps, int]:
    """Return issue times and the stride for `build_dataset` that give at most about MAX_CASE_COUNT training cases."""
    grid = np.arange(covered_hours[0] // _ISSUE_INTERVAL_S * _ISSUE_INTERVAL_S, now + 1, _ISSUE_INTERVAL_S)
    grid = grid[np.isin(grid // HOUR * HOUR, covered_hours)]
    training_times, holdout_times = grid[grid < holdout_start], grid[grid >= holdout_start]
    max_time_count = max(MAX_CASE_COUNT // station_count, _MIN_ISSUE_TIME_COUNT)
    if len(training_times) > max_time_count:
        training_times = np.sort(np.random.default_rng(0).choice(training_times, max_time_count, replace=False))
    stride = max(1, round(len(training_times) * station_count / MAX_CASE_COUNT))
    return np.concatenate([training_times, holdout_times]), stride


def _fit_global_model(
    data_source: TrainingDataSource, dataset: Dataset, ice_derived: bool, runner: TaskRunner, effort: float
) -> tuple[GlobalModel, Floats]:
    """Return the uncalibrated global model, and embeddings of shape (station, member + 1, EMBEDDING_WIDTH)."""
    renewal_times = np.array([station.renewed_at or 0 for station in data_source.stations])
    site_indices = np.where(dataset.timestamps >= renewal_times[dataset.station_indices], dataset.station_indices, -1)
    event_offsets = compute_site_event_offsets(dataset, site_indices, len(data_source.stations))
    training_data = TrainingData(dataset, site_indices, _fit_scaler(dataset), event_offsets)

    mlp_tasks = [
        partial(_fit_member, ensemble_index=ensemble_index, member_index=member_index, effort=effort)
        for ensemble_index, config in enumerate(ENSEMBLE_CONFIGS)
        for member_index in range(len(config.members))
    ]
    tree_tasks = [partial(fit_event_trees, target_index=index, effort=effort) for index in range(len(TREE_TARGETS))]
    tree_tasks.append(partial(fit_onset_time_trees, effort=effort))
    tasks: list[Callable[[TrainingData], Any]] = [*mlp_tasks, *tree_tasks]
    results = runner.map(_run_task, training_data, tasks, "training")

    member_weights, member_embeddings = zip(*results[: len(mlp_tasks)], strict=True)
    remaining_weights = iter(member_weights)
    temperature, virtual_sensor, events = (
        concatenate_rows(list(islice(remaining_weights, len(config.members)))) for config in ENSEMBLE_CONFIGS
    )
    global_model = GlobalModel(
        training_data.scaler,
        temperature,
        virtual_sensor,
        events,
        concatenate_rows(results[len(mlp_tasks) :]),
        _compute_event_model_weights(dataset),
        _fit_ice_rule_factor(dataset),
        ice_derived,
    )
    return global_model, np.stack([*member_embeddings, event_offsets], axis=1)


def _run_task(training_data: TrainingData, task: Callable[[TrainingData], Any]) -> Any:
    return task(training_data)


def _fit_member(
    training_data: TrainingData, ensemble_index: int, member_index: int, effort: float
) -> tuple[MlpEnsembleWeights, Floats]:
    # Imported here so that only the worker processes load torch, which takes seconds.
    from roadice.models.training.mlp_training import fit_member

    return fit_member(training_data, ensemble_index, member_index, effort)


def _fit_scaler(dataset: Dataset) -> FeatureScaler:
    stride = max(1, len(dataset) // _SCALER_SAMPLE_COUNT)
    sample = np.ma.masked_invalid(dataset.inputs.features[::stride].astype(np.float32))
    stds = sample.std(axis=0).filled(0)
    gains = np.where(stds > _CONSTANT_FEATURE_STD, 1 / np.maximum(stds, _MIN_FEATURE_STD), 0)
    return FeatureScaler(sample.mean(axis=0).filled(0).astype(np.float32), gains.astype(np.float32))


def _compute_event_model_weights(dataset: Dataset) -> Floats:
    """Return each event's weight of the learnt model against the physical rule, from its number of episodes."""
    is_cold = dataset.observed_temp_c[:, 1 + _ONSET_LEAD_INDEX, None] <= _MAX_ONSET_TEMP_C
    has_onset = (dataset.event_labels[:, :, _ONSET_LEAD_INDEX] == 1) & dataset.onset_eligible & is_cold
    episode_ids = dataset.station_indices * 2**32 + dataset.timestamps // _EPISODE_DURATION_S
    episode_counts = np.array([len(np.unique(episode_ids[has_onset[:, event]])) for event in Event])
    return np.asarray(np.minimum(episode_counts / _EPISODES_FOR_FULL_WEIGHT, 1), dtype=np.float32)


def _fit_ice_rule_factor(dataset: Dataset) -> float:
    """Return the ratio of observed ice to the ice that the physical rule predicts, which is low on salted roads."""
    labels = dataset.event_labels.astype(np.float32)
    if not (labels[:, Event.ICE] == 1).any():
        return 1.0  # sensors that have never reported ice may only distinguish wet from dry
    is_frozen = dataset.inputs.reference_temp_c <= 0
    observed = labels[:, Event.ICE, _ONSET_LEAD_INDEX]
    expected = compute_ice_probability(labels[:, Event.FREEZE], dataset.inputs.dampness, is_frozen)[
        :, _ONSET_LEAD_INDEX
    ]
    is_included = dataset.onset_eligible[:, Event.ICE] & (expected > 0) & ~np.isnan(observed)
    observed_count, expected_count = (
        values[is_included].sum() + _ICE_RULE_PRIOR_COUNT for values in (observed, expected)
    )
    return round(float(np.clip(observed_count / expected_count, _MIN_ICE_RULE_FACTOR, 1)), 3)


def _select_jointly_trained_sites(
    data_source: TrainingDataSource,
    coverage: DataCoverage,
    holdout_start: int,
    embeddings: Floats,
    current_model: Model | None,
) -> dict[str, SiteParameters]:
    """Return the site parameters of established stations. The others get their own only through adaptation.

    A station is established if it has its own parameters in the current model or, when none has, enough history.
    """
    current_sites = current_model.sites if current_model else {}
    own_ids = {station_id for station_id, site in current_sites.items() if site.basis is Basis.OWN}
    min_hours = min(MIN_JOINT_TRAINING_HOURS, _MIN_JOINT_TRAINING_FRACTION * len(coverage.hour_timestamps))
    sites = {}
    for station, hours, embedding in zip(data_source.stations, coverage.station_hour_counts, embeddings, strict=True):
        is_established = station.id in own_ids if own_ids else hours >= min_hours
        if is_established and (station.renewed_at or 0) < holdout_start:
            sites[station.id] = SiteParameters(Basis.OWN, embedding, is_jointly_trained=True)
    return sites


def _score_and_calibrate_model(data_source: TrainingDataSource, model: Model, holdout: Dataset) -> Model:
    """Return the model with its scores, each station's error and its calibration, all from the holdout."""
    measured, sensorless_holdout = evaluate_model(data_source, model, holdout), remove_road_sensors(holdout)
    estimated = evaluate_model(data_source, model, sensorless_holdout) if len(sensorless_holdout) else None
    scores = measured.compute_scores()
    if estimated and (estimated_mae_c := estimated.mae_3h_c) is not None:
        scores["estimated_mae_c_3h"] = estimated_mae_c
    station_maes_c = {
        data_source.stations[int(index)].id: measured[holdout.station_indices == index].mae_3h_c
        for index in np.unique(holdout.station_indices)
    }
    sites = {
        station_id: replace(site, holdout_mae_c=station_maes_c.get(station_id))
        for station_id, site in model.sites.items()
    }
    global_model = replace(model.global_model, calibration=fit_calibration(measured, estimated))
    return Model(model.version, global_model, sites, replace(model.card, scores=scores))
