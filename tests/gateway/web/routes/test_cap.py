"""CAP messages and their Atom feed."""

from importlib.metadata import distribution

from defusedxml.ElementTree import fromstring
from lxml import etree

from roadice.cluster.tables.journal import read_journal
from roadice.cluster.tables.stations import STATIONS
from roadice.gateway.notifications.payloads import MESSAGE_VALIDITY_S
from roadice.gateway.services.station_registry import retire_station
from roadice.models.decisions.alert_rules import AlertTransition
from roadice.models.domain.arrays import DAY, MINUTE
from roadice.models.domain.readings import SurfaceState
from roadice.models.domain.station import Station
from tests.support.alerts import CLEARED_AFTER_MIN, advance_scenario
from tests.support.gateway import NOW, create_step_forecast, publish_forecasts

NAMESPACES = {"": "urn:oasis:names:tc:emergency:cap:1.2", "atom": "http://www.w3.org/2005/Atom"}


def fetch_messages(api):
    """Return the parsed CAP message of each feed entry."""
    links = fromstring(api.get("cap").content).findall("atom:entry/atom:link", NAMESPACES)
    return [fromstring(api.get(link.get("href")).content) for link in links]


def find_texts(element, *paths):
    return [element.findtext(path, namespaces=NAMESPACES) for path in paths]


def format_reference(message):
    return ",".join(find_texts(message, "sender", "identifier", "sent"))


def clear_alert(gateway):
    advance_scenario(gateway, 30)
    advance_scenario(gateway, 30 + CLEARED_AFTER_MIN)


def test_new_alert_has_the_required_header_in_schema_order(api):
    [message] = fetch_messages(api)
    tags = [child.tag.partition("}")[2] for child in message]
    assert " ".join(tags) == "identifier sender sent status msgType scope restriction incidents info info"
    header = find_texts(message, "sent", "status", "msgType", "scope")
    assert header == ["2026-01-15T18:00:00+08:00", "Exercise", "Alert", "Restricted"]


def test_message_has_an_info_block_for_each_language(api):
    [message] = fetch_messages(api)
    english, chinese = message.findall("info", NAMESPACES)
    assert find_texts(english, "urgency", "onset", "expires", "instruction", "area/circle") == [
        "Future",
        "2026-01-15T20:49:00+08:00",
        "2026-01-16T07:00:00+08:00",
        "Start salting by 19:49",
        "38.00000,116.00000 5",
    ]
    assert "not an official warning" in find_texts(english, "description")[0]
    assert find_texts(chinese, "language", "headline") == ["zh-CN", "G1：20:49 起路面可能出现冰雪"]


def test_update_and_cancellation_reference_the_earlier_messages(api, gateway):
    [first] = fetch_messages(api)
    advance_scenario(gateway, 15, lake=60)
    [update] = fetch_messages(api)
    references = [format_reference(first), format_reference(update)]
    assert find_texts(update, "msgType", "references", "info/severity") == ["Update", references[0], "Severe"]
    clear_alert(gateway)
    [cancellation] = fetch_messages(api)
    texts = find_texts(cancellation, "msgType", "references", "info/responseType")
    assert texts == ["Cancel", " ".join(references), "AllClear"]


def test_expired_message_leaves_the_feed(api, gateway):
    clear_alert(gateway)
    assert len(fetch_messages(api)) == 1
    advance_scenario(gateway, 30 + CLEARED_AFTER_MIN + MESSAGE_VALIDITY_S // MINUTE + 1)
    assert fetch_messages(api) == []


def test_markup_and_control_characters_give_well_formed_xml(api, gateway):
    STATIONS.commit_value(
        gateway.store, "odd", Station("odd", 38, 117, "]]><a>\x1b", "R&{road}")
    )  # as release 1 allowed
    publish_forecasts(gateway, create_step_forecast("odd", 60))
    gateway.alert_service.evaluate_alerts()
    descriptions = dict(
        find_texts(message, "info/area/areaDesc", "info/description") for message in fetch_messages(api)
    )
    assert descriptions["R&{road} ]]><a>\ufffd"].startswith("Stations: ]]><a>\ufffd (at risk from 18:49).")


def test_lapsed_alert_is_an_update_and_no_all_clear(api, gateway):
    retire_station(gateway.store, "lake")
    gateway.alert_service.evaluate_alerts()
    [message] = fetch_messages(api)
    texts = find_texts(message, "msgType", "info/responseType", "info/certainty", "info/instruction")
    assert texts == ["Update", "Monitor", "Unknown", "Have the road inspected"]


def test_areas_are_worst_first_and_ice_that_has_gone_is_not_observed(api, gateway):
    advance_scenario(gateway, 15, {"surface_state": SurfaceState.ICE}, lake=15)
    [message] = fetch_messages(api)
    assert find_texts(message, "info/certainty", "info/area/areaDesc") == ["Observed", "G1 Lake K10+000"]
    advance_scenario(gateway, 60)
    [message] = fetch_messages(api)
    texts = find_texts(message, "info/certainty", "info/responseType", "info/headline")
    assert texts == ["Unlikely", "Monitor", "G1: The risk has eased"]


def test_message_of_every_transition_is_valid_under_the_oasis_schema(api, gateway):
    service = gateway.alert_service
    service.acknowledge_alert(service.list_open_alerts()[0].message_chain.id, "officer")
    service.withdraw_salting_run(service.record_salting_run("G1", "officer").id, "officer")
    advance_scenario(gateway, 15, {"surface_state": SurfaceState.ICE}, lake=15)
    for elapsed_min, lead_min in ((60, None), (300, None), (310, 60), (1100, 60), (1900, 60)):
        advance_scenario(gateway, elapsed_min, lake=lead_min)
    retire_station(gateway.store, "lake")
    service.evaluate_alerts()
    entries = [entry for entry in read_journal(gateway.store, NOW, NOW + 2 * DAY) if entry.alert_details]
    assert {entry.transition for entry in entries} == set(AlertTransition)
    schema_path = distribution("capvalidator").locate_file("capvalidator/static/CAP-v1.2-schema.xsd")
    schema = etree.XMLSchema(file=str(schema_path))
    for entry in entries:
        schema.assertValid(etree.fromstring(api.get(f"cap/{entry.id}").content))
