"""The Deliveries page in a real browser."""

import pytest
from playwright.sync_api import expect

from tests.support.alerts import advance_scenario, create_alert_gateway, load_alert_scenario, read_journal_event_types
from tests.support.gateway import wait_until
from tests.support.receivers import Reply, run_mock_services, write_notification_file

pytestmark = pytest.mark.slow


@pytest.fixture
def services():
    with run_mock_services() as server:
        yield server


@pytest.fixture
def gateway(store, services, tmp_path):
    """G1's alert is refused by its receiver, and no route matches G2's."""
    services.faults["north"] = lambda _: Reply(200, {"errcode": 93000, "errmsg": "<img src=x> invalid webhook url"})
    tables = services.format_receiver("north", "wecom"), services.format_receiver("dispatch", "webhook")
    path = write_notification_file(tmp_path, *tables, '[[route]]\nroads = "G1"\nto = ["north", "dispatch"]')
    gateway = load_alert_scenario(create_alert_gateway(store, notifications=path))
    advance_scenario(gateway, 5, lake=175, **{"a/b?c": 60})
    return gateway


def test_officer_retries_one_message_and_drops_another(open_page, services, store):
    page = open_page("deliveries", width=390)
    failed = page.get_by_role("listitem").filter(has_text="<img src=x> invalid webhook url")
    expect(failed).to_contain_text("G1")
    expect(page.get_by_role("alert").filter(has_text="were not delivered")).to_be_visible()
    services.faults.clear()
    failed.get_by_role("button", name="Retry").click()
    page.get_by_role("button", name="Confirm").click()
    wait_until(lambda: services.texts["north"])
    page.get_by_role("listitem").filter(has_text="No route").get_by_role("button", name="Drop").click()
    page.get_by_label("Your name").fill("Li Wei")
    page.get_by_role("button", name="Confirm").click()
    expect(page.get_by_text("No message is waiting.")).to_be_visible()
    assert "delivery_dropped" in read_journal_event_types(store)
    page.get_by_role("button", name="Send a test").first.click()
    expect(page.get_by_text("Test sent")).to_be_visible()
