"""Read the XML files of one of METRo's test cases."""

from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import pandas as pd

from roadice.models.domain.station import Station, Structure

_MAX_VALID_TEMP_C = 90  # the files mark a missing value with 99, 999 or 9999


class MetroCase(NamedTuple):
    """The tables are indexed by UTC timestamps."""

    station: Station
    road: pd.DataFrame  # the columns are lower-case names of Quantity
    weather: pd.DataFrame  # the columns are lower-case names of WeatherVariable
    roadcast: pd.DataFrame | None  # METRo's output: st is the surface, and sf and ir are the absorbed radiation


def read_metro_case(directory: Path) -> MetroCase:
    header = ElementTree.parse(directory / "station.xml")
    latitude, longitude = (float(header.findtext(f".//{name}", "")) for name in ("latitude", "longitude"))
    station = Station(directory.name, latitude, longitude, structure=Structure(header.findtext(".//station-type", "")))
    observed = _read_records(directory / "observation.xml", "measure", "observation-time")[["st", "at", "td"]]
    road = observed.where(observed.abs() < _MAX_VALID_TEMP_C).set_axis(
        ["surface_temp_c", "air_temp_c", "dew_point_c"], axis=1
    )
    forecast = _read_records(directory / "forecast.xml", "prediction", "forecast-time")
    # Both are running totals. Snow is in cm, and METRo takes 1 cm of it as 1 mm of water.
    rain_mm, snow_mm = (forecast[name].diff().clip(lower=0) for name in ("ra", "sn"))
    weather = pd.DataFrame(
        {
            "air_temp_c": forecast["at"],
            "dew_point_c": forecast.td,
            "wind_speed_m_s": forecast.ws / 3.6,
            "cloud_fraction": forecast.cc.where(forecast.cc.between(0, 8)) / 8,
            "precipitation_mm_h": rain_mm + snow_mm,
            "snow_fraction": snow_mm / (rain_mm + snow_mm),
            "shortwave_w_m2": forecast.get("sf"),
            "longwave_w_m2": forecast.get("ir"),
        },
        dtype=float,
    )
    path = directory / "roadcast_reference.xml"
    roadcast = _read_records(path, "prediction", "roadcast-time") if path.exists() else None
    return MetroCase(station, road, weather, roadcast)


def _read_records(path: Path, record_tag: str, time_tag: str) -> pd.DataFrame:
    records = ElementTree.parse(path).iter(record_tag)
    table = pd.DataFrame([{field.tag: field.text for field in record} for record in records])
    times = pd.to_datetime(table.pop(time_tag), format="ISO8601", utc=True).dt.as_unit("s").astype("int64")
    return table.apply(pd.to_numeric, errors="coerce").groupby(times).last()
