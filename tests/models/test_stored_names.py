"""Names and codes that stored models, stored readings and the APIs depend on. Append to them; never edit them."""

import pytest

from roadice.models.domain.readings import Precipitation, Quantity, SurfaceState
from roadice.models.domain.station import Fault
from roadice.models.features.feature_matrix import FEATURE_NAMES
from roadice.models.features.signals import Signal
from roadice.models.quality.checks import QualityFlag

FEATURE_BLOCK_WIDTHS = {
    "sun": 15,
    "hour": 2,
    "site": 1,
    "age": 1,
    "surface": 12,
    "surface course": 6,
    "surface earlier": 9,
    "surface yesterday": 7,
    "surface day": 2,
    "surface day minimum": 1,
    "surface over air": 1,
    "surface over air lately": 2,
    "surface over air usually": 2,
    "surface over dew": 2,
    "frozen": 3,
    "frozen since": 1,
    "ground": 2,
    "ground over air": 1,
    "ground course": 4,
    "air": 6,
    "air course": 5,
    "air earlier": 5,
    "air day": 2,
    "dew course": 4,
    "dryness": 3,
    "dryness usually": 2,
    "wind": 5,
    "haze": 3,
    "precip rate": 3,
    "raining": 3,
    "snowing": 3,
    "precip day": 2,
    "precip since": 2,
    "state": 6,
    "state means": 24,
    "state since": 4,
    "grip": 3,
    "grip usually": 2,
    "grip trend": 2,
    "grip variability": 4,
    "state variability": 4,
    "films": 4,
    "above freezing point": 1,
    "pressure course": 3,
    "neighbours' air": 2,
    "neighbours' dew": 2,
    "neighbours' surface": 2,
    "near": 22,
    "wide": 22,
    "near day": 7,
    "wide day": 7,
    "sides": 44,
    "regional wind": 1,
    "wind in sunshine": 3,
}
QUANTITY_NAMES = """
    SURFACE_TEMP_C SURFACE_TEMP_2_C SURFACE_TEMP_3_C SURFACE_TEMP_4_C SURFACE_STATE SURFACE_STATE_2 SURFACE_STATE_3
    SURFACE_STATE_4 AIR_TEMP_C DEW_POINT_C HUMIDITY_PCT WIND_SPEED_MS WIND_GUST_MS WIND_FROM_DEG PRECIP_TYPE
    PRECIP_MM_H VISIBILITY_M PRESSURE_HPA GRIP FREEZING_POINT_C SALINITY_PCT WATER_FILM_MM ICE_FILM_MM SNOW_FILM_MM
    SUBSURFACE_TEMP_C GROUND_TEMP_C
"""
SIGNAL_NAMES = """
    SURFACE AIR DEW SUBSURFACE GROUND PRESSURE STATE PRECIP_TYPE FREEZING_POINT SALINITY WATER_FILM SOLID_FILM
    ICE_BY_RULE ICE_FILM SNOW_FILM POSSIBLY_LIQUID STATE_OVERDUE SURFACE_1 SURFACE_2 SURFACE_3 SURFACE_4 WIND
    WIND_EAST WIND_NORTH HAZE PRECIP_RATE GRIP SURFACE_OVER_AIR AIR_OVER_DEW MOIST SLUSH SNOW DRY WET ICE SLIPPERY
    RAINING SNOWING FROZEN FREEZING_RAIN
"""
SURFACE_STATE_NAMES = "DRY MOIST SALTED WET POSSIBLE_ICE SLUSH SNOW FROST ICE"
PRECIPITATION_NAMES = "NONE FOG UNSPECIFIED DRIZZLE RAIN FREEZING_RAIN HAIL SLEET SNOW"
FLAG_NAMES = "GOOD SUSPECT RANGE SPIKE STUCK FLICKER ECHO INCONSISTENT NEIGHBOURS DRIFT MUTED"


def test_feature_names_are_frozen():
    expected = [f"{name} {index}" for name, width in FEATURE_BLOCK_WIDTHS.items() for index in range(width)]
    assert list(FEATURE_NAMES) == expected


@pytest.mark.parametrize(
    ("enum_type", "names"),
    [
        (Quantity, QUANTITY_NAMES),
        (SurfaceState, SURFACE_STATE_NAMES),
        (Precipitation, PRECIPITATION_NAMES),
        (QualityFlag, FLAG_NAMES),
    ],
    ids=["Quantity", "SurfaceState", "Precipitation", "QualityFlag"],
)
def test_member_names_and_codes_are_frozen(enum_type, names):
    assert [(member.value, member.name) for member in enum_type] == list(enumerate(names.split()))


def test_stored_signal_names_still_exist():
    assert set(SIGNAL_NAMES.split()) <= set(Signal.__members__)


def test_faults_have_the_names_of_the_quality_flags():
    names = {*FLAG_NAMES.split(), "SILENT"} - {"GOOD"}
    assert {fault.name: fault.value for fault in Fault} == {name: name.lower() for name in names}
