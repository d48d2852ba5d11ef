import pytest

from roadice.feeds.errors import InputError
from roadice.feeds.schema.mapping import load_mapping
from roadice.feeds.treatments.headers import LogRole
from roadice.feeds.treatments.spreader_log import TabulatedRun, read_spreader_log
from roadice.models.domain.stretch import Direction
from tests.support.gateway import NOW

HEADER = "Start time,Road,From km,To km,Direction,Material,Rate (g/m²),Tonnes,Vehicle\n"
ROW = "2026-01-15 18:00,G4,10.5,25,increasing,dry salt,15,1.52,T7\n"


@pytest.fixture
def read_log(tmp_path):
    def read_text(text, encoding="utf-8", timezone="Asia/Shanghai", **arguments):
        path = tmp_path / "log.csv"
        path.write_text(text, encoding=encoding)
        return read_spreader_log(path, load_mapping(timezone=timezone), **arguments)

    return read_text


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (HEADER + ROW, "utf-8"),
        (
            "除雪作业记录\n\n日期,开始时间,路线,起点桩号,终点桩号,方向,材料,撒布量（克/平方米）,撒布量(kg),车牌号\n"
            "2026年1月15日,18:00,G4,K10+500,K25+000,上行,工业盐,15,1520,T7\n合计,,,,,,,,1520,\n",
            "gbk",
        ),
        (
            "start_utc;route;from_m;to_m;carriageway;product;rate_g_m2;amount;truck\n"
            "15.01.2026 10:00;G4;10500;25000;+;Rock salt;15,0;1,52;T7\n",
            "utf-16",
        ),
    ],
)
def test_table_of_runs_is_read_in_each_layout(read_log, text, encoding):
    expected = TabulatedRun("G4", NOW, Direction.INCREASING, 10.5, 25, "dry_salt", 15, 1.52, "T7", "")
    assert read_log(text, encoding).runs == [expected]


def test_unknown_header_can_be_named(read_log):
    text = HEADER.replace("Road", "Kelias") + ROW
    with pytest.raises(InputError, match="--column road=HEADER"):
        read_log(text)
    assert read_log(text, named_headers={LogRole.ROAD: "kelias"}).runs[0].road == "G4"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("10.5", "ten", "line 2, From km: chainage 'ten'"),
        (",25,", ",,", "line 2: .* one end of a range"),
        ("increasing", "north", "line 2, Direction: direction 'north'"),
        (",15,", ",-15,", "line 2: '-15' in Rate .* is not from 0"),
        (" 18:00", "", "has no time of day"),
        ("g/m²", "kg/km", "the unit of .* must be one of g/m2"),
        ("Rate (g/m²)", "撒布量", "a rate or a mass"),
        ("Vehicle", "Road", "could each hold road"),
        (",G4,", ",,", "is not a road"),
    ],
)
def test_invalid_file_is_refused_with_its_cause(read_log, old, new, message):
    with pytest.raises(InputError, match=message):
        read_log((HEADER + ROW).replace(old, new))


def test_time_without_a_zone_is_refused(read_log):
    with pytest.raises(InputError, match="--timezone"):
        read_log(HEADER + ROW, timezone=None)


def test_track_is_sorted_and_split_by_vehicle(read_log):
    log = read_log(
        "定位时间,车牌号,经度,纬度,撒布率,撒布状态\n"
        "2026-01-15 18:02,T1,24,54.2,10,关\n2026-01-15 18:01,T1,0,0,10,开\n"
        "2026-01-15 18:00,T1,24,54.1,10,开\n2026-01-15 18:00,,25,55,20,开\n",
        default_vehicle="T2",
    )
    rows = [(track.vehicle, (track.times - NOW).tolist(), track.rates_g_m2.tolist()) for track in log.tracks]
    assert rows == [("T1", [0, 120], [10, 0]), ("T2", [0], [20])]
    assert log.notes == ["rows without a position, which are skipped: 1"]


def test_chainage_may_be_formatted_by_a_spreadsheet(read_log):
    [run] = read_log(HEADER + ROW.replace("10.5,25", '1.05E+01,"1,025.25"')).runs
    assert (run.from_km, run.to_km) == (10.5, 1025.25)


def test_gcj02_track_is_converted_and_an_empty_switch_column_is_ignored(read_log):
    [track] = read_log("time,lat,lon,rate,spreading\n2026-01-15 18:00,39.9,116.4,10,\n", is_gcj02=True).tracks
    assert [*track.latitudes, *track.longitudes] == pytest.approx([39.8986, 116.3938], abs=1e-4)
