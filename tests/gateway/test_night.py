"""A simulated night with a failing receiver, a restart, and lost connections to a receiver and to the store."""

from collections import Counter
from contextlib import ExitStack
from datetime import UTC, date, datetime

import httpx
import pytest

from roadice.client import Client
from roadice.cluster.tables.journal import read_journal
from roadice.cluster.tables.outbox import OUTBOX
from roadice.errors import UnavailableError
from roadice.gateway.notifications.delivery import schedule
from roadice.gateway.server import run_servers
from roadice.gateway.workers import notifications as workers
from roadice.models.domain.arrays import DAY
from tests.support.alerts import advance_scenario, create_alert_gateway, load_alert_scenario, read_journal_event_types
from tests.support.gateway import NOW, wait_until
from tests.support.receivers import Reply, run_mock_services, run_smtp_server, write_notification_file

SHARED_TOKEN = "the-administrators-token"
NIGHT_ROUTE = """
[receiver.chief]
type = "email"
address = "chief@agency.example"

[[route]]
hours = "18:00-08:00"
to = ["officer", "dispatch"]
escalate = [{ after_min = 30, to = "chief" }]
"""


class InterruptibleStore:
    """A connection to a store that fails while `is_connected` is false."""

    def __init__(self, store):
        self._store, self.is_connected, self.failure_count = store, True, 0

    def __getattr__(self, name):
        if not self.is_connected:
            self.failure_count += 1
            raise UnavailableError("the connection to the store is lost")
        return getattr(self._store, name)


@pytest.fixture
def receivers(tmp_path, monkeypatch):
    monkeypatch.setattr(workers, "SEND_INTERVAL_S", 0.02)
    monkeypatch.setattr(workers, "REVIEW_INTERVAL_S", 0.02)
    monkeypatch.setattr(schedule, "MAX_BACKOFF_S", 0.2)
    with run_mock_services() as services, run_smtp_server() as mailbox:
        tables = services.format_receiver("officer", "feishu"), services.format_receiver("dispatch", "webhook")
        yield services, mailbox, write_notification_file(tmp_path, mailbox.format_account(), *tables, NIGHT_ROUTE)


def test_night_delivers_every_alert_escalates_the_unacknowledged_one_and_matches_the_report(store, receivers):
    services, mailbox, config_path = receivers
    connection = InterruptibleStore(store)

    def create_gateway():
        return create_alert_gateway(connection, notifications=config_path, write_tokens=SHARED_TOKEN)

    def wait_for_errors(*errors):
        wait_until(lambda: set(errors) <= {delivery.last_error for delivery in OUTBOX.get_all(store).values()})

    # 18:00. G1 is at risk while the officer's robot fails inside an HTTP 200. The officer acknowledges in the console.
    services.faults["officer"] = lambda _: Reply(200, {"code": 1, "msg": "internal error"})
    gateway = create_gateway()
    with ExitStack() as stack:
        addresses = stack.enter_context(run_servers(gateway))
        load_alert_scenario(gateway)
        token = stack.enter_context(Client(addresses.grpc, token=SHARED_TOKEN)).create_token("Li Wei", "officer").secret
        headers = {"authorization": f"Bearer {token}"}
        api = stack.enter_context(httpx.Client(base_url=f"{addresses.http}/api/v1", headers=headers, trust_env=False))
        advance_scenario(gateway, 10, lake=170)
        api.post(f"/alerts/{api.get('/alerts').json()[0]['id']}/acknowledge", json={}).raise_for_status()
        api.post("/saltings", json={"road": "G1", "hours": 12, "tonnes": 4}).raise_for_status()
        wait_until(lambda: len(services.texts["dispatch"]) == 3)

        # 18:20. G2 is at risk too, and the dispatch system now drops each connection. Nobody acknowledges.
        services.faults["dispatch"] = lambda _: "disconnect"
        advance_scenario(gateway, 20, lake=160, **{"a/b?c": 60})
        wait_for_errors("code 1: internal error", "RemoteProtocolError")
        wait_until(lambda: "delivery_delayed" in read_journal_event_types(store))

    # The gateway restarts with those messages waiting. Both receivers recover while it cannot reach its store.
    assert (services.texts["officer"], mailbox.messages) == ([], [])
    gateway = create_gateway()
    with run_servers(gateway) as addresses, Client(addresses.grpc, token=token) as client:
        connection.is_connected = False
        services.faults.clear()
        wait_until(lambda: connection.failure_count > 10)
        connection.is_connected = True
        advance_scenario(gateway, 50, lake=130, **{"a/b?c": 30})
        wait_until(lambda: mailbox.messages)
        for elapsed_min in range(80, 14 * 60, 30):  # the risk passes, until 08:00
            advance_scenario(gateway, elapsed_min)
        wait_until(lambda: not OUTBOX.get_all(store))
        total = client.get_report(date(2026, 1, 15), date(2026, 1, 16)).total
        counts = Counter(entry.event_type for entry in client.iterate_journal(datetime(2026, 1, 15, tzinfo=UTC)))

    journal = read_journal(store, NOW, NOW + DAY)
    transitions = [entry for entry in journal if entry.transition]
    assert sorted(services.webhook_ids["dispatch"]) == sorted(entry.id for entry in transitions)
    for road in ("G1", "G2"):
        expected_types = [f"alert.{entry.event_type}" for entry in transitions if entry.road == road]
        assert [event for name, event in services.list_webhook_events("dispatch") if name == road] == expected_types
        assert sum(f"{road}: " in text for text in services.texts["officer"]) == len(expected_types)
        assert (expected_types[0], expected_types[-1]) == ("alert.raised", "alert.cleared")
    subjects = [message["subject"] for _, message in mailbox.messages]
    assert subjects[0].startswith("[Exercise] [Not acknowledged for 30 min, Red] G2")
    assert not any("G1" in subject for subject in subjects)
    assert [entry.user for entry in journal if entry.event_type in ("acknowledged", "salted")] == ["Li Wei"] * 2
    assert total.ice_alert_count + total.blind_alert_count == counts["raised"] == 2
    assert total.acknowledgement_count == counts["acknowledged"] == 1
    assert total.unacknowledged_count == counts["alert_forwarded"] == 1
    assert (total.run_count, total.tonnes) == (counts["salted"], 4)
