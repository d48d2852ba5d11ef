import pytest

from tests.feeds.assertions import get_row_values, parse_utc
from tests.feeds.builders import build_csv


def test_assumed_units_and_ignored_columns_are_reported(read_batch):
    problems = read_batch(build_csv("air temp,wind speed,volts", "1,2,12")).report.list_problems()
    assert "no unit stated, so read: air temp as °C, wind speed as m/s" in problems
    assert "columns not read: volts (unknown header)" in problems
    assert any(line.startswith("no road temperature") for line in problems)


def test_fahrenheit_file_applies_its_unit_and_ignores_unitless_speed(read_batch):
    assert get_row_values(read_batch(build_csv("road temp F,air temp,wind speed", "32,23,9")).readings["A"]) == {
        "surface_temp_c": 0,
        "air_temp_c": -5,
    }


def test_row_number_column_is_not_used_as_station_id(read_batch):
    rows = "".join(f"{index},North Pass,2024-01-14 10:0{index},1\n" for index in range(4))
    assert list(read_batch("id,location,time,road temp\n" + rows).readings) == ["North Pass"]
    assert list(read_batch("id,remark,time,road temp\n" + rows, station_id="A").readings) == ["A"]
    assert (
        len(
            read_batch(
                "id,time,road temp\n" + "".join(f"{minute},2024-01-14 10:00,1\n" for minute in range(4))
            ).readings
        )
        == 4
    )


def test_lowest_sensor_and_observation_time_are_preferred(read_batch):
    batch = read_batch(
        "station,timestamp UTC,Observation time,Air temp 2 C,Air temp 1 C,Road temp 1 C,Road temp 0 C\n"
        "A,2024-01-14 16:00,2024-01-14 10:00,9,1,-2,-1\n"
    )
    assert batch.readings["A"].times.tolist() == [parse_utc("2024-01-14 10:00")]
    assert get_row_values(batch.readings["A"]) == {"air_temp_c": 1, "surface_temp_c": -1, "surface_temp_2_c": -2}


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ("gust wind speed", {"wind_gust_ms": 0.5}),
        ("WS_ms_Max", {"wind_gust_ms": 0.5}),
        ("WS_ms_S_WVT", {"wind_speed_ms": 0.5}),
        ("WindDir_D1_WVT", {"wind_from_deg": 0.5}),
        ("WindDir_SD1_WVT", {}),
        ("road surface friction index", {"grip": 0.5}),
        ("road surface freezing point", {"freezing_point_c": 0.5}),
        ("road surface ice thickness", {"ice_film_mm": 0.5}),
        ("分钟降水量", {"precip_mm_h": 30}),
        ("分钟降水量(0.1mm)", {"precip_mm_h": 3}),
        ("direction", {}),
    ],
)
def test_header_is_read_or_reported(read_batch, header, expected):
    batch = read_batch(build_csv(f"road temp C,{header}", "1,0.5"))
    assert get_row_values(batch.readings["A"]) == {"surface_temp_c": 1} | expected
    assert (header in batch.report.ignored_columns) == (not expected)


def test_every_unread_column_is_listed(read_batch):
    headers = [f"remark {number}" for number in range(30)]
    (problem,) = read_batch(build_csv(",".join(["road temp C", *headers]), "1")).report.list_problems()
    assert ", ".join(headers) in problem


def test_long_codes_are_compared_exactly(read_batch):
    batch = read_batch(
        build_csv("road temp C,precip type", "1,33554432.0", "1,33554433"), toml='precip_codes = { 33554432 = "rain" }'
    )
    assert ["precip_type" in get_row_values(batch.readings["A"], row) for row in (0, 1)] == [True, False]
