import pytest

from roadice.models.domain.arrays import DAY, HOUR
from roadice.models.training.schedule import (
    BASELINE_RETRY_INTERVAL_S,
    RetrainingAttempt,
    TrainingTask,
    get_due_task,
    is_retraining_due,
)

HISTORY_S = 100 * DAY
SUCCEEDED = RetrainingAttempt(as_of=0, history_s=HISTORY_S)
FAILED = RetrainingAttempt(as_of=0, failed=True, history_s=HISTORY_S)


@pytest.mark.parametrize(
    ("last_attempt", "last_run_as_of", "now", "history_s", "has_model", "expected"),
    [
        pytest.param(None, None, 0, HOUR, False, None, id="insufficient history"),
        pytest.param(None, None, 0, HISTORY_S, False, TrainingTask.RETRAIN, id="first run"),
        pytest.param(SUCCEEDED, 0, DAY - 1, HISTORY_S, True, None, id="before daily adaptation"),
        pytest.param(SUCCEEDED, 0, DAY, HISTORY_S, True, TrainingTask.ADAPT, id="daily adaptation"),
        pytest.param(SUCCEEDED, 0, DAY, HISTORY_S, False, TrainingTask.RETRAIN, id="daily without a model"),
        pytest.param(SUCCEEDED, 0, 1, 2 * HISTORY_S, True, TrainingTask.RETRAIN, id="history has doubled"),
        pytest.param(SUCCEEDED, DAY, DAY + HOUR, HISTORY_S, True, None, id="recently adapted"),
        pytest.param(SUCCEEDED, DAY, 7 * DAY, HISTORY_S, True, TrainingTask.RETRAIN, id="regular interval"),
        pytest.param(FAILED, 0, HOUR - 1, HISTORY_S, True, None, id="before retry"),
        pytest.param(FAILED, 0, HOUR, HISTORY_S, True, TrainingTask.RETRAIN, id="retry"),
    ],
)
def test_due_task(last_attempt, last_run_as_of, now, history_s, has_model, expected):
    state = {"has_model": has_model, "history_s": history_s}
    assert get_due_task(last_attempt, last_run_as_of, now, retrain_days=7, **state) is expected
    assert get_due_task(last_attempt, last_run_as_of, now, retrain_days=0, **state) is None


def test_unusable_model_is_retrained_immediately_and_then_daily():
    state = {"retrain_days": 7, "has_model": False, "history_s": HISTORY_S, "unusable_version": 1}
    assert is_retraining_due(SUCCEEDED, 1, **state)
    not_promoted = RetrainingAttempt(as_of=1, history_s=HISTORY_S, unusable_version=1)
    assert not is_retraining_due(not_promoted, 2, **state)
    assert is_retraining_due(not_promoted, 1 + DAY, **state)


@pytest.mark.parametrize(("failed", "interval_s"), [(False, 7 * DAY), (True, BASELINE_RETRY_INTERVAL_S)])
def test_schedule_without_history_uses_only_intervals(failed, interval_s):
    attempt = RetrainingAttempt(as_of=0, failed=failed)
    options = {"retrain_days": 7, "retry_interval_s": BASELINE_RETRY_INTERVAL_S}
    assert not is_retraining_due(attempt, interval_s - 1, **options)
    assert is_retraining_due(attempt, interval_s, **options)
