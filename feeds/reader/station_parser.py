"""Parse stations from the rows of a station list, or of a table of readings that includes positions."""

import re
import unicodedata

import numpy as np

from roadice.feeds.errors import quote_value
from roadice.feeds.formats.text_table import TextTable
from roadice.feeds.parsing.numbers import (
    detect_decimal_mark,
    encode_distinct_cells,
    is_missing,
    normalise_identifier,
    parse_number,
)
from roadice.feeds.parsing.text import clean_cell, normalise_key
from roadice.feeds.parsing.units import DISTANCE_UNITS, KILOMETRE, METRE, Unit, find_unit
from roadice.feeds.reader.column_resolution import ColumnLayout
from roadice.feeds.schema.column_roles import ColumnRole
from roadice.models.domain.arrays import Indices
from roadice.models.domain.station import Station, Structure
from roadice.models.domain.stretch import parse_chainage

_BRIDGE_PATTERN = re.compile("bridge|viaduct|overpass|flyover|deck|桥")
_PORTAL_PATTERN = re.compile("portal|tunnel|隧道|洞口")
_TRUE_WORDS = ("yes", "y", "true", "1", "x", "是")
_FALSE_WORDS = ("no", "n", "false", "0", "否", "无", "不是", "非隧道口")
_DECIMAL_GROUP = r"(\d+(?:[.,]\d+)?)"
# Groups: sign or hemisphere, degrees, minutes, seconds and trailing hemisphere.
_ANGLE_PATTERN = re.compile(
    rf"([nsew+-]|[北南]纬|[东西]经)? ?{_DECIMAL_GROUP}[°度d: ]*"
    rf"(?:{_DECIMAL_GROUP}['′’分: ]*(?:{_DECIMAL_GROUP}[\"'′”秒 ]*)?)?([nsew])?"
)
_CHAINAGE_PATTERN = re.compile(r"[^\W\d]{0,3}(?= ?\d+ ?[+＋])")  # the prefix of K12+345: kilometres and metres
_MIN_GRID_COORDINATE = 1000  # larger values are metres in a projected coordinate system

type _Cells = dict[ColumnRole, str]


def parse_stations(
    table: TextTable, layout: ColumnLayout, station_id: str | None
) -> list[tuple[int, Station | ValueError]]:
    """Return each row's index with its station or its error. `station_id` applies if there is no station column.

    In a table of readings, only each station's last row that has a position is parsed.
    """
    row_indices = _find_last_positioned_rows(table, layout) if layout.has_time else table.find_data_rows()
    columns = {role: table.columns[source.index] for role, source in layout.roles.items()}
    decimal_mark = detect_decimal_mark(
        column for role, column in columns.items() if role in (ColumnRole.LATITUDE, ColumnRole.LONGITUDE)
    )
    selected_cells = {role: column.take(row_indices).to_pylist() for role, column in columns.items()}
    results: list[tuple[int, Station | ValueError]] = []
    for position, row_index in enumerate(row_indices.tolist()):
        cells = {ColumnRole.STATION: station_id or ""}
        cells |= {role: clean_cell(column[position]) for role, column in selected_cells.items()}
        try:
            if row_index in table.malformed_rows:
                raise ValueError(table.malformed_rows[row_index])
            results.append((row_index, _parse_station(cells, layout, decimal_mark)))
        except ValueError as error:
            results.append((row_index, error))
    return results


def _find_last_positioned_rows(table: TextTable, layout: ColumnLayout) -> Indices:
    """Return the index of each station's last row whose position is not blank."""
    position_source = layout.roles.get(ColumnRole.LATITUDE) or layout.roles[ColumnRole.POSITION]
    row_indices = np.flatnonzero(table.columns[position_source.index].to_numpy(zero_copy_only=False) != "")[::-1]
    if (station_source := layout.roles.get(ColumnRole.STATION)) is None:
        return row_indices[:1]
    _, station_indices = encode_distinct_cells(table.columns[station_source.index])
    return np.asarray(row_indices[np.unique(station_indices[row_indices], return_index=True)[1]])


def _parse_station(cells: _Cells, layout: ColumnLayout, decimal_mark: str | None) -> Station:
    units = {role: source.unit for role, source in layout.roles.items()}
    kilometre = _parse_chainage_km(cells.get(ColumnRole.KILOMETRE, ""), units.get(ColumnRole.KILOMETRE) or KILOMETRE)
    latitude, longitude = _parse_position(cells, layout)
    height_unit = units.get(ColumnRole.HEIGHT_M) or METRE
    return Station(
        id=normalise_identifier(cells[ColumnRole.STATION]),
        latitude=latitude,
        longitude=longitude,
        name=cells.get(ColumnRole.NAME, ""),
        road=normalise_identifier(cells.get(ColumnRole.ROAD, "")),
        kilometre=kilometre,
        height_m=_parse_length_m(cells.get(ColumnRole.HEIGHT_M, ""), height_unit, decimal_mark or "."),
        structure=_parse_structure(cells, layout),
        is_portal=_parse_portal(cells),
        direction=_parse_text(cells.get(ColumnRole.DIRECTION, "")),
        depot=_parse_text(cells.get(ColumnRole.DEPOT, "")),
    )


