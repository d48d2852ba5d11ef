"""The retraining schedule, shared by the fleet, the baselines and the backtests."""

from dataclasses import dataclass
from enum import StrEnum

from roadice.models.domain.arrays import DAY, HOUR

RETRY_INTERVAL_S = HOUR
BASELINE_RETRY_INTERVAL_S = 6 * HOUR  # a baseline usually fails for lack of readings, which accumulate slowly
ADAPTATION_INTERVAL_S = DAY
NO_MODEL_INTERVAL_S = DAY
MIN_HISTORY_S = DAY


class TrainingTask(StrEnum):
    """The kinds of training run. The values are stored."""

    RETRAIN = "retrain"  # train a new version of the global model
    ADAPT = "adapt"  # re-evaluate the candidate model, and fine-tune the site parameters of new stations


@dataclass(frozen=True)
class RetrainingAttempt:
    """What the schedule needs to know of a finished retraining.

    Attributes
    ----------
    as_of : int
        The end of its data. [s since the epoch]
    failed : bool
        Whether it ended in an error. Training a model that is not promoted is no failure.
    history_s : int
        The `history_s` of `is_retraining_due` when it started. [s]
    unusable_version : int
        The `unusable_version` of `is_retraining_due` when it started.
    """

    as_of: int
    failed: bool = False
    history_s: int = 0
    unusable_version: int = 0


def is_retraining_due(
    last_attempt: RetrainingAttempt | None,
    now: int,
    *,
    retrain_days: float,
    has_model: bool = True,
    history_s: int | None = None,
    unusable_version: int = 0,
    retry_interval_s: int = RETRY_INTERVAL_S,
) -> bool:
    """Return whether a model should be retrained now.

    Retraining is due every `retrain_days`, daily while there is no model, and `retry_interval_s` after a failure.
    It is due immediately if there has been no attempt, if the current model has become unusable, or if the history
    has doubled, as it does in a new network or after an import.

    Parameters
    ----------
    last_attempt : RetrainingAttempt or None
        The most recent retraining, if any.
    now : int
        The current time. [s since the epoch]
    retrain_days : float
        The regular interval; 0 disables scheduled training. [days]
    has_model : bool
        Whether a trained model is serving.
    history_s : int, optional
        The time from first to last reading, summed over the stations that have a position. Below `MIN_HISTORY_S`
        nothing is due. None disables the rules on history. [s]
    unusable_version : int
        The current model version if this release cannot load it, and otherwise 0.
    retry_interval_s : int
        The interval after a failed attempt. [s]

    Returns
    -------
    bool
    """
    if not retrain_days or (history_s is not None and history_s < MIN_HISTORY_S):
        return False
    if last_attempt is None:
        return True
    if unusable_version and last_attempt.unusable_version != unusable_version:
        return True
    if history_s is not None and history_s >= 2 * last_attempt.history_s:
        return True
    regular_interval_s = retrain_days * DAY if has_model else NO_MODEL_INTERVAL_S
    return now - last_attempt.as_of >= (retry_interval_s if last_attempt.failed else regular_interval_s)


def get_due_task(
    last_attempt: RetrainingAttempt | None,
    last_run_as_of: int | None,
    now: int,
    *,
    retrain_days: float,
    has_model: bool,
    history_s: int,
    unusable_version: int = 0,
) -> TrainingTask | None:
    """Return the training task that is due for the global model: retraining, or else the daily adaptation.

    Parameters
    ----------
    last_attempt : RetrainingAttempt or None
        The most recent retraining, if any.
    last_run_as_of : int or None
        The end of the data of the most recent run of either task, if any. [s since the epoch]
    now, retrain_days, has_model, history_s, unusable_version
        As in `is_retraining_due`.

    Returns
    -------
    TrainingTask or None
        None if nothing is due.
    """
    if is_retraining_due(
        last_attempt,
        now,
        retrain_days=retrain_days,
        has_model=has_model,
        history_s=history_s,
        unusable_version=unusable_version,
    ):
        return TrainingTask.RETRAIN
    can_adapt = has_model and retrain_days > 0 and history_s >= MIN_HISTORY_S
    if can_adapt and last_run_as_of is not None and now - last_run_as_of >= ADAPTATION_INTERVAL_S:
        return TrainingTask.ADAPT
    return None
