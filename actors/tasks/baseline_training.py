"""The Ray task that trains a baseline method."""

import logging
from collections.abc import Iterable
from dataclasses import replace
from functools import partial

from roadice.actors.tasks.cpu_priority import lower_cpu_priority
from roadice.actors.tasks.store_data import build_data_source
from roadice.cluster.logging_setup import start_worker_logging
from roadice.cluster.settings import Settings
from roadice.cluster.store.factory import get_shared_store
from roadice.cluster.store.interface import Store, Transaction, run_transaction
from roadice.cluster.tables.baselines import BASELINE_ASSIGNMENTS, BASELINE_MODELS, get_baseline_key
from roadice.cluster.tables.readings import load_readings
from roadice.models.baselines.fitted_model import BaselineModel
from roadice.models.baselines.methods import BaselineMethod
from roadice.models.domain.station import Station
from roadice.models.training.task_runners import SerialRunner

log = logging.getLogger(__name__)


def train_assigned_baselines(store: Store, method: BaselineMethod, station_ids: Iterable[str], now: int) -> None:
    """Train `method` for `station_ids` on the readings up to `now`, and store it where it is still assigned."""
    from roadice.models.baselines.training import train_baseline  # lazy, to keep the coordinator small

    data_source, requested_ids = build_data_source(store, partial(load_readings, store)), set(station_ids)
    station_indices = [index for index, station in enumerate(data_source.stations) if station.id in requested_ids]
    try:
        results = train_baseline(method, data_source, station_indices, now, SerialRunner())
    except (ArithmeticError, LookupError, ValueError) as error:  # a retry on the same readings would fail too
        log.exception("training %s failed", method)
        results = [f"training failed: {error}"] * len(station_indices)
    for index, result in zip(station_indices, results, strict=True):
        run_transaction(store, partial(_put_result, store, data_source.stations[index], method, now, result))


def _put_result(
    store: Store,
    station: Station,
    method: BaselineMethod,
    now: int,
    result: BaselineModel | str,
    transaction: Transaction,
) -> None:
    """Store a model or an error message. After an error the last model stays, unless the station was renewed."""
    assignments = BASELINE_ASSIGNMENTS.get(store, station.id, transaction) or {}
    if (previous := assignments.get(method)) is None:
        return
    if isinstance(result, BaselineModel):
        BASELINE_MODELS.put(transaction, get_baseline_key(method, station.id), result)
        updated = replace(previous, trained_at=now, note=result.summary)
    elif previous.renewed_at == station.renewed_at:
        updated = replace(previous, note=result)
    else:
        BASELINE_MODELS.put(transaction, get_baseline_key(method, station.id), None)
        updated = replace(previous, trained_at=None, note=result)
    BASELINE_ASSIGNMENTS.put(
        transaction,
        station.id,
        assignments | {method: replace(updated, attempted_at=now, renewed_at=station.renewed_at)},
    )


def run_baseline_training(settings: Settings, method: BaselineMethod, station_ids: list[str], now: int) -> None:
    """Call `train_assigned_baselines` in a Ray worker."""
    start_worker_logging("training")
    lower_cpu_priority(settings.training_nice)
    train_assigned_baselines(get_shared_store(settings.store_url), method, station_ids, now)
