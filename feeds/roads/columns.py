"""The headers of road tables and the attributes of road lines, in English and Chinese, and their cells."""

import re
from collections.abc import Mapping, Sequence
from enum import StrEnum

from roadice.feeds.errors import InputError, quote_value
from roadice.feeds.parsing.numbers import is_missing, normalise_identifier, parse_number
from roadice.feeds.parsing.text import clean_cell, normalise_key
from roadice.feeds.parsing.units import DISTANCE_UNITS, find_unit
from roadice.models.domain.stretch import Direction, parse_chainage, parse_direction


class RoadColumn(StrEnum):
    ROAD = "road"
    KIND = "kind"
    NAME = "name"
    BRIDGE_NAME = "bridge"
    TUNNEL_NAME = "tunnel"
    DEPOT = "depot"
    DIRECTION = "direction"
    START = "start_km"
    END = "end_km"
    CENTRE = "chainage"
    LENGTH = "length_m"
    OFFSET = "offset_c"
    HEIGHT = "height_m"
    WIDTH = "width_m"


_CHAINAGE_UNITS = ("", "km", "公里", "m", "米")
_LENGTH_UNITS = ("", "m", "米", "km", "公里", "ft")
_CHAINAGE = "km kilometre kilometer chainage"
# For each column: its headers in order of preference, and the units that may follow them.
_HEADERS: dict[RoadColumn, tuple[str, tuple[str, ...]]] = {
    RoadColumn.ROAD: (
        "road roadid roadno roadnumber roadcode route routeid routeno routenumber ref lxbm lxbh "
        "路线编号 路线编码 路线代码 道路编号 公路编号 路线 道路 所属路线 "
        "roadname routename lxmc 路线名称 道路名称",
        ("",),
    ),
    RoadColumn.KIND: ("kind type feature structure 类型 类别 结构物类型 构造物类型", ("",)),
    RoadColumn.NAME: ("name 名称", ("",)),
    RoadColumn.BRIDGE_NAME: ("bridge bridgename 桥梁名称 桥名 桥梁", ("",)),
    RoadColumn.TUNNEL_NAME: ("tunnel tunnelname 隧道名称 隧道", ("",)),
    RoadColumn.DEPOT: ("depot depotname 养护工区 工区 工区名称 养护站 道班 管养单位", ("",)),
    RoadColumn.DIRECTION: ("direction carriageway dir 方向 行车方向 上下行 幅别", ("",)),
    RoadColumn.START: (
        " ".join(f"{side}{noun} {noun}{side}" for side in ("start", "from", "begin") for noun in _CHAINAGE.split())
        + " start from qdzh 起点桩号 起始桩号 进口桩号 入口桩号 起点",
        _CHAINAGE_UNITS,
    ),
    RoadColumn.END: (
        " ".join(f"{side}{noun} {noun}{side}" for side in ("end", "to") for noun in _CHAINAGE.split())
        + " end to zdzh 终点桩号 止点桩号 终止桩号 讫点桩号 出口桩号 终点 止点",
        _CHAINAGE_UNITS,
    ),
    RoadColumn.CENTRE: (f"{_CHAINAGE} kmpost 桩号 中心桩号 桥梁中心桩号 隧道中心桩号 里程桩号", _CHAINAGE_UNITS),
    RoadColumn.LENGTH: ("length 长度 全长 桥长 桥梁全长 隧道长度", _LENGTH_UNITS),
    RoadColumn.OFFSET: ("offset temperatureoffset tempoffset thermaloffset 温差 温度偏差 偏差", ("", "c", "degc", "k")),
    RoadColumn.HEIGHT: ("height elevation altitude 海拔 海拔高度 高程", _LENGTH_UNITS),
    RoadColumn.WIDTH: ("width 宽度 路宽 路面宽度", _LENGTH_UNITS),
}
# By normalised header: the column and its unit, in order of preference.
KNOWN_HEADERS = {
    name + unit: (column, unit)
    for column, (names, units) in _HEADERS.items()
    for name in names.split()
    for unit in units
}
_PREFERENCE = {header: rank for rank, header in enumerate(KNOWN_HEADERS)}
_METRES_PER_UNIT = {"": 1, "m": 1, "米": 1, "km": 1000, "公里": 1000, "ft": 0.3048}


