import pytest

from roadice.feeds.errors import InputError
from roadice.models.domain.readings import MAX_CLOCK_SKEW_S, Quantity, SurfaceState
from roadice.models.features.signals import Signal, derive_signals
from roadice.models.quality.checks import clean_readings
from tests.feeds.assertions import get_row_values, parse_utc
from tests.feeds.builders import (
    build_csv,
)


def test_quality_columns_set_suspect_bits(read_batch):
    text = build_csv("road temp,Road Temp QC,air temp", "1,{},2", "1,{},2", "1,,2")
    assert read_batch(text.format("ok", "Suspect")).readings["A"].suspect.tolist() == [0, 1, 0]
    assert read_batch(text.format(1, 4), toml="good_flags = [1]").readings["A"].suspect.tolist() == [0, 1, 0]
    assert read_batch(build_csv("road temp,air temp,quality", "1,2,bad")).readings["A"].suspect == [
        1 | 1 << Quantity.AIR_TEMP_C
    ]
    with pytest.raises(InputError, match="good_flags"):
        read_batch(text.format(1, 4))


def test_road_sensors_in_separate_rows_keep_separate_quantities(read_batch):
    text = "station,time,sensor id,road temp,road state\nA,2024-01-14 10:00,1,-2,ice\nA,2024-01-14 10:00,2,1,wet\n"
    expected = {
        "surface_temp_c": -2,
        "surface_temp_2_c": 1,
        "surface_state": SurfaceState.ICE,
        "surface_state_2": SurfaceState.WET,
    }
    assert get_row_values(read_batch(text).readings["A"]) == expected


def test_excess_sensors_contribute_most_hazardous_value(read_batch):
    columns = {f"road temp {number} °C": 2 for number in range(1, 5)} | {"road temp 5 °F": 23, "road temp 6 °C": -20}
    columns |= {f"road state {number}": "ice" if number == 5 else "dry" for number in range(1, 7)}
    columns |= {"road temp 6 QC": "bad", "ice film 1 mm": 0, "ice film 2 mm": 0.5, "grip 1": 0.8, "grip 2": 0.2}
    text = f"station,time,{','.join(columns)}\nA,2024-01-14 10:00,{','.join(map(str, columns.values()))}\n"
    expected = {"surface_temp_4_c": -5, "surface_state_4": SurfaceState.ICE, "ice_film_mm": 0.5, "grip": 0.2}
    assert get_row_values(read_batch(text).readings["A"]).items() >= expected.items()


@pytest.mark.parametrize("word", ["glatt", "sensor fault"])
def test_row_with_only_an_unusable_state_counts_as_missed_reading(read_batch, word):
    batch = read_batch(build_csv("road temp °C,road state", "-1,dry", "-1,dry", f",{word}", ",", ",N/A"))
    readings = batch.readings["A"]
    assert (len(readings), batch.report.empty_row_count) == (3, 2)
    assert get_row_values(readings, 2) == {}
    assert readings.suspect.tolist() == [0, 0, 1 << Quantity.SURFACE_STATE]
    assert derive_signals(clean_readings(readings)).values[Signal.STATE_OVERDUE, -2:].tolist() == [0, 1]


def test_unusable_state_does_not_replace_or_flag_a_known_state(read_batch):
    for contents in (("ice", "glatt"), ("glatt", "ice")):
        readings = read_batch(*(build_csv("road state", word) for word in contents)).readings["A"]
        assert (get_row_values(readings), readings.suspect.tolist()) == ({"surface_state": SurfaceState.ICE}, [0])


def test_suspect_bits_follow_sensor_number(read_batch):
    readings = read_batch(build_csv("sensor id,road temp °C,road state,qc", "2,-1,,bad", "3,,glatt,ok")).readings["A"]
    assert readings.suspect.tolist() == [1 << Quantity.SURFACE_TEMP_2_C, 1 << Quantity.SURFACE_STATE_3]


@pytest.mark.parametrize(("seconds_ahead", "is_accepted"), [(MAX_CLOCK_SKEW_S, True), (MAX_CLOCK_SKEW_S + 1, False)])
def test_future_reading_is_accepted_only_within_clock_skew(read_batch, seconds_ahead, is_accepted):
    batch = read_batch(build_csv("road temp °C", "-1"), now=parse_utc("2024-01-14 10:00") - seconds_ahead)
    assert batch.report.accepted_row_count == is_accepted
