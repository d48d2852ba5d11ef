"""Adaptation: the daily update that takes a new station from its donors' site parameters to its own.

The donors are reselected by how well their parameters forecast the station's readings. The station's own parameters
are fine-tuned on all but the last day, and are adopted once they beat the donors' on that day. From then on they are
refitted daily, until a retraining includes the station.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from roadice.models.domain.arrays import DAY, HOUR, MINUTE, Floats, concatenate_rows
from roadice.models.domain.forecast import Basis
from roadice.models.domain.station import Station
from roadice.models.inference.ensemble import MlpEnsembleWeights
from roadice.models.inference.learnt_forecaster import LearntForecaster, SiteParameters
from roadice.models.inference.model import Model
from roadice.models.training.augmentation import TrainingData
from roadice.models.training.data_source import TrainingDataSource
from roadice.models.training.dataset import Dataset, build_dataset, find_measured_hours
from roadice.models.training.holdout_evaluation import HoldoutEvaluation
from roadice.models.training.task_runners import TaskRunner
from roadice.models.training.tree_training import compute_site_event_offsets
from roadice.models.transfer.donor_health import is_unhealthy_donor
from roadice.models.transfer.donor_selection import (
    GLOBAL_MODEL_WEIGHT,
    average_embeddings,
    initialise_site_parameters,
    rank_donor_candidates,
)

# All values are empirical.
FINE_TUNING_WINDOW_S = 14 * DAY
MIN_ADAPTATION_HOURS = 12  # hours with a measured road temperature, before donors are selected by their loss
MIN_FINE_TUNING_HOURS = 72
_VALIDATION_PERIOD_S = DAY
_MAX_DONOR_CANDIDATES = 20
_DONOR_SELECTION_CASE_COUNT = 48
_DONOR_INVERSE_TEMPERATURE = 40  # of the softmax over the donors' losses
_FINE_TUNING_STEP_COUNT = 40
_L2_STRENGTHS = (24, 24, 12)  # in cases, for each of GlobalModel.ensembles; large, as hourly cases are correlated
_FINE_TUNED_INTERVAL_FACTOR = 1.02


def adapt_site_parameters(
    data_source: TrainingDataSource, now: int, model: Model, runner: TaskRunner
) -> dict[str, SiteParameters]:
    """Compute new site parameters for the stations that were not trained jointly with the global model.

    Parameters
    ----------
    data_source : TrainingDataSource
        The stations and their readings.
    now : int
        The time of the last usable reading. [s since the epoch]
    model : Model
        The model, with the current site parameters.
    runner : TaskRunner
        Runs the parallel steps.

    Returns
    -------
    dict of str to SiteParameters
        By station id. A fine-tuned station with too few recent readings is omitted, and so keeps its parameters.
    """
    stations = data_source.stations
    pending = {
        index: station
        for index, station in enumerate(stations)
        if station.id not in model.sites or not model.sites[station.id].is_jointly_trained
    }
    if not pending:
        return {}
    unhealthy_ids = {
        station.id
        for station in stations
        if _has_own_parameters(model, station) and _is_station_unhealthy(data_source, station.id, now)
    }
    sites = {
        station.id: initialise_site_parameters(model, station, stations, unhealthy_ids)
        for station in pending.values()
        if not _has_own_parameters(model, station)
    }
    indices = [index for index, station in pending.items() if _has_enough_readings(data_source, station, now)]
    if not indices:
        return sites
    timestamps, ice_derived = np.arange(now - FINE_TUNING_WINDOW_S, now + 1, HOUR), model.global_model.ice_derived
    dataset = build_dataset(data_source, timestamps, now, runner, ice_derived=ice_derived, station_indices=indices)
    renewal_times = np.array([station.renewed_at or 0 for station in stations])
    dataset = dataset[(dataset.timestamps >= renewal_times[dataset.station_indices]) & ~dataset.inputs.is_estimated]
    partitions = [
        dataset[np.isin(dataset.station_indices, partition)]
        for partition in np.array_split(indices, runner.worker_count)
    ]
    adapter = _SiteAdapter(model, stations, unhealthy_ids, now - _VALIDATION_PERIOD_S)
    for adapted_sites in runner.map(_SiteAdapter.adapt_stations, adapter, list(filter(len, partitions)), "adapting"):
        sites.update(adapted_sites)
    return sites


def adapt_model(data_source: TrainingDataSource, now: int, model: Model, runner: TaskRunner) -> Model:
    """Apply the result of `adapt_site_parameters` to a model.

    Parameters
    ----------
    data_source, now, model, runner
        As in `adapt_site_parameters`.

    Returns
    -------
    Model
        A copy with the same version and global model.
    """
    return replace(model, sites={**model.sites, **adapt_site_parameters(data_source, now, model, runner)})


@dataclass(frozen=True)
class _SiteAdapter:
    """The state that the adaptation tasks share."""

    model: Model
    stations: Sequence[Station]
    unhealthy_ids: set[str]
    validation_start: int

    def adapt_stations(self, dataset: Dataset) -> dict[str, SiteParameters]:
        """Return new site parameters for each station in `dataset`."""
        cases_by_station = {self.stations[index]: cases for index, cases in dataset.group_by_station()}
        sites, training_cases = {}, {}
        for station, cases in cases_by_station.items():
            if _has_own_parameters(self.model, station):
                training_cases[station] = cases
                continue
            sites[station.id] = self._select_donors(station, cases)
            if (
                len(cases) >= MIN_FINE_TUNING_HOURS
                and cases.timestamps[0] < self.validation_start < cases.timestamps[-1]
            ):
                earlier_cases = cases[cases.timestamps < self.validation_start]
                training_cases[station] = earlier_cases.mask_labels_after(self.validation_start)
        if not training_cases:
            return sites

        priors = [self._select_donors(station, cases) for station, cases in training_cases.items()]
        embeddings = self._fine_tune_embeddings(list(training_cases.values()), priors)
        for station, prior, embedding in zip(training_cases, priors, embeddings, strict=True):
            tuned = replace(prior, basis=Basis.OWN, embedding=embedding, interval_factor=_FINE_TUNED_INTERVAL_FACTOR)
            if _has_own_parameters(self.model, station):
                sites[station.id] = replace(tuned, holdout_mae_c=self.model.sites[station.id].holdout_mae_c)
                continue
            cases = cases_by_station[station]
            validation_cases = cases[cases.timestamps >= self.validation_start]
            evaluation = self._evaluate_site(tuned, validation_cases)
            if evaluation.loss < self._evaluate_site(prior, validation_cases).loss:
                sites[station.id] = replace(tuned, holdout_mae_c=evaluation.mae_3h_c)
        return sites

    def _create_forecaster(self, site: SiteParameters) -> LearntForecaster:
        return LearntForecaster(self.model.version, self.model.global_model, site)

    def _evaluate_site(self, site: SiteParameters, cases: Dataset) -> HoldoutEvaluation:
        return HoldoutEvaluation.from_site_model(cases, self._create_forecaster(site))

    def _select_donors(self, station: Station, cases: Dataset) -> SiteParameters:
        """Average the donors' parameters, weighted by metadata similarity and by their loss on `cases`."""
        model = self.model
        donor_ids, similarities = rank_donor_candidates(
            model, station, self.stations, self.unhealthy_ids, _MAX_DONOR_CANDIDATES
        )
        zero_site = SiteParameters(Basis.ADAPTING, model.global_model.create_zero_embedding())
        candidates = [zero_site, *(model.sites[donor_id] for donor_id in donor_ids)]
        sample = cases[:: max(1, len(cases) // _DONOR_SELECTION_CASE_COUNT)]
        losses = np.nan_to_num([self._evaluate_site(site, sample).temperature_loss for site in candidates])
        likelihoods = np.exp(-_DONOR_INVERSE_TEMPERATURE * (losses - losses.min()))
        weights = np.sqrt(np.r_[GLOBAL_MODEL_WEIGHT, similarities]) * likelihoods
        return average_embeddings(model, donor_ids, weights[1:] / weights.sum(), Basis.ADAPTING)

    def _fine_tune_embeddings(self, station_cases: list[Dataset], priors: list[SiteParameters]) -> Floats:
        """Return embeddings of shape (station, member + 1, EMBEDDING_WIDTH); the last row is the trees' offsets."""
        from roadice.models.training.mlp_training import fit_site_embeddings  # torch takes seconds to import

        global_model, dataset = self.model.global_model, concatenate_rows(station_cases)
        site_indices = np.repeat(np.arange(len(priors)), [len(cases) for cases in station_cases])
        prior_embeddings = np.array([prior.embedding for prior in priors])
        prior_probability = np.concatenate(
            [self._evaluate_site(prior, cases).probability for prior, cases in zip(priors, station_cases, strict=True)]
        )
        offset_changes = compute_site_event_offsets(dataset, site_indices, len(priors), prior_probability)
        event_offsets = prior_embeddings[:, -1] + offset_changes
        training_data = TrainingData(dataset, site_indices, global_model.scaler, event_offsets)
        members = [
            (ensemble_index, MlpEnsembleWeights(*arrays))
            for ensemble_index, ensemble in enumerate(global_model.ensembles)
            for arrays in zip(*ensemble, strict=True)
        ]
        embeddings = [
            fit_site_embeddings(
                training_data,
                ensemble_index,
                weights,
                prior_embeddings[:, row],
                _FINE_TUNING_STEP_COUNT,
                _L2_STRENGTHS[ensemble_index],
            )
            for row, (ensemble_index, weights) in enumerate(members)
        ]
        return np.stack([*embeddings, event_offsets], axis=1)


def _has_own_parameters(model: Model, station: Station) -> bool:
    return station.id in model.sites and model.sites[station.id].basis is Basis.OWN


def _has_enough_readings(data_source: TrainingDataSource, station: Station, now: int) -> bool:
    signals = data_source.load_signals(station.id, max(now - FINE_TUNING_WINDOW_S, station.renewed_at or 0), now)
    return len(find_measured_hours(signals)) >= MIN_ADAPTATION_HOURS


def _is_station_unhealthy(data_source: TrainingDataSource, station_id: str, now: int) -> bool:
    """Apply `is_unhealthy_donor` to a station's latest readings and its current outages."""
    signals = data_source.load_signals(station_id, now - data_source.policy.stale_after_min * MINUTE, now)
    outages = data_source.outages.get(station_id, ())
    return is_unhealthy_donor(
        has_recent_surface_temp=len(find_measured_hours(signals)) > 0,
        faulty_quantities=[outage.quantity for outage in outages if outage.start <= now < (outage.end or now + 1)],
    )
