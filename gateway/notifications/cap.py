"""Alerts as Common Alerting Protocol (CAP) 1.2 messages, and an Atom feed that lists them."""

import re
from collections.abc import Callable, Iterable
from datetime import datetime
from xml.etree.ElementTree import Element, SubElement, indent, tostring
from zoneinfo import ZoneInfo

from roadice.cluster.settings import Settings
from roadice.cluster.tables.alerting.details import AlertDetails
from roadice.cluster.tables.journal import JournalEntry
from roadice.gateway.notifications.message_text import (
    LANGUAGE_TAGS,
    AlertMessageFormatter,
    compute_salting_deadline,
    get_alert_zone,
)
from roadice.gateway.notifications.payloads import LEVEL_BY_SEVERITY, MESSAGE_VALIDITY_S
from roadice.models.decisions.alert_rules import (
    CLOSING_TRANSITIONS,
    AlertSeverity,
    AlertStretch,
    AlertTransition,
)
from roadice.models.domain.station import Station

MEDIA_TYPE = "application/cap+xml"
STATION_RADIUS_KM = 5
# CAP's urgency, severity and certainty. The alert threshold is well below 50%, where CAP's "Likely" begins.
_CLASSIFICATIONS = {
    AlertSeverity.NONE: ("Unknown", "Minor", "Unlikely"),
    AlertSeverity.BLIND: ("Unknown", "Unknown", "Unknown"),
    AlertSeverity.EARLY: ("Future", "Moderate", "Possible"),
    AlertSeverity.IMMINENT: ("Expected", "Severe", "Possible"),
    AlertSeverity.OBSERVED: ("Immediate", "Severe", "Observed"),
}
_INVALID_XML_CHARACTER = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def render_message(entry: JournalEntry, details: AlertDetails, settings: Settings) -> bytes:
    """Return the CAP message of an alert transition. The CAP schema fixes the order of the elements."""
    sender, zone = settings.alert_sender, get_alert_zone(details, settings)
    references = [
        f"{sender},{message.id},{_format_time(message.sent_at, zone)}" for message in details.message_chain.messages
    ]
    root = Element("alert", xmlns="urn:oasis:names:tc:emergency:cap:1.2")
    _add_elements(
        root,
        identifier=entry.id,
        sender=sender,
        sent=_format_time(entry.timestamp, zone),
        status="Exercise" if settings.is_simulation else "Actual",
        msgType=_get_message_type(entry.transition),
        scope="Restricted",
        restriction="For road maintenance staff. Not an official warning.",
        references=" ".join(references) or None,
        incidents=details.message_chain.id,
    )
    root.extend([_build_info(entry, details, language, zone) for language in LANGUAGE_TAGS])
    return _serialise_xml(root)


def render_feed(entries: Iterable[JournalEntry], now: int, settings: Settings, get_url: Callable[[str], str]) -> bytes:
    """Return an Atom feed of each alert's latest message, newest first. `get_url` maps a message id to its URL."""
    sender = settings.alert_sender
    root = Element("feed", xmlns="http://www.w3.org/2005/Atom")
    _add_elements(root, id=f"urn:roadice:{sender}", title="roadice alerts", updated=_format_time(now, ZoneInfo("UTC")))
    _add_elements(SubElement(root, "author"), name=sender)
    latest_by_alert = {
        entry.alert_details.message_chain.id: (entry, entry.alert_details) for entry in entries if entry.alert_details
    }
    for entry, details in sorted(latest_by_alert.values(), key=lambda pair: -pair[0].timestamp):
        item, zone = SubElement(root, "entry"), get_alert_zone(details, settings)
        title = AlertMessageFormatter(details, entry.transition, entry.timestamp, "en", zone).headline
        _add_elements(item, id=f"urn:roadice:{entry.id}", title=title, updated=_format_time(entry.timestamp, zone))
        SubElement(item, "link", href=get_url(entry.id), type=MEDIA_TYPE)
    return _serialise_xml(root)


