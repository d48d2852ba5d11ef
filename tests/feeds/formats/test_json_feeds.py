import json

import pytest

from roadice.feeds.schema.mapping import load_mapping
from roadice.models.domain.readings import Precipitation, Quantity, SurfaceState
from roadice.models.domain.station import Station
from tests.feeds.assertions import get_row_values, get_suspect_names, parse_utc


def test_digitraffic_value_keeps_its_measurement_time(read_batch):
    values = [("TIE_1", 13, -4), ("TIE_2", 14, -1.5), ("KELI_2", 14, 7), ("SATEEN_OLOMUOTO_PWDXX", 14, 19)]
    sensors = [
        {"name": name, "measuredTime": f"2024-01-{day}T10:00:00Z", "value": value} for name, day, value in values
    ]
    readings = read_batch(json.dumps({"stations": [{"id": 1, "sensorValues": sensors}, {"id": 2}]})).readings["1"]
    assert readings.times.tolist() == [parse_utc("2024-01-13 10:00"), parse_utc("2024-01-14 10:00")]
    assert get_row_values(readings) == {"surface_temp_c": -4}
    expected = {
        "surface_temp_2_c": -1.5,
        "surface_state_2": SurfaceState.ICE,
        "precip_type": Precipitation.FREEZING_RAIN,
    }
    assert get_row_values(readings, 1) == expected


def test_flat_record_keys_are_matched_as_headers(read_batch):
    record = {"stationId": 5, "time": "2024-01-14T10:00Z", "roadTemperature": -1.5, "lat": 54.5, "lon": 25}
    batch = read_batch(json.dumps({"data": [record]}))
    assert get_row_values(batch.readings["5"]) == {"surface_temp_c": -1.5}
    assert batch.stations == [Station("5", 54.5, 25)]


def build_digitraffic_document(*sensors):
    values = [
        {"name": name, "value": value, "reliability": reliability, "measuredTime": "2024-01-14T10:00:00Z"}
        for name, value, reliability in sensors
    ]
    return json.dumps({"id": 1, "sensorValues": values})


@pytest.mark.parametrize(
    ("reliability", "is_suspect"),
    [("FAULTY", True), ("SUSPICIOUS", True), ("BROKEN", True), ("OK", False), ("UNKNOWN", False), (None, False)],
)
def test_digitraffic_reliability_sets_suspect_bits(read_batch, reliability, is_suspect):
    columns = load_mapping("digitraffic").columns
    names = {quantity.name.lower() for quantity in Quantity} & columns.keys()
    readings = read_batch(
        build_digitraffic_document(*((columns[name].column, 1, reliability) for name in names))
    ).readings["1"]
    assert get_row_values(readings).keys() == names
    assert get_suspect_names(readings) == (names if is_suspect else set())


def test_digitraffic_prefers_the_reliable_precipitation_sensor(read_batch):
    readings = read_batch(
        build_digitraffic_document(("SATEEN_OLOMUOTO_PWDXX", 7, "FAULTY"), ("SADE", 4, "OK"))
    ).readings["1"]
    assert (get_row_values(readings), get_suspect_names(readings)) == ({"precip_type": Precipitation.SNOW}, set())


@pytest.mark.parametrize("key", ["values", "sensorValues"])
def test_digitraffic_history_is_read_by_sensor_number(read_batch, key):
    values = [
        {"id": sensor_id, "stationId": 7, "measuredTime": "2024-01-14T10:00:00Z", "value": value, "reliability": "OK"}
        for sensor_id, value in ((3, -1.5), (27, 7), (999, 1))
    ]
    batch = read_batch(json.dumps({"id": 7, key: values}))
    assert get_row_values(batch.readings["7"]) == {"surface_temp_c": -1.5, "surface_state": SurfaceState.ICE}
    assert list(batch.report.ignored_columns) == ["sensor 999"]
