import numpy as np

from roadice.gateway.state.sensor_activity import list_sensor_activity
from roadice.models.domain.arrays import MINUTE
from roadice.models.domain.readings import Quantity, Readings


def test_each_sensor_is_due_after_its_own_interval():
    minutes = np.arange(0, 3000, 10)
    columns = {
        Quantity.SURFACE_TEMP_C: 1.0,
        Quantity.AIR_TEMP_C: np.where(minutes <= 100, 1.0, np.nan),
        Quantity.PRESSURE_HPA: np.where(minutes % 60 == 0, 1000.0, np.nan),
    }
    sensors = list_sensor_activity(Readings.from_columns(minutes * MINUTE, columns))
    assert {sensor.quantity: (sensor.last_at // MINUTE, sensor.due_by // MINUTE) for sensor in sensors} == {
        Quantity.SURFACE_TEMP_C: (2990, 3020),
        Quantity.AIR_TEMP_C: (100, 130),
        Quantity.PRESSURE_HPA: (2940, 3020),
    }
