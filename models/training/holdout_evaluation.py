"""Evaluation on cases that a model was not trained on, for promotion, calibration and donor selection."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from roadice.models.domain.arrays import Floats, Mask
from roadice.models.domain.forecast import Event
from roadice.models.domain.horizon import LEADS_MIN, LONG_LEAD_MIN
from roadice.models.inference.ensemble import TYPICAL_CHANGE_C
from roadice.models.inference.fallback import FALLBACK_FORECASTER
from roadice.models.inference.forecaster import Forecaster, predict_uncorrected
from roadice.models.inference.model import Model
from roadice.models.scorecard import SCORED_LEAD_INDICES, SCORED_LEADS_MIN, Scorecard, compute_scorecard
from roadice.models.training.data_source import TrainingDataSource
from roadice.models.training.dataset import Dataset

# The weights are empirical. Long leads count less, or the noise of a few days' weather would select the model.
_EVENT_LOSS_WEIGHT = 2
_LEAD_WEIGHTS = np.where(LEADS_MIN > LONG_LEAD_MIN, 0.1, 1)
_MIN_PROBABILITY = 1e-3  # bounds the log loss of one case


@dataclass(frozen=True, eq=False)
class HoldoutEvaluation:
    """Predictions, without online correction or safety rules, together with their labelled cases.

    Attributes
    ----------
    dataset : Dataset
        The cases.
    surface_now_c : ndarray, shape (case,)
        The measured or estimated road temperature at the issue time. [°C]
    surface_temp_c : ndarray, shape (case, 3, lead)
        The 10th, 50th and 90th percentiles of the road temperature. [°C]
    probability : ndarray, shape (case, Event, lead)
        The probability that each event occurs by each lead.
    """

    dataset: Dataset
    surface_now_c: Floats
    surface_temp_c: Floats
    probability: Floats

    @classmethod
    def from_station_models(cls, dataset: Dataset, get_forecaster: Callable[[int], Forecaster]) -> HoldoutEvaluation:
        """Predict each station's cases with that station's forecaster.

        Parameters
        ----------
        dataset : Dataset
            At least one case.
        get_forecaster : callable
            Returns the forecaster for a station index.

        Returns
        -------
        HoldoutEvaluation
        """
        parts = [
            predict_uncorrected(get_forecaster(index), cases.inputs) for index, cases in dataset.group_by_station()
        ]
        return cls(
            dataset,
            np.concatenate([part.surface_now_c for part in parts]),
            np.concatenate([part.surface_temp_c for part in parts]),
            np.concatenate([part.probability for part in parts]),
        )

    @classmethod
    def from_site_model(cls, dataset: Dataset, forecaster: Forecaster) -> HoldoutEvaluation:
        """Predict all cases with one forecaster.

        Parameters
        ----------
        dataset : Dataset
            At least one case.
        forecaster : Forecaster
            Used for every station.

        Returns
        -------
        HoldoutEvaluation
        """
        return cls.from_station_models(dataset, lambda _: forecaster)

    def __getitem__(self, rows: Mask) -> HoldoutEvaluation:
        return HoldoutEvaluation(
            self.dataset[rows], self.surface_now_c[rows], self.surface_temp_c[rows], self.probability[rows]
        )

    @property
    def onset_labels(self) -> Floats:
        """The event labels, with NaN where an occurrence would not be an onset."""
        return np.where(self.dataset.onset_eligible[..., None], self.dataset.event_labels, np.float32(np.nan))

    @property
    def temperature_loss(self) -> float:
        """The mean absolute error, in units of the typical change over each lead."""
        errors_c = np.abs(self.surface_temp_c[:, 1] - self.dataset.observed_temp_c[:, 1:])
        return _average_over_leads(errors_c / TYPICAL_CHANGE_C[1:])

    @property
    def loss(self) -> float:
        """The temperature loss plus the weighted log loss of the onsets; NaN if no case has a label."""
        probability, labels = np.clip(self.probability, _MIN_PROBABILITY, 1 - _MIN_PROBABILITY), self.onset_labels
        log_losses = -np.log(labels * probability + (1 - labels) * (1 - probability))
        terms = [self.temperature_loss, _EVENT_LOSS_WEIGHT * _average_over_leads(log_losses)]
        return float("nan") if np.isnan(terms).all() else float(np.nansum(terms))

    @property
    def scorecard(self) -> Scorecard:
        return compute_scorecard(
            self.surface_now_c,
            self.surface_temp_c[..., SCORED_LEAD_INDICES],
            self.probability[..., SCORED_LEAD_INDICES],
            self.dataset.observed_temp_c[:, 1:][:, SCORED_LEAD_INDICES],
            self.onset_labels[..., SCORED_LEAD_INDICES],
        )

    @property
    def mae_3h_c(self) -> float | None:
        """The mean absolute error at 3 hours, in °C; None if no case has that label."""
        mae_c = float(self.scorecard.mae_c[SCORED_LEADS_MIN.index(180)])
        return None if np.isnan(mae_c) else round(mae_c, 3)

    def compute_scores(self) -> dict[str, float]:
        """Return the scores for a model card, without undefined ones. The keys are stored and appear in the APIs."""
        scorecard, scores = self.scorecard, {"loss": self.loss}
        for index, lead_min in enumerate(SCORED_LEADS_MIN):
            scores[f"mae_c_{lead_min // 60}h"] = scorecard.mae_c[index]
            scores[f"persistence_mae_c_{lead_min // 60}h"] = scorecard.persistence_mae_c[index]
        for event in Event:
            scores[f"{event.name.lower()}_brier_2h"] = scorecard.brier[event, SCORED_LEADS_MIN.index(120)]
        return {name: round(float(value), 5) for name, value in scores.items() if np.isfinite(value)}


def evaluate_model(data_source: TrainingDataSource, model: Model | None, dataset: Dataset) -> HoldoutEvaluation:
    """Predict each station's cases with its site parameters in a model.

    Parameters
    ----------
    data_source : TrainingDataSource
        The source of `dataset`.
    model : Model or None
        None evaluates the fallback.
    dataset : Dataset
        At least one case.

    Returns
    -------
    HoldoutEvaluation
    """
    if model is None:
        return HoldoutEvaluation.from_site_model(dataset, FALLBACK_FORECASTER)
    stations = data_source.stations
    return HoldoutEvaluation.from_station_models(dataset, lambda index: model.create_forecaster(stations[index].id))


def _average_over_leads(values: Floats) -> float:
    """Return the lead-weighted mean of all values that are not NaN. The last axis is the lead."""
    total_weight = (~np.isnan(values) * _LEAD_WEIGHTS).sum()
    return float(np.nansum(values * _LEAD_WEIGHTS) / total_weight) if total_weight else float("nan")
