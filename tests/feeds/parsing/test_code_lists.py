import pytest

from roadice.feeds.errors import InputError
from roadice.models.domain.readings import Precipitation, SurfaceState
from tests.feeds.assertions import get_row_values
from tests.feeds.builders import (
    build_csv,
)

# WeatherRelatedRoadConditionTypeEnum and PrecipitationTypeEnum of DATEX II versions 2 and 3.
DATEX_STATES = {
    SurfaceState.DRY: "dry",
    SurfaceState.MOIST: "moist",
    SurfaceState.WET: "wet notDry surfaceWater streamingWater roadSurfaceMelting",
    SurfaceState.POSSIBLE_ICE: "normalWinterConditionsForPedestrians",
    SurfaceState.SLUSH: "slushOnRoad slushStrings",
    SurfaceState.SNOW: "snow deepSnow freshSnow looseSnow packedSnow snowDrifts snowOnPavement snowOnTheRoad",
    SurfaceState.FROST: "rime",
    SurfaceState.ICE: "blackIce freezingOfWetRoads freezingPavements freezingRain glaze ice iceBuildUp "
    "iceWithWheelBarTracks icyPatches slippery slipperyRoad wetAndIcyRoad wetIcyPavement",
    None: "other",
}
DATEX_PRECIPITATION = {
    Precipitation.NONE: "noPrecipitation",
    Precipitation.FOG: "dew",
    Precipitation.DRIZZLE: "drizzle",
    Precipitation.RAIN: "rain liquidNotFreezing",
    Precipitation.FREEZING_RAIN: "freezingRain liquidFreezing glaze clearIce rime softRime hardRime",
    Precipitation.HAIL: "hail smallHail icePellets snowPellets",
    Precipitation.SLEET: "sleet",
    Precipitation.SNOW: "snow wetSnow snowGrains solid diamondDust iceCrystals hoarFrost whiteDev",
    None: "unknown",
}
OTHER_STATES = {
    SurfaceState.ICE: "暗冰 凝冰 薄冰 冰雪混合 wet+ice 积雪、结冰",
    SurfaceState.WET: "湿滑 \x1b[31mwet\x1b[0m",
    SurfaceState.SALTED: "有融雪剂 chemicallyMoist",
    SurfaceState.FROST: "Snow/Frost",
}
OTHER_PRECIPITATION = {
    Precipitation.FREEZING_RAIN: "雨凇 雾凇 冻毛毛雨 小冻雨 -FZRA 雪、冻雨 frozenPrecipitationSlight",
    Precipitation.SNOW: "米雪 小到中雪 rain/snow",
    Precipitation.HAIL: "霰 冰粒 GS",
}


def build_coded_table(header, cells):
    rows = (f"A,2024-01-14 10:{minute:02},-1,{cell}\n" for minute, cell in enumerate(cells))
    return f"station,time,road temp °C,{header}\n" + "".join(rows)


def get_column_values(batch, name):
    return [get_row_values(batch.readings["A"], index).get(name) for index in range(len(batch.readings["A"]))]


@pytest.mark.parametrize(
    ("name", "words_by_code"),
    [
        ("surface_state", DATEX_STATES),
        ("surface_state", OTHER_STATES),
        ("precip_type", DATEX_PRECIPITATION),
        ("precip_type", OTHER_PRECIPITATION),
    ],
)
def test_words_map_to_codes(read_batch, name, words_by_code):
    expected = {word: code for code, words in words_by_code.items() for word in words.split()}
    batch = read_batch(build_coded_table(name, expected))
    assert dict(zip(expected, get_column_values(batch, name), strict=True)) == expected
    assert not batch.report.dropped_values


def test_every_unknown_word_is_missing_and_reported(read_batch):
    words = ["glatt", "dry/verglas", "no ice", "glatt", "泥泞"]
    batch = read_batch(build_coded_table("road state", words), build_coded_table("road state", ["Reif"]))
    assert get_column_values(batch, "surface_state") == [None] * 5
    assert [issue.count for issue in batch.report.dropped_values.values()] == [2, 1, 1, 1, 1]
    assert all(repr(word) in "\n".join(batch.report.list_problems()) for word in [*words, "Reif"])


@pytest.mark.parametrize(
    ("header", "state_codes"),
    [
        ("road state", "ntcip-condition"),
        ("PavementSensorSurfaceCondition", "ntcip"),
        ("pavementSensorSurfaceCondition.1", None),
    ],
)
def test_ntcip_surface_condition_list(read_batch, header, state_codes):
    batch = read_batch(build_coded_table(header, range(1, 14)), state_codes=state_codes)
    expected = [
        None,
        None,
        SurfaceState.DRY,
        SurfaceState.MOIST,
        SurfaceState.SALTED,
        SurfaceState.WET,
        SurfaceState.SALTED,
        SurfaceState.WET,
        SurfaceState.FROST,
        SurfaceState.SLUSH,
        SurfaceState.SNOW,
        SurfaceState.ICE,
        None,
    ]
    assert get_column_values(batch, "surface_state") == expected


def test_ntcip_frozen_precipitation_is_freezing_rain(read_batch):
    batch = read_batch(build_coded_table("essPrecipSituation", [3, 7, 12, 13, 15]), precip_codes="ntcip")
    assert get_column_values(batch, "precip_type") == [
        Precipitation.NONE,
        Precipitation.SNOW,
        Precipitation.RAIN,
        Precipitation.FREEZING_RAIN,
        Precipitation.FREEZING_RAIN,
    ]


@pytest.mark.parametrize(
    ("codes", "states"),
    [
        (
            "ntcip",
            {
                3: SurfaceState.DRY,
                6: SurfaceState.SALTED,
                7: SurfaceState.ICE,
                8: SurfaceState.POSSIBLE_ICE,
                9: SurfaceState.SNOW,
                13: SurfaceState.FROST,
                2: None,
                15: None,
            },
        ),
        (
            "digitraffic",
            {
                1: SurfaceState.DRY,
                3: SurfaceState.WET,
                5: SurfaceState.FROST,
                7: SurfaceState.ICE,
                9: SurfaceState.SLUSH,
                0: None,
            },
        ),
        (
            "lufft",
            {10: SurfaceState.DRY, 30: SurfaceState.SALTED, 35: SurfaceState.ICE, 45: SurfaceState.FROST, 0: None},
        ),
        (
            "vaisala",
            {
                201: SurfaceState.DRY,
                107: SurfaceState.ICE,
                9: SurfaceState.SLUSH,
                4: SurfaceState.SALTED,
                105: SurfaceState.FROST,
                8: SurfaceState.SALTED,
                0: None,
            },
        ),
        ("eismoinfo", {0: SurfaceState.DRY, 3: SurfaceState.SNOW, 4: SurfaceState.ICE, 209: None}),
    ],
)
def test_code_list_maps_codes_and_unlisted_code_is_missing(read_batch, codes, states):
    readings = read_batch(
        build_csv("road temp,road state", *(f"1,{code}" for code in states)), state_codes=codes
    ).readings["A"]
    assert [get_row_values(readings, index).get("surface_state") for index in range(len(states))] == list(
        states.values()
    )


def test_numeric_codes_require_code_list(read_batch):
    with pytest.raises(InputError, match=r"'road state'.*state_codes.*ntcip"):
        read_batch(build_csv("road temp,road state", "1,3"))
    assert "precip_codes" in read_batch(build_csv("road temp,precip type", "1,3")).report.ignored_columns["precip type"]
