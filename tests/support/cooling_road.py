"""Signals of a wet road that cools steadily, for tests of labels and of online correction."""

import numpy as np

from roadice.models.domain.arrays import HOUR, MINUTE
from roadice.models.domain.readings import Quantity, Readings, SurfaceState
from roadice.models.features.signals import derive_signals
from roadice.models.quality.checks import clean_readings

START = 472_000 * HOUR


def create_cooling_signals(ice_onset_min, duration_min=900):
    """Return readings every 15 minutes from START. The road begins at 3 °C and reaches 0 °C after 300 minutes."""
    minutes = np.arange(0, duration_min + 1, 15)
    states = np.where(minutes >= ice_onset_min, SurfaceState.ICE, SurfaceState.WET)
    columns = {Quantity.SURFACE_STATE: states, Quantity.SURFACE_TEMP_C: 3 - minutes / 100}
    return derive_signals(clean_readings(Readings.from_columns(START + MINUTE * minutes, columns)))
