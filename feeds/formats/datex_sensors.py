"""Sensor numbers from the `index` attributes of a DATEX II site.

An index identifies one measurement of a site permanently, but its value is arbitrary. A road sensor's number is
the rank of its index among the site's road sensors, including those that currently send no value.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from roadice.feeds.limits import MAX_ROAD_SENSORS
from roadice.feeds.parsing.code_lists import PRECIP_WORDS, STATE_WORDS, rank_hazard
from roadice.feeds.parsing.numbers import parse_number
from roadice.feeds.parsing.text import normalise_key

_TEMPERATURE_TAG, _STATE_TAG = "roadSurfaceTemperature", "weatherRelatedRoadConditionType"
_ROAD_VALUE_TYPE = "roadsurfaceconditioninformation"
_WORDS_BY_TAG: dict[str, Mapping[str, int | None]] = {_STATE_TAG: STATE_WORDS, "precipitationType": PRECIP_WORDS}
# 1 if a higher value is more hazardous, -1 if a lower one is.
_HAZARD_SIGNS = {
    _TEMPERATURE_TAG: -1,
    "friction": -1,
    "iceLayerThickness": 1,
    "depthOfSnow": 1,
    "waterFilmThickness": 1,
}


class Measurement(NamedTuple):
    """One value of a site, as text. `name` is the tag that identifies its quantity."""

    sensor_index: int
    time: str
    name: str
    text: str
    is_suspect: bool


@dataclass
class SiteSensors:
    """What each index of one site measures, according to the documents read so far."""

    _names_by_index: dict[int, set[str]] = field(default_factory=dict)  # empty for an index that has never sent a value
    _non_road_indices: set[int] = field(default_factory=set)  # declared with a type other than road surface

    def declare_index(self, index: int, value_type: str) -> None:
        """Record that `index` exists. `value_type` is its DATEX II type, or "" if the document states none."""
        self._names_by_index.setdefault(index, set())
        if value_type and value_type.lower() != _ROAD_VALUE_TYPE:
            self._non_road_indices.add(index)

    def assign_headers(self, measurements: Sequence[Measurement]) -> dict[tuple[str, str], Measurement]:
        """Return the measurements by time and column header, such as "roadSurfaceTemperature 2".

        Where several share a header, a value that is not suspect wins, then the most hazardous, then the lowest index.
        """
        for measurement in measurements:
            self._names_by_index.setdefault(measurement.sensor_index, set()).add(measurement.name)
        sensor_numbers = {name: self._number_sensors(name) for name in (_TEMPERATURE_TAG, _STATE_TAG)}
        selected: dict[tuple[str, str], Measurement] = {}
        for measurement in sorted(measurements, key=_rank_measurement):
            number = min(sensor_numbers.get(measurement.name, {}).get(measurement.sensor_index, 1), MAX_ROAD_SENSORS)
            header = measurement.name if number == 1 else f"{measurement.name} {number}"
            selected.setdefault((measurement.time, header), measurement)
        return selected

    def _number_sensors(self, name: str) -> dict[int, int]:
        """Return the sensor number of each index that measures `name`."""
        is_paired = any({_TEMPERATURE_TAG, _STATE_TAG} <= names for names in self._names_by_index.values())
        sensor_names = {_TEMPERATURE_TAG, _STATE_TAG} if is_paired else {name}
        indices = {index for index, names in self._names_by_index.items() if names & sensor_names}
        other_indices = (
            self._non_road_indices | {index for index, names in self._names_by_index.items() if names}
        ) - indices
        # Norway's scheme: the hundreds give the quantity and the units the sensor, so 802 is sensor 2 even without 801.
        hundreds = {index // 100 for index in indices}
        if (
            len(hundreds) == 1
            and all(index > 100 and 1 <= index % 100 <= MAX_ROAD_SENSORS for index in indices)
            and hundreds.isdisjoint(index // 100 for index in other_indices)
        ):
            return {index: index % 100 for index in indices}
        # An index that has never sent a value counts as a road sensor if it directly precedes one.
        precedes_sensor = False
        for index in sorted(self._names_by_index, reverse=True):
            precedes_sensor = index in indices or (precedes_sensor and index not in other_indices)
            if precedes_sensor and len(indices) < MAX_ROAD_SENSORS:
                indices.add(index)
        return {index: number for number, index in enumerate(sorted(indices), 1)}


def _rank_measurement(measurement: Measurement) -> tuple[bool, float, int]:
    """Return a sort key that puts the preferred measurement first."""
    hazard = -math.inf
    if measurement.name in _WORDS_BY_TAG:
        code = _WORDS_BY_TAG[measurement.name].get(normalise_key(measurement.text))
        # An unknown word outranks "dry" and "none", which would otherwise replace it.
        hazard = 0.5 if code is None else rank_hazard(code)
    elif parsed := parse_number(measurement.text):
        hazard = parsed[0] * _HAZARD_SIGNS.get(measurement.name, 0)
    return measurement.is_suspect, -hazard, measurement.sensor_index
