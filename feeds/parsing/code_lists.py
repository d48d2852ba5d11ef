"""Code lists and words for surface state, precipitation, wind direction and quality.

Numeric codes differ between suppliers (3 is dry, wet or snow), so they require a named list. Words do not.
A value of None marks a valid code that gives no information, such as a sensor fault or "other".
"""

from collections.abc import Mapping

from roadice.feeds.parsing.text import normalise_key
from roadice.models.domain.readings import Precipitation as P
from roadice.models.domain.readings import SurfaceState as S


def _build_word_table[T](words_by_value: Mapping[T, str]) -> dict[str, T]:
    """Invert a table of comma-separated words by value into a table of values by normalised word."""
    return {normalise_key(word): value for value, words in words_by_value.items() for word in words.split(",")}


def _build_code_table[T](*values: T, first: int = 0, step: int = 1) -> dict[str, T]:
    """Assign the codes `first`, `first + step` and so on to `values`."""
    return {str(first + step * index): value for index, value in enumerate(values)}


_DIGITRAFFIC_STATES = _build_code_table(
    None, S.DRY, S.MOIST, S.WET, S.SALTED, S.FROST, S.SNOW, S.ICE, S.SALTED, S.SLUSH
)

STATE_CODE_LISTS: dict[str, Mapping[str, S | None]] = {
    # Ice watch and snow watch indicate a possible state, not an observed one.
    "ntcip": _build_code_table(None, None, S.DRY, S.MOIST, S.WET, S.SALTED, S.ICE, S.POSSIBLE_ICE, first=1)
    | _build_code_table(S.SNOW, S.POSSIBLE_ICE, S.MOIST, S.MOIST, S.FROST, S.MOIST, first=9),
    "ntcip-condition": _build_code_table(None, None, S.DRY, S.MOIST, S.SALTED, S.WET, S.SALTED, S.WET, first=1)
    | _build_code_table(S.FROST, S.SLUSH, S.SNOW, S.ICE, None, first=9),
    "digitraffic": _DIGITRAFFIC_STATES,
    "lufft": _build_code_table(S.DRY, S.MOIST, S.WET, S.SALTED, S.SALTED, S.ICE, S.SNOW, S.FROST, first=10, step=5),
    # The hundreds digit is a warning code, so 201 is a dry road.
    "vaisala": {
        str(100 * warning + int(code)): state for warning in range(10) for code, state in _DIGITRAFFIC_STATES.items()
    },
    "eismoinfo": _build_code_table(S.DRY, S.MOIST, S.WET, S.SNOW, S.ICE, S.SLUSH),
}

# The NTCIP 1204 object that each list encodes, as a normalised header.
NTCIP_STATE_OBJECTS = {"ntcip": "esssurfacestatus", "ntcip-condition": "pavementsensorsurfacecondition"}

# A word that fits several states maps to the most hazardous of them.
STATE_WORDS: dict[str, S | None] = _build_word_table(
    {
        S.DRY: "dry, 干燥, 干, sausa",
        S.MOIST: "moist, damp, trace moisture, dew, absorption, absorption at dew point, 潮湿, 潮, 微湿, 露, 结露,"
        "drėgna",
        S.SALTED: "salted, chemically wet, chemical wet, chemically moist, wet and salted, moist and salted,"
        "moist with salt, wet with salt, probably moist and salted, wet and salty, probably moist and salty,"
        "moist and chemically treated, wet and chemically treated,"
        "有融雪剂, 融雪剂, 含融雪剂, 潮湿有融雪剂, 积水有融雪剂",
        # DATEX II defines roadSurfaceMelting as damage by heat. WET is still a hazard if a supplier means a thaw.
        S.WET: "wet, very wet, surface water, standing water, streaming water, flooded, not dry, road surface melting,"
        "wet above freezing, 积水, 湿, 湿润, 湿滑, 水, 有水, šlapia",
        S.POSSIBLE_ICE: "possible ice, ice watch, snow watch, snow/ice watch, wet below freezing, critically wet,"
        "normal winter conditions for pedestrians, 可能结冰, 易结冰",
        S.SLUSH: "slush, slushy, slush on road, slush strings, 冰水混合物, 冰水混合, 雪水混合物, 雪水混合, 冰水, 雪水,"
        "融雪, 雪泥, 雪浆, pažliugęs sniegas",
        S.SNOW: "snow, snowy, snow warning, fresh snow, packed snow, deep snow, loose snow, snow drifts, wet snow,"
        "dry snow, compacted snow, snow on the road, snow on pavement, snow covered, 积雪, 雪, 有雪, 覆雪, 浮雪, 新雪,"
        "干雪, 湿雪, 压实雪, sniegas, apsnigta",
        S.FROST: "frost, frosty, hoar frost, rime, 霜, 结霜, 有霜, 凝霜, 霜冻, 白霜, 雾凇, šerkšnas",
        S.ICE: "ice, icy, ice warning, snow/ice warning, black ice, black ice warning, glaze, glazed, icy patches,"
        "thin ice, clear ice, ice covered, frozen, freezing, wet and icy road, wet icy pavement, ice build up,"
        "ice with wheel bar tracks, freezing rain, freezing of wet roads, freezing pavements, slippery, slippery road,"
        "结冰, 冰, 黑冰, 积冰, 冰雪, 暗冰, 凝冰, 薄冰, 厚冰, 覆冰, 有冰, 冰冻, 凝冻, 冻结, 冰雪混合, 冰雪混合物, 冰霜,"
        "雨凇, 冻雨, ledas, plikledis, apledėjusi",
        None: "other, error, unknown, no report, fault, sensor fault, 未知, 故障, 其他",
    }
)

