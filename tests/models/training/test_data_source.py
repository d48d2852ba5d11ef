import numpy as np

from roadice.models.domain.readings import Quantity, Readings
from roadice.models.training.data_source import InMemoryLoader, ThinningLoader


def load_thinned(interval_s):
    """Return two hours of readings from two sensors that report alternately, thinned in the first hour."""
    times = np.arange(0, 7200, interval_s)
    is_even = np.arange(len(times)) % 2 == 0
    columns = {Quantity.SURFACE_TEMP_C: np.where(is_even, 1, np.nan), Quantity.AIR_TEMP_C: np.where(is_even, np.nan, 2)}
    loader = InMemoryLoader({"S": Readings.from_columns(times, columns)})
    return ThinningLoader(loader, before=3600)("S", 0, 7200).times.tolist()


def test_thinning_keeps_each_sensor_and_every_recent_reading():
    expected_old = [start + offset for start in range(0, 3600, 600) for offset in (0, 60)]
    assert load_thinned(60) == [*expected_old, *range(3600, 7200, 60)]


def test_readings_every_five_minutes_are_not_thinned():
    assert load_thinned(300) == list(range(0, 7200, 300))
