"""Webhook delivery through the outbox, to a mock receiver that verifies each signature."""

import base64
import json
import logging
import threading
import time
from contextlib import ExitStack
from email.utils import formatdate

import pytest

from roadice.cli.options import load_settings
from roadice.cluster.tables.outbox import OUTBOX, RECEIVER_STATES, WEBHOOK_LIST_KEY, WEBHOOK_LISTS
from roadice.errors import InvalidError, UnavailableError
from roadice.gateway.notifications.channels.webhook import WebhookChannel
from roadice.gateway.notifications.delivery import recovery, schedule, sender
from roadice.gateway.workers.notifications import run_workers
from tests.support.alerts import advance_scenario, create_alert_gateway, load_alert_scenario, read_journal_event_types
from tests.support.gateway import create_step_forecast, publish_forecasts, wait_until
from tests.support.receivers import SECRET_FRAGMENT, WEBHOOK_SECRET, Reply, run_delivery_round

RAISED, ESCALATED = ("G1", "alert.raised"), ("G1", "alert.escalated")


@pytest.fixture
def create_webhook_gateway(store, services):
    def create_gateway(*names):
        urls = [services.get_url("webhook", name) for name in names or ["hook"]]
        return create_alert_gateway(store, webhooks=urls, webhook_secret=WEBHOOK_SECRET)

    return create_gateway


@pytest.fixture
def start_gateway(create_webhook_gateway, short_intervals):
    """Yield a function that starts a gateway with its background workers."""
    with ExitStack() as stack:

        def start_workers():
            gateway = create_webhook_gateway()
            for context in (
                gateway.cache.run_refresh_threads(),
                gateway.alert_service.run_workers(),
                run_workers(gateway),
            ):
                stack.enter_context(context)
            return gateway

        yield start_workers


def test_pending_messages_are_sent_once_and_in_order_by_three_gateways(
    store, services, create_webhook_gateway, start_gateway
):
    stopped_gateway = load_alert_scenario(create_webhook_gateway())
    advance_scenario(stopped_gateway, 15, lake=60)
    alert_service = stopped_gateway.alert_service
    alert_service.acknowledge_alert(alert_service.list_open_alerts()[0].message_chain.id, "officer")
    services.faults["hook"] = lambda _: time.sleep(0.2)  # so that every gateway polls during an attempt
    for _ in range(3):
        start_gateway()
    wait_until(lambda: not OUTBOX.get_all(store))
    assert services.list_webhook_events("hook") == [RAISED, ESCALATED, ("G1", "alert.acknowledged")]
    message = services.texts["hook"][0]
    assert (message["timestamp"], message["exercise"]) == ("2026-01-15T10:00:00Z", True)
    assert message["data"]["salt_by"] == "2026-01-15T11:49:00Z"
    assert message["data"]["text"]["zh"]["instruction"] == "最迟 19:49 开始撒盐"


@pytest.mark.parametrize("status", [500, 429, 408, 302])
def test_transient_failure_is_retried_and_blocks_only_its_own_alert(
    store, services, create_webhook_gateway, start_gateway, status, caplog
):
    caplog.set_level(logging.INFO)
    reply = Reply(status, headers=[("location", "/webhook/elsewhere")])
    services.faults["hook"] = lambda body: reply if json.loads(body)["data"]["road"] == "G1" else None
    advance_scenario(load_alert_scenario(create_webhook_gateway()), 15, lake=60, **{"a/b?c": 60})
    start_gateway()
    wait_until(lambda: services.texts["hook"] and "delivery_delayed" in read_journal_event_types(store))
    services.faults.clear()
    wait_until(lambda: not OUTBOX.get_all(store))
    assert services.list_webhook_events("hook") == [("G2", "alert.raised"), RAISED, ESCALATED]
    assert read_journal_event_types(store)[-2:] == ["delivery_delayed", "delivery_succeeded"]
    assert f"status {status}" in caplog.text
    assert SECRET_FRAGMENT not in caplog.text


def test_rejected_message_blocks_no_later_one_and_is_not_sent_after_it(store, services, create_webhook_gateway):
    services.faults["hook"] = lambda body: Reply(422) if b"alert.raised" in body else None
    gateway = load_alert_scenario(create_webhook_gateway())
    advance_scenario(gateway, 15, lake=60)
    run_delivery_round(gateway)
    services.faults.clear()
    gateway.alert_service.outbox.recovery.recover_after_start()
    run_delivery_round(gateway)
    assert services.list_webhook_events("hook") == [ESCALATED]
    assert [(item.last_error, item.attempt_count) for item in OUTBOX.get_all(store).values()] == [("status 422", 1)]
    assert read_journal_event_types(store) == ["raised", "escalated", "delivery_failed"]


def test_status_410_disables_the_receiver_until_a_retry(services, create_webhook_gateway):
    services.faults["hook"] = lambda _: Reply(410)
    gateway = load_alert_scenario(create_webhook_gateway())
    advance_scenario(gateway, 15, lake=60)
    run_delivery_round(gateway)
    assert len(services.request_times["hook"]) == 1
    services.faults.clear()
    assert gateway.alert_service.outbox.recovery.retry_deliveries(None) == 2
    run_delivery_round(gateway)
    assert services.list_webhook_events("hook") == [RAISED, ESCALATED]


