"""When each of a station's sensors last reported, and when it becomes overdue."""

from typing import NamedTuple

import numpy as np

from roadice.models.domain.arrays import DAY, HOUR, MINUTE
from roadice.models.domain.readings import Quantity, Readings

SENSOR_WINDOW_S = 30 * DAY  # a sensor that has been silent for longer counts as removed
RECENT_VALUE_COUNT = 50
GRACE_S = 20 * MINUTE  # for transmission and polling


class SensorActivity(NamedTuple):
    quantity: Quantity
    last_at: int
    due_by: int


def list_sensor_activity(readings: Readings) -> list[SensorActivity]:
    """Return each sensor with a value in `readings`. Its next is due after its median interval plus GRACE_S."""
    sensors = []
    for quantity in Quantity:
        times = readings.times[~np.isnan(readings.values[:, quantity])][-RECENT_VALUE_COUNT:]
        if len(times):
            interval_s = int(np.median(np.diff(times))) if len(times) > 1 else HOUR
            sensors.append(SensorActivity(quantity, int(times[-1]), int(times[-1]) + interval_s + GRACE_S))
    return sensors
