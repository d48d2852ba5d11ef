"""Stream DATEX II measured data and site tables, one site at a time. Tags are matched without their namespaces."""

import re
from collections.abc import Iterable, Iterator
from typing import IO
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import iterparse

from roadice.feeds.errors import InputError, quote_value
from roadice.feeds.formats.datex_sensors import Measurement, SiteSensors
from roadice.feeds.formats.text_table import TextTable, tabulate_records
from roadice.feeds.limits import MAX_NESTING

_SITE_TAGS = ("measurementSiteRecord", "measurementSite")  # versions 2 and 3
_SITE_FIELD_TAGS = ("measurementSiteName", "roadNumber", "latitude", "longitude")
_MEASUREMENTS_TAG = "siteMeasurements"
_VALUE_TIME_TAG = "measurementOrCalculationTime"
_FAULT_TAGS = ("measurementEquipmentFault", "physicalQuantityFault")  # versions 2 and 3
# Elements that contain a number, whose quantity is the tag of their parent.
_NUMERIC_TAGS = (
    *("temperature", "percentage", "speed", "directionBearing", "millimetresPerHourIntensity"),
    *("integerMetreDistance", "floatingPointMetreDistance", "distance", "coefficientOfFriction", "windSpeed"),
)
_METADATA_TAGS = (
    "dataError",
    "reasonForDataError",
    _VALUE_TIME_TAG,
    "measurementOrCalculationPeriod",
    "pertinentLocation",
    "forecast",
    *_FAULT_TAGS,
)
_PAYLOAD_TAGS = ("payloadPublication", "payload")  # versions 2 and 3
_PUBLICATION_TYPES = ("MeasuredDataPublication", "MeasurementSiteTablePublication")
_ERROR_TAGS = ("denyReason", "faultstring")  # of DATEX II and of SOAP
_TEST_STATUSES = ("test", "securityExercise", "technicalExercise")
_XSI_TYPE_ATTRIBUTE = "{http://www.w3.org/2001/XMLSchema-instance}type"


def read_datex(file: IO[bytes], sensors: dict[str, SiteSensors]) -> Iterator[TextTable]:
    """Yield the document's tables. `sensors`, by site id, accumulates what each index measures across documents."""
    notes: list[str] = []
    try:
        yield from tabulate_records(_iterate_records(file, sensors, notes), "datex")
    except DefusedXmlException as error:
        raise InputError("the XML has a DTD, which DATEX II does not use. Entities are not expanded") from error
    except InputError:
        raise
    except (ParseError, ValueError, LookupError) as error:  # the last two come from an unsupported encoding
        raise InputError(f"not well-formed XML: {error}") from error
    yield TextTable(notes=tuple(dict.fromkeys(notes)))


def _iterate_records(file: IO[bytes], sensors: dict[str, SiteSensors], notes: list[str]) -> Iterator[dict[str, str]]:
    """Yield the records of each site, and append the document's warnings to `notes`."""
    ancestors: list[Element] = []
    is_datex = is_test_data = False
    for event, element in iterparse(file, ("start", "end"), forbid_dtd=True):
        if event == "start":
            is_datex |= "datex" in element.tag.lower() or element.tag in ("d2LogicalModel", _MEASUREMENTS_TAG)
            namespace, _, element.tag = element.tag.rpartition("}")
            if is_datex:
                _validate_element(element, namespace)
            ancestors.append(element)
            if len(ancestors) > MAX_NESTING:
                raise InputError(f"XML is nested deeper than the limit of {MAX_NESTING} levels")
            continue
        ancestors.pop()
        if element.tag == "deliveryBreak" and _is_true(element):
            notes.append("the supplier reports a break in delivery")
        elif element.tag == "informationStatus" and _get_text(element) in _TEST_STATUSES:
            is_test_data = True
            notes.append(f"informationStatus is {_get_text(element)}, so the values are stored as suspect")
        elif element.tag == _MEASUREMENTS_TAG or element.tag in _SITE_TAGS:
            if element.tag == _MEASUREMENTS_TAG:
                yield from _parse_measurements(element, sensors, notes, is_test_data)
            else:
                yield _parse_site(element, sensors)
            if ancestors:
                ancestors[-1].remove(element)  # bounds memory use
        elif element.tag in _ERROR_TAGS and _get_text(element):
            raise InputError(f"the document is an error message: {quote_value(_get_text(element))}")
        elif not (ancestors or is_datex):
            raise InputError(
                f"XML with the root element {quote_value(element.tag)} is not DATEX II. "
                f"Its text starts with {quote_value(_get_text(element))}"
            )


