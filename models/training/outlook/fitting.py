"""Fit the outlook model and the sites' physics to a sample of the training cases. The constants are empirical."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import numpy as np

from roadice.models.domain.arrays import DAY, HOUR, Doubles, Floats, Indices, Mask
from roadice.models.domain.forecast import Event
from roadice.models.domain.horizon import DEFAULT_HORIZON
from roadice.models.domain.station import Station
from roadice.models.domain.weather import WeatherVariable
from roadice.models.features.lag_features import MAX_LOOKBACK_S
from roadice.models.outlook.hazard_features import HAZARD_FEATURES, build_hazard_features
from roadice.models.outlook.outlook_model import DEFAULT_OUTLOOK_MODEL, PRIOR_HAZARD_WEIGHTS, OutlookModel
from roadice.models.outlook.physical_forecast import (
    HOURLY_LEAD_INDICES,
    LEADS_H,
    PhysicalForecast,
    Series,
    compute_heat_balance_series,
    sample_physical_forecast,
)
from roadice.models.outlook.weather_axis import LONG_HOUR_COUNT, WeatherSeries, count_covered_hours
from roadice.models.physics.site import DEFAULT_SITE_PHYSICS, SitePhysics
from roadice.models.training.data_source import TrainingDataSource
from roadice.models.training.dataset import Dataset, partition_stations
from roadice.models.training.outlook.cases import OutlookCases, build_outlook_cases
from roadice.models.training.outlook.regression import fit_logistic_weights
from roadice.models.training.outlook.site_fitting import (
    NO_SITE_EVIDENCE,
    SiteEvidence,
    measure_site_evidence,
    solve_site_physics,
)
from roadice.models.training.outlook.weather import (
    average_hourly_weather,
    build_stand_in_weather,
    find_stand_in_peers,
    load_archived_weather,
)
from roadice.models.training.outlook.wind_fitting import measure_wind_evidence, solve_wind_sun_gain
from roadice.models.training.task_runners import TaskRunner

_MAX_CASE_COUNT, _MAX_ISSUE_TIME_COUNT = 12_000, 1000
_COLD_BELOW_C, _WARM_CASE_WEIGHT = 6, 0.25  # a warm road says little about ice
_MAX_HOURS_PER_CASE = 20  # of each case's 48, a random sample trains the hazards
_HAZARD_PRIOR_PRECISION = 20  # large, since the hours of one snowfall are far from independent
_DAMP_INDEX, _UNPROVEN_INDEX = map(HAZARD_FEATURES.index, ("damp now", "damp now, unproven"))
# However many stations it reaches, one snowfall is one case, so a fit to a few such days moves only part of the way.
_DAYS_FOR_FULL_EXPERIENCE, _MIN_ONSET_FRACTION, _ONSET_LEAD_INDEX = 35, 0.08, DEFAULT_HORIZON.get_index(60)
_INTERVAL_PRIOR_DAYS = 14
_INTERVAL_SMOOTHING = np.exp(-0.5 * np.log(LEADS_H / np.arange(1, LONG_HOUR_COUNT + 1)[:, None]) ** 2 / 0.4**2)
_INTERVAL_COVERAGE = 0.8


class _HazardRows(NamedTuple):
    features: Floats  # [row, HAZARD_FEATURES]
    labels: Floats  # [row, HazardTarget]
    has_precipitation: Mask  # [row]


class _StationResult(NamedTuple):
    hazard_rows: list[_HazardRows]
    site_evidence: SiteEvidence
    normalised_errors: Floats  # [case with an archived run, hour], in half-widths
    wind_evidence: Doubles


@dataclass(frozen=True, eq=False)
class _StationTask:
    index: int
    cases: OutlookCases
    peer_weather: Floats
    archived_weather: WeatherSeries
    is_archived: Mask


def fit_outlook(
    data_source: TrainingDataSource, dataset: Dataset, now: int, runner: TaskRunner, *, ice_derived: bool, effort: float
) -> tuple[OutlookModel, dict[str, SitePhysics]]:
    """Fit the outlook model and the site parameters. The same data gives the same result.

    Parameters
    ----------
    data_source : TrainingDataSource
    dataset : Dataset
        The cases to sample from.
    now : int
        No later reading is used.
    runner : TaskRunner
    ice_derived : bool
        Whether ice is labelled by rule.
    effort : float
        Below 1, a factor on the number of cases.

    Returns
    -------
    model : OutlookModel
    site_physics : dict
        For every station, by id.
    """
    stations, sample = data_source.stations, dataset[_sample_cases(dataset, min(effort, 1))]
    if not len(sample):
        return DEFAULT_OUTLOOK_MODEL, {station.id: DEFAULT_SITE_PHYSICS for station in stations}
    start = (int(sample.timestamps.min()) - MAX_LOOKBACK_S) // HOUR * HOUR
    shared = data_source, sample, start, now, ice_derived
    loaded = list(
        chain(*runner.map(_load_stations, shared, partition_stations(data_source, runner), "sampling outlooks"))
    )
    hourly_weather = np.array([weather for weather, _ in loaded])
    peers = find_stand_in_peers(stations)
    archive, is_archived = load_archived_weather(data_source, sample.station_indices, sample.timestamps)
    tasks = []
    for index, (_, cases) in enumerate(loaded):
        if cases:
            rows = np.flatnonzero(sample.station_indices == index)
            tasks.append(
                _StationTask(index, cases, hourly_weather[peers[index]], archive.select_rows(rows), is_archived[rows])
            )
    batches = [tasks[first :: runner.worker_count] for first in range(runner.worker_count)]
    by_index = dict(chain(*runner.map(_run_stations, (stations, start), batches, "running heat balances")))
    results = [by_index[index] for index in sorted(by_index)]

    evidence = [
        by_index[index].site_evidence if index in by_index else NO_SITE_EVIDENCE for index in range(len(stations))
    ]
    site_physics = solve_site_physics(stations, evidence, peers, float(is_archived.mean()))
    archived_days = len(np.unique(sample.timestamps[is_archived] // DAY))
    experience = _measure_experience(dataset, len(stations))
    model = OutlookModel(
        _fit_hazard_weights([rows for result in results for rows in result.hazard_rows], experience),
        _fit_interval_factors(np.concatenate([result.normalised_errors for result in results]), archived_days),
        experience,
        solve_wind_sun_gain(np.sum([result.wind_evidence for result in results], axis=0)),
    )
    return model, {station.id: physics for station, physics in zip(stations, site_physics, strict=True)}


def _sample_cases(dataset: Dataset, fraction: float) -> Indices:
    """Return the ascending indices of some cases with a measured temperature, at a limited number of issue times."""
    generator, times = np.random.default_rng(0), np.unique(dataset.timestamps)
    is_sampled_time = np.isin(dataset.timestamps, generator.permutation(times)[:_MAX_ISSUE_TIME_COUNT])
    candidates = np.flatnonzero(is_sampled_time & ~dataset.inputs.is_estimated)
    weights = np.where(dataset.inputs.surface_c[candidates] < _COLD_BELOW_C, 1, _WARM_CASE_WEIGHT)
    order = np.argsort(generator.exponential(size=len(candidates)) / weights)
    return np.sort(candidates[order[: int(fraction * _MAX_CASE_COUNT)]])


def _load_stations(
    shared: tuple[TrainingDataSource, Dataset, int, int, bool], station_indices: Sequence[int]
) -> list[tuple[Floats, OutlookCases | None]]:
    """Return each station's hourly weather, and its cases if it has any."""
    data_source, sample, start, now, ice_derived = shared
    cases_by_index, results = dict(sample.group_by_station()), []
    for index in station_indices:
        station_id, cases = data_source.stations[index].id, None
        signals = data_source.load_signals(station_id, start, now)
        if index in cases_by_index:
            treatments = data_source.treatments.get(station_id, ())
            cases = build_outlook_cases(signals, cases_by_index[index], treatments, ice_derived=ice_derived)
        results.append((average_hourly_weather(signals, start, (now - start) // HOUR + 1), cases))
    return results


def _run_stations(
    shared: tuple[Sequence[Station], int], tasks: Sequence[_StationTask]
) -> list[tuple[int, _StationResult]]:
    stations, start = shared
    return [(task.index, _run_station(stations[task.index], start, task)) for task in tasks]


def _run_station(station: Station, start: int, task: _StationTask) -> _StationResult:
    """Run the heat balance of a station's cases with their weather, with only its temperature, and without any."""
    cases, generator = task.cases, np.random.default_rng(task.index)
    weather = build_stand_in_weather(task.peer_weather, start, cases.timestamps, task.index)
    weather.values[task.is_archived] = task.archived_weather.values[task.is_archived]
    hour_counts = count_covered_hours(weather, cases.timestamps)
    weather.values[hour_counts == 0, WeatherVariable.AIR_TEMP_C] = 0  # these rows are run, but no hour of them counts
    is_covered = np.arange(LONG_HOUR_COUNT) < hour_counts[:, None]

    def run(series: WeatherSeries | None, site: SitePhysics = DEFAULT_SITE_PHYSICS) -> PhysicalForecast:
        is_estimated = np.zeros(len(cases.timestamps), dtype=bool)
        heat_balance = compute_heat_balance_series(station, site, cases.conditions, series)
        return sample_physical_forecast(heat_balance, cases.timestamps, is_estimated)

    def select_rows(physical: PhysicalForecast, is_usable: Mask, fraction: float) -> _HazardRows:
        hour_count = physical.hourly.shape[2]
        is_selected = is_usable[:, :hour_count] & (generator.random((len(is_usable), hour_count)) < fraction)
        features = build_hazard_features(physical, physical.hourly[Series.SURFACE_TEMP_C], cases.evidence)
        labels = cases.labels[..., :hour_count][:, is_selected]
        return _HazardRows(
            features[:, is_selected].T.astype(np.float16), labels.T, physical.has_precipitation[is_selected]
        )

    physical, air_only = run(weather), WeatherSeries(weather.starts, weather.values.copy())
    air_only.values[:, WeatherVariable.AIR_TEMP_C + 1 :] = np.nan
    fraction, without_weather = _MAX_HOURS_PER_CASE / LONG_HOUR_COUNT, run(None)
    hazard_rows = [
        select_rows(physical, is_covered, fraction),
        select_rows(run(air_only), is_covered, fraction / 4),
        select_rows(without_weather, np.ones_like(is_covered), 1),
    ]
    temp_c, half_width_c = physical.hourly[Series.SURFACE_TEMP_C], physical.half_width_c[:, HOURLY_LEAD_INDICES]
    observed_c = np.where(is_covered, cases.observed_temp_c, np.nan)
    current_site_c = np.where((cases.timestamps >= (station.renewed_at or 0))[:, None], observed_c, np.nan)
    evidence = measure_site_evidence(
        lambda site: run(weather, site).hourly[Series.SURFACE_TEMP_C], temp_c, half_width_c, current_site_c
    )
    normalised_errors = (abs(observed_c - temp_c) / half_width_c)[task.is_archived]
    wind_evidence = measure_wind_evidence(without_weather, cases.wind_excess, cases.observed_temp_c)
    return _StationResult(hazard_rows, evidence, normalised_errors, wind_evidence)


def _measure_experience(dataset: Dataset, station_count: int) -> float:
    """Return from 0 to 1, by the number of days on which roads turned slippery at more than a stray station."""
    has_onset = (dataset.event_labels[:, Event.SLIPPERY, _ONSET_LEAD_INDEX] == 1) & dataset.onset_eligible[
        :, Event.SLIPPERY
    ]
    station_days = np.unique(dataset.timestamps[has_onset] // DAY * station_count + dataset.station_indices[has_onset])
    station_counts = np.unique(station_days // station_count, return_counts=True)[1]
    return min(int((station_counts >= _MIN_ONSET_FRACTION * station_count).sum()) / _DAYS_FOR_FULL_EXPERIENCE, 1.0)


def _fit_hazard_weights(parts: Sequence[_HazardRows], experience: float) -> Floats:
    features, labels, has_precipitation = map(np.concatenate, zip(*parts, strict=True))
    weights = PRIOR_HAZARD_WEIGHTS.copy()
    for variant, variant_weights in enumerate(weights):
        rows = has_precipitation == variant
        variant_features = features[rows].astype(np.float32)
        for target_weights, target_labels in zip(variant_weights, labels[rows].T, strict=True):
            if not (target_labels == 1).any():
                # Sensors that have never reported the event may be unable to, so a clear road proves nothing.
                target_weights[_DAMP_INDEX] += target_weights[_UNPROVEN_INDEX]
                target_weights[_UNPROVEN_INDEX] = 0
            else:
                fitted = fit_logistic_weights(variant_features, target_labels, target_weights, _HAZARD_PRIOR_PRECISION)
                target_weights += experience * (fitted - target_weights)
    return weights


def _fit_interval_factors(normalised_errors: Floats, day_count: int) -> Floats:
    """Return the factor for each lead that gives the nominal coverage, shrunk toward 1 for a short archive."""
    log_factors, counts = np.zeros(LONG_HOUR_COUNT), (~np.isnan(normalised_errors)).sum(axis=0)
    if counts.any():
        quantiles = np.nanquantile(normalised_errors[:, counts > 0], _INTERVAL_COVERAGE, axis=0)
        log_factors[counts > 0] = np.log(np.clip(quantiles, 0.3, 4))
    smoothed = (log_factors * counts) @ _INTERVAL_SMOOTHING / (counts @ _INTERVAL_SMOOTHING + 1)
    return np.exp(smoothed * day_count / (day_count + _INTERVAL_PRIOR_DAYS)).astype(np.float32)
