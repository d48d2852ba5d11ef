import gzip

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from roadice.feeds.errors import InputError
from roadice.models.domain.readings import Precipitation, SurfaceState
from tests.feeds.assertions import get_row_values, parse_utc
from tests.feeds.builders import (
    CLEAN_CSV,
)

HEADER_LINE, *DATA_LINES = CLEAN_CSV.splitlines()
SEMICOLON_CSV = CLEAN_CSV.replace(",", ";").replace(".", ",")
CHINESE_CSV = """时间,分钟能见度m,降水天气现象,气温℃,湿度%RH,瞬时风速m/s,瞬时风向°,2 min平均风速m/s,2 min平均风向°,\
气压hPa,路面温度℃,路面状况 ,水膜厚度mm,冰层厚度mm,雪层厚度mm,湿滑系数
2024/1/13 24:00,1500,小雪,-2.1,90,3.1,270,2.5,260,1002.3,-1.2,积雪,0.1,0,1.2,0.45
"""


def test_clean_file_is_parsed_without_problems(read_batch):
    batch = read_batch(CLEAN_CSV)
    assert batch.readings["Süd"].times.tolist() == [parse_utc("2024-01-13 23:45"), parse_utc("2024-01-14 00:00")]
    expected = {"surface_temp_c": -1.5, "surface_state": SurfaceState.WET, "air_temp_c": -2.25, "visibility_m": 2000}
    assert get_row_values(batch.readings["Süd"]) == expected
    assert get_row_values(batch.readings["206"]) == {"surface_temp_c": 0.4, "surface_state": SurfaceState.DRY}
    assert (batch.report.accepted_row_count, batch.report.list_problems()) == (3, [])


FORMATTING_VARIANTS = {
    "semicolons and decimal commas": SEMICOLON_CSV,
    "thousands with a point": SEMICOLON_CSV.replace("2000", "2.000").replace("1500", "1.500"),
    "thousands with a comma": CLEAN_CSV.replace("2000", '"2,000"'),
    "tabs": CLEAN_CSV.replace(",", "\t"),
    "spaces": CLEAN_CSV.replace(",", " , "),
    "quotes": "\n".join(", ".join(f'"{cell}"' for cell in line.split(",")) for line in CLEAN_CSV.splitlines()),
    "letter case": "\n".join([HEADER_LINE.upper(), *DATA_LINES]).replace("wet", "WET"),
    "title": "Road weather, January\nFrom 2024-01-13 00:00\n\n" + CLEAN_CSV,
    "title of two lines": '"Road weather\nJanuary"\n' + CLEAN_CSV,
    "empty rows": CLEAN_CSV.replace("\n", "\n\n,,,,,\n"),
    "trailing commas": "\n".join([HEADER_LINE, *(line + ",," for line in DATA_LINES)]),
    "short rows": CLEAN_CSV.replace("dry,", "dry"),
    "joined files": "\n".join([HEADER_LINE, DATA_LINES[0], HEADER_LINE, *DATA_LINES[1:]]),
    "total": CLEAN_CSV + "Total,,-2.9,-4.75,,3500\nSource: the depot\n",
    "unsorted": "\n".join([HEADER_LINE, *DATA_LINES[::-1]]),
    "row of units": "\n".join([HEADER_LINE.replace(" (°C)", "").replace(" m", ""), ",,°C,°C,,m", *DATA_LINES]),
    "windows": CLEAN_CSV.replace("\n", "\r\n").encode("utf-8-sig"),
    "old mac": CLEAN_CSV.replace("\n", "\r"),
    "utf-16": CLEAN_CSV.encode("utf-16"),
    "cp1252": CLEAN_CSV.encode("cp1252"),
    "gzip": gzip.compress(CLEAN_CSV.encode()),
    "typographic minus": CLEAN_CSV.replace(",-", ",−"),
    "units in cells": CLEAN_CSV.replace("-1.5", "29.3 °F").replace("1500", "1.5km"),
    "missing words": CLEAN_CSV.replace(",,dry,", ",N/A,dry,///"),
    "spreadsheet id": CLEAN_CSV.replace("206", "206.0"),
}


@pytest.mark.parametrize("name", FORMATTING_VARIANTS)
def test_formatting_variant_equals_clean_file(read_batch, name):
    batch = read_batch(FORMATTING_VARIANTS[name])
    assert batch.readings == read_batch(CLEAN_CSV).readings
    assert not batch.report.rejections
    assert not batch.report.dropped_values


@pytest.mark.parametrize("encoding", ["utf-8", "gbk"])
def test_chinese_export_requires_no_mapping(read_batch, encoding):
    readings = read_batch(CHINESE_CSV.encode(encoding), timezone="Asia/Shanghai", station_id="K12").readings["K12"]
    assert readings.times.tolist() == [parse_utc("2024-01-13 16:00")]
    assert get_row_values(readings) == {
        **{"surface_temp_c": -1.2, "surface_state": SurfaceState.SNOW, "air_temp_c": -2.1, "humidity_pct": 90},
        **{"wind_speed_ms": 2.5, "wind_from_deg": 260, "precip_type": Precipitation.SNOW, "visibility_m": 1500},
        **{"pressure_hpa": 1002.3, "grip": 0.45, "water_film_mm": 0.1, "ice_film_mm": 0, "snow_film_mm": 1.2},
    }


