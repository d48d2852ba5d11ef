"""The Plan page in a real browser."""

import pytest
from playwright.sync_api import expect

from roadice.gateway.plans.service import PlanService
from tests.support.alerts import create_alert_gateway
from tests.support.plans import add_depot_roads, publish_frost

pytestmark = pytest.mark.slow


@pytest.fixture
def gateway(store):
    return add_depot_roads(create_alert_gateway(store))


def submit_dialog(page, **values):
    for name, value in values.items():
        page.locator(f"dialog [name={name}]").fill(value)
    page.get_by_role("button", name="Confirm").click()
    expect(page.locator("dialog")).to_have_count(0)


def test_officer_edits_accepts_records_and_answers_a_change_on_a_phone(gateway, open_page):
    page = open_page("plan", width=390)
    page.get_by_role("link", name="North").click()
    page.get_by_role("button", name="Edit A1").click()
    submit_dialog(page, to_km="K5+000", rate_g_m2="20")
    expect(page.locator(".plan-status")).to_have_text("Edited, not accepted")
    page.reload()
    page.get_by_role("button", name="Accept plan").click()
    submit_dialog(page, by="Li", plan_note="<b>Bridge</b> first")
    expect(page.locator(".plan-sheet .notice")).to_have_text("<b>Bridge</b> first")

    page.get_by_role("button", name="Record run A1 K0+000").click()
    submit_dialog(page, vehicle="T7", tonnes="1.5")
    expect(page.locator(".plan-run")).to_contain_text(
        "K0+000–K5+000 · Both directions · Pre-wetted salt · 20 g/m² · 1.5 t"
    )
    assert page.evaluate("document.documentElement.scrollWidth") == 390

    publish_frost(gateway, range(2, 6))
    expect(page.locator(".plan-conflicts")).to_contain_text("A1 K5+000–K20+000 slippery from")
    expect(page.locator(".banner", has_text="no longer valid")).to_be_visible()
    page.get_by_role("button", name="Keep plan").click()
    submit_dialog(page)
    expect(page.locator(".plan-status")).to_have_text("Accepted")
    [plan] = gateway.get_component(PlanService).list_active_plans()
    assert [item.passes[0].rate_g_m2 for item in plan.items] == [20, 8]

    page.get_by_role("link", name="Handover").click()
    row = page.locator("section", has_text="Accepted treatment plans").locator("tbody tr")
    expect(row).to_contain_text("North20.0 km")
    expect(row).to_contain_text("Accepted by Li")
