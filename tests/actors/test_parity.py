"""The backtest's scores are valid for the fleet only if both produce the same forecasts."""

import numpy as np
import pytest

from roadice.cluster.tables.forecasts import load_hourly_forecasts
from roadice.models.domain.forecast import Event
from roadice.models.evaluation.backtest import run_backtest
from roadice.models.scorecard import SCORED_LEAD_INDICES
from roadice.models.training.data_source import InMemoryLoader, TrainingDataSource
from roadice.models.training.task_runners import SerialRunner
from tests.actors.conftest import REPLAY_DURATION_S

COLUMNS = [
    "surface_temp_p10_c",
    "surface_temp_c",
    "surface_temp_p90_c",
    *(f"p_{event.name.lower()}" for event in Event),
]


@pytest.mark.slow
def test_replay_through_real_actors_matches_the_backtest(fleet):
    """The backtest receives only the readings. It detects faults and trains its model independently."""
    network, effort = fleet.network, fleet.service.gateway.settings.training_effort
    start, end = network.start_time, network.start_time + REPLAY_DURATION_S
    result = run_backtest(
        TrainingDataSource(network.stations, InMemoryLoader(network.readings)),
        start,
        end,
        SerialRunner(),
        effort=effort,
    )
    assert result.data_source.outages["SIM03"]

    for station in network.stations:
        expected = result.table[result.table.station_id == station.id]
        history = [
            forecast
            for forecast in load_hourly_forecasts(fleet.store, station.id, start, end - 1)
            if forecast.surface_now_c is not None
        ]
        assert [forecast.issued_at for forecast in history] == [
            int(hour.timestamp()) for hour in expected.issued_at.unique()
        ]
        assert len(history) >= 5
        assert {(forecast.model_version, forecast.basis) for forecast in history} == {
            *zip(expected.model_version, expected.basis, strict=True)
        }
        actual = np.concatenate(
            [
                np.concatenate([forecast.surface_temp_c, forecast.probability])[:, SCORED_LEAD_INDICES].T
                for forecast in history
            ]
        )
        np.testing.assert_allclose(actual, expected[COLUMNS], atol=2e-3, err_msg=station.id)
