"""Recognise a column's quantity or role, unit and sensor number from its English or Chinese header."""

import re
from dataclasses import dataclass
from functools import lru_cache

from roadice.feeds.parsing.text import normalise_key
from roadice.feeds.parsing.units import Unit, find_unit
from roadice.feeds.schema.column_roles import ColumnRole
from roadice.feeds.schema.mapping import ColumnTarget, get_allowed_units
from roadice.models.domain.readings import Quantity

GENERIC_ID_HEADERS = ("id", "code", "编号")
_TEMP = "(?:temperature|temp|tmp|t)"
_ROAD = "(?:(?:road|pavement|pvmt|pave|bridge|deck|bridgedeck)(?:surface|surf)?|surface|surf|sfc)"
_STATION = "(?:station|site|stn|rwis|ess|device|logger)"
_BEFORE_DEGREE_UNIT = "(?=(?:deg)?[cf]$)"
_TIME = "(?:date/?(?:and)?time|timestamp|time)"
_OBSERVATION_TIME = (
    f"(?:observation|observed|obs|measurement|measured|reading|sample){_TIME}|(?:observed|measured)at|"
    "time(?:of)?(?:observation|obs|measurement)|(?:观测|采集|数据|监测|资料)时间"
)
_MEAN_CHINESE = r"(?:\d+(?:min|分钟))?平均"