def _parse_text(text: str) -> str:
    return "" if is_missing(text) else normalise_identifier(text)


def _parse_portal(cells: _Cells) -> bool | None:
    """Return whether the station is at a tunnel's portal, or None if the row does not say."""
    if _PORTAL_PATTERN.search(normalise_key(cells.get(ColumnRole.STRUCTURE, ""))):
        return True
    if ColumnRole.PORTAL not in cells:
        return None
    # The cell may also hold a tick, the tunnel's name or a word such as "entrance".
    text = cells[ColumnRole.PORTAL]
    return text in ("√", "✓", "✔") or not (
        is_missing(text) or normalise_key(normalise_identifier(text)) in _FALSE_WORDS
    )


def _parse_structure(cells: _Cells, layout: ColumnLayout) -> Structure:
    """Return BRIDGE for a word such as "viaduct", or for "yes" under a header such as "Bridge?"."""
    if ColumnRole.STRUCTURE not in cells:
        return Structure.ROAD
    key = normalise_key(normalise_identifier(cells[ColumnRole.STRUCTURE]))
    if key in _TRUE_WORDS:
        key = normalise_key(layout.roles[ColumnRole.STRUCTURE].header)
    return Structure.BRIDGE if _BRIDGE_PATTERN.search(key) else Structure.ROAD


def _parse_position(cells: _Cells, layout: ColumnLayout) -> tuple[float, float]:
    """Return the latitude and longitude in degrees, from two cells or from one."""
    if ColumnRole.LATITUDE in cells and ColumnRole.LONGITUDE in cells:
        latitude_text, longitude_text = cells[ColumnRole.LATITUDE], cells[ColumnRole.LONGITUDE]
    else:
        header = layout.roles[ColumnRole.POSITION].header
        latitude_text, longitude_text = _split_position(cells[ColumnRole.POSITION], header)
    latitude = _parse_degrees(latitude_text, "latitude", "ns北南")
    longitude = _parse_degrees(longitude_text, "longitude", "ew东西")
    if latitude == longitude == 0:
        raise ValueError("latitude 0 and longitude 0 are a placeholder for a missing position")
    if abs(longitude) <= 90 < abs(latitude) <= 180:
        raise ValueError(f"latitude {latitude} and longitude {longitude} look swapped")
    if max(abs(latitude), abs(longitude)) > _MIN_GRID_COORDINATE:
        raise ValueError(
            f"{quote_value(latitude_text)}, {quote_value(longitude_text)} is not a position in degrees: "
            "convert grid references to WGS 84"
        )
    return latitude, longitude


def _split_position(text: str, header: str) -> tuple[str, str]:
    """Split one cell into latitude and longitude. Well-known text and Chinese usage put the longitude first."""
    if point := re.fullmatch(r"(?i)point ?z? ?\( ?(\S+) (\S+)( \S+)? ?\)", text):
        return point[2], point[1]
    parts = re.split(r" ?; ?|, |[,，](?=.*\.)| (?=[-\d]+\.)", text.strip("()[] "))
    if len(parts) != 2:
        raise ValueError(f"{quote_value(text)} is not a position such as '54.64, 25.18' or 'POINT (25.18 54.64)'")
    return (parts[1], parts[0]) if header.startswith(("经纬", "坐标")) else (parts[0], parts[1])


def _parse_degrees(text: str, coordinate_name: str, hemispheres: str) -> float:
    """Parse decimal degrees, or degrees, minutes and seconds, with a sign or one of the letters in `hemispheres`."""
    if is_missing(text):
        raise ValueError(f"no {coordinate_name}")
    if (parsed := parse_number(text)) and not normalise_key(parsed[1]):
        return parsed[0]
    match = _ANGLE_PATTERN.fullmatch(unicodedata.normalize("NFKC", text.replace("º", "°").replace("−", "-")).lower())
    if match is None or (sign := (match[1] or match[5] or "+")[0]) not in hemispheres + "+-":
        raise ValueError(f"{quote_value(text)} is not a {coordinate_name} in degrees")
    magnitude = sum(float(part.replace(",", ".")) / 60**power for power, part in enumerate(match.groups("0")[1:4]))
    return float(-magnitude if sign in "-sw南西" else magnitude)


def _parse_chainage_km(text: str, default_unit: Unit) -> float | None:
    """Parse a position along a road, such as 12.345, km 12.345 or K12+345."""
    if prefix := _CHAINAGE_PATTERN.match(text):
        return parse_chainage(text[prefix.end() :])
    length_m = _parse_length_m(re.sub(r"(?i)^km? ?", "", text), default_unit, None)
    return None if length_m is None else round(length_m / KILOMETRE.scale, 6)


def _parse_length_m(text: str, default_unit: Unit, decimal_mark: str | None) -> float | None:
    """Return a length in metres, or None if it is missing. Given `decimal_mark`, the other mark separates thousands."""
    if is_missing(text):
        return None
    parsed = parse_number(text, decimal_mark, allow_thousands=decimal_mark is not None)
    unit = parsed and (find_unit(parsed[1], DISTANCE_UNITS) if parsed[1] else default_unit)
    if not (parsed and unit):
        raise ValueError(f"{quote_value(text)} is not a number with an optional unit of length")
    return parsed[0] * unit.scale
