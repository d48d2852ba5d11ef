"""Baseline methods ("second opinions" in the APIs): assignment to stations, predictions and scores."""

import math
from dataclasses import dataclass, replace

import numpy as np

from roadice.cluster.store.interface import Store, Transaction, run_transaction
from roadice.cluster.tables.baselines import (
    BASELINE_ASSIGNMENTS,
    BASELINE_HISTORIES,
    BASELINE_MODELS,
    BASELINE_PREDICTIONS,
    BaselineAssignment,
    get_baseline_key,
)
from roadice.cluster.tables.stations import STATIONS
from roadice.errors import PreconditionError
from roadice.gateway.services.station_registry import get_registered_station
from roadice.gateway.state.store_cache import StoreCache
from roadice.models.baselines.fitted_model import BASELINE_LEADS_MIN, OutputType, ProbabilityBand, classify_probability
from roadice.models.baselines.labels import ONSET_LEAD_INDEX
from roadice.models.baselines.methods import BaselineMethod
from roadice.models.domain.arrays import MINUTE, Floats


@dataclass(frozen=True)
class BaselineStep:
    """A method's prediction at one lead time. A value that the method does not predict is None."""

    lead_min: int
    surface_temp_c: float | None
    ice_probability: float | None


@dataclass(frozen=True)
class BaselineForecast:
    """A method's latest predictions. `minutes_to_ice` is conditional on ice within 2 hours."""

    issued_at: int
    steps: list[BaselineStep]
    minutes_to_ice: float | None
    band: ProbabilityBand | None


@dataclass(frozen=True)
class BaselineStatus:
    """A method that is attached to a station. `forecast` is None if it is untrained or its readings are stale."""

    method: BaselineMethod
    trained_at: int | None
    note: str
    forecast: BaselineForecast | None


@dataclass(frozen=True)
class BaselineScore:
    """A method's mean error, and that of the main forecast on the same cases (None at lead 0)."""

    method: BaselineMethod
    output_type: OutputType
    lead_min: int
    case_count: int
    error: float
    main_error: float | None


def attach_baseline(store: Store, station_id: str, method: BaselineMethod) -> None:
    """Attach `method` to a station, and request its training even if it is already attached."""

    def prepare_transaction(transaction: Transaction) -> None:
        get_registered_station(store, station_id, transaction)
        assignments = BASELINE_ASSIGNMENTS.get(store, station_id, transaction) or {}
        assignment = replace(assignments.get(method, BaselineAssignment(method)), attempted_at=None)
        BASELINE_ASSIGNMENTS.put(transaction, station_id, assignments | {method: assignment})

    run_transaction(store, prepare_transaction)


def detach_baseline(store: Store, station_id: str, method: BaselineMethod) -> None:
    """Detach `method` from a station, and delete its fitted model."""

    def prepare_transaction(transaction: Transaction) -> None:
        get_registered_station(store, station_id)
        assignments = BASELINE_ASSIGNMENTS.get(store, station_id, transaction) or {}
        if assignments.pop(method, None) is None:
            raise PreconditionError(f"{method} is not attached to station {station_id}")
        BASELINE_ASSIGNMENTS.put(transaction, station_id, assignments or None)
        BASELINE_MODELS.put(transaction, get_baseline_key(method, station_id), None)
        if not assignments:
            BASELINE_PREDICTIONS.put(transaction, station_id, None)
            BASELINE_HISTORIES.put(transaction, station_id, None)

    run_transaction(store, prepare_transaction)


def list_baselines(cache: StoreCache, station_id: str, stale_after_min: float) -> list[BaselineStatus]:
    """Return the methods attached to a station. Like the main forecast, their predictions expire with the readings."""
    latest = cache[BASELINE_PREDICTIONS].get(station_id)
    if latest and cache.get_current_time() - latest.observed_at > stale_after_min * MINUTE:
        latest = None
    statuses = []
    for method, assignment in sorted(cache[BASELINE_ASSIGNMENTS].get(station_id, {}).items()):
        forecast = None
        if latest and assignment.trained_at is not None and method in latest.predictions:
            forecast = _build_forecast(latest.predictions[method], latest.issued_at)
        statuses.append(BaselineStatus(method, assignment.trained_at, assignment.note, forecast))
    return statuses


def compute_baseline_scores(cache: StoreCache, station_id: str | None = None) -> list[BaselineScore]:
    """Return the scores at a station or, by default, over all the stations that have each method."""
    station_ids = {station_id} if station_id else cache[BASELINE_ASSIGNMENTS].keys() & cache[STATIONS].keys()
    totals: dict[BaselineMethod, Floats] = {}
    for scored_id in station_ids:
        if latest := cache[BASELINE_PREDICTIONS].get(scored_id):
            for method in latest.error_sums.keys() & cache[BASELINE_ASSIGNMENTS].get(scored_id, {}).keys():
                totals[method] = totals.get(method, 0) + latest.error_sums[method]
    scores = []
    for method, sums in sorted(totals.items()):
        for output_index, lead_index in np.argwhere(sums[0]).tolist():
            case_count, error_sum, main_error_sum = sums[:, output_index, lead_index].tolist()
            lead_min = BASELINE_LEADS_MIN[lead_index]
            main_error = main_error_sum / case_count if lead_min else None
            scores.append(
                BaselineScore(
                    method, OutputType(output_index), lead_min, int(case_count), error_sum / case_count, main_error
                )
            )
    return scores


def _build_forecast(predictions: Floats, issued_at: int) -> BaselineForecast:
    temps_c, probabilities, minutes_to_ice = (
        [None if math.isnan(value) else value for value in row] for row in predictions.tolist()
    )
    steps = [
        BaselineStep(lead_min, temp_c, probability)
        for lead_min, temp_c, probability in zip(BASELINE_LEADS_MIN, temps_c, probabilities, strict=True)
        if (temp_c, probability) != (None, None)
    ]
    current_band = None if probabilities[0] is None else classify_probability(probabilities[0])
    return BaselineForecast(issued_at, steps, minutes_to_ice[ONSET_LEAD_INDEX], current_band)
