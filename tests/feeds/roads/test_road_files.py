import json
import zipfile

import numpy as np
import openpyxl
import pyogrio.raw
import pyproj
import pytest
import shapely

from roadice.feeds.errors import InputError
from roadice.feeds.roads.options import RoadFileOptions
from roadice.feeds.roads.road_files import read_road_files
from roadice.feeds.roads.simulated_roads import simulate_roads
from roadice.feeds.simulator.network import simulate_network
from roadice.models.domain.stretch import Direction
from roadice.models.roads.network import FeatureKind, RoadFeature
from roadice.models.roads.review import check_stations
from roadice.models.roads.sectioning import build_section_table

LINE = [(116.404, 39.915), (116.5, 40.0)]


def read_file(path, content=None, **options):
    if content is not None:
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return read_road_files([path], RoadFileOptions(**options))


def format_geojson(*lines, **members):
    features = [
        {"type": "Feature", "properties": properties, "geometry": {"type": "LineString", "coordinates": coordinates}}
        for coordinates, properties in lines
    ]
    return json.dumps({"type": "FeatureCollection", "features": features, **members})


def write_layer(path, **options):
    projected = list(pyproj.Transformer.from_crs(4326, 4548, always_xy=True).itransform(LINE))
    fields = {"路线编号": "京哈高速", "QDZH": "K10+000", "ZDZH": "22.5"}
    columns = [np.array([value], dtype=object) for value in fields.values()]
    geometry = shapely.to_wkb([shapely.LineString(projected)])
    pyogrio.raw.write(path, geometry, columns, list(fields), geometry_type="LineString", crs="EPSG:4548", **options)


@pytest.mark.parametrize("name", ["roads.gpkg", "roads.geojson", "roads.shp", "roads.zip"])
def test_each_format_gives_the_same_line(tmp_path, name):
    if name.endswith((".shp", ".zip")):
        write_layer(tmp_path / "roads.shp", encoding="gbk")
        (tmp_path / "roads.cpg").unlink()
        parts = list(tmp_path.iterdir())
        with zipfile.ZipFile(tmp_path / "roads.zip", "w") as archive:
            for part in parts:
                archive.write(part, f"export/{part.name}")
    else:
        write_layer(tmp_path / name)
    [road] = read_file(tmp_path / name).roads
    [line] = road.lines
    assert (road.name, line.start_km, line.end_km) == ("京哈高速", 10, 22.5)
    assert list(zip(line.longitudes, line.latitudes, strict=True)) == LINE


def test_a_shapefile_without_a_crs_needs_one(tmp_path):
    write_layer(tmp_path / "roads.shp", encoding="gbk")
    (tmp_path / "roads.prj").unlink()
    with pytest.raises(InputError, match="states no CRS"):
        read_file(tmp_path / "roads.shp")
    assert read_file(tmp_path / "roads.shp", crs="EPSG:4548").roads[0].lines[0].latitudes[0] == 39.915


def test_gcj02_is_converted(tmp_path):
    content = format_geojson(([(116.41024449916938, 39.91640428150164), (116.5, 40)], {"ref": "G1"}))
    [line] = read_file(tmp_path / "a.json", content, crs="GCJ-02").roads[0].lines
    assert (line.longitudes[0], line.latitudes[0]) == LINE[0]


def test_pieces_are_joined_and_a_parallel_carriageway_is_dropped(tmp_path):
    pieces = [
        [(23, 54), (23, 54.1)],
        [(23, 54.2), (23, 54.1)],
        [(23.0003, 54.19), (23.0003, 54)],
        [(23, 54.1), (23, 54)],
    ]
    content = format_geojson(*zip(pieces, [{"ref": name} for name in ("A1", "a 1;E85", "A1", "A1")], strict=True))
    result = read_file(tmp_path / "a.geojson", content)
    assert [sorted(line.latitudes) for road in result.roads for line in road.lines] == [[54, 54.2]]
    assert "run beside a longer one" in result.notes[0]


TABLES = {
    "english": "Road,Type,Name,Direction,From km,To km\nG1,Bridge,永定河,decreasing,12.3,12.8\n".encode(),
    "semicolons": "road;bridge;direction;start (m);length (m)\nG1;永定河;-;12300;500,0\n".encode("utf-16"),
    "chinese": (
        "桥梁一览表\n路线编号,桥梁名称,中心桩号,桥长(米),类型\nG1,永定河,ZK12+550,500,连续梁\n合计,,,500,\n"
    ).encode("gbk"),
    "driving order": "路线,类别,名称,方向,起点桩号,止点桩号\nG1,大桥,永定河,下行,K12+800,K12+300\n".encode(),
}
BRIDGE = RoadFeature(FeatureKind.BRIDGE, 12.3, 12.8, Direction.DECREASING, "永定河")


@pytest.mark.parametrize("name", TABLES)
def test_tables_give_the_same_bridge(tmp_path, name):
    assert read_file(tmp_path / "a.csv", TABLES[name]).roads[0].features == (BRIDGE,)


def test_a_thousands_point_follows_the_numeric_columns(tmp_path):
    [offset] = read_file(tmp_path / "a.csv", "road;km;offset;height\nA1;12.3;-1,5;1.250\n").roads[0].features
    assert (offset.start_km, offset.offset_c, offset.height_m) == (12.3, -1.5, 1250)


def test_each_sheet_of_a_workbook_implies_its_kind(tmp_path):
    workbook = openpyxl.Workbook()
    sheets = [("road", "depot", "from", "to"), (102, "North", 0, 40)], [("road", "km", "Offset (°C)"), (102, 3.5, -1.2)]
    for rows in sheets:
        sheet = workbook.create_sheet()
        for row in rows:
            sheet.append(row)
    workbook.save(tmp_path / "a.xlsx")
    [road] = read_file(tmp_path / "a.xlsx").roads
    depot, offset = (
        RoadFeature(FeatureKind.DEPOT, 0, 40, name="North"),
        RoadFeature(FeatureKind.OFFSET, 3.5, 3.5, offset_c=-1.2),
    )
    assert (road.name, road.features) == ("102", (depot, offset))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("road,kind,km\nG1,ferry,3\n", "line 2: the kind 'ferry' is unknown"),
        ("road,kind,km\nG1,bridge,three\n", "line 2: chainage 'three'"),
        ("road,kind,km\n,bridge,3\n", "the road is empty"),
        ("road,km,offset\nG1,3,-40\n", "offset_c is -40"),
        ("road,depot,km\nG1,North,3\n", "a depot needs a start_km and an end_km"),
        ("a,b\n1,2\n", "needs the columns road"),
        ("", "no road lines or rows"),
        ('{"type": "FeatureCollection", "features": [', "not valid GeoJSON"),
        (format_geojson((LINE, {"id": 1})), "--road-field"),
        (format_geojson(([(576155, 6056858), (568032, 6061425)], {"ref": "A1"})), "pass the right --crs"),
        (format_geojson((LINE, {"ref": "A1"}), crs={"properties": {"name": "EPSG:0"}}), "is unknown"),
        (b"SQLite format 3\0 truncated", "corrupt"),
    ],
)
def test_an_invalid_file_is_refused_with_the_cause(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read_file(tmp_path / "roads", content)


def test_simulated_roads_pass_through_their_stations():
    stations = simulate_network(days=0.1).stations
    roads = simulate_roads(stations)
    table = build_section_table(roads, stations)
    assert check_stations(roads, stations, table) == []
    assert set(table.structure) == {0, 1, 2, 3}
    assert table.depot_index.all()