# Patterns for the start of a normalised header, in order of preference. The group `n` is a sensor number.
_NAME_PATTERNS: tuple[tuple[ColumnTarget, str], ...] = (
    (Quantity.SURFACE_TEMP_C, rf"{_ROAD}(?P<n>\d)?{_TEMP}|{_TEMP}{_ROAD}|rst"),
    (Quantity.SURFACE_TEMP_C, r"(?:(?P<n>\d)号)?(?:(?:路面|道面|路表|桥面)温度?|路温)"),
    (Quantity.SURFACE_TEMP_C, rf"{_ROAD}(?P<n>\d)?{_BEFORE_DEGREE_UNIT}"),
    (Quantity.SURFACE_STATE, rf"{_ROAD}(?P<n>\d)?(?:state|status|conditions?|cond)|(?:路面|道面|桥面)状[况态]|路况"),
    (Quantity.SURFACE_STATE, "(?:ntcip)?pavementsensorsurfacecondition|roadsurface"),
    (Quantity.AIR_TEMP_C, f"(?:air|ambient){_TEMP}|{_TEMP}air|气温|(?:空气|大气|环境)温度"),
    (Quantity.AIR_TEMP_C, f"air{_BEFORE_DEGREE_UNIT}"),
    (Quantity.DEW_POINT_C, f"dew(?:point|pnt|pt){_TEMP}?|dew{_TEMP}|{_TEMP}dew|td|露点(?:温度)?"),
    (Quantity.HUMIDITY_PCT, "(?:relative|rel|air)?(?:humidity|humid|hum)|rh|(?:相对|空气)?湿度"),
    (Quantity.WIND_SPEED_MS, f"wind(?:speed|spd)|ws|(?:{_MEAN_CHINESE})风速|风速"),
    (Quantity.WIND_SPEED_MS, "瞬时风速|wind"),
    (Quantity.WIND_GUST_MS, "(?:wind)?gusts?(?:wind)?(?:speed)?|max(?:imum)?wind(?:speed)?|wind(?:speed|spd)max"),
    (Quantity.WIND_GUST_MS, "(?:peak|gust)wind(?:speed)?|wind(?:speed|spd)(?:gust|peak)"),
    (Quantity.WIND_GUST_MS, "[极最]大风速|阵风"),
    (Quantity.WIND_FROM_DEG, f"wind(?:direction|dir|from|bearing)|wd|(?:{_MEAN_CHINESE})风向|风向"),
    (Quantity.WIND_FROM_DEG, "瞬时风向"),
    (Quantity.PRECIP_TYPE, "(?:precipitation|precip|prcp)(?:type|situation)|降水(?:天气)?(?:现象|类型)|天气现象"),
    (Quantity.PRECIP_MM_H, "(?:precipitation|precip|prcp|rainfall|rain)(?:rate|intensity)|降[水雨]强度|雨强"),
    (Quantity.PRECIP_MM_H, "(?:hourly(?:precipitation|precip|rainfall|rain)|1?小时(?:降[水雨]|雨)量)(?:mm$)?"),
    (Quantity.PRECIP_MM_H, "(?:precipitation|precip|prcp|rainfall|rain|降[水雨]量?|雨量)(?=mm/?h|in/?h|mm/min)"),
    (Quantity.VISIBILITY_M, r"visibility|vis|(?:\d*(?:分钟|min))?(?:平均)?能见度"),
    (Quantity.PRESSURE_HPA, "(?:air|barometric|atmospheric|station|stn)?press(?:ure)?|(?:本站|大)?气压"),
    (Quantity.GRIP, f"{_ROAD}?(?:grip|friction)(?:coefficient|level|index|value)?|(?:路面)?(?:湿滑|摩擦)系数"),
    (Quantity.FREEZING_POINT_C, f"{_ROAD}?freez(?:ing|e)(?:(?:point|pnt){_TEMP}?|{_TEMP})|(?:路面)?冰点(?:温度)?"),
    (Quantity.SALINITY_PCT, "salinity|salt(?:concentration)?|盐度|含盐量|(?:融雪剂|盐)浓度"),
    (Quantity.WATER_FILM_MM, f"{_ROAD}?water(?:film|layer)?(?:thickness|depth|height)?"),
    (Quantity.WATER_FILM_MM, "(?:路面)?(?:水膜|积水|水层)[厚深高]度"),
    (Quantity.ICE_FILM_MM, f"{_ROAD}?ice(?:(?:film|layer)(?:thickness)?|thickness|depth)"),
    (Quantity.ICE_FILM_MM, "(?:路面)?(?:冰层|[结覆]冰|冰)厚度"),
    (Quantity.SNOW_FILM_MM, f"{_ROAD}?snow(?:(?:film|layer)(?:thickness)?|thickness)|(?:路面)?(?:雪层|积雪|雪)厚度"),
    (Quantity.SUBSURFACE_TEMP_C, f"sub(?:surface|surf)?{_TEMP}|(?:10cm)?路基温度(?:10cm)?"),
    (Quantity.GROUND_TEMP_C, f"(?:ground|soil){_TEMP}"),
    (ColumnRole.STATION, f"{_STATION}(?:id|uid|code|number|no|nr)"),
    (ColumnRole.STATION, "(?:区站|台站|站点|测站|站|设备)(?:编号|编码|代码|号|id)"),
    (ColumnRole.STATION, f"{_STATION}|stid|站点|观?测站|台站"),
    (ColumnRole.TIME, _OBSERVATION_TIME),
    (ColumnRole.TIME, f"(?:obtained|record|local|utc)?{_TIME}|recordedat|(?:记录|日期|北京)?时间"),
    (ColumnRole.TIME, "ts|valid|epoch|unixtime|时刻|时次"),
    (ColumnRole.DATE, "(?:observation|obs|measurement|obtained|reading|local|utc)?date|(?:观测)?日期"),
    (ColumnRole.YEAR, "year|年"),
    (ColumnRole.MONTH, "month|mon|月"),
    (ColumnRole.DAY, "day|日"),
    (ColumnRole.HOUR, "hour|时"),
    (ColumnRole.MINUTE, "minute|分"),
    (ColumnRole.SENSOR, "sensor(?:name|id|number|no|index)?|parameter|variable|要素|传感器(?:编号)?"),
    (ColumnRole.VALUE, "(?:sensor)?value|数值|观测值"),
    (ColumnRole.UNIT, "units?|单位"),
    (ColumnRole.QUALITY, "(?:data)?(?:quality|qc|qa|reliability)(?:flag|code)?|flag|质控码?|质量控制码"),
    (ColumnRole.NAME, f"{_STATION}?name|站名|(?:站点|台站|测站|设备)?名称"),
    (ColumnRole.ROAD, "(?:road|route|highway)(?:id|number|no|code)?|(?:路线|道路|公路)(?:编号|编码)?"),
    (ColumnRole.ROAD, "(?:road|route|highway)name|(?:路线|道路|公路)名称|所属(?:道路|高速|路线)|高速公路|路段"),
    (ColumnRole.KILOMETRE, "kilomet(?:re|er)(?:post)?|km(?:post)?|chainage|桩号|里程(?:桩号)?|"
     "(?=mile(?:post|marker)$)"),
    (ColumnRole.LATITUDE, "latitude|lat|纬度|北纬"),
    (ColumnRole.LONGITUDE, "longitude|long|lon|lng|经度|东经"),
    (ColumnRole.POSITION, f"{_STATION}?(?:position|coordinates|geometry|location)|lat/?lon|坐标|经纬度"),
    (ColumnRole.HEIGHT_M, "height|elevation|elev|altitude|alt|海拔(?:高度)?|高程"),
    (ColumnRole.STRUCTURE, f"structure|(?:is|on)?bridge|road/?(?:or)?bridge|{_STATION}?type"),
    (ColumnRole.STRUCTURE, "(?:站点|路段|结构)?类型|是否桥梁"),
    (ColumnRole.PORTAL, "(?:is|at)?(?:tunnel)?portal|(?:是否)?(?:隧道洞?口|洞口)"),
    (ColumnRole.DIRECTION, "(?:travel|traffic|road)?direction|carriageway|(?:行车|行驶)?方向|上下行|幅别"),
    (ColumnRole.DEPOT, "(?:maintenance)?depot(?:name)?|(?:所属)?(?:(?:管理|管养|养护)单位|(?:养护)?工区|养护站|道班)"),
    (ColumnRole.STATION, "|".join(GENERIC_ID_HEADERS)),
)  # fmt: skip
_MEAN = "(?:average|avg|mean|smp)"
OBSERVATION_TIME_RANK = _NAME_PATTERNS.index((ColumnRole.TIME, _OBSERVATION_TIME))
_COMPILED_NAME_PATTERNS = [(target, re.compile(f"(?:ess|{_MEAN})?(?:{name})")) for target, name in _NAME_PATTERNS]

