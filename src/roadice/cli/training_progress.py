"""Wait for a training run, and describe its state."""

import time

from roadice.cli.output import format_enum, show_progress
from roadice.client import Client
from roadice.errors import RoadiceError, UnavailableError
from roadice.protos.training_pb2 import TrainingRun

_POLL_INTERVAL_S = 0.2
_COORDINATOR_TIMEOUT_S = 180


def wait_for_training(client: Client, run: TrainingRun) -> TrainingRun:
    """Show the progress of `run`, and return its final state.

    Raise `RoadiceError` if it fails, and `UnavailableError` if the coordinator's heartbeat stops.
    """
    deadline = time.monotonic() + _COORDINATOR_TIMEOUT_S
    with show_progress("Training") as report_progress:
        while run.state in (run.STATE_QUEUED, run.STATE_RUNNING):
            report_progress(run.steps_done, run.steps, run.step)
            time.sleep(_POLL_INTERVAL_S)
            if time.monotonic() > deadline and client.status().coordinator_age_s > _COORDINATOR_TIMEOUT_S:
                raise UnavailableError(f"the fleet is not running; run {run.number} stays queued until it starts")
            run = client.training(run.number)
    if run.state == run.STATE_FAILED:
        raise RoadiceError(describe_training_run(run))
    return run


def describe_training_run(run: TrainingRun) -> str:
    """Return one line with the state or the result of `run`."""
    title = f"Training run {run.number}"
    if run.state != run.STATE_SUCCEEDED:
        detail = run.message or (run.step and f"{run.step}, {run.steps_done} of {run.steps}")
        return ": ".join(filter(None, [title, format_enum(run.State, run.state), detail]))
    title += f" took {run.finished_at.seconds - run.started_at.seconds} s"
    if not run.HasField("model_version"):
        return f"{title}: {run.message}"
    usage = "now current" if run.promoted else "stored, but not in use"
    return f"{title}. Model {run.model_version} was {run.message}. It is {usage}."
