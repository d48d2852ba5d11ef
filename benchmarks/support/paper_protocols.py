"""Evaluate each published method with its paper's protocol, against the reference models that the paper uses."""

from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.metrics import average_precision_score, r2_score
from sklearn.model_selection import GroupKFold, GroupShuffleSplit

from roadice.feeds.reader.roughness_table import SurveyColumns, read_survey
from roadice.feeds.schema.mapping import ImportMapping
from roadice.models.baselines import bp, forest, logistic, lssvr
from roadice.models.baselines.dataset import TemperatureSamples, build_samples
from roadice.models.baselines.features import read_inputs, sample_timestamps
from roadice.models.baselines.fitted_model import OutputType
from roadice.models.baselines.labels import build_observed_outputs
from roadice.models.baselines.methods import BaselineMethod, InsufficientDataError
from roadice.models.domain.arrays import DAY, HOUR, Floats
from roadice.models.features.labels import interpolate_surface_temp_c
from roadice.models.features.signals import Signal, Signals
from roadice.models.roughness.dataset import RoughnessDataset, build_roughness_dataset
from roadice.models.roughness.model import RoughnessEstimator, RoughnessModelType
from roadice.models.training.data_source import TrainingDataSource

WEEK_S = 7 * DAY
SITE_COUNT = 12
SITE_HISTORY_S = 21 * DAY
MIN_SITE_READING_COUNT = 3000
HOLDOUT_FRACTION = 1 / 3
COLD_ROAD_C, TOLERANCE_C = 1, 1
FOREST_INPUTS = ("air", "surface")
FOREST_SAMPLE_COUNT = 2500
SNOW_PERIOD_READING_COUNT = 288  # three days at 15 minutes


@dataclass(frozen=True)
class ProtocolResult:
    """A method's results under its paper's protocol."""

    scores: dict[str, float]  # by metric name
    variant_metric: str
    variant_scores: dict[str, float]  # by the name of a variant or reference model
    transfer_matrix: pd.DataFrame | None = None


def compute_brier_skill(observed: ArrayLike, probability: ArrayLike) -> float:
    """Return the skill over the base rate, which for binary observations equals R²."""
    return r2_score(observed, probability)


def compute_cold_accuracy(observed_c: Floats, predicted_c: Floats) -> float:
    """Return the fraction of predictions within TOLERANCE_C, among the observations below COLD_ROAD_C."""
    return np.mean(np.abs(predicted_c - observed_c)[observed_c < COLD_ROAD_C] <= TOLERANCE_C)