# Headers that are rewritten before matching. Campbell Scientific's WindVector appends S for the mean speed and D1 or DU
# for the mean direction (SD1 is its standard deviation). A minute's precipitation is a rate.
_WIND_VECTOR_PATTERN = re.compile(r"(?i)_(?:s|d1|du)_wvt(?=\b|_)")
_KEY_REWRITES = (
    (re.compile(r"^ws(ms|mph|kph|kmh)?max$"), r"gust\1"),
    (re.compile(r"^(?:1?分钟|1min)(?:降[水雨]|雨)量(0\.1)?(?:mm|毫米)?$"), r"雨强\1mm/min"),
)

# Patterns for the rest of a header: a unit, with a sensor number before or after it for a quantity.
_SENSOR_NUMBER = r"(?:sensor|set|no)?(?P<n>\d{1,2})(?![.\d])"
_ROLE_SUFFIX_PATTERNS = (re.compile("(?:in)??(?P<unit>.*)"),)
_QUANTITY_SUFFIX_PATTERNS = (
    *_ROLE_SUFFIX_PATTERNS,
    re.compile(f"{_SENSOR_NUMBER}(?P<unit>.*)"),
    re.compile(f"(?P<unit>.*?){_SENSOR_NUMBER}"),
)
# CET or EST in a header often means local time including daylight saving, so such abbreviations specify no zone.
_ZONES_BY_WORD = {"utc": "UTC", "gmt": "UTC", "世界时": "UTC", "北京时": "+08:00", "bjt": "+08:00"}
_TIME_SUFFIX_PATTERN = re.compile(
    rf"(?:{'|'.join(_ZONES_BY_WORD)})间?[\d.]*|local(?:time)?|[a-z]{{1,2}}[sde]t|[ymdhs/]*"
)
_COORDINATE_SUFFIX_PATTERN = re.compile("(?:wgs84|decimal|degrees|deg|dd|度|[ne])*")
_QUALITY_HEADER_PATTERN = re.compile(
    "(?:qc|qa)?(.+?)(?:quality|reliability|qc|qa|flag|质控|质量控制)+(?:code|码)?|(?:qc|qa)(.+)"
)


