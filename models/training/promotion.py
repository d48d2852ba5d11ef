"""Promotion: a candidate replaces the current model only if it is no worse on data that neither was trained on."""

import math
from dataclasses import dataclass, replace

import numpy as np

from roadice.models.domain.arrays import DAY, HOUR
from roadice.models.inference.ensemble import Calibration
from roadice.models.inference.model import Model
from roadice.models.training.data_source import TrainingDataSource
from roadice.models.training.dataset import Dataset, build_dataset
from roadice.models.training.fine_tuning import adapt_model
from roadice.models.training.holdout_evaluation import evaluate_model
from roadice.models.training.task_runners import TaskRunner

HOLDOUT_HOURS = 48
MAX_CANDIDATE_AGE_S = 7 * DAY


@dataclass(frozen=True)
class PromotionDecision:
    """The result of training or re-evaluating a candidate model."""

    model: Model | None  # the candidate; None if there was too little data to train one
    promoted: bool
    reason: str  # displayed to the operator


def compare_models(
    data_source: TrainingDataSource, candidate: Model, current_model: Model | None, holdout: Dataset
) -> PromotionDecision:
    """Decide whether a candidate is promoted, by the uncalibrated holdout loss of both models.

    Parameters
    ----------
    data_source : TrainingDataSource
        The source of `holdout`.
    candidate : Model
        The new model.
    current_model : Model or None
        The serving model; None for the fallback.
    holdout : Dataset
        Cases after the candidate's training data. Those within the current model's training data are ignored.

    Returns
    -------
    PromotionDecision
        Its model is the candidate, with both losses in its card if they could be computed.
    """
    if current_model and not current_model.card.is_imported:
        holdout = holdout[holdout.timestamps >= current_model.card.data_end]
    candidate_loss, current_loss = (
        evaluate_model(data_source, _remove_calibration(model), holdout).loss if len(holdout) else math.nan
        for model in (candidate, current_model)
    )
    current_name = f"version {current_model.version}" if current_model else "the fallback"
    if math.isnan(candidate_loss + current_loss):
        reason = f"not promoted: no holdout case is later than the training data of both it and {current_name}"
        return PromotionDecision(candidate, False, reason)
    promoted = candidate_loss <= current_loss
    summary = "promoted: no worse than" if promoted else "not promoted: worse than"
    losses = f"loss {candidate_loss:.4f} against {current_loss:.4f}"
    reason = f"{summary} {current_name} on {len(holdout):,} later cases ({losses})"
    scores = {**candidate.card.scores, "loss": round(candidate_loss, 5), "rival_loss": round(current_loss, 5)}
    return PromotionDecision(replace(candidate, card=replace(candidate.card, scores=scores)), promoted, reason)


def reevaluate_candidate(
    data_source: TrainingDataSource, now: int, candidate: Model, current_model: Model | None, runner: TaskRunner
) -> PromotionDecision | None:
    """Compare a candidate that was not promoted with the current model again, on the latest readings.

    A better model often loses on a two-day holdout by chance, and the model with more training data is usually the
    better one. So a candidate is re-evaluated daily for `MAX_CANDIDATE_AGE_S`.

    Parameters
    ----------
    data_source : TrainingDataSource
        The stations and their readings.
    now : int
        The time of the last usable reading. [s since the epoch]
    candidate : Model
        The most recently trained model.
    current_model : Model or None
        The serving model; None for the fallback.
    runner : TaskRunner
        Runs the parallel steps.

    Returns
    -------
    PromotionDecision or None
        A promotion, with updated site parameters; None if the candidate is not promoted.
    """
    if not 0 < now - candidate.card.trained_at <= MAX_CANDIDATE_AGE_S:
        return None
    data_end, ice_derived = candidate.card.data_end, candidate.global_model.ice_derived
    dataset = build_dataset(data_source, np.arange(data_end, now, HOUR), now, runner, ice_derived=ice_derived)
    holdout = dataset[np.isin(dataset.timestamps, np.unique(dataset.timestamps)[-HOLDOUT_HOURS:])]
    decision = compare_models(data_source, candidate, current_model, holdout)
    if not (decision.promoted and decision.model):
        return None
    renewed_ids = {station.id for station in data_source.stations if (station.renewed_at or 0) >= data_end}
    sites = {station_id: site for station_id, site in candidate.sites.items() if station_id not in renewed_ids}
    return replace(decision, model=adapt_model(data_source, now, replace(decision.model, sites=sites), runner))


def _remove_calibration(model: Model | None) -> Model | None:
    """Reset the calibration, because a candidate's is fitted to the holdout on which it is compared."""
    return model and replace(model, global_model=replace(model.global_model, calibration=Calibration.create_identity()))
