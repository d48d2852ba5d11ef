"""The headers, units and words of spreaders' logs, in English and Chinese."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from enum import StrEnum
from typing import NamedTuple

from roadice.feeds.errors import InputError, quote_headers, quote_value
from roadice.feeds.parsing.text import normalise_key
from roadice.feeds.parsing.units import Unit, find_unit


class LogRole(StrEnum):
    """What a column holds. The values are the keys of the option --column."""

    TIME = "time"
    DATE = "date"
    ROAD = "road"
    DIRECTION = "direction"
    FROM_KM = "from_km"
    TO_KM = "to_km"
    MATERIAL = "material"
    RATE = "rate"
    TONNES = "tonnes"
    VEHICLE = "vehicle"
    NOTE = "note"
    LATITUDE = "latitude"
    LONGITUDE = "longitude"
    SPREADING = "spreading"


# In order of preference.
HEADERS = {
    LogRole.TIME: "start time, start, started, started at, start date time, timestamp, date time, gps time, time, "
    "开始时间, 作业开始时间, 作业时间, 撒布时间, 定位时间, GPS时间, 时间",
    LogRole.DATE: "start date, date, 作业日期, 日期",
    LogRole.ROAD: "road, road number, road id, route, highway, road name, "
    "路线编号, 路线代码, 路线, 线路, 道路, 路线名称",
    LogRole.DIRECTION: "direction, carriageway, 方向, 行车方向, 上下行",
    LogRole.FROM_KM: "from km, start km, km from, from chainage, start chainage, from, "
    "起点桩号, 起始桩号, 开始桩号, 起点",
    LogRole.TO_KM: "to km, end km, km to, to chainage, end chainage, to, 终点桩号, 止点桩号, 结束桩号, 终止桩号, 终点",
    LogRole.MATERIAL: "material, material type, product, 材料, 材料类型, 融雪剂类型, 融雪剂种类",
    LogRole.RATE: "spread rate, spreading rate, application rate, rate, dosage, dose, 撒布率, 撒布密度, 单位撒布量",
    LogRole.TONNES: "tonnes, salt used, material used, quantity, amount, mass, 用量, 用盐量, 融雪剂用量, 吨数",
    LogRole.VEHICLE: "vehicle, vehicle id, truck, truck id, spreader, gritter, registration, "
    "车牌号, 车牌, 车辆编号, 车辆, 车号",
    LogRole.NOTE: "note, notes, comment, remarks, 备注",
    LogRole.LATITUDE: "latitude, lat, 纬度",
    LogRole.LONGITUDE: "longitude, lon, lng, long, 经度",
    LogRole.SPREADING: "spreading, spreader on, spreading status, 撒布状态, 作业状态",
}
NAMES_BY_ROLE = {role: names.split(", ") for role, names in HEADERS.items()}
UNIT_DEPENDENT_HEADER = "撒布量"  # a rate or a mass

_CHAINAGE_UNITS = (Unit("km", "公里 千米"), Unit("m", "米", 0.001))
_DEGREE_UNITS = (Unit("deg", "degrees 度 wgs84"),)
# The first unit is the canonical one. A lane mile is 12 feet wide.
UNITS_BY_ROLE = {
    LogRole.RATE: (
        Unit("g/m2", "gm2 gsm g/sqm gperm2 克/平方米 克/m2 g/平方米"),
        Unit("kg/m2", "kgm2", 1000),
        Unit("lb/lane-mile", "lbs/lanemile lb/lnmi lbs/lnmi", 453.592 / (1609.344 * 3.6576)),
    ),
    LogRole.TONNES: (Unit("t", "tonnes tonne 吨"), Unit("kg", "千克 公斤", 0.001), Unit("lb", "lbs", 0.000453592)),
    LogRole.FROM_KM: _CHAINAGE_UNITS,
    LogRole.TO_KM: _CHAINAGE_UNITS,
    LogRole.LATITUDE: _DEGREE_UNITS,
    LogRole.LONGITUDE: _DEGREE_UNITS,
}
_MATERIAL_WORDS = {
    "dry_salt": "drysalt salt rocksalt nacl 盐 干盐 工业盐 氯化钠",
    "prewetted_salt": "prewettedsalt prewetsalt prewetted prewet wetsalt fs30 预湿盐 湿盐",
    "brine": "brine saltbrine 盐水 盐溶液",
    "salt_abrasive": "saltabrasive saltwithabrasive saltsand sandsalt salt/sand sand/salt 盐砂 砂盐 盐砂混合料",
}
MATERIALS_BY_KEY = {word: material for material, words in _MATERIAL_WORDS.items() for word in words.split()}
SWITCH_VALUES = {
    word: value
    for value, words in (
        (1.0, "on yes y true spreading 开 是 撒布 撒布中 作业中"),
        (0.0, "off no n false 关 否 停止 未撒布"),
    )
    for word in words.split()
}
_BRACKETED_SUFFIX = re.compile(r"(.*?)[(\[【](.*)[)\]】]\W*")


class LogColumn(NamedTuple):
    """A column that has a role."""

    position: int
    header: str
    unit: Unit | None


def resolve_log_columns(
    headers: Sequence[str], unit_row: Sequence[str], named_headers: Mapping[LogRole, str]
) -> dict[LogRole, LogColumn]:
    """Return the column of each role that has one. `named_headers` take precedence over the known ones."""
    keys = [normalise_key(header) for header in headers]
    texts = [f"{header} ({unit})" if unit.strip() else header for header, unit in zip(headers, unit_row, strict=False)]
    texts += headers[len(texts) :]
    columns: dict[LogRole, LogColumn] = {}
    for role, header in named_headers.items():
        if normalise_key(header) not in keys:
            raise InputError(f"no column is named {quote_value(header)}; the columns are {quote_headers(headers)}")
        position = keys.index(normalise_key(header))
        columns[role] = LogColumn(position, headers[position], _find_unit(texts[position], role))
    for role in (role for role in LogRole if role not in columns):
        taken = {column.position for column in columns.values()}
        for name in (*NAMES_BY_ROLE[role], UNIT_DEPENDENT_HEADER):
            matches = [index for index, text in enumerate(texts) if index not in taken and _is_match(text, name, role)]
            if len(matches) > 1:
                candidates = quote_headers([headers[index] for index in matches])
                raise InputError(f"the columns {candidates} could each hold {role}: rename or remove all but one")
            if matches:
                columns[role] = LogColumn(matches[0], headers[matches[0]], _find_unit(texts[matches[0]], role, name))
                break
    return columns


def _split_header(text: str) -> tuple[str, str]:
    """Return the key of a header's name, and the text in the brackets after it."""
    match = _BRACKETED_SUFFIX.fullmatch(unicodedata.normalize("NFKC", text))
    return (normalise_key(match[1]), match[2]) if match else (normalise_key(text), "")


def _is_match(text: str, name: str, role: LogRole) -> bool:
    (key, bracketed), name_key, units = _split_header(text), normalise_key(name), UNITS_BY_ROLE.get(role, ())
    if not key.startswith(name_key):
        return False
    suffix = key.removeprefix(name_key).lstrip("/")
    if name == UNIT_DEPENDENT_HEADER:
        return role in (LogRole.RATE, LogRole.TONNES) and find_unit(suffix or bracketed, units) is not None
    return not suffix or find_unit(suffix, units) is not None or (role is LogRole.TIME and suffix in ("utc", "local"))


def _find_unit(text: str, role: LogRole, name: str = "") -> Unit | None:
    """Return the unit that a header states, or else the role's canonical one. Raise InputError for any other."""
    if (units := UNITS_BY_ROLE.get(role)) is None:
        return None
    key, bracketed = _split_header(text)
    stated = bracketed or (key.removeprefix(normalise_key(name)).lstrip("/") if name else "")
    unit = find_unit(stated, units) if normalise_key(stated) else units[0]
    if unit is None:
        raise InputError(f"the unit of {quote_value(text)} must be one of {', '.join(unit.name for unit in units)}")
    return unit
