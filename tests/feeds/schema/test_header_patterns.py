import pytest

from roadice.feeds.schema.header_patterns import match_header
from roadice.models.domain.readings import Quantity, SurfaceState
from tests.feeds.assertions import get_row_values
from tests.feeds.builders import (
    build_csv,
)


@pytest.mark.parametrize(
    ("header", "cell", "name", "value"),
    [
        ("PavementTemperature_F", "23", "surface_temp_c", -5),
        ("road temperature in deg C", "-3", "surface_temp_c", -3),
        ("Surface Temp 2 [K]", "272.15", "surface_temp_2_c", -1),
        ("路面温度(0.1℃)", "-25", "surface_temp_c", -2.5),
        ("Air Temp. ºF", "14", "air_temp_c", -10),
        ("露点温度/℃", "-4", "dew_point_c", -4),
        ("Road (°F)", "23", "surface_temp_c", -5),
        ("2号路面温度", "-1", "surface_temp_2_c", -1),
        ("小时降水量mm", "2", "precip_mm_h", 2),
        ("RH%", "80", "humidity_pct", 80),
        ("Avg wind speed (mph)", "10", "wind_speed_ms", 4.47),
        ("wind_gust_kt", "10", "wind_gust_ms", 5.144),
        ("Wind Dir", "NNW", "wind_from_deg", 337.5),
        ("Precip rate in/hr", "0.1", "precip_mm_h", 2.54),
        ("Visibility (mi)", "0.5", "visibility_m", 804.672),
        ("Pressure kPa", "99.5", "pressure_hpa", 995),
        ("water film µm", "300", "water_film_mm", 0.3),
        ("Surface condition", "Ice Watch", "surface_state", SurfaceState.POSSIBLE_ICE),
    ],
)
def test_header_determines_quantity_and_unit(read_batch, header, cell, name, value):
    assert get_row_values(read_batch(build_csv(header, cell)).readings["A"]) == {name: value}


def test_quantity_names_are_valid_headers(read_batch):
    names = [quantity.name.lower() for quantity in Quantity]
    cells = ["dry" if "state" in name or "type" in name else "0" for name in names]
    batch = read_batch(build_csv(",".join(names), ",".join(cells)))
    assert get_row_values(batch.readings["A"]) == dict.fromkeys(names, 0)
    assert all(usage.header == usage.target for usage in batch.report.columns)


@pytest.mark.parametrize(
    "header", ["Road temp forecast", "min air temp", "Air temp max", "PTemp_C", "Rain mm", "temperature", "lat_LKS94"]
)
def test_partially_matching_header_is_not_recognised(header):
    assert match_header(header) is None
