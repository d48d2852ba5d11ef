"""Files as agencies publish them. The expected values were read from the files themselves."""

import pytest

from roadice.feeds.errors import InputError
from roadice.feeds.reader.file_reader import read_files
from roadice.feeds.reader.station_list import read_stations
from roadice.feeds.schema.mapping import load_mapping
from roadice.models.domain.readings import SurfaceState
from roadice.models.domain.station import Station
from roadice.models.quality.checks import QualityFlag, clean_readings
from tests.feeds.assertions import get_row_values, parse_utc

pytestmark = pytest.mark.slow


@pytest.fixture
def samples_directory(shared):
    return shared / "data/formats"


def test_lithuanian_log_is_parsed(shared):
    directory, mapping = shared / "data/lithuania", load_mapping("eismoinfo-log")
    stations = read_stations(directory / "stations.csv", mapping)
    assert (len(stations), stations[0]) == (97, Station("1166", 54.642475, 25.17984, "Vilnius", "A1", 10.04))
    (batch,) = read_files([directory / "logs/EIW_20211212.csv.gz"], mapping)
    readings = batch.readings["308"]
    assert readings.times[-1] == parse_utc("2021-12-12 21:50")
    assert get_row_values(readings, -1) == {
        **{"surface_temp_c": -0.9, "surface_state": SurfaceState.WET, "dew_point_c": -4.2, "wind_speed_ms": 0},
        **{"wind_gust_ms": 0, "wind_from_deg": 270, "precip_type": 0, "precip_mm_h": 0, "visibility_m": 2000},
        **{"grip": 0.82, "subsurface_temp_c": -0.56, "ground_temp_c": -0.28},
    }


def test_lithuanian_logs_fail_checks_only_with_wrong_mapping(shared):
    directory, mapping = shared / "data/lithuania", load_mapping("eismoinfo-log")
    stations, logs = read_stations(directory / "stations.csv", mapping), sorted((directory / "logs").iterdir())[1:8]
    assert not any(batch.report.notes for batch in read_files(logs, mapping, stations=stations))
    with pytest.raises(InputError, match="hours fast"):
        list(read_files(logs, load_mapping("eismoinfo-log", timezone="UTC"), stations=stations))
    swapped = {"surface_temp_c": mapping.columns["air_temp_c"], "air_temp_c": mapping.columns["surface_temp_c"]}
    with pytest.raises(InputError, match="swapped"):
        list(read_files(logs, mapping.model_copy(update={"columns": mapping.columns | swapped})))


def test_norwegian_datex_is_parsed(read_batch, samples_directory):
    batch = read_batch(samples_directory / "datex2_norway", timezone=None)
    assert batch.stations[0] == Station("205", 61.878395, 9.41545, "E6 Rosten")
    assert batch.readings["228"].times == [parse_utc("2019-10-28 10:50")]
    assert (
        get_row_values(batch.readings["228"]).items()
        >= {"surface_temp_c": -4.5, "humidity_pct": 93.2, "precip_mm_h": 0.1}.items()
    )
    assert (
        sum(value_range.count for usage, value_range in batch.report.columns.items() if "surface_temp" in usage.target)
        == 351
    )
    assert "the supplier reports a break in delivery" in batch.report.notes


def test_digitraffic_json_is_parsed(read_batch, samples_directory):
    batch = read_batch(samples_directory / "digitraffic_json", timezone=None)
    assert batch.stations[0] == Station("3036", 61.036434, 28.1243, "vt6_Lappeenranta_Kärki", "vt6")
    assert batch.readings["3036"].times == [parse_utc("2026-09-15 11:48:20")]
    expected = {"surface_temp_c": 22.9, "surface_state_2": 0, "air_temp_c": 14.6, "visibility_m": 20_000, "grip": 0.82}
    assert get_row_values(batch.readings["3036"]).items() >= expected.items()


def test_eismoinfo_json_is_parsed(read_batch, samples_directory):
    batch = read_batch(samples_directory / "eismoinfo_json", timezone=None)
    assert batch.stations[0] == Station("206", 55.633768, 23.732846, "Baisogala 144 75,51", "144", 75.51)
    assert batch.readings["206"].times == [parse_utc("2026-09-19 13:55:40")]
    assert (
        get_row_values(batch.readings["206"]).items()
        >= {"surface_temp_c": 19.5, "surface_state": 0, "wind_from_deg": 225}.items()
    )
    assert "surface_state" not in get_row_values(batch.readings["1021"])


def test_toa5_file_is_parsed(read_batch, samples_directory):
    assert get_row_values(read_batch(samples_directory / "toa5").readings["TestLogger"]) == {
        "air_temp_c": 26.29,
        "humidity_pct": 49.31,
    }


def test_iowa_log_requires_correct_unit_and_zone(read_batch, samples_directory):
    readings = read_batch(samples_directory / "iowa_2019", temperature_unit="F").readings["RTOI4"]
    assert (len(readings), readings.times[0]) == (7988, parse_utc("2019-01-01 00:10"))
    assert get_row_values(readings, 4) == {"surface_temp_c": -1.6, "surface_state": SurfaceState.POSSIBLE_ICE}
    with pytest.raises(InputError, match="Fahrenheit"):
        read_batch(samples_directory / "iowa_2019")
    with pytest.raises(InputError, match="6 hours fast"):
        read_batch(samples_directory / "iowa_2019", temperature_unit="F", timezone="America/Chicago")


def test_seattle_log_is_parsed_and_air_copies_are_flagged(read_batch, samples_directory):
    batch = read_batch(samples_directory / "seattle_2020_02", temperature_unit="F", timezone="America/Los_Angeles")
    assert Station("AuroraBridge", 47.643174, -122.347278, "AuroraBridge") in batch.stations
    timestamp = parse_utc("2020-02-24 10:18")
    assert get_row_values(batch.readings["AuroraBridge"].select_time_range(timestamp, timestamp)) == {
        "surface_temp_c": 6.95,
        "air_temp_c": 5.322,
    }
    flags = {name: clean_readings(readings).flags[:, 0] for name, readings in batch.readings.items()}
    air_copy_ids = {name for name in flags if (flags[name] == QualityFlag.ECHO).mean() > 0.95}
    assert (
        air_copy_ids
        == {name for name in flags if flags[name].any()}
        == {"RooseveltWay_NE80thSt", "35thAveSW_SWMyrtleSt"}
    )
