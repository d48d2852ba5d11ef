"""The alert cards and their dialogs in a real browser."""

import pytest
from playwright.sync_api import expect

from roadice.models.domain.readings import SurfaceState
from tests.support.alerts import advance_scenario, read_journal_event_types
from tests.support.gateway import NOW

pytestmark = pytest.mark.slow


def test_alert_that_escalates_under_its_dialog_is_shown_and_can_be_acknowledged(open_page, gateway, store):
    page = open_page()
    page.get_by_role("button", name="Acknowledge").click()
    page.get_by_label("Your name").fill("night shift")
    advance_scenario(gateway, 15, {"surface_state": SurfaceState.ICE}, lake=15)
    expect(page.locator("dialog")).to_contain_text("The alert has changed since you opened it")
    expect(page.locator("dialog")).to_contain_text("Slippery road observed at Lake K10+000, 18:15")
    page.get_by_role("button", name="Confirm").click()
    expect(page.locator(".alert", has_text="G1")).to_contain_text("Acknowledged by night shift")
    expect(page.locator(".alert", has_text="G1").locator("li").first).to_contain_text("slippery at 18:15")
    assert read_journal_event_types(store)[-1] == "acknowledged"


def test_run_whose_response_was_lost_is_logged_once(open_page, gateway):
    def drop_response(route):
        route.fetch()
        route.abort()

    page = open_page(width=390)
    page.locator(".alert").get_by_role("button", name="Log salting").click()
    for label, value in (("From km", "K0+500"), ("To km", "30"), ("Tonnes", "4.5"), ("Your name", "night shift")):
        page.get_by_label(label).fill(value)
    page.get_by_label("Direction").select_option("decreasing")
    page.route("**/api/v1/saltings?*", drop_response, times=1)
    page.get_by_role("button", name="Confirm").click()
    expect(page.locator("dialog .error")).to_be_visible()
    advance_scenario(gateway, 30, lake=150)
    expect(page.locator(".salting-run")).to_contain_text("G1 K0+500–K30+000 decreasing km")
    page.get_by_role("button", name="Confirm").click()
    expect(page.locator("dialog")).to_have_count(0)
    assert [run.tonnes for run in gateway.alert_service.list_runs(NOW)] == [4.5]


def test_past_run_is_reported_as_ended_and_can_be_withdrawn(open_page, store):
    page = open_page(locale="zh-CN")
    page.locator(".alert button").last.click()
    confirm = page.locator("dialog .primary")
    page.fill("[name=by]", "值班员")
    page.fill("[name=start]", "0026-01-15T07:30")
    confirm.click()
    expect(page.locator("[name=start]:invalid")).to_be_visible()
    page.fill("[name=start]", "2026-01-15T07:30")
    page.fill("[name=from_km]", "十")
    confirm.click()
    expect(page.locator("dialog .error")).to_contain_text("“十”不是有效的桩号")
    page.fill("[name=from_km]", "")
    confirm.click()
    expect(page.locator("dialog")).to_contain_text("有效期已过")
    confirm.click()
    page.get_by_role("button", name="历史作业").click()
    page.locator("dialog .salting-run button").click()
    expect(page.locator("dialog .run-summary")).to_contain_text("G1 全线")
    confirm.click()
    expect(page.locator("dialog")).to_have_count(0)
    assert read_journal_event_types(store)[-2:] == ["salted", "withdrawn"]
    page.get_by_role("button", name="历史作业").click()
    page.go_back()
    expect(page.locator("dialog")).to_have_count(0)
    expect(page.locator(".alert")).to_be_visible()