def select_sites(data_source: TrainingDataSource, start: int, end: int) -> dict[str, Signals]:
    """Return the signals of SITE_COUNT stations with working road and air sensors, spread over the station list."""
    sites = []
    for station in data_source.stations:
        signals = data_source.load_signals(station.id, start - SITE_HISTORY_S, end)
        if np.isfinite(signals.values[Signal.SURFACE_OVER_AIR]).sum() > MIN_SITE_READING_COUNT:
            sites.append((station.id, signals))
    if not sites:
        raise ValueError(f"no station has over {MIN_SITE_READING_COUNT} readings from 21 days before --start to --end")
    return dict(sites[:: max(1, len(sites) // SITE_COUNT)][:SITE_COUNT])


def split_randomly(samples: TemperatureSamples, test_fraction: float) -> tuple[TemperatureSamples, TemperatureSamples]:
    """Return a random training and test set, as in the papers. The holdout for tuning is random too."""
    test_draws, holdout_draws = np.random.default_rng(0).random((2, len(samples)))
    is_test = test_draws < test_fraction
    return replace(samples, is_holdout=holdout_draws < HOLDOUT_FRACTION)[~is_test], samples[is_test]


def compute_forward_errors(
    data_source: TrainingDataSource, station_id: str, signals: Signals, weeks: range
) -> pd.DataFrame:
    """Return the forest's absolute errors in each week when trained on earlier data, as published and as shipped."""
    errors = []
    for week_start, as_published in product(weeks, (True, False)):
        history = data_source.load_signals(station_id, week_start - SITE_HISTORY_S, week_start)
        training_times = sample_timestamps(history, FOREST_INPUTS, forest.TRAINING_DAYS, forest.MAX_SAMPLE_COUNT)
        model = forest.tune_forest(forest.build_nowcast_samples(history, training_times, as_published=as_published))
        test_times = np.arange(week_start, week_start + WEEK_S, HOUR)
        errors_c = model.predict_output(signals, test_times)[:, 0] - interpolate_surface_temp_c(signals, test_times)
        name = f"forward in time, as {'published' if as_published else 'shipped'}"
        errors.append(pd.DataFrame({name: np.abs(errors_c)}))
    return pd.concat(errors)


def evaluate_forest(data_source: TrainingDataSource, start: int, end: int) -> ProtocolResult:
    """Use a random 70/30 split of the period at each site, and also a forward test of each week."""
    models, test_sets, site_predictions, forward_errors = {}, {}, {}, []
    for station_id, signals in select_sites(data_source, start, end).items():
        timestamps = sample_timestamps(signals, FOREST_INPUTS, (end - start) / DAY, FOREST_SAMPLE_COUNT)
        training, test = split_randomly(forest.build_nowcast_samples(signals, timestamps, as_published=True), 0.3)
        models[station_id], test_sets[station_id] = forest.tune_forest(training), (signals, timestamps)
        site_predictions[station_id] = pd.DataFrame(
            {
                "observed": test.targets[:, 0],
                "forest": models[station_id].estimator.predict(test.features)[:, 0],
                **{name: predict(test.features) for name, predict in forest.fit_reference_models(training).items()},
            }
        )
        forward_errors.append(compute_forward_errors(data_source, station_id, signals, range(start, end, WEEK_S)))
    predictions = pd.concat(site_predictions)
    observed_c = predictions.pop("observed")
    errors_c = predictions.sub(observed_c, axis="index").abs()
    matrix = forest.compute_transfer_matrix(models, test_sets)
    variant_scores = {
        **errors_c.mean(),
        **pd.concat(forward_errors).mean(),
        "another site's forest": matrix[~np.eye(len(matrix), dtype=bool)].mean(),
    }
    np.fill_diagonal(matrix, [errors_c.forest[station_id].mean() for station_id in models])  # excludes training rows
    scores = {"mae": variant_scores["forest"], "cold_accuracy": compute_cold_accuracy(observed_c, predictions.forest)}
    return ProtocolResult(scores, "MAE °C", variant_scores, pd.DataFrame(matrix, list(models), list(models)))


def evaluate_lssvr(data_source: TrainingDataSource, start: int, end: int) -> ProtocolResult:
    """Use a random 9:1 split of each site's three days with the most snowfall."""
    errors = []
    for signals in select_sites(data_source, start, end).values():
        snowfall = pd.Series(signals.values[Signal.SNOWING]).fillna(0).rolling(SNOW_PERIOD_READING_COUNT).sum()
        timestamps = signals.times[: snowfall.idxmax() + 1][-SNOW_PERIOD_READING_COUNT:]
        input_names = lssvr.select_features(signals, timestamps)
        samples = build_samples(signals, timestamps, input_names, [lssvr.LEAD_MIN], None, impute=False)
        training, test = split_randomly(samples, 0.1)
        surface_only = lssvr.tune_regressor(replace(training, features=training.features[:, :1]))
        predictions_c = {
            "modified search": lssvr.tune_regressor(training).estimator.predict(test.features)[:, 0],
            "plain search": lssvr.tune_regressor(training, modified=False).estimator.predict(test.features)[:, 0],
            "surface temperature alone": surface_only.estimator.predict(test.features[:, :1])[:, 0],
            "BP network": forest.fit_reference_models(training)["50-100 ReLU network"](test.features),
            "persistence": test.features[:, 0] * samples.scaler.span[0] + samples.scaler.minimum[0],
        }
        errors.append(pd.DataFrame(predictions_c).sub(test.targets[:, 0], axis="index").abs())
    variant_scores = pd.concat(errors).mean().to_dict()
    return ProtocolResult({"mae": variant_scores["modified search"]}, "MAE °C", variant_scores)


def evaluate_logistic(data_source: TrainingDataSource, start: int, end: int) -> ProtocolResult:
    """Score on the training rows, with the paper's constraints and with constraints selected for each site."""
    site_columns = []
    for station in data_source.stations:
        signals = data_source.load_signals(station.id, start, end)
        timestamps = sample_timestamps(signals, ["ice"], logistic.TRAINING_DAYS, logistic.MAX_SAMPLE_COUNT)
        labels = build_observed_outputs(signals, timestamps)[:, OutputType.ICE_CHANCE, 0]
        try:
            models = [
                logistic.fit_lead_model(signals, timestamps, labels, 0, constraint_sets)
                for constraint_sets in ([logistic.LogitConstraints()], logistic.CONSTRAINT_SETS)
            ]
        except InsufficientDataError:
            continue
        probabilities = (model.predict_output(signals, timestamps) for model in models)
        site_columns.append(np.column_stack([read_inputs(signals, ["ice"], timestamps), *probabilities]))
    observed, published, per_site = pd.DataFrame(np.vstack(site_columns)).dropna().to_numpy().T
    skill = compute_brier_skill(observed, published)
    return ProtocolResult(
        {"brier_skill": skill, "average_precision": average_precision_score(observed, published)},
        "Brier skill",
        {"the paper's constraints": skill, "per-site constraints": compute_brier_skill(observed, per_site)},
    )


def evaluate_bp(data_source: TrainingDataSource, _start: int, end: int) -> ProtocolResult:
    """Cross-validate on all history, with ten folds of shuffled rows and with ten folds of whole episodes."""
    episodes = bp.concatenate_episodes(
        [bp.extract_episodes(data_source.load_signals(station.id, 0, end)) for station in data_source.stations]
    )
    row_errors_min, episode_errors_min = (
        np.abs(bp.search_architectures(episodes, bp.assign_folds(group_ids))[1])
        for group_ids in (np.arange(len(episodes.episode_ids)), episodes.episode_ids)
    )
    return ProtocolResult(
        {"mae": row_errors_min.mean(), "mse": np.mean(row_errors_min**2)},
        "MAE min",
        {"folds of shuffled rows": row_errors_min.mean(), "folds of whole episodes": episode_errors_min.mean()},
    )


PROTOCOLS = {
    BaselineMethod.FOREST: evaluate_forest,
    BaselineMethod.LSSVR: evaluate_lssvr,
    BaselineMethod.LOGISTIC: evaluate_logistic,
    BaselineMethod.BP: evaluate_bp,
}


def compute_roughness_r2(
    model_type: RoughnessModelType | None, training: RoughnessDataset, test: RoughnessDataset, uses_previous_iri: bool
) -> float:
    """Return R² on `test`. A `model_type` of None is persistence, which predicts the previous IRI."""
    if model_type is None:
        return r2_score(test.iri, test.previous_iri)
    estimator = RoughnessEstimator.fit(model_type, training, uses_previous_iri=uses_previous_iri)
    return r2_score(test.iri, estimator.predict(test))


def evaluate_roughness(path: Path) -> pd.DataFrame:
    """Return R² on the published test split, and its mean over the published five folds, by task and model type.

    Both splits hold out whole SHRP_IDs.
    """
    dated = read_survey(path, ImportMapping(), SurveyColumns(), for_training=True).survey
    table = pd.read_csv(path, usecols=["SHRP_ID", "PREV_IRI", "YEARS_SINCE_PREV"])
    missing_years = np.full(len(table), np.nan)
    undated = replace(
        build_roughness_dataset(dated.inputs, dated.iri, dated.section_ids, missing_years, table.PREV_IRI.to_numpy()),
        changes={"years since": table.YEARS_SINCE_PREV.to_numpy()},
    )
    splitters = GroupShuffleSplit(1, test_size=0.2, random_state=42), GroupKFold(5)
    cells = {}
    for task, dataset, uses_previous_iri in (
        ("without the previous IRI", dated, False),
        ("given the table's `PREV_IRI`", undated, True),
        ("given the section's own earlier visit, else `PREV_IRI`", dated, True),
    ):
        is_included = table.PREV_IRI.notna().to_numpy() | (not uses_previous_iri)
        visits, groups = dataset[is_included], table.SHRP_ID[is_included]
        splits = [split for splitter in splitters for split in splitter.split(groups, groups=groups)]
        for model_type in (*RoughnessModelType, None) if uses_previous_iri else RoughnessModelType:
            test_r2, *fold_r2s = (
                compute_roughness_r2(model_type, visits[training_rows], visits[test_rows], uses_previous_iri)
                for training_rows, test_rows in splits
            )
            cells.setdefault(task, {})[str(model_type or "persistence")] = f"{test_r2:.3f} / {np.mean(fold_r2s):.3f}"
    return pd.DataFrame.from_dict(cells, orient="index").fillna("")