def test_toa5_header_provides_station_and_units(read_batch):
    batch = read_batch(
        '"TOA5","Pass 7","CR1000X","1","Std","CPU:road.CR1X","9","Min10"\n'
        '"TIMESTAMP","RECORD","RoadT_Avg(1)","RoadT_Avg(2)","WS_ms_Avg","AirTC"\n'
        '"TS","RN","Deg F","Deg F","meters/second","Deg C"\n"","","Avg","Avg","Avg","Smp"\n'
        '"2024-01-13 21:00:00",10,32,23,3.5,"NAN"\n'
    )
    assert get_row_values(batch.readings["Pass 7"]) == {
        "surface_temp_c": 0,
        "surface_temp_2_c": -5,
        "wind_speed_ms": 3.5,
    }


def test_invalid_rows_and_cells_are_reported_with_location(read_batch):
    batch = read_batch(
        CLEAN_CSV + "206,yesterday,1,1,dry,1\n,2024-01-14 14:00,1,1,dry,1\n206,2024-01-14 14:00,about 1,2,dry,\n"
    )
    assert batch.report.rejections["no readable time"].example == "export0.csv, line 5, 'yesterday'"
    assert batch.report.rejections["no station"].count == 1
    assert batch.report.dropped_values["'Road temp (°C)' is not a number"].example == "export0.csv, line 7, 'about 1'"
    assert get_row_values(batch.readings["206"], 1) == {"air_temp_c": 2, "surface_state": SurfaceState.DRY}


@pytest.mark.parametrize(
    ("last_line", "reason"),
    [
        ("206,2024-01-14 14:00,-1", "the file ends in the middle of a row"),
        ("206,2024-01-14 14:00,-1,5,2,dry,800\n", "more cells than headers"),
    ],
)
def test_malformed_row_is_rejected(read_batch, last_line, reason):
    batch = read_batch(CLEAN_CSV + last_line)
    assert batch.readings == read_batch(CLEAN_CSV).readings
    assert list(batch.report.rejections) == [reason]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,b\n1,2\n", "no row of known headers"),
        ("time,road temp\n2024-01-13 10:00,1\n", "--station"),
        ("station,road temp\nA,1\n", "no time among the columns"),
        ("station,time,volts\nA,2024-01-13 10:00,1\n", "no measurement among the columns"),
        ('station,time,visibility\nA,2024-01-13 10:00,"1,200"\n', "set decimal"),
        (CLEAN_CSV.replace("wet", '"wet'), "line 2: a quote is not closed"),
        (CLEAN_CSV + "Station,Time,Air temp,Road temp\n206,2024-01-14 14:00,5,1\n", "line 5: a different header row"),
        (gzip.compress(CLEAN_CSV.encode())[:-12], "corrupt or truncated"),
        (b"\xd0\xcf\x11\xe0" + bytes(100), "Excel 97"),
        ("station,time" + ",x" * 2000 + "\n", "the limit is 2,000"),
    ],
    ids=range(10),
)
def test_unreadable_file_error_names_cause(read_batch, content, message):
    with pytest.raises(InputError, match=f"export0.csv: .*{message}"):
        read_batch(content)


@pytest.mark.slow
def test_line_length_limit_is_enforced(read_batch):
    with pytest.raises(InputError, match="a line is longer"):
        read_batch(HEADER_LINE + "\n" + "x" * 4_000_000)


@pytest.mark.slow
def test_decompression_limit_is_enforced(read_batch):
    with pytest.raises(InputError, match="over 16 MB"):
        read_batch(gzip.compress((HEADER_LINE + "\n" + ("," * 5 + " " * 2000 + "\n") * 9000).encode()))


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=150)
@given(st.integers(0, len(CLEAN_CSV)), st.integers(0, 12), st.text('",;\n\r\0 -:/.09eE°年<{[', max_size=6))
@pytest.mark.slow
def test_random_corruption_gives_consistent_counts_or_input_error(read_batch, start, length, inserted_text):
    try:
        report = read_batch(CLEAN_CSV[:start] + inserted_text + CLEAN_CSV[start + length :]).report
    except InputError:
        return
    assert (
        sum(times.count for times in report.time_ranges.values()) + report.duplicate_row_count
        == report.accepted_row_count
    )


@pytest.mark.parametrize(
    "cell", ["", " 2.5 ", '"2.5"', "+2.5", "1e1", "1e99", "inf", "NAN", "N/A", "0x10", "2.5 C", "x"]
)
def test_columns_parsed_as_numbers_give_the_result_of_parsing_their_text(read_batch, monkeypatch, cell):
    content = f"station,time,Road temp C,Air temp C\nA,2024-01-14 10:00,{cell},1\nA,never,1,2\n\n"
    as_numbers = read_batch(content)
    monkeypatch.setattr("roadice.feeds.formats.delimited._find_number_columns", lambda *_: set())
    assert as_numbers == read_batch(content)
