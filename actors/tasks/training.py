"""Executes one training run. Its results are committed in one transaction, so a failed run changes nothing."""

import time
from dataclasses import replace
from functools import partial

from roadice.actors.tasks.cpu_priority import lower_cpu_priority
from roadice.actors.tasks.ray_runner import RayRunner
from roadice.actors.tasks.store_data import build_data_source
from roadice.cluster.logging_setup import start_worker_logging
from roadice.cluster.settings import Settings
from roadice.cluster.store.factory import get_shared_store
from roadice.cluster.store.interface import Transaction, run_transaction
from roadice.cluster.tables.imports.outdated import is_model_outdated
from roadice.cluster.tables.model_registry import (
    CURRENT_VERSION,
    SITE_ASSIGNMENTS,
    VERSION_KEY,
    SiteAssignment,
    add_version,
    get_current_version,
    get_next_version,
    load_candidate_model,
    load_serving_model,
    put_version,
)
from roadice.cluster.tables.readings import load_readings
from roadice.cluster.tables.record.recording_store import RecordingStore
from roadice.cluster.tables.training_runs import TRAINING_RUNS, RunState, TrainingRun
from roadice.cluster.tables.weather.runs import load_runs
from roadice.models.domain.readings import Readings
from roadice.models.domain.weather import WeatherRun
from roadice.models.training.fine_tuning import adapt_site_parameters
from roadice.models.training.pipeline import train_model
from roadice.models.training.promotion import reevaluate_candidate
from roadice.models.training.schedule import TrainingTask

PROGRESS_INTERVAL_S = 0.5


def execute_training_run(settings: Settings, run: TrainingRun) -> None:
    """Execute `run` in this Ray worker, and mark it as succeeded."""
    start_worker_logging("training")
    lower_cpu_priority(settings.training_nice)
    job = _TrainingJob(settings, run)
    if run.task is TrainingTask.RETRAIN:
        job.retrain_model()
    elif not job.promote_candidate():
        job.adapt_stations()


def _load_readings(store_url: str, station_id: str, start: int, end: int) -> Readings:
    """Load readings through the calling process's connection, since a connection cannot be sent to a subtask."""
    return load_readings(get_shared_store(store_url), station_id, start, end)


def _load_weather(store_url: str, start: int, end: int) -> list[WeatherRun]:
    return load_runs(get_shared_store(store_url), start, end)


class _TrainingJob:
    """A run, and the state of the store when it started."""

    def __init__(self, settings: Settings, run: TrainingRun) -> None:
        self._settings, self._run = settings, run
        self._store = store = RecordingStore(get_shared_store(settings.store_url), is_simulation=settings.is_simulation)
        self._data_source = build_data_source(
            store, partial(_load_readings, settings.store_url), partial(_load_weather, settings.store_url)
        )
        self._stations = {station.id: station for station in self._data_source.stations}
        self._version = get_current_version(store)
        self._model = load_serving_model(store, self._stations)
        self._runner = RayRunner(settings, self._report_progress)
        self._reported_step, self._reported_at = "", 0.0

    def retrain_model(self) -> None:
        """Train and store a new version. Promote it if it wins and the current version is still the same."""
        store, effort = self._store, self._settings.training_effort
        # A model that was trained on readings which have since been undone is not compared with the candidate.
        is_outdated = is_model_outdated(store, self._version)
        decision = train_model(
            self._data_source,
            self._run.as_of,
            None if is_outdated else self._model,
            get_next_version(store),
            self._runner,
            effort,
        )

        def put_result(transaction: Transaction) -> None:
            run = self._get_active_run(transaction)
            if is_outdated and not decision.promoted and get_current_version(store, transaction) == self._version:
                CURRENT_VERSION.put(transaction, VERSION_KEY, 0)
            if decision.model is None:
                return self._put_succeeded_run(transaction, replace(run, message=decision.reason))
            promote, reason = decision.promoted, decision.reason
            if get_current_version(store, transaction) != self._version:
                promote, reason = False, "not promoted: another version was made current while it trained"
            version = add_version(store, transaction, decision.model, self._stations, reason, promote=promote)
            return self._put_succeeded_run(
                transaction, replace(run, version=version.number, promoted=promote, message=reason)
            )

        run_transaction(store, put_result)

    def promote_candidate(self) -> bool:
        """Re-evaluate the latest version if it was never promoted, and return whether it has been promoted now."""
        store, candidate = self._store, load_candidate_model(self._store)
        if candidate and is_model_outdated(store, candidate.version):
            return False
        decision = candidate and reevaluate_candidate(
            self._data_source, self._run.as_of, candidate, self._model, self._runner
        )
        if not (decision and decision.model):
            return False
        model, reason = decision.model, decision.reason

        def put_result(transaction: Transaction) -> bool:
            run = self._get_active_run(transaction)
            if get_current_version(store, transaction) != self._version:
                return False
            put_version(store, transaction, model, self._stations, reason, promote=True)
            self._put_succeeded_run(transaction, replace(run, version=model.version, promoted=True, message=reason))
            return True

        return run_transaction(store, put_result)

    def adapt_stations(self) -> None:
        """Fine-tune site parameters, and store them if the current version is still the same."""
        adapted = (
            adapt_site_parameters(self._data_source, self._run.as_of, self._model, self._runner) if self._model else {}
        )

        def put_result(transaction: Transaction) -> None:
            run = self._get_active_run(transaction)
            applicable = adapted if get_current_version(self._store, transaction) == self._version else {}
            for station_id, parameters in applicable.items():
                SITE_ASSIGNMENTS.put(
                    transaction,
                    station_id,
                    SiteAssignment(self._version, self._stations[station_id].renewed_at, parameters.to_bytes()),
                )
            self._put_succeeded_run(transaction, replace(run, message=f"adapted {len(applicable)} stations"))

        run_transaction(self._store, put_result)

    def _report_progress(self, step: str, completed_count: int, step_count: int) -> None:
        def put_progress(transaction: Transaction) -> None:
            run = replace(
                self._get_active_run(transaction),
                step=step,
                completed_step_count=completed_count,
                step_count=step_count,
            )
            TRAINING_RUNS.put(transaction, str(run.number), run)

        if step != self._reported_step or time.monotonic() - self._reported_at > PROGRESS_INTERVAL_S:
            self._reported_step, self._reported_at = step, time.monotonic()
            run_transaction(self._store, put_progress)

    def _get_active_run(self, transaction: Transaction) -> TrainingRun:
        """Return the stored run, or raise RuntimeError if it has ended: Ray may execute a task twice."""
        run = TRAINING_RUNS.get(self._store, str(self._run.number), transaction)
        if run is None or not run.is_active:
            raise RuntimeError(f"training run {self._run.number} has already ended")
        return run

    @staticmethod
    def _put_succeeded_run(transaction: Transaction, run: TrainingRun) -> None:
        TRAINING_RUNS.put(
            transaction, str(run.number), replace(run, state=RunState.SUCCEEDED, finished_at=time.time(), step="")
        )
