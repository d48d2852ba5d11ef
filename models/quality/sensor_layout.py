"""The temperature sensors that have statistics, as one flat axis, with each one's paired sensor and peers."""

import numpy as np

from roadice.models.domain.arrays import Doubles, Indices, Mask
from roadice.models.quality.neighbour_statistics import AIR_COLUMN, TEMPERATURE_SENSORS

_FIRST_ROAD_COLUMN = 0  # the first road sensor represents its station's road


class SensorLayout:
    """Index arrays over the flat sensor axis.

    Parameters
    ----------
    is_present
        Shape [station, TEMPERATURE_SENSORS]: the sensors to include.
    peers
        Shape [station, peer], from `find_nearest_peers`.

    Attributes
    ----------
    station_indices, columns
        Shape [sensor]: each sensor's station, and its index in TEMPERATURE_SENSORS.
    is_road
        Shape [sensor].
    sensor_indices
        The index on the flat axis, by station index and quantity.
    """

    def __init__(self, is_present: Mask, peers: Indices) -> None:
        self.station_indices, self.columns = np.nonzero(is_present)
        self.is_road: Mask = self.columns < AIR_COLUMN
        cells = zip(self.station_indices.tolist(), self.columns.tolist(), strict=True)
        self.sensor_indices = {(row, TEMPERATURE_SENSORS[column]): index for index, (row, column) in enumerate(cells)}
        # An absent sensor has the index after the last one. The extra row serves the padding in `peers`.
        sensor_count = len(self.columns)
        index_table = np.full((len(is_present) + 1, len(TEMPERATURE_SENSORS)), sensor_count)
        index_table[self.station_indices, self.columns] = np.arange(sensor_count)
        peer_columns = np.where(self.is_road, _FIRST_ROAD_COLUMN, self.columns)
        paired_columns = np.where(self.columns == AIR_COLUMN, _FIRST_ROAD_COLUMN, AIR_COLUMN)
        self._peer_indices = index_table[peers[self.station_indices], peer_columns[:, None]]
        self._paired_indices = index_table[self.station_indices, paired_columns]

    def get_paired_values(self, values: Doubles) -> Doubles:
        """Look up each sensor's paired sensor in an array.

        Parameters
        ----------
        values
            Shape [sensor], in any unit.

        Returns
        -------
        Doubles
            Shape [sensor]. NaN for a sensor without a paired sensor.
        """
        return np.asarray(np.concatenate([values, [np.nan]])[self._paired_indices])

    def compute_shared_magnitude(self, values: Doubles) -> Doubles:
        """Compute the absolute value that at least two of each sensor's peers reach.

        Parameters
        ----------
        values
            Shape [sensor], in any unit. NaN counts as 0.

        Returns
        -------
        Doubles
            Shape [sensor], in the same unit.
        """
        magnitudes = np.concatenate([np.nan_to_num(np.abs(values)), [0]])
        return np.asarray(np.sort(magnitudes[self._peer_indices], axis=1)[:, -2])