@dataclass(frozen=True)
class HeaderMatch:
    """What a header specifies."""

    target: ColumnTarget
    rank: int  # among columns of the same target, the lowest is used
    unit: Unit | None = None
    sensor_number: int | None = None


@lru_cache(maxsize=4096)
def match_header(header: str) -> HeaderMatch | None:
    """Parse `header`, or return None unless all of it matches: "Road temp forecast" is not a road temperature."""
    key = normalise_key(_WIND_VECTOR_PATTERN.sub("", header))
    for pattern, replacement in _KEY_REWRITES:
        key = pattern.sub(replacement, key)
    for rank, (target, pattern) in enumerate(_COMPILED_NAME_PATTERNS):
        if not pattern.match(key):
            continue
        # Try shorter names too, because the longest may include the start of the suffix.
        for end in range(len(key), -1, -1):
            name_match = pattern.match(key) if end == len(key) else pattern.fullmatch(key, 0, end)
            if name_match and (result := _match_suffix(target, rank, name_match, key[name_match.end() :])):
                return result
    return None


def _match_suffix(target: ColumnTarget, rank: int, name_match: re.Match[str], suffix: str) -> HeaderMatch | None:
    """Return the match if `suffix`, the part of a header after `name_match`, is valid for `target`."""
    if target in (ColumnRole.TIME, ColumnRole.DATE):
        return HeaderMatch(target, rank) if _TIME_SUFFIX_PATTERN.fullmatch(suffix) else None
    if target in (ColumnRole.LATITUDE, ColumnRole.LONGITUDE):
        return HeaderMatch(target, rank) if _COORDINATE_SUFFIX_PATTERN.fullmatch(suffix) else None
    suffix = re.sub(f"{_MEAN}|post$|marker$", "", suffix).lstrip("/")
    allowed_units = get_allowed_units(target)
    for pattern in _QUANTITY_SUFFIX_PATTERNS if isinstance(target, Quantity) else _ROLE_SUFFIX_PATTERNS:
        if suffix_match := pattern.fullmatch(suffix):
            unit_text = suffix_match["unit"]
            unit = find_unit(unit_text, allowed_units) or find_unit(unit_text.removeprefix("in"), allowed_units)
            sensor_number = suffix_match.groupdict().get("n") or name_match.groupdict().get("n")
            if unit or not unit_text:
                return HeaderMatch(target, rank, unit, int(sensor_number) if sensor_number else None)
    return None


def find_flagged_header(header: str) -> str | None:
    """For the header of a quality column, such as "Road temp QC", return the normalised header that it refers to."""
    match = _QUALITY_HEADER_PATTERN.fullmatch(normalise_key(header))
    return (match[1] or match[2]) if match else None


def find_header_time_zone(header: str) -> str | None:
    """Return the time zone that a header such as "Time (UTC+8)" specifies, or None."""
    if offset_match := re.search(r"(?i)(?:utc|gmt) ?[+-](?:1[0-4]|0?\d)(?::?[0-5]\d)?", header):
        return offset_match[0]
    return next((zone for word, zone in _ZONES_BY_WORD.items() if word in normalise_key(header)), None)
