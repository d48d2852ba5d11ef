"""What an alert says: where the ice is, since when, and what stands behind the forecast."""

from dataclasses import replace

from roadice.cluster.store.interface import Transaction
from roadice.cluster.tables.alerts import RESPONSE_TIMES, ROAD_ALERTS
from roadice.gateway.notifications.payloads import to_datetime
from roadice.gateway.services.station_registry import ConflictPolicy
from roadice.models.domain.arrays import MINUTE
from roadice.models.domain.forecast import Conditions
from roadice.models.domain.readings import SurfaceState
from roadice.models.domain.station import Station
from tests.gateway.alerts.payloads import get_last_webhook, list_alert_payloads
from tests.support.alerts import advance_scenario, read_journal_event_types
from tests.support.gateway import NOW, create_step_forecast, publish_forecasts

ICE = {"surface_state": SurfaceState.ICE}


def test_only_icy_station_of_eight_is_named_first(gateway):
    stations = [Station(f"s{index}", 39, 116 + index / 10, f"Post {index}", "G9", 10 * index) for index in range(8)]
    gateway.register_stations(stations, ConflictPolicy.FAIL)
    forecasts = [create_step_forecast(station.id, 180) for station in stations]
    publish_forecasts(gateway, *forecasts[:7], replace(forecasts[7], conditions=Conditions(-1, **ICE)))
    gateway.alert_service.evaluate_alerts()
    alert = list_alert_payloads(gateway)[0]
    assert alert.text["en"].headline == "G9: Slippery road observed at Post 7 K70+000, 18:00"
    assert alert.text["zh"].headline == "G9：Post 7 K70+000 于 18:00 观测到路面冰雪"
    assert (
        "Stations: Post 7 K70+000 (slippery at 18:00); Post 0 K0+000 (at risk from 20:49)"
        in alert.text["en"].description
    )
    assert alert.summary["en"].startswith("G9: Slippery road observed. Post 7 K70+000 (slippery at 18:00); ")
    assert [station.stage for station in alert.stations] == ["early"] * 7 + ["observed"]
    assert (alert.stretches[0].from_km, alert.stretches[0].ice_seen_at) == (70, to_datetime(NOW))


def test_ice_that_has_gone_is_reported_with_its_last_time(gateway):
    advance_scenario(gateway, 15, ICE, lake=15)
    advance_scenario(gateway, 45)
    for alert in (list_alert_payloads(gateway)[0], get_last_webhook(gateway).data):
        assert (alert.stage, alert.present_stage, alert.present_level) == ("observed", "none", "CLEAR")
        assert (alert.text["en"].headline, alert.text["en"].instruction) == (
            "G1: The risk has eased",
            "Continue monitoring",
        )
        assert alert.location["en"].startswith("Lake K10+000 (risk eased, last slippery at 18:15)")
        assert (alert.salt_by, alert.cause) == (None, None)


def test_deadline_is_never_before_the_officer_was_called(gateway):
    for elapsed_min in (15, 120):
        advance_scenario(gateway, elapsed_min, ICE, lake=15)
        assert list_alert_payloads(gateway)[0].salt_by == to_datetime(NOW + 15 * MINUTE)


def test_changed_deadline_is_sent(gateway):
    gateway.alert_service.set_response_time("G1", 120, "officer")
    assert get_last_webhook(gateway).data.salt_by == to_datetime(NOW + 49 * MINUTE)
    advance_scenario(gateway, 30, lake=300)
    webhook = get_last_webhook(gateway)
    assert (webhook.type, webhook.data.salt_by) == ("alert.updated", list_alert_payloads(gateway)[0].salt_by)
    assert webhook.timestamp == to_datetime(NOW + 30 * MINUTE)


def test_alert_says_when_no_trained_model_is_behind_it(gateway):
    assert not list_alert_payloads(gateway)[0].fallback
    publish_forecasts(gateway, replace(create_step_forecast("lake", 60), model_version=0))
    gateway.alert_service.evaluate_alerts()
    alert = get_last_webhook(gateway).data
    assert alert.fallback
    assert "No trained model" in alert.text["en"].description
    assert "No trained model" in alert.summary["en"]


def test_station_without_a_kilometre_is_named_and_salted_with_its_whole_road(gateway):
    gateway.register_stations([Station("pass", 39, 116, "Pass", "G1")], ConflictPolicy.FAIL)
    publish_forecasts(gateway, create_step_forecast("pass", 60))
    gateway.alert_service.record_salting_run("G1", "officer", from_km=-50, to_km=150)
    assert list_alert_payloads(gateway)[0].location["en"].startswith("Pass (at risk from 18:49); ")
    gateway.alert_service.record_salting_run("G1", "officer")
    assert list_alert_payloads(gateway)[0].status == "salted"


def test_spellings_of_a_road_share_one_alert_but_station_ids_do_not(gateway):
    stations = [
        Station("wide", 38, 116.2, road="ｇ－１", kilometre=30),
        Station("x-1", 39, 116),
        Station("X1", 39, 117),
    ]
    gateway.register_stations(stations, ConflictPolicy.FAIL)
    publish_forecasts(gateway, *(create_step_forecast(station.id, 180) for station in stations))
    gateway.alert_service.evaluate_alerts()
    assert sorted((alert.road, len(alert.stations)) for alert in list_alert_payloads(gateway) if alert.stations) == [
        ("#X1", 1),
        ("#x-1", 1),
        ("G1", 2),
    ]


def test_records_stored_under_two_spellings_merge_into_the_unacknowledged_alert(gateway, store):
    [alert] = list_alert_payloads(gateway)
    unacknowledged = ROAD_ALERTS.get(store, "G1")
    gateway.alert_service.acknowledge_alert(alert.id, "officer")
    chains = {kind: replace(chain, id="1-other") for kind, chain in unacknowledged.message_chains.items()}
    transaction = Transaction()
    ROAD_ALERTS.put(transaction, "g 1", replace(unacknowledged, message_chains=chains))
    RESPONSE_TIMES.put(transaction, "g 1", 90)
    store.commit(transaction)
    gateway.alert_service.evaluate_alerts()
    [merged] = list_alert_payloads(gateway)
    assert (merged.id, merged.road, merged.status, merged.response_min) == ("1-other", "G1", "open", 90)
    assert read_journal_event_types(store)[-1] == "superseded"
    webhook = get_last_webhook(gateway)
    assert (webhook.type, webhook.data.id, webhook.data.superseded) == ("alert.lapsed", alert.id, True)
