from dataclasses import replace

import numpy as np

from roadice.models.domain.arrays import HOUR, MINUTE
from roadice.models.domain.horizon import DEFAULT_HORIZON
from roadice.models.inference.forecast_history import FORECAST_HISTORY_S, ForecastHistory
from tests.support.gateway import NOW, create_step_forecast


def get_filled_rows(history):
    return history.rows[history.rows["issued_at"] > 0]


def test_only_the_first_forecast_of_an_hour_is_stored():
    first, later = create_step_forecast("a"), create_step_forecast("a", 60, NOW + 15 * MINUTE)
    history = ForecastHistory([first, later])
    assert (history.contains_forecast(first), history.contains_forecast(later)) == (True, False)


def test_reissued_forecast_replaces_the_stored_one():
    history, reissued = ForecastHistory([create_step_forecast("a")]), create_step_forecast("a", 15)
    history.add_forecast(reissued)
    [row] = get_filled_rows(history)
    np.testing.assert_array_equal(row["probability"], reissued.probability)


def test_history_covers_exactly_the_correction_window():
    issue_times = range(NOW - 2 * FORECAST_HISTORY_S, NOW + 1, HOUR)
    history = ForecastHistory(create_step_forecast("a", issued_at=issued_at) for issued_at in issue_times)
    assert sorted(history.rows["issued_at"]) == list(range(NOW - FORECAST_HISTORY_S, NOW + 1, HOUR))


def test_first_12_hours_of_a_longer_forecast_are_stored():
    forecast, horizon = create_step_forecast("a", 60), DEFAULT_HORIZON.extend_hourly(48 * 60)
    padding = [(0, 0), (0, len(horizon) - len(DEFAULT_HORIZON))]
    longer = replace(
        forecast,
        surface_temp_c=np.pad(forecast.surface_temp_c, padding),
        probability=np.pad(forecast.probability, padding),
        correction=np.pad(forecast.correction, padding),
        horizon=horizon,
    )
    [row] = get_filled_rows(ForecastHistory([longer]))
    np.testing.assert_array_equal(row["probability"], forecast.probability)
