import numpy as np
import pytest

from roadice.feeds.errors import InputError
from roadice.feeds.reader.rows.grouping import group_by_station
from roadice.feeds.reader.rows.row_parser import ParsedRows
from roadice.models.domain.readings import Quantity, Readings, SurfaceState, merge_readings
from tests.feeds.assertions import get_row_values


def build_duplicates(headers, *rows):
    return f"station,time,{headers}\n" + "".join(f"A,2024-01-14 10:00,{cells}\n" for cells in rows)


@pytest.mark.parametrize("rows", [("-1,wet", "-1,wet"), ("-1,", ",wet")])
def test_repeated_and_complementary_rows_are_no_problem(read_batch, rows):
    report = read_batch(build_duplicates("road temp C,road state", *rows)).report
    assert (report.duplicate_row_count, report.list_problems()) == (1, [])


def test_conflict_is_reported_with_both_values(read_batch):
    batch = read_batch(build_duplicates("road temp C,road state", "-1,ice", "-1,", "-1,wet"))
    (problem,) = batch.report.list_problems()
    assert problem.startswith("1 rows contradict")
    assert problem.endswith("(first: station A at 2024-01-14T10:00:00 UTC, surface_state ice and wet)")


def test_conflict_never_hides_ice(read_batch):
    contents = [build_duplicates("road state", *words) for words in (("ice", "wet", "dry"), ("snow",))]
    assert get_row_values(read_batch(*contents).readings["A"]) == {"surface_state": SurfaceState.ICE}


def test_sensor_zero_is_the_first_sensor_in_later_files_too(read_batch):
    headers = "sensor id,road temp C,ice film mm"
    batch = read_batch(build_duplicates(headers, "0,-1.5,0.5", "1,1,0"), build_duplicates(headers, "2,2,"))
    expected = {"surface_temp_c": -1.5, "surface_temp_2_c": 1, "surface_temp_3_c": 2, "ice_film_mm": 0.5}
    assert (get_row_values(batch.readings["A"]), batch.report.list_problems()) == (expected, [])


def test_mapping_states_the_first_sensor(read_batch):
    text = build_duplicates("sensor id,road temp C", "1,-1")
    assert get_row_values(read_batch(text, toml="first_sensor = 0").readings["A"]) == {"surface_temp_2_c": -1}
    with pytest.raises(InputError, match="first_sensor"):
        read_batch(build_duplicates("sensor id,road temp C", "0,-1"), toml="first_sensor = 1")


@pytest.mark.parametrize("seed", range(10))
def test_grouping_equals_merging_each_station(seed):
    generator, parts = np.random.default_rng(seed), []
    for station_ids in (["A", "B"], ["C", "A"]):
        columns = {key: generator.choice([1, 2, np.nan], 30) for key in (Quantity.AIR_TEMP_C, Quantity.GRIP)}
        readings = Readings.from_columns(generator.integers(1, 20, 30), columns)
        readings.suspect[:] = generator.integers(0, 2, 30) << Quantity.GRIP
        parts.append(ParsedRows(station_ids, generator.integers(0, 2, 30), readings))
    expected = {
        key: merge_readings(part.readings[np.array(part.station_ids)[part.station_indices] == key] for part in parts)
        for key in "ABC"
    }
    assert group_by_station(parts)[0] == expected
