"""Read JSON: Digitraffic's data and station list, the eismoinfo feed, GeoJSON points and lists of flat records."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from roadice.feeds.errors import InputError, quote_headers, quote_value
from roadice.feeds.formats.pagination import PAGED_NOTE, has_more_pages
from roadice.feeds.formats.text_table import TextTable, tabulate_records
from roadice.feeds.limits import MAX_NESTING
from roadice.feeds.parsing.text import normalise_key
from roadice.feeds.schema.header_patterns import match_header
from roadice.models.domain.readings import Quantity

# The key by which a record of each format is recognised.
_DIGITRAFFIC_KEY, _GEOJSON_KEY, _EISMOINFO_KEY = "sensorValues", "geometry", "surinkimo_data_unix"
_NON_BRACKET_PATTERN = re.compile(r'"(?:[^"\\]++|\\.)*+"?|[^][{}"]++')
_FINNISH_ROAD_PATTERN = re.compile(r"(?:vt|kt|st|yt|mt)\d+(?=_)")  # the prefix of a Digitraffic station's name
_PRECIPITATION_SENSOR, _PRESENT_WEATHER_SENSOR = "SADE", "SATEEN_OLOMUOTO_PWDXX"
_HISTORY_KEY = "values"
_DIGITRAFFIC_SENSORS = {
    **{"1": "ILMA", "3": "TIE_1", "5": "TIE_2", "7": "MAA_1", "9": "KASTEPISTE", "10": "JÄÄTYMISPISTE_1"},
    **{"19": "ILMANPAINE", "16": "KESKITUULI", "17": "MAKSIMITUULI", "18": "TUULENSUUNTA"},
    **{"21": "ILMAN_KOSTEUS", "22": "SADE", "23": "SADE_INTENSITEETTI", "25": _PRESENT_WEATHER_SENSOR},
    **{"26": "NÄKYVYYS_KM", "27": "KELI_1", "28": "KELI_2", "176": "KITKA1", "177": "VEDEN_MÄÄRÄ1"},
    **{"178": "LUMEN_MÄÄRÄ1", "179": "JÄÄN_MÄÄRÄ1"},
}
_MESSAGE_KEYS = ("error", "errors", "errormessage", "errordescription", "errmsg", "message", "msg", "detail", "fault")
_NO_ERROR_VALUES: tuple[object, ...] = (None, False, "", "0", "ok", "OK", "success", "Success", "成功", [], {})


def read_json(text: str) -> Iterator[TextTable]:
    """Identify the format of a JSON document by its keys, and yield its records as tables."""
    if _compute_nesting_depth(text) > MAX_NESTING:
        raise InputError(f"JSON is nested deeper than the limit of {MAX_NESTING} levels")
    try:
        # Numbers remain text, as in every other format.
        document = json.loads(text, parse_float=str, parse_int=str, parse_constant=str)
    except json.JSONDecodeError as error:
        raise InputError(f"not valid JSON: {error}") from error
    try:
        items = [_rename_history(item) for item in _extract_records(document)]
        _check_error_message(document, items)
        if any(_DIGITRAFFIC_KEY in item for item in items):
            records = (record for item in items for record in _parse_digitraffic_station(item))
            yield from tabulate_records(records, "digitraffic")
        elif any(_GEOJSON_KEY in item for item in items):
            yield from tabulate_records(map(_parse_geojson_feature, items), None)
        else:
            mapping_name = "eismoinfo" if any(_EISMOINFO_KEY in item for item in items) else None
            notes = () if mapping_name else _check_nested_fields(items)
            for table in tabulate_records(map(_parse_flat_record, items), mapping_name):
                yield replace(table, notes=notes)
        if isinstance(document, dict) and items and has_more_pages(text.encode()):
            yield TextTable(notes=(PAGED_NOTE,))
    except (AttributeError, KeyError, TypeError) as error:
        raise InputError(
            "the JSON is not Digitraffic's, eismoinfo's, GeoJSON or a list of records, or lacks a field"
            + (f": {error}" if isinstance(error, KeyError) else "")
        ) from error


def _compute_nesting_depth(text: str) -> int:
    """Return the maximum depth of the brackets outside strings, without parsing `text`."""
    brackets = np.frombuffer(_NON_BRACKET_PATTERN.sub("", text).encode(), dtype=np.uint8)
    is_opening = np.isin(brackets, list(b"[{"))
    return int(np.where(is_opening, 1, -1).cumsum().max(initial=0))


def _extract_records(document: Any) -> list[Any]:
    """Return `document` if it is a list, else the longest list of objects in it, else `document` as one record."""
    if isinstance(document, list):
        return document
    object_lists = [
        value for value in document.values() if isinstance(value, list) and all(type(item) is dict for item in value)
    ]
    is_record = not document.keys().isdisjoint((_DIGITRAFFIC_KEY, _GEOJSON_KEY, _EISMOINFO_KEY))
    is_record |= any(map(_is_history_value, document.get(_HISTORY_KEY) or ())) if object_lists else False
    return [document] if is_record or not object_lists else max(object_lists, key=len)


def _is_history_value(value: Any) -> bool:
    return isinstance(value, dict) and value.keys() >= {"id", "stationId", "measuredTime", "value"}


def _rename_history(item: dict[str, Any]) -> dict[str, Any]:
    """Convert a station's history from Digitraffic, which numbers the sensors, to the layout of its current data."""
    values = item.get(_HISTORY_KEY) or item.get(_DIGITRAFFIC_KEY)
    if not (isinstance(values, list) and values and _is_history_value(values[0])):
        return item
    sensors = [{"name": _DIGITRAFFIC_SENSORS.get(value["id"], f"sensor {value['id']}")} | value for value in values]
    return {"id": item.get("id") or values[0]["stationId"], _DIGITRAFFIC_KEY: sensors}