def _validate_element(element: Element, namespace: str) -> None:
    """Raise InputError if the start tag of `element` shows a version or a publication that is not supported."""
    if namespace.rstrip("/").endswith("/1_0") or element.tag == "basicDataValue":
        raise InputError("the XML is DATEX II version 1. Ask the supplier for version 2 or 3")
    publication_type = element.get(_XSI_TYPE_ATTRIBUTE, "").rpartition(":")[2]
    if element.tag in _PAYLOAD_TAGS and publication_type not in ("", *_PUBLICATION_TYPES):
        raise InputError(
            f"the XML is a DATEX II {quote_value(publication_type)}, but only {' and '.join(_PUBLICATION_TYPES)} "
            "describe weather stations"
        )


def _get_text(element: Element | None) -> str:
    """Return the first non-blank text in `element` or its descendants, or ""."""
    return "" if element is None else next(filter(None, map(str.strip, element.itertext())), "")


def _is_true(element: Element | None) -> bool:
    return _get_text(element).lower() in ("true", "1")


def _get_index(element: Element) -> int | None:
    """Return the `index` attribute, or None if it is absent or not an integer."""
    index = element.get("index", "").strip()
    return int(index) if re.fullmatch(r"[+-]?\d{1,10}", index) else None


def _get_time(element: Element | None) -> str:
    """Return the element's own text (version 2) or that of its `timeValue` (version 3)."""
    return "" if element is None else (element.text or "").strip() or _get_text(element.find("timeValue"))


def _parse_site(site: Element, sensors: dict[str, SiteSensors]) -> dict[str, str]:
    """Return the record of a site table entry, and declare its indices in `sensors`."""
    site_id = site.get("id", "")
    site_sensors = sensors.setdefault(site_id, SiteSensors())
    for characteristics in site:
        if (index := _get_index(characteristics)) is not None:
            site_sensors.declare_index(index, _get_text(characteristics.find(".//specificMeasurementValueType")))
    return {"measurementSiteReference": site_id} | {tag: _get_text(site.find(f".//{tag}")) for tag in _SITE_FIELD_TAGS}


def _parse_measurements(
    site: Element, sensors: dict[str, SiteSensors], notes: list[str], is_test_data: bool
) -> Iterable[dict[str, str]]:
    """Return one record per measurement time: a value may override the site's default time."""
    site_id = next((reference.get("id", "") for reference in site.iter("measurementSiteReference")), "")
    site_sensors = sensors.setdefault(site_id, SiteSensors())
    default_time = _get_time(site.find("measurementTimeDefault"))
    measurements = []
    for position, indexed_value in enumerate(site):
        explicit_index = _get_index(indexed_value)
        index = position if explicit_index is None else explicit_index
        if any(map(_is_true, indexed_value.iter("forecast"))):
            notes.append("values marked as forecasts are not stored")
            continue
        has_fault = any(element.tag in _FAULT_TAGS for element in indexed_value.iter())
        if has_fault or explicit_index is not None:
            site_sensors.declare_index(index, "")
        for basic_data in indexed_value.iter("basicData"):
            site_sensors.declare_index(index, basic_data.get(_XSI_TYPE_ATTRIBUTE, "").rpartition(":")[2])
            time = _get_time(basic_data.find(_VALUE_TIME_TAG)) or default_time
            for name, text, is_suspect in _iterate_values(basic_data):
                measurements.append(Measurement(index, time, name, text, is_suspect or has_fault or is_test_data))
    records_by_time: dict[str, dict[str, str]] = {}
    for (time, header), measurement in site_sensors.assign_headers(measurements).items():
        record = records_by_time.setdefault(time, {"measurementSiteReference": site_id, "measurementTime": time})
        record[header] = measurement.text
        if measurement.is_suspect:
            record[f"{header} quality"] = "fault"
    return records_by_time.values()


def _has_data_error(element: Element) -> bool:
    """Return whether the supplier flags `element`, gives only a reason for an error, or rates its quality 0%."""
    flag = element.find("dataError")
    has_error = element.find("reasonForDataError") is not None if flag is None else _is_true(flag)
    return has_error or re.fullmatch(r"0(\.0*)?", element.get("supplierCalculatedDataQuality", "")) is not None


def _iterate_values(parent: Element, is_suspect: bool = False) -> Iterator[tuple[str, str, bool]]:
    """Yield the name and text of each value below `parent`, and whether the supplier flags it."""
    is_suspect = is_suspect or _has_data_error(parent)
    for element in parent:
        if element.tag in _METADATA_TAGS:
            continue
        if len(element):
            yield from _iterate_values(element, is_suspect)
        elif element.tag == "noPrecipitation":
            if _is_true(element):
                yield "precipitationType", "none", is_suspect
        else:
            # Version 3 writes a value outside an enumeration as "_extended", with the word in an attribute.
            text = element.get("_extendedValue") or _get_text(element)
            # Version 2 has wind as a `speed` in km/h, and version 3 as a `windSpeed` in m/s.
            if element.tag == "windSpeed" and text:
                text += " m/s"
            yield parent.tag if element.tag in _NUMERIC_TAGS else element.tag, text, is_suspect
