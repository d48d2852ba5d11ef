"""Training runs. Any process may queue one, and the coordinator executes them in order."""

import time
from dataclasses import dataclass, replace
from enum import StrEnum

from roadice.cluster.store.interface import Store, Transaction, run_transaction
from roadice.cluster.store.json_codec import declare_record
from roadice.cluster.store.table import create_json_table
from roadice.errors import PreconditionError
from roadice.models.training.schedule import TrainingTask

LAST_RUN_KEY = "number"


class RunState(StrEnum):
    """The lifecycle of a training run. The values are stored."""

    QUEUED = "queued"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    FAILED = "failed"


@dataclass(frozen=True)
class TrainingRun:
    """The request, progress and result of one training task."""

    number: int
    task: TrainingTask
    as_of: int  # the end of the training data, by the fleet's clock
    state: RunState = RunState.QUEUED
    history_s: int = 0  # the total history of all stations, from which the schedule detects growth
    started_at: float | None = None  # wall-clock time
    finished_at: float | None = None
    step: str = ""
    completed_step_count: int = 0
    step_count: int = 0
    version: int | None = None  # of the resulting model
    promoted: bool = False
    message: str = ""
    unusable_version: int = 0  # the current model version when the run started, if it could not be loaded

    @property
    def is_active(self) -> bool:
        return self.state in (RunState.QUEUED, RunState.RUNNING)


declare_record(
    TrainingRun,
    number="number",
    task="task",
    as_of="as_of",
    state="state",
    history_s="history_s",
    started_at="started_at",
    finished_at="finished_at",
    step="step",
    completed_step_count="steps_done",
    step_count="steps",
    version="version",
    promoted="promoted",
    message="message",
    unusable_version="unusable_version",
)

TRAINING_RUNS = create_json_table("run", TrainingRun)
LAST_RUN_NUMBER = create_json_table("last-run", int, is_counter=True)


def queue_run(store: Store, task: TrainingTask, now: int) -> TrainingRun:
    """Queue a run and return it. If the last run has the same `task` and is still active, return that instead."""

    def add_run(transaction: Transaction) -> TrainingRun:
        number = LAST_RUN_NUMBER.get(store, LAST_RUN_KEY, transaction) or 0
        last_run = TRAINING_RUNS.get(store, str(number))
        if last_run and last_run.is_active and last_run.task is task:
            return last_run
        run = TrainingRun(number + 1, task, now)
        LAST_RUN_NUMBER.put(transaction, LAST_RUN_KEY, run.number)
        TRAINING_RUNS.put(transaction, str(run.number), run)
        return run

    return run_transaction(store, add_run)


def cancel_run(store: Store, number: int) -> TrainingRun:
    """Mark an active run as failed, and return it. Its task can then store no result, and the coordinator kills it.

    Args:
        store: The store.
        number: The run's number, or 0 for the earliest active run.

    Raises:
        PreconditionError: There is no such active run.
    """

    def put_cancelled_run(transaction: Transaction) -> TrainingRun:
        active_numbers = (run.number for run in TRAINING_RUNS.get_all(store).values() if run.is_active)
        run = TRAINING_RUNS.get(store, str(number or min(active_numbers, default=0)), transaction)
        if run is None or not run.is_active:
            subject = f"training run {number} is not" if number else "no training run is"
            raise PreconditionError(f"{subject} queued or running")
        run = replace(run, state=RunState.FAILED, finished_at=time.time(), step="", message="cancelled")
        TRAINING_RUNS.put(transaction, str(run.number), run)
        return run

    return run_transaction(store, put_cancelled_run)