PRECIP_CODE_LISTS: dict[str, Mapping[str, P | None]] = {
    # essPrecipSituation. Its "frozen precipitation" (13 to 15) is the only code available for freezing rain.
    "ntcip": _build_code_table(None, None, P.NONE, first=1)
    | _build_code_table(*[P.UNSPECIFIED] * 3, *[P.SNOW] * 3, *[P.RAIN] * 3, *[P.FREEZING_RAIN] * 3, first=4),
    "eismoinfo": _build_code_table(P.NONE, P.DRIZZLE, P.UNSPECIFIED, P.FOG, P.FOG, P.RAIN, P.RAIN, P.RAIN, P.HAIL)
    | _build_code_table(P.RAIN, P.SNOW, P.SLEET, P.SNOW, P.SNOW, first=9),
    # The sensor SADE, then SATEEN_OLOMUOTO_PWDXX.
    "digitraffic": _build_code_table(P.NONE, *[P.RAIN] * 3, *[P.SNOW] * 3)
    | _build_code_table(P.NONE, P.UNSPECIFIED, P.DRIZZLE, P.RAIN, P.SNOW, P.SLEET, P.SLEET, P.HAIL, first=7)
    | _build_code_table(P.SNOW, P.SNOW, P.HAIL, P.FREEZING_RAIN, P.FREEZING_RAIN, first=15),
}

_PRECIP_TYPE_WORDS: dict[str, P | None] = _build_word_table(
    {
        P.NONE: "none, no, no precipitation, no precip, dry, clear, 无, 无降水, 晴, kritulių nėra",
        P.FOG: "fog, mist, dew, 雾, 露, rūkas, rūkana, migla",
        P.UNSPECIFIED: "unspecified, unidentified, yes, precipitation, 降水, 有, 有降水, 未知类型降水, krituliai,"
        "krituliai su pertraukomis, precipitation present but unclassified",
        P.DRIZZLE: "drizzle, 毛毛雨, 细雨, dulksna",
        P.RAIN: "rain, showers, rain showers, liquid not freezing, 雨, 阵雨, 雷阵雨, 雷雨, 降雨, lietus",
        # Supercooled water that freezes on contact, including the deposits that it leaves.
        P.FREEZING_RAIN: "freezing rain, freezing drizzle, freezing fog, liquid freezing, frozen precipitation, glaze,"
        "light freezing, clear ice, rime, soft rime, hard rime,"
        "冻雨, 冻毛毛雨, 冻雾, 雨凇, 雾凇, 雨淞, 雾淞, 结冰, lijundra",
        P.HAIL: "hail, small hail, ice pellets, snow pellets, graupel, 冰雹, 雹, 霰, 冰粒, kruša",
        P.SLEET: "sleet, wet sleet, rain and snow, mixed rain and snow,"
        "雨夹雪, 阵性雨夹雪, 雨雪, lietus su sniegu, šlapdriba",
        # Ice crystals, whether they fall or are deposited.
        P.SNOW: "snow, snowfall, snow grains, snow showers, wet snow, blowing snow, solid, ice crystals, diamond dust,"
        "frost, hoar frost, white dew, white dev, 雪, 阵雪, 米雪, 降雪, 湿雪, 吹雪, 雪暴, 冰针, 冰晶, 霜, sniegas",
        None: "other, error, unknown, 未知",
    }
)
# METAR abbreviations, as present weather sensors send them.
_PRECIP_TYPE_WORDS |= _build_word_table(
    {P.DRIZZLE: "dz", P.RAIN: "ra", P.FREEZING_RAIN: "fzra, fzdz", P.HAIL: "gr, gs, pl", P.SNOW: "sn, sg, ic"}
)
_INTENSITY_WORDS = (
    *("", "light", "slight", "weak", "moderate", "heavy", "violent"),
    *("小", "中", "大", "暴", "轻", "弱", "强", "浓", "大暴", "特大暴", "小到中", "中到大", "大到暴"),
    *("silpnas", "silpni", "vidutinis", "stiprus"),
)
PRECIP_WORDS = {
    key: precip_type
    for word, precip_type in _PRECIP_TYPE_WORDS.items()
    for intensity in _INTENSITY_WORDS
    for key in (intensity + word, word + intensity)
}


def rank_hazard(code: int) -> int:
    """Return a sort key for a surface state or precipitation type: its enum value, but highest for freezing rain."""
    return len(P) if code is P.FREEZING_RAIN else code


COMPASS_WORDS = _build_word_table(
    {
        0.0: "n, north, 北, 北风, šiaurės",
        45.0: "ne, northeast, 东北, 东北风, šiaurės rytų, šiaurryčių",
        90.0: "e, east, 东, 东风, rytų",
        135.0: "se, southeast, 东南, 东南风, pietryčių",
        180.0: "s, south, 南, 南风, pietų",
        225.0: "sw, southwest, 西南, 西南风, pietvakarių",
        270.0: "w, west, 西, 西风, vakarų",
        315.0: "nw, northwest, 西北, 西北风, šiaurės vakarų, šiaurvakarių",
    }
    | {22.5 + 45 * index: word for index, word in enumerate(("nne", "ene", "ese", "sse", "ssw", "wsw", "wnw", "nnw"))}
)

GOOD_FLAG_WORDS = ("ok", "good", "valid", "pass", "passed", "正确", "正常")
BAD_FLAG_WORDS = (
    *("bad", "invalid", "fail", "failed", "error", "erroneous", "fault", "faulty"),
    *("suspect", "suspicious", "doubtful", "questionable", "unreliable", "可疑", "错误", "异常", "故障", "无效"),
)
MISSING_WORDS = frozenset(("", "na", "n/a", "nan", "null", "none", "nil", "nat", "missing", "nodata", "缺测", "缺失"))