def _get_message_type(transition: AlertTransition | None) -> str:
    """Return Cancel only for an all-clear. Receivers read it as the end of the hazard, which a lapse does not show."""
    if transition is AlertTransition.CLEARED:
        return "Cancel"
    return "Alert" if transition is AlertTransition.RAISED else "Update"


def _build_info(entry: JournalEntry, details: AlertDetails, language: str, zone: ZoneInfo) -> Element:
    """Return the <info> block in one language."""
    alert, transition = details.alert, entry.transition
    formatter = AlertMessageFormatter(details, transition, entry.timestamp, language, zone)
    is_closed, is_cleared = transition in CLOSING_TRANSITIONS, transition is AlertTransition.CLEARED
    is_superseded = transition is AlertTransition.SUPERSEDED
    present_severity = AlertSeverity.BLIND if transition is AlertTransition.LAPSED else alert.present_severity
    requires_action = present_severity >= AlertSeverity.EARLY and not (is_closed or alert.is_suppressed)
    urgency, severity, certainty = _CLASSIFICATIONS[present_severity]
    info = Element("info")
    _add_elements(
        info,
        language=LANGUAGE_TAGS[language],
        category="Transport",
        event=formatter.event_name,
        responseType="AllClear" if is_cleared else "Execute" if requires_action else "Monitor",
        urgency="Past" if is_cleared else urgency,
        severity=severity,
        certainty=certainty,
        onset=None if is_closed else _format_time(alert.likely_at, zone),
        expires=_format_time(entry.timestamp + (0 if is_superseded else MESSAGE_VALIDITY_S), zone),
        headline=formatter.headline,
        description=formatter.description,
        instruction=formatter.instruction,
    )
    parameters = {
        "step": entry.event_type,
        "level": LEVEL_BY_SEVERITY[alert.severity].name,
        "saltBy": _format_time(compute_salting_deadline(details), zone) if requires_action else None,
        "rule": None if is_closed else details.rule,
        "fallback": "true" if details.is_fallback else None,
    }
    for name, value in parameters.items():
        if value:
            _add_elements(SubElement(info, "parameter"), valueName=name, value=value)
    info.extend(_build_areas(details, formatter))
    return info


def _build_areas(details: AlertDetails, formatter: AlertMessageFormatter) -> list[Element]:
    """Return an <area> for each unsalted stretch, worst first, with a circle around each of its stations."""
    stretches = [
        stretch for stretch in formatter.stretches if details.alert.is_suppressed or stretch.treated_until is None
    ]
    areas = [
        _build_area(
            f"{details.road} {formatter.format_position(stretch)}",
            [station for station in details.stations if _contains_station(stretch, station)],
        )
        for stretch in stretches
    ]
    return areas or [_build_area(details.road, details.stations)]


def _contains_station(stretch: AlertStretch, station: Station) -> bool:
    if stretch.station_id is not None or station.kilometre is None:
        return station.id == stretch.station_id
    return (stretch.start_km or 0) <= station.kilometre <= (stretch.end_km or 0)


def _build_area(description: str, stations: Iterable[Station]) -> Element:
    area = Element("area")
    _add_elements(area, areaDesc=description)
    for station in stations:
        if station.has_position:
            _add_elements(area, circle=f"{station.latitude:.5f},{station.longitude:.5f} {STATION_RADIUS_KM}")
    return area


def _add_elements(parent: Element, **text_by_tag: str | None) -> None:
    """Append a child element for each text that is not None."""
    for tag, text in text_by_tag.items():
        if text is not None:
            SubElement(parent, tag).text = _INVALID_XML_CHARACTER.sub("\ufffd", text)


def _format_time(timestamp: int | None, zone: ZoneInfo) -> str | None:
    """Format a timestamp as ISO 8601, with the offset of UTC as -00:00, which CAP requires."""
    if timestamp is None:
        return None
    return datetime.fromtimestamp(timestamp, zone).isoformat().replace("+00:00", "-00:00")


def _serialise_xml(root: Element) -> bytes:
    indent(root)
    return bytes(tostring(root, encoding="utf-8", xml_declaration=True))
