from dataclasses import replace

import pytest

from roadice.models.domain.arrays import DAY, HOUR
from roadice.models.evaluation.baseline_backtest import run_baseline_backtest
from roadice.models.training.schedule import BASELINE_RETRY_INTERVAL_S
from roadice.models.training.task_runners import SerialRunner


@pytest.mark.slow
def test_failed_baseline_training_is_retried_before_the_regular_interval(simulated_network, simulated_data_source):
    station, end = simulated_network.stations[0], simulated_network.start_time
    start, data_source = end - DAY, replace(simulated_data_source, stations=[station])
    table = run_baseline_backtest("forest", data_source, start, end, SerialRunner(), new_stations=[station.id]).table
    delay_s = table.issued_at.min().timestamp() - start
    assert delay_s > 0
    assert delay_s % BASELINE_RETRY_INTERVAL_S == 0
    assert table.issued_at.max().timestamp() == end - HOUR