class RoadLayout:
    """The position and the unit of each known column among some headers. A parse method raises ValueError."""

    def __init__(self, headers: Sequence[str], units: Sequence[str] = (), decimal_mark: str | None = None) -> None:
        self._headers, self.decimal_mark = headers, decimal_mark
        self._units: dict[RoadColumn, str] = {}
        self.indices: dict[RoadColumn, int] = {}
        keys = [normalise_key(header) for header in headers]
        for index, unit in enumerate(units[: len(keys)]):
            if keys[index] + normalise_key(unit) in KNOWN_HEADERS:
                keys[index] += normalise_key(unit)
        for key in sorted(set(keys) & KNOWN_HEADERS.keys(), key=_PREFERENCE.__getitem__):
            column, unit = KNOWN_HEADERS[key]
            if keys.count(key) > 1:
                raise InputError(f"two columns are named {quote_value(headers[keys.index(key)])}")
            if column not in self.indices:
                self.indices[column], self._units[column] = keys.index(key), unit

    def select_cells(self, row: Sequence[str]) -> dict[RoadColumn, str]:
        """Return the known cells of `row` that are not empty."""
        cells = {column: clean_cell(row[index]) for column, index in self.indices.items()}
        if RoadColumn.ROAD in cells:
            cells[RoadColumn.ROAD] = normalise_identifier(cells[RoadColumn.ROAD])
        # A direction may be "-", which elsewhere marks a missing value.
        return {
            column: cell
            for column, cell in cells.items()
            if not is_missing(cell) or (column is RoadColumn.DIRECTION and cell in ("+", "-"))
        }

    def parse_direction(self, cells: Mapping[RoadColumn, str]) -> Direction:
        """Return the stated direction, or the one that a Chinese ZK (left) or YK (right) chainage implies."""
        chainage = (cells.get(RoadColumn.START) or cells.get(RoadColumn.CENTRE, "")).upper()
        implied = {"ZK": "decreasing", "YK": "increasing"}.get(chainage[:2], "")
        return parse_direction(cells.get(RoadColumn.DIRECTION, implied))

    def parse_chainage_km(self, cells: Mapping[RoadColumn, str], column: RoadColumn) -> float | None:
        if column not in cells:
            return None
        if "+" in cells[column][1:] or re.match("(?i)[a-z]", cells[column]):
            return parse_chainage(cells[column])
        in_metres = self._units[column] in ("m", "米")
        return round(self._parse_length_m(cells[column], column, 1 if in_metres else 1000) / 1000, 6)

    def parse_length_m(self, cells: Mapping[RoadColumn, str], column: RoadColumn) -> float | None:
        if column not in cells:
            return None
        return self._parse_length_m(cells[column], column, _METRES_PER_UNIT[self._units[column]])

    def parse_offset_c(self, cells: Mapping[RoadColumn, str]) -> float | None:
        if (text := cells.get(RoadColumn.OFFSET)) is None:
            return None
        if not (parsed := parse_number(text)) or normalise_key(parsed[1]) not in _HEADERS[RoadColumn.OFFSET][1]:
            raise ValueError(f"{self._describe_cell(text, RoadColumn.OFFSET)} is not a number of °C")
        return parsed[0]

    def _parse_length_m(self, text: str, column: RoadColumn, metres_per_unit: float) -> float:
        # Kilometres have three decimals, and no thousands separator.
        parsed = parse_number(text, self.decimal_mark, allow_thousands=metres_per_unit < 1000)
        if parsed and not parsed[1]:
            return parsed[0] * metres_per_unit
        if not (parsed and (unit := find_unit(parsed[1], DISTANCE_UNITS))):
            raise ValueError(f"{self._describe_cell(text, column)} is not a number with an optional unit of length")
        return parsed[0] * unit.scale

    def _describe_cell(self, text: str, column: RoadColumn) -> str:
        return f"{quote_value(text)} in the column {quote_value(self._headers[self.indices[column]])}"
