from dataclasses import replace

import numpy as np
import pytest

from roadice.models.domain.arrays import HOUR
from roadice.models.planning.dosing.conditions import NOT_DUE
from roadice.models.planning.section_input import select_hourly_forecast
from roadice.models.roads.forecasting import compute_section_forecasts
from roadice.models.roads.network import Road
from roadice.models.roads.sectioning import build_section_table
from tests.support.gateway import NOW
from tests.support.hourly import LONG_HORIZON, create_long_forecast
from tests.support.roads import create_line, create_station


def select_forecast(leads_h, probabilities, elapsed_hours=0):
    """Return the plan's input for one section, whose cumulative probability is linear between the given points."""
    stations = [create_station(0.5)]
    probability = np.float32([np.interp(LONG_HORIZON.lead_array_min / 60, leads_h, probabilities)] * 3)
    forecast = replace(create_long_forecast("km0.5"), probability=probability)
    table = build_section_table([Road("A1", (create_line(0, 1),), ())], stations)
    sections = compute_section_forecasts(table, stations, {"km0.5": forecast}, NOW)
    return select_hourly_forecast(sections, NOW + elapsed_hours * HOUR, 0.2)


@pytest.mark.parametrize(
    ("leads_h", "probabilities", "expected_hours"),
    [
        pytest.param([0, 9], [0, 0.21], (4, 8), id="steady rise"),
        pytest.param([0, 10, 19], [0, 0, 0.21], (14, 18), id="after the levels' window"),
        pytest.param([0, 30, 39], [0, 0, 0.21], (34, 38), id="second night"),
        pytest.param([0, 6, 7], [0, 0, 0.9], (6, 6), id="sudden onset"),
        pytest.param([0, 48], [0, 0.45], (NOT_DUE, NOT_DUE), id="below the threshold in every window"),
        pytest.param([0, 4, 26, 35], [0, 0.15, 0.15, 0.33], (30, 34), id="earlier night below the threshold"),
    ],
)
def test_protection_starts_at_half_the_threshold_within_a_window(leads_h, probabilities, expected_hours):
    forecast = select_forecast(leads_h, probabilities)
    assert (*forecast.protection_hour, *forecast.level_hour) == expected_hours


def test_hours_count_from_the_current_hour():
    forecast = select_forecast([0, 10, 19], [0, 0, 0.21], elapsed_hours=1)
    assert (*forecast.protection_hour, *forecast.level_hour) == (13, 17)
