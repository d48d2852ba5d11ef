import netCDF4
import numpy as np
import pytest

from roadice.feeds.errors import InputError
from roadice.feeds.weather.reader import read_weather_files
from roadice.models.domain.arrays import HOUR
from roadice.models.domain.weather import WeatherVariable as Variable
from tests.support.weather import RUN_AT, STATIONS

LATITUDES, LONGITUDES = np.arange(55, 48.5, -0.5), np.arange(-3, 3.5, 0.5)
TIME_UNITS = "hours since 2026-01-15 14:00:00 +08:00"
LEADS_H = [0, 3, 6, 9]
PLANE_C = 2 * (LATITUDES[:, None] - 50) + LONGITUDES
BASE_VARIABLES = {
    "lat": ("lat", LATITUDES, {"units": "degrees_north"}),
    "lon": ("lon", LONGITUDES, {"units": "degrees_east"}),
    "time": ("time", LEADS_H, {"units": TIME_UNITS}),
    "reftime": ("", 0, {"units": TIME_UNITS, "standard_name": "forecast_reference_time"}),
    "ta": ("time lat lon", [PLANE_C + 273.15] * 4, {"units": "K", "standard_name": "air_temperature"}),
}


def write_dataset(directory, variables, file_format="NETCDF4"):
    with netCDF4.Dataset(directory / "run.nc", "w", format=file_format) as dataset:
        for name, (dimensions, values, attributes) in variables.items():
            for dimension, size in zip(dimensions.split(), np.shape(values), strict=True):
                if dimension not in dataset.dimensions:
                    dataset.createDimension(dimension, size)
            variable = dataset.createVariable(name, "f8", dimensions.split())
            variable.setncatts(attributes)
            variable[...] = values
    return directory / "run.nc"


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"lon": ("lon", LONGITUDES % 360, {"units": "degrees_east"})},
        {"ta": ("lon time lat", np.stack([PLANE_C.T] * 4, 1), {"units": "degC", "standard_name": "air_temperature"})},
        {
            "lat": ("y x", np.tile(LATITUDES[:, None], 13), {}),
            "lon": ("y x", np.tile(LONGITUDES, (13, 1)), {}),
            "height": ("height", [80, 2], {"units": "m"}),
            "ta": ("time height y x", [[PLANE_C + 9, PLANE_C]] * 4, {"units": "C", "standard_name": "air_temperature"}),
        },
        {"time": ("time", LEADS_H, {"units": "hours", "standard_name": "forecast_period"})},
        {
            "lat": ("site", [51.3, 52.1, 10], {}),
            "lon": ("site", [359.3, 1.2, 10], {}),
            "ta": ("site time", [[1.9] * 4, [5.4] * 4, [30] * 4], {"units": "C", "standard_name": "air_temperature"}),
        },
    ],
    ids=["regular", "wrapped", "transposed", "curvilinear", "period", "points"],
)
def test_layouts_give_the_same_run(tmp_path, changes):
    [run], report = read_weather_files([write_dataset(tmp_path, BASE_VARIABLES | changes)], STATIONS)
    assert (run.id.run_at, run.start, report.warnings) == (RUN_AT, RUN_AT, [])
    assert run.values[:, Variable.AIR_TEMP_C] == pytest.approx(np.tile([[1.9], [5.4]], 10), abs=0.02)


def test_each_reference_time_is_a_run(tmp_path):
    variables = BASE_VARIABLES | {
        "reftime": ("reftime", [0, 12], {"units": TIME_UNITS}),
        "time": ("time", LEADS_H, {"units": "hours", "standard_name": "forecast_period"}),
        "ta": ("reftime time lat lon", [[PLANE_C] * 4] * 2, {"units": "C", "standard_name": "air_temperature"}),
    }
    runs, _ = read_weather_files([write_dataset(tmp_path, variables)], STATIONS)
    assert [(run.id.run_at, run.start) for run in runs] == [(RUN_AT, RUN_AT), (RUN_AT + 12 * HOUR,) * 2]


@pytest.mark.parametrize(
    ("name", "totals_mm", "has_bounds"),
    [
        ("tp", [0, 6, 9, 12], False),
        ("tp", [0, 6, 3, 3], False),
        ("APCP", [0, 6, 9, 3], False),
        ("tp", [0, 6, 3, 3], True),
    ],
)
def test_precipitation_totals_become_rates(tmp_path, name, totals_mm, has_bounds):
    variables = BASE_VARIABLES | {
        name: ("time lat lon", np.multiply.outer(totals_mm, PLANE_C * 0 + 1), {"units": "mm"})
    }
    if has_bounds:
        variables["time"] = ("time", LEADS_H, {"units": TIME_UNITS, "bounds": "limits"})
        variables["limits"] = ("time side", [(lead_h - 3, lead_h) for lead_h in LEADS_H], {})
    [run], report = read_weather_files([write_dataset(tmp_path, variables)], STATIONS)
    assert run.values[0, Variable.PRECIPITATION_MM_H, 1:] == pytest.approx([2, 2, 2, 1, 1, 1, 1, 1, 1])
    assert bool(report.warnings) != has_bounds


def test_a_temperature_on_pressure_levels_is_not_the_air_temperature(tmp_path):
    variables = BASE_VARIABLES | {
        "level": ("level", [850], {"units": "hPa"}),
        "ta": ("time level lat lon", [[PLANE_C]] * 4, {"units": "C", "standard_name": "air_temperature"}),
    }
    with pytest.raises(InputError, match="no variable is air_temperature"):
        read_weather_files([write_dataset(tmp_path, variables)], STATIONS)


@pytest.mark.parametrize("file_format", ["NETCDF4", "NETCDF3_CLASSIC"])
def test_a_truncated_file_is_refused(tmp_path, file_format):
    path = write_dataset(tmp_path, BASE_VARIABLES, file_format)
    path.write_bytes(path.read_bytes()[:-3000])
    with pytest.raises(InputError, match="truncated"):
        read_weather_files([path], STATIONS)