def _list_measured_keys(item: dict[str, Any]) -> list[str]:
    return [
        key for key in _parse_flat_record(item) if (match := match_header(key)) and isinstance(match.target, Quantity)
    ]


def _check_error_message(document: Any, items: list[Any]) -> None:
    """Raise InputError if `document` is a service's message, such as {"code": 401, "msg": "..."}, and has no data."""
    if not isinstance(document, dict):
        return
    messages = {
        key: value
        for key, value in document.items()
        if normalise_key(key) in _MESSAGE_KEYS and value not in _NO_ERROR_VALUES
    }
    is_only_content = not items or items == [document] or items in messages.values()
    if messages and is_only_content and not (_list_measured_keys(document) or _DIGITRAFFIC_KEY in document):
        text = "; ".join(text for value in messages.values() for text in _iterate_text(value))
        raise InputError(f"the JSON has no readings, only the message {quote_value(text)}")


def _iterate_text(value: Any) -> Iterator[str]:
    if isinstance(value, list | dict):
        for child in value.values() if isinstance(value, dict) else value:
            yield from _iterate_text(child)
    elif value is not None:
        yield _format_cell(value)


def _check_nested_fields(items: list[dict[str, Any]]) -> tuple[str, ...]:
    """Return a note on the fields that contain objects, or raise InputError if the records have no other field."""
    nested_keys = dict.fromkeys(
        _format_cell(key)
        for item in items
        for key, value in item.items()
        if isinstance(value, dict) or (value and isinstance(value, list))
    )
    if not nested_keys:
        return ()
    description = f"nested JSON is not read, as under {quote_headers(list(nested_keys))}"
    if not any(map(_parse_flat_record, items)):
        raise InputError(f"{description}. Convert it to a list of flat records, one for each station and time")
    return (description,)


def _format_cell(value: Any) -> str:
    """Convert a scalar to text, replacing any lone surrogate that a JSON escape produced."""
    return "" if value is None else str(value).encode(errors="replace").decode()


def _parse_flat_record(item: dict[str, Any]) -> dict[str, str]:
    return {_format_cell(key): _format_cell(value) for key, value in item.items() if not isinstance(value, list | dict)}


def _parse_geojson_feature(feature: dict[str, Any]) -> dict[str, str]:
    record = _parse_flat_record({"id": feature.get("id")} | (feature.get("properties") or {}))
    coordinates = (feature.get("geometry") or {}).get("coordinates") or ("", "")
    record |= zip(("longitude", "latitude", "height"), map(_format_cell, coordinates), strict=False)
    if record.get("height") in ("0", "0.0"):  # Digitraffic writes 0 for an unknown height
        del record["height"]
    if road_match := _FINNISH_ROAD_PATTERN.match(record.get("name", "")):
        record.setdefault("road", road_match[0])
    return record


def _parse_digitraffic_station(station: dict[str, Any]) -> Iterable[dict[str, str]]:
    """Return one record per measurement time, so that a stale sensor value does not get a newer value's time."""
    records_by_time: dict[str, dict[str, str]] = {}
    # The present weather sensor also reports freezing rain, and its codes continue those of SADE. Sorting puts the
    # preferred value last: a reliable one, and then that of the present weather sensor.
    sensors = sorted(
        station.get(_DIGITRAFFIC_KEY) or (),
        key=lambda sensor: (_is_reliable(sensor), sensor["name"] == _PRESENT_WEATHER_SENSOR),
    )
    for sensor in sensors:
        time = _format_cell(sensor["measuredTime"])
        record = records_by_time.setdefault(time, {"stationId": _format_cell(station["id"]), "measuredTime": time})
        header = _PRECIPITATION_SENSOR if sensor["name"] == _PRESENT_WEATHER_SENSOR else _format_cell(sensor["name"])
        value = _format_cell(sensor.get("value"))
        if header and (value or header not in record):
            record[header] = value
            record.pop(f"{header} quality", None)
            if not _is_reliable(sensor):
                record[f"{header} quality"] = "fault"
    return records_by_time.values()


def _is_reliable(sensor: dict[str, Any]) -> bool:
    """Return False for a `reliability` of SUSPICIOUS, FAULTY or an undocumented value. UNKNOWN means unassessed."""
    return _format_cell(sensor.get("reliability")).strip().upper() in ("", "OK", "UNKNOWN")
