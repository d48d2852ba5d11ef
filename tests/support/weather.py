"""Builders of weather files and runs."""

from datetime import UTC, datetime

import numpy as np

from roadice.models.domain.arrays import HOUR
from roadice.models.domain.station import Station
from roadice.models.domain.weather import WeatherRunId
from roadice.models.weather.raw_run import FieldKey, Parameter, RawRun

RUN_AT = 1_768_456_800  # 2026-01-15 06:00 UTC, four hours before the test gateway's clock
STATIONS = [Station("54511", 51.3, -0.7, height_m=300), Station("B", 52.1, 1.2)]


def _build_box(north, south, west, east, column_count, row_count):
    return {
        "Ni": column_count,
        "Nj": row_count,
        "latitudeOfFirstGridPointInDegrees": north,
        "latitudeOfLastGridPointInDegrees": south,
        "longitudeOfFirstGridPointInDegrees": west,
        "longitudeOfLastGridPointInDegrees": east,
        "iDirectionIncrementInDegrees": (east - west) % 360 / (column_count - 1),
        "jDirectionIncrementInDegrees": abs(north - south) / (row_count - 1),
    }


# The ecCodes sample, and the keys to set on it.
GRIDS = {
    "regional": ("regular_ll_sfc_grib2", _build_box(55, 49, 357, 3, 13, 13)),
    "northward": ("regular_ll_sfc_grib2", {"jScansPositively": 1} | _build_box(49, 55, 357, 3, 13, 13)),
    "global": ("regular_ll_sfc_grib2", _build_box(90, -90, 0, 358, 180, 91)),
    "antimeridian": ("regular_ll_sfc_grib2", _build_box(90, -90, 180, 178, 180, 91)),
    "edition1": ("regular_ll_sfc_grib1", _build_box(55, 49, -3, 3, 13, 13)),
    "gaussian": ("regular_gg_sfc_grib2", {}),
    "reduced": ("reduced_gg_pl_96_grib2", {}),
    "rotated": (
        "rotated_ll_sfc_grib2",
        _build_box(5, -3, 350, 358, 17, 17)
        | {"latitudeOfSouthernPoleInDegrees": -40, "longitudeOfSouthernPoleInDegrees": 10},
    ),
    "lambert": (
        "GRIB2",
        {
            "gridDefinitionTemplateNumber": 30,
            "shapeOfTheEarth": 6,
            "Nx": 30,
            "Ny": 30,
            "numberOfDataPoints": 900,
            "latitudeOfFirstGridPointInDegrees": 49,
            "longitudeOfFirstGridPointInDegrees": 356,
            "LaDInDegrees": 50,
            "LoVInDegrees": 10,
            "Latin1InDegrees": 50,
            "Latin2InDegrees": 50,
            "DxInMetres": 20_000,
            "DyInMetres": 20_000,
            "jScansPositively": 1,
        },
    ),
    "elsewhere": ("regular_ll_sfc_grib2", _build_box(40, 34, 110, 116, 13, 13)),
}


def encode_grib(short_name, lead_h, values, grid="regional", start_h=None, step_type="accum", run_at=RUN_AT, **keys):
    """Return one message. `values` is a constant, or a function of latitude and of longitude from -180 to 180."""
    import eccodes

    sample, grid_keys = GRIDS[grid]
    handle = eccodes.codes_grib_new_from_samples(sample)
    run_time = datetime.fromtimestamp(run_at, UTC)
    time_keys = {"dataDate": int(f"{run_time:%Y%m%d}"), "dataTime": run_time.hour * 100}
    if start_h is None:
        time_keys |= {"shortName": short_name, "step": lead_h}
    else:
        time_keys |= {"stepType": step_type, "shortName": short_name, "stepRange": f"{start_h}-{lead_h}"}
    for key, value in (grid_keys | time_keys | {"bitsPerValue": 24} | keys).items():
        eccodes.codes_set(handle, key, value)
    node_count = (
        grid_keys["Ni"] * grid_keys["Nj"] if "Ni" in grid_keys else eccodes.codes_get(handle, "numberOfDataPoints")
    )
    eccodes.codes_set_values(handle, np.arange(node_count, dtype=float))
    latitude, longitude = (eccodes.codes_get_array(handle, key) for key in ("latitudes", "longitudes"))
    field = values(latitude, (longitude + 180) % 360 - 180) if callable(values) else np.full(node_count, float(values))
    eccodes.codes_set(handle, "bitsPerValue", 24)
    eccodes.codes_set_values(handle, field)
    message = eccodes.codes_get_message(handle)
    eccodes.codes_release(handle)
    return message


def build_raw_run(temps_c_by_lead_h, run_at=RUN_AT, source="model", available_at=None, fields=None, point=(51.3, -0.7)):
    """Return a run at one point. `fields` maps (parameter, start_h, end_h) to further values."""
    values = {(Parameter.AIR_TEMP_C, lead, lead): temp for lead, temp in temps_c_by_lead_h.items()} | (fields or {})
    return RawRun(
        WeatherRunId(source, run_at),
        available_at,
        *np.float32([*point, np.nan])[:, None],
        {
            FieldKey(parameter, run_at + int(start_h * HOUR), run_at + int(end_h * HOUR)): np.float32([value])
            for (parameter, start_h, end_h), value in values.items()
        },
    )


def build_open_meteo_location(latitude=51.3, longitude=-0.7, start=RUN_AT, hour_count=8):
    series = {"temperature_2m": ("°F", 23), "wind_speed_10m": ("km/h", 18), "precipitation": ("mm", 2)}
    series |= {"snowfall": ("cm", 0.7), "cloud_cover": ("%", 50), "shortwave_radiation": ("undefined", None)}
    return {
        "latitude": latitude,
        "longitude": longitude,
        "elevation": 120,
        "utc_offset_seconds": 3600,
        "hourly_units": {name: unit for name, (unit, _) in series.items()},
        "hourly": {name: [value] * hour_count for name, (_, value) in series.items()}
        | {"time": [start + hour * HOUR for hour in range(hour_count)]},
    }


def build_qweather_document(version):
    """Return three hours from 07:00 UTC of -5 °C, 5 m/s, half cloud cover and 2 mm/h of sleet."""
    if version == "v7":
        hour = {"temp": "-5", "windSpeed": "18", "cloud": "50", "precip": "2.0", "icon": "404", "dew": ""}
        hours = [hour | {"fxTime": f"2026-01-15T{15 + index}:00+08:00"} for index in range(3)]
        return {"code": "200", "updateTime": "2026-01-15T14:35+08:00", "hourly": hours}
    hour = {
        "temperature": {"value": -5, "unit": "°C"},
        "wind": {"speed": {"value": 5, "unit": "m/s"}},
        "cloudCover": 0.5,
        "precipitation": {"amount": {"value": 2, "unit": "mm"}},
        "condition": {"code": "404"},
    }
    return {"hours": [hour | {"forecastTime": f"2026-01-15T0{7 + index}:00Z"} for index in range(3)]}
