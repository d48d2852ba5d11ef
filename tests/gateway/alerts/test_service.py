"""The alert service on a real store: transitions, officer actions and concurrent gateways."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import numpy as np
import pytest

from roadice.cluster.store.factory import open_store
from roadice.cluster.tables.record.evidence import find_forecast_at
from roadice.cluster.tables.stations import TREATMENTS
from roadice.errors import InvalidError, NotFoundError, PreconditionError, UnavailableError
from roadice.gateway.alerts.rule_inputs import RuleInputBuilder
from roadice.gateway.notifications.message_text import compute_salting_deadline
from roadice.gateway.services.station_registry import ConflictPolicy, retire_station
from roadice.models.domain.arrays import DAY, HOUR, MINUTE
from roadice.models.domain.forecast import STALE_AFTER_MIN, Event
from roadice.models.domain.horizon import DEFAULT_HORIZON
from roadice.models.domain.readings import Precipitation, Quantity, Readings, SurfaceState
from roadice.models.domain.station import Station
from roadice.models.features.labels import compute_event_labels
from roadice.models.features.signals import derive_signals
from roadice.models.quality.checks import clean_readings
from tests.support.alerts import (
    CLEARED_AFTER_MIN,
    STATIONS,
    advance_scenario,
    create_alert_gateway,
    read_journal_event_types,
)
from tests.support.gateway import NOW, create_step_forecast, publish_forecasts


def test_salting_deadline_allows_for_the_response_time(gateway):
    [details] = gateway.alert_service.list_open_alerts()
    # The probability rises from 1% at 165 minutes to 60% at 180, and so passes 20% at 169.8.
    assert (details.road, details.alert.likely_at) == ("G1", NOW + 169 * MINUTE)
    assert compute_salting_deadline(details) == NOW + 109 * MINUTE
    gateway.alert_service.set_response_time("G1", 150, "officer")
    assert compute_salting_deadline(gateway.alert_service.list_open_alerts()[0]) == NOW + 19 * MINUTE


def test_forecast_that_is_replaced_while_evaluation_is_suspended_raises_no_alert(gateway):
    with gateway.alert_service.suspend_evaluation():
        advance_scenario(gateway, 5, **{"a/b?c": 180})
    advance_scenario(gateway, 10)
    assert [details.road for details in gateway.alert_service.list_open_alerts()] == ["G1"]
    advance_scenario(gateway, 11, **{"a/b?c": 180})
    assert {details.road for details in gateway.alert_service.list_open_alerts()} == {"G1", "G2"}


def test_alert_without_a_forecast_onset_is_listed_after_one_that_needs_salting(gateway):
    advance_scenario(gateway, 15, **{"a/b?c": 180})  # G1's risk has passed, but hysteresis keeps its alert open
    alerts = gateway.alert_service.list_open_alerts()
    assert alerts[0].alert.severity == alerts[1].alert.severity
    assert [(details.road, details.alert.likely_at is None) for details in alerts] == [("G2", False), ("G1", True)]


def test_restart_preserves_the_alert_and_its_acknowledgement(gateway, store):
    alert_id = gateway.alert_service.list_open_alerts()[0].message_chain.id
    gateway.alert_service.acknowledge_alert(alert_id, "first")
    restarted = create_alert_gateway(store)
    advance_scenario(restarted, 15, lake=165)
    details = restarted.alert_service.acknowledge_alert(alert_id, "second")
    assert (details.alert.acknowledged_by, details.alert.acknowledged_at) == ("first", NOW)
    assert read_journal_event_types(store) == ["raised", "acknowledged"]


def test_acknowledgement_of_a_changed_or_unknown_alert_is_rejected(gateway):
    [details] = gateway.alert_service.list_open_alerts()
    advance_scenario(gateway, 15, lake=60)
    with pytest.raises(PreconditionError, match="changed since"):
        gateway.alert_service.acknowledge_alert(details.message_chain.id, "officer", details.alert.notified_at)
    with pytest.raises(NotFoundError):
        gateway.alert_service.acknowledge_alert("0-0", "officer")


def test_concurrent_gateways_commit_each_transition_once(gateway, store, store_url):
    with ExitStack() as stack, ThreadPoolExecutor(4) as pool:
        gateways = [create_alert_gateway(stack.enter_context(closing(open_store(store_url)))) for _ in range(4)]
        for elapsed_min, lead_min in ((15, 60), (30, None), (230, None), (245, 300)):
            now = NOW + elapsed_min * MINUTE
            forecasts = [
                create_step_forecast(station.id, lead_min if station.id == "lake" else None, now)
                for station in STATIONS
            ]
            publish_forecasts(gateway, *forecasts, now=now)
            list(pool.map(lambda replica: replica.alert_service.evaluate_alerts(), gateways))
    assert read_journal_event_types(store) == ["raised", "escalated", "cleared", "raised"]


def test_stalled_gateway_cannot_reopen_a_cleared_alert(gateway, store, monkeypatch):
    stalled_gateway = create_alert_gateway(store)
    publish_forecasts(stalled_gateway, create_step_forecast("lake", 60))
    build_inputs = RuleInputBuilder.build_inputs

    def build_inputs_after_stall(builder, road):
        """Let the other gateway clear the alert while this transaction is open."""
        monkeypatch.undo()
        advance_scenario(gateway, 15)
        advance_scenario(gateway, 15 + CLEARED_AFTER_MIN)
        return build_inputs(builder, road)

    monkeypatch.setattr(RuleInputBuilder, "build_inputs", build_inputs_after_stall)
    stalled_gateway.alert_service.evaluate_alerts()
    assert read_journal_event_types(store) == ["raised", "cleared"]


def test_transition_is_retried_after_a_failed_commit(gateway, store, monkeypatch):
    def fail_commit(_):
        raise UnavailableError("the disk is full")

    publish_forecasts(gateway, create_step_forecast("lake", 60))
    with monkeypatch.context() as patch:
        patch.setattr(store, "commit", fail_commit)
        with pytest.raises(UnavailableError):
            gateway.alert_service.evaluate_alerts()
    gateway.alert_service.evaluate_alerts()
    assert read_journal_event_types(store) == ["raised", "escalated"]


def test_expired_forecasts_raise_no_alert(store):
    gateway = create_alert_gateway(store)
    gateway.register_stations(STATIONS, ConflictPolicy.FAIL)
    for elapsed_min in (0, 20, 200):
        publish_forecasts(gateway, create_step_forecast("lake", 15, NOW - 3 * HOUR), now=NOW + elapsed_min * MINUTE)
        gateway.alert_service.evaluate_alerts()
    assert read_journal_event_types(store) == []


def test_expiry_of_all_forecasts_in_cold_weather_alerts_on_every_road(gateway):
    for elapsed_min in (STALE_AFTER_MIN + 1, STALE_AFTER_MIN + 16):
        publish_forecasts(gateway, now=NOW + elapsed_min * MINUTE)
        gateway.alert_service.evaluate_alerts()
    assert [
        (details.road, details.alert.kind, details.alert.station_ids)
        for details in gateway.alert_service.list_open_alerts()
    ] == [
        ("G1", "ice", ("lake",)),
        ("G1", "blind", ("lake", "ridge")),
        ("G2", "blind", ("a/b?c",)),
    ]


def test_neighbours_determine_cold_weather_after_a_long_outage(gateway):
    for now in (NOW + DAY, NOW + DAY + 15 * MINUTE):
        publish_forecasts(
            gateway, create_step_forecast("lake", None, now), create_step_forecast("ridge", None, now), now=now
        )
        gateway.alert_service.evaluate_alerts()
    assert ("G2", "blind") in [
        (details.road, details.alert.kind) for details in gateway.alert_service.list_open_alerts()
    ]


def test_station_without_a_road_has_its_own_alert_that_lapses_on_retirement(gateway, store):
    gateway.register_stations([Station("G1", 36, 117)], ConflictPolicy.FAIL)
    publish_forecasts(gateway, create_step_forecast("G1", 60))
    gateway.alert_service.evaluate_alerts()
    assert [details.road for details in gateway.alert_service.list_open_alerts()] == ["#G1", "G1"]
    retire_station(store, "G1")
    gateway.cache.refresh_from_store()
    gateway.alert_service.evaluate_alerts()
    assert read_journal_event_types(store)[-2:] == ["raised", "lapsed"]


@pytest.mark.parametrize("conditions", [{"precipitation": Precipitation.RAIN}, {"surface_state": SurfaceState.ICE}])
def test_precipitation_or_ice_cancels_suppression(gateway, store, conditions):
    gateway.alert_service.record_salting_run("G1", "officer")
    advance_scenario(gateway, 15, {"precipitation": Precipitation.FOG}, lake=60)
    assert gateway.alert_service.list_open_alerts()[0].suppressed_until == NOW + 6 * HOUR
    advance_scenario(gateway, 30, conditions, lake=45)
    assert read_journal_event_types(store) == ["raised", "salted", "quieted", "cut_short", "resumed"]
    assert gateway.alert_service.list_active_salting_runs() == []


def test_suppression_ends_with_the_salting_run(gateway, store):
    gateway.alert_service.record_salting_run("G1", "officer", start=NOW - HOUR, hours=2)
    advance_scenario(gateway, 59, lake=180)
    assert read_journal_event_types(store)[-1] == "quieted"
    advance_scenario(gateway, 60, lake=180)
    assert read_journal_event_types(store)[-1] == "resumed"


def test_salting_run_masks_training_labels_until_withdrawn(gateway, store):
    timestamps = NOW + np.arange(-4 * HOUR, DAY, 15 * MINUTE)
    wet_road_signals = derive_signals(
        clean_readings(Readings.from_columns(timestamps, {Quantity.SURFACE_STATE: SurfaceState.WET}))
    )

    def compute_label(station_id):
        labels, _ = compute_event_labels(
            wet_road_signals, np.array([NOW + 8 * HOUR]), TREATMENTS.get(store, station_id) or ()
        )
        return labels[0, Event.SLIPPERY, DEFAULT_HORIZON.get_index(120)]

    run = gateway.alert_service.record_salting_run("G1", "officer", from_km=30, to_km=0)
    assert np.isnan(compute_label("lake"))
    assert compute_label("ridge") == 0
    gateway.alert_service.withdraw_salting_run(run.id, "officer")
    assert compute_label("lake") == 0
    assert read_journal_event_types(store)[-2:] == ["withdrawn", "resumed"]


@pytest.mark.parametrize(
    "arguments", [{"start": NOW + HOUR}, {"start": NOW - 365 * DAY}, {"from_km": 200, "to_km": 300}, {"hours": 0}]
)
def test_invalid_salting_run_is_rejected(gateway, store, arguments):
    with pytest.raises(InvalidError):
        gateway.alert_service.record_salting_run("G1", "officer", **arguments)
    assert (read_journal_event_types(store), TREATMENTS.get_all(store)) == (["raised"], {})


def test_forecast_of_each_transition_is_archived(gateway, store):
    advance_scenario(gateway, 15, lake=60)
    advance_scenario(gateway, 30, lake=45)
    forecasts = [find_forecast_at(store, "lake", NOW + elapsed_min * MINUTE) for elapsed_min in (-1, 14, 29, 30, 800)]
    assert [forecast and forecast.issued_at - NOW for forecast in forecasts] == [None, 0, 900, 1800, None]


def test_alerts_are_raised_on_the_wall_clock(store):
    gateway = create_alert_gateway(store, exercise=False)
    gateway.register_stations(STATIONS, ConflictPolicy.FAIL)
    publish_forecasts(gateway, create_step_forecast("lake", 60, int(time.time())))
    gateway.alert_service.evaluate_alerts()
    assert [details.road for details in gateway.alert_service.list_open_alerts()] == ["G1"]
