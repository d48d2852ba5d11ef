"""Undelivered messages over HTTP, gRPC, the command line, the metrics and the console."""

import json

import httpx
import pytest
from typer.testing import CliRunner

from roadice.cli import app
from roadice.cluster.tables.journal import read_journal
from roadice.errors import InvalidError, NotFoundError
from tests.support.alerts import load_alert_scenario
from tests.support.gateway import NOW, scrape_metrics, wait_until
from tests.support.receivers import ROBOT_KEY, SECRET_FRAGMENT, SIGNING_SECRET, WEBHOOK_SECRET, Reply

NAMES = ["wecom", "dingtalk", "webhook", "sms"]


@pytest.fixture
def gateway(create_gateway, services, short_intervals, log_stream):
    """A gateway with one alert. Each receiver refuses it, and quotes the secrets in its response."""
    quotation = f"{services.get_url('wecom', 'wecom')} {ROBOT_KEY}"
    services.faults.update(
        wecom=lambda _: Reply(200, {"errcode": 93000, "errmsg": quotation}),
        dingtalk=lambda _: Reply(200, {"errcode": 310000, "errmsg": f"{ROBOT_KEY} {SIGNING_SECRET}"}),
        webhook=lambda _: Reply(404, quotation),
        sms=lambda _: Reply(200, {"result": {"status": "error", "error_text": ROBOT_KEY}}),
    )
    tables = (services.format_receiver(name, name) for name in NAMES)
    return load_alert_scenario(create_gateway(*tables, f'[[route]]\nroads = "G1"\nto = {NAMES}'))


@pytest.fixture
def deliveries(client):
    """The deliveries by receiver, once each has been attempted."""
    wait_until(lambda: all(delivery.error for delivery in client.list_deliveries().deliveries))
    return {delivery.receiver: delivery for delivery in client.list_deliveries().deliveries}


def run_notify(*arguments):
    return CliRunner().invoke(app, ["notify", *map(str, arguments)], catch_exceptions=False)


def test_failures_are_shown_everywhere_and_secrets_nowhere(gateway, addresses, client, deliveries, store, log_stream):
    metrics = scrape_metrics(addresses.http)
    assert [metrics["roadice_deliveries", name, "failed"] for name in NAMES] == [1, 1, 1, 0]
    assert metrics["roadice_deliveries", "sms", "retrying"] == 1
    paths = ("metrics", "api/v1/deliveries", "api/v1/live", "api/v1/journal", "api/v1/journal.csv")
    outputs = {path: httpx.get(f"{addresses.http}/{path}", trust_env=False).text for path in paths}
    outputs |= {command: run_notify(command, "--server", addresses.grpc).output for command in ("list", "test")}
    outputs |= {"log": log_stream.getvalue(), "store": str(store.get_changes(store.list_kinds()))}
    assert "deliveries_failed" in json.loads(outputs["api/v1/live"])["trouble"]
    for name in ("api/v1/deliveries", "api/v1/journal", "api/v1/journal.csv", "list", "test", "log", "store"):
        assert "errcode 93000" in outputs[name], name
    outputs["settings"] = gateway.settings.model_dump_json() + repr(gateway.alert_service.outbox.receivers)
    assert [name for name, text in outputs.items() if SECRET_FRAGMENT in text or WEBHOOK_SECRET[6:] in text] == []


def test_deliveries_are_retried_redirected_and_dropped(addresses, client, deliveries, services, store):
    server = "--server", addresses.grpc
    with pytest.raises(InvalidError, match="officer's name"):
        client.drop_deliveries(deliveries["sms"].id)
    with pytest.raises(InvalidError, match="either"):
        client.retry_deliveries()
    with pytest.raises(NotFoundError, match="no receiver"):
        client.retry_deliveries(all_failed=True, receiver="nobody")
    assert "dropped: 1" in run_notify("drop", deliveries["sms"].id, "--by", "Li Wei", *server).output
    services.faults.clear()
    assert "again: 1" in run_notify("retry", deliveries["webhook"].id, "--to", "wecom", *server).output
    wait_until(lambda: services.texts["wecom"])
    response = httpx.post(f"{addresses.http}/api/v1/deliveries/retry", json={"all": True}, trust_env=False)
    assert response.json() == {"count": 1}
    wait_until(lambda: not client.list_deliveries().total)
    assert [len(services.texts[name]) for name in NAMES[:3]] == [1, 1, 0]
    [dropped] = (entry for entry in read_journal(store, NOW, NOW) if entry.event_type == "delivery_dropped")
    assert (dropped.author, dropped.road, dropped.details["receiver"]) == ("Li Wei", "G1", "sms")
    with pytest.raises(NotFoundError, match="sent or dropped"):
        client.retry_deliveries(deliveries["sms"].id)


def test_notify_test_tries_each_receiver_without_a_server(gateway, services):
    path = gateway.settings.notifications
    services.faults = {"dingtalk": services.faults["dingtalk"]}
    result = run_notify("test", "--file", path, "--json")
    assert result.exit_code == 1
    assert [item["receiver"] for item in json.loads(result.stdout)["results"] if item["error"]] == ["dingtalk"]
    assert "Test message for wecom" in services.texts["wecom"][0]
    assert services.texts["webhook"][0]["type"] == "test"
    assert run_notify("test", "sms", "--file", path).exit_code == 0


def test_notify_routes_shows_whom_an_alert_would_reach(gateway):
    options = "--file", gateway.settings.notifications, "--local-time", "2026-01-15T22:00"
    assert "wecom, dingtalk, webhook, sms" in run_notify("routes", "--road", "g1", *options).output
    assert "no route matches" in run_notify("routes", "--road", "G2", *options).output
