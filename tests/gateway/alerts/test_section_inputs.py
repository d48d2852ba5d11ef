"""Alerts on the sections between stations."""

from dataclasses import replace

import numpy as np

from roadice.cluster.tables.roads.network import ROADS
from roadice.gateway.roads.section_service import SectionService
from roadice.gateway.services.station_registry import ConflictPolicy
from roadice.models.domain.horizon import LEADS_MIN
from roadice.models.domain.readings import Precipitation
from roadice.models.domain.station import Station
from roadice.models.roads.network import FeatureKind, Road, RoadFeature, RoadLine
from tests.gateway.alerts.payloads import get_last_webhook, list_alert_payloads
from tests.support.alerts import advance_scenario, create_alert_gateway, read_journal_event_types
from tests.support.gateway import create_step_forecast, publish_forecasts

DEPOTS = (RoadFeature(FeatureKind.DEPOT, 10, 30, name="West"), RoadFeature(FeatureKind.DEPOT, 30, 60, name="East"))


def list_ranges(alert):
    return [(item.from_km, item.to_km, item.quiet_until is not None) for item in alert.stretches if not item.station_id]


def test_alert_names_only_the_kilometres_at_risk_and_their_depots(gateway, store):
    ROADS.commit_value(store, "g1", Road("G1", features=DEPOTS))
    advance_scenario(gateway, 15, lake=180)
    [alert] = list_alert_payloads(gateway)
    [(from_km, to_km, _)] = list_ranges(alert)
    assert from_km <= 10 < 20 < to_km < 55
    assert alert.depots[0] == "West"


def test_run_between_stations_suppresses_exactly_its_kilometres_until_it_is_withdrawn(gateway):
    advance_scenario(gateway, 0, lake=180, ridge=180)
    service = gateway.alert_service
    service.acknowledge_alert(list_alert_payloads(gateway)[0].id, "officer")
    run = service.record_salting_run("G1", "officer", from_km=20.25, to_km=30)
    expected = [(10, 20.25, False), (20.25, 30, True), (30, 60, False)]
    assert sorted(list_ranges(get_last_webhook(gateway).data)) == expected
    service.withdraw_salting_run(run.id, "officer")
    assert (get_last_webhook(gateway).type, list_alert_payloads(gateway)[0].status) == ("alert.resumed", "open")


def test_run_from_the_first_station_to_the_last_suppresses_a_road_without_geometry(gateway):
    advance_scenario(gateway, 0, lake=180, ridge=180)
    gateway.alert_service.record_salting_run("G1", "officer", from_km=10, to_km=60)
    assert get_last_webhook(gateway).data.status == "salted"


def test_cold_bridge_alerts_between_stations_that_do_not(gateway, store):
    bridge = RoadFeature(FeatureKind.BRIDGE, 30, 30.4, name="Long Bridge", offset_c=-4)
    ROADS.commit_value(store, "g3", Road("G3", features=(bridge,)))
    stations = [Station(f"g3/{km}", 41, 116 + km / 84, road="G3", kilometre=km) for km in (20, 40)]
    gateway.register_stations(stations, ConflictPolicy.FAIL)
    forecasts = [create_step_forecast(station.id) for station in stations]
    probability = np.stack([np.linspace(0.02, 0.15, len(LEADS_MIN), dtype=np.float32)] * 3)
    publish_forecasts(
        gateway,
        *(replace(item, surface_temp_c=item.surface_temp_c + 2.5, probability=probability) for item in forecasts),
    )
    gateway.alert_service.evaluate_alerts()
    [alert] = [alert for alert in list_alert_payloads(gateway) if alert.road == "G3"]
    assert (alert.stations, [item.position["en"] for item in alert.stretches]) == ([], ["Long Bridge K30+000–K30+400"])


def test_road_without_stations_alerts_and_its_run_fails_by_the_nearest_rain(gateway, store):
    line = RoadLine((38.01, 38.01), (116.0, 116.03), start_km=0, end_km=2.6)
    ROADS.commit_value(store, "s7", Road("S7", (line,)))
    advance_scenario(gateway, 15, lake=180)
    [alert] = [alert for alert in list_alert_payloads(gateway) if alert.road == "S7"]
    assert (alert.stations, list_ranges(alert)) == ([], [(0, 2.6, False)])
    assert alert.text["en"].description.startswith("Where: K0+000–K2+600 (at risk from ")
    gateway.alert_service.record_salting_run("s 7", "officer")
    assert get_last_webhook(gateway, "S7").type == "alert.quieted"
    advance_scenario(gateway, 30, {"precipitation": Precipitation.RAIN}, lake=165)
    assert [alert.resume_reason for alert in list_alert_payloads(gateway) if alert.road == "S7"] == ["cut_short"]


def test_lines_between_stations_without_kilometres_give_no_kilometres(gateway):
    stations = [Station(name, 40, longitude, name, "X5") for name, longitude in (("a", 116), ("b", 116.2))]
    gateway.register_stations(stations, ConflictPolicy.FAIL)
    publish_forecasts(gateway, *(create_step_forecast(station.id, 60) for station in stations))
    gateway.alert_service.evaluate_alerts()
    assert [(item.station_id, item.from_km) for item in list_alert_payloads(gateway)[0].stretches] == [
        ("a", None),
        ("b", None),
    ]


def test_stations_alert_and_no_kilometre_clears_while_sections_cannot_be_forecast(gateway, store, monkeypatch):
    ranges = list_ranges(list_alert_payloads(gateway)[0])
    monkeypatch.setattr(SectionService, "get_forecasts", lambda _: 1 / 0)
    restarted = create_alert_gateway(store)
    advance_scenario(restarted, 15, lake=60)
    assert read_journal_event_types(store) == ["raised", "escalated"]
    assert list_ranges(list_alert_payloads(restarted)[0]) == ranges
    assert restarted.warning_providers["alert_sections"]()
