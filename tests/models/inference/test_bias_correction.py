from dataclasses import replace

import numpy as np
import pytest

from roadice.models.domain.arrays import HOUR
from roadice.models.domain.forecast import Event
from roadice.models.domain.horizon import DEFAULT_HORIZON
from roadice.models.domain.readings import Quantity, Readings
from roadice.models.domain.station import Station
from roadice.models.features.signals import derive_signals
from roadice.models.inference.bias_correction import PastForecasts, compute_recent_errors
from roadice.models.quality.checks import clean_readings

STATION = Station("a", 55, 24)
NOW = 473_700 * HOUR
ISSUE_TIMES = NOW - HOUR * np.arange(48, 0, -1)


def compute_shift_c(station=STATION, raw_probability=0.1, is_measured=True):
    """Return the shift at each lead after two days of forecasts of 4 °C for a road at about 5 °C."""
    times = np.arange(ISSUE_TIMES[0], NOW + 1, HOUR // 4)
    readings = Readings.from_columns(times, {Quantity.SURFACE_TEMP_C: 5 + 0.1 * (np.arange(len(times)) % 2)})
    trajectory_c = np.tile(np.float32([[4], [1], [1]]), (len(ISSUE_TIMES), 1, len(DEFAULT_HORIZON)))
    probabilities = np.full((len(ISSUE_TIMES), len(Event)), raw_probability, dtype=np.float32)
    forecasts = PastForecasts(ISSUE_TIMES, trajectory_c, probabilities, np.full(len(ISSUE_TIMES), is_measured))
    signals = derive_signals(clean_readings(readings))
    return compute_recent_errors(station, signals, forecasts, np.array([NOW // HOUR]), (), False).temperature[0, 0]


def test_cold_bias_gives_a_shrunk_warm_shift():
    shift_c = compute_shift_c()
    assert ((shift_c > 0) & (shift_c < 1)).all()


@pytest.mark.parametrize(
    "arguments",
    [{"raw_probability": np.nan}, {"is_measured": False}, {"station": replace(STATION, renewed_at=NOW)}],
    ids=["fallback", "estimated", "before renewal"],
)
def test_unusable_forecasts_give_no_shift(arguments):
    assert not compute_shift_c(**arguments).any()
