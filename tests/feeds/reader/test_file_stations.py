import pytest

from roadice.feeds.errors import InputError
from roadice.feeds.formats import delimited
from roadice.feeds.reader.file_reader import FeedState, read_files
from roadice.feeds.schema.mapping import load_mapping
from roadice.models.domain.station import Station
from tests.feeds.builders import build_workbook

STATIONS = [Station(station_id, 50, 10) for station_id in ("A01", "A01-2", "10")]


def build_log(value, title="", minutes=(0, 10)):
    return f"{title}time,road temp C\n" + "".join(f"2024-01-14 10:{minute:02},{value}\n" for minute in minutes)


def build_toa5(name, serial_number, value, unit="Deg C", minutes=(0, 10)):
    return (
        f'"TOA5","{name}","CR1000X","{serial_number}","Std","CPU:road.CR1X","9","Min10"\n'
        f'"TIMESTAMP","RoadT_Avg"\n"TS","{unit}"\n"","Avg"\n'
    ) + "".join(f'"2024-01-14 10:{minute:02}:00",{value}\n' for minute in minutes)


def get_values(batch):
    return {station_id: readings.values[:, 0].tolist() for station_id, readings in batch.readings.items()}


@pytest.mark.parametrize("stations", [STATIONS, ()])
@pytest.mark.parametrize(
    ("name", "expected_id"),
    [
        ("A01.csv", "A01"),
        ("A01-2.csv.gz", "A01-2"),
        ("A01_20240110.csv", "A01"),
        ("2024-01-10_A01.csv", "A01"),
        ("A01_2024 (1).csv", "A01"),
        ("A01/2024-01-10.csv", "A01"),
        ("A01/2024/01/10.csv", "A01"),
    ],
)
def test_path_names_the_station(read_batch, tmp_path, name, expected_id, stations):
    (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    path.write_text(build_log(1))
    assert get_values(read_batch(path, stations=stations)) == {expected_id: [1, 1]}


@pytest.mark.parametrize("name", ["a01_Hourly.dat", "export_A01.csv", "A01/export.csv", "A01/2024.csv"])
def test_known_id_is_found_among_other_words(read_batch, write_file, name):
    assert get_values(read_batch(write_file(build_log(1), name), stations=STATIONS)) == {"A01": [1, 1]}


@pytest.mark.parametrize("name", ["export.csv", "data/2024-01-10.csv", "response", "north.csv", "A01/10.csv"])
def test_path_that_names_no_single_station_is_refused(read_batch, write_file, name):
    with pytest.raises(InputError, match="pass --station ID"):
        read_batch(write_file(build_log(1), name), stations=STATIONS)


def test_watched_file_may_introduce_a_station(write_file):
    path, mapping = write_file(build_log(1), "B07.csv"), load_mapping(timezone="UTC")
    (batch,) = read_files([path], mapping, stations=STATIONS, feed_state=FeedState())
    assert get_values(batch) == {"B07": [1, 1]}
    assert batch.report.list_problems() == ["no station column, so the id is taken from the path (B07.csv as B07)"]


@pytest.mark.parametrize("block_chars", [150, 170, 200, 10_000])
@pytest.mark.parametrize("has_final_line_break", [True, False])
def test_concatenated_toa5_files_keep_their_stations_and_units(
    read_batch, monkeypatch, block_chars, has_final_line_break
):
    monkeypatch.setattr(delimited, "BLOCK_CHARS", block_chars)
    first = build_toa5("North", 1, -1)
    batch = read_batch((first if has_final_line_break else first.rstrip()) + build_toa5("South", 2, 23, "Deg F"))
    assert (get_values(batch), batch.report.list_problems()) == ({"North": [-1, -1], "South": [-5, -5]}, [])


@pytest.mark.parametrize("title", ["Station: {}\n", "站号：{}\n\n", "Site ID,{}\n"])
def test_titles_name_the_stations_of_concatenated_files(read_batch, title):
    text = "".join(build_log(value, title.format(name)) for value, name in enumerate(("North", "South", "West")))
    assert get_values(read_batch(text)) == {"North": [0, 0], "South": [1, 1], "West": [2, 2]}
    with pytest.raises(InputError, match="'South' follow those of 'North'"):
        read_batch(text, station_id="A")


def test_concatenated_files_without_names_must_be_one_series(read_batch):
    text = build_log(1) + build_log(1, minutes=(10, 20)) + build_log(2, minutes=(30,))
    assert get_values(read_batch(text, station_id="A")) == {"A": [1, 1, 1, 2]}
    with pytest.raises(InputError, match=r"line 5: .* may hold several stations"):
        read_batch(build_log(1) + build_log(2), station_id="A")


def test_loggers_that_share_a_name_need_their_own_files(read_batch, write_file):
    contents = build_toa5("CR1000", 1, 1), build_toa5("CR1000", 2, 2)
    for arguments in (contents, ["".join(contents)]):
        with pytest.raises(InputError, match="'1' and '2' both report as 'CR1000'"):
            read_batch(*arguments)
    paths = map(write_file, contents, ("A01_Min10.dat", "10_Min10.dat"), strict=True)
    assert get_values(read_batch(*paths, stations=STATIONS)) == {"A01": [1, 1], "10": [2, 2]}


def test_replaced_logger_continues_its_station(read_batch):
    batch = read_batch(build_toa5("North", 1, 1), build_toa5("North", 2, 2, minutes=(20,)))
    assert get_values(batch) == {"North": [1, 1, 2]}


def test_sheets_of_several_stations_are_not_merged(read_batch, write_file):
    sheets = {key: [("time", "road temp C"), ("2024-01-14 10:00", value)] for value, key in enumerate(("A01", "10"))}
    path = write_file(build_workbook(**sheets), "north.xlsx")
    assert get_values(read_batch(path, stations=STATIONS)) == {"A01": [0], "10": [1]}
    with pytest.raises(InputError, match="may hold several stations"):
        read_batch(path)


@pytest.mark.parametrize(
    ("cell", "known_ids", "expected_id"),
    [
        *((cell, ["1164"], "1164") for cell in ("1 164", "1\u00a0164", "1\u202f164", "1,164", "1.164", "1'164")),
        ("1.000", ["1000"], "1000"),
        ("1.000", ["1", "1000"], "1"),
        ("1 164", ["1 164", "1164"], "1 164"),
        ("1 164", ["7"], "1 164"),
    ],
)
def test_id_with_thousands_separators_is_the_known_station(tmp_path, cell, known_ids, expected_id):
    (path := tmp_path / "log.csv").write_text(f'station,time,road temp C\n"{cell}",2024-01-14T10:00Z,-2\n')
    [batch] = read_files([path], load_mapping(None), stations=[Station(key, 50, 10) for key in known_ids])
    assert get_values(batch) == {expected_id: [-2]}
