import random

import pytest

from roadice.feeds.formats import delimited
from roadice.feeds.reader.file_reader import read_files
from roadice.feeds.schema.mapping import load_mapping
from tests.feeds.assertions import parse_utc

HEADER = "station,year,month,day,hour,road temp C\n"
START = parse_utc("2024-01-10 00:00")


def format_rows(hours, ends_day, station_ids="A"):
    """Return a row for each of `hours` since START, whose value is a tenth of that hour."""
    return [
        f"{station_id},2024,1,{10 + (hour - ends_day) // 24},{hour % 24},{hour / 10}\n"
        for hour in hours
        for station_id in station_ids
    ]


def assert_hours(readings, hours):
    assert ((readings.times - START) // 3600).tolist() == list(hours)
    assert (readings.values[:, 0] * 10).round().tolist() == list(hours)


@pytest.mark.parametrize("ends_day", [True, False])
@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("hours", [range(1, 25), range(24, 73), range(3, 60, 3), range(23, 26)])
def test_midnight_is_dated_by_row_order(read_batch, ends_day, step, hours):
    batch = read_batch(HEADER + "".join(format_rows(hours, ends_day, "AB")[::step]))
    assert_hours(batch.readings["A"], hours)
    assert_hours(batch.readings["B"], hours)
    assert any("24:00" in note for note in batch.report.notes) == ends_day


@pytest.mark.parametrize("seed", range(10))
def test_shuffled_rows_keep_their_dates(read_batch, seed):
    rows = format_rows(range(72), ends_day=False)
    random.Random(seed).shuffle(rows)
    assert_hours(read_batch(HEADER + "".join(rows)).readings["A"], range(72))


def test_resent_midnight_is_not_moved(read_batch):
    assert_hours(read_batch(HEADER + "".join(format_rows([*range(24), 0], ends_day=False))).readings["A"], range(24))


def test_convention_carries_over_to_later_blocks(read_batch, monkeypatch):
    rows = format_rows(range(1, 60), ends_day=True)
    monkeypatch.setattr(delimited, "BLOCK_CHARS", len(HEADER + "".join(rows[:47])) - 2)
    assert_hours(read_batch(HEADER + "".join(rows)).readings["A"], range(1, 60))


def test_new_line_of_a_growing_file_is_dated_by_earlier_lines(write_file):
    path = write_file(HEADER + "".join(format_rows(range(20, 25), ends_day=True)))
    (batch,) = read_files([path], load_mapping(timezone="UTC"), from_line=6)
    assert_hours(batch.readings["A"], [24])
    assert batch.report.row_count == 1


@pytest.mark.parametrize("time", ["2024-01-10 00:00", "2024-01-10 24:00"])
def test_mapping_states_the_convention(read_batch, time):
    assert_hours(read_batch(f"station,time,road temp C\nA,{time},2.4\n", toml='midnight = "end"').readings["A"], [24])