@pytest.mark.parametrize(
    ("header", "expected_s"), [("600", 600), ("date", 600), ("9" * 400, 3600), ("soon", 0)], ids=range(4)
)
def test_retry_after_pauses_the_receiver(store, services, create_webhook_gateway, header, expected_s):
    value = formatdate(time.time() + 600, usegmt=True) if header == "date" else header
    services.faults["hook"] = lambda _: Reply(503, headers=[("retry-after", value)])
    gateway = load_alert_scenario(create_webhook_gateway())
    advance_scenario(gateway, 15, lake=60, **{"a/b?c": 60})
    run_delivery_round(gateway)
    [state] = RECEIVER_STATES.get_all(store).values()
    assert state.paused_until - time.time() == pytest.approx(expected_s, abs=60)
    assert (len(services.request_times["hook"]) == 1) == bool(expected_s)


def test_backoff_has_jitter_and_a_limit():
    delays_s = {schedule.compute_backoff_s(5000) for _ in range(20)}
    assert len(delays_s) > 1
    assert 150 <= min(delays_s) <= max(delays_s) <= 300


@pytest.mark.parametrize(("status", "has_stored_list"), [(404, True), (503, True), (503, False)])
def test_corrected_url_gets_the_waiting_messages(store, services, create_webhook_gateway, status, has_stored_list):
    services.faults["wrong"] = lambda _: Reply(status)
    gateway = create_webhook_gateway(*["other"] * has_stored_list, "wrong")
    gateway.alert_service.outbox.recovery.recover_after_start()
    advance_scenario(load_alert_scenario(gateway), 15, lake=60)
    run_delivery_round(gateway)
    if not has_stored_list:  # as in a store of an earlier release
        WEBHOOK_LISTS.commit_value(store, WEBHOOK_LIST_KEY, None)
    gateway = create_webhook_gateway("right", *["other"] * has_stored_list)
    gateway.alert_service.outbox.recovery.recover_after_start()
    run_delivery_round(gateway)
    assert services.list_webhook_events("right") == [RAISED, ESCALATED]
    assert services.list_webhook_events("other") == [RAISED, ESCALATED] * has_stored_list
    assert not OUTBOX.get_all(store)


def test_messages_of_a_removed_url_are_failed_and_not_reported_as_retrying(store, services, create_webhook_gateway):
    load_alert_scenario(create_webhook_gateway())
    gateway = create_webhook_gateway("first", "second")
    with run_workers(gateway):
        assert gateway.warning_providers["deliveries_failed"]()
    assert gateway.alert_service.outbox.get_pending_ages_s() == []
    assert read_journal_event_types(store) == ["raised", "delivery_failed"]


def test_each_webhook_of_the_file_has_its_own_secret(services, create_gateway):
    services.webhook_secrets["second"] = base64.b64encode(b"another key for these tests").decode()
    tables = (services.format_receiver(name, "webhook") for name in ("first", "second"))
    run_delivery_round(load_alert_scenario(create_gateway(*tables, '[[route]]\nto = ["first", "second"]')))
    assert services.list_webhook_events("first") == services.list_webhook_events("second") == [RAISED]


def test_delivery_is_retried_after_the_lease_of_a_crashed_gateway(
    store, services, create_webhook_gateway, start_gateway, monkeypatch
):
    def crash(*_):
        raise SystemExit

    with monkeypatch.context() as patch:
        patch.setattr(sender, "LEASE_S", 0.1)
        patch.setattr(WebhookChannel, "send_message", crash)
        with pytest.raises(SystemExit):
            run_delivery_round(load_alert_scenario(create_webhook_gateway()))
    start_gateway()
    wait_until(lambda: not OUTBOX.get_all(store))
    assert services.list_webhook_events("hook") == [RAISED]


def test_store_outage_after_a_successful_attempt_causes_no_duplicate(
    store, services, create_webhook_gateway, monkeypatch
):
    def fail_commit(_):
        raise UnavailableError("the store is down")

    gateway = load_alert_scenario(create_webhook_gateway())
    [receiver_sender] = gateway.alert_service.outbox.create_senders()
    with monkeypatch.context() as patch:
        services.faults["hook"] = lambda _: patch.setattr(gateway.store, "commit", fail_commit)
        with pytest.raises(UnavailableError):
            receiver_sender.send_due_deliveries(threading.Event())
    receiver_sender.send_due_deliveries(threading.Event())
    assert (services.list_webhook_events("hook"), OUTBOX.get_all(store)) == ([RAISED], {})


def test_discarded_delivery_is_journalled(store, services, create_webhook_gateway, start_gateway, monkeypatch):
    monkeypatch.setattr(recovery, "MAX_DELIVERY_AGE_S", 0)
    services.faults["hook"] = lambda _: Reply(503)
    load_alert_scenario(create_webhook_gateway())
    start_gateway()
    wait_until(lambda: not OUTBOX.get_all(store))
    assert read_journal_event_types(store) == ["raised", "delivery_delayed", "undelivered"]
    assert len(services.request_times["hook"]) >= recovery.MIN_ATTEMPTS


def test_background_workers_deliver_the_alert_of_a_new_forecast(services, start_gateway):
    gateway = load_alert_scenario(start_gateway())
    publish_forecasts(gateway, create_step_forecast("moor", 30))
    wait_until(lambda: ("G2", "alert.raised") in services.list_webhook_events("hook"))


def test_webhooks_require_a_secret(store, services):
    with pytest.raises(InvalidError, match="ROADICE_WEBHOOK_SECRET"):
        create_alert_gateway(store, webhooks=[services.url])


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("WEBHOOK_SECRET", "private-key"),
        ("WEBHOOKS", "localhost/private-key"),
        ("WEBHOOKS", "http://localhost:private-key/"),
    ],
)
def test_invalid_setting_error_omits_the_secret_value(monkeypatch, name, value):
    monkeypatch.setenv(f"ROADICE_{name}", value)
    with pytest.raises(ValueError, match=f"ROADICE_{name}") as exception_info:
        load_settings()
    assert "private-key" not in str(exception_info.value)
