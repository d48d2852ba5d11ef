import json
import os

import numpy as np
import pytest

from roadice.feeds.errors import InputError
from roadice.feeds.weather.reader import read_weather_files
from roadice.models.domain.arrays import DAY, HOUR
from tests.support.weather import RUN_AT, STATIONS, build_open_meteo_location, build_qweather_document

EXPECTED_VALUES = pytest.approx([-5, np.nan, 5, 0.5, 2, 0.5, np.nan, np.nan], abs=0.001, nan_ok=True)


def read_document(directory, document, name="forecast.json", saved_at=RUN_AT + 600):
    path = directory / name
    path.write_text(document if isinstance(document, str) else json.dumps(document))
    os.utime(path, (saved_at, saved_at))
    return read_weather_files([path], STATIONS)[0]


def test_open_meteo_locations_merge_into_one_run(tmp_path):
    [run] = read_document(tmp_path, [build_open_meteo_location(), build_open_meteo_location(52, 1)])
    assert (run.id.run_at, run.start, run.elevation_m.tolist()) == (RUN_AT, RUN_AT, [120, 120])
    assert run.values[1, :, 2] == EXPECTED_VALUES


def test_open_meteo_with_old_names_and_local_times_copied_long_after_its_download(tmp_path):
    location = build_open_meteo_location(hour_count=3)
    location["hourly"]["time"] = [f"2026-01-15T0{hour}:00" for hour in (7, 8, 9)]
    text = json.dumps(location).replace("wind_speed", "windspeed").replace("cloud_cover", "cloudcover")
    [run] = read_document(tmp_path, text, saved_at=RUN_AT + 30 * DAY)
    assert (run.id.run_at, run.start) == (RUN_AT + DAY, RUN_AT)
    assert run.values[0, :, 2] == EXPECTED_VALUES


@pytest.mark.parametrize("version", ["v7", "v1"])
def test_qweather_takes_its_position_from_the_file_name(tmp_path, version):
    [run] = read_document(tmp_path, build_qweather_document(version), "B.json")
    assert (run.id.run_at, run.start, run.latitude[0]) == (RUN_AT, RUN_AT + HOUR, pytest.approx(52.1))
    assert run.values[0, :, 1] == EXPECTED_VALUES


@pytest.mark.parametrize(
    ("document", "expected"),
    [
        (build_qweather_document("v7"), "states no position"),
        ({"code": "401"}, "error response: 'code 401'"),
        ({"error": True, "reason": "Too many requests"}, "Too many requests"),
        (build_open_meteo_location(10, 10), "over 100 km from the network"),
        (build_open_meteo_location() | {"hourly": {"time": [1, 2], "temperature_2m": [1]}}, "one value for each"),
        ({"generationtime_ms": 1, "daily": {}}, "not an hourly forecast"),
        ('{"hourly": {', "not valid JSON"),
        ('{"a":' * 100_000, "not valid JSON"),
    ],
    ids=range(8),
)
def test_an_unusable_document_gets_its_reason(tmp_path, document, expected):
    with pytest.raises(InputError, match=expected):
        read_document(tmp_path, document)
