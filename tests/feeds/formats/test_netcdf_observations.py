import gzip

import netCDF4
import numpy as np
import pytest

from roadice.feeds.errors import InputError
from roadice.models.domain.readings import Precipitation, SurfaceState
from roadice.models.domain.station import Station
from tests.feeds.assertions import get_row_values, get_suspect_names, parse_utc

TIME = parse_utc("2024-01-14 10:00")
FILL = np.finfo(np.float32).max


def add_variable(dataset, name, values, dtype="f4", dimensions=("recNum",), **attributes):
    variable = dataset.createVariable(name, dtype, dimensions, fill_value=FILL if dtype == "f4" else None)
    variable.setncatts(attributes)
    variable[:] = np.array(values, dtype=object if dtype is str else dtype)


@pytest.fixture
def madis_content(tmp_path):
    """A file with the layout of MADIS: two road stations, and one that has no road sensor."""
    with netCDF4.Dataset(tmp_path / "madis.nc", "w", format="NETCDF3_CLASSIC") as dataset:
        for name, size in (("recNum", None), ("maxStaIdLen", 6), ("maxSensor", 2)):
            dataset.createDimension(name, size)
        station_ids = np.array([b"IA01", b"IA02", b"FARM"], "S6").view("S1").reshape(3, 6)
        add_variable(dataset, "stationId", station_ids, "S1", ("recNum", "maxStaIdLen"))
        add_variable(dataset, "latitude", [42.5, 42, 41], units="degree_north")
        add_variable(dataset, "longitude", [-93.25, -93, -92], units="degree_east")
        add_variable(dataset, "elevation", [300, FILL, 1], units="meter")
        for name, delay_s in (("receivedTime", 900), ("observationTime", 0)):
            add_variable(dataset, name, [TIME + delay_s] * 3, "f8", units="seconds since 1970-1-1 00:00:00.0")
        add_variable(dataset, "temperature", [272.15, 250, 270], units="kelvin")
        add_variable(dataset, "temperatureDD", ["V", "X", "V"], "S1")
        add_variable(dataset, "roadTemperature1", [271.65, FILL, FILL], units="kelvin")
        add_variable(dataset, "roadTemperature2", [FILL, 274.15, FILL], units="kelvin")
        add_variable(dataset, "stationPressure", [98000, FILL, FILL], units="pascal")
        add_variable(dataset, "windSpeed", [3, FILL, FILL], units="meter/sec")
        add_variable(dataset, "precipRate", [1e-6, FILL, FILL], units="meter/second")
        add_variable(dataset, "roadState1", [6, 99, 0], "i2", value0="No report", value1="Dry", value6="Ice")
        words = {"value0": "no precipitation", "value7": "freezing rain"}
        add_variable(dataset, "precipType", [[0, 7], [-32767] * 2, [0, 0]], "i2", ("recNum", "maxSensor"), **words)
    return (tmp_path / "madis.nc").read_bytes()


@pytest.mark.parametrize("transform", [bytes, gzip.compress])
def test_madis_records_are_read(read_batch, madis_content, transform):
    batch = read_batch(transform(madis_content), timezone="America/Chicago")
    assert batch.stations == [Station("IA01", 42.5, -93.25, height_m=300), Station("IA02", 42, -93)]
    assert batch.readings["IA01"].times.tolist() == [TIME]
    assert get_row_values(batch.readings["IA01"]) == {
        "surface_temp_c": -1.5,
        "surface_state": SurfaceState.ICE,
        "air_temp_c": -1,
        "wind_speed_ms": 3,
        "precip_type": Precipitation.FREEZING_RAIN,
        "precip_mm_h": 3.6,
        "pressure_hpa": 980,
    }
    assert get_row_values(batch.readings["IA02"]) == {"surface_temp_2_c": 1, "air_temp_c": -23.15}
    assert [get_suspect_names(readings) for readings in batch.readings.values()] == [set(), {"air_temp_c"}]


def test_truncated_file_is_refused(read_batch, madis_content):
    with pytest.raises(InputError, match="corrupt or truncated"):
        read_batch(madis_content[:-40])


def test_cf_time_series_is_read_by_station_and_time(read_batch, tmp_path):
    with netCDF4.Dataset(path := tmp_path / "series.nc", "w") as dataset:
        dataset.createDimension("site", 2)
        dataset.createDimension("t", 3)
        add_variable(dataset, "label", ["A", "B"], str, ("site",), cf_role="timeseries_id")
        add_variable(
            dataset, "t", [0, 1, 2], "i4", ("t",), standard_name="time", units="hours since 2024-01-14 12:00 +02:00"
        )
        add_variable(
            dataset,
            "x",
            [[1, 4], [2, 5], [3, 6]],
            "f4",
            ("t", "site"),
            standard_name="surface_temperature",
            units="degC",
        )
    readings = read_batch(path).readings["B"]
    assert (readings.times.tolist(), readings.values[:, 0].tolist()) == ([TIME, TIME + 3600, TIME + 7200], [4, 5, 6])


def test_file_without_stations_is_refused(read_batch, tmp_path):
    with netCDF4.Dataset(path := tmp_path / "grid.nc", "w") as dataset:
        dataset.createDimension("recNum", 1)
        add_variable(dataset, "t2m", [270])
    with pytest.raises(InputError, match=r"variables are 't2m'.*roadice weather import"):
        read_batch(path)
