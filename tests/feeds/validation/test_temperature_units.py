import math

import pytest

from roadice.feeds.errors import InputError
from roadice.feeds.reader.file_reader import FeedState, read_files
from roadice.feeds.schema.mapping import load_mapping
from roadice.models.domain.station import Station


def build_series(values, header="road temp", month=1):
    return f"station,time,{header}\n" + "".join(
        f"A,2024-{month:02}-{10 + hour // 24} {hour % 24:02}:00,{value}\n" for hour, value in enumerate(values)
    )


def build_cycle(mean, amplitude, digits=None):
    return [round(mean + amplitude * math.cos((hour - 13) * math.pi / 12), digits) for hour in range(30)]


@pytest.mark.parametrize("stations", [(), [Station("A", 30, 114)], [Station("A", 58, 15)]])
def test_mild_february_snapshot_without_a_unit_is_read(read_batch, stations):
    rows = "".join(f"{station_id},2024-02-14 13:00,19,19.2\n" for station_id in "ABCDEFGHIJ")
    assert len(read_batch("station,time,road temp,air temp\n" + rows, stations=stations).readings) == 10


@pytest.mark.parametrize(("latitude", "month"), [(58, 1), (-58, 7)])
def test_position_and_season_rule_out_celsius(read_batch, latitude, month):
    text = build_series(build_cycle(18, 4, 1), "road temp C", month)
    assert read_batch(text, stations=[Station("A", latitude / 2, 15)]).readings
    with pytest.raises(InputError, match=f"Fahrenheit.*at latitude {latitude}°"):
        read_batch(text, stations=[Station("B", 0, 15), Station("A", latitude, 15)])


def test_american_position_requires_a_unit_in_any_time_zone(read_batch):
    with pytest.raises(InputError, match="may be Celsius or Fahrenheit"):
        read_batch(build_series([8.5]), stations=[Station("A", 42, -93)])


def test_ambiguous_integers_name_both_units(read_batch):
    with pytest.raises(InputError, match=r"F makes it -3\.9 °C, and 0\.1C makes it 2\.5 °C"):
        read_batch(build_series([24, 25, 26]))
    assert read_batch(build_series([25]), temperature_unit="0.1C").readings["A"].values[0, 0] == 2.5


@pytest.mark.parametrize(
    ("values", "expected_unit"),
    [(build_cycle(-90, 10), "0.1C"), (build_cycle(-10, 45), "0.1C"), (build_cycle(271, 2, 2), "K"), ([28.4], "F")],
)
def test_error_names_the_unit_that_fits(read_batch, values, expected_unit):
    with pytest.raises(InputError, match=f'To fix it, set temperature_unit = "{expected_unit}"'):
        read_batch(build_series(values))


@pytest.mark.parametrize("values", [build_cycle(-2, 10), [-1, -2, -99, -99, -2] * 4])
def test_whole_degrees_are_read(read_batch, values):
    assert read_batch(build_series(values)).readings["A"].values[:, 0].tolist() == values


def test_station_with_one_sensor_switches_unit(read_batch):
    readings = read_batch(build_series([-10.5, -10.4, -10.5, 13.1, 13, -7, -7])).readings["A"]
    assert (readings.suspect != 0).tolist() == [False, False, False, True, True, False, False]


def test_feed_switches_unit_between_responses(write_file):
    state, mapping, flags = FeedState(), load_mapping(timezone="UTC"), []
    for hour, cells in ((0, "-10.5,-9"), (1, "13.1,15.8"), (2, "13,15"), (9, "16,18"), (20, "-4,-3"), (21, "-4,-3")):
        path = write_file(f"station,time,road temp C,air temp C\nA,2024-01-14 {hour:02}:00,{cells}\n")
        (batch,) = read_files([path], mapping, feed_state=state)
        flags.append(bool(batch.readings["A"].suspect[0]))
    assert flags == [False, True, True, True, False, False]
