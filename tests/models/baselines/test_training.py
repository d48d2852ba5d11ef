from dataclasses import replace

import pytest

from roadice.models.baselines.methods import BaselineMethod
from roadice.models.baselines.training import train_baseline
from roadice.models.domain.arrays import HOUR
from roadice.models.training.task_runners import SerialRunner

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("method", BaselineMethod)
def test_insufficient_data_returns_the_reason(method, data_source, baseline_network):
    first_reading_time = int(baseline_network.readings["SIM01"].times[0])
    [reason] = train_baseline(method, data_source, [0], first_reading_time + 2 * HOUR, SerialRunner())
    assert reason.startswith("training needs ")


def test_readings_before_a_renewal_are_excluded(data_source, start_time):
    renewed = replace(data_source, stations=[replace(data_source.stations[0], renewed_at=start_time - HOUR)])
    [reason] = train_baseline(BaselineMethod.FOREST, renewed, [0], start_time, SerialRunner())
    assert reason.startswith("training needs 48 readings")
