import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from roadice.models.domain.readings import Quantity, Readings, merge_readings

ROAD, AIR = Quantity.SURFACE_TEMP_C, Quantity.AIR_TEMP_C
OPTIONAL_TEMPS_C = st.none() | st.integers(-9, 9)


def test_correction_replaces_only_its_own_value_and_suspect_bit():
    original = Readings.from_columns([10], {ROAD: [1.0], AIR: [2.0]})
    original.suspect[:] = 1 << ROAD | 1 << AIR
    merged = merge_readings([original, Readings.from_columns([10], {ROAD: [-1.0]})])
    assert merged.values[0, [ROAD, AIR]].tolist() == [-1, 2]
    assert merged.suspect.tolist() == [1 << AIR]


@given(st.lists(st.tuples(st.integers(0, 6), OPTIONAL_TEMPS_C, OPTIONAL_TEMPS_C)))
def test_merge_keeps_the_last_value_of_each_quantity_and_is_idempotent(rows):
    batches = [
        Readings.from_columns([timestamp], {ROAD: np.array([road_c], float), AIR: np.array([air_c], float)})
        for timestamp, road_c, air_c in rows
    ]
    expected = {}
    for timestamp, *values in rows:
        previous = expected.get(timestamp, [np.nan, np.nan])
        expected[timestamp] = [old if new is None else new for old, new in zip(previous, values, strict=True)]
    merged = merge_readings(batches)
    assert merged.times.tolist() == sorted(expected)
    expected_values = np.reshape([expected[timestamp] for timestamp in sorted(expected)], (-1, 2))
    np.testing.assert_array_equal(merged.values[:, [ROAD, AIR]], expected_values)
    assert merge_readings([merged, *batches]) == merged


def test_time_range_includes_both_ends():
    assert Readings.from_columns([10, 20, 30, 40]).select_time_range(20, 30).times.tolist() == [20, 30]
