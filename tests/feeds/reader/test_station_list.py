import json

import pytest

from roadice.feeds.errors import InputError
from roadice.feeds.reader.station_list import read_stations
from roadice.feeds.schema.mapping import load_mapping
from roadice.models.domain.station import Station, Structure
from tests.feeds.builders import (
    build_workbook,
)

EXPECTED = [Station("12", 39.5, -116.25, "Pass", "G6", 12.345, 1524, Structure.BRIDGE)]
HEADER_LINE = "id,name,road,km,latitude,longitude,height,type\n"


@pytest.mark.parametrize(
    "content",
    [
        HEADER_LINE + "12,Pass,G6,12.345,39.5,-116.25,1524,bridge\n",
        HEADER_LINE + "12,Pass,G6,12.345,39.5,-116.25,1524,bridge\n" * 2 + "\nNote: new in 2024\n",
        HEADER_LINE + '12.0, Pass ,G6,km 12.345,39.5 N,116.25°W,"1,524 m",Viaduct\n',
        "Our stations\n\nStation No.;Name;Route;Km;Lat;Lon;Elevation (ft);Bridge?\n"
        "12;Pass;G6;12,345;39,5;-116,25;5000;Yes",
        "站号,站名,路线编号,桩号,经度,纬度,海拔(m),类型\n12,Pass,G6,K12+345,西经116度15分,39°30′00″,1524,桥\n".encode(
            "gbk"
        ),
        'id,name,road,km,coordinates,height,structure\n12,Pass,G6,12.345,"39.5, -116.25",1524,bridge\n',
        build_workbook(
            log=[["time", "road temp"]],
            sites=[HEADER_LINE.split(","), [12, "Pass", "G6", 12.345, 39.5, -116.25, 1524, "bridge"]],
        ),
    ],
    ids=range(7),
)
def test_formatting_variants_give_same_station(write_file, content):
    assert read_stations(write_file(content), load_mapping()) == EXPECTED


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("1,A,,,116.2,39.5,,\n", "line 2: latitude 116.2 and longitude 39.5 look swapped"),
        ("1,A,,,6056858,576155,,\n", "convert grid references"),
        ("1,A,,,39.5,116,,\n2,B,,,,116,,\n", "line 3: no latitude"),
        ("1,A,,,39.5 E,116,,\n", "'39.5 E' is not a latitude"),
        ("1,A,,,39,5,116,2,80,road\n", "more cells than headers"),
        ("1,A,,,39.5,116,,\n1,B,,,39.6,116,,\n", "station 1 is listed twice"),
        (",A,,,39.5,116,,\n", "a station id has"),
        ("", "no stations"),
    ],
)
def test_invalid_row_error_names_cause(write_file, rows, message):
    with pytest.raises(InputError, match=message):
        read_stations(write_file(HEADER_LINE + rows), load_mapping())


def test_list_without_position_columns_raises(write_file):
    with pytest.raises(InputError, match="needs an id, a latitude and a longitude"):
        read_stations(write_file("id,name,x,y\n1,A,2,3\n"), load_mapping())


def test_json_record_without_position_is_skipped(write_file, caplog):
    features = [{"id": 1, "geometry": None}, {"id": 2, "geometry": {"coordinates": [25, 60, 0.0]}}]
    assert read_stations(write_file(json.dumps({"features": features})), load_mapping()) == [Station("2", 60, 25)]
    assert "record 1 is skipped: no latitude" in caplog.text


@pytest.mark.parametrize("units", [",-,-", "/,°N,°E", "-,deg,deg"])
def test_row_of_units_is_skipped(write_file, units):
    assert read_stations(write_file(f"id,lat,lon\n{units}\nA,40,116\n"), load_mapping()) == [Station("A", 40, 116)]


def test_portal_direction_and_depot_are_kept(write_file, caplog):
    path = write_file(
        "站号,纬度,经度,桩号,类型,隧道口,方向,管理单位,备注\n"
        "A,40,116,K230+000,路基,是,上行,北山工区,x\nB,41,116,ZK231＋50,隧道口,,北京方向,/,\nC,42,116,232,桥梁,否,,,\n"
    )
    assert read_stations(path, load_mapping()) == [
        Station("A", 40, 116, kilometre=230, is_portal=True, direction="上行", depot="北山工区"),
        Station("B", 41, 116, kilometre=231.05, is_portal=True, direction="北京方向"),
        Station("C", 42, 116, kilometre=232, is_portal=False, structure=Structure.BRIDGE),
    ]
    assert caplog.messages == [f"{path}: columns not read: '备注'"]
